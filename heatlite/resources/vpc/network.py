"""The resource types AWS::EC2::VPC, AWS::EC2::Subnet and AWS::EC2::NetworkInterface."""

import ipaddress
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar

from heatlite.plugin import (
    Difference,
    Impact,
    InvalidValue,
    Marker,
    attribute,
    field_attribute,
    find_id,
    is_known,
    patiently,
    prop,
)
from heatlite.plugin.collections import Networks, Ports, Routers, SecurityGroups, Subnets
from heatlite.resources.neutron.base import canonical, port_names
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.resources.vpc import base
from heatlite.resources.vpc.base import Labelled, VpcResource
from heatlite.scheduler import Task

_ROUTER = "router"


class VPC(VpcResource):
    """A network, and a router for those of its subnets that have no route table.

    The router is found by having the network's name, so rename neither. `InstanceTenancy:
    dedicated` is refused.
    """

    collection = Networks

    class Properties(Labelled):
        block: str | None = prop(
            "The range of its subnets. A plan warns of one that is outside it.",
            name="CidrBlock",
            default=None,
            field=None,
            constraint="net_cidr",
        )
        tenancy: str = prop(
            "Whether its instances share hosts with others', as they always do.",
            name="InstanceTenancy",
            default="default",
            choices=("default", "dedicated"),
            field=None,
        )

    def validate(self) -> None:
        if self.props.tenancy == "dedicated":
            raise InvalidValue("dedicated is not supported: Nova lacks it", "InstanceTenancy")

    def find_marked(self, marker: Marker, key: str) -> str | None:
        return self._routers.marked(marker) if key == _ROUTER else super().find_marked(marker, key)

    def blockers(self) -> list[str]:
        return port_names(self.cloud.collection(Ports).matching(network_id=self.physical_id))

    def also_deletes(self, given_up: set[str]) -> list[str]:
        """Return the VPC's own router, which is deleted with the network."""
        return [self._router_id] if self._router_id else []

    def drift(self) -> dict[str, Any]:
        drift = super().drift()
        return drift if self._has_router() else drift | {_ROUTER: Difference("missing", "present")}

    def handle_create(self) -> Task:
        yield from super().handle_create()
        yield from self._make_router()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        if not self._has_router():
            if self._router_id:
                self.host.data.pop(_ROUTER, None)
                self.forget(_ROUTER)
            yield from self._make_router()

    def handle_delete(self) -> Task:
        if router_id := self._router_id:
            yield from patiently(lambda: self._routers.delete(router_id))
        yield from super().handle_delete()

    def handle_adopt(self) -> None:
        router = base.main_router(self.cloud, self.record()["id"])
        self.remember(_ROUTER, router and router["id"])

    def handle_retain(self) -> Task:
        if self._has_router():
            self._routers.unmark(self._router_id)
        return super().handle_retain()

    def handle_mark(self) -> Task:
        if self._has_router():
            self._routers.move_marker(self._router_id, self.host.root_stack_name, self.host.path)
        return super().handle_mark()

    @property
    def _routers(self) -> Routers:
        return self.cloud.collection(Routers)

    @property
    def _router_id(self) -> Any:
        return self.made().get(_ROUTER) or self.recall(_ROUTER)

    def _has_router(self) -> bool:
        return bool(self._router_id and self._routers.get(self._router_id))

    def _make_router(self) -> Task:
        routers, fields = self._routers, {"name": self.record()["name"]}
        made = self.once(lambda x: routers.create(routers.marker.put(fields, x))["id"], _ROUTER)
        return routers.until_ready(made)


