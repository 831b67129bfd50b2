"""Refuses a template whose nested stacks would exceed `max_resources`, without expanding them all.

Resources are counted level by level. Nested stacks with the same template are evaluated once, with
the values in which they differ left unknown. What is unknown is not counted, so the planner may
find more resources, but never fewer.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from heatlite.engine.evaluate.binding import bind_child, bind_root
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.diagnostics import Diagnostics
from heatlite.engine.evaluate.resolve import plugin_of, resolve
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.evaluate.services import offline_context
from heatlite.plugin.host import ChildDefinition, Member
from heatlite.plugin.stack import StackResource
from heatlite.store.records import Row
from heatlite.template.faults import LimitExceeded
from heatlite.template.values import Unknown, same

T = TypeVar("T")
#: A stack, and how many resources of the tree each of its own stands for.
_Sample = tuple[Scope, dict[str, int]]
#: What a nested stack can read of its resource. Stacks of one kind may differ in it.
_FACADE: dict[str, Any] = dict.fromkeys(("metadata", "deletion_policy", "update_policy"), Unknown())


class _SimilarStacks(NamedTuple):
    """One nested stack that stands for `copies` nested stacks with the same template."""

    owner: Node
    definition: ChildDefinition
    copies: int


def check_resource_limit(real: EvaluationContext) -> None:
    """Raise `LimitExceeded` if the template and its nested stacks have too many resources."""
    context = offline_context(real.library, real.registry, real.limits)
    root = bind_root(Scope(context, context.tree.root))
    level: list[_Sample] = [(root, dict.fromkeys(root.bound.resources, 1))]
    total = 0
    while level:
        kinds: dict[Hashable, _SimilarStacks] = {}
        for scope, weights in level:
            # With no nodes, whatever refers to a resource is then unknown.
            scope.is_planned = True
            for name in (name for name in weights if name not in scope.bound.uncertain):
                total += weights[name]
                at = scope.location(name)
                real.limits.enforce("max_resources", total, "the number of resources", at)
                _unless_faulty(_sort, kinds, scope, name, weights[name])
        level = [sample for kind in kinds.values() if (sample := _unless_faulty(_enter, *kind))]


def _unless_faulty(step: Callable[..., T], *arguments: Any) -> T | None:
    """Call `step`, and return None if it fails. The planner reports such faults later."""
    try:
        return step(*arguments)
    except LimitExceeded:
        raise
    except Exception:
        return None


def _sort(kinds: dict[Hashable, _SimilarStacks], scope: Scope, name: str, copies: int) -> None:
    """Add the resource's nested stack, if it has one, to those of its kind."""
    if not issubclass(plugin_of(scope, name)[2], StackResource):
        return
    desired = resolve(scope, name, Diagnostics())
    assert desired is not None
    row = Row(name=name, stack_id=scope.record.id, type=desired.type, plugin=desired.plugin)
    owner = Node(scope, name, row, dataclasses.replace(desired, **_FACADE))
    assert isinstance(owner.resource, StackResource)
    definition = owner.resource.child_definition()
    if definition.partial:
        return
    key: Hashable = owner
    if definition.template is not None:
        environment, at = scope.bound.environment, scope.location(name)
        below = environment.for_child(name, desired.type).type_map
        found = environment.implementation(desired.type, name, at)
        key = (found, definition.template, at.file, frozenset(below.types), repr(below.resources))
    if other := kinds.get(key):
        parameters = _common(other.definition.parameters, definition.parameters)
        definition = dataclasses.replace(definition, parameters=parameters)
        copies += other.copies
    kinds[key] = _SimilarStacks(owner, definition, copies)


def _enter(owner: Node, definition: ChildDefinition, copies: int) -> _Sample:
    """Prepare a nested stack for counting, with one member for each set of similar members.

    Return its scope, and how many real resources each of its resources stands for.
    """
    environment = owner.scope.bound.environment
    by_name = bool(environment.for_child(owner.name, owner.row.type).type_map.resources)
    first: dict[str, str] = {}
    members: dict[str, Member] = {}
    alike: Counter[str] = Counter()
    for name, member in definition.members.items():
        one = name if by_name else first.setdefault(member.type, name)
        properties = _common(members.get(one, member).properties, member.properties)
        members[one] = Member(member.type, properties)
        alike[one] += 1
    scope = bind_child(owner, dataclasses.replace(definition, members=members))
    return scope, {name: copies * alike.get(name, 1) for name in scope.bound.resources}


def _common(one: Any, other: Any) -> Any:
    """Return what two values have in common, with `Unknown` wherever they differ."""
    if isinstance(one, dict) and isinstance(other, dict):
        return {
            key: _common(one[key], other[key]) if key in one and key in other else Unknown()
            for key in one | other
        }
    return one if same(one, other) else Unknown()
