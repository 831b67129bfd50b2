"""Runs the actions that work on a stack's existing resources and need no template.

These are suspend, resume, check, mark-unhealthy, taking and restoring snapshots, and correcting the
markers (heatlite's labels) on objects whose resources have moved.

A row is the stored record of a resource, a node is a row with its plugin, and a scope is one stack.
`run` is the state of the running operation.
"""

import functools
import math
from collections.abc import Callable, Iterable

from heatlite.engine.apply.clean_up import in_stored_order
from heatlite.engine.apply.execution import Execution
from heatlite.engine.evaluate.scope import Node, Scope, stored_node
from heatlite.engine.evaluate.stored import stored_nodes
from heatlite.engine.plan.drift import drift_of
from heatlite.engine.plan.restores import pending_restore
from heatlite.engine.plan.step import Action, Detail, Step
from heatlite.errors import HeatliteError, Refused
from heatlite.plugin.failure import ResourceFailure
from heatlite.plugin.registry import SNAPSHOT
from heatlite.plugin.resource import Impact
from heatlite.scheduler import PollingTaskGroup, Task, green
from heatlite.store.records import COMPLETE, FAILED, Row, Stack

_REPEATABLE = ("SUSPEND", "RESUME", "CHECK")


def perform(run: Execution, scope: Scope, action: str) -> Task:
    """Suspend, resume or check the resources of a stack."""
    failures, done = list[ResourceFailure](), f"{action.upper()}_{COMPLETE}"

    def visit(node: Node) -> Task:
        row = node.row
        if row.current and action == "check":
            try:
                yield from _check(run, node)
            except ResourceFailure as failure:
                failures.append(failure)
        elif row.current and not row.external and row.state != done and _may_run(node, action):
            yield from node.resource.perform(action)

    yield from in_stored_order(run, scope, action.upper(), visit)
    if failures:
        raise failures[0]


def _check(run: Execution, node: Node) -> Task:
    row = node.row
    if not _may_run(node, "check"):
        unfinished = row.action.lower() if row.created or row.action == "DELETE" else "create"
        cause = HeatliteError(row.unhealthy or f"its {unfinished} did not complete")
        failure = ResourceFailure(node.path, "CHECK", cause)
        # Any other row keeps its state, which tells the next update what to repair.
        if unfinished == "create":
            run.journal.end(node, "CHECK", failure, row.interrupted)
        raise failure
    yield from node.resource.perform("check")
    try:
        if drift := drift_of(node):
            raise HeatliteError(str(drift))
    except Exception as error:
        run.journal.log_bug(f"CHECK of {node.path}", error)
        failure = ResourceFailure(node.path, "CHECK", error)
        # Recorded as interrupted, so that the next update does not replace the resource as failed.
        # Only a repair undoes drift.
        run.journal.end(node, "CHECK", failure, interrupted=True)
        raise failure from None


def _may_run(node: Node, action: str) -> bool:
    """Return whether the action may run on the resource.

    An action that would do nothing must not overwrite the state of an earlier failure.
    """
    row = node.row
    if not row.created or row.action == "DELETE" or (row.unhealthy and action == "check"):
        return False
    return node.resource.handles(action) or row.status == COMPLETE or row.action in _REPEATABLE


def mark_unhealthy(run: Execution, path: str, reason: str | None) -> None:
    """Mark the resource at `path` unhealthy, or healthy again if `reason` is None.

    The mark is removed from every row (stored record) of that name, since after a failed
    replacement the original row carries it.
    """
    tree, found = run.context.tree, run.context.tree.find(path)
    scope, record = stored_node(run.context, found).scope, tree.root.operation
    rows = scope.stored[found.name] if reason is None else [found]
    if not (rows := [r for r in rows if r.started and not r.external and r.action != "DELETE"]):
        raise Refused(f"{path} is not a resource that this stack has built")
    for row in rows:
        if reason is not None:
            run.journal.set_state(Node(scope, row.name, row), "CHECK", FAILED, reason)
        elif row.unhealthy is not None:
            run.journal.set_state(Node(scope, row.name, row), "CHECK", COMPLETE, "marked healthy")
        row.unhealthy = None if reason is None else f"it is marked unhealthy: {row.reason}"
        record.restarting = [one for one in record.restarting if one != row.id]
    record.withdraw_approval()
    tree.save(tree.root)
    run.journal.save_now()


def begin_snapshot(scope: Scope, name: str) -> Stack:
    """Return a new snapshot of the root stack, or the unfinished snapshot of that name.

    A snapshot is stored as a stack with one resource for each saved copy. The copies are therefore
    created once, found after a crash, and deleted like any other resource.
    """
    tree, root = scope.context.tree, scope.record
    for snapshot in (one for one in tree.snapshots if one.name == name):
        interrupted = root.action == "SNAPSHOT" and root.status != COMPLETE
        if (snapshot.status == COMPLETE and not interrupted) or snapshot.target != root.last_good:
            raise Refused(f"stack {root.name!r} has a snapshot {name!r} already")
        return snapshot
    snapshot = Stack(name=name, is_snapshot=True, target=root.last_good)
    for node in list(stored_nodes(scope, current=True)):
        if (row := node.row).created and not row.external and node.resource.Snapshot:
            plugin = row.plugin + SNAPSHOT
            saved_copy = Row(name=node.path, stack_id=snapshot.id, type=row.type, plugin=plugin)
            saved_copy.properties, saved_copy.created_at = (
                {"source": row.physical_id},
                green.wall_time(),
            )
            saved_copy.region = row.region
            tree.save(saved_copy)
    tree.save(snapshot)
    return snapshot


def take_snapshot(run: Execution, scope: Scope) -> Task:
    """Create each of the snapshot's saved copies that does not exist yet, all in parallel."""

    def create(node: Node) -> Task:
        yield from node.resource.create()
        node.row.created = True

    return _at_once(run, "CREATE", create, (n for n in stored_nodes(scope) if not n.row.created))


def finish_apply(run: Execution, scope: Scope) -> Task:
    """End an apply: correct the markers of moved resources, and restore data from a snapshot."""
    context, record = run.context, run.context.operation

    def finish(node: Node) -> Task:
        row = node.row
        if row.stale_markers and node.resource.handles("mark") and run.journal.store:
            yield from node.resource.perform("mark")
        if pending := pending_restore(context, node.address, row):
            run.gate.admit(Step(Action.UPDATE, node, impact=Impact.ERASES, detail=Detail.RESTORE))
            if row.restoring not in (None, pending[0]):
                yield from node.resource.perform("undo_restore")
            row.restoring = pending[0]
            node.forget_attributes()
            yield from node.resource.perform("restore", pending[0])
        elif row.restoring:
            yield from node.resource.perform("undo_restore")
        if record.restores.pop(node.path, None):
            context.tree.save(context.tree.root)
        row.stale_markers, row.restoring = False, None
        node.touch()

    def is_due(row: Row) -> bool:
        return bool(row.stale_markers or row.restoring)

    if record.restores or any(map(is_due, context.tree.all_rows())):
        own = (node for node in stored_nodes(scope, current=True) if not node.row.external)
        due = (node for node in own if is_due(node.row) or node.path in record.restores)
        yield from _at_once(run, record.action, finish, due)


def _at_once(
    run: Execution, action: str, work: Callable[[Node], Task], nodes: Iterable[Node]
) -> Task:
    """Run `work` on all the resources in parallel. A failure of one does not cancel the others."""
    tasks = (
        functools.partial(run.stop.guarded, n, action, functools.partial(work, n)) for n in nodes
    )
    return PollingTaskGroup(tasks, grace_period=math.inf)()
