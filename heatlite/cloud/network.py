"""Neutron."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import NotFound
from heatlite.cloud.marker import Marker
from heatlite.cloud.watcher import Reading

if TYPE_CHECKING:
    from heatlite.cloud.cloud import Cloud

#: More would not fit in a request line.
_IDS_PER_LIST = 100


class Networking:
    def __init__(self, cloud: "Cloud") -> None:
        self.networks = Networks(cloud)
        self.subnets = Subnets(cloud)
        self.ports = Ports(cloud)
        self.routers = Routers(cloud)
        self.floating_ips = FloatingIps(cloud)
        self.security_groups = SecurityGroups(cloud)
        self.qos_policies = QosPolicies(cloud)


class NeutronCollection(Collection):
    """`key` wraps one object in a body, and `path` leads to all of them."""

    key: ClassVar[str]
    path: ClassVar[str]

    def matching(self, **filters: Any) -> list[Reading]:
        plural = self.path.rpartition("/")[2].replace("-", "_")
        return list(self.cloud.rest("network").list(self.path, plural, **filters))

    def marked(self, marker: Marker) -> str | None:
        return next((one["id"] for one in self.matching(description=marker.text)), None)

    def create(self, fields: Mapping[str, Any]) -> Reading:
        reply = self.cloud.rest("network").request("POST", self.path, {self.key: fields})
        return dict(reply[self.key])

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        self.cloud.rest("network").request("PUT", self._path_of(object_id), {self.key: fields})

    def delete(self, object_id: str) -> None:
        """An object that is gone counts as deleted."""
        with contextlib.suppress(NotFound):
            self.cloud.rest("network").request("DELETE", self._path_of(object_id))

    def _path_of(self, object_id: str) -> str:
        return f"{self.path}/{quote(object_id, safe='')}"

    def _read(self, object_id: str) -> Reading:
        return dict(self.cloud.rest("network").get(self._path_of(object_id))[self.key])

    def _named(self, name: str) -> Iterable[Reading]:
        return self.matching(name=name)

    def _watched(self, ids: set[str]) -> Iterable[Reading]:
        ordered = sorted(ids)
        for start in range(0, len(ordered), _IDS_PER_LIST):
            yield from self.matching(id=ordered[start : start + _IDS_PER_LIST])

    def _is_own(self, reading: Reading) -> bool:
        return self.cloud.project_id in (reading.get("project_id"), reading.get("tenant_id"))


class Networks(NeutronCollection):
    noun = key = "network"
    path = "/v2.0/networks"

    def default(self) -> str | None:
        """Where a server goes that names no network: the oldest one that has a subnet, the
        project's own before shared ones, and those before external ones."""

        def choose() -> str | None:
            ranked = sorted(
                (
                    bool(one.get("router:external")),
                    not self._is_own(one),
                    one.get("created_at", ""),
                    one["id"],
                )
                for one in self.matching()
                if one["subnets"] and (one["shared"] or self._is_own(one))
            )
            return ranked[0][-1] if ranked else None

        return self.cloud.remembered("default network", choose)


class Subnets(NeutronCollection):
    noun = key = "subnet"
    path = "/v2.0/subnets"


class Ports(NeutronCollection):
    noun = key = "port"
    path = "/v2.0/ports"


class Routers(NeutronCollection):
    noun = key = "router"
    path = "/v2.0/routers"


class FloatingIps(NeutronCollection):
    """The address serves as the name."""

    noun = "floating IP"
    key = "floatingip"
    path = "/v2.0/floatingips"

    def _named(self, name: str) -> Iterable[Reading]:
        return ({**one, "name": one["floating_ip_address"]} for one in self.matching())


class SecurityGroups(NeutronCollection):
    noun = "security group"
    key = "security_group"
    path = "/v2.0/security-groups"

    def _preferred(self, namesakes: list[Reading]) -> list[Reading]:
        return [group for group in namesakes if self._is_own(group)] or namesakes


class QosPolicies(NeutronCollection):
    noun = "QoS policy"
    key = "policy"
    path = "/v2.0/qos/policies"
