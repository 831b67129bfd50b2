"""Creates and deletes the databases and users inside a Trove instance.

Those that the template never named are left alone.
"""

from typing import Any
from urllib.parse import quote

from heatlite.plugin import Cloud, Schema, prop
from heatlite.resources.trove.api import Databases, Users

_WORD = r"[a-zA-Z0-9_]+[a-zA-Z0-9_@?#\s]*[a-zA-Z0-9_]+"


class Database(Schema):
    """An entry of an instance's `databases`."""

    name: str = prop("Its name.", max=64, pattern=r"[\w-]+[\w@?#\s-]*[\w-]+")
    character_set: str = prop("Its character set.", default="utf8")
    collate: str = prop("Its collation.", default="utf8_general_ci")


class User(Schema):
    """An entry of an instance's `users`."""

    name: str = prop("The user's name.", max=16, pattern=_WORD)
    password: str = prop("The user's password.", pattern=_WORD, secret=True)
    host: str = prop("Where the user may connect from.", default="%")
    databases: list[str] = prop("The databases that the user may use.", min=1)

    def body(self) -> dict[str, Any]:
        return self.as_dict() | {"databases": [{"name": name} for name in self.databases]}


class Contents:
    """One instance's databases and users. Each change reads first, so it can be repeated."""

    def __init__(self, cloud: Cloud, instance_id: str) -> None:
        self._databases = cloud.collection(Databases, instance_id)
        self._users = cloud.collection(Users, instance_id)

    def databases(self) -> set[str]:
        return {one["name"] for one in self._databases.matching()}

    def grants(self) -> dict[tuple[str, str], set[str]]:
        """By each user's name and host, the databases that the user may use."""
        return {
            (one["name"], one.get("host") or "%"): {x["name"] for x in one["databases"]}
            for one in self._users.matching()
        }

    def set_databases(self, before: list[Database], wanted: list[Database]) -> None:
        present = self.databases()
        if new := [one.as_dict() for one in wanted if one.name not in present]:
            self._databases.request("POST", body={"databases": new})
        for name in present & {one.name for one in before} - {one.name for one in wanted}:
            self._databases.delete(name)

    def set_users(self, before: set[tuple[str, str]], wanted: list[User]) -> None:
        """Make the instance's users match `wanted`, with their passwords and grants.

        `before` has the name and host of each user that the template may have made.
        """
        present, users = self.grants(), {(one.name, one.host): one for one in wanted}
        for key in present.keys() & before - users.keys():
            self._users.delete(_address(*key))
        if new := [one.body() for key, one in users.items() if key not in present]:
            self._users.request("POST", body={"users": new})
        for key in users.keys() & present.keys():
            user, path = users[key], (_address(*key), "databases")
            # A password cannot be read, so it is always set.
            login = {"name": user.name, "host": user.host, "password": user.password}
            self._users.request("PUT", body={"users": [login]})
            if lacking := [{"name": name} for name in user.databases if name not in present[key]]:
                self._users.request("PUT", *path, body={"databases": lacking})
            for name in present[key].difference(user.databases):
                self._users.request("DELETE", *path, name, repeatable=False)


def _address(name: str, host: str) -> str:
    """Quote a user for a URL's path.

    Trove unquotes it twice, and reads what follows a dot as a file type.
    """
    return quote(f"{name}@{host}").replace(".", "%2e")
