"""Simulated Designate. Zones and record sets are stored, but no name server answers for them.

Each `_Designate(...)` call below declares one kind of object, with its fields and REST routes.
"""

from typing import Any

from heatlite.simulator.api import Api, Refusal, Request
from heatlite.simulator.collection import REQUIRED, Collection, Unique, Work, children
from heatlite.simulator.state import CloudState, Document


def _error(refusal: Refusal) -> Document:
    return {"code": refusal.status, "type": refusal.name, "message": refusal.message}


API = Api("dns", "designate", "dns", "v2", {}, _error, versioned_endpoint=False)


class _Designate(Collection):
    """A collection of Designate's, whose objects show their pending change as `action`."""

    api, owner = API, "project_id"
    common = {
        "fields": {"description": None},
        "read_only": {"project_id": None, "status": "ACTIVE", "action": "NONE"},
    }

    def index(self, cloud: CloudState, request: Request, *parents: Document) -> Any:
        page = super().index(cloud, request, *parents)
        links = page.pop(f"{self.plural}_links", ())
        return page | {"links": {link["rel"]: link["href"] for link in links}}

    def begin(self, cloud: CloudState, document: Document, name: str) -> None:
        document["action"] = name.upper()
        super().begin(cloud, document, name)

    def view(self, cloud: CloudState, request: Request, document: Document) -> Document:
        shown = super().view(cloud, request, document)
        return shown | {"action": "NONE"} if shown["status"] == "ACTIVE" else shown


def _check(document: Document, before: Document) -> None:
    if before.get("action") == "DELETE":
        raise Refusal(400, "Can not update a deleting zone", "bad_request")
    if not document["name"].endswith(".") or len(document["description"] or "") > 160:
        raise Refusal(400, "Provided object does not match schema", "invalid_object")


def _validate_zone(cloud: CloudState, zone: Document, before: Document) -> None:
    if zone.get("_provided") and not zone["name"].endswith("."):
        # It was invented for an id.
        zone["name"] += "."
    _check(zone, before)
    is_primary = zone["type"] == "PRIMARY"
    if is_primary == bool(zone["masters"]) or (is_primary and not zone["email"]):
        raise Refusal(400, "Provided object does not match schema", "invalid_object")
    zone["masters"] = [one.removesuffix(":53") for one in zone["masters"]]
    zone["serial"] += 1


def _validate_records(cloud: CloudState, own: Document, before: Document) -> None:
    _check(own, before)
    zone = cloud["dns_zones", own["zone_id"]]
    if not (zone.get("_invented") or f".{own['name']}".endswith(f".{zone['name']}")):
        message = "RecordSet is not contained within it's parent zone"
        raise Refusal(400, message, "invalid_recordset_location")
    for other in children(cloud, zone, "recordsets"):
        if other["name"] == own["name"] and (other["type"] == "CNAME") != (own["type"] == "CNAME"):
            message = "CNAME recordsets may not share a name with any other records"
            raise Refusal(400, message, "invalid_recordset_location")
    own.update(zone_name=zone["name"], records=sorted(set(own["records"])))
    zone["serial"] += 1


_SLOW = Work(busy="PENDING", done="ACTIVE", failed="ERROR", timing="action")
_USUAL: dict[str, Any] = {
    "key": None,
    "created": 202,
    "deleted": 202,
    "private": True,
    "dates": ".000000",
    "work": dict.fromkeys(("create", "update", "delete"), _SLOW),
}
# designate/objects/adapters/api_v2/zone.py and recordset.py.
_Designate(
    "dns_zones",
    "Zone",
    path="/zones",
    plural="zones",
    update_method="PATCH",
    fields={"email": None, "ttl": 3600, "masters": []},
    create_only={"name": REQUIRED, "type": "PRIMARY", "attributes": {}},
    read_only={"serial": 0},
    unique=Unique("name", "Duplicate Zone", "duplicate_zone"),
    validate=_validate_zone,
    **_USUAL,
)
_RECORD_SETS = _Designate(
    "recordsets",
    "RecordSet",
    path="/zones/{dns_zones}/recordsets",
    fields={"records": REQUIRED, "ttl": None},
    create_only={("name", "type"): REQUIRED},
    read_only={("zone_id", "zone_name"): None},
    parents={"zone_id": "dns_zones"},
    unique=Unique("name type zone_id", "Duplicate RecordSet", "duplicate_recordset"),
    validate=_validate_records,
    **_USUAL,
)
API.route("GET", "/recordsets")(_RECORD_SETS.index)
