"""The MariaDB back end, for a store that several machines share.

A transaction ends in one of three ways: committed, undone, or with the database given up as
unreachable. Each writing transaction also writes a receipt row. When the reply to a commit is lost,
that row tells whether it took effect.

On a Galera cluster each transaction first waits until its node has caught up. Row locks are local
to a node, so two transactions exclude each other only if both change the same row.
"""

import contextlib
import functools
import random
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pymysql
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from heatlite.scheduler import blocking, green, wall_time
from heatlite.store import tables
from heatlite.store.connector import Connector
from heatlite.store.database import Busy, Database, retried
from heatlite.store.records import StoreError
from heatlite.store.settings import StoreSettings

#: How long the server lets an engine that has frozen in mid-transaction keep its row locks.
_FROZEN_SECONDS = 4
_LOCK_WAIT_SECONDS = 10
_UPGRADE_WAIT_SECONDS = 30
_RECONNECT_PAUSE = 0.2
_UNKNOWN_VARIABLE = 1193
#: The error of a Galera node that has no quorum, or is still joining.
_NOT_READY = 1047
#: On a new connection, which takes no lock, this error means that its Galera node could not catch up.
_LOCK_WAIT_TIMEOUT = 1205
#: The error numbers of a lost connection: too many connections, shutting down, killed, unreachable,
#: gone away, lost, out of step.
_LOST = {0, 1040, 1053, 1158, 1159, 1160, 1161, 1927, 2002, 2003, 2006, 2013, 2014}
# Also a commit that Galera could not replicate, and a ProxySQL that reaches no server.
_LOST |= {_NOT_READY, 1180, 9001}
#: The errors after which a transaction is tried again: a key that another writer inserted first, a lock
#: wait timeout, a deadlock, an interruption. Galera reports a conflict between nodes as a deadlock.
_UNDONE = {1062, _LOCK_WAIT_TIMEOUT, 1213, 1317}
_RECEIPTS = tables.receipts
_RECEIPT = mysql.insert(_RECEIPTS)
_RECEIPT = _RECEIPT.on_duplicate_key_update(
    serial=_RECEIPT.inserted.serial, time=_RECEIPT.inserted.time
)


@dataclass(eq=False)
class _Channel:
    """A place for one transaction at a time: a connection, and the receipt that it writes."""

    write: bool
    connection: sa.Connection | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    serial: int = 0

    def close(self) -> None:
        connection, self.connection = self.connection, None
        if connection is not None:
            connection.invalidate()
            connection.close()


