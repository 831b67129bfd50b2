"""Simulated Neutron's floating IPs, which need a router between their network and their port.

The `Neutron(...)` call below declares the object's fields and REST routes.
"""

import functools

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import REQUIRED, Unique
from heatlite.simulator.network.base import API, Neutron, bad_request
from heatlite.simulator.network.ports import free_addresses, show_on_server, take_addresses
from heatlite.simulator.state import CloudState, Document

_bad_request = functools.partial(bad_request, "floatingip")


def _validate(cloud: CloudState, floating: Document, before: Document) -> None:
    network = API.need(cloud, "networks", floating["floating_network_id"])
    if not before:
        _allocate(cloud, floating, network)
    if floating["port_id"]:
        port = API.need(cloud, "ports", floating["port_id"])
        fixed = _fixed_ip(floating, port, before)
        floating["fixed_ip_address"] = fixed["ip_address"]
        floating["router_id"] = router_between(cloud, network, cloud["subnets", fixed["subnet_id"]])
    elif floating["fixed_ip_address"] not in (None, before.get("fixed_ip_address")):
        raise _bad_request("fixed_ip_address cannot be specified without a port_id")
    else:
        floating["fixed_ip_address"] = floating["router_id"] = None
    _tell_servers(cloud, floating["port_id"], before.get("port_id"))


def _allocate(cloud: CloudState, floating: Document, network: Document) -> None:
    if not (network["router:external"] or network.get("_invented")):
        raise _bad_request(f"Network {network['id']} is not a valid external network")
    requested = {"ip_address": floating["floating_ip_address"], "subnet_id": floating["subnet_id"]}
    taken = take_addresses(
        cloud, floating, network, [requested] if any(requested.values()) else None
    )
    if not taken:
        raise _bad_request(f"Network {network['id']} does not contain any IPv4 subnet")
    floating["floating_ip_address"] = taken[0]["ip_address"]


def _fixed_ip(floating: Document, port: Document, before: Document) -> Document:
    held = {one["ip_address"]: one for one in port["fixed_ips"] if ":" not in one["ip_address"]}
    asked = floating["fixed_ip_address"]
    if asked in held:
        return held[asked]
    if asked not in (None, before.get("fixed_ip_address")):
        raise _bad_request(f"Port {port['id']} does not have fixed ip {asked}")
    if len(held) != 1:
        amount = "multiple" if held else "no"
        raise _bad_request(f"Port {port['id']} has {amount} fixed IPv4 addresses")
    return next(iter(held.values()))


def router_between(cloud: CloudState, network: Document, subnet: Document) -> str | None:
    """Return the id of the router that joins a subnet to an external network, or refuse.

    A network, subnet or router that the simulator invented is taken to be connected. If there is
    then no router, the result is None.
    """
    holders = (one["holder"] for one in cloud.where("addresses", "subnet_id", subnet["id"]))
    devices = ((cloud.get("ports", holder) or {}).get("device_id", "") for holder in holders)
    for router in filter(None, (cloud.get("routers", device) for device in devices)):
        gateway = router["external_gateway_info"] or {}
        if gateway.get("network_id") == network["id"] or router.get("_invented"):
            return router["id"]
    if network.get("_invented") or subnet.get("_invented"):
        return None
    message = f"External network {network['id']} is not reachable from subnet {subnet['id']}."
    raise Refusal(404, message, "ExternalGatewayForFloatingIPNotFound")


def _before_delete(cloud: CloudState, floating: Document) -> None:
    free_addresses(cloud, floating)
    port_id, floating["port_id"] = floating["port_id"], None
    _tell_servers(cloud, port_id)


def _tell_servers(cloud: CloudState, *port_ids: str | None) -> None:
    for port_id in port_ids:
        if port := cloud.get("ports", port_id or ""):
            show_on_server(cloud, port["device_id"], cloud.timings.address_lag)


Neutron(
    "floatingips",
    "Floating IP",
    fields={("port_id", "fixed_ip_address", "qos_policy_id"): None},
    create_only={
        "floating_network_id": REQUIRED,
        ("floating_ip_address", "subnet_id"): None,
        ("dns_name", "dns_domain"): "",
    },
    read_only={"status": "DOWN", "router_id": None},
    hidden_fields="subnet_id",
    refers={"qos_policy_id": "policies"},
    unique=Unique(
        "port_id fixed_ip_address floating_network_id",
        "Cannot associate floating IP {floating_ip_address} with port {port_id}, as that fixed IP "
        "already has a floating IP.",
        "FloatingIPPortAlreadyAssociated",
    ),
    validate=_validate,
    before_delete=_before_delete,
)
