"""The last phase of an update or delete: removes the resources that a stack no longer wants.

Each is deleted, or left in the cloud if it is retained, in reverse dependency order. The order
comes from each resource's stored record (its row), so no template is needed. Every removal must
first pass the gate, which stops losses that are unapproved or protected.

A node is a row with its plugin, a scope is one stack, and `run` is the running operation.
"""

import contextlib
import functools
from collections.abc import Callable

from heatlite.cloud.errors import CloudError
from heatlite.engine.apply.execution import Execution
from heatlite.engine.evaluate.scope import Node, Scope, stored_node
from heatlite.engine.evaluate.stored import skip_needless_detaches, stored_order
from heatlite.engine.plan.cascade import is_gone
from heatlite.engine.plan.planner import removal
from heatlite.engine.plan.step import Detail
from heatlite.errors import HeatliteError
from heatlite.scheduler import Task
from heatlite.store.records import COMPLETE, IN_PROGRESS, Row


def in_stored_order(
    run: Execution,
    scope: Scope,
    action: str,
    visit: Callable[[Node], Task],
    container: bool = False,
) -> Task:
    """Run `visit` on each row of one stack, in the order of the stored dependencies.

    A delete or a suspend goes in reverse order. `container` says that all the rows are being
    deleted.
    """

    def is_outdated(row: Row, other: Row) -> bool:
        return row not in run.chosen or other.id not in run.chosen[row].requires

    def step(row: Row) -> Task:
        node = Node(scope, row.name, row)
        if action == "CHECK":
            # A failed check does not keep the other resources from theirs.
            run.stop.proceed()
            return visit(node)
        return run.stop.guarded(node, action, lambda: visit(node))

    graph = stored_order(scope, is_outdated)
    if container:
        skip_needless_detaches(scope, graph, lambda row: run.gate.cascade.why_retained(row) is None)
    return run.journal.critical_path.in_order(graph, step, reverse=action in ("DELETE", "SUSPEND"))


def clean_up(run: Execution, scope: Scope) -> Task:
    """Remove every row that the template no longer wants, in this stack and its nested stacks."""

    def visit(node: Node) -> Task:
        if not node.row.current and run.removes(node):
            yield from _remove(run, node)
        elif node.has_child and run.applies(scope, node.name):
            yield from clean_up(run, node.open_child())

    if not all(row.current for row in run.context.tree.below(scope.record, scope.among)):
        yield from in_stored_order(run, scope, "DELETE", visit)


def remove_all(run: Execution, scope: Scope) -> Task:
    """Remove every resource of a stack."""
    run.gate.cascade.removed.update(run.context.tree.rows(scope.record))
    return in_stored_order(run, scope, "DELETE", functools.partial(_remove, run), container=True)


def delete_early(run: Execution, node: Node) -> Task:
    """Delete an unwanted resource's cloud object before its turn, and return whether that was done.

    The row stays until the clean-up reaches it. Nothing is deleted if the removal involves more
    than a delete, such as a hook or a backup.
    """
    row, cascade = node.row, run.gate.cascade
    if row.hooks or row.deletion_policy != "Delete" or not cascade.is_leaving(row):
        return False
    step = cascade.settle(removal(node))
    if step.detail is Detail.RETAIN or step.also_deletes:
        return False
    run.gate.admit(step)
    yield from node.resource.delete()
    row.lost = True
    node.touch()
    return True


def _remove(run: Execution, node: Node) -> Task:
    """Delete or retain one resource, with its hooks and any backup, and drop its stored record."""
    row, tree = node.row, node.context.tree
    if row.started:
        yield from run.stop.hook(node, "pre-delete", row.hooks)
        step = run.gate.cascade.settle(removal(node))
        run.gate.admit(step)
        run.on_step(step)
        if step.detail is Detail.RETAIN:
            yield from _retain(run, node)
        else:
            if row.deletion_policy == "Snapshot" and row.created:
                run.journal.set_state(node, "DELETE", IN_PROGRESS, "backing up first")
                yield from node.resource.perform("backup")
                if backup_id := node.resource.made().get("backup"):
                    run.journal.leaves(node, backup_id)
            for other in step.also_deletes:
                # Back it up now: by its own turn, the cloud has deleted it along with this one.
                if other.deletion_policy == "Snapshot" and other.created:
                    yield from stored_node(node.context, other).resource.perform("backup")
            yield from node.resource.delete()
        for other in (one for one in step.also_deletes if not run.gate.cascade.is_leaving(one)):
            if is_gone(taken := stored_node(node.context, other)):
                other.lost = run.has_lost_rows = True
                run.journal.report(taken, f"the cloud has deleted it with {node.path}")
                taken.touch()
        if node.has_child and tree.rows(node.child_record):
            raise HeatliteError("its plugin left resources in its nested stack")
        node.context.signal_service.revoke_credentials(row)
        yield from run.stop.hook(node, "post-delete", row.hooks)
    tree.remove(row)


def _retain(run: Execution, node: Node) -> Task:
    """Leave a resource's object in the cloud, and record that what the object depends on must stay."""
    row, cascade = node.row, run.gate.cascade
    node.is_retained = True
    # An object that the stack created before it became external still has the stack's marker.
    is_foreign = row.external and not row.intents
    if not (is_foreign or row.borrowed or cascade.other_holder(row)):
        yield from node.resource.retain()
        if node.context.operation.kind not in ("delete", "abandon"):
            _note_lasting_marker(node)
    if row.physical_id and node.resource.service and not node.has_child:
        run.journal.leaves(node, row.physical_id)
        # The objects that this one needs, such as its network, must stay too. Note that in their
        # own rows, since this row is about to go.
        for container in cascade.containers(row) if not row.lost else ():
            # A link has no id of its own, and is found by the ids in its properties.
            ends = row.properties if node.resource.joins() else {}
            container.needed_by[row.physical_id] = [row.plugin, ends]
            node.context.tree.save(container)
    if row.state != "DELETE_COMPLETE":
        run.journal.set_state(node, "DELETE", COMPLETE)


def _note_lasting_marker(node: Node) -> None:
    """Remember a retained object that still has its marker, as a server in ERROR does.

    A later plan would otherwise take it for a sign that the store was restored from a backup.
    """
    tree, object_id = node.context.tree, node.row.physical_id
    with contextlib.suppress(CloudError):
        objects = object_id and node.resource.marked_objects()
        if object_id and objects and objects.marker_on(objects.show(object_id)):
            tree.root.left_marked.append(object_id)
            tree.save(tree.root)
