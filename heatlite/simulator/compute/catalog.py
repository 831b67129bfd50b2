"""Simulated Nova's key pairs, availability zones and limits."""

import base64
import hashlib
from typing import Any

from heatlite.simulator.api import Refusal, Reply, Request, checked, limits, since, text
from heatlite.simulator.compute.base import API, ZONE
from heatlite.simulator.state import CloudState, Document, timestamp

_LIMITS = {
    "instances": ("Instances", "Instances"),
    "cores": ("Cores", "Cores"),
    "ram": ("RAMSize", "RAM"),
}


def add_key_pair(cloud: CloudState, name: str, **fields: Any) -> Document:
    """Add a key pair. Without a `public_key` it gets a well-formed one that opens nothing."""
    blob = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + hashlib.sha256(name.encode()).digest()
    key = fields.get("public_key") or f"ssh-ed25519 {base64.b64encode(blob).decode()}"
    try:
        is_x509 = fields.get("type") == "x509"
        blob = base64.b64decode(key.split("-----")[2] if is_x509 else key.split()[1])
        digest = hashlib.new("sha1" if is_x509 else "md5", blob, usedforsecurity=False).digest()
    except (IndexError, ValueError):
        raise Refusal(400, "Keypair data is invalid: failed to generate fingerprint") from None
    facts = {"name": name, "public_key": key, "fingerprint": digest.hex(":")}
    facts["id"] = _key_id(cloud, name, fields.get("user_id"))
    return cloud.add("keypairs", {"type": "ssh", **fields, **facts}, {"key_pairs": 1})


def _key_id(cloud: CloudState, name: str, user_id: str | None) -> str:
    """Return the id under which a user's key pair is stored.

    A request means the caller's key pair unless it names a user: `_show` and `_delete` in
    nova/api/openstack/compute/keypairs.py.
    """
    owner = user_id or cloud.user_id
    qualified, plain = f"{owner}/{name}", cloud.get("keypairs", name)
    holder = (plain or {}).get("_owner", cloud.user_id)
    return name if holder == owner and not cloud.get("keypairs", qualified) else qualified


def _named_key(cloud: CloudState, request: Request, name: str) -> Document:
    return API.need(cloud, "keypairs", _key_id(cloud, name, request.parameter("user_id")))


def _key_view(request: Request, key: Document) -> Document:
    names = ("name", "public_key", "fingerprint", *(["type"] if request.minor >= 2 else []))
    return {name: key[name] for name in names}


@API.route("POST", "/os-keypairs")
def _create_key(cloud: CloudState, request: Request) -> Reply:
    required = "name public_key" if request.minor >= 92 else "name"
    given = checked(
        request, "keypair", required, "public_key", {"type": since(2), "user_id": since(10)}
    )
    if cloud.get("keypairs", _key_id(cloud, text("name", given["name"], 1), given.get("user_id"))):
        raise Refusal(409, f"Key pair '{given['name']}' already exists.")
    owner = given.get("user_id", cloud.user_id)
    shown = _key_view(request, add_key_pair(cloud, _owner=owner, **given)) | {"user_id": owner}
    if "public_key" not in given:
        shown["private_key"] = f"simulated private key of {given['name']}\n"
    return Reply(201 if request.minor >= 2 else 200, {"keypair": shown})


@API.route("GET", "/os-keypairs")
def _keys(cloud: CloudState, request: Request) -> Document:
    def shown(key: Document) -> Document:
        return {"keypair": _key_view(request, key)}

    def is_users(key: Document) -> bool:
        return bool(key["id"] == _key_id(cloud, key["name"], request.parameter("user_id")))

    return API.page(cloud, request, "keypairs", shown, is_users, is_paged=request.minor >= 35)


@API.route("GET", "/os-keypairs/{name}")
def _key(cloud: CloudState, request: Request, name: str) -> Document:
    key = _named_key(cloud, request, name)
    record = {
        "id": cloud.position(key["id"]),
        "user_id": key.get("_owner") or key.get("user_id", cloud.user_id),
        "created_at": timestamp(key["_created"], ".000000"),
        "deleted": False,
    }
    return {"keypair": _key_view(request, key) | record}


@API.route("DELETE", "/os-keypairs/{name}")
def _delete_key(cloud: CloudState, request: Request, name: str) -> Reply:
    cloud.remove(_named_key(cloud, request, name))
    return Reply(204 if request.minor >= 2 else 202)


@API.route("GET", "/os-availability-zone")
def _zones(cloud: CloudState, request: Request) -> Document:
    zone = {"zoneName": ZONE, "zoneState": {"available": True}, "hosts": None}
    return {"availabilityZoneInfo": [zone]}


@API.route("GET", "/limits")
def _limits(cloud: CloudState, request: Request) -> Document:
    absolute = {"maxServerMeta": 128, "maxTotalKeypairs": cloud.limit("key_pairs")}
    if request.minor < 57:
        absolute |= {"maxPersonality": 5, "maxPersonalitySize": 10240}
    return limits(cloud, _LIMITS, **absolute)
