"""Binds a parsed template to the parameter values of one stack, so that it can be evaluated.

Binding runs for every nested stack, so it does little: it settles the parameters' values, and which
resources their conditions switch on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from heatlite.errors import nearest
from heatlite.scheduler.sharing import yielding
from heatlite.template.conditions import Conditions
from heatlite.template.definition import Library
from heatlite.template.environment import Environment
from heatlite.template.evaluation import Evaluation, Resolver, Unbuilt
from heatlite.template.expressions import Call
from heatlite.template.faults import Fault, InvalidValue, Location, TemplateError
from heatlite.template.functions.references import missing
from heatlite.template.marks import Mark, Marks, origin_of, packed, part, root
from heatlite.template.model import ResourceDefinition, Template
from heatlite.template.parameters import KINDS, Parameter
from heatlite.template.properties import empty
from heatlite.template.schema import Check
from heatlite.template.secrets import SecretProperty, Secrets
from heatlite.template.tracing import Traces, carried, traced
from heatlite.template.values import Unknown, is_known

#: How many names that no template declares are reported.
MOST_UNDECLARED = 1000

#: The value of the pseudo parameter AWS::Region. Heat gives this one wherever it runs.
_AWS_REGION = "ap-southeast-1"


@dataclass(frozen=True)
class StackFacts:
    """The values of a stack's pseudo parameters."""

    name: Any
    id: Any
    project_id: Callable[[], Any]


