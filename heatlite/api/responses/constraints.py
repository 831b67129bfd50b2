"""Writes a parameter's or property's constraints as the API returns them, in HOT's or
CloudFormation's syntax.

A constraint is a `Rule`, such as a range or a pattern, or a string that names a custom constraint.
"""

from typing import Any

from heatlite.template.rules import Choices, Length, Modulo, Pattern, Range, Rule


def as_hot(rule: Rule | str) -> dict[str, Any]:
    if isinstance(rule, Range | Length | Modulo):
        given = {key: value for key, value in vars(rule).items() if value is not None}
        return {type(rule).__name__.lower(): given}
    if isinstance(rule, Choices):
        return {"allowed_values": list(rule.allowed)}
    if isinstance(rule, Pattern):
        return {"allowed_pattern": rule.pattern}
    return {"custom_constraint": rule}


def as_cfn(rule: Rule | str) -> dict[str, Any]:
    ((kind, arguments),) = as_hot(rule).items()
    if not isinstance(arguments, dict):
        return {kind.title().replace("_", ""): arguments}
    noun = {"range": "Value", "length": "Length", "modulo": ""}[kind]
    return {key.title() + noun: value for key, value in arguments.items()}
