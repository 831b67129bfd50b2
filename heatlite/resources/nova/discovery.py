"""For `heatlite discover`: works out the template properties of a server that exists in the cloud."""

from typing import Any

from heatlite.plugin import Found, Inventory, Ref
from heatlite.plugin.collections import FloatingIps, Ports, SecurityGroups
from heatlite.resources.cinder.discovery import boot_devices, chosen_zone
from heatlite.resources.neutron.port import Port
from heatlite.resources.neutron.port_settings import PortSettings
from heatlite.resources.neutron.port_users import is_made_by_nova
from heatlite.resources.nova.machine import STARTED_BY, Reading, image_of
from heatlite.resources.nova.server_group import ServerGroups

_GROUPS = "security_groups"


def describe_server(server: Reading, found: Found, inventory: Inventory) -> None:
    flavor = server["flavor"]
    values = {
        "name": server["name"],
        "image": image_of(server),
        "flavor": flavor.get("id") or flavor["original_name"],
        "key_name": server.get("key_name"),
        "availability_zone": chosen_zone(
            inventory, "compute", server.get("OS-EXT-AZ:availability_zone")
        ),
        **_interfaces(server, found, inventory),
        "block_device_mapping_v2": boot_devices(server, inventory),
        "metadata": server["metadata"],
        "tags": server.get("tags"),
        "config_drive": str(server.get("config_drive")).lower() == "true",
        "diskConfig": "AUTO" if server.get("OS-DCF:diskConfig") == "AUTO" else None,
        # These two let the owner add `user_data` to the template without replacing the server.
        "user_data_format": "RAW",
        "user_data_update_policy": "IGNORE",
    }
    for group_id, group in inventory.own(ServerGroups).items():
        if server["id"] in group["members"]:
            values["scheduler_hints"] = {"group": Ref(ServerGroups, group_id)}
    found.properties = {name: value for name, value in values.items() if value}
    found.notes.append(
        "Its user data cannot be read. Adding user_data does not replace the server."
    )
    # Before microversion 2.19, Nova copied the name into the description.
    found.note_unsupported(server, description=server["name"])
    if server["status"] in STARTED_BY:
        found.notes.append(f"It is {server['status']}, which counts as drift: a repair starts it.")


def _interfaces(server: Reading, found: Found, inventory: Inventory) -> dict[str, Any]:
    """Return the server's properties `networks` and `security_groups`."""
    addresses = (one for network in server["addresses"].values() for one in network)
    macs = [one.get("OS-EXT-IPS-MAC:mac_addr") for one in addresses]
    ports = inventory.having(Ports, "device_id", server["id"])
    # Only Nova knows the order of the ports.
    ports.sort(key=lambda port: [*macs, port["mac_address"]].index(port["mac_address"]))
    made = [Port.found(inventory, port) for port in ports if is_made_by_nova(port, inventory)]
    settings = {one.ref.id: one.properties for one in made}
    # Nova deletes a port with the server only if it made the port, and does not tell whether it did.
    found.parts = list(settings)
    groups = _shared_groups(list(settings.values())) if len(made) == len(ports) else None
    networks = []
    for port in ports:
        if (own := settings.get(port["id"])) is None:
            networks.append({"port": port["id"]})
            continue
        networks.append(_entry({k: v for k, v in own.items() if not (groups and k == _GROUPS)}))
        if own.get("tags"):
            found.notes.append("The type has no property for the tags of its ports.")
        for floating in inventory.having(FloatingIps, "port_id", port["id"]):
            if networks[-1].setdefault("floating_ip", floating["id"]) != floating["id"]:
                address = floating["floating_ip_address"]
                found.notes.append(f"The floating IP {address} leads to it too, but not in a copy.")
    return {"networks": networks or [{"allocate_network": "none"}], _GROUPS: groups}


def _shared_groups(ports: list[dict[str, Any]]) -> list[str] | None:
    """Return the ports' security groups if all have the same, and otherwise None."""
    held = {tuple(sorted(port.get(_GROUPS) or ())) for port in ports}
    return list(*held) if len(held) == 1 else None


def _entry(port: dict[str, Any]) -> dict[str, Any]:
    """Turn the properties of an `OS::Neutron::Port` into an entry of a server's `networks`."""
    entry = {"network": port["network"]}
    extras = {name: value for name, value in port.items() if name in PortSettings.declared()}
    specs = extras.pop("value_specs", {})
    addresses = [{"ip_address": one["ip_address"]} for one in port.get("fixed_ips", ())]
    if len(addresses) == 1:
        entry["fixed_ip"] = addresses[0]["ip_address"]
    elif addresses:
        specs["fixed_ips"] = addresses
    if _GROUPS in port:
        specs[_GROUPS] = [Ref(SecurityGroups, one, needs_id=True) for one in port[_GROUPS]]
    if specs:
        extras["value_specs"] = specs
    return entry | {"port_extra_properties": extras} if extras else entry
