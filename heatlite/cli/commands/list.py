"""`heatlite list`: list the stacks."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags


def add_to(commands: Any) -> None:
    flags.command(commands, "list", run, "List the stacks.", flags.remote, patch=False)


def run(arguments: Namespace) -> int:
    from heatlite.cli.display import report
    from heatlite.cli.runtime.stored import open_reader

    with open_reader(arguments) as stacks:
        found = [report.stack_summary(stack) for stack in stacks.summaries()]
    headings = {"stack_name": "NAME", "stack_status": "STATUS", "cloud": "CLOUD"}
    return report.show_table(arguments, found, headings | {"updated_time": "UPDATED"})
