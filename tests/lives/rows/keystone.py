from tests.lives.case import Life, ref, resource

_ = "OS::Keystone::"
_DOMAIN = {"domain": resource(_ + "Domain")}
_ROLES = {"project": resource(_ + "Project"), "role": resource(_ + "Role")}
_ON_PROJECT = {"role": ref("role"), "project": ref("project")}
_ON_DOMAIN = {"role": ref("role"), "domain": "default"}


def _changing(collection, **fields):
    return lambda lab, id: getattr(lab.cloud.identities, collection).update(id, fields)


def _revoking(holder):
    def revoke(lab, _id):
        ids = {name: row.physical_id for name, row in lab.resources("ground").items()}
        path = f"/v3/domains/default/{holder}s/{ids[holder]}/roles/{ids['role']}"
        lab.cloud.rest("identity").request("DELETE", path)

    return revoke


LIVES = {
    "domain": Life(
        _ + "Domain",
        {"description": "first"},
        update={"name": "heatlite-life-domain", "description": None},
        drift=_changing("domains", enabled=False),
        admin=True,
    ),
    "project": Life(
        _ + "Project",
        {"name": "heatlite-life-project", "tags": ["a"]},
        update={"tags": None, "description": "second", "enabled": False},
        replace={"parent": ref("parent")},
        ground={"parent": resource(_ + "Project")},
        drift=_changing("projects", tags=["other"]),
        attributes={"name": "heatlite-life-project", "parent_id": "default", "enabled": True},
        admin=True,
    ),
    "role": Life(
        _ + "Role",
        {},
        update={"name": "heatlite-life-role"},
        replace={"domain": ref("domain")},
        ground=_DOMAIN,
        drift=_changing("roles", name="heatlite-life-other"),
        admin=True,
    ),
    "user": Life(
        _ + "User",
        {"email": "a@example.org", "default_project": ref("project"), "roles": [_ON_PROJECT]},
        update={"email": None, "default_project": None, "roles": None, "groups": [ref("group")]},
        replace={"domain": ref("domain")},
        ground={**_ROLES, **_DOMAIN, "group": resource(_ + "Group")},
        drift=_changing("users", enabled=False),
        attributes={"domain_id": "default", "enabled": True},
        admin=True,
    ),
    "group": Life(
        _ + "Group",
        {"name": "heatlite-life-group"},
        update={"roles": [_ON_PROJECT]},
        replace={"domain": ref("domain"), "roles": None},
        ground={**_ROLES, **_DOMAIN},
        drift=_changing("groups", description="other"),
        admin=True,
    ),
    **{
        f"{holder}_roles": Life(
            f"{_}{holder.title()}RoleAssignment",
            {holder: ref(holder), "roles": [_ON_PROJECT]},
            update={"roles": [_ON_DOMAIN]},
            ground={**_ROLES, holder: resource(_ + holder.title())},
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
        ground={"parent": resource(_ + "Region")},
        drift=_changing("regions", description="other"),
        admin=True,
    ),
    "service": Life(
        _ + "Service",
        {"type": "heatlite-life", "description": "first"},
        update={"name": "heatlite-life", "enabled": False},
        drift=_changing("services", type="heatlite-other"),
        admin=True,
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
            "region": resource(_ + "Region"),
        },
        drift=_changing("endpoints", url="http://b.invalid"),
        admin=True,
    ),
}
