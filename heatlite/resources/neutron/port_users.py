"""Tells from a Neutron port's record what uses the port: a server, a router, or neither.

`heatlite discover` writes no resource for a port that a server or a router interface would create
by itself. `inventory` is its cache of the project's objects.
"""

from typing import Any

from heatlite.plugin import Inventory
from heatlite.plugin.collections import Servers, Subnets

#: `ROUTER_INTERFACE_OWNERS` in neutron_lib/constants.py.
INTERFACE_OWNERS = [
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
]


def is_on_server(port: dict[str, Any], inventory: Inventory) -> bool:
    """Whether one of the project's servers has the port."""
    return port["device_owner"].startswith("compute:") and port["device_id"] in inventory.own(
        Servers
    )


def is_made_by_nova(port: dict[str, Any], inventory: Inventory) -> bool:
    """Guess whether Nova made the port: it gives its ports no name, and people usually do."""
    return not port["name"] and is_on_server(port, inventory)


def is_plain_interface(port: dict[str, Any], inventory: Inventory) -> bool:
    """Whether it is the port that a router gets when it is connected to a subnet."""
    if port["name"] or port["device_owner"] not in INTERFACE_OWNERS:
        return False
    subnets = inventory.visible(Subnets)
    gateways = [subnets.get(ip["subnet_id"], {}).get("gateway_ip") for ip in port["fixed_ips"]]
    return gateways == [ip["ip_address"] for ip in port["fixed_ips"]]
