"""Octavia's kinds of object all work alike: a change to one holds its whole balancer for a while."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from heatlite.simulator.api import Api, Refusal, Request, checked
from heatlite.simulator.world import Document, OverQuota, World, public, step, timestamp, updated


def _error(refusal: Refusal) -> Document:
    code = "Client" if refusal.status < 500 else "Server"
    return {"faultcode": code, "faultstring": refusal.message, "debuginfo": None}


def _over_quota(excess: OverQuota) -> Refusal:
    return Refusal(403, f"Quota has been met for resources: {excess.quota}")


API = Api(
    "load-balancer",
    "octavia",
    "load-balancer",
    "v2",
    {},
    _error,
    _over_quota,
    versioned_endpoint=False,
    discovery=(200, "v2.27"),
)


def _nothing(world: World, document: Document) -> Any:
    return {}


@dataclass(frozen=True)
class Kind:
    """`fields` may be updated and `fixed` may not; both give defaults, which null stands for too.

    `parents` has the fields that may name what the object lives on, with their kinds.
    `settle(world, document)` checks and completes it after a create or an update, `release` may
    refuse its delete, `finish` ends that, and `related` gives further fields to show.
    """

    kind: str
    singular: str
    noun: str
    path: str
    fields: Document
    fixed: Document
    required: str
    parents: dict[str, str] = field(default_factory=dict)
    settle: Callable[[World, Document], Any] = _nothing
    release: Callable[[World, Document], Any] = _nothing
    finish: Callable[[World, Document], Any] = _nothing
    related: Callable[[World, Document], Document] = _nothing

    @property
    def defaults(self) -> Document:
        return {"name": "", "admin_state_up": True, "tags": []} | self.fields


_KINDS: dict[str, Kind] = {}


def declare(row: Kind) -> None:
    _KINDS[row.kind] = row
    API.kinds[row.kind] = f"{row.noun} {{}} not found."
    one = f"{row.path}/{{{row.kind}}}"

    def in_path(parents: tuple[Document, ...]) -> Document:
        return {key: parent["id"] for key, parent in zip(row.parents, parents, strict=False)}

    def addressed(parts: tuple[Document, ...]) -> Document:
        if not in_path(parts[:-1]).items() <= parts[-1].items():
            raise Refusal(404, API.kinds[row.kind].format(parts[-1]["id"]))
        return parts[-1]

    @API.route("GET", row.path)
    def index(world: World, request: Request, *parents: Document) -> Document:
        return listing(world, request, row.kind, lambda one: _view(world, one), in_path(parents))

    @API.route("POST", row.path, 201)
    def post(world: World, request: Request, *parents: Document) -> Document:
        optional = " ".join([*row.defaults, *row.fixed, *row.parents, "project_id"])
        given = checked(request, row.singular, row.required, optional) | in_path(parents)
        return {row.singular: _view(world, create(world, row.kind, _begin, **given))}

    @API.route("GET", one)
    def show(world: World, request: Request, *parts: Document) -> Document:
        return {row.singular: _view(world, addressed(parts))}

    @API.route("PUT", one)
    def put(world: World, request: Request, *parts: Document) -> Document:
        document = addressed(parts)
        for key, value in checked(request, row.singular, "", " ".join(row.defaults)).items():
            document[key] = row.defaults[key] if value is None else value
        _begin(world, document, "update")
        row.settle(world, document)
        return {row.singular: _view(world, document)}

    @API.route("DELETE", one, 204)
    def remove(world: World, request: Request, *parts: Document) -> None:
        document = addressed(parts)
        if (request.parameter("cascade") or "").lower() != "true":
            row.release(world, document)
        _begin(world, document, "delete")


def create(
    world: World, kind: str, begin: Callable[..., None] | None = None, /, **given: Any
) -> Document:
    """Without `begin`, it is there at once."""
    row = _KINDS[kind]
    status = {"provisioning_status": "ACTIVE", "operating_status": "ONLINE"}
    fields = row.defaults | row.fixed | status | {"project_id": world.project_id}
    fields |= {key: value for key, value in given.items() if value is not None}
    document = world.add(kind, fields, {row.singular: 1})
    parents = [API.need(world, of, fields[key]) for key, of in row.parents.items() if key in fields]
    if row.parents and not parents:
        raise invalid(f"Must provide at least one of: {', '.join(row.parents)}")
    document["_balancer"] = parents[0]["_balancer"] if parents else document["id"]
    if parents:
        # A pool outlives the listener that it was made for.
        document["_parent"] = document["_balancer"] if kind == "pools" else parents[0]["id"]
    if begin:
        begin(world, document, "create")
    row.settle(world, document)
    return document


def children(world: World, parent: Document, kind: str) -> list[Document]:
    return world.where(kind, "_parent", parent["id"])


def ids(documents: list[Document]) -> list[Document]:
    return [{"id": document["id"]} for document in documents]


def invalid(why: str) -> Refusal:
    return Refusal(400, f"Validation failure: {why}")


def listing(
    world: World, request: Request, kind: str, view: Callable[..., Document], under: Document
) -> Document:
    def is_wanted(document: Document) -> bool:
        tags = {tag for text in request.query.get("tags", ()) for tag in text.split(",")}
        asked = {key: request.parameter(key) for key in ("id", "name") if key in request.query}
        return (asked | under).items() <= document.items() and tags <= {*document.get("tags", ())}

    key = request.path.rpartition("/")[2].replace("availabilityzones", "availability_zones")
    return API.page(world, request, key, view, is_wanted, kinds=[kind])


def _view(world: World, document: Document) -> Document:
    row = _KINDS[document["_kind"]]
    times = {"created_at": document["_created"], "updated_at": updated(document)}
    own = {key: value for key, value in public(document).items() if key not in row.parents}
    return (
        own | {key: timestamp(at, "") for key, at in times.items()} | row.related(world, document)
    )


def _begin(world: World, document: Document, work: str) -> None:
    balancer = world["loadbalancers", document["_balancer"]]
    status, is_balancer = balancer["provisioning_status"], document is balancer
    if is_balancer and status != "ACTIVE" and (work, status) != ("delete", "ERROR"):
        raise Refusal(409, f"Invalid state {status} of loadbalancer resource {balancer['id']}")
    guards = [world.get(kind, document.get("_parent", "")) for kind in ("pools", "l7policies")]
    for guard in () if is_balancer else filter(None, [*guards, balancer]):
        if guard["provisioning_status"] != "ACTIVE":
            subject = f"{_KINDS[guard['_kind']].noun} {guard['id']}"
            raise Refusal(409, f"{subject} is immutable and cannot be updated.")
    balancer["provisioning_status"] = "PENDING_UPDATE"
    document["provisioning_status"] = f"PENDING_{work.upper()}"
    seconds = world.timings.boot if is_balancer and work == "create" else world.timings.action
    fails = world.failure(document["_kind"], work) is not None
    world.later(seconds, end_balancer_change, document, fails=fails)


@step
def end_balancer_change(world: World, document: Document, fails: bool) -> None:
    is_leaving = document["provisioning_status"] == "PENDING_DELETE"
    world["loadbalancers", document["_balancer"]]["provisioning_status"] = "ACTIVE"
    if is_leaving and not fails:
        _remove(world, document)
    else:
        document["provisioning_status"] = "ERROR" if fails else "ACTIVE"


def _remove(world: World, document: Document) -> None:
    for kind in _KINDS:
        for child in children(world, document, kind):
            _remove(world, child)
    _KINDS[document["_kind"]].finish(world, document)
    world.remove(document)
