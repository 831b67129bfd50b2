"""Turns a server's block device properties into Nova's `block_device_mapping_v2`.

There are three forms: Heat's `block_device_mapping`, its `block_device_mapping_v2`, and AWS's
`BlockDeviceMappings`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from heatlite.plugin import InvalidValue, Resource, Schema, find_id, is_set, prop
from heatlite.plugin.collections import Images, Snapshots, Volumes, VolumeTypes

Device = dict[str, Any]
_NOT_BOOTABLE = -1
_SOURCES = {"volume": Volumes, "snapshot": Snapshots, "image": Images}
_AS_GIVEN = ["device_name", "device_type", "disk_bus", "boot_index", "delete_on_termination"]
_AS_GIVEN += ["volume_size", "volume_type"]
_ROOT_DEVICES = ("vda", "/dev/vda")
_DELETE = "Delete the volume with the server. By default it stays, even one that is made for it."
NOT_IN_NOVA = "Nova has no counterpart"


class BlockDevice(Schema):
    """An entry of `block_device_mapping`. `device` returns it in Nova's form."""

    device_name: str = prop("Device in the server. The server boots from vda.")
    volume_id: str | None = prop("Volume to use.", default=None, refers=Volumes)
    snapshot_id: str | None = prop("Snapshot to copy to a volume.", default=None, refers=Snapshots)
    volume_size: int | None = prop("Size of the new volume in GiB.", default=None)
    delete_on_termination: bool | None = prop(_DELETE, default=None)

    def device(self) -> Device:
        source, uuid = _one_source(volume=self.volume_id, snapshot=self.snapshot_id)
        place = _named(self.device_name, self.volume_size)
        return _volume(source, uuid, self.delete_on_termination) | place


class BlockDeviceV2(Schema):
    """An entry of `block_device_mapping_v2`. `device` returns it in Nova's form."""

    volume_id: str | None = prop("Volume to use.", default=None, refers=Volumes)
    snapshot_id: str | None = prop("Snapshot to copy to a volume.", default=None, refers=Snapshots)
    image: str | None = prop(
        "Image to make a volume from.", default=None, refers=Images, lifetime_dependency=False
    )
    image_id: str | None = prop(
        "Image to make a volume from.",
        default=None,
        refers=Images,
        lifetime_dependency=False,
        deprecated="use image",
    )
    swap_size: int | None = prop("Size of a swap disk in MiB.", default=None)
    ephemeral_size: int | None = prop("Size of an ephemeral disk in GiB.", default=None, min=1)
    ephemeral_format: str | None = prop(
        "File system of an ephemeral disk.",
        default=None,
        choices=("ext2", "ext3", "ext4", "xfs", "ntfs"),
    )
    volume_size: int | None = prop("Size of the new volume in GiB.", default=None)
    volume_type: str | None = prop("Type of the new volume.", default=None, refers=VolumeTypes)
    boot_index: int | None = prop(
        "Place in the boot order, from 0; -1 for none. A server without an image boots from its "
        "first volume by default.",
        default=None,
    )
    device_name: str | None = prop("Device in the server.", default=None)
    device_type: str | None = prop("Kind of device.", default=None, choices=("cdrom", "disk"))
    disk_bus: str | None = prop(
        "Bus of the device.",
        default=None,
        choices=("ide", "lame_bus", "sata", "scsi", "usb", "virtio"),
    )
    delete_on_termination: bool | None = prop(_DELETE, default=None)

    def device(self) -> Device:
        source, uuid = _one_source(
            volume=self.volume_id,
            snapshot=self.snapshot_id,
            image=self.image or self.image_id,
            swap=self.swap_size,
            ephemeral=self.ephemeral_size or self.ephemeral_format,
        )
        given = _without_unset({name: getattr(self, name) for name in _AS_GIVEN})
        if source in _SOURCES:
            return _volume(source, uuid, self.delete_on_termination) | given
        local = {
            "source_type": "blank",
            "destination_type": "local",
            "delete_on_termination": True,
            "boot_index": _NOT_BOOTABLE,
            "guest_format": "swap" if source == "swap" else self.ephemeral_format,
            "volume_size": self.swap_size or self.ephemeral_size,
        }
        # As under Heat, what the template gives wins, and it is for Nova to refuse it.
        return _without_unset(local) | given


