"""Visits every resource of a template and its nested stacks in dependency order, changing nothing.

Validation, plans, previews and outputs all use this walk, each with a `Visitor` of its own. The
visitor makes a node for each resource, which later resources ask for `get_resource` and `get_attr`.
The nodes are kept in the stack's `Scope`.
"""

import contextlib
import graphlib
from collections.abc import Callable

from heatlite.engine.evaluate.binding import bind_child
from heatlite.engine.evaluate.dependencies import dependencies
from heatlite.engine.evaluate.desired import DesiredResource
from heatlite.engine.evaluate.diagnostics import Diagnostics
from heatlite.engine.evaluate.resolve import plugin_of
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.errors import HeatliteError
from heatlite.plugin.registry import EXTERNAL
from heatlite.plugin.stack import StackResource, TemplateStack
from heatlite.scheduler import green
from heatlite.template.faults import Fault, InvalidValue
from heatlite.template.properties import CheckedProperties
from heatlite.template.review import as_warnings
from heatlite.template.values import NotKnownYet, is_known


class Visitor:
    """Makes the nodes of a `walk`, and collects the faults that it finds."""

    #: What may go wrong in a nested stack without ending the walk, besides faults of its template.
    tolerated: tuple[type[Exception], ...] = ()
    #: Whether a nested stack that was updated directly is read by the definition that it got then.
    as_built = False

    def __init__(self) -> None:
        self.diagnostics = Diagnostics()

    def enter(self, scope: Scope) -> None:
        """Called before a stack's resources are visited."""

    def visit(self, scope: Scope, name: str) -> Node | None:
        """Return the node for a resource, or None to skip it. Its dependencies have been visited."""
        raise NotImplementedError

    def postpones(self, node: Node) -> bool:
        """Whether the node's nested stack is entered only once something reads it."""
        return False

    def leave(self, scope: Scope) -> None:
        """Called after a stack's resources are visited."""

    def uncertain(self, node: Node) -> None:
        """Called when the contents of the node's nested stack cannot be known yet."""


def walk(scope: Scope, visitor: Visitor) -> Scope:
    """Visit each resource of a stack and of its nested stacks, and fill their scopes with the nodes."""
    found = visitor.diagnostics
    visitor.enter(scope)
    graph = scope.graph = dependencies(scope, found)
    for name in graphlib.TopologicalSorter(graph).static_order() if any(graph.values()) else graph:
        faults, checks = len(found.faults), len(found.checks)
        with found.collecting():
            if node := visitor.visit(scope, name):
                if isinstance(node.resource, StackResource):
                    (_postpone if visitor.postpones(node) else _try_child)(node, visitor)
                scope.nodes[name] = node
        found.faults[faults:] = [_placed(fault, scope, name) for fault in found.faults[faults:]]
        if name in scope.bound.uncertain:
            # The resource's condition may turn out false, so its errors are only warnings.
            found.faults[faults:] = as_warnings(found.faults[faults:])
            del found.checks[checks:]
    visitor.leave(scope)
    return scope


def _placed(fault: Fault, scope: Scope, name: str) -> Fault:
    """Note the resource in which a fault was found, as a path in the form that Heat's API gives."""
    steps = [f"resources.{name}"]
    for owner in scope.owners:
        is_file = isinstance(owner.resource, TemplateStack)
        inner = owner.resource.host.type_name if is_file else "nested_stack"
        steps.insert(0, f"resources.{owner.name}<{inner}>")
    in_group = {"in_group": "yes"} if scope.bound.template.source is None else {}
    return fault.knowing(resource=".".join(steps), **in_group)


def _postpone(node: Node, visitor: Visitor) -> None:
    """Put off the walk of a node's nested stack until something reads that stack."""
    turn, is_due = green.semaphore(), True

    def enter() -> None:
        nonlocal is_due
        with turn:
            if is_due:
                _try_child(node, visitor)
                is_due = False

    node.enter_child = enter


def _try_child(node: Node, visitor: Visitor) -> None:
    with contextlib.suppress(*visitor.tolerated), visitor.diagnostics.collecting():
        _enter_child(node, visitor)


def _enter_child(node: Node, visitor: Visitor) -> None:
    """Walk a node's nested stack, or tell the visitor that its contents are not known yet."""
    resource, faults = node.resource, visitor.diagnostics.faults
    assert isinstance(resource, StackResource)
    try:
        with node.scope.blaming(node.name):
            definition = resource.child_definition()
        # Without a cloud, the region makes no difference.
        region = None if node.context.offline else definition.region
        types = [member.type for member in definition.members.values()]
        if not is_known([definition.template, definition.text, region, types]):
            raise NotKnownYet
        node.is_partial, known = definition.partial, len(faults)
        child = node.child_scope = walk(bind_child(node, definition, visitor.as_built), visitor)
        if definition.template is None and definition.text is not None:
            faults[known:] = [f.knowing(region=definition.region or "") for f in faults[known:]]
        if definition.partial or any(child.stored.get(name) for name in child.bound.uncertain):
            raise NotKnownYet
    except NotKnownYet:
        visitor.uncertain(node)
    except InvalidValue as error:
        visitor.diagnostics.add_refusal(node, error)


class AsBuilt(Visitor):
    """A visitor that makes a node for each existing resource, with the properties it was built with.

    A nested stack counts as soon as it has been begun. `on_node` is given each node before its
    nested stack is entered. If `enters` returns false for a node, its nested stack is entered only
    once something reads it.
    """

    # After a failed update, what is built may not fit the template. Only its readers need fail.
    tolerated = (HeatliteError,)
    as_built = True

    def __init__(
        self, on_node: Callable[[Node], object] = id, enters: Callable[[Node], bool] = bool
    ) -> None:
        super().__init__()
        self.nodes: list[Node] = []
        self._on_node, self._enters = on_node, enters

    def postpones(self, node: Node) -> bool:
        return not self._enters(node)

    def visit(self, scope: Scope, name: str) -> Node | None:
        tree, definition = scope.context.tree, scope.bound.resources[name]
        rows = [row for row in scope.stored.get(name, ()) if row.created or tree.child(row)]
        if not rows:
            return None
        row = max(rows, key=lambda row: (row.created, row.current))
        try:
            implementation, plugin, kind = plugin_of(scope, name)
        except InvalidValue:
            return None
        if row.plugin == plugin + EXTERNAL:
            plugin, kind = row.plugin, scope.context.registry.plugin(row.plugin)
        if plugin != row.plugin:
            return None
        given = scope.bound.evaluate(definition.update_policy, scope)[0]
        policy = CheckedProperties(kind.UpdatePolicy, given, definition.locate).values
        desired = DesiredResource(
            type=row.type,
            implementation=implementation,
            plugin=plugin,
            kind=kind,
            properties=kind.Properties(row.properties),
            metadata=row.metadata,
            update_policy=policy,
            deletion_policy=row.deletion_policy,
            region=row.region,
        )
        self.nodes.append(node := Node(scope, name, row, desired))
        self._on_node(node)
        return node
