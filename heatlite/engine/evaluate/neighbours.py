"""Finds resources in other root stacks that use the same cloud object as a given resource.

A plugin asks this before it changes or deletes something that stacks may share. It gets stand-ins
for those resources, which have their ids and stored data but no properties.
"""

import contextlib
from typing import cast

from heatlite.engine.evaluate.scope import Node
from heatlite.plugin.host import Kind
from heatlite.plugin.resource import Resource
from heatlite.plugin.standalone import MemoryHost
from heatlite.store.records import Row, Stack
from heatlite.template.faults import InvalidValue


def neighbours(node: Node, kind: type[Kind], text: str) -> list[Kind]:
    """Return the other root stacks' resources of class `kind` whose stored records mention `text`."""
    context, found = node.context, list[Kind]()
    if context.store is None:
        return found
    for root, row in context.store.search.mentioning_elsewhere(text, context.tree.root):
        # A row that a plan moves here is still stored in its former stack.
        if row.started and not row.external and context.tree.row(row.id) is None:
            with contextlib.suppress(InvalidValue):
                plugin = context.registry.plugin(row.plugin)
                regions = {_region(root, row.region), _region(context.tree.root, node.region)}
                is_near = plugin.service == "identity" or len(regions - {None}) < 2
                if is_near and issubclass(plugin, kind):
                    found.append(cast(Kind, _copy(node, plugin, root, row)))
    return found


def _region(root: Stack, own: str | None) -> str | None:
    return own or (root.cloud or {}).get("region")


def _copy(node: Node, plugin: type[Resource], root: Stack, row: Row) -> Resource:
    host = MemoryHost[Resource](row.name, row.plugin, node.resource.cloud, root.name)
    host.unique_id, host.physical_id = row.id, row.physical_id
    host.created, host.retained = row.created, row.kept_in_cloud
    host.data, host.signal_data = row.data, row.signal_data
    return plugin(row.name, plugin.Properties({}), host=host)
