"""Opens the SQLite file and brings it to the current format."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from heatlite.store import tables
from heatlite.store.records import StoreError

_BUSY_SECONDS = 10


class Database:
    """One connection. A transaction must never let another green thread run."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._translating():
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._engine = sa.create_engine(
                sa.URL.create("sqlite", database=str(path)),
                connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
                poolclass=sa.NullPool,
            )
            self._connection = self._engine.connect()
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

    def _prepare(self) -> None:
        with self.transaction() as connection:
            revision = _revision(connection)
        if revision is None:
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
        revision = _revision(connection)
        if revision is None:
            # The same result as the migrations, without half a second of importing alembic.
            tables.metadata.create_all(connection)
            _version.create(connection)
            connection.execute(_version.insert().values(version_num=tables.REVISION))
        elif revision > tables.REVISION:
            raise StoreError(f"the store {self._path} was written by a newer heatlite: upgrade")
        elif revision < tables.REVISION:
            migrate(connection)


class Busy(StoreError):
    """Another process held the database for too long. The same transaction may be tried again."""


_version = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(_version.name):
        return None
    return connection.scalar(sa.select(_version.c.version_num))


def migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "heatlite.store:migrations")
    command.upgrade(config, "head")
