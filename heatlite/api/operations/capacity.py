"""Decides which operations this engine runs now, and which wait in the store for any engine."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from heatlite.store.search import PendingWork

#: The part of an engine that one project may fill, so that others can always start something.
_LARGEST_SHARE = 0.75


class Capacity:
    """Counts this engine's running operations by project, and admits new ones while there is room."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._running = Counter[str]()
        #: The projects whose work was waiting at the last look. Their new work waits behind it.
        self._behind: set[str] = set()

    def admit(self, project: str) -> bool:
        """Count a new operation as running, if it may start now."""
        if project in self._behind or not self._has_room(project):
            self._behind.add(project)
            return False
        self.occupy(project)
        return True

    def occupy(self, project: str) -> None:
        self._running[project] += 1

    def free(self, project: str) -> None:
        self._running[project] -= 1
        if not self._running[project]:
            del self._running[project]

    def choose(self, waiting: Sequence[PendingWork]) -> Iterator[PendingWork]:
        """Yield the work that there is room for: projects take turns, each with its oldest first.
        The caller must `occupy` a place for each operation that it starts."""
        places, turns, behind = self._running.copy(), {}, set()
        for work in waiting:
            turns[work] = places[work.project]
            places[work.project] += 1
        for work in sorted(waiting, key=turns.__getitem__):
            if not work.is_operation or self._has_room(work.project):
                yield work
            else:
                behind.add(work.project)
        self._behind = behind

    def _has_room(self, project: str) -> bool:
        share = math.ceil(self._most * _LARGEST_SHARE)
        return self._running[project] < share and self._running.total() < self._most
