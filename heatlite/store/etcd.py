"""Keeps engines' leases in etcd, so that each engine can tell whether the others are alive.

Each engine holds one tooz lock, named after itself.

Whatever asks etcd lets other green threads run.
"""

import contextlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import tooz
from etcd3gw.exceptions import Etcd3Exception
from tooz import coordination

from heatlite.errors import Refused
from heatlite.store import tables
from heatlite.store.database import Database, retried
from heatlite.store.presence import Presence
from heatlite.store.records import StoreError

_ETCD_OPTIONS = ("ca_cert", "cert_cert", "cert_key")
# A server that is starting or stopping may answer anything, hence `KeyError`.
_ERRORS = (tooz.ToozError, Etcd3Exception, OSError, KeyError)


class InEtcd(Presence):
    """Leases that etcd times and ends."""

    prefix = "heatlite-etcd-"

    def __init__(self, database: Database, url: str, lease: int) -> None:
        try:
            parts = urlsplit(url)
            options = dict(parse_qsl(parts.query))
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            if not is_valid or "@" in url or parts.path[1:] or options.keys() - _ETCD_OPTIONS:
                raise ValueError
        except ValueError:
            raise Refused(
                "the etcd URL must read http://HOST:PORT or https://HOST:PORT, with no options but "
                + ", ".join(_ETCD_OPTIONS)
            ) from None
        self._database, self._place = database, f"{parts.scheme}://{parts.netloc}"
        # The driver is never started: that would only add a membership, and a heartbeat that hides
        # an expired lease.
        self._driver: Any = coordination.get_coordinator(
            f"etcd3+{url}", b"heatlite", lock_timeout=lease, timeout=max(1, lease // 3)
        )

    def take(self, engine: str) -> Any:
        with self._translating():
            lock = self._lock(engine)
            return lock if lock.acquire(blocking=False) else None

    def renew(self, lease: Any) -> bool:
        with self._translating():
            # tooz's own `heartbeat` drops the answer that says that the lease is over.
            is_held = bool(lease._lease.refresh() > 0)
        if not is_held:
            self._driver._acquired_locks.discard(lease)
        return is_held

    def give_up(self, lease: Any) -> None:
        with contextlib.suppress(*_ERRORS):
            lease.release()

    def is_alive(self, engine: str) -> bool:
        lock = self._lock(engine)
        with self._translating():
            return bool(self._driver.client.get(lock.LOCK_PREFIX + lock.name))

    def evict(self, engine: str) -> bool:
        # Holding the engine's lock keeps the engine from coming back meanwhile.
        if (lock := self.take(engine)) is None:
            return False
        try:
            self._free_stacks(engine)
        finally:
            self.give_up(lock)
        return True

    @retried
    def _free_stacks(self, engine: str) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute(tables.owners.delete().filter_by(engine=engine))

    def _lock(self, engine: str) -> Any:
        return self._driver.get_lock(f"/{engine}".encode())

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except _ERRORS as error:
            # The errors of etcd's client have no text.
            cause = str(error) or type(error).__name__
            raise StoreError(f"cannot use the locks in {self._place}: {cause}") from None
