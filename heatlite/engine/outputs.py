"""Resolves a root stack's outputs. One that fails harms neither the others nor the stack."""

from typing import Any

from heatlite.engine.scope import Scope
from heatlite.errors import HeatliteError
from heatlite.plugin.failure import describe
from heatlite.template.values import is_known


def resolve_outputs(scope: Scope, *, skip: bool = False) -> dict[str, dict[str, Any]]:
    outputs = {}
    for name, output in scope.bound.outputs.items():
        entry = {"value": None, "description": output.description, "error": None}
        try:
            if skip:
                raise HeatliteError("the operation was interrupted")
            value = scope.bound.output(name, scope)
            if not is_known(value):
                raise HeatliteError("it is not known until the stack has been applied")
            entry["value"] = value
        except Exception as error:
            entry["error"] = scope.context.secrets.mask(describe(error))
        outputs[name] = entry
    return outputs
