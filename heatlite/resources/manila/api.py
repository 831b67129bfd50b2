"""The REST clients for Manila's shares and related objects, which its resource types use."""

import contextlib
from collections.abc import Container, Iterable, Mapping
from typing import Any, ClassVar

from heatlite.plugin import (
    ByFields,
    CloudError,
    Conflict,
    InMetadata,
    NotFound,
    RestCollection,
    Status,
)

Record = dict[str, Any]


class _Manila(RestCollection):
    """The base of the clients for Manila's objects."""

    service, detail = "shared-file-system", "/detail"
    #: The first version in which a GET lists access rules. From 2.51 a share network has another form.
    microversion = (2, 45)
    filters: ClassVar[Container[str]] = ("name",)

    def send_action(self, object_id: str, action: str, **arguments: Any) -> None:
        self.request("POST", object_id, "action", body={action: arguments})


class Shares(_Manila):
    path, key, noun = "/shares", "share", "share"
    marker = InMetadata()
    status = Status(
        ready={"available"},
        busy={
            *("creating", "creating_from_snapshot", "extending", "shrinking", "reverting"),
            *("migrating", "migrating_to", "server_migrating", "replication_change", "ensuring"),
            *("backup_creating", "backup_restoring", "awaiting_transfer", "manage_starting"),
        },
        failed={"error"},
        deleting={"deleting"},
        stuck={
            *("error_deleting", "extending_error", "shrinking_error", "reverting_error"),
            *("shrinking_possible_data_loss_error", "backup_restoring_error", "inactive"),
            *("manage_error", "unmanage_error"),
        },
    )

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        # An update ignores the names that a create takes.
        names = {"name": "display_name", "description": "display_description"}
        if own := {names.get(k, k): v for k, v in fields.items() if k != "metadata"}:
            super().update(object_id, own)
        if "metadata" in fields:
            self.request("PUT", object_id, "metadata", body={"metadata": fields["metadata"]})

    def delete(self, object_id: str) -> None:
        try:
            super().delete(object_id)
        except CloudError as error:
            # Manila says with 403 that the share is busy, or is being deleted already.
            if error.status != 403:
                raise
            found = (self.get(object_id) or {"status": "deleting"})["status"]
            if found in self.status.busy:
                raise Conflict(str(error), error.status, error.request_id) from error
            if found != "deleting":
                raise

    def explain(self, reading: Record) -> str | None:
        with contextlib.suppress(CloudError):
            messages = self.cloud.collection(_Messages).matching(resource_id=reading["id"])
            return messages[0]["user_message"] if messages else None
        return None


class _Messages(_Manila):
    """Manila's explanations of failures, newest first."""

    path, key, noun, detail, filters = "/messages", "message", "message", "", ("resource_id",)


class AccessRules(_Manila):
    path, key, plural, noun = "/share-access-rules", "access", "access_list", "access rule"
    detail, filters, list_has_details, status_key = "", ("share_id",), False, "state"
    status = Status(
        ready={"active"},
        busy={"queued_to_apply", "applying", "queued_to_update", "updating"},
        failed={"error"},
        deleting={"queued_to_deny", "denying"},
    )


class Snapshots(_Manila):
    path, key, noun = "/snapshots", "snapshot", "share snapshot"
    constraint = "manila.share_snapshot"


class ShareNetworks(_Manila):
    path, key, noun = "/share-networks", "share_network", "share network"
    constraint = "manila.share_network"


class SecurityServices(_Manila):
    path, key, noun = "/security-services", "security_service", "security service"
    filters = ("name", "share_network_id")


class ShareTypes(_Manila):
    path, key, plural, noun = "/types", "share_type", "share_types", "share type"
    constraint, detail, filters, in_project = "manila.share_type", "", (), False
    marker = ByFields("name")

    def listed(self, **query: Any) -> Iterable[Record]:
        return super().listed(is_public="all")

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        """Replace the extra specs, which are all that can change."""
        wanted = fields["extra_specs"]
        stale = self.show(object_id)["extra_specs"].keys() - wanted.keys()
        body = {"extra_specs": wanted}
        self.request("POST", object_id, "extra_specs", body=body, repeatable=True)
        for key in sorted(stale):
            with contextlib.suppress(NotFound):
                self.request("DELETE", object_id, "extra_specs", key)
