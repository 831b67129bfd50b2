"""Runs code that a template steers, a regular expression or yaql, within a time and a memory bound.

Such code can spend both inside one C call, where nothing can be counted, so the kernel keeps the
bounds. They hold for the whole process, so only the main thread sets them. All green threads live
in it, and the guarded code must not let another of them run.
"""

import contextlib
import resource
import signal
import time
from collections.abc import Iterator
from pathlib import Path

#: On the main thread's processor clock; None while nothing is guarded.
_deadline: float | None = None
#: Python drops an exception that lands in a finalizer or a collector's callback, so the timer repeats.
_AGAIN_SECONDS = 0.05


class OutOfTime(BaseException):
    """Not an `Exception`, so that the guarded code cannot swallow it."""


def _check_time(*frame: object) -> None:
    if _deadline is not None:
        left = _deadline - time.thread_time()
        if left <= 0:
            raise OutOfTime
        # The timer also counts what other threads spend.
        signal.setitimer(signal.ITIMER_VIRTUAL, left, _AGAIN_SECONDS)


@contextlib.contextmanager
def within(seconds: float, memory: int | None = None) -> Iterator[None]:
    """Raises `OutOfTime`, or `MemoryError` once the process has grown by `memory` bytes."""
    global _deadline
    try:
        # It stays in place: without a handler, a signal that came late would end the process.
        signal.signal(signal.SIGVTALRM, _check_time)
        in_main_thread = True
    except ValueError:
        in_main_thread = False
    if not in_main_thread:
        yield
        return
    # Outermost, so that `OutOfTime` cannot come while the cap is being lifted.
    with _more_memory(memory) if memory else contextlib.nullcontext():
        try:
            _deadline = time.thread_time() + seconds
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds, _AGAIN_SECONDS)
            yield
        finally:
            _deadline = None
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@contextlib.contextmanager
def _more_memory(size: int) -> Iterator[None]:
    """Caps the data, not the address space, of which each new thread reserves much."""
    try:
        used = int(Path("/proc/self/statm").read_bytes().split()[5]) * resource.getpagesize()
    except OSError:
        used = None
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    try:
        if used and (soft == resource.RLIM_INFINITY or used + size < soft):
            resource.setrlimit(resource.RLIMIT_DATA, (used + size, hard))
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
