"""Parses a HOT or CloudFormation template into one model, and collects the faults in its structure."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any

from heatlite.errors import nearest
from heatlite.template import document
from heatlite.template.declarations import check_groups, read_parameter
from heatlite.template.expressions import REFERENCE, Call, Parser, Use
from heatlite.template.faults import Fault, Location, TemplateError
from heatlite.template.functions.references import missing
from heatlite.template.limits import Limits
from heatlite.template.outline import Part
from heatlite.template.parameters import Parameter
from heatlite.template.values import Unknown, describe, measure
from heatlite.template.versions import LATEST, VERSION_KEYS, VERSIONS, Version, spellings

DELETION_POLICIES = ("Delete", "Retain", "Snapshot")
_CONDITIONS = "2016-10-14"
_SECTIONS = ("description", "parameters", "resources", "outputs")
#: The keys of a resource that hold expressions, and what each may be written as.
_EXPRESSIONS: dict[str, tuple[type, ...]] = {
    "properties": (dict,),
    "metadata": (dict,),
    "update_policy": (dict,),
    "deletion_policy": (str, dict),
}


# The class is not frozen, since that would triple the cost of making an instance.
@dataclass(slots=True)
class ResourceDefinition:
    """One resource as a template defines it, before any function is evaluated.

    `uses` lists the function calls in its values, and `source` is the map as it was written. `type`
    is empty if it is faulty. `faults_if_built` are errors only if the resource's condition is true.
    """

    name: str
    type: str
    location: Location
    properties: Any = None
    metadata: Any = None
    update_policy: Any = None
    deletion_policy: Any = None
    external_id: Any = None
    depends_on: tuple[str, ...] = ()
    source: Any = None
    condition: Any = None
    uses: tuple[Use, ...] = ()
    faults_if_built: tuple[Fault, ...] = ()

    def locate(self, section: str, *path: str | int) -> Location:
        """The line of `path` within a section, which is named as in HOT."""
        if isinstance(self.source, dict) and section not in self.source:
            section = VERSIONS[0].spell(section)
        return document.locate(self.source, self.location, section, *path)


@dataclass(frozen=True)
class Output:
    """One output as a template defines it, before any function is evaluated."""

    name: str
    value: Any
    location: Location
    description: str | None = None
    condition: Any = None
    uses: tuple[Use, ...] = ()


@dataclass(frozen=True)
class Condition:
    """One entry of a template's `conditions`, before it is evaluated."""

    value: Any
    location: Location


@dataclass(frozen=True)
class Template:
    """A parsed template, the same for HOT and CloudFormation, with the faults that parsing found."""

    file: str
    description: str = ""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    resources: dict[str, ResourceDefinition] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)
    faults: tuple[Fault, ...] = ()
    version: Version = LATEST
    conditions: dict[str, Condition] = field(default_factory=dict)
    mappings: dict[str, Any] = field(default_factory=dict)
    source: Any = None

    @functools.cached_property
    def size(self) -> int:
        return measure(self.source, math.inf)[0]

    @functools.cached_property
    def parameter_names(self) -> frozenset[str]:
        """The names of the parameters, pseudo parameters included."""
        if self.version.is_hot:
            return frozenset({*self.parameters, "OS::stack_name", "OS::stack_id", "OS::project_id"})
        return frozenset({*self.parameters, "AWS::StackName", "AWS::StackId", "AWS::Region"})

    @functools.cached_property
    def references(self) -> dict[str, list[Use]]:
        """The calls in each resource that may refer to another."""
        return {
            name: [use for use in resource.uses if use.call.name in REFERENCE]
            for name, resource in self.resources.items()
        }


def parse_template(text: str, file: str, limits: Limits) -> Template:
    """Parse a template, and collect its faults in the result.

    Raises `TemplateError` only if the text cannot be read as a template of any version.
    """
    source = document.parse(text, file, limits)
    faults: list[Fault] = list(source.warnings)
    root = Part(source, "the template", Location(file), _version(source, file), faults)
    return _Reader(root).template(limits)


def _version(source: dict[str, Any], file: str) -> Version:
    keys = [key for key in VERSION_KEYS if key in source]
    if not keys:
        cause = "the template names no version; begin it with 'heat_template_version: 2021-04-16'"
        for key in source:
            if hint := nearest(key, VERSION_KEYS):
                at = document.locate(source, Location(file), key)
                raise TemplateError(Fault(at, f"unknown section {key!r}{hint}"))
        raise TemplateError(Fault(Location(file), cause))
    at = document.locate(source, Location(file), keys[-1])
    if len(keys) > 1:
        raise TemplateError(Fault(at, f"the template has two versions: {' and '.join(keys)}"))
    name, versions = source[keys[0]], spellings(keys[0])
    if not isinstance(name, str) or name not in versions:
        cause = f"{keys[0]} must be one of {', '.join(versions)}, not {describe(name)}"
        raise TemplateError(Fault(at, cause).knowing(kind="unknown version"))
    return versions[name]


