"""Puts the time of engines' leases in the test's hands."""

import math

import mock

from heatlite.scheduler import green
from heatlite.store import mariadb, owners, presence

#: So long that no stall of the machine ends a lease.
LEASE = 600
#: The seconds by which `LeaseClock.run` moves at a time.
STEP = LEASE / 40


class _Asleep(Exception):
    """A heartbeat has done one round, and asks for a pause of `args[0]` seconds."""


class LeaseClock:
    """The clock of all leases during a test. Heartbeats run only inside `run`.

    An engine that watches another's lease calls `run` in place of sleeping.
    """

    def __init__(self, test):
        self._skipped, self._real = 0.0, presence.clock
        #: When each heartbeat is next due.
        self._due = {}
        self._green = mock.Mock(wraps=green, spawn=lambda beat: self._due.setdefault(beat, 0))
        for module, name, value in (
            (owners, "clock", self.now),
            (owners, "green", self._green),
            (presence, "clock", self.now),
            (presence, "green", mock.Mock(pause=lambda _: self.run(STEP))),
            (mariadb, "_FROZEN_SECONDS", LEASE),
        ):
            test.enterContext(mock.patch.object(module, name, value))

    def now(self):
        return self._real() + self._skipped

    def skip(self, seconds):
        """Let time pass as if every engine were frozen."""
        self._skipped += seconds

    def run(self, seconds):
        """Let time pass while the engines' heartbeats go on."""
        for _ in range(math.ceil(seconds / STEP)):
            self.skip(STEP)
            for beat, due in list(self._due.items()):
                if due <= self.now():
                    self._beat_once(beat)

    def _beat_once(self, beat):
        def pause(seconds):
            raise _Asleep(seconds)

        try:
            with mock.patch.object(self._green, "pause", pause):
                beat()
        except _Asleep as asleep:
            self._due[beat] = self.now() + asleep.args[0]
        else:
            del self._due[beat]
