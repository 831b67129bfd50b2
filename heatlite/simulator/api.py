"""The HTTP layer that the simulated services share: requests, errors, routes, microversions and paging."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from heatlite.simulator.state import CloudState, Document, OverQuota

Handler = TypeVar("Handler", bound=Callable[..., Any])
_FAULT_NAMES = {
    400: "badRequest",
    403: "forbidden",
    404: "itemNotFound",
    405: "badMethod",
    409: "conflictingRequest",
    413: "overLimit",
    429: "overLimit",
    501: "notImplemented",
    503: "serviceUnavailable",
}


@dataclass
class Request:
    """One parsed HTTP request to a simulated service.

    `root` is the URL of the whole cloud. `path` is the part of the URL after the service's version,
    if the URL names a version.
    """

    root: str
    service: str
    method: str
    path: str
    versioned: bool
    query: dict[str, list[str]]
    headers: dict[str, str]
    body: Any
    #: The part of the microversion after the dot.
    minor: int = 0
    #: The body as Latin-1 text, for a service whose bodies need not be JSON (`Api.is_raw`).
    content: str = ""
    #: The id of the region that was addressed. It is empty for the first region.
    region: str = ""

    def parameter(self, name: str) -> str | None:
        return self.query[name][-1] if name in self.query else None


@dataclass
class Reply:
    """A simulated service's HTTP response. A `body` that is not text or bytes is sent as JSON."""

    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    #: True if a gateway answered in the service's place. Such a reply has no request id.
    from_gateway: bool = False


Answer = Callable[[CloudState, Request], Reply]


class Refusal(Exception):
    """Raised by a handler to answer with an HTTP error.

    `name` is the type of the error, for a service whose error bodies name one.
    """

    def __init__(self, status: int, message: str, name: str | None = None) -> None:
        super().__init__(message)
        self.status, self.message = status, message
        self.name = name or "HTTP" + HTTPStatus(status).phrase.replace(" ", "")


def no_route() -> Refusal:
    return Refusal(404, "The resource could not be found.")


def named_fault(refusal: Refusal) -> Document:
    """Return the body of an error in the form that Nova and Cinder use."""
    name = _FAULT_NAMES.get(refusal.status, "computeFault")
    return {name: {"code": refusal.status, "message": refusal.message}}


class Wording(NamedTuple):
    """A service's error messages for a field that is unknown, missing or in the wrong request.

    The messages may use `{name}` for the field, `{body}` for the map that holds it, and `{key}` for
    that map's key. If `not_on_create` or `not_on_update` is empty, a field that only the other
    request takes is reported as unknown.
    """

    unknown: str
    missing: str
    not_on_create: str = ""
    not_on_update: str = ""
    misplaced_status: int = 400


_INVALID = "Invalid input for field/attribute {key}. Value: {body}. "
#: `_SchemaValidator.validate` in nova/api/validation/validators.py. Cinder and Keystone have copies.
JSON_SCHEMA = Wording(
    _INVALID + "Additional properties are not allowed ({name!r} was unexpected)",
    _INVALID + "{name!r} is a required property",
)
#: Octavia's and Aodh's: `fromjson` in wsme/rest/json.py, and `validate_value` in wsme/types.py.
WSME = Wording(
    "Unknown attribute for argument {key}: {name}",
    "Invalid input for field/attribute {name}. Value: 'None'. Mandatory field missing.",
)