class Ebs(Schema):
    """The volume to make for an entry of `BlockDeviceMappings`."""

    snapshot: str | None = prop(
        "Snapshot to make the volume from.", name="SnapshotId", default=None, refers=Snapshots
    )
    size: str | None = prop("Size in GiB.", name="VolumeSize", default=None, pattern="[0-9]+")
    delete: bool = prop(
        "Delete the volume with the instance.", name="DeleteOnTermination", default=True
    )
    iops: float | None = prop("Operations per second.", name="Iops", unsupported=NOT_IN_NOVA)
    volume_type: str | None = prop("EBS volume type.", name="VolumeType", unsupported=NOT_IN_NOVA)


class EbsMapping(Schema):
    """An entry of `BlockDeviceMappings`. `device` returns it in Nova's form."""

    device_name: str = prop("Device in the instance. It boots from vda.", name="DeviceName")
    ebs: Ebs | None = prop("The volume to make.", name="Ebs", default=None)
    no_device: dict[str, Any] | None = prop(
        "Leaves out a device of the image.", name="NoDevice", unsupported=NOT_IN_NOVA
    )
    virtual_name: str | None = prop(
        "Name of an instance store.", name="VirtualName", unsupported=NOT_IN_NOVA
    )

    def device(self) -> Device:
        if not (self.ebs and (self.ebs.snapshot or self.ebs.size)):
            raise InvalidValue("a block device needs an Ebs with a SnapshotId or a VolumeSize")
        source = "snapshot" if self.ebs.snapshot else "blank"
        place = _named(self.device_name, int(self.ebs.size) if self.ebs.size else None)
        return _volume(source, self.ebs.snapshot, self.ebs.delete) | place


def devices(
    name: str, mappings: Sequence[BlockDevice | BlockDeviceV2 | EbsMapping] | None, has_image: bool
) -> list[Device]:
    """Return the devices of the property `name`, each with a boot index. Raises `InvalidValue`."""
    found = []
    for index, mapping in enumerate(mappings or ()):
        try:
            found.append(mapping.device())
        except InvalidValue as error:
            raise InvalidValue(str(error), name, index) from None
    can_boot = has_image or any(map(is_root_volume, found))
    for device in found:
        if "boot_index" not in device:
            device["boot_index"] = _NOT_BOOTABLE if can_boot else 0
            can_boot = True
    if sum(map(is_root_volume, found)) > 1:
        raise InvalidValue("only one block device can be the first to boot from", name)
    return found


def is_root_volume(device: Device) -> bool:
    """Whether the server boots from this device, and it is a volume."""
    return device.get("boot_index") == 0 and device["destination_type"] == "volume"


def existing_volumes(found: Iterable[Device]) -> dict[str, Device]:
    """The devices that are volumes made elsewhere, by the names that the template gives them."""
    return {device["uuid"]: device for device in found if device["source_type"] == "volume"}


def with_ids(server: Resource, device: Device) -> Device:
    """Return the device with the id of its source in place of a name."""
    kind = _SOURCES.get(device["source_type"])
    return {**device, "uuid": find_id(server, kind, device["uuid"])} if kind else device


def _one_source(**sources: Any) -> tuple[str, Any]:
    given = [(source, value) for source, value in sources.items() if is_set(value)]
    if len(given) != 1:
        raise InvalidValue(f"a block device needs exactly one source of: {', '.join(sources)}")
    return given[0]


def _volume(source: str, uuid: str | None, delete: bool | None) -> Device:
    kind = {"source_type": source, "destination_type": "volume", "uuid": uuid}
    return _without_unset({**kind, "delete_on_termination": bool(delete)})


def _named(device_name: str, size: int | None) -> Device:
    """Return the fields of a volume with that device name. The server boots from vda."""
    index = 0 if device_name in _ROOT_DEVICES else _NOT_BOOTABLE
    return _without_unset({"device_name": device_name, "volume_size": size, "boot_index": index})


def _without_unset(device: Device) -> Device:
    return {key: value for key, value in device.items() if value not in (None, "")}
