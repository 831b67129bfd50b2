"""A lock for tasks (generators that the scheduler steps), so that those with the same key do not overlap.

The key is whatever must not be changed by two at once, such as a load balancer.
"""

from collections.abc import Hashable

from heatlite.scheduler.doorbell import Doorbell, doorbell
from heatlite.scheduler.runner import Task


class Turns:
    """Runs the tasks of one key one after the other, in the order in which they came."""

    def __init__(self) -> None:
        self._lines: dict[Hashable, dict[object, Doorbell]] = {}

    def take(self, key: Hashable, task: Task) -> Task:
        """Wait until all earlier tasks with that key have ended, then run `task` and return its result."""
        line, ticket = self._lines.setdefault(key, {}), object()
        line[ticket] = doorbell()
        try:
            while next(iter(line)) is not ticket:
                line[ticket] = doorbell()
                line[ticket].expect()
                yield
            return (yield from task)
        finally:
            had_turn = next(iter(line)) is ticket
            del line[ticket]
            if not line:
                del self._lines[key]
            elif had_turn:
                next(iter(line.values())).ring()
