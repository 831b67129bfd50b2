"""Stores encrypted JSON documents that belong to no stack, such as trusts and software configs."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from heatlite.scheduler import now, wall_time
from heatlite.store import tables
from heatlite.store.codec import storable, to_json
from heatlite.store.database import Database, batches, retried, small_batches
from heatlite.store.sealing import Cipher

_TABLE = tables.documents
_KEYS = sa.select(_TABLE.c.kind, _TABLE.c.id, _TABLE.c.size)
_LONGEST_LABEL = 255
#: Seconds for which `poll` uses one query's result, and for which it keeps asking for a document.
_LOOK_LIFE, _ASKED_LIFE = 0.1, 1.0


@dataclass
class Document:
    """One stored document, identified by its `kind` and `id`. Only its `body` is encrypted."""

    kind: str
    id: str
    body: dict[str, Any]
    project: str = ""
    #: What it is searched by, other than its id. It is not encrypted.
    lookup: str = ""
    created_at: float = field(default_factory=wall_time)
    #: What it is listed by, if it is. It is not encrypted. None if an earlier release stored it.
    label: str | None = ""


class Documents:
    """Reads and writes the documents of all projects.

    The caller must filter by the project it may see.
    """

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher
        #: For `poll`: when each kind and id was last asked for, and those that its last look missed.
        self._asked_at: dict[tuple[str, str], float] = {}
        self._missing: set[tuple[str, str]] = set()
        self._looked_at = -math.inf

    @retried
    def put(self, document: Document) -> None:
        values = {name: storable(value) for name, value in vars(document).items()}
        values["label"] = document.label and _fitted(document.label)
        text = to_json(values.pop("body"))
        with self._database.transaction(write=True) as connection:
            values |= {"sealed": (sealed := self._cipher.seal(text)), "size": len(sealed)}
            connection.execute(_TABLE.delete().filter_by(kind=document.kind, id=document.id))
            connection.execute(_TABLE.insert(), values)
        self._missing.discard((document.kind, document.id))

    @retried
    def set_label(self, document: Document, label: str) -> None:
        """Label a document of an earlier release, unless it has been stored again since."""
        unlabelled = _TABLE.update().filter_by(kind=document.kind, id=document.id, label=None)
        with self._database.transaction(write=True) as connection:
            connection.execute(unlabelled.values(label=_fitted(label)))

    def find(self, kind: str, **wanted: str) -> list[Document]:
        """Return the documents of a kind by `id`, `project` or `lookup`, oldest first.

        A document that was encrypted under a lost key is left out.
        """
        found = self._read(_TABLE.select().filter_by(kind=kind, **_storable(wanted)))
        return sorted(found, key=lambda one: (one.created_at, one.id))

    def poll(self, kind: str, id: str) -> list[Document]:
        """As `find`, for a document that is awaited. One query serves all who wait, so a document
        may be found a moment late."""
        self._asked_at[kind, id] = now()
        if not 0 <= now() - self._looked_at < _LOOK_LIFE:
            self._looked_at = now()
            self._asked_at = {k: at for k, at in self._asked_at.items() if now() - at < _ASKED_LIFE}
            missing = set(self._asked_at)
            for some in batches(missing):
                query = sa.select(_TABLE.c.kind, _TABLE.c.id).where(*_among(some))
                missing -= set(map(tuple, self._database.read(query)))
            self._missing = missing
        return [] if (kind, id) in self._missing else self.find(kind, id=id)

    def each(self, **wanted: str | None) -> Iterator[Document]:
        """As `find`, by `kind` or by `label`, for documents that may be too many to hold in memory."""
        query = _KEYS.filter_by(**_storable(wanted))
        return self._each(query.order_by(_TABLE.c.created_at, _TABLE.c.id))

    def listed(self, after: str, limit: int | None, **wanted: str) -> Iterator[Document]:
        """Return the documents of any kind whose label sorts after `after`, in the order of their labels."""
        query = _KEYS.filter_by(**_storable(wanted)).where(_TABLE.c.label > storable(after))
        return self._each(query.order_by(_TABLE.c.label).limit(limit))

    def _each(self, keys: Any) -> Iterator[Document]:
        for some in small_batches(
            ((one.kind, one.id), one.size) for one in self._database.read(keys)
        ):
            query = _TABLE.select().where(*_among(some))
            found = {(one.kind, one.id): one for one in self._read(query)}
            yield from (found[key] for key in some if key in found)

    def _read(self, query: Any) -> Iterator[Document]:
        for one in self._database.read(query):
            if (text := self._cipher.open(one.sealed)) is not None:
                clear = one.project, one.lookup, one.created_at, one.label
                yield Document(one.kind, one.id, json.loads(text), *clear)

    @retried
    def remove(self, document: Document) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute(_TABLE.delete().filter_by(kind=document.kind, id=document.id))


def _among(keys: list[tuple[str, str]]) -> tuple[Any, ...]:
    """Conditions that the documents of these kinds and ids meet, and perhaps a few more."""
    kinds, ids = zip(*keys, strict=True)
    return _TABLE.c.kind.in_(set(kinds)), _TABLE.c.id.in_(ids)


def _storable(wanted: dict[str, Any]) -> dict[str, Any]:
    return {name: storable(value) for name, value in wanted.items()}


def _fitted(label: str) -> str:
    return str(storable(label))[:_LONGEST_LABEL]
