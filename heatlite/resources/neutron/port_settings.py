"""The port properties that OS::Neutron::Port shares with a server's `port_extra_properties`."""

from collections.abc import Mapping
from typing import Any

from heatlite.plugin import Schema, prop
from heatlite.plugin.collections import QosPolicies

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
    """An entry of `allowed_address_pairs`."""

    ip_address: str = prop("Address or range to allow.", constraint="ip_or_cidr")
    mac_address: str | None = prop("MAC address to allow.", default=None, constraint="mac_addr")


class PortSettings(Schema):
    """The settings of a port, apart from its network, its name and the addresses that it asks for."""

    admin_state_up: bool = prop("Whether the port is up.", default=True, update=True)
    allowed_address_pairs: list[AddressPair] | None = prop(
        "Further addresses that may use the port.", default=None, update=True, shared=True
    )
    vnic_type: str = prop(
        "Kind of virtual interface.",
        name="binding:vnic_type",
        default="normal",
        choices=_VNIC_TYPES,
        update=True,
    )
    mac_address: str | None = prop("MAC address.", default=None, constraint="mac_addr")
    no_fixed_ips: bool = prop("Give the port no address.", default=False, update=True, field=None)
    port_security_enabled: bool | None = prop(
        "Whether security groups and anti-spoofing apply.", default=None, update=True, blank=True
    )
    propagate_uplink_status: bool | None = prop(
        "Whether the port follows the state of its uplink.", default=None, update=True
    )
    qos_policy: str | None = prop(
        "Name or id of a QoS policy.", default=None, update=True, refers=QosPolicies, blank=None
    )
    value_specs: dict[str, Any] = prop("Further fields for Neutron.", default={}, update=True)

    def fields(self) -> dict[str, Any]:
        """Return the port's fields, without defaults: some need an extension or an administrator."""
        defaults = PortSettings({}).as_dict()
        fields = {k: v for k, v in self.as_dict().items() if v != defaults.get(k)}
        if fields.pop("no_fixed_ips", False):
            fields["fixed_ips"] = []
        if policy := fields.pop("qos_policy", None):
            fields["qos_policy_id"] = policy
        value_specs = fields.pop("value_specs", {})
        return {**fields, **value_specs}


def with_option_removals(fields: Mapping[str, Any], port: Mapping[str, Any]) -> dict[str, Any]:
    """Return `fields` with a null for each DHCP option of the port that is no longer wanted.

    Neutron keeps any option that is not sent as null: neutron/db/extradhcpopt_db.py.
    """
    if (wanted := fields.get("extra_dhcp_opts")) is None:
        return dict(fields)

    def identity(option: Mapping[str, Any]) -> tuple[str, int]:
        return option["opt_name"], int(option.get("ip_version", 4))

    gone = (x for x in port["extra_dhcp_opts"] if identity(x) not in map(identity, wanted))
    return {**fields, "extra_dhcp_opts": [*wanted, *(one | {"opt_value": None} for one in gone)]}


def address_claim(place: str | None, address: str | None) -> str:
    """The key by which a resource claims an address on a network or a subnet."""
    return f"address:{place}:{address}"
