"""Simulated Cinder's volume actions: extend, retype, and set the read-only flag."""

from heatlite.simulator.api import Refusal, Request, checked, truth
from heatlite.simulator.state import CloudState, Document, change, step
from heatlite.simulator.volume.base import API, invalid_object
from heatlite.simulator.volume.types import of_type
from heatlite.simulator.volume.volumes import VOLUMES


def keep_busy(
    cloud: CloudState, volume: Document, status: str, seconds: float, **then: object
) -> None:
    """Give a volume a busy status for some seconds, after which it gets the fields `then`."""
    volume["status"] = status
    cloud.later(seconds, rest_volume, volume, **then)


@step
def rest_volume(cloud: CloudState, volume: Document, **fields: object) -> None:
    """End a volume's busy status: set the fields, and make it `in-use` or `available` again."""
    volume.update(fields, status="in-use" if volume["attachments"] else "available")


def _extend(cloud: CloudState, request: Request, volume: Document, given: Document) -> None:
    status, size = volume["status"], int(given["new_size"])
    if status != "available" and (status != "in-use" or request.minor < 42):
        wanted = "'{'status': 'available'}'"
        why = f"Volume {volume['id']} status must be {wanted} to extend, currently {status}."
        raise invalid_object("volume", why)
    if size <= volume["size"]:
        sizes = f"(current: {volume['size']}, extended: {size})"
        why = f"New size for extend must be greater than current size. {sizes}."
        raise invalid_object("input received", why)
    if reason := cloud.failure("volumes", "extend"):
        volume["status"] = "extending"
        outcome = VOLUMES.failed(cloud, volume, "error_extending", reason)
        cloud.later(cloud.timings.action, change, volume, **outcome)
    else:
        cloud.charge(volume, {"volumes": 1, "gigabytes": size})
        keep_busy(cloud, volume, "extending", cloud.timings.action, size=size)


def _retype(cloud: CloudState, request: Request, volume: Document, given: Document) -> None:
    fields = of_type(cloud, given["new_type"])
    is_same = fields["volume_type_id"] == volume["volume_type_id"]
    if is_same or volume["status"] not in ("available", "in-use"):
        why = (
            "Retype needs volume to be in available or in-use state, and the type to be different."
        )
        raise invalid_object("volume", why)
    if fields["multiattach"] != volume["multiattach"] and volume["status"] != "available":
        why = "Invalid volume_type requested, multiattach cannot change unless the volume is available."
        raise invalid_object("input received", why)
    keep_busy(cloud, volume, "retyping", cloud.timings.action, **fields)


def _set_readonly(cloud: CloudState, request: Request, volume: Document, given: Document) -> None:
    if volume["status"] != "available":
        why = (
            f"must be available to update readonly flag, but current status is: {volume['status']}."
        )
        raise invalid_object("volume", f"Volume {volume['id']} status {why}")
    volume["readonly"] = truth(given["readonly"])


#: With the fields that each needs and takes: cinder/api/schemas/volume_actions.py.
_ACTIONS = {
    "os-extend": (_extend, "new_size", ""),
    "os-retype": (_retype, "new_type", "migration_policy"),
    "os-update_readonly_flag": (_set_readonly, "readonly", ""),
}


@API.route("POST", "/volumes/{volumes}/action", 202)
def _act(cloud: CloudState, request: Request, volume: Document) -> None:
    [name] = request.body
    if name not in _ACTIONS:
        raise Refusal(400, f"There is no such action: {name}")
    action, required, optional = _ACTIONS[name]
    action(cloud, request, volume, checked(request, name, required, optional))
