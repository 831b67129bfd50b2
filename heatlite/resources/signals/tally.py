"""What a handle has heard, and what that amounts to."""

import itertools
from collections.abc import Mapping
from typing import Any

SUCCESS, FAILURE = "SUCCESS", "FAILURE"


class Tally:
    """A view of a handle's `signal_data`. Each signal has a key, under which it is added once."""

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
        taken = {signal["id"] for signal in self._signals.values()}
        return next(n for n in map(str, itertools.count(len(taken) + 1)) if n not in taken)

    def data(self) -> dict[str, Any]:
        """The last word of each id that has succeeded."""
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
        return list(_data(self._recent()))

    def take_failures(self, waiter: str) -> list[dict[str, Any]]:
        """A failure ends one wait. The next, after the cause is mended, is not held to it."""
        return [
            signal
            for signal in self._recent()
            if signal["status"] == FAILURE and signal.setdefault("taken_by", waiter) == waiter
        ]

    def expect_again(self, count: int | None) -> None:
        """None draws a line under what has come so far; `count` ids must then succeed after it."""
        again = self._stored.setdefault("again", {"after": len(self._signals), "count": 0})
        if count == 0:
            del self._stored["again"]
        elif count is not None:
            again["count"] = count

    def _recent(self) -> list[dict[str, Any]]:
        return list(self._signals.values())[self._stored.get("again", {}).get("after", 0) :]


def _data(signals: list[dict[str, Any]]) -> dict[str, Any]:
    return {signal["id"]: signal["data"] for signal in signals if signal["status"] == SUCCESS}
