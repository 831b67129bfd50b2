"""`heatlite suspend` and `heatlite resume`: pause a stack's resources, and start them again."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags


def add_to(commands: Any) -> None:
    flags.command(
        commands,
        "suspend",
        run,
        "Suspend a stack's resources.",
        flags.stack_name,
        flags.show_secrets,
    )
    flags.command(
        commands, "resume", run, "Resume a suspended stack.", flags.stack_name, flags.show_secrets
    )


def run(arguments: Namespace) -> int:
    from heatlite.cli.runtime.operation import operate

    name, action = arguments.name, arguments.command
    return operate(arguments, lambda stacks, user: getattr(stacks, action)(name, user))
