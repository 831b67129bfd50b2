"""Computes the values of a template's `outputs` from the stack's resources, in the form that is stored.

An output that fails gets an error in place of its value, and does not fail the others or the stack.
"""

import contextlib
from typing import Any

from heatlite.engine.evaluate.binding import bind_root
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.scope import Scope
from heatlite.engine.evaluate.walk import AsBuilt, walk
from heatlite.engine.state.log import log_bug
from heatlite.errors import HeatliteError
from heatlite.plugin.failure import describe
from heatlite.template.definition import Definition, Library
from heatlite.template.faults import TemplateError
from heatlite.template.values import is_known

#: By name: `value`, `description`, `error`, and the `marks` of any secrets in the value.
Outputs = dict[str, dict[str, Any]]


def as_built(context: EvaluationContext, definition: Definition, visitor: AsBuilt) -> Scope:
    """Return the root stack's scope, with a node for each resource that exists.

    If the template cannot be bound, the scope is returned unbound.
    """
    context.library = Library(definition, context.limits)
    scope = Scope(context, context.tree.root)
    with contextlib.suppress(HeatliteError):
        walk(bind_root(scope), visitor)
    return scope


def resolve_outputs(scope: Scope) -> Outputs:
    """Evaluate each of the stack's outputs, and return them in the form that is stored."""
    outputs = {}
    for name, output in scope.bound.outputs.items():
        entry: dict[str, Any] = {"value": None, "description": output.description, "error": None}
        try:
            value = scope.bound.output(name, scope)
            if not is_known(value):
                raise HeatliteError("it is not known until the stack has been applied")
            entry["value"] = value
            marks = scope.bound.marks({name: output.value}, {name: value})
            entry["marks"] = scope.context.secrets.with_earlier({name: value}, marks)
        except Exception as error:
            log_bug(f"the output {name} failed", error, scope.context.secrets)
            entry["error"] = scope.context.secrets.mask(describe(error))
            if isinstance(error, TemplateError):
                entry["facts"] = error.faults[0].facts
        outputs[name] = entry
    return outputs


def renewed_outputs(scope: Scope) -> Outputs:
    """Return the stored outputs, each with its present value if that can be read."""
    fresh = resolve_outputs(scope) if scope.is_bound else {}
    return scope.record.outputs | {n: one for n, one in fresh.items() if one["error"] is None}


def outputs_as_errors(outputs: Outputs, cause: str) -> Outputs:
    """The same outputs with an error in place of each value."""
    return {name: one | {"value": None, "error": cause} for name, one in outputs.items()}
