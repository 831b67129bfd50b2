"""What a green thread sleeps on between the steps of its task.

A doorbell latches, so a ring that comes before the sleep is not lost. A step that will be rung
says so with `expect()`; any other step is polled.
"""

import math
from contextvars import ContextVar
from typing import Any

from heatlite.scheduler import green

_FIRST_POLL = 0.01
_LONGEST_POLL = 1.0
_FALLBACK_POLL = 5.0


class Doorbell:
    def __init__(self, wait_time: float | None = None) -> None:
        self.wait_time = wait_time
        self.cancelled = False
        self._rung = False
        self._sleeper: Any = None
        self._poll = _FIRST_POLL
        self.forget()

    def forget(self) -> None:
        """Drop what earlier steps were waiting for."""
        self._expected = False
        self._alarm = math.inf

    def expect(self) -> None:
        self._expected = True

    def ring_at(self, moment: float) -> None:
        self._alarm = min(self._alarm, moment)

    def ring(self) -> None:
        self._rung = True
        if self._sleeper is not None and not self._sleeper.ready():
            self._sleeper.send()

    def sleep(self) -> None:
        if self._rung:
            # A task that keeps being rung must not starve the others.
            green.pause()
        else:
            self._sleeper = green.event()
            try:
                self._sleeper.wait(max(0.0, min(self._interval(), self._alarm - green.now())))
            finally:
                self._sleeper = None
        self._rung = False
        self.forget()

    def _interval(self) -> float:
        if self._expected:
            self._poll = _FIRST_POLL
            return _FALLBACK_POLL
        if self.wait_time is not None:
            return self.wait_time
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
