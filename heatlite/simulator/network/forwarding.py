"""Simulated Neutron's port forwardings, as in neutron/services/portforwarding/pf_plugin.py.

The `Plain(...)` call below declares the object's fields and REST routes.
"""

import functools

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import REQUIRED
from heatlite.simulator.network.base import API, bad_request
from heatlite.simulator.network.floating import router_between
from heatlite.simulator.network.plain import Plain
from heatlite.simulator.state import CloudState, Document

_bad_request = functools.partial(bad_request, "port_forwarding")
_ENDS = (
    ("floatingip_id", "external_port"),
    ("internal_port_id", "internal_ip_address", "internal_port"),
)


def _validate(cloud: CloudState, entry: Document, before: Document) -> None:
    floating = cloud["floatingips", entry["floatingip_id"]]
    if floating["port_id"]:
        message = f"Floating IP {floating['id']} is associated with a port."
        raise Refusal(409, message, "FloatingIPPortAlreadyAssociated")
    port = API.need(cloud, "ports", entry["internal_port_id"])
    held = {one["ip_address"]: one["subnet_id"] for one in port["fixed_ips"]}
    if not (subnet_id := held.get(entry["internal_ip_address"])):
        raise _bad_request(f"Port {port['id']} does not have that fixed ip")
    network = cloud["networks", floating["floating_network_id"]]
    try:
        router_between(cloud, network, cloud["subnets", subnet_id])
    except Refusal as refusal:
        raise _bad_request(refusal.message) from None
    for other in cloud.where("port_forwardings", "protocol", entry["protocol"]):
        if other is not entry and any(all(other[k] == entry[k] for k in end) for end in _ENDS):
            raise _bad_request("There is a port collision")


Plain(
    "port_forwardings",
    "Port Forwarding",
    path="/floatingips/{floatingips}/port_forwardings",
    fields={
        (
            "external_port",
            "internal_port",
            "internal_ip_address",
            "internal_port_id",
            "protocol",
        ): REQUIRED,
        "description": "",
    },
    hidden_fields="floatingip_id project_id tenant_id",
    parents={"floatingip_id": "floatingips"},
    validate=_validate,
)
