"""Glance. Images hold no data."""

import html
from http import HTTPStatus
from typing import Any

from heatlite.simulator.api import Api, Refusal, Request
from heatlite.simulator.world import Document, World, public, timestamp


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


def add_image(world: World, name: str, **fields: Any) -> Document:
    defaults = {
        "name": name,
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
    return world.add("images", defaults | fields)


@API.route("GET", "/images")
def _list(world: World, request: Request) -> Document:
    def wanted(image: Document) -> bool:
        return all(
            image[key] in (asked[3:].split(",") if asked.startswith("in:") else [asked])
            for key in ("id", "name", "status", "visibility", "owner", "disk_format")
            if (asked := request.parameter(key))
        )

    page = API.page(world, request, "images", _view, wanted, newest_first=True)
    for link in page.pop("images_links", ()):
        page["next"] = "/v2" + link["href"].removeprefix(API.url(request))
    return {**page, "first": "/v2/images", "schema": "/v2/schemas/images"}


@API.route("GET", "/images/{images}")
def _show(world: World, request: Request, image: Document) -> Document:
    return _view(image)


@API.route("DELETE", "/images/{images}", 204)
def _delete(world: World, request: Request, image: Document) -> None:
    if image["owner"] != world.project_id or image["protected"]:
        raise Refusal(403, "You are not authorized to complete delete_image action.")
    world.remove(image)


def _view(image: Document) -> Document:
    return public(image) | {
        "created_at": timestamp(image["_created"]),
        "updated_at": timestamp(image.get("_updated", image["_created"])),
        "self": f"/v2/images/{image['id']}",
        "file": f"/v2/images/{image['id']}/file",
        "schema": "/v2/schemas/image",
    }
