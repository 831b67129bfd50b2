"""Settles which of a project's objects get a resource."""

import fnmatch
from collections.abc import Iterator

from heatlite.engine.migrate.discovery.reading import Candidate, by_key, key
from heatlite.errors import Refused


def choose(
    candidates: list[Candidate], match: str | None
) -> tuple[list[Candidate], list[Candidate]]:
    """The objects that are asked for: those that get a resource, and those that are left out."""
    index = by_key(candidates)
    wholes = {
        one: [index[key(ref)] for ref in one.found.goes_with if key(ref) in index]
        for one in candidates
    }
    while orphans := list(_orphans(wholes)):
        for part, whole in orphans:
            part.found.left_out = f"it goes with {whole.noun} {whole.found.name or whole.id}"
    asked = candidates if match is None else _matching(wholes, match)
    return [x for x in asked if not x.found.left_out], [x for x in asked if x.found.left_out]


def _orphans(wholes: dict[Candidate, list[Candidate]]) -> Iterator[tuple[Candidate, Candidate]]:
    for part, its_wholes in wholes.items():
        for whole in its_wholes:
            if whole.found.left_out and not (whole.found.known_as or part.found.left_out):
                yield part, whole


def _matching(wholes: dict[Candidate, list[Candidate]], pattern: str) -> list[Candidate]:
    """Those whose names match, with their parts and what joins them."""
    taken = {one for one in wholes if fnmatch.fnmatchcase(one.found.name, pattern)}
    if not taken:
        raise Refused(f"no object of the project has a name that matches {pattern!r}")
    while more := {x for x, its in wholes.items() if its and taken.issuperset(its)} - taken:
        taken |= more
    return [one for one in wholes if one in taken]
