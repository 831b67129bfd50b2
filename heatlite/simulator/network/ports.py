"""Simulated Neutron's ports, the allocation of their addresses, and how those show on servers.

The `Neutron(...)` call below declares the object's fields and REST routes.
"""

import ipaddress
import itertools

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import COLLECTIONS, REQUIRED, UNSET, Unique
from heatlite.simulator.network.base import API, Neutron, bad_input, bad_request
from heatlite.simulator.state import CloudState, Document, change


def ports_of(cloud: CloudState, server: Document) -> list[Document]:
    ports = cloud.where("ports", "device_id", server["id"])
    return sorted(ports, key=lambda port: port.get("_plugged", 0))


def show_on_server(cloud: CloudState, server_id: str, lag: float) -> None:
    """Update a server's security groups from its ports at once, and its addresses after `lag` seconds.

    Nova reads security groups from Neutron, but keeps a copy of the addresses that lags.
    """
    server = cloud.get("servers", server_id)
    if server is None:
        return
    ports = ports_of(cloud, server)
    groups = [
        cloud.get("security_groups", one) for port in ports for one in port["security_groups"]
    ]
    server["security_groups"] = [{"name": group["name"]} for group in groups if group]
    addresses: dict[str, list[Document]] = {}
    for port in ports:
        floating = cloud.where("floatingips", "port_id", port["id"])
        held = [("fixed", one["ip_address"]) for one in port["fixed_ips"]]
        held += [("floating", one["floating_ip_address"]) for one in floating]
        addresses.setdefault(cloud["networks", port["network_id"]]["name"], []).extend(
            {
                "version": 6 if ":" in address else 4,
                "addr": address,
                "OS-EXT-IPS:type": sort,
                "OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
            }
            for sort, address in held
        )
    if server["status"] != "BUILD":
        cloud.later(lag, change, server, addresses=addresses)


def _validate(cloud: CloudState, port: Document, before: Document) -> None:
    network = API.need(cloud, "networks", port["network_id"])
    if not before:
        _fill_in(cloud, port, network)
    _check_security(cloud, port, before)
    if any(port[key] != before.get(key) for key in ("fixed_ips", "mac_address")):
        _check_floating_ips(cloud, port)
        free_addresses(cloud, port)
        port["fixed_ips"] = take_addresses(cloud, port, network, port["fixed_ips"], before)
        if before and (kept := [one["ip_address"] for one in port["fixed_ips"]]):
            _drop_forwardings(cloud, port, kept)
    for pair in port["allowed_address_pairs"]:
        pair.setdefault("mac_address", port["mac_address"])
    # Options are merged, and a null removes one: neutron/db/extradhcpopt_db.py.
    options = [*before.get("extra_dhcp_opts", ()), *port["extra_dhcp_opts"]]
    latest = {(x["opt_name"], x.get("ip_version", 4)): {"ip_version": 4, **x} for x in options}
    port["extra_dhcp_opts"] = [one for one in latest.values() if one["opt_value"] is not None]
    port["status"] = "ACTIVE" if port["device_owner"].startswith("compute:") else "DOWN"
    for server_id in {port["device_id"], before.get("device_id", "")} - {""}:
        show_on_server(cloud, server_id, cloud.timings.address_lag)


def _check_floating_ips(cloud: CloudState, port: Document) -> None:
    named = [one.get("ip_address") for one in port["fixed_ips"] or ()]
    for floating in cloud.where("floatingips", "port_id", port["id"]):
        if floating["fixed_ip_address"] not in named:
            why = "because its original fixed_ip has been associated to a floating ip"
            raise bad_request(
                "port", f"Cannot update the fixed_ips of the port {port['id']}, {why}"
            )


def _drop_forwardings(cloud: CloudState, port: Document, kept: list[str]) -> None:
    """Remove the port forwardings to those of a port's addresses that are not in `kept`.

    See `_process_port_request` in neutron/services/portforwarding/pf_plugin.py.
    """
    for forwarding in cloud.where("port_forwardings", "internal_port_id", port["id"]):
        if forwarding["internal_ip_address"] not in kept:
            cloud.remove(forwarding)


