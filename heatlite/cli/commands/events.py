"""`heatlite events`: list a stack's events."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal


def add_to(commands: Any) -> None:
    summary = "List what has happened to a stack."
    flags.command(commands, "events", run, summary, flags.stack_name, patch=False)


def run(arguments: Namespace) -> int:
    from heatlite.cli.display import report
    from heatlite.cli.runtime.backend import open_stacks
    from heatlite.store.records import timestamp

    with open_stacks(arguments) as stacks:
        stored = stacks.events(arguments.name)
    if arguments.format != "json":
        terminal.show(*map(report.event_line, stored))
        return terminal.DONE
    found = [
        {
            "event_time": timestamp(event.time),
            "path": event.path,
            "resource_name": event.name,
            "resource_type": event.type,
            "resource_status": event.state,
            "resource_status_reason": event.reason,
            "physical_resource_id": event.physical_id,
        }
        for event in stored
    ]
    terminal.show_json(found)
    return terminal.DONE
