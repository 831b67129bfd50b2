"""Simulated Nova's server actions, such as suspend, resize and rebuild, and its consoles."""

import functools
from collections.abc import Callable
from typing import Any

from heatlite.simulator.api import Refusal, Reply, Request, checked, no_route, since, text
from heatlite.simulator.compute import boot, servers
from heatlite.simulator.compute.base import API, broken, require, usage
from heatlite.simulator.compute.labels import valid_metadata
from heatlite.simulator.image import add_image
from heatlite.simulator.network.ports import PORTS, ports_of
from heatlite.simulator.network.security import GROUPS
from heatlite.simulator.state import CloudState, Document, change, public
from heatlite.simulator.volume.copies import SNAPSHOTS, add_snapshot

Action = Callable[[CloudState, Request, Document], Reply | None]
#: The states in which an action may start, the task state meanwhile, and the status at the end.
_TRANSITIONS = {
    "suspend": ("active", "suspending", "SUSPENDED"),
    "resume": ("suspended", "resuming", "ACTIVE"),
    "pause": ("active", "pausing", "PAUSED"),
    "unpause": ("paused", "unpausing", "ACTIVE"),
    "os-stop": ("active error", "powering-off", "SHUTOFF"),
    "os-start": ("stopped", "powering-on", "ACTIVE"),
    "unshelve": ("shelved shelved_offloaded", "unshelving", "ACTIVE"),
    "unrescue": ("rescued", "unrescuing", "ACTIVE"),
    "reboot": ("active stopped paused suspended error", "rebooting", "ACTIVE"),
    "restore": ("soft-delete", "restoring", "ACTIVE"),
}


def _work(cloud: CloudState, server: Document, task: str, seconds: float, /, **then: Any) -> None:
    server["task_state"] = task
    cloud.later(seconds, change, server, **{"task_state": None, **then})


def _transition(name: str, cloud: CloudState, request: Request, server: Document) -> None:
    states, task, status = _TRANSITIONS[name]
    require(server, name.removeprefix("os-"), states)
    if name == "restore":
        cloud.cancel(server)
    _work(cloud, server, task, cloud.timings.action, status=status)


def _resize(cloud: CloudState, request: Request, server: Document) -> None:
    given = checked(request, "resize", "flavorRef", "OS-DCF:diskConfig")
    require(server, "resize", "active stopped")
    flavor = API.need(cloud, "flavors", str(given["flavorRef"]), 400)
    if flavor["id"] == server["flavor"]["id"]:
        raise Refusal(400, "When resizing, instances must change flavor!")
    before = {"status": server["status"], "flavor": server["flavor"]}
    after: Document = {
        "status": "VERIFY_RESIZE",
        "flavor": public(flavor),
        "_before_resize": before,
    }
    if cloud.failure("servers", "resize"):
        after = before
    cloud.charge(server, usage(after["flavor"]))
    lag = cloud.timings.status_lag
    cloud.later(lag, change, server, status="RESIZE")
    _work(cloud, server, "resize_prep", lag + cloud.timings.resize, **after)


def _end_resize(server: Document, action: str) -> Document:
    """Check that a resize awaits confirmation, and return the status and flavor from before it."""
    require(server, action, "resized")
    # Nova shows no task state while it confirms, and refuses to confirm again.
    if "_before_resize" not in server:
        raise Refusal(400, "Instance has not been resized.")
    return dict(server.pop("_before_resize"))


def _confirm_resize(cloud: CloudState, request: Request, server: Document) -> Reply:
    before = _end_resize(server, "confirmResize")
    cloud.later(cloud.timings.action, change, server, status=before["status"])
    return Reply(204)


def _revert_resize(cloud: CloudState, request: Request, server: Document) -> None:
    before = _end_resize(server, "revertResize")
    cloud.charge(server, usage(before["flavor"]))
    server["status"] = "REVERT_RESIZE"
    _work(cloud, server, "resize_reverting", cloud.timings.action, **before)


def _rebuild(cloud: CloudState, request: Request, server: Document) -> Reply:
    optional = "name adminPass metadata preserve_ephemeral OS-DCF:diskConfig accessIPv4 accessIPv6"
    versioned = {
        "personality": range(57),
        "description": since(19),
        "key_name": since(54),
        "user_data": since(57),
        "trusted_image_certificates": since(63),
        "hostname": since(90),
    }
    given = checked(request, "rebuild", "imageRef", optional, versioned)
    require(server, "rebuild", "active stopped error")
    if not server["launched_at"]:
        raise Refusal(409, f"Instance {server['id']} is not ready")
    image = boot.bootable_image(
        cloud, given["imageRef"], server["flavor"], "Cannot find image for rebuild"
    )
    if server["image"]:
        server["image"] = image
    elif request.minor < 93 and image["id"] != _root_volumes_image(cloud, server):
        raise Refusal(400, "Unable to rebuild with a different image for a volume-backed server.")
    server.update({key: value for key, value in given.items() if key in server})
    valid_metadata(server["metadata"])
    boot.valid_user_data(server["user_data"])
    boot.valid_key_name(cloud, given.get("key_name"))
    server["admin_pass"] = given.get("adminPass") or server["admin_pass"]
    outcome = {"status": "SHUTOFF" if server["status"] == "SHUTOFF" else "ACTIVE"}
    if failure := cloud.failure("servers", "rebuild"):
        outcome = broken(cloud, failure)
    server["status"] = "REBUILD"
    _work(cloud, server, "rebuilding", cloud.timings.boot, **outcome)
    shown = servers.view(cloud, request, server) | {"adminPass": server["admin_pass"]}
    return Reply(202, {"server": shown})


