"""The maintenance of a whole store, for `heatlite db purge`, `backup` and `restore`."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import sqlalchemy as sa

from heatlite.errors import Refused
from heatlite.scheduler import wall_time
from heatlite.store import blobs, tables
from heatlite.store.codec import full_name
from heatlite.store.database import Database, retried
from heatlite.store.keyring import Keyring
from heatlite.store.records import ANSWER, StoreError
from heatlite.store.sqlite import SQLite

_STACKS = tables.stacks.c
#: The tables about running processes, which mean nothing in a copy.
_FLEETING = (tables.owners, tables.leases, tables.receipts)
_LASTING = [table for table in tables.metadata.tables.values() if table not in _FLEETING]
#: The tables that a purge clears of a root stack. `blob_uses` is cleared apart, along with the blobs.
_OF_A_ROOT = [one for one in _LASTING if "root_id" in one.c and one is not tables.blob_uses]
_COPIED_AT_ONCE = 100
_FLEETING_LIFE = 24 * 3600


class Upkeep:
    """Purges deleted stacks, and backs up and restores the whole store."""

    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring

    def purge(self, deleted_before: float) -> int:
        """Forget the stacks that were deleted by then, each in a transaction of its own."""
        roots = self._deleted(deleted_before)
        for root in roots:
            self._forget(root.id, full_name(root.project, root.name))
        return len(roots)

    @retried
    def _deleted(self, before: float) -> list[sa.Row]:  # type: ignore[type-arg]
        query = sa.select(_STACKS.id, _STACKS.project, _STACKS.name)
        query = query.where(_STACKS.id == _STACKS.root_id, _STACKS.deleted_at <= before)
        stale = tables.receipts.c.time < wall_time() - _FLEETING_LIFE
        with self._database.transaction(write=True) as connection:
            connection.execute(tables.receipts.delete().where(stale))
            if self._database.is_shared:
                # Imported here, since MariaDB's dialect would slow the start of every command.
                from heatlite.store.presence import forget_leases

                forget_leases(connection, _FLEETING_LIFE)
            return list(connection.execute(query))

    @retried
    def _forget(self, root_id: str, name: str) -> None:
        with self._database.transaction(write=True) as connection:
            for table in _OF_A_ROOT:
                connection.execute(table.delete().filter_by(root_id=root_id))
            blobs.release_all(connection, root_id)
            if not connection.scalar(sa.select(_STACKS.id).filter_by(live_name=name)):
                connection.execute(tables.commands.delete().filter_by(stack_name=name, kind=ANSWER))

    @retried
    def back_up(self, file: Path) -> int:
        """Write one moment of the store as a SQLite file. Returns how many stacks are live."""
        if os.path.lexists(file):
            raise Refused(f"{file} exists already")
        try:
            with tempfile.TemporaryDirectory(dir=file.parent, prefix=f".{file.name}-") as folder:
                draft = Path(folder, "backup")
                with (
                    contextlib.closing(SQLite(draft)) as copy,
                    copy.transaction(write=True) as target,
                    self._database.transaction() as source,
                ):
                    stacks = _copy(source, target)
                os.rename(draft, file)
        except OSError as error:
            raise StoreError(f"cannot write {file}: {error.strerror}") from None
        return stacks

    @retried
    def restore(self, file: Path) -> int:
        """Fill an empty store, all or nothing. Returns how many stacks are live."""
        with tempfile.TemporaryDirectory() as folder:
            # Opening it may upgrade it, and a backup must stay as it is.
            draft = Path(folder, "backup")
            try:
                shutil.copyfile(file, draft)
            except OSError as error:
                raise Refused(f"cannot read {file}: {error.strerror}") from None
            if os.path.exists(f"{file}-wal"):
                raise Refused(f"{file} is a store in use: copy it with `heatlite db backup`")
            with (
                contextlib.closing(SQLite(draft, copy_of=file)) as backup,
                backup.transaction() as source,
                self._database.transaction(write=True) as target,
            ):
                seal = source.scalar(sa.select(tables.keyring.c.sealed))
                seal = seal or source.scalar(sa.select(_STACKS.sealed).limit(1))
                self._keyring.check(seal, f"the backup {file}")
                target.execute(tables.keyring.delete())
                for table in _LASTING:
                    if target.execute(sa.select(*table.primary_key).limit(1)).first():
                        raise Refused(f"the store {self._database.name} is not empty")
                return _copy(source, target)


def _copy(source: sa.Connection, target: sa.Connection) -> int:
    for table in _LASTING:
        with source.execute(table.select().execution_options(stream_results=True)) as found:
            for some in found.mappings().partitions(_COPIED_AT_ONCE):
                target.execute(table.insert(), [dict(one) for one in some])
    return target.execute(sa.select(sa.func.count(_STACKS.live_name))).scalar_one()
