"""The stacks and resources in memory while a template is evaluated.

A `Scope` stands for a stack, and holds a `Node` for each resource, which may hold a nested stack's
scope in turn. Together they answer `get_resource` and `get_attr`.
"""

import contextlib
import functools
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.desired import DesiredResource
from heatlite.engine.evaluate.other_stacks import OtherStack, note_read
from heatlite.engine.state.address import Address
from heatlite.engine.state.log import log_bug
from heatlite.errors import HeatliteError
from heatlite.plugin.failure import describe
from heatlite.plugin.registry import EXTERNAL
from heatlite.plugin.resource import Resource
from heatlite.plugin.stack import StackResource
from heatlite.scheduler import green
from heatlite.store.records import Row, Stack
from heatlite.template.binding import BoundTemplate
from heatlite.template.faults import Fault, InvalidValue, Location, TemplateError
from heatlite.template.functions.references import missing
from heatlite.template.model import ResourceDefinition
from heatlite.template.schema import Schema
from heatlite.template.secrets import Marks
from heatlite.template.values import NotKnownYet, Unknown, is_known

_as_json = json.JSONEncoder(default=str).encode


def _entered() -> None:
    """Do nothing. This is `Node.enter_child` when there is no nested stack left to evaluate."""


class Node:
    """One resource: its stored record (`row`) together with an instance of its plugin.

    With `desired`, the plugin gets the template's properties. Without, it gets those that the
    resource was built with.
    """

    def __init__(
        self, scope: "Scope", name: str, row: Row, desired: DesiredResource | None = None
    ) -> None:
        self.scope, self.context = scope, scope.context
        self.context.free_later(self)
        self.name, self.row, self.desired = name, row, desired
        self.address = scope.address.child(name)
        #: In a plan: whether its object is yet to be made, or to be changed.
        self.will_be_new = self.will_change = False
        #: In a plan: the properties that change in place, if nothing else about it does.
        self.changed: frozenset[str] | None = None
        self._child_scope: Scope | None = None
        #: Enters its nested stack, if the pass has left that until it is needed.
        self.enter_child: Callable[[], None] = _entered
        #: The resource is a group of unknown size, whose nested stack has one member for all.
        self.is_partial = False
        #: In a release: its object stays in the cloud, though its own policy does not say so.
        self.is_retained = False
        #: Its attributes, and what stands for them while only their names are checked.
        self._fetched: dict[str, Any] = {}
        self._named: dict[str, Any] = {}
        self._fetching: Any = None

    @functools.cached_property
    def path(self) -> str:
        return str(self.address)

    @functools.cached_property
    def resource(self) -> Resource:
        """The instance of the resource's plugin.

        Raises `InvalidValue` if that is no longer installed.
        """
        host = self.context.make_host(self)
        if self.desired is not None:
            return self.desired.kind(self.name, self.desired.properties, host=host)
        kind = self.context.registry.plugin(self.row.plugin)
        properties = _Unreadable() if self.row.unopened else kind.Properties(self.row.properties)
        return kind(self.name, properties, host=host)

    @functools.cached_property
    def child_record(self) -> Stack:
        """The record of the resource's nested stack, or a new record if none is stored yet."""
        name = f"{self.scope.record.name}-{self.name}-{self.row.id[:12]}"
        return self.context.tree.child(self.row) or Stack(name=name, owner_id=self.row.id)

    @property
    def child_scope(self) -> "Scope | None":
        """The resource's nested stack, evaluated on first use. Other threads may run meanwhile."""
        self.enter_child()
        return self._child_scope

    @child_scope.setter
    def child_scope(self, scope: "Scope") -> None:
        self._child_scope, self.enter_child = scope, _entered

    def open_child(self) -> "Scope":
        return Scope(self.context, self.child_record, self)

    @property
    def definition(self) -> ResourceDefinition:
        """The resource's definition in the template."""
        return self.scope.bound.resources[self.name]

    @property
    def is_uncertain(self) -> bool:
        """Whether it has a condition that is not known yet."""
        return self.name in self.scope.bound.uncertain

    @property
    def has_child(self) -> bool:
        return self.context.tree.child(self.row) is not None

    @property
    def region(self) -> str | None:
        return self.desired.region if self.desired else self.row.region

    def reference(self) -> Any:
        """Return the value of `get_resource` for this resource."""
        nested = isinstance(self.resource, StackResource)
        if nested and self.child_scope is None:
            return Unknown() if self.will_change else self._unless_secret(self.row.reference, True)
        if self.will_be_new and not nested:
            return PlannedId(self)
        return self._unless_secret(self.resource.reference(), self.row.created and not nested)

    def attribute(self, path: Sequence[Any]) -> Any:
        """Return the value of `get_attr`: the attribute `path[0]`, indexed by the rest of `path`.

        An empty path gives all attributes.
        """
        try:
            if not path:
                return {name: self.attribute([name]) for name in self.resource.attribute_names()}
            if not is_known(path):
                return Unknown()
            key, names_only = _as_json(path), self.context.names_only
            known = self._named if names_only and key not in self._fetched else self._fetched
            if key in known and not self.context.refresh:
                return known[key]
            fetch = self._fetch_concealed if self.context.concealment else self._fetch
            value = known[key] = fetch(key, str(path[0]), path[1:])
            return value
        except NotKnownYet:
            return Unknown()

    def marked_properties(self, later: Marks | None = None) -> tuple[dict[str, Any], Marks]:
        """Return the resource's properties, and the marks that say where they hold secrets.

        `later` are the marks of the properties that are to replace these.
        """
        values, marks = self.resource.props.as_dict(), (self.desired or self.row).marks
        return values, self.context.secrets.completed(values, marks, later)

    def needed(self) -> list["Node"]:
        """Return the resources of the same stack that the plugin's `needs` names."""
        with contextlib.suppress(NotKnownYet, InvalidValue):
            return [node for node in map(self.scope.find, self.resource.needs()) if node]
        return []

    def forget_attributes(self) -> None:
        self._fetched.clear()
        self.row.attributes = {}

    def touch(self) -> None:
        """Have the next commit write the resource's row, if the row is stored."""
        if self.context.tree.holds(self.row):
            self.context.tree.save(self.row)

    def _unless_secret(self, value: Any, is_stored: bool) -> Any:
        concealment = self.context.concealment
        return concealment.unless_secret(value, is_stored) if concealment else value

    def _fetch_concealed(self, key: str, name: str, path: Sequence[Any]) -> Any:
        """Read an attribute for someone who may see no secret, and return `Unknown` for a secret.

        The outputs of a nested stack or of another stack have been concealed already.
        """
        concealment, declared = self.context.concealment, self.resource.attributes().get(name)
        assert concealment is not None
        if isinstance(self.resource, StackResource) or self.row.plugin.endswith(EXTERNAL):
            return self._fetch(key, name, path)
        if declared is not None and declared.secret:
            return concealment.withheld()
        is_given = declared is not None and declared.predictable and self.will_change
        # A part of a secret, such as one character, would not be recognised.
        for keys in ((), path) if path else (path,):
            try:
                value = self._fetch(_as_json([name, *keys]), name, keys)
            except InvalidValue:
                if keys is path:
                    raise
                continue
            if concealment.unless_secret(value, not is_given) is not value:
                return Unknown()
        return value

    def _fetch(self, key: str, name: str, path: Sequence[Any]) -> Any:
        """Return an attribute's value: from the row's cache under `key`, or else from the plugin.

        It is `Unknown` if the planned change may alter it.
        """
        resource, context = self.resource, self.context
        declared = resource.attributes().get(name)
        if isinstance(resource, StackResource):
            value = resource.attribute(name, *path)
            return Unknown() if self.is_partial else value
        if name == "outputs" and self.row.plugin.endswith(EXTERNAL):
            marks = self.desired.marks if self.desired else None
            marks = self.row.marks if marks is None else marks
            note_read(
                context, OtherStack(self.row.physical_id, resource.props.given(), marks or {}), path
            )
        if declared is not None and declared.predictable:
            value = resource.attribute(name, *path)
        elif context.names_only or (
            self.will_change
            and (self.changed is None or resource.update_alters(name, set(self.changed)))
        ):
            if declared is None and type(resource).attribute is Resource.attribute:
                resource.attribute(name)  # raises, with the nearest name
            return Unknown()
        else:
            is_volatile = declared is not None and declared.volatile
            context.saw_volatile |= is_volatile
            self._fetching = self._fetching or green.semaphore()
            with self._fetching:
                if (context.refresh and is_volatile) or key not in self.row.attributes:
                    if not is_known(value := resource.attribute(name, *path)):
                        return value
                    # Pass it through JSON, so that it is the same now as when read from the store.
                    self.row.attributes[key] = json.loads(_as_json(value))
                    self.touch()
            value = self.row.attributes[key]
        if declared is not None and declared.secret:
            context.secrets.add(value, f"the attribute {name} of {self.path}")
        return value


