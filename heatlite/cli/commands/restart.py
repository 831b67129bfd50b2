"""`heatlite restart`: replace a resource and the resources that depend on it."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags


def add_to(commands: Any) -> None:
    summary = "Replace a resource and all that depends on it."
    shared = flags.stack_name, flags.show_secrets, flags.resource_path, flags.yes, flags.wait_again
    flags.command(commands, "restart", run, summary, *shared)


def run(arguments: Namespace) -> int:
    from heatlite.cli.runtime.operation import operate

    name, path, again = arguments.name, arguments.resource, flags.waits_again(arguments)
    return operate(arguments, lambda stacks, user: stacks.restart(name, path, again, user))
