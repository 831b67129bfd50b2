"""Snapshots and backups."""

from heatlite.simulator.api import Refusal, Request, checked, since, truth
from heatlite.simulator.volume import base
from heatlite.simulator.volume.actions import keep_busy
from heatlite.simulator.volume.base import API, unfit
from heatlite.simulator.volume.volumes import add_volume, copied, metadata_from
from heatlite.simulator.world import Document, World, change


def _snapshot_view(request: Request, snapshot: Document) -> Document:
    return base.dated(snapshot)


def _backup_view(request: Request, backup: Document) -> Document:
    shown = base.dated(backup) | {"links": API.links(request, "backups", backup["id"])}
    if request.minor < 43:
        del shown["metadata"]
    return shown


def copy_of(volume: Document, given: Document) -> Document:
    return {**base.labels(given), **copied(volume), "volume_id": volume["id"], "status": "creating"}


def add_snapshot(world: World, volume: Document, given: Document) -> Document:
    usage = {"snapshots": 1, "gigabytes": volume["size"]}
    snapshot = world.add("snapshots", copy_of(volume, given), usage)
    base.finish_creating(world, snapshot)
    return snapshot


@API.route("POST", "/snapshots", 202)
def _create_snapshot(world: World, request: Request) -> Document:
    given = checked(request, "snapshot", "volume_id", "name description metadata force")
    volume = API.need(world, "volumes", given["volume_id"])
    may_be_attached = truth(given.get("force")) or request.minor >= 66
    if volume["status"] != "available" and not (volume["status"] == "in-use" and may_be_attached):
        why = f"status must be available, but current status is: {volume['status']}."
        raise unfit("volume", f"Volume {volume['id']} {why}")
    return {"snapshot": _snapshot_view(request, add_snapshot(world, volume, given))}


@API.route("POST", "/backups", 202)
def _create_backup(world: World, request: Request) -> Document:
    optional = "name description container incremental force snapshot_id"
    versioned = {"metadata": since(43), "availability_zone": since(51)}
    given = checked(request, "backup", "volume_id", optional, versioned)
    volume = API.need(world, "volumes", given["volume_id"])
    if volume["status"] not in ("available", "in-use"):
        why = f'must be available or in-use, but the current status is "{volume["status"]}".'
        raise unfit("volume", f"Volume to be backed up {why}")
    if volume["status"] == "in-use" and not truth(given.get("force")):
        raise unfit("volume", "Backing up an in-use volume must use the force flag.")
    fields = copy_of(volume, given) | {
        "availability_zone": volume["availability_zone"],
        "container": given.get("container"),
        "snapshot_id": given.get("snapshot_id"),
        "is_incremental": truth(given.get("incremental")),
        "has_dependent_backups": False,
        "fail_reason": None,
        "_volume_metadata": volume["metadata"],
        "_volume_labels": {key: volume[key] for key in ("name", "description")},
    }
    backup = world.add("backups", fields, {"backups": 1, "backup_gigabytes": volume["size"]})
    keep_busy(world, volume, "backing-up", world.timings.volume)
    base.finish_creating(world, backup)
    shown = _backup_view(request, backup)
    return {"backup": {key: shown[key] for key in ("id", "name", "links")}}


@API.route("POST", "/backups/{backups}/restore", 202)
def _restore(world: World, request: Request, backup: Document) -> Document:
    given = request.body["restore"] or {}
    if backup["status"] != "available":
        raise unfit("backup", "Backup status must be available")
    restored = dict(backup["_contents"])
    if given.get("volume_id"):
        volume = API.need(world, "volumes", given["volume_id"])
        if volume["status"] != "available":
            raise unfit("volume", "Volume to be restored to must be available")
        if volume["size"] < backup["size"]:
            why = f"is too small to restore backup of size {backup['size']}."
            raise unfit("volume", f"volume size {volume['size']} {why}")
    else:
        name = given.get("name") or f"restore_backup_{backup['id']}"
        volume = add_volume(world, {"size": backup["size"], "name": name})
        restored |= {} if given.get("name") else backup["_volume_labels"]
    restored["metadata"] = volume["metadata"] | metadata_from(backup)
    seconds = world.timings.volume
    if reason := world.failure("volumes", "restore"):
        volume["status"] = "restoring-backup"
        world.later(
            seconds, change, volume, **base.failed(world, volume, "error_restoring", reason)
        )
    else:
        keep_busy(world, volume, "restoring-backup", seconds, **restored)
    backup["status"] = "restoring"
    world.later(seconds, change, backup, status="available")
    ids = {"backup_id": backup["id"], "volume_id": volume["id"]}
    return {"restore": {**ids, "volume_name": volume["name"]}}


@API.route("DELETE", "/snapshots/{snapshots}", 202)
@API.route("DELETE", "/backups/{backups}", 202)
def _delete(world: World, request: Request, copy: Document) -> None:
    if copy["status"] not in ("available", "error"):
        noun = copy["_kind"][:-1]
        raise Refusal(400, f"Invalid {noun}: {noun.title()} status must be available or error")
    base.start_deleting(world, copy)


base.declare("snapshots", _snapshot_view, None, "name status volume_id metadata")
base.declare("backups", _backup_view, "id name links", "name status volume_id")
