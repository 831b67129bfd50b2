"""Declares a resource type's properties.

A type lists them in a subclass of `Schema`, each with a `prop(...)` and a type annotation. That one
declaration gives validation, typed access, and whether a change updates or replaces the resource.
"""

import copy
import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

from heatlite.template.faults import Location
from heatlite.template.rules import Choices, Length, Pattern, Range, Rule
from heatlite.template.values import Unknown

T = TypeVar("T")
_REQUIRED: Any = object()
#: The default of `prop(blank=...)`, since None is a value that a property may give.
UNSTATED: Any = object()
_KINDS = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "list",
    dict: "map",
    Any: "any",
}


@dataclass(frozen=True)
class Check:
    """A value that has yet to be checked by a custom constraint, such as `nova.flavor`.

    `subject` names the property or parameter that has the value.
    """

    #: The custom constraint's name. Or the class of a collection, such as `Networks`, if the check
    #: is only that the value names an existing object of that kind.
    constraint: Any
    value: Any
    subject: str
    location: Location


@dataclass(frozen=True)
class Property:
    """The declaration of one property. `prop` makes it, and describes the fields."""

    description: str = ""
    name: str = ""
    kind: str = "any"
    required: bool = False
    default: Any = None
    rules: tuple[Rule, ...] = ()
    constraint: str | None = None
    update: bool = False
    immutable: bool = False
    secret: bool = False
    keep_null: bool = False
    deprecated: str | None = None
    successor: str | None = None
    unsupported: str | None = None
    field: str | None = ""
    refers: Any = None
    #: Whether a plan checks that what it `refers` to exists.
    checked: bool = True
    lifetime_dependency: bool = True
    completes: bool = False
    blank: Any = UNSTATED
    shared: bool = False
    items: "Property | None" = None
    schema: "type[Schema] | None" = None

    def typed(self, value: Any) -> Any:
        """Return a checked value as `props` gives it: with the default, and maps as `Schema`s."""
        if value is None and self.default is not None:
            value = copy.deepcopy(self.default) if self.default else copy.copy(self.default)
        if value is None or isinstance(value, Unknown):
            return value
        if self.schema is not None:
            return self.schema(value)
        if self.items is not None:
            return [self.items.typed(item) for item in value]
        return value


def prop(
    description: str,
    *,
    default: Any = _REQUIRED,
    name: str = "",
    min: float | None = None,
    max: float | None = None,
    choices: Sequence[Any] | None = None,
    pattern: str | None = None,
    constraint: str | Literal[False] | None = None,
    update: bool = False,
    immutable: bool = False,
    secret: bool = False,
    keep_null: bool = False,
    deprecated: str | None = None,
    successor: str | None = None,
    unsupported: str | None = None,
    field: str | None = "",
    refers: Any = None,
    lifetime_dependency: bool = True,
    completes: bool = False,
    blank: Any = UNSTATED,
    shared: bool = False,
) -> Any:
    """Declare a property; its type is the annotation. Without a default it is required.

    `name` is its name in templates, where that is not the attribute's. `min` and `max` bound a
    number, or the length of anything else. `constraint` names a custom constraint. A change
    replaces the resource, unless `update` lets `handle_update` make it or `immutable` forbids it.
    `deprecated` says what to use instead; `unsupported` says why any value is refused. A
    property with a `successor` is a former name of that one, which gets its value. A null
    counts as not given, unless `keep_null` makes it the empty value of its type.

    `refers` is the class of `Collection`, such as `Networks`, whose objects the value names. A plan
    checks that they exist, unless `constraint` is False. They are retained with the resource, unless
    `lifetime_dependency` is False. `completes` says that the object is of no use without this
    resource, as a network without a subnet, so the object's other users wait for this resource.

    For a `RestResource`, `field` is its name in the API, or None if it is no field. `blank` is what
    the field holds when the property is not set. To a `shared` list or map others may add.
    """
    rules: list[Rule] = []
    if min is not None or max is not None:
        rules.append(Range(min, max))
    if choices is not None:
        rules.append(Choices(tuple(choices)))
    if pattern is not None:
        rules.append(Pattern(pattern))
    required = default is _REQUIRED and unsupported is None
    return Property(
        description,
        name,
        required=required,
        default=None if default is _REQUIRED else default,
        rules=tuple(rules),
        constraint=(refers and refers.constraint) if constraint is None else constraint or None,
        update=update,
        immutable=immutable,
        secret=secret,
        keep_null=keep_null,
        deprecated=deprecated or (successor and f"use {successor!r}"),
        successor=successor,
        unsupported=unsupported,
        field=field,
        refers=refers,
        checked=constraint is not False,
        lifetime_dependency=lifetime_dependency,
        completes=completes,
        blank=blank,
        shared=shared,
    )


