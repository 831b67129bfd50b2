"""Runs every command and template that the manual shows. tests/manual.py has the rules."""

import contextlib
import os
import re
import shlex
import shutil

import mock
import testtools
import yaml

from heatlite.cli import config, parser
from heatlite.engine import parse_moves
from tests import manual
from tests.integration.cli import heat_stub
from tests.integration.remote.base import RemoteTest

_VERSIONS = {"heat_template_version", "AWSTemplateFormatVersion", "HeatTemplateFormatVersion"}
_VARIABLES = r"(?:\w+=\S+ +)*"
_HEATLITE = re.compile(rf"({_VARIABLES})heatlite (.*?)(?: </dev/null)?(?: +([>|] .*))?")
_PATH = os.environ["PATH"]


@manual.for_each([page for page in manual.PAGES if manual.blocks(page)])
class PageTest(RemoteTest):
    """A method `around_PAGE` may return a context manager with what else that page needs."""

    def setUp(self):
        super().setUp()
        del os.environ["OS_DEFAULT__REMOTE"]
        os.environ["OS_DEFAULT__ENVIRONMENT_DIR"] = str(self.folder / "environment.d")
        shutil.copytree(manual.PROJECT / "examples", "examples")

    def _login(self, user):
        """Whatever a page calls its cloud, it is the simulated one."""
        return super()._login(user if user == "admin" else None)

    def around_from_heat(self):
        """The catalog names a Heat, which holds the stack `web`."""
        resources = {"nothing": {"type": "OS::Heat::None"}}
        template = {"heat_template_version": "2021-04-16", "resources": resources}
        self.simulator.publish("orchestration", heat_stub.URL)
        return heat_stub.HeatStub("web", template, {"nothing": None}).serving()

    def follow(self, page):
        around = getattr(self, f"around_{page.stem.replace('-', '_')}", contextlib.nullcontext)
        blocks = manual.blocks(page)
        with around():
            for block in blocks:
                if block.file:
                    self.write(block.file, block.text)
                is_used = block.file and any(block.file in other.text for other in blocks)
                if block.exemption:
                    self.check_exemption(page, block)
                elif block.language == "console":
                    for command in () if block.needs_shell else block.commands:
                        self.type_in(command)
                elif block.language == "yaml" and not is_used:
                    self.try_yaml(block)
                elif block.language == "python":
                    self.run_python(block)
                elif block.language in (None, "sh", "bash"):
                    self.check_nothing_to_run(block)

    def check_exemption(self, page, block):
        if block.exemption.startswith("run by"):
            test = manual.PROJECT / block.exemption.split()[-1]
            self.assertTrue(page.name in test.read_text(), f"{test} does not read {page.name}")
        for template in re.findall(r"(?s)\.yaml <<END\n(.*?)^END", block.text, re.MULTILINE):
            self.write("example.yaml", template)
            self.heatlite("apply example -t example.yaml --remote")
            self.heatlite("delete example --yes --remote")

    def check_nothing_to_run(self, block):
        self.assertIsNone(block.language, f"no test runs this; make it `console`:\n{block.text}")
        runnable = rf"(?m)^ *(?:\$ |{_VARIABLES}(?:heatlite|openstack) |type: \w+::|resources:)"
        self.assertNotRegex(block.text, runnable, "no test runs this; make it a code-block")

    def type_in(self, command):
        if command.line.startswith("export "):
            os.environ.update(_assignments(command.line.removeprefix("export ")))
            return
        if match := _HEATLITE.fullmatch(command.line):
            variables, arguments, redirection = match.groups()
            with mock.patch.dict(os.environ, _assignments(variables)):
                result = self.heatlite(arguments, 0 if redirection else command.status)
            output = result.stderr + result.stdout
            if redirection:
                output = self.bash(f"cat {redirection}", command.status, result.stdout)
        else:
            output = self.bash(command.line, command.status)
        self.assertRegex(manual.squeezed(output), command.pattern, command.line)

    def bash(self, line, status, typed=""):
        program = line.removeprefix("cat | ").split()[0]
        if program in ("jq", "dot") and not shutil.which(program, path=_PATH):
            self.skipTest(f"{program} is not installed")
        self.write(".stdin", typed)
        # Not subprocess: once patched, it waits in a green thread, and the fake clock races ahead.
        with mock.patch.dict(os.environ, PATH=_PATH):
            ended = os.system(f"bash -c {shlex.quote(line)} <.stdin >.output 2>&1")
        output = (self.folder / ".output").read_text()
        self.assertEqual(status, os.waitstatus_to_exitcode(ended), f"{line}\n{output}")
        return output

    def try_yaml(self, block):
        document, name = yaml.safe_load(block.text), block.file or "example.yaml"
        if not _VERSIONS & document.keys() and "resources" in document:
            self.write(name, f"heat_template_version: 2021-04-16\n{block.text}")
        else:
            self.write(name, block.text)
        if {*_VERSIONS, "resources"} & document.keys():
            self.heatlite(f"apply example -t {name} --simulate")
            self.heatlite("delete example --yes --simulate")
        else:
            names = document.get("parameters", {})
            self.template({}, "empty.yaml", parameters={key: {"type": "string"} for key in names})
            self.heatlite(f"validate -t empty.yaml -e {name}")

    def run_python(self, block):
        exec(block.text, defined := {})
        for name, function in defined.items():
            if name.startswith("test_"):
                function()


