"""Simulated Cinder's availability zones, limits and user messages."""

from heatlite.simulator.api import Request, limits, no_route
from heatlite.simulator.state import CloudState, Document, public, timestamp
from heatlite.simulator.volume.base import API

ZONE = "nova"
_LIMITS = {
    "volumes": ("Volumes", "Volumes"),
    "gigabytes": ("VolumeGigabytes", "Gigabytes"),
    "snapshots": ("Snapshots", "Snapshots"),
    "backups": ("Backups", "Backups"),
    "backup_gigabytes": ("BackupGigabytes", "BackupGigabytes"),
}


@API.route("GET", "/os-availability-zone")
def _zones(cloud: CloudState, request: Request) -> Document:
    return {"availabilityZoneInfo": [{"zoneName": ZONE, "zoneState": {"available": True}}]}


@API.route("GET", "/limits")
def _limits(cloud: CloudState, request: Request) -> Document:
    return limits(cloud, _LIMITS)


@API.route("GET", "/messages")
def _messages(cloud: CloudState, request: Request) -> Document:
    if request.minor < 3:
        raise no_route()

    def dated(message: Document) -> Document:
        return public(message) | {"created_at": timestamp(message["_created"], ".000000")}

    subject = request.parameter("resource_uuid") or ""
    return API.page(cloud, request, "messages", dated, newest_first=True, holding=subject)