class MariaDB(Database):
    """A pool of connections to MariaDB, which reconnects and waits out short outages."""

    is_shared = True

    def __init__(
        self, settings: StoreSettings, upgrade: bool = False, cooperative: bool = False
    ) -> None:
        self._connector = Connector(settings.database_url)
        super().__init__(self._connector.name, cooperative)
        #: Rises whenever the server is given up as unreachable, after which no earlier work may be
        #: continued.
        self.outages = 0
        self._outage_timeout, self._has_answered = settings.patience, False
        self._lost_since: float | None = None
        #: An index on a large store takes minutes to make.
        self._is_upgrading = False
        # Writers take no gap locks, which would make those of unrelated stacks deadlock.
        self._engines = {
            write: sa.create_engine(
                "mysql+pymysql://",
                creator=functools.partial(self._connect, isolation),
                poolclass=sa.NullPool,
            )
            for write, isolation in ((False, "REPEATABLE READ"), (True, "READ COMMITTED"))
        }
        # Readers and writers are apart, so that writers who wait for locks hold up no reader.
        self._idle: dict[bool, list[_Channel]] = {False: [], True: []}
        self._room = {write: green.semaphore(settings.max_transactions) for write in self._idle}
        try:
            self._prepare(upgrade)
        except BaseException:
            self.close()
            raise
        self._has_answered, self._is_upgrading = True, False
        # Another machine may upgrade it at any time.
        self.write_checks.append(self._known_revision)

    def close(self) -> None:
        """Close the connections that are not in use."""
        for channel in (*self._idle[False], *self._idle[True]):
            channel.close()

    def stop_waiting(self) -> None:
        """From now on, fail at once if the server is away."""
        self._outage_timeout = 0.0

    @retried
    def _prepare(self, upgrade: bool) -> None:
        with self.transaction() as connection:
            revision = self.revision(connection)
        if revision == tables.REVISION:
            return
        if revision is not None and not upgrade:
            raise StoreError(
                f"the store {self.name} is of an older release: stop its engines, "
                "and run `heatlite db upgrade`"
            )
        channel, self._is_upgrading = _Channel(write=True), True
        # Closing its connection frees the lock.
        with contextlib.closing(channel), self._attempt(channel) as connection:
            name = sa.func.concat("heatlite-", sa.func.md5(sa.func.database()))
            if not connection.scalar(sa.select(sa.func.get_lock(name, _UPGRADE_WAIT_SECONDS))):
                raise Busy(f"another process is upgrading the store {self.name}")
            self._upgrade(connection)
            connection.commit()

    @contextlib.contextmanager
    def _begin(self, write: bool, urgent: bool) -> Iterator[sa.Connection]:
        committing = False
        with self._channel(write, urgent) as channel:
            try:
                with self._attempt(channel) as connection:
                    if write:
                        channel.serial += 1
                        receipt = {"id": channel.id, "serial": channel.serial, "time": wall_time()}
                        connection.execute(_RECEIPT, receipt)
                    yield connection
                    committing = write
            except Busy:
                if not (committing and self._was_committed(channel)):
                    raise

    @contextlib.contextmanager
    def _channel(self, write: bool, urgent: bool) -> Iterator[_Channel]:
        with contextlib.nullcontext() if urgent else self._room[write]:
            channel = self._idle[write].pop() if self._idle[write] else _Channel(write)
            try:
                yield channel
            finally:
                self._idle[write].append(channel)

    def _was_committed(self, channel: _Channel) -> bool:
        # The lock waits for the transaction in doubt to end, one way or the other.
        query = sa.select(_RECEIPTS.c.serial).filter_by(id=channel.id).with_for_update()

        @retried
        def read() -> bool:
            with self._attempt(channel) as connection:
                if connection.scalar(query) == channel.serial:
                    return True
                # It may still be running on another Galera node. Of the two, only one can commit.
                void = {"id": channel.id, "serial": -channel.serial, "time": wall_time()}
                connection.execute(_RECEIPT, void)
                return False

        try:
            return read()
        except StoreError as error:
            self.outages += 1
            raise StoreError(str(error)) from None

    @contextlib.contextmanager
    def _attempt(self, channel: _Channel) -> Iterator[sa.Connection]:
        connection = self._connection(channel)
        try:
            with connection.begin():
                yield connection
        except sa.exc.DBAPIError as error:
            code, text = _explain(error.orig)
            if code not in _UNDONE:
                channel.close()
            message = f"cannot use the store {self.name}: {text}"
            if code not in _LOST | _UNDONE:
                raise StoreError(message) from None
            self._sleep(random.uniform(0, 0.05))
            raise Busy(message) from None

    def _connection(self, channel: _Channel) -> sa.Connection:
        while channel.connection is None:
            try:
                channel.connection = self._engines[channel.write].connect()
                self._lost_since = None
            except (sa.exc.DBAPIError, OSError) as error:
                code, text = _explain(getattr(error, "orig", error))
                # Once the outage has outlasted its timeout, each call tries only once, until one succeeds.
                self._lost_since = self._lost_since or time.monotonic()
                lacks_quorum = code in (_NOT_READY, _LOCK_WAIT_TIMEOUT)
                # A server that has never answered is more likely misspelt than restarting.
                may_return = lacks_quorum or (self._has_answered and code in _LOST)
                if not may_return or time.monotonic() >= self._lost_since + self._outage_timeout:
                    self.outages += 1
                    raise StoreError(f"cannot use the store {self.name}: {text}") from None
                self._sleep(_RECONNECT_PAUSE)
        return channel.connection

    def _sleep(self, seconds: float) -> None:
        (green.pause if self.cooperative else blocking.sleep)(seconds)

    def _connect(self, isolation: str) -> Any:
        connection = self._connector.connection(self.cooperative, patient=self._is_upgrading)
        try:
            with connection.cursor() as cursor:
                self._set_up_session(cursor, isolation)
                cursor.execute("SELECT @@max_allowed_packet")
                [largest] = cursor.fetchone()
        except BaseException:
            connection.close()
            raise
        send = connection.query

        # The server would only hang up, which looks like a reason to try again.
        def query(sql: str | bytes, unbuffered: bool = False) -> Any:
            size = len(sql.encode(errors="replace") if isinstance(sql, str) else sql)
            if size + 1 >= largest:
                raise StoreError(
                    f"a record of {size} bytes is too large for the store {self.name}: "
                    f"raise the server's max_allowed_packet, which is {largest}"
                )
            return send(sql, unbuffered)

        connection.query = query
        return connection

    def _set_up_session(self, cursor: Any, isolation: str) -> None:
        """Set the session's variables. A server that is not MariaDB, or not ready, is an error."""
        try:
            cursor.execute(
                "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', "
                f"innodb_lock_wait_timeout = {_LOCK_WAIT_SECONDS}, "
                f"idle_write_transaction_timeout = {_FROZEN_SECONDS}, "
                f"net_read_timeout = {_FROZEN_SECONDS}"
            )
        except pymysql.MySQLError as error:
            # The version alone does not decide, since a proxy may announce one of its own.
            if _explain(error)[0] == _UNKNOWN_VARIABLE:
                cursor.execute("SELECT VERSION()")
                [version] = cursor.fetchone()
                if "MariaDB" not in version:
                    raise StoreError(
                        f"the store {self.name} is on MySQL {version}, which is not supported: "
                        "use MariaDB"
                    ) from None
            raise
        cursor.execute(f"SET SESSION TRANSACTION ISOLATION LEVEL {isolation}")
        cursor.execute("SHOW GLOBAL VARIABLES LIKE 'wsrep_on'")
        if dict(cursor.fetchall()).get("wsrep_on") == "ON":
            cursor.execute("SHOW GLOBAL STATUS LIKE 'wsrep_ready'")
            if dict(cursor.fetchall()).get("wsrep_ready") != "ON":
                raise pymysql.OperationalError(
                    _NOT_READY, "its Galera node has no quorum, or is still joining the cluster"
                )
            # Every kind of statement waits for what other nodes have committed.
            cursor.execute("SET SESSION wsrep_sync_wait = 15")


def _explain(error: BaseException | None) -> tuple[int | None, str]:
    if not isinstance(error, pymysql.MySQLError):
        return None, str(error)
    if error.args and isinstance(error.args[0], int):
        return error.args[0], str(error.args[-1]) or "the connection was lost"
    # PyMySQL's own errors have no number, and all mean that the connection is of no more use.
    return 0, str(error)
