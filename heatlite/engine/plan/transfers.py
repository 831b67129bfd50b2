"""Moves a resource, or a nested stack with all in it, from another root stack into this one.

This is the `{stack: NAME, path: PATH}` form of a `--moves` file. Nothing changes in the cloud. The
resources' stored records (rows) are handed from one stack's in-memory tree to the other's before
anything is planned, so the plan treats them as the stack's own. The commit that begins the
operation writes both stacks.

A row that is bound for a nested stack, which may not exist yet, waits in the root under a name that
says where it is going.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NoReturn

from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.state import preconditions
from heatlite.engine.state.address import Address
from heatlite.engine.state.loading import load_tree
from heatlite.engine.state.protection import hand_over
from heatlite.engine.state.tree import Arrival, Tree
from heatlite.errors import Refused, nearest
from heatlite.store.operation import OperationRecord, Transfer
from heatlite.store.records import Row, Stack

_WAITING = "on its way to "
#: The moves from one other stack, by the address that each goes to.
_Moves = dict[Address, Transfer]


def take_rows(
    services: EngineServices, tree: Tree, record: OperationRecord, lock: Callable[[str], None]
) -> None:
    """Move the stored resources that the operation takes from other stacks into this stack's tree.

    A move that has been made is skipped, so the same file can be given again. `lock` is called with
    each other stack's name before that stack is read.
    """
    if not record.transfers:
        return
    there = {destination(row) or at for at, row in tree.movable().items()}
    made, due = defaultdict[str, _Moves](dict), defaultdict[str, _Moves](dict)
    for path, transfer in record.transfers.items():
        if not (address := Address.parse(path)):
            _refuse(transfer, "it needs a path to move to")
        (made if address in there else due)[transfer.stack][address] = transfer
    for name, moves in made.items():
        _check_made(services, name, moves)
    for name, moves in due.items():
        lock(name)
        source = _source(services, tree, name)
        for root, other in ((source.root, tree.root), (tree.root, source.root)):
            root.move_partners = sorted({*root.move_partners, other.id})
        rows = source.movable()
        for address, transfer in moves.items():
            _take(source, _origin(source, rows, transfer), tree, address)


def destination(row: Row) -> Address | None:
    """Where a row from another stack is going, if it is not there yet."""
    return Address.parse(row.name.removeprefix(_WAITING)) if row.name.startswith(_WAITING) else None


def _check_made(services: EngineServices, name: str, moves: _Moves) -> None:
    """Check moves whose destinations exist: the source stack must no longer have those resources."""
    rows = load_tree(services.store, name).movable() if services.store.roots(name) else {}
    for address, transfer in moves.items():
        if (row := rows.get(Address.among(transfer.path, rows))) and not row.external:
            _refuse(transfer, f"the resource {str(address)!r} exists already")


def _source(services: EngineServices, tree: Tree, name: str) -> Tree:
    source = load_tree(services.store, name)
    preconditions.check_usable(source.root)
    preconditions.check_not_suspended(source.root)
    if not source.root.operation.ended:
        raise Refused(f"the last change of stack {name!r} has not ended: finish it first")
    if source.root.cloud is not None:
        # Check that both stacks are in this cloud. A new stack records it as its own.
        _ = services.context(source).cloud, services.context(tree).cloud
    tree.secrets.inherit(source.secrets)
    return source


def _origin(source: Tree, rows: dict[Address, Row], transfer: Transfer) -> Row:
    """The row that a move names, among those that the source had before any was taken."""
    origin = Address.among(transfer.path, rows)
    if (row := rows.get(origin)) is None:
        if gone := source.root.moved_out.get(str(origin)):
            _refuse(transfer, f"it has moved to stack {gone[0]!r}")
        _refuse(transfer, f"there is no such resource{nearest(transfer.path, map(str, rows))}")
    if not source.holds(row):
        _refuse(transfer, "another move takes it already")
    if any(one.started for one in source.copies(row)):
        _refuse(transfer, "its replacement is unfinished: apply that stack again first")
    return row


def _take(source: Tree, row: Row, tree: Tree, address: Address) -> None:
    """Hand one resource, with its nested stacks and protection, from the `source` tree to `tree`."""
    origin = source.address(row)
    moving = [row, *source.below(source.child(row))]
    stacks = [child for one in moving if (child := source.child(one))]
    for one in moving:
        source.note_leaving(one)
        source.root.moved_from.pop(one.id, None)
        one.created_by, one.stale_markers = None, True
    source.give_away(row)
    source.root.moved_out[str(origin)] = [tree.root.name, row.stack_id]
    row.stack_id, row.current = tree.root.id, True
    row.name = address[0] if len(address) == 1 else f"{_WAITING}{address}"
    hand_over(source.root, origin, tree.root, Address([row.name]))
    for record in list[Stack | Row]([*stacks, *moving]):
        tree.save(record)
    tree.transferred[row] = Arrival(source, origin, address)


def _refuse(transfer: Transfer, cause: str) -> NoReturn:
    raise Refused(f"cannot move {transfer.path!r} from stack {transfer.stack!r}: {cause}")
