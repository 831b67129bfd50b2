"""Routes that read one stack: its state, outputs, template, environment and files.

A root stack's values come from the store. A nested stack's are evaluated from its parent's template.
Secrets are masked for a caller who may not update the stack.
"""

from typing import Any

from heatlite.api.errors import ApiError, forbidden, not_found
from heatlite.api.http.call import Call
from heatlite.api.http.routing import STACK, route
from heatlite.api.inputs.definition import files_of
from heatlite.api.responses import documents, masking, views
from heatlite.engine import (
    Inspection,
    Scope,
    StackView,
    Tree,
    check_readable,
    latest_definition,
)
from heatlite.store.records import IN_PROGRESS, Stack
from heatlite.template.definition import Definition
from heatlite.template.secrets import Secrets


@route("GET", STACK, "stacks:show")
def show(call: Call) -> Any:
    shown = views.stack_details(call, call.root, call.stack, Secrets(call.root.secrets))
    if call.flag("resolve_outputs", True) and call.stack.action != "DELETE":
        shown["outputs"] = [views.output(*pair) for pair in _outputs(call).items()]
    return {"stack": shown}


@route("GET", STACK + "/outputs", "stacks:list_outputs")
def list_outputs(call: Call) -> Any:
    return {"outputs": [views.output(*pair, False) for pair in _outputs(call).items()]}


@route("GET", STACK + "/outputs/{key}", "stacks:show_output")
def show_output(call: Call) -> Any:
    key, outputs = call.path["key"], _outputs(call)
    if key not in outputs:
        raise ApiError(404, "NotFound", f"Specified output key {key} not found.")
    return {"output": views.output(key, outputs[key])}


@route("GET", STACK + "/template", "stacks:template")
def template(call: Call) -> Any:
    definition = stored_definition(call, call.root)
    mask = masking.DefinitionMask(call, call.root, definition)
    if call.stack.owner_id is None:
        return mask.document(documents.template_of(definition, call.service.limits))
    if (nested := documents.nested_template(scope := nested_scope(call))) is None:
        raise forbidden("a template of the service's operator")
    return mask.document(documents.with_masks(scope, nested))


@route("GET", STACK + "/environment", "stacks:environment")
def environment(call: Call) -> Any:
    definition = stored_definition(call, call.root)
    shown = documents.environment_of(definition, call.service.limits)
    if call.stack.owner_id is not None:
        shown["parameters"] = StackView(call.stack, Secrets(call.root.secrets)).parameters
    return masking.DefinitionMask(call, call.root, definition).document(shown)


@route("GET", STACK + "/files", "stacks:files")
def files(call: Call) -> Any:
    definition = stored_definition(call, call.root)
    if call.stack.last_edit is not None:
        definition = nested_scope(call).bound.library.definition
    return masking.DefinitionMask(call, call.root, definition).files(files_of(definition))


def stored_definition(call: Call, holder: Stack) -> Definition:
    """Load the latest definition of a root stack or a snapshot."""
    check_readable(holder)
    if (definition := latest_definition(call.service.store, holder)) is None:
        raise not_found("template of the Stack", holder.name)
    return definition


def inspected_tree(call: Call) -> Tree:
    """Return a tree that loads only what is read, unless masking needs all the stack's secrets."""
    return call.part if masking.may_see_secrets(call) else call.tree


def inspection(call: Call) -> Inspection:
    """Return an object that evaluates the stack's attributes and nested templates."""
    return call.reading_engine.inspect(inspected_tree(call))


def nested_scope(call: Call) -> Scope:
    """Return the nested stack in the path with its template, or raise a 404 error."""
    if (scope := inspection(call).scope(call.stack)) is None:
        raise not_found("template of the Stack", call.stack.name)
    return scope


def _outputs(call: Call) -> dict[str, dict[str, Any]]:
    """Return the stack's outputs by name, masked for a caller who may not see secrets."""
    outputs = _unmasked_outputs(call)
    [values] = masking.stack_data(call, [{name: one["value"] for name, one in outputs.items()}])
    return {name: one | {"value": values[name]} for name, one in outputs.items()}


def _unmasked_outputs(call: Call) -> dict[str, dict[str, Any]]:
    """Return the stored outputs of a finished root stack, and evaluate those of any other."""
    stack = call.stack
    is_settled = stack.status != IN_PROGRESS or stack.action not in ("CREATE", "UPDATE", "ADOPT")
    if stack.owner_id is None and is_settled and not (stack.volatile and stack.outputs):
        return stack.outputs
    return inspection(call).outputs(stack)
