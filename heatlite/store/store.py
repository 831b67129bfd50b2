"""`Store`, the engine's interface to the database of stacks.

The database is in a state folder (`heatlite.db`, `key` and `locks/`), or is a shared MariaDB.

In a cooperative store, any method may let other green threads run. In any other, only `tree`,
`confirm`, `check` and those of a lock do.
"""

import contextlib
import copy
import dataclasses
import functools
import json
import operator
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import sqlalchemy as sa

from heatlite.errors import Refused
from heatlite.scheduler import green
from heatlite.scheduler.sharing import maybe_yield, yielding
from heatlite.store import tables
from heatlite.store.blobs import Blobs
from heatlite.store.codec import Codec, full_name, storable, to_json
from heatlite.store.command_poll import CommandPoll
from heatlite.store.database import Database, among, batches, retried
from heatlite.store.documents import Documents
from heatlite.store.keyring import Keyring
from heatlite.store.large_values import LargeValues
from heatlite.store.listing import Entries, Listings
from heatlite.store.lock import FileLock, StackLock
from heatlite.store.migrations.sealed import upgrade_snapshots
from heatlite.store.records import ANSWER, Changes, Command, Event, Row, Stack, StoreError
from heatlite.store.revisions import Revisions
from heatlite.store.search import PendingWork, Search
from heatlite.store.settings import StoreSettings
from heatlite.store.sqlite import SQLite
from heatlite.store.upkeep import Upkeep
from heatlite.store.usage import Usage

if TYPE_CHECKING:
    from heatlite.store.owners import Owners

_EVENT_FIELDS = [field.name for field in dataclasses.fields(Event) if field.name != "id"]
_FENCE = tables.stacks.update().filter_by(id=sa.bindparam("root"), epoch=sa.bindparam("ours"))
_ROOTS = (
    tables.stacks.select()
    .filter_by(project=sa.bindparam("project"))
    .order_by(tables.stacks.c.live_name)
)
_LIVE_ROOTS = _ROOTS.where(tables.stacks.c.live_name.is_not(None))
_NAMED_ROOT = _ROOTS.filter_by(live_name=sa.bindparam("name"))
_COMMANDS = tables.commands.select().filter_by(stack_name=sa.bindparam("key")).order_by("id")
_COMMAND = tables.commands.select().filter_by(id=sa.bindparam("key"))


class _Replacement(NamedTuple):
    """What a commit does to one table of records."""

    table: sa.Table
    saved: list[dict[str, Any]]
    removed_ids: list[str]


class _Part(NamedTuple):
    """What a commit does to one root stack."""

    root: Stack
    changes: Changes
    replaced: list[_Replacement]
    listed: Entries


