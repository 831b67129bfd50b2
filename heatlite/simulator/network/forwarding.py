"""Simulated Neutron's port forwardings, as in neutron/services/portforwarding/pf_plugin.py."""

import functools

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import REQUIRED
from heatlite.simulator.network.base import API, bad_request
from heatlite.simulator.network.floating import router_between
from heatlite.simulator.network.plain import Plain
from heatlite.simulator.world import Document, World

_bad_request = functools.partial(bad_request, "port_forwarding")
_ENDS = (
    ("floatingip_id", "external_port"),
    ("internal_port_id", "internal_ip_address", "internal_port"),
)


def _settle(world: World, entry: Document, before: Document) -> None:
    floating = world["floatingips", entry["floatingip_id"]]
    if floating["port_id"]:
        message = f"Floating IP {floating['id']} is associated with a port."
        raise Refusal(409, message, "FloatingIPPortAlreadyAssociated")
    port = API.need(world, "ports", entry["internal_port_id"])
    held = {one["ip_address"]: one["subnet_id"] for one in port["fixed_ips"]}
    if not (subnet_id := held.get(entry["internal_ip_address"])):
        raise _bad_request(f"Port {port['id']} does not have that fixed ip")
    network = world["networks", floating["floating_network_id"]]
    try:
        router_between(world, network, world["subnets", subnet_id])
    except Refusal as refusal:
        raise _bad_request(refusal.message) from None
    for other in world.where("port_forwardings", "protocol", entry["protocol"]):
        if other is not entry and any(all(other[k] == entry[k] for k in end) for end in _ENDS):
            raise _bad_request("There is a port collision")


Plain(
    "port_forwardings",
    "Port Forwarding",
    path="/floatingips/{floatingips}/port_forwardings",
    fields={
        "external_port internal_port internal_ip_address internal_port_id protocol": REQUIRED,
        "description": "",
    },
    unshown="floatingip_id project_id tenant_id",
    parents={"floatingip_id": "floatingips"},
    settle=_settle,
)
