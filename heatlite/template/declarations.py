"""Parses a template's `parameters` and `parameter_groups` sections, in HOT or CloudFormation syntax.

Each parameter comes as a `Part`: a map from the template, with methods that read its keys. Mistakes
are added to `part.faults` and not raised, so that all are reported together.
"""

import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any

from heatlite.errors import nearest
from heatlite.template.document import locate
from heatlite.template.faults import Fault, InvalidValue, Location
from heatlite.template.functions.base import expect, only_keys
from heatlite.template.functions.references import missing
from heatlite.template.limits import Limits
from heatlite.template.outline import Part
from heatlite.template.parameters import KINDS, LIST, Parameter, Restriction, convert
from heatlite.template.rules import Choices, Length, Modulo, Pattern, Range, Rule
from heatlite.template.values import Unknown, describe

_CFN_TYPES = {name.title().replace("_", ""): name for name in KINDS}
_HOT_KEYS = ("type", "description", "default", "constraints", "hidden", "label", "immutable")
_CFN_KEYS = (
    *("type", "description", "default", "hidden", "label", "constraint_description"),
    *("allowed_values", "allowed_pattern", "min_length", "max_length", "min_value", "max_value"),
)


def read_parameter(name: str, part: Part, limits: Limits) -> Parameter:
    """Return a parameter's declaration, with its constraints parsed and its default checked against them."""
    if part.version.is_hot:
        part.allow((*_HOT_KEYS, "schema"), {"tags": "2018-03-02"})
        written, hidden = _hot_constraints(part), bool(part.get("hidden"))
    else:
        part.allow(_CFN_KEYS)
        written, hidden = _cfn_constraints(part), str(part.get("hidden")).lower() == "true"
    type_name = _type(part)
    restrictions = []
    for kind, arguments, description, at in written:
        read, types = _CONSTRAINTS[kind]
        try:
            if type_name and type_name not in types:
                raise InvalidValue(f"it does not apply to a {type_name}")
            words = None if description is None else str(description)
            restrictions.append(Restriction(read(arguments, type_name or "string"), words, at))
        except InvalidValue as error:
            part.faults.append(Fault(at, f"the {kind} constraint of {part.title}: {error}"))
    tags = part.get("tags", list, nullable=True)
    parameter = Parameter(
        name,
        type_name,
        part.location,
        hidden=hidden,
        immutable=bool(part.get("immutable")),
        restrictions=tuple(restrictions),
        label=part.get("label"),
        description=part.get("description"),
        tags=tuple(tags or ()),
        source=part.source,
    )
    if part.get("default") is None:
        return parameter
    try:
        default = parameter.accept(part.get("default"), limits)
    except InvalidValue as error:
        part.fault(f"the default of {part.title} {error}", "default")
        default = Unknown()
    return dataclasses.replace(parameter, default=default, has_default=True)


def _type(part: Part) -> str:
    part.require("type")
    types = {name: name for name in KINDS} if part.version.is_hot else _CFN_TYPES
    name = part.get("type", str)
    if name is not None and name not in types:
        hint = nearest(name, types) or f"; the types are {', '.join(types)}"
        part.fault(f"{part.title} has the unknown type {name!r}{hint}", "type")
    return types.get(name, "")


_Written = Iterator[tuple[str, Any, Any, Location]]


def _hot_constraints(part: Part) -> _Written:
    for place, source in enumerate(part.get("constraints", list, nullable=True) or ()):
        entry = part.inner(source, f"a constraint of {part.title}", part.at("constraints", place))
        usable = [k for k in _CONSTRAINTS if k != "modulo" or part.version.since("2017-02-24")]
        kinds = [kind for kind in usable if kind in entry]
        entry.allow(("description", *usable), {"modulo": "2017-02-24"})
        # Heat takes the first kind that it finds, and overlooks the rest.
        for other in kinds[1:]:
            cause = f"{other!r} is ignored beside {kinds[0]!r}; make it a constraint of its own"
            entry.fault(cause, other, warning=True)
        if kinds:
            yield kinds[0], entry.get(kinds[0]), entry.get("description"), entry.at(kinds[0])
        elif entry.source.keys() <= {"description"}:
            entry.fault(f"{entry.title} must have one of {', '.join(usable)}")


