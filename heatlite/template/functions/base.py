"""The class that defines an intrinsic function, and the argument checks that many functions share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from heatlite.errors import nearest
from heatlite.template.faults import InvalidValue
from heatlite.template.values import KIND_NAMES, NotKnownYet, Unknown, describe, is_known
from heatlite.template.versions import Version

if TYPE_CHECKING:
    from heatlite.template.evaluation import Evaluation

#: Checks how a function's arguments are written, before any is evaluated. Raises `InvalidValue`.
Form = Callable[[Any, Version], None]
#: The result of an `if` that has no value: the item that holds it is left out.
OMITTED: Any = object()


@dataclass(frozen=True)
class Function:
    """The definition of an intrinsic function.

    `resolve` gets resolved arguments, which it must not change, or the written ones if `lazy`. It
    raises `InvalidValue`, or `NotKnownYet` if nothing can be told of the result.

    `form` checks the written arguments, once per template. Heat refuses a template for such a fault
    even in an output, whereas it lets an output fail to resolve. `form_if_built` does the same for
    what Heat overlooks in a resource that is switched off.

    `source` says how secrets get into the result: from the "arguments", from a "parameter", or from
    the "stack" around the template. The result of an "opaque" function cannot be traced to parts of
    its arguments.
    """

    resolve: Callable[[Any, "Evaluation"], Any]
    form: Form | None = None
    form_if_built: Form | None = None
    lazy: bool = False
    source: Literal["arguments", "parameter", "stack", "opaque"] = "arguments"


def expect(value: Any, kind: type, what: str) -> Any:
    """Return the value if it is of that `kind`. Raises `InvalidValue`, or `NotKnownYet` if it is unknown."""
    if isinstance(value, Unknown):
        raise NotKnownYet
    if not isinstance(value, kind):
        raise InvalidValue(f"{what} must be {KIND_NAMES[kind]}, not {describe(value)}")
    return value


def is_data(written: Any) -> bool:
    """Whether a written value can be checked now, being neither a call nor unknown."""
    return isinstance(written, dict | list | str | int | float | None)


def expect_written(written: Any, kind: type, what: str) -> None:
    """Like `expect`, but pass over a value that is a function call or unknown."""
    if is_data(written):
        expect(written, kind, what)


def known(value: Any) -> Any:
    """Return the value. Raises `NotKnownYet` if any part of it is unknown."""
    if not is_known(value):
        raise NotKnownYet
    return value


def all_of(values: list[Any], kind: type, what: str) -> list[Any]:
    """Check that each value is of that `kind`, and return those that are not null.

    A faulty value is reported even if another is unknown.
    """
    present = [value for value in values if value is not None]
    for value in sorted(present, key=lambda value: isinstance(value, Unknown)):
        expect(value, kind, what)
    return present


def unpack(arguments: Any, usage: str, least: int, most: float | None = None) -> list[Any]:
    """Return the arguments, which must be a list of `least` items, or of up to `most`."""
    if isinstance(arguments, Unknown):
        raise NotKnownYet
    if not isinstance(arguments, list) or not least <= len(arguments) <= (most or least):
        raise InvalidValue(f"the arguments must be {usage}")
    return arguments


def listed(*names: str, more: bool = False) -> Form:
    """Return a check that a function's arguments are a list with these items."""
    usage = f"[{', '.join(names)}{', ...' if more else ''}]"

    def check(arguments: Any, version: Version) -> None:
        unpack(arguments, usage, len(names), math.inf if more else None)

    return check


def mapped(*required: str) -> Form:
    """Return a check that a function's arguments are a map with at least these keys."""

    def check(arguments: Any, version: Version) -> None:
        if not isinstance(arguments, dict):
            raise InvalidValue(f"the arguments must be a map with {' and '.join(required)}")
        for key in required:
            if key not in arguments:
                misspelt = [other for other in arguments if nearest(other, [key])]
                hint = f"; is {misspelt[0]!r} a misspelling of it?" if misspelt else ""
                raise InvalidValue(f"the argument {key!r} is missing{hint}")

    return check


def only_keys(arguments: dict[str, Any], allowed: tuple[str, ...]) -> None:
    for key in arguments:
        if key not in allowed:
            hint = nearest(key, allowed) or f"; the arguments are {', '.join(allowed)}"
            raise InvalidValue(f"unknown argument {key!r}{hint}")


def index(value: Any) -> int:
    """An integer, which may be given as text. Raises `NotKnownYet` for an unknown one."""
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        raise InvalidValue(f"the index must be an integer, not {describe(value)}") from None
