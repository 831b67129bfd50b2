"""Template parameters: their types, and the conversion and checking of a value given for one."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from heatlite.template import bounds
from heatlite.template.faults import InvalidValue, Location
from heatlite.template.limits import Limits
from heatlite.template.properties import convert_property
from heatlite.template.rules import Pattern, Rule
from heatlite.template.values import Unknown, count_json_values, describe, is_known, measure, plain

LIST = "comma_delimited_list"
#: The kind of property that a parameter is, when its template is used as a type.
KINDS = {"string": "string", "number": "number", "boolean": "boolean", LIST: "list", "json": "map"}
_TRUE = ("true", "t", "yes", "y", "on", "1")
_FALSE = ("false", "f", "no", "n", "off", "0")


class Restriction(NamedTuple):
    """A parameter's constraint: a rule or a custom constraint's name, with its description."""

    rule: Rule | str
    description: str | None
    location: Location


@dataclass(frozen=True)
class Parameter:
    """The declaration of a parameter.

    `type` is as in HOT, or empty if it is faulty. `default` is converted, or unknown if it is
    faulty. `source` is the declaration as it was written.
    """

    name: str
    type: str
    location: Location
    default: Any = None
    has_default: bool = False
    hidden: bool = False
    immutable: bool = False
    restrictions: tuple[Restriction, ...] = ()
    label: str | None = None
    description: str | None = None
    tags: tuple[Any, ...] = ()
    source: Any = None

    def accept(self, given: Any, limits: Limits, *, as_property: bool = False) -> Any:
        """The converted value. Raises `InvalidValue`, whose text never shows a hidden one."""
        if not self.type:
            return Unknown()
        shown = "" if self.hidden else f", not {describe(given)}"
        if isinstance(given, str) and self.type in ("json", LIST):
            is_json, most = self.type == "json", limits.max_file_values
            count = count_json_values(given, most) if is_json else given.count(",") + 1
            what = f"the number of values in the parameter {self.name!r}"
            limits.enforce("max_file_values", count, what, self.location)
        try:
            value = convert(self.type, _passed_down(self.type, given) if as_property else given)
        except ValueError as error:
            raise InvalidValue(f"{error}{shown}") from None
        depth = measure(value, limits.max_value_size)[1]
        limits.enforce("max_nesting", depth, "the nesting of a value", self.location)
        if self.restrictions and is_known(value):
            broken = [self._violation(one, value, limits) for one in self.restrictions]
            if any(broken):
                causes = " and ".join(filter(None, broken))
                raise InvalidValue(causes if self.hidden else f"{causes}; it is {describe(given)}")
        return value

    def _violation(self, restriction: Restriction, value: Any, limits: Limits) -> str | None:
        rule, description, at = restriction
        if isinstance(rule, str):
            return None
        if not isinstance(rule, Pattern):
            violation = rule.violation(value)
        else:
            try:
                with bounds.within(limits.max_expression_seconds):
                    violation = rule.violation(value)
            except bounds.OutOfTime:
                raise limits.exceeded("max_expression_seconds", "a pattern's time", at) from None
        return f"{violation} ({description.strip()})" if violation and description else violation


def convert(type_name: str, value: Any) -> Any:
    """`value` as a parameter of that HOT type would have it. Raises `ValueError`, which says what
    the value must be and does not repeat it. What is unknown stays so."""
    if type_name not in _CONVERSIONS:
        raise ValueError(f"there is no parameter type {type_name!r}")
    return value if isinstance(value, Unknown) else _CONVERSIONS[type_name](value)


def _text(value: Any) -> Any:
    if isinstance(value, Unknown):
        return value
    return str(value) if is_known(value) else Unknown()


def _boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUE + _FALSE:
        raise ValueError("must be true or false")
    return word in _TRUE


def _list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [_text(item) for item in value]
    if not isinstance(value, str):
        raise ValueError("must be a list or a comma-delimited string")
    return value.split(",") if value else []


def _json(value: Any) -> Any:
    if not isinstance(value, str) or not value:
        return plain(value)
    try:
        return json.loads(value)
    except json.JSONDecodeError as error:
        raise ValueError(f"must be JSON ({error.msg} at character {error.pos + 1})") from None
    except (ValueError, RecursionError):
        raise ValueError("must be JSON of a size that can be read") from None


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "string": _text,
    "number": lambda value: convert_property("number", value),
    "boolean": _boolean,
    LIST: _list,
    "json": _json,
}


def _passed_down(type_name: str, value: Any) -> Any:
    """Convert a property into the value that a nested stack's parameter gets.

    Heat sends a list as comma-delimited text, so an item with a comma becomes two, and maps take
    the form that `Fn::MemberListToMap` reads.
    """
    if isinstance(value, Unknown):
        return value
    if type_name == "json" and isinstance(value, str | list):
        return value
    if type_name != LIST:
        return convert_property(KINDS[type_name], value)
    if not isinstance(value, list):
        return value
    if any(isinstance(item, dict) for item in value) and not is_known(value):
        return Unknown()
    items: list[Any] = []
    for place, item in enumerate(value):
        if isinstance(item, dict):
            items += [f".member.{place}.{key}={part}" for key, part in item.items()]
        else:
            items.append("" if item is None else _text(item))
    if is_known(items):
        return ",".join(items)
    return [part for i in items for part in (i.split(",") if isinstance(i, str) else [i])]
