"""Simulated Glance. Images hold no data, and an import fetches nothing.

The `_Glance(...)` call below declares the object's fields and REST routes.
"""

import html
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from heatlite.simulator.api import JSON_SCHEMA, Api, Refusal, Request
from heatlite.simulator.collection import UNSET, Collection, Filters
from heatlite.simulator.state import CloudState, Document, step

_SIZE = 65536
#: `RequestDeserializer._check_allowed` and `create` in glance/api/v2/images.py.
_READ_ONLY = "Attribute '{name}' is read-only."
_IMPORT_LOCK = "os_glance_import_task"


def _error(refusal: Refusal) -> str:
    title = f"{refusal.status} {HTTPStatus(refusal.status).phrase}"
    return f"<html><body><h1>{title}</h1>{html.escape(refusal.message)}</body></html>"


API = Api(
    "image",
    "glance",
    "image",
    "v2",
    {},
    _error,
    wording=JSON_SCHEMA._replace(not_on_create=_READ_ONLY, misplaced_status=403),
    versioned_endpoint=False,
    discovery=(300, "v2.15"),
)


class _Glance(Collection):
    """Glance's images, with its own forms of paging and filtering."""

    api, owner, newest_first = API, "owner", True

    def index(self, cloud: CloudState, request: Request, *parents: Document) -> Document:
        page = super().index(cloud, request)
        for link in page.pop("images_links", ()):
            page["next"] = "/v2" + link["href"].removeprefix(API.url(request))
        return {**page, "first": "/v2/images", "schema": "/v2/schemas/images"}

    def filters(self, request: Request, asked: Filters) -> Filters:
        tags = {"tags": asked.pop("tag", [])}
        asked.pop("member_status", None)
        return tags | {key: _accepted(key, values[-1]) for key, values in asked.items()}


def _make(cloud: CloudState, request: Request, given: Document) -> Document:
    """Create an image. An unknown field is an image property, whose value must be text."""
    for key, value in given.items():
        if key not in IMAGES.table and not isinstance(value, str):
            raise Refusal(400, f"Provided object does not match schema 'image': {key}")
    if cloud.get("deleted_images", given.get("id", "")):
        raise Refusal(409, f"Image with identifier {given['id']} already exists!")
    return IMAGES.create(cloud, **given)


IMAGES = _Glance(
    "images",
    "image",
    key=None,
    routes="index post show",
    missing="No %s found with ID {}",
    fields={
        ("name", "owner"): None,
        "visibility": "shared",
        "disk_format": "raw",
        "container_format": "bare",
        ("min_ram", "min_disk"): 0,
        ("protected", "os_hidden"): False,
        "tags": [],
    },
    create_only={"id": UNSET},
    read_only={
        "status": "queued",
        ("size", "virtual_size", "checksum", "os_hash_algo", "os_hash_value"): None,
        ("created_at", "updated_at", "self", "file", "schema"): UNSET,
    },
    dates="Z",
    lenient=lambda request: True,
    make=_make,
    extra_fields=lambda cloud, request, image: {
        "self": f"/v2/images/{image['id']}",
        "file": f"/v2/images/{image['id']}/file",
        "schema": "/v2/schemas/image",
    },
)


def add_image(cloud: CloudState, name: str, **fields: Any) -> Document:
    """Add an image that is already active, as if its data had been uploaded."""
    ready = {"status": "active", "visibility": "public", "size": _SIZE, "virtual_size": _SIZE}
    return IMAGES.create(cloud, name=name, **ready | {"owner": None} | fields)


def _accepted(key: str, asked: str) -> list[str]:
    if key not in ("id", "name", "status", "disk_format", "container_format") or ":" not in asked:
        return [asked]
    operator, _, value = asked.partition(":")
    if operator not in ("eq", "in"):
        raise Refusal(400, "Unable to filter by unknown operator.")
    return value.split(",") if operator == "in" else [value]


