"""For `heatlite discover`: works out the template properties of a port that exists in the cloud."""

from typing import Any

from heatlite.plugin import Found, Inventory, Ref
from heatlite.plugin.collections import Networks, Routers, Servers, Subnets
from heatlite.resources.neutron import port_users
from heatlite.resources.neutron.subnet import is_automatic


def adjust(port: dict[str, Any], found: Found, inventory: Inventory) -> None:
    """Turn `found.properties`, which mirror the port's fields, into those that a template may give.

    Whatever Neutron, or the server or router that uses the port, chooses by itself is left out.
    """
    values = found.properties
    # A copy gets a MAC address of its own.
    for pair in values.get("allowed_address_pairs", ()):
        if pair.get("mac_address") == port["mac_address"]:
            del pair["mac_address"]
    del values["mac_address"]
    # Only a subnet's owner may choose an address on it.
    values["fixed_ips"] = [
        {"subnet": ip["subnet_id"], "ip_address": ip["ip_address"]}
        for ip in port["fixed_ips"]
        if (subnet := inventory.own(Subnets).get(ip["subnet_id"]))
        if not (":" in ip["ip_address"] and is_automatic(subnet))
    ]
    if not values["fixed_ips"]:
        del values["fixed_ips"]
    network = inventory.visible(Networks).get(port["network_id"], {})
    is_addressed = port["fixed_ips"] or port.get("ip_allocation") == "deferred"
    if network.get("subnets") and not is_addressed:
        values["no_fixed_ips"] = True
    _describe_device(port, found, inventory)


def _describe_device(port: dict[str, Any], found: Found, inventory: Inventory) -> None:
    """Leave out the device fields, which the server or router that uses the port sets itself."""
    owner, device = port["device_owner"], port["device_id"]
    implied = ["device_id", "device_owner"]
    if port_users.is_on_server(port, inventory):
        found.goes_with = [Ref(Servers, device)]
    elif owner in port_users.INTERFACE_OWNERS:
        found.goes_with = [Ref(Routers, device), Ref(Networks, port["network_id"])]
        implied += ["port_security_enabled", "security_groups"]
    elif owner != "trunk:subport" and (device or owner.startswith("network:")):
        found.left_out = f"the cloud made it, for {owner or device}"
    elif owner != "trunk:subport":
        return
    found.properties = {k: v for k, v in found.properties.items() if k not in implied}
