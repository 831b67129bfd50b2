"""Finds and undoes outside changes to the ports that were created for a server's `networks`.

A `Nic` is one interface as the template asks for it, and a `Reading` is the port as Neutron has it.
A port that the template names by `port` is not the server's to compare.
"""

from typing import Any

from heatlite.plugin import Resource
from heatlite.resources.neutron.base import drifted_fields
from heatlite.resources.neutron.port_settings import PortSettings, with_option_removals
from heatlite.resources.nova.machine import Reading
from heatlite.resources.nova.nic import Nic

_SECURED, _EXTRAS = "port_security_enabled", "port_extra_properties"


def drifted_settings(nic: Nic, port: Reading) -> dict[str, Any]:
    """Return the port's fields that differ from the interface's. A given port is not compared."""
    return {} if nic.port else drifted_fields(nic.settings(), port)


def as_entry(nic: Nic, port: Reading, drifted: dict[str, Any]) -> Any:
    """The interface as a template would write it, if it asked for the `drifted` fields."""
    if not isinstance(nic.entry, dict):
        # The template names only a subnet or a port, or nothing.
        return nic.entry if nic.entry and not drifted else {"port": port["id"], **drifted}
    entry = dict(nic.entry)
    extras = dict(entry.get(_EXTRAS) or {})
    for field, value in drifted.items():
        name = "qos_policy" if field == "qos_policy_id" else field
        specs = extras.get("value_specs") or {}
        if field == "fixed_ips" and nic.fixed_ip:
            entry["fixed_ip"] = value[0]["ip_address"] if value else None
        elif field in specs or name not in PortSettings.declared():
            extras["value_specs"] = {**specs, field: value}
        else:
            extras[name] = value
    return entry | {_EXTRAS: extras} if extras else entry


def put_back(server: Resource, port: Reading, drifted: dict[str, Any], nic: Nic) -> None:
    """Reset the port's `drifted` fields to the interface's values."""
    fields = {key: value for key, value in nic.settings().items() if key in drifted}
    # Neutron allows security groups and address pairs only with port security.
    if fields.get(_SECURED) is False:
        fields["security_groups"] = []
    elif fields.get("allowed_address_pairs") or fields.get("security_groups"):
        fields |= {} if port.get(_SECURED, True) else {_SECURED: True}
    if fields:
        server.cloud.network.ports.update(port["id"], with_option_removals(fields, port))
