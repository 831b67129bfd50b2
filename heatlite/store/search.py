"""Finds stacks, rows and events across projects, without loading a whole tree."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from heatlite.store import tables
from heatlite.store.codec import Codec, storable
from heatlite.store.database import Database, batches, retried, small_batches
from heatlite.store.records import Event, Row, Stack

_STACKS, _EVENTS = tables.stacks.c, tables.events.c


class PendingWork(NamedTuple):
    """A root with an operation that the service has to finish, or else with a command."""

    id: str
    project: str
    name: str
    is_operation: bool | None


class Search:
    """A stack comes as a pair: its root, and itself."""

    def __init__(self, database: Database, stacks: Codec[Stack], rows: Codec[Row]) -> None:
        self._database = database
        self._stacks = stacks
        self._rows = rows

    def by_id(self, stack_id: str) -> tuple[Stack, Stack] | None:
        return next(iter(self._pairs(_STACKS.id == storable(stack_id))), None)

    def by_ids(self, ids: Sequence[str]) -> Iterator[tuple[Stack, Stack]]:
        """In that order, and only a few at a time. Other green threads run meanwhile."""
        sizes = sa.select(_STACKS.id, sa.func.length(_STACKS.sealed))
        for many in batches(ids):
            size = dict(self._database.read(sizes.where(_STACKS.id.in_(many))))
            for some in small_batches((one, size[one]) for one in many if one in size):
                found = {pair[1].id: pair for pair in self._pairs(_STACKS.id.in_(some))}
                yield from (found[one] for one in some if one in found)

    def roots(self, project: str) -> Iterator[Stack]:
        """Those of a service's project that have not been deleted, a few at a time."""
        live = _STACKS.project == storable(project), _STACKS.deleted_at.is_(None)
        ids = [one.id for one in self._database.read(sa.select(_STACKS.id).where(*live))]
        return (root for root, _ in self.by_ids(ids))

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
        """By `id`, `root_id`, `stack_id`, with a `name` or without, or `physical_id`."""
        columns = tables.resources.c
        return self._rows_where(*(columns[name] == storable(one) for name, one in wanted.items()))

    def dependants(self, row: Row) -> list[Row]:
        """The rows of the same stack that require this one. The database looks through the others."""
        columns = tables.resources.c
        mentions = sa.func.instr(columns.details, sa.literal(row.id.encode(), sa.LargeBinary)) > 0
        found = self._rows_where(columns.stack_id == row.stack_id, mentions)
        return [one for one in found if row.id in one.requires]

    @retried
    def _rows_where(self, *conditions: Any) -> list[Row]:
        query = tables.resources.select().where(*conditions)
        with self._database.transaction() as connection:
            found = self._rows.fetch(connection, query.order_by("created_at"))
            return [self._rows.decode(stored) for stored in found]

    @retried
    def holders(self, physical_ids: Collection[str], root_id: str) -> list[tuple[Stack, Row]]:
        """The rows that have one of these ids in any tree but that root's, each with its own root."""
        columns, ids = tables.resources.c, sorted(map(storable, physical_ids))
        found: list[Any] = []
        for some in batches(ids):
            wanted = columns.physical_id.in_(some)
            with self._database.transaction() as connection:
                query = tables.resources.select().where(wanted, columns.root_id != root_id)
                found += self._rows.fetch(connection, query)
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
        """Each of `among` names a field, and the values that it may have."""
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
