"""Finds a stack in the store by its name, and loads it with its nested stacks and resources as a `Tree`."""

from typing import TYPE_CHECKING

from heatlite.engine.state.tree import Tree
from heatlite.errors import Refused, nearest
from heatlite.store.records import Stack

if TYPE_CHECKING:
    from heatlite.store.store import Store


class NoSuchStack(Refused):
    """No stack has the name."""


def find_root(store: "Store", name: str) -> Stack:
    for root in store.roots(name):
        return root
    known = nearest(name, store.search.root_ids(store.project))
    place = f"project {store.project}" if store.project else store.place
    raise NoSuchStack(f"there is no stack {name!r} in {place}{known}")


def find_root_or_deleted(store: "Store", name: str) -> Stack:
    """The stack with that name, or else the last one that had it."""
    deleted = () if store.roots(name) else store.search.deleted(store.project, name)
    return max(deleted, key=lambda one: one.created_at) if deleted else find_root(store, name)


def may_name(store: "Store", root: Stack) -> bool:
    """Return whether a message may name that stack. A tenant is never told of another's stacks."""
    return store.project in ("", root.project)


def load_tree(store: "Store", name: str) -> Tree:
    root_id = find_root(store, name).id
    stacks, rows = store.tree(root_id)
    return Tree(next(stack for stack in stacks if stack.id == root_id), stacks, rows)
