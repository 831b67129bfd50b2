"""Simulated Neutron's routers, with their gateways, interfaces and routes."""

import functools
import ipaddress
from collections.abc import Iterable

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.network.base import API, Neutron, bad_request
from heatlite.simulator.network.ports import PORTS, free_addresses, take_addresses
from heatlite.simulator.world import Document, World

_INTERFACE = "network:router_interface"
_bad_request = functools.partial(bad_request, "router")


def _addresses(world: World, router: Document) -> list[Document]:
    held = [
        ip for port in world.where("ports", "device_id", router["id"]) for ip in port["fixed_ips"]
    ]
    return held + (router["external_gateway_info"] or {}).get("external_fixed_ips", [])


def _covers(world: World, addresses: Iterable[Document], address: str) -> bool:
    ranges = (ipaddress.ip_network(world["subnets", ip["subnet_id"]]["cidr"]) for ip in addresses)
    return any(ipaddress.ip_address(address) in one for one in ranges)


def _settle(world: World, router: Document, before: Document) -> None:
    router["external_gateway_info"] = router["external_gateway_info"] or None
    if router["external_gateway_info"] != before.get("external_gateway_info"):
        _set_gateway(world, router, before.get("external_gateway_info") or {})
    for route in router["routes"] if router["routes"] != before.get("routes") else ():
        if not router.get("_invented") and not _covers(
            world, _addresses(world, router), route["nexthop"]
        ):
            reason = "the nexthop is not connected with router"
            raise Refusal(400, f"Invalid format for routes: {[route]}, {reason}", "InvalidRoutes")


def _set_gateway(world: World, router: Document, old: Document) -> None:
    gateway = router["external_gateway_info"] or {}
    stays = gateway.get("network_id") == old.get("network_id")
    if not stays and world.where("floatingips", "router_id", router["id"]):
        why = "its gateway is required by one or more floating IPs"
        message = f"Gateway cannot be updated for router {router['id']}, since {why}."
        raise Refusal(409, message, "RouterExternalGatewayInUseByFloatingIp")
    free_addresses(world, router)
    if gateway:
        network = API.need(world, "networks", gateway["network_id"])
        if not (network["router:external"] or network.get("_invented")):
            raise _bad_request(f"Network {network['id']} is not an external network")
        asked = gateway.get("external_fixed_ips") or (old["external_fixed_ips"] if stays else None)
        gateway["external_fixed_ips"] = take_addresses(world, router, network, asked)
        gateway.setdefault("enable_snat", True)


def _release(world: World, router: Document) -> None:
    if ports := ", ".join(port["id"] for port in world.where("ports", "device_id", router["id"])):
        message = f"Router {router['id']} has ports still attached: {ports}"
        raise Refusal(409, message, "RouterInUse")
    free_addresses(world, router)


@API.route("PUT", "/routers/{routers}/add_router_interface")
def _add_interface(world: World, request: Request, router: Document) -> Document:
    owner = {"device_id": router["id"], "device_owner": _INTERFACE}
    if "port_id" in request.body:
        port = API.need(world, "ports", request.body["port_id"])
        if port["device_id"]:
            message = f"Port already has an attached device {port['device_id']}."
            raise Refusal(409, f"Unable to complete operation on port {port['id']}. {message}")
        if not port["fixed_ips"]:
            raise _bad_request("Router port must have at least one fixed IP")
        for address in port["fixed_ips"]:
            _check_new_range(world, router, world["subnets", address["subnet_id"]])
        PORTS.update(world, port, **owner)
    else:
        subnet = API.need(world, "subnets", request.body["subnet_id"])
        if not subnet["gateway_ip"]:
            raise _bad_request("Subnet for router interface must have a gateway IP")
        _check_new_range(world, router, subnet)
        wish = {"subnet_id": subnet["id"], "ip_address": subnet["gateway_ip"]}
        port = PORTS.create(world, network_id=subnet["network_id"], fixed_ips=[wish], **owner)
    return _interface(router, port)


def _check_new_range(world: World, router: Document, subnet: Document) -> None:
    for other in (world["subnets", ip["subnet_id"]] for ip in _addresses(world, router)):
        if other["id"] == subnet["id"]:
            raise _bad_request(f"Router already has a port on subnet {subnet['id']}")
        if subnet.get("_invented") or other.get("_invented"):
            continue
        if ipaddress.ip_network(subnet["cidr"]).overlaps(ipaddress.ip_network(other["cidr"])):
            one, two = (f"{each['cidr']} of subnet {each['id']}" for each in (subnet, other))
            raise _bad_request(f"Cidr {one} overlaps with cidr {two}")


@API.route("PUT", "/routers/{routers}/remove_router_interface")
def _remove_interface(world: World, request: Request, router: Document) -> Document:
    named = request.body.get("port_id") or request.body["subnet_id"]
    for port in world.where("ports", "device_id", router["id"]):
        if named in (port["id"], *(ip["subnet_id"] for ip in port["fixed_ips"])):
            break
    else:
        message = f"Router {router['id']} has no interface on {named}"
        raise Refusal(404, message, "RouterInterfaceNotFound")
    floating = world.where("floatingips", "router_id", router["id"])
    for users, addresses in (
        ("floating IPs", [one["fixed_ip_address"] for one in floating]),
        ("routes", [route["nexthop"] for route in router["routes"]]),
    ):
        if any(_covers(world, port["fixed_ips"], address) for address in addresses):
            why = f"cannot be deleted, as it is required by one or more {users}."
            raise Refusal(409, f"Router interface {named} on router {router['id']} {why}")
    port["device_id"] = ""
    PORTS.delete(world, port)
    return _interface(router, port)


def _interface(router: Document, port: Document) -> Document:
    subnet_id = port["fixed_ips"][0]["subnet_id"]
    return {"id": router["id"], "port_id": port["id"], "subnet_id": subnet_id}


@API.route("PUT", "/routers/{routers}/(?P<verb>add|remove)_extraroutes")
def _change_routes(world: World, request: Request, router: Document, verb: str) -> Document:
    named = ROUTERS.given(request, False)["routes"]
    kept = [route for route in router["routes"] if verb == "add" or route not in named]
    new = [route for route in named if verb == "add" and route not in kept]
    ROUTERS.update(world, router, routes=kept + new)
    return ROUTERS.show(world, request, router)


ROUTERS = Neutron(
    "routers",
    "Router",
    fields={
        "name": "",
        "admin_state_up": True,
        "external_gateway_info": None,
        "distributed ha": False,
    },
    create_only={"availability_zone_hints": [], "flavor_id": None},
    update_only={"routes": []},
    read_only={"status": "ACTIVE", "availability_zones": []},
    nested={
        "external_gateway_info": "network_id enable_snat external_fixed_ips qos_policy_id",
        "routes": "destination nexthop",
    },
    settle=_settle,
    release=_release,
)
