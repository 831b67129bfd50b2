"""A kind of object that an API keeps in the usual way: POST to a list, and PUT or DELETE one."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar
from urllib.parse import quote

from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import NotFound
from heatlite.cloud.marker import Marker
from heatlite.cloud.rest import Rest
from heatlite.cloud.watcher import Reading


class RestCollection(Collection):
    """`path` leads to all of the objects, and `key` wraps one in a body. Get an instance from
    `Cloud.collection`, which fills any `{}` in the path with the ids of the objects' parents."""

    service: ClassVar[str]
    path: ClassVar[str]
    key: ClassVar[str]
    update_method: ClassVar[str] = "PUT"

    @property
    def rest(self) -> Rest:
        return self.cloud.rest(self.service)

    def path_of(self, *parts: str) -> str:
        """The path of the list, or of what `parts` name under it."""
        whole = self.path + "/{}" * len(parts)
        return whole.format(*(quote(part, safe="") for part in (*self.parents, *parts)))

    def matching(self, **filters: Any) -> list[Reading]:
        plural = self.path.rpartition("/")[2].replace("-", "_")
        return list(self.rest.list(self.path_of(), plural, **filters))

    def marked(self, marker: Marker) -> str | None:
        """The object whose description is the marker's text."""
        found = self.matching(description=marker.text)
        # Some services ignore a filter that they do not know.
        return next((one["id"] for one in found if one["description"] == marker.text), None)

    def create(self, fields: Mapping[str, Any]) -> Reading:
        return dict(self.rest.request("POST", self.path_of(), {self.key: fields})[self.key])

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        self.rest.request(self.update_method, self.path_of(object_id), {self.key: fields})

    def delete(self, object_id: str) -> None:
        """An object that is gone counts as deleted."""
        with contextlib.suppress(NotFound):
            self.rest.request("DELETE", self.path_of(object_id))

    def _marked_by(self, marker: Marker) -> Iterable[Reading]:
        # Descriptions can be filtered only as a whole, and an administrator sees every project.
        project = self.cloud.project_id
        found = self.matching(**{"project_id": project} if self.service == "network" else {})
        return (one for one in found if one.get("project_id", project) in (project, None))

    def _read(self, object_id: str) -> Reading:
        return dict(self.rest.get(self.path_of(object_id))[self.key])

    def _named(self, name: str) -> Iterable[Reading]:
        return self.matching(name=name)
