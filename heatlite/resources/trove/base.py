"""The base class of the resource types for Trove's instances and clusters."""

import ipaddress
from collections.abc import Callable
from typing import Any

from heatlite.plugin import (
    Impact,
    InvalidValue,
    RestResource,
    Schema,
    find_id,
    patiently,
    prop,
)
from heatlite.plugin.collections import Networks, Subnets
from heatlite.scheduler import Task


class Nic(Schema):
    """An entry of a database instance's `networks`."""

    network: str = prop("The network.", refers=Networks)
    fixed_ip: str | None = prop("The IPv4 address there.", default=None, constraint="ip_addr")
    port: str | None = prop(
        "A port.", default=None, unsupported="Trove makes its own: give network"
    )


class TroveResource(RestResource):
    """The base of Trove's resource types. A change or a delete waits while Trove is busy."""

    loss = Impact.ERASES

    def nics(self, networks: list[Nic]) -> list[dict[str, str]]:
        nics = []
        for one in networks:
            nics.append({"net-id": (network_id := find_id(self, Networks, one.network))})
            if one.fixed_ip:
                subnet_id = self._subnet_of(network_id, one.fixed_ip)
                nics[-1] |= {"subnet_id": subnet_id, "ip_address": one.fixed_ip}
        return nics

    def _subnet_of(self, network_id: str, address: str) -> str:
        for subnet in self.cloud.collection(Subnets).matching(network_id=network_id):
            if ipaddress.ip_address(address) in ipaddress.ip_network(subnet["cidr"]):
                return str(subnet["id"])
        raise InvalidValue(f"no subnet of the network {network_id} has the address {address}")

    def change(self, call: Callable[[], Any]) -> Task:
        """Repeat the call while Trove is busy (422). It must send only what is still to do."""
        return patiently(
            call, looks_first=bool(self.physical_id), passing=lambda e: e.status == 422
        )

    def is_healthy(self) -> bool:
        """Whether the object may hold data.

        One that failed while it was built has none, and is replaced.
        """
        record = self.physical_id and self.objects.get(self.physical_id)
        return bool(record) and (self.host.created or record["status"] not in ("ERROR", "FAILED"))

    def handle_delete(self) -> Task:
        if own_id := self.physical_id:
            objects, busy = self.objects, self.objects.status.busy
            yield from objects.until(own_id, lambda one: not one or one["status"] not in busy)
            yield from self.change(lambda: objects.delete(own_id))
            yield from objects.until_gone(own_id)
