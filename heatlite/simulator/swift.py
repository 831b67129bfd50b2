"""Simulated Swift: one account, its containers and objects, versions, and temporary URLs.

A container's id is its name, and an object's is "container/name". Text of headers and content is
kept as it travels, a character for a byte.
"""

import email.utils
import hashlib
import hmac
import itertools
import math
import re
from urllib.parse import unquote

from heatlite.simulator.api import Api, Refusal, Reply, Request
from heatlite.simulator.state import CloudState, Document, timestamp

_MISSING = "The resource could not be found."
_VERSIONS = "x-versions-location"
_KEPT = {
    "account": re.compile(r"x-account-meta-.+"),
    "container": re.compile(rf"x-container-(meta-.+|read|write)|{_VERSIONS}"),
    "object": re.compile(r"x-object-meta-.+|content-type"),
}
_ACCOUNT = "/AUTH_[^/]+"
_CONTAINER = _ACCOUNT + "/{containers}/?"
_OBJECT = _ACCOUNT + "/{containers}/(?P<name>(?s:.+))"


def _is_open(cloud: CloudState, request: Request) -> bool:
    """Whether a temporary URL or a public container lets the request in."""
    owner, name, object_name = _split(request)
    container = cloud.get("containers", name)
    if container is None or owner != f"AUTH_{cloud.project_id}":
        return False
    if "temp_url_sig" in request.query:
        headers = account(cloud)["headers"] | container["headers"]
        return is_signed(cloud, request, headers, ["sha1", "sha256", "sha512"], "/v1")
    grants = set(container["headers"].get("x-container-read", "").split(","))
    needed = {".r:*"} if object_name else {".r:*", ".rlistings"}
    return request.method in ("GET", "HEAD") and needed <= grants


def is_signed(
    cloud: CloudState, request: Request, headers: dict[str, str], digests: list[str], root: str
) -> bool:
    """Whether a key among `headers` has signed the temporary URL, whose path begins with `root`."""
    owner, name, object_name = _split(request)
    expires, prefix = request.parameter("temp_url_expires"), request.parameter("temp_url_prefix")
    is_current = expires and expires.isdecimal() and float(expires) >= cloud.now
    if not (is_current and object_name and object_name.startswith(prefix or "")):
        return False
    keys = [key for name, key in headers.items() if re.search("-meta-temp-url-key(-2)?$", name)]
    methods = ("HEAD", "GET", "POST", "PUT") if request.method == "HEAD" else (request.method,)
    path = root + request.path if prefix is None else f"prefix:{root}/{owner}/{name}/{prefix}"
    return request.query["temp_url_sig"][-1] in (
        hmac.new(key.encode("latin-1"), f"{method}\n{expires}\n{path}".encode(), digest).hexdigest()
        for key, method, digest in itertools.product(keys, methods, digests)
    )


def _split(request: Request) -> list[str]:
    """The names of the account, the container and the object."""
    return [*request.path[1:].split("/", 2), "", ""][:3]


API = Api(
    "object-store",
    "swift",
    "swift",
    "v1",
    {"containers": _MISSING, "objects": _MISSING},
    lambda refusal: f"<html><p>{refusal.message}</p></html>",
    endpoint_suffix="/AUTH_{project}",
    is_raw=True,
    is_open=_is_open,
)


@API.route("HEAD", _ACCOUNT + "/?")
@API.route("GET", _ACCOUNT + "/?")
def _show_account(cloud: CloudState, request: Request) -> Reply:
    entries = [{"name": one["id"], **_usage(cloud, one)} for one in cloud.scan("containers")]
    headers = {"x-account-container-count": str(len(entries)), **account(cloud)["headers"]}
    return _listing(cloud, request, entries, headers)


@API.route("POST", _ACCOUNT + "/?", 204)
def _update_account(cloud: CloudState, request: Request) -> None:
    _set_headers(account(cloud), request, "account")


@API.route("PUT", _ACCOUNT + "/{name}/?")
def _put_container(cloud: CloudState, request: Request, name: str) -> Reply:
    if len(name.encode()) > 256:
        raise Refusal(400, f"Container name length of {len(name.encode())} longer than 256")
    existing = cloud.get("containers", name)
    container = existing or cloud.add("containers", {"id": name, "headers": {}, "_clock": 0})
    _set_headers(container, request, "container")
    return Reply(202 if existing else 201)


@API.route("POST", _CONTAINER, 204)
def _update_container(cloud: CloudState, request: Request, container: Document) -> None:
    _set_headers(container, request, "container")


@API.route("HEAD", _CONTAINER)
@API.route("GET", _CONTAINER)
def _show_container(cloud: CloudState, request: Request, container: Document) -> Reply:
    usage = _usage(cloud, container)
    headers = {
        "x-container-object-count": str(usage["count"]),
        "x-container-bytes-used": str(usage["bytes"]),
        "x-timestamp": f"{container['_created']:.5f}",
        **container["headers"],
    }
    entries = [
        {
            "name": one["name"],
            "bytes": len(one["content"]),
            "hash": _etag(one),
            "content_type": one["headers"]["content-type"],
            "last_modified": timestamp(float(one["stamp"]), one["stamp"][-6:] + "0"),
        }
        for one in _held(cloud, container)
    ]
    return _listing(cloud, request, entries, headers)


