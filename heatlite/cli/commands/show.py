"""`heatlite show`: print a stack's status, parameters and outputs."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal


def add_to(commands: Any) -> None:
    summary = "Show a stack's status, parameters and outputs."
    flags.command(commands, "show", run, summary, flags.stack_name, flags.show_secrets, patch=False)


def run(arguments: Namespace) -> int:
    from heatlite.cli.display import report
    from heatlite.cli.runtime.stored import read_stack

    report.show_stack(read_stack(arguments), arguments)
    return terminal.DONE
