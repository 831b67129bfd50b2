"""`heatlite check`: ask the cloud whether each of a stack's resources is healthy."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags


def add_to(commands: Any) -> None:
    flags.command(
        commands,
        "check",
        run,
        "Check that each resource is healthy.",
        flags.stack_name,
        flags.show_secrets,
    )


def run(arguments: Namespace) -> int:
    from heatlite.cli.runtime.operation import operate

    return operate(arguments, lambda stacks, user: stacks.check(arguments.name, user))
