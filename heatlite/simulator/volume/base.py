"""What volumes, snapshots and backups share: lists, updates, metadata, and a slow start and end."""

import ast
import operator
from collections.abc import Callable

from heatlite.simulator.api import Api, Refusal, Request, checked, invalid, metadata, text
from heatlite.simulator.world import (
    Document,
    OverQuota,
    World,
    change,
    parse_time,
    public,
    timestamp,
    vanish,
)

View = Callable[[Request, Document], Document]
_NOT_FILTERS = {"limit", "marker", "sort", "sort_key", "sort_dir", "all_tenants", "with_count"}
_COMPARISONS = {
    "gt": operator.gt,
    "gte": operator.ge,
    "eq": operator.eq,
    "neq": operator.ne,
    "lt": operator.lt,
    "lte": operator.le,
}


def over_quota(excess: OverQuota) -> Refusal:
    quota, limit = excess.quota, excess.limit
    if quota.endswith("gigabytes"):
        name, what = (
            ("Volume", "volume or snapshot") if quota == "gigabytes" else ("VolumeBackup", "backup")
        )
        return Refusal(
            413,
            f"{name}SizeExceedsAvailableQuota: Requested {what} exceeds allowed {quota} quota. "
            f"Requested {excess.asked}G, quota is {limit}G and {excess.used}G has been consumed.",
        )
    which = f" for quota '{quota}'." if quota == "volumes" else ""
    message = f"Maximum number of {quota} allowed ({limit}) exceeded{which}"
    return Refusal(413, f"{quota[:-1].title()}LimitExceeded: {message}")


API = Api(
    "block-storage",
    "cinder",
    "volume",
    "v3",
    {
        "volumes": "Volume {} could not be found.",
        "snapshots": "Snapshot {} could not be found.",
        "backups": "Backup {} could not be found.",
        "volume_types": "Volume type {} could not be found.",
        "encryptions": "Volume type encryption for type {} does not exist.",
    },
    over_quota=over_quota,
    discovery=(300, "v3.0"),
    lowest_microversion="3.0",
)


def unfit(noun: str, why: str) -> Refusal:
    return Refusal(400, f"Invalid {noun}: {why}")


def labels(given: Document) -> Document:
    """The name, description and metadata of a new object."""
    names = {key: given.get(key) and text(key, given[key]) for key in ("name", "description")}
    return {**names, "metadata": metadata(given.get("metadata") or {})}


def dated(document: Document) -> Document:
    updated = document.get("_updated")
    return public(document) | {
        "created_at": timestamp(document["_created"], ".000000"),
        "updated_at": None if updated is None else timestamp(updated, ".000000"),
    }


def finish_creating(world: World, document: Document) -> None:
    outcome = {"status": "available"}
    if reason := world.failure(document["_kind"], "create"):
        outcome = failed(world, document, "error", reason)
    world.later(world.timings.volume, change, document, **outcome)


def start_deleting(world: World, document: Document) -> None:
    world.cancel(document)
    document["status"] = "deleting"
    if reason := world.failure(document["_kind"], "delete"):
        status = "error" if document["_kind"] == "backups" else "error_deleting"
        world.later(
            world.timings.delete, change, document, **failed(world, document, status, reason)
        )
    else:
        world.later(world.timings.delete, vanish, document)


def failed(world: World, document: Document, status: str, reason: str) -> dict[str, str]:
    """The fields that show a failure. Only a backup has its reason: others leave a user message."""
    if document["_kind"] == "backups":
        return {"status": status, "fail_reason": reason}
    message = {"resource_uuid": document["id"], "user_message": reason, "message_level": "ERROR"}
    world.add("messages", message)
    return {"status": status}


def declare(kind: str, view: View, brief: str | None, filters: str) -> None:
    """The routes that read and label a kind. `brief` names the fields of its short list."""
    singular, one = kind[:-1], f"/{kind}/{{{kind}}}"

    @API.route("GET", f"/{kind}(/detail)?")
    def index(world: World, request: Request) -> Document:
        def shown(document: Document) -> Document:
            whole = view(request, document)
            is_whole = brief is None or request.path.endswith("/detail")
            return whole if is_whole else {key: whole[key] for key in (brief or "").split()}

        wanted, holding = _filter(request, filters.split())
        return API.page(world, request, kind, shown, wanted, newest_first=True, holding=holding)

    @API.route("GET", one)
    def show(world: World, request: Request, document: Document) -> Document:
        return {singular: view(request, document)}

    @API.route("PUT", one)
    def update(world: World, request: Request, document: Document) -> Document:
        given = checked(request, singular, "", "name description metadata")
        if not given:
            raise invalid(singular, given, "{} is not valid under any of the given schemas")
        document.update({key: value for key, value in labels(given).items() if key in given})
        return {singular: view(request, document)}

    if kind != "backups":
        _declare_metadata(f"{one}/metadata")


def _declare_metadata(path: str) -> None:
    @API.route("GET", path)
    def show(world: World, request: Request, document: Document) -> Document:
        return {"metadata": document["metadata"]}

    @API.route("POST", path)
    @API.route("PUT", path)
    def write(world: World, request: Request, document: Document) -> Document:
        kept = document["metadata"] if request.method == "POST" else {}
        document["metadata"] = kept | metadata(request.body["metadata"])
        return {"metadata": document["metadata"]}

    @API.route("DELETE", path + "/{key}")
    def delete(world: World, request: Request, document: Document, key: str) -> None:
        if document["metadata"].pop(key, None) is None:
            noun = document["_kind"][:-1].title()
            raise Refusal(404, f"{noun} {document['id']} has no metadata with key {key}.")


def _filter(request: Request, allowed: list[str]) -> tuple[Callable[[Document], bool], str]:
    """The test of a document, and text that any match must hold."""
    asked = {key: values[-1] for key, values in request.query.items() if key not in _NOT_FILTERS}
    if request.minor >= 60:
        allowed = [*allowed, "created_at", "updated_at"]
    if (unknown := sorted(asked.keys() - set(allowed))) and request.minor >= 31:
        raise Refusal(400, f"Invalid filters {','.join(unknown)} are found in query options.")
    asked = {key: value for key, value in asked.items() if key in allowed}
    try:
        pairs = dict(ast.literal_eval(asked.pop("metadata", "{}")))
    except (SyntaxError, RecursionError, MemoryError):
        raise Refusal(400, "Invalid input received: the metadata filter is not a map") from None
    periods = [
        (field, _COMPARISONS[comparison], parse_time(moment))
        for key, field in (("created_at", "_created"), ("updated_at", "_updated"))
        for condition in filter(None, asked.pop(key, "").split(","))
        for comparison, moment in [condition.split(":", 1)]
    ]

    def wanted(document: Document) -> bool:
        return (
            pairs.items() <= document["metadata"].items()
            and all(str(document[key]) == value for key, value in asked.items())
            and all(key in document and holds(document[key], t) for key, holds, t in periods)
        )

    return wanted, asked.get("name") or str(next(reversed(pairs.values()), ""))
