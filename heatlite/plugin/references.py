"""Resolves properties that refer to other cloud objects, such as a port's `network`.

Such a property holds a name, an id, or a value that is not known yet. The id behind each name is
stored with the resource. While that object exists, the name goes on meaning it, even if another
object gets the name later.
"""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import CloudError
from heatlite.plugin.host import Host
from heatlite.template.schema import Property
from heatlite.template.values import NotKnownYet, Unknown, is_known, leaves

_NAMED = "named_ids"


class Hosted(Protocol):
    """The parts of a `Resource` that this module uses."""

    @property
    def host(self) -> Host[Any]: ...


class Reference(NamedTuple):
    """One name or id in a resource's properties, and the property that declares `refers`."""

    path: tuple[str | int, ...]
    value: str
    declared: Property


def is_set(value: Any) -> bool:
    """Like `bool`, but true for a reference to a resource that is yet to be made."""
    return bool(isinstance(value, Unknown) and value.reference_to) or bool(value)


def first_set(*values: Any) -> Any:
    """The first of the values that `is_set`, or None."""
    return next(filter(is_set, values), None)


def names_in(value: Any) -> Iterator[str]:
    """Yield every non-empty string in a value, at any depth."""
    return (one for one in leaves(value) if isinstance(one, str) and one)


def find_id(resource: Hosted, objects: Collection | type[Collection], name_or_id: str) -> str:
    """Return the id that a name or id stands for in this resource, and remember it.

    Raises `NotFound`, and in a plan `NotKnownYet`.
    """
    if not is_known(name_or_id):
        raise NotKnownYet
    host = resource.host
    objects = objects if isinstance(objects, Collection) else host.cloud.collection(objects)
    noted = _noted(host, objects, name_or_id)
    try:
        found = str(objects.find(name_or_id)["id"])
    except CloudError as error:
        if error.transient or not (noted and objects.get(noted)):
            raise
        return noted
    if noted and noted != found and objects.get(noted):
        return noted
    _note(host, objects, name_or_id, found)
    return found


def known_ids(resource: Hosted, *values: Any) -> list[str]:
    """Return the ids in these values or lists, skipping unset and unknown ones.

    A name is replaced by the id that `find_id` has recorded for it, if any. Makes no cloud call.
    """
    named = resource.host.notes.get(_NAMED, {})
    found = (one for value in names_in(values) for one in named.get(value, {"": value}).values())
    return list(dict.fromkeys(found))


def forget_names(resource: Hosted, before: Any, after: Any) -> None:
    """Forget the ids recorded for names that a change introduces, so that they are looked up anew.

    A rollback still returns to the objects that those names stood for before.
    """
    if (named := resource.host.notes.get(_NAMED)) and not resource.host.going_back:
        for name in set(names_in(after)).difference(names_in(before)):
            named.pop(name, None)


def references(
    declared: Mapping[str, Property], values: Any, path: tuple[str | int, ...] = ()
) -> Iterator[Reference]:
    """Every name or id in `values`, however deep, that is set and known."""
    for name, one in declared.items() if isinstance(values, dict) else ():
        schema = (one.items or one).schema
        if name in values and (one.refers or schema):
            value, at = values[name], (*path, name)
            is_list = isinstance(value, list)
            for index, item in enumerate(value if is_list else [value]):
                where = (*at, index) if is_list else at
                if schema:
                    yield from references(schema.declared(), item, where)
                elif isinstance(item, str) and item:
                    yield Reference(where, item, one)


def normalise_references(
    resource: Hosted,
    declared: Mapping[str, Property],
    before: dict[str, Any],
    after: Any,
    in_use: Callable[[Reference], str | None],
) -> dict[str, Any]:
    """Return `before`, with each name or id written as `after` writes the same object.

    Changing a name into its id then counts as no change. `in_use` asks the cloud what an old name
    stands for, if its id was never stored.
    """
    forget_names(resource, before, after)
    wanted, result = list(references(declared, after)), before
    for old in references(declared, before):
        candidates = [new for new in wanted if new.declared is old.declared]
        if not candidates or any(
            (new.path, new.value) == (old.path, old.value) for new in candidates
        ):
            continue
        # Try the new reference in the same place first, then one that is spelt the same.
        candidates.sort(key=lambda new: (new.path != old.path, new.value != old.value))
        for new in candidates:
            if new.value == old.value or _is_same_object(resource.host, old, new.value, in_use):
                part = result = copy.deepcopy(before) if result is before else result
                for key in old.path[:-1]:
                    part = part[key]  # type: ignore[index]
                part[old.path[-1]] = new.value  # type: ignore[index]
                break
    return result


def _is_same_object(
    host: Host[Any], old: Reference, other: str, in_use: Callable[[Reference], str | None]
) -> bool:
    objects = host.cloud.collection(old.declared.refers)
    with contextlib.suppress(_Missing):
        own_id = _noted(host, objects, old.value) or _id_of(objects, in_use(old) or old.value)
        if own_id == other or own_id == (_noted(host, objects, other) or _id_of(objects, other)):
            _note(host, objects, other, own_id)
            return True
    return False


class _Missing(Exception):
    """Raised when a name matches no object, or several."""


def _id_of(objects: Collection, name_or_id: str) -> str:
    try:
        return str(objects.find(name_or_id, may_invent=False)["id"])
    except CloudError as error:
        raise error if error.transient else _Missing from None


def _noted(host: Host[Any], objects: Collection, name: str) -> str | None:
    return host.notes.get(_NAMED, {}).get(name, {}).get(objects.noun)


def _note(host: Host[Any], objects: Collection, name: str, object_id: str) -> None:
    # The note is committed with the action that needed the id.
    if name != object_id:
        host.notes.setdefault(_NAMED, {}).setdefault(name, {})[objects.noun] = object_id
