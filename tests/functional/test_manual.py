"""The manual's commands that need real processes, typed into a shell. tests/manual.py has the rules."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from tests import manual
from tests.functional.base import COMMAND, PATIENCE, FunctionalTest

_END = "the command ended with status"


@manual.for_each([p for p in manual.PAGES if any(one.needs_shell for one in manual.blocks(p))])
class ManualTest(FunctionalTest):
    runs_once = "the pages give their own flags"

    def _start_simulator(self):
        """The pages bring their own cloud."""
        return {key: value for key, value in os.environ.items() if not key.startswith("OS_")}

    def shell(self, script):
        path = f"{Path(COMMAND).parent}{os.pathsep}{os.defpath}"
        environment = self.environment | {"PATH": path, "HOME": str(self.folder)}
        del environment["OS_CLOUD"]
        # At its limit, `timeout` also ends what the script has left in the background.
        return subprocess.run(
            ["timeout", str(2 * PATIENCE), "bash", "-c", f"trap 'kill $(jobs -p)' EXIT\n{script}"],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def follow(self, page):
        shutil.copytree(manual.PROJECT / "examples", self.folder / "examples")
        commands = []
        for block in manual.blocks(page):
            if block.file:
                self.write(block.file, block.text)
            if block.needs_shell:
                commands += block.commands
        needs_client = any("openstack " in command.line for command in commands)
        if needs_client and not Path(COMMAND).with_name("openstack").exists():
            self.skipTest("python-openstackclient is not installed")
        script = "".join(f"{{ {command.line}\n}} 2>&1; echo {_END} $?\n" for command in commands)
        rest = self.shell(script).stdout
        for command in commands:
            output, _, rest = rest.partition(f"{_END} ")
            status, _, rest = rest.partition("\n")
            self.assertEqual(str(command.status), status, f"{command.line}\n{output}")
            self.assertRegex(manual.squeezed(output), command.pattern, command.line)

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
