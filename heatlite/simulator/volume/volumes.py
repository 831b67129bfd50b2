"""Creates, shows and deletes volumes in simulated Cinder.

The `Cinder(...)` call below declares the object's fields and REST routes.
"""

from heatlite.simulator.api import Refusal, Request, invalid, since, truth
from heatlite.simulator.collection import COLLECTIONS, UNSET
from heatlite.simulator.state import CloudState, Document, change
from heatlite.simulator.volume.base import API, Cinder, invalid_object
from heatlite.simulator.volume.catalog import ZONE
from heatlite.simulator.volume.types import DEFAULT_TYPE, of_type

_DELETABLE = ("available", "error", "error_restoring", "error_extending", "error_managing")
#: By the field that names a source: its kind, and the states in which it can be copied.
_SOURCES = {
    "snapshot_id": ("snapshots", ("available",)),
    "source_volid": ("volumes", ("available", "in-use")),
    "backup_id": ("backups", ("available",)),
}
_COPIED = ("bootable", "volume_image_metadata")


def add_volume(cloud: CloudState, given: Document, **chosen: object) -> Document:
    """Add a volume in the status `creating`, from the fields `given` in a create request.

    The fields in `chosen` override all others.
    """
    if sum(bool(given.get(key)) for key in (*_SOURCES, "imageRef")) > 1:
        raise invalid_object(
            "input received", "May specify only one of snapshot, imageRef or source volume"
        )
    source = _source(cloud, given)
    size = given.get("size") or source.get("size")
    if not str(size).isdecimal() or int(size or 0) < 1:
        raise invalid("size", given.get("size"), "The size must be an integer of at least 1")
    size = int(size or 0)
    if size < source.get("size", 0):
        why = f"Volume size '{size}'GB cannot be smaller than original volume size {source['size']}GB."
        raise invalid_object("input received", why)
    if (zone := given.get("availability_zone") or ZONE) != ZONE:
        raise Refusal(400, f"Availability zone '{zone}' is invalid.")
    fields = {
        **labels(given),
        **of_type(cloud, given.get("volume_type") or source.get("_type") or DEFAULT_TYPE),
        "status": "creating",
        "size": size,
        "availability_zone": zone,
        "snapshot_id": given.get("snapshot_id"),
        "source_volid": given.get("source_volid"),
        "user_id": cloud.user_id,
        "os-vol-tenant-attr:tenant_id": cloud.project_id,
        "bootable": "false",
        "attachments": [],
        **source.get("_contents", {}),
    }
    if given.get("backup_id"):
        fields["metadata"] |= metadata_from(source)
    if given.get("imageRef"):
        fields |= _from_image(cloud, given["imageRef"], size)
    return cloud.add("volumes", fields | chosen, {"volumes": 1, "gigabytes": size})


def labels(given: Document) -> Document:
    """Return the name, description and metadata of a new volume, snapshot or backup."""
    return {key: given.get(key) for key in ("name", "description")} | {
        "metadata": given.get("metadata", {})
    }


def copied(volume: Document) -> Document:
    """Return what a snapshot, backup or clone takes over from its volume."""
    contents = {key: volume[key] for key in _COPIED if key in volume}
    return {"size": volume["size"], "_type": volume["volume_type_id"], "_contents": contents}


def metadata_from(backup: Document) -> Document:
    """Return the metadata that a volume gets when it is restored from this backup.

    Not every backup driver brings back the old metadata, but most do.
    """
    return {**backup["_volume_metadata"], "src_backup_id": backup["id"]}


def _source(cloud: CloudState, given: Document) -> Document:
    for key, (kind, states) in _SOURCES.items():
        if given.get(key):
            source = API.need(cloud, kind, given[key])
            if source["status"] not in states:
                noun, wanted = kind[:-1], ", ".join(states)
                raise invalid_object(
                    noun, f"Originating {noun} status must be one of '{wanted}' values"
                )
            return copied(source) if kind == "volumes" else source
    return {}


def _from_image(cloud: CloudState, reference: str, size: int) -> Document:
    image = cloud.named("images", reference)
    if image is None:
        raise Refusal(400, "Invalid image identifier or unable to access requested image.")
    if size < image["min_disk"]:
        why = f"Volume size {size}GB cannot be smaller than the image minDisk size {image['min_disk']}GB."
        raise invalid_object("input received", why)
    facts = {
        key: str(image[key]) for key in ("container_format", "disk_format", "min_disk", "size")
    }
    names = {"image_id": image["id"], "image_name": image["name"]}
    return {"bootable": "true", "volume_image_metadata": names | facts}


def _make(cloud: CloudState, request: Request, given: Document) -> Document:
    if truth(given.get("multiattach")):
        raise Refusal(400, "multiattach parameter has been removed. Use a multiattach volume type.")
    volume = add_volume(cloud, given if request.minor >= 47 else given | {"backup_id": None})
    for key, status in (("imageRef", "downloading"), ("backup_id", "restoring-backup")):
        if given.get(key):
            cloud.later(cloud.timings.volume / 2, change, volume, status=status)
    if hints := request.body.get("OS-SCH-HNT:scheduler_hints"):
        volume["scheduler_hints"] = hints
    return volume


def _extra_fields(cloud: CloudState, request: Request, volume: Document) -> Document:
    flag = {"readonly": str(volume["readonly"])} if "readonly" in volume else {}
    return {
        "links": API.links(request, "volumes", volume["id"]),
        "metadata": volume["metadata"] | flag,
    }


@API.route("DELETE", "/volumes/{volumes}", 202)
def _delete(cloud: CloudState, request: Request, volume: Document) -> None:
    snapshots = cloud.where("snapshots", "volume_id", volume["id"])
    is_held = snapshots and not truth(request.parameter("cascade"))
    if volume["status"] not in _DELETABLE or volume["attachments"] or is_held:
        why = "and must not be migrating, attached, belong to a group, have snapshots"
        raise invalid_object("volume", f"Volume status must be {' or '.join(_DELETABLE)} {why}.")
    for document in (*snapshots, volume):
        COLLECTIONS[document["_kind"]].begin(cloud, document, "delete")


VOLUMES = Cinder(
    "volumes",
    "Volume",
    routes="index post show put",
    fields={"metadata": {}, ("display_name", "display_description"): UNSET},
    create_only={
        (
            "size",
            "availability_zone",
            "volume_type",
            "snapshot_id",
            "source_volid",
            "consistencygroup_id",
        ): None,
        ("imageRef", "image_id", "backup_id", "group_id", "multiattach"): UNSET,
    },
    read_only={
        (
            "attachments",
            "bootable",
            "encrypted",
            "links",
            "user_id",
            "volume_type_id",
            "volume_image_metadata",
        ): UNSET,
        "os-vol-tenant-attr:tenant_id": UNSET,
        "replication_status": None,
    },
    hidden_fields="scheduler_hints readonly display_name display_description",
    summary_fields="id name links",
    versions={"group_id": since(13), "backup_id": since(47), "volume_type_id": since(63)},
    aliases={"display_name": "name", "display_description": "description", "image_id": "imageRef"},
    beside="OS-SCH-HNT:scheduler_hints",
    lenient=lambda request: request.method == "POST" and request.minor < 53,
    filtered_by="name status metadata bootable availability_zone size",
    make=_make,
    extra_fields=_extra_fields,
)
