"""Reads the outputs of another root stack, for a resource whose `external_id` names that stack.

This is like Terraform's remote state. The outputs become the reading resource's properties, and are
stored with it. So the reader keeps the values that it was last applied with, whatever the other
stack does meanwhile.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.state.tree import ALL_OUTPUTS
from heatlite.errors import nearest
from heatlite.store.records import Stack
from heatlite.template.faults import InvalidValue
from heatlite.template.marks import Marks, assembled, packed, part, root
from heatlite.template.secrets import Secrets
from heatlite.template.values import Unknown, is_known


class OtherStack(NamedTuple):
    """Another stack's id, its name and outputs as `properties`, and where those hold secrets."""

    id: Any
    properties: dict[str, Any]
    marks: Marks


def read_stack(context: EvaluationContext, given: Any) -> OtherStack:
    """Return the outputs of the stack with that id or name.

    The stack is read once for a plan and the operation that follows. Raises `InvalidValue`.
    """
    if context.store is None or not is_known(given):
        return unknown_stack(given)
    found = context.tree.other_stacks
    if (key := str(given)) not in found:
        found[key] = _find(context, key)
    stack = found[key]
    values = {name: output["value"] for name, output in stack.outputs.items()}
    errors = {name: output["error"] for name, output in stack.outputs.items() if output["error"]}
    if stack.target != stack.last_good or stack.partly_applied:
        # Such a null stands for a resource that is not built yet, and must not reach a property.
        unbuilt = (name for name, value in values.items() if value is None)
        errors = dict.fromkeys(unbuilt, "that stack's last change is unfinished") | errors
    properties = {"stack_name": stack.name, "outputs": values, "errors": errors}
    if concealment := context.concealment:
        properties |= {"outputs": concealment.outputs(stack), "errors": concealment.masked(errors)}
        return OtherStack(stack.id, properties, {})
    # An earlier release stored no marks, and only the text of its secrets can tell.
    secrets = Secrets(stack.secrets)
    marks = (
        (name, None, part(root(secrets.completed({name: one["value"]}, one.get("marks"))), name))
        for name, one in stack.outputs.items()
    )
    mark = assembled([("outputs", None, assembled(marks))])
    return OtherStack(stack.id, properties, packed(properties, mark))


def check_still_there(context: EvaluationContext, stack_id: str) -> None:
    """Raises `InvalidValue` if the stack's delete has begun since it was read, or if it has dropped
    an output that was read."""
    now, tree = _find(context, stack_id), context.tree
    read = tree.outputs_read.get(stack_id, ())
    had = {name for one in tree.other_stacks.values() if one.id == stack_id for name in one.outputs}
    for name in sorted(had - now.outputs.keys()):
        if name in read or ALL_OUTPUTS in read:
            raise InvalidValue(f"stack {now.name!r} has just dropped its output {name!r}")


def unknown_stack(given: Any) -> OtherStack:
    """Return a stand-in, with unknown outputs, for a stack that cannot be read."""
    return OtherStack(given, {"stack_name": Unknown(), "outputs": Unknown(), "errors": {}}, {})


def note_read(context: EvaluationContext, stack: OtherStack, path: Sequence[Any]) -> None:
    """Record that the template reads the output `path[0]`, or all outputs if `path` is empty.

    Any secrets in those outputs become secrets of the reading stack too.
    """
    if not is_known(outputs := stack.properties["outputs"]):
        return
    context.tree.note_read(stack.id, str(path[0]) if path else ALL_OUTPUTS)
    marks = part(root(stack.marks), "outputs")
    for name in (one for one in outputs if not path or one == path[0]):
        if isinstance(mark := part(marks, name), str):
            origin = f"the output {name} of stack {stack.properties['stack_name']}"
            context.secrets.add_hidden(outputs[name], origin)
        else:
            context.secrets.add_marked(outputs[name], mark)


def _find(context: EvaluationContext, given: str) -> Stack:
    store = context.store
    assert store is not None
    stack = next(iter(store.roots(given)), None)
    if (pair := store.search.by_id(given)) and pair[0].project == store.project:
        if pair[0].id != given:
            raise InvalidValue(f"{given} is nested: read the outputs of the stack {pair[0].name!r}")
        stack = pair[0] if pair[0].deleted_at is None else None
    if stack is None or stack.project != store.project:
        known = nearest(given, store.search.root_ids(store.project))
        raise InvalidValue(f"there is no stack {given!r} to read{known}")
    if stack.id == context.tree.root.id:
        raise InvalidValue("a stack cannot read its own outputs")
    if stack.unopened is not None:
        raise InvalidValue(f"stack {stack.name!r} was stored under another key file")
    if stack.action == "DELETE" or not (stack.last_good or stack.outputs):
        raise InvalidValue(f"stack {stack.name!r} has no outputs to read: it is {stack.state}")
    return stack
