"""Reads a stack's live attributes and outputs, which takes its template, its plugins and the cloud.

It changes nothing and takes no lock.
"""

import contextlib
import functools
from collections.abc import Container, Iterable
from typing import Any

from heatlite.engine.evaluate.outputs import Outputs, as_built, renewed_outputs, resolve_outputs
from heatlite.engine.evaluate.scope import Node, Scope, stored_node
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.evaluate.walk import AsBuilt
from heatlite.engine.query.details import ResourceDetails, ResourceSummary
from heatlite.engine.query.group_templates import group_outputs
from heatlite.engine.state.definitions import latest_definition
from heatlite.engine.state.tree import Tree
from heatlite.errors import HeatliteError
from heatlite.plugin.resource import Resource
from heatlite.store.records import IN_PROGRESS, Row, Stack
from heatlite.template.faults import InvalidValue
from heatlite.template.secrets import MASK, masked


class Inspection:
    """Answers questions about one stack that the store alone cannot, by asking plugins and the cloud."""

    def __init__(self, services: EngineServices, tree: Tree) -> None:
        self._store, self._context = services.store, services.context(tree)
        self._context.refresh = True

    def scope(self, stack: Stack) -> Scope | None:
        """Return the stack with its template evaluated, or None if the template does not lead to it."""
        if (owner := self._context.tree.row(stack.owner_id or "")) is None:
            scope = self._root
        else:
            scope = node.child_scope if (node := self._node(owner)) else None
        return scope if scope and scope.is_bound and scope.record.id == stack.id else None

    def outputs(self, stack: Stack) -> Outputs:
        """The stack's outputs, as far as they resolve by now."""
        if stack.is_generated:
            self._context.tree.prefetch(stack)
        scope = self.scope(stack)
        if scope is None:
            return stack.outputs
        if scope.bound.template.source is None:
            scope.bound.outputs = group_outputs(scope)
        return resolve_outputs(scope) if stack.status == IN_PROGRESS else renewed_outputs(scope)

    def attributes(
        self, row: Row, also: Iterable[str] = (), but: Container[str] = ()
    ) -> dict[str, Any]:
        """A resource's attributes. One that cannot be read is null."""
        node, names = stored_node(self._context, row), list(also)
        if node.has_child:
            self._context.tree.prefetch(node.child_record)
            node = self._node(row) or node
        with contextlib.suppress(HeatliteError, InvalidValue):
            names += node.resource.attribute_names()
        return {name: _read(node, name) for name in names if name not in but}

    def shown(self, row: Row, also: Iterable[str] = ()) -> dict[str, Any]:
        """The cloud's record of a resource, which is its attribute `show`, and the attributes in
        `also`. For a resource without such a record, all its attributes."""
        node = stored_node(self._context, row)
        if not isinstance(record := None if node.has_child else _read(node, "show"), dict):
            return self.attributes(row, also)
        return {name: _read(node, name) for name in also if name not in record} | record

    def details(self, path: str, reveal: bool = False) -> ResourceDetails:
        """Return the resource at a path that a user gave, with secrets masked unless `reveal` is set."""
        tree = self._context.tree
        node = stored_node(self._context, row := tree.find(path))
        summary = vars(ResourceSummary.of(node.path, row))
        if not row.started:
            return ResourceDetails(**summary, properties={}, attributes={})
        # Reading one of these, such as a console's URL, makes a credential that nobody would see.
        declared = node.resource.attributes().items()
        unread = {
            name: MASK for name, one in declared if one.secret and one.volatile and not reveal
        }
        attributes = self.attributes(row, but=unread) | unread
        properties, marks = node.marked_properties()
        if not reveal:
            # Reading an attribute can add to the secrets, so this comes after.
            properties, attributes = masked(properties, marks), tree.secrets.mask(attributes)
        return ResourceDetails(**summary, properties=properties, attributes=attributes)

    def resource(self, stack: Stack, row: Row) -> Resource:
        """Return the plugin instance for a stored resource.

        The tree need not hold the stacks above it.
        """
        return Node(Scope(self._context, stack), row.name, row).resource

    def _node(self, row: Row) -> Node | None:
        """The node that stands for the row's name, with its template."""
        scope, node = self._root, None
        for step in self._context.tree.lineage(row):
            scope = node.child_scope if node else scope
            if not (scope and scope.record.id == step.stack_id and step.name in scope.nodes):
                return None
            node = scope.nodes[step.name]
        return node

    @functools.cached_property
    def _root(self) -> Scope | None:
        if (definition := latest_definition(self._store, self._context.tree.root)) is None:
            return None
        return as_built(self._context, definition, AsBuilt(enters=lambda node: False))


def _read(node: Node, attribute: str) -> Any:
    """An attribute's value, or None if it cannot be read."""
    with contextlib.suppress(Exception):
        return node.attribute([attribute]) if node.row.created else None
    return None
