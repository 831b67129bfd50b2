"""Decides which of a project's existing objects get a resource in the template that `heatlite
discover` writes.

It applies the user's name pattern, and keeps parts with their parents, as a subnet with its
network.
"""

import fnmatch
from collections.abc import Iterator

from heatlite.engine.migrate.discovery.reading import Candidate, by_key, key
from heatlite.errors import Refused


def choose(
    candidates: list[Candidate], match: str | None
) -> tuple[list[Candidate], list[Candidate]]:
    """Split the objects that `match` selects into those that get a resource and those left out.

    An object is also left out if it is a part of one that is left out.
    """
    index = by_key(candidates)
    parents = {
        one: [index[key(ref)] for ref in one.found.goes_with if key(ref) in index]
        for one in candidates
    }
    while orphans := list(_orphans(parents)):
        for part, parent in orphans:
            part.found.left_out = f"it goes with {parent.noun} {parent.found.name or parent.id}"
    asked = candidates if match is None else _matching(parents, match)
    return [x for x in asked if not x.found.left_out], [x for x in asked if x.found.left_out]


def _orphans(parents: dict[Candidate, list[Candidate]]) -> Iterator[tuple[Candidate, Candidate]]:
    for part, its_parents in parents.items():
        for parent in its_parents:
            if parent.found.left_out and not (parent.found.well_known_name or part.found.left_out):
                yield part, parent


def _matching(parents: dict[Candidate, list[Candidate]], pattern: str) -> list[Candidate]:
    """Return the objects whose names match, with their parts and the links between them."""
    taken = {one for one in parents if fnmatch.fnmatchcase(one.found.name, pattern)}
    if not taken:
        raise Refused(f"no object of the project has a name that matches {pattern!r}")
    while more := {x for x, its in parents.items() if its and taken.issuperset(its)} - taken:
        taken |= more
    return [one for one in parents if one in taken]
