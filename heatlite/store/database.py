"""What the SQLite and MariaDB back ends share: transactions, their retries, and the schema's version."""

import abc
import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, TypeVar

import sqlalchemy as sa

from heatlite.scheduler import green
from heatlite.scheduler.sharing import maybe_yield
from heatlite.store import tables
from heatlite.store.records import StoreError

P = ParamSpec("P")
T = TypeVar("T")
_BUSY_TRIES = 6
_KEYS_AT_ONCE = 500
_BYTES_AT_ONCE = 2**18
_version = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)
_REVISION = sa.select(_version.c.version_num)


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


def among(column: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """The condition that the column is in the list that is given as the parameter `keys`.

    Building a statement costs more than running it, so those of every commit are built only once.
    """
    return column.in_(sa.bindparam("keys", expanding=True))


def small_batches(sized: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    """Split keys, each given with the size of its record, into lists that are quick to read.
    Other green threads may run in between."""
    batch, total = list[T](), 0
    for key, size in sized:
        if batch and (total + size > _BYTES_AT_ONCE or len(batch) == _KEYS_AT_ONCE):
            yield batch
            batch, total = [], 0
            maybe_yield()
        batch.append(key)
        total += size
    if batch:
        yield batch


class Database(abc.ABC):
    """The base of the two back ends.

    It gives transactions, and upgrades the schema. If it is `cooperative`, other green threads run
    while a transaction waits for the database, and may begin transactions of their own. The body of
    a transaction must wait for nothing else.
    """

    #: Whether several machines may use the database, as with MariaDB.
    is_shared = False

    def __init__(self, name: str, cooperative: bool) -> None:
        #: The database's path or URL, for messages. It holds no password.
        self.name = name
        self.cooperative = cooperative
        #: Checks that run at the start of each writing transaction, and may raise to refuse it.
        self.write_checks: list[Callable[[sa.Connection], object]] = []

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def _begin(self, write: bool, urgent: bool) -> AbstractContextManager[sa.Connection]: ...

    @contextlib.contextmanager
    def transaction(self, *, write: bool = False, urgent: bool = False) -> Iterator[sa.Connection]:
        """Open a transaction.

        A reading one sees a single moment. Writing ones may overlap, so they lock the rows that
        they rely on. An `urgent` one, such as a heartbeat, never waits for a free connection.
        """
        with self._begin(write, urgent) as connection:
            for check in self.write_checks if write else ():
                check(connection)
            yield connection

    def change_mark(self) -> object:
        """Return a value that changes whenever another connection commits, or None if there is no
        quick way to tell."""
        return None

    @retried
    def read(self, query: sa.Executable) -> list[Any]:
        """The rows that one query finds, in a transaction of its own."""
        with self.transaction() as connection:
            return list(connection.execute(query))

    def stream(
        self, connection: sa.Connection, query: sa.Select[Any], **values: Any
    ) -> Iterator[Any]:
        """The rows of a long query, as maps. If it is cooperative, other threads run in between."""
        options = {"stream_results": self.cooperative}
        with connection.execute(query, values, execution_options=options) as found:
            for some in found.mappings().partitions(_KEYS_AT_ONCE):
                yield from some
                if self.cooperative and len(some) == _KEYS_AT_ONCE:
                    # Not `maybe_yield`, which would keep the connection for a whole round of turns.
                    green.pause()

    def revision(self, connection: sa.Connection) -> str | None:
        """Return the schema's revision, or None for an empty database.

        Raises if a newer release wrote it.
        """
        exists = sa.inspect(connection).has_table(_version.name)
        return self._known_revision(connection) if exists else None

    def _known_revision(self, connection: sa.Connection) -> str | None:
        revision: str | None = connection.scalar(_REVISION)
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
