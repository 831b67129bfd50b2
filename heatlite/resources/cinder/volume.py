"""The resource types for a Cinder volume: OS::Cinder::Volume and AWS::EC2::Volume."""

import contextlib
import functools
import json
from collections.abc import Iterable
from typing import Any

from heatlite.plugin import (
    CloudError,
    Difference,
    Found,
    Impact,
    InvalidValue,
    Inventory,
    Marker,
    NotFound,
    Ref,
    Schema,
    field_attribute,
    find_id,
    is_known,
    prop,
)
from heatlite.plugin.collections import Backups, Images, Servers, Snapshots, Volumes, VolumeTypes
from heatlite.resources.cinder.base import BaseVolume
from heatlite.resources.cinder.discovery import boot_devices, chosen_zone
from heatlite.resources.cinder.tasks import holders, settled
from heatlite.resources.key_value import KeyValue
from heatlite.scheduler import Task

_SOURCES = ("image", "imageRef", "snapshot_id", "source_volid", "backup_id")
_SOURCES_WITH_A_SIZE = {"snapshot_id", "source_volid", "backup_id"}
_LABELS = {"name", "description", "metadata"}
#: The properties whose update may detach the volume or overwrite it. Both show in its metadata.
_DISTURBING = ("size", "volume_type", "read_only", "backup_id")
#: By attribute: all the properties whose update can alter it.
_ALTERED_BY: dict[str, tuple[str, ...]] = {
    "display_name": ("name",),
    "display_description": ("description",),
    "size": ("size",),
    "bootable": ("backup_id",),
    "encrypted": ("volume_type", "backup_id"),
    **dict.fromkeys(("volume_type", "multiattach", "availability_zone"), ("volume_type",)),
    **dict.fromkeys(("metadata", "metadata_values"), ("metadata", *_DISTURBING)),
    **dict.fromkeys(("status", "attachments", "attachments_list"), _DISTURBING),
    **dict.fromkeys(("created_at", "snapshot_id", "source_volid"), ()),
}
#: Declares where the data comes from. Only a snapshot may have to last as long as the volume.
_source = functools.partial(prop, default=None, lifetime_dependency=False)
#: Declare attributes that only an update changes. Heat gives most of them as text.
_field = functools.partial(field_attribute, volatile=False)
_text = functools.partial(_field, convert=str)


