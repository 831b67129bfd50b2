"""The entries of a server's `networks`."""

from typing import Any

from heatlite.plugin import InvalidValue, Schema, Unknown, prop
from heatlite.resources.nova.spec import Nic

_VNIC_TYPES = (
    "normal",
    "direct",
    "macvtap",
    "direct-physical",
    "baremetal",
    "virtio-forwarder",
    "smart-nic",
)


class AddressPair(Schema):
    ip_address: str = prop("Address or range to allow.", constraint="ip_or_cidr")
    mac_address: str | None = prop("MAC address to allow.", default=None, constraint="mac_addr")


class PortExtras(Schema):
    admin_state_up: bool = prop("Whether the port is up.", default=True, update=True)
    allowed_address_pairs: list[AddressPair] | None = prop(
        "Further addresses that may use the port.", default=None, update=True
    )
    vnic_type: str = prop(
        "Kind of virtual interface.",
        name="binding:vnic_type",
        default="normal",
        choices=_VNIC_TYPES,
        update=True,
    )
    mac_address: str | None = prop("MAC address.", default=None, constraint="mac_addr")
    no_fixed_ips: bool = prop("Give the port no address.", default=False, update=True)
    port_security_enabled: bool | None = prop(
        "Whether security groups and anti-spoofing apply.", default=None, update=True
    )
    propagate_uplink_status: bool | None = prop(
        "Whether the port follows the state of its uplink.", default=None, update=True
    )
    qos_policy: str | None = prop(
        "Name or id of a QoS policy.", default=None, constraint="neutron.qos_policy", update=True
    )
    value_specs: dict[str, Any] = prop("Further fields for Neutron.", default={}, update=True)

    def fields(self) -> dict[str, Any]:
        """Defaults are left out, since some fields need an extension or an administrator."""
        defaults = PortExtras({}).as_dict()
        fields = {k: v for k, v in self.as_dict().items() if v != defaults.get(k)}
        if fields.pop("no_fixed_ips", False):
            fields["fixed_ips"] = []
        if policy := fields.pop("qos_policy", None):
            fields["qos_policy_id"] = policy
        value_specs = fields.pop("value_specs", {})
        return {**fields, **value_specs}


class Network(Schema):
    network: str | None = prop(
        "Name or id of the network.", default=None, constraint="neutron.network"
    )
    uuid: str | None = prop(
        "Id of the network.", default=None, constraint="neutron.network", deprecated="use network"
    )
    subnet: str | None = prop("Name or id of the subnet to take an address from.", default=None)
    port: str | None = prop(
        "Name or id of an existing port.", default=None, constraint="neutron.port"
    )
    fixed_ip: str | None = prop("Address on the network.", default=None, constraint="ip_addr")
    floating_ip: str | None = prop("Id of a floating IP to associate.", default=None)
    port_extra_properties: PortExtras | None = prop(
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
            self.network or self.uuid or None,
            self.subnet or None,
            self.port or None,
            self.fixed_ip or None,
            self.floating_ip or None,
            self.tag or None,
            self.port_extra_properties.fields() if self.port_extra_properties else {},
        )

    def surely_given(self) -> set[str]:
        """A value that is not known yet may turn out empty, unless it is a reference."""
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
        for one, other in (
            ("network", "uuid"),
            ("port", "fixed_ip"),
            ("port", "port_extra_properties"),
        ):
            if {one, other} <= given:
                raise InvalidValue(f"{one} and {other} cannot both be given")
        extras = self.port_extra_properties
        if "fixed_ip" in given and extras and extras.no_fixed_ips:
            raise InvalidValue("fixed_ip and no_fixed_ips cannot both be given")
