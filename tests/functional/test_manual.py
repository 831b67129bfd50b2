"""The commands that the manual shows, typed into a shell."""

import os
import re
import shlex
import subprocess
import textwrap
from pathlib import Path

from heatlite.cli import parser
from tests.functional.base import COMMAND, PATIENCE, FunctionalTest

DOCS = Path(__file__).parents[2] / "docs"
_BLOCK = re.compile(r"code-block:: (\w+)\n(?: +:caption: (.+)\n)?\n((?:   .*\n|\n)+)")


class ManualTest(FunctionalTest):
    runs_once = "the pages give their own flags"

    def _start_simulator(self):
        """The pages bring their own cloud."""
        return {key: value for key, value in os.environ.items() if not key.startswith("OS_")}

    def shell(self, script):
        path = f"{Path(COMMAND).parent}{os.pathsep}{os.defpath}"
        environment = self.environment | {"PATH": path, "HOME": str(self.folder)}
        del environment["OS_CLOUD"]
        return subprocess.run(
            ["bash", "-c", f"{script}\nexit $?"],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )

    def follow(self, page):
        """A block with a caption is a file. In a session, `...` stands for anything."""
        commands = 0
        for language, caption, block in _BLOCK.findall((DOCS / page).read_text()):
            text = textwrap.dedent(block).strip() + "\n"
            if caption:
                self.write(caption, text)
            for step in re.split(r"^\$ ", text, flags=re.M)[1:] if language == "console" else ():
                command, _, shown = step.partition("\n")
                status = re.search(r"# status (\d+)", command)
                ended = self.shell(command)
                self.assertEqual(int(status[1]) if status else 0, ended.returncode, ended.stdout)
                parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
                self.assertRegex(" ".join(ended.stdout.split()), ".*".join(parts) or "^", command)
                commands += 1
        self.assertGreater(commands, 3)

    def test_a_first_stack_and_its_update(self):
        self.follow("first-stack.rst")
        self.follow("updating.rst")
        self.assertEqual([], self.heatlite("list", "-f", "json").json)

    def test_the_tools_for_authors(self):
        self.follow("authoring.rst")

    def test_every_command_is_explained(self):
        page = (DOCS / "commands.rst").read_text()
        [commands] = (action.choices for action in parser.build()._actions if action.choices)
        self.assertEqual([], [name for name in commands if f"heatlite {name}" not in page])

    def completed(self, *words):
        script = (
            'eval "$(heatlite completion bash)"; '
            f"COMP_WORDS=(heatlite {shlex.join(words)}); COMP_CWORD={len(words)}; "
            '_shtab_heatlite 2>/dev/null; echo "${COMPREPLY[@]}"'
        )
        return self.shell(script).stdout.split()

    def test_bash_completes_commands_flags_and_files(self):
        self.template({}, "web.yaml")
        self.assertEqual(["timeline"], self.completed("tim"))
        self.assertEqual(["restore"], self.completed("snapshot", "r"))
        self.assertEqual(["--rollback"], self.completed("apply", "s", "--roll"))
        self.assertEqual(["web.yaml"], self.completed("apply", "s", "-t", "w"))
