"""Lists, shows, updates and deletes servers in simulated Nova.

The `_Servers(...)` call below declares the object's fields and REST routes.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from heatlite.simulator.api import Request, since, text
from heatlite.simulator.collection import REQUIRED, UNSET
from heatlite.simulator.compute import interfaces, volumes
from heatlite.simulator.compute.base import API, ZONE, Nova, broken, require_unlocked, vm_state
from heatlite.simulator.network.ports import ports_of
from heatlite.simulator.state import CloudState, Document, change, step, timestamp, updated, vanish

_AS_STORED = ("id", "name", "status", "metadata", "addresses", "key_name", "config_drive")
_POWER_STATES = {"building": 0, "error": 0, "paused": 3, "stopped": 4, "suspended": 7}
_DELETED_ARE_LISTED_FOR = 3600
#: Whether a server's tags pass a filter's tags.
_TAG_FILTERS: dict[str, Callable[[set[str], set[str]], bool]] = {
    "tags": lambda held, asked: asked <= held,
    "tags-any": lambda held, asked: bool(asked & held),
    "not-tags": lambda held, asked: not asked <= held,
    "not-tags-any": lambda held, asked: not asked & held,
}


def view(cloud: CloudState, request: Request, server: Document) -> Document:
    """Return a server as Nova shows it at the request's microversion."""
    state, minor = vm_state(server), request.minor
    shown = {key: server[key] for key in (*_AS_STORED, "accessIPv4", "accessIPv6")} | {
        "links": API.links(request, "servers", server["id"]),
        "flavor": _flavor(request, server["flavor"]),
        "image": server["image"],
        "tenant_id": cloud.project_id,
        "user_id": cloud.user_id,
        "hostId": "simulated" if server["launched_at"] else "",
        "created": timestamp(server["_created"]),
        "updated": timestamp(updated(server)),
        "OS-DCF:diskConfig": server["disk_config"],
        "OS-EXT-AZ:availability_zone": ZONE,
        "OS-EXT-STS:vm_state": state,
        "OS-EXT-STS:task_state": server["task_state"],
        "OS-EXT-STS:power_state": _POWER_STATES.get(state, 1),
        "OS-SRV-USG:launched_at": server["launched_at"],
        "OS-SRV-USG:terminated_at": None,
        "os-extended-volumes:volumes_attached": [
            one if minor >= 3 else {"id": one["id"]} for one in server["volumes_attached"]
        ],
    }
    if state in ("active", "building", "resized"):
        shown["progress"] = 0
    if server["security_groups"]:
        shown["security_groups"] = server["security_groups"]
    if state in ("error", "deleted") and "fault" in server:
        shown["fault"] = server["fault"]
    newer: tuple[tuple[int, str, object], ...] = (
        (9, "locked", server["locked"]),
        (19, "description", server["description"]),
        (26, "tags", server["tags"]),
        (63, "trusted_image_certificates", None),
        (71, "server_groups", []),
        (73, "locked_reason", None),
        (90, "OS-EXT-SRV-ATTR:hostname", server["hostname"] or server["name"].lower()[:63]),
        (96, "pinned_availability_zone", server["availability_zone"]),
        (100, "scheduler_hints", server["scheduler_hints"]),
    )
    return shown | {key: value for first, key, value in newer if minor >= first}


def _flavor(request: Request, flavor: Document) -> Document:
    if request.minor < 47:
        return {"id": flavor["id"], "links": API.links(request, "flavors", flavor["id"])[1:]}
    sizes = {key: flavor[key] for key in ("vcpus", "ram", "disk", "swap", "extra_specs")}
    return sizes | {
        "ephemeral": flavor["OS-FLV-EXT-DATA:ephemeral"],
        "original_name": flavor["name"],
    }


@API.route("GET", "/servers(/detail)?")
def _list(cloud: CloudState, request: Request) -> Document:
    """List the servers. As in Nova, filters that ordinary users may not use are ignored."""
    name = re.compile(request.parameter("name") or "")
    status = (request.parameter("status") or "").upper()
    changed_since = request.parameter("changes-since")
    moment = datetime.fromisoformat(changed_since or "1970-01-01")
    earliest = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    tag_tests = [
        (test, set(asked.split(",")))
        for key, test in _TAG_FILTERS.items()
        if request.minor >= 26 and (asked := request.parameter(key))
    ]

    def wanted(server: Document) -> bool:
        return bool(
            name.search(server["name"])
            and status in ("", server["status"])
            and (server["status"] != "SOFT_DELETED" or changed_since)
            and updated(server) >= earliest
            and all(test(set(server["tags"]), asked) for test, asked in tag_tests)
        )

    def shown(server: Document) -> Document:
        if request.path.endswith("/detail"):
            return view(cloud, request, server)
        links = API.links(request, "servers", server["id"])
        return {"id": server["id"], "name": server["name"], "links": links}

    kinds = ["servers", "deleted_servers"] if changed_since else ["servers"]
    holding = (request.parameter("tags") or "").split(",")[-1] if tag_tests else ""
    return API.page(
        cloud, request, "servers", shown, wanted, kinds=kinds, newest_first=True, holding=holding
    )