def _fill_in(cloud: CloudState, port: Document, network: Document) -> None:
    # `create_port_db` in neutron/db/db_base_plugin_v2.py.
    port["ip_allocation"] = "none" if port["fixed_ips"] == [] else "immediate"
    # Neutron drops a new port's tags without a word, where for other kinds it refuses them.
    port["tags"] = []
    if not port["mac_address"]:
        serial = cloud.position(port["id"]) or 0
        port["mac_address"] = "fa:16:3e:" + (serial % 2**24).to_bytes(3).hex(":")
    if port["port_security_enabled"] is None:
        is_trusted = port["device_owner"].startswith("network:")
        port["port_security_enabled"] = network["port_security_enabled"] and not is_trusted
    if port["security_groups"] is None:
        default = cloud.where("security_groups", "name", "default")[:1]
        port["security_groups"] = [g["id"] for g in default if port["port_security_enabled"]]


def _check_security(cloud: CloudState, port: Document, before: Document) -> None:
    for key in ("security_groups", "allowed_address_pairs"):
        port[key] = port[key] or []
    for group_id in port["security_groups"]:
        API.need(cloud, "security_groups", group_id)
        if port["security_groups"].count(group_id) > 1:
            reason = f"Duplicate items in the list: '{group_id}'"
            raise Refusal(400, f"Invalid input for security_groups. Reason: {reason}.")
    if port["security_groups"] and not port["port_security_enabled"]:
        if before.get("port_security_enabled"):
            message = "Port has security group associated. Cannot disable port security."
            raise Refusal(409, message, "PortSecurityPortHasSecurityGroup")
        message = "Port security must be enabled in order to use security groups."
        raise Refusal(400, message, "PortSecurityAndIPRequiredForSecurityGroups")


def take_addresses(
    cloud: CloudState,
    holder: Document,
    network: Document,
    asked: list[Document] | None,
    before: Document | None = None,
) -> list[Document]:
    """Allocate the addresses `asked` for to a port, router or floating IP, and return them.

    With `asked` None, the holder gets one address of each IP version that the network has.

    Whatever it asks, a port also gets one from each automatic subnet, unless it is a router's:
    `_allocate_ips_for_port` and `_update_ips_for_port` in neutron/db/ipam_pluggable_backend.py.
    """
    had = (before or {}).get("fixed_ips", [])
    subnets = [cloud["subnets", subnet_id] for subnet_id in network["subnets"]]
    automatic = {s["id"]: address for s in subnets if (address := automatic_address(s, holder))}
    if asked is None:
        first_of_version = {s["ip_version"]: s for s in subnets[::-1] if s["id"] not in automatic}
        asked = [{"subnet_id": subnet["id"]} for _, subnet in sorted(first_of_version.items())]
    given = []
    for requested in asked:
        subnet = _subnet_for(cloud, requested, network, subnets)
        if subnet["id"] in automatic:
            allowed = (None, automatic[subnet["id"]], *(one["ip_address"] for one in had))
            if requested.get("ip_address") not in allowed:
                why = "as the subnet is configured for automatic addresses"
                message = (
                    f"IPv6 address {requested['ip_address']} cannot be directly assigned, {why}"
                )
                raise Refusal(400, message, "AllocationOnAutoAddressSubnet")
            continue
        # A port that asks again for a subnet keeps its address there.
        kept = (one["ip_address"] for one in had if one["subnet_id"] == subnet["id"])
        free = (one for one in kept if not cloud.get("addresses", f"{subnet['id']} {one}"))
        address = requested.get("ip_address") or next(free, None) or _free_address(cloud, subnet)
        given.append(hold_address(cloud, holder, subnet["id"], address))
    return given + [hold_address(cloud, holder, *each) for each in automatic.items()]


def hold_address(cloud: CloudState, holder: Document, subnet_id: str, address: str) -> Document:
    """Record that `holder` has an address, or refuse the request if the address is taken."""
    if cloud.get("addresses", key := f"{subnet_id} {address}"):
        message = f"IP address {address} already allocated in subnet {subnet_id}"
        raise Refusal(409, message, "IpAddressAlreadyAllocated")
    cloud.add("addresses", {"id": key, "subnet_id": subnet_id, "holder": holder["id"]})
    return {"subnet_id": subnet_id, "ip_address": address}


def is_automatic(subnet: Document) -> bool:
    """Whether ports derive their addresses in this IPv6 subnet from their MAC addresses.

    See `is_auto_address_subnet` in neutron/common/ipv6_utils.py.
    """
    modes = {subnet.get("ipv6_address_mode"), subnet.get("ipv6_ra_mode")}
    return not modes.isdisjoint({"slaac", "dhcpv6-stateless"})


