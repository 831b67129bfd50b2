"""Networks, subnets and QoS policies."""

import ipaddress

from heatlite.simulator.api import Refusal
from heatlite.simulator.network.collection import API, Collection, bad_input, declare, delete
from heatlite.simulator.world import Document, World


def _release_network(world: World, network: Document) -> None:
    if ports := world.where("ports", "network_id", network["id"]):
        raise Refusal(
            409,
            f"Unable to complete operation on network {network['id']}. There are one or more ports "
            f"still in use on the network, id for these ports is: {','.join(p['id'] for p in ports)}.",
            "NetworkInUse",
        )
    for subnet_id in list(network["subnets"]):
        delete(world, world["subnets", subnet_id])


def _settle_subnet(world: World, subnet: Document, before: Document) -> None:
    if before:
        return
    network = API.need(world, "networks", subnet["network_id"])
    cidr = ipaddress.ip_network(subnet["cidr"], strict=False)
    if cidr.version != int(subnet["ip_version"]):
        raise bad_input(f"cidr '{cidr}' does not match the ip_version '{subnet['ip_version']}'")
    for other in network["subnets"]:
        if cidr.overlaps(ipaddress.ip_network(world["subnets", other]["cidr"])):
            where = f"{cidr} for network: {network['id']}"
            raise bad_input(f"Requested subnet with cidr: {where} overlaps with another subnet")
    subnet["cidr"] = str(cidr)
    if subnet["gateway_ip"] == "":
        subnet["gateway_ip"] = str(cidr[1] if cidr.version == 4 else cidr[0])
    if not subnet["allocation_pools"]:
        first = cidr[2] if subnet["gateway_ip"] == str(cidr[1]) else cidr[1]
        last = cidr[-2] if cidr.version == 4 else cidr[-1]
        subnet["allocation_pools"] = [{"start": str(first), "end": str(last)}]
    network["subnets"].append(subnet["id"])


def _release_subnet(world: World, subnet: Document) -> None:
    if world.where("addresses", "subnet_id", subnet["id"]):
        raise Refusal(
            409,
            f"Unable to complete operation on subnet {subnet['id']}: "
            "One or more ports have an IP allocation from this subnet.",
            "SubnetInUse",
        )
    world["networks", subnet["network_id"]]["subnets"].remove(subnet["id"])


declare(
    Collection(
        "networks",
        "network",
        "/networks",
        "Network {} could not be found.",
        fields={
            "name": "",
            "admin_state_up": True,
            "shared": False,
            "router:external": False,
            "mtu": 1500,
            "port_security_enabled": True,
            "qos_policy_id": None,
            "dns_domain": "",
            "availability_zone_hints": [],
        },
        shown={"status": "ACTIVE", "subnets": [], "availability_zones": [], "is_default": False},
        release=_release_network,
    )
)
declare(
    Collection(
        "subnets",
        "subnet",
        "/subnets",
        "Subnet {} could not be found.",
        fields={
            "name": "",
            "enable_dhcp": True,
            "gateway_ip": "",
            "allocation_pools": [],
            "dns_nameservers": [],
            "host_routes": [],
            "service_types": [],
            "subnetpool_id": None,
            "ipv6_ra_mode": None,
            "ipv6_address_mode": None,
        },
        shown={},
        required=("network_id", "cidr", "ip_version"),
        create_only=("subnetpool_id", "ipv6_ra_mode", "ipv6_address_mode"),
        settle=_settle_subnet,
        release=_release_subnet,
    )
)
declare(
    Collection(
        "policies",
        "policy",
        "/qos/policies",
        "QoS policy {} could not be found.",
        fields={"name": "", "shared": False, "is_default": False},
        shown={"rules": []},
    )
)
