"""Load balancers, their listeners, and the flavors and zones that an operator offers."""

from typing import Any

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.balancer.kind import API, Kind, children, declare, ids, invalid, listing
from heatlite.simulator.balancer.pools import check_serves
from heatlite.simulator.network import collection as neutron
from heatlite.simulator.world import Document, World, public


def _settle_balancer(world: World, balancer: Document) -> None:
    if "vip_port_id" in balancer:
        return
    subnet = world.get("subnets", balancer["vip_subnet_id"])
    if subnet is None:
        raise invalid(f"Subnet {balancer['vip_subnet_id']} not found.")
    if balancer["flavor_id"] and not world.get("balancer_flavors", balancer["flavor_id"]):
        raise invalid("Invalid flavor_id.")
    zone = balancer["availability_zone"]
    if zone and not world.where("balancer_zones", "name", zone):
        raise invalid("Invalid availability zone.")
    port = neutron.create(
        world,
        "ports",
        name=f"octavia-lb-{balancer['id']}",
        network_id=subnet["network_id"],
        fixed_ips=[{"subnet_id": subnet["id"], "ip_address": balancer["vip_address"]}],
        admin_state_up=False,
        device_id=f"lb-{balancer['id']}",
        device_owner="Octavia",
    )
    address = port["fixed_ips"][0]["ip_address"]
    balancer.update(vip_port_id=port["id"], vip_network_id=port["network_id"], vip_address=address)


def _release_balancer(world: World, balancer: Document) -> None:
    if any(_parts(world, balancer).values()):
        raise invalid(f"Cannot delete Load Balancer {balancer['id']} - it has children")


def _finish_balancer(world: World, balancer: Document) -> None:
    if port := world.get("ports", balancer["vip_port_id"]):
        neutron.delete(world, port)


def _parts(world: World, balancer: Document) -> Document:
    return {kind: ids(children(world, balancer, kind)) for kind in ("listeners", "pools")}


def _settle_listener(world: World, listener: Document) -> None:
    def socket(one: Document) -> tuple[bool, int]:
        return one["protocol"] == "UDP", one["protocol_port"]

    for other in world.where("listeners", "_parent", listener["_parent"]):
        if other is not listener and socket(other) == socket(listener):
            used = f"protocol {listener['protocol']} and protocol_port {listener['protocol_port']}"
            raise Refusal(409, f"Another Listener on this Load Balancer is already using {used}")
    has_certificate = listener["default_tls_container_ref"] or listener["sni_container_refs"]
    if listener["protocol"] == "TERMINATED_HTTPS" and not has_certificate:
        raise invalid("An SNI or default certificate container reference must be provided.")
    if listener["protocol"] != "TERMINATED_HTTPS" and has_certificate:
        raise invalid("Certificate container references are only allowed on TERMINATED_HTTPS.")
    if listener["default_pool_id"]:
        check_serves(API.need(world, "pools", listener["default_pool_id"]), listener)


declare(
    Kind(
        "loadbalancers",
        "loadbalancer",
        "Load Balancer",
        "/lbaas/loadbalancers",
        fields={"description": ""},
        fixed={
            "vip_address": None,
            "provider": "amphora",
            "flavor_id": None,
            "availability_zone": None,
        },
        required="vip_subnet_id",
        settle=_settle_balancer,
        release=_release_balancer,
        finish=_finish_balancer,
        related=_parts,
    )
)
declare(
    Kind(
        "listeners",
        "listener",
        "Listener",
        "/lbaas/listeners",
        fields={
            "description": "",
            "connection_limit": -1,
            "default_pool_id": None,
            "default_tls_container_ref": None,
            "sni_container_refs": [],
            "allowed_cidrs": None,
        },
        fixed={},
        required="loadbalancer_id protocol protocol_port",
        parents={"loadbalancer_id": "loadbalancers"},
        settle=_settle_listener,
        related=lambda world, listener: {
            "loadbalancers": [{"id": listener["_balancer"]}],
            "l7policies": ids(children(world, listener, "l7policies")),
        },
    )
)


def add_offer(kind: str, world: World, name: str, **fields: Any) -> Document:
    """`kind` is "balancer_flavors" or "balancer_zones"."""
    return world.add(kind, {"name": name, "description": "", "enabled": True, **fields})


API.kinds["balancer_flavors"] = "Flavor {} not found."


@API.route("GET", "/lbaas/flavors")
def _flavors(world: World, request: Request) -> Document:
    return listing(world, request, "balancer_flavors", public, {})


@API.route("GET", "/lbaas/flavors/{balancer_flavors}")
def _flavor(world: World, request: Request, flavor: Document) -> Document:
    return {"flavor": public(flavor)}


@API.route("GET", "/lbaas/availabilityzones")
def _zones(world: World, request: Request) -> Document:
    def without_id(zone: Document) -> Document:
        return {key: zone[key] for key in ("name", "description", "enabled")}

    return listing(world, request, "balancer_zones", without_id, {})