class Schema:
    """Declares properties with `prop`; an instance gives their values as attributes."""

    #: Take undeclared properties too, as they are.
    open: ClassVar[bool] = False
    #: The resource ignores its properties and policies, as OS::Heat::None does. A template function
    #: that fails in them is then only a warning.
    values_unused: ClassVar[bool] = False

    def __init__(self, checked: Mapping[str, Any]) -> None:
        self._given = given = dict(checked)
        values, attributes = vars(self), _attributes(type(self))
        values.update(_plain_defaults(type(self)))
        for name in (*given, *_copied_defaults(type(self)).keys() - given):
            if found := attributes.get(name):
                values[found[0]] = found[1].typed(given.get(name))

    @classmethod
    def declared(cls) -> dict[str, Property]:
        """The properties by their names in templates."""
        return _by_name(cls)

    def given(self) -> dict[str, Any]:
        """The values that were set, as a template spells them."""
        return dict(self._given)

    def as_dict(self) -> dict[str, Any]:
        """The values as a template spells them, defaults included."""
        filled = dict(self._given)
        for attribute, declared in _declarations(type(self)).items():
            if (value := getattr(self, attribute)) is not None:
                filled[declared.name] = _plain(value)
        return filled


def _per_class(function: Callable[[type], dict[str, T]]) -> Callable[[type], dict[str, T]]:
    return functools.cache(function)


def _plain(value: Any) -> Any:
    if isinstance(value, Schema):
        return value.as_dict()
    return [_plain(item) for item in value] if isinstance(value, list) else value


@_per_class
def _plain_defaults(schema: type) -> dict[str, Any]:
    """By attribute, the defaults that instances can share, since nothing can change them."""
    defaults = {attribute: one.typed(None) for attribute, one in _declarations(schema).items()}
    return {k: v for k, v in defaults.items() if v is None or isinstance(v, str | int | float)}


@_per_class
def _copied_defaults(schema: type) -> dict[str, Property]:
    """By name, the properties whose default each instance needs a copy of."""
    shared = _plain_defaults(schema)
    return {one.name: one for key, one in _declarations(schema).items() if key not in shared}


@_per_class
def _attributes(schema: type) -> dict[str, tuple[str, Property]]:
    """By name in templates, each property's attribute and declaration."""
    return {one.name: (attribute, one) for attribute, one in _declarations(schema).items()}


@_per_class
def _by_name(schema: type) -> dict[str, Property]:
    return {declared.name: declared for declared in _declarations(schema).values()}


@_per_class
def _declarations(schema: type) -> dict[str, Property]:
    found = {}
    for attribute, annotation in typing.get_type_hints(schema).items():
        declared = getattr(schema, attribute, None)
        if isinstance(declared, Property):
            name = declared.name or attribute
            field = name if declared.field == "" else declared.field
            named = dataclasses.replace(declared, name=name, field=field)
            found[attribute] = _with_type(named, annotation)
    return found


def _with_type(declared: Property, annotation: Any) -> Property:
    """Complete a declaration from its annotation: its kind, and its items or nested schema."""
    if typing.get_origin(annotation) in (types.UnionType, typing.Union):
        (annotation,) = (part for part in typing.get_args(annotation) if part is not type(None))
    base, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if isinstance(base, type) and issubclass(base, Schema):
        return dataclasses.replace(declared, kind="map", schema=base)
    if base not in _KINDS:
        raise TypeError(f"property {declared.name!r} cannot be of type {annotation}")
    rules = declared.rules
    if base not in (int, float):
        rules = tuple(Length(r.min, r.max) if isinstance(r, Range) else r for r in rules)
    has_typed_items = base is list and arguments not in ((), (Any,))
    items = _with_type(Property(), arguments[0]) if has_typed_items else None
    return dataclasses.replace(declared, kind=_KINDS[base], rules=rules, items=items)
