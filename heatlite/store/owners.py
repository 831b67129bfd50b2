"""The locks on root stacks in a shared MariaDB.

A stack is owned by the engine that the table `owners` names, for as long as that engine renews its
lease. An engine's rows are removed only by itself, or by an eviction once its lease has run out. So
while its lease runs, an engine need not ask whether it still owns a stack. After a lapse, the table
says which stacks it has kept.
"""

import contextlib
import logging
import os
import re
import secrets
import socket
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from heatlite.scheduler import green
from heatlite.store import tables
from heatlite.store.database import retried
from heatlite.store.mariadb import MariaDB
from heatlite.store.presence import InMariaDB, Presence, clock
from heatlite.store.records import StoreError
from heatlite.store.settings import StoreSettings

LOG = logging.getLogger(__name__)
_TABLE = tables.owners
#: As parts of a lease's length: when the lease is renewed, and until when it is relied on.
_RENEWED_AFTER, _TRUSTED_FOR = 0.2, 0.6
#: Seconds for which an answer about another engine is used again, such as for a long list.
_NEWS_LIFE = 0.25
_RETRY_PAUSE = 0.2
#: The limit of the column `engine`.
_LONGEST_NAME = 64


def _engine_name(prefix: str) -> str:
    """A unique name for this engine. It ends with ".PID.HOST", for messages about its locks."""
    host = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname().partition(".")[0])
    return f"{prefix}{secrets.token_hex(8)}.{os.getpid()}.{host}"[:_LONGEST_NAME]


