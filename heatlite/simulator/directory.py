"""Simulated Keystone's domains, projects, users, groups, roles, regions, services and endpoints.

It also holds the grants, which are role assignments and group memberships. Each `_Keystone(...)`
call below declares one kind of object, with its fields and REST routes.
"""

import re
import uuid
from dataclasses import dataclass
from typing import Any

from heatlite.simulator.accounts import ACCOUNTS, DOMAIN, PROJECT, USER
from heatlite.simulator.api import Refusal, Request, text
from heatlite.simulator.collection import COLLECTIONS, REQUIRED, UNSET, Collection, Filters, Unique
from heatlite.simulator.identity import API, REGION
from heatlite.simulator.state import CloudState, Document

#: By field, the kind that it refers to.
_OWNERS = {
    "domain_id": "domains",
    "parent_id": "projects",
    "parent_region_id": "regions",
    "region_id": "regions",
    "service_id": "services",
}
_GRANTS = (
    "/groups/{groups}/users/{users}",
    *(
        f"/{target}/{{{target}}}/{holder}/{{{holder}}}/roles/{{roles}}"
        for target in ("projects", "domains")
        for holder in ("users", "groups")
    ),
)
API.kinds["grants"] = "Could not find grant: {}."


@dataclass(eq=False, kw_only=True)
class _Keystone(Collection):
    """A collection of Keystone's, which stores unknown fields too.

    See `additionalProperties` in keystone/*/schema.py.
    """

    api, common = API, {"read_only": {"links": UNSET}}
    update_method: str = "PATCH"
    missing: str = "Could not find %s: {}."
    hidden_fields: str = "password"
    longest_name: int = 255

    def __post_init__(self) -> None:
        super().__post_init__()
        self.lenient = lambda request: True
        if "name" in self.table and self.table["name"].default is REQUIRED:
            why = "Duplicate entry found with name {name}."
            self.unique = Unique(
                "name domain_id", f"Conflict occurred attempting to store {self.noun} - {why}"
            )

    def view(self, cloud: CloudState, request: Request, document: Document) -> Document:
        link = f"{API.url(request)}{self.path}/{document['id']}"
        return super().view(cloud, request, document) | {"links": {"self": link}}

    def index(self, cloud: CloudState, request: Request, *parents: Document) -> Document:
        page = super().index(cloud, request)
        (link,) = page.pop(f"{self.kind}_links", [{}])
        return {**page, "links": {"next": link.get("href")}}

    def filters(self, request: Request, asked: Filters) -> Filters:
        usual: Filters = {"domain_id": [""]} if self.kind == "roles" else {}
        return usual | super().filters(request, asked)

    def create(self, cloud: CloudState, /, **given: Any) -> Document:
        return super().create(cloud, **given | {"id": given.get("id") or uuid.uuid4().hex})

    def check(self, cloud: CloudState, document: Document, before: Document) -> None:
        if "name" in document:
            text("name", document["name"], 1, self.longest_name)
        for field, status in (("id", 400), ("domain_id", 400), ("parent_id", 403)):
            if before and document.get(field) != before.get(field):
                raise Refusal(status, f"Update of `{field}` is not allowed.")
        if self.kind == "projects":
            document["parent_id"] = document["parent_id"] or document["domain_id"]
        for field, owner in _OWNERS.items():
            is_top = field == "parent_id" and document.get(field) == document.get("domain_id")
            if document.get(field) and not is_top:
                API.need(cloud, owner, document[field], 400 if self.kind == "endpoints" else 404)
        super().check(cloud, document, before)

    def update(self, cloud: CloudState, document: Document, /, **given: Any) -> None:
        super().update(cloud, document, **given)
        if "password" in given or given.get("enabled") is False:
            for token in cloud.scan("tokens", holding=document["id"]):
                cloud.remove(token)

    def delete(self, cloud: CloudState, document: Document) -> None:
        kind, own_id = self.kind, document["id"]
        if kind == "domains" and document["enabled"]:
            raise Refusal(403, "Cannot delete a domain that is enabled, please disable it first.")
        if kind == "projects" and cloud.where(kind, "parent_id", own_id):
            raise Refusal(403, f"Cannot delete the project {own_id} since it is not a leaf.")
        if kind == "regions" and cloud.where("endpoints", "region_id", own_id):
            raise Refusal(403, f"Unable to delete region {own_id}: it has associated endpoints.")
        remove(cloud, document)


_TENANT = {"name": REQUIRED, "description": "", "enabled": True, "tags": []}
_IN_DOMAIN = {"domain_id": DOMAIN["id"]}
_Keystone("domains", "domain", fields=_TENANT, longest_name=64)
_Keystone(
    "projects",
    "project",
    fields=_TENANT,
    create_only=_IN_DOMAIN | {"parent_id": None, "is_domain": False},
    longest_name=64,
)
_Keystone(
    "users",
    "user",
    fields={
        "name": REQUIRED,
        "enabled": True,
        ("description", "email", "password", "default_project_id"): UNSET,
    },
    create_only=_IN_DOMAIN,
    read_only={"password_expires_at": None},
)
_Keystone("groups", "group", fields={"name": REQUIRED, "description": ""}, create_only=_IN_DOMAIN)
_Keystone(
    "roles", "role", fields={"name": REQUIRED, "description": None}, create_only={"domain_id": None}
)
_Keystone(
    "regions",
    "region",
    fields={"description": "", "parent_region_id": None},
    create_only={"id": UNSET},
)
_Keystone(
    "services",
    "service",
    fields={"type": REQUIRED, "enabled": True, ("name", "description"): UNSET},
)
_Keystone(
    "endpoints",
    "endpoint",
    fields={
        ("service_id", "interface", "url"): REQUIRED,
        "enabled": True,
        "region_id": None,
        "name": UNSET,
    },
)


