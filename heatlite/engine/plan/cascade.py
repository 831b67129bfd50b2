"""Works out how removing one resource affects others, for the planner and for the safety checks.

The cloud may delete other objects along with it, as it does a network's subnets. Or its object must
stay in the cloud, because a retained object needs it or another stack owns it too. A row is the
stored record of a resource.
"""

import contextlib
import functools
import weakref
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, MutableMapping
from typing import Any

from heatlite.cloud.errors import NotFound
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.scope import Node, stored_node
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.plan.split_parts import parts_elsewhere
from heatlite.engine.plan.step import Action, Detail, Step
from heatlite.engine.state.loading import may_name
from heatlite.engine.state.protection import covers
from heatlite.engine.state.tree import Tree
from heatlite.errors import HeatliteError
from heatlite.plugin.resource import Impact, Resource
from heatlite.store.records import Row, Stack
from heatlite.template.faults import InvalidValue

#: The least length of an id that is unique in a cloud. A shorter id is a name, which two users may
#: each have given to an object of their own.
UNIQUE_ID = 32


def owns_object(kind: type[Resource]) -> bool:
    """Return whether a resource of this type has a cloud object of its own.

    An attachment does not: its id is its volume's.
    """
    is_marked = kind.marked_objects is not Resource.marked_objects
    return kind.service is not None and (is_marked or kind.loss is Impact.ERASES)


def may_exist(row: Row) -> bool:
    """Return whether the row has an object, or has sent a create request whose reply is not stored."""
    return bool(row.physical_id) or any(intent["open"] for intent in row.intents.values())


