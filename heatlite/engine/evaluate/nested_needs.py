"""Finds implicit dependencies between resources in different nested stacks.

A resource type lists keys for what it `needs` and `provides`. A subnet provides a part of its
network, and a port needs all parts of its network. When the two are in different nested stacks,
this module orders the nested stacks, or makes the one resource wait for the other.
"""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from heatlite.engine.evaluate.scope import Node, PlannedId
from heatlite.engine.state.address import Address
from heatlite.plugin.resource import PARTS_OF
from heatlite.scheduler.graphs import find_cycle
from heatlite.scheduler.sharing import yielding
from heatlite.template.schema import Property
from heatlite.template.values import Unknown

R = TypeVar("R", bound=Hashable)
#: Stands for an object of which nothing is known yet, so that it may be any.
_ANY = "<any>"


class NestedNeeds(Generic[R]):
    """The implicit dependencies among one stack's resources, counting all that is nested in each.

    `inside` has all the nodes below each resource that is a nested stack.
    """

    def __init__(self, resources: Mapping[R, Node], inside: Mapping[R, Iterable[Node]]) -> None:
        self._nested = set(inside)
        #: The addresses that need or provide each region's key, grouped by the resource of this
        #: stack that they are in.
        self._needing: dict[Any, dict[R, list[Address]]] = defaultdict(lambda: defaultdict(list))
        self._providing: dict[Any, dict[R, list[Address]]] = defaultdict(lambda: defaultdict(list))
        #: The groups that are built in batches, so that some members must end before others begin.
        self._batched: list[Address] = []
        #: The keys of the parts of objects that are yet to be made here, and so have no other parts.
        self._of_new: set[Hashable] = set()
        if inside and len(resources) > 1:
            self._collect(
                [(r, n) for r, own in resources.items() for n in (own, *inside.get(r, ()))]
            )

    def pairs(self) -> set[tuple[R, R]]:
        """Return the pairs in which the first resource waits for the second, as if by `depends_on`.

        An example is a group whose members have ports, and the subnet beside the group. Nested
        stacks that need each other get no pair and run in parallel. So do two that each provide
        what both need, such as a router interface.
        """
        graph = defaultdict[R, set[R]](set)
        for key, needers, providers in self._matches():
            peers = providers.keys() & needers.keys() & self._nested
            others = providers.keys() - peers
            for one in needers:
                awaited = (others if one in peers else providers.keys()) - {one}
                # For any other key, the stack's own graph has the pairs that are not nested.
                graph[one] |= (
                    awaited if one in self._nested or _is_part(key) else awaited & self._nested
                )
        while cycle := find_cycle(graph):
            for one, other in itertools.pairwise(cycle):
                graph[one].discard(other)
        return {(one, other) for one, others in graph.items() for other in others}

    def unordered(self, pairs: set[tuple[R, R]]) -> dict[Address, set[Address]]:
        """Return, for each single resource, the resources in other nested stacks that it must wait for.

        This covers the dependencies that `pairs` leaves out, whose nested stacks run in parallel.
        """
        awaited = defaultdict[Address, set[Address]](set)
        for _, needers, providers in self._matches():
            for one, other in itertools.product(needers, providers):
                if (
                    one != other
                    and (one, other) not in pairs
                    and not self._nested.isdisjoint((one, other))
                ):
                    steady = {
                        x for x in providers[other] if not any(map(x.is_within, self._batched))
                    }
                    for address in needers[one]:
                        awaited[address] |= steady
        return awaited

    def unmet(self, graph: Mapping[R, set[R]]) -> Iterator[tuple[Address, list[Address]]]:
        """Yield each resource that is built before all the parts that it needs, with those parts.

        An example is a port that is passed to the nested stack which creates its subnet. `graph`
        has the template's own dependencies.
        """
        for (region, key), needers in self._needing.items():
            keys = (key, (PARTS_OF, _ANY)) if key in self._of_new else ()
            found = [x for one in keys for x in self._providing.get((region, one), {}).items()]
            if found and all(provider in self._nested for provider, _ in found):
                early = set.intersection(*(_required(graph, provider) for provider, _ in found))
                parts = [part for _, inside in found for part in inside]
                yield from ((x, parts) for one in early & needers.keys() for x in needers[one])

    def _matches(self) -> Iterator[tuple[Hashable, dict[R, list[Address]], dict[R, list[Address]]]]:
        """Yield each needed key, with the resources that need it and those that provide it."""
        for (region, key), needers in self._needing.items():
            keys = [key, (PARTS_OF, _ANY)] if _is_part(key) else [key]
            if key == (PARTS_OF, _ANY):
                keys = [one for there, one in self._providing if there == region and _is_part(one)]
            for one in keys:
                if providers := self._providing.get((region, one)):
                    yield key, needers, providers

    def _collect(self, nodes: list[tuple[R, Node]]) -> None:
        """Ask each node's plugin what it needs and provides, and index the answers."""
        ids: dict[Any, str] = {}
        for _, node in yielding(nodes):
            if node.desired and node.desired.update_policy:
                self._batched.append(node.address)
            with contextlib.suppress(Exception):
                if getattr(getattr(node.resource, "collection", None), "has_parts", False):
                    name = node.resource.props.given().get("name") or node.resource.physical_name
                    ids[node.region, name] = node.row.physical_id or f"{PlannedId(node)}"
                    self._of_new.add((PARTS_OF, f"{PlannedId(node)}"))
        for resource, node in yielding(nodes):
            # A resource that cannot tell fails in its own turn, if at all.
            with contextlib.suppress(Exception):
                if (kind := type(node.resource)).has_implicit_dependencies():
                    values = _comparable(
                        node.resource.props.given(), Property(schema=kind.Properties)
                    )
                    sketch = kind(node.name, kind.Properties(values))
                    for found, keys in (
                        (self._providing, sketch.provides),
                        (self._needing, sketch.needs),
                    ):
                        for key in keys():
                            found[node.region, _by_id(key, node.region, ids)][resource].append(
                                node.address
                            )


def _required(graph: Mapping[R, set[R]], start: R) -> set[R]:
    """Return all that `start` depends on, directly or not."""
    found, new = set[R](), graph[start]
    while new:
        found |= new
        new = {other for one in new for other in graph[one]} - found
    return found


def _is_part(key: Hashable) -> bool:
    return isinstance(key, tuple) and len(key) == 2 and key[0] == PARTS_OF


def _by_id(key: Any, region: str | None, ids: Mapping[Any, str]) -> Hashable:
    return (PARTS_OF, ids.get((region, key[1]), key[1])) if _is_part(key) else key


def _comparable(value: Any, declared: Property | None) -> Any:
    """Replace each id that does not exist yet with a text that is the same wherever the id is used."""
    if isinstance(value, dict):
        parts = declared.schema.declared() if declared and declared.schema else {}
        return {key: _comparable(item, parts.get(key)) for key, item in value.items()}
    if isinstance(value, list):
        of_items = declared.items if declared and not declared.refers else declared
        return [_comparable(item, of_items) for item in value]
    if isinstance(value, PlannedId):
        return f"{value}"
    is_reference = declared is not None and declared.refers and declared.kind == "string"
    return _ANY if is_reference and isinstance(value, Unknown) else value
