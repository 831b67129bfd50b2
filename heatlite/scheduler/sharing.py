"""Shares the processor fairly among the service's green threads, so that one large stack holds up
nobody else.

Each request or operation has one *share*, on which all its green threads draw. Once a share has
used its slice of time, its threads wait in line at their next `maybe_yield`. Each pass of
eventlet's hub serves one slice to one waiting share, so new requests are read in between. Tenants
take turns, however many shares each has, and so do the shares of one tenant. All this is off, and
free, outside `enabled`.

A share starts new threads only once those that are running have begun to wait. An HTTP request
takes several passes, so new threads would otherwise pile up far ahead of the requests that they
send.
"""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from heatlite.scheduler import green

T = TypeVar("T")
SLICE_SECONDS = 0.01
#: So that a thread that never rests cannot keep the others of its share from starting.
_MOST_PASSES_HELD = 8
TENANT: ContextVar[str] = ContextVar("tenant", default="")


@dataclass(eq=False)
class _Share:
    """The processor time of one request or operation, and its green threads that wait for a turn."""

    tenant: str = field(default_factory=TENANT.get)
    spent: float = 0.0
    #: The waiting threads, each in a list of its own, which it empties if it stops waiting early.
    line: deque[list[Any]] = field(default_factory=deque)
    #: Threads yet to start. They come last, so that a wide group does not delay work under way.
    unstarted: deque[list[Any]] = field(default_factory=deque)
    has_place: bool = False
    #: One of its threads has run since its last turn, for a reply or a timer.
    has_run: bool = False
    passes_held: int = 0


class _RunQueue:
    """The shares that wait for the processor. It serves one slice in each pass of eventlet's hub."""

    def __init__(self) -> None:
        import greenlet

        self.greenlet = greenlet
        self.hub = green.hub()
        #: By tenant, in the order of their turns.
        self.waiting: dict[str, deque[_Share]] = {}
        self._since = time.perf_counter()

    def share(self) -> _Share:
        own = vars(self.greenlet.getcurrent())
        return own.get("share") or own.setdefault("share", _Share())

    def charge(self, thread: Any) -> None:
        since, self._since = self._since, time.perf_counter()
        if share := vars(thread).get("share"):
            share.spent += self._since - since
            share.has_run = True

    def is_due(self) -> bool:
        return self.share().spent + time.perf_counter() - self._since > SLICE_SECONDS

    def enqueue(self, share: _Share, thread: Any, ahead: bool = False) -> list[Any]:
        ticket = [thread]
        # A greenlet is false until it has started.
        line = share.line if thread else share.unstarted
        line.insert(0 if ahead else len(line), ticket)
        if not share.has_place:
            share.has_place = True
            if not self.waiting:
                self.hub.schedule_call_global(0, self._serve)
            self.waiting.setdefault(share.tenant, deque()).append(share)
        return ticket

    def _serve(self) -> None:
        tenant, shares = next(iter(self.waiting.items()))
        share = shares[0]
        is_held = share.has_run and share.passes_held < _MOST_PASSES_HELD
        share.spent, share.passes_held = 0.0, share.passes_held + 1 if is_held else 0
        unstarted = () if is_held else share.unstarted
        try:
            while (line := share.line or unstarted) and share.spent < SLICE_SECONDS:
                for thread in line.popleft():
                    thread.switch()
        finally:
            share.has_run = False
            if share.line or share.unstarted:
                shares.rotate(-1)
            else:
                shares.popleft().has_place = False
            del self.waiting[tenant]
            if shares:
                self.waiting[tenant] = shares
            if self.waiting:
                self.hub.schedule_call_global(0, self._serve)


_run_queue: _RunQueue | None = None


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    global _run_queue
    earlier, run_queue = _run_queue, _RunQueue()
    tracer = run_queue.greenlet.settrace(lambda event, threads: run_queue.charge(threads[0]))
    _run_queue = run_queue
    try:
        yield
    finally:
        _run_queue = earlier
        run_queue.greenlet.settrace(tracer)


def is_enabled() -> bool:
    return _run_queue is not None


def is_behind() -> bool:
    """Whether threads of the caller's share are waiting for the processor to start them."""
    return _run_queue is not None and bool(_run_queue.share().unstarted)


def begin() -> None:
    """Give the calling thread a fresh share, as for each request on a connection."""
    TENANT.set("")
    if _run_queue is not None:
        thread = _run_queue.greenlet.getcurrent()
        _run_queue.charge(thread)
        thread.share = _Share()


def work_for(tenant: str) -> None:
    """Count the caller's share, and the threads that inherit its `TENANT`, as this tenant's.

    If the tenant has work in line already, the caller waits behind it. Otherwise each of its new
    requests would get a slice ahead of all other tenants.
    """
    TENANT.set(tenant)
    if _run_queue is not None:
        (share := _run_queue.share()).tenant = tenant
        if tenant in _run_queue.waiting:
            share.spent += SLICE_SECONDS
            maybe_yield()


def spawn(function: Callable[..., object], *args: Any, ahead: bool = False) -> None:
    """Start a thread that draws on the caller's share, whereas `green.spawn` gives it its own.

    With `ahead`, it starts before the share's other threads that are waiting to start.
    """
    if _run_queue is None:
        green.spawn(function, *args)
        return
    thread = _run_queue.greenlet.greenlet(lambda: function(*args), _run_queue.hub.greenlet)
    thread.share = _run_queue.share()
    _run_queue.enqueue(thread.share, thread, ahead)


def maybe_yield() -> None:
    """Let other threads run if it is their turn. Never call it inside a transaction."""
    if _run_queue is None or not _run_queue.is_due():
        return
    thread, start = _run_queue.greenlet.getcurrent(), time.thread_time()
    ticket = _run_queue.enqueue(_run_queue.share(), thread)
    try:
        _run_queue.hub.switch()
    finally:
        ticket.clear()
        thread.time_away = getattr(thread, "time_away", 0.0) + time.thread_time() - start


def yielding(items: Iterable[T]) -> Iterator[T]:
    """Go through many items, and between them let other threads run if it is their turn."""
    for item in items:
        maybe_yield()
        yield item


def own_time() -> float:
    """Return processor seconds, not counting what others used during this thread's `maybe_yield`."""
    away = getattr(_run_queue.greenlet.getcurrent(), "time_away", 0.0) if _run_queue else 0.0
    return time.thread_time() - away
