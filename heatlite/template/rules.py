"""The built-in constraints on a value: range, length, modulo, allowed values and pattern.

Both a template's parameters and a resource type's properties use them.
"""

import re
from collections.abc import Sized
from dataclasses import dataclass
from typing import Any, Protocol


class Rule(Protocol):
    """A constraint on a value, such as a range or a pattern."""

    def violation(self, value: Any) -> str | None:
        """What the value should be, as in "must be at least 1"; None if it is fine."""


def _bounds(low: float | None, high: float | None, amount: float) -> str | None:
    if (low is None or amount >= low) and (high is None or amount <= high):
        return None
    if low is not None and high is not None:
        return f"from {low} to {high}"
    return f"at least {low}" if high is None else f"at most {high}"


@dataclass(frozen=True)
class Range:
    """A number must lie between two bounds, either of which may be missing."""

    min: float | None = None
    max: float | None = None

    def violation(self, value: Any) -> str | None:
        wanted = _bounds(self.min, self.max, value)
        return wanted and f"must be {wanted}"


@dataclass(frozen=True)
class Length:
    """The length of a string, a list or a map must lie between two bounds."""

    min: float | None = None
    max: float | None = None

    def violation(self, value: Any) -> str | None:
        if not isinstance(value, Sized):
            return "must have a length"
        wanted = _bounds(self.min, self.max, len(value))
        return wanted and f"must have a length of {wanted}"


@dataclass(frozen=True)
class Modulo:
    """A number must be a multiple of `step`, plus `offset`."""

    step: float
    offset: float

    def violation(self, value: Any) -> str | None:
        if value % self.step == self.offset:
            return None
        return f"must be a multiple of {self.step}" + (
            f" plus {self.offset}" if self.offset else ""
        )


@dataclass(frozen=True)
class Choices:
    """A value, or each item of a list, must be one of `allowed`."""

    allowed: tuple[Any, ...]

    def violation(self, value: Any) -> str | None:
        if all(item in self.allowed for item in (value if isinstance(value, list) else [value])):
            return None
        return f"must be one of {', '.join(map(str, self.allowed))}"


@dataclass(frozen=True)
class Pattern:
    """A string must match a regular expression from start to end."""

    pattern: str

    def violation(self, value: Any) -> str | None:
        # As in Heat, the first match must cover the text, so "a|ab" does not admit "ab".
        match = re.match(self.pattern, value)
        return None if match and match.end() == len(value) else f"must match {self.pattern}"
