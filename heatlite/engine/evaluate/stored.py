"""Lists and orders a stack's stored resources (rows) without a template.

Clean-up, delete, suspend, resume, check, drift and snapshots work this way. A scope is one stack,
and a node is a row together with its plugin.
"""

import contextlib
from collections.abc import Callable, Iterator

from heatlite.engine.evaluate.nested_needs import NestedNeeds
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.errors import HeatliteError
from heatlite.scheduler.graphs import add_edges, break_cycles
from heatlite.scheduler.sharing import maybe_yield, yielding
from heatlite.store.records import Row
from heatlite.template.faults import InvalidValue


def stored_nodes(scope: Scope, current: bool = False) -> Iterator[Node]:
    """The node of every row in a stack and below it, or of the `current` ones, parents first."""
    for name, rows in list(scope.stored.items()):
        for row in rows:
            maybe_yield()
            if row.current or not current:
                yield (node := Node(scope, name, row))
                if node.has_child:
                    yield from stored_nodes(node.open_child(), current)


def stored_order(scope: Scope, is_outdated: Callable[[Row, Row], bool]) -> dict[Row, set[Row]]:
    """Return the dependency graph of one stack's rows.

    An update that reversed a dependency leaves both directions stored until its clean-up. Such a
    cycle is cut at an edge for which `is_outdated` is true.
    """
    tree = scope.context.tree
    graph = {row: set[Row]() for row in tree.rows(scope.record, scope.among)}
    for row, required in yielding(graph.items()):
        # A move may have put either end of a dependency into a nested stack.
        ids = {one for part in (row, *tree.below(tree.child(row))) for one in part.requires}
        for other in filter(None, map(tree.row, ids)):
            required.update(one for one in tree.lineage(other) if one in graph and one is not row)
    edges = ((row, other) for row, required in graph.items() for other in required)
    break_cycles(graph, weak={edge for edge in edges if is_outdated(*edge)})
    # A group's members are alike, so none needs another.
    if len({row.type if scope.record.is_generated else row.name for row in graph}) > 1:
        nodes = {row: Node(scope, row.name, row) for row in yielding(graph) if row.started}
        inside = {
            row: stored_nodes(one.open_child()) for row, one in nodes.items() if one.has_child
        }
        add_edges(graph, NestedNeeds(nodes, inside).pairs())
    return graph


def skip_needless_detaches(
    scope: Scope, graph: dict[Row, set[Row]], is_deleted: Callable[[Row], bool]
) -> None:
    """Reorder `graph` so that a server is deleted before its attachments, if their volumes go too.

    That saves the slow detach. The order changes only where nothing else could depend on it.
    """
    required = {other for others in graph.values() for other in others}
    for link in [row for row in graph if len(graph[row]) == 2 and row not in required]:
        ends, ids = {row.physical_id: row for row in graph[link]}, None
        # Skip a row that cannot be read. Its own delete reports the error.
        with contextlib.suppress(HeatliteError, InvalidValue):
            ids = Node(scope, link.name, link).resource.joins()
        if ids is not None and ends.keys() == set(ids):
            holder, held = ends[ids[0]], ends[ids[1]]
            if not graph[held] and all(
                row.created
                and not row.hooks
                and row.deletion_policy == "Delete"
                and is_deleted(row)
                for row in (link, holder, held)
            ):
                graph[link].remove(holder)
                graph[holder].add(link)
