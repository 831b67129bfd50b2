"""Keeps a load balancer's member list equal to the members of the scaling groups that name it.

Several groups may name one balancer. Each reports its own members here. They are kept by group in
the balancer's stored record (its row), and the balancer is reloaded when the combined list changes.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from heatlite.engine.evaluate.scope import Node
from heatlite.scheduler import Task

#: In a balancer's data: the members by group, and those that its last reload was given.
_GROUPS, _LOADED = "heatlite:groups", "heatlite:loaded"


def set_members(balancer: Node, group: str, members: Sequence[Any]) -> Task:
    """Record one group's members in the balancer's data, and reload the balancer if they changed."""
    balancer.row.data.setdefault(_GROUPS, {})[group] = list(members)
    yield from _reload(balancer)


def has_groups(node: Node) -> bool:
    """Return whether the resource is a load balancer that a group has given members to."""
    return _GROUPS in node.row.data


def drop_former_groups(balancer: Node) -> Task:
    """Remove the members of groups that no longer name the balancer.

    Call this once the stack's new groups are up.
    """
    nodes = balancer.scope.nodes
    balancer.row.data[_GROUPS] = {
        name: members
        for name, members in balancer.row.data[_GROUPS].items()
        if name in nodes and balancer in nodes[name].needed()
    }
    yield from _reload(balancer)


def restore_groups(balancer: Node, former_data: Mapping[str, Any]) -> Task:
    """Give a load balancer the members that it had when its data was `former_data`."""
    if has_groups(balancer):
        balancer.row.data[_GROUPS] = dict(former_data.get(_GROUPS, {}))
        yield from _reload(balancer)


def _reload(balancer: Node) -> Task:
    balancer.touch()
    groups = balancer.row.data[_GROUPS]
    members = [member for name in sorted(groups) for member in groups[name]]
    if members != balancer.row.data.get(_LOADED, []):
        # The balancer's members are uncertain until the reload has ended.
        balancer.row.data[_LOADED] = None
        yield from balancer.resource.perform("reload", list(members))
        balancer.row.data[_LOADED] = members
        balancer.resource.host.save()
