"""Takes large values out of a record's encrypted fields, so that each is stored once, as a blob.

The fields keep a null in the value's place, and a list of those places under `PLACES`.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

#: Bytes from which a value is stored by itself.
LARGE = 4096
PLACES = "large_values"
#: A longer list or map is not searched for large parts: if it is large, it is stored whole.
_MOST_SEARCHED = 100
#: The keys that lead to a value, and its digest.
Place = tuple[list[Any], str]


class LargeValues:
    """Collects the large values of one commit, by digest, in `values`."""

    def __init__(self, to_json: Callable[[Any], bytes], digest: Callable[[bytes], str]) -> None:
        self.values: dict[str, Any] = {}
        #: By the id of each record that has or had any: the digests of those that it has now.
        self.holds: dict[str, set[str]] = {}
        self._to_json, self._digest = to_json, digest
        self._digests_of_texts: dict[str, str] = {}

    def take_out(self, holder: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of a record's fields without their large values."""
        places: list[Place] = []
        rest = {name: self._without(value, [name], places) for name, value in fields.items()}
        self.holds[holder] = {digest for _, digest in places}
        return rest | {PLACES: places}

    def _without(self, value: Any, path: list[Any], places: list[Place]) -> Any:
        if isinstance(value, str):
            if len(value) < LARGE:
                return value
            if value not in self._digests_of_texts:
                self._digests_of_texts[value] = self._digest(self._to_json(value))
            self.values[self._digests_of_texts[value]] = value
            places.append((path, self._digests_of_texts[value]))
            return None
        if not value or not isinstance(value, dict | list):
            return value
        found = len(places)
        rest = self._parts_without(value, path, places)
        if len(places) > found or len(encoded := self._to_json(value)) < LARGE:
            return rest
        if (digest := self._digest(encoded)) not in self.values:
            # A copy, since the value may be changed before it is written.
            self.values[digest] = json.loads(encoded)
        places.append((path, digest))
        return None

    def _parts_without(self, whole: Any, path: list[Any], places: list[Place]) -> Any:
        if len(whole) > _MOST_SEARCHED:
            return whole
        if isinstance(whole, list):
            return [self._without(item, [*path, at], places) for at, item in enumerate(whole)]
        # JSON spells any other key differently, so no path can lead through it.
        return {
            key: self._without(item, [*path, key], places) if isinstance(key, str) else item
            for key, item in whole.items()
        }


def put_back(fields: dict[str, Any], value_of: Callable[[str], Any]) -> None:
    """Undo `LargeValues.take_out`, given a way to read a value by its digest."""
    for (*above, key), digest in fields.pop(PLACES, ()):
        holder = fields
        for step in above:
            holder = holder[step]
        holder[key] = value_of(digest)
