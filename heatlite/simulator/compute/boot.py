"""Creates a server in simulated Nova, with its ports and its block devices."""

import base64
import secrets
from typing import Any

from heatlite.simulator.api import Refusal, Request, invalid, strict, text, truth
from heatlite.simulator.compute import interfaces, volumes
from heatlite.simulator.compute.base import API, ZONE, broken, usage
from heatlite.simulator.compute.groups import valid_hints
from heatlite.simulator.compute.labels import valid_metadata, valid_tags
from heatlite.simulator.compute.servers import SERVERS
from heatlite.simulator.network.ports import ports_of, show_on_server
from heatlite.simulator.state import (
    CloudState,
    Document,
    OverQuota,
    change,
    public,
    step,
    timestamp,
)
from heatlite.simulator.volume import base as cinder
from heatlite.simulator.volume.volumes import add_volume

_AS_GIVEN = "description hostname personality availability_zone accessIPv4 accessIPv6"
_SOURCE_FIELDS = {"image": "imageRef", "snapshot": "snapshot_id", "blank": None}


def valid_user_data(given: Any) -> str | None:
    if given is not None:
        try:
            base64.b64decode(text("user_data", given, 0, 65535))
        except ValueError:
            raise invalid("user_data", given, f"{given!r} is not a 'base64'") from None
    return given


def valid_key_name(cloud: CloudState, name: str | None) -> str | None:
    if name is not None and not cloud.get("keypairs", name):
        raise Refusal(400, "Invalid key_name provided.")
    return name


def bootable_image(
    cloud: CloudState,
    image_id: str,
    flavor: Document,
    missing: str = "Can not find requested image",
) -> Document:
    image = cloud.get("images", image_id)
    if image is None:
        raise Refusal(400, missing)
    if image["status"] != "active":
        raise Refusal(400, f"Image {image_id} is not active.")
    if image["min_ram"] > flavor["ram"]:
        raise Refusal(400, "Flavor's memory is too small for requested image.")
    return {"id": image_id}


def security_group(cloud: CloudState, name_or_id: str) -> Document | None:
    named = cloud.where("security_groups", "name", name_or_id)
    if len(named) > 1:
        message = f"Multiple security groups found matching '{name_or_id}'."
        raise Refusal(409, f"{message} Use an ID to be more specific.")
    return named[0] if named else cloud.get("security_groups", name_or_id)


@API.route("POST", "/(servers|os-volumes_boot)", 202)
def _create(cloud: CloudState, request: Request) -> Document:
    given = SERVERS.given(request, True)
    strict("server", given, "networks" if request.minor >= 37 else "", None)
    if int(given.get("max_count", 1)) != 1:
        raise Refusal(400, "The simulator creates one server for each request.")
    mappings = _mappings(given)
    is_volume_backed = any(map(_is_root, mappings))
    if not given.get("imageRef") and not is_volume_backed:
        raise Refusal(400, "Missing imageRef attribute")
    flavor = public(API.need(cloud, "flavors", str(given["flavorRef"]), 400))
    hints = request.body.get("os:scheduler_hints") or request.body.get("OS-SCH-HNT:scheduler_hints")
    fields = _fields(cloud, given, hints or {}) | {
        "flavor": flavor,
        "image": "" if is_volume_backed else bootable_image(cloud, given["imageRef"], flavor),
    }
    server = cloud.add("servers", fields, usage(flavor))
    group_ids = [_group_id(cloud, group["name"]) for group in given.get("security_groups", ())]
    for requested in _networks(cloud, request, given.get("networks")):
        interfaces.plug(cloud, server, requested, list(dict.fromkeys(group_ids)) or None)
    failure = cloud.failure("servers", "create")
    if _found_no_host(failure):
        # It is the host that would have made the new volumes.
        mappings = [one for one in mappings if one["source_type"] == "volume"]
    failure = _map_volumes(cloud, request, server, mappings) or failure
    cloud.later(cloud.timings.boot / 3, change, server, task_state="spawning")
    cloud.later(cloud.timings.boot, finish_booting, server, failure=failure)
    return {
        "server": {
            "id": server["id"],
            "links": API.links(request, "servers", server["id"]),
            "OS-DCF:diskConfig": server["disk_config"],
            "security_groups": given.get("security_groups") or [{"name": "default"}],
            "adminPass": server["admin_pass"],
        }
    }


@step
def finish_booting(cloud: CloudState, server: Document, failure: str | None) -> None:
    """End a server's build: make it ACTIVE, or put it in ERROR with `failure` as its fault."""
    if failure:
        server.update(broken(cloud, failure))
        for port in ports_of(cloud, server):
            interfaces.unplug(cloud, port, server["id"])
        if not _found_no_host(failure):
            volumes.release_volumes(cloud, server)
        return
    server.update(status="ACTIVE", task_state=None, launched_at=timestamp(cloud.now, ".000000"))
    show_on_server(cloud, server["id"], 0)
    for attachment in volumes.attachments_of(cloud, server):
        volumes.finish_attaching(cloud, attachment)


def _found_no_host(failure: str | None) -> bool:
    """Whether a build failed in the scheduler. Its volumes then stay reserved until the server is
    deleted, whereas a host that aborts a build releases them at once."""
    return (failure or "").startswith("No valid host")


