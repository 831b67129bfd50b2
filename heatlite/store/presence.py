"""Tells whether an engine is alive.

Each engine holds one lease for all its stacks, and keeps renewing it.

In MariaDB a lease is a row of `leases`, and each renewal gives it a new random token. Nothing rests
on a connection, which a proxy may pool, or on a lock, which is local to one node of a Galera cluster.

An engine is evicted only by a process that has itself watched the token stay the same for a whole
lease, so no two clocks need to agree. The eviction writes the lease's row, so that of an eviction
and a renewal on different nodes only one commits. The database's clock merely spares that watch to
those who only ask whether an engine is alive.
"""

import abc
import contextlib
import secrets
import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from heatlite.scheduler import green
from heatlite.store import tables
from heatlite.store.database import Database, retried
from heatlite.store.records import StoreError

_LEASES = tables.leases
#: The server's time in seconds since 1970, whatever its time zone.
_NOW = sa.literal_column("@@timestamp", sa.Double)
#: The most that the time between two looks counts for, as a part of a lease. A longer gap may have
#: been an outage of the database, during which nobody could renew.
_LONGEST_GAP = 0.2
_WATCH_PAUSE = 0.2


def clock() -> float:
    """Seconds for timing a lease. Unlike Linux's monotonic clock, it runs on while a laptop sleeps."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Presence(abc.ABC):
    """The interface of a place where engines keep their leases: MariaDB or etcd.

    Any method may let other green threads run.
    """

    #: The start of the name of each engine that uses it.
    prefix: str

    @abc.abstractmethod
    def take(self, engine: str) -> Any:
        """Begin this engine's own lease and return it, or None while the engine is being evicted."""

    @abc.abstractmethod
    def renew(self, lease: Any) -> bool:
        """Extend the lease. False if it has ended, so that the engine may have been evicted."""

    @abc.abstractmethod
    def give_up(self, lease: Any) -> None:
        """End the lease now. If that fails, it runs out."""

    @abc.abstractmethod
    def is_alive(self, engine: str) -> bool:
        """Whether the engine's lease seems to be running. Only `evict` makes sure."""

    @abc.abstractmethod
    def evict(self, engine: str) -> bool:
        """Free all the stacks of an engine whose lease has run out. False if it has not."""


@dataclass
class _Watch:
    """What this process has seen of one engine's lease. The times are those of `clock`."""

    token: str
    #: The length of the lease, which its holder chose.
    seconds: int
    looked_at: float
    #: When the token was seen to change, if ever.
    changed_at: float = -float("inf")
    #: For how long the token has been watched without a change.
    silence: float = 0.0
    #: The seconds since the last renewal, by the clocks of the database's nodes.
    age: float = 0.0

    @property
    def has_run_out(self) -> bool:
        return self.silence >= self.seconds

    @property
    def seems_alive(self) -> bool:
        age = min(self.age, self.looked_at - self.changed_at)
        return age < self.seconds and not self.has_run_out


class InMariaDB(Presence):
    """Leases in the table `leases`. Each is known by the name of its engine."""

    prefix = "heatlite-mariadb-"

    def __init__(self, database: Database, lease: int) -> None:
        self._database, self._seconds = database, lease
        self._watches: dict[str, _Watch] = {}

    @retried
    def take(self, engine: str) -> str:
        values = self._renewal()
        insert = mysql.insert(_LEASES).values(engine=engine, **values)
        with self._database.transaction(write=True, urgent=True) as connection:
            # An earlier attempt may have been committed without a reply.
            connection.execute(insert.on_duplicate_key_update(values))
        return engine

    @retried
    def renew(self, lease: str) -> bool:
        update = _LEASES.update().filter_by(engine=lease).values(self._renewal())
        with self._database.transaction(write=True, urgent=True) as connection:
            return connection.execute(update).rowcount == 1

    def give_up(self, lease: str) -> None:
        with contextlib.suppress(StoreError):
            self._delete(lease)

    def is_alive(self, engine: str) -> bool:
        watch = self._look().get(engine)
        return watch is not None and watch.seems_alive

    def evict(self, engine: str) -> bool:
        """Free the stacks of an engine that seems dead, after watching its lease for up to its length."""
        while (watch := self._look().get(engine)) and not watch.has_run_out:
            if watch.seems_alive:
                return False
            green.pause(_WATCH_PAUSE)
        return self._evict_unless_renewed(engine, watch.token if watch else None)

    def _renewal(self) -> dict[str, Any]:
        return {"token": secrets.token_hex(16), "seconds": self._seconds, "renewed_at": _NOW}

    @retried
    def _look(self) -> dict[str, _Watch]:
        """Read all leases, so that engines which died together are watched together."""
        query = sa.select(_LEASES, (_NOW - _LEASES.c.renewed_at).label("age"))
        with self._database.transaction() as connection:
            leases = connection.execute(query).all()
        now, watches = clock(), {}
        for lease in leases:
            watch = self._watches.get(lease.engine)
            if watch is None:
                watch = _Watch(lease.token, lease.seconds, now)
            elif watch.token != lease.token:
                watch = _Watch(lease.token, lease.seconds, now, changed_at=now)
            watch.silence += min(now - watch.looked_at, watch.seconds * _LONGEST_GAP)
            watch.looked_at, watch.age = now, lease.age
            watches[lease.engine] = watch
        self._watches = watches
        return watches

    @retried
    def _evict_unless_renewed(self, engine: str, token: str | None) -> bool:
        query = sa.select(_LEASES.c.token).filter_by(engine=engine).with_for_update()
        with self._database.transaction(write=True) as connection:
            if connection.scalar(query) != token:
                return False
            if token is None:
                # Only a written row conflicts with an engine that is taking a new lease just now.
                connection.execute(_LEASES.insert().values(engine=engine, **self._renewal()))
            for table in (_LEASES, tables.owners):
                connection.execute(table.delete().filter_by(engine=engine))
        return True

    @retried
    def _delete(self, engine: str) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute(_LEASES.delete().filter_by(engine=engine))


def forget_leases(connection: sa.Connection, older_than: float) -> None:
    """Delete the leases of engines that died owning nothing, which nobody has cause to evict."""
    is_old = _LEASES.c.renewed_at < _NOW - older_than
    owns_nothing = _LEASES.c.engine.not_in(sa.select(tables.owners.c.engine))
    connection.execute(_LEASES.delete().where(is_old, owns_nothing))
