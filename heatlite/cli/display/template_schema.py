"""Builds the JSON Schema that `heatlite schema` prints, with which editors complete and check templates.

The schema must accept all that `heatlite validate` accepts.
"""

import re
from collections.abc import Iterable
from importlib import resources
from typing import Any

import yaml

from heatlite.cli.display import resource_types
from heatlite.plugin.registry import Registry
from heatlite.plugin.resource import Resource
from heatlite.template.model import DELETION_POLICIES
from heatlite.template.parameters import KINDS
from heatlite.template.rules import Choices, Length, Range
from heatlite.template.schema import Property, Schema
from heatlite.template.versions import VERSION_KEYS, VERSIONS, spellings

Json = dict[str, Any]
_LENGTH_OF = {"string": "Length", "list": "Items", "map": "Properties"}


def template_schema(registry: Registry) -> Json:
    """Return the schema: the outline in template_schema.yaml, plus the installed types."""
    outline = yaml.safe_load(
        resources.files(__package__).joinpath("template_schema.yaml").read_bytes()
    )
    types = resource_types.working_types(registry)
    functions = sorted({name for version in VERSIONS for name in version.functions})
    policies = [*DELETION_POLICIES, *map(str.lower, DELETION_POLICIES)]
    outline["definitions"] |= {
        **{key: {"enum": list(spellings(key))} for key in VERSION_KEYS},
        **{name: _properties(kind) for name, kind in types.items()},
        "function": {
            "type": "object",
            "properties": {name: {} for name in functions},
            "additionalProperties": False,
            "minProperties": 1,
            "maxProperties": 1,
        },
        # An environment may map any other name.
        "type": _suggesting(types),
        "custom_constraint": _suggesting(registry.constraints.names()),
        "parameter_type": {"enum": list(KINDS)},
        "deletion_policy": {"anyOf": [{"enum": policies}, _ref("function")]},
        "hot_types": _by_type(types, "type", "properties"),
        "cfn_types": _by_type(types, "Type", "Properties"),
    }
    return outline


def _ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


def _suggesting(names: Iterable[str]) -> Json:
    return {"anyOf": [{"enum": list(names)}, {"type": "string"}]}


def _by_type(names: Iterable[str], type_key: str, properties_key: str) -> Json:
    cases = [
        {
            "if": {"required": [type_key], "properties": {type_key: _exactly(name)}},
            "then": {"properties": {properties_key: _ref(name)}},
        }
        for name in names
    ]
    # The properties of an existing object are not read.
    return {"if": {"required": ["external_id"]}, "else": {"allOf": cases}}


def _exactly(name: str) -> Json:
    """Return a schema that matches only `name`.

    `const` would not do: during completion, yaml-language-server takes any prefix for a match.
    """
    return {"type": "string", "pattern": f"^{re.escape(name)}$"}


def _properties(kind: type[Resource]) -> Json:
    if kind.Properties.values_unused:
        return {}
    return {
        "description": resource_types.description(kind),
        **_map(kind.Properties, outermost=True),
    }


def _map(schema: type[Schema], outermost: bool = False) -> Json:
    declared = schema.declared()
    renamed = {one.successor for one in declared.values()}
    keys = {
        "type": ["object", "null"],
        "properties": {name: _property(one, outermost) for name, one in declared.items()},
        "additionalProperties": schema.open,
        "required": [n for n, one in declared.items() if one.required and n not in renamed],
    }
    # With `anyOf`, an editor would call a misspelt key a misspelt function.
    return {"if": _ref("function"), "else": keys}


def _property(declared: Property, outermost: bool) -> Json:
    facts = resource_types.facts(resource_types.describe_property(declared, outermost))
    made = {"description": f"{declared.description} ({facts})", **_value(declared)}
    if declared.deprecated or declared.unsupported:
        made["doNotSuggest"] = True
    return made


def _value(declared: Property) -> Json:
    if declared.schema is not None:
        return _map(declared.schema)
    limits: Json = {"items": _value(declared.items)} if declared.items else {}
    for rule in declared.rules:
        if isinstance(rule, Range):
            limits |= {"minimum": rule.min, "maximum": rule.max}
        elif isinstance(rule, Length) and (noun := _LENGTH_OF.get(declared.kind)):
            limits |= {f"min{noun}": rule.min, f"max{noun}": rule.max}
        elif isinstance(rule, Choices):
            choices = {"enum": _spellings(rule.allowed)}
            listed = {"items": {"anyOf": [choices, _ref("function")]}}
            limits |= listed if declared.kind == "list" else choices
    written = {key: value for key, value in limits.items() if value is not None}
    literal = written if "enum" in written else {"allOf": [_ref(declared.kind)], **written}
    return {"anyOf": [literal, _ref("function"), {"type": "null"}]}


def _spellings(choices: Iterable[Any]) -> list[Any]:
    """Return the choices, with each whole number both as a number and as a string."""
    spelt = list(choices)
    for text in [str(choice) for choice in spelt if str(choice).isdecimal()]:
        spelt += [one for one in (text, int(text)) if one not in spelt]
    return spelt
