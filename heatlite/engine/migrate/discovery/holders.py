"""Keeps `heatlite discover` from writing resources for cloud objects that a stack owns already.

The owner may be a stack in this store, a stack in Heat, or one that the object's marker (heatlite's
label) names.
"""

import collections
import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.errors import CloudError, NotFound
from heatlite.cloud.heat import HeatStack
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.migrate.discovery.reading import Candidate
from heatlite.engine.plan.cascade import UNIQUE_ID
from heatlite.engine.state.loading import may_name
from heatlite.plugin.registry import Registry
from heatlite.plugin.resource import Resource
from heatlite.template.faults import InvalidValue


class _Holding(NamedTuple):
    """A resource that owns an object: the object's id, the resource's type, and words for its stack."""

    id: str
    type: str
    stack: str


def leave_out_held(
    services: EngineServices, candidates: list[Candidate], failures: list[str]
) -> None:
    """Mark each candidate that a stack owns as left out.

    If the orchestration service cannot list its stacks' resources, that is added to `failures`.
    """
    holdings = collections.defaultdict(list)
    for one in (*_in_store(services, candidates), *_in_heat(services.cloud, failures)):
        holdings[one.id].append(one)
    marked = [one.found for one in candidates if not one.found.keeps_marker]
    live = {found.marker.stack for found in marked if found.marker}
    for candidate in candidates:
        found = candidate.found
        held = (x for x in holdings[candidate.id] if _is_of(services.registry, x, candidate))
        if holding := next(held, None):
            found.left_out = f"{holding.stack} holds it"
        elif found.marker and found.marker.stack in live:
            found.left_out = f"it bears the marker of stack {found.marker.stack}"


def _in_store(services: EngineServices, candidates: list[Candidate]) -> Iterator[_Holding]:
    for root, row in services.store.search.holders({one.id for one in candidates}, ""):
        is_here = (root.cloud or {}).get("project_id") == services.cloud.project_id
        if row.physical_id and not row.external and (is_here or len(row.physical_id) >= UNIQUE_ID):
            whose = f"stack {root.name}" if may_name(services.store, root) else "another project"
            yield _Holding(row.physical_id, row.plugin, whose)


def _in_heat(cloud: Cloud, failures: list[str]) -> Iterator[_Holding]:
    try:
        for stack in HeatStack.of_project(cloud):
            holder = f"stack {stack.name} of the orchestration service"
            # The stack may have been deleted since it was listed.
            with contextlib.suppress(NotFound):
                for one in stack.all_resources():
                    yield _Holding(one["physical_resource_id"], one["resource_type"], holder)
    except CloudError as error:
        failures.append(f"the orchestration service's stacks, which may hold objects: {error}")


def _is_of(registry: Registry, holding: _Holding, candidate: Candidate) -> bool:
    """Return whether a resource with the candidate's id really owns that object.

    An attachment has its volume's id, and a key pair may have the same name as a container.
    """
    try:
        kind, own = registry.plugin(holding.type), candidate.kind
    except InvalidValue:
        return True
    is_link, is_own_link = (one.joins is not Resource.joins for one in (kind, own))
    return is_link == is_own_link and (len(holding.id) >= UNIQUE_ID or kind.service == own.service)
