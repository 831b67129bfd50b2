"""Roles that a user or a group is given, and a user's membership of groups.

A grant has no id and takes no marker: it is a path, which exists or not. A resource notes each
that it makes before it does so, and revokes no other. One that was there before therefore stays.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from heatlite.plugin import CloudError, InvalidValue, NotFound, Resource, Schema, is_known, prop


class Assignment(Schema):
    role: str = prop("The name or id of the role.", constraint="keystone.role")
    project: str | None = prop("The project.", default=None, constraint="keystone.project")
    domain: str | None = prop("Or the domain.", default=None, constraint="keystone.domain")


def roles_property() -> Any:
    return prop("Roles, each on a project or a domain.", default=None, update=True)


def check_roles(roles: Any) -> None:
    for index, one in enumerate(roles if isinstance(roles, list) else ()):
        if is_known(one) and is_known(one.given()) and bool(one.project) == bool(one.domain):
            cause = f"role {one.role!r} needs either a project or a domain"
            raise InvalidValue(cause, "roles", index)


@dataclass(frozen=True)
class Grant:
    """An `item` of the property `source`. Each of the `parties` is a collection and a name or id."""

    source: str
    item: Any
    parties: tuple[tuple[str, str], ...]

    @property
    def claim(self) -> str:
        return "grant " + " ".join(f"{kind}:{name}" for kind, name in self.parties)


def role_grants(roles: Iterable[Assignment] | None, holder: tuple[str, str]) -> Iterator[Grant]:
    for one in roles or ():
        target = ("projects", one.project) if one.project else ("domains", one.domain or "")
        yield Grant("roles", one.given(), (target, holder, ("roles", one.role)))


class Granting(Resource):
    """Remembers, as "granted", the claim of each path that it has made."""

    def grants(self) -> Iterable[Grant]:
        raise NotImplementedError

    def settle_grants(self) -> None:
        """New ones come first, so that nobody is left without a role in between."""
        wanted = {self._path(grant): grant.claim for grant in self.grants()}
        for path, claim in wanted.items():
            if not self._exists(path):
                self._grant(path, claim)
            elif path in self._granted:
                self.host.data["granted"][path] = claim
        self._revoke(self._granted.keys() - wanted.keys())

    def release_grants(self, claims: set[str] | None = None) -> None:
        """By default all of them. Those of a retained resource stay, and become nobody's."""
        paths = {p for p, claim in self._granted.items() if claims is None or claim in claims}
        if self.host.retained:
            self.remember("granted", {k: v for k, v in self._granted.items() if k not in paths})
        else:
            self._revoke(paths)

    def drifted_grants(self) -> dict[str, Any]:
        """For each property that lacks a grant, the items that remain."""
        present = [(grant, self._is_in_place(grant)) for grant in self.grants()]
        return {
            source: [grant.item for grant, found in present if found and grant.source == source]
            for source in {grant.source for grant, found in present if not found}
        }

    def handle_adopt(self) -> None:
        self.remember("granted", {self._path(grant): grant.claim for grant in self.grants()})

    @property
    def _granted(self) -> dict[str, str]:
        return dict(self.recall("granted", {}))

    def _path(self, grant: Grant) -> str:
        path = "/v3"
        for kind, name in grant.parties:
            path += f"/{kind}/" + quote(getattr(self.cloud.identities, kind).find(name)["id"], "")
        return path

    def _is_in_place(self, grant: Grant) -> bool:
        try:
            return self._exists(self._path(grant))
        except NotFound:
            return False

    def _exists(self, path: str) -> bool:
        try:
            self.cloud.rest("identity").request("HEAD", path)
        except NotFound:
            return False
        return True

    def _grant(self, path: str, claim: str) -> None:
        before = self._granted
        self.remember("granted", {**before, path: claim})
        try:
            self.cloud.rest("identity").request("PUT", path)
        except CloudError as error:
            if not error.transient:
                self.remember("granted", before)
            raise

    def _revoke(self, paths: Iterable[str]) -> None:
        for path in sorted(paths):
            with contextlib.suppress(NotFound):
                self.cloud.rest("identity").request("DELETE", path)
            self.remember("granted", {k: v for k, v in self._granted.items() if k != path})
