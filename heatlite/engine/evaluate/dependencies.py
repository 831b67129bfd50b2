"""Builds a stack's dependency graph, which decides the order in which its resources are built.

Explicit dependencies come from `depends_on`, `get_resource` and `get_attr`. Implicit ones come from
the resource types: a port, for example, waits for the subnets of its network.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from heatlite.engine.evaluate.diagnostics import Diagnostics
from heatlite.engine.evaluate.resolve import plugin_of
from heatlite.engine.evaluate.scope import Scope
from heatlite.scheduler.graphs import break_cycles
from heatlite.template.evaluation import Unbuilt
from heatlite.template.faults import InvalidValue
from heatlite.template.properties import CheckedProperties
from heatlite.template.values import NotKnownYet


def dependencies(scope: Scope, diagnostics: Diagnostics) -> dict[str, set[str]]:
    """Return the names that each resource depends on.

    A cycle is reported as a fault, and is cut so that validation can go on.
    """
    required = {name: scope.bound.requirements(name) for name in scope.bound.resources}
    for name, other in _implicit(scope, diagnostics):
        required[name].setdefault(other, False)
    graph = {name: set(others) for name, others in required.items()}
    weak = {(name, other) for name in graph for other in graph[name] if not required[name][other]}
    if any(graph.values()):
        for cycle in break_cycles(graph, weak):
            cause = f"circular dependency: {' needs '.join(map(repr, cycle))}"
            diagnostics.add(scope.location(cycle[0]), cause)
    return graph


class _ByName(Unbuilt):
    """Resolves a reference to the resource's name, before anything exists."""

    def reference(self, resource: str) -> Any:
        return resource

    def attribute(self, resource: str, path: Sequence[Any]) -> Any:
        is_reference = len(path) == 1 and isinstance(path[0], str) and path[0] in ("id", "name")
        return resource if is_reference else super().attribute(resource, path)


def _is_group_without_providers(scope: Scope) -> bool:
    """Whether the stack holds only members that are alike, and provide nothing to others."""
    names = scope.bound.resources
    is_generated = scope.bound.template.source is None
    if not is_generated or len({member.type for member in names.values()}) != 1:
        return False
    # Only an environment's entries for single resources can give members different plugins.
    differing = names if scope.bound.environment.type_map.resources else itertools.islice(names, 1)
    try:
        kinds = {plugin_of(scope, name)[2] for name in differing}
        return not any(kind.may_provide() for kind in kinds)
    except InvalidValue:
        return False


def _implicit(scope: Scope, diagnostics: Diagnostics) -> list[tuple[str, str]]:
    """Return the pairs of resources in which the first `needs` something that the second `provides`."""
    if _is_group_without_providers(scope):
        return []
    needs: list[tuple[str, Hashable]] = []
    providers: dict[Hashable, list[str]] = defaultdict(list)
    for name, definition in scope.bound.resources.items():
        providers[name].append(name)
        try:
            kind = plugin_of(scope, name)[2]
            if not kind.has_implicit_dependencies():
                continue
            given, faults = scope.bound.evaluate(definition.properties, _ByName())
            if not all(fault.warning for fault in faults):
                continue
            locate = functools.partial(definition.locate, "properties")
            values = CheckedProperties(kind.Properties, given, locate).values
            with diagnostics.collecting(), scope.blaming(name):
                sketch = kind(name, kind.Properties(values))
                for key in sketch.provides():
                    providers[key].append(name)
                needs += [(name, key) for key in sketch.needs()]
        except (InvalidValue, NotKnownYet):
            # Any fault is reported when the resource's turn comes.
            continue
    return [
        (name, other) for name, key in needs for other in providers.get(key, ()) if other != name
    ]
