"""`heatlite events`: list a stack's events, or follow them."""

from __future__ import annotations

import json
import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.errors import Refused

if TYPE_CHECKING:
    from heatlite.engine import StackReader
    from heatlite.store.records import Event

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_POLL_SECONDS = 0.5


def add_to(commands: Any) -> None:
    summary = "List what has happened to a stack."
    add = flags.command(commands, "events", run, summary, flags.stack_name, patch=False)
    text = "only from this time on: 2026-05-01T12:00 (UTC unless it says), or an age such as 10m"
    add("--since", metavar="TIME", type=_moment, default=0.0, help=text)
    add("--follow", action="store_true", help="go on until Ctrl-C, or until the stack is deleted")


def run(arguments: Namespace) -> int:
    from heatlite.cli.display import report
    from heatlite.cli.runtime.stored import open_reader

    with open_reader(arguments) as stacks:
        name = arguments.name
        events = _followed(stacks, name) if arguments.follow else stacks.events(name)
        wanted = (event for event in events if event.time >= arguments.since)
        if arguments.format == "json" and not arguments.follow:
            terminal.show_json([_fields(event) for event in wanted])
        elif arguments.format == "json":
            for event in wanted:
                terminal.write(json.dumps(_fields(event)) + "\n")
        else:
            for event in wanted:
                terminal.show(report.event_line(event))
    return terminal.DONE


def _followed(stacks: StackReader, name: str) -> Iterator[Event]:
    """Yield the stack's events as they come, until the stack is deleted."""
    from heatlite.scheduler import green

    found, last = stacks.events(name), 0
    while True:
        yield from found
        last = max([last, *(event.id or 0 for event in found)])
        green.pause(_POLL_SECONDS)
        try:
            found = stacks.events(name, last)
        except Refused:
            # Only the timeline still has the events of a stack that is gone.
            yield from (event for event in stacks.timeline(name).events if (event.id or 0) > last)
            return


def _moment(text: str) -> float:
    """Parse `--since`, an ISO 8601 time or an age such as "10m", into seconds since 1970."""
    from heatlite.scheduler import wall_time

    if age := re.fullmatch(r"(\d{1,9})([smhd])", text):
        return wall_time() - int(age[1]) * _UNITS[age[2]]
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is neither an ISO 8601 time nor an age") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _fields(event: Event) -> dict[str, Any]:
    from heatlite.store.records import timestamp

    return {
        "event_time": timestamp(event.time),
        "path": event.path,
        "resource_name": event.name,
        "resource_type": event.type,
        "resource_status": event.state,
        "resource_status_reason": event.reason,
        "physical_resource_id": event.physical_id,
    }
