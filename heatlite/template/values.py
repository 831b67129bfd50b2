"""Resolved values: plain JSON data, in which parts may be unknown until the stack is built."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from heatlite.scheduler.sharing import maybe_yield, yielding

KIND_NAMES: dict[type, str] = {dict: "a map", list: "a list", str: "a string"}
#: The bytes that an item takes in memory, roughly, besides its text.
ITEM_SIZE = 64
_LONGEST_SHOWN = 80
_ITEMS_AT_ONCE = 5000


class NotKnownYet(Exception):
    """Raised when code uses the content of an `Unknown`. The caller puts that work off until later."""


class Unknown:
    """A value that will be known only once the stack is built, such as a new server's id.

    It equals no other value, and using its content raises `NotKnownYet`. If it is the result of
    `get_resource`, `reference_to` is that resource's name.
    """

    def __init__(self, reference_to: str | None = None) -> None:
        self.reference_to = reference_to

    def _look_into(self, *args: object) -> NoReturn:
        raise NotKnownYet

    __bool__ = __len__ = __iter__ = __index__ = __float__ = __getitem__ = _look_into
    __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = __mul__ = __rmul__ = _look_into

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else NotKnownYet

    def __repr__(self) -> str:
        return "(known after apply)"


def leaves(value: Any) -> Iterator[Any]:
    """Yield each part of a value that is neither a map nor a list."""
    if isinstance(value, dict):
        for item in value.values():
            yield from leaves(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def is_known(value: Any) -> bool:
    return not any(isinstance(leaf, Unknown) for leaf in leaves(value))


def plain(value: Any) -> Any:
    """A copy in which maps and lists no longer remember the lines that they were read from."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if len(value) <= _ITEMS_AT_ONCE:
        return [plain(item) for item in value]
    return [plain(item) for item in yielding(value)]


def describe(value: Any) -> str:
    """Write a value for a message, whole or not at all, since a part of a secret could not be
    masked."""
    if isinstance(value, dict | list):
        return "a map" if isinstance(value, dict) else "a list"
    if isinstance(value, str) and len(value) > _LONGEST_SHOWN:
        return f"a string of {len(value)} characters"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return repr(value) if isinstance(value, str | int | float | Unknown) else "a function"


def measure(value: Any, enough: float) -> tuple[int, int]:
    """The size and the depth of nesting. Measuring ends once the size is more than `enough`.
    For a large value, other green threads run meanwhile."""
    size, depth, level = ITEM_SIZE, 0, [value]
    while level:
        below: list[Any] = []
        for count, item in enumerate(level, 1):
            if not count % _ITEMS_AT_ONCE:
                maybe_yield()
            if isinstance(item, str):
                size += len(item)
            elif isinstance(item, dict):
                size += ITEM_SIZE * len(item) + sum(map(len, map(str, item)))
                below += item.values()
            elif isinstance(item, list):
                size += ITEM_SIZE * len(item)
                below += item
            if size > enough:
                return size, depth
        depth, level = depth + bool(below), below
    return size, depth


def count_json_values(text: str, enough: int) -> int:
    """Estimate how many values JSON text holds, without parsing it.

    The estimate is exact enough to compare with `enough`, if an empty map or list counts twice.
    """

    def count(part: str) -> int:
        return 1 + sum(map(part.count, ",[{"))

    if (at_most := count(text)) <= enough:
        return at_most
    unescaped = text.replace("\\\\", "").replace('\\"', "")
    # A value brings at most two strings: its key, and itself.
    if (at_least := unescaped.count('"') // 4) > enough:
        return at_least
    return count("".join(unescaped.split('"')[::2]))


def same(one: Any, other: Any) -> bool:
    """Equality as JSON sees it: `1`, `1.0` and `true` all differ."""
    if isinstance(one, dict) and isinstance(other, dict):
        one, other = ({str(key): item for key, item in side.items()} for side in (one, other))
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return repr(one) == repr(other)
    return type(one) is type(other) and not isinstance(one, Unknown) and bool(one == other)


def select(value: Any, path: Sequence[Any]) -> Any:
    """Follow keys and indices into an attribute; null where the path leads nowhere."""
    for key in path:
        if isinstance(value, Unknown) or isinstance(key, Unknown):
            return Unknown()
        if not isinstance(value, dict | list | str):
            return None
        try:
            value = value[key]
        except (KeyError, IndexError, TypeError):
            return None
    return value