class BoundTemplate:
    """A template with the values of its parameters, ready to evaluate for one stack.

    `given` holds the user's parameters or, if `nested`, those that the parent passes; with
    `as_properties` they are the properties of a resource whose type is this template.

    What is wrong is collected in `faults`, and the values concerned are unknown. With
    `values_optional`, so is a parameter that has no value. Hidden values are added to `secrets`.
    `resources` leaves out those whose condition is false; it is unknown for the `uncertain` ones.
    `origins` says where each parameter's value came from.

    A mark says which parts of a value are secret, and `given_marks` are the marks of what the parent
    passes. A nested template without them may itself have been made from secrets, so all its values
    are searched by text.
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
        as_properties: bool = False,
        values_optional: bool = False,
        locate_given: Callable[..., Location] | None = None,
        given_marks: Marks | None = None,
    ) -> None:
        self.template = template
        self.library = library
        self.environment = environment
        self.secrets = secrets
        self.outputs = template.outputs
        self.faults = list(environment.faults)
        self.checks: list[Check] = []
        self.parameters: dict[str, Any] = {}
        self.parameter_marks: dict[str, Mark] = {}
        self.origins: dict[str, str] = {}
        self.resources: dict[str, ResourceDefinition] = {}
        self.uncertain: set[str] = set()
        self.conditions = Conditions(self)
        self._facts = facts
        self.given = _nulls_emptied(given, template) if as_properties else given
        self._nested = nested
        self._as_properties = as_properties
        self._values_optional = values_optional
        self._locate_given = locate_given
        self._given_marks = given_marks
        self._by_text = nested and given_marks is None
        self._traces: Traces = {}
        self._refuse_undeclared()
        for name, parameter in template.parameters.items():
            self.parameters[name] = self._settle(parameter)
        for name, definition in template.resources.items():
            self._include(name, definition)

    def parameter(self, name: str) -> Any:
        """The value of a parameter or pseudo parameter. Raises `InvalidValue`."""
        if name in self.parameters:
            return self.parameters[name]
        if name not in self.template.parameter_names:
            cause = missing("parameter", name, self.template.parameter_names)
            raise InvalidValue(cause, kind="missing parameter", name=self.secrets.mask(name))
        facts = self._facts
        if name == "OS::project_id":
            return facts.project_id()
        if name == "AWS::StackId":
            parts = [facts.project_id(), facts.name, facts.id]
            arn = "arn:openstack:heat::{}:stacks/{}/{}"
            return arn.format(*parts) if is_known(parts) else Unknown()
        return {"OS::stack_id": facts.id, "AWS::Region": _AWS_REGION}.get(name, facts.name)

    def absence(self, resource: str) -> str | None:
        """Return why the template cannot refer to that resource, or None if it can."""
        if resource in self.resources:
            return None
        if resource in self.template.resources:
            return f"resource {resource!r} is not built, since its condition is false"
        return missing("resource", resource, self.template.resources)

    def requirements(self, resource: str) -> dict[str, bool]:
        """The resources to build before this one, each with whether that is certain."""
        if not (self.resources[resource].depends_on or self.template.references[resource]):
            return {}
        certain = resource not in self.uncertain
        required = dict.fromkeys(self.resources[resource].depends_on, certain)
        for use in self.template.references[resource]:
            if (reached := self.conditions.reaches(use)) is not False:
                name = self.before_building(use.call.subject)
                if isinstance(name, str):
                    required[name] = required.get(name) or (certain and bool(reached))
        return {name: sure for name, sure in required.items() if name in self.resources}

    def evaluate(self, expression: Any, resolver: Resolver) -> tuple[Any, list[Fault]]:
        """The value, in which faulty parts are unknown, and the faults."""
        if expression is None or isinstance(expression, str):
            return expression, []
        run = Evaluation(self, resolver, Location(self.template.file))
        value = run.value(expression)
        for call, trace in run.traces.items():
            # A look at the template before anything is built must not displace the real values.
            if call not in self._traces or not isinstance(resolver, Unbuilt):
                self._traces[call] = trace
        return value, run.faults

    def marks(self, written: Any, values: dict[str, Any]) -> Marks:
        """Return marks that say which parts of `values` derive from secrets.

        `values` is the checked result of evaluating `written`. What this template has not evaluated
        is searched for the secrets' text.
        """
        if self.secrets.is_empty:
            return {}
        return packed(values, self.mark(written, values, self._traces.get))

    def mark(
        self, written: Any, value: Any, lookup: Callable[[Call], tuple[Any, Mark] | None]
    ) -> Mark:
        """Mark the value of an expression. `lookup` gives a call's trace: its result, and that one's mark."""
        source, mark = traced(written, lookup)
        if self._by_text:
            mark = self.secrets.find(source, mark, rewritten=True)
        return self.secrets.complete(value, carried(source, mark, value, self.secrets.find))

    def before_building(self, expression: Any) -> Any:
        """Evaluate an expression as far as parameters allow. What depends on resources is unknown."""
        return self.evaluate(expression, Unbuilt())[0]

    def resolve(self, expression: Any, resolver: Resolver) -> Any:
        """Return the value of an expression. Raises `TemplateError`."""
        return _unless_faulty(*self.evaluate(expression, resolver))

    def output(self, name: str, resolver: Resolver) -> Any:
        """Return the value of an output. Raises `TemplateError`."""
        output = self.outputs[name]
        if output.condition is not None:
            truth = _unless_faulty(*self.conditions.truth(output.condition, output.location))
            if not truth:
                return Unknown() if truth is None else None
        return self.resolve(output.value, resolver)

    def _include(self, name: str, definition: ResourceDefinition) -> None:
        """Add a resource to the stack, unless its condition is false."""
        truth: bool | None = True
        if definition.condition is not None:
            truth, faults = self.conditions.truth(
                definition.condition, definition.locate("condition")
            )
            self.faults += faults
        if truth is not False:
            self.resources[name] = definition
        if truth is None:
            self.uncertain.add(name)

    def _refuse_undeclared(self) -> None:
        declared = self.template.parameters
        unknown = [n for n in {**self.environment.parameters, **self.given} if n not in declared]
        for name in yielding(unknown[:MOST_UNDECLARED]):
            owner = self.template.file if self._nested else "the template"
            cause = f"{owner} has no parameter {name!r}{nearest(name, declared)}"
            origin = "given" if name in self.given else "parameters"
            fault = Fault(self._where(name, origin), cause)
            facts = {"kind": "undeclared parameter", "name": name, "origin": origin}
            self.faults.append(fault.knowing(**facts))

    def _settle(self, parameter: Parameter) -> Any:
        """Return a parameter's value: the given one, or else the environment's, or else its default."""
        name, environment = parameter.name, self.environment
        candidates = {
            "given": self.given,
            "parameters": environment.parameters,
            "parameter_defaults": environment.parameter_defaults,
        }
        origin = next((o for o, values in candidates.items() if values.get(name) is not None), None)
        if origin is not None:
            value = self._accept(parameter, candidates[origin][name], origin)
        elif parameter.has_default:
            value, origin = parameter.default, "default"
        else:
            if not self._values_optional and parameter.type:
                owner = f" of {self.template.file}" if self._nested else ""
                at = self._locate_given() if self._locate_given else parameter.location
                fault = Fault(at, f"parameter {name!r}{owner} needs a value")
                self.faults.append(fault.knowing(kind="missing parameter", name=name))
            return Unknown()
        self._mark_parameter(parameter, candidates.get(origin, {}).get(name, value), value, origin)
        self.origins[name] = self._describe_origin(name, origin)
        for restriction in parameter.restrictions:
            if isinstance(restriction.rule, str):
                self.checks += [
                    Check(restriction.rule, item, name, restriction.location)
                    for item in (value if isinstance(value, list) else [value])
                    if is_known(item)
                ]
        return value

    def _accept(self, parameter: Parameter, given: Any, origin: str) -> Any:
        """Convert and check a parameter's value. A faulty one is reported, and becomes unknown."""
        if parameter.hidden:
            hidden = self._secret_origin(parameter.name, origin)
            if self._nested and not isinstance(self._given_mark(parameter.name, origin), str):
                # The parent holds the value too, and nothing there says that it is secret.
                self.secrets.add(SecretProperty({parameter.name: given}), hidden)
            self.secrets.add_hidden(given, hidden)
        as_property = self._as_properties and origin == "given"
        try:
            with self.library.spending_time(parameter.location):
                value = parameter.accept(given, self.library.limits, as_property=as_property)
        except InvalidValue as error:
            cause = self.secrets.mask(f"parameter {parameter.name!r} {error}")
            self.faults.append(Fault(self._where(parameter.name, origin), cause))
            return Unknown()
        return value

    def _mark_parameter(self, parameter: Parameter, given: Any, value: Any, origin: str) -> None:
        """Record which parts of a parameter's value are secret: all of it, if the parameter is hidden."""
        name, secrets = parameter.name, self.secrets
        # One entry of parameter_defaults serves every template, and any of them may hide it.
        shared = origin == "parameter_defaults" and f"the parameter {name}" in secrets.parameters
        if parameter.hidden or shared:
            self.parameter_marks[name] = hidden = self._secret_origin(name, origin)
            secrets.add_hidden(value, hidden)
        elif not secrets.is_empty:
            mark = self._given_mark(name, origin)
            if self._by_text:
                mark = secrets.find(given, rewritten=True)
            mark = carried(given, secrets.complete(given, mark), value, lambda _: None)
            self.parameter_marks[name] = mark
            secrets.add_marked(value, mark)

    def _given_mark(self, name: str, origin: str) -> Mark:
        return part(root(self._given_marks or {}), name) if origin == "given" else None

    def _secret_origin(self, name: str, origin: str) -> str:
        """Name the origin of a hidden parameter. One from the parent keeps the origin that it has
        there, since that is where the user changes it."""
        return origin_of(self._given_mark(name, origin)) or f"the parameter {name}"

    def _where(self, name: str, origin: str) -> Location:
        if origin == "given" and self._locate_given is not None:
            return self._locate_given(name)
        declared = self.template.parameters.get(name)
        fallback = declared.location if declared else Location(self.template.file)
        return self.environment.locations.get((origin, name), fallback)

    def _describe_origin(self, name: str, origin: str) -> str:
        if origin == "given":
            return "the parent stack" if self._nested else "given"
        if origin == "default":
            return f"default at {self.template.parameters[name].location}"
        return f"{origin} at {self._where(name, origin)}"


def _nulls_emptied(properties: Mapping[str, Any], template: Template) -> dict[str, Any]:
    """Replace each null property with its type's empty value, which as in Heat beats the default."""
    emptied = dict(properties)
    for name, value in properties.items():
        if value is None and name in template.parameters:
            emptied[name] = empty(KINDS.get(template.parameters[name].type, "string"))
    return emptied


def _unless_faulty(value: Any, faults: list[Fault]) -> Any:
    if errors := [fault for fault in faults if not fault.warning]:
        raise TemplateError(*dict.fromkeys(errors))
    return value
