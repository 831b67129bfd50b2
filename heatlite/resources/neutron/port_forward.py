"""The resource type OS::Neutron::FloatingIPPortForward, which forwards one port of a floating IP."""

from collections.abc import Hashable, Iterable
from typing import Any

from heatlite.plugin import ByFields, Impact, RestCollection, Schema, prop
from heatlite.plugin.collections import FloatingIps, Ports
from heatlite.resources.neutron.neighbours import router_links
from heatlite.resources.neutron.unique import Nested
from heatlite.scheduler import Task

_PROTOCOLS = ("tcp", "udp", "icmp", "icmp6", "sctp", "dccp")


class PortForwardings(RestCollection):
    service, noun, key = "network", "port forwarding", "port_forwarding"
    path = "/v2.0/floatingips/{}/port_forwardings"
    filters, list_has_details = (), False
    unique = ("protocol", "external_port")
    marker = ByFields(*unique)


class PortForward(Nested):
    """Forwards one TCP or UDP port of a floating IP to an address behind the router."""

    extension = "floating-ip-port-forwarding"
    collection = PortForwardings
    parent = "floating_ip"

    class Properties(Schema):
        floating_ip: str = prop("Its id or its address.", field=None, refers=FloatingIps)
        protocol: str = prop("The IP protocol.", choices=_PROTOCOLS, update=True)
        external_port: int = prop("Port number on the floating IP.", min=1, max=65535, update=True)
        internal_port: str = prop(
            "Neutron port that it leads to.", field="internal_port_id", refers=Ports, update=True
        )
        internal_ip_address: str = prop("That port's address.", constraint="ip_addr", update=True)
        internal_port_number: int | None = prop(
            "Port number at that address, if not the external one.",
            default=None,
            min=1,
            max=65535,
            update=True,
            field="internal_port",
            blank=None,
        )

    def needs(self) -> Iterable[Hashable]:
        """Wait for all router interfaces and gateways, since Neutron needs a route to the port."""
        return ["router interfaces", "router gateways"]

    def claims(self) -> Iterable[str]:
        """Tell the engine that only one forwarding can use each end's address and port number."""
        props = self.props
        number = self.field_value("internal_port_number", props.internal_port_number)
        return [
            f"{props.protocol} port {props.external_port} of floating IP {props.floating_ip}",
            f"{props.protocol} port {number} of {props.internal_ip_address} on {props.internal_port}",
        ]

    def lifetime_dependencies(self) -> list[str]:
        """Return the floating IP, the port, and the router links between the two."""
        ends = super().lifetime_dependencies()
        around = [
            one
            for owner in map(self.host.find, ends)
            if owner
            for one in owner.lifetime_dependencies()
        ]
        return [*ends, *router_links(self, around)]

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        return Impact.INTERRUPTS if changed else Impact.NONE

    def field_value(self, name: str, value: Any) -> Any:
        if name == "internal_port_number" and value is None:
            return self.props.external_port
        return (
            "ipv6-icmp"
            if (name, value) == ("protocol", "icmp6")
            else super().field_value(name, value)
        )

    def changed_fields(self, before: Any, changed: set[str]) -> dict[str, Any]:
        """Return all fields, since Neutron checks each against the others in the request."""
        return self.fields() if changed else {}

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        # Create the forwarding again if it is gone. Neutron deletes it when its port gives up the
        # address, as the port does for its replacement.
        if not self.exists():
            return self.handle_reclaim()
        return super().handle_update(before, changed)
