"""Changing a volume."""

from collections.abc import Callable

from heatlite.simulator.api import Refusal, Request, truth
from heatlite.simulator.volume.base import API, failed, unfit
from heatlite.simulator.volume.types import of_type
from heatlite.simulator.world import Document, World, change, step


def keep_busy(world: World, volume: Document, status: str, seconds: float, **then: object) -> None:
    volume["status"] = status
    world.later(seconds, rest_volume, volume, **then)


@step
def rest_volume(world: World, volume: Document, **fields: object) -> None:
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
        outcome = failed(world, volume, "error_extending", reason)
        world.later(world.timings.action, change, volume, **outcome)
    else:
        world.charge(volume, {"volumes": 1, "gigabytes": size})
        keep_busy(world, volume, "extending", world.timings.action, size=size)


def _retype(world: World, request: Request, volume: Document, given: Document) -> None:
    fields = of_type(world, given["new_type"])
    is_same = fields["volume_type_id"] == volume["volume_type_id"]
    if is_same or volume["status"] not in ("available", "in-use"):
        raise unfit(
            "volume",
            "Retype needs volume to be in available or in-use state, not be part of an active "
            "migration or a consistency group, requested type has to be different that the one "
            "from the volume, and for in-use volumes front-end qos specs cannot change.",
        )
    if fields["multiattach"] != volume["multiattach"] and volume["status"] != "available":
        why = "Invalid volume_type requested, multiattach cannot change unless the volume is available."
        raise unfit("input received", why)
    keep_busy(world, volume, "retyping", world.timings.action, **fields)


def _set_readonly(world: World, request: Request, volume: Document, given: Document) -> None:
    if volume["status"] != "available":
        raise unfit(
            "volume",
            f"Volume {volume['id']} status must be available to update readonly flag, "
            f"but current status is: {volume['status']}.",
        )
    volume["readonly"] = truth(given["readonly"])


_ACTIONS: dict[str, Callable[[World, Request, Document, Document], None]] = {
    "os-extend": _extend,
    "os-retype": _retype,
    "os-update_readonly_flag": _set_readonly,
}


@API.route("POST", "/volumes/{volumes}/action", 202)
def _act(world: World, request: Request, volume: Document) -> None:
    [(name, given)] = request.body.items()
    if name not in _ACTIONS:
        raise Refusal(400, f"There is no such action: {name}")
    _ACTIONS[name](world, request, volume, given)
