"""Neutron's collections all work alike, so each is a row: its fields, and hooks for its rules."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from heatlite.simulator.api import Api, Refusal, Request
from heatlite.simulator.world import Document, OverQuota, World, public, timestamp, updated

_EXTENSIONS = """allowed-address-pairs binding dns-integration external-net extra_dhcp_opt
    extraroute extraroute-atomic filter-validation net-mtu pagination port-security project-id
    provider qos router security-group segment subnet_allocation
    standard-attr-description standard-attr-tag standard-attr-timestamp trunk"""
_STANDARD = {"id", "project_id", "tenant_id", "tags", "created_at", "updated_at", "revision_number"}
_NOT_FILTERS = {"limit", "marker", "fields", "sort_key", "sort_dir", "page_reverse"}


def _error(refusal: Refusal) -> Document:
    return {"NeutronError": {"type": refusal.name, "message": refusal.message, "detail": ""}}


def _over_quota(excess: OverQuota) -> Refusal:
    return Refusal(409, f"Quota exceeded for resources: {[excess.quota]}.", "OverQuota")


API = Api(
    "network", "neutron", "network", "v2.0", {}, _error, _over_quota, versioned_endpoint=False
)


def _nothing(*arguments: Any) -> None:
    pass


@dataclass(frozen=True)
class Collection:
    """`fields` are those that a user may set, with their defaults; `shown` are the cloud's own.

    `settle(world, document, before)` checks and completes a document after a create, when `before`
    is empty, or an update. `release(world, document)` precedes a delete, and may refuse it.
    """

    kind: str
    singular: str
    path: str
    missing: str
    fields: Document
    shown: Document
    required: tuple[str, ...] = ()
    create_only: tuple[str, ...] = ()
    settle: Callable[[World, Document, Document], None] = _nothing
    release: Callable[[World, Document], None] = _nothing


_COLLECTIONS: dict[str, Collection] = {}


def declare(row: Collection) -> None:
    _COLLECTIONS[row.kind] = row
    API.kinds[row.kind] = row.missing
    one = f"{row.path}/{{{row.kind}}}"

    @API.route("GET", row.path)
    def index(world: World, request: Request) -> Document:
        return _list(world, request, row)

    @API.route("POST", row.path, 201)
    def post(world: World, request: Request) -> Document:
        if isinstance(request.body, dict) and isinstance(many := request.body.get(row.kind), list):
            each = (_given({row.singular: one}, row, True) for one in many)
            return {row.kind: [view(create(world, row.kind, **given)) for given in each]}
        return {row.singular: view(create(world, row.kind, **_given(request.body, row, True)))}

    @API.route("GET", one)
    def show(world: World, request: Request, document: Document) -> Document:
        return {row.singular: view(document, request.query.get("fields"))}

    @API.route("PUT", one)
    def put(world: World, request: Request, document: Document) -> Document:
        update(world, document, **_given(request.body, row, False))
        return {row.singular: view(document)}

    @API.route("DELETE", one, 204)
    def remove(world: World, request: Request, document: Document) -> None:
        delete(world, document)

    @API.route("PUT", f"{one}/tags")
    def tag(world: World, request: Request, document: Document) -> Document:
        document["tags"] = sorted(set(request.body["tags"]))
        return {"tags": document["tags"]}


def create(world: World, kind: str, /, **given: Any) -> Document:
    row = _COLLECTIONS[kind]
    standard = {"project_id": world.project_id, "description": "", "tags": [], "revision_number": 1}
    fields = standard | row.fields | row.shown | given
    fields["project_id"] = fields.pop("tenant_id", fields["project_id"])
    document = world.add(kind, fields, {row.singular: 1})
    row.settle(world, document, {})
    return document


def update(world: World, document: Document, /, **given: Any) -> None:
    before = copy.deepcopy(document)
    document.update(copy.deepcopy(given), revision_number=before["revision_number"] + 1)
    _COLLECTIONS[document["_kind"]].settle(world, document, before)


def delete(world: World, document: Document) -> None:
    _COLLECTIONS[document["_kind"]].release(world, document)
    world.remove(document)


def view(document: Document, only: list[str] | None = None) -> Document:
    whole = public(document) | {
        "tenant_id": document["project_id"],
        "created_at": timestamp(document["_created"]),
        "updated_at": timestamp(updated(document)),
    }
    return {key: whole[key] for key in only if key in whole} if only else whole


def bad_input(message: str) -> Refusal:
    return Refusal(400, f"Invalid input for operation: {message}.", "InvalidInput")


def _given(body: Any, row: Collection, is_new: bool) -> Document:
    given = body.get(row.singular) if isinstance(body, dict) else None
    if not isinstance(given, dict):
        raise Refusal(400, f"Unable to find '{row.singular}' in request body")
    if is_new and row.kind == "ports":
        # Neutron drops them without a word, where for other kinds it refuses.
        given = {key: value for key, value in given.items() if key != "tags"}
    settable = {*row.fields, *row.required, "description"}
    if unknown := sorted(given.keys() - settable - row.shown.keys() - _STANDARD):
        raise Refusal(400, f"Unrecognized attribute(s) '{', '.join(unknown)}'")
    for name, value in given.items():
        if is_new and name not in {*settable, "project_id", "tenant_id"}:
            raise Refusal(400, f"Attribute '{name}' not allowed in POST")
        if not is_new and (name not in settable or name in (*row.required, *row.create_only)):
            raise Refusal(400, f"Cannot update read-only attribute {name}")
        is_text = isinstance(row.fields.get(name), str) and (name, value) != ("gateway_ip", None)
        if (is_text or name == "description") and (not isinstance(value, str) or len(value) > 255):
            reason = f"'{value}' is not a valid string of at most 255 characters"
            raise Refusal(400, f"Invalid input for {name}. Reason: {reason}.")
    for name in row.required if is_new else ():
        if name not in given:
            raise Refusal(
                400, f"Failed to parse request. Required attribute '{name}' not specified"
            )
    return given


def _list(world: World, request: Request, row: Collection) -> Document:
    filters = {key: values for key, values in request.query.items() if key not in _NOT_FILTERS}
    known = {*row.fields, *row.shown, *row.required, *_STANDARD, "description"}
    if unknown := sorted(filters.keys() - known):
        raise Refusal(400, f"{unknown} is invalid attribute for filtering")
    if "tenant_id" in filters:
        filters["project_id"] = filters.pop("tenant_id")
    exact = [filters[k] for k in ("id", "device_id", "description", "name") if k in filters]
    return API.page(
        world,
        request,
        row.kind,
        lambda document: view(document, request.query.get("fields")),
        lambda document: all(_matches(document.get(k), asked) for k, asked in filters.items()),
        holding=next((values[0] for values in exact if len(values) == 1), ""),
    )


def _matches(value: Any, asked: list[str]) -> bool:
    if isinstance(value, bool):
        return str(value).lower() in map(str.lower, asked)
    if isinstance(value, list):
        # A list of maps is asked for as in `fixed_ips=subnet_id=...`.
        held = {
            text
            for item in value
            for text in (
                [f"{k}={v}" for k, v in item.items()] if isinstance(item, dict) else [item]
            )
        }
        return held >= {part for text in asked for part in text.split(",")}
    return str("" if value is None else value) in asked


@API.route("GET", "/extensions")
def _extensions(world: World, request: Request) -> Document:
    return {"extensions": [_extension(alias) for alias in _EXTENSIONS.split()]}


@API.route("GET", "/extensions/{alias}")
def _show_extension(world: World, request: Request, alias: str) -> Document:
    if alias not in _EXTENSIONS.split():
        raise Refusal(404, f"Extension with alias {alias} does not exist")
    return {"extension": _extension(alias)}


def _extension(alias: str) -> Document:
    return {"alias": alias, "name": alias, "description": "", "updated": "", "links": []}
