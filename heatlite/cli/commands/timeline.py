"""`heatlite timeline`: show where an operation's time went."""

from __future__ import annotations

import argparse
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.errors import HeatliteError, Refused

if TYPE_CHECKING:
    from heatlite.cli.display.timeline.spans import Timeline


def add_to(commands: Any) -> None:
    summary = "Chart an operation, with the critical path that decided how long it took."
    add = flags.command(commands, "timeline", run, summary, flags.stack_name, _views, patch=False)
    text = "its number in --list (default: the last)"
    add("--operation", metavar="N", type=flags.whole_number, help=text)


def _views(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--list", action="store_true", help="list the operations that are on record")
    add("--all", action="store_true", help="show every resource of a large stack")
    add("--html", metavar="FILE", help="write it as one web page")


def run(arguments: Namespace) -> int:
    from heatlite.cli.display.timeline import chart, page, spans
    from heatlite.cli.runtime.stored import open_reader

    with open_reader(arguments) as stacks:
        log = stacks.timeline(arguments.name)
    operations = spans.timelines(log.events, log.running_at)
    if arguments.list:
        _show_operations(operations, arguments.format)
        return terminal.DONE
    chosen = _choose(operations, arguments)
    if chosen.partial:
        terminal.say("warning: its first events are gone; [engine] events_kept keeps more")
    if arguments.html is not None:
        _write(arguments.html, page.render(_as_json(arguments.name, chosen)))
    elif arguments.format == "json":
        terminal.show_json(_as_json(arguments.name, chosen))
    else:
        chart.show(arguments.name, chosen, everything=arguments.all)
    return terminal.DONE


def _choose(operations: list[Timeline], arguments: Namespace) -> Timeline:
    for operation in reversed(operations):
        if arguments.operation in (None, operation.number):
            return operation
    which = "" if arguments.operation is None else f" {arguments.operation}"
    raise Refused(f"stack {arguments.name!r} has no operation{which} on record (see --list)")


def _show_operations(operations: list[Timeline], output_format: str) -> None:
    from heatlite.store.records import timestamp

    if output_format == "json":
        terminal.show_json([_summary(one) for one in operations])
        return
    rows = [
        (one.number, timestamp(one.began), one.state, terminal.duration(one.seconds))
        for one in operations
    ]
    terminal.show(*terminal.columns([("OPERATION", "BEGAN", "STATUS", "TOOK"), *rows]))


def _summary(operation: Timeline) -> dict[str, Any]:
    from heatlite.store.records import timestamp

    return {
        "operation": operation.number,
        "status": operation.state,
        "status_reason": operation.reason,
        "start_time": timestamp(operation.began),
        "seconds": round(operation.seconds, 3),
        "partial": operation.partial,
    }


def _as_json(stack_name: str, operation: Timeline) -> dict[str, Any]:
    resources = [
        {
            "path": lane.path,
            "resource_name": lane.name,
            "resource_type": lane.type,
            "depth": depth,
            "spans": [
                {
                    "action": span.action,
                    "status": span.status,
                    "reason": span.reason,
                    "start": round(span.start, 3),
                    "end": round(span.end, 3),
                    "waited_for": span.waited_for and span.waited_for.path,
                    "critical": span.critical,
                }
                for span in lane.spans
            ],
        }
        for depth, lane in operation.root.descendants()
    ]
    return {
        "stack_name": stack_name,
        **_summary(operation),
        "critical_path": [span.path for span in operation.critical_path],
        "resources": resources,
    }


def _write(file: str, text: str) -> None:
    try:
        Path(file).write_text(text, encoding="utf-8")
    except OSError as error:
        raise HeatliteError(f"cannot write {file}: {error.strerror}") from None
    terminal.say(f"Wrote {file}.")