def _assignments(text):
    return dict(word.split("=", 1) for word in shlex.split(text))


class WordingTest(testtools.TestCase):
    def test_the_commands_and_flags_in_synopses_exist(self):
        root = parser.build()
        for page in manual.PAGES:
            texts = (block.text for block in manual.blocks(page) if block.language == "text")
            synopses = re.findall(r"^heatlite +([a-z].*)", "".join(texts), re.MULTILINE)
            for line in synopses + re.findall(r"``heatlite ([a-z][^`]*)``", page.read_text()):
                command, words = root, line.partition(" | dot")[0].split()
                while words and (inner := _subcommands(command)):
                    self.assertIn(words[0], inner, f"{page.name}: {line}")
                    command = inner[words.pop(0)]
                for flag in re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", " ".join(words)):
                    self.assertIn(flag, command._option_string_actions, f"{page.name}: {line}")

    def test_the_options_that_pages_name_or_set_exist(self):
        known = {group: {one.dest for one in options} for group, options in config.list_options()}
        named = set()
        for page in manual.PAGES:
            text = page.read_text()
            named |= set(re.findall(r"``\[(\w+)\]\s(\w+)", text))
            for group, lines in re.findall(r"(?m)^ +\[(\w+)\]\n((?: +\w+ = .*\n)+)", text):
                named |= {(group, name) for name in re.findall(r"(?m)^ +(\w+) = ", lines)}
        self.assertIn(("api", "region_name"), named)
        of_libraries = ("keystone_authtoken", "trustee", "oslo_policy")
        unknown = {(group, name) for group, name in named if name not in known.get(group, ())}
        self.assertEqual([], [one for one in unknown if one[0] not in of_libraries])

    def test_the_lines_for_a_moves_file_are_accepted(self):
        texts = (block.text for block in manual.blocks(manual.DOCS / "concepts.rst"))
        [text] = (text for text in texts if "# new path: old path" in text)
        self.assertEqual(len(text.splitlines()), len(parse_moves(text, "moves.yaml")))

    def test_every_command_is_explained(self):
        page = (manual.DOCS / "commands.rst").read_text()
        names = _subcommands(parser.build())
        self.assertEqual([], [name for name in names if f"heatlite {name}" not in page])

    def test_the_links_of_the_readme_lead_somewhere(self):
        """Sphinx checks those of the other pages."""
        readme = (manual.PROJECT / "README.rst").read_text()
        for file, anchor in re.findall(r"<([\w./-]+)(?:#([\w-]+))?>`_", readme):
            self.assertTrue((manual.PROJECT / file).exists(), file)
            if anchor:
                titles = re.findall(r"(.+)\n[=~-]{3,}\n", (manual.PROJECT / file).read_text())
                self.assertIn(
                    anchor, ["-".join(re.findall(r"\w+", t.lower())) for t in titles], file
                )


def _subcommands(command):
    return next((one.choices for one in command._actions if isinstance(one.choices, dict)), {})
