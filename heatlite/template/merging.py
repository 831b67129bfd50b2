"""Merges the values that several environment files give one parameter: `parameter_merge_strategies`.

As in Heat, the file that first sets a parameter fixes its strategy.
"""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from heatlite.errors import nearest
from heatlite.scheduler.sharing import yielding
from heatlite.template.document import Map, locate
from heatlite.template.faults import Fault, InvalidValue, Location

_STRATEGIES = ("overwrite", "merge", "deep_merge")


class Merger:
    """Merges the values that several environment files give to each parameter.

    A parameter that is not in `types` is merged by the shape of its values.
    """

    def __init__(self, types: Mapping[str, str], faults: list[Fault]) -> None:
        self.values: dict[str, dict[str, Any]] = {"parameters": {}, "parameter_defaults": {}}
        self.locations: dict[tuple[str, str], Location] = {}
        self._types = types
        self._faults = faults
        self._strategies: dict[str, str] = {}

    def add(self, sections: Mapping[str, Map], file: str) -> None:
        source = sections.get("parameter_merge_strategies")
        stated = dict(source or {})
        for key, strategy in list(stated.items()):
            if strategy not in _STRATEGIES:
                cause = f"a merge strategy is one of {', '.join(_STRATEGIES)}, not {strategy!r}"
                at = locate(source, Location(file), key)
                self._faults.append(Fault(at, cause + nearest(strategy, _STRATEGIES), warning=True))
                del stated[key]
        for section in self.values:
            for key, value in yielding(sections.get(section, {}).items()):
                at = locate(sections[section], Location(file), key)
                try:
                    self._set(section, key, value, stated, at)
                except InvalidValue as error:
                    self._faults.append(Fault(at, f"parameter {key!r}: {error}"))

    def _set(
        self, section: str, key: str, value: Any, stated: Mapping[str, str], at: Location
    ) -> None:
        values = self.values[section]
        if value is None:
            values.setdefault(key, None)
            self.locations.setdefault((section, key), at)
            return
        wanted = stated.get(key, stated.get("default", "overwrite"))
        strategy = self._strategies.setdefault(key, wanted)
        if strategy != wanted and (key in stated or "default" in stated):
            cause = f"the file that first set it fixed its merge strategy as {strategy}"
            if key in stated:
                raise InvalidValue(f"{cause}, not {wanted}")
            self._faults.append(Fault(at, f"parameter {key!r}: {cause}", warning=True))
        if strategy != "overwrite" and values.get(key) is not None:
            value = _merge(values[key], value, self._types.get(key), strategy == "deep_merge")
        values[key], self.locations[section, key] = value, at


def _merge(earlier: Any, later: Any, kind: str | None, deep: bool) -> Any:
    if kind in ("number", "boolean"):
        raise InvalidValue(f"a {kind} cannot be merged; give it the strategy overwrite")
    earlier, later = _parsed(earlier, kind), _parsed(later, kind)
    return _join(earlier, later, deep)


def _parsed(value: Any, kind: str | None) -> Any:
    if isinstance(value, str) and kind == "comma_delimited_list":
        return value.split(",") if value else []
    if isinstance(value, str) and kind == "json":
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value or "{}")
    return value


def _join(earlier: Any, later: Any, deep: bool) -> Any:
    if not earlier or not isinstance(later, dict | list | str):
        return later
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {
            key: _join(earlier.get(key), value, deep) if deep else value
            for key, value in later.items()
            if value is not None
        }
    if isinstance(earlier, list) and isinstance(later, list):
        return [*earlier, *later]
    if isinstance(earlier, str) and isinstance(later, str):
        return earlier + later
    raise InvalidValue("it cannot be merged with an earlier value of another kind")
