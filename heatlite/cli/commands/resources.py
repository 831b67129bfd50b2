"""`heatlite resources`: list a stack's resources, nested ones included."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags


def add_to(commands: Any) -> None:
    summary = "List a stack's resources, nested ones too."
    flags.command(commands, "resources", run, summary, flags.stack_name, patch=False)


def run(arguments: Namespace) -> int:
    from heatlite.cli.display import report
    from heatlite.cli.runtime.backend import open_stacks
    from heatlite.store.records import timestamp

    with open_stacks(arguments) as stacks:
        rows = stacks.resources(arguments.name)
    found = [
        {
            "path": row.path,
            "resource_type": row.type,
            "resource_status": row.state,
            "resource_status_reason": row.reason,
            "physical_resource_id": row.physical_id,
            "updated_time": timestamp(row.updated_at),
        }
        for row in rows
    ]
    headings = {"path": "PATH", "resource_type": "TYPE", "resource_status": "STATUS"}
    headings |= {"physical_resource_id": "ID", "resource_status_reason": "REASON"}
    return report.show_table(arguments, found, headings)
