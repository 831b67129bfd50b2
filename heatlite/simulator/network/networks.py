"""Simulated Neutron's networks and subnets.

Each `Neutron(...)` call below declares one kind of object, with its fields and REST routes.
"""

import ipaddress
from typing import Any

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import REQUIRED, UNSET
from heatlite.simulator.network.base import API, Neutron, bad_input, bad_request
from heatlite.simulator.network.ports import (
    automatic_address,
    hold_address,
    is_automatic,
    show_on_server,
)
from heatlite.simulator.state import CloudState, Document


def _in_use(noun: str, document: Document, why: str) -> Refusal:
    message = f"Unable to complete operation on {noun} {document['id']}. {why}"
    return Refusal(409, message, f"{noun.title()}InUse")


def _before_delete_network(cloud: CloudState, network: Document) -> None:
    if ports := cloud.where("ports", "network_id", network["id"]):
        ids = ",".join(port["id"] for port in ports)
        why = f"There are one or more ports still in use on the network, id for these ports is: {ids}."
        raise _in_use("network", network, why)
    for subnet_id in list(network["subnets"]):
        SUBNETS.delete(cloud, cloud["subnets", subnet_id])


def _validate_network(cloud: CloudState, network: Document, before: Document) -> None:
    for key in ("mtu", "provider:segmentation_id"):
        network[key] = network[key] and int(network[key])
    # 0 stands for the largest that fits: `_get_network_mtu` in neutron/plugins/ml2/plugin.py.
    network["mtu"] = network["mtu"] or 1500


def _validate_subnet(cloud: CloudState, subnet: Document, before: Document) -> None:
    if not before:
        _place(cloud, subnet, API.need(cloud, "networks", subnet["network_id"]))
    gateway = subnet["gateway_ip"] and ipaddress.ip_address(subnet["gateway_ip"])
    cidr = ipaddress.ip_network(subnet["cidr"])
    for pool in subnet["allocation_pools"]:
        start, end = ipaddress.ip_address(pool["start"]), ipaddress.ip_address(pool["end"])
        if start not in cidr or end not in cidr:
            raise Refusal(400, f"The allocation pool {start}-{end} spans beyond the subnet {cidr}.")
        if gateway and int(start) <= int(gateway) <= int(end):
            message = f"Gateway ip {gateway} conflicts with allocation pool {start}-{end}."
            raise Refusal(409, message, "GatewayConflictWithAllocationPools")


def _place(cloud: CloudState, subnet: Document, network: Document) -> None:
    """Add a new subnet to its network, choosing the CIDR, gateway and pools that were not given."""
    prefix_length = subnet.pop("prefixlen", None)
    if subnet["subnetpool_id"] and not subnet["cidr"]:
        subnet["cidr"] = _from_pool(cloud, subnet, prefix_length)
    if not subnet["cidr"]:
        raise bad_request("subnets", "a subnetpool must be specified in the absence of a cidr")
    cidr = ipaddress.ip_network(subnet["cidr"], strict=False)
    if cidr.version != int(subnet["ip_version"]):
        raise bad_input(f"cidr '{cidr}' does not match the ip_version '{subnet['ip_version']}'")
    for other in network["subnets"]:
        if cidr.overlaps(ipaddress.ip_network(cloud["subnets", other]["cidr"])):
            where = f"{cidr} for network: {network['id']}"
            raise bad_input(f"Requested subnet with cidr: {where} overlaps with another subnet")
    subnet["cidr"] = str(cidr)
    if subnet["gateway_ip"] == "":
        subnet["gateway_ip"] = str(cidr[0] + (cidr.version == 4))
    if not subnet["allocation_pools"]:
        first, last = cidr[0] + 1, cidr[-1] - (cidr.version == 4)
        spans: list[tuple[Any, Any]] = [(first, last)]
        if subnet["gateway_ip"] and (taken := ipaddress.ip_address(subnet["gateway_ip"])) in cidr:
            spans = [(first, taken - 1), (taken + 1, last)]
        subnet["allocation_pools"] = [{"start": str(a), "end": str(b)} for a, b in spans if a <= b]
    network["subnets"].append(subnet["id"])
    if is_automatic(subnet):
        _address_ports(cloud, subnet)


