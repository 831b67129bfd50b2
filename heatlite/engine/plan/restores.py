"""Finds a stack's snapshots, and plans the steps that restore resources to a snapshot's data."""

from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.plan.planner import Planner
from heatlite.engine.plan.step import Action, Detail
from heatlite.engine.state.address import Address
from heatlite.engine.state.tree import Tree
from heatlite.errors import Refused, nearest
from heatlite.plugin.resource import Impact
from heatlite.store.records import Row, Stack


def find_snapshot(tree: Tree, name: str) -> Stack:
    """Return the stack's snapshot with that name or id. Raises `Refused`."""
    for snapshot in tree.snapshots:
        if name in (snapshot.name, snapshot.id):
            return snapshot
    known = nearest(name, (snapshot.name for snapshot in tree.snapshots))
    raise Refused(f"stack {tree.root.name!r} has no snapshot {name!r}{known}")


def saved_copies(tree: Tree, name: str) -> dict[str, str]:
    """The ids of the copies in a snapshot, by the paths of their resources."""
    snapshot = find_snapshot(tree, name)
    if snapshot.state != "SNAPSHOT_COMPLETE":
        raise Refused(f"snapshot {snapshot.name!r} is {snapshot.state}, and cannot be restored")
    return {saved_copy.name: str(saved_copy.physical_id) for saved_copy in tree.rows(snapshot)}


def pending_restore(
    context: EvaluationContext, address: Address, row: Row
) -> tuple[str, Stack] | None:
    """Return the id of the saved copy that a resource has yet to be restored from, and its snapshot.

    Return None if no restore is due, or if the snapshot is gone.
    """
    tree, restores = context.tree, context.operation.restores
    copy = (restores and restores.get(str(address))) or row.restoring
    stacks = {saved_copy.stack_id for saved_copy in tree.with_physical_id(copy)} if copy else ()
    return next(((str(copy), one) for one in tree.snapshots if one.id in stacks), None)


def plan_restores(planner: Planner) -> None:
    """Mark each step whose resource goes back to a snapshot's data as erasing, with a note."""
    for address, step in planner.desired.items():
        row, pending = step.node.row, pending_restore(planner.context, address, step.node.row)
        if pending and step.action is not Action.CREATE:
            verb = "finishes going" if row.restoring == pending[0] else "goes"
            step.notes.append(f"{verb} back to its data in snapshot {pending[1].name}")
            step.impact, step.detail = Impact.ERASES, step.detail or Detail.RESTORE
        elif row.restoring:
            step.notes.append("undoes an unfinished restore, whose snapshot is gone")
