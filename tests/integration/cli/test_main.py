import argparse
import errno
import pkgutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import fixtures
import mock
import testtools

from heatlite.cli import commands as command_modules
from heatlite.cli import parser
from tests.integration.cli.base import CommandTest, Stream, fake


class FailingStream(Stream):
    def __init__(self, number):
        super().__init__()
        self._error = OSError(number, errno.errorcode[number])

    def write(self, text):
        raise self._error


def commands(command, words=()):
    """The words and the parser of each command that runs something."""
    if command.get_default("handler"):
        yield " ".join(words), command
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from commands(inner, (*words, name))


class EndingTest(CommandTest):
    def test_bad_usage_is_one_line(self):
        for line in (
            "launch",
            "snapshot",
            "apply",
            "apply s -t t.yaml --timeout nan",
            "apply s -t t.yaml --timeout -1",
            "list --simulate --os-cloud a",
            "list -f xml",
            "simulator --port 65536",
        ):
            self.assertEqual(1, len(self.heatlite(line, status=2).stderr.splitlines()), line)

    def test_a_malformed_parameter_is_not_echoed(self):
        self.assertNotIn("hunter2", self.heatlite("validate -t t -P hunter2", status=2).stderr)

    def test_an_operation_outlives_the_reader_of_its_events(self):
        self.template({"a": fake()})
        result = self.heatlite("apply s -t t.yaml", stderr=FailingStream(errno.EPIPE))
        self.assertIn("CREATE_COMPLETE", result.stdout)

    def test_a_closed_pipe_is_quiet(self):
        self.assertEqual(
            "", self.heatlite("list -f json", 1, stdout=FailingStream(errno.EPIPE)).stderr
        )

    def test_an_unknown_argument_points_to_the_help_of_its_command(self):
        said = self.heatlite("snapshot list s extra", status=2).stderr
        self.assertIn("extra (see `heatlite snapshot list --help`)", said)

    def test_a_flag_before_the_command_is_explained(self):
        said = self.heatlite("--os-cloud mine list", status=2).stderr
        self.assertIn("name the command first", said)

    def test_a_full_disk_is_named(self):
        said = self.heatlite("list -f json", 1, stdout=FailingStream(errno.ENOSPC)).stderr
        self.assertEqual("heatlite: cannot write to standard output: ENOSPC\n", said)

    def test_no_command_is_bad_usage_and_lists_the_commands(self):
        result = self.heatlite("", status=2)
        self.assertEqual("", result.stdout)
        self.assertIn("apply", result.stderr)

    def test_a_state_folder_that_is_a_file(self):
        self.write("file", "")
        for line in ("list", "simulator", "delete s --simulate"):
            self.assertIn("file", self.heatlite(f"{line} --state-dir file", status=1).stderr)

    def test_a_bug_shows_its_traceback_only_on_request(self):
        with mock.patch("heatlite.engine.query.views.Views.each_stack", lambda _: {}["oops"]):
            plain, debugged = self.heatlite("list", 1), self.heatlite("list --debug", 1)
        self.assertRegex(
            plain.stderr,
            r"\Aheatlite: a bug raised KeyError at \S+test_main.py:\d+; --debug shows more\n\Z",
        )
        self.assertIn("Traceback", debugged.stderr)

    def test_the_simulator_keeps_off_a_users_clouds_file(self):
        self.write("clouds.yaml", {"clouds": {"production": {}}})
        self.heatlite("simulator --state-dir .", status=2)
        self.assertIn("production", (self.folder / "clouds.yaml").read_text())


class HelpTest(CommandTest):
    def test_explains_every_command_and_flag(self):
        for words, command in commands(parser.build()):
            self.assertIn("usage:", self.heatlite(f"{words} --help").stdout)
            self.assertEqual([], [one.dest for one in command._actions if not one.help], words)

    def test_prints_the_installed_version(self):
        version = metadata.version("heatlite")
        self.assertEqual(f"heatlite {version}\n", self.heatlite("--version").stdout)

    def test_lists_every_module_of_commands(self):
        found = pkgutil.iter_modules(command_modules.__path__, "heatlite.cli.commands.")
        listed = {command_modules.load(name).__name__ for name in command_modules.NAMES}
        self.assertEqual({module.name for module in found}, listed)


class StartTest(testtools.TestCase):
    def test_declaring_the_commands_imports_nothing_slow_or_in_need_of_patching(self):
        script = "import sys, heatlite.cli.parser as p; p.build(); print(*sys.modules)"
        root = Path(parser.__file__).parents[2]
        loaded = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True)
        slow = {"eventlet", "heatlite.engine", "heatlite.template", "oslo_config", "requests"}
        slow |= {"rich", "socket", "sqlalchemy", "ssl", "yaml"}
        self.assertEqual(set(), slow.intersection(loaded.split()))

    def test_listing_stacks_imports_no_planner_plugin_or_template_parser(self):
        folder = self.useFixture(fixtures.TempDir()).path
        script = "import sys, heatlite.cli.main as m; m.run(sys.argv[1:]); print(*sys.modules)"
        command = [sys.executable, "-c", script, "list", "--state-dir", folder]
        root = Path(parser.__file__).parents[2]
        loaded = subprocess.check_output(command, cwd=root, text=True).split()
        self.assertIn("heatlite.engine.query.views", loaded)
        slow = {"heatlite.engine.plan", "heatlite.plugin", "heatlite.template.document", "eventlet"}
        self.assertEqual(set(), slow.intersection(loaded))
