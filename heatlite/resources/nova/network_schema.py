"""The schema of one entry in the `networks` property of OS::Nova::Server."""

from heatlite.plugin import InvalidValue, Schema, Unknown, first_set, prop
from heatlite.plugin.collections import FloatingIps, Networks, Ports, Subnets
from heatlite.resources.neutron.port_settings import PortSettings
from heatlite.resources.nova.nic import Nic

_EXCLUSIVE = [("network", "uuid"), ("fixed_ip", "no_fixed_ips")]
_EXCLUSIVE += [("port", "fixed_ip"), ("port", "port_extra_properties")]


class Network(Schema):
    """An entry of a server's `networks`: one network interface."""

    network: str | None = prop("Name or id of the network.", default=None, refers=Networks)
    uuid: str | None = prop(
        "Id of the network.", default=None, refers=Networks, deprecated="use network"
    )
    subnet: str | None = prop(
        "Name or id of the subnet for its address.", default=None, refers=Subnets, constraint=False
    )
    port: str | None = prop("Name or id of an existing port.", default=None, refers=Ports)
    fixed_ip: str | None = prop("Address on the network.", default=None, constraint="ip_addr")
    floating_ip: str | None = prop(
        "Id of its floating IP.",
        default=None,
        refers=FloatingIps,
        constraint=False,
        lifetime_dependency=False,
    )
    port_extra_properties: PortSettings | None = prop(
        "Settings of the port that is made. Changing them makes a new port.",
        default=None,
        update=True,
    )
    allocate_network: str | None = prop(
        "Let Nova find or make a network, or have none. Goes with nothing else.",
        default=None,
        choices=("none", "auto"),
        update=True,
    )
    tag: str | None = prop("Tag by which the guest can tell the interface.", default=None)

    def nic(self) -> Nic:
        return Nic(
            first_set(self.network, self.uuid),
            first_set(self.subnet),
            first_set(self.port),
            self.fixed_ip or None,
            first_set(self.floating_ip),
            self.tag or None,
            self.port_extra_properties.fields() if self.port_extra_properties else {},
            self.given(),
        )

    def surely_given(self) -> set[str]:
        """Return the keys that are certainly not empty.

        An unknown value counts only as a reference.
        """
        return {
            name
            for name, value in self.given().items()
            if (value.reference_to if isinstance(value, Unknown) else value)
        }

    def validate(self, is_alone: bool) -> None:
        given = {name for name, value in self.given().items() if value not in ("", {})}
        if not given & {"network", "uuid", "subnet", "port", "allocate_network"}:
            raise InvalidValue("a network needs one of network, subnet, port or allocate_network")
        given = self.surely_given()
        if "allocate_network" in given and (len(given) > 1 or not is_alone):
            raise InvalidValue("allocate_network cannot go with any other network setting")
        if "fixed_ip" in given and getattr(self.port_extra_properties, "no_fixed_ips", False):
            given.add("no_fixed_ips")
        for one, other in _EXCLUSIVE:
            if {one, other} <= given:
                raise InvalidValue(f"{one} and {other} cannot both be given")
