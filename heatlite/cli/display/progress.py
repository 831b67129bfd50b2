"""Collects an operation's events into a tree of resources, and picks the rows that fit a screen.

Recording an event takes time in proportion to the depth of the tree, and picking rows in proportion
to the number picked.
"""

import collections
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from heatlite.engine import Address
from heatlite.store.records import COMPLETE, FAILED, IN_PROGRESS, Event

WAITING = "WAITING"
_LARGE_GROUP = 8
_MEMBERS_SHOWN = 3


@dataclass(eq=False, slots=True)
class Item:
    """The stack or one resource in the tree. `status` is empty until it has had an event."""

    name: str
    parent: "Item | None" = None
    type: str = ""
    action: str = ""
    status: str = ""
    note: str = ""
    began: float | None = None
    ended: float | None = None
    children: list["Item"] = field(default_factory=list)
    #: How many of all the resources below it are in each status.
    below: collections.Counter[str] = field(default_factory=collections.Counter)
    #: The children that have a note or a failure in them, and those with work under way.
    notable: dict["Item", None] = field(default_factory=dict)
    busy: dict["Item", None] = field(default_factory=dict)


@dataclass(frozen=True)
class Line:
    """One row of the display.

    `branches` says, for each level down to the item, whether more rows follow at that level.
    `folded` says that some of the item's children are not shown.
    """

    item: Item
    branches: tuple[bool, ...]
    folded: bool


class Progress:
    """The state of each resource in a running operation."""

    def __init__(self, stack_name: str) -> None:
        self.root = Item(stack_name)
        self._items = {"": self.root}

    def expect(self, path: str, type_name: str) -> None:
        """Add a resource that has had no event yet. Add a parent before its children."""
        if path not in self._items:
            item = self._item(path)
            item.type = type_name
            self._set_status(item, WAITING)

    def record(self, event: Event) -> None:
        """Update the tree with an event."""
        item = self._item(event.path)
        if event.action == "SIGNAL":
            item.note = event.reason
            return
        status = WAITING if event.action == "INIT" else event.status
        # An event that changes no state is a report, such as a pause at a hook.
        is_report = status == WAITING or (item.action, item.status) == (event.action, status)
        item.note = event.reason if is_report or status == FAILED else ""
        if status != IN_PROGRESS:
            item.ended = item.ended or event.time
        elif item.status != IN_PROGRESS:
            item.began, item.ended = event.time, None
        item.type, item.action = event.type, event.action
        self._set_status(item, status)

    def lines(self, height: int) -> list[Line]:
        """Pick at most `height` rows: upper levels first, and only a few members of a large group."""
        shown: dict[Item, list[Item]] = {}
        room, queue = height - 1, collections.deque([self.root])
        while queue and room > 0:
            item = queue.popleft()
            is_root = item is self.root
            if len(item.children) <= (room if is_root else min(room, _LARGE_GROUP)):
                shown[item] = item.children
            else:
                most = room if is_root else min(room, _MEMBERS_SHOWN)
                urgent = itertools.chain(item.notable, item.busy)
                shown[item] = list(dict.fromkeys(itertools.islice(urgent, most)))
            room -= len(shown[item])
            if is_root or shown[item] is item.children:
                queue.extend(sorted(shown[item], key=lambda c: (not c.notable, not c.busy)))
            else:
                queue.extend(child for child in shown[item] if child.notable)
        return list(_flatten(self.root, (), shown))

    def _item(self, path: str) -> Item:
        if path not in self._items:
            address = Address.parse(path)
            parent = self._item(str(address.parent))
            self._items[path] = Item(address[-1], parent)
            parent.children.append(self._items[path])
        return self._items[path]

    def _set_status(self, item: Item, status: str) -> None:
        earlier, item.status = item.status, status
        while (parent := item.parent) is not None:
            if earlier:
                parent.below[earlier] -= 1
            parent.below[status] += 1
            is_notable = item.status == FAILED or (item.note and item.status != COMPLETE)
            _list_if(parent.notable, item, is_notable or item.notable)
            _list_if(parent.busy, item, item.status == IN_PROGRESS or item.busy)
            item = parent


def _list_if(items: dict[Item, None], item: Item, condition: object) -> None:
    if condition:
        items[item] = None
    else:
        items.pop(item, None)


def _flatten(
    item: Item, branches: tuple[bool, ...], shown: dict[Item, list[Item]]
) -> Iterator[Line]:
    children = shown.get(item, [])
    yield Line(item, branches, len(children) < len(item.children))
    for child in children:
        yield from _flatten(child, (*branches, child is not children[-1]), shown)
