"""Describes the resource types that a template can use, in the JSON of Heat's API."""

import contextlib
import dataclasses
import inspect
import re
from typing import Any, NamedTuple

from heatlite.api.responses.constraints import as_cfn, as_hot
from heatlite.errors import Refused
from heatlite.plugin.registry import TEMPLATE, Registry
from heatlite.template import bounds
from heatlite.template.definition import Definition, Library
from heatlite.template.faults import InvalidValue, Location
from heatlite.template.limits import Limits
from heatlite.template.parameters import KINDS, LIST
from heatlite.template.rules import Rule
from heatlite.template.schema import Property

_STATUSES = ("UNKNOWN", "SUPPORTED", "DEPRECATED", "UNSUPPORTED", "HIDDEN")
#: Heat dates each type by one of its own releases, which says nothing about heatlite's.
_SUPPORT = {"status": "SUPPORTED", "message": None, "version": None, "previous_status": None}
_PARAMETER_TYPES = {kind: name for name, kind in KINDS.items()} | {"integer": "number"}


class Type(NamedTuple):
    """A resource type, which a plugin or one of the operator's templates implements."""

    name: str
    plugin: str
    description: str
    service: str | None
    properties: dict[str, Property]
    attributes: dict[str, dict[str, str]]


class Types:
    """Looks up the plugins' types, and those that the operator's environments add or remap."""

    def __init__(self, registry: Registry, operators: Definition, limits: Limits) -> None:
        files = operators.files | {"": "heat_template_version: 2021-04-16"}
        self._library = Library(dataclasses.replace(operators, files=files), limits)
        self._environment = self._library.environment(registry.types)
        self._registry = registry

    def get(self, name: str) -> Type | None:
        with contextlib.suppress(InvalidValue):
            found = self._environment.implementation(name, "", Location(""))
            if found.is_template:
                return self._of_template(name, self._library.find(found.name, found.referrer))
            if found.name in self._registry.types:
                return self._of_plugin(name, found.name)
        return None

    def listing(
        self, name: str | None = None, version: str | None = None, support_status: str | None = None
    ) -> list[Type]:
        """Return the types that pass the filters. `name` is a pattern for the start of a name."""
        if support_status not in (None, *_STATUSES):
            raise Refused(f"support_status must be one of {', '.join(_STATUSES)}")
        if version is not None or support_status not in (None, _SUPPORT["status"]):
            return []
        names = sorted({*self._registry.types.names(), *self._environment.type_map.types})
        return list(filter(None, map(self.get, self._matching(names, name) if name else names)))

    def _matching(self, names: list[str], pattern: str) -> list[str]:
        try:
            with bounds.within(self._library.limits.max_expression_seconds):
                return list(filter(re.compile(pattern).match, names))
        except bounds.OutOfTime:
            raise Refused("the pattern in name takes too long to match") from None
        except (re.error, OverflowError, RecursionError, ValueError):
            # As in Heat, a faulty pattern matches nothing.
            return []

    def _of_plugin(self, name: str, plugin: str) -> Type:
        kind = self._registry.plugin(plugin)
        attributes = {
            key: _present(description=" ".join(one.description.split()), type=one.kind)
            for key, one in kind.attributes().items()
        }
        properties = _usable(kind.Properties.declared())
        return Type(
            name, plugin, inspect.cleandoc(kind.__doc__ or ""), kind.service, properties, attributes
        )

    def _of_template(self, name: str, file: str) -> Type:
        template = self._library.template(file)
        properties = {
            key: Property(
                one.description or "",
                kind=KINDS.get(one.type, "string"),
                required=not one.has_default,
                default=None if one.hidden else one.source.get(template.version.spell("default")),
                rules=tuple(r.rule for r in one.restrictions if not isinstance(r.rule, str)),
                update=True,
                secret=one.hidden,
            )
            for key, one in template.parameters.items()
        }
        attributes = {k: _present(description=o.description) for k, o in template.outputs.items()}
        return Type(name, TEMPLATE, template.description, None, properties, attributes)


def schema_of(kind: Type, with_description: bool = False) -> dict[str, Any]:
    """Return a type's properties and attributes as Heat's API shows them."""
    return {
        "resource_type": kind.name,
        "properties": {name: _property(one) for name, one in kind.properties.items()},
        "attributes": kind.attributes,
        "support_status": _SUPPORT,
        **({"description": kind.description} if with_description else {}),
    }


def _property(declared: Property) -> dict[str, Any]:
    inner = {"*": declared.items} if declared.items else {}
    inner = _usable(declared.schema.declared()) if declared.schema else inner
    return _present(
        type=declared.kind,
        description=declared.description or None,
        default=declared.default,
        required=declared.required,
        constraints=[as_hot(rule) for rule in _rules(declared)] or None,
        schema={name: _property(one) for name, one in inner.items()} or None,
        update_allowed=declared.update,
        immutable=declared.immutable,
    )


def template_for(kind: Type, hot: bool) -> dict[str, Any]:
    """Generate a template that wraps one resource of the type, as a start for a provider template."""
    name = kind.name.rpartition("::")[2]

    def section(**parts: Any) -> dict[str, Any]:
        return {key if hot else key.title(): part for key, part in _present(**parts).items()}

    current = {key: one for key, one in kind.properties.items() if not one.deprecated}
    parameters = {}
    for key, one in current.items():
        type_name = _PARAMETER_TYPES.get(one.kind, "json")
        # A comma-delimited list would turn its items into text.
        if type_name == LIST and one.items and one.items.kind == "map":
            type_name = "json"
        parameters[key] = section(
            type=type_name if hot else type_name.title().replace("_", ""),
            description=one.description,
            default=one.default,
            constraints=(hot and [as_hot(rule) for rule in _rules(one)]) or None,
        )
        if one.secret:
            parameters[key] |= {"hidden": True} if hot else {"NoEcho": "true"}
        for rule in () if hot else one.rules:
            parameters[key] |= as_cfn(rule)
    outputs = {
        key: section(
            value={"get_attr" if hot else "Fn::GetAtt": [name, key]},
            description=one.get("description"),
        )
        for key, one in kind.attributes.items()
    }
    outputs["OS::stack_id"] = section(value={"get_resource" if hot else "Ref": name})
    properties = {key: {"get_param" if hot else "Ref": key} for key in current}
    version = (
        {"heat_template_version": "2016-10-14"}
        if hot
        else {"HeatTemplateFormatVersion": "2012-12-12"}
    )
    return version | section(
        description=f"Initial template of {name}",
        parameters=parameters,
        resources={name: section(type=kind.name, properties=properties)},
        outputs=outputs,
    )


def _usable(properties: dict[str, Property]) -> dict[str, Property]:
    """Leave out unsupported properties, and former names, which Heat hides too."""
    return {key: one for key, one in properties.items() if not (one.successor or one.unsupported)}


def _rules(declared: Property) -> list[Rule | str]:
    return [*declared.rules, *([declared.constraint] if declared.constraint else [])]


def _present(**entries: Any) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value is not None}