class CinderVolume(BaseVolume):
    """A block storage volume: empty, or made from an image, a snapshot, a backup or another volume.

    A larger `size` extends the volume: while it is attached if Cinder has API 3.42, and otherwise
    with a detach. A smaller size is refused. A new `backup_id` restores that backup over the data,
    and keeps the name and the metadata.

    An update keeps the metadata that others added. `drift` reports it, and also a volume that was
    made read-only or has grown. `apply --repair` asks before it removes metadata, and never shrinks
    a volume.

    After a failed action, a volume is replaced only if it is gone, `deleting` or in `error`, or if
    its create never completed and it is in `error_restoring` or `error_deleting`. In any other
    status it may hold data, and is kept. An update waits for a status such as `maintenance` to
    pass. It fails on one that needs a person, such as `error_extending`, and after five minutes on
    one that heatlite does not know.

    A volume that is in use or has snapshots fails to delete, and the error names them.
    """

    attributes_altered_by = _ALTERED_BY
    discoverable = True

    class Properties(Schema):
        size: int | None = prop(
            "Size in GiB, by default that of its source. It can grow, but never shrink.",
            default=None,
            min=1,
            update=True,
        )
        name: str | None = prop("Name shown in the cloud.", default=None, update=True)
        description: str | None = prop(
            "Text shown in the cloud.", default=None, update=True, blank=None
        )
        metadata: dict[str, Any] = prop("Keys and values.", default={}, update=True, shared=True)
        availability_zone: str | None = prop("The zone to create it in.", default=None)
        volume_type: str | None = prop(
            "Name or id of its type.", default=None, refers=VolumeTypes, update=True
        )
        read_only: bool | None = prop(
            "Whether servers may only read it. A change detaches it for a moment.",
            default=None,
            update=True,
            blank=False,
        )
        image: str | None = _source(
            "Name or id of an image to fill it with.", refers=Images, field="imageRef"
        )
        image_ref: str | None = _source(
            "Id of an image.",
            refers=Images,
            name="imageRef",
            constraint=False,
            deprecated="use image",
        )
        snapshot_id: str | None = prop("A snapshot to copy.", default=None, refers=Snapshots)
        source_volid: str | None = _source("Id of a volume to copy.", refers=Volumes)
        backup_id: str | None = _source(
            "A backup to restore. A new value overwrites the data.",
            refers=Backups,
            field=None,
            update=True,
        )
        scheduler_hints: dict[str, Any] | None = prop("Hints on where to place it.", default=None)
        multiattach: bool = prop(
            "Insist that several servers can attach it at once.",
            default=False,
            field=None,
            deprecated="use a volume_type that allows it",
        )

    def validate(self) -> None:
        values = self.props.as_dict()
        given = [name for name in _SOURCES if values.get(name) not in (None, "")]
        # On an update, a backup overwrites whatever the volume was made from.
        sources = [name for name in given if name != "backup_id" and is_known(values[name])]
        if len(sources) > 1:
            raise InvalidValue(f"give only one of {' and '.join(sources)}", sources[1])
        if self.props.size is None and not _SOURCES_WITH_A_SIZE.intersection(given):
            raise InvalidValue("give a size, or one of snapshot_id, source_volid and backup_id")
        _refuse_marker_keys(self.props.metadata, "metadata")

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        old_size, new_size = self.props.size, after.size
        if is_known(new_size) and old_size and new_size and new_size < old_size:
            raise InvalidValue(_cannot_shrink(old_size, new_size), "size", kind="grown")
        if "backup_id" in changed and self.would_restore(after.backup_id):
            return Impact.ERASES
        detaches = "read_only" in changed or (
            "size" in changed and not self.cloud.storage.extends_online
        )
        volume = detaches and self.physical_id and self.objects.get(self.physical_id)
        return Impact.INTERRUPTS if volume and holders(volume) else Impact.NONE

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        if name in ("name", "description") and sent:
            # Cinder strips both: `clean_name_and_description` in cinder/api/openstack/wsgi.py.
            return sent.strip() == (actual or "").strip()
        if name == "volume_type":
            # Cinder shows the type's name.
            return actual in (sent, self.cloud.storage.types.find(sent)["name"])
        return super().agrees(name, sent, actual)

    def drift(self) -> dict[str, Any]:
        drift = super().drift()
        if "size" in drift and drift["size"] > self.props.size:
            drift["size"] = Difference(drift["size"], obstacle="a volume cannot shrink")
        return drift

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the volume's properties, without defaults and without sources that are gone."""
        super().describe_for_discovery(found, inventory)
        volume, values = self.record(), found.properties
        if not chosen_zone(inventory, "block-storage", volume["availability_zone"]):
            values.pop("availability_zone", None)
        if volume["volume_type"] == self.cloud.remembered(
            "default volume type", self._default_type
        ):
            values.pop("volume_type", None)
        # A volume outlives what it was copied from.
        for name, kind in (("snapshot_id", Snapshots), ("source_volid", Volumes)):
            if name in values and values[name] not in inventory.own(kind):
                del values[name]
        image = volume.get("volume_image_metadata", {}).get("image_id")
        if image and values.keys().isdisjoint(_SOURCES):
            values["image"] = image
        for server in filter(None, map(inventory.own(Servers).get, holders(volume))):
            is_device = any(x["volume_id"] == volume["id"] for x in boot_devices(server, inventory))
            if is_device or not found.name:
                found.goes_with = [Ref(Servers, server["id"])]

    def _default_type(self) -> str | None:
        with contextlib.suppress(NotFound):
            return str(self.cloud.storage.types.default()["name"])
        return None

    def handle_create(self) -> Task:
        yield from super().handle_create()
        if self.props.multiattach and not (volume := self.record()).get("multiattach"):
            raise CloudError(
                f"multiattach needs a volume_type that allows it: {volume['volume_type']} does not"
            )
        if self.props.read_only:
            yield from self.reattaching(self.set_read_only(True))

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        volume, size = (yield from settled(self.cloud, self.physical_id)), self.props.size
        if "size" in changed and size and size < volume["size"]:
            if size != before.size:
                raise CloudError(_cannot_shrink(volume["size"], size))
            self.host.report(f"stays at {volume['size']} GiB, because a volume cannot shrink")
        if "volume_type" in changed and not before.volume_type and not self.recall("first_type"):
            self.remember("first_type", volume["volume_type"])
        yield from self.reattaching(self._change(before, changed))

    def _change(self, before: Any, changed: set[str]) -> Task:
        props, types = self.props, self.cloud.storage.types
        if "volume_type" in changed:
            wanted = props.volume_type or self.recall("first_type") or types.default()["id"]
            yield from self.retype(types.find(find_id(self, types, wanted)))
        if "size" in changed and props.size:
            yield from self.extend(props.size)
        yield from self.restore_backup() if "backup_id" in changed else self.put_labels_back()
        yield from self.put(self.changed_fields(before, changed & _LABELS))
        if "read_only" in changed:
            yield from self.set_read_only(bool(props.read_only))

    availability_zone = _text("availability_zone", "string", "The zone that it is in.")
    size = _text("size", "string", "Its size in GiB.")
    volume_type = _text("volume_type", "string", "The name of its type.")
    snapshot_id = _text("snapshot_id", "string", "The snapshot that it was made from, or `None`.")
    source_volid = _text("source_volid", "string", "The volume that it was made from, or `None`.")
    status = _text("status", "string", "Its status, such as `available`.", volatile=True)
    created_at = _text("created_at", "string", "When it was made.")
    bootable = _text("bootable", "string", "`true` if a server can boot from it.")
    encrypted = _text("encrypted", "string", "`True` if it is encrypted.")
    multiattach = _text("multiattach", "boolean", "`True` if several servers can attach it.")
    attachments = _text(
        "attachments", "string", "As text.", volatile=True, deprecated="use attachments_list"
    )
    attachments_list = field_attribute(
        "attachments_list", "list", "Each with a `server_id` and a `device`.", "attachments"
    )
    display_name = _field("display_name", "string", "Its name.", "name")
    display_description = _field("display_description", "string", "Its description.", "description")
    metadata = _field("metadata", "string", "Its metadata, as JSON.", convert=json.dumps)
    metadata_values = _field("metadata_values", "map", "Its metadata.", "metadata")


