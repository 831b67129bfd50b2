"""Plans what happens to a wait condition when the servers that signalled it are replaced or rebuilt.

The old server's signal would still count, so the plan either warns of that or has the condition
wait again.
"""

from collections.abc import Iterator

from heatlite.engine.evaluate.resolve import guests_of, runs_scripts
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.plan.planner import Planner
from heatlite.engine.plan.step import Action
from heatlite.engine.state.tree import Tree
from heatlite.plugin.stack import StackResource
from heatlite.scheduler import TaskRunner
from heatlite.store.operation import Harm
from heatlite.store.records import Row


def stale_signal_warnings(planner: Planner) -> Iterator[str]:
    """A warning for each new server whose predecessor's signal would still count."""
    for waiter, servers in with_replaced_guests(planner):
        paths = ", ".join(sorted(str(waiter.context.tree.address(row)) for row in servers))
        yield f"{waiter.path} has had its signals, so nothing will wait for the new {paths}"


def prepare_waiting_again(planner: Planner, everywhere: bool) -> bool:
    """Make the wait conditions whose servers are replaced wait for the new servers' signals.

    Unless `everywhere` is set, that applies only inside the nested stack of a type that sets
    `waits_again`. Return whether any condition was changed.
    """
    found = [one for one in with_replaced_guests(planner) if everywhere or _always_waits(one[0])]
    for waiter, servers in found:
        for row, in_place in servers.items():
            waiter.row.awaits[row.id] = row.updated_at if in_place else None
        waiter.touch()
        TaskRunner(waiter.resource.perform, "wait_again", None)()
    return bool(found)


def count_renewed(tree: Tree, waiter: Row) -> int:
    """Return how many of the servers that a wait condition waits for were in fact replaced or rebuilt.

    `waiter` is the condition's stored record, whose `awaits` lists those servers.
    """
    kept = {row.id: row for row in tree.all_rows() if row.current and row.id in waiter.awaits}
    return sum(
        row_id not in kept or (built_at is not None and kept[row_id].updated_at > built_at)
        for row_id, built_at in waiter.awaits.items()
    )


def awaited_names(scope: Scope, name: str) -> set[str]:
    """Return the resources of the stack that must be built before a wait condition can count its
    new servers.
    """
    tree, awaited = scope.context.tree, (i for row in scope.stored[name] for i in row.awaits)
    lineages = (one for row in filter(None, map(tree.row, awaited)) for one in tree.lineage(row))
    above = {one.name for one in lineages if one.stack_id == scope.record.id}
    return {name for name in above if name in scope.bound.resources}


def _always_waits(waiter: Node) -> bool:
    owner = waiter.scope.owner and waiter.scope.owner.resource
    return isinstance(owner, StackResource) and owner.waits_again


def with_replaced_guests(planner: Planner) -> Iterator[tuple[Node, dict[Row, bool]]]:
    """Yield each wait condition whose handle stays while some of its servers may be replaced.

    Each comes with a map from those servers' rows to whether the server is only rebuilt in place.
    """
    stored = [(s, s.row, s.node) for s in planner.desired.values() if s.row and s.row.created]
    renewed = [
        (node.address, row, step.action is Action.UPDATE)
        for step, row, node in stored
        if (step.harm >= Harm.ERASE or row.lost) and runs_scripts(type(node.resource))
    ]
    for _, row, node in stored if renewed else ():
        waiter = Node(node.scope, node.name, row, node.desired)
        if node.resource.handles("wait_again") and not any(n.will_be_new for n in waiter.needed()):
            guests = [node.scope.address.child(name) for name in guests_of(waiter)]
            servers = {
                server: in_place
                for address, server, in_place in renewed
                if any(map(address.is_within, guests)) and server.id not in row.awaits
            }
            if servers:
                yield waiter, servers
