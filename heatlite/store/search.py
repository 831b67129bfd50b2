"""Queries the store for single stacks, resources (rows) and events, across projects if need be.

The engine normally loads a root stack with everything in it. These queries serve the callers that
need only a few records, or that do not know the stack yet.
"""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from heatlite.scheduler.sharing import yielding
from heatlite.store import tables
from heatlite.store.codec import Codec, R, storable, to_json
from heatlite.store.database import Database, batches, retried, small_batches
from heatlite.store.records import IN_PROGRESS, Event, Row, Stack

_STACKS, _ROWS, _EVENTS = tables.stacks.c, tables.resources.c, tables.events.c


def _mentions(text: str) -> Any:
    return sa.func.instr(_ROWS.details, sa.literal(to_json(text), sa.LargeBinary)) > 0


class PendingWork(NamedTuple):
    """A root with an operation that the service has to finish, or else with a command."""

    id: str
    project: str
    name: str
    is_operation: bool | None


class Search:
    """Queries across the stacks of all projects.

    A stack is returned as a pair: its root, and itself.
    """

    def __init__(self, database: Database, stacks: Codec[Stack], rows: Codec[Row]) -> None:
        self._database = database
        self._stacks = stacks
        self._rows = rows

    def by_id(self, stack_id: str) -> tuple[Stack, Stack] | None:
        return next(iter(self._pairs(_STACKS.id == storable(stack_id))), None)

    def by_ids(self, ids: Sequence[str]) -> Iterator[tuple[Stack, Stack]]:
        """Yield the stacks with these ids in that order, reading a few at a time.

        Other green threads run meanwhile.
        """
        sizes = sa.select(_STACKS.id, sa.func.length(_STACKS.sealed))
        for many in batches(ids):
            size = dict(self._database.read(sizes.where(_STACKS.id.in_(many))))
            for some in small_batches((one, size[one]) for one in many if one in size):
                found = {pair[1].id: pair for pair in self._pairs(_STACKS.id.in_(some))}
                yield from (found[one] for one in some if one in found)

    def roots(self, project: str) -> Iterator[Stack]:
        """Yield a project's root stacks that have not been deleted, by name, reading a few at a time."""
        return (root for root, _ in self.by_ids(list(self.root_ids(project).values())))

    def root_ids(self, project: str) -> dict[str, str]:
        """Return the ids of a project's live root stacks by name, in order. It decrypts no record."""
        live = _STACKS.project == storable(project), _STACKS.deleted_at.is_(None)
        query = sa.select(_STACKS.name, _STACKS.id).where(*live, _STACKS.live_name.is_not(None))
        return dict(sorted(map(tuple, self._database.read(query))))

    def named(self, name: str) -> list[tuple[Stack, Stack]]:
        """The stacks of that name, in any project, that have not been deleted."""
        return self._pairs(_STACKS.name == storable(name), _STACKS.deleted_at.is_(None))

    def deleted(self, project: str, name: str) -> list[Stack]:
        """The deleted roots that had this name."""
        named = self._pairs(_STACKS.name == storable(name), _STACKS.deleted_at.is_not(None))
        return [root for root, stack in named if root is stack and root.project == project]

    def unfinished(self) -> list[Stack]:
        """The roots whose operation the service has to finish."""
        return [root for root, _ in self._pairs(_STACKS.unfinished == sa.true())]

    def pending(self, command_kind: str) -> list[PendingWork]:
        """The service's unfinished operations, oldest first, and the other roots for which a command
        of that kind is waiting. It opens no record."""
        commands = tables.commands.c
        names = sa.select(commands.stack_name).where(commands.kind == command_kind)
        roots = sa.select(_STACKS.id, _STACKS.project, _STACKS.name, _STACKS.unfinished)
        found = [
            *self._database.read(roots.filter_by(unfinished=True).order_by(_STACKS.updated_at)),
            *self._database.read(roots.where(_STACKS.live_name.in_(names))),
        ]
        return list({one.id: PendingWork(*one) for one in found if one.project}.values())

    def rows(self, **wanted: str) -> list[Row]:
        """Return the stored resources that match `id`, `root_id`, `physical_id`, or `stack_id` with
        an optional `name`.
        """
        conditions = (_ROWS[name] == storable(one) for name, one in wanted.items())
        return self._records(self._rows, *conditions)

    def rows_in(self, stack_ids: Iterable[str]) -> Iterator[Row]:
        for some in batches(stack_ids):
            yield from self._records(self._rows, _ROWS.stack_id.in_(some))

    def stacks(self, ids: Iterable[str]) -> Iterator[Stack]:
        """The stacks with these ids, without their roots."""
        for some in batches(map(storable, ids)):
            yield from self._records(self._stacks, _STACKS.id.in_(some))

    def children(self, rows: Iterable[Row]) -> Iterator[Stack]:
        """The nested stacks of those rows that have one."""
        ids = {row.id: row.physical_id for row in rows if row.physical_id}
        return (one for one in self.stacks(ids.values()) if one.owner_id in ids)

    def mentioning(self, text: str, **wanted: str) -> list[Row]:
        """Like `rows`, but only those that have `text` as a value in a field that is not encrypted."""
        among = (_ROWS[name] == one for name, one in wanted.items())
        return self._records(self._rows, _mentions(text), *among)

    def mentioning_elsewhere(self, text: str, root: Stack) -> list[tuple[Stack, Row]]:
        """Return the rows that have the text as their id or mention it, each with its root, among
        the other live roots of that root's project."""
        others = sa.select(_STACKS.id).where(
            _STACKS.project == root.project, _STACKS.live_name.is_not(None), _STACKS.id != root.id
        )
        has_text = (_ROWS.physical_id == text) | _mentions(text)
        return self._with_roots(_ROWS.root_id.in_(others), has_text)

    def dependants(self, row: Row) -> list[Row]:
        """The rows of the same stack that require this one."""
        found = self.mentioning(row.id, stack_id=row.stack_id)
        return [one for one in found if row.id in one.requires]

    def is_any_in_progress(self, root_id: str) -> bool:
        """Return whether any resource or nested stack under that root stack is in progress."""
        for columns in (_STACKS, _ROWS):
            query = sa.select(columns.id).filter_by(root_id=root_id, status=IN_PROGRESS)
            if self._database.read(query.where(columns.id != root_id).limit(1)):
                return True
        return False

    @retried
    def _records(self, codec: Codec[R], *conditions: Any) -> list[R]:
        query = codec.table.select().where(*conditions).order_by("created_at")
        with self._database.transaction() as connection:
            found = codec.with_blobs(connection, self._database.stream(connection, query))
        return [codec.decode(stored) for stored in yielding(found)]

    def holders(self, physical_ids: Collection[str], root_id: str) -> list[tuple[Stack, Row]]:
        """Return the rows of other root stacks that have one of these physical ids, each with its root."""
        found = []
        for some in batches(sorted(map(storable, physical_ids))):
            found += self._with_roots(_ROWS.physical_id.in_(some), _ROWS.root_id != root_id)
        return found

    @retried
    def _with_roots(self, *conditions: Any) -> list[tuple[Stack, Row]]:
        query = tables.resources.select().where(*conditions).order_by("created_at")
        with self._database.transaction() as connection:
            found = self._rows.fetch(connection, query)
        roots = {one: self.by_id(one) for one in {stored["root_id"] for stored in found}}
        return [(p[0], self._rows.decode(one)) for one in found if (p := roots[one["root_id"]])]

    @retried
    def events(
        self,
        root_id: str,
        *,
        after: int | None = None,
        backwards: bool = False,
        limit: int | None = None,
        **among: Collection[Any],
    ) -> list[Event]:
        """Return a root stack's events.

        Each keyword in `among` names a field, and the values it may have.
        """
        query = sa.select(*(_EVENTS[field.name] for field in dataclasses.fields(Event)))
        query = query.where(_EVENTS.root_id == root_id)
        for name, values in among.items():
            query = query.where(_EVENTS[name].in_([storable(value) for value in values]))
        if after is not None:
            query = query.where(_EVENTS.id < after if backwards else _EVENTS.id > after)
        query = query.order_by(_EVENTS.id.desc() if backwards else _EVENTS.id).limit(limit)
        with self._database.transaction() as connection:
            return [Event(*one.values()) for one in self._database.stream(connection, query)]

    @retried
    def _pairs(self, *conditions: Any) -> list[tuple[Stack, Stack]]:
        with self._database.transaction() as connection:

            def read(*wanted: Any) -> dict[Stack, str]:
                found = self._stacks.fetch(connection, tables.stacks.select().where(*wanted))
                return {self._stacks.decode(stored): stored["root_id"] for stored in found}

            root_ids = read(*conditions)
            roots = {stack.id: stack for stack in root_ids}
            for missing in set(root_ids.values()) - roots.keys():
                [roots[missing]] = read(_STACKS.id == missing)
        return [(roots[root], stack) for stack, root in root_ids.items() if not stack.is_snapshot]
