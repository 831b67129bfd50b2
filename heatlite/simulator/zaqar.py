"""Simulated Zaqar. It stores queues, subscriptions and messages, but expires and forwards none."""

import hashlib
import json
import uuid
from typing import Any
from urllib.parse import urlencode

from heatlite.simulator.api import Api, Refusal, Reply, Request, checked
from heatlite.simulator.state import CloudState, Document, public, timestamp

API = Api(
    "message",
    "zaqar",
    "messaging",
    "v2",
    {"queues": "Queue {} does not exist", "subscriptions": "Subscription {} does not exist"},
    lambda refusal: {"title": refusal.name, "description": refusal.message},
    versioned_endpoint=False,
    catalogued_as="messaging",
)
_DEFAULTS = {"_default_message_ttl": 3600, "_max_messages_post_size": 262144}
_SUBSCRIPTIONS = "/queues/{name}/subscriptions"
_MESSAGES = "/queues/{name}/messages"
CloudState.private.add("queues")


def add_queue(cloud: CloudState, name: str, **fields: Any) -> Document:
    usual = {"id": name, "name": name, "metadata": {}}
    return cloud.get("queues", name) or cloud.add("queues", usual | fields)


def _page(request: Request, key: str, items: list[Document]) -> Document:
    """Return a page of ten items. Every page but an empty one has a link to the next."""
    if "client-id" not in request.headers:
        raise Refusal(400, 'The "Client-Id" header is required.')
    later = [one for one in items if one["id"] > (request.parameter("marker") or "")]
    shown = sorted(later, key=lambda one: one["id"])[:10]
    given = {x: value for x in ("name", "detailed", "echo") if (value := request.parameter(x))}
    links = [
        {"rel": "next", "href": f"/v2{request.path}?{urlencode(given | {'marker': last['id']})}"}
        for last in shown[-1:]
    ]
    return {key: shown, "links": links}


@API.route("GET", "/queues")
def _queues(cloud: CloudState, request: Request) -> Document:
    found = [x for x in cloud.scan("queues") if (request.parameter("name") or "") in x["name"]]
    shown = [public(x) | {"metadata": _DEFAULTS | x["metadata"]} for x in found if cloud.shows(x)]
    return _page(request, "queues", shown)


@API.route("PUT", "/queues/{name}")
def _create(cloud: CloudState, request: Request, name: str) -> Reply:
    status = 204 if cloud.get("queues", name) else 201
    add_queue(cloud, name, metadata=request.body or {})
    return Reply(status)


@API.route("PATCH", "/queues/{queues}")
def _patch(cloud: CloudState, request: Request, queue: Document) -> Document:
    for one in request.body:
        key = one["path"].removeprefix("/metadata/").replace("~1", "/").replace("~0", "~")
        if one["op"] != "remove":
            queue["metadata"][key] = one["value"]
        elif key not in _DEFAULTS | queue["metadata"]:
            raise Refusal(409, f"Can't remove non-existent object {key}.")
        else:
            queue["metadata"].pop(key, None)
    return _DEFAULTS | queue["metadata"]


@API.route("DELETE", "/queues/{name}", 204)
def _delete(cloud: CloudState, request: Request, name: str) -> None:
    for one in filter(None, [cloud.get("queues", name)]):
        cloud.remove(one)


@API.route("POST", _MESSAGES, 201)
def _post(cloud: CloudState, request: Request, name: str) -> Document:
    kept, ids = add_queue(cloud, name).setdefault("_messages", []), []
    for message in checked(request, None, "messages", "")["messages"]:
        ids.append(f"{len(kept):024x}")
        kept.append({"ttl": 3600, **message, "id": ids[-1], "by": request.headers["client-id"]})
    return {"resources": [f"/v2{request.path}/{one}" for one in ids]}


@API.route("GET", _MESSAGES)
def _messages(cloud: CloudState, request: Request, name: str) -> Document:
    """List a queue's messages. A client sees its own messages only with `echo`."""
    queue, own = cloud.get("queues", name), request.headers.get("client-id")
    kept = queue.get("_messages", []) if queue and cloud.shows(queue) else []
    shown = [one for one in kept if one["by"] != own or request.parameter("echo") == "true"]
    return _page(request, "messages", [{x: one[x] for x in ("id", "ttl", "body")} for one in shown])


@API.route("POST", "/queues/{name}/share")
def _share(cloud: CloudState, request: Request, name: str) -> Document:
    given = checked(request, None, "", "paths methods expires")
    signed = {
        "paths": sorted(f"/v2/queues/{name}/{x}" for x in given.get("paths") or ["messages"]),
        "methods": sorted(given.get("methods") or ["GET"]),
        "project": cloud.project_id,
        "expires": given.get("expires") or timestamp(cloud.now + 86400, ""),
    }
    return signed | {"signature": hashlib.sha256(json.dumps(signed).encode()).hexdigest()}


@API.route("GET", _SUBSCRIPTIONS)
def _subscriptions(cloud: CloudState, request: Request, name: str) -> Document:
    found = cloud.where("subscriptions", "source", name)
    return _page(request, "subscriptions", [public(one) for one in found])


def _duplicate(cloud: CloudState, name: str, given: Document) -> Document | None:
    others = cloud.where("subscriptions", "source", name)
    return next((x for x in others if x["subscriber"] == given.get("subscriber")), None)


@API.route("POST", _SUBSCRIPTIONS, 201)
def _subscribe(cloud: CloudState, request: Request, name: str) -> Document:
    given: Document = {
        "ttl": 3600,
        "options": {},
        **checked(request, None, "subscriber", "ttl options"),
    }
    add_queue(cloud, name)
    if given["subscriber"].startswith("trust+"):
        given["options"] |= {"trust_id": uuid.uuid4().hex}
    made = _duplicate(cloud, name, given) or cloud.add("subscriptions", given | {"source": name})
    return {"subscription_id": made["id"]}


@API.route("GET", _SUBSCRIPTIONS + "/{subscriptions}")
def _show(cloud: CloudState, request: Request, name: str, subscription: Document) -> Document:
    return public(subscription)


@API.route("PATCH", _SUBSCRIPTIONS + "/{subscriptions}", 204)
def _update(cloud: CloudState, request: Request, name: str, subscription: Document) -> None:
    given = checked(request, None, "", "subscriber ttl options")
    if _duplicate(cloud, name, given):
        raise Refusal(409, "Such subscription already exists.")
    subscription.update(given)


@API.route("DELETE", _SUBSCRIPTIONS + "/{subscriptions}", 204)
def _unsubscribe(cloud: CloudState, request: Request, name: str, subscription: Document) -> None:
    cloud.remove(subscription)
