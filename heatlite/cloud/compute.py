"""Nova."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from heatlite.cloud.collection import Collection
from heatlite.cloud.marker import LABEL, Marker
from heatlite.cloud.rest import Microversion
from heatlite.cloud.watcher import Reading

if TYPE_CHECKING:
    from heatlite.cloud.cloud import Cloud

_HIGHEST_KNOWN = (2, 96)


class Compute:
    def __init__(self, cloud: "Cloud") -> None:
        self._cloud = cloud
        self.servers = Servers(cloud)
        self.flavors = Flavors(cloud)

    @property
    def version(self) -> Microversion:
        """The negotiated microversion."""
        rest = self._cloud.rest("compute")
        return self._cloud.remembered(
            "compute version", lambda: rest.negotiate(_HIGHEST_KNOWN) or (2, 1)
        )

    @property
    def client(self) -> Any:
        """A python-novaclient client at the negotiated microversion."""

        def connect() -> Any:
            from novaclient import client

            arguments = self._cloud.rest("compute").adapter_arguments
            return client.Client("{}.{}".format(*self.version), **arguments)

        return self._cloud.remembered("compute client", connect)

    def availability_zones(self) -> list[str]:
        zones = self.client.availability_zones.list(detailed=False)
        return [zone.zoneName for zone in zones]

    def quota_left(self) -> dict[str, int]:
        limits = {limit.name: limit.value for limit in self.client.limits.get().absolute}
        names = {
            "instances": ("Instances", "Instances"),
            "cores": ("Cores", "Cores"),
            "ram": ("RAMSize", "RAM"),
        }
        return {
            quota: limits[f"maxTotal{most}"] - limits[f"total{used}Used"]
            for quota, (most, used) in names.items()
            if limits.get(f"maxTotal{most}", -1) >= 0
        }


class Servers(Collection):
    noun = "server"

    def marked(self, marker: Marker) -> str | None:
        return next((one["id"] for one in self._list(tags=marker.tags[-1])), None)

    def _list(self, **filters: str) -> Iterable[Reading]:
        found = self.cloud.compute.client.servers.list(search_opts=filters, limit=-1)
        return [server.to_dict() for server in found]

    def _read(self, object_id: str) -> Reading:
        return dict(self.cloud.compute.client.servers.get(object_id).to_dict())

    def _named(self, name: str) -> Iterable[Reading]:
        return self._list()

    def _watched(self, ids: set[str]) -> Iterable[Reading]:
        return self._list(tags=LABEL)

    def _explain(self, reading: Reading) -> str | None:
        return (reading.get("fault") or {}).get("message")


class Flavors(Collection):
    noun = "flavor"

    def _read(self, object_id: str) -> Reading:
        return dict(self.cloud.compute.client.flavors.get(object_id).to_dict())

    def _named(self, name: str) -> Iterable[Reading]:
        return self.cloud.rest("compute").list("/flavors/detail", "flavors")
