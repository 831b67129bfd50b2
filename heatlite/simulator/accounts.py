"""The users and projects that a new simulated cloud has, and the look-up of a user's Keystone roles."""

from heatlite.simulator.state import CloudState, Document

USER = PROJECT = "demo"
DOMAIN = {"id": "default", "name": "Default"}
#: By user: its domain, the project (or None for that domain) where it has roles, and those.
ACCOUNTS = {
    USER: ("Default", PROJECT, ("member",)),
    "alt_demo": ("Default", "alt_demo", ("member",)),
    "admin": ("Default", "admin", ("admin",)),
    "heatlite": ("Default", "service", ("admin", "service")),
    "heat_domain_admin": ("heat", None, ("admin",)),
}
_IMPLIED = {"admin": ("member", "reader"), "member": ("reader",)}


def login(user: str, password: str) -> Document:
    """Return the options with which keystoneauth's password plugin logs in to one of `ACCOUNTS`."""
    domain, project, _ = ACCOUNTS[user]
    scope = {"project_name": project, "project_domain_name": domain}
    who = {"username": user, "password": password, "user_domain_name": domain}
    return who | (scope if project else {"domain_name": domain})


def roles_of(cloud: CloudState, user_id: str, target_id: str) -> list[Document]:
    """Return a user's roles in a project or a domain, with those from groups and implied roles."""
    groups = [
        grant["_parties"][0]
        for grant in cloud.scan("grants", holding=f"/users/{user_id}")
        if len(grant["_parties"]) == 2
    ]
    granted = [
        cloud["roles", grant["_parties"][2]]
        for holder in (user_id, *groups)
        for grant in cloud.scan("grants", holding=f"/{holder}/roles/")
        if grant["_parties"][0] == target_id
    ]
    return with_implied(cloud, granted)


def with_implied(cloud: CloudState, roles: list[Document]) -> list[Document]:
    """Return the roles together with those that they imply, as `admin` implies `member`."""
    names = [name for role in roles for name in _IMPLIED.get(role["name"], ())]
    implied = [role for name in names for role in cloud.where("roles", "name", name)]
    by_id = {role["id"]: role["name"] for role in (*roles, *implied)}
    return [{"id": role_id, "name": name} for role_id, name in by_id.items()]
