"""The resource types for a VPC's route tables, which are Neutron routers, and its internet gateway."""

import contextlib
from collections.abc import Hashable, Iterable
from typing import Any

from heatlite.plugin import (
    Difference,
    Impact,
    InvalidValue,
    NotFound,
    Resource,
    Schema,
    find_id,
    known_ids,
    patiently,
    prop,
)
from heatlite.plugin.collections import Networks, Routers, Subnets
from heatlite.resources.neutron.base import naming_blockers
from heatlite.resources.neutron.router_links import RouterInterface
from heatlite.resources.vpc import base
from heatlite.resources.vpc.base import Labelled, VpcResource
from heatlite.scheduler import Task

_GATEWAY = "external_gateway_info"


class RouteTable(VpcResource):
    """A router for some of a VPC's subnets. It has a gateway if the VPC has one."""

    collection = Routers

    class Properties(Labelled):
        network: str = base.vpc_property(field=None)

    def provides(self) -> Iterable[Hashable]:
        """Make the VPC's gateway attachment wait for this route table."""
        return [("route tables", self.props.network)]

    def handle_create(self) -> Task:
        vpc = find_id(self, Networks, self.props.network)
        yield from super().handle_create()
        attachments = [x for x in self.peers(VPCGatewayAttachment) if x.recall("vpc") == vpc]
        inherited = (base.main_router(self.cloud, vpc) or {}).get(_GATEWAY) or {}
        external = attachments[0].recall("external") if attachments else inherited.get("network_id")
        if external:
            yield from self.put({_GATEWAY: {"network_id": external}})


class SubnetRouteTableAssociation(RouterInterface):
    """Moves a subnet from its VPC's router to a route table, and back when it is deleted."""

    class Properties(Schema):
        port = None

        router: str = prop("The route table.", name="RouteTableId", refers=Routers)
        subnet: str = prop("The subnet.", name="SubnetId", refers=Subnets)

    def validate(self) -> None:
        """Skip the base's check for a subnet or a port: this type has only a subnet."""

    def handle_create(self) -> Task:
        # A create that was cut short may leave the subnet on neither router.
        self.host.data["subnet"] = find_id(self, Subnets, self.props.subnet)
        return super().handle_create()

    def handle_adopt(self) -> None:
        if self.props.given():
            self.physical_id = ":".join(self._wanted())

    def handle_delete(self) -> Task:
        def leave() -> None:
            base.move(cloud, subnet, self.router_id if self.physical_id else None, None)
            if not base.routers_on(cloud, subnet):
                base.move(cloud, subnet, None, base.main_router_of_subnet(cloud, subnet))

        cloud, subnet = self.cloud, next(iter(self.subnet_ids()), self.recall("subnet"))
        if subnet:
            yield from naming_blockers(patiently(leave, looks_first=True), self.blockers)

    def _switch(self, router: str, end: str, on: bool) -> None:
        """Move the subnet from the VPC's router to the route table. `handle_delete` moves it back."""
        subnet = end.partition("=")[2]
        base.move(self.cloud, subnet, base.main_router_of_subnet(self.cloud, subnet), router)


class InternetGateway(Resource):
    """Stands for the cloud's external network, in an `AWS::EC2::VPCGatewayAttachment`.

    It makes nothing in the cloud.
    """

    resumable = True
    Properties = Labelled

    def handle_create(self) -> None:
        self.physical_id = self.physical_name


class VPCGatewayAttachment(Resource):
    """Connects a VPC's route tables to the cloud's external network.

    Each route table that the root stack has for the VPC gets a gateway, even one that is added
    later. The VPC's own router gets none. The cloud must have a default external network, or only
    one.
    """

    service, extension = "network", "router"
    resumable = True
    loss = Impact.INTERRUPTS

    class Properties(Schema):
        network: str = base.vpc_property()
        gateway: str | None = prop("The internet gateway.", name="InternetGatewayId", default=None)
        vpn: str | None = prop(
            "A VPN gateway.", name="VpnGatewayId", unsupported="use OS::Neutron::VPNService"
        )

    def needs(self) -> Iterable[Hashable]:
        return [("route tables", self.props.network)]

    def provides(self) -> Iterable[Hashable]:
        """Make floating IPs wait for the gateways that this attachment sets."""
        return ["router gateways"]

    def lifetime_dependencies(self) -> list[str]:
        """Also return the VPC's route tables, which a retained attachment keeps in the cloud."""
        return [*super().lifetime_dependencies(), *self._table_ids()]

    def foresee(self) -> Iterable[str]:
        """Refuse a plan if the cloud has several external networks and no single default."""
        # The same stack may be about to make the cloud's first external network.
        if not self.recall("external") and self._external_networks():
            self._external_network()
        return ()

    def is_healthy(self) -> bool:
        return True

    def drift(self) -> dict[str, Any]:
        external = self.recall("external")
        drifted = {table: one for table, one in self._gateways().items() if one != external}
        return (
            {"gateways": Difference(drifted, dict.fromkeys(drifted, external))} if drifted else {}
        )

    def handle_adopt(self) -> None:
        if self.props.given() and not self.recall("external"):
            vpc = find_id(self, Networks, self.props.network)
            self.host.data.update(vpc=vpc, external=self._external_network())
        self.physical_id = self.physical_id or self.physical_name

    def handle_create(self) -> Task:
        self.handle_adopt()
        for table, network in self._gateways().items():
            if network != (external := self.recall("external")):
                yield from self._set_gateway(table, {"network_id": external})

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        return self.handle_create()

    def handle_delete(self) -> Task:
        vpc = self.recall("vpc")
        is_last = all(one.recall("vpc") != vpc for one in self.peers(VPCGatewayAttachment))
        for table, network in self._gateways().items() if is_last else ():
            if network == self.recall("external"):
                with contextlib.suppress(NotFound):
                    yield from self._set_gateway(table, {})
        self.remember("vpc", None)

    def _table_ids(self) -> list[str]:
        tables = (one for one in self.peers(RouteTable) if one.physical_id)
        return [
            x.physical_id for x in tables if self.recall("vpc") in known_ids(x, x.props.network)
        ]

    def _gateways(self) -> dict[str, str | None]:
        """Return the network of each route table's gateway, or None where it has no gateway."""
        found = filter(None, map(self.cloud.collection(Routers).get, self._table_ids()))
        return {one["id"]: (one[_GATEWAY] or {}).get("network_id") for one in found}

    def _set_gateway(self, table: str, gateway: dict[str, str]) -> Task:
        return patiently(lambda: self.cloud.collection(Routers).update(table, {_GATEWAY: gateway}))

    def _external_networks(self) -> list[dict[str, Any]]:
        return self.cloud.collection(Networks).matching(**{"router:external": True})

    def _external_network(self) -> str:
        found = self._external_networks()
        if len(chosen := [one for one in found if one.get("is_default")] or found) != 1:
            needed = "a gateway needs one external network, or a default one"
            raise InvalidValue(f"{needed}, and this cloud has {len(found)}")
        return str(chosen[0]["id"])
