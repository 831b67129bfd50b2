"""Whether an engine is alive: each holds one tooz lock, named after itself, and keeps renewing it.

One lock for each engine rather than each stack, because a lock costs a connection in MariaDB and a
lease in etcd. Whatever asks etcd lets other green threads run.
"""

import abc
import contextlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import pymysql
import sqlalchemy as sa
import tooz
from tooz import locking
from tooz.drivers.mysql import MySQLLock

from heatlite.errors import Refused
from heatlite.store.database import retried
from heatlite.store.mariadb import MariaDB
from heatlite.store.records import StoreError

_ETCD_OPTIONS = ("ca_cert", "cert_cert", "cert_key")


class Presence(abc.ABC):
    #: The start of the name of each engine that uses it.
    prefix: str
    _place: str
    _errors: tuple[type[Exception], ...] = (tooz.ToozError, pymysql.MySQLError, OSError)

    def take(self, engine: str) -> Any:
        """That engine's lock, for the length of a lease, or None if it is held."""
        with self._translating():
            lock = self._lock(engine)
            return lock if lock.acquire(blocking=False) else None

    def renew(self, lock: Any) -> bool:
        """False if it has lapsed."""
        with self._translating():
            return bool(lock.heartbeat())

    def give_up(self, lock: Any) -> None:
        """If that fails, it lapses."""
        with contextlib.suppress(*self._errors):
            lock.release()

    @abc.abstractmethod
    def is_alive(self, engine: str) -> bool: ...

    @abc.abstractmethod
    def _lock(self, engine: str) -> locking.Lock: ...

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            # Those of etcd's client have no text.
            cause = str(error) or type(error).__name__
            raise StoreError(f"cannot use the locks in {self._place}: {cause}") from None


class _SessionLock(MySQLLock):
    """tooz's lock, on a connection of ours: its own has no timeout, and would never lapse."""

    def __init__(self, name: bytes, connection: Any) -> None:
        locking.Lock.__init__(self, name)
        self.acquired, self._conn = False, connection

    def heartbeat(self) -> bool:
        try:
            self._conn.ping(reconnect=False)
        except pymysql.MySQLError:
            self.acquired = False
        return self.acquired


class InMariaDB(Presence):
    """The server frees a lock when its connection closes, or has been silent for a lease."""

    prefix = "heatlite-mariadb-"

    def __init__(self, database: MariaDB, lease: int) -> None:
        self._database, self._lease, self._place = database, lease, database.name

    @retried
    def is_alive(self, engine: str) -> bool:
        with self._database.transaction() as connection:
            if connection.scalar(sa.select(sa.func.is_used_lock(engine))) is not None:
                return True
            # A restart frees all locks, while their holders count on them for up to a lease.
            uptime = connection.exec_driver_sql("SHOW GLOBAL STATUS LIKE 'Uptime'").one()[1]
            return int(uptime) <= self._lease

    def _lock(self, engine: str) -> locking.Lock:
        connection = self._database.connector.connection(
            {"wait_timeout": self._lease}, read_timeout=self._lease, defer_connect=True
        )
        return _SessionLock(engine.encode(), connection)


class InEtcd(Presence):
    prefix = "heatlite-etcd-"

    def __init__(self, url: str, lease: int) -> None:
        from etcd3gw.exceptions import Etcd3Exception
        from tooz import coordination

        try:
            parts = urlsplit(url)
            options = dict(parse_qsl(parts.query))
            is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            if not is_sound or "@" in url or parts.path[1:] or options.keys() - _ETCD_OPTIONS:
                raise ValueError
        except ValueError:
            raise Refused(
                "the etcd URL must read http://HOST:PORT or https://HOST:PORT, with no options but "
                + ", ".join(_ETCD_OPTIONS)
            ) from None
        self._place = f"{parts.scheme}://{parts.netloc}"
        # A server that is starting or stopping may answer anything.
        self._errors += (Etcd3Exception, KeyError)
        # It is never started: that would only add a membership, and a heart that hides a lapse.
        self._driver: Any = coordination.get_coordinator(
            f"etcd3+{url}", b"heatlite", lock_timeout=lease, timeout=max(1, lease // 3)
        )

    def renew(self, lock: Any) -> bool:
        with self._translating():
            # tooz's own `heartbeat` drops the answer that says that the lease is over.
            is_held = bool(lock._lease.refresh() > 0)
        if not is_held:
            self._driver._acquired_locks.discard(lock)
        return is_held

    def is_alive(self, engine: str) -> bool:
        lock = self._lock(engine)
        with self._translating():
            return bool(self._driver.client.get(lock.LOCK_PREFIX + lock.name))

    def _lock(self, engine: str) -> Any:
        return self._driver.get_lock(f"/{engine}".encode())
