"""Imports a running stack from Heat.

The import is an ordinary apply in which each resource takes over the object that Heat built. The
cloud's session is read-only meanwhile, and nothing is stored until all is done, so a failure leaves
no trace.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from heatlite.cloud.dates import parse_date
from heatlite.cloud.heat import HeatStack
from heatlite.engine.apply.journal import Journal
from heatlite.engine.apply.operation import Operation
from heatlite.engine.apply.update import apply_definition
from heatlite.engine.evaluate.scope import Node
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.evaluate.signal_service import GuestHost, SignalService
from heatlite.engine.migrate import agents, heat_records
from heatlite.engine.plan.consent import Observer
from heatlite.engine.plan.describe import Change, describe
from heatlite.engine.plan.drift import refresh
from heatlite.engine.plan.planner import validate_offline
from heatlite.engine.plan.proposal import propose_apply
from heatlite.engine.plan.request import Request
from heatlite.engine.state.definitions import set_target
from heatlite.engine.state.lock import Ownership
from heatlite.engine.state.preconditions import Busy, check_name
from heatlite.engine.state.tree import Tree
from heatlite.errors import HeatliteError, Refused
from heatlite.plugin.heat_resource import HeatResource
from heatlite.plugin.stack import StackResource
from heatlite.scheduler import Task, green
from heatlite.store.operation import OperationRecord
from heatlite.store.records import Stack
from heatlite.template.definition import Definition
from heatlite.template.values import same

_NOTHING_DONE = "nothing was imported"


def check_importable(services: EngineServices, source: HeatStack) -> dict[str, Any]:
    """Refuse a stack that cannot be imported. Returns Heat's record of it."""
    check_name(source.name)
    if services.store.roots(source.name):
        raise Refused(f"there is a stack {source.name!r} already")
    earlier = _earlier(services, source.id)
    if earlier is not None and earlier.deleted_at is None:
        raise Refused(f"this store holds Heat's stack {source.id} already, as {earlier.name!r}")
    shown = source.show()
    if shown.get("parent"):
        raise Refused(f"{source.name!r} is a nested stack: import its root")
    if not _is_healthy(shown["stack_status"]):
        raise Refused(f"stack {source.name!r} is {shown['stack_status']} in Heat: settle it there")
    return shown


def build_in_memory(
    services: EngineServices,
    source: HeatStack,
    shown: dict[str, Any],
    definition: Definition,
    observer: Observer,
    service: agents.Destination | None = None,
) -> Tree:
    """Return the imported stack's records, without storing them.

    Raises `Refused` if the next apply would change anything. `shown` is Heat's record of the stack
    from before its definition was read, and serves to detect a change in Heat meanwhile.
    """
    validate_offline(definition, services.registry, services.limits).raise_errors()
    if service is not None:
        # The objects hold Heat's signal URLs. If the records held the service's, no update would
        # see a difference to apply.
        services = dataclasses.replace(services, signal_service=SignalService())
    # An epoch above 0 makes the stack count as stored, so that templates can read its id.
    root = Stack(id=source.id, name=source.name, project=services.store.project, epoch=1)
    root.tags, root.rolls_back = shown.get("tags") or [], not shown.get("disable_rollback", True)
    root.created_at, root.ranks_environments = parse_date(shown.get("creation_time")) or 0.0, True
    tree = Tree(root)
    set_target(services.store, tree, definition)
    services.cloud.session.read_only = True
    try:
        work = _Import(services, tree, source)
        work(definition, shown.get("timeout_mins"))
        for change in _changes(services, tree, definition):
            why = "; ".join((change.action.value, *change.reasons))
            raise Refused(f"{_NOTHING_DONE}: the next apply would change {change.path}: {why}")
        for drift in refresh(services.context(tree)).require_complete():
            observer.warn(f"{drift.path} differs from its template: {drift}")
        catalog_url = services.cloud.rest("orchestration").endpoint() or ""
        for path, settings in work.agent_settings.items():
            if obstacle := agents.obstacle(settings, service, catalog_url):
                observer.warn(f"{path}: {obstacle}")
        served = dataclasses.replace(services, signal_service=_OtherUrls())
        for change in _changes(served, tree, definition):
            observer.warn(
                f"{change.path} depends on a signal URL that ends with Heat's record; under a "
                f"service, the first update gives it the new one ({change.action.value})"
            )
    finally:
        services.cloud.session.read_only = False
    now = source.show(with_outputs=True)
    if any(now.get(key) != shown.get(key) for key in ("stack_status", "updated_time")):
        raise Refused(f"{_NOTHING_DONE}: Heat has changed the stack meanwhile")
    for output in now.get("outputs") or ():
        name = output["output_key"]
        if not same(output["output_value"], root.outputs.get(name, {}).get("value")):
            observer.warn(f"the output {name!r} is not what Heat gives")
    return tree


def _changes(services: EngineServices, tree: Tree, definition: Definition) -> list[Change]:
    record = OperationRecord(target=tree.root.target)
    request = Request(definition, check_namesakes=False)
    return describe(propose_apply(services, tree, record, request)).changes