@dataclass
class Api:
    """One simulated service's HTTP API, served at `/<mount>/<version>`, with its routes.

    `kinds` maps each kind of object that the service has to the message for a missing one.
    """

    service: str
    name: str
    mount: str
    version: str
    kinds: dict[str, str] = field(default_factory=dict)
    error: Callable[[Refusal], Any] = named_fault
    over_quota: Callable[[OverQuota], Refusal] | None = None
    wording: Wording = JSON_SCHEMA
    #: Whether the URL in the catalog ends in the version.
    versioned_endpoint: bool = True
    #: The status of the list of versions, and the version's id in that list.
    discovery: tuple[int, str] = (200, "")
    lowest_microversion: str = ""
    #: Its type in the catalog, where clouds give an alias of the official one.
    catalogued_as: str = ""
    #: What follows the version in the catalog, with `{project}` for the project's id.
    endpoint_suffix: str = ""
    #: Whether bodies are any bytes, and a path's last slash counts.
    is_raw: bool = False
    #: Whether a request needs no token.
    is_open: Callable[[CloudState, Request], bool] = lambda cloud, request: False
    _routes: list[tuple[str, re.Pattern[str], int, Callable[..., Any]]] = field(
        default_factory=list
    )

    def url(self, request: Request) -> str:
        return f"{request.root}/{self.mount}/{self.version}"

    def links(self, request: Request, kind: str, object_id: str) -> list[Document]:
        return [
            {"rel": "self", "href": f"{self.url(request)}/{kind}/{object_id}"},
            {"rel": "bookmark", "href": f"{request.root}/{self.mount}/{kind}/{object_id}"},
        ]

    def need(self, cloud: CloudState, kind: str, object_id: str, status: int = 404) -> Document:
        """Return the object of that kind and id, or refuse the request if the caller cannot see it."""
        if (document := cloud.get(kind, object_id)) is None or not cloud.shows(document):
            message = self.kinds[kind].format(object_id, cloud=cloud)
            words = self.kinds[kind].partition("{}")[0].split()
            noun = "".join(word if word.isupper() else word.title() for word in words)
            raise Refusal(status, message, noun + "NotFound")
        return document

    def route(self, method: str, path: str, status: int = 200) -> Callable[[Handler], Handler]:
        """Return a decorator that declares a `handler(cloud, request, *parts)` for a path.

        The handler returns a body or a `Reply`.

        In the path, `{servers}` is the id of an object of that kind, which the handler gets, and
        `{name}` is any text. `method` may name several. The first route that matches is taken.
        """
        pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path))

        def declare(handler: Handler) -> Handler:
            self._routes += [(one, pattern, status, handler) for one in method.split()]
            return handler

        return declare

    def serve(self, cloud: CloudState, request: Request) -> Reply:
        """Answer a request with the handler of the first route that matches it."""
        headers = self._negotiate(cloud, request)
        for method, pattern, status, handler in self._routes:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                parts = [
                    self.need(cloud, name, text) if name in self.kinds else text
                    for name, text in match.groupdict().items()
                ]
                answer = handler(cloud, request, *parts)
                reply = answer if isinstance(answer, Reply) else Reply(status, answer)
                reply.headers.update(headers)
                return reply
        raise no_route()

    def versions(self, cloud: CloudState, request: Request) -> Reply:
        """Answer a version discovery request."""
        status, version_id = self.discovery
        version = {
            "id": version_id or self.version,
            "status": "stable" if self.service == "identity" else "CURRENT",
            "links": [{"rel": "self", "href": self.url(request) + "/"}],
        }
        if self.lowest_microversion:
            version["min_version"] = self.lowest_microversion
            version["version"] = cloud.knobs.microversions[self.service]
            version["updated"] = "2023-08-31T00:00:00Z"
        if request.versioned:
            is_listed = self.service == "block-storage"
            return Reply(200, {"versions": [version]} if is_listed else {"version": version})
        listed = {"values": [version]} if self.service == "identity" else [version]
        return Reply(status, {"versions": listed})

    def _negotiate(self, cloud: CloudState, request: Request) -> dict[str, str]:
        """Set `request.minor` from the microversion asked for, and return the reply's headers."""
        if not (lowest := self.lowest_microversion):
            return {}
        highest = cloud.knobs.microversions[self.service]
        named = re.search(
            rf"{self.mount} ([^,]+)", request.headers.get("openstack-api-version", "")
        )
        asked = named[1] if named else request.headers.get(f"x-openstack-{self.name}-api-version")
        asked = highest if asked == "latest" else asked or lowest
        if not re.fullmatch(r"\d+\.\d+", asked):
            raise Refusal(400, f"API Version String {asked} is of invalid format.")
        if not _pair(lowest) <= _pair(asked) <= _pair(highest):
            bounds = f"Minimum is {lowest} and maximum is {highest}."
            raise Refusal(406, f"Version {asked} is not supported by the API. {bounds}")
        request.minor = _pair(asked)[1]
        return {"OpenStack-API-Version": f"{self.mount} {asked}", "Vary": "OpenStack-API-Version"}

    def page(
        self,
        cloud: CloudState,
        request: Request,
        key: str,
        view: Callable[[Document], Document],
        wanted: Callable[[Document], bool] = lambda document: True,
        *,
        kinds: Iterable[str] = (),
        is_paged: bool = True,
        **scan: Any,
    ) -> Document:
        """Return one page of the objects of the kind `key`, or of `kinds`.

        A full page has a link to the next page, even if it is the last.
        """
        asked = request.parameter("limit") or "0"
        if not asked.isdecimal():
            raise Refusal(400, "Invalid input received: limit must be an integer >= 0")
        most = cloud.knobs.page_size
        size = min(int(asked) or most, most) if is_paged else None
        after = None
        if (marker := request.parameter("marker")) and not (after := cloud.position(marker)):
            status = 400 if self.service in ("compute", "image") else 404
            raise Refusal(status, f"marker [{marker}] not found")
        found = cloud.scan(*(kinds or [key]), after=after, **scan)
        shown = list(itertools.islice(filter(wanted, filter(cloud.shows, found)), size))
        page: Document = {key: [view(document) for document in shown]}
        if len(shown) == size:
            query = urlencode({**request.query, "marker": shown[-1]["id"]}, doseq=True)
            href = f"{self.url(request)}{request.path}?{query}"
            page[f"{key}_links"] = [{"rel": "next", "href": href}]
        return page


