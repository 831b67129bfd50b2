"""Large values, such as templates, each stored once under its digest and encrypted.

A *holder* is whatever in a root stack refers to such values: a row, by its id, a revision, or the
stack's definitions. A commit says what each changed holder refers to from now on, and a value goes
with its last holder. Digests are keyed, so that they do not help in guessing a secret.
"""

import copy
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from heatlite.scheduler.sharing import yielding
from heatlite.store import tables
from heatlite.store.codec import BLOBS_OF, USES_OF, to_json
from heatlite.store.database import Database, among, batches, retried
from heatlite.store.large_values import PLACES, LargeValues, put_back
from heatlite.store.records import StoreError
from heatlite.store.sealing import Cipher

_BLOBS, _USES = tables.blobs, tables.blob_uses
_DROP_USE = _USES.delete().where(*(one == sa.bindparam(one.name) for one in _USES.primary_key))
_REWRITE = _BLOBS.update().where(_BLOBS.c.digest == sa.bindparam("key"))
_ADD, _ADD_USE = _BLOBS.insert(), _USES.insert()
_DROP = _BLOBS.delete().filter_by(digest=sa.bindparam("key"))
_LOCK = sa.select(_BLOBS.c.digest).where(among(_BLOBS.c.digest)).with_for_update()
_ANY_USE = sa.select(_USES.c.digest).filter_by(digest=sa.bindparam("key")).limit(1)
_HELD = (
    sa.select(_USES.c.digest)
    .where(_USES.c.root_id == sa.bindparam("root"), among(_USES.c.digest))
    .distinct()
)


class Blobs:
    """Reads and writes the store's large values by digest. A value is anything that JSON can hold."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database, self._cipher = database, cipher

    def digest(self, value: Any) -> str:
        return self._cipher.digest(to_json(value))

    @retried
    def get(self, digests: Collection[str]) -> dict[str, Any]:
        """The values, by digest. Raises `StoreError` if one is missing or under another key."""
        with self._database.transaction() as connection:
            return self.read(connection, digests)

    def split(self, records: Mapping[str, Mapping[str, Any]]) -> tuple[list[str], dict[str, Any]]:
        """Turn many records, by key, into blobs of moderate size, with each large value only once.

        Return the digests to give to `joined`, and all the values to store, by digest.
        """
        large, pages = LargeValues(to_json, self._cipher.digest), {}
        for keys in yielding(batches(records)):
            page = {key: large.take_out(key, records[key]) for key in keys}
            pages[self.digest(page)] = page
        return list(pages), pages | large.values

    def joined(self, digests: Collection[str]) -> dict[str, dict[str, Any]]:
        """Read the records that `split` was given."""
        records = {key: one for page in self.get(digests).values() for key, one in page.items()}
        large = self.get({digest for one in records.values() for _, digest in one[PLACES]})
        for one in yielding(records.values()):
            put_back(one, lambda digest: copy.deepcopy(large[digest]))
        return records

    def read(self, connection: sa.Connection, digests: Collection[str]) -> dict[str, Any]:
        """As `get`, within a transaction."""
        values = {}
        for some in batches(digests):
            for stored in connection.execute(BLOBS_OF, {"keys": some}):
                if (opened := self._cipher.open(stored.sealed)) is None:
                    raise StoreError("a stored template or value cannot be read with this key file")
                values[stored.digest] = json.loads(opened)
        if not values.keys() >= set(digests):
            raise StoreError(f"a template or value is missing from the store {self._database.name}")
        return values

    def write(
        self,
        connection: sa.Connection,
        root_id: str,
        holds: Mapping[str, Collection[str]],
        values: Mapping[str, Any],
    ) -> None:
        """Have each holder in `holds` refer to exactly those digests. `values` must have, by digest,
        those that may not be in the store yet."""
        before = set(_uses(connection, root_id, holds))
        after = {(holder, digest) for holder, digests in holds.items() for digest in digests}

        def as_rows(uses: set[tuple[str, str]]) -> list[dict[str, str]]:
            return [{"root_id": root_id, "holder": by, "digest": of} for by, of in sorted(uses)]

        if added := after - before:
            for some in batches(sorted({digest for _, digest in added})):
                self._put(connection, root_id, some, values)
            connection.execute(_ADD_USE, as_rows(added))
        if dropped := before - after:
            connection.execute(_DROP_USE, as_rows(dropped))
            _collect(connection, {digest for _, digest in dropped})

    def add(self, connection: sa.Connection, root_id: str, holder: str, value: Any) -> None:
        """Have a holder refer to one more value, whatever it refers to already."""
        digest = self.digest(value)
        self._put(connection, root_id, [digest], {digest: value})
        use = {"root_id": root_id, "holder": holder, "digest": digest}
        connection.execute(_DROP_USE, use)
        connection.execute(_ADD_USE, use)

    def _put(
        self, connection: sa.Connection, root_id: str, digests: list[str], values: Mapping[str, Any]
    ) -> None:
        """Store those of the values that are missing.

        A value that the root holds already is skipped, since nobody can remove it meanwhile.
        """
        held = connection.scalars(_HELD, {"root": root_id, "keys": digests})
        if not (new := sorted({*digests} - {*held})):
            return
        stored = set(connection.scalars(_LOCK, {"keys": new}))
        known = {**values, **self.read(connection, [one for one in new if one not in values])}
        sealed = {digest: self._cipher.seal(to_json(known[digest])) for digest in new}
        # A stored value is written again, so that this conflicts with its removal on another node
        # of a Galera cluster, which no row lock would reach.
        if stored:
            connection.execute(
                _REWRITE, [{"key": one, "sealed": sealed[one]} for one in sorted(stored)]
            )
        if rows := [{"digest": one, "sealed": sealed[one]} for one in new if one not in stored]:
            connection.execute(_ADD, rows)


def release_all(connection: sa.Connection, root_id: str) -> None:
    """Let go of every value that a root stack holds."""
    digests = set(connection.scalars(sa.select(_USES.c.digest).filter_by(root_id=root_id)))
    connection.execute(_USES.delete().filter_by(root_id=root_id))
    _collect(connection, digests)


def _uses(
    connection: sa.Connection, root_id: str, holders: Iterable[str]
) -> Iterator[tuple[str, str]]:
    for some in batches(holders):
        for use in connection.execute(USES_OF, {"root": root_id, "keys": some}).all():
            yield use.holder, use.digest


def _collect(connection: sa.Connection, digests: set[str]) -> None:
    """Delete those of the values that nothing refers to any more."""
    for digest in sorted(digests):
        # The lock keeps one stack from removing a value that another is beginning to use.
        connection.execute(_LOCK, {"keys": [digest]})
        if connection.scalar(_ANY_USE, {"key": digest}) is None:
            connection.execute(_DROP, {"key": digest})
