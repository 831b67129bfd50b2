"""Neutron."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import quote

from heatlite.cloud.collection import Collection
from heatlite.cloud.watcher import Reading

if TYPE_CHECKING:
    from heatlite.cloud.cloud import Cloud


class Networking:
    def __init__(self, cloud: "Cloud") -> None:
        self.networks = Networks(cloud)


class NeutronCollection(Collection):
    key: ClassVar[str]

    def _read(self, object_id: str) -> Reading:
        path = f"/v2.0/{self.key}s/{quote(object_id, safe='')}"
        return dict(self.cloud.rest("network").get(path)[self.key])

    def _named(self, name: str) -> Iterable[Reading]:
        return self.cloud.rest("network").list(f"/v2.0/{self.key}s", f"{self.key}s", name=name)


class Networks(NeutronCollection):
    noun = key = "network"