def _address_ports(cloud: CloudState, subnet: Document) -> None:
    """Give each port of the network its address in a new IPv6 subnet that uses SLAAC.

    See `_validate_eui64_applicable` in neutron/db/db_base_plugin_v2.py, and
    `add_auto_addrs_on_network_ports` in neutron/db/ipam_pluggable_backend.py.
    """
    if not subnet["cidr"].endswith("/64"):
        why = "OpenStack uses the EUI-64 address format, which requires the prefix to be /64"
        raise bad_input(f"Invalid CIDR {subnet['cidr']} for IPv6 address mode. {why}")
    for port in cloud.where("ports", "network_id", subnet["network_id"]):
        if address := automatic_address(subnet, port):
            port["fixed_ips"].append(hold_address(cloud, port, subnet["id"], address))
            show_on_server(cloud, port["device_id"], cloud.timings.address_lag)


def _from_pool(cloud: CloudState, subnet: Document, prefix_length: int | None) -> str:
    pool = API.need(cloud, "subnetpools", subnet["subnetpool_id"])
    others = cloud.where("subnets", "subnetpool_id", pool["id"])
    taken = [ipaddress.ip_network(other["cidr"]) for other in others if other["cidr"]]
    for prefix in map(ipaddress.ip_network, pool["prefixes"]):
        if prefix.version == int(subnet["ip_version"]):
            usual = pool["default_prefixlen"] or (24 if prefix.version == 4 else 64)
            for cidr in prefix.subnets(new_prefix=int(prefix_length or usual)):
                if not any(cidr.overlaps(other) for other in taken):
                    return str(cidr)
    raise Refusal(409, "Failed to allocate subnet: Insufficient prefix space to allocate subnet.")


def _before_delete_subnet(cloud: CloudState, subnet: Document) -> None:
    addresses = cloud.where("addresses", "subnet_id", subnet["id"])
    ports = [cloud.get("ports", address["holder"]) for address in addresses]
    # Neutron takes an automatic address from any port but a router's.
    if not all(port and automatic_address(subnet, port) for port in ports):
        raise _in_use("subnet", subnet, "One or more ports have an IP allocation from this subnet.")
    for port in filter(None, ports):
        port["fixed_ips"] = [ip for ip in port["fixed_ips"] if ip["subnet_id"] != subnet["id"]]
    for address in addresses:
        cloud.remove(address)
    cloud["networks", subnet["network_id"]]["subnets"].remove(subnet["id"])


NETWORKS = Neutron(
    "networks",
    "Network",
    fields={
        ("name", "dns_domain"): "",
        ("admin_state_up", "port_security_enabled"): True,
        ("shared", "router:external", "is_default"): False,
        "mtu": 1500,
        ("qos_policy_id", "provider:segmentation_id"): None,
    },
    create_only={
        "availability_zone_hints": [],
        ("provider:network_type", "provider:physical_network"): None,
        "vlan_transparent": False,
    },
    read_only={
        "status": "ACTIVE",
        ("subnets", "availability_zones"): [],
        "l2_adjacency": True,
        ("ipv4_address_scope", "ipv6_address_scope"): None,
    },
    refers={"qos_policy_id": "policies"},
    validate=_validate_network,
    before_delete=_before_delete_network,
)
SUBNETS = Neutron(
    "subnets",
    "Subnet",
    private=False,
    fields={
        ("name", "gateway_ip"): "",
        "enable_dhcp": True,
        "dns_publish_fixed_ip": False,
        ("allocation_pools", "dns_nameservers", "host_routes", "service_types"): [],
        "segment_id": None,
    },
    create_only={
        ("network_id", "ip_version"): REQUIRED,
        ("cidr", "subnetpool_id", "ipv6_ra_mode", "ipv6_address_mode"): None,
        "prefixlen": UNSET,
    },
    nested={"allocation_pools": "start end", "host_routes": "destination nexthop"},
    validate=_validate_subnet,
    before_delete=_before_delete_subnet,
)