class Scope:
    """One stack: its stored rows, its template with parameter values (`bound`), and its nodes so far.

    A stack that is only cleaned up, suspended, resumed or checked has no `bound`.
    """

    bound: BoundTemplate

    def __init__(
        self, context: EvaluationContext, record: Stack, owner: Node | None = None
    ) -> None:
        self.context, self.record, self.owner = context, record, owner
        context.free_later(self)
        self.address: Address = owner.address if owner else Address()
        self.deadline: float = owner.scope.deadline if owner else context.deadline
        #: None stands for the root stack's region.
        self.region: str | None = owner.region if owner else None
        self.nodes: dict[str, Node] = {}
        #: What each of its resources requires, once a pass has entered it.
        self.graph: dict[str, set[str]] = {}
        #: In a plan, a resource without a node is faulty. Otherwise it was not reached.
        self.is_planned = False
        #: Whether the stack is inside a sample: one member that stands for a group whose size is
        #: not known yet.
        self.is_sample: bool = owner is not None and (owner.is_partial or owner.scope.is_sample)
        #: The members that serve only during a rolling update.
        self.spares: set[str] = set()
        #: For a batch of a rolling update, the only names that this pass looks at.
        self.among: Collection[str] | None = None

    @property
    def is_bound(self) -> bool:
        return "bound" in vars(self)

    @property
    def owners(self) -> list[Node]:
        """The resources whose nested stacks contain this stack, the innermost first."""
        return [self.owner, *self.owner.scope.owners] if self.owner else []

    def location(self, name: str) -> Location:
        return self.bound.resources[name].location

    @contextlib.contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Turn a bug in a resource's plugin into a `TemplateError` at that resource."""
        try:
            yield
        except (HeatliteError, InvalidValue, NotKnownYet, RecursionError):
            raise
        except Exception as error:
            resource = self.bound.resources[name]
            cause = f"the plugin of {resource.type} failed: {describe(error)}"
            log_bug(cause, error, self.context.secrets)
            raise TemplateError(Fault(resource.location, cause)) from error

    @functools.cached_property
    def stored(self) -> dict[str, list[Row]]:
        """The rows of each name, after any moves."""
        arrivals, rows = self.context.arrivals, defaultdict[str, list[Row]](list)
        moving = set(arrivals.values())
        for row in self.context.tree.rows(self.record, self.among):
            if row not in moving:
                rows[row.name].append(row)
        for name in self.bound.resources if arrivals and self.is_bound else ():
            if arriving := arrivals.get(self.address.child(name)):
                rows[name].append(arriving)
        return rows

    @functools.cached_property
    def referrers(self) -> dict[str, list[str]]:
        """For each name, the resources that refer to it or to an attribute of it."""
        found = defaultdict(list)
        for name in self.bound.resources:
            for use in self.bound.template.references[name]:
                if isinstance(other := self.bound.before_building(use.call.subject), str):
                    found[other].append(name)
        return found

    def find(self, reference: Any) -> Node | None:
        """Return the node with this name or `get_resource` value, among those evaluated so far.

        In a scope without a template, the stored rows are searched.
        """
        if not self.is_bound:
            rows = [row for row in self.context.tree.rows(self.record) if row.created]
            found = [row for row in rows if reference in (row.name, row.reference)]
            row = max(found, key=lambda row: (row.name == reference, row.current), default=None)
            return Node(self, row.name, row) if row and reference is not None else None
        name = reference.reference_to if isinstance(reference, Unknown) else reference
        if name in self.nodes:
            return self.nodes[name]
        if isinstance(reference, Unknown):
            raise NotKnownYet
        for node in self.nodes.values():
            # A plan stores no reference for an object that it would take over.
            is_taken = node.row.physical_id is not None and not node.row.created
            if reference == (node.reference() if is_taken else node.row.reference):
                return node
        return None

    # What the template's functions ask

    def reference(self, resource: str) -> Any:
        return self._ask(resource, Node.reference)

    def attribute(self, resource: str, path: Sequence[Any]) -> Any:
        return self._ask(resource, lambda node: node.attribute(path))

    def facade(self, part: str) -> Any:
        """Return the value of `resource_facade`: a part of the resource that owns this nested stack."""
        if self.owner and self.owner.desired:
            return getattr(self.owner.desired, part)
        if self.context.values_optional:
            return Unknown()
        raise InvalidValue("only a nested stack has a resource around it")

    def availability_zones(self) -> Any:
        if self.context.offline:
            return Unknown()
        cloud = self.context.cloud.in_region(self.region)
        return cloud.remembered("availability zones", cloud.compute.availability_zones)

    def _ask(self, name: str, question: Callable[[Node], Any]) -> Any:
        if name not in self.bound.resources:
            raise InvalidValue(missing("resource", name, self.bound.resources))
        node = self.nodes.get(name)
        if self.is_planned:
            with self.blaming(name):
                return Unknown() if node is None else question(node)
        if node is None and (rows := [row for row in self.stored.get(name, ()) if row.created]):
            node = Node(self, name, max(rows, key=lambda row: row.current))
        if node is None:
            return Unknown() if self.context.unbuilt_is_unknown else None
        return question(node)


def stored_node(context: EvaluationContext, row: Row) -> Node:
    """Return a node for any row of the tree, with the properties that the row was built with."""
    *above, _ = context.tree.lineage(row)
    scope = Scope(context, context.tree.root)
    for owner in above:
        scope = Node(scope, owner.name, owner).open_child()
    return Node(scope, row.name, row)


def stack_scope(context: EvaluationContext, stack: Stack) -> Scope:
    """The scope of any stack of the tree."""
    owner = context.tree.row(stack.owner_id or "")
    return stored_node(context, owner).open_child() if owner else Scope(context, stack)


class PlannedId(Unknown):
    """In a plan, the id of an object that is yet to be created.

    It formats as the resource's path, so two claims that contain such ids are equal only if they
    mean the same resource.
    """

    def __init__(self, node: Node) -> None:
        super().__init__(reference_to=node.name)
        self.node = node

    def __format__(self, _: str) -> str:
        return f"<{self.node.path}>"


class _Unreadable(Schema):
    """Stands for the properties of a row whose key is lost."""

    def __init__(self) -> None:
        """There are no values."""

    def __getattr__(self, name: str) -> Any:
        raise HeatliteError("its properties were stored under another key file")
