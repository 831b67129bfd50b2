"""For `heatlite discover`, which writes a template for existing objects: works out a server's
`block_device_mapping_v2`, and whether to write a server's or volume's availability zone.
"""

from typing import Any

from heatlite.plugin import CloudError, Inventory
from heatlite.plugin.collections import Volumes
from heatlite.resources.cinder.tasks import holders


def boot_devices(server: dict[str, Any], inventory: Inventory) -> list[dict[str, Any]]:
    """Return the server's `block_device_mapping_v2`.

    That has the volume that it boots from, and any that Nova deletes with it. Its other volumes get
    an attachment resource each.
    """
    volumes = inventory.own(Volumes)
    attached = [
        x for x in server.get("os-extended-volumes:volumes_attached", ()) if x["id"] in volumes
    ]

    def place(entry: dict[str, Any]) -> tuple[bool, int, str]:
        # Only administrators see which device is the root.
        volume = volumes[entry["id"]]
        device = holders(volume).get(server["id"]) or ""
        return volume["bootable"] != "true", len(device), device

    devices = []
    for number, entry in enumerate(sorted(attached, key=place)):
        is_root = number == 0 and not server["image"]
        device = {"volume_id": entry["id"], "boot_index": 0 if is_root else -1}
        if entry.get("delete_on_termination"):
            devices.append(device | {"delete_on_termination": True})
        elif is_root:
            devices.append(device)
    return devices


def chosen_zone(inventory: Inventory, service: str, zone: str | None) -> str | None:
    """Return the availability zone of a server or a volume, or None if the service has only one."""

    def has_choice() -> bool:
        try:
            zones = inventory.cloud.rest(service).get("/os-availability-zone")
        except CloudError as error:
            if error.transient:
                raise
            return True
        return len(zones["availabilityZoneInfo"]) > 1

    return zone if inventory.cloud.remembered((service, "has several zones"), has_choice) else None