class Subnet(VpcResource, DeleteBeforeReplace):
    """A range of a VPC's addresses. It is on the VPC's router until it is given a route table."""

    collection = Subnets

    class Properties(Labelled):
        network: str = base.vpc_property(field="network_id", completes=True)
        cidr: str = prop("Its range.", name="CidrBlock", field="cidr", constraint="net_cidr")
        zone: str | None = prop(
            "A zone for its instances to read.", name="AvailabilityZone", default=None, field=None
        )

    @attribute("AvailabilityZone", "string", predictable=True)
    def zone(self) -> Any:
        """The zone that it was given."""
        return self.props.zone

    def provides(self) -> Iterable[Hashable]:
        """Count as a router interface too, so that floating IPs wait for the subnet."""
        return [*super().provides(), "router interfaces"]

    def claims(self) -> list[str]:
        """Tell the engine that only one subnet of the VPC can have this range."""
        return [f"range {canonical(self.props.cidr)} of network {self.props.network}"]

    def foresee(self) -> Iterable[str]:
        """Warn in a plan if the subnet's range is outside its VPC's `CidrBlock`."""
        vpc, cidr = self.host.find(self.props.network), self.props.cidr
        if isinstance(vpc, VPC) and is_known([cidr, block := vpc.props.block]) and block:
            own, whole = (ipaddress.ip_network(one, strict=False) for one in (cidr, block))
            if not (own[0] in whole and own[-1] in whole):
                yield f"the subnet's range {cidr} is outside its VPC's, {block}"

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        return super().fields(names) | ({"ip_version": 4} if names is None else {})

    def blockers(self) -> list[str]:
        ports = self.cloud.collection(Ports).matching(fixed_ips=f"subnet_id={self.physical_id}")
        main = base.main_router_of_subnet(self.cloud, self.physical_id)
        return port_names(port for port in ports if port["device_id"] != main)

    def drift(self) -> dict[str, Any]:
        drift = super().drift()
        return drift | {_ROUTER: Difference("none", main)} if (main := self._missing()) else drift

    def handle_create(self) -> Task:
        yield from super().handle_create()
        yield from self._connect()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        yield from self._connect()

    def handle_delete(self) -> Task:
        if own_id := self.physical_id:
            main = base.main_router_of_subnet(self.cloud, own_id)
            yield from patiently(
                lambda: base.move(self.cloud, own_id, main, None), looks_first=True
            )
        yield from super().handle_delete()

    def _missing(self) -> str | None:
        """The id of the VPC's router, if the subnet is on no router at all."""
        is_routed = base.routers_on(self.cloud, self.physical_id)
        return None if is_routed else base.main_router_of_subnet(self.cloud, self.physical_id)

    def _connect(self) -> Task:
        if main := self._missing():
            cloud, own_id = self.cloud, self.physical_id
            yield from patiently(lambda: base.move(cloud, own_id, None, main), looks_first=True)


class NetworkInterface(VpcResource, DeleteBeforeReplace):
    """A port on a subnet, for an instance's `NetworkInterfaces`.

    `SourceDestCheck: false` is refused.
    """

    collection = Ports
    extension = None
    attributes_altered_by: ClassVar = {"PrivateIpAddress": ()}
    renamed: ClassVar = {
        **dict.fromkeys(("SubnetId", "PrivateIpAddress", "SourceDestCheck")),
        "Description": "description",
        "GroupSet": "security_groups",
    }

    class Properties(Labelled):
        subnet: str = prop("Its subnet.", name="SubnetId", refers=Subnets)
        address: str | None = prop("The address to take.", name="PrivateIpAddress", default=None)
        description: str | None = prop(
            "What it is for.", name="Description", default=None, update=True, blank=""
        )
        groups: list[Any] | None = prop(
            "Its security groups, if not the project's default one.",
            name="GroupSet",
            default=None,
            update=True,
            refers=SecurityGroups,
            blank=[],
        )
        source_check: bool | None = prop(
            "Whether it drops others' packets, as it must.", name="SourceDestCheck", default=None
        )

    address = field_attribute(
        "PrivateIpAddress",
        "string",
        "Its address.",
        "fixed_ips",
        convert=lambda held: held[0]["ip_address"] if held else None,
    )

    def validate(self) -> None:
        if self.props.source_check is False:
            cause = "false is not supported: use an OS::Neutron::Port with allowed_address_pairs"
            raise InvalidValue(cause, "SourceDestCheck")

    def claims(self) -> list[str]:
        """Tell the engine that only one port can have the `PrivateIpAddress`."""
        address = self.props.address
        is_fixed = is_known(address) and address
        return [f"address {address} of subnet {self.props.subnet}"] if is_fixed else []

    def release_refusal(self) -> str | None:
        if device := self.record()["device_id"]:
            return f"port {self.physical_id} cannot give up its address while {device} uses it"
        return super().release_refusal()

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        return Impact.INTERRUPTS if "GroupSet" in changed else Impact.NONE

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        if names is not None:
            return super().fields(names)
        subnet = self.cloud.collection(Subnets).show(find_id(self, Subnets, self.props.subnet))
        address_field = {"ip_address": self.props.address} if self.props.address else {}
        fixed_ips = [{"subnet_id": subnet["id"], **address_field}]
        return super().fields() | {"network_id": subnet["network_id"], "fixed_ips": fixed_ips}

    def field_value(self, name: str, value: Any) -> Any:
        sent = super().field_value(name, value)
        # Neutron refuses duplicates.
        return list(dict.fromkeys(sent)) if name == "GroupSet" and sent else sent

    def blank(self, name: str) -> Any:
        if name == "GroupSet" and (port := self.record()).get("port_security_enabled", True):
            groups = self.cloud.collection(SecurityGroups)
            return groups.ids_of(name="default", tenant_id=port["tenant_id"])
        return super().blank(name)

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        yield from super().handle_update(before, changed)
