"""The floating IP types: OS::Neutron::FloatingIP, OS::Nova::FloatingIP and AWS::EC2::EIP."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from heatlite.plugin import (
    CloudError,
    Found,
    Impact,
    InvalidValue,
    Inventory,
    Ref,
    field_attribute,
    known_ids,
    prop,
)
from heatlite.plugin.collections import FloatingIps, Networks, Ports, Servers, Subnets
from heatlite.resources.neutron.association import Associating, Ends, once_routed
from heatlite.resources.neutron.base import NeutronResource
from heatlite.resources.neutron.neighbours import subnets_on
from heatlite.resources.neutron.port_users import is_made_by_nova, is_on_server
from heatlite.scheduler import Task


class _BaseFloatingIP(Associating, NeutronResource):
    """The base of floating IPs. One with no target leaves the association to other resources."""

    collection = FloatingIps
    #: The address goes back to the pool, and cannot be had again.
    loss = Impact.ERASES

    def floating_ip(self) -> str | None:
        return self.physical_id

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        fields = super().fields(names)
        if names is None and "floating_network_id" not in fields:
            fields["floating_network_id"] = self._default_network()
        return self.link_fields() | fields if names is None else fields

    def change(self, call: Callable[[], Any]) -> Task:
        """Make the call, retrying while no router leads to the port yet."""
        return once_routed(call)

    def handle_create(self) -> Task:
        yield from super().handle_create()
        if not self.recall("address"):
            # The create's reply was lost, so read the address now.
            self.note_created(self.record())
        if port_id := self.link_fields().get("port_id"):
            self.remember("links", [[self.physical_id, port_id]])

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from super().handle_update(before, changed)
        yield from self.associate()

    def note_created(self, record: Mapping[str, Any]) -> None:
        self.host.data["network"] = record["floating_network_id"]
        self.host.data["address"] = record["floating_ip_address"]

    def lifetime_dependencies(self) -> list[str]:
        """Return its network and subnets, and the route to its target if that is retained.

        The port is left out, since deleting that only ends the association.
        """
        address, given = self.recall("address"), self.props.given()
        named = [given.get("floating_network"), given.get("pool")]
        networks = known_ids(self, self.recall("network") or named)
        subnets = known_ids(self, given.get("floating_subnet")) or subnets_on(
            self, networks, [address] if address else None
        )
        targets = map(self.host.find, known_ids(self, self.props.target))
        stays_associated = any(one and one.host.retained for one in targets)
        return [*networks, *subnets, *(self.route_ids() if stays_associated else ())]

    def handle_adopt(self) -> None:
        self.note_created(self.record())
        super().handle_adopt()

    def handle_delete(self) -> Task:
        if self.physical_id:
            yield from super().handle_delete()
            # Until the floating IP is really gone, it holds its router's interface and gateway.
            yield from self.objects.until_gone(self.physical_id)

    def _default_network(self) -> str:
        external = self.cloud.collection(Networks).matching(**{"router:external": True})
        if not external:
            raise CloudError("the cloud has no external network to take a floating IP from")
        return min(external, key=lambda n: (not n.get("is_default"), n.get("created_at", "")))["id"]


class FloatingIP(_BaseFloatingIP):
    """An address on an external network, which a router forwards to a port.

    If another stack makes the route to the port, heatlite waits half a minute for it. A
    replacement, as for a new `dns_name` or `dns_domain`, changes the address, which a plan counts
    as erasing.
    """

    discoverable = True
    renamed: ClassVar = {"port_id": None, "fixed_ip_address": None}

    class Properties(Ends):
        floating_network: str = prop(
            "External network.", field="floating_network_id", refers=Networks
        )
        floating_network_id: str | None = prop(
            "Its former name.", default=None, refers=Networks, successor="floating_network"
        )
        floating_subnet: str | None = prop(
            "Name or id of a subnet of that network.",
            default=None,
            field="subnet_id",
            refers=Subnets,
        )
        floating_ip_address: str | None = prop(
            "The address. Usually only for administrators.", default=None, constraint="ip_addr"
        )
        port: str | None = prop(
            "Name or id of the port.", name="port_id", default=None, update=True, refers=Ports
        )
        fixed_ip_address: str | None = prop(
            "Which of the port's addresses.", default=None, constraint="ip_addr", update=True
        )
        dns_name: str | None = prop("Its name in DNS.", default=None, constraint="rel_dns_name")
        dns_domain: str | None = prop("That name's domain.", default=None, constraint="dns_domain")
        value_specs: dict[str, Any] = prop("Further fields for Neutron.", default={})

    address = field_attribute("floating_ip_address", "string", "The address.")
    network_id = field_attribute("floating_network_id", "string", "The id of its network.")
    port_id = field_attribute("port_id", "string", "The id of the port that it leads to.")
    fixed_ip_address = field_attribute("fixed_ip_address", "string", "That port's address.")
    router_id = field_attribute("router_id", "string", "The id of the router between the two.")
    tenant_id = field_attribute("tenant_id", "string", "The id of its project.")

    def validate(self) -> None:
        if self.props.fixed_ip_address and not self.props.port:
            raise InvalidValue("fixed_ip_address needs port_id", "fixed_ip_address")

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the floating IP without its address, and with its port unless Nova made that."""
        super().describe_for_discovery(found, inventory)
        record, values = self.record(), found.properties
        address = values.pop("floating_ip_address")
        values.pop("floating_subnet", None)
        found.attributes[Ref(None, address)] = "floating_ip_address"
        found.notes.append(f"Its address is {address}. A copy gets another.")
        found.note_unsupported(record, port_forwardings=[], qos_policy_id=None)
        found.goes_with = []
        if not record["port_id"]:
            return
        port = inventory.own(Ports).get(record["port_id"])
        if port and is_made_by_nova(port, inventory):
            # The server names it among its networks.
            found.goes_with = [Ref(Servers, port["device_id"])]
            return
        # The port of a container, say, becomes a parameter.
        if not (port and port["device_owner"].startswith("compute:")) or is_on_server(
            port, inventory
        ):
            found.goes_with = [Ref(Ports, record["port_id"])]
        values["port_id"] = record["port_id"]
        if port and sum(":" not in ip["ip_address"] for ip in port["fixed_ips"]) > 1:
            values["fixed_ip_address"] = record["fixed_ip_address"]


