"""`heatlite protect` and `heatlite unprotect`: guard a stack or a resource against erasure."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal


def add_to(commands: Any) -> None:
    for name, summary in (
        ("protect", "Have a stack or a resource refuse all that would erase it."),
        ("unprotect", "Lift that protection, or make an exception within it."),
    ):
        add = flags.command(commands, name, run, summary, flags.stack_name, flags.project)
        add("resource", metavar="RESOURCE", nargs="?", default="", help="its path (default: all)")


def run(arguments: Namespace) -> int:
    from heatlite.cli.runtime.backend import open_stacks

    is_on = arguments.command == "protect"
    with open_stacks(arguments) as stacks:
        (stacks.protect if is_on else stacks.unprotect)(arguments.name, arguments.resource)
    subject = arguments.resource or f"Stack {arguments.name}"
    terminal.say(f"{subject} is {'protected' if is_on else 'not protected'}.")
    return terminal.DONE
