"""Turns records into table rows and back."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from heatlite.store.migrations.sealed import operation_from_order
from heatlite.store.operation import OperationRecord, Takeover, Transfer
from heatlite.store.records import Row, Stack, StoreError
from heatlite.store.sealing import Cipher

R = TypeVar("R", Stack, Row)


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
    """Unique among the live roots of all projects."""
    return str(storable(f"{project}/{name}" if project else name))


class Codec(Generic[R]):
    def __init__(self, kind: type[R], table: sa.Table, cipher: Cipher) -> None:
        self.table = table
        self._kind: type[R] = kind
        self._cipher = cipher
        fields = [field for field in dataclasses.fields(kind) if field.name != "unopened"]
        self._known = {field.name for field in dataclasses.fields(kind)}
        self._columns = [field.name for field in fields if field.name in table.c]
        self._sealed = [field.name for field in fields if field.metadata.get("sealed")]
        self._details = [f.name for f in fields if f.name not in self._columns + self._sealed]

    def encode(self, record: R, root_id: str) -> dict[str, Any]:
        values = {name: storable(getattr(record, name)) for name in self._columns}
        values["root_id"] = root_id
        values["details"] = to_json({name: getattr(record, name) for name in self._details})
        sealed = {name: getattr(record, name) for name in self._sealed}
        if record.guest_text:
            sealed["reason"] = record.reason
            values["reason"] = storable(record.reason.replace(record.guest_text, ""))
        values["sealed"] = record.unopened or self._cipher.seal(to_json(sealed))
        if isinstance(record, Stack):
            is_live_root = record.id == root_id and record.deleted_at is None
            values["live_name"] = full_name(record.project, record.name) if is_live_root else None
            values["unfinished"] = True if record.operation.is_due else None
        return values

    def decode(self, stored: Mapping[Any, Any]) -> R:
        values = {name: stored[name] for name in self._columns} | json.loads(stored["details"])
        opened = self._cipher.open(stored["sealed"])
        values |= {"unopened": stored["sealed"]} if opened is None else json.loads(opened)
        if "operation" in values:
            values["operation"] = OperationRecord.from_json(values["operation"])
        elif self._kind is Stack:
            operation_from_order(values)
        if not self._known.issuperset(values):
            # Dropping what it does not know would lose it at the next write.
            raise StoreError(f"{values['name']!r} was stored by a newer heatlite: upgrade")
        return self._kind(**values)
