"""Routers and floating IPs. Whether a route leads from one to the other is not checked."""

from heatlite.simulator.api import Refusal
from heatlite.simulator.network.collection import API, Collection, declare
from heatlite.simulator.network.ports import free_addresses, show_on_server, take_addresses
from heatlite.simulator.world import Document, World


def _external(world: World, network_id: str) -> Document:
    network = API.need(world, "networks", network_id)
    if not network["router:external"]:
        message = f"Network {network_id} is not a valid external network."
        raise Refusal(400, f"Bad floatingip request: {message}", "BadRequest")
    return network


def _settle_router(world: World, router: Document, before: Document) -> None:
    gateway = router["external_gateway_info"]
    if gateway != before.get("external_gateway_info"):
        free_addresses(world, router)
        if gateway:
            network = _external(world, gateway["network_id"])
            asked = gateway.get("external_fixed_ips")
            gateway["external_fixed_ips"] = take_addresses(world, router, network, asked)
            gateway.setdefault("enable_snat", True)


def _release_router(world: World, router: Document) -> None:
    if world.where("ports", "device_id", router["id"]):
        raise Refusal(409, f"Router {router['id']} still has ports", "RouterInUse")
    free_addresses(world, router)


def _settle_floating(world: World, floating: Document, before: Document) -> None:
    if not before:
        network = _external(world, floating["floating_network_id"])
        wish = {"ip_address": floating["floating_ip_address"], "subnet_id": floating["subnet_id"]}
        taken = take_addresses(world, floating, network, [wish] if any(wish.values()) else None)
        floating["floating_ip_address"] = taken[0]["ip_address"]
    if floating["port_id"]:
        _associate(world, floating, before)
    else:
        floating["fixed_ip_address"] = None
    _tell_servers(world, floating["port_id"], before.get("port_id"))


def _associate(world: World, floating: Document, before: Document) -> None:
    port = API.need(world, "ports", floating["port_id"])
    held = [one["ip_address"] for one in port["fixed_ips"]]
    if floating["fixed_ip_address"] not in held:
        if floating["fixed_ip_address"] not in (None, before.get("fixed_ip_address")) or not held:
            message = f"Port {port['id']} does not have fixed ip {floating['fixed_ip_address']}."
            raise Refusal(400, f"Bad floatingip request: {message}", "BadRequest")
        floating["fixed_ip_address"] = held[0]
    for other in world.where("floatingips", "port_id", port["id"]):
        if other is not floating and other["fixed_ip_address"] == floating["fixed_ip_address"]:
            raise Refusal(
                409,
                f"Cannot associate floating IP {floating['floating_ip_address']} with port "
                f"{port['id']}, as that fixed IP already has a floating IP.",
                "FloatingIPPortAlreadyAssociated",
            )


def _release_floating(world: World, floating: Document) -> None:
    free_addresses(world, floating)
    port_id, floating["port_id"] = floating["port_id"], None
    _tell_servers(world, port_id)


def _tell_servers(world: World, *port_ids: str | None) -> None:
    for port_id in port_ids:
        if port := world.get("ports", port_id or ""):
            show_on_server(world, port["device_id"], world.timings.address_lag)


declare(
    Collection(
        "routers",
        "router",
        "/routers",
        "Router {} could not be found",
        fields={"name": "", "admin_state_up": True, "external_gateway_info": None, "routes": []},
        shown={"status": "ACTIVE", "availability_zones": [], "availability_zone_hints": []},
        settle=_settle_router,
        release=_release_router,
    )
)
declare(
    Collection(
        "floatingips",
        "floatingip",
        "/floatingips",
        "Floating IP {} could not be found",
        fields=dict.fromkeys(("port_id", "fixed_ip_address", "floating_ip_address", "subnet_id")),
        shown={"status": "DOWN", "router_id": None},
        required=("floating_network_id",),
        create_only=("floating_ip_address", "subnet_id"),
        settle=_settle_floating,
        release=_release_floating,
    )
)
