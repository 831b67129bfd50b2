"""The environment that one stack of a tree sees."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from heatlite.template.faults import Location


class Implementation(NamedTuple):
    """What a type name stands for: a plugin's type, or a template file as `referrer` spells it."""

    name: str
    is_template: bool
    referrer: str


@dataclass(frozen=True)
class Environment:
    parameters: dict[str, Any] = field(default_factory=dict)
    parameter_defaults: dict[str, Any] = field(default_factory=dict)

    def implementation(self, type_name: str, resource: str, location: Location) -> Implementation:
        is_template = type_name.endswith((".yaml", ".template"))
        return Implementation(type_name, is_template, location.file)

    def for_child(self, resource: str, type_name: str) -> "Environment":
        return Environment(parameter_defaults=self.parameter_defaults)

    def hooks(self, resource: str) -> frozenset[str]:
        return frozenset()

    def restricted_actions(self, resource: str) -> frozenset[str]:
        return frozenset()
