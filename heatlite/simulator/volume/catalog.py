"""Volume types, zones, limits and user messages."""

from typing import Any

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.volume.base import API, dated
from heatlite.simulator.world import Document, World, public

DEFAULT_TYPE = "__DEFAULT__"
ZONE = "nova"
_LIMITS = {
    "volumes": ("Volumes", "Volumes"),
    "gigabytes": ("VolumeGigabytes", "Gigabytes"),
    "snapshots": ("Snapshots", "Snapshots"),
    "backups": ("Backups", "Backups"),
    "backup_gigabytes": ("BackupGigabytes", "BackupGigabytes"),
}


def add_volume_type(world: World, name: str, **fields: Any) -> Document:
    defaults: Document = {"name": name, "description": None, "is_public": True, "extra_specs": {}}
    return world.add(
        "volume_types", {**defaults, "os-volume-type-access:is_public": True, **fields}
    )


def of_type(world: World, name_or_id: str) -> Document:
    """The fields of a volume that follow from its type."""
    named = world.where("volume_types", "name", name_or_id)
    found = world.get("volume_types", name_or_id) or next(iter(named), None)
    if found is None:
        raise Refusal(404, f"Volume type with name {name_or_id} could not be found.")
    return {
        "volume_type": found["name"],
        "volume_type_id": found["id"],
        "multiattach": found["extra_specs"].get("multiattach") == "<is> True",
    }


@API.route("GET", "/types")
def _types(world: World, request: Request) -> Document:
    return API.page(world, request, "volume_types", public)


@API.route("GET", "/types/default")
def _default_type(world: World, request: Request) -> Document:
    return {"volume_type": public(world.where("volume_types", "name", DEFAULT_TYPE)[0])}


@API.route("GET", "/types/{volume_types}")
def _type(world: World, request: Request, volume_type: Document) -> Document:
    return {"volume_type": public(volume_type)}


@API.route("GET", "/os-availability-zone")
def _zones(world: World, request: Request) -> Document:
    return {"availabilityZoneInfo": [{"zoneName": ZONE, "zoneState": {"available": True}}]}


@API.route("GET", "/limits")
def _limits(world: World, request: Request) -> Document:
    absolute: dict[str, int] = {}
    for quota, (most, used) in _LIMITS.items():
        absolute |= {f"maxTotal{most}": world.limit(quota), f"total{used}Used": world.used(quota)}
    return {"limits": {"rate": [], "absolute": absolute}}


@API.route("GET", "/messages")
def _messages(world: World, request: Request) -> Document:
    if request.minor < 3:
        raise Refusal(404, "The resource could not be found.")
    subject = request.parameter("resource_uuid") or ""
    return API.page(world, request, "messages", dated, newest_first=True, holding=subject)
