"""`Tree`: the stored records of one root stack, its nested stacks and their resources, in memory.

It is what Terraform calls the state. Plans and operations read and change the tree, and an
operation commits the changes to the store from time to time.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from heatlite.engine.state.address import Address
from heatlite.errors import Refused, nearest
from heatlite.scheduler.sharing import maybe_yield
from heatlite.store.records import Changes, Place, Row, Stack
from heatlite.template.secrets import Secrets

#: Stands for the names of all of a stack's outputs.
ALL_OUTPUTS = "*"


class Arrival(NamedTuple):
    """The move of a resource from another root stack: that stack's tree, and the old and new address."""

    source: "Tree"
    origin: Address
    destination: Address


class Tree:
    """A root stack with its nested stacks, snapshots and rows, indexed for look-up.

    A row is the stored record of a resource. One name may have several rows, as during a
    replacement. `save` and `remove` only note a change in `changes`, for the next commit.
    """

    def __init__(self, root: Stack, stacks: Iterable[Stack] = (), rows: Iterable[Row] = ()) -> None:
        self.root = root
        root.ranks_environments |= self.is_new
        self.changes = Changes()
        self.secrets = Secrets(root.secrets)
        self.snapshots: list[Stack] = []
        #: The other root stacks whose outputs have been read, by the id or name that was given.
        self.other_stacks: dict[str, Stack] = {}
        #: By the id of such a stack, the names of the outputs that were read.
        self.outputs_read: dict[str, set[str]] = {}
        #: The rows that it has taken from other trees since it was loaded.
        self.transferred: dict[Row, Arrival] = {}
        self._children: dict[str, Stack] = {}
        self._rows: dict[str, dict[Row, None]] = defaultdict(dict)
        self._rows_by_name: dict[tuple[str, str], list[Row]] = {}
        self._claimants: dict[str, dict[Row, None]] = defaultdict(dict)
        self._stacks = {root.id: root}
        self._rows_by_id: dict[str, Row] = {}
        self._rows_by_physical_id: dict[str, list[Row]] = {}
        records: list[Stack | Row] = [*stacks, *rows]
        for record in records:
            maybe_yield()
            self._add_stored(record)

    @property
    def is_new(self) -> bool:
        return self.root.epoch == 0

    def stacks(self) -> list[Stack]:
        return list(self._stacks.values())

    def all_rows(self) -> list[Row]:
        return list(self._rows_by_id.values())

    def rows(self, stack: Stack, among: Iterable[str] | None = None) -> list[Row]:
        """The rows of a stack: all, or those whose names are `among` these."""
        if among is None:
            return list(self._rows.get(stack.id, ()))
        return [row for name in among for row in self._rows_by_name.get((stack.id, name), ())]

    def row(self, row_id: str) -> Row | None:
        return self._rows_by_id.get(row_id)

    def child(self, row: Row) -> Stack | None:
        """Return the row's nested stack, or None."""
        return self._children.get(row.id)

    def place(self, row: Row) -> Place:
        """Return the names of the row and of its stacks, as signal URLs give them."""
        return Place(self.root.name, self._stacks[row.stack_id].name, row.stack_id, row.name)

    def copies(self, row: Row) -> list[Row]:
        """The other rows with its name, such as one that it replaces."""
        return [one for one in self._rows_by_name[row.stack_id, row.name] if one is not row]

    def holds(self, record: Stack | Row) -> bool:
        """Return whether the stack or resource is in this tree."""
        return record.id in (self._stacks if isinstance(record, Stack) else self._rows_by_id)

    def lineage(self, row: Row) -> list[Row]:
        """The rows from the root stack down to this one."""
        owner_id = self._stacks[row.stack_id].owner_id
        return [*self.lineage(self._rows_by_id[owner_id]), row] if owner_id else [row]

    def address(self, row: Row) -> Address:
        return Address(one.name for one in self.lineage(row))

    def below(self, stack: Stack | None, among: Iterable[str] | None = None) -> Iterator[Row]:
        """Every row of a stack and of its nested stacks, each before those that it holds."""
        for row in self.rows(stack, among) if stack else ():
            yield row
            yield from self.below(self.child(row))

    def prefetch(self, stack: Stack | None, levels: float = math.inf) -> None:
        """Load that many levels of resources below the stack. Only a `PartialTree` has any left to load."""

    def with_physical_id(self, physical_id: str) -> list[Row]:
        """The rows that have this id, the last to be saved first."""
        return self._indexed_as(physical_id)

    def claimants(self, key: str) -> list[Row]:
        """Return the rows that make a claim. A claim is something that only one resource can hold."""
        rows = self._claimants.get(key, ())
        return [row for row in rows if key in row.claims and self.holds(row)]

    def named(self, stack: Stack, among: Iterable[str] | None = None) -> dict[str, Row]:
        """One row for each name: the current, or else the newest."""
        by_name: dict[str, Row] = {}
        for row in self.rows(stack, among):
            if row.current or row.name not in by_name or not by_name[row.name].current:
                by_name[row.name] = row
        return by_name

    def visible(
        self, stack: Stack | None = None, above: tuple[str, ...] = ()
    ) -> Iterator[tuple[Address, Row]]:
        """The row that users see at each address, through all nested stacks."""
        for name, row in self.named(stack or self.root).items():
            yield (address := Address((*above, name))), row
            if child := self.child(row):
                yield from self.visible(child, address)

    def movable(self) -> dict[Address, Row]:
        """The visible rows that a move can take."""
        return {at: row for at, row in self.visible() if row.started and row.action != "DELETE"}

    def find(self, path: str) -> Row:
        """The visible row at a path that a user gave. Raises `Refused`."""
        if row := self._at(Address.parse(path)):
            return row
        rows = dict(self.visible())
        if (row := rows.get(Address.among(path, rows))) is None:
            known = nearest(path, map(str, rows))
            raise Refused(f"stack {self.root.name!r} has no resource {path!r}{known}")
        return row

    def _at(self, address: Address) -> Row | None:
        stack: Stack | None = self.root
        row = None
        for name in address:
            row = self.named(stack, [name]).get(name) if stack else None
            stack = self.child(row) if row else None
        return row

    def find_nested(self, stack_id: str) -> Stack:
        """The nested stack with an id that a user gave. Raises `Refused`."""
        if (stack := self._stacks.get(stack_id)) is None or stack.owner_id is None:
            raise Refused(f"stack {self.root.name!r} has no nested stack {stack_id}")
        return stack

    def save(self, record: Stack | Row) -> None:
        """Add the record if it is new, and write it, as it is by then, with the next commit."""
        self._index(record)
        self.changes.saved[record] = None

    def note_read(self, stack_id: str, output: str) -> None:
        """Note that the template reads an output of another root stack, which must then keep it."""
        self.outputs_read.setdefault(stack_id, set()).add(output)
        if output not in self.root.outputs_read.get(stack_id, ()):
            self.root.outputs_read.setdefault(stack_id, []).append(output)
            self.save(self.root)

    def note_leaving(self, row: Row) -> None:
        """Record a row's place before it moves, since its guests and alarms still use that in their
        URLs."""
        if (place := list(self.place(row))) not in row.former_places:
            row.former_places.append(place)

    def give_away(self, row: Row) -> None:
        """Remove a row and all below it without deleting their records, which another tree will save."""
        removed, self.changes.removed = self.changes.removed, {}
        self.remove(row)
        self.changes.holds |= {record.id: set() for record in self.changes.removed}
        self.changes.removed = removed

    def relocate(self, row: Row, stack: Stack, name: str) -> None:
        self.note_leaving(row)
        self._leave_stack(row)
        row.stack_id, row.name = stack.id, name
        self.save(row)

    def remove(self, record: Stack | Row) -> None:
        if isinstance(record, Row):
            if child := self.child(record):
                self.remove(child)
            self._leave_stack(record)
            del self._rows_by_id[record.id]
        else:
            for row in self.rows(record):
                self.remove(row)
            del self._stacks[record.id]
            self._children.pop(record.owner_id or "", None)
            if record.is_snapshot:
                self.snapshots.remove(record)
        self.changes.saved.pop(record, None)
        self.changes.removed[record] = None

    def _leave_stack(self, row: Row) -> None:
        if row in self._rows[row.stack_id]:
            del self._rows[row.stack_id][row]
            self._rows_by_name[row.stack_id, row.name].remove(row)

    def _indexed_as(self, physical_id: str) -> list[Row]:
        rows = self._rows_by_physical_id.get(physical_id, ())
        return [row for row in rows if row.physical_id == physical_id and self.holds(row)]

    def _add_stored(self, record: Stack | Row) -> None:
        self._index(record)
        if isinstance(record, Row) and record.marks:
            self.secrets.remember(record.marks)

    def _index(self, record: Stack | Row) -> None:
        if isinstance(record, Row):
            if record not in self._rows[record.stack_id]:
                self._rows[record.stack_id][record] = None
                self._rows_by_name.setdefault((record.stack_id, record.name), []).append(record)
            self._rows_by_id[record.id] = record
            if (physical_id := record.physical_id) is not None:
                others = (row for row in self._indexed_as(physical_id) if row is not record)
                self._rows_by_physical_id[physical_id] = [record, *others]
            for key in record.claims:
                self._claimants[key][record] = None
        elif record.id not in self._stacks:
            self._stacks[record.id] = record
            if record.owner_id:
                self._children[record.owner_id] = record
            elif record.is_snapshot:
                self.snapshots.append(record)
