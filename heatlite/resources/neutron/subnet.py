"""The resource type OS::Neutron::Subnet, a range of addresses on a network."""

import ipaddress
from collections.abc import Iterable
from typing import Any, ClassVar

from heatlite.plugin import Found, InvalidValue, Inventory, Schema, field_attribute, prop
from heatlite.plugin.collections import Networks, Ports, Segments, SubnetPools, Subnets
from heatlite.resources.neutron.base import NeutronResource, Owned, canonical, port_names
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.resources.neutron.net import Net
from heatlite.scheduler import Task

_IPV6_MODES = ["dhcpv6-stateful", "dhcpv6-stateless", "slaac"]


class Pool(Schema):
    """An entry of `allocation_pools`: a span of addresses that ports may be given."""

    start: str = prop("First address.", constraint="ip_addr")
    end: str = prop("Last address.", constraint="ip_addr")


class Route(Schema):
    """A static route, for a subnet's `host_routes` or a router's routes."""

    destination: str = prop("Range that the route leads to.", constraint="net_cidr")
    nexthop: str = prop("Address to send its traffic to.", constraint="ip_addr")


class Subnet(NeutronResource, DeleteBeforeReplace):
    """A range of addresses on a network.

    By default its gateway is its first address, and ports may get all the others. Through Heat's
    API, as in Heat, an update that removes `gateway_ip` or `allocation_pools` leaves no gateway, or
    no pools.

    A replacement with the same `cidr` deletes the old subnet first, and is refused if a port is on
    it. Neutron refuses a range that only overlaps the old one: remove the old subnet in an earlier
    update.
    """

    class Properties(Owned):
        network: str = prop("Its network.", field="network_id", refers=Networks, completes=True)
        network_id: str | None = prop("The network.", default=None, successor="network")
        cidr: str | None = prop("Its range of addresses.", default=None, constraint="net_cidr")
        subnetpool: str | None = prop(
            "Pool to take the range from.", default=None, field="subnetpool_id", refers=SubnetPools
        )
        prefixlen: int | None = prop("Prefix length to ask the pool for.", default=None, min=0)
        ip_version: int = prop("IP version.", default=4, choices=[4, 6])
        gateway_ip: str | None = prop(
            "Gateway's address: the first by default, none if null or empty.",
            default=None,
            keep_null=True,
            update=True,
            blank=None,
        )
        allocation_pools: list[Pool] | None = prop(
            "Addresses that ports may be given.", default=None, update=True, blank=[]
        )
        enable_dhcp: bool = prop("Whether DHCP serves it.", default=True, update=True)
        dns_nameservers: list[Any] = prop("Name servers for guests.", default=[], update=True)
        host_routes: list[Route] | None = prop(
            "Routes for guests.", default=None, update=True, shared=True
        )
        ipv6_address_mode: str | None = prop(
            "How guests get IPv6 addresses.", default=None, choices=_IPV6_MODES
        )
        ipv6_ra_mode: str | None = prop(
            "What routers advertise.", default=None, choices=_IPV6_MODES
        )
        segment: str | None = prop(
            "Segment to tie it to.", default=None, update=True, field="segment_id", refers=Segments
        )
        value_specs: dict[str, Any] = prop("Further fields for Neutron.", default={}, update=True)

    collection = Subnets
    discoverable = True
    attributes_altered_by: ClassVar = {"allocation_pools": ("allocation_pools", "gateway_ip")}

    allocation_pools = field_attribute("allocation_pools", "list", "What ports may be given.")
    cidr = field_attribute("cidr", "string", "Its range of addresses.")
    dns_nameservers = field_attribute("dns_nameservers", "list", "The name servers for guests.")
    enable_dhcp = field_attribute("enable_dhcp", "string", "Whether DHCP serves it.")
    gateway_ip = field_attribute("gateway_ip", "string", "The gateway's address.")
    host_routes = field_attribute("host_routes", "list", "The routes for guests.")
    ip_version = field_attribute("ip_version", "string", "4 or 6.")
    subnet_name = field_attribute("name", "string", "The subnet's name.")
    network_id = field_attribute("network_id", "string", "The id of its network.")
    tenant_id = field_attribute("tenant_id", "string", "The project that owns it.")

    def validate(self) -> None:
        props = self.props
        if props.cidr and props.prefixlen:
            raise InvalidValue("give cidr or prefixlen, not both", "prefixlen")
        pooled = {"subnetpool_id", "use_default_subnetpool"}
        if not (props.cidr or props.subnetpool or any(key in pooled for key in self.value_specs)):
            raise InvalidValue("give cidr or subnetpool")
        modes = {mode for mode in (props.ipv6_ra_mode, props.ipv6_address_mode) if mode}
        if modes and props.ip_version == 4:
            raise InvalidValue("ipv6_ra_mode and ipv6_address_mode need ip_version 6")
        if len(modes) > 1:
            raise InvalidValue("ipv6_ra_mode and ipv6_address_mode must be equal", "ipv6_ra_mode")
        if props.gateway_ip and not _is_address(props.gateway_ip):
            raise InvalidValue("gateway_ip is not an IP address", "gateway_ip")

    def claims(self) -> Iterable[str]:
        """Tell the engine that only one subnet of the network can have this range."""
        cidr = canonical(self.props.cidr)
        return [f"range {cidr} of network {one}" for one in self._network_names()] if cidr else []

    def _network_names(self) -> list[Any]:
        """Return the network as given, and also its id if that names one network of the stack."""
        given = self.props.network
        if not isinstance(given, str) or self.host.find(given):
            return [given]
        ids = [n.physical_id for n in self.host.resources_in_tree(Net) if n.props.name == given]
        return [given, *ids] if len(ids) == 1 and ids[0] else [given]

    def field_value(self, name: str, value: Any) -> Any:
        if name in ("cidr", "allocation_pools"):
            return value or None
        return super().field_value(name, value)

    def blank(self, name: str) -> Any:
        """Return the value that Neutron gives a new subnet.

        The gateway follows `_gateway_ip_str` in neutron/db/ipam_backend_mixin.py, and the pools
        follow `generate_pools` in neutron/ipam/utils.py.
        """
        if name not in ("gateway_ip", "allocation_pools"):
            return super().blank(name)
        record = self.record()
        cidr = ipaddress.ip_network(record["cidr"])
        first, last = cidr[0], cidr[-1]
        if name == "gateway_ip":
            # An IPv6 subnet from a pool, or from an older release, has the second address too.
            return str(first + (cidr.version == 4 or record[name] == str(first + 1)))
        if cidr.num_addresses > (2 if cidr.version == 4 else 1):
            first, last = first + 1, last - (cidr.version == 4)
        gateway = (self.fields(["gateway_ip"]) | self.value_specs)["gateway_ip"]
        spans: list[tuple[Any, Any]] = [(first, last)]
        if (
            gateway
            and (taken := ipaddress.ip_address(gateway)) in cidr
            and int(taken) >= int(first)
        ):
            spans = [(first, taken - 1), (taken + 1, last)]
        return [{"start": str(start), "end": str(end)} for start, end in spans if start <= end]

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        fields = super().fields(names)
        return fields | {"gateway_ip": None} if fields.get("gateway_ip") == "" else fields

    def changed_fields(self, before: Any, changed: set[str]) -> dict[str, Any]:
        fields = super().changed_fields(before, changed)
        if self.host.through_api and not self.host.going_back:
            # Heat leaves no gateway and no pools where they are taken out, and its tests check that.
            for name, nothing in (("gateway_ip", None), ("allocation_pools", [])):
                if getattr(before, name) and not (
                    getattr(self.props, name) or name in self.value_specs
                ):
                    fields[name] = nothing
        if "gateway_ip" in fields and not self.props.allocation_pools:
            # The default pools must leave out the new gateway.
            fields = self.fields(["allocation_pools"]) | fields
        return fields

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        if name == "dns_nameservers":
            return canonical(sent) == canonical(actual)
        return super().agrees(name, sent, actual)

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        super().describe_for_discovery(found, inventory)
        self.describe_as_value_specs(found, "service_types", "dns_publish_fixed_ip")

    def blockers(self) -> list[str]:
        ports = self.cloud.collection(Ports).matching(fixed_ips=f"subnet_id={self.physical_id}")
        if is_automatic(self.props.given()):
            # Neutron takes such an address from any port but a router's.
            ports = [port for port in ports if "interface" in port["device_owner"]]
        return port_names(ports)

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        yield from super().handle_update(before, changed)


def is_automatic(subnet: dict[str, Any]) -> bool:
    """Whether Neutron gives every port of the network an address on the subnet, asked for or not."""
    modes = {subnet.get("ipv6_address_mode"), subnet.get("ipv6_ra_mode")}
    return not modes.isdisjoint({"dhcpv6-stateless", "slaac"})


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
