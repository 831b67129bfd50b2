"""Glance."""

from collections.abc import Iterable
from urllib.parse import quote

from heatlite.cloud.collection import Collection
from heatlite.cloud.watcher import Reading


class Images(Collection):
    noun = "image"

    def _read(self, object_id: str) -> Reading:
        return dict(self.cloud.rest("image").get(f"/v2/images/{quote(object_id, safe='')}"))

    def _named(self, name: str) -> Iterable[Reading]:
        return self.cloud.rest("image").list("/v2/images", "images", name=name)
