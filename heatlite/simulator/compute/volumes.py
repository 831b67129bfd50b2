"""Attaches volumes to servers in simulated Nova, and detaches them.

Nova lists an attachment from the start, and Cinder only once it is complete.
"""

import itertools
import re
import string

from heatlite.simulator.api import Refusal, Request, checked, invalid, since, truth
from heatlite.simulator.compute.base import API, require
from heatlite.simulator.state import CloudState, Document, step, timestamp
from heatlite.simulator.volume.volumes import VOLUMES

_DEVICE = re.compile(r"(/dev/x?[a-z]?d?)([a-z]+)[0-9]*")
_PATH = "/servers/{servers}/os-volume_attachments"
_STATES = "active paused stopped resized soft-delete"


def attachments_of(cloud: CloudState, server: Document) -> list[Document]:
    return cloud.where("attachments", "server_id", server["id"])


def check_attachable(
    cloud: CloudState, request: Request, server: Document, volume: Document
) -> None:
    holders = [one["server_id"] for one in cloud.where("attachments", "volume_id", volume["id"])]
    if server["id"] in holders or (holders and not volume["multiattach"]):
        why = f"volume {volume['id']} is already attached to instances: {' '.join(holders)}"
        raise Refusal(400, f"Invalid volume: {why}")
    if volume["multiattach"] and request.minor < 60:
        message = "Multiattach volumes are only supported starting with compute API version 2.60."
        raise Refusal(400, message)
    shared = ("in-use", "reserved") if volume["multiattach"] else ()
    if volume["status"] not in ("available", *shared):
        why = f"must be available or downloading to reserve, but the current status is {volume['status']}"
        raise _from_cinder(f"Volume {volume['id']} status {why}")


def _from_cinder(why: str) -> Refusal:
    return Refusal(400, f"Invalid volume: Invalid input received: Invalid volume: {why}.")


def device_path(name: str) -> str:
    path = "/dev/" + name.removeprefix("/dev/")
    if not _DEVICE.fullmatch(path):
        raise Refusal(400, f"The supplied device path ({name}) is invalid.")
    return path


def _free_device(cloud: CloudState, server: Document, requested: str | None) -> str:
    """Return the device path for a new attachment, honouring the requested path `requested` if given.

    Every disk is on the root disk's bus, so only the letters at the end of `requested` count.
    """
    root = server["root_device"]
    bus = _DEVICE.sub(r"\1", root)
    taken = {root, *(one["device"] for one in attachments_of(cloud, server))}
    if requested:
        if (device := bus + _DEVICE.sub(r"\2", device_path(requested))) in taken:
            raise Refusal(409, f"The supplied device path ({device}) is in use.")
        return device
    names = (
        bus + "".join(letters)
        for length in itertools.count(1)
        for letters in itertools.product(string.ascii_lowercase, repeat=length)
    )
    return next(name for name in names if name not in taken)


def reserve(
    cloud: CloudState, server: Document, volume: Document, given: Document, is_root: bool = False
) -> Document:
    """Start to attach a volume to a server, and return the attachment.

    `given` is the request's attachment or block device mapping.
    """
    requested = given.get("device") or given.get("device_name")
    fields = {
        "server_id": server["id"],
        "volume_id": volume["id"],
        "device": server["root_device"] if is_root else _free_device(cloud, server, requested),
        "tag": given.get("tag"),
        "delete_on_termination": truth(given.get("delete_on_termination")),
    }
    server["volumes_attached"].append(
        {"id": volume["id"], "delete_on_termination": fields["delete_on_termination"]}
    )
    if volume["status"] != "creating":
        volume["status"] = "reserved"
    return cloud.add("attachments", fields)


@step
def connect_volume(cloud: CloudState, attachment: Document) -> None:
    if volume := cloud.get("volumes", attachment["volume_id"]):
        volume["status"] = "attaching"


@step
def finish_attaching(cloud: CloudState, attachment: Document) -> None:
    if volume := cloud.get("volumes", attachment["volume_id"]):
        volume["status"] = "in-use"
        volume["attachments"].append(
            {
                "id": volume["id"],
                "attachment_id": attachment["id"],
                "volume_id": volume["id"],
                "server_id": attachment["server_id"],
                "host_name": None,
                "device": attachment["device"],
                "attached_at": timestamp(cloud.now, ".000000"),
            }
        )


@step
def finish_detaching(cloud: CloudState, attachment: Document) -> None:
    cloud.remove(attachment)
    if server := cloud.get("servers", attachment["server_id"]):
        listed = server["volumes_attached"]
        listed[:] = [one for one in listed if one["id"] != attachment["volume_id"]]
    if volume := cloud.get("volumes", attachment["volume_id"]):
        listed = volume["attachments"]
        listed[:] = [one for one in listed if one["attachment_id"] != attachment["id"]]
        if volume["status"] in ("creating", "reserved", "attaching", "in-use", "detaching"):
            volume["status"] = "in-use" if listed else "available"