def add(kind: str, cloud: CloudState, name: str, **fields: Any) -> Document:
    """Add a Keystone object as the operator would. `name` may be "name{domain}"."""
    if parts := re.fullmatch(r"(.+)\{(.+)\}", name):
        domain = cloud.get("domains", parts[2]) or cloud.where("domains", "name", parts[2])[0]
        name, fields["domain_id"] = parts[1], domain["id"]
    return COLLECTIONS[kind].create(
        cloud, **{"id" if kind == "regions" else "name": name, **fields}
    )


def seed(cloud: CloudState) -> None:
    """Add the default domain, project, user and region to a new cloud."""
    add("domains", cloud, DOMAIN["name"], id=DOMAIN["id"])
    add("projects", cloud, PROJECT, id=cloud.project_id)
    add("users", cloud, USER, id=cloud.user_id)
    add("regions", cloud, REGION)


def open_accounts(cloud: CloudState) -> None:
    """Add the users of `ACCOUNTS`, with their domains, projects and roles, to a new cloud."""

    def have(kind: str, name: str, **fields: Any) -> Document:
        named = cloud.where(kind, "name", name)
        found = [one for one in named if fields.items() <= one.items()]
        return found[0] if found else add(kind, cloud, name, **fields)

    for role in ("reader", "heat_stack_user"):
        have("roles", role)
    for name, (domain_name, project, roles) in ACCOUNTS.items():
        domain = have("domains", domain_name)
        user = have("users", name, domain_id=domain["id"])
        target = have("projects", project, domain_id=domain["id"]) if project else domain
        for role in roles:
            _grant(cloud, None, target, user, have("roles", role))
    cloud["users", cloud.user_id]["default_project_id"] = cloud.project_id


def publish(cloud: CloudState, service_type: str, url: str) -> None:
    """Put a service into the catalog at that URL, in place of any other of the same type."""
    for service in cloud.where("services", "type", service_type):
        remove(cloud, service)
    service = add("services", cloud, service_type, type=service_type)
    for interface in ("public", "internal"):
        place = {"service_id": service["id"], "region_id": REGION, "interface": interface}
        COLLECTIONS["endpoints"].create(cloud, **place, url=url)


def remove(cloud: CloudState, document: Document) -> None:
    """Remove a Keystone object, with the objects, tokens, trusts and grants that refer to it."""
    fields = [field for field, owner in _OWNERS.items() if owner == document["_kind"]]
    cloud.remove(document)
    for other in cloud.scan("tokens", *API.kinds, holding=document["id"]):
        references = other if other["_kind"] in ("tokens", "trusts") else fields
        owners = other["_parties"] if other["_kind"] == "grants" else map(other.get, references)
        if document["id"] in owners and cloud.get(other["_kind"], other["id"]):
            remove(cloud, other)


def _grant(cloud: CloudState, request: Request | None, *parties: Document) -> None:
    path = "".join(f"/{one['_kind']}/{one['id']}" for one in parties)
    if not cloud.get("grants", path):
        cloud.add("grants", {"id": path, "_parties": [one["id"] for one in parties]})


def _check_grant(cloud: CloudState, request: Request, *parties: Document) -> None:
    API.need(cloud, "grants", request.path)


def _revoke(cloud: CloudState, request: Request, *parties: Document) -> None:
    cloud.remove(API.need(cloud, "grants", request.path))


@API.route("GET", "/role_assignments")
def _assignments(cloud: CloudState, request: Request) -> Document:
    asked = {request.parameter("user.id"), request.parameter("group.id")} - {None}
    found = []
    for grant in cloud.scan("grants"):
        parts = re.findall(r"/(\w+)s/([^/]+)", grant["id"])
        if len(parts) == 3 and asked <= {parts[1][1]}:
            scope, holder, role = ({kind: {"id": one}} for kind, one in parts)
            links = {"assignment": API.url(request) + grant["id"]}
            found.append({"scope": scope, **holder, **role, "links": links})
    return {"role_assignments": found}


@API.route("GET", "/users/{users}/groups")
def _memberships(cloud: CloudState, request: Request, user: Document) -> Document:
    groups = cloud.scan("groups")
    joined = (x for x in groups if cloud.get("grants", f"/groups/{x['id']}/users/{user['id']}"))
    return {"groups": [COLLECTIONS["groups"].view(cloud, request, group) for group in joined]}


for _path in _GRANTS:
    for _method, _handler in (("PUT", _grant), ("HEAD", _check_grant), ("DELETE", _revoke)):
        API.route(_method, _path, 204)(_handler)
