"""The read-only `Host` through which a plugin reaches the engine in a plan or a query.

A host gives one resource its stored data, its cloud, and the other resources of its stack. Here it
answers from a `Node`, which is the resource's stored record (its row) together with its plugin.
Methods that would change something do nothing, or raise.
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from heatlite.cloud.cloud import Cloud
from heatlite.engine.evaluate.child import ChildStack
from heatlite.engine.evaluate.neighbours import neighbours
from heatlite.engine.evaluate.resolve import guests_of
from heatlite.engine.evaluate.scope import Node, PlannedId, stored_node
from heatlite.errors import HeatliteError
from heatlite.plugin.api_access import ApiAccess
from heatlite.plugin.failure import ResourceFailure
from heatlite.plugin.host import Kind, Wait
from heatlite.plugin.resource import Resource
from heatlite.scheduler import Task, now
from heatlite.store.records import Place
from heatlite.template.faults import InvalidValue
from heatlite.template.values import NotKnownYet


class NodeHost:
    """One resource's `Host` outside an operation. It changes no stack and records no event.

    The methods are documented on `Host`.
    """

    def __init__(self, node: Node) -> None:
        self.node, self._row, self._scope, self._context = node, node.row, node.scope, node.context
        self.root_stack_name = node.context.tree.root.name
        self.root_stack_id = node.context.tree.root.id
        self.stack_name, self.stack_id = node.scope.record.name, node.scope.record.id
        self.address, self.unique_id = node.address, node.row.id
        self.type_name = node.desired.implementation if node.desired else node.row.type
        self.update_policy: Mapping[str, Any] = node.desired.update_policy if node.desired else {}
        self.appliances = node.context.registry.appliances
        self.going_back = node.context.operation.going_back
        self.through_api = node.context.operation.unattended
        self.data, self.secret_data = node.row.data, node.row.secret_data
        self.intents, self.signal_data = node.row.intents, node.row.signal_data
        self.notes = node.row.notes

    @functools.cached_property
    def child(self) -> ChildStack:
        return ChildStack(self.node)

    @property
    def path(self) -> str:
        return self.node.path

    @property
    def cloud(self) -> Cloud:
        return self._context.cloud.in_region(self.node.region)

    @property
    def has_cloud(self) -> bool:
        return not self._context.offline and self._context.project_id() != ""

    @property
    def metadata(self) -> Any:
        return (self.node.desired or self._row).metadata

    @property
    def time_left(self) -> float:
        return self._scope.deadline - now()

    @property
    def created(self) -> bool:
        return self._row.created

    @property
    def retained(self) -> bool:
        return self._row.kept_in_cloud or self.node.is_retained

    @property
    def physical_id(self) -> str | None:
        return self._row.physical_id

    @physical_id.setter
    def physical_id(self, value: str | None) -> None:
        self._row.physical_id = value

    @property
    def sibling_names(self) -> list[str]:
        return list(self._scope.bound.resources if self._scope.is_bound else self._scope.stored)

    @property
    def api(self) -> ApiAccess:
        return self._context.signal_service.api_access(self)

    @property
    def place(self) -> Place:
        """The names of the resource and of its stacks, as its signal URLs give them."""
        return Place(self.root_stack_name, self.stack_name, self.stack_id, self.node.name)

    @property
    def first_place(self) -> Place:
        """The resource's `place` before any move, since a guest keeps the URLs that it was given."""
        row, tree = self._row, self._context.tree
        if row.former_places:
            return Place(*row.former_places[0])
        # In a plan, a row that is to move is still in its old place.
        return tree.place(row) if row.created and tree.holds(row) else self.place

    def signal_url(self, kind: str) -> str | None:
        if self._context.offline:
            raise NotKnownYet
        url = self._context.signal_service.url(kind, self)
        self._context.secrets.add(url, f"the signal URL of {self.path}")
        return url

    def sibling(self, reference: Any) -> Resource | None:
        node = self._scope.find(reference)
        return node.resource if node else None

    @property
    def suspended(self) -> bool:
        return self._context.tree.root.suspended or self._row.action == "SUSPEND"

    def find(self, physical_id: Any) -> Resource | None:
        if isinstance(physical_id, PlannedId):
            return physical_id.node.resource
        if rows := self._context.tree.with_physical_id(physical_id):
            # An id that is a name is unique only within its type and region.
            place = self._row.plugin, self.node.region
            alike = (row for row in rows if (row.plugin, row.region) == place)
            return stored_node(self._context, next(alike, rows[0])).resource
        return self._context.taking_over.get(physical_id)

    def resources_in_tree(self, kind: type[Kind]) -> Iterator[Kind]:
        context = self._context
        for row in (row for row in context.tree.all_rows() if row.started and not row.external):
            with contextlib.suppress(InvalidValue):
                if issubclass(context.registry.plugin(row.plugin), kind):
                    yield cast(Kind, stored_node(context, row).resource)

    def resources_elsewhere(self, kind: type[Kind], text: str) -> list[Kind]:
        return neighbours(self.node, kind, text)

    def guests(self) -> list[str]:
        return guests_of(self.node) if self._scope.is_bound else []

    def conceal(self, text: str, *sources: Any) -> None:
        if not sources or self._context.secrets.within(sources):
            self._context.secrets.add(text, f"the resource {self.path}")

    def mask(self, text: str) -> str:
        return str(self._context.secrets.mask(text))

    def save(self) -> None:
        if self.secret_data:
            self._context.secrets.add(self.secret_data, f"the resource {self.path}")
        self.node.touch()

    def commit(self) -> None:
        self.save()

    # Outside an operation, nothing is recorded and nothing can be changed.

    def started(self, action: str) -> None: ...

    def ended(self, action: str, failure: ResourceFailure | None, interrupted: bool) -> None: ...

    def report(self, message: str) -> None: ...

    def leaves(self, object_id: str) -> None: ...

    @property
    def signal_id(self) -> str:
        raise HeatliteError("only a signal's handler has a signal")

    def wait(self, wait: Wait) -> Task:
        raise HeatliteError("only a handler may wait for signals")

    def balance(self, balancer: Resource, members: Sequence[Any]) -> Task:
        raise HeatliteError("no stack may be changed here")

    def restart(self, reference: Any) -> Task:
        raise HeatliteError("only a signal's handler may restart a resource")

    def delete_early(self, physical_id: str) -> Task:
        raise HeatliteError("no stack may be changed here")
