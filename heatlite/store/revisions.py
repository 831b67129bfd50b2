"""Stores the history of root stacks, one revision for each change.

Plans and definitions are stored apart, as blobs, so listing revisions is cheap.
"""

import json
from typing import Any

import sqlalchemy as sa

from heatlite.store import tables
from heatlite.store.codec import to_json
from heatlite.store.database import Database, retried
from heatlite.store.records import (
    SIGNALLED,
    Changes,
    Revision,
    Stack,
    definition_holder,
    plan_holder,
)
from heatlite.store.sealing import Cipher

_TABLE = tables.revisions
_ALL = _TABLE.select().filter_by(root_id=sa.bindparam("root")).order_by(_TABLE.c.number)
_LATEST = _ALL.order_by(None).order_by(_TABLE.c.number.desc()).limit(1)
_ADD = _TABLE.insert()
_REWRITE = _TABLE.update().filter_by(root_id=sa.bindparam("root"), number=sa.bindparam("key"))
#: Stands in for the encrypted fields of a revision whose key is lost.
_UNREADABLE = {"status": "UNKNOWN", "reason": "it was stored under another key file"}


class Revisions:
    """Reads, writes and prunes stacks' revisions."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database, self._cipher = database, cipher

    def of(self, root_id: str) -> list[Revision]:
        """Return the revisions that are kept for a root stack, oldest first."""
        return self._read(_ALL, root_id)

    def latest(self, root_id: str) -> Revision | None:
        return next(iter(self._read(_LATEST, root_id)), None)

    def write(
        self, connection: sa.Connection, root: Stack, changes: Changes
    ) -> dict[str, set[str]]:
        """Store the changed revisions and drop the oldest.

        Returns the holders (the names under which revisions refer to blobs) that now hold nothing.
        """
        own, unused = _TABLE.c.root_id == root.id, list[Any]()
        for revision in changes.revisions:
            fields = vars(revision) | {"epoch": root.epoch}
            columns = {name: fields.pop(name) for name in list(fields) if name in _TABLE.c}
            columns["sealed"] = self._cipher.seal(to_json(fields))
            same = {"root": root.id, "key": revision.number}
            if not connection.execute(_REWRITE, columns | same).rowcount:
                connection.execute(_ADD, columns | {"root_id": root.id})
                unused += _prune(connection, own, revision, changes.revisions_kept)
        definitions = {one.definition for one in unused}
        if definitions or root.deleted_at is not None:
            in_use = set(connection.scalars(sa.select(_TABLE.c.definition).where(own).distinct()))
            if root.deleted_at is None:
                definitions -= in_use
            else:
                # Drop a deleted stack's definitions. They may hold passwords, which must not outlast it.
                definitions |= in_use
                connection.execute(_TABLE.update().where(own).values(definition=None))
        holders = [plan_holder(one.number) for one in unused]
        holders += [definition_holder(digest) for digest in definitions if digest]
        return {holder: set() for holder in holders}

    @retried
    def _read(self, query: sa.Select[Any], root_id: str) -> list[Revision]:
        with self._database.transaction() as connection:
            found = [dict(one) for one in connection.execute(query, {"root": root_id}).mappings()]
        revisions = []
        for columns in found:
            del columns["root_id"]
            opened = self._cipher.open(columns.pop("sealed"))
            revisions.append(Revision(**columns, **(json.loads(opened) if opened else _UNREADABLE)))
        return revisions


def _prune(
    connection: sa.Connection, own: sa.ColumnElement[bool], newest: Revision, kept: int
) -> list[Any]:
    """Drop the oldest revisions of the newest one's kind, and return them.

    Signals are counted apart, or a busy group would soon push out every change of template.
    """
    if newest.number <= kept:
        return []
    by_signal = _TABLE.c.action == SIGNALLED
    alike = own & (by_signal if newest.action == SIGNALLED else ~by_signal)
    query = sa.select(_TABLE.c.number, _TABLE.c.definition).where(alike)
    dropped = list(connection.execute(query.order_by(_TABLE.c.number.desc()).offset(kept)))
    if dropped:
        connection.execute(_TABLE.delete().where(alike, _TABLE.c.number <= dropped[0].number))
    return dropped