class Store:
    """Reads and commits stacks, and gives access to their locks, commands, blobs and history."""

    def __init__(
        self,
        folder: Path,
        settings: StoreSettings | None = None,
        *,
        upgrade: bool = False,
        any_key: bool = False,
        cooperative: bool = False,
    ) -> None:
        """A shared database is refused if it is older, or if the key is not its own, unless
        `upgrade` or `any_key` allows that. A process that serves many makes its store
        `cooperative`, so that a slow call to the database holds up only its caller."""
        settings = settings or StoreSettings()
        self.folder = folder
        self._owners: Owners | None = None
        if settings.etcd_url and not settings.database_url:
            raise Refused("the option [store] etcd_url needs a database URL as well")
        if not (settings.database_url and settings.key_file):
            _make(folder)
        # The database comes first, so that a folder which it refuses is given no key.
        if settings.database_url:
            self._database, self._owners = _open_shared(settings, upgrade, cooperative)
        else:
            self._database = SQLite(folder / "heatlite.db", cooperative=cooperative)
        try:
            self.keyring = Keyring(self._database, settings.key_path(folder), any_key)
        except BaseException:
            self.close()
            raise
        #: Where it is, for messages.
        self.place = self._database.name if self._owners else str(folder)
        self.upkeep = Upkeep(self._database, self.keyring)
        self._cipher = self.keyring.cipher
        self.blobs = Blobs(self._database, self._cipher)
        self._stacks = Codec(Stack, tables.stacks, self._cipher)
        self._rows = Codec(Row, tables.resources, self._cipher)
        self._commanded = CommandPoll(self._database)
        self.project = ""
        self.revisions = Revisions(self._database, self._cipher)
        self.search = Search(self._database, self._stacks, self._rows)
        self.listings, self.usage = Listings(self._database), Usage(self._database)
        self.documents = Documents(self._database, self._cipher)

    def within(self, project: str) -> Self:
        """Return a view of the same store, in which stack names are those of that project."""
        view = copy.copy(self)
        view.project = project
        return view

    def close(self) -> None:
        if self._owners:
            self._owners.close()
        self._database.close()

    def check(self) -> None:
        """Raises `StoreError` unless a stack could be changed now."""
        self.keyring.check_writable()
        if self._owners:
            self._owners.check()

    def lock(self, stack_name: str) -> StackLock:
        name = full_name(self.project, stack_name)
        return self._owners.lock(name) if self._owners else FileLock(self.folder / "locks", name)

    def unowned_work(self, command_kind: str) -> list[PendingWork]:
        """Return the pending operations and commands that may have no engine working on them.

        A shared database leaves out the stacks that it knows to have an owner. Only a stack's lock
        tells for certain.
        """
        found = self.search.pending(command_kind)
        held = self._owners.held() if self._owners and found else set()
        return [one for one in found if full_name(one.project, one.name) not in held]

    def confirm(self, root: Stack) -> None:
        """Raise `StoreError` if this process has lost the root stack's lock.

        Otherwise the lock is safe for some seconds yet. This seldom needs a query.
        """
        if self._owners:
            self._owners.confirm(full_name(self.project, root.name))

    @retried
    def roots(self, name: str | None = None) -> list[Stack]:
        """The root stacks that have not been deleted: all, or the one of that name."""
        query = _LIVE_ROOTS if name is None else _NAMED_ROOT
        values = {"project": self.project, "name": full_name(self.project, name or "")}
        with self._database.transaction() as connection:
            found = self._stacks.fetch(connection, query, **values)
            return [self._stacks.decode(stored) for stored in found]

    @retried
    def tree(self, root_id: str) -> tuple[list[Stack], list[Row]]:
        """Return all records of a root stack, oldest first: its stacks and snapshots, and its resources."""
        with self._database.transaction() as connection:

            def read(codec: Codec[Any]) -> list[Any]:
                stored = self._database.stream(connection, _selection(codec.table), root=root_id)
                found = codec.with_blobs(connection, stored)
                return sorted(found, key=operator.itemgetter("created_at"))

            stacks, rows = read(self._stacks), read(self._rows)
        decoded = []
        for stored in rows:
            maybe_yield()
            decoded.append(self._rows.decode(stored))
        records = [self._stacks.decode(stored) for stored in yielding(stacks)]
        upgrade_snapshots(records, decoded)
        return records, decoded

    def events(self, root_id: str, after: int | None = None) -> list[Event]:
        """Return a root stack's events, without nested stacks' own, which repeat their owning
        resources'."""
        found = self.search.events(root_id, after=after)
        return [one for one in found if one.path or one.stack_id == root_id]

    def seal(self, value: Any) -> bytes:
        """Encrypt a value to be kept outside the store. It can be read until the key is rotated."""
        return self._cipher.seal(to_json(value))

    def unseal(self, sealed: bytes) -> Any:
        """Decrypt what `seal` returned. Return None if it is damaged, or under another key."""
        try:
            return json.loads(self._cipher.open(sealed) or "null")
        except StoreError:
            return None

    @retried
    def take(self, root: Stack, events_kept: int, first: Changes | None = None) -> None:
        """Begin to write to a root stack: raise its epoch, and prune its old events.

        Any process that wrote under the former epoch is then refused. A new root is stored with the
        blobs of `first`, without which nobody could continue its work.
        """
        stacks, events = tables.stacks, tables.events
        with self._database.transaction(write=True) as connection:
            self._fence_lock(connection, root)
            if root.epoch:
                self._fence(connection, root, root.epoch + 1)
            else:
                root.project = self.project
                encoded = self._stacks.encode(root, root.id, self._large_values())
                connection.execute(stacks.insert(), encoded | {"epoch": 1})
                Entries.of(root, Changes(saved={root: None})).write(connection, root.id)
                if first:
                    self.blobs.write(connection, root.id, first.holds, first.blobs)
            own = events.c.root_id == root.id
            newest_first = sa.select(events.c.id).where(own).order_by(events.c.id.desc())
            last_dropped = connection.scalar(newest_first.offset(events_kept).limit(1))
            if last_dropped is not None:
                connection.execute(events.delete().where(own, events.c.id <= last_dropped))
        root.epoch += 1

    def write(self, root: Stack, changes: Changes) -> None:
        """Commit durably, all or nothing, if the root's epoch is still the stored one. The records
        are written as they are now, even if other threads change them during the commit."""
        # Other roots come last, so that a blob which passes from one to this root is never unused.
        parts = [self._part(*one) for one in {root: changes, **changes.other_roots}.items()]
        self._commit(parts, self._cipher.key)

    def _part(self, root: Stack, changes: Changes) -> _Part:
        codecs: list[tuple[type, Codec[Any]]] = [(Stack, self._stacks), (Row, self._rows)]
        large = self._large_values()
        replaced = [
            _Replacement(
                codec.table,
                [
                    codec.encode(one, root.id, large)
                    for one in changes.saved
                    if isinstance(one, kind)
                ],
                [one.id for one in changes.removed if isinstance(one, kind)],
            )
            for kind, codec in codecs
        ]
        changes = dataclasses.replace(
            changes,
            revisions=dict.fromkeys(map(copy.copy, changes.revisions)),
            holds=changes.holds | large.holds,
            blobs=changes.blobs | large.values,
            secrets=[] if root in changes.saved else changes.secrets,
        )
        return _Part(root, changes, replaced, Entries.of(root, changes))

    @retried
    def _commit(self, parts: list[_Part], sealed_with: bytes) -> None:
        with self._database.transaction(write=True) as connection:
            for part in parts:
                self._write(connection, part, sealed_with)

    def _write(self, connection: sa.Connection, part: _Part, sealed_with: bytes) -> None:
        root, changes, replaced, listed = part
        self._fence_lock(connection, root)
        self._fence(connection, root, root.epoch)
        for table, saved, gone in replaced:
            if self._cipher.key != sealed_with:
                # The key has been rotated, which only a writing transaction finds out.
                saved = [one | {"sealed": self._sealed_anew(one["sealed"])} for one in saved]
            _delete(connection, table, [*(one["id"] for one in saved), *gone])
            if saved:
                connection.execute(_insertion(table), saved)
        listed.write(connection, root.id)
        if changes.events:
            where = {"root_id": root.id, "epoch": root.epoch}
            encoded = [
                {name: storable(getattr(event, name)) for name in _EVENT_FIELDS} | where
                for event in changes.events
            ]
            connection.execute(_insertion(tables.events), encoded)
        holds = {one.id: set[str]() for one in changes.removed if one.holds_blobs} | changes.holds
        if changes.revisions:
            holds |= self.revisions.write(connection, root, changes)
        self.blobs.write(connection, root.id, holds, changes.blobs)
        if changes.secrets:
            self.blobs.add(connection, root.id, root.id, changes.secrets)
        for number, answer in changes.answers.items():
            asked = tables.commands.update().filter_by(id=number)
            sealed = self._cipher.seal(to_json(answer))
            connection.execute(asked.values(kind=ANSWER, sealed=sealed))

    def _large_values(self) -> LargeValues:
        return LargeValues(to_json, self._cipher.digest)

    def _sealed_anew(self, sealed: bytes) -> bytes:
        opened = self._cipher.open(sealed)
        return sealed if opened is None else self._cipher.seal(opened)

    def _fence_lock(self, connection: sa.Connection, root: Stack) -> None:
        """Refuse the write if this engine has lost the stack's lock.

        The epoch alone would let it write while the next holder is still planning.
        """
        if self._owners:
            self._owners.fence(connection, full_name(self.project, root.name))

    def _fence(self, connection: sa.Connection, root: Stack, new_epoch: int) -> None:
        """Set the root's epoch, or refuse the write if another process has raised the stored one."""
        values = {"root": root.id, "ours": root.epoch, "epoch": new_epoch, "size": None}
        if connection.execute(_FENCE, values).rowcount != 1:
            raise StoreError(f"another process has taken over the stack {root.name!r}")

    @retried
    def post(self, stack_name: str, kind: str, **arguments: Any) -> int:
        """Store a command for the process that holds the stack's lock, and return the command's id."""
        values: dict[str, Any] = {"stack_name": full_name(self.project, stack_name), "kind": kind}
        with self._database.transaction(write=True) as connection:
            values["sealed"] = self._cipher.seal(to_json(arguments))
            ticket = int(connection.execute(tables.commands.insert(), values).lastrowid)
        self._commanded.add(values["stack_name"])
        return ticket

    def has_commands(self, stack_name: str) -> bool:
        """Whether a command was waiting for the stack a moment ago. It is cheap enough to poll."""
        return full_name(self.project, stack_name) in self._commanded

    def commands(self, stack_name: str) -> list[Command]:
        return self._commands(_COMMANDS, full_name(self.project, stack_name))

    def command(self, number: int) -> Command | None:
        return next(iter(self._commands(_COMMAND, number)), None)

    @retried
    def _commands(self, query: sa.Select[Any], key: str | int) -> list[Command]:
        with self._database.transaction() as connection:
            return [
                Command(
                    stored.id, stored.kind, json.loads(self._cipher.open(stored.sealed) or "{}")
                )
                for stored in connection.execute(query, {"key": key})
            ]

    @retried
    def drop_commands(self, commands: Collection[Command]) -> None:
        if ids := [command.id for command in commands]:
            with self._database.transaction(write=True) as connection:
                _delete(connection, tables.commands, ids)


