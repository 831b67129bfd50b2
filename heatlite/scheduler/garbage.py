"""Frees a service's memory without long pauses.

A full garbage collection stops every green thread, for about a second beside a stack of 10,000
resources. So each request and operation breaks its own cycles of references when it ends, a few at a
time. While the heap is large, a full collection waits until the process is idle or memory runs short.
"""

import contextlib
import gc
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from heatlite.scheduler.sharing import yielding

#: In blocks of Python's allocator, of about 100 bytes each, beyond those of the program itself.
_QUICK, _TOO_MANY = 300_000, 9_000_000
#: A process is idle if it has used less than this part of each second, for this many seconds.
_IDLE, _IDLE_SECONDS = 0.02, 60
#: The young generations are collected as usual.
_YOUNG_THRESHOLDS = (10_000, 10)
_NEVER = 2**30
#: Takes an object that is of no use once the current request, operation or plan is over.
FREE_LATER = ContextVar[Callable[[object], None]]("free_later", default=lambda one: None)


class Cycles:
    """Objects that refer to each other, which are freed together without a garbage collection."""

    def __init__(self) -> None:
        self._objects = weakref.WeakSet[object]()

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        """Take the objects that this thread passes to `FREE_LATER` within the block.

        A block around this one gets them too, in case `free` is never reached.
        """
        outer = FREE_LATER.get()

        def add(one: object) -> None:
            self._objects.add(one)
            outer(one)

        token = FREE_LATER.set(add)
        try:
            yield
        finally:
            FREE_LATER.reset(token)

    def free(self) -> None:
        """Remove all attributes of the objects, so they must not be used again."""
        for one in yielding(list(self._objects)):
            vars(one).clear()


@contextlib.contextmanager
def freeing() -> Iterator[None]:
    """After the block, free the objects that were passed to `FREE_LATER` in it."""
    cycles = Cycles()
    try:
        with cycles.collecting():
            yield
    finally:
        cycles.free()


class Collector:
    """Runs full garbage collections in Python's place.

    Create it once the program is loaded: the objects that exist by then are never collected.
    """

    def __init__(self) -> None:
        gc.freeze()
        gc.set_threshold(*_YOUNG_THRESHOLDS, _NEVER)
        self._program = sys.getallocatedblocks()
        self._kept = self._idle_for = 0
        self._looked_at = time.monotonic(), time.process_time()

    def collect_if_due(self) -> None:
        """Call it every second. A large heap is collected only if it has grown by half since."""
        (then, used), self._looked_at = self._looked_at, (time.monotonic(), time.process_time())
        is_idle = self._looked_at[1] - used < _IDLE * (self._looked_at[0] - then)
        self._idle_for = self._idle_for + 1 if is_idle else 0
        blocks = sys.getallocatedblocks() - self._program
        self._kept = min(self._kept, blocks)
        may_pause = self._idle_for >= _IDLE_SECONDS or blocks > _TOO_MANY
        # Only what outlives a young collection needs a full one.
        if gc.get_count()[2] and (blocks < _QUICK or (may_pause and blocks > 1.5 * self._kept)):
            gc.collect()
            self._kept = sys.getallocatedblocks() - self._program
