"""A tree for the work on one resource of a large stack: it loads only the records that it is asked for."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from heatlite.engine.state.tree import Tree
from heatlite.store.records import Row, Stack

if TYPE_CHECKING:
    from heatlite.store.store import Store


class PartialTree(Tree):
    """It begins with the given rows and those above them. Its records may be of different moments,
    so only the stack's owner may change or mask by it."""

    def __init__(self, store: "Store", root: Stack, *rows: Row) -> None:
        super().__init__(root)
        self._store = store
        #: What has been looked for: a stack's id with a name or with None, or a row's id.
        self._sought: set[Hashable] = set()
        self._add(rows)

    def rows(self, stack: Stack, among: Iterable[str] | None = None) -> list[Row]:
        search = self._store.search
        if among is None:
            if self._is_first((stack.id, None)):
                self._add(search.rows(stack_id=stack.id))
            # Some may have been loaded before older ones.
            return sorted(super().rows(stack), key=lambda row: row.created_at)
        for name in (among := list(among)):
            if (stack.id, None) not in self._sought and self._is_first((stack.id, name)):
                self._add(search.rows(stack_id=stack.id, name=name))
        return super().rows(stack, among)

    def row(self, row_id: str) -> Row | None:
        if super().row(row_id) is None:
            self._add(self._store.search.rows(id=row_id))
        return super().row(row_id)

    def dependants(self, row: Row) -> list[Row]:
        """The rows of the same stack that require this one."""
        self._add(found := self._store.search.dependants(row))
        return [self._rows_by_id[one.id] for one in found]

    def child(self, row: Row) -> Stack | None:
        if super().child(row) is None and row.physical_id and self._is_first(row.id):
            found = self._store.search.by_id(row.physical_id)
            if found and found[1].owner_id == row.id:
                self._index(found[1])
        return super().child(row)

    def with_physical_id(self, physical_id: str) -> list[Row]:
        self._add(self._store.search.rows(physical_id=physical_id))
        return super().with_physical_id(physical_id)

    def all_rows(self) -> list[Row]:
        return list(self.below(self.root))

    def _is_first(self, question: Hashable) -> bool:
        is_first = question not in self._sought
        self._sought.add(question)
        return is_first

    def _add(self, rows: Iterable[Row]) -> None:
        """Add each row with the stacks and rows above it, if those lead to this root."""
        for row in rows:
            if not self.holds(row) and (row.stack_id in self._stacks or self._add_stack(row)):
                self._index(row)

    def _add_stack(self, row: Row) -> bool:
        found = self._store.search.by_id(row.stack_id)
        if found is None or not (owner := found[1].owner_id):
            return False
        if self.row(owner):
            self._index(found[1])
        return row.stack_id in self._stacks
