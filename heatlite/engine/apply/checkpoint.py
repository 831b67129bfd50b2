"""Rolls back an apply on a stack that `--target` had left partly applied.

No template describes such a stack, so the apply begins by copying its stored records into a
*checkpoint*. The rollback gives each resource its copied properties again, and replaces nothing.
"""

import copy
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from heatlite.engine.apply import balancing
from heatlite.engine.apply.clean_up import in_stored_order
from heatlite.engine.apply.execution import Choice, Execution
from heatlite.engine.apply.executor import Executor
from heatlite.engine.apply.host import with_status
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.desired import DesiredResource
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.state.definitions import CHECKPOINT
from heatlite.engine.state.loading import load_tree
from heatlite.engine.state.tree import Tree
from heatlite.errors import Refused, first_few
from heatlite.scheduler import Task
from heatlite.store.operation import OperationRecord
from heatlite.store.records import COMPLETE, Row, Stack

if TYPE_CHECKING:
    from heatlite.store.store import Store

#: The key, beside the ids of the copied records, of what is known of the apply itself.
_APPLY = "apply"
_OF_STACK = ("target", "partly_applied", "parameters", "hidden_parameters", "event_sinks")
#: The fields of a row that follow from its template, and that the engine alone sets back.
_SETTINGS = ("type", "deletion_policy", "hooks", "current", "external", "disowned")
#: The fields of a row that only its plugin can set back, unless it is a nested stack.
_BUILT = ("properties", "marks", "metadata", "data", "reference", "claims")
_UNFINISHED = ("status", "attempted", "released")


@dataclass(frozen=True)
class Checkpoint:
    """A partly applied stack as it was before an apply."""

    #: By the id of each stack and of each row, some of its fields.
    stacks: dict[str, dict[str, Any]]
    rows: dict[str, dict[str, Any]]
    #: Whether the apply moves resources.
    has_moves: bool


def take(store: "Store", planned: EvaluationContext) -> list[str]:
    """Have the planned apply's first commit store a copy of the stack, and return the copy's digests."""
    # Planning has changed its own tree, as by giving resources their new deletion policies.
    tree = load_tree(store, planned.tree.root.name)
    of_row = (*_SETTINGS, *_BUILT, *_UNFINISHED, "physical_id", "requires")
    rows = (row for row in tree.all_rows() if row.created or tree.child(row))
    copies = {stack.id: _fields(stack, _OF_STACK) for stack in tree.stacks()}
    copies |= {row.id: _fields(row, of_row) | {"path": str(tree.address(row))} for row in rows}
    digests, values = store.blobs.split(copies | {_APPLY: {"has_moves": bool(planned.arrivals)}})
    files = tree.root.target["files"].values() if tree.root.target else ()
    planned.tree.changes.blobs |= values
    planned.tree.changes.holds[CHECKPOINT] = {*values, *files}
    return digests


def load(store: "Store", record: OperationRecord) -> Checkpoint | None:
    """Read an operation's checkpoint, if it has one."""
    if not record.checkpoint:
        return None
    copies = store.blobs.joined(record.checkpoint)
    has_moves = copies.pop(_APPLY)["has_moves"]
    rows = {key: one for key, one in copies.items() if "path" in one}
    return Checkpoint({key: copies[key] for key in copies.keys() - rows}, rows, has_moves)


def obstacle(tree: Tree, checkpoint: Checkpoint) -> Refused | None:
    """Return why the stack cannot go back to the checkpoint, or None if it can."""
    if checkpoint.has_moves:
        return Refused("the stack was partly applied, and resources have moved since")
    needed = {row_id for former in checkpoint.rows.values() for row_id in former["requires"]}
    gone = [
        former["path"]
        for row_id, former in checkpoint.rows.items()
        if (row := tree.row(row_id)) is None
        or (former["current"] and row.action == "DELETE")
        # The resource was made again with a new id, which its dependants' copied properties lack.
        or (row_id in needed and row.physical_id != former["physical_id"])
    ]
    if paths := first_few(sorted(gone)):
        return Refused(f"the stack was partly applied, and the former {paths} had to be deleted")
    return None


def restore_records(run: Execution, checkpoint: Checkpoint) -> None:
    """Set back what needs no call to the cloud, and leave the newer rows to the clean-up."""
    tree, record = run.context.tree, run.context.operation
    # Even through Heat's API, this rollback may destroy only what the apply has created.
    record.approves_all = False
    for stack in tree.stacks():
        _set(stack, checkpoint.stacks.get(stack.id, {}))
        tree.save(stack)
    for row in tree.all_rows():
        if (former := checkpoint.rows.get(row.id)) is None:
            row.current, record.replacing[row.id] = False, "it is rolled back"
        else:
            _set(row, {name: former[name] for name in _SETTINGS})
            if not row.current:
                record.deferred.append(row.id)
            elif not row.borrowed:
                run.chosen[row] = Choice(former["requires"], former["claims"])
        tree.save(row)


def restore_resources(run: Execution, scope: Scope, checkpoint: Checkpoint) -> Task:
    """Update the changed resources of a stack, and of its nested stacks, to their former properties."""

    def visit(node: Node) -> Task:
        row, former = node.row, checkpoint.rows.get(node.row.id)
        if former is None or not row.current:
            return
        if node.has_child:
            _set(row, {name: former[name] for name in _BUILT})
            node.forget_attributes()
            inside = functools.partial(restore_resources, run, node.open_child(), checkpoint)
            yield from with_status(run, node.child_record, "ROLLBACK", inside)
            if row.created and row.status != COMPLETE:
                run.journal.set_state(node, "UPDATE", COMPLETE)
        elif any(getattr(row, name) != former[name] for name in (*_BUILT, *_UNFINISHED)):
            desired = _as_desired(node, former)
            yield from Executor(run, scope).take_back(row.name, desired, former["requires"])
            yield from balancing.restore_groups(Node(scope, row.name, row), former["data"])
        node.touch()

    return in_stored_order(run, scope, "UPDATE", visit)


def _as_desired(node: Node, former: Mapping[str, Any]) -> DesiredResource:
    row, kind = node.row, node.context.registry.plugin(node.row.plugin)
    return DesiredResource(
        type=row.type,
        implementation=row.type,
        plugin=row.plugin,
        kind=kind,
        properties=kind.Properties(former["properties"]),
        metadata=former["metadata"],
        deletion_policy=row.deletion_policy,
        external_id=row.physical_id if row.external else None,
        region=row.region,
        marks=former["marks"],
    )


def _fields(record: Stack | Row, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _set(record: Stack | Row, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        setattr(record, name, copy.deepcopy(value))
