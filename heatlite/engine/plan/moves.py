"""Reads, applies and checks a `--moves` file, with which a resource gets a new path or takes over
an existing object, and nothing is destroyed.

A moves file maps each new path to the old one, to `{id: ID}`, or to `{stack: NAME, path: PATH}`.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from heatlite.cloud.errors import CloudError
from heatlite.cloud.marker import Marker
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.plan.cascade import Cascade, owns_object
from heatlite.engine.plan.planner import Planner
from heatlite.engine.plan.step import REMOVING, Detail, Step
from heatlite.engine.plan.transfers import destination
from heatlite.engine.state.address import Address
from heatlite.engine.state.protection import follow_moves
from heatlite.engine.state.tree import Tree
from heatlite.errors import Refused, nearest
from heatlite.store.operation import Takeover, Transfer
from heatlite.store.records import Row
from heatlite.template import document
from heatlite.template.faults import Fault, Location, TemplateError
from heatlite.template.values import NotKnownYet

Moves = Mapping[str, str | Takeover | Transfer]


def parse_moves(text: str, file: str) -> Moves:
    """Parse the text of a moves file. Raises `TemplateError` with every faulty entry."""
    source = document.parse(text, file)
    moves: dict[str, str | Takeover | Transfer] = {}
    faults, taken = [], set[str | Transfer]()
    for path, origin in source.items():
        move = _move(origin)
        location = document.locate(source, Location(file), path)
        if move is None:
            forms = "its old path or to {id: ID}, or to {stack: NAME, path: PATH}"
            faults.append(Fault(location, f"{path!r} must map to {forms}"))
        elif not isinstance(move, Takeover) and move in taken:
            faults.append(Fault(location, f"{path!r} takes what another move takes already"))
        else:
            moves[str(path)] = move
            taken |= set() if isinstance(move, Takeover) else {move}
    if faults:
        raise TemplateError(*faults)
    return moves


def _move(origin: Any) -> str | Takeover | Transfer | None:
    if isinstance(origin, dict) and origin.keys() == {"id", "parts"}:
        object_id, parts = origin["id"], origin["parts"]
        is_valid = isinstance(parts, list) and all(isinstance(x, str) for x in (object_id, *parts))
        return Takeover(object_id, parts=list(parts)) if is_valid else None
    if isinstance(origin, dict) and all(isinstance(value, str) for value in origin.values()):
        if origin.keys() == {"id"}:
            return Takeover(origin["id"])
        if origin.keys() == {"stack", "path"}:
            return Transfer(**origin)
    return origin if isinstance(origin, str) else None


def prepare_moves(context: EvaluationContext) -> None:
    """Fill in the context's `arrivals` and `takeovers` from the operation's moves.

    A move that has been made is skipped, so the same file can be given again.
    """
    tree, record = context.tree, context.operation
    rows = tree.movable() if record.moves or record.takeovers else {}
    created = (row for row in tree.all_rows() if rows and row.created and row.action != "DELETE")
    originals = {(row.stack_id, row.name): row for row in created}
    for path, takeover in record.takeovers.items():
        row = rows.get(Address.parse(path))
        if not row or not row.created or row.external or row.physical_id != takeover.physical_id:
            context.takeovers[Address.parse(path)] = takeover
    context.arrivals |= {arrival.destination: row for row, arrival in tree.transferred.items()}
    for path, origin in record.moves.items():
        if Address.parse(path) not in rows and (row := rows.get(Address.among(origin, rows))):
            # Move the original resource, rather than a replacement of it that failed.
            row = row if row.created else originals.get((row.stack_id, row.name), row)
            context.arrivals[Address.parse(path)] = row


def quote_destinations(planner: Planner) -> bool:
    """Add the quotes that destination paths lack around names with dots, and return whether any did.

    Such paths were typed by a user, or stored by an earlier release.
    """
    record, corrected = planner.context.operation, False
    for moves in list[dict[str, Any]]([record.moves, record.takeovers, record.restores]):
        for path in list(moves):
            if (address := Address.among(path, planner.desired)) != Address.parse(path):
                moves[str(address)], corrected = moves.pop(path), True
    return corrected


def moves_back(context: EvaluationContext, planner: Planner | None = None) -> dict[Address, Row]:
    """Return the rows that an unfinished update has moved, by the address that each came from.

    With a `planner`, return only those that its plan would delete although the template has a
    resource at their old address.
    """
    tree, back = context.tree, dict[Address, Row]()
    leaving = {s.row for s in planner.steps if s.new is None} if planner else set()
    for row in sorted(tree.all_rows(), key=lambda row: row.created_at):
        # A row from another stack has no old address here, and goes on to its new one.
        bound_for = planner and destination(row)
        if (path := str(bound_for) if bound_for else tree.root.moved_from.get(row.id)) is not None:
            step = planner and planner.desired.get(Address.parse(path))
            if not planner or (step and row in leaving and step.node.row.plugin == row.plugin):
                back.setdefault(Address.parse(path), row)
    return {address: row for address, row in back.items() if address not in context.arrivals}


def move_back(context: EvaluationContext, back: Mapping[Address, Row]) -> None:
    """Plan to move those rows to their old addresses, replacing any resource created there since."""
    context.arrivals |= back
    for row in context.tree.all_rows() if back else ():
        original = back.get(_original_address(context.tree, row), row) if row.current else row
        if original is not row and original.created and row.created_at >= original.created_at:
            context.operation.replacing[row.id] = "it took the name of a resource that moves back"


def accept_moves(context: EvaluationContext) -> None:
    """Store where the moving rows came from, and let their protection follow them."""
    tree = context.tree
    own = [
        row
        for row in context.arrivals.values()
        if row not in tree.transferred and not destination(row)
    ]
    tree.root.moved_from |= {row.id: str(_original_address(tree, row)) for row in own}
    follow_moves(tree, context.arrivals)


def _original_address(tree: Tree, row: Row) -> Address:
    """The row's address before any move that a rollback would undo."""
    address = Address()
    for one in tree.lineage(row):
        earlier = tree.root.moved_from.get(one.id)
        address = address.child(one.name) if earlier is None else Address.parse(earlier)
    return address


