"""Simulated Neutron's routers, with their gateways, interfaces and routes.

The `Neutron(...)` call below declares the object's fields and REST routes.
"""

import functools
import ipaddress
from collections.abc import Iterable

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.network.base import API, Neutron, bad_request
from heatlite.simulator.network.ports import PORTS, free_addresses, take_addresses
from heatlite.simulator.state import CloudState, Document

_INTERFACE = "network:router_interface"
_bad_request = functools.partial(bad_request, "router")


def _addresses(cloud: CloudState, router: Document) -> list[Document]:
    held = [
        ip for port in cloud.where("ports", "device_id", router["id"]) for ip in port["fixed_ips"]
    ]
    return held + (router["external_gateway_info"] or {}).get("external_fixed_ips", [])


def _covers(cloud: CloudState, addresses: Iterable[Document], address: str) -> bool:
    ranges = (ipaddress.ip_network(cloud["subnets", ip["subnet_id"]]["cidr"]) for ip in addresses)
    return any(ipaddress.ip_address(address) in one for one in ranges)


def _validate(cloud: CloudState, router: Document, before: Document) -> None:
    router["external_gateway_info"] = router["external_gateway_info"] or None
    if router["external_gateway_info"] != before.get("external_gateway_info"):
        _set_gateway(cloud, router, before.get("external_gateway_info") or {})
    for route in router["routes"] if router["routes"] != before.get("routes") else ():
        if not router.get("_invented") and not _covers(
            cloud, _addresses(cloud, router), route["nexthop"]
        ):
            reason = "the nexthop is not connected with router"
            raise Refusal(400, f"Invalid format for routes: {[route]}, {reason}", "InvalidRoutes")


def _set_gateway(cloud: CloudState, router: Document, old: Document) -> None:
    gateway = router["external_gateway_info"] or {}
    stays = gateway.get("network_id") == old.get("network_id")
    if not stays and cloud.where("floatingips", "router_id", router["id"]):
        why = "its gateway is required by one or more floating IPs"
        message = f"Gateway cannot be updated for router {router['id']}, since {why}."
        raise Refusal(409, message, "RouterExternalGatewayInUseByFloatingIp")
    free_addresses(cloud, router)
    if gateway:
        network = API.need(cloud, "networks", gateway["network_id"])
        if not (network["router:external"] or network.get("_invented")):
            raise _bad_request(f"Network {network['id']} is not an external network")
        asked = gateway.get("external_fixed_ips") or (old["external_fixed_ips"] if stays else None)
        gateway["external_fixed_ips"] = take_addresses(cloud, router, network, asked)
        gateway.setdefault("enable_snat", True)


def _before_delete(cloud: CloudState, router: Document) -> None:
    if ports := ", ".join(port["id"] for port in cloud.where("ports", "device_id", router["id"])):
        message = f"Router {router['id']} has ports still attached: {ports}"
        raise Refusal(409, message, "RouterInUse")
    free_addresses(cloud, router)


@API.route("PUT", "/routers/{routers}/add_router_interface")
def _add_interface(cloud: CloudState, request: Request, router: Document) -> Document:
    owner = {"device_id": router["id"], "device_owner": _INTERFACE}
    if "port_id" in request.body:
        port = API.need(cloud, "ports", request.body["port_id"])
        if port["device_id"]:
            message = f"Port already has an attached device {port['device_id']}."
            raise Refusal(409, f"Unable to complete operation on port {port['id']}. {message}")
        if not port["fixed_ips"]:
            raise _bad_request("Router port must have at least one fixed IP")
        for address in port["fixed_ips"]:
            _check_new_range(cloud, router, cloud["subnets", address["subnet_id"]])
        PORTS.update(cloud, port, **owner)
    else:
        subnet = API.need(cloud, "subnets", request.body["subnet_id"])
        if not subnet["gateway_ip"]:
            raise _bad_request("Subnet for router interface must have a gateway IP")
        _check_new_range(cloud, router, subnet)
        requested = {"subnet_id": subnet["id"], "ip_address": subnet["gateway_ip"]}
        port = PORTS.create(cloud, network_id=subnet["network_id"], fixed_ips=[requested], **owner)
    return _interface(router, port)


def _check_new_range(cloud: CloudState, router: Document, subnet: Document) -> None:
    for other in (cloud["subnets", ip["subnet_id"]] for ip in _addresses(cloud, router)):
        if other["id"] == subnet["id"]:
            raise _bad_request(f"Router already has a port on subnet {subnet['id']}")
        if subnet.get("_invented") or other.get("_invented"):
            continue
        if ipaddress.ip_network(subnet["cidr"]).overlaps(ipaddress.ip_network(other["cidr"])):
            one, two = (f"{each['cidr']} of subnet {each['id']}" for each in (subnet, other))
            raise _bad_request(f"Cidr {one} overlaps with cidr {two}")


@API.route("PUT", "/routers/{routers}/remove_router_interface")
def _remove_interface(cloud: CloudState, request: Request, router: Document) -> Document:
    named = request.body.get("port_id") or request.body["subnet_id"]
    for port in cloud.where("ports", "device_id", router["id"]):
        if named in (port["id"], *(ip["subnet_id"] for ip in port["fixed_ips"])):
            break
    else:
        message = f"Router {router['id']} has no interface on {named}"
        raise Refusal(404, message, "RouterInterfaceNotFound")
    floating = cloud.where("floatingips", "router_id", router["id"])
    for users, addresses in (
        ("floating IPs", [one["fixed_ip_address"] for one in floating]),
        ("routes", [route["nexthop"] for route in router["routes"]]),
    ):
        if any(_covers(cloud, port["fixed_ips"], address) for address in addresses):
            why = f"cannot be deleted, as it is required by one or more {users}."
            raise Refusal(409, f"Router interface {named} on router {router['id']} {why}")
    port["device_id"] = ""
    PORTS.delete(cloud, port)
    return _interface(router, port)


def _interface(router: Document, port: Document) -> Document:
    subnet_id = port["fixed_ips"][0]["subnet_id"]
    return {"id": router["id"], "port_id": port["id"], "subnet_id": subnet_id}


@API.route("PUT", "/routers/{routers}/(?P<verb>add|remove)_extraroutes")
def _change_routes(cloud: CloudState, request: Request, router: Document, verb: str) -> Document:
    named = ROUTERS.given(request, False)["routes"]
    kept = [route for route in router["routes"] if verb == "add" or route not in named]
    new = [route for route in named if verb == "add" and route not in kept]
    ROUTERS.update(cloud, router, routes=kept + new)
    return ROUTERS.show(cloud, request, router)


ROUTERS = Neutron(
    "routers",
    "Router",
    fields={
        "name": "",
        "admin_state_up": True,
        "external_gateway_info": None,
        ("distributed", "ha"): False,
    },
    create_only={"availability_zone_hints": [], "flavor_id": None},
    update_only={"routes": []},
    read_only={"status": "ACTIVE", "availability_zones": []},
    nested={
        "external_gateway_info": "network_id enable_snat external_fixed_ips qos_policy_id",
        "routes": "destination nexthop",
    },
    validate=_validate,
    before_delete=_before_delete,
)
