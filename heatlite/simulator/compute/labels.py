"""The metadata and tags of servers in simulated Nova."""

from typing import Any

from heatlite.simulator import api
from heatlite.simulator.api import Refusal, Reply, Request, invalid, metadata, no_route, text
from heatlite.simulator.compute.base import API, require
from heatlite.simulator.state import CloudState, Document

_SETTLED = "active paused suspended stopped"
_TAGS = "/servers/{servers}/tags"


def valid_metadata(given: Any) -> dict[str, str]:
    if len(items := metadata(given)) > 128:
        raise Refusal(403, "Maximum number of metadata items exceeds 128")
    return items


def valid_tags(given: Any) -> list[str]:
    if not isinstance(given, list) or len(given) > 50:
        raise invalid("tags", given, f"{given!r} is not a list of at most 50 tags")
    for index, tag in enumerate(given):
        if {",", "/"} & set(text(index, tag, 1, 60)):
            raise invalid(index, tag, f"{tag!r} does not match '^[^,/]*$'")
    return sorted(set(given))


def _check_metadata(server: Document) -> None:
    require(server, "update metadata", _SETTLED)
    valid_metadata(server["metadata"])


api.declare_metadata(API, "/servers/{servers}", 204, _check_metadata)


def _check_tags(request: Request, server: Document) -> None:
    if request.minor < 26:
        raise no_route()
    if request.method != "GET":
        require(server, "update tags", _SETTLED, idle=False)


@API.route("GET PUT DELETE", _TAGS)
def _tags(cloud: CloudState, request: Request, server: Document) -> Document | Reply:
    _check_tags(request, server)
    if request.method == "DELETE":
        server["tags"] = []
        return Reply(204)
    if request.method == "PUT":
        server["tags"] = valid_tags(api.checked(request, None, "tags")["tags"])
    return {"tags": server["tags"]}


@API.route("PUT DELETE", _TAGS + "/{tag}")
def _tag(cloud: CloudState, request: Request, server: Document, tag: str) -> Reply:
    _check_tags(request, server)
    tags, adds = set(server["tags"]), request.method == "PUT"
    if not adds and tag not in tags:
        raise Refusal(404, f"Instance {server['id']} has no tag '{tag}'")
    server["tags"] = valid_tags(list(tags | {tag} if adds else tags - {tag}))
    return Reply(204 if tag in tags else 201)
