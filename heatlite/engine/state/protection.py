"""Deletion protection: stores which parts of a stack the user has protected. `plan/gate.py`
enforces it.

The root stack holds an on or off setting for any resource path. The empty path stands for the whole
stack. The nearest setting at or above a resource counts, so "off" makes an exception within what is
protected.
"""

from collections.abc import Mapping

from heatlite.engine.state.address import Address
from heatlite.engine.state.tree import Tree
from heatlite.store.records import Row, Stack


def covers(root: Stack, address: Address) -> bool:
    """Return whether the resource at `address` is protected."""
    while address and str(address) not in root.protection:
        address = address.parent
    return root.protection.get(str(address), False)


def set_protection(tree: Tree, path: str, is_on: bool) -> None:
    """Protect all that lies at or below `path`, or lift that."""
    root, settings = tree.root, _settings(tree.root)
    address = Address.parse(path)
    if address and address not in settings:
        address = tree.address(tree.find(path))
    root.protection = {str(at): on for at, on in settings.items() if not at.is_within(address)}
    if covers(root, address) != is_on:
        root.protection[str(address)] = is_on
    if is_on:
        root.operation.withdraw_approval()
    tree.save(root)


def follow_moves(tree: Tree, arrivals: Mapping[Address, Row]) -> None:
    """Copy each moving resource's protection to its new path. The old path keeps it, for a rollback."""
    root = tree.root
    if not root.protection:
        return
    in_use = {*(str(tree.address(row)) for row in tree.all_rows()), *root.moved_from.values(), ""}
    root.protection = {at: on for at, on in root.protection.items() if at in in_use}
    for address, row in arrivals.items():
        _copy(root, tree.address(row), root, address)


def hand_over(source: Stack, origin: Address, root: Stack, address: Address) -> None:
    """Give a resource that moves to another root stack, and all in it, the protection that it had."""
    _copy(source, origin, root, address)
    kept = _settings(source).items()
    source.protection = {str(at): is_on for at, is_on in kept if not at.is_within(origin)}


def _copy(source: Stack, origin: Address, root: Stack, address: Address) -> None:
    moved = {at: on for at, on in _settings(source).items() if at.is_within(origin)}
    if covers(source, origin) and not covers(root, address):
        moved[origin] = True
    for at, is_on in moved.items():
        root.protection[str(Address(address + at[len(origin) :]))] = is_on


def _settings(root: Stack) -> dict[Address, bool]:
    return {Address.parse(path): is_on for path, is_on in root.protection.items()}
