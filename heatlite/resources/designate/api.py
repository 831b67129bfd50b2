"""The REST clients for Designate's zones and record sets, which its resource types use."""

import hashlib
from collections.abc import Mapping
from typing import Any

from heatlite.plugin import InDescription, Marker, RestCollection, Status

Record = dict[str, Any]
LONGEST_DESCRIPTION = 160


class _InShortDescription(InDescription):
    """A marker in the description, with its path hashed if it would be too long for Designate."""

    def write(self, record: Mapping[str, Any], marker: Marker | None) -> Record:
        return super().write(record, marker and _shortened(marker))

    def filters(self, marker: Marker) -> Record:
        return super().filters(_shortened(marker))

    def put(self, fields: Mapping[str, Any], marker: Marker) -> Record:
        return super().put(fields, _shortened(marker))


def _shortened(marker: Marker) -> Marker:
    if len(marker.text) <= LONGEST_DESCRIPTION:
        return marker
    digest = hashlib.sha256(marker.path.encode()).hexdigest()
    return Marker(marker.stack, f"~{digest[:24]}", marker.attempt)


class _Designate(RestCollection):
    """The base of Designate's collections. An object that is being deleted shows as DELETED."""

    service, key = "dns", None
    marker = _InShortDescription()
    #: ERROR says only that too few name servers have confirmed a change. Designate tries again.
    status = Status(
        ready={"ACTIVE"}, busy={"PENDING"}, failed=(), deleting={"DELETED"}, stuck={"ERROR"}
    )

    def normalised(self, record: Record) -> Record:
        is_going = (record["status"], record["action"]) == ("PENDING", "DELETE")
        return record | {"status": "DELETED"} if is_going else record


class Zones(_Designate):
    path, noun, constraint = "/v2/zones", "DNS zone", "designate.zone"
    update_method = "PATCH"


class RecordSets(_Designate):
    path, noun = "/v2/zones/{}/recordsets", "record set"


class AllRecordSets(_Designate):
    """The record sets of all zones. They can only be listed."""

    path, noun = "/v2/recordsets", "record set"