class Volume(BaseVolume):
    """A block storage volume, described as in CloudFormation.

    None of its properties can be changed, and a repair does not change it either. It is deleted
    like an `OS::Cinder::Volume`.
    """

    class Properties(Schema):
        availability_zone: str = prop(
            "The zone to create it in.",
            name="AvailabilityZone",
            field="availability_zone",
            immutable=True,
        )
        size: int | None = prop(
            "Size in GiB.", name="Size", field=None, default=None, min=1, immutable=True
        )
        backup_id: str | None = _source(
            "A Cinder backup to restore.",
            refers=Backups,
            name="SnapshotId",
            field=None,
            immutable=True,
        )
        tags: list[KeyValue] | None = prop(
            "Its metadata.", name="Tags", field="metadata", default=None, immutable=True
        )

    def validate(self) -> None:
        if self.props.size is None and self.props.backup_id in (None, ""):
            raise InvalidValue("give a Size or a SnapshotId")
        _refuse_marker_keys((tag.key for tag in self.props.tags or ()), "Tags")

    def field_value(self, name: str, value: Any) -> Any:
        if name == "Tags":
            return {tag["Key"]: tag["Value"] for tag in value or ()}
        return super().field_value(name, value)

    def drift(self) -> dict[str, Any]:
        drift, volume, why = super().drift(), self.actual_fields(), "the property is immutable"
        if self.props.size not in (None, volume["size"]):
            drift["Size"] = Difference(volume["size"], obstacle=why)
        if self.field_value("Tags", self.props.given().get("Tags")) != volume["metadata"]:
            tags = [{"Key": key, "Value": value} for key, value in volume["metadata"].items()]
            drift["Tags"] = Difference(tags, obstacle=why)
        return drift


def _cannot_shrink(old: int, new: int) -> str:
    return f"a volume cannot shrink: it has {old} GiB, so size cannot be {new}"


def _refuse_marker_keys(keys: Iterable[Any], name: str) -> None:
    for key in keys:
        if isinstance(key, str) and Marker.owns(key):
            raise InvalidValue(f"the key {key!r} is reserved for heatlite's own marker", name)
