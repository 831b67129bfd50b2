"""Keystone's collections: domains, projects, users, groups, roles and the service catalog.

Most of them are for administrators only.
"""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from heatlite.cloud.marker_strategies import InDescription
from heatlite.cloud.rest_collection import RestCollection
from heatlite.cloud.watcher import Reading


class KeystoneCollection(RestCollection):
    """The base of Keystone's collections, whose objects belong to no project."""

    service = "identity"
    update_method = "PATCH"
    in_project = False
    list_has_details = True
    # Keystone has no filter for descriptions, and refuses some that it does not know.
    filters = ("name", "domain_id")
    marker = InDescription("name", "domain_id")

    def named(self, name: str) -> Iterable[Reading]:
        # An id need not look like one: the first domain's is "default".
        if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) and (found := self.get(name)):
            return [found]
        return self.matching(name=name)


class _InDomain(KeystoneCollection):
    """Keystone objects whose names are unique only within a domain, written as "name{domain}"."""

    def named(self, name: str) -> Iterable[Reading]:
        if not (parts := re.fullmatch(r"(.+)\{(.+)\}", name)):
            return super().named(name)
        domain = self.cloud.collection(Domains).find(parts[2])
        found = self.matching(name=parts[1], domain_id=domain["id"])
        return ({**one, "name": name} for one in found if one["name"] == parts[1])


class Domains(KeystoneCollection):
    noun = key = "domain"
    path = "/v3/domains"
    constraint = "keystone.domain"


class Projects(_InDomain):
    noun = key = "project"
    path = "/v3/projects"
    constraint = "keystone.project"


class Users(_InDomain):
    noun = key = "user"
    path = "/v3/users"
    constraint = "keystone.user"

    def normalised(self, record: Reading) -> Reading:
        """Fill in the fields that Keystone leaves out while they are not set."""
        return {"email": None, "default_project_id": None, **record}


class Groups(_InDomain):
    noun = key = "group"
    path = "/v3/groups"
    constraint = "keystone.group"


class Roles(_InDomain):
    noun = key = "role"
    path = "/v3/roles"
    constraint = "keystone.role"


class Regions(KeystoneCollection):
    noun = key = "region"
    path = "/v3/regions"
    constraint = "keystone.region"

    def named(self, name: str) -> Iterable[Reading]:
        """List all regions, each with its id as its name."""
        return ({**one, "name": one["id"]} for one in self.matching())


class Services(KeystoneCollection):
    noun = key = "service"
    path = "/v3/services"
    constraint = "keystone.service"


class Endpoints(KeystoneCollection):
    noun = key = "endpoint"
    path = "/v3/endpoints"


class RoleAssignments(KeystoneCollection):
    """The roles of users and groups, as one record for each user or group.

    A record's id is "users/ID" or "groups/ID". Its "roles" has each role that was granted directly,
    with its scope, by the API path of the grant.
    """

    noun = "role assignment"
    path = "/v3/role_assignments"

    def fetch(self, object_id: str) -> Reading:
        kind, own_id = object_id.split("s/", 1)
        return self._by_holder({object_id}, {f"{kind}.id": unquote(own_id)})[object_id]

    def watched(self, ids: set[str]) -> Iterable[Reading]:
        """Return the records of these users and groups for a poll, from one list of all assignments."""
        return self._by_holder(ids, {}).values()

    def _by_holder(self, ids: set[str], query: dict[str, str]) -> dict[str, Reading]:
        records: dict[str, Reading] = {holder: {"id": holder, "roles": {}} for holder in ids}
        for one in self.listed(**query):
            kind = "user" if "user" in one else "group"
            holder = f"{kind}s/{quote(one[kind]['id'])}"
            path = "/v3/" + quote(one["links"]["assignment"].rpartition("/v3/")[2])
            scope = {
                k: v.get("id", v) if isinstance(v, dict) else v for k, v in one["scope"].items()
            }
            record = records.setdefault(holder, {"id": holder, "roles": {}})
            record["roles"][path] = {"role": one["role"]["id"], **scope}
        return records