class _Servers(Nova):
    """Nova's servers, for their fields and their show and update routes."""

    def view(self, cloud: CloudState, request: Request, document: Document) -> Document:
        return view(cloud, request, document)


_OLD_MAPPING = """virtual_name volume_id snapshot_id volume_size device_name delete_on_termination
    no_device connection_info"""
#: `create` and `update`, with their versions, in nova/api/openstack/compute/schemas/servers.py.
SERVERS = _Servers(
    "servers",
    "Instance",
    routes="show put",
    private=True,
    fields={
        "name": REQUIRED,
        ("accessIPv4", "accessIPv6"): "",
        ("description", "hostname"): None,
        "OS-DCF:diskConfig": UNSET,
    },
    create_only={
        "flavorRef": REQUIRED,
        ("availability_zone", "key_name", "user_data"): None,
        ("tags", "personality", "security_groups", "block_device_mapping"): [],
        (
            "imageRef",
            "adminPass",
            "metadata",
            "networks",
            "config_drive",
            "block_device_mapping_v2",
        ): UNSET,
        ("min_count", "max_count", "return_reservation_id", "trusted_image_certificates"): UNSET,
    },
    aliases={"OS-DCF:diskConfig": "disk_config"},
    nested={
        "networks": "uuid port fixed_ip tag",
        "security_groups": "name",
        "personality": "path contents",
        "block_device_mapping": _OLD_MAPPING,
        "block_device_mapping_v2": f"""{_OLD_MAPPING} source_type uuid image_id destination_type
            guest_format device_type disk_bus boot_index tag volume_type""",
    },
    versions={
        "personality": range(57),
        "description": since(19),
        "networks.tag": {*range(32, 37), *since(42)},
        "block_device_mapping_v2.tag": {32, *since(42)},
        "tags": since(52),
        "trusted_image_certificates": since(63),
        "block_device_mapping_v2.volume_type": since(67),
        "hostname": since(90),
    },
    beside="os:scheduler_hints OS-SCH-HNT:scheduler_hints",
    validate=lambda cloud, server, before: text("name", server["name"], 1),
)


@API.route("DELETE", "/servers/{servers}", 204)
def _delete(cloud: CloudState, request: Request, server: Document) -> None:
    if not (cloud.knobs.soft_delete and server["launched_at"]):
        start_deleting(cloud, server)
    elif server["status"] != "SOFT_DELETED" and server["task_state"] != "deleting":
        require_unlocked(server)
        cloud.cancel(server)
        server["task_state"] = "soft-deleting"
        cloud.later(cloud.timings.delete, change, server, status="SOFT_DELETED", task_state=None)
        cloud.later(cloud.timings.delete + cloud.knobs.soft_delete, destroy_server, server)


def start_deleting(cloud: CloudState, server: Document) -> None:
    require_unlocked(server)
    if server["task_state"] == "deleting":
        return
    cloud.cancel(server)
    server["task_state"] = "deleting"
    if failure := cloud.failure("servers", "delete"):
        cloud.later(cloud.timings.delete, change, server, **broken(cloud, failure))
    else:
        cloud.later(cloud.timings.delete, destroy_server, server)


@step
def destroy_server(cloud: CloudState, server: Document) -> None:
    for port in ports_of(cloud, server):
        interfaces.unplug(cloud, port, server["id"])
    volumes.release_volumes(cloud, server)
    server.update(status="DELETED", task_state=None, tags=[], addresses={}, user_data=None)
    cloud.remove(server, remembered_as="deleted_servers")
    cloud.later(_DELETED_ARE_LISTED_FOR, vanish, server)


@API.route("GET", "/servers/{servers}/ips")
def _addresses(cloud: CloudState, request: Request, server: Document) -> Document:
    return {"addresses": server["addresses"]}
