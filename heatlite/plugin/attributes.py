"""The `@attribute` decorator, with which a resource type declares what `get_attr` can read from it."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Attribute:
    """The declaration of one attribute, as the decorator `attribute` records it."""

    name: str
    description: str
    kind: str | None
    method: str
    secret: bool
    volatile: bool
    predictable: bool
    takes_path: bool
    deprecated: str | None


def attribute(
    name: str,
    kind: str | None = None,
    *,
    secret: bool = False,
    volatile: bool = False,
    predictable: bool = False,
    deprecated: str | None = None,
) -> Callable[[Method], Method]:
    """Make a method an attribute, described by its docstring.

    A `secret` attribute is masked wherever it is shown. The cloud can change a `volatile` one by
    itself. A `predictable` one follows from the properties alone, so a plan can show it. A method
    that takes `*path` is given the keys that follow the name.
    """

    def declare(method: Method) -> Method:
        declared = Attribute(
            name,
            inspect.getdoc(method) or "",
            kind,
            method.__name__,
            secret,
            volatile,
            predictable,
            bool(method.__code__.co_flags & inspect.CO_VARARGS),
            deprecated,
        )
        vars(method).setdefault("_attributes", []).append(declared)
        return method

    return declare


@functools.cache
def declared_attributes(resource_class: type) -> dict[str, Attribute]:
    """Return the attributes of a resource class and of its bases, by name."""
    return {
        declared.name: dataclasses.replace(declared, method=method)
        for ancestor in reversed(resource_class.__mro__)
        for method, member in vars(ancestor).items()
        if inspect.isfunction(member)
        for declared in getattr(member, "_attributes", ())
    }
