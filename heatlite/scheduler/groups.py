"""Tasks that run other tasks, each on a green thread of its own.

The first failure is the one raised. After it nothing new starts, and what is running is cancelled
once the grace period is over. However a group ends, all its threads have ended before it does.
"""

import collections
import functools
import graphlib
import logging
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Generic, Self, TypeVar

from heatlite.scheduler import green, sharing
from heatlite.scheduler.doorbell import Doorbell, doorbell, install
from heatlite.scheduler.runner import Task, TaskRunner, Timeout

LOG = logging.getLogger(__name__)
Node = TypeVar("Node", bound=Hashable)


class DependencyTaskGroup(Generic[Node]):
    """Runs `task(node)` for each node of a graph, the moment that all it requires has ended.

    `dependencies` maps a node to the nodes that it requires; `reverse` turns every edge around.
    A cycle raises `graphlib.CycleError` before anything runs.
    """

    def __init__(
        self,
        dependencies: Mapping[Node, Iterable[Node]],
        task: Callable[[Node], Any] = lambda node: node(),  # type: ignore[operator]
        reverse: bool = False,
        grace_period: float = 0,
    ) -> None:
        self._dependencies = {node: tuple(required) for node, required in dependencies.items()}
        self._task = task
        self._reverse = reverse
        self._grace_period = grace_period

    def __call__(self) -> Task:
        order: graphlib.TopologicalSorter[Node] = graphlib.TopologicalSorter()
        waiting_for: collections.Counter[Node] = collections.Counter()
        for node in self._dependencies:
            order.add(node)
        for node, required in self._dependencies.items():
            for other in required:
                later, earlier = (other, node) if self._reverse else (node, other)
                order.add(later, earlier)
                waiting_for[earlier] += 1
        order.prepare()
        yield from _Threads(order, self._task, self._grace_period).run(waiting_for)


class PollingTaskGroup:
    """Runs independent tasks in parallel, each on a green thread of its own."""

    def __init__(self, tasks: Iterable[Callable[[], Any]], grace_period: float = 0) -> None:
        self._tasks = list(tasks)
        self._grace_period = grace_period

    @classmethod
    def from_task_with_args(
        cls, task: Callable[..., Any], /, *iterables: Iterable[Any], **keywords: Iterable[Any]
    ) -> Self:
        """Make a group that runs `task` once for each set of arguments, paired as `map` pairs them."""
        count = len(iterables)
        return cls(
            functools.partial(task, *row[:count], **dict(zip(keywords, row[count:], strict=True)))
            for row in zip(*iterables, *keywords.values(), strict=False)
        )

    def __call__(self) -> Task:
        if not self._tasks:
            return
        independent: dict[int, tuple[int, ...]] = dict.fromkeys(range(len(self._tasks)), ())
        yield from DependencyTaskGroup(
            independent, lambda index: self._tasks[index](), grace_period=self._grace_period
        )()


class _Threads(Generic[Node]):
    """The green threads of one run of a graph. Each starts its successors when it ends."""

    def __init__(
        self, order: "graphlib.TopologicalSorter[Node]", task: Callable[[Node], Any], grace: float
    ) -> None:
        self._order = order
        self._task = task
        self._grace = grace
        self._running: dict[Doorbell, None] = {}
        self._starter = doorbell()
        # Set only at the group's `yield`: a needless ring would cut its thread's next sleep short.
        self._waiter: Doorbell | None = None
        self._failure: BaseException | None = None
        self._cancel_at = math.inf
        self._all_ended: Any = None

    def run(self, waiting_for: collections.Counter[Node]) -> Task:
        try:
            # When the processor is short, the node that most others wait for takes over the group's
            # turn. So the servers of a thousand nested stacks are asked for before their volumes.
            roots = self._order.get_ready()
            lead = max(roots, key=waiting_for.__getitem__, default=None)
            for node in sharing.yielding(roots):
                self._start(node, ahead=node is lead)
            while self._running:
                # The members must get to run even if the group is stepped in a tight loop.
                green.pause()
                if not self._running or green.now() >= self._cancel_at:
                    break
                self._waiter = doorbell()
                self._waiter.expect()
                self._waiter.ring_at(self._cancel_at)
                yield
                self._waiter = None
        except Timeout:
            if self._failure is None:
                raise
        finally:
            self._waiter = None
            self._cancel_and_join()
        if self._failure is not None:
            raise self._failure

    def _start(self, node: Node, ahead: bool = False) -> None:
        bell = Doorbell(self._starter)
        self._running[bell] = None
        sharing.spawn(self._run_member, node, bell, ahead=ahead)

    def _run_member(self, node: Node, bell: Doorbell) -> None:
        install(bell)
        try:
            if self._failure is None and not bell.cancelled:
                TaskRunner(self._task, node)()
                self._order.done(node)
                if self._failure is None and not bell.cancelled:
                    for successor in self._order.get_ready():
                        self._start(successor)
        except BaseException as error:
            if self._failure is None and not bell.cancelled:
                self._fail(error)
            elif not isinstance(error, GeneratorExit):
                LOG.debug("a stopping group's member raised %s", type(error).__name__)
        finally:
            del self._running[bell]
            if not self._running:
                self._wake()
                if self._all_ended is not None:
                    self._all_ended.send()

    def _fail(self, error: BaseException) -> None:
        self._failure = error
        self._cancel_at = green.now() + self._grace
        if not self._grace:
            self._cancel()
        self._wake()

    def _wake(self) -> None:
        if self._waiter is not None:
            self._waiter.ring()

    def _cancel(self) -> None:
        for bell in self._running:
            bell.cancelled = True
            bell.ring()

    def _cancel_and_join(self) -> None:
        if self._running:
            self._all_ended = green.event()
            self._cancel()
            self._all_ended.wait()