def add_server(cloud: CloudState, name: str, **fields: Any) -> Document:
    """Add a server that is already running.

    Its name is also its id, since templates refer to a server by id.
    """
    flavor, image = next(iter(cloud.scan("flavors"))), next(iter(cloud.scan("images")))
    made_of = {"id": name, "flavor": public(flavor), "image": {"id": image["id"]}}
    server = cloud.add("servers", _fields(cloud, {"name": name}, {}) | made_of | fields)
    finish_booting(cloud, server, None)
    return server


def _fields(cloud: CloudState, given: Document, hints: Document) -> Document:
    if given.get("availability_zone", ZONE) != ZONE:
        raise Refusal(400, "The requested availability zone is not available")
    return {key: given.get(key, SERVERS.defaults[key]) for key in _AS_GIVEN.split()} | {
        "name": text("name", given["name"], 1),
        "status": "BUILD",
        "task_state": "scheduling",
        "metadata": valid_metadata(given.get("metadata", {})),
        "tags": valid_tags(given.get("tags", [])),
        "key_name": valid_key_name(cloud, given.get("key_name")),
        "user_data": valid_user_data(given.get("user_data")),
        "admin_pass": given.get("adminPass") or secrets.token_urlsafe(9),
        "config_drive": "True" if truth(given.get("config_drive")) else "",
        "disk_config": given.get("disk_config", "MANUAL"),
        "scheduler_hints": valid_hints(cloud, hints),
        "block_device_mapping": given.get("block_device_mapping_v2", []),
        "addresses": {},
        "security_groups": [],
        "root_device": "/dev/sda",
        "volumes_attached": [],
        "locked": False,
        "launched_at": None,
    }


def _group_id(cloud: CloudState, name: str) -> str:
    if (group := security_group(cloud, name)) is None:
        raise Refusal(400, f"Unable to find security_group with name or id '{name}'")
    return str(group["id"])


def _networks(cloud: CloudState, request: Request, given: Any) -> list[Document]:
    if isinstance(given, str) and (request.minor < 37 or given not in ("auto", "none")):
        raise invalid("networks", given, f"{given!r} is not of type 'array'")
    if given == "none":
        return []
    return interfaces.automatic_network(cloud) if given == "auto" or not given else list(given)


def _mappings(given: Document) -> list[Document]:
    """The mappings that lead to volumes, in the newer form. The root comes first."""
    old, new = given.get("block_device_mapping", []), given.get("block_device_mapping_v2", [])
    if old and new:
        raise Refusal(400, "Using different block_device_mapping syntaxes is not allowed.")
    converted = [
        {
            **mapping,
            "source_type": "snapshot" if mapping.get("snapshot_id") else "volume",
            "destination_type": "volume",
            "uuid": mapping.get("snapshot_id") or mapping["volume_id"],
            "boot_index": 0 if mapping["device_name"].endswith("da") else -1,
        }
        for mapping in old
    ]
    mappings = [one for one in (*new, *converted) if one.get("destination_type") == "volume"]
    if any(map(_is_root, mappings)) and sum(map(_is_root, (*new, *converted))) > 1:
        raise Refusal(400, "Block Device Mapping is Invalid: Boot sequence is not valid.")
    return sorted(mappings, key=lambda one: (not _is_root(one), not one.get("device_name")))


def _is_root(mapping: Document) -> bool:
    return str(mapping.get("boot_index")) == "0"


def _map_volumes(
    cloud: CloudState, request: Request, server: Document, mappings: list[Document]
) -> str | None:
    """Reserve a new server's volumes, creating those that the mappings ask for.

    Returns the fault with which the build will fail if a volume is over quota, or else None.
    """
    for mapping in mappings:
        if mapping["source_type"] == "volume":
            volume = cinder.API.need(cloud, "volumes", mapping["uuid"], 400)
            volumes.check_attachable(cloud, request, server, volume)
            if _is_root(mapping) and volume["bootable"] != "true":
                raise Refusal(400, f"Block Device {volume['id']} is not bootable.")
        else:
            try:
                volume = _new_volume(cloud, mapping)
            except OverQuota as excess:
                return f"Build of instance {server['id']} aborted: {cinder.over_quota(excess)}"
        if _is_root(mapping) and mapping.get("device_name"):
            server["root_device"] = volumes.device_path(mapping["device_name"])
        volumes.reserve(cloud, server, volume, mapping, _is_root(mapping))
    return None


def _new_volume(cloud: CloudState, mapping: Document) -> Document:
    wanted = {
        "name": "",
        "description": "",
        "size": mapping.get("volume_size"),
        "volume_type": mapping.get("volume_type"),
    }
    if mapping["source_type"] == "image" and not wanted["size"]:
        message = "Images with destination_type 'volume' need to have a non-zero size specified"
        raise Refusal(400, message)
    if field := _SOURCE_FIELDS[mapping["source_type"]]:
        wanted[field] = mapping["uuid"]
    try:
        return add_volume(cloud, wanted)
    except Refusal as refusal:
        raise Refusal(400, refusal.message) from None
