import contextlib

from heatlite.plugin import NotFound
from heatlite.plugin.collections import (
    Domains,
    Endpoints,
    Groups,
    Projects,
    Regions,
    Roles,
    Services,
    Users,
)
from tests.lives.case import Life, Like, ref, resource

_ = "OS::Keystone::"
_DOMAIN = {"domain": resource(_ + "Domain")}
_ROLES = {"project": resource(_ + "Project"), "role": resource(_ + "Role")}
_NO_NAME = "a region has only an id"
_ON_PROJECT = {"role": ref("role"), "project": ref("project")}
_ON_DOMAIN = {"role": ref("role"), "domain": "default"}


def _changing(collection, **fields):
    return lambda lab, id: lab.cloud.collection(collection).update(id, fields)


def _revoking(holder):
    def revoke(lab, _id):
        ids = {name: row.physical_id for name, row in lab.resources("ground").items()}
        for scope in ("domains/default", f"projects/{ids['project']}"):
            path = f"/v3/{scope}/{holder}s/{ids[holder]}/roles/{ids['role']}"
            with contextlib.suppress(NotFound):
                lab.cloud.rest("identity").request("DELETE", path)

    return revoke


LIVES = {
    "domain": Life(
        _ + "Domain",
        {"description": "first"},
        update={"name": "heatlite-life-domain", "description": None},
        drift=_changing(Domains, enabled=False),
        admin=True,
        shown={"description": "first"},
    ),
    "project": Life(
        _ + "Project",
        {"name": "heatlite-life-project", "tags": ["a"]},
        update={"tags": None, "description": "second", "enabled": False},
        replace={"parent": ref("parent")},
        ground={"parent": resource(_ + "Project")},
        vary={"tags": ["b", "c"], "domain": "default", "parent": ref("parent")},
        drift=_changing(Projects, tags=["other"]),
        attributes={"name": "heatlite-life-project", "parent_id": "default", "enabled": True},
        admin=True,
    ),
    "role": Life(
        _ + "Role",
        {},
        update={"name": "heatlite-life-role"},
        replace={"domain": ref("domain")},
        ground=_DOMAIN,
        vary={"domain": ref("domain")},
        drift=_changing(Roles, name="heatlite-life-other"),
        admin=True,
        shown={"name": Like("test-subject-.+"), "domain_id": None},
    ),
    "user": Life(
        _ + "User",
        {"email": "a@example.org", "default_project": ref("project"), "roles": [_ON_PROJECT]},
        update={"email": None, "default_project": None, "roles": None, "groups": [ref("group")]},
        replace={"domain": ref("domain")},
        ground={
            **_ROLES,
            **_DOMAIN,
            "group": resource(_ + "Group"),
            "other": resource(_ + "Project"),
        },
        vary={
            "email": "b@example.org",
            "password": "Second-password1",
            "default_project": ref("other"),
            "domain": ref("domain"),
            "groups": [ref("group")],
            "roles": [_ON_PROJECT, _ON_DOMAIN],
        },
        excused={"drift password": "Keystone never gives a password back"},
        drift=_changing(Users, enabled=False),
        attributes={"domain_id": "default", "enabled": True},
        admin=True,
    ),
    "group": Life(
        _ + "Group",
        {"name": "heatlite-life-group"},
        update={"roles": [_ON_PROJECT]},
        replace={"domain": ref("domain"), "roles": None},
        ground={**_ROLES, **_DOMAIN},
        vary={"domain": ref("domain"), "roles": [_ON_PROJECT]},
        drift=_changing(Groups, description="other"),
        admin=True,
        shown={"name": "heatlite-life-group"},
    ),
    **{
        f"{holder}_roles": Life(
            f"{_}{holder.title()}RoleAssignment",
            {holder: ref(holder), "roles": [_ON_PROJECT]},
            update={"roles": [_ON_DOMAIN]},
            ground={**_ROLES, **dict.fromkeys([holder, "other"], resource(_ + holder.title()))},
            vary={holder: ref("other"), "roles": [_ON_DOMAIN]},
            behind={"roles": _revoking(holder)},
            excused={
                f"drift {holder}": "a grant cannot be moved, only revoked, which is drift of roles"
            },
            drift=_revoking(holder),
            admin=True,
        )
        for holder in ("user", "group")
    },
    "region": Life(
        _ + "Region",
        {"id": "heatlite life", "parent_region": ref("parent")},
        update={"parent_region": None, "description": "second"},
        replace={"id": None},
        ground={"parent": resource(_ + "Region"), "other": resource(_ + "Region")},
        vary={"parent_region": ref("other")},
        excused={"spelling parent_region": _NO_NAME},
        drift=_changing(Regions, description="other"),
        admin=True,
        shown={"id": "heatlite life"},
    ),
    "service": Life(
        _ + "Service",
        {"type": "heatlite-life", "description": "first"},
        update={"name": "heatlite-life", "enabled": False},
        vary={"type": "heatlite-other"},
        drift=_changing(Services, type="heatlite-other"),
        admin=True,
        shown={"type": "heatlite-life", "description": "first"},
    ),
    "endpoint": Life(
        _ + "Endpoint",
        {
            "service": ref("service"),
            "interface": "public",
            "url": "http://a.invalid",
            "region": ref("region"),
        },
        update={"interface": "admin", "region": None},
        ground={
            "service": resource(_ + "Service", type="heatlite-life", enabled=False),
            "other_service": resource(_ + "Service", type="heatlite-other", enabled=False),
            "region": resource(_ + "Region"),
            "other_region": resource(_ + "Region"),
        },
        vary={
            "service": ref("other_service"),
            "interface": "internal",
            "url": "http://c.invalid",
            "region": ref("other_region"),
        },
        excused={"spelling region": _NO_NAME},
        drift=_changing(Endpoints, url="http://b.invalid"),
        admin=True,
        shown={"interface": "public", "url": "http://a.invalid"},
    ),
}
