"""Routes that list and show a stack's events."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote

from heatlite.api.errors import ApiError
from heatlite.api.http.call import Call
from heatlite.api.http.routing import RESOURCE, STACK, route
from heatlite.api.responses import masking, reasons, views
from heatlite.api.routes.resources import nested_depth
from heatlite.engine import shortened
from heatlite.store.records import Event, Stack, timestamp
from heatlite.template.secrets import Secrets

_FILTERS = {
    "resource_name": "name",
    "resource_type": "type",
    "resource_action": "action",
    "resource_status": "status",
}
#: An event's id looks like a UUID: the start of its root's id, and its number in hexadecimal.
_PREFIX_LENGTH = 24


@route("GET", STACK + "/events", "events:index")
@route("GET", RESOURCE + "/events", "events:index")
def index(call: Call) -> Any:
    among: dict[str, Collection[Any]] = {
        field: call.values(name) for name, field in _FILTERS.items() if call.values(name)
    }
    if "resource" in call.path:
        among["name"] = [call.path["resource"]]
    depth, marker = nested_depth(call), call.value("marker")
    stacks = {stack.id: stack for stack in _stacks(call, depth)}
    is_whole = call.stack.owner_id is None and depth >= call.service.limits.max_nested_stack_depth
    if not is_whole:
        among["stack_id"] = stacks
    # As in Heat, the newest come first unless an order is asked for.
    is_sorted = "event_time" in call.values("sort_keys")
    direction = call.choice("sort_dir", ("asc", "desc")) or ("asc" if is_sorted else "desc")
    # As in Heat, a marker that is no event of this stack is ignored.
    after = _number(call, marker) if marker else None
    events = call.service.store.search.events(
        call.root.id,
        after=after,
        backwards=direction == "desc",
        limit=call.number("limit"),
        **among,
    )
    if "resource" in call.path and not events and not marker:
        _check_resource(call)
    return {
        "events": (_describe(call, one, stacks.get(one.stack_id), bool(depth)) for one in events)
    }


@route("GET", RESOURCE + "/events/{event}", "events:show")
def show(call: Call) -> Any:
    search, number = call.service.store.search, _number(call, call.path["event"])
    wanted: Any = {"id": [number], "stack_id": [call.stack.id], "name": [call.path["resource"]]}
    for event in search.events(call.root.id, **wanted) if number else ():
        rows = search.rows(stack_id=call.stack.id, name=event.name)
        # Events hold no properties, so these are the present ones of the same object.
        same = [row.properties for row in rows if event.physical_id in (None, row.physical_id)]
        properties = Secrets(call.root.secrets).mask(same[-1] if same else {})
        [properties] = masking.stack_data(call, [properties])
        for name, value in properties.items():
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            if shortened(text) != text:
                properties = properties | {name: shortened(text)}
        details = {"resource_type": event.type, "resource_properties": properties}
        return {"event": _describe(call, event, call.stack, False) | details}
    raise ApiError(404, "HTTPNotFound", f"No event {call.path['event']} found")


def _stacks(call: Call, depth: int) -> Iterator[Stack]:
    """Yield the stack in the path, and its nested stacks down to that depth."""
    call.part.prefetch(call.stack, depth)
    level = [call.stack]
    while level:
        yield from level
        rows = [row for stack in level for row in call.part.rows(stack)] if depth else []
        level, depth = [child for row in rows if (child := call.part.child(row))], depth - 1


def _check_resource(call: Call) -> None:
    name = call.path["resource"]
    if not call.part.rows(call.stack, [name]) and name != call.stack.name:
        raise ApiError(404, "HTTPNotFound", f"No events found for resource {name}")


def _number(call: Call, event_id: str) -> int | None:
    """Return the number in an event's id, or None if the id is not of this stack."""
    digits = re.fullmatch(f"{call.root.id[:_PREFIX_LENGTH]}([0-9a-f]{{12}})", event_id)
    return int(digits[1], 16) if digits else None


def _describe(call: Call, event: Event, stack: Stack | None, with_root: bool) -> dict[str, Any]:
    event_id, project = f"{call.root.id[:_PREFIX_LENGTH]}{event.id:012x}", call.root.project
    # A nested stack that is gone has left no name.
    url = call.url(project, stack or Stack(name="deleted", id=event.stack_id))
    resource_url = f"{url}/resources/{quote(event.name, safe='')}"
    links = [
        views.link("self", f"{resource_url}/events/{event_id}"),
        views.link("resource", resource_url),
        views.link("stack", url),
    ]
    if with_root:
        links.append(views.link("root_stack", call.url(project, call.root)))
    return {
        "id": event_id,
        "links": links,
        "event_time": timestamp(event.time),
        "logical_resource_id": event.name,
        "resource_name": event.name,
        "physical_resource_id": event.physical_id,
        "resource_status": event.state,
        "resource_status_reason": reasons.of_event(event),
    }
