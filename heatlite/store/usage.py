"""Measures how much of the store one project uses, for the service's quotas.

A root stack's column `size` holds the bytes of all its records, with those of its nested stacks.
Every commit to the stack clears it, and it is measured again when it is next needed.
"""

from collections import Counter
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from heatlite.scheduler.sharing import maybe_yield
from heatlite.store import tables
from heatlite.store.codec import storable
from heatlite.store.database import Database, batches, retried
from heatlite.store.listing import Kind

_STACKS = tables.stacks.c


class Usage:
    """Counts a project's stacks, running operations and stored bytes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def stacks(self, project: str, besides: Collection[str] = ()) -> int:
        """The number of its root stacks that have not been deleted, other than the named ones."""
        listed = tables.listings.c
        own = listed.project == storable(project), listed.kind == Kind.ROOT.value
        return self._count(*own, listed.name.not_in(besides))

    def operations(self, project: str, besides: Collection[str] = ()) -> int:
        """The number of its operations that are running or waiting, but for the stacks of these ids."""
        own = _STACKS.unfinished == sa.true(), _STACKS.project == storable(project)
        return self._count(*own, _STACKS.id.not_in(besides))

    @retried
    def stored_bytes(self, project: str) -> int:
        """The size of its documents and its stacks. A deleted stack does not count, since only an
        operator can purge it. A file counts once for each stack that uses it."""
        documents = tables.documents.c
        sums = (
            sa.select(sa.func.sum(_STACKS.size)).where(*_live(project)),
            sa.select(sa.func.sum(documents.size)).where(documents.project == storable(project)),
        )
        changed = sa.select(_STACKS.id, _STACKS.epoch, _STACKS.unfinished)
        with self._database.transaction() as connection:
            total = sum(int(connection.scalar(query) or 0) for query in sums)
            roots = connection.execute(changed.where(*_live(project), _STACKS.size.is_(None))).all()
        return total + sum(self._measure(some) for some in batches(roots))

    def _count(self, *conditions: Any) -> int:
        [[count]] = self._database.read(sa.select(sa.func.count()).where(*conditions))
        return int(count)

    def _measure(self, roots: list[Any]) -> int:
        sizes = Counter[str]()
        for query in _size_queries([root.id for root in roots]):
            maybe_yield()
            sizes.update({root_id: int(size) for root_id, size in self._database.read(query)})
        # Store each size, except that of a stack at work, which would be out of date at once.
        if kept := [
            {"root": one.id, "as_of": one.epoch, "size": sizes[one.id]}
            for one in roots
            if not one.unfinished
        ]:
            same = _STACKS.id == sa.bindparam("root"), _STACKS.epoch == sa.bindparam("as_of")
            with self._database.transaction(write=True) as connection:
                connection.execute(tables.stacks.update().where(*same), kept)
        return sizes.total()


def _live(project: str) -> tuple[Any, ...]:
    # Only a root has a project.
    return _STACKS.project == storable(project), _STACKS.deleted_at.is_(None)


def _size_queries(root_ids: list[str]) -> list[Any]:
    """Queries for the bytes of each of these roots: one for each table that belongs to a root."""
    queries = []
    for table in tables.metadata.tables.values():
        large = [one for one in table.c if isinstance(one.type, sa.LargeBinary | sa.Text)]
        if large and "root_id" in table.c:
            size = sa.func.sum(sum(sa.func.coalesce(sa.func.length(one), 0) for one in large))
            query = sa.select(table.c.root_id, size).where(table.c.root_id.in_(root_ids))
            queries.append(query.group_by(table.c.root_id))
    uses, blobs = tables.blob_uses.c, tables.blobs.c
    used = sa.select(uses.root_id, uses.digest).where(uses.root_id.in_(root_ids)).distinct()
    held = used.subquery().c
    query = sa.select(held.root_id, sa.func.sum(sa.func.length(blobs.sealed)))
    return [*queries, query.where(blobs.digest == held.digest).group_by(held.root_id)]
