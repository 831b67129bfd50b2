"""What is made up on request. Each object gets a balancer of its own to live on."""

import functools
from collections.abc import Callable
from typing import Any

from heatlite.simulator.balancer.balancers import add_offer
from heatlite.simulator.balancer.kind import create
from heatlite.simulator.world import Document, World


def _add_balancer(world: World, name: str, **fields: Any) -> Document:
    subnet = world.where("subnets", "name", "private-subnet")[0]
    return create(world, "loadbalancers", **{"name": name, "vip_subnet_id": subnet["id"], **fields})


def _add_part(kind: str, usual: Document, world: World, name: str, **fields: Any) -> Document:
    balancer_id = fields.get("loadbalancer_id") or _add_balancer(world, f"{name}-balancer")["id"]
    usual = {"name": name, "protocol": "HTTP", "loadbalancer_id": balancer_id, **usual}
    return create(world, kind, **usual | fields)


_add_listener = functools.partial(_add_part, "listeners", {"protocol_port": 80})
_add_pool = functools.partial(_add_part, "pools", {"lb_algorithm": "ROUND_ROBIN"})


def _add_policy(world: World, name: str, **fields: Any) -> Document:
    listener_id = fields.get("listener_id") or _add_listener(world, f"{name}-listener")["id"]
    usual = {"name": name, "action": "REJECT", "listener_id": listener_id}
    return create(world, "l7policies", **usual | fields)


MAKERS: dict[str, tuple[str, Callable[..., Document]]] = {
    "load balancer": ("loadbalancers", _add_balancer),
    "listener": ("listeners", _add_listener),
    "pool": ("pools", _add_pool),
    "L7 policy": ("l7policies", _add_policy),
    "balancer flavor": ("balancer_flavors", functools.partial(add_offer, "balancer_flavors")),
    "balancer zone": ("balancer_zones", functools.partial(add_offer, "balancer_zones")),
}