@step
def stay_attached(cloud: CloudState, attachment: Document) -> None:
    """End a detach that fails: the volume is in use again."""
    if volume := cloud.get("volumes", attachment["volume_id"]):
        volume["status"] = "in-use"


def release_volumes(cloud: CloudState, server: Document) -> None:
    """Detach all of a server's volumes, and delete those with `delete_on_termination`."""
    for attachment in attachments_of(cloud, server):
        finish_detaching(cloud, attachment)
        volume = cloud.get("volumes", attachment["volume_id"])
        if not volume or not attachment["delete_on_termination"]:
            continue
        if not volume["attachments"] and not cloud.where("snapshots", "volume_id", volume["id"]):
            VOLUMES.begin(cloud, volume, "delete")


def _view(request: Request, attachment: Document) -> Document:
    shown = {
        "serverId": attachment["server_id"],
        "volumeId": attachment["volume_id"],
        "device": attachment["device"],
    }
    for key, minor in (("tag", 70), ("delete_on_termination", 79)):
        if request.minor >= minor:
            shown[key] = attachment[key]
    if request.minor >= 89 and request.method == "GET":
        return shown | {"attachment_id": attachment["id"], "bdm_uuid": attachment["id"]}
    return shown | {"id": attachment["volume_id"]}


def _attachment(cloud: CloudState, server: Document, volume_id: str) -> Document:
    for attachment in attachments_of(cloud, server):
        if attachment["volume_id"] == volume_id:
            return attachment
    raise Refusal(404, f"Instance {server['id']} is not attached to volume {volume_id}")


@API.route("GET", _PATH)
def _list(cloud: CloudState, request: Request, server: Document) -> Document:
    return {"volumeAttachments": [_view(request, one) for one in attachments_of(cloud, server)]}


@API.route("GET", _PATH + "/{volume_id}")
def _show(cloud: CloudState, request: Request, server: Document, volume_id: str) -> Document:
    return {"volumeAttachment": _view(request, _attachment(cloud, server, volume_id))}


@API.route("POST", _PATH)
def _attach(cloud: CloudState, request: Request, server: Document) -> Document:
    versioned = {"tag": since(49), "delete_on_termination": since(79)}
    given = checked(request, "volumeAttachment", "volumeId", "device", versioned)
    if (device := given.get("device")) is not None and not _DEVICE.fullmatch(device):
        raise invalid("device", device, f"{device!r} does not match {_DEVICE.pattern!r}")
    require(server, "attach_volume", _STATES)
    volume = VOLUMES.api.need(cloud, "volumes", given["volumeId"])
    check_attachable(cloud, request, server, volume)
    attachment = reserve(cloud, server, volume, given)
    cloud.later(cloud.timings.attach / 2, connect_volume, attachment)
    outcome = finish_detaching if cloud.failure("volumes", "attach") else finish_attaching
    cloud.later(cloud.timings.attach, outcome, attachment)
    return {"volumeAttachment": _view(request, attachment)}


@API.route("PUT", _PATH + "/{volume_id}", 202)
def _update(cloud: CloudState, request: Request, server: Document, volume_id: str) -> None:
    given = checked(request, "volumeAttachment", "volumeId", None)
    if request.minor < 85 or given["volumeId"] != volume_id:
        raise Refusal(403, "Policy doesn't allow os-volumes-attachments:swap to be performed.")
    attachment = _attachment(cloud, server, volume_id)
    if "delete_on_termination" in given:
        for record in (
            attachment,
            *(v for v in server["volumes_attached"] if v["id"] == volume_id),
        ):
            record["delete_on_termination"] = truth(given["delete_on_termination"])


@API.route("DELETE", _PATH + "/{volume_id}", 202)
def _detach(cloud: CloudState, request: Request, server: Document, volume_id: str) -> None:
    volume = VOLUMES.api.need(cloud, "volumes", volume_id)
    attachment = _attachment(cloud, server, volume_id)
    if attachment["device"] == server["root_device"]:
        raise Refusal(400, "Cannot detach a root device volume")
    require(server, "detach_volume", _STATES)
    if volume["status"] != "in-use":
        raise _from_cinder("Unable to detach volume. Volume status must be 'in-use' to detach")
    volume["status"] = "detaching"
    outcome = stay_attached if cloud.failure("volumes", "detach") else finish_detaching
    cloud.later(cloud.timings.detach, outcome, attachment)
