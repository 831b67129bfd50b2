"""The resource types OS::Neutron::SubnetPool and OS::Neutron::AddressScope."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.plugin import Impact, InvalidValue, Schema, prop
from heatlite.plugin.collections import Projects, SubnetPools, Subnets
from heatlite.resources.neutron.base import NeutronResource, Owned
from heatlite.resources.neutron.ranges import check_ranges, outside
from heatlite.resources.neutron.sharing import AddressScopes, Shareable
from heatlite.scheduler import Task

_LENGTHS = ("min_prefixlen", "default_prefixlen", "max_prefixlen")
#: By IP version, the bounds of `SubnetPoolHelper` in neutron/ipam/subnet_alloc.py.
_BOUNDS = {4: (8, 32), 6: (64, 128)}


class AddressScope(Shareable):
    """A space in which the ranges of subnet pools do not overlap, and are routed without NAT.

    Neutron cannot stop sharing an address scope, so a plan refuses that.
    """

    extension = "address-scope"
    collection = AddressScopes

    class Properties(Schema):
        name: str | None = prop("Name shown in the cloud.", default=None, update=True)
        ip_version: int = prop("IP version.", default=4, choices=[4, 6])
        shared: bool = prop("Whether all projects may use it.", default=False, update=True)
        tenant_id: str | None = prop("Project that owns it.", default=None, refers=Projects)

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        if "shared" in changed and self.props.shared and not after.shared:
            raise InvalidValue("Neutron cannot stop sharing an address scope", "shared")
        return Impact.NONE


def _number(description: str) -> Any:
    return prop(description, default=None, min=0, update=True, blank=0)


class SubnetPool(NeutronResource):
    """Ranges of addresses from which subnets take theirs.

    Its `prefixes` can grow, and can shrink where no subnet lies. Changing between IPv4 and IPv6
    replaces the pool.
    """

    extension = "subnet_allocation"
    collection = SubnetPools

    class Properties(Owned):
        prefixes: list[str] = prop("Its ranges.", min=1, update=True)
        address_scope: str | None = prop(
            "Its address scope.",
            default=None,
            update=True,
            field="address_scope_id",
            refers=AddressScopes,
            blank=None,
        )
        min_prefixlen: int | None = _number("Shortest prefix of a subnet: 8, or 64 for IPv6.")
        max_prefixlen: int | None = _number("Longest prefix of a subnet: 32, or 128 for IPv6.")
        default_prefixlen: int | None = _number("Usual prefix of a subnet; else the shortest.")
        default_quota: int | None = _number("Addresses for each project, or /64 ranges for IPv6.")
        is_default: bool = prop("Whether it is the cloud's default.", default=False, update=True)
        shared: bool = prop("Whether all projects may use it.", default=False)

    def validate(self) -> None:
        given = [name for name in _LENGTHS if getattr(self.props, name)]
        for low, high in itertools.pairwise(given):
            if getattr(self.props, low) > getattr(self.props, high):
                raise InvalidValue(f"{low} is more than {high}", low)
        check_ranges(self.props.prefixes, "prefixes")
        if len(_versions(self.props.prefixes)) > 1:
            raise InvalidValue("a pool cannot have both IPv4 and IPv6 ranges", "prefixes")

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        return "prefixes" in changed and _versions(after.prefixes) != _versions(self.props.prefixes)

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        """Return INTERRUPTS for a new address scope: routers pass no traffic between scopes."""
        return Impact.INTERRUPTS if "address_scope" in changed else Impact.NONE

    def blank(self, name: str) -> Any:
        if name not in _LENGTHS:
            return super().blank(name)
        if name == "default_prefixlen" and self.props.min_prefixlen is not None:
            return self.props.min_prefixlen
        return _BOUNDS[self.record()["ip_version"]][name == "max_prefixlen"]

    def actual_fields(self) -> dict[str, Any]:
        """Return the record with numbers for the lengths, which Neutron gives as text, and the
        quota.
        """
        record = self.record()
        return record | {key: int(record[key] or 0) for key in (*_LENGTHS, "default_quota")}

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        """Compare a field. Prefixes are compared as sets of addresses, since Neutron merges them."""
        if name == "prefixes":
            return not (outside(sent, actual) or outside(actual, sent))
        return super().agrees(name, sent, actual)

    def changed_fields(self, before: Any, changed: set[str]) -> dict[str, Any]:
        follows = {"default_prefixlen"} if "min_prefixlen" in changed else set()
        return super().changed_fields(before, changed | follows)

    def put(self, fields: Mapping[str, Any]) -> Task:
        """Update the pool. Removing prefixes takes a call of its own."""
        wanted = fields.get("prefixes")
        surplus = outside(self.record()["prefixes"], wanted) if wanted else []
        yield from super().put({**fields, "prefixes": wanted + surplus} if wanted else fields)
        if surplus:
            body = {"prefixes": surplus}
            yield from self.change(
                lambda: self.objects.act(self.physical_id, "remove_prefixes", body)
            )

    def blockers(self) -> list[str]:
        subnets = self.cloud.collection(Subnets).matching(subnetpool_id=self.physical_id)
        return [f"subnet {one['id']}" for one in subnets]


def _versions(prefixes: Iterable[str]) -> set[int]:
    return {6 if ":" in one else 4 for one in prefixes}