def automatic_address(subnet: Document, port: Document) -> str | None:
    """Return the address that a port derives from its MAC address in this subnet, or None.

    See RFC 4291, appendix A.
    """
    if not is_automatic(subnet) or "interface" in port.get("device_owner", "interface"):
        return None
    mac = bytes.fromhex(port["mac_address"].replace(":", ""))
    suffix = int.from_bytes(mac[:3] + b"\xff\xfe" + mac[3:]) ^ (1 << 57)
    return str(ipaddress.ip_network(subnet["cidr"])[0] + suffix)


def _subnet_for(
    cloud: CloudState, requested: Document, network: Document, own: list[Document]
) -> Document:
    address = requested.get("ip_address")
    candidates = own
    if requested.get("subnet_id"):
        subnet = API.need(cloud, "subnets", requested["subnet_id"])
        if subnet["network_id"] != network["id"] and not subnet.get("_on_any_network"):
            why = f"because fixed_ips included invalid subnet {subnet['id']}"
            raise bad_input(f"Failed to create port on network {network['id']}, {why}")
        candidates = [subnet]
    elif not address:
        raise bad_input("IP allocation requires subnet_id or ip_address")
    for subnet in candidates:
        if not address or ipaddress.ip_address(address) in ipaddress.ip_network(subnet["cidr"]):
            return subnet
    # The range of an invented subnet is only a guess, which the template now corrects.
    if guessed := [subnet for subnet in candidates if subnet.get("_invented")]:
        return guessed[0]
    sort = "subnet" if requested.get("subnet_id") else "network"
    message = f"IP address {address} is not a valid IP for the specified {sort}."
    raise Refusal(400, message, f"InvalidIpFor{sort.title()}")


def _free_address(cloud: CloudState, subnet: Document) -> str:
    """Return an unused address of the subnet.

    The search goes on from the last address given, so it is short and avoids quick reuse.
    """
    for pool in subnet["allocation_pools"]:
        start, end = ipaddress.ip_address(pool["start"]), ipaddress.ip_address(pool["end"])
        size = int(end) - int(start) + 1
        resume = subnet.get("_searched", 0) % size
        for offset in itertools.chain(range(resume, size), range(resume)):
            if not cloud.get("addresses", f"{subnet['id']} {start + offset}"):
                subnet["_searched"] = offset + 1
                return str(start + offset)
    message = f"No more IP addresses available on network {subnet['network_id']}."
    raise Refusal(409, message, "IpAddressGenerationFailure")


def free_addresses(cloud: CloudState, holder: Document) -> None:
    for address in cloud.where("addresses", "holder", holder["id"]):
        cloud.remove(address)


def _before_delete(cloud: CloudState, port: Document) -> None:
    owner = port["device_owner"]
    if cloud.get("routers", port["device_id"]):
        message = f"cannot be deleted directly via the port API: has device owner {owner}."
        raise Refusal(409, f"Port {port['id']} {message}", "ServicePortInUse")
    if trunk_id := port.get("_trunk"):
        role = "a subport" if port["device_id"] == trunk_id else "a parent port"
        raise Refusal(409, f"Port {port['id']} is currently {role} for trunk {trunk_id}.", "InUse")
    for floating in cloud.where("floatingips", "port_id", port["id"]):
        COLLECTIONS["floatingips"].update(cloud, floating, port_id=None)
    _drop_forwardings(cloud, port, [])
    free_addresses(cloud, port)
    server_id, port["device_id"] = port["device_id"], ""
    show_on_server(cloud, server_id, cloud.timings.address_lag)


PORTS = Neutron(
    "ports",
    "Port",
    fields={
        ("name", "device_id", "device_owner", "dns_name", "dns_domain"): "",
        ("admin_state_up", "propagate_uplink_status"): True,
        (
            "mac_address",
            "fixed_ips",
            "security_groups",
            "port_security_enabled",
            "qos_policy_id",
        ): None,
        ("allowed_address_pairs", "extra_dhcp_opts"): [],
        "binding:vnic_type": "normal",
        ("binding:host_id", "binding:profile", "numa_affinity_policy"): UNSET,
    },
    create_only={"network_id": REQUIRED, "tags": [], "device_profile": UNSET},
    read_only={"status": "DOWN", "ip_allocation": "immediate"},
    nested={"allowed_address_pairs": "ip_address mac_address"},
    refers={"qos_policy_id": "policies"},
    unique=Unique(
        "mac_address network_id", "The mac address {mac_address} is in use.", "MacAddressInUse"
    ),
    validate=_validate,
    before_delete=_before_delete,
)
