"""A template together with the values of its parameters: one stack's share of the language."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from heatlite.template import expressions
from heatlite.template.definition import Library
from heatlite.template.environment import Environment
from heatlite.template.expressions import Resolver
from heatlite.template.faults import Fault, Location
from heatlite.template.model import Template
from heatlite.template.schema import Check
from heatlite.template.secrets import Secrets
from heatlite.template.values import Unknown


@dataclass(frozen=True)
class StackFacts:
    """What the pseudo parameters tell."""

    name: Any
    id: Any
    project_id: Callable[[], Any]


class BoundTemplate:
    """`given` holds the user's parameters or, if `nested`, the properties that the parent passes.

    What is wrong is collected in `faults`, and the values concerned are unknown. With
    `values_optional`, so is a parameter that has no value. Hidden values are added to `secrets`.
    """

    def __init__(
        self,
        template: Template,
        library: Library,
        environment: Environment,
        given: Mapping[str, Any],
        facts: StackFacts,
        secrets: Secrets,
        *,
        nested: bool = False,
        values_optional: bool = False,
        locate_given: Callable[[str], Location] | None = None,
    ) -> None:
        self.template = template
        self.environment = environment
        self.faults: list[Fault] = []
        self.checks: list[Check] = []
        self.resources = template.resources
        self.outputs = template.outputs
        self.parameters: dict[str, Any] = {}
        for name, parameter in template.parameters.items():
            value = given.get(name, parameter.default)
            if value is None:
                value = Unknown()
                if not values_optional:
                    self.faults.append(Fault(parameter.location, f"{name!r} needs a value"))
            elif parameter.type == "number" and isinstance(value, str):
                value = int(value)
            if parameter.hidden:
                secrets.add(value)
            self.parameters[name] = value

    def requirements(self, resource: str) -> set[str]:
        """The resources that must be built before this one."""
        definition = self.resources[resource]
        required = set(definition.depends_on)
        for call in expressions.calls([definition.properties, definition.metadata]):
            name = call.arguments[0] if isinstance(call.arguments, list) else call.arguments
            if call.name != "get_param" and name in self.resources:
                required.add(name)
        return required

    def resolve(self, expression: Any, resolver: Resolver) -> Any:
        """Raises `TemplateError`."""
        return expressions.resolve(expression, self, resolver)

    def output(self, name: str, resolver: Resolver) -> Any:
        return self.resolve(self.outputs[name].value, resolver)
