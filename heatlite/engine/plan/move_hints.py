"""Suggests the lines of a `--moves` file, for a plan that would delete and create what was only renamed.

It pairs each resource that the plan deletes with the most similar new one of the same type. The
result is only shown to the user, and is never applied by itself.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from heatlite.engine.evaluate.scope import Node, PlannedId
from heatlite.engine.plan.step import Action, Step
from heatlite.engine.state.address import Address
from heatlite.template.values import Unknown, same

#: How many old resources to compare each new one with. Both come in the order of their templates,
#: so a match is among the first few that are left.
_CANDIDATES = 50
_WORD = re.compile(r"[A-Za-z]+|\d+")


def suggest_moves(steps: Iterable[Step]) -> dict[str, str]:
    """Return the old path by the new path, for each resource that seems only to have moved.

    A resource that moves along with its nested stack or group gets no entry of its own.
    """
    gone: list[Node] = []
    new: list[Node] = []
    staying: list[tuple[Node, Node]] = []
    for step in steps:
        old, made = step.old, step.new
        is_retyped = bool(old and made and old.row.plugin != made.row.plugin)
        if old and step.harm and old.row.current and (step.action is Action.DELETE or is_retyped):
            gone += [] if old.row.external else [old]
        if made and made.will_be_new and old is None:
            new.append(made)
        if old and made and not is_retyped:
            staying.append((old, made))
    if not (gone and new):
        return {}
    pairs = _Pairs(*_without_swapped_members(gone, new))
    for old, made in staying:
        pairs.follow(old.row.properties, made.resource.props.given())
    # The surest matches first, so that no poor one takes what another resource fits better.
    for no_ties, exact in ((True, True), (False, True), (False, False)):
        for key in (lambda node: node.name, _properties, lambda node: ""):
            pairs.match(key, exact, no_ties)
    origins = pairs.origins
    found = {node.address: origins[node.address].address for node in new if node.address in origins}
    # A scaling group that moves keeps its members, whose names are not those of a new group's.
    members = {node.address for node in new if node.scope.bound.template.source is None}
    return {
        str(to): str(origin)
        for to, origin in found.items()
        if (to[-1] != origin[-1] and to not in members) or found.get(to.parent) != origin.parent
    }


def _without_swapped_members(gone: list[Node], new: list[Node]) -> tuple[list[Node], list[Node]]:
    """Leave out members that a group swaps for others, and all in them: those were not renamed."""
    losing = {old.address.parent for old in gone}
    owners = {node.scope.owner for node in new if node.address.parent in losing}
    stacks = (one.child_scope for one in owners if one and one.child_scope)
    # A group's template is generated, and so has no source.
    groups = {scope.address for scope in stacks if scope.bound.template.source is None}
    members = {node.address for node in (*gone, *new) if node.address.parent in groups}

    def is_outside(node: Node) -> bool:
        return members.isdisjoint(one.address for one in (node, *node.scope.owners))

    return list(filter(is_outside, gone)), list(filter(is_outside, new))


class _Pairs:
    """Pairs each new resource with the deleted resource that it seems to have been, in `origins`."""

    def __init__(self, gone: list[Node], new: list[Node]) -> None:
        self.origins: dict[Address, Node] = {}
        self._gone, self._new = dict.fromkeys(gone), {node.address: node for node in new}
        self._by_reference = {(old.row.plugin, str(old.row.reference)): old for old in gone}

    def match(self, key: Callable[[Node], str], exact: bool, no_ties: bool) -> None:
        """Pair resources of one type and `key`: if `exact`, only those whose properties agree, and
        if `no_ties`, only where no other fits as well."""
        left: dict[tuple[str, str], dict[Node, None]] = defaultdict(dict)
        for old in self._gone:
            left[old.row.plugin, key(old)][old] = None
        for node in list(self._new.values()):
            alike = left[node.row.plugin, key(node)]
            free = (old for old in alike if old in self._gone and node.address in self._new)
            first = itertools.islice(free, _CANDIDATES)
            scores = {old: _likeness(old, node, self.origins) for old in first}
            if not scores:
                continue
            best = max(scores, key=scores.__getitem__)
            is_tie = list(scores.values()).count(scores[best]) > 1
            if (scores[best][0] or not exact) and not (no_ties and is_tie):
                del alike[best]
                self._pair(best, node)

    def follow(self, before: Any, after: Any) -> None:
        """Pair what the properties of one resource referred to with what they now refer to."""
        if isinstance(after, PlannedId) and after.node.address in self._new:
            old = self._by_reference.get((after.node.row.plugin, str(before)))
            if old is not None and old in self._gone:
                self._pair(old, after.node)
        elif isinstance(before, dict) and isinstance(after, dict):
            for key in after:
                self.follow(before.get(key), after[key])
        elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
            for items in zip(before, after, strict=True):
                self.follow(*items)

    def _pair(self, old: Node, node: Node) -> None:
        self.origins[node.address] = old
        del self._gone[old], self._new[node.address]
        self.follow(old.row.properties, node.resource.props.given())


def _properties(node: Node) -> str:
    values = node.resource.props.given() if node.desired else node.row.properties
    return repr(sorted(values.items()))


def _likeness(old: Node, new: Node, origins: dict[Address, Node]) -> tuple[bool, bool, int, int]:
    """Return a score for how likely `new` is `old` renamed.

    Its parts are whether all properties agree, whether their stacks were paired, how many
    properties agree, and how many words their paths share.
    """
    before, after = old.row.properties, new.resource.props.given()
    agree = [_agree(before.get(key), after.get(key), origins) for key in before.keys() | after]
    parent = origins.get(new.address.parent)
    is_sibling = parent is not None and parent.address == old.address.parent
    words = set(_WORD.findall(old.path)).intersection(_WORD.findall(new.path))
    return all(agree), is_sibling, sum(agree), len(words)


def _agree(old: Any, new: Any, origins: dict[Address, Node]) -> bool:
    if isinstance(new, PlannedId):
        return new.node.address not in origins or origins[new.node.address].row.reference == old
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_agree(old[k], new[k], origins) for k in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_agree, old, new, itertools.repeat(origins)))
    return isinstance(new, Unknown) or same(old, new)
