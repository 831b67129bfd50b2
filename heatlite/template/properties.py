"""Checks resolved property values against a schema, converting them where Heat does."""

import functools
from collections.abc import Callable
from typing import Any, cast

from heatlite.errors import nearest
from heatlite.template.faults import Fault, Location
from heatlite.template.schema import Check, Property, Schema
from heatlite.template.secrets import SecretProperty
from heatlite.template.values import Unknown, describe, is_known
from heatlite.template.versions import VERSIONS

Path = tuple[str | int, ...]


class CheckedProperties:
    """The result of checking a resource's properties against a schema.

    It has the converted `values`, all the `faults`, and in `checks` the custom constraints that are
    left to run. A faulty value becomes unknown, so that it causes no second fault.
    """

    def __init__(self, schema: type[Schema], given: Any, locate: Callable[..., Location]) -> None:
        self.faults: list[Fault] = []
        self.checks: list[Check] = []
        self.secrets: list[Any] = []
        self._locate = locate
        if isinstance(given, Unknown):
            given = {name: Unknown() for name in schema.declared()}
        elif not isinstance(given, dict):
            if given is not None:
                self._fault((), "properties must be a map")
            given = {}
        self.values = self._map(schema, given, ())

    def _map(self, schema: type[Schema], given: dict[str, Any], path: Path) -> dict[str, Any]:
        declared = schema.declared()
        values = {}
        for name, value in given.items():
            at = (*path, name)
            if name in declared:
                if value is not None or declared[name].required or declared[name].keep_null:
                    values[name] = self._value(declared[name], value, at)
            elif schema.open:
                values[name] = value
            else:
                self._fault(at, f"unknown property {_dotted(at)}{nearest(name, declared)}")
        renamed, required = _renamed_and_required(cast(type, schema))
        for former in renamed:
            if former.name in values:
                self._succeed(values, former, path)
        for name in required:
            if name not in values:
                self._fault(path, f"{_subject((*path, name))} is required")
                values[name] = Unknown()
        return values

    def _succeed(self, values: dict[str, Any], former: Property, path: Path) -> None:
        """Move the value of a property's former name to its present name."""
        name, value = str(former.successor), values.pop(former.name)
        if not values.get(name):
            values[name] = value
        elif value and is_known([value, values[name]]):
            cause = f"give {_dotted((*path, name))} or its former name {former.name!r}, not both"
            self._fault((*path, former.name), cause)

    def _value(self, declared: Property, value: Any, path: Path) -> Any:
        if isinstance(value, Unknown):
            return value
        if declared.secret:
            self.secrets.append(SecretProperty({declared.name: value}))
        if declared.unsupported and value != declared.default:
            return self._fault(path, f"{_subject(path)} is not supported: {declared.unsupported}")
        if declared.deprecated:
            cause = f"{_subject(path)} is deprecated: {declared.deprecated}"
            self._fault(path, cause, warning=True)
        try:
            value = (
                empty(declared.kind) if value is None else convert_property(declared.kind, value)
            )
        except ValueError as error:
            cause = f"{_subject(path)} {error}, not {describe(value)}{_meant(value)}"
            return self._fault(path, cause, kind=f"no {declared.kind}", value=describe(value))
        if declared.schema is not None:
            value = self._map(declared.schema, value, path)
        elif declared.items is not None:
            value = [self._value(declared.items, v, (*path, n)) for n, v in enumerate(value)]
        constraint = declared.constraint or (declared.checked and declared.refers)
        if (declared.rules or constraint) and is_known(value):
            for rule in declared.rules:
                if violation := rule.violation(value):
                    cause = f"{_subject(path)} {violation}, not {describe(value)}"
                    return self._fault(path, cause)
            if constraint:
                location = self._locate(*path)
                self.checks.append(Check(constraint, value, str(path[0]), location))
        return value

    def _fault(self, path: Path, cause: str, warning: bool = False, **facts: str) -> Unknown:
        self.faults.append(Fault(self._locate(*path), cause, warning, facts))
        return Unknown()


@functools.cache
def _renamed_and_required(schema: Any) -> tuple[list[Property], list[str]]:
    declared = schema.declared().values()
    return [one for one in declared if one.successor], [x.name for x in declared if x.required]


def _meant(value: Any) -> str:
    """If the value looks like a misspelt function, a map with one key, suggest the function's name."""
    if not isinstance(value, dict) or len(value) != 1:
        return ""
    (key,), functions = value, {name for version in VERSIONS for name in version.functions}
    return "" if key in functions else nearest(key, functions)


def _subject(path: Path) -> str:
    return f"property {_dotted(path)}"


def _dotted(path: Path) -> str:
    return repr("".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)[1:])


def convert_property(kind: str, value: Any) -> Any:
    """Convert a value to a property's kind. Raises `ValueError`, which says what it must be."""
    try:
        return _CONVERSIONS[kind](value)
    except (TypeError, ValueError, OverflowError):
        # Heat converts no fraction, which is as well: YAML reads 3.10 as 3.1.
        quoted = " in quotes" if kind == "string" and isinstance(value, float) else ""
        raise ValueError(f"must be {'an' if kind == 'integer' else 'a'} {kind}{quoted}") from None


def empty(kind: str) -> Any:
    """Return the empty value of a kind, which Heat uses for a null where a value is needed."""
    values = {"string": "", "integer": 0, "number": 0, "boolean": False, "list": [], "map": {}}
    return values.get(kind)


def _string(value: Any) -> str:
    if not isinstance(value, str | int):
        raise TypeError
    return str(value)


def _number(value: Any) -> float:
    if isinstance(value, int | float):
        return value
    try:
        return int(value)
    except ValueError:
        return float(value)


def _boolean(value: Any) -> bool:
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    return bool(_exactly(bool)(value))


def _exactly(kind: type) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if not isinstance(value, kind):
            raise TypeError
        return value

    return check


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "string": _string,
    "integer": int,
    "number": _number,
    "boolean": _boolean,
    "list": _exactly(list),
    "map": _exactly(dict),
    "any": lambda value: value,
}
