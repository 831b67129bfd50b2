"""All that a user supplies for a stack, and the files in it as parsed templates."""

import posixpath
from dataclasses import dataclass, field
from typing import Any

from heatlite.template.environment import Environment
from heatlite.template.faults import InvalidValue
from heatlite.template.limits import Limits
from heatlite.template.model import Template, parse_template


@dataclass(frozen=True)
class Definition:
    """Self-contained and plain data, so that it can be stored and built again.

    `template` and `environments` are names in `files`.
    """

    template: str
    files: dict[str, str]
    environments: tuple[str, ...] = ()
    parameters: dict[str, Any] = field(default_factory=dict)


class Library:
    """The files of a definition. Each is parsed once, however many stacks use it."""

    def __init__(self, definition: Definition, limits: Limits) -> None:
        self.definition = definition
        self.limits = limits
        self._templates: dict[str, Template] = {}

    def find(self, reference: str, referrer: str) -> str:
        """The name in `files` of what the file `referrer` calls `reference`."""
        relative = posixpath.normpath(posixpath.join(posixpath.dirname(referrer), reference))
        for name in (relative, reference):
            if name in self.definition.files:
                return name
        raise InvalidValue(f"the file {reference!r} was not found")

    def template(self, name: str) -> Template:
        if name not in self._templates:
            self._templates[name] = parse_template(self.definition.files[name], name)
        return self._templates[name]

    def environment(self) -> Environment:
        return Environment()
