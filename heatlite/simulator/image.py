"""Glance. Images hold no data."""

import html
from http import HTTPStatus
from typing import Any

from heatlite.simulator.api import Api, Refusal, Request
from heatlite.simulator.world import Document, World, public, timestamp, updated

_NOT_FILTERS = ("limit", "marker", "sort", "sort_key", "sort_dir", "tag", "member_status")


def _error(refusal: Refusal) -> str:
    title = f"{refusal.status} {HTTPStatus(refusal.status).phrase}"
    return f"<html><body><h1>{title}</h1>{html.escape(refusal.message)}</body></html>"


API = Api(
    "image",
    "glance",
    "image",
    "v2",
    {"images": "No image found with ID {}"},
    _error,
    versioned_endpoint=False,
    discovery=(300, "v2.15"),
)
_DEFAULTS: Document = {
    "name": None,
    "status": "active",
    "visibility": "public",
    "owner": None,
    "disk_format": "raw",
    "container_format": "bare",
    "size": 65536,
    "virtual_size": 65536,
    "checksum": None,
    "min_ram": 0,
    "min_disk": 0,
    "protected": False,
    "os_hidden": False,
    "os_hash_algo": None,
    "os_hash_value": None,
    "tags": [],
}


def add_image(world: World, name: str, **fields: Any) -> Document:
    return world.add("images", {**_DEFAULTS, "name": name, **fields})


@API.route("GET", "/images")
def _list(world: World, request: Request) -> Document:
    filters = {key: _accepted(key, asked[-1]) for key, asked in request.query.items()}
    filters = {key: values for key, values in filters.items() if key not in _NOT_FILTERS}

    def wanted(image: Document) -> bool:
        tags = set(request.query.get("tag", ()))
        return tags <= set(image["tags"]) and all(
            str(image.get(k)) in v for k, v in filters.items()
        )

    page = API.page(world, request, "images", _view, wanted, newest_first=True)
    for link in page.pop("images_links", ()):
        page["next"] = "/v2" + link["href"].removeprefix(API.url(request))
    return {**page, "first": "/v2/images", "schema": "/v2/schemas/images"}


def _accepted(key: str, asked: str) -> list[str]:
    if key in ("os_hidden", "protected"):
        return [asked.title()]
    if key not in ("id", "name", "status", "disk_format", "container_format") or ":" not in asked:
        return [asked]
    operator, _, value = asked.partition(":")
    if operator not in ("eq", "in"):
        raise Refusal(400, "Unable to filter by unknown operator.")
    return value.split(",") if operator == "in" else [value]


@API.route("GET", "/images/{images}")
def _show(world: World, request: Request, image: Document) -> Document:
    return _view(image)


@API.route("PATCH", "/images/{images}")
def _update(world: World, request: Request, image: Document) -> Document:
    if image["owner"] != world.project_id:
        raise Refusal(403, "You are not authorized to complete modify_image action.")
    for change in request.body:
        key = change["path"].removeprefix("/").replace("~1", "/").replace("~0", "~")
        if key in ("id", "status", "size", "owner") or key.startswith("_"):
            raise Refusal(403, f"Attribute '{key}' is read-only.")
        if change["op"] != "add" and key not in image:
            raise Refusal(409, f"Property {key} does not exist.")
        if change["op"] != "remove":
            image[key] = change["value"]
        elif key in _DEFAULTS:
            raise Refusal(403, f"Property {key} may not be removed.")
        else:
            del image[key]
    return _view(image)


@API.route("DELETE", "/images/{images}", 204)
def _delete(world: World, request: Request, image: Document) -> None:
    if image["owner"] != world.project_id or image["protected"]:
        raise Refusal(403, "You are not authorized to complete delete_image action.")
    world.remove(image)


def _view(image: Document) -> Document:
    return public(image) | {
        "created_at": timestamp(image["_created"]),
        "updated_at": timestamp(updated(image)),
        "self": f"/v2/images/{image['id']}",
        "file": f"/v2/images/{image['id']}/file",
        "schema": "/v2/schemas/image",
    }