class _Reader:
    """Reads the sections of one template's document into a `Template`."""

    def __init__(self, root: Part) -> None:
        self._root = root
        self._version = root.version
        self._has_conditions = bool(root.version.condition_functions)
        self._parser = Parser(root.version)
        self._parameters: dict[str, Parameter] = {}

    def template(self, limits: Limits) -> Template:
        root, version = self._root, self._version
        if version.is_hot:
            sections = (version.key, *_SECTIONS, "parameter_groups")
            root.allow(sections, {"conditions": _CONDITIONS}, noun="section")
        else:
            extra = ("conditions",) if self._has_conditions else ()
            root.allow((version.key, *_SECTIONS, "mappings", *extra), noun="section")
        parameters = self._parameters = {
            name: read_parameter(name, part, limits)
            for name, part in root.entries("parameters", "parameter")
        }
        if version.is_hot:
            check_groups(root, parameters)
        conditions = self._conditions()
        parts = dict(root.entries("resources", "resource"))
        resources = {name: self._resource(name, part, parts) for name, part in parts.items()}
        outputs = {
            name: self._output(name, part) for name, part in root.entries("outputs", "output")
        }
        self._warn_of_unused()
        description = root.get("description")
        return Template(
            file=root.location.file,
            description="" if description is None else str(description),
            parameters=parameters,
            resources=resources,
            outputs=outputs,
            faults=(*root.faults, *self._parser.hints),
            version=version,
            conditions=conditions,
            mappings={} if version.is_hot else root.get("mappings", dict, nullable=True) or {},
            source=root.source,
        )

    def _conditions(self) -> dict[str, Condition]:
        written = self._root.get("conditions", dict) if self._has_conditions else None
        conditions = {}
        for name, source in (written or {}).items():
            at = self._root.at("conditions", name)
            value = self._condition(source, at)
            if not isinstance(value, bool | Call):
                cause = (
                    f"condition {name!r} must be true, false or a function, not {describe(value)}"
                )
                self._root.faults.append(Fault(at, cause))
                value = Unknown()
            conditions[name] = Condition(value, at)
        return conditions

    def _condition(self, source: Any, at: Location) -> Any:
        if not self._has_conditions:
            return None
        start = len(self._parser.uses)
        condition = self._parser.parse(source, at, condition=True)
        calls = (use.call for use in self._parser.uses[start:])
        self._root.faults.extend(call.fault(call.flaw) for call in calls if call.flaw)
        return condition

    def _resource(self, name: str, part: Part, everything: dict[str, Part]) -> ResourceDefinition:
        version, keys = self._version, ["type", "depends_on", "description", *_EXPRESSIONS]
        if version.is_hot:
            part.allow(keys, {"condition": _CONDITIONS, "external_id": _CONDITIONS})
        else:
            part.allow([*keys, "condition"] if self._has_conditions else keys, warning=True)
        part.require("type")
        if part.get("type") == "":
            part.fault(f"the type of {part.title} is empty", "type")
        part.get("description", str)
        if self._has_conditions and "condition" in part and part.get("condition") is None:
            part.fault(f"the condition of {part.title} is empty", "condition")
        condition = self._condition(part.get("condition"), part.at("condition"))
        start = len(self._parser.uses)
        kinds = _EXPRESSIONS | ({"external_id": (str, dict)} if version.since(_CONDITIONS) else {})
        values = {
            key: self._parser.parse(part.get(key, *written_as), part.at(key))
            for key, written_as in kinds.items()
            if key in part
        }
        if not self._policy_is_valid(part):
            del values["deletion_policy"]
        depends_on, if_built = self._depends_on(part, everything)
        if name in self._parameters:
            if_built.append(Fault(part.location, f"{part.title} has the name of a parameter"))
        if "/" in name:
            if_built.append(Fault(part.location, f"the name of {part.title} cannot contain '/'"))
        return ResourceDefinition(
            name,
            part.get("type", str) or "",
            part.location,
            **values,
            depends_on=tuple(depends_on),
            faults_if_built=tuple(if_built),
            source=part.source,
            condition=condition,
            uses=tuple(self._parser.uses[start:]),
        )

    def _policy_is_valid(self, part: Part) -> bool:
        policy, allowed = part.get("deletion_policy"), list(DELETION_POLICIES)
        if self._version.since(_CONDITIONS):
            allowed += [name.lower() for name in DELETION_POLICIES]
        if not isinstance(policy, str) or policy in allowed:
            return True
        cause = f"the deletion policy must be one of {', '.join(allowed)}, not {describe(policy)}"
        part.fault(cause, "deletion_policy")
        return False

    def _depends_on(self, part: Part, resources: dict[str, Part]) -> tuple[list[str], list[Fault]]:
        written = part.get("depends_on", str, list)
        if written and part.get("external_id") is not None:
            part.fault(
                f"{part.title} has an external_id, so it cannot depend on others", "depends_on"
            )
        names, dangling = [], []
        for place, name in enumerate([written] if isinstance(written, str) else written or ()):
            if isinstance(name, str) and name in resources:
                names.append(name)
            else:
                cause = (
                    f"{self._version.spell('depends_on')}: {missing('resource', name, resources)}"
                )
                dangling.append(Fault(part.at("depends_on", place), cause))
        return names, dangling

    def _output(self, name: str, part: Part) -> Output:
        keys = ("value", "description", "condition")
        part.allow(keys if self._has_conditions else keys[:2], warning=True)
        part.require("value")
        condition = self._condition(part.get("condition"), part.at("condition"))
        start = len(self._parser.uses)
        value = self._parser.parse(part.get("value"), part.at("value"))
        description = part.get("description")
        text = None if description is None else str(description)
        return Output(name, value, part.location, text, condition, tuple(self._parser.uses[start:]))

    def _warn_of_unused(self) -> None:
        calls = [use.call for use in self._parser.uses]
        names = [call.subject for call in calls if call.name in ("get_param", "Ref")]
        # A computed name may be any name, and a faulty call may hide one.
        if all(isinstance(name, str) for name in names) and not any(c.flaw for c in calls):
            used = set(names)
            self._root.faults.extend(
                Fault(parameter.location, f"parameter {name!r} is never used", warning=True)
                for name, parameter in self._parameters.items()
                if name not in used
            )
