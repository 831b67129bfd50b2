"""Polls cloud objects of one kind with one list call, however many resources are waiting for them.

There is no polling thread. The green thread that has waited longest sets the timer, lists for all,
and wakes those whose objects have changed. A waiter never sees the reply to a request that began
before its wait did.

Where a service can list what has changed lately, as Nova can, most polls for a large stack ask only
for that. They are cheap, and so can be frequent.
"""

import itertools
from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass, field
from typing import Any

from heatlite.cloud.errors import Unavailable
from heatlite.cloud.settings import CloudSettings
from heatlite.scheduler import Task, now
from heatlite.scheduler.doorbell import Doorbell, doorbell

Reading = dict[str, Any]
_FEW = 1
_DEPUTY_WAKES_EVERY = 5.0
_REST_FOR_EACH = 0.003
#: From this many waiters on, polls ask only for changes, and come so many times as often.
_MANY, _MORE_OFTEN = 100, 4
#: Seconds between full polls even then. They catch what a wrong clock would hide.
_FULL_POLL_EVERY = 10.0


@dataclass(eq=False)
class _Waiter:
    """One green thread that waits for an object, and the object's latest record."""

    id: str
    bell: Doorbell = field(default_factory=doorbell)
    since: float = field(default_factory=now)
    reading: Reading | None = None
    has_changed: bool = False
    must_read: bool = False
    turn: int = -1

    def receive(self, reading: Reading | None, turn: int) -> None:
        """Take a reading, unless one from a later request, with a higher `turn`, came first."""
        if turn > self.turn:
            self.has_changed |= self.turn < 0 or reading != self.reading
            self.reading, self.turn, self.must_read = reading, turn, False


def stuck_after(ids: Sized) -> float:
    """The seconds after which a list for these objects is no longer waited for. A list of thousands
    is slow, but reading them one by one would be far slower."""
    return 5 + max(len(ids) - 100, 0) / 10


def _poll_interval(waited: float) -> float:
    """Return the pause between polls after `waited` seconds of waiting.

    It is a tenth of the wait at first, and then grows slowly, to 2 s after the minute that a boot
    may take.
    """
    return min(waited / 10, 1.4 + waited / 100)


