"""Makes and revokes Keystone grants: the roles of a user or a group, and a user's group memberships.

A grant has no id and takes no marker: it is a path in Keystone's API, which exists or not. A
resource records each grant before it makes it, and revokes no other, so one that was there before
stays. If another resource still lists a grant, that resource inherits it, and the last one revokes
it. A resource cannot write to another root stack, so across stacks each takes its share of the
grant as soon as it lists it.
"""

import contextlib
import copy
import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from heatlite.plugin import (
    CloudError,
    Difference,
    HeatliteError,
    InvalidValue,
    NotFound,
    Resource,
    Schema,
    find_id,
    is_known,
    prop,
)
from heatlite.plugin.collections import Domains, Groups, Projects, RoleAssignments, Roles
from heatlite.scheduler import Task


class Assignment(Schema):
    """An entry of `roles`: a role, on either a project or a domain."""

    role: str = prop("The name or id of the role.", refers=Roles)
    project: str | None = prop("The project.", default=None, refers=Projects)
    domain: str | None = prop("Or the domain.", default=None, refers=Domains)


def roles_property() -> Any:
    return prop("Roles, each on a project or a domain.", default=None, update=True, field=None)


class Granting(Resource):
    """A mixin that makes and revokes the grants in a resource's properties `roles` and `groups`.

    It stores the paths of the grants that it needs as "listed", and of those that it must revoke as
    "granted".
    """

    def holder(self) -> str:
        """Return who gets the grants, as "users/ID" or "groups/ID"."""
        raise NotImplementedError

    def validate(self) -> None:
        roles = self.props.roles
        for index, one in enumerate(roles if isinstance(roles, list) else ()):
            if is_known(one) and is_known(one.given()) and bool(one.project) == bool(one.domain):
                cause = f"role {one.role!r} needs either a project or a domain"
                raise InvalidValue(cause, "roles", index)

    def handle_adopt(self) -> None:
        self.host.data["listed"] = self._paths()
        self.remember("granted", self._paths())

    def settle_grants(self, wanted: list[str] | None = None) -> Task:
        """Make the grants that the properties list, or those `wanted`, and then revoke the others.

        In that order, nobody is left without a role in between.
        """
        wanted = self._paths() if wanted is None else wanted
        self._list(wanted)
        for path in wanted:
            yield from self._in_turn(self._grant, path)
        for path in sorted(self._granted.difference(wanted)):
            yield from self._in_turn(self._give_up, path)

    def leave_grants(self) -> None:
        """Keep other resources from revoking this one's grants, because it is retained."""
        for peer in self.peers(Granting):
            for path in filter(self._lists, peer._granted):
                peer._disown(path)

    def held(self, name: str) -> dict[str, Any]:
        """Return the `roles` or `groups` that the user or group has in the cloud, by path."""
        if name == "roles":
            return copy.deepcopy(
                self.cloud.collection(RoleAssignments).show(self.holder())["roles"]
            )
        groups = self.cloud.rest("identity").list(f"/v3/{self.holder()}/groups", "groups")
        return {f"/v3/groups/{quote(one['id'])}/{self.holder()}": one["name"] for one in groups}

    def unlisted(self, held: dict[str, Any]) -> list[str]:
        """Return the paths in `held` that no resource lists."""
        paths = [path for path in held if not self._lists(path)]
        peers = self.peers(Granting) if paths else []
        paths = [path for path in paths if not any(peer._lists(path) for peer in peers)]
        return [path for path in paths if not self._sharers_elsewhere(path)]

    def grants_drift(self, name: str, *, owns_holder: bool) -> dict[str, Difference]:
        """Return the drift of `roles` or `groups`.

        Grants that others added count only with `owns_holder`, for the resource that made the user
        or group.
        """
        held, remaining = self.held(name), []
        for entry in self._given(name):
            with contextlib.suppress(NotFound):
                remaining += [entry] if self._path(entry) in held else []
        added = [held[path] for path in self.unlisted(held)] if owns_holder else []
        for entry in added if name == "roles" else ():
            entry["role"] = (self.cloud.collection(Roles).get(entry["role"]) or {}).get("name")
        if not added and remaining == self._given(name):
            return {}
        return {name: Difference(remaining + added, additions=tuple(map(json.dumps, added)))}

    def own(self, *paths: str) -> None:
        """Note that these grants are for this resource to revoke."""
        self.remember("granted", sorted(self._granted.union(paths)))

    def _disown(self, path: str) -> None:
        self.remember("granted", sorted(self._granted - {path}))

    @property
    def _granted(self) -> set[str]:
        return set(self.recall("granted", ()))

    def _list(self, paths: list[str]) -> None:
        if paths != self.recall("listed"):
            self.remember("listed", paths)

    def _lists(self, path: str) -> bool:
        """Whether this resource needs that grant. It may ask the cloud."""
        listed = self.recall("listed")
        return path in (self._former_paths() if listed is None else listed)

    def _sharers_elsewhere(self, path: str) -> list["Granting"]:
        """Return the resources of other root stacks that rely on the grant."""
        found = self.host.resources_elsewhere(Granting, path)
        listing = (one for one in found if path in one.recall("listed", ()))
        return [one for one in listing if one.host.created or path in one._granted]

    def _former_paths(self) -> Iterator[str]:
        """Work out "listed" from the properties, since earlier releases did not store it."""
        try:
            entries = self._given("roles", "groups") if self.host.created else []
        except HeatliteError:
            # The properties were lost with the store's key.
            return
        for entry in entries:
            with contextlib.suppress(NotFound):
                yield self._path(entry)

    def _given(self, *names: str) -> list[Any]:
        return [one for name in names for one in self.props.given().get(name) or () if one]

    def _paths(self) -> list[str]:
        return [self._path(entry) for entry in self._given("roles", "groups")]

    def _path(self, entry: Any) -> str:
        """Return the API path of the grant for an entry of `roles`, or for a name in `groups`."""

        def part(kind: Any, name: str) -> str:
            return f"{kind.key}s/{quote(find_id(self, kind, name))}"

        if isinstance(entry, str):
            return f"/v3/{part(Groups, entry)}/{self.holder()}"
        scope = Projects if entry.get("project") else Domains
        return f"/v3/{part(scope, entry[scope.key])}/{self.holder()}/{part(Roles, entry['role'])}"

    def _in_turn(self, step: Callable[[str], None], path: str) -> Task:
        """Run `step` under the path's lock, so that no resource relies on a grant being revoked."""

        def run() -> Task:
            step(path)
            yield from ()

        return self.cloud.collection(RoleAssignments).in_turn(path, run())

    def _grant(self, path: str) -> None:
        """Make the grant and own it. One that exists stays unowned, unless another stack made it."""
        was_granted = path in self._granted
        if was_granted or not self._is_shared(path):
            with contextlib.suppress(NotFound):
                self.cloud.rest("identity").request("HEAD", path)
                return
        self.own(path)
        try:
            self.cloud.rest("identity").request("PUT", path)
        except CloudError as error:
            if not error.transient and not was_granted:
                self._disown(path)
            raise

    def _is_shared(self, path: str) -> bool:
        """Whether another root stack has made the grant, and does not retain it."""
        others = self.host.resources_elsewhere(Granting, path)
        is_retained = any(one.host.retained for one in others)
        return not is_retained and any(path in one._granted for one in others)

    def _give_up(self, path: str) -> None:
        """Revoke the grant, or leave it to another resource that still lists it."""
        if path not in self._granted:
            # A resource that was retained meanwhile lists it.
            return
        if successor := next((peer for peer in self.peers(Granting) if peer._lists(path)), None):
            successor.own(path)
        elif sharers := self._sharers_elsewhere(path):
            stack = sharers[0].host.root_stack_name
            self.host.report(f"the grant {path} stays, because stack {stack!r} lists it too")
        else:
            with contextlib.suppress(NotFound):
                self.cloud.rest("identity").request("DELETE", path)
            if self._sharers_elsewhere(path):
                # Another stack has begun to rely on it since the last look.
                self.cloud.rest("identity").request("PUT", path)
        self._disown(path)
