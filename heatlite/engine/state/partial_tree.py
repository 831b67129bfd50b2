"""A tree for reading one resource of a large stack: it loads only the records that it is asked for."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from heatlite.engine.state.tree import Tree
from heatlite.store.records import Row, Stack

if TYPE_CHECKING:
    from heatlite.store.store import Store


class PartialTree(Tree):
    """It begins with one row and those above it. Its records may be of different moments, and it
    knows only the secrets of those that it has loaded, so it is not for changing or for masking."""

    def __init__(self, store: "Store", root: Stack, row: Row) -> None:
        super().__init__(root)
        self._store, self._whole_stacks = store, set[str]()
        self._children_sought: set[str] = set()
        self._add([row])

    def rows(self, stack: Stack, among: Iterable[str] | None = None) -> list[Row]:
        if stack.id not in self._whole_stacks:
            self._whole_stacks.add(stack.id)
            self._add(self._store.search.rows(stack_id=stack.id))
        return super().rows(stack, among)

    def child(self, row: Row) -> Stack | None:
        if super().child(row) is None and row.id not in self._children_sought:
            self._children_sought.add(row.id)
            if child := self._store.search.child(row.id):
                self._index(child)
        return super().child(row)

    def with_physical_id(self, physical_id: str) -> list[Row]:
        self._add(self._store.search.rows(physical_id=physical_id))
        return super().with_physical_id(physical_id)

    def all_rows(self) -> list[Row]:
        return list(self.below(self.root))

    def _add(self, rows: Iterable[Row]) -> None:
        """Add each row with the stacks and rows above it, if those lead to this root."""
        for row in rows:
            if not self.holds(row) and (row.stack_id in self._stacks or self._add_stack(row)):
                self._index(row)

    def _add_stack(self, row: Row) -> bool:
        search = self._store.search
        if (found := search.by_id(row.stack_id)) is None or not (owner := found[1].owner_id):
            return False
        self._add(search.rows(id=owner))
        if self.row(owner):
            self._index(found[1])
        return row.stack_id in self._stacks
