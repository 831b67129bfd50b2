"""Errors and warnings in a template, each with its file and line."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from heatlite.errors import Refused


class Location(NamedTuple):
    """A line in a file."""

    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Fault:
    """An error or a warning at one place in a template.

    `facts` give its `kind` and the names that it is about, so that the API can word it as Heat
    does.
    """

    location: Location
    cause: str
    warning: bool = False
    facts: dict[str, str] = field(default_factory=dict, compare=False)

    def knowing(self, **facts: str) -> "Fault":
        """Return this fault with more facts. Those it already has win, being nearer to the cause."""
        return replace(self, facts=facts | self.facts)

    def __str__(self) -> str:
        return f"{self.location}: {'warning: ' if self.warning else ''}{self.cause}"


class TemplateError(Refused):
    """A template, environment or value is invalid. `faults` lists each thing that is wrong."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults = faults


class LimitExceeded(TemplateError):
    """Input past a limit. Nothing more is checked after it."""


class InvalidValue(ValueError):
    """A value is not acceptable. A caller that knows the value's line turns this into a `Fault`.

    `path` leads from the resource's properties to the value.
    """

    def __init__(self, cause: str, *path: str | int, **facts: str) -> None:
        super().__init__(cause)
        self.path = path
        self.facts = facts


class NoSuchAttribute(InvalidValue):
    """A resource's type has no such attribute. Heat refuses this even in an output."""
