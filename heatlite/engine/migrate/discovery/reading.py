"""The first step of `heatlite discover`: asks each resource type to list the project's existing objects.

Each object becomes a `Candidate` for the template. In its properties, a `Ref` stands for the id of
another object, and an `Input` for a value that the user must supply.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from heatlite.plugin.discovery import Found, Input, Inventory, Ref
from heatlite.plugin.failure import describe
from heatlite.plugin.registry import Registry
from heatlite.plugin.resource import Resource
from heatlite.template.faults import InvalidValue

Key = tuple[str | None, str | None, str]


@dataclass(eq=False)
class Candidate:
    """An existing object that may get a resource in the template, and the type that found it."""

    type_name: str
    kind: type[Resource]
    found: Found

    @property
    def id(self) -> str:
        return self.found.ref.id

    @property
    def noun(self) -> str:
        objects = self.found.ref.collection
        return self.found.noun or (objects.noun if objects else self.type_name.rpartition(":")[2])


def key(ref: Ref) -> Key:
    """Return a key that identifies an object, even if a plugin has its own class for its collection."""
    objects = ref.collection
    place = getattr(objects, "path", objects.noun) if objects else None
    return getattr(objects, "service", None), place, ref.id


def by_key(candidates: list[Candidate]) -> dict[Key, Candidate]:
    """Index the candidates by `key`.

    An object that is an attribute of another, as a load balancer's port is, maps to that other.
    """
    index = {key(one.found.ref): one for one in candidates}
    return index | {key(ref): one for one in candidates for ref in one.found.attributes}


def read_project(registry: Registry, inventory: Inventory, failures: list[str]) -> list[Candidate]:
    """Return every object that a discoverable type finds in the project.

    A type whose objects cannot be read is added to `failures`. If two types find one object, the
    `OS::` type gets it.
    """
    candidates, seen = [], set()
    for name in sorted(registry.types.names(), key=lambda name: not name.startswith("OS::")):
        try:
            found = list(_objects_of(registry.types.checked(name), inventory))
        except Exception as error:
            failures.append(f"{name}: {describe(error)}")
            continue
        for one in found:
            if one.ref.collection is None or key(one.ref) not in seen:
                candidates.append(Candidate(name, registry.types[name], one))
                seen.add(key(one.ref))
    return candidates


def _objects_of(kind: type[Resource], inventory: Inventory) -> Iterator[Found]:
    # A subclass has other properties, or stands for the same objects.
    if not vars(kind).get("discoverable"):
        return
    if kind.service and not inventory.cloud.has(kind.service):
        return
    for found in kind.discover(inventory):
        try:
            if not found.left_out:
                kind("discovered", _plain(found.properties), cloud=inventory.cloud)
        except InvalidValue as error:
            found.left_out = f"its type cannot describe it: {error}"
        yield found


def _plain(value: Any) -> Any:
    """Return the value with each `Ref` replaced by its id, and each `Input` by its default."""
    if isinstance(value, Ref | Input):
        return value.id if isinstance(value, Ref) else value.default
    return map_items(_plain, value)


def map_items(convert: Callable[[Any], Any], value: Any) -> Any:
    """Return a list or map with each item converted, or any other value as it is."""
    if isinstance(value, dict):
        return {name: convert(item) for name, item in value.items()}
    return [convert(item) for item in value] if isinstance(value, list) else value
