"""A client for a running Heat, for importing its stacks. Every call but `abandon` is a GET."""

import dataclasses
from typing import Any, NamedTuple, Self
from urllib.parse import quote, unquote

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.errors import CloudError, NotFound
from heatlite.cloud.rest import Rest
from heatlite.errors import Refused

_SERVICE = "orchestration"
#: The depth of nested stacks to ask for. Heat lowers it to its own limit.
_ANY_DEPTH = 100


class HeatStack(NamedTuple):
    """One stack in a running Heat, with the calls that read it or abandon it."""

    cloud: Cloud
    rest: Rest
    name: str
    id: str

    @classmethod
    def find(cls, cloud: Cloud, name_or_id: str, url: str | None = None) -> Self:
        """Find a stack in the Heat at `url`, or else in the one that the settings or the catalog
        name."""
        rest = cloud.rest(_SERVICE) if url is None else _rest_at(cloud, url)
        try:
            found = rest.get(f"/stacks/{quote(name_or_id, safe='')}", resolve_outputs=False)
        except NotFound:
            raise Refused(f"Heat at {rest.base_url} has no stack {name_or_id!r}") from None
        return cls(cloud, rest, found["stack"]["stack_name"], found["stack"]["id"])

    @classmethod
    def of_project(cls, cloud: Cloud) -> list[Self]:
        """The project's root stacks. There are none in a cloud without the service."""
        rest = cloud.rest(_SERVICE)
        listed = rest.get("/stacks", show_hidden=True)["stacks"] if cloud.has(_SERVICE) else ()
        # An administrator sees the stacks of every project.
        own = (one for one in listed if one.get("project") in (cloud.project_id, None))
        return [cls(cloud, rest, one["stack_name"], one["id"]) for one in own]

    def all_resources(self) -> list[dict[str, Any]]:
        """Return the stack's resources, and those of its nested stacks."""
        return list(self.get("resources", nested_depth=_ANY_DEPTH)["resources"])

    @classmethod
    def at(cls, cloud: Cloud, url: str, name: str, stack_id: str) -> Self:
        """Return a stack that `find` has found before, without asking Heat."""
        return cls(cloud, _rest_at(cloud, url), name, stack_id)

    def get(self, *parts: str, **query: Any) -> Any:
        return self.rest.get(self._path(*parts), **query)

    def show_if_held(self) -> dict[str, Any] | None:
        """Return Heat's record, or None. It asks only once, since Heat may have been shut down."""
        once = {"only_once": True, "params": {"resolve_outputs": False}}
        try:
            shown = dict(self.rest.request("GET", self._path(), **once)["stack"])
        except NotFound:
            return None
        return None if shown["stack_status"] == "DELETE_COMPLETE" else shown

    def is_in_heatlite(self) -> bool:
        """Whether a heatlite service has taken over the endpoint, and answers in Heat's place."""
        build = self._if_allowed("/build_info")
        return build is not None and build["api"]["revision"].startswith("heatlite")

    def abandon(self) -> None:
        """Have Heat begin to forget the stack, and leave its objects in the cloud."""
        self.rest.request("DELETE", self._path("abandon"))

    def show(self, with_outputs: bool = False) -> dict[str, Any]:
        return dict(self.get(resolve_outputs=with_outputs)["stack"])

    def export(self) -> dict[str, Any] | None:
        """Return Heat's export of the stack, with hidden values in clear, or None if it is
        forbidden."""
        return self._if_allowed(self._path("export"))

    def metadata(self, resource: str) -> dict[str, Any]:
        """Return what a resource's guest polls for. It is empty if a policy forbids reading it."""
        shown = self._if_allowed(self._path("resources", resource, "metadata")) or {}
        return shown.get("metadata") or {}

    def resources(self) -> dict[str, dict[str, Any]]:
        """Return the stack's resources by name, oldest first. They are read once per operation."""

        def read() -> dict[str, dict[str, Any]]:
            listed = self.get("resources")["resources"]
            listed.sort(key=lambda one: (one.get("creation_time") or "", one["resource_name"]))
            return {one["resource_name"]: one for one in listed}

        return self.cloud.remembered(f"Heat's resources of {self.id}", read)

    def nested(self, resource: str) -> "HeatStack | None":
        """Return the nested stack of a resource, or None if it has none."""
        for link in self.resources()[resource].get("links", ()):
            if link["rel"] == "nested":
                name, stack_id = map(unquote, link["href"].split("/")[-2:])
                return self._replace(name=name, id=stack_id)
        return None

    def attribute(self, resource: str, name: str) -> Any:
        shown = self.get("resources", resource, with_attr=name)["resource"]
        return shown["attributes"].get(name)

    def _path(self, *parts: str) -> str:
        return "/stacks/" + "/".join(quote(part, safe="") for part in (self.name, self.id, *parts))

    def _if_allowed(self, path: str) -> dict[str, Any] | None:
        """GET a path. Return None if Heat forbids it, or does not have it."""
        try:
            return dict(self.rest.get(path))
        except CloudError as error:
            if error.status not in (400, 403, 404):
                raise
            return None


def _rest_at(cloud: Cloud, url: str) -> Rest:
    there = dataclasses.replace(cloud.credentials, endpoints={_SERVICE: url})
    return Rest(cloud.session, there, _SERVICE)
