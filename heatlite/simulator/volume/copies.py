"""Simulated Cinder's snapshots and backups, and the restore of a backup.

Each `Cinder(...)` call below declares one kind of object, with its fields and REST routes.
"""

from heatlite.simulator.api import Request, since, strict, truth
from heatlite.simulator.collection import REQUIRED, UNSET
from heatlite.simulator.state import CloudState, Document, change
from heatlite.simulator.volume.actions import keep_busy
from heatlite.simulator.volume.base import API, Cinder, invalid_object
from heatlite.simulator.volume.volumes import VOLUMES, add_volume, copied, labels, metadata_from


def copy_of(volume: Document, given: Document) -> Document:
    """Return the fields of a new snapshot or backup of a volume."""
    return {**labels(given), **copied(volume), "volume_id": volume["id"], "status": "creating"}


def add_snapshot(cloud: CloudState, volume: Document, given: Document) -> Document:
    return cloud.add(
        "snapshots", copy_of(volume, given), {"snapshots": 1, "gigabytes": volume["size"]}
    )


def _make_snapshot(cloud: CloudState, request: Request, given: Document) -> Document:
    volume = API.need(cloud, "volumes", given["volume_id"])
    may_be_attached = truth(given.get("force")) or request.minor >= 66
    if volume["status"] != "available" and not (volume["status"] == "in-use" and may_be_attached):
        why = f"status must be available, but current status is: {volume['status']}."
        raise invalid_object("volume", f"Volume {volume['id']} {why}")
    return add_snapshot(cloud, volume, given)


def _make_backup(cloud: CloudState, request: Request, given: Document) -> Document:
    volume = API.need(cloud, "volumes", given["volume_id"])
    if volume["status"] not in ("available", "in-use"):
        why = f'must be available or in-use, but the current status is "{volume["status"]}".'
        raise invalid_object("volume", f"Volume to be backed up {why}")
    if volume["status"] == "in-use" and not truth(given.get("force")):
        raise invalid_object("volume", "Backing up an in-use volume must use the force flag.")
    fields = copy_of(volume, given) | {
        "availability_zone": volume["availability_zone"],
        "container": given.get("container"),
        "snapshot_id": given.get("snapshot_id"),
        "is_incremental": truth(given.get("incremental")),
        "_volume_metadata": volume["metadata"],
        "_volume_labels": {key: volume[key] for key in ("name", "description")},
    }
    keep_busy(cloud, volume, "backing-up", cloud.timings.volume)
    return cloud.add("backups", fields, {"backups": 1, "backup_gigabytes": volume["size"]})


@API.route("POST", "/backups/{backups}/restore", 202)
def _restore(cloud: CloudState, request: Request, backup: Document) -> Document:
    given = strict("restore", request.body["restore"] or {}, "", "name volume_id")
    if backup["status"] != "available":
        raise invalid_object("backup", "Backup status must be available")
    restored = dict(backup["_contents"])
    if given.get("volume_id"):
        volume = API.need(cloud, "volumes", given["volume_id"])
        if volume["status"] != "available":
            raise invalid_object("volume", "Volume to be restored to must be available")
        if volume["size"] < backup["size"]:
            why = f"is too small to restore backup of size {backup['size']}."
            raise invalid_object("volume", f"volume size {volume['size']} {why}")
    else:
        name = given.get("name") or f"restore_backup_{backup['id']}"
        volume = add_volume(cloud, {"size": backup["size"], "name": name})
        restored |= {} if given.get("name") else backup["_volume_labels"]
    restored["metadata"] = volume["metadata"] | metadata_from(backup)
    seconds = cloud.timings.volume
    if reason := cloud.failure("volumes", "restore"):
        volume["status"] = "restoring-backup"
        cloud.later(
            seconds, change, volume, **VOLUMES.failed(cloud, volume, "error_restoring", reason)
        )
    else:
        keep_busy(cloud, volume, "restoring-backup", seconds, **restored)
    backup["status"] = "restoring"
    cloud.later(seconds, change, backup, status="available")
    ids = {"backup_id": backup["id"], "volume_id": volume["id"]}
    return {"restore": {**ids, "volume_name": volume["name"]}}


SNAPSHOTS = Cinder(
    "snapshots",
    "Snapshot",
    create_only={"volume_id": REQUIRED, ("metadata", "force"): UNSET},
    read_only={"size": None},
    summary_fields="id name description status size volume_id metadata created_at updated_at",
    filtered_by="name status volume_id metadata",
    make=_make_snapshot,
)
Cinder(
    "backups",
    "Backup",
    fields={"metadata": {}},
    create_only={
        "volume_id": REQUIRED,
        ("container", "snapshot_id", "incremental", "force", "availability_zone"): UNSET,
    },
    read_only={
        ("size", "fail_reason"): None,
        ("is_incremental", "has_dependent_backups"): False,
        "links": UNSET,
    },
    summary_fields="id name links",
    versions={"metadata": since(43), "availability_zone": since(51)},
    filtered_by="name status volume_id",
    undeleted="error",
    make=_make_backup,
    extra_fields=lambda cloud, request, backup: {
        "links": API.links(request, "backups", backup["id"])
    },
)
