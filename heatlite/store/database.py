"""Opens the SQLite file and brings it to the current format."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ParamSpec, TypeVar

import sqlalchemy as sa

from heatlite.store import tables
from heatlite.store.records import StoreError

P = ParamSpec("P")
T = TypeVar("T")
_BUSY_SECONDS = 10
_BUSY_TRIES = 6


class Busy(StoreError):
    """Another process held the database for too long. The same transaction may be tried again."""


def retried(transaction: Callable[P, T]) -> Callable[P, T]:
    """Run a transaction again while it is `Busy`. SQLite has done the waiting by then."""

    @functools.wraps(transaction)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_BUSY_TRIES - 1):
            with contextlib.suppress(Busy):
                return transaction(*args, **kwargs)
        return transaction(*args, **kwargs)

    return retrying


@functools.lru_cache(maxsize=4)
def _engine(path: Path, timeout: float) -> sa.Engine:
    """It holds no connection, only the compiled statements, which a reopened store can use again."""
    return sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": timeout, "isolation_level": None},
        poolclass=sa.NullPool,
    )


class Database:
    """One connection. A transaction must never let another green thread run."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._translating():
            # Never open an existing file: closing it would drop all SQLite's locks in this process.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            self._connection = _engine(path.absolute(), _BUSY_SECONDS).connect()
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._connection.close()

    @contextlib.contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sa.Connection]:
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
            raise kind(f"cannot use the store {self._path}: {error.orig}") from None
        except OSError as error:
            raise StoreError(f"cannot use the store {self._path}: {error.strerror}") from None

    @retried
    def _prepare(self) -> None:
        with self.transaction() as connection:
            revision = self._revision(connection)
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
                time.sleep(0.05)

    def _upgrade(self, connection: sa.Connection) -> None:
        revision = self._revision(connection)
        if revision is None:
            # The same result as the migrations, without half a second of importing alembic.
            tables.metadata.create_all(connection)
            _version.create(connection)
            connection.execute(_version.insert().values(version_num=tables.REVISION))
        elif revision < tables.REVISION:
            migrate(connection)

    def _revision(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table(_version.name):
            return None
        revision: str | None = connection.scalar(sa.select(_version.c.version_num))
        if revision is not None and revision > tables.REVISION:
            raise StoreError(f"the store {self._path} was written by a newer heatlite: upgrade")
        return revision


_version = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


def migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "heatlite.store:migrations")
    command.upgrade(config, "head")
