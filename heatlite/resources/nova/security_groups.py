"""Applies a server's `security_groups` to the ports that were created for it, and finds their drift.

Nova uses the groups only at boot, so later changes are made on the ports in Neutron. `pairs` has
each interface that the template asks for, with its port or None.
"""

import contextlib
from collections.abc import Iterator

from heatlite.plugin import (
    Difference,
    NotFound,
    Resource,
    agrees,
    entries_drift,
    find_id,
    known_ids,
    merged_entries,
)
from heatlite.plugin.collections import SecurityGroups
from heatlite.resources.nova.machine import Reading
from heatlite.resources.nova.nic import Pairs

_FIELD, _SECURED = "security_groups", "port_security_enabled"
_DEFAULT = ["default"]


def group_ids(server: Resource, otherwise: list[str] | None = None) -> list[str]:
    """The ids of the groups that the server's properties name. Raises `NotFound`."""
    names = server.props.group_names() or otherwise or ()
    return sorted({find_id(server, SecurityGroups, name) for name in names})


def update_groups(server: Resource, pairs: Pairs, before: list[str]) -> None:
    """Change the ports' groups from `before` to those of the properties, keeping any others."""
    for port in _ports_with_server_groups(server, pairs):
        had, wanted = list(_ids(server, before).values()), group_ids(server, _DEFAULT)
        fields = {_FIELD: merged_entries(server, _FIELD, port[_FIELD], had, wanted)}
        if not port.get(_SECURED, True):
            fields = {**fields, _SECURED: True} if _FIELD in server.repairing else {}
        if not agrees(fields, port):
            server.cloud.network.ports.update(port["id"], fields)


def groups_drift(server: Resource, pairs: Pairs) -> Difference | None:
    """Return how the security groups of the server's ports differ from the properties."""
    if not (held := [port[_FIELD] for port in _ports_with_server_groups(server, pairs)]):
        return None
    wanted = server.props.group_names() or _DEFAULT
    names = {group_id: name for name, group_id in _ids(server, wanted).items()}
    shown = ([names.get(one, one) for one in groups] for groups in held)
    found = [one for groups in shown if (one := entries_drift(list(names.values()), groups))]
    added = tuple(dict.fromkeys(phrase for one in found for phrase in one.additions))
    if not found:
        return None
    try:
        # A repair makes the stack's own groups again, but no other.
        for name in wanted:
            if not any(map(server.host.find, known_ids(server, name))):
                find_id(server, SecurityGroups, name)
    except NotFound as error:
        return Difference(found[0].actual, wanted, obstacle=str(error))
    return Difference(found[0].actual, wanted, added)


def _ids(server: Resource, names: list[str]) -> dict[str, str]:
    """Return the id for each name. A group that is gone maps to its name, which no port has."""
    found = {name: name for name in names or _DEFAULT}
    for name in found:
        with contextlib.suppress(NotFound):
            found[name] = find_id(server, SecurityGroups, name)
    return found


def _ports_with_server_groups(server: Resource, pairs: Pairs) -> Iterator[Reading]:
    """Yield the ports that should have port security and the server's security groups."""
    for nic, port in pairs:
        if port and _FIELD in port and not nic.port and _FIELD not in nic.extras:
            network = port["network_id"]
            by_default = port.get(_SECURED, True) or (
                network not in server.recall("unfiltered_networks", ())
                and server.cloud.network.networks.find(network)[_SECURED]
            )
            if nic.extras.get(_SECURED, by_default):
                yield port
