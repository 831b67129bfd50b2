"""Limits the time and memory of code that a template controls: regular expressions and yaql.

Such code can spend both inside one C call, where nothing can be counted, so the limits are a kernel
timer and an rlimit. Those hold for the whole process, so only the main thread sets them. All green
threads live in that thread, and the guarded code must not switch to another of them.

In the service, the timer's handler lets other green threads run, and lifts the limits meanwhile. So
the guarded code must change nothing that others use.
"""

import contextlib
import gc
import math
import resource
import signal
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from heatlite.scheduler import sharing

#: The timer repeats at this interval, since Python drops an exception that lands in a finalizer.
_AGAIN_SECONDS = 0.05
#: Guarded code that has taken more bytes than this lets no other thread run, so that no two guarded
#: blocks hold much memory at once.
_SHARED_MEMORY = 32 * 2**20


class OutOfTime(BaseException):
    """The time limit has passed. Not an `Exception`, so that the guarded code cannot swallow it."""


class _Bounds:
    """The processor-time timer and the memory cap of one guarded block."""

    def __init__(self, seconds: float, memory: int | None) -> None:
        self.deadline = sharing.own_time() + seconds
        self._memory = memory
        self._rlimit = resource.getrlimit(resource.RLIMIT_DATA)
        self._size = self._grown = 0

    def impose(self) -> None:
        """Start the timer and cap the memory.

        The cap is on the data and not the address space, of which each new thread reserves a lot.
        """
        global _current
        soft, hard = self._rlimit
        if self._memory and (size := _data_size()):
            self._size, cap = size, size + self._memory - self._grown
            if soft == resource.RLIM_INFINITY or cap < soft:
                resource.setrlimit(resource.RLIMIT_DATA, (cap, hard))
        _current = self
        self.set_timer()

    def lift(self) -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if self._memory:
            resource.setrlimit(resource.RLIMIT_DATA, self._rlimit)

    def set_timer(self) -> None:
        longest = sharing.SLICE_SECONDS if sharing.is_enabled() else math.inf
        left = max(self.deadline - sharing.own_time(), 1e-6)
        signal.setitimer(signal.ITIMER_VIRTUAL, min(left, longest), _AGAIN_SECONDS)

    def let_others_run(self) -> None:
        global _current
        grown = self._grown + (_data_size() - self._size if self._size else 0)
        if grown < _SHARED_MEMORY:
            _current, self._grown = None, grown
            self.lift()
            try:
                sharing.maybe_yield()
            finally:
                self.impose()


_current: _Bounds | None = None
#: None unless the garbage collector is running.
_collecting_since: float | None = None


@contextlib.contextmanager
def within(seconds: float, memory: int | None = None) -> Iterator[None]:
    """Limit the processor time and the memory of the block.

    Raises `OutOfTime`, or `MemoryError` once the process has grown by `memory` bytes.
    """
    global _current
    try:
        # The handler is never removed: without one, a signal that came late would end the process.
        signal.signal(signal.SIGVTALRM, _on_timer)
        in_main_thread = True
    except ValueError:
        in_main_thread = False
    if not in_main_thread:
        yield
        return
    if _note_collection not in gc.callbacks:
        gc.callbacks.append(_note_collection)
    bounds = _Bounds(seconds, memory)
    try:
        try:
            bounds.impose()
            yield
        finally:
            _current = None
    finally:
        # Outermost, so that `OutOfTime` cannot come while the cap is being lifted.
        _current = None
        bounds.lift()


def _on_timer(number: int, frame: FrameType | None) -> None:
    # The collector's finalizers expect no exception and no thread switch. The timer will come again.
    if (bounds := _current) is not None and _collecting_since is None:
        if sharing.own_time() >= bounds.deadline:
            raise OutOfTime
        # The timer also counts what other threads spend.
        bounds.set_timer()
        if sharing.is_enabled() and not _is_importing(frame):
            bounds.let_others_run()


def _note_collection(phase: str, details: object) -> None:
    """Give the guarded code back the garbage collector's time, which grows with the whole process."""
    global _collecting_since
    if phase == "start":
        _collecting_since = time.thread_time()
        return
    if _current is not None and _collecting_since is not None:
        _current.deadline += time.thread_time() - _collecting_since
    _collecting_since = None


def _is_importing(frame: FrameType | None) -> bool:
    return any("importlib" in one.f_code.co_filename for one, _ in traceback.walk_stack(frame))


def _data_size() -> int:
    """Return the size of the process's data in bytes, or 0 if the system does not tell."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[5]) * resource.getpagesize()
    except OSError:
        return 0
