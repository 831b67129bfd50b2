"""What is wrong with a template, and where."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from heatlite.errors import Refused


class Location(NamedTuple):
    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Fault:
    """`facts` serve whoever words it anew: its `kind`, and the names that it is about."""

    location: Location
    cause: str
    warning: bool = False
    facts: dict[str, str] = field(default_factory=dict, compare=False)

    def knowing(self, **facts: str) -> "Fault":
        """What it knows already stays, being nearer to the cause."""
        return replace(self, facts=facts | self.facts)

    def __str__(self) -> str:
        return f"{self.location}: {'warning: ' if self.warning else ''}{self.cause}"


class TemplateError(Refused):
    """One or more faults."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults = faults


class LimitExceeded(TemplateError):
    """Input past a limit. Nothing more is checked after it."""


class InvalidValue(ValueError):
    """A value that its user cannot take. Whoever knows the line turns it into a `Fault`.

    `path` leads from the resource's properties to the value.
    """

    def __init__(self, cause: str, *path: str | int, **facts: str) -> None:
        super().__init__(cause)
        self.path = path
        self.facts = facts


class NoSuchAttribute(InvalidValue):
    """A name that a resource's type does not have. Heat refuses it even in an output."""
