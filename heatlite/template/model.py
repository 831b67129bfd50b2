"""A parsed template, the same for both dialects."""

from dataclasses import dataclass, field
from typing import Any

from heatlite.template import document, expressions
from heatlite.template.faults import Fault, Location, TemplateError

_CFN_KEYS = {
    "type": "Type",
    "properties": "Properties",
    "metadata": "Metadata",
    "depends_on": "DependsOn",
    "deletion_policy": "DeletionPolicy",
    "update_policy": "UpdatePolicy",
    "default": "Default",
    "hidden": "NoEcho",
    "value": "Value",
    "description": "Description",
    "parameters": "Parameters",
    "resources": "Resources",
    "outputs": "Outputs",
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    location: Location
    default: Any = None
    hidden: bool = False
    immutable: bool = False


@dataclass(frozen=True)
class ResourceDefinition:
    """One resource. Its values are expressions; `source` is the text they came from."""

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

    def locate(self, section: str, *path: str | int) -> Location:
        """The line of `path` within a section, which is named as in HOT."""
        if isinstance(self.source, dict) and section not in self.source:
            section = _CFN_KEYS.get(section, section)
        return document.locate(self.source, self.location, section, *path)


@dataclass(frozen=True)
class Output:
    name: str
    value: Any
    location: Location
    description: str | None = None


@dataclass(frozen=True)
class Template:
    file: str
    description: str = ""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    resources: dict[str, ResourceDefinition] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)
    faults: tuple[Fault, ...] = ()


def parse_template(text: str, file: str) -> Template:
    source = document.parse(text, file)
    hot = "heat_template_version" in source
    if not hot and not {"HeatTemplateFormatVersion", "AWSTemplateFormatVersion"} & set(source):
        raise TemplateError(Fault(Location(file), "the template names no version"))

    def get(part: Any, key: str) -> Any:
        return part.get(key if hot else _CFN_KEYS.get(key))

    def entries(key: str) -> list[tuple[str, Any, Location]]:
        section = get(source, key) or {}
        return [(n, e, document.locate(section, Location(file), n)) for n, e in section.items()]

    def resource(name: str, entry: Any, at: Location) -> ResourceDefinition:
        after = get(entry, "depends_on") or ()
        parts = ("properties", "metadata", "update_policy", "deletion_policy", "external_id")
        return ResourceDefinition(
            name,
            get(entry, "type"),
            at,
            **{part: expressions.parse(get(entry, part), at) for part in parts},
            depends_on=(after,) if isinstance(after, str) else tuple(after),
            source=entry,
        )

    return Template(
        file,
        get(source, "description") or "",
        {
            name: Parameter(
                name,
                get(entry, "type").lower(),
                at,
                get(entry, "default"),
                bool(get(entry, "hidden")),
                bool(get(entry, "immutable")),
            )
            for name, entry, at in entries("parameters")
        },
        {name: resource(name, entry, at) for name, entry, at in entries("resources")},
        {
            name: Output(
                name, expressions.parse(get(entry, "value"), at), at, get(entry, "description")
            )
            for name, entry, at in entries("outputs")
        },
    )
