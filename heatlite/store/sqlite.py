"""The database of one state folder. Opening it brings it to the current format."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from heatlite.scheduler import blocking
from heatlite.store import tables
from heatlite.store.database import Busy, Database, retried
from heatlite.store.records import StoreError

_BUSY_SECONDS = 10


@functools.lru_cache(maxsize=4)
def _engine(path: Path, timeout: float) -> sa.Engine:
    """It holds no connection, only the compiled statements, which a reopened store can use again."""
    return sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": timeout, "isolation_level": None},
        poolclass=sa.NullPool,
    )


class SQLite(Database):
    def __init__(self, path: Path, copy_of: Path | None = None) -> None:
        """A copy goes by its original's name, and must be a store already."""
        super().__init__(str(copy_of or path))
        with self._translating():
            # Never open an existing file: closing it would drop all SQLite's locks in this process.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            self._connection = _engine(path.absolute(), _BUSY_SECONDS).connect()
            try:
                self._prepare(may_be_new=copy_of is None)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._connection.close()

    @contextlib.contextmanager
    def _begin(self, write: bool) -> Iterator[sa.Connection]:
        with self._translating(), self._connection.begin():
            # Taking the write lock first makes SQLite wait for it, where upgrading would fail.
            self._connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self._connection

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            kind = Busy if "locked" in str(error.orig) else StoreError
            raise kind(f"cannot use the store {self.name}: {error.orig}") from None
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
