"""Creating, showing and deleting volumes."""

from heatlite.simulator.api import Refusal, Request, checked, invalid, truth
from heatlite.simulator.volume import base
from heatlite.simulator.volume.base import API, unfit
from heatlite.simulator.volume.catalog import ZONE
from heatlite.simulator.volume.types import DEFAULT_TYPE, of_type
from heatlite.simulator.world import Document, World, change

_DELETABLE = ("available", "error", "error_restoring", "error_extending", "error_managing")
#: By the field that names a source: its kind, and the states in which it can be copied.
_SOURCES = {
    "snapshot_id": ("snapshots", ("available",)),
    "source_volid": ("volumes", ("available", "in-use")),
    "backup_id": ("backups", ("available",)),
}
_COPIED = ("bootable", "volume_image_metadata")


def add_volume(world: World, given: Document, **chosen: object) -> Document:
    """`given` is as in a request. The volume is left `creating`; `chosen` fields beat all others."""
    if sum(bool(given.get(key)) for key in (*_SOURCES, "imageRef")) > 1:
        raise unfit("input received", "May specify only one of snapshot, imageRef or source volume")
    source = _source(world, given)
    size = given.get("size") or source.get("size")
    if not str(size).isdecimal() or int(size or 0) < 1:
        raise invalid("size", given.get("size"), "The size must be an integer of at least 1")
    size = int(size or 0)
    if size < source.get("size", 0):
        raise unfit(
            "input received",
            f"Volume size '{size}'GB cannot be smaller than original volume size {source['size']}GB.",
        )
    if (zone := given.get("availability_zone") or ZONE) != ZONE:
        raise Refusal(400, f"Availability zone '{zone}' is invalid.")
    fields = {
        **base.labels(given),
        **of_type(world, given.get("volume_type") or source.get("_type") or DEFAULT_TYPE),
        "status": "creating",
        "size": size,
        "availability_zone": zone,
        "snapshot_id": given.get("snapshot_id"),
        "source_volid": given.get("source_volid"),
        "user_id": world.user_id,
        "os-vol-tenant-attr:tenant_id": world.project_id,
        "bootable": "false",
        "replication_status": None,
        "consistencygroup_id": None,
        "attachments": [],
        **source.get("_contents", {}),
    }
    if given.get("backup_id"):
        fields["metadata"] |= metadata_from(source)
    if given.get("imageRef"):
        fields |= _from_image(world, given["imageRef"], size)
    return world.add("volumes", fields | chosen, {"volumes": 1, "gigabytes": size})


def copied(volume: Document) -> Document:
    """What a copy of the volume remembers of it."""
    contents = {key: volume[key] for key in _COPIED if key in volume}
    return {"size": volume["size"], "_type": volume["volume_type_id"], "_contents": contents}


def metadata_from(backup: Document) -> Document:
    """What a restore adds. Not every backup driver brings back the old metadata, but most do."""
    return {**backup["_volume_metadata"], "src_backup_id": backup["id"]}


def _source(world: World, given: Document) -> Document:
    for key, (kind, states) in _SOURCES.items():
        if given.get(key):
            source = API.need(world, kind, given[key])
            if source["status"] not in states:
                noun, wanted = kind[:-1], ", ".join(states)
                raise unfit(noun, f"Originating {noun} status must be one of '{wanted}' values")
            return copied(source) if kind == "volumes" else source
    return {}


def _from_image(world: World, reference: str, size: int) -> Document:
    image = world.named("images", reference)
    if image is None:
        raise Refusal(400, "Invalid image identifier or unable to access requested image.")
    if size < image["min_disk"]:
        why = f"Volume size {size}GB cannot be smaller than the image minDisk size {image['min_disk']}GB."
        raise unfit("input received", why)
    facts = {
        key: str(image[key]) for key in ("container_format", "disk_format", "min_disk", "size")
    }
    names = {"image_id": image["id"], "image_name": image["name"]}
    return {"bootable": "true", "volume_image_metadata": names | facts}


def view(request: Request, volume: Document) -> Document:
    shown = base.dated(volume)
    shown["links"] = API.links(request, "volumes", volume["id"])
    shown.pop("scheduler_hints", None)
    if "readonly" in shown:
        shown["metadata"] = volume["metadata"] | {"readonly": str(shown.pop("readonly"))}
    if request.minor < 63:
        del shown["volume_type_id"]
    return shown


@API.route("POST", "/volumes", 202)
def _create(world: World, request: Request) -> Document:
    given = checked(request, "volume", "", None)
    if truth(given.get("multiattach")):
        raise Refusal(
            400,
            "multiattach parameter has been removed. The default behavior is to use multiattach "
            "enabled volume types. Contact your administrator to create a multiattach enabled "
            "volume type and use it to create multiattach volumes.",
        )
    volume = add_volume(world, given if request.minor >= 47 else given | {"backup_id": None})
    for key, status in (("imageRef", "downloading"), ("backup_id", "restoring-backup")):
        if given.get(key):
            world.later(world.timings.volume / 2, change, volume, status=status)
    base.finish_creating(world, volume)
    if hints := request.body.get("OS-SCH-HNT:scheduler_hints"):
        volume["scheduler_hints"] = hints
    return {"volume": view(request, volume)}


@API.route("DELETE", "/volumes/{volumes}", 202)
def _delete(world: World, request: Request, volume: Document) -> None:
    snapshots = world.where("snapshots", "volume_id", volume["id"])
    is_held = snapshots and not truth(request.parameter("cascade"))
    if volume["status"] not in _DELETABLE or volume["attachments"] or is_held:
        raise unfit(
            "volume",
            f"Volume status must be {' or '.join(_DELETABLE)} and must not be migrating, attached, "
            "belong to a group, have snapshots, awaiting a transfer, or be disassociated from "
            "snapshots after volume transfer.",
        )
    for document in (*snapshots, volume):
        base.start_deleting(world, document)


base.declare(
    "volumes", view, "id name links", "name status metadata bootable availability_zone size"
)
