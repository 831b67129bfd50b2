"""Converts stack and resource records to table rows and back, encrypting the secret fields."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from heatlite.store import tables
from heatlite.store.database import among, batches
from heatlite.store.large_values import LARGE, LargeValues, put_back
from heatlite.store.migrations.sealed import operation_from_order
from heatlite.store.operation import OperationRecord, Takeover, Transfer
from heatlite.store.records import Row, Stack, StoreError
from heatlite.store.sealing import Cipher

R = TypeVar("R", Stack, Row)
#: How `details` spells the flag. It is sought as text, so that a transaction need parse nothing.
_HOLDS_BLOBS = b'"holds_blobs":true'
_USES = tables.blob_uses.c
#: What the holders `keys` of the stack `root` refer to, and the blobs with the digests `keys`.
USES_OF = sa.select(_USES.holder, _USES.digest).where(
    _USES.root_id == sa.bindparam("root"), among(_USES.holder)
)
BLOBS_OF = tables.blobs.select().where(among(tables.blobs.c.digest))


def to_json(value: Any) -> bytes:
    return _ENCODER.encode(value).encode()


def _plain(value: Any) -> Any:
    return vars(value) if isinstance(value, OperationRecord | Takeover | Transfer) else str(value)


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_plain)


def storable(value: Any) -> Any:
    """Text that UTF-8 can hold: JSON and file names can bring lone surrogates."""
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="replace").decode()
    return value


def full_name(project: str, name: str) -> str:
    """Return a stack's name qualified by its project, which is unique among all live root stacks."""
    return str(storable(f"{project}/{name}" if project else name))


class _Held:
    """The blobs of the records that one query found. Each is decrypted when it is first needed."""

    def __init__(self, cipher: Cipher) -> None:
        self.digests: dict[str, list[str]] = defaultdict(list)
        self._cipher = cipher
        self._sealed: dict[str, bytes] = {}
        self._texts: dict[str, str] = {}

    def read(self, connection: sa.Connection, root_id: str, holders: list[str]) -> None:
        wanted = set()
        for some in batches(holders):
            for holder, digest in connection.execute(
                USES_OF, {"root": root_id, "keys": some}
            ).all():
                self.digests[holder].append(digest)
                wanted.add(digest)
        for some in batches(wanted - self._sealed.keys()):
            found = connection.execute(BLOBS_OF, {"keys": some})
            self._sealed |= {one.digest: one.sealed for one in found}

    def value(self, digest: str) -> Any:
        """Return a blob's value. Records share a text, but each gets its own copy of a list or a map."""
        if digest in self._texts:
            return self._texts[digest]
        opened = self._cipher.open(self._sealed[digest]) if digest in self._sealed else None
        if opened is None:
            raise StoreError("a stored value is missing, or cannot be read with this key file")
        if isinstance(value := json.loads(opened), str):
            self._texts[digest] = value
        return value


class Codec(Generic[R]):
    """Converts the records of one class, `Stack` or `Row`, to table rows and back.

    A record's large values are stored apart, as blobs. A root stack is the exception, so that
    listing stacks needs no blob: its only blobs are the secrets that its running operation has
    added.
    """

    def __init__(self, kind: type[R], table: sa.Table, cipher: Cipher) -> None:
        self.table = table
        self._kind: type[R] = kind
        self._cipher = cipher
        fields = [field for field in dataclasses.fields(kind) if field.name != "unopened"]
        self._known = {field.name for field in dataclasses.fields(kind)}
        self._columns = [field.name for field in fields if field.name in table.c]
        self._sealed = [field.name for field in fields if field.metadata.get("sealed")]
        self._details = [f.name for f in fields if f.name not in self._columns + self._sealed]

    def encode(self, record: R, root_id: str, large: LargeValues) -> dict[str, Any]:
        """The table row. The values that it leaves out are added to `large`."""
        values = {name: storable(getattr(record, name)) for name in self._columns}
        values["root_id"] = root_id
        if record.guest_text:
            values["reason"] = storable(record.reason.replace(record.guest_text, ""))
        values["sealed"] = record.unopened or self._cipher.seal(self._plain(record, root_id, large))
        values["details"] = to_json({name: getattr(record, name) for name in self._details})
        if isinstance(record, Stack):
            is_live_root = record.id == root_id and record.deleted_at is None
            values["live_name"] = full_name(record.project, record.name) if is_live_root else None
            values["unfinished"] = True if record.operation.is_due else None
        return values

    def _plain(self, record: R, root_id: str, large: LargeValues) -> bytes:
        """The JSON of the fields that are to be sealed."""
        fields = {name: getattr(record, name) for name in self._sealed}
        if record.guest_text:
            fields["reason"] = record.reason
        if isinstance(record, Stack) and record.id == root_id:
            large.holds[record.id], record.holds_blobs = set(), not record.operation.ended
            return to_json(fields)
        if not record.holds_blobs and len(whole := to_json(fields)) < LARGE:
            return whole
        record.holds_blobs = True
        return to_json(large.take_out(record.id, fields))

    def fetch(
        self, connection: sa.Connection, query: Any, **values: Any
    ) -> list[Mapping[Any, Any]]:
        """Run a query for whole table rows, and read their blobs. `decode` needs no transaction."""
        return self.with_blobs(connection, connection.execute(query, values).mappings())

    def with_blobs(
        self, connection: sa.Connection, rows: Iterable[Mapping[Any, Any]]
    ) -> list[Mapping[Any, Any]]:
        """As `fetch`, for a query that has been run."""
        found = list(rows)
        held, holders = _Held(self._cipher), defaultdict[str, list[str]](list)
        for index, stored in enumerate(found):
            if _HOLDS_BLOBS in stored["details"]:
                holders[stored["root_id"]].append(stored["id"])
                found[index] = {**stored, "held": held}
        for root_id, ids in holders.items():
            held.read(connection, root_id, ids)
        return found

    def decode(self, stored: Mapping[Any, Any]) -> R:
        """The record of a table row that `fetch` gave."""
        values = {name: stored[name] for name in self._columns} | json.loads(stored["details"])
        opened = self._cipher.open(stored["sealed"])
        values |= {"unopened": stored["sealed"]} if opened is None else json.loads(opened)
        if opened is not None and values.get("holds_blobs"):
            held: _Held = stored["held"]
            put_back(values, held.value)
            if stored["id"] == stored["root_id"]:
                values["secrets"] += (
                    x for one in held.digests[stored["id"]] for x in held.value(one)
                )
        if "operation" in values:
            values["operation"] = OperationRecord.from_json(values["operation"])
        elif self._kind is Stack:
            operation_from_order(values)
        if not self._known.issuperset(values):
            # Refuse unknown fields: if they were dropped, the next write would lose them.
            raise StoreError(f"{values['name']!r} was stored by a newer heatlite: upgrade")
        return self._kind(**values)
