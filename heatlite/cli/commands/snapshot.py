"""`heatlite snapshot`: create, list, restore and delete a stack's snapshots."""

import time
from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal


def add_to(commands: Any) -> None:
    snapshot = flags.family(commands, "snapshot", "Save a stack's data, and go back to it.")
    add = flags.command(
        snapshot, "create", create, "Take a snapshot.", flags.stack_name, flags.show_secrets
    )
    add("--name", dest="snapshot", metavar="SNAPSHOT", help="its name (default: the time)")
    flags.command(
        snapshot, "list", list_snapshots, "List the snapshots.", flags.stack_name, patch=False
    )
    for name, handler, summary in (
        ("restore", restore, "Go back to a snapshot's template and data."),
        ("delete", delete, "Delete a snapshot."),
    ):
        add = flags.command(
            snapshot, name, handler, summary, flags.stack_name, flags.show_secrets, flags.yes
        )
        add("snapshot", metavar="SNAPSHOT", help="its name or id")


def create(arguments: Namespace) -> int:
    from heatlite.cli.runtime.operation import operate

    label = arguments.snapshot or time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    status = operate(arguments, lambda stacks, user: stacks.snapshot(arguments.name, label, user))
    terminal.say(f"The snapshot's name is {label}.")
    return status


def list_snapshots(arguments: Namespace) -> int:
    from heatlite.cli.display import report
    from heatlite.cli.runtime.stored import open_reader
    from heatlite.store.records import timestamp

    with open_reader(arguments) as stacks:
        stored = stacks.snapshots(arguments.name)
    found = [
        {
            "id": snapshot.id,
            "name": snapshot.name,
            "status": snapshot.state,
            "status_reason": snapshot.reason,
            "creation_time": timestamp(snapshot.created_at),
        }
        for snapshot in stored
    ]
    headings = {"name": "NAME", "status": "STATUS", "creation_time": "CREATED", "id": "ID"}
    return report.show_table(arguments, found, headings)


def restore(arguments: Namespace) -> int:
    from heatlite.cli.runtime.operation import operate

    name, label = arguments.name, arguments.snapshot
    return operate(arguments, lambda stacks, user: stacks.restore(name, label, user))


def delete(arguments: Namespace) -> int:
    from heatlite.cli.runtime.operation import operate

    name, label = arguments.name, arguments.snapshot
    return operate(arguments, lambda stacks, user: stacks.delete_snapshot(name, label, user))
