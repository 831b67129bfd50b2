"""Reads stacks out of a live Heat. Every call is a GET."""

import dataclasses
from typing import Any, NamedTuple, Self
from urllib.parse import quote, unquote

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.errors import CloudError, NotFound
from heatlite.cloud.rest import Rest
from heatlite.errors import Refused

_SERVICE = "orchestration"
#: Heat lowers this to its own limit.
_ANY_DEPTH = 100


class HeatStack(NamedTuple):
    cloud: Cloud
    rest: Rest
    name: str
    id: str

    @classmethod
    def find(cls, cloud: Cloud, name_or_id: str, url: str | None = None) -> Self:
        """At `url`, or else where the cloud's settings or its catalog say."""
        rest = cloud.rest(_SERVICE)
        if url is not None:
            there = dataclasses.replace(cloud.credentials, endpoints={_SERVICE: url})
            rest = Rest(cloud.session, there, _SERVICE)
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
        # An administrator sees those of every project.
        own = (one for one in listed if one.get("project") in (cloud.project_id, None))
        return [cls(cloud, rest, one["stack_name"], one["id"]) for one in own]

    def all_resources(self) -> list[dict[str, Any]]:
        """With those of its nested stacks."""
        return list(self.get("resources", nested_depth=_ANY_DEPTH)["resources"])

    def get(self, *parts: str, **query: Any) -> Any:
        path = "/".join(quote(part, safe="") for part in (self.name, self.id, *parts))
        return self.rest.get(f"/stacks/{path}", **query)

    def show(self, with_outputs: bool = False) -> dict[str, Any]:
        return dict(self.get(resolve_outputs=with_outputs)["stack"])

    def export(self) -> dict[str, Any] | None:
        """It holds hidden values in clear. None if the operator or a policy forbids it."""
        try:
            return dict(self.get("export"))
        except CloudError as error:
            if error.status not in (400, 403, 404):
                raise
            return None

    def resources(self) -> dict[str, dict[str, Any]]:
        """By name, the oldest first. They are read once in an operation."""

        def read() -> dict[str, dict[str, Any]]:
            listed = self.get("resources")["resources"]
            listed.sort(key=lambda one: (one.get("creation_time") or "", one["resource_name"]))
            return {one["resource_name"]: one for one in listed}

        return self.cloud.remembered(f"Heat's resources of {self.id}", read)

    def nested(self, resource: str) -> "HeatStack | None":
        for link in self.resources()[resource].get("links", ()):
            if link["rel"] == "nested":
                name, stack_id = map(unquote, link["href"].split("/")[-2:])
                return self._replace(name=name, id=stack_id)
        return None

    def attribute(self, resource: str, name: str) -> Any:
        shown = self.get("resources", resource, with_attr=name)["resource"]
        return shown["attributes"].get(name)
