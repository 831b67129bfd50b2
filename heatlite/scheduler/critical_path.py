"""Records what each task had to wait for, so that an operation's critical path can be shown later.

Each event stores the path of the last resource whose end its task waited for. Following those back
from the last event gives the critical path, long after the dependency graphs are gone.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from heatlite.scheduler.groups import DependencyTaskGroup
from heatlite.scheduler.runner import Task

N = TypeVar("N", bound=Hashable)


class _End(NamedTuple):
    """The end of a task: its place among all ends so far, and the path of its resource."""

    number: int
    path: str


#: The last end that the current green thread has waited for.
_AWAITED: ContextVar[_End] = ContextVar("awaited")


class CriticalPathTracker:
    """Runs dependency graphs, and tells for each task which predecessor held it up."""

    def __init__(self) -> None:
        #: Work outside any graph follows all that has ended.
        self._last = _End(0, "")

    def waited_for(self, path: str, is_end: bool) -> str:
        """Return the path of the last task that the current thread waited for, or "" if there is none.

        With `is_end`, also record that the task at `path` has ended.
        """
        awaited = _AWAITED.get(self._last)
        if is_end:
            self._last = _End(self._last.number + 1, path)
            _AWAITED.set(self._last)
        return awaited.path

    def in_order(
        self, graph: Mapping[N, Collection[N]], step: Callable[[N], Task], reverse: bool = False
    ) -> Task:
        """Run `step` for each node of a graph, and record which predecessor each waited for longest.

        A node that has no events passes its own predecessor on to its successors.
        """
        start = _AWAITED.get(self._last)
        ends: dict[N, _End] = {}
        earlier = _reversed(graph) if reverse else graph

        def run(node: N) -> Task:
            _AWAITED.set(max([start, *(ends[other] for other in earlier[node])]))
            try:
                yield from step(node)
            finally:
                ends[node] = _AWAITED.get(start)

        try:
            # The caller ends the grace period, for all levels at once.
            yield from DependencyTaskGroup(graph, run, reverse, grace_period=math.inf)()
        finally:
            _AWAITED.set(max([start, *ends.values()]))


def _reversed(graph: Mapping[N, Collection[N]]) -> dict[N, list[N]]:
    dependants: dict[N, list[N]] = defaultdict(list)
    for node, required in graph.items():
        for other in required:
            dependants[other].append(node)
    return dependants
