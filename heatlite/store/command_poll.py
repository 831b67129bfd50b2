"""Finds out which stacks have a command waiting, with one query for all operations of a process."""

import math

import sqlalchemy as sa

from heatlite.scheduler import now
from heatlite.store import tables
from heatlite.store.database import Database
from heatlite.store.records import ANSWER

#: Seconds for which the result of one query is used again.
_LIFE = 0.2
_ADDRESSEES = (
    sa.select(tables.commands.c.stack_name).where(tables.commands.c.kind != ANSWER).distinct()
)


class CommandPoll:
    """The full names of the stacks that have a command waiting, such as a cancel or a signal."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._names: set[str] = set()
        self._read_at = -math.inf
        self._mark: object = None

    def __contains__(self, name: str) -> bool:
        """Whether the stack has a command. One that another process has posted is seen a moment late."""
        if not 0 <= now() - self._read_at < _LIFE:
            self._read_at = now()
            mark = self._database.change_mark()
            # This process reports the commands that it posts, but not those that it drops.
            if self._names or mark is None or mark != self._mark:
                self._names = {name for [name] in self._database.read(_ADDRESSEES)}
                self._mark = mark
        return name in self._names

    def add(self, name: str) -> None:
        self._names.add(name)