class Cascade:
    """Answers, for a stack's stored resources (rows), what a removal deletes and what it must keep."""

    def __init__(self, services: EngineServices, context: EvaluationContext) -> None:
        self._store, self._context, self._tree = services.store, context, context.tree
        self._services = services
        #: The rows that are due to be removed, besides those that are not current.
        self.removed: set[Row] = set()
        #: Set in a plan, where only `removed` counts, since the plan may make a row current again.
        self.is_planned = False
        self._kinds: dict[str, type[Resource]] = {}
        #: The nodes of the steps that delete rows. Each is asked several questions.
        self._deleted: MutableMapping[Row, Node] = weakref.WeakValueDictionary()

    def is_leaving(self, row: Row) -> bool:
        """Whether the row is being removed, by itself or with a stack that holds it."""
        lineage = self._lineage(row)
        return any(one in self.removed or not (one.current or self.is_planned) for one in lineage)

    def settle(self, step: Step) -> Step:
        """Complete a step that removes a row: mark it as retaining, or list what is deleted with it."""
        assert step.old is not None
        if step.action is Action.DELETE:
            self._deleted[step.old.row] = step.old
        if (why := self.why_retained(step.old.row)) is None:
            step.also_deletes = self.also_deleted_rows(step.old.row, step.releases)
        else:
            step.detail, step.impact = Detail.RETAIN, Impact.NONE
            if step.old.row.physical_id and not step.old.has_child:
                step.notes.append(f"{step.old.row.physical_id} stays in the cloud{why}")
        return step

    def why_retained(
        self, row: Row, leaving: Container[Row] = (), seen: frozenset[Row] = frozenset()
    ) -> str | None:
        """Return None if removing the row deletes its object, and otherwise why the object stays.

        The reason is a clause to append to a message. It is empty if the cause is the deletion
        policy of the row or of a stack around it. Rows in `leaving` are treated as being removed
        too.
        """
        kept = (one for one in self._lineage(row) if one.kept_in_cloud)
        if any(one is row or one in leaving or self.is_leaving(one) for one in kept):
            return ""
        if holder := self.other_holder(row):
            return f": {self.name_of(holder)} holds it too"
        for other in {*self._parts.get(row, ()), *self.also_deleted_rows(row)} - seen:
            exists = other.physical_id and not (other.lost or other.external)
            is_also_removed = exists and self._tree.holds(other) and self.is_leaving(other)
            if is_also_removed and self.why_retained(other, leaving, seen | {row}) is not None:
                return f": the retained {self._tree.address(other)} cannot exist without it"
        for object_id, (plugin, properties) in row.needed_by.items():
            # Compare the plugin too, since an attachment has its volume's id.
            is_back = any(one.plugin == plugin for one in self._tree.with_physical_id(object_id))
            if not is_back and self._exists(row, object_id, plugin, properties):
                return f": the retained object {object_id} cannot exist without it"
        return None

    def also_deleted_rows(self, row: Row, releases: Iterable[str] = ()) -> list[Row]:
        """The rows whose objects the cloud deletes with this row's."""
        others = self._objects(self.also_deleted_ids(row, releases))
        return [other for other in others if not (other.external or other.lost)]

    def also_deleted_ids(self, row: Row, releases: Iterable[str] = ()) -> list[str]:
        """The ids of all the objects that the cloud deletes with this row's, in a stack or not."""
        return self._ask(row, lambda one: one.also_deletes({*releases, *self._given_up(row)}))

    def guarded_elsewhere(self, row: Row, releases: Iterable[str] = ()) -> Iterator[str]:
        """Describe each object that the cloud would delete with this row's, although another stack
        of the store protects or retains it."""
        ids = self.also_deleted_ids(row, releases)
        foreign = [one for one in ids if all(r.external for r in self._objects([one]))]
        for root, held in self.holders(foreign).values() if foreign else ():
            tree = Tree(root, *self._store.tree(root.id))
            address = tree.address(held)
            if held.kept_in_cloud or covers(root, address):
                how = "retained" if held.kept_in_cloud else "protected"
                is_named = may_name(self._store, root)
                yield f"the {how} {address if is_named else 'resource'} of {self.name_of(root)}"

    def part_elsewhere(self, row: Row) -> str | None:
        """Describe a resource that was moved to another stack and needs this row's object, or
        return None."""
        object_id = row.physical_id or ""
        if self._tree.root.move_partners and len(object_id) >= UNIQUE_ID and not row.lost:
            part = row in self._objects([object_id]) and self._parts_elsewhere.get(object_id)
            return self.name_of(*part) if part else None
        return None

    def name_of(self, root: Stack, row: Row | None = None) -> str:
        """Describe another stack, or a resource of it, without naming those of another project."""
        if not may_name(self._store, root):
            return "a resource of another project's stack" if row else "another project's stack"
        return (
            f"the resource {row.name!r} of stack {root.name!r}" if row else f"stack {root.name!r}"
        )

    def containers(self, row: Row) -> list[Row]:
        """Return the rows whose objects this row's object cannot exist without, as a subnet its
        network."""
        released = {key.rpartition(":")[2] for key in self._given_up(row)}
        ids = set(self._ask(row, lambda resource: resource.lifetime_dependencies())) - released
        return [other for other in self._objects(ids) if other is not row]

    def other_holder(self, row: Row) -> Stack | None:
        """Return another root stack of this store that also owns the row's object, or None."""
        return self._shared.get(row.physical_id) if self._owns(row) else None

    def holders(self, ids: Iterable[str]) -> dict[str | None, tuple[Stack, Row]]:
        """Return, by object id, the other root stack and the row that own each of these objects."""

        def project(root: Stack) -> Any:
            # A new stack notes its cloud only at the first call.
            is_new = root is self._tree.root and root.cloud is None
            place = self._context.cloud.identity() if is_new else root.cloud or {}
            return place.get("project_id")

        return {
            row.physical_id: (root, row)
            for root, row in self._store.search.holders(set(ids), self._tree.root.id)
            # Skip a row that this plan moves here, and that is still stored in the other stack.
            if self._tree.row(row.id) is None
            if self._owns(row) and not row.external and (row.created or not row.borrowed)
            if len(row.physical_id or "") >= UNIQUE_ID or project(root) == project(self._tree.root)
        }

    @functools.cached_property
    def _shared(self) -> dict[str | None, Stack]:
        """By id, the other root stack that also owns each of this stack's objects, if one does."""
        ids = (row.physical_id or "" for row in self._tree.all_rows() if self._owns(row))
        holders = self.holders(one for one in ids if len(one) >= UNIQUE_ID)
        return {one: root for one, (root, row) in holders.items() if not row.borrowed}

    @functools.cached_property
    def _parts(self) -> dict[Row, list[Row]]:
        """The reverse of `containers`, for the rows that may be retained and those that they need."""

        def may_stay(row: Row) -> bool:
            is_kept = any(one.kept_in_cloud for one in self._tree.lineage(row)) and not row.external
            return bool(is_kept or row.needed_by or self.other_holder(row))

        rows, parts = self._tree.all_rows(), defaultdict[Row, list[Row]](list)
        if queue := [row for row in rows if may_stay(row)]:
            queue += [row for row in rows if self.also_deleted_rows(row)]
        for row in queue:
            for container in self.containers(row):
                queue += [] if container in parts else [container]
                parts[container].append(row)
        return parts

    @functools.cached_property
    def _parts_elsewhere(self) -> dict[str, tuple[Stack, Row]]:
        return parts_elsewhere(self._services, self._tree)

    @functools.cached_property
    def _moving(self) -> set[Row]:
        return set(self._context.arrivals.values())

    def _lineage(self, row: Row) -> list[Row]:
        """Return the row and the rows above it.

        In a plan, leave out stacks that a move takes it out of.
        """
        lineage = self._tree.lineage(row)
        starts = (i for i, one in enumerate(lineage) if self.is_planned and one in self._moving)
        return lineage[max(starts, default=0) :]

    def _given_up(self, row: Row) -> set[str]:
        """Return the claims, such as a port, that the row has released to another resource."""
        claims = row.claims if row.released and not row.releasing else ()
        return {key for key in claims if len(self._tree.claimants(key)) > 1}

    def _objects(self, ids: Iterable[str]) -> list[Row]:
        """The rows with these ids, except attachments, which have their volume's."""
        rows = (row for one in ids for row in self._tree.with_physical_id(one))
        return [row for row in rows if self._kind(row).joins is Resource.joins]

    def _owns(self, row: Row) -> bool:
        return bool(row.physical_id) and owns_object(self._kind(row))

    def _kind(self, row: Row) -> type[Resource]:
        try:
            if row.plugin not in self._kinds:
                self._kinds[row.plugin] = self._context.registry.plugin(row.plugin)
        except InvalidValue:
            return Resource
        return self._kinds[row.plugin]

    def _ask(self, row: Row, question: Callable[[Resource], Iterable[str]]) -> list[str]:
        """Put a question to the row's plugin. The answer is empty if the row has no cloud object."""
        if self._kind(row).service and may_exist(row):
            node = self._deleted.get(row) or stored_node(self._context, row)
            # Its properties may be faulty by now, or sealed under a lost key.
            with contextlib.suppress(InvalidValue, HeatliteError):
                return list(question(node.resource))
        return []

    def _exists(self, beside: Row, object_id: str, plugin: str, properties: dict[str, Any]) -> bool:
        """Return whether a retained object that has left the stack may still be in the cloud."""
        row = Row(name=beside.name, stack_id=beside.stack_id, type=plugin, plugin=plugin)
        row.physical_id, row.region, row.created = object_id, beside.region, True
        row.properties = properties
        return not is_gone(Node(stored_node(self._context, beside).scope, row.name, row))


def is_gone(node: Node) -> bool:
    """Whether the cloud says that the node's object does not exist."""
    try:
        node.resource.drift()
    except Exception as error:
        return isinstance(error, NotFound)
    return False
