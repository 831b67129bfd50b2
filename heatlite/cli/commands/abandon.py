"""`heatlite abandon`: forget a stack, keep its cloud objects, and write a file for `adopt`."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.errors import Refused


def add_to(commands: Any) -> None:
    summary = "Forget a stack, and leave its objects in the cloud."
    add = flags.command(
        commands, "abandon", run, summary, flags.stack_name, flags.show_secrets, flags.yes
    )
    add("--output-file", metavar="FILE", required=True, help="a new file, for adopt to read")


def run(arguments: Namespace) -> int:
    from heatlite.cli.runtime.operation import User, operate
    from heatlite.files import write_private

    path = Path(arguments.output_file)
    if os.path.lexists(path):
        # It may be the only record of another abandoned stack.
        raise Refused(f"{path} exists already: give another --output-file")

    class Saver(User):
        def save(self, data: dict[str, Any]) -> None:
            write_private(path, json.dumps(data, indent=1) + "\n")
            terminal.say(f"Wrote {path}. It holds the stack's secrets in clear.")

    name, saver = arguments.name, Saver(arguments)
    return operate(arguments, lambda stacks, user: stacks.abandon(name, user), user=saver)