class NovaFloatingIP(_BaseFloatingIP):
    """A floating IP for an `OS::Nova::FloatingIPAssociation` to point at a server.

    Without a `pool`, it is on the cloud's default external network, or else on the oldest.
    """

    renamed: ClassVar = {"pool": "floating_network_id"}

    class Properties(Ends):
        pool: str | None = prop(
            "Name or id of the external network, if not the default one.",
            default=None,
            refers=Networks,
        )

    address = field_attribute("ip", "string", "The address.", "floating_ip_address")
    pool = field_attribute("pool", "string", "The id of its network.", "floating_network_id")


class EIP(_BaseFloatingIP):
    """A floating IP, described as in CloudFormation. Its reference is its address.

    It is on the cloud's default external network, or else on the oldest. It leads to the first IPv4
    address of the instance's first interface.
    """

    renamed: ClassVar = {"Domain": None, "InstanceId": None}

    class Properties(Ends):
        server: str | None = prop(
            "Server that it leads to.", name="InstanceId", default=None, update=True, refers=Servers
        )
        domain: str | None = prop(
            "The kind of network that it is for.",
            name="Domain",
            default=None,
            choices=("vpc",),
            deprecated="it has no effect, since there is only one kind of floating IP",
        )

    allocation_id = field_attribute("AllocationId", "string", "The floating IP's id.", "id")

    def claims(self) -> Iterable[str]:
        """Also claim the floating IP by its address, as an association may name it."""
        keys = list(super().claims())
        address = self.recall("address")
        return [*keys, f"floating_ip:{address}"] if keys and address else keys

    def reference(self) -> Any:
        return self.recall("address") or self.name
