"""`PartialTree` loads a large stack's records on demand, for work that touches few of them.

A `Tree` holds in memory what is stored about one root stack: the stack, its nested stacks, and a row (a
stored record) for each resource. It is normally loaded whole, which is too slow for one signal to a stack of
thousands. Each method here first fetches only the records that it needs.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING

from heatlite.engine.state.tree import Tree
from heatlite.scheduler.sharing import yielding
from heatlite.store.records import Row, Stack

if TYPE_CHECKING:
    from heatlite.store.store import Store

#: After this many separate look-ups, loading all the rest is cheaper.
_MOST_LOOKUPS = 300


class PartialTree(Tree):
    """A `Tree` that reads records from the store when they are first asked for.

    Other threads may run during a look-up, and records may have been read at different moments. So only the
    process that holds the stack's lock may change the tree, and others may use it to mask secrets only while
    nobody holds that lock. It has no snapshots until it is asked for all stacks or all rows.
    """

    def __init__(self, store: "Store", root: Stack) -> None:
        super().__init__(root)
        self._store, self._search = store, store.search
        #: The look-ups that are done. A stack's id stands for its rows, and a row's id for its
        #: nested stack.
        self._answered: set[Hashable] = set()
        self._removed: set[str] = set()
        self._lookups, self._is_fully_loaded = 0, False

    def stacks(self) -> list[Stack]:
        self._load_all()
        return super().stacks()

    def all_rows(self) -> list[Row]:
        self._load_all()
        return super().all_rows()

    def rows(self, stack: Stack, among: Iterable[str] | None = None) -> list[Row]:
        if among is None:
            self._look_up(stack.id, self._search.rows, stack_id=stack.id)
            # Sort by age, since newer rows may have been loaded before older ones.
            return sorted(super().rows(stack), key=lambda row: row.created_at)
        for name in (among := list(among)):
            if stack.id not in self._answered:
                self._look_up((stack.id, name), self._search.rows, stack_id=stack.id, name=name)
        return super().rows(stack, among)

    def copies(self, row: Row) -> list[Row]:
        """Return the other rows with the same name, which a resource has during a replacement."""
        self.rows(self._stacks[row.stack_id], [row.name])
        return super().copies(row)

    def row(self, row_id: str) -> Row | None:
        if super().row(row_id) is None:
            self._look_up(("row", row_id), self._search.rows, id=row_id)
        return super().row(row_id)

    def dependants(self, row: Row) -> list[Row]:
        """The rows of the same stack that require this one."""
        self._add(found := self._search.dependants(row))
        return [self._rows_by_id[one.id] for one in found]

    def child(self, row: Row) -> Stack | None:
        if super().child(row) is None and row.physical_id:
            self._look_up(row.id, lambda: self._search.children([row]))
        return super().child(row)

    def with_physical_id(self, physical_id: str) -> list[Row]:
        self._look_up(("object", physical_id), self._search.rows, physical_id=physical_id)
        return sorted(super().with_physical_id(physical_id), key=lambda row: -row.created_at)

    def claimants(self, key: str) -> list[Row]:
        """Return the rows that claim `key`: something that only one resource can hold, such as a port."""
        self._look_up(("claim", key), self._search.mentioning, root_id=self.root.id, text=key)
        return super().claimants(key)

    def prefetch(self, stack: Stack | None, levels: float = math.inf) -> None:
        """Load that many levels of resources below the stack, a whole level at a time."""
        level = [stack] if stack and not self._is_fully_loaded else []
        while level and (levels := levels - 1) >= 0:
            self._add(self._search.rows_in(one.id for one in level if one.id not in self._answered))
            self._answered.update(one.id for one in level)
            rows = [row for one in level for row in self.rows(one)]
            self._add(self._search.children(row for row in rows if row.id not in self._answered))
            self._answered.update(row.id for row in rows)
            level = [child for row in rows if (child := self.child(row))]

    def save(self, record: Stack | Row) -> None:
        if not self.holds(record):
            # The store has nothing below a new record.
            self._answered.add(record.id)
        super().save(record)

    def remove(self, record: Stack | Row) -> None:
        super().remove(record)
        self._removed.add(record.id)

    def _look_up(
        self, question: Hashable, find: Callable[..., Iterable[Stack | Row]], **wanted: str
    ) -> None:
        """Load the records that `find(**wanted)` returns, unless that `question` has been answered."""
        if self._lookups >= _MOST_LOOKUPS:
            self._load_all()
        if not (self._is_fully_loaded or question in self._answered):
            self._lookups += 1
            self._add(find(**wanted))
            # Mark it only after loading, since another thread may ask the same meanwhile.
            self._answered.add(question)

    def _load_all(self) -> None:
        if not self._is_fully_loaded:
            stacks, rows = self._store.tree(self.root.id)
            records: list[Stack | Row] = [*stacks, *rows]
            # Add them without yielding, so that no thread finds a row whose stack is still missing.
            for record in records:
                self._add_stored(record)
            self._is_fully_loaded = True

    def _add(self, records: Iterable[Stack | Row]) -> None:
        """Add each record with the stacks and rows above it, if those lead to this root."""
        for record in yielding(records):
            if isinstance(record, Stack):
                if record.owner_id and self.row(record.owner_id):
                    self._add_stored(record)
                continue
            if record.stack_id not in self._stacks:
                self._add(self._search.stacks([record.stack_id]))
            if record.stack_id in self._stacks:
                self._add_stored(record)

    def _add_stored(self, record: Stack | Row) -> None:
        # What is in memory, or has been removed from it, is newer than the store.
        if not (self.holds(record) or record.id in self._removed):
            super()._add_stored(record)
