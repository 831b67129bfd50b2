"""`heatlite resources`: list a stack's resources, nested ones included, or show one of them."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from heatlite.cli import flags
from heatlite.cli.display import terminal

if TYPE_CHECKING:
    from heatlite.engine import ResourceSummary

_HEADINGS = {
    "path": "Path",
    "resource_type": "Type",
    "resource_status": "Status",
    "physical_resource_id": "Id",
    "resource_status_reason": "Reason",
}


def add_to(commands: Any) -> None:
    summary = "List a stack's resources, nested ones too, or show one."
    add = flags.command(commands, "resources", run, summary, flags.stack_name, patch=False)
    text = "the path of one to show, with its properties and attributes"
    add("resource", metavar="RESOURCE", nargs="?", help=text)


def run(arguments: Namespace) -> int:
    from heatlite.cli.display import report
    from heatlite.cli.runtime.stored import open_reader

    if arguments.resource is not None:
        return _show_one(arguments)
    with open_reader(arguments) as stacks:
        found = [_fields(one) for one in stacks.resources(arguments.name)]
    return report.show_table(arguments, found, {k: v.upper() for k, v in _HEADINGS.items()})


def _show_one(arguments: Namespace) -> int:
    from heatlite.cli.runtime.backend import open_stacks
    from heatlite.scheduler import patch

    # Attributes are read from the cloud.
    patch()
    with open_stacks(arguments) as stacks:
        found = stacks.resource(arguments.name, arguments.resource)
    fields, parts = _fields(found), {"properties": found.properties, "attributes": found.attributes}
    if arguments.format == "json":
        terminal.show_json(fields | parts)
        return terminal.DONE
    lines = terminal.columns((f"{_HEADINGS[k]}:", fields[k]) for k in _HEADINGS if fields[k])
    for title, values in parts.items():
        if shown := [(k, terminal.as_text(v)) for k, v in sorted(values.items()) if v is not None]:
            lines += [f"{title.capitalize()}:", *terminal.columns(shown, "  ")]
    terminal.show(*lines)
    return terminal.DONE


def _fields(resource: ResourceSummary) -> dict[str, Any]:
    from heatlite.store.records import timestamp

    return {
        "path": resource.path,
        "resource_type": resource.type,
        "resource_status": resource.state,
        "resource_status_reason": resource.reason,
        "physical_resource_id": resource.physical_id,
        "updated_time": timestamp(resource.updated_at),
    }
