"""Custom constraints for Keystone's objects. Each takes a list too, and an empty name for "none"."""

from heatlite.plugin import Cloud, Constraint


def _exists(collection: str) -> Constraint:
    def check(names: str | list[str], cloud: Cloud) -> None:
        for name in filter(None, names if isinstance(names, list) else [names]):
            getattr(cloud.identities, collection).find(name)

    return Constraint(check, "identity")


DOMAIN = _exists("domains")
GROUP = _exists("groups")
PROJECT = _exists("projects")
REGION = _exists("regions")
ROLE = _exists("roles")
SERVICE = _exists("services")
USER = _exists("users")
