"""What the modules of simulated Cinder share: the `API` on which they declare routes, and the base
class for volumes, snapshots and backups.

The objects' fields are those of cinder/api/schemas/.
"""

import ast
from dataclasses import dataclass

from heatlite.simulator.api import (
    Api,
    Refusal,
    Request,
    declare_metadata,
    invalid,
    metadata,
    text,
)
from heatlite.simulator.collection import UNSET, Collection, Filters, Work
from heatlite.simulator.state import CloudState, Document, OverQuota


def over_quota(excess: OverQuota) -> Refusal:
    quota, limit = excess.quota, excess.limit
    if quota.endswith("gigabytes"):
        name = "Volume" if quota == "gigabytes" else "VolumeBackup"
        what = "volume or snapshot" if quota == "gigabytes" else "backup"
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
    {"encryptions": "Volume type encryption for type {} does not exist."},
    over_quota=over_quota,
    discovery=(300, "v3.0"),
    lowest_microversion="3.0",
)


def invalid_object(noun: str, why: str) -> Refusal:
    """Return Cinder's 400 error "Invalid <noun>: <why>"."""
    return Refusal(400, f"Invalid {noun}: {why}")


@dataclass(eq=False, kw_only=True)
class Cinder(Collection):
    """A collection of volumes, snapshots or backups, which take time to create and to delete."""

    api, newest_first = API, True
    common = {
        "fields": {("name", "description"): None},
        "read_only": {"status": "creating", ("created_at", "updated_at"): UNSET},
    }
    created: int = 202
    deleted: int = 202
    private: bool = True
    dates: str | None = ".000000"
    #: The fields that a list can be filtered by: etc/cinder/resource_filters.json.
    filtered_by: str
    undeleted: str = "error_deleting"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind != "backups":
            declare_metadata(API, self.one, 200)
        self.work = {
            "create": Work(busy="creating", done="available", failed="error", timing="volume"),
            "delete": Work(busy="deleting", done="", failed=self.undeleted, timing="delete"),
        }

    def given(self, request: Request, is_new: bool) -> Document:
        given = super().given(request, is_new)
        if not (given or is_new):
            raise invalid(self.key, given, "{} is not valid under any of the given schemas")
        for key in ("name", "description"):
            text(key, given.get(key) or "")
        if "metadata" in given:
            given["metadata"] = metadata(given["metadata"] or {})
        return given

    def filters(self, request: Request, asked: Filters) -> Filters:
        offered = {key: asked[key][-1:] for key in self.filtered_by.split() if key in asked}
        unknown = ",".join(sorted(asked.keys() - {*offered, "all_tenants", "with_count"}))
        if unknown and request.minor >= 31:
            raise Refusal(400, f"Invalid filters {unknown} are found in query options.")
        try:
            if "metadata" in offered:
                offered["metadata"] = [dict(ast.literal_eval(*offered["metadata"]))]
        except (SyntaxError, RecursionError, MemoryError):
            raise invalid_object("input received", "the metadata filter is not a map") from None
        return offered

    def delete(self, cloud: CloudState, document: Document) -> None:
        if document["status"] not in ("available", "error"):
            raise invalid_object(str(self.key), f"{self.noun} status must be available or error")
        super().delete(cloud, document)

    def failed(self, cloud: CloudState, document: Document, status: str, reason: str) -> Document:
        """Return the fields of an object whose work has failed.

        Only a backup shows the reason itself. For the others it is stored as a user message.
        """
        if self.kind == "backups":
            return {"status": status, "fail_reason": reason}
        message = {"resource_uuid": document["id"], "user_message": reason}
        cloud.add("messages", message | {"message_level": "ERROR"})
        return {"status": status}