def _root_volumes_image(cloud: CloudState, server: Document) -> str | None:
    root = cloud["volumes", server["volumes_attached"][0]["id"]]
    return root.get("volume_image_metadata", {}).get("image_id")


def _change_password(cloud: CloudState, request: Request, server: Document) -> None:
    given = checked(request, "changePassword", "adminPass")
    require(server, "changePassword", "active")
    server["admin_pass"] = text("adminPass", given["adminPass"])


def _create_image(cloud: CloudState, request: Request, server: Document) -> Reply:
    given = checked(request, "createImage", "name", "metadata")
    require(server, "createImage", "active stopped paused suspended")
    facts = {"status": "queued", "visibility": "private", "owner": cloud.project_id}
    origin = {"image_type": "snapshot", "instance_uuid": server["id"]}
    properties = valid_metadata(given.get("metadata") or {})
    image = add_image(cloud, text("name", given["name"], 1), **facts, **origin)
    image.update({key: value for key, value in properties.items() if key not in image})
    for volume in () if server["image"] else server["volumes_attached"]:
        given = {"name": f"snapshot for {image['name']}"}
        SNAPSHOTS.begin(cloud, add_snapshot(cloud, cloud["volumes", volume["id"]], given), "create")
    cloud.later(cloud.timings.volume, change, image, status="active")
    _work(cloud, server, "image_uploading", cloud.timings.volume)
    if request.minor >= 45:
        return Reply(202, {"image_id": image["id"]})
    return Reply(202, None, {"Location": f"{request.root}/image/v2/images/{image['id']}"})


def _group(cloud: CloudState, request: Request) -> Document:
    [given] = request.body.values()
    if (group := boot.security_group(cloud, given["name"])) is None:
        message = f"Security group {given['name']} is not found for project {cloud.project_id}"
        raise Refusal(404, message)
    return group


def _add_group(cloud: CloudState, request: Request, server: Document) -> None:
    group = _group(cloud, request)
    for port in ports_of(cloud, server):
        PORTS.update(cloud, port, security_groups=[*port["security_groups"], group["id"]])


def _remove_group(cloud: CloudState, request: Request, server: Document) -> None:
    group = _group(cloud, request)
    ports = [p for p in ports_of(cloud, server) if group["id"] in p["security_groups"]]
    if not ports:
        message = f"Security group {group['name']} not associated with the instance {server['id']}"
        raise Refusal(404, message)
    for port in ports:
        kept = [other for other in port["security_groups"] if other != group["id"]]
        PORTS.update(cloud, port, security_groups=kept)


def _console(server: Document, sort: str) -> Document:
    if sort != "novnc":
        raise Refusal(400, f"Unavailable console type {sort}.")
    if not server["launched_at"]:
        raise Refusal(409, f"Instance {server['id']} is not ready")
    return {"type": sort, "url": f"http://console.invalid/vnc_auto.html?token={server['id']}"}


def _old_console(cloud: CloudState, request: Request, server: Document) -> Reply:
    if request.minor >= 6:
        raise no_route()
    [given] = request.body.values()
    return Reply(200, {"console": _console(server, given["type"])})


_ACTIONS: dict[str, Action] = {
    **{name: functools.partial(_transition, name) for name in _TRANSITIONS},
    **{f"os-get{sort}Console": _old_console for sort in ("VNC", "SPICE", "Serial")},
    "resize": _resize,
    "confirmResize": _confirm_resize,
    "revertResize": _revert_resize,
    "rebuild": _rebuild,
    "changePassword": _change_password,
    "createImage": _create_image,
    "addSecurityGroup": _add_group,
    "removeSecurityGroup": _remove_group,
    "lock": lambda cloud, request, server: server.update(locked=True),
    "unlock": lambda cloud, request, server: server.update(locked=False),
    "forceDelete": lambda cloud, request, server: servers.start_deleting(cloud, server),
}


@API.route("POST", "/servers/{servers}/action", 202)
def _act(cloud: CloudState, request: Request, server: Document) -> Reply | None:
    [name] = request.body
    if name not in _ACTIONS:
        raise Refusal(400, f"There is no such action: {name}")
    return _ACTIONS[name](cloud, request, server)


@API.route("POST", "/servers/{servers}/remote-consoles")
def _remote_console(cloud: CloudState, request: Request, server: Document) -> Document:
    given = checked(request, "remote_console", "protocol type")
    return {"remote_console": given | _console(server, given["type"])}


@API.route("GET", "/servers/{servers}/os-security-groups")
def _groups(cloud: CloudState, request: Request, server: Document) -> Document:
    ids = [one for port in ports_of(cloud, server) for one in port["security_groups"]]
    groups = [GROUPS.plain(cloud["security_groups", one]) for one in ids]
    shown = ("id", "name", "description", "tenant_id")
    return {"security_groups": [{key: group[key] for key in shown} for group in groups]}
