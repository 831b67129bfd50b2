"""Names and sorts the resources and parameters of the template that `heatlite discover` writes.

A `Candidate` is an existing cloud object. Its resource is named after it, in lower case with
underscores.
"""

import collections
import itertools
import re
from collections.abc import Container

from heatlite.engine.migrate.discovery.reading import Candidate, Key, key

_LONGEST_NAME = 60
#: The suffix of a physical name that heatlite has generated.
_GENERATED_END = re.compile(r"-[0-9a-f]{12}\b")
_FIRST_SERVICES = ("network", "compute", "block-storage")


def resource_names(
    chosen: list[Candidate], everything: dict[Key, Candidate]
) -> dict[Candidate, str]:
    """Return a unique resource name for each object.

    It is the object's own name, then its kind if another kind has that name too, then a number.
    """

    def stem(one: Candidate) -> str:
        parents = (everything.get(key(ref)) for ref in one.found.goes_with)
        own = identifier(_GENERATED_END.sub("", one.found.name))
        return own or "_".join(dict.fromkeys(stem(x) for x in parents if x))

    stems, types = {one: stem(one) for one in chosen}, collections.defaultdict(set)
    for one in chosen:
        if identifier(one.found.name):
            types[stems[one]].add(one.type_name)
    names: dict[str, Candidate] = {}
    wanted = {}
    for one, text in stems.items():
        is_enough = one.found.name and types[text] == {one.type_name}
        wanted[one] = text if is_enough else with_noun(text, one.noun)
    reserved = set(wanted.values())
    for one in sorted(chosen, key=lambda one: (wanted[one], one.id)):
        name = wanted[one]
        names[unused(name, names, reserved) if name in names else name] = one
    return {one: name for name, one in names.items()}


def in_order(names: dict[Candidate, str], needs: dict[Candidate, set[str]]) -> list[Candidate]:
    """Sort the objects by type, each type after the types that it `needs`, and then by name."""
    by_type = collections.defaultdict(list)
    type_needs: dict[str, set[str]] = collections.defaultdict(set)
    for one in sorted(names, key=lambda one: re.sub(r"\d+", lambda n: n[0].zfill(12), names[one])):
        by_type[one.type_name].append(one)
        type_needs[one.type_name] |= needs[one]
    types: list[str] = []

    def add(name: str, path: tuple[str, ...]) -> None:
        if name not in types and name not in path:
            for needed in sorted(type_needs[name], key=place):
                add(needed, (*path, name))
            types.append(name)

    def place(name: str) -> tuple[int, int, str]:
        service = by_type[name][0].kind.service
        users = sum(name in needed for needed in type_needs.values())
        return [*_FIRST_SERVICES, service].index(service), -users, name

    for name in sorted(by_type, key=place):
        add(name, ())
    return [one for name in types for one in by_type[name]]


def with_noun(stem: str, noun: str) -> str:
    stem, noun = identifier(stem), identifier(noun)
    return stem if f"_{stem}".endswith(f"_{noun}") else f"{stem}_{noun}".lstrip("_")


def identifier(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.lower()))[:_LONGEST_NAME].rstrip("_")


def unused(name: str, *taken: Container[str]) -> str:
    names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(one for one in names if not any(one in some for some in taken))
