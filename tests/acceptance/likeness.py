"""All that a project holds, in a form that two builds of one template should share."""

import base64
import contextlib
import email
import hashlib
import json
import re
from typing import Any

import yaml

from heatlite.plugin import Cloud, Marker

_NOVA = (2, 79)
_NEUTRON = "networks subnets ports routers floatingips security-groups security-group-rules trunks"
_OCTAVIA = "loadbalancers listeners pools healthmonitors l7policies"
#: Times, counters, and what the cloud derives from an id or picks by chance.
_CHANCE = re.compile(
    r"id|.*_at|created|updated|links|revision_number|standard_attr_id|hostId|addresses|attachment_id"
    r"|provider:segmentation_id|OS-EXT-SRV-ATTR:(instance_name|reservation_id|hostname)"
    r"|dns_assignment|x-(timestamp|trans-id|openstack-request-id)|date|last-modified"
)
_WRAPPING = re.compile(
    r"cloud-config|boothook.sh|part-handler.py|(log|run-)userdata.*|cfn-(?!userdata).*"
)
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ADDRESS = re.compile(r"fa:16:3e(:\w\w){3}|(\d+\.){3}\d+")
Objects = dict[str, tuple[str, dict[str, Any]]]


def inventory(cloud: Cloud, admin: Cloud) -> Objects:
    """By id, the kind and the record. Only an administrator can read user data."""
    found: Objects = {}

    def add(service: str, path: str, key: str = "", version: Any = None, **query: Any) -> None:
        kind = key or path.rpartition("/")[2].replace("-", "_")
        for one in cloud.rest(service).list(path, kind, version, **query):
            found[one["id"]] = kind, one

    for kind in _NEUTRON.split():
        add("network", f"/v2.0/{kind}", project_id=cloud.project_id)
    for kind in _OCTAVIA.split():
        add("load-balancer", f"/v2/lbaas/{kind}")
    for pool in [key for key, (kind, _) in found.items() if kind == "pools"]:
        add("load-balancer", f"/v2/lbaas/pools/{pool}/members")
    add("block-storage", "/volumes/detail", "volumes")
    add("compute", "/os-server-groups", "server_groups", _NOVA)
    for server in cloud.rest("compute").list("/servers", "servers"):
        record = admin.rest("compute").get(f"/servers/{server['id']}", _NOVA)["server"]
        record["user_data"] = _unwrapped(record.pop("OS-EXT-SRV-ATTR:user_data"))
        found[server["id"]] = "servers", record
    for one in cloud.rest("compute").list("/os-keypairs", "keypairs", _NOVA):
        found[f"key {one['keypair']['name']}"] = "keypairs", one["keypair"]
    account = cloud.rest("object-store").endpoint()
    for name in cloud.session.get(account, headers={"Accept": "text/plain"}).text.splitlines():
        headers = cloud.session.head(f"{account}/{name}").headers
        record = {key.lower(): value for key, value in headers.items()}
        found[f"container {name}"] = "containers", {**record, "name": name}
    return found


def _unwrapped(encoded: str | None) -> list[Any]:
    """The template's own text, without the parts that each engine adds."""
    message = email.message_from_bytes(base64.b64decode(encoded or ""))
    if not message.is_multipart():
        texts = [base64.b64decode(encoded or "").decode()]
    else:
        parts = [part for part in message.walk() if not part.is_multipart()]
        own = [part for part in parts if not _WRAPPING.fullmatch(part.get_filename(""))]
        texts = [part.get_payload(decode=True).decode() for part in own]
    # Heat's client trims a template, so a script that ends the file loses its last newline.
    texts = [text.removesuffix("\n") for text in texts]
    for place, text in enumerate(texts):
        if text.startswith("#cloud-config"):
            with contextlib.suppress(yaml.YAMLError):
                texts[place] = yaml.safe_load(text)
    return texts


def likenesses(objects: Objects, stack: str, written: str, random: str | None) -> list[str]:
    """One text for each object. An id stands for what it refers to, and an address stays only if it
    is `written` in the template or its parameters."""
    labels = {key: kind for key, (kind, _) in objects.items()}

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: plain(item)
                for key, item in value.items()
                if not (_CHANCE.fullmatch(key) or Marker.owns(key) or "-heatlite" in key)
            } or ({"id": plain(value["id"])} if "id" in value else {})
        if isinstance(value, list):
            kept = [item for item in value if not (isinstance(item, str) and Marker.owns(item))]
            return sorted(map(plain, kept), key=lambda item: json.dumps(item, sort_keys=True))
        if not isinstance(value, str):
            return value
        if Marker.owns(value):
            return ""
        if re.fullmatch(rf"{stack}-\S*-[a-z0-9]{{12}}", value):
            return "GENERATED"
        value = _ID.sub(lambda match: labels.get(match[0], match[0]), value)
        value = _ADDRESS.sub(lambda match: match[0] if match[0] in written else "CHOSEN", value)
        return re.sub(random, "RANDOM", value) if random else value

    def texts() -> dict[str, str]:
        return {
            key: json.dumps({kind: plain(record)}, sort_keys=True, indent=1)
            for key, (kind, record) in objects.items()
        }

    # A difference in an object would also show in all that refer to it, so it is looked for first.
    shallow = sorted(texts().values())
    for _ in range(2):
        labels = {key: hashlib.sha256(text.encode()).hexdigest() for key, text in texts().items()}
    return [*shallow, f"wiring {hashlib.sha256(str(sorted(labels.values())).encode()).hexdigest()}"]
