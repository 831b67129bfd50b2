"""Checks a plan against the cloud before anything is built.

The cloud must have each service that the resources need, custom constraints such as `nova.flavor`
must hold, and the quotas must have room. Each plugin may add checks of its own in `foresee`.
"""

import collections
import functools
from collections.abc import Iterable, Iterator

from heatlite.cloud.credentials import SERVICE_NAMES
from heatlite.cloud.errors import CloudError
from heatlite.cloud.releases import shortfall
from heatlite.engine.evaluate.scope import Node
from heatlite.engine.plan.planner import Planner
from heatlite.engine.plan.step import Action, Step
from heatlite.errors import Refused
from heatlite.plugin.stack import StackResource
from heatlite.scheduler import PollingTaskGroup, TaskRunner
from heatlite.scheduler.sharing import yielding
from heatlite.template.faults import Fault, InvalidValue, Location
from heatlite.template.heat_names import RETIRED_TYPES, SUCCESSORS
from heatlite.template.schema import Check
from heatlite.template.values import NotKnownYet


def check_cloud(planner: Planner) -> dict[str, bool]:
    """Run the checks, and raise a `TemplateError` with every fault.

    Return a message for each quota that would be exceeded, mapped to whether that is certain.
    """
    # A sample is the one member that is planned in place of all, in a group of unknown size.
    nodes = [*(step.node for step in planner.building()), *planner.samples]
    faults = planner.diagnostics.faults
    faults += _missing_services(nodes)
    # Heat accepts a retired type, and so does its API here.
    if not (planner.context.operation.unattended or planner.context.operation.adopting):
        faults += dict.fromkeys(filter(None, map(_retired, nodes)))
    planner.raise_errors()
    check_removable(planner.steps)
    exceeded = _ask_cloud(planner)
    for node in yielding(nodes):
        _foresee(node, faults)
    planner.raise_errors()
    return exceeded


def _retired(node: Node) -> Fault | None:
    """Return a fault if the resource is new and of a retired type, which would build nothing."""
    name = node.desired.implementation if node.desired else None
    if name not in RETIRED_TYPES or name in node.context.registry.types:
        return None
    if node.row.physical_id or any(row.created for row in node.scope.stored.get(node.name, ())):
        return None
    successor = f"use {SUCCESSORS[name]}" if name in SUCCESSORS else "remove it"
    remedy = f"{successor}, or map the type to OS::Heat::None in the resource_registry"
    cause = f"cannot create a resource of the retired type {name!r}: {remedy}"
    return Fault(node.definition.locate("type"), cause, warning=node.is_uncertain)


def _missing_service(node: Node, to_build: bool = False) -> str | None:
    """Describe the service that this resource needs and the cloud lacks, or return None.

    With `to_build`, a release that is too old or a missing extension counts too.
    """
    resource, needed = node.resource, None
    if (service := resource.service) and not resource.cloud.has(service):
        needed = f"the {service} service ({SERVICE_NAMES.get(service, service)})"
    elif service and to_build:
        needed = shortfall(resource.cloud, service, resource.extension)
    where = f"region {node.region!r}" if node.region else "this cloud"
    return needed and f"{needed}, which {where} lacks"


def _missing_services(nodes: list[Node]) -> list[Fault]:
    """Return a fault for each resource whose service is missing, but one for all members of a group."""
    faults: dict[Location, Fault] = {}
    for node in yielding(nodes):
        if lacking := _missing_service(node, to_build=True):
            at = node.definition.locate("type")
            cause = f"{node.path} ({node.resource.host.type_name}) needs {lacking}"
            faults.setdefault(at, Fault(at, cause, node.is_uncertain, {"kind": "missing service"}))
    return list(faults.values())


def check_removable(steps: Iterable[Step]) -> None:
    """Refuse to delete what lives in a service that the cloud lacks."""
    for step in yielding(steps):
        try:
            lacking = step.action is Action.DELETE and _missing_service(step.node)
        except InvalidValue as missing_plugin:
            step.notes.append(str(missing_plugin))
        else:
            if lacking:
                raise Refused(f"deleting {step.node.path} ({step.node.row.type}) needs {lacking}")


def _ask_cloud(planner: Planner) -> dict[str, bool]:
    """Run the custom constraints and read the quotas, all at once."""
    by_question = collections.defaultdict(list)
    for region, check in yielding(planner.diagnostics.checks):
        by_question[region, check.constraint, repr(check.value)].append(check)
    tasks = [functools.partial(_ask, planner, key[0], alike) for key, alike in by_question.items()]
    by_place, exceeded = collections.defaultdict(list), dict[str, bool]()
    for step in yielding(planner.building()):
        if service := step.node.resource.service:
            by_place[step.node.region, service].append(step)

    def check_quota(service: str, steps: list[Step]) -> None:
        exceeded.update(_over_quota(service, steps))

    tasks += [
        functools.partial(check_quota, service, steps) for (_, service), steps in by_place.items()
    ]
    TaskRunner(PollingTaskGroup(tasks))()
    return dict(sorted(exceeded.items()))


def _ask(planner: Planner, region: str | None, checks: list[Check]) -> None:
    """Run one custom constraint on one value, and add a fault for each place that has the value."""
    try:
        cloud = planner.context.cloud.in_region(region)
        planner.context.registry.constraint(checks[0].constraint).check(checks[0].value, cloud)
    except (ValueError, CloudError) as error:
        if getattr(error, "transient", False):
            raise
        planner.diagnostics.faults += [Fault(c.location, f"{c.subject}: {error}") for c in checks]


def _foresee(node: Node, faults: list[Fault]) -> None:
    """Run the plugin's own check of the plan, and add its warnings or its refusal to `faults`."""
    definition = node.definition
    try:
        with node.scope.blaming(node.name):
            for warning in node.resource.foresee():
                faults.append(Fault(definition.location, warning, warning=True))
    except NotKnownYet:
        pass
    except InvalidValue as error:
        at = definition.locate("properties", *error.path) if error.path else definition.location
        faults.append(Fault(at, str(error), warning=node.is_uncertain))


def _over_quota(service: str, steps: list[Step]) -> Iterator[tuple[str, bool]]:
    """Yield a message for each quota of the service that the steps exceed, and whether that is certain.

    A replacement counts in full, since the old object is deleted only afterwards. Only a rolling
    update, and a replacement that may not happen, can need less.
    """
    needed, at_once, largest = (collections.Counter[str]() for _ in range(3))
    for step in yielding(steps):
        node, old = step.node, step.old
        if node.row.physical_id and not node.row.created:
            continue
        try:
            use = collections.Counter(node.resource.quota_use())
            if old and old.row.created and (old.row is node.row or step.deleted_by_release):
                use.subtract(old.resource.quota_use())
        except (NotKnownYet, CloudError):
            continue
        use = collections.Counter({quota: n for quota, n in use.items() if isinstance(n, int)})
        needed.update(use)
        if step.action is not Action.MAY_REPLACE:
            largest |= use
            at_once.update({} if _is_in_batches(node) else use)
    for quota, left in steps[0].node.resource.cloud.quota_left(service).items() if +needed else ():
        if needed[quota] > (left := max(left, 0)):
            what = f"the {SERVICE_NAMES.get(service, service)} quota for {quota} would be exceeded"
            is_sure = max(at_once[quota], largest[quota]) > left
            yield f"{what}: {needed[quota]} more needed, {left} left", is_sure


def _is_in_batches(node: Node) -> bool:
    owners = (owner.resource for owner in node.scope.owners)
    return any(isinstance(one, StackResource) and one.updates_in_batches() for one in owners)
