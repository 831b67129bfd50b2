"""Tracks which key the store is encrypted ("sealed") under, and rotates that key.

The one row of the table `keyring` holds the key of the digests, which therefore outlasts a
rotation. The key that decrypts that row is the one to encrypt with. Every writing transaction
checks it, so that once it has changed, nothing more is encrypted under the old key. Values are
therefore encrypted within their transaction.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from heatlite.errors import Refused
from heatlite.store import tables
from heatlite.store.database import Database, retried
from heatlite.store.records import StoreError
from heatlite.store.sealing import Cipher, KeyFile, new_key

_ROW = tables.keyring
_SEAL = sa.select(_ROW.c.sealed).with_for_update(read=True)
_RESEALED_AT_ONCE = 50


@dataclass
class Rotation:
    """The result of a key rotation: how many values were encrypted again, and how many could not be."""

    #: The file to which the former keys have gone.
    retired: Path
    resealed: int = 0
    #: Values under a key that was lost before.
    unreadable: int = 0


class Keyring:
    """Matches the key file with the database, creating the key for a new store, and rotates the key."""

    def __init__(self, database: Database, key_file: Path, any_key: bool = False) -> None:
        """A shared database refuses the wrong key, unless `any_key`."""
        self._database = database
        self._file = KeyFile(key_file)
        self._is_strict = database.is_shared and not any_key
        self._seen: bytes | None = None
        sealed = self._read(_ROW.c.sealed)
        if not self._file.exists():
            if sealed is not None and self._is_strict:
                raise self._wrong_key(f"there is no key file {key_file}")
            # Once a store has a key, a missing folder may be a disk that is not mounted.
            if sealed is None:
                self._file.make_folder()
            self._file.write([new_key()])
        self.cipher = Cipher(self._file)
        # A store from before this table may hold records of another key.
        if sealed is None and self._opens(self._read(tables.stacks.c.sealed)):
            sealed = self._claim()
        self._follow(sealed)
        database.write_checks.append(lambda connection: self._follow(connection.scalar(_SEAL)))

    def check(self, sealed: bytes | None, store_name: str) -> None:
        """Raise `Refused` unless the key file decrypts this value from another store, such as a backup."""
        if not self._opens(sealed):
            raise Refused(f"the key file {self._file.path} does not open {store_name}")

    @retried
    def check_writable(self) -> None:
        with self._database.transaction(write=True):
            pass

    @retried
    def accept(self) -> bool:
        """Make the key file the store's own. False if it was so already."""
        with self._database.transaction(write=True) as connection:
            sealed = connection.scalar(_SEAL)
            if sealed is not None and self._opens(sealed):
                return False
            self._set(connection, self.cipher.key, resealing=False)
        return True

    def prepare(self) -> None:
        """Append the next key to the key file, unless a rotation has added one already."""
        sealed = self._read(_ROW.c.sealed)
        found = self.cipher.identify(sealed) if sealed else None
        keys = self.cipher.reload()
        if found is None or found[0] not in keys:
            raise self._wrong_key(f"the key file {self._file.path} is another")
        if found[0] == keys[-1] and not self._read(_ROW.c.resealing):
            self._file.write([*keys, new_key()], like=self._file)

    def rotate(self) -> Rotation:
        """Encrypt everything under a new key, and move the old keys to a file of retired keys.

        At every instant the key file decrypts everything. After an interruption, a second run
        finishes the work.
        """
        self.prepare()
        *former, key = self.cipher.reload()
        self._switch(key, resealing=True)
        retired = KeyFile(Path(f"{self._file.path}.retired"))
        rotation = Rotation(retired.path)
        for table in tables.metadata.tables.values():
            if "sealed" in table.c and table is not _ROW:
                ids = self._ids(table)
                for start in range(0, len(ids), _RESEALED_AT_ONCE):
                    opened = self._reseal(table, ids[start : start + _RESEALED_AT_ONCE])
                    rotation.resealed += opened.count(True)
                    rotation.unreadable += opened.count(False)
        # Keep the former keys, which older backups need.
        if former := [*(retired.read() if retired.exists() else ()), *former]:
            retired.write(list(dict.fromkeys(former)), like=self._file)
        self._file.write([key], like=self._file)
        self._switch(key, resealing=False)
        return rotation

    def _follow(self, sealed: bytes | None) -> None:
        """Encrypt from now on with the key that decrypts the `keyring` row, which a rotation may
        change."""
        if sealed is not None and sealed != self._seen:
            if found := self.cipher.identify(sealed):
                self.cipher.key, self.cipher.digest_key = found
            elif self._is_strict:
                raise self._wrong_key(f"the key file {self._file.path} is another")
            self._seen = sealed

    def _opens(self, sealed: bytes | None) -> bool:
        return sealed is None or self.cipher.open(sealed) is not None

    def _wrong_key(self, cause: str) -> StoreError:
        return StoreError(
            f"the store {self._database.name} has a key, and {cause}: get a copy of the right "
            "one or, if that is lost for good, run `heatlite db accept-key`"
        )

    @retried
    def _read(self, column: sa.Column[Any]) -> Any:
        with self._database.transaction() as connection:
            return connection.scalar(sa.select(column).limit(1))

    @retried
    def _claim(self) -> bytes:
        """Create the `keyring` row under this process's key, unless another has, and return its value."""
        with self._database.transaction(write=True) as connection:
            if (sealed := connection.scalar(_SEAL)) is None:
                sealed = self.cipher.seal(self.cipher.digest_key)
                connection.execute(_ROW.insert().values(id=1, sealed=sealed, resealing=False))
            return bytes(sealed)

    @retried
    def _switch(self, key: bytes, resealing: bool) -> None:
        with self._database.transaction(write=True) as connection:
            self._set(connection, key, resealing)

    def _set(self, connection: sa.Connection, key: bytes, resealing: bool) -> None:
        values = {"sealed": self.cipher.seal(self.cipher.digest_key, key), "resealing": resealing}
        if not connection.execute(_ROW.update().values(values)).rowcount:
            connection.execute(_ROW.insert().values(id=1, **values))

    @retried
    def _ids(self, table: sa.Table) -> list[Any]:
        with self._database.transaction() as connection:
            return list(connection.execute(sa.select(*table.primary_key)).mappings())

    @retried
    def _reseal(self, table: sa.Table, ids: list[Any]) -> list[bool]:
        """Encrypt these rows under the current key.

        Return, for each that was under another key, whether it could be decrypted.
        """
        opened = []
        with self._database.transaction(write=True) as connection:
            for one in ids:
                query = sa.select(table.c.sealed).filter_by(**one).with_for_update()
                if (sealed := connection.scalar(query)) is None:
                    continue
                if (found := self.cipher.identify(sealed)) is None:
                    opened.append(False)
                elif found[0] != self.cipher.key:
                    sealed = self.cipher.seal(found[1])
                    connection.execute(table.update().filter_by(**one).values(sealed=sealed))
                    opened.append(True)
        return opened
