"""Writes and reads the JSON data with which one engine abandons a stack and another adopts it.

The data has the shape of Heat's abandon data, and Heat's own is accepted too. The key `heatlite`
holds what Heat's format has no place for.
"""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

from heatlite.cloud.marker import Marker
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.plan.moves import prepare_moves
from heatlite.engine.plan.planner import Planner
from heatlite.engine.state.address import Address
from heatlite.engine.state.tree import Tree
from heatlite.errors import Refused, first_few
from heatlite.store.operation import OperationRecord, Takeover
from heatlite.store.records import Stack
from heatlite.template.definition import Definition, Library

_FORMAT = 1


def export(tree: Tree, definition: Definition | None) -> dict[str, Any]:
    """Return the data for `adopt`, with secrets in clear.

    Without a `definition` it only lists the objects.
    """
    return _stack(tree, tree.root) | (_inputs(definition) if definition else {})


def check_adoptable(services: EngineServices, tree: Tree, definition: Definition) -> None:
    """Refuse to abandon a stack if a direct update has given a nested stack other resources than the
    root's definition does. An adoption has only that definition."""
    owners = (tree.row(one.owner_id or "") for one in tree.stacks() if one.last_edit)
    if not (edited := [tree.address(row) for row in owners if row]):
        return
    root, takeovers = tree.root, read_takeovers(export(tree, None))
    trial = Tree(Stack(name=root.name, project=root.project, cloud=root.cloud))
    trial.root.ranks_environments = root.ranks_environments
    context = services.context(trial, OperationRecord(adopting=True, takeovers=takeovers))
    context.library = Library(definition, services.limits)
    prepare_moves(context)
    wanted = {(at, step.node.row.plugin) for at, step in Planner(context).run().desired.items()}
    built = {(at, row.plugin) for at, row in tree.visible() if row.current and row.created}
    if paths := {str(at) for at, _ in wanted ^ built if any(map(at.is_within, edited))}:
        raise Refused(
            f"the data could not be adopted, since a direct update of a nested stack has added, "
            f"removed or changed the type of {first_few(sorted(paths))}: put the change in stack "
            f"{root.name!r} and update that first"
        )


def with_definition(data: Any, change: Callable[[Definition], Definition]) -> dict[str, Any]:
    """The data of an abandoned stack, with `change` applied to its definition."""
    with _reading():
        definition = _definition(data)
    return {**data, **_inputs(change(definition))}


def _inputs(definition: Definition) -> dict[str, Any]:
    own = {
        "format": _FORMAT,
        "template": definition.template,
        "environments": list(definition.environments),
        "global_environments": list(definition.global_environments),
        "parameters": definition.parameters,
    }
    return {"files": definition.files, "heatlite": own}


def _stack(tree: Tree, stack: Stack) -> dict[str, Any]:
    resources = {}
    for row in tree.rows(stack):
        if not (row.current and row.created):
            continue
        child = tree.child(row)
        plain = {"name": row.name, "type": row.type, "resource_id": row.physical_id}
        resources[row.name] = {
            **(_stack(tree, child) if child else plain),
            "action": row.action,
            "status": row.status,
            "metadata": row.metadata or {},
            "resource_data": row.secret_data,
            "heatlite": {
                "data": row.data,
                "intents": row.intents,
                "signals": row.signal_data,
                "notes": row.notes,
                "ranked": tree.root.ranks_environments,
            },
        }
    return {"name": stack.name, "id": stack.id, "resources": resources}


def read_export(data: Any) -> tuple[Definition, dict[str, Takeover]]:
    """Return the definition in abandon data, and the object to take over for each resource path."""
    with _reading():
        return _definition(data), read_takeovers(data)


def as_heat_holds(template: Any, environment: Any, files: dict[str, str]) -> Definition:
    """Build a definition from what Heat keeps: a parsed template and one merged environment."""
    parsed = {"template": template, "environment": environment}
    texts = {name: json.dumps(value, indent=1) for name, value in parsed.items()}
    return Definition("template", files | texts, ("environment",))


def read_takeovers(data: Any) -> dict[str, Takeover]:
    with _reading():
        return dict(_takeovers(data, Address()))


def ranks_environments(data: Any) -> bool:
    """Whether global environments ranked below the user's in the stack, as they do in Heat's."""
    with _reading():
        entries = data["resources"].values()
        return all(one["heatlite"].get("ranked") for one in entries if "heatlite" in one)


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "it has another shape"
        raise Refused(f"this is not the data of an abandoned stack: {cause}") from None


def _definition(data: dict[str, Any]) -> Definition:
    files = {str(name): str(text) for name, text in (data.get("files") or {}).items()}
    own = data.get("heatlite")
    if own is None:
        return as_heat_holds(data["template"], data.get("environment") or {}, files)
    if own["format"] > _FORMAT:
        raise Refused("this stack was abandoned by a newer heatlite: upgrade")
    for name in (own["template"], *own["environments"]):
        if name not in files:
            raise KeyError(name)
    layers, shared = tuple(own["environments"]), tuple(own.get("global_environments", ()))
    values = dict(own["parameters"])
    return Definition(own["template"], files, layers, values, global_environments=shared)


def _takeovers(stack: dict[str, Any], above: Address) -> Iterator[tuple[str, Takeover]]:
    for name, entry in stack["resources"].items():
        own, is_nested = entry.get("heatlite", {}), "resources" in entry
        takeover = Takeover(
            None if is_nested or not entry["resource_id"] else str(entry["resource_id"]),
            data=dict(own.get("data") or {}),
            secret_data=dict(entry.get("resource_data") or {}),
            intents=dict(own.get("intents") or {}),
            signal_data=dict(own.get("signals") or {}),
            notes=dict(own.get("notes") or {}),
        )
        for intent in takeover.intents.values():
            _check_intent(intent)
        yield str(above.child(str(name))), takeover
        if is_nested:
            yield from _takeovers(entry, above.child(str(name)))


def _check_intent(intent: dict[str, Any]) -> None:
    """Refuse a malformed record of a create request.

    A delete reads it, so the stack could never be deleted.
    """
    if not isinstance(intent["id"], str | None) or not isinstance(intent["open"], list):
        raise TypeError
    for attempt in intent["open"]:
        Marker(**attempt["marker"])
        if not isinstance(attempt["at"], int | float):
            raise TypeError
