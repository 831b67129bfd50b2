"""Cinder."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from heatlite.cloud.collection import Collection
from heatlite.cloud.marker import LABEL, Marker
from heatlite.cloud.rest import Microversion
from heatlite.cloud.watcher import Reading

if TYPE_CHECKING:
    from heatlite.cloud.cloud import Cloud

_HIGHEST_KNOWN = (3, 71)


class BlockStorage:
    def __init__(self, cloud: "Cloud") -> None:
        self._cloud = cloud
        self.volumes = Volumes(cloud)

    @property
    def version(self) -> Microversion:
        """The negotiated microversion."""
        rest = self._cloud.rest("block-storage")
        return self._cloud.remembered(
            "storage version", lambda: rest.negotiate(_HIGHEST_KNOWN) or (3, 0)
        )

    @property
    def client(self) -> Any:
        """A python-cinderclient client at the negotiated microversion."""

        def connect() -> Any:
            from cinderclient import client

            arguments = dict(self._cloud.rest("block-storage").adapter_arguments)
            arguments["os_endpoint"] = arguments.pop("endpoint_override")
            arguments["endpoint_type"] = arguments.pop("interface")
            return client.Client("{}.{}".format(*self.version), **arguments)

        return self._cloud.remembered("storage client", connect)

    def quota_left(self) -> dict[str, int]:
        limits = {limit.name: limit.value for limit in self.client.limits.get().absolute}
        names = {"volumes": ("Volumes", "Volumes"), "gigabytes": ("VolumeGigabytes", "Gigabytes")}
        return {
            quota: limits[f"maxTotal{most}"] - limits[f"total{used}Used"]
            for quota, (most, used) in names.items()
            if limits.get(f"maxTotal{most}", -1) >= 0
        }


class Volumes(Collection):
    noun = "volume"

    def marked(self, marker: Marker) -> str | None:
        return next((one["id"] for one in self._list(metadata=marker.metadata)), None)

    def _list(self, **filters: Any) -> Iterable[Reading]:
        return [v.to_dict() for v in self.cloud.storage.client.volumes.list(search_opts=filters)]

    def _read(self, object_id: str) -> Reading:
        return dict(self.cloud.storage.client.volumes.get(object_id).to_dict())

    def _named(self, name: str) -> Iterable[Reading]:
        return self._list(name=name)

    def _watched(self, ids: set[str]) -> Iterable[Reading]:
        return self._list(metadata={LABEL: "1"})
