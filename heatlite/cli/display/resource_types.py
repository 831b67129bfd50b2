"""Describes resource types from their plugins' declarations, for `types`, `schema` and the manual."""

import dataclasses
import inspect
import textwrap
from collections.abc import Iterator
from typing import Any

from heatlite.cli.display import terminal
from heatlite.plugin.registry import Registry
from heatlite.plugin.resource import Resource
from heatlite.template.faults import InvalidValue
from heatlite.template.schema import Property, Schema

_ON_CHANGE = {
    "update": "updates in place",
    "replace": "a change replaces the resource",
    "refuse": "cannot be changed",
}
DEPENDS_ON_VALUES = "Some values turn an update in place into a replacement, which a plan shows."


def working_types(registry: Registry) -> dict[str, type[Resource]]:
    """Return the plugins that load, by type name, and print a warning for each that does not."""
    kinds = {}
    for name in registry.types.names():
        try:
            kinds[name] = registry.plugin(name)
        except InvalidValue as error:
            terminal.say(f"warning: {error}")
    return kinds


def description(documented: object) -> str:
    """Return the docstring of a type or a package, with each paragraph on one line."""
    paragraphs = inspect.cleandoc(documented.__doc__ or "").split("\n\n")
    return "\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)


def describe(name: str, kind: type[Resource]) -> dict[str, Any]:
    """Return a type's properties, update policy and attributes as plain data."""
    attributes = {
        key: {
            "type": declared.kind or "any",
            "description": " ".join(declared.description.split()),
            "deprecated": declared.deprecated,
        }
        for key, declared in sorted(kind.attributes().items())
    }
    return {
        "resource_type": name,
        "description": description(kind),
        "replacement_depends_on_values": kind.needs_replacement is not Resource.needs_replacement,
        "properties": _schema(kind.Properties, outermost=True),
        "update_policy": _schema(kind.UpdatePolicy),
        "attributes": attributes,
    }


def _schema(schema: type[Schema] | None, outermost: bool = False) -> dict[str, dict[str, Any]]:
    declared = schema.declared() if schema else {}
    return {name: describe_property(one, outermost) for name, one in sorted(declared.items())}


def describe_property(declared: Property, outermost: bool) -> dict[str, Any]:
    """Return one property as plain data. Only an `outermost` one says what a change to it does."""
    inner = declared.items or declared
    constraints = [_rule(rule) for rule in declared.rules]
    on_change = "refuse" if declared.immutable else "update" if declared.update else "replace"
    return {
        "type": declared.kind,
        "description": declared.description,
        "required": declared.required,
        "default": declared.default,
        "constraints": constraints + ([declared.constraint] if declared.constraint else []),
        "deprecated": declared.deprecated,
        "unsupported": declared.unsupported,
        "keys": _schema(inner.schema),
        **({"on_change": on_change} if outermost else {}),
    }


def facts(entry: dict[str, Any]) -> str:
    """Summarise a described property or attribute in one line: type, default, constraints."""
    if entry.get("unsupported"):
        return f"not supported: {entry['unsupported']}"
    known = [
        entry["type"],
        entry.get("required") and "required",
        entry.get("default") is not None and f"default {terminal.as_text(entry['default'])}",
        *entry.get("constraints", ()),
        _ON_CHANGE.get(entry.get("on_change", "")),
        entry["deprecated"] and f"deprecated: {entry['deprecated']}",
    ]
    return "; ".join(str(fact) for fact in known if fact)


def _rule(rule: Any) -> str:
    given = {name: value for name, value in dataclasses.asdict(rule).items() if value is not None}
    parts = " ".join(f"{name} {terminal.as_text(value)}" for name, value in given.items())
    return f"length {parts}" if type(rule).__name__ == "Length" else parts


def type_lines(described: dict[str, Any]) -> Iterator[str]:
    """Yield the text form of what `describe` returned."""
    yield described["resource_type"]
    paragraphs = described["description"].splitlines()
    if described["replacement_depends_on_values"]:
        paragraphs.append(DEPENDS_ON_VALUES)
    wrapped = (textwrap.fill(text, 98, break_on_hyphens=False) for text in paragraphs)
    yield from textwrap.indent("\n\n".join(wrapped), "  ").splitlines()
    for section in ("properties", "update_policy", "attributes"):
        if described[section]:
            yield from ("", section.replace("_", " ").capitalize() + ":")
            yield from _entry_lines(described[section], "  ")


def _entry_lines(entries: dict[str, dict[str, Any]], indent: str) -> Iterator[str]:
    for name, entry in entries.items():
        yield f"{indent}{name} ({facts(entry)})"
        if not entry.get("unsupported"):
            yield f"{indent}    {entry['description']}"
            yield from _entry_lines(entry.get("keys", {}), indent + "    ")