def _pair(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def invalid(name: object, value: Any, why: str) -> Refusal:
    return Refusal(400, f"Invalid input for field/attribute {name}. Value: {value}. {why}")


def since(minor: int) -> range:
    """Return the range of the microversions from `minor` on."""
    return range(minor, 10_000)


def checked(
    request: Request,
    key: str | None,
    required: str = "",
    optional: str | None = "",
    versioned: Mapping[str, range] | None = None,
    *,
    beside: str | None = "",
    wording: Wording = JSON_SCHEMA,
) -> Document:
    """Return the map under `key` in a request's body, after checking its fields with `strict`.

    With `key` None the body itself is checked. `versioned` holds the optional fields that only some
    microversions take. `beside` names what else the body may hold next to `key`.
    """
    body = request.body.get(key) if key and isinstance(request.body, dict) else request.body
    if optional is not None:
        offered = [name for name, span in (versioned or {}).items() if request.minor in span]
        optional = " ".join([optional, *offered])
    given = strict(key or "data", body, required, optional, wording)
    if key and optional is not None:
        strict("body", request.body, key, beside, wording)
    return given


def strict(
    key: str, body: Any, required: str, optional: str | None = "", wording: Wording = JSON_SCHEMA
) -> Document:
    """Return a map, or refuse the request if the map lacks a required field or has an unknown one.

    Both lists are names with spaces between them. With `optional` None any further field is
    allowed.
    """
    if not isinstance(body, dict):
        raise invalid(key, body, f"{body!r} is not of type 'object'")
    unknown = set() if optional is None else body.keys() - f"{required} {optional}".split()
    missing = set(required.split()) - body.keys()
    for words, names in ((wording.missing, missing), (wording.unknown, unknown)):
        if names:
            raise Refusal(400, words.format(key=key, body=body, name=min(names)))
    return body


def text(name: object, value: Any, shortest: int = 0, longest: int = 255) -> str:
    """Return a field's value, or refuse the request if it is not a string of an allowed length."""
    if not isinstance(value, str):
        raise invalid(name, value, f"{value!r} is not of type 'string'")
    if not shortest <= len(value) <= longest:
        raise invalid(name, value, f"{value!r} is too {'long' if value else 'short'}")
    return value


def metadata(value: Any) -> dict[str, str]:
    """Return a metadata map, or refuse the request if its keys and values are not short strings."""
    if not isinstance(value, dict):
        raise invalid("metadata", value, f"{value!r} is not of type 'object'")
    return {text("metadata", key, 1): text(key, item) for key, item in value.items()}


def declare_metadata(
    api: Api, path: str, deleted: int, check: Callable[[Document], Any] = lambda document: None
) -> None:
    """Declare the metadata routes of the objects at `path`, in the form of Nova and Cinder.

    `check` is given the changed object, and may refuse the change.
    """

    @api.route("GET POST PUT", f"{path}/metadata")
    def write(cloud: CloudState, request: Request, document: Document) -> Document:
        if request.method != "GET":
            kept = document["metadata"] if request.method == "POST" else {}
            document["metadata"] = kept | metadata(checked(request, None, "metadata")["metadata"])
            check(document)
        return {"metadata": document["metadata"]}

    @api.route("PUT", f"{path}/metadata/{{key}}")
    def write_item(cloud: CloudState, request: Request, document: Document, key: str) -> Document:
        item = metadata({key: request.body["meta"][key]})
        document["metadata"] |= item
        check(document)
        return {"meta": item}

    @api.route("DELETE", f"{path}/metadata/{{key}}", deleted)
    def delete(cloud: CloudState, request: Request, document: Document, key: str) -> None:
        if document["metadata"].pop(key, None) is None:
            raise Refusal(404, "Metadata item was not found")
        check(document)


def limits(cloud: CloudState, names: Mapping[str, tuple[str, str]], **absolute: int) -> Document:
    """Return the body of `GET /limits` for Nova or Cinder.

    `names` has each quota's two spellings: in the key of its limit, and in the key of its usage.
    """
    for quota, (most, used) in names.items():
        absolute |= {f"maxTotal{most}": cloud.limit(quota), f"total{used}Used": cloud.used(quota)}
    return {"limits": {"rate": [], "absolute": absolute}}


def truth(value: Any) -> bool:
    """Read a value as a boolean, as OpenStack's services read "true", "1", "yes" and "on"."""
    return str(value).lower() in ("true", "1", "yes", "on")
