"""Finds the stack's subnets and router interfaces that a port, route or floating IP uses implicitly.

A retained resource keeps the objects that it cannot exist without, and its properties do not name
these. Nothing here calls the cloud: it looks at the other resources in the same stack, and in the
stack of the network.
"""

import contextlib
import ipaddress
from collections.abc import Iterable, Iterator
from typing import Any

from heatlite.plugin import Resource, known_ids
from heatlite.plugin.collections import Subnets

#: A larger stack is taken for a group, whose members are all alike and are not worth searching.
_MOST_SEARCHED = 200


def subnets_on(
    resource: Resource, networks: Iterable[str], addresses: list[str] | None = None
) -> list[str]:
    """The ids of the stack's subnets on those networks. Given the object's `addresses`, only of
    those that may hold one."""
    networks = list(networks)
    return [
        other.physical_id
        for other in _neighbours(resource, networks)
        if getattr(other, "collection", None) is Subnets
        and any(one in networks for one in known_ids(other, other.props.network))
        and may_hold(other.props.cidr, addresses)
    ]


def router_links(resource: Resource, subnets: Iterable[str]) -> list[str]:
    """The ids of the stack's router interfaces on those subnets, and of their routers' gateways."""
    subnets = list(subnets)
    links = _links(resource, subnets)
    interfaces = [one for one in links if not set(subnets).isdisjoint(one.subnet_ids())]
    routers = {one.router_id for one in interfaces}
    gateways = [one for one in links if one.is_gateway and one.router_id in routers]
    return [one.physical_id for one in (*interfaces, *gateways)]


def interfaces_towards(resource: Resource, router: str, addresses: list[str]) -> list[str]:
    """The ids of the stack's interfaces by which that router may reach one of the addresses."""

    def may_reach(subnet_id: str) -> bool:
        subnet = resource.host.find(subnet_id)
        return may_hold(subnet and getattr(subnet.props, "cidr", None), addresses)

    own = (one for one in _links(resource, [router]) if one.router_id == router)
    return [one.physical_id for one in own if any(map(may_reach, one.subnet_ids()))]


def _links(resource: Resource, ids: list[str]) -> list[Any]:
    return [one for one in _neighbours(resource, ids) if hasattr(one, "is_gateway")]


def _neighbours(resource: Resource, ids: list[str]) -> Iterator[Any]:
    """Yield the built network resources in the stack of `resource`, and in those of the ids."""
    hosts = [owner.host for owner in map(resource.host.find, ids) if owner]
    if ids and len(resource.host.sibling_names) <= _MOST_SEARCHED:
        hosts.append(resource.host)
    for host in {one.stack_id: one for one in hosts}.values():
        for sibling in map(host.sibling, host.sibling_names):
            if sibling and sibling.service == "network" and sibling.physical_id:
                yield sibling


def may_hold(cidr: Any, addresses: list[str] | None) -> bool:
    """Whether the range may hold one of the addresses. True if that is not known."""
    if addresses is not None and isinstance(cidr, str):
        with contextlib.suppress(ValueError):
            network = ipaddress.ip_network(cidr, strict=False)
            return any(ipaddress.ip_address(one) in network for one in addresses)
    return addresses != []