def check_moves(planner: Planner) -> None:
    """Refuse a move whose origin or destination is a mistake."""
    context, desired = planner.context, planner.desired
    record, tree = context.operation, context.tree
    for address in (*context.arrivals, *context.takeovers):
        if address not in desired and not (record.adopting and not tree.is_new):
            path, known = str(address), nearest(str(address), map(str, desired))
            raise Refused(f"cannot move to {path!r}: the template has no such resource{known}")
    rows = tree.movable() if record.moves else {}
    for path, origin in record.moves.items():
        address, source = Address.parse(path), Address.among(origin, rows)
        if address not in rows and source not in rows and not tree.is_new:
            known = nearest(origin, map(str, rows))
            raise Refused(f"cannot move {origin!r}: there is no such resource{known}")
        # A move that has been made may leave a copy behind until the clean-up.
        is_made = address not in rows or rows[address].id in tree.root.moved_from
        is_open = not is_made and address != source and source in rows and rows[source].current
        if is_open and (source not in desired or str(source) in record.moves):
            raise Refused(f"cannot move {origin!r} to {path!r}: that resource exists already")
    for address, row in context.arrivals.items():
        if (new := desired[address].node.desired) and row.plugin != new.plugin:
            raise Refused(f"cannot move a {row.type} to {str(address)!r}, which is a {new.type}")


def check_takeovers(planner: Planner, cascade: Cascade) -> None:
    """Refuse to take over an object that another resource owns, or that the plan deletes."""
    tree, plugin = planner.context.tree, planner.context.registry.plugin
    leaving = {s.row for s in planner.steps if s.action in REMOVING and s.harm}
    takers: dict[str, str] = {}
    # A key pair and a container may have one name, which is the id of each.
    by_service: dict[tuple[str | None, Any], str] = {}
    for node in (step.node for step in planner.building()):
        assert node.desired is not None
        object_id, kind = node.desired.existing_id, node.desired.kind
        owns, takeover = (
            node.desired.external_id is None,
            planner.context.takeovers.get(node.address),
        )
        if takeover and takeover.parts and not kind.takes_parts:
            raise Refused(
                f"the move to {node.path!r} has parts, but a {node.desired.type} has none"
            )
        for row in tree.with_physical_id(object_id) if isinstance(object_id, str) else ():
            is_other = row is not node.row and not (row.external or row.borrowed)
            # An attachment has its volume's id, so tell the two apart by their types' `loss`.
            is_same_object = is_other and plugin(row.plugin).loss == kind.loss
            if is_same_object and (owns or (row in leaving and not row.kept_in_cloud)):
                path = str(tree.address(row))
                raise Refused(f"{object_id} is the resource {path!r} already: move that")
        is_taken = isinstance(object_id, str) and owns and owns_object(kind)
        if is_taken:
            takers[object_id] = node.path
            if (first := by_service.setdefault((kind.service, object_id), node.path)) != node.path:
                raise Refused(f"{first!r} and {node.path!r} cannot both take {object_id}")
    for held, (root, row) in cascade.holders(takers).items():
        raise Refused(
            f"{takers[str(held)]} cannot take over {held}: it is {cascade.name_of(root, row)}; "
            "move it with {stack: NAME, path: PATH}, or abandon that stack first"
        )


def foreign_markers(planner: Planner) -> Iterator[tuple[Step, str]]:
    """Yield each step that takes over an object with a stack's marker on it, and that stack's name."""
    for step in planner.building():
        node = step.node
        if step.detail is Detail.TAKE_OVER and node.desired and node.desired.external_id is None:
            with contextlib.suppress(NotKnownYet, CloudError):
                objects = node.resource.marked_objects()
                if objects and (marker := Marker.on(objects.show(node.resource.physical_id))):
                    yield step, marker.stack
