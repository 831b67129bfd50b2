"""The environment that one stack of a tree sees, and how several files add up to it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from heatlite.errors import nearest
from heatlite.template import merging
from heatlite.template.document import Map, locate
from heatlite.template.faults import Fault, InvalidValue, Location, TemplateError
from heatlite.template.type_map import Implementation, TypeMap, read_type_map

VERSION_KEYS = ("heat_template_version", "HeatTemplateFormatVersion", "AWSTemplateFormatVersion")
_STRATEGIES = "parameter_merge_strategies"
SECTIONS = ("parameters", "parameter_defaults", "resource_registry", _STRATEGIES)
#: Heat prints these, empty, in every environment that it shows.
_UNSUPPORTED = ("event_sinks", "encrypted_param_names")


@dataclass(frozen=True)
class Environment:
    parameters: dict[str, Any] = field(default_factory=dict)
    parameter_defaults: dict[str, Any] = field(default_factory=dict)
    #: By section and key, where a value was last set.
    locations: dict[tuple[str, str], Location] = field(default_factory=dict)
    #: Errors and warnings in the files; only the root's environment has them.
    faults: tuple[Fault, ...] = ()
    type_map: TypeMap = field(default_factory=TypeMap)

    def implementation(self, type_name: str, resource: str, location: Location) -> Implementation:
        """Raises `InvalidValue`."""
        return self.type_map.follow(type_name, resource, location.file)[0]

    def for_child(self, resource: str, type_name: str) -> "Environment":
        """A child loses the entry that led to it, so that a template can wrap a built-in type."""
        entry = self.type_map.follow(type_name, resource, "")[1]
        return Environment(
            parameter_defaults=self.parameter_defaults,
            locations=self.locations,
            type_map=self.type_map.below(resource, without=entry),
        )

    def hooks(self, resource: str) -> frozenset[str]:
        return self.type_map.chosen(resource, "hooks")

    def restricted_actions(self, resource: str) -> frozenset[str]:
        return self.type_map.chosen(resource, "restricted_actions")


def combine(documents: Iterable[tuple[str, Map]], types: Mapping[str, str]) -> Environment:
    """Later files win. `types` has the type of each parameter of the root template."""
    values: dict[str, dict[str, Any]] = {"parameters": {}, "parameter_defaults": {}}
    locations: dict[tuple[str, str], Location] = {}
    faults: list[Fault] = []
    strategies: dict[str, str] = {}
    type_map = TypeMap()
    for file, source in documents:
        sections = _sections(source, file, faults)
        if "resource_registry" in sections:
            type_map = type_map.overlaid(read_type_map(sections["resource_registry"], file, faults))
        stated = _strategies(sections.get(_STRATEGIES), file, faults)
        default = stated.pop("default", "overwrite")
        strategies |= stated
        for section, merged in values.items():
            for key, value in sections.get(section, {}).items():
                at = locate(source, Location(file), section, key)
                try:
                    strategy = strategies.get(key, default)
                    merged[key] = merging.merge(merged.get(key), value, strategy, types.get(key))
                    locations[section, key] = at
                except InvalidValue as error:
                    faults.append(Fault(at, f"parameter {key!r}: {error}"))
    return Environment(
        values["parameters"], values["parameter_defaults"], locations, tuple(faults), type_map
    )


def _sections(source: Map, file: str, faults: list[Fault]) -> dict[str, Map]:
    for key in VERSION_KEYS:
        if key in source:
            cause = f"this is a template, not an environment: it has {key}"
            raise TemplateError(Fault(locate(source, Location(file), key), cause))
    faults += source.warnings
    sections = {}
    for name, section in source.items():
        if name in _UNSUPPORTED:
            if not section:
                continue
            cause = f"the section {name} is not supported"
        elif name not in SECTIONS:
            cause = f"an environment has no section {name!r}{nearest(name, SECTIONS)}"
        elif section is None:
            cause = f"the section {name} is empty; remove it, or write {name}: {{}}"
        elif not isinstance(section, Map):
            cause = f"the section {name} must be a map"
        else:
            sections[name] = section
            continue
        faults.append(Fault(locate(source, Location(file), name), cause))
    return sections


def _strategies(section: Map | None, file: str, faults: list[Fault]) -> dict[str, str]:
    known, stated = merging.STRATEGIES, {}
    for key, strategy in (section or {}).items():
        if strategy in known:
            stated[key] = strategy
        else:
            cause = f"a merge strategy is one of {', '.join(known)}, not {strategy!r}"
            at = locate(section, Location(file), key)
            faults.append(Fault(at, cause + nearest(strategy, known), warning=True))
    return stated