@API.route("DELETE", _CONTAINER, 204)
def _delete_container(cloud: CloudState, request: Request, container: Document) -> None:
    if _held(cloud, container):
        raise Refusal(409, "There was a conflict when trying to complete your request.")
    cloud.remove(container)


@API.route("PUT", _OBJECT)
def _put_object(cloud: CloudState, request: Request, container: Document, name: str) -> Reply:
    if current := cloud.get("objects", f"{container['id']}/{name}"):
        if request.headers.get("if-none-match") == "*":
            raise Refusal(412, "A precondition for this request was not met.")
        if _VERSIONS in container["headers"]:
            archive = API.need(cloud, "containers", unquote(container["headers"][_VERSIONS]), 412)
            _store(cloud, archive, _earlier(name) + current["stamp"], current)
    fields = {"content": request.content, "headers": {"content-type": "application/octet-stream"}}
    _set_headers(fields, request, "object")
    return Reply(201, headers={"etag": _etag(_store(cloud, container, name, fields))})


@API.route("HEAD", _OBJECT)
@API.route("GET", _OBJECT)
def _get_object(cloud: CloudState, request: Request, container: Document, name: str) -> Reply:
    one = API.need(cloud, "objects", f"{container['id']}/{name}")
    headers = {"etag": _etag(one), "x-timestamp": one["stamp"], **one["headers"]}
    headers["last-modified"] = email.utils.formatdate(math.ceil(float(one["stamp"])), usegmt=True)
    return Reply(200, one["content"].encode("latin-1"), headers)


@API.route("DELETE", _OBJECT, 204)
def _delete_object(cloud: CloudState, request: Request, container: Document, name: str) -> None:
    archive = unquote(container["headers"].get(_VERSIONS, ""))
    kept = cloud.where("objects", "container", archive)
    if earlier := [one for one in kept if one["name"].startswith(_earlier(name))]:
        last = max(earlier, key=lambda one: one["name"])
        _store(cloud, container, name, last)
        cloud.remove(last)
    else:
        cloud.remove(API.need(cloud, "objects", f"{container['id']}/{name}"))


def account(cloud: CloudState) -> Document:
    return cloud.get("settings", "swift") or cloud.add("settings", {"id": "swift", "headers": {}})


def _held(cloud: CloudState, container: Document) -> list[Document]:
    return cloud.where("objects", "container", container["id"])


def _usage(cloud: CloudState, container: Document) -> dict[str, int]:
    held = _held(cloud, container)
    return {"count": len(held), "bytes": sum(len(one["content"]) for one in held)}


def _earlier(name: str) -> str:
    """Return the prefix under which an object's earlier versions are named in the archive."""
    return f"{len(name.encode()):03x}{name}/"


def _etag(one: Document) -> str:
    return hashlib.md5(one["content"].encode("latin-1"), usedforsecurity=False).hexdigest()


def _store(cloud: CloudState, container: Document, name: str, source: Document) -> Document:
    # Versions are named by their times, which must differ even if the clock stands still.
    container["_clock"] = max(cloud.now, container["_clock"] + 0.00002)
    place = {"id": f"{container['id']}/{name}", "container": container["id"], "name": name}
    one = cloud.get("objects", place["id"]) or cloud.add("objects", place)
    stamp = f"{container['_clock']:016.5f}"
    one.update(content=source["content"], headers=source["headers"], stamp=stamp)
    return one


def _set_headers(document: Document, request: Request, kind: str) -> None:
    for name, value in request.headers.items():
        if name.startswith("x-remove-"):
            name, value = name.replace("remove-", "", 1), ""
        if not _KEPT[kind].fullmatch(name):
            continue
        if "-meta-" in name and len(value) > 256:
            raise Refusal(400, f"Metadata value longer than 256: {name}")
        if name in ("x-container-read", "x-container-write"):
            value = _acl(name, value)
        document["headers"][name] = value
        if not value:
            del document["headers"][name]


def _acl(name: str, value: str) -> str:
    grants = [re.sub(r"^\.r(ef(err?er)?)? *: *", ".r:", one.strip()) for one in value.split(",")]
    for grant in grants:
        if name.endswith("write") and grant.startswith(".r:"):
            raise Refusal(400, f"Referrers not allowed in write ACL: {grant!r}")
    return ",".join(filter(None, grants))


def _listing(
    cloud: CloudState, request: Request, entries: list[Document], headers: dict[str, str]
) -> Reply:
    if request.method == "HEAD":
        return Reply(204, headers=headers)
    prefix, after = request.parameter("prefix") or "", request.parameter("marker") or ""
    size = min(int(request.parameter("limit") or cloud.knobs.page_size), cloud.knobs.page_size)
    wanted = (one for one in entries if one["name"].startswith(prefix) and one["name"] > after)
    page = sorted(wanted, key=lambda one: one["name"])[:size]
    if request.parameter("format") == "json" or "json" in request.headers.get("accept", ""):
        return Reply(200, page, headers)
    text = "".join(f"{one['name']}\n" for one in page).encode()
    return Reply(200 if page else 204, text, {"content-type": "text/plain", **headers})
