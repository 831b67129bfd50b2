"""Routes that list and show a stack's resources, and mark one unhealthy.

`call` is the HTTP request. A row is the stored record of a resource, and the tree holds all rows under
one root stack.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from heatlite.api.errors import ApiError, bad_request
from heatlite.api.guests.access import StoredResource
from heatlite.api.http.call import Call, as_flag
from heatlite.api.http.routing import RESOURCE, STACK, route
from heatlite.api.operations import submission
from heatlite.api.responses import masking, views
from heatlite.api.routes.stacks import inspected_tree, inspection
from heatlite.engine import Inspection, Tree
from heatlite.store.records import Row, Stack

_FILTERS: dict[str, Callable[[Row], tuple[Any, ...]]] = {
    "id": lambda row: (row.id,),
    "name": lambda row: (row.name,),
    "type": lambda row: (row.type,),
    "action": lambda row: (row.action,),
    "status": lambda row: (row.status, row.state),
    "physical_resource_id": lambda row: (views.physical_id(row),),
}


@route("GET", STACK + "/resources", "resource:index")
def index(call: Call) -> Any:
    if unknown := call.request.params.keys() - {*_FILTERS, "nested_depth", "with_detail"}:
        raise bad_request(f"Invalid filter parameters {sorted(unknown)}")
    filters = [(_FILTERS[name], set(call.values(name))) for name in _FILTERS if call.values(name)]
    tree, depth = inspected_tree(call), nested_depth(call)
    details = inspection(call) if call.flag("with_detail") else None
    tree.prefetch(call.stack, depth + 1)
    found = [
        _describe(call, tree, stack, row, required_by) | (_details(details, row) if details else {})
        for stack, row, required_by in _rows(tree, call.stack, depth)
        if all(wanted.intersection(values_of(row)) for values_of, wanted in filters)
    ]
    return {"resources": _with_masked_attributes(call, found) if details else found}


@route("GET", RESOURCE, "resource:show")
def show(call: Call) -> Any:
    tree = inspected_tree(call)
    if (row := tree.row(find_row(call).id)) is None:
        raise _not_found(call)
    required_by = {one.name for one in call.service.store.search.dependants(row)}
    details = _details(inspection(call), row, *call.values("with_attr"))
    shown = _describe(call, tree, call.stack, row, required_by) | details
    return {"resource": _with_masked_attributes(call, [shown])[0]}


@route("PATCH", RESOURCE, "resource:mark_unhealthy")
def mark_unhealthy(call: Call) -> None:
    body, root = call.body, submission.live_root(call)
    if unknown := body.keys() - {"mark_unhealthy", "resource_status_reason"}:
        raise bad_request(f"Invalid keys in the request: {', '.join(sorted(unknown))}")
    reason = body.get("resource_status_reason") or "state changed by resource_mark_unhealthy api"
    if body.get("mark_unhealthy") is None or not isinstance(reason, str):
        raise bad_request("mark_unhealthy must be given, and resource_status_reason be a string.")
    reason = reason if as_flag("mark_unhealthy", body["mark_unhealthy"]) else None
    row, engine = find_row(call), call.service.stacks_engine(root)
    # The next update builds a resource that was never begun, with or without a mark.
    if row.started:
        path = str(StoredResource(call.service, root, call.stack, row).address())
        submission.retry_while_busy(call, lambda: engine.mark_unhealthy(root.name, path, reason))


def nested_depth(call: Call) -> int:
    is_all = (call.value("nested_depth") or "").upper() == "MAX"
    return sys.maxsize if is_all else call.number("nested_depth") or 0


def find_row(call: Call) -> Row:
    """Find the resource in the path by its name, or else by its physical id."""
    search, wanted = call.service.store.search, call.path["resource"]

    def visible(name: str) -> Row | None:
        rows = search.rows(stack_id=call.stack.id, name=name)
        return Tree(call.root, [call.stack], rows).named(call.stack).get(name)

    if row := visible(wanted):
        return row
    for other in (*search.rows(physical_id=wanted), *search.rows(id=wanted)):
        if (row := visible(other.name)) and views.physical_id(row) == wanted:
            return row
    raise _not_found(call)


def _not_found(call: Call) -> ApiError:
    cause = f"The Resource ({call.path['resource']}) could not be found in Stack {call.stack.name}."
    return ApiError(404, "ResourceNotFound", cause)


def _rows(tree: Tree, stack: Stack, depth: int) -> Iterator[tuple[Stack, Row, set[str]]]:
    rows = tree.named(stack).values()
    required_by = views.dependants(rows)
    for row in rows:
        yield stack, row, required_by[row.id]
    for row in rows if depth else ():
        if child := tree.child(row):
            yield from _rows(tree, child, depth - 1)


def _describe(
    call: Call, tree: Tree, stack: Stack, row: Row, required_by: set[str]
) -> dict[str, Any]:
    project, lineage = call.root.project, tree.lineage(row)
    links = [
        views.link("self", call.url(project, stack, "resources", row.name)),
        views.link("stack", call.url(project, stack)),
    ]
    if child := tree.child(row):
        links.append(views.link("nested", call.url(project, child)))
    shown = views.resource_summary(row, required_by)
    shown |= {"logical_resource_id": row.name, "links": links}
    return shown | ({"parent_resource": lineage[-2].name} if len(lineage) > 1 else {})


def _details(inspected: Inspection, row: Row, *also: str) -> dict[str, Any]:
    return {"description": "", "attributes": inspected.shown(row, also)}


def _with_masked_attributes(call: Call, resources: list[dict[str, Any]]) -> list[dict[str, Any]]:
    masked = masking.stack_data(call, [one["attributes"] for one in resources])
    return [one | {"attributes": values} for one, values in zip(resources, masked, strict=True)]
