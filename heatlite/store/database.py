"""What SQLite and MariaDB have in common: transactions that are tried again, and the format."""

import abc
import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import ParamSpec, TypeVar

import sqlalchemy as sa

from heatlite.store import tables
from heatlite.store.records import StoreError

P = ParamSpec("P")
T = TypeVar("T")
_BUSY_TRIES = 6
_KEYS_AT_ONCE = 500
_version = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


class Busy(StoreError):
    """The transaction was undone through no fault of its own, and may be tried again."""


def retried(transaction: Callable[P, T]) -> Callable[P, T]:
    """Run a transaction again while it is `Busy`. The database has done the waiting by then."""

    @functools.wraps(transaction)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_BUSY_TRIES - 1):
            with contextlib.suppress(Busy):
                return transaction(*args, **kwargs)
        return transaction(*args, **kwargs)

    return retrying


def batches(keys: Iterable[T]) -> Iterator[list[T]]:
    """Split keys into lists that one statement can name."""
    listed = list(keys)
    for start in range(0, len(listed), _KEYS_AT_ONCE):
        yield listed[start : start + _KEYS_AT_ONCE]


class Database(abc.ABC):
    """No method lets another green thread run, and nor may the body of a transaction."""

    #: Whether it is reached from several state folders.
    is_shared = False

    def __init__(self, name: str) -> None:
        #: For messages, so it holds no password.
        self.name = name
        #: Run at the start of each writing transaction, which they may refuse.
        self.write_checks: list[Callable[[sa.Connection], object]] = []

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def _begin(self, write: bool) -> AbstractContextManager[sa.Connection]: ...

    @contextlib.contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sa.Connection]:
        """A reader sees one moment. Writers may overlap, so they lock the rows they rely on."""
        with self._begin(write) as connection:
            for check in self.write_checks if write else ():
                check(connection)
            yield connection

    def revision(self, connection: sa.Connection) -> str | None:
        """None for an empty database. One of a newer release is refused."""
        exists = sa.inspect(connection).has_table(_version.name)
        return self._known_revision(connection) if exists else None

    def _known_revision(self, connection: sa.Connection) -> str | None:
        revision: str | None = connection.scalar(sa.select(_version.c.version_num))
        if revision is not None and revision > tables.REVISION:
            raise StoreError(f"the store {self.name} was written by a newer heatlite: upgrade")
        return revision

    def _upgrade(self, connection: sa.Connection) -> None:
        revision = self.revision(connection)
        if revision is None:
            # The same result as the migrations, without half a second of importing alembic.
            tables.metadata.create_all(connection)
            # MariaDB commits each statement, so an earlier attempt may have ended anywhere.
            for table in tables.metadata.tables.values() if self.is_shared else ():
                for index in table.indexes:
                    index.create(connection, checkfirst=True)
            _version.create(connection, checkfirst=True)
            connection.execute(_version.insert().values(version_num=tables.REVISION))
        elif revision < tables.REVISION:
            migrate(connection)


def migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "heatlite.store:migrations")
    command.upgrade(config, "head")