def keep(services: EngineServices, tree: Tree) -> None:
    """Store the tree that `build_in_memory` returned, in one commit."""
    store, root = services.store, tree.root
    with Ownership(store, root.name) as ownership:
        if not ownership.try_acquire() or store.roots(root.name):
            raise Busy(root.name)
        # The store writes only to a root that exists, so a deleted one stands in until the commit.
        stub = _earlier(services, root.id) or Stack(
            id=root.id, name=root.name, project=root.project, deleted_at=green.wall_time()
        )
        store.take(stub, 0)
        root.epoch = stub.epoch
        store.write(root, tree.changes)


class _OtherUrls(SignalService):
    """Gives made-up signal URLs. A plan with these shows which resources depend on a signal URL."""

    def url(self, kind: str, host: GuestHost) -> str:
        return f"http://other.invalid/{kind}"


class _Import:
    """The in-memory apply in which each resource takes over its counterpart in Heat."""

    def __init__(self, services: EngineServices, tree: Tree, source: HeatStack) -> None:
        journal = Journal(None, tree, Observer(), 0)
        record = OperationRecord(action="ADOPT", target=tree.root.target)
        self._operation, self._tree = Operation(services, journal, record), tree
        self._operation.execution.on_new_row = self._take_over
        self._sources = {source.id: source}
        #: What Heat has told the agent of each server that has one, by the server's path.
        self.agent_settings: dict[str, dict[str, Any]] = {}
        tree.root.heat_records.append(heat_records.record_of(source))

    def __call__(self, definition: Definition, timeout_minutes: float | None) -> None:
        operation, root = self._operation, self._tree.root
        _ = operation.context.cloud
        operation.begin()
        apply_definition(operation, definition, "Imported from Heat")
        if operation.stop.reason is not None:
            raise Refused(f"{_NOTHING_DONE}: {self._tree.secrets.mask(operation.stop.reason)}")
        if left := ", ".join(sorted(self._left_behind(root, ""))):
            raise Refused(f"{_NOTHING_DONE}: the template does not lead to Heat's {left}")
        root.timeout_minutes = timeout_minutes or root.timeout_minutes

    def _take_over(self, node: Node) -> Task:
        """Give a new resource the id of Heat's object, and let its plugin ask Heat for the rest."""
        source, row = self._sources[node.scope.record.id], node.row
        record = source.resources().get(node.name)
        if record is None:
            raise HeatliteError("Heat has not built this resource")
        if not _is_healthy(record["resource_status"]):
            raise HeatliteError(f"it is {record['resource_status']} in Heat: settle it there")
        row.created_at = parse_date(record.get("creation_time")) or row.created_at
        child = source.nested(node.name)
        if isinstance(node.resource, StackResource):
            if child is None:
                child = self._remote(node, node.resource, record["physical_resource_id"])
                self._tree.root.heat_records.append(heat_records.record_of(child))
            self._sources[child.id] = child
            node.child_record.id, node.child_record.name = child.id, child.name
        elif child is not None:
            raise HeatliteError(f"in Heat it is a nested stack, and here it is a {row.plugin}")
        elif row.external:
            return
        else:
            row.physical_id, row.borrowed = record["physical_resource_id"] or None, True
        if node.resource.handles("import"):
            members = list(child.resources()) if child else []
            attribute = functools.partial(source.attribute, node.name)
            former = HeatResource(attribute, members, lambda: self._polled_metadata(source, node))
            yield from node.resource.perform("import", former)

    def _polled_metadata(self, source: HeatStack, node: Node) -> dict[str, Any]:
        metadata = source.metadata(node.name)
        self.agent_settings[node.path] = settings = metadata.get("os-collect-config") or {}
        agents.keep_credentials(node.row, settings)
        return metadata

    def _remote(self, node: Node, resource: StackResource, stack_id: str) -> HeatStack:
        """Find Heat's stack for an `OS::Heat::Stack`, which is a root stack there, perhaps in
        another region."""
        if not stack_id:
            raise HeatliteError("Heat has no nested stack for it")
        parent, region = self._sources[node.scope.record.id], resource.child_definition().region
        cloud, own_region = node.context.cloud, resource.cloud.credentials.region
        if region in (None, "", own_region) or len(cloud.region_names()) == 1:
            return HeatStack.find(parent.cloud, stack_id, parent.rest.base_url)
        return HeatStack.find(cloud.in_region(region), stack_id)

    def _left_behind(self, stack: Stack, prefix: str) -> Iterator[str]:
        """Yield the path of each resource in Heat that the import has no resource for."""
        rows = {row.name: row for row in self._tree.rows(stack)}
        for name in self._sources[stack.id].resources():
            if name not in rows:
                yield prefix + name
            elif child := self._tree.child(rows[name]):
                yield from self._left_behind(child, f"{prefix}{name}.")


def _earlier(services: EngineServices, root_id: str) -> Stack | None:
    """Return the store's stack with that id, even a deleted one, or None."""
    return next((stack for stack in services.store.tree(root_id)[0] if stack.id == root_id), None)


def _is_healthy(state: str) -> bool:
    return state.endswith("_COMPLETE") and not state.startswith(("INIT", "DELETE", "SUSPEND"))
