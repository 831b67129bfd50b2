"""Simulated Cinder's volume actions: extend, retype, and set the read-only flag."""

from heatlite.simulator.api import Refusal, Request, checked, truth
from heatlite.simulator.volume.base import API, unfit
from heatlite.simulator.volume.types import of_type
from heatlite.simulator.volume.volumes import VOLUMES
from heatlite.simulator.world import Document, World, change, step


def keep_busy(world: World, volume: Document, status: str, seconds: float, **then: object) -> None:
    """Give a volume a busy status for some seconds, after which it gets the fields `then`."""
    volume["status"] = status
    world.later(seconds, rest_volume, volume, **then)


@step
def rest_volume(world: World, volume: Document, **fields: object) -> None:
    """End a volume's busy status: set the fields, and make it `in-use` or `available` again."""
    volume.update(fields, status="in-use" if volume["attachments"] else "available")


def _extend(world: World, request: Request, volume: Document, given: Document) -> None:
    status, size = volume["status"], int(given["new_size"])
    if status != "available" and (status != "in-use" or request.minor < 42):
        wanted = "'{'status': 'available'}'"
        why = f"Volume {volume['id']} status must be {wanted} to extend, currently {status}."
        raise unfit("volume", why)
    if size <= volume["size"]:
        sizes = f"(current: {volume['size']}, extended: {size})"
        why = f"New size for extend must be greater than current size. {sizes}."
        raise unfit("input received", why)
    if reason := world.failure("volumes", "extend"):
        volume["status"] = "extending"
        outcome = VOLUMES.failed(world, volume, "error_extending", reason)
        world.later(world.timings.action, change, volume, **outcome)
    else:
        world.charge(volume, {"volumes": 1, "gigabytes": size})
        keep_busy(world, volume, "extending", world.timings.action, size=size)


def _retype(world: World, request: Request, volume: Document, given: Document) -> None:
    fields = of_type(world, given["new_type"])
    is_same = fields["volume_type_id"] == volume["volume_type_id"]
    if is_same or volume["status"] not in ("available", "in-use"):
        why = (
            "Retype needs volume to be in available or in-use state, and the type to be different."
        )
        raise unfit("volume", why)
    if fields["multiattach"] != volume["multiattach"] and volume["status"] != "available":
        why = "Invalid volume_type requested, multiattach cannot change unless the volume is available."
        raise unfit("input received", why)
    keep_busy(world, volume, "retyping", world.timings.action, **fields)


def _set_readonly(world: World, request: Request, volume: Document, given: Document) -> None:
    if volume["status"] != "available":
        why = (
            f"must be available to update readonly flag, but current status is: {volume['status']}."
        )
        raise unfit("volume", f"Volume {volume['id']} status {why}")
    volume["readonly"] = truth(given["readonly"])


#: With the fields that each needs and takes: cinder/api/schemas/volume_actions.py.
_ACTIONS = {
    "os-extend": (_extend, "new_size", ""),
    "os-retype": (_retype, "new_type", "migration_policy"),
    "os-update_readonly_flag": (_set_readonly, "readonly", ""),
}


@API.route("POST", "/volumes/{volumes}/action", 202)
def _act(world: World, request: Request, volume: Document) -> None:
    [name] = request.body
    if name not in _ACTIONS:
        raise Refusal(400, f"There is no such action: {name}")
    action, required, optional = _ACTIONS[name]
    action(world, request, volume, checked(request, name, required, optional))