class Watcher:
    """Polls for all threads that wait for objects of one kind, and wakes each when it has news.

    A reading is an object's record, and None means that the object is gone. `read_many` is given
    ids and the seconds to look back, and may leave any object out. `reports_changes` tells whether
    `read_many` gives an object that has changed even if it is not asked for. `is_backed_up` tells
    whether work is queuing, in which case news could not be acted on at once.
    """

    def __init__(
        self,
        read_one: Callable[[str], Reading | None],
        read_many: Callable[[set[str], float], Mapping[str, Reading | None]],
        reports_changes: Callable[[Reading], bool],
        is_backed_up: Callable[[], bool],
        settings: CloudSettings,
    ) -> None:
        self._read_one = read_one
        self._read_many = read_many
        self._reports_changes = reports_changes
        self._is_backed_up = is_backed_up
        self._settings = settings
        self._waiters: dict[_Waiter, None] = {}
        self._turns = itertools.count()
        self._polled_at = self._ended_at = self._busy_until = -float("inf")
        #: When the last poll that was answered began, and the last that asked for every object.
        self._listed_at = self._fully_listed_at = -float("inf")
        self._is_cheap = False

    @property
    def is_listing(self) -> bool:
        return len(self._waiters) > _FEW

    def until(self, object_id: str, is_over: Callable[[Reading | None], bool]) -> Task:
        """Wait until `is_over` accepts a reading, and return that. It gets None once the object
        is gone, is asked only when something has changed, and may raise."""
        waiter = _Waiter(object_id)
        self._waiters[waiter] = None
        self._ring_leader()
        try:
            while True:
                if now() >= self._due():
                    self._poll_unless_backed_up(waiter)
                if waiter.must_read:
                    self._read_directly(waiter)
                if waiter.has_changed:
                    waiter.has_changed = False
                    if is_over(waiter.reading):
                        self._ended_at = now()
                        self._ring_leader()
                        return waiter.reading
                waiter.bell = doorbell()
                waiter.bell.expect()
                if waiter is self._leader():
                    waiter.bell.ring_at(self._due())
                elif waiter in self._first_two():
                    waiter.bell.ring_at(now() + _DEPUTY_WAKES_EVERY)
                yield
        finally:
            earlier = self._first_two()
            del self._waiters[waiter]
            for successor in self._first_two() if waiter in earlier else ():
                if successor.bell is not doorbell():
                    successor.bell.ring()

    def _first_two(self) -> list[_Waiter]:
        """Return the waiter that polls, and the one that stands in if a slow call holds that one up."""
        return list(itertools.islice(self._waiters, 2))

    def _leader(self) -> _Waiter | None:
        return next(iter(self._waiters), None)

    def _ring_leader(self) -> None:
        leader = self._leader()
        if leader is not None and leader.bell is not doorbell():
            leader.bell.ring()

    def _due(self) -> float:
        # Waits that began together tend to end together, so an end quickens the polls as a start does.
        waited = self._polled_at - max(next(reversed(self._waiters)).since, self._ended_at)
        interval = min(_poll_interval(waited), self._settings.max_poll_interval)
        interval /= _MORE_OFTEN if self._is_cheap else 1
        interval = max(interval, self._settings.min_poll_interval)
        return max(self._polled_at + interval, self._busy_until)

    def _poll_unless_backed_up(self, poller: _Waiter) -> None:
        if self._is_backed_up() and now() < self._polled_at + self._settings.max_poll_interval:
            self._busy_until = now() + self._settings.min_poll_interval
        elif not self._poll() and self._read_directly(poller) and not self._poll():
            # The service is up, and only its list keeps failing, perhaps by a gateway's timeout.
            for waiter in (one for one in self._waiters if one is not poller):
                waiter.must_read = True
                waiter.bell.ring()

    def _poll(self) -> bool:
        """List the objects and wake the waiters that have news. Return False if the list failed."""
        waiters = list(self._waiters)
        ids = {waiter.id for waiter in waiters}
        turn = next(self._turns)
        began = self._polled_at = now()
        self._busy_until = began + stuck_after(ids)
        asked = self._to_ask_for(waiters)
        is_full = len(asked) == len(waiters)
        since = min([began if is_full else self._listed_at, *(waiter.since for waiter in asked)])
        try:
            wanted = {waiter.id for waiter in asked}
            listed = self._read_many(wanted, began - since) if len(ids) > _FEW else {}
        except Unavailable:
            return False
        finally:
            self._busy_until = now() + min(now() - began, self._longest_rest(ids))
            self._ring_leader()
        self._listed_at = began
        if is_full:
            self._fully_listed_at = began
        for waiter in waiters:
            if waiter.id in listed:
                waiter.receive(listed[waiter.id], turn)
            elif waiter.id in wanted:
                waiter.must_read = True
            if (waiter.has_changed or waiter.must_read) and waiter.bell is not doorbell():
                waiter.bell.ring()
        self._is_cheap = not self._to_ask_for(waiters)
        return True

    def _to_ask_for(self, waiters: list[_Waiter]) -> list[_Waiter]:
        """Leave out the waiters for which it is enough to hear of changes."""
        if len(waiters) < _MANY or now() >= self._fully_listed_at + _FULL_POLL_EVERY:
            return waiters
        return [one for one in waiters if not (one.reading and self._reports_changes(one.reading))]

    def _longest_rest(self, ids: Sized) -> float:
        """Return the longest pause after a slow list.

        A long list is work for the cloud, which needs time for others. A short one has only been
        waiting in line.
        """
        settings = self._settings
        return min(
            settings.min_poll_interval + _REST_FOR_EACH * len(ids), settings.max_poll_interval
        )

    def _read_directly(self, waiter: _Waiter) -> bool:
        """Read one waiter's object, and return whether the service answered."""
        turn = next(self._turns)
        try:
            waiter.receive(self._read_one(waiter.id), turn)
        except Unavailable:
            return False
        finally:
            waiter.must_read = False
        return True
