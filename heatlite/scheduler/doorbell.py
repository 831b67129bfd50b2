"""A doorbell is what a green thread sleeps on between the steps of its task, until another thread
rings it.

A ring that comes before the sleep is not lost. A step that will be woken by a ring says so with
`expect()`. Any other step is polled.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, ClassVar

from heatlite.scheduler import green, sharing

_FIRST_POLL = 0.01
_LONGEST_POLL = 1.0
#: Seconds after which a step that will be rung is polled all the same. While thousands of threads
#: sleep it is longer, or waking them would take all the processor.
_FALLBACK_POLL, _LONGEST_FALLBACK_POLL, _FALLBACK_POLLS_A_SECOND = 5.0, 120.0, 50


class Doorbell:
    """Lets one green thread sleep until another wakes it.

    `parent` is the doorbell of the thread that started this one, whose `wait_time` it shares.
    """

    _sleeping: ClassVar[int] = 0

    def __init__(self, parent: "Doorbell | None" = None) -> None:
        self.cancelled = False
        #: Called before this thread changes the outside world, and raises if it no longer may.
        self.guard: Callable[[], None] | None = parent.guard if parent else None
        self._parent = parent
        self._wait_time: float | None = None
        self._rings = self._answered = 0
        self._sleeper: Any = None
        self._poll = _FIRST_POLL
        self._expected, self._alarm = False, math.inf

    def expect(self) -> None:
        """Say that something will ring this doorbell, so that the next sleep need not poll often."""
        self._expected = True

    def ring_at(self, moment: float) -> None:
        """End the next sleep at that moment at the latest."""
        self._alarm = min(self._alarm, moment)

    def ring(self) -> None:
        """Wake the thread, or cut its next sleep short."""
        self._rings += 1
        if self._sleeper is not None and not self._sleeper.ready():
            self._sleeper.send()

    def sleep(self) -> None:
        if self._rings != self._answered:
            # A task that keeps being rung must not starve the others.
            green.pause()
        else:
            self._sleeper = green.event()
            Doorbell._sleeping += 1
            try:
                self._sleeper.wait(max(0.0, min(self._interval(), self._alarm - green.now())))
            finally:
                self._sleeper = None
                Doorbell._sleeping -= 1
        sharing.maybe_yield()
        self._answered = self._rings
        self._expected, self._alarm = False, math.inf

    @contextlib.contextmanager
    def borrowed(self, wait_time: float | None) -> Iterator[None]:
        """Let a nested runner sleep on this doorbell in the middle of an outer task's step.

        Afterwards the outer step has its own alarm back, and sees every ring that came meanwhile,
        since any of them may have been meant for it.
        """
        kept = (self._expected, self._alarm, self._poll, self._answered, self._wait_time)
        self._expected, self._alarm = False, math.inf
        self._poll, self._answered = _FIRST_POLL, self._rings
        if wait_time is not None:
            self._wait_time = wait_time
        try:
            yield
        finally:
            self._expected, self._alarm, self._poll, self._answered, self._wait_time = kept

    def _interval(self) -> float:
        if self._expected:
            self._poll = _FIRST_POLL
            fair = Doorbell._sleeping / _FALLBACK_POLLS_A_SECOND
            return min(max(_FALLBACK_POLL, fair), _LONGEST_FALLBACK_POLL)
        bell: Doorbell | None = self
        while bell is not None:
            if bell._wait_time is not None:
                return bell._wait_time
            bell = bell._parent
        interval, self._poll = self._poll, min(self._poll * 2, _LONGEST_POLL)
        return interval


# Each green thread has a context of its own.
_doorbell: ContextVar[Doorbell | None] = ContextVar("doorbell", default=None)


def doorbell() -> Doorbell:
    """The doorbell of the calling thread."""
    bell = _doorbell.get()
    if bell is None:
        bell = Doorbell()
        install(bell)
    return bell


def install(bell: Doorbell) -> None:
    _doorbell.set(bell)
