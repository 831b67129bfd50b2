"""Routes that preview what a create or an update would do, as `openstack stack create --dry-run` does.

They make an ordinary plan, which changes nothing, and write it in the JSON of Heat's API.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from heatlite.api.http.call import Call
from heatlite.api.http.routing import PROJECT, STACK, route
from heatlite.api.inputs.stack_options import StackOptions
from heatlite.api.responses import masking, views
from heatlite.api.routes.changes import new_name, read_definition, read_update, updatable_root
from heatlite.engine import (
    UNATTENDED,
    Action,
    Address,
    Engine,
    Node,
    Scope,
    StackView,
    resolve_outputs,
)
from heatlite.errors import Refused
from heatlite.plugin.stack import StackResource
from heatlite.scheduler import wall_time
from heatlite.scheduler.sharing import yielding
from heatlite.store.records import Row, Stack
from heatlite.template.diff import split_unknown
from heatlite.template.secrets import masked

#: How Heat writes the id of a stack that does not exist.
_NO_ID = "None"
_CHANGE_LISTS = {
    Action.CREATE: "added",
    Action.UPDATE: "updated",
    Action.MAY_REPLACE: "replaced",
    Action.REPLACE: "replaced",
}


@route("POST", PROJECT + "/stacks/preview", "stacks:preview")
def preview(call: Call) -> Any:
    name, options = new_name(call), StackOptions.of(call.body)
    request = options.request(read_definition(call, call.body), "CREATE")
    engine = _callers_engine(call)
    if not masking.may_see_secrets(call):
        # The template may read the outputs of another stack.
        masking.DataMask(call).conceal_from(engine)
    plan, scope = engine.preview(name, request, UNATTENDED)
    if plan.refusal is not None:
        raise Refused(plan.refusal)
    root = Stack(
        name=name, id=_NO_ID, project=call.project, created_at=wall_time(), tags=options.tags
    )
    options.record_in(root)
    template = scope.bound.template
    root.creator, root.description = call.caller.access.username, template.description
    root.parameters = scope.bound.parameters
    root.hidden_parameters = [name for name, one in template.parameters.items() if one.hidden]
    shown = views.stack_details(call, root, root, scope.context.secrets)
    del shown["stack_status"], shown["stack_status_reason"]
    # An output that needs a resource is null, which is no error in a preview.
    root.outputs = resolve_outputs(scope)
    values = StackView(root, scope.context.secrets).masked_outputs
    shown["outputs"] = [
        views.output(key, output | {"value": values[key], "error": None})
        for key, output in root.outputs.items()
    ]
    return {"stack": shown | {"resources": _nested_lists(scope, call.project)}}


@route("PUT", STACK + "/preview", "stacks:preview_update")
@route("PATCH", STACK + "/preview", "stacks:preview_update_patch")
def preview_update(call: Call) -> Any:
    root = updatable_root(call)
    request = read_update(call, root)[1]
    engine = _callers_engine(call) if root.project == call.project else call.reading_engine
    plan, scope = engine.preview(root.name, request, UNATTENDED)
    if plan.refusal is not None:
        raise Refused(plan.refusal)
    actions = {Address.parse(change.path): change.action for change in reversed(plan.changes)}
    with_nested = call.flag("show_nested")
    changes: dict[str, list[Any]] = {
        heading: [] for heading in ("unchanged", *_CHANGE_LISTS.values())
    }
    wanted = dict(_all_nodes(scope, root.project, with_nested))
    for node, shown in wanted.items():
        # Every update goes through each nested stack, whether or not anything in it changes.
        otherwise = "updated" if _is_nested(node) else "unchanged"
        changes[_CHANGE_LISTS.get(actions.get(node.address, Action.KEEP), otherwise)].append(shown)
    stacks, kept = {stack.id: stack for stack in call.tree.stacks()}, {n.address for n in wanted}
    changes["deleted"] = [
        _describe(row, path, (), root.project, stacks[row.stack_id].name, row.stack_id)
        for path, row in yielding(call.tree.visible())
        if path not in kept
        and actions.get(path) is Action.DELETE
        and (with_nested or row.stack_id == root.id)
    ]
    return {"resource_changes": changes}


def _callers_engine(call: Call) -> Engine:
    cloud = call.service.trusts.callers_cloud(call.caller)
    return call.service.engine(call.project, cloud, call.caller)


def _is_nested(node: Node) -> bool:
    return isinstance(node.resource, StackResource)


def _nested_lists(scope: Scope, project: str) -> list[Any]:
    """Return the planned resources as Heat lists them, each nested stack as a list in its place."""
    return [
        _nested_lists(node.child_scope, project) if _is_nested(node) and node.child_scope else shown
        for node, shown in _all_nodes(scope, project, False)
    ]


def _all_nodes(scope: Scope, project: str, nested: bool) -> Iterator[tuple[Node, dict[str, Any]]]:
    """Yield each planned resource with its JSON. With `nested`, those of nested stacks too."""
    tree, required_by = scope.context.tree, defaultdict(list)
    for name, required in scope.graph.items():
        for other in required:
            required_by[other].append(name)
    stack = scope.record.name, scope.record.id
    if tree.is_new or not tree.holds(scope.record):
        stack = "-".join([tree.root.name, *scope.address]), _NO_ID
    for name, node in yielding(scope.nodes.items()):
        row = max(scope.stored.get(name) or [node.row], key=lambda row: row.current)
        values = {
            "metadata": scope.context.secrets.mask(node.resource.host.metadata or {}),
            "properties": masked(*node.marked_properties()),
            "attributes": dict.fromkeys(n for n in node.resource.attributes() if n != "show"),
        }
        shown = _describe(row, node.address, required_by[name], project, *stack)
        shown |= split_unknown(values)[0]
        yield node, shown
        if nested and _is_nested(node) and node.child_scope:
            yield from _all_nodes(node.child_scope, project, nested)


def _describe(
    row: Row, address: Address, required_by: Any, project: str, name: str, stack_id: str
) -> dict[str, Any]:
    identity = {"tenant": project, "stack_name": name, "stack_id": stack_id}
    return views.resource_summary(row, required_by) | {
        **({"parent_resource": address[-2]} if len(address) > 1 else {}),
        "resource_action": row.action,
        "resource_status": row.status,
        "description": "",
        "stack_name": name,
        "stack_identity": identity | {"path": ""},
        "resource_identity": identity | {"path": f"/resources/{row.name}"},
    }
