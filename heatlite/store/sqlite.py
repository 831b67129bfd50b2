"""The SQLite back end, for a store in one machine's state folder. Opening it upgrades its schema."""

import contextlib
import copy
import functools
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from heatlite.scheduler import blocking, green
from heatlite.scheduler.worker import Worker
from heatlite.store import tables
from heatlite.store.database import Busy, Database, retried
from heatlite.store.records import StoreError

_BUSY_SECONDS = 10
# Taking the write lock first makes SQLite wait for it, where upgrading would fail.
_BEGIN_WRITING = "BEGIN IMMEDIATE"


@functools.cache
def _common_engine() -> sa.Engine:
    engine = sa.create_engine("sqlite://", poolclass=sa.NullPool)
    # The first connection tells the dialect what this SQLite can do.
    engine.connect().close()
    return engine


def _engine(path: Path) -> sa.Engine:
    """Return an engine for the file. All share their compiled statements, which are slow to make."""

    def connect() -> Any:
        return sqlite3.connect(
            path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )

    engine = copy.copy(_common_engine())
    engine.pool = sa.NullPool(connect, dialect=engine.dialect)
    return engine


def _begin_reading(connection: sa.Connection) -> None:
    # Through SQLAlchemy, this statement would cost about as much as the query that follows it.
    own: Any = connection.connection.dbapi_connection
    own.execute("BEGIN")


class SQLite(Database):
    """The SQLite file of a state folder.

    If it is cooperative, writers take turns on a connection of their own. A real thread then waits
    for the file's lock and for the disk, while readers go on.
    """

    def __init__(self, path: Path, copy_of: Path | None = None, cooperative: bool = False) -> None:
        """Open or create the file.

        If it is a `copy_of` another, it must be a store already, and messages name the original.
        """
        super().__init__(str(copy_of or path), cooperative)
        self._worker: Worker | None = None
        with self._translating(), contextlib.ExitStack() as opened:
            # Never open an existing file: closing it would drop all SQLite's locks in this process.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            self._engine = _engine(path.absolute())
            self._connection = opened.enter_context(self._engine.connect())
            self._prepare(may_be_new=copy_of is None)
            if cooperative:
                self._readers = [opened.enter_context(self._engine.connect())]
                self._worker = opened.enter_context(contextlib.closing(Worker()))
                self._writing = green.semaphore()
            self._opened = opened.pop_all()

    def stop_syncing(self) -> None:
        """Let commits return before they are on the disk. Only for a store that is thrown away."""
        self._connection.exec_driver_sql("PRAGMA synchronous = OFF")
        self._connection.commit()

    def change_mark(self) -> object:
        if self._worker:
            # The connection may be in the worker's hands.
            return None
        with self._translating():
            own: Any = self._connection.connection.dbapi_connection
            # Each connection has a count of its own.
            return own, own.execute("PRAGMA data_version").fetchone()

    def close(self) -> None:
        with self._writing if self._worker else contextlib.nullcontext():
            self._opened.close()

    @contextlib.contextmanager
    def _begin(self, write: bool, urgent: bool) -> Iterator[sa.Connection]:
        if self._worker is None:
            with self._translating(), self._connection.begin():
                if write:
                    self._connection.exec_driver_sql(_BEGIN_WRITING)
                else:
                    _begin_reading(self._connection)
                yield self._connection
        elif write:
            with self._writing, self._translating(), self._connection.begin():
                own: Any = self._connection.connection.dbapi_connection
                self._worker.call(lambda: own.execute(_BEGIN_WRITING))
                yield self._connection
                self._worker.call(own.commit)
        else:
            with self._translating(), self._reader() as connection, connection.begin():
                _begin_reading(connection)
                yield connection

    @contextlib.contextmanager
    def _reader(self) -> Iterator[sa.Connection]:
        """A connection that nobody else is using. There are as many as long reads have overlapped."""
        idle = self._readers
        connection = idle.pop() if idle else self._opened.enter_context(self._engine.connect())
        try:
            yield connection
        finally:
            idle.append(connection)

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            cause = str(getattr(error, "orig", error))
            kind = Busy if "locked" in cause else StoreError
            raise kind(f"cannot use the store {self.name}: {cause}") from None
        except sa.exc.ResourceClosedError:
            raise StoreError(f"the store {self.name} has been closed") from None
        except OSError as error:
            raise StoreError(f"cannot use the store {self.name}: {error.strerror}") from None

    @retried
    def _prepare(self, may_be_new: bool) -> None:
        with self.transaction() as connection:
            revision = self.revision(connection)
        if revision is None and not may_be_new:
            raise StoreError(f"{self.name} is not a store of heatlite's")
        self._switch_to_wal()
        self._connection.exec_driver_sql("PRAGMA synchronous = FULL")
        self._connection.commit()
        if revision != tables.REVISION:
            with self.transaction(write=True) as connection:
                self._upgrade(connection)

    def _switch_to_wal(self) -> None:
        # This one statement does not wait for a process that is creating the store as well.
        for tries_left in reversed(range(100)):
            try:
                with self._translating(), self._connection.begin():
                    self._connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                return
            except Busy:
                if not tries_left:
                    raise
                blocking.sleep(0.05)
