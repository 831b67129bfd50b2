"""`heatlite delete`: delete a stack and its cloud objects."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags


def add_to(commands: Any) -> None:
    flags.command(
        commands,
        "delete",
        run,
        "Delete a stack and all that it built.",
        flags.stack_name,
        flags.show_secrets,
        flags.yes,
    )


def run(arguments: Namespace) -> int:
    from heatlite.cli.runtime.operation import operate

    return operate(arguments, lambda stacks, user: stacks.delete(arguments.name, user))
