"""Glance."""

import contextlib
from collections.abc import Iterable
from urllib.parse import quote

from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import NotFound
from heatlite.cloud.marker import Marker
from heatlite.cloud.watcher import Reading


class Images(Collection):
    noun = "image"

    def marked(self, marker: Marker) -> str | None:
        found = self._list(**marker.metadata)
        return next((one["id"] for one in found if marker.metadata.items() <= one.items()), None)

    def unmark(self, image: Reading) -> None:
        if changes := [{"op": "remove", "path": f"/{key}"} for key in image if Marker.owns(key)]:
            headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
            self.cloud.rest("image").request("PATCH", _path(image["id"]), changes, headers=headers)

    def delete(self, image_id: str) -> None:
        """An image that is gone counts as deleted."""
        with contextlib.suppress(NotFound):
            self.cloud.rest("image").request("DELETE", _path(image_id))

    def _list(self, **filters: str) -> Iterable[Reading]:
        return self.cloud.rest("image").list("/v2/images", "images", **filters)

    def _read(self, object_id: str) -> Reading:
        return dict(self.cloud.rest("image").get(_path(object_id)))

    def _named(self, name: str) -> Iterable[Reading]:
        # Glance takes whatever precedes a colon for an operator.
        return self._list(name=f"eq:{name}" if ":" in name else name)


def _path(image_id: str) -> str:
    return f"/v2/images/{quote(image_id, safe='')}"
