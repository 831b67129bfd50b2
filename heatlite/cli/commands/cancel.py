"""`heatlite cancel`: ask the process that is working on a stack to stop."""

import argparse
from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal


def add_to(commands: Any) -> None:
    add = flags.command(
        commands, "cancel", run, "Stop the operation under way.", flags.stack_name, flags.yes
    )
    text = "whether to go back to the last good state (default: as the operation was started)"
    add("--rollback", action=argparse.BooleanOptionalAction, help=text)


def run(arguments: Namespace) -> int:
    from heatlite.cli.runtime.backend import open_stacks
    from heatlite.cli.runtime.operation import User

    with open_stacks(arguments) as stacks:
        stacks.cancel(arguments.name, arguments.rollback, User(arguments))
    terminal.say(f"Told the operation on {arguments.name} to stop.")
    return terminal.DONE