@API.route("PATCH", "/images/{images}")
def _update(cloud: CloudState, request: Request, image: Document) -> Document:
    _require_own(cloud, image, "modify_image")
    for change in request.body:
        key = change["path"].removeprefix("/").replace("~1", "/").replace("~0", "~")
        if key.startswith("_") or (key in IMAGES.table and not IMAGES.table[key].on_update):
            raise Refusal(403, _READ_ONLY.format(name=key))
        if change["op"] != "add" and key not in image:
            raise Refusal(409, f"Property {key} does not exist.")
        if change["op"] != "remove":
            image[key] = change["value"]
        elif key in IMAGES.table:
            raise Refusal(403, f"Property {key} may not be removed.")
        else:
            del image[key]
    return IMAGES.show(cloud, request, image)


@API.route("DELETE", "/images/{images}", 204)
def _delete(cloud: CloudState, request: Request, image: Document) -> None:
    _require_own(cloud, image, "delete_image")
    if image["protected"]:
        raise Refusal(403, f"Image {image['id']} is protected and cannot be deleted.")
    cloud.remove(image, remembered_as="deleted_images")


@API.route("POST", "/images/{images}/import", 202)
def _import(cloud: CloudState, request: Request, image: Document) -> None:
    _require_own(cloud, image, "modify_image")
    if image["status"] != "queued" or _IMPORT_LOCK in image:
        raise Refusal(409, "Image needs to be in 'queued' state to use 'web-download' method")
    if urlsplit(uri := request.body["method"]["uri"]).scheme not in ("http", "https"):
        raise Refusal(400, f"URI for web-download does not pass filtering: {uri}")
    image.update({"status": "importing", _IMPORT_LOCK: image["id"]})
    cloud.later(cloud.timings.volume, finish_import, image, fault=cloud.failure("images", "create"))


@step
def finish_import(cloud: CloudState, image: Document, fault: str | None) -> None:
    del image[_IMPORT_LOCK]
    image.update({"status": "queued"} if fault else {"status": "active", "size": _SIZE})
    task = {"status": "failure" if fault else "success", "message": fault or ""}
    image.setdefault("_tasks", []).append(task)


@API.route("GET", "/images/{images}/tasks")
def _tasks(cloud: CloudState, request: Request, image: Document) -> Document:
    return {"tasks": image.get("_tasks", [])}


@API.route("POST", "/images/{images}/actions/(?P<action>deactivate|reactivate)", 204)
def _act(cloud: CloudState, request: Request, image: Document, action: str) -> None:
    _require_own(cloud, image, action)
    if image["status"] not in ("active", "deactivated"):
        raise Refusal(403, f"Not allowed to {action} image in status '{image['status']}'")
    image["status"] = "active" if action == "reactivate" else "deactivated"


@API.route("GET", "/images/{images}/members")
def _list_members(cloud: CloudState, request: Request, image: Document) -> Document:
    return {"members": [{"member_id": one, "status": "pending"} for one in _members(image)]}


@API.route("POST", "/images/{images}/members")
def _add_member(cloud: CloudState, request: Request, image: Document) -> Document:
    if (member := request.body["member"]) in _members(image):
        raise Refusal(409, f"The target member {member} is already associated with the image.")
    _members(image).append(member)
    return {"member_id": member, "status": "pending"}


@API.route("DELETE", "/images/{images}/members/{member}", 204)
def _remove_member(cloud: CloudState, request: Request, image: Document, member: str) -> None:
    if member not in _members(image):
        raise Refusal(404, f"{member} not found in the member list of the image {image['id']}.")
    _members(image).remove(member)


def _members(image: Document) -> Any:
    if image["visibility"] != "shared":
        raise Refusal(403, "Only shared images have members.")
    return image.setdefault("_members", [])


def _require_own(cloud: CloudState, image: Document, action: str) -> None:
    if image.get("_provided") and image["owner"] != cloud.project_id:
        raise Refusal(403, f"You are not authorized to complete {action} action.")
