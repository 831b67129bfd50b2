"""heatlite's wrapper around eventlet: green threads, sleeping, and a clock that tests can fake.

It imports eventlet only on first use, so that commands which need none start quickly.
"""

import contextlib
import functools
import math
import os
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Self

_fake_clock: "FakeClock | None" = None
#: Seconds to wait for a reply without yielding. For so short a wait, a switch would cost more.
_MOMENT_MILLISECONDS = 2


@functools.cache
def _eventlet() -> Any:
    # Green DNS costs 220 ms of start-up; `patch` sends look-ups to real threads instead.
    os.environ.setdefault("EVENTLET_NO_GREENDNS", "yes")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r"\s*Eventlet is deprecated")
        import eventlet
        import eventlet.event
        import eventlet.hubs
    return eventlet


@functools.cache
def patch() -> None:
    """Make sockets and sleeps cooperative. Call it before anything imports `requests` or `ssl`."""
    _eventlet().monkey_patch()
    import socket

    from eventlet import tpool
    from eventlet.green import socket as green_socket

    blocking_lookup = socket.getaddrinfo

    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        if str(host).replace(".", "").isdigit():
            return blocking_lookup(host, port, *args, **kwargs)
        return tpool.execute(blocking_lookup, host, port, *args, **kwargs)

    tpool.QUIET = True
    tpool.set_num_threads(4)
    socket.getaddrinfo = green_socket.getaddrinfo = getaddrinfo


def now() -> float:
    """Monotonic seconds."""
    return time.monotonic() if _fake_clock is None else _fake_clock.now()


def wall_time() -> float:
    """Seconds since the epoch, for times that are stored."""
    return time.time() if _fake_clock is None else _fake_clock.time()


def is_faked() -> bool:
    """Whether time is that of a `FakeClock`."""
    return _fake_clock is not None


def unpatched(name: str) -> Any:
    """That module of the standard library, as it was before `patch`."""
    return _eventlet().patcher.original(name)


def has_input(descriptor: int, milliseconds: float = 0) -> bool:
    """Whether there is input to read, after waiting up to that long. No other green thread runs."""
    select = _unpatched_select()
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(milliseconds))


@functools.cache
def _unpatched_select() -> Any:
    return unpatched("select")


def linger(descriptor: int) -> bool:
    """Wait a moment for input, without letting other green threads run. True if some has come."""
    return has_input(descriptor, _MOMENT_MILLISECONDS)


def wait_readable(descriptor: int) -> None:
    """Wait for input. Other green threads run if it does not come in a moment."""
    if not linger(descriptor):
        _eventlet().hubs.trampoline(descriptor, read=True)


def hub() -> Any:
    return _eventlet().hubs.get_hub()


def spawn(function: Callable[..., object], *args: Any) -> None:
    _eventlet().spawn_n(function, *args)


def pause(seconds: float = 0) -> None:
    """Let other green threads run. Unlike a task's `yield`, this cannot be cancelled."""
    _eventlet().sleep(seconds)


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises `TimeoutError`. It interrupts any wait, so it is only for work that changes nothing."""
    if seconds <= 0:
        raise TimeoutError("no time is left")
    timer = _eventlet().Timeout(seconds)
    try:
        yield
    except _eventlet().Timeout as expired:
        if expired is not timer:
            raise
        raise TimeoutError("the time ran out") from None
    finally:
        timer.cancel()


def event() -> Any:
    """A one-shot event with `send()`, `ready()` and `wait(timeout)`."""
    return _eventlet().event.Event()


def semaphore(holders: int = 1) -> AbstractContextManager[Any]:
    lock: AbstractContextManager[Any] = _eventlet().Semaphore(holders)
    return lock


@contextlib.contextmanager
def on_termination(callback: Callable[[], None]) -> Iterator[None]:
    """Answer SIGINT and SIGTERM with `callback`, instead of raising in whatever thread is running."""
    eventlet = _eventlet()
    reader, writer = os.pipe()
    os.set_blocking(writer, False)

    def listen() -> None:
        while True:
            eventlet.hubs.trampoline(reader, read=True)
            if os.read(reader, 1)[0] in handlers:
                callback()

    # A handler cannot wake a sleeping hub, but a byte on a pipe can.
    handlers = {n: signal.signal(n, lambda *_: None) for n in (signal.SIGINT, signal.SIGTERM)}
    previous_writer = signal.set_wakeup_fd(writer)
    listener = eventlet.spawn(listen)
    try:
        yield
    finally:
        listener.kill()
        signal.set_wakeup_fd(previous_writer)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        os.close(reader)
        os.close(writer)


#: On a fake clock, timers of equal delays up to this one fire in the order in which they were set.
_ORDERED_SECONDS = 2**15


class FakeClock:
    """A clock for tests, under which waiting takes no real time.

    Inside its `with` block, time stands still while any green thread can run, and then jumps to the
    next timer.

    Real sockets are not waited for, so use it with the in-process simulator only.
    """

    def __init__(self) -> None:
        self.elapsed = 0.0
        self._start = self._now = float(int(time.monotonic()))
        # Clouds give times in whole seconds, so a fraction would make each run differ from the last.
        self._epoch = float(math.ceil(time.time()))

    def now(self) -> float:
        return self._now

    def time(self) -> float:
        return self._epoch + self.elapsed

    def advance(self, seconds: float) -> None:
        if seconds > 0:
            # The excess keeps rounding from leaving a timer forever just ahead.
            self._now += seconds + 1e-7
            self.elapsed = self._now - self._start

    def _tick(self) -> float:
        # The hub fires timers of equal times in no fixed order, so no two readings may be equal.
        # The step must outlast the rounding when a delay is added, which is coarser for a larger sum.
        self._now += 2 * math.ulp(self._now + _ORDERED_SECONDS)
        return self._now

    def __enter__(self) -> Self:
        global _fake_clock
        hub = _eventlet().hubs.get_hub()
        self._replaced = (_fake_clock, hub.clock, hub.wait)
        _fake_clock, hub.clock, hub.wait = self, self._tick, self.advance
        return self

    def __exit__(self, *exception: object) -> None:
        global _fake_clock
        hub = _eventlet().hubs.get_hub()
        _fake_clock, hub.clock, hub.wait = self._replaced
