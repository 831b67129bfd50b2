"""Moves: a resource gets a new path, or takes over an existing object, and nothing is destroyed.

A moves file maps each new path to the old one, or to `{id: ID}`.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from heatlite.engine.planner import Planner
from heatlite.engine.tree import Takeover, Tree
from heatlite.errors import Refused, nearest
from heatlite.template import document
from heatlite.template.faults import Fault, Location, TemplateError

Moves = Mapping[str, str | Takeover]


def parse_moves(text: str, file: str) -> Moves:
    source = document.parse(text, file)
    moves: dict[str, str | Takeover] = {}
    faults = []
    for path, origin in source.items():
        move = _move(origin)
        location = document.locate(source, Location(file), path)
        if move is None:
            faults.append(Fault(location, f"{path!r} must map to its old path or to {{id: ID}}"))
        elif move in moves.values():
            faults.append(Fault(location, f"{path!r} takes what another move takes already"))
        else:
            moves[str(path)] = move
    if faults:
        raise TemplateError(*faults)
    return moves


def _move(origin: Any) -> str | Takeover | None:
    if isinstance(origin, dict) and list(origin) == ["id"] and isinstance(origin["id"], str):
        return Takeover(origin["id"])
    return origin if isinstance(origin, str) else None


def prepare_moves(tree: Tree, moves: Moves) -> None:
    """A move that has been made is skipped, so the same file can be given again."""
    rows = {path: row for path, row in tree.visible() if row.started and row.action != "DELETE"}
    paths_by_id = {
        row.physical_id: path for path, row in rows.items() if row.physical_id and not row.external
    }
    for path, origin in moves.items():
        if isinstance(origin, Takeover):
            holder = paths_by_id.get(origin.physical_id or "", path)
            # An attachment has its volume's id, so the move may have been made all the same.
            if holder != path and (
                path not in rows or rows[path].physical_id != origin.physical_id
            ):
                raise Refused(f"{origin.physical_id} is the resource {holder!r} already: move that")
            tree.takeovers[path] = origin
        elif path in rows:
            if origin in rows and origin != path:
                tree.doubtful_moves[path] = origin
        elif origin in rows:
            tree.arrivals[path] = rows[origin]
        elif not tree.is_new:
            raise Refused(
                f"cannot move {origin!r}: there is no such resource{nearest(origin, rows)}"
            )


def undo_moves(tree: Tree) -> None:
    """Before a rollback, which looks for each resource where it was."""
    rows = dict(tree.visible())
    tree.takeovers.clear()
    tree.arrivals = {
        origin: rows[path]
        for path, origin in tree.root.moved_from.items()
        if path in rows and path != origin
    }


def check_arrivals(tree: Tree, planner: Planner) -> None:
    for path in (*tree.arrivals, *tree.takeovers):
        if path not in planner.reached:
            known = nearest(path, planner.reached)
            raise Refused(f"cannot move to {path!r}: the template has no such resource{known}")
    for path, origin in tree.doubtful_moves.items():
        if origin not in planner.reached or origin in tree.doubtful_moves:
            raise Refused(f"cannot move {origin!r} to {path!r}: that resource exists already")
    for path, row in tree.arrivals.items():
        change = next((change for change in planner.changes if change.path == path), None)
        if change is not None and row.plugin != planner.reached[path]:
            raise Refused(f"cannot move a {row.type} to {path!r}, which is a {change.type}")


def suggest_moves(planner: Planner) -> Iterator[str]:
    """Where something that holds data is deleted and one like it created, it was likely renamed."""
    unclaimed = dict(planner.new)
    for old_path, row in planner.erased.items():
        alike = [path for path, node in unclaimed.items() if node.row.plugin == row.plugin]
        if alike:
            new_path = max(
                alike, key=lambda path: _likeness(row.name, row.properties, unclaimed[path])
            )
            del unclaimed[new_path]
            yield (
                f"{old_path} would be erased and {new_path} created; if they are the same thing, "
                f"keep it with --moves FILE, holding the line `{new_path}: {old_path}`"
            )


def _likeness(name: str, properties: dict[str, Any], node: Any) -> tuple[int, bool]:
    given = node.wanted.properties.given()
    return sum(given.get(key) == value for key, value in properties.items()), node.name == name