class Owners:
    """The stacks that this engine owns, and the lease under which it owns them."""

    def __init__(self, database: MariaDB, settings: StoreSettings) -> None:
        self._database, self._settings = database, settings
        self._presences: list[Presence] = [InMariaDB(database, settings.lease)]
        if settings.etcd_url:
            from heatlite.store.etcd import InEtcd

            self._presences.append(InEtcd(database, settings.etcd_url, settings.lease))
        self._presence = self._presences[-1]
        self._engine = _engine_name(self._presence.prefix)
        self._lease: Any = None
        self._renewing = green.semaphore()
        self._renewed_at = -float("inf")
        self._has_heartbeat = False
        #: By the name of each stack that is locked here: the database's count of `outages` when the
        #: lock was taken, or None once the lock is lost.
        self._held: dict[str, int | None] = {}
        #: The names whose rows a green thread is adding or removing, which no other may touch.
        self._changing: set[str] = set()
        #: Whether the table may give this engine names that it has let go of.
        self._is_out_of_sync = False
        #: By other engine: until when the answer is used again, and whether that engine is alive.
        self._news: dict[str, tuple[float, bool]] = {}

    def close(self) -> None:
        self._has_heartbeat = False
        lease, self._lease = self._lease, None
        if lease is not None:
            # The lease runs out anyway, so a database that is away is not waited for.
            self._database.stop_waiting()
            self._presence.give_up(lease)

    def check(self) -> None:
        """Raise `StoreError` if the leases cannot be reached."""
        self._presence.is_alive(self._engine)

    def lock(self, name: str) -> "SharedLock":
        return SharedLock(self, name)

    def try_acquire(self, name: str) -> bool:
        """Take the stack's lock, evicting its owner if that is dead. False if the lock is held."""
        self._stay_present()
        owner = self._owner(name)
        if owner not in (None, self._engine) and not self._evict(owner, name):
            return False
        if name in self._held or name in self._changing:
            return False
        with self._change(name):
            if is_ours := self._claim(name):
                self._held[name] = self._database.outages
        return is_ours

    def release(self, name: str) -> None:
        del self._held[name]
        with contextlib.suppress(StoreError), self._change(name):
            self._remove(name)

    @contextlib.contextmanager
    def _change(self, name: str) -> Iterator[None]:
        self._changing.add(name)
        try:
            yield
        except StoreError:
            self._is_out_of_sync = True
            raise
        finally:
            self._changing.remove(name)

    def is_held(self, name: str) -> bool:
        owner = self._owner(name)
        if owner in (None, self._engine):
            return owner is not None and name in self._held
        return self._is_alive(owner)

    def held(self) -> set[str]:
        """All the names that this or another living engine holds."""
        rows = self._database.read(sa.select(_TABLE.c.name, _TABLE.c.engine))
        alive = {
            one for one in {row.engine for row in rows} - {self._engine} if self._is_alive(one)
        }
        return {row.name for row in rows if row.engine in alive} | self._held.keys()

    def holder(self, name: str) -> str | None:
        """The process that holds the name, in words. Earlier releases did not record it."""
        match = re.fullmatch(r"[^.]+\.(\d+)\.(.+)", self._owner(name) or "")
        return f"process {match[1]} on {match[2]}" if match else None

    def confirm(self, name: str) -> None:
        """If this engine holds the stack's lock, raise `StoreError` unless it is sure to keep it
        for a while."""
        if name in self._held:
            try:
                if self._is_kept(name):
                    self._stay_present()
            except StoreError:
                self._held[name] = None
                raise
            self._require_kept(name)

    def fence(self, connection: sa.Connection, name: str) -> None:
        """If this engine holds the stack's lock, keep it from being evicted until the transaction ends.

        Raises `StoreError` if the lock has been lost.
        """
        if name in self._held:
            # A row lock would not reach the other nodes of a Galera cluster, but a change does.
            ours = _TABLE.update().filter_by(name=name, engine=self._engine)
            if connection.execute(ours.values(writes=_TABLE.c.writes + 1)).rowcount != 1:
                self._held[name] = None
            self._require_kept(name)

    def _is_kept(self, name: str) -> bool:
        return self._held.get(name) == self._database.outages

    def _require_kept(self, name: str) -> None:
        if not self._is_kept(name):
            raise StoreError(
                f"this process was out of touch for too long, and has lost the stack {name!r}"
            )

    def _stay_present(self) -> None:
        """Renew this engine's lease if it is no longer safe to rely on, and start the heartbeat.

        An outage is waited out, but only once a first renewal has succeeded.
        """
        give_up_at = clock() + (self._settings.patience if self._has_heartbeat else 0)
        while clock() >= self._renewed_at + self._settings.lease * _TRUSTED_FOR:
            try:
                self._renew()
            except StoreError:
                if clock() >= give_up_at:
                    raise
                green.pause(_RETRY_PAUSE)
        if not self._has_heartbeat:
            self._has_heartbeat = True
            green.spawn(self._beat)

    def _beat(self) -> None:
        while self._has_heartbeat:
            try:
                self._renew()
                with self._renewing:
                    if self._is_out_of_sync:
                        self._sync_table()
            except StoreError as error:
                LOG.warning("%s", error)
            green.pause(self._settings.lease * _RENEWED_AFTER / 2)

    def _renew(self) -> None:
        with self._renewing:
            began = clock()
            if began < self._renewed_at + self._settings.lease * _RENEWED_AFTER:
                return
            if self._lease is not None and not self._presence.renew(self._lease):
                self._lease, self._is_out_of_sync = None, True
            if self._lease is None:
                self._lease = self._presence.take(self._engine)
                if self._lease is None:
                    raise StoreError("another engine is taking over the stacks of this one")
            if self._is_out_of_sync:
                self._sync_table()
            self._renewed_at = began

    def _sync_table(self) -> None:
        """Make the table and `_held` agree."""
        # Other threads may take and release names meanwhile.
        held, self._is_out_of_sync = set(self._held), False
        try:
            stored = self._names()
        except StoreError:
            self._is_out_of_sync = True
            raise
        for name in (held - stored) & self._held.keys():
            self._held[name] = None
        for name in stored - held:
            if name not in self._held and name not in self._changing:
                with self._change(name):
                    self._remove(name)

    def _presence_of(self, engine: str) -> Presence | None:
        return next((one for one in self._presences if engine.startswith(one.prefix)), None)

    def _is_alive(self, engine: str) -> bool:
        self._news = {one: news for one, news in self._news.items() if news[0] > clock()}
        if (news := self._news.get(engine)) is None:
            presence, is_alive = self._presence_of(engine), True
            # In doubt the engine counts as alive: nobody could take over from it anyway.
            with contextlib.suppress(StoreError):
                is_alive = presence is None or presence.is_alive(engine)
            news = self._news[engine] = (clock() + _NEWS_LIFE, is_alive)
        return news[1]

    def _evict(self, engine: str, name: str) -> bool:
        """Free all that a dead engine holds."""
        presence = self._presence_of(engine)
        if presence is None:
            raise StoreError(
                f"the stack {name!r} is held through etcd: set the option [store] etcd_url here too"
            )
        return not self._is_alive(engine) and presence.evict(engine)

    @retried
    def _owner(self, name: str) -> Any:
        with self._database.transaction() as connection:
            return connection.scalar(sa.select(_TABLE.c.engine).filter_by(name=name))

    @retried
    def _names(self) -> set[str]:
        with self._database.transaction(urgent=True) as connection:
            return set(connection.scalars(sa.select(_TABLE.c.name).filter_by(engine=self._engine)))

    @retried
    def _claim(self, name: str) -> bool:
        """Enter this engine as the stack's owner, unless it has one. Return whether this engine owns it."""
        with self._database.transaction(write=True) as connection:
            owner = connection.scalar(sa.select(_TABLE.c.engine).filter_by(name=name))
            if owner is None:
                connection.execute(_TABLE.insert().values(name=name, engine=self._engine))
            return owner in (None, self._engine)

    @retried
    def _remove(self, name: str) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute(_TABLE.delete().filter_by(engine=self._engine, name=name))


class SharedLock:
    """The lock on one root stack in a shared MariaDB. It implements `StackLock`."""

    def __init__(self, owners: Owners, name: str) -> None:
        self._owners, self._name = owners, name
        self._is_held = False

    def try_acquire(self) -> bool:
        self._is_held = self._is_held or self._owners.try_acquire(self._name)
        return self._is_held

    def release(self) -> None:
        if self._is_held:
            self._is_held = False
            self._owners.release(self._name)

    def is_held_elsewhere(self) -> bool:
        return not self._is_held and self._owners.is_held(self._name)

    def holder(self) -> str | None:
        return self._owners.holder(self._name) if self.is_held_elsewhere() else None