def _cfn_constraints(part: Part) -> _Written:
    description = part.get("constraint_description")
    for kind, noun in (("range", "value"), ("length", "length")):
        ends = {end: part.get(f"{end}_{noun}") for end in ("min", "max") if f"{end}_{noun}" in part}
        if ends:
            yield kind, ends, description, part.at(f"{next(iter(ends))}_{noun}")
    for kind in ("allowed_values", "allowed_pattern"):
        if kind in part:
            yield kind, part.get(kind), description, part.at(kind)


def _numbers(arguments: Any, *keys: str) -> list[Any]:
    only_keys(expect(arguments, dict, "it"), keys)
    numbers = []
    for key in keys:
        given = arguments.get(key)
        try:
            numbers.append(None if given is None else convert("number", given))
        except ValueError as error:
            raise InvalidValue(f"{key} {error}, not {describe(given)}") from None
    return numbers


def _ends(arguments: Any) -> list[Any]:
    ends = _numbers(arguments, "min", "max")
    if ends == [None, None]:
        raise InvalidValue("it needs a min or a max")
    return ends


def _length(arguments: Any, type_name: str) -> Rule:
    ends = _ends(arguments)
    if any(isinstance(end, float) for end in ends):
        raise InvalidValue("min and max must be integers")
    return Length(*ends)


def _modulo(arguments: Any, type_name: str) -> Rule:
    step, offset = _numbers(arguments, "step", "offset")
    if step is None or offset is None or step % 1 or offset % 1:
        raise InvalidValue("it needs a step and an offset, both integers")
    if abs(offset) >= abs(step) or step * offset < 0:
        raise InvalidValue("the offset must be nearer to 0 than the step, and of the same sign")
    return Modulo(step, offset)


def _choices(arguments: Any, type_name: str) -> Rule:
    if type_name == LIST:
        return Choices(tuple(expect(arguments, list, "it")))
    allowed = []
    for choice in expect(arguments, list, "it"):
        try:
            allowed.append(convert(type_name, choice))
        except ValueError as error:
            raise InvalidValue(f"each value {error}, not {describe(choice)}") from None
    return Choices(tuple(allowed))


def _pattern(arguments: Any, type_name: str) -> Rule:
    try:
        re.compile(expect(arguments, str, "it"))
    except (re.error, OverflowError, RecursionError) as error:
        raise InvalidValue(f"it is not a regular expression: {error}") from None
    return Pattern(arguments)


_NOT_JSON = ("string", "number", "boolean", LIST)
#: How each kind is read, and the types that it applies to.
_CONSTRAINTS: dict[str, tuple[Callable[[Any, str], Any], tuple[str, ...]]] = {
    "range": (lambda arguments, type_name: Range(*_ends(arguments)), ("number",)),
    "length": (_length, ("string", LIST, "json")),
    "modulo": (_modulo, ("number",)),
    "allowed_values": (_choices, _NOT_JSON),
    "allowed_pattern": (_pattern, ("string",)),
    "custom_constraint": (lambda name, type_name: expect(name, str, "its name"), _NOT_JSON),
}


def check_groups(root: Part, parameters: dict[str, Parameter]) -> None:
    """Report each name in `parameter_groups` that is no parameter, or is in more than one group."""
    if not root.get("parameter_groups"):
        return
    grouped = set()
    for place, source in enumerate(root.get("parameter_groups", list) or ()):
        group = root.inner(source, "a parameter group", root.at("parameter_groups", place))
        group.allow(("label", "description", "parameters"), warning=True)
        group.require("parameters")
        names = group.get("parameters", list) or ()
        for number, name in enumerate(names):
            at = locate(names, group.at("parameters"), number)
            if not isinstance(name, str) or name not in parameters:
                root.faults.append(Fault(at, missing("parameter", name, parameters)))
            elif name in grouped:
                root.faults.append(Fault(at, f"parameter {name!r} is in more than one group"))
            else:
                grouped.add(name)
