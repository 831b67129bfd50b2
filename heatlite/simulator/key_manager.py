"""Simulated Barbican: secrets, containers, and orders, which produce fake keys.

Each `_Barbican(...)` call below declares one kind of object, with its fields and REST routes.
"""

import base64
import uuid
from http import HTTPStatus
from typing import Any

from heatlite.simulator.api import Api, Refusal, Reply, Request
from heatlite.simulator.collection import REQUIRED, UNSET, Collection, Filters
from heatlite.simulator.state import CloudState, Document, step

_BINARY = "application/octet-stream"


def _error(refusal: Refusal) -> Document:
    title = HTTPStatus(refusal.status).phrase
    return {"code": refusal.status, "title": title, "description": refusal.message}


API = Api("key-manager", "barbican", "key-manager", "v1", {}, _error, versioned_endpoint=False)


def _url(request: Request, plural: str, object_id: str) -> str:
    return f"{API.url(request)}/{plural}/{object_id}"


class _Barbican(Collection):
    """A collection of Barbican's. An object is known by its URL, which is all that a create returns."""

    api, owner = API, "project_id"
    common = {"read_only": {("creator_id", "project_id"): None, "status": "ACTIVE"}}

    def index(self, cloud: CloudState, request: Request, *parents: Document) -> Any:
        page = super().index(cloud, request)
        return page | {link["rel"]: link["href"] for link in page.pop(f"{self.plural}_links", ())}

    def filters(self, request: Request, asked: Filters) -> Filters:
        return {name: values for name, values in asked.items() if name == "name"}

    def post(self, cloud: CloudState, request: Request, *parents: Document) -> Document:
        key = f"{self.noun.lower()}_ref"
        return {key: super().post(cloud, request)[key]}

    def create(self, cloud: CloudState, /, **given: Any) -> Document:
        return super().create(cloud, creator_id=cloud.user_id, **given)

    def view(self, cloud: CloudState, request: Request, document: Document) -> Document:
        shown = super().view(cloud, request, document)
        del shown["project_id"]
        return shown | {f"{self.noun.lower()}_ref": _url(request, self.path[1:], shown.pop("id"))}


def _validate_secret(cloud: CloudState, secret: Document, before: Document) -> None:
    secret["name"] = (secret["name"] or secret["id"]).strip()
    kind = secret.pop("payload_content_type", None)
    encoding = secret.pop("payload_content_encoding", None)
    if "payload" not in secret:
        return
    text = secret.pop("payload").strip()
    if not (text and kind) or (kind == _BINARY) != bool(encoding):
        raise Refusal(400, "Provided object does not match schema 'Secret'")
    content = base64.b64decode(text) if encoding else text.encode()
    secret.update(_content=content.hex(), content_types={"default": kind})


def _validate_container(cloud: CloudState, container: Document, before: Document) -> None:
    for one in container["secret_refs"]:
        one["secret_ref"] = API.need(cloud, "secrets", one["secret_ref"].split("/")[-1])["id"]


def _members(cloud: CloudState, request: Request, container: Document) -> Document:
    left = (one for one in container["secret_refs"] if cloud.get("secrets", one["secret_ref"]))
    refs = [one | {"secret_ref": _url(request, "secrets", one["secret_ref"])} for one in left]
    return {"secret_refs": refs}


def _validate_order(cloud: CloudState, order: Document, before: Document) -> None:
    if order["type"] not in ("key", "asymmetric"):
        raise Refusal(400, f"Feature not implemented for '{order['type']}' order type")
    if not (order["meta"].get("algorithm") and order["meta"].get("bit_length")):
        raise Refusal(400, "'algorithm' and 'bit_length' are required fields")
    order["status"] = "PENDING"
    cloud.later(cloud.timings.action, fill_order, order)


@step
def fill_order(cloud: CloudState, order: Document) -> None:
    """Complete an order by creating its secret, or its container of a key pair."""
    meta = order["meta"]
    owner = {"project_id": order["project_id"], "user_id": order["creator_id"]}

    def add(kind: str, content: bytes) -> str:
        fields = {key: meta.get(key) for key in ("name", "algorithm", "bit_length", "mode")}
        stored = {"_content": content.hex(), "content_types": {"default": _BINARY}}
        return str(_SECRETS.create(cloud, secret_type=kind, **fields, **stored)["id"])

    if meta["algorithm"].lower() not in ("aes", "des", "3des", "rsa", "dsa", "ec", "hmacsha256"):
        order.update(status="ERROR", error_reason="The algorithm is not supported.")
        return
    with cloud.acting(owner):
        order["status"] = "ACTIVE"
        if order["type"] == "key":
            order["_secret"] = add("symmetric", b"\xff" + uuid.uuid4().bytes)
            return
        parts = {
            f"{kind}_key": add(kind, f"simulated {kind} key {uuid.uuid4().hex}".encode())
            for kind in ("private", "public")
        }
        if meta.get("passphrase"):
            parts["private_key_passphrase"] = add("passphrase", meta["passphrase"].encode())
        refs = [{"name": name, "secret_ref": one} for name, one in parts.items()]
        pair = _CONTAINERS.create(cloud, name=meta.get("name"), type="rsa", secret_refs=refs)
        order["_container"] = pair["id"]


def _products(cloud: CloudState, request: Request, order: Document) -> Document:
    made = (noun for noun in ("secret", "container") if f"_{noun}" in order)
    return {f"{noun}_ref": _url(request, f"{noun}s", order[f"_{noun}"]) for noun in made}


_USUAL: dict[str, Any] = {"key": None, "private": True, "routes": "index post show destroy"}
# The schemas in barbican/common/validators.py.
_SECRETS = _Barbican(
    "secrets",
    "Secret",
    create_only={
        ("name", "algorithm", "bit_length", "mode", "expiration"): None,
        "secret_type": "opaque",
        ("payload", "payload_content_type", "payload_content_encoding"): UNSET,
    },
    read_only={"content_types": UNSET},
    validate=_validate_secret,
    **_USUAL,
)
_CONTAINERS = _Barbican(
    "secret_containers",
    "Container",
    path="/containers",
    plural="containers",
    create_only={"name": None, "type": REQUIRED, "secret_refs": []},
    read_only={"consumers": []},
    validate=_validate_container,
    extra_fields=_members,
    **_USUAL,
)
_Barbican(
    "orders",
    "Order",
    created=202,
    create_only={("type", "meta"): REQUIRED},
    validate=_validate_order,
    extra_fields=_products,
    **_USUAL,
)


@API.route("GET", "/secrets/{secrets}/payload")
def _payload(cloud: CloudState, request: Request, secret: Document) -> Reply:
    if "_content" not in secret:
        raise Refusal(404, "Not Found. Sorry but your secret has no payload.")
    kind = secret["content_types"]["default"]
    if request.headers.get("accept") not in (kind, _BINARY):
        raise Refusal(406, "Secret payload retrieval issue seen - Wrong payload content-type.")
    return Reply(200, bytes.fromhex(secret["_content"]), {"content-type": kind})
