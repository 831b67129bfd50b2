"""Merges a stack's environment files, and derives the environment of each nested stack."""

import contextlib
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from heatlite.errors import nearest
from heatlite.template.document import Map, locate
from heatlite.template.event_sinks import read_event_sinks
from heatlite.template.faults import Fault, InvalidValue, Location, TemplateError
from heatlite.template.merging import Merger
from heatlite.template.type_map import Implementation, TypeMap, read_type_map
from heatlite.template.versions import VERSION_KEYS

SECTIONS = ("parameters", "parameter_defaults", "resource_registry", "parameter_merge_strategies")


@dataclass(frozen=True)
class Environment:
    """The merged environment of one stack: parameters, defaults, the resource registry and event sinks."""

    parameters: dict[str, Any] = field(default_factory=dict)
    parameter_defaults: dict[str, Any] = field(default_factory=dict)
    #: By section and key, where a value was last set.
    locations: dict[tuple[str, str], Location] = field(default_factory=dict)
    #: Errors and warnings in the files; only the root's environment has them.
    faults: tuple[Fault, ...] = ()
    type_map: TypeMap = field(default_factory=lambda: TypeMap(()))
    #: The Zaqar queues that get the events of the whole tree, each with `type`, `target` and `ttl`.
    event_sinks: tuple[dict[str, Any], ...] = ()

    def implementation(self, type_name: str, resource: str, location: Location) -> Implementation:
        """Return the plugin or template that a resource's type stands for. Raises `InvalidValue`."""
        return self.type_map.follow(type_name, resource, location.file)[0]

    def for_child(self, resource: str, type_name: str) -> "Environment":
        """Return the environment of a nested stack.

        It lacks the registry entry that led to that stack, so that a template can wrap a built-in
        type.
        """
        entry = self.type_map.follow(type_name, resource, "")[1]
        return Environment(
            parameter_defaults=self.parameter_defaults,
            locations=self.locations,
            type_map=self.type_map.below(resource, without=entry),
        )

    def overlaid(self, later: "Environment") -> "Environment":
        """Return this nested stack's environment with `later`, which it was given directly, on top."""
        return Environment(
            later.parameters,
            self.parameter_defaults | later.parameter_defaults,
            self.locations | later.locations,
            later.faults,
            self.type_map.overlaid(later.type_map),
        )

    def unranked(self) -> "Environment":
        """Return this environment with global registry entries ranked equal to the user's, not below."""
        flat = replace(self.type_map, global_files=frozenset(), overridden={})
        return replace(self, type_map=flat)

    def hooks(self, resource: str) -> frozenset[str]:
        return self.type_map.chosen(resource, "hooks")

    def restricted_actions(self, resource: str) -> frozenset[str]:
        return self.type_map.chosen(resource, "restricted_actions")


def combine(
    documents: Iterable[tuple[str, Map]],
    parameter_types: Mapping[str, str],
    resource_types: Container[str],
    global_files: Iterable[str] = (),
) -> Environment:
    """Merge environment files into one environment.

    Later files win. `parameter_types` are those of the root template.
    """
    faults: list[Fault] = []
    sinks: list[dict[str, Any]] = []
    merger = Merger(parameter_types, faults)
    type_map = TypeMap(resource_types, global_files=frozenset(global_files))
    for file, source in documents:
        sections = _sections(source, file, faults)
        merger.add(sections, file)
        sinks += [one for one in read_event_sinks(source, file, faults) if one not in sinks]
        if registry := sections.get("resource_registry"):
            faults += _idle_nulls(registry, file, type_map)
            type_map = type_map.overlaid(read_type_map(registry, file, faults))
    faults += _idle_overrides(type_map)
    return Environment(
        merger.values["parameters"],
        merger.values["parameter_defaults"],
        merger.locations,
        tuple(faults),
        type_map,
        tuple(sinks),
    )


def _idle_nulls(registry: Map, file: str, earlier: TypeMap) -> Iterator[Fault]:
    """Warn of each null in a registry that looks as if it removed an earlier entry, which it does not."""
    for key, value in registry.items():
        if value is None and key in earlier.types:
            cause = f"null does not remove the entry for {key!r} at {earlier.types[key].location}"
            yield Fault(locate(registry, Location(file), key), cause, warning=True)


def _idle_overrides(type_map: TypeMap) -> Iterator[Fault]:
    """Warn of each entry that maps a built-in type to one that does not exist, and so has no effect."""
    for key, target in type_map.types.items():
        if key in type_map.known:
            with contextlib.suppress(InvalidValue):
                if type_map.follow(key, "", "")[0].name == key != target.name:
                    cause = f"there is no type {target.name!r}, so {key} stays as it is"
                    yield Fault(target.location, cause, warning=True)


def _sections(source: Map, file: str, faults: list[Fault]) -> dict[str, Map]:
    for key in VERSION_KEYS:
        if key in source:
            cause = f"this is a template, not an environment: it has {key}"
            raise TemplateError(Fault(locate(source, Location(file), key), cause))
    faults += source.warnings
    sections = {}
    for name, section in source.items():
        if name == "event_sinks":
            continue
        if name == "encrypted_param_names":
            # The store encrypts every parameter, so the names add nothing.
            if not section or isinstance(section, list):
                continue
            cause = f"the section {name} must be a list"
        elif name not in SECTIONS:
            cause = (
                f"an environment has no section {name!r}{nearest(name, [*SECTIONS, 'event_sinks'])}"
            )
        elif section is None:
            cause = f"the section {name} is empty; remove it, or write {name}: {{}}"
        elif section in ("", []):
            continue
        elif not isinstance(section, Map):
            cause = f"the section {name} must be a map"
        else:
            sections[name] = section
            continue
        faults.append(Fault(locate(source, Location(file), name), cause))
    return sections
