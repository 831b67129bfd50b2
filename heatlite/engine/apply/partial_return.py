"""Rolls a resource back as far as possible, when a rollback or a restore cannot undo all its changes.

A volume that was renamed and enlarged, for example, gets its old name back and keeps its size.
"""

import contextlib
from dataclasses import replace

from heatlite.engine.evaluate.desired import DesiredResource
from heatlite.engine.evaluate.scope import Node
from heatlite.engine.plan.derive import derive
from heatlite.engine.plan.gate import Gate
from heatlite.engine.plan.step import Action, Step
from heatlite.errors import Refused
from heatlite.plugin.resource import changed_properties
from heatlite.template import marks
from heatlite.template.faults import InvalidValue


def partial_return(gate: Gate, old: Node, desired: DesiredResource) -> Step:
    """Return a step that gives the resource each desired property that an update in place can give.

    The others, such as the size of a volume that has grown, stay as they are.
    """
    old = _record_as_drift(old, desired)
    scope, name, built = old.scope, old.name, old.resource.props
    as_built = replace(desired, properties=built, marks=old.row.marks)
    best, returning = Step(Action.KEEP, old, Node(scope, name, old.row, as_built)), set[str]()
    for one in sorted(changed_properties(built, desired.properties)):
        mixed = _mixed(as_built, desired, returning | {one})
        with contextlib.suppress(InvalidValue, Refused):
            step = derive(scope, name, mixed)
            if step.action is Action.UPDATE and step.row is old.row and step.refusal is None:
                step.new = Node(scope, name, old.row, mixed)
                step.new.resource.validate()
                gate.admit(step)
                best, returning = step, returning | {one}
    return best


def _record_as_drift(old: Node, desired: DesiredResource) -> Node:
    """Store the desired value of each property that cannot shrink again, and return the resource.

    The object then counts as drifted, and the template that it went back to can be applied again.
    """
    scope, name, row = old.scope, old.name, old.row
    as_built, grown = replace(desired, properties=old.resource.props, marks=row.marks), set[str]()
    for one in changed_properties(as_built.properties, desired.properties):
        refusal = derive(scope, name, _mixed(as_built, desired, {one})).refusal
        if refusal is not None and refusal.facts.get("kind") == "grown":
            grown.add(one)
    if not grown:
        return old
    recorded = _mixed(as_built, desired, grown)
    row.properties, row.marks = recorded.properties.given(), recorded.marks
    old.touch()
    return Node(scope, name, row)


def _mixed(built: DesiredResource, desired: DesiredResource, names: set[str]) -> DesiredResource:
    """Return `built` with the properties `names` of `desired`, and the marks of each one's secrets."""
    sources = {name: built for name in built.properties.given() if name not in names}
    sources |= {name: desired for name in desired.properties.given() if name in names}
    values = {name: source.properties.given()[name] for name, source in sources.items()}
    mark = marks.assembled(
        (name, None, marks.part(marks.root(source.marks or {}), name))
        for name, source in sources.items()
    )
    # Marks say where the values hold secrets. An earlier release stored none, and found them by text.
    packed = None if built.marks is None else marks.packed(values, mark)
    return replace(built, properties=built.kind.Properties(values), marks=packed)
