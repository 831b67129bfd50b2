"""Stores and counts the signals that a wait condition handle has received.

A signal has an `id` that tells its sender apart, a `status` of SUCCESS or FAILURE, and `data`. The
wait condition is complete once enough different ids have succeeded.
"""

import itertools
from collections.abc import Mapping
from typing import Any

SUCCESS, FAILURE = "SUCCESS", "FAILURE"


class Tally:
    """The signals that a wait handle has received, kept in its `signal_data`.

    Each signal has a key, so that it is added only once.
    """

    def __init__(self, stored: dict[str, Any]) -> None:
        self._stored = stored
        self._signals: dict[str, dict[str, Any]] = stored.setdefault("signals", {})
        #: Why each of the messages that came through Swift and are no signal did not count.
        self.rejected: dict[str, str] = stored.setdefault("rejected", {})

    def __contains__(self, key: str) -> bool:
        return key in self._signals or key in self.rejected

    def add(self, key: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        signal = {"status": SUCCESS, "reason": None, "data": None, **fields}
        signal["id"] = self.free_id() if signal.get("id") is None else str(signal["id"])
        return self._signals.setdefault(key, signal)

    def free_id(self) -> str:
        """Return an unused number, as the id of a signal that has none."""
        taken = {signal["id"] for signal in self._signals.values()}
        return next(n for n in map(str, itertools.count(len(taken) + 1)) if n not in taken)

    def data(self) -> dict[str, Any]:
        """Return the data of each id's last signal of success."""
        return _data(list(self._signals.values()))

    def by_id(self) -> dict[str, dict[str, Any]]:
        """The last signal of each id."""
        return {signal["id"]: signal for signal in self._signals.values()}

    def lacking(self, count: int) -> int:
        """How many more ids must succeed."""
        lacking = count - len(self.data())
        if again := self._stored.get("again"):
            lacking = max(lacking, min(again["count"], count) - len(self.answered()))
        return max(lacking, 0)

    def answered(self) -> list[str]:
        """Return the ids that have succeeded since `expect_again`, or else at any time."""
        return list(_data(self._recent()))

    def take_failures(self, waiter: str) -> list[dict[str, Any]]:
        """Return the failures that end this wait.

        Each ends only one wait, so a retry can succeed.
        """
        return [
            signal
            for signal in self._recent()
            if signal["status"] == FAILURE and signal.setdefault("taken_by", waiter) == waiter
        ]

    def expect_again(self, count: int | None) -> None:
        """Require new signals, after servers are replaced.

        None marks the signals so far as old. A number says how many ids must succeed after that
        mark, and 0 removes the mark.
        """
        again = self._stored.setdefault("again", {"after": len(self._signals), "count": 0})
        if count == 0:
            del self._stored["again"]
        elif count is not None:
            again["count"] = count

    def _recent(self) -> list[dict[str, Any]]:
        """Return the signals since `expect_again`, or else all."""
        return list(self._signals.values())[self._stored.get("again", {}).get("after", 0) :]


def _data(signals: list[dict[str, Any]]) -> dict[str, Any]:
    return {signal["id"]: signal["data"] for signal in signals if signal["status"] == SUCCESS}
