"""Runs code that a template steers, a regular expression or yaql, within a time and a memory bound.

Such code can spend both inside one C call, where nothing can be counted, so the kernel keeps the
bounds. They hold for the whole process: the guarded code must not let another green thread run.
"""

import contextlib
import resource
import signal
import threading
from collections.abc import Iterator
from pathlib import Path


class OutOfTime(BaseException):
    """Not an `Exception`, so that the guarded code cannot swallow it."""


def _expire(*frame: object) -> None:
    raise OutOfTime


@contextlib.contextmanager
def processor_time(seconds: float) -> Iterator[None]:
    """Raises `OutOfTime`. Only the main thread gets signals; green threads all live in it."""
    try:
        before = signal.signal(signal.SIGVTALRM, _expire)
    except ValueError:
        yield
        return
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


_ADDRESS_SPACE = threading.Lock()


@contextlib.contextmanager
def more_memory(size: int) -> Iterator[None]:
    """Allocating over `size` more bytes raises `MemoryError`, where the system tells what is used."""
    try:
        used = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
    except OSError:
        yield
        return
    with _ADDRESS_SPACE:
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        cap = used + size if soft == resource.RLIM_INFINITY else min(soft, used + size)
        try:
            resource.setrlimit(resource.RLIMIT_AS, (cap, hard))
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
