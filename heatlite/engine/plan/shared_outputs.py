"""Plan checks for outputs that one stack reads from another.

The reading stack is shown what has changed. The stack that is read may not be deleted, or drop an
output that is in use.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from heatlite.engine.evaluate.scope import Scope
from heatlite.engine.plan.planner import Planner
from heatlite.engine.plan.step import Action
from heatlite.engine.state.tree import ALL_OUTPUTS, Tree
from heatlite.errors import Refused, first_few, nearest
from heatlite.plugin.registry import EXTERNAL
from heatlite.store.records import Stack
from heatlite.template.diff import differences
from heatlite.template.values import is_known

if TYPE_CHECKING:
    from heatlite.store.store import Store


def note_changes(planner: Planner) -> None:
    """Add a note to each resource that reads another stack, on how the outputs in use have changed."""
    tree = planner.context.tree
    for step in planner.desired.values() if tree.outputs_read else ():
        row, desired = step.row, step.node.desired
        if row and desired and row.plugin.endswith(EXTERNAL) and step.action is Action.KEEP:
            sides = row.properties["outputs"], desired.properties.given()["outputs"]
            old, new = ({"outputs": _read(tree, str(row.physical_id), side)} for side in sides)
            step.notes += differences(old, new, row.marks or {}, desired.marks or {})


def missing_outputs(tree: Tree) -> Iterator[str]:
    """A warning for each output that the template reads and the other stack lacks."""
    for stack in {one.id: one for one in tree.other_stacks.values()}.values():
        for name in sorted(tree.outputs_read.get(stack.id, set()) - {*stack.outputs, ALL_OUTPUTS}):
            hint = nearest(name, stack.outputs)
            yield f"stack {stack.name!r} has no output {name!r}{hint}, so it reads as null"


def values_read(tree: Tree) -> dict[str, Any]:
    """Return the other stacks' outputs that a plan relies on, keyed by a phrase that names each stack."""
    return {
        f"the outputs of stack {stack.name!r}": [
            stack.id,
            _read(tree, stack.id, {name: one["value"] for name, one in stack.outputs.items()}),
        ]
        for stack in tree.other_stacks.values()
    }


def check_no_readers(store: "Store", root: Stack) -> Refused | None:
    """Return the refusal to remove a stack whose outputs another stack reads, or None if none does."""
    if readers := [repr(reader.name) for reader in _readers(store, root)]:
        return Refused(
            f"stack {root.name!r} is read by the stack {first_few(readers)}: "
            "delete that first, or take the reference out of its template"
        )
    return None


def dropped_outputs(planned: Scope) -> set[str]:
    """The names of the root's stored outputs that its new template lacks."""
    return planned.record.outputs.keys() - planned.bound.outputs.keys()


def check_dropped_outputs(store: "Store", root: Stack, dropped: set[str]) -> Refused | None:
    """Refuse to drop an output which another stack reads."""
    for reader in _readers(store, root) if dropped else ():
        read = reader.outputs_read.get(root.id, ())
        if names := sorted(repr(name) for name in dropped if name in read or ALL_OUTPUTS in read):
            return Refused(
                f"this would drop the output {first_few(names)}, which the stack {reader.name!r} "
                "reads: change that stack first"
            )
    return None


def _readers(store: "Store", root: Stack) -> list[Stack]:
    rows = store.search.holders([root.id], root.id)
    readers = {other.name: other for other, row in rows if row.plugin.endswith(EXTERNAL)}
    return [readers[name] for name in sorted(readers)]


def _read(tree: Tree, stack_id: str, outputs: Any) -> Any:
    read = tree.outputs_read.get(stack_id, ())
    if ALL_OUTPUTS in read or not is_known(outputs):
        return outputs
    return {name: value for name, value in outputs.items() if name in read}