def _delete(connection: sa.Connection, table: sa.Table, ids: list[Any]) -> None:
    for some in batches(ids):
        connection.execute(_deletion(table), {"keys": some})


@functools.cache
def _deletion(table: sa.Table) -> sa.Delete:
    return table.delete().where(among(table.c.id))


@functools.cache
def _insertion(table: sa.Table) -> sa.Insert:
    return table.insert()


@functools.cache
def _selection(table: sa.Table) -> sa.Select[Any]:
    return table.select().filter_by(root_id=sa.bindparam("root"))


def _make(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"cannot use the state folder {folder}: {error.strerror}") from None


def _open_shared(
    settings: StoreSettings, upgrade: bool, cooperative: bool
) -> tuple[Database, "Owners"]:
    # Import eventlet now. If tooz were the first to do so, eventlet's warnings would be printed.
    green.hub()
    with contextlib.ExitStack() as opened:
        try:
            from heatlite.store.mariadb import MariaDB
            from heatlite.store.owners import Owners

            database = MariaDB(settings, upgrade, cooperative)
            opened.callback(database.close)
            owners = Owners(database, settings)
        except ModuleNotFoundError as error:
            extras = "mariadb,etcd" if settings.etcd_url else "mariadb"
            raise Refused(f"{error.name} is missing: install heatlite[{extras}]") from None
        opened.pop_all()
    return database, owners
