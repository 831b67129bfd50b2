"""The resource type OS::Neutron::Router, with its gateway to an external network."""

import json
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar

from heatlite.plugin import (
    Difference,
    Found,
    InvalidValue,
    Inventory,
    Schema,
    field_attribute,
    prop,
)
from heatlite.plugin.collections import FloatingIps, Networks, Ports, Routers, Subnets
from heatlite.resources.neutron import base
from heatlite.resources.neutron.agents import ServedByAgents
from heatlite.resources.neutron.extra_routes import ExtraRouteSet
from heatlite.resources.neutron.neighbours import subnets_on
from heatlite.scheduler import Task

_GATEWAY, _ADDRESSES = "external_gateway_info", "external_fixed_ips"


class GatewayAddress(Schema):
    """An entry of the gateway's `external_fixed_ips`."""

    ip_address: str | None = prop("Address to take.", default=None, constraint="ip_addr")
    subnet: str | None = prop("Its subnet.", default=None, field="subnet_id", refers=Subnets)


class Gateway(Schema):
    """The value of `external_gateway_info`: the router's link to an external network."""

    network: str = prop(
        "External network.", update=True, field="network_id", refers=Networks, constraint=False
    )
    enable_snat: bool | None = prop(
        "Whether outgoing traffic takes the gateway's address.", default=None, update=True
    )
    external_fixed_ips: list[GatewayAddress] | None = prop(
        "The gateway's addresses.", default=None, update=True
    )


class Router(ServedByAgents):
    """A router between subnets, and out to an external network.

    A gateway or a route on it is drift, unless a resource under the same root stack made it.
    """

    class Properties(base.Owned):
        admin_state_up: bool = prop("Whether it is switched on.", default=True, update=True)
        external_gateway_info: Gateway | None = prop("The way out.", default=None, update=True)
        availability_zone_hints: list[Any] | None = prop(
            "Zones to prefer.", default=None, update=True
        )
        distributed: bool | None = prop("Run on every host; for administrators.", default=None)
        ha: bool | None = prop("Run with standbys; for administrators.", default=None)
        l3_agent_ids: list[str] | None = prop(
            "Agents to run it; for administrators.", default=None, update=True, field=None
        )
        l3_agent_id: str | None = prop(
            "One agent to run it.", default=None, update=True, deprecated="use 'l3_agent_ids'"
        )
        value_specs: dict[str, Any] = prop("Further fields for Neutron.", default={}, update=True)

    extension = "router"
    collection = Routers
    discoverable = True
    agent_kind = "l3"
    renamed: ClassVar = {"l3_agent_id": None}

    admin_state_up = field_attribute("admin_state_up", "string", "Whether it is switched on.")
    gateway = field_attribute(_GATEWAY, "map", "Its gateway's network and addresses.")
    router_name = field_attribute("name", "string", "The router's name.")
    tenant_id = field_attribute("tenant_id", "string", "The project that owns it.")

    def validate(self) -> None:
        props = self.props
        if props.l3_agent_id and props.l3_agent_ids:
            raise InvalidValue("give l3_agent_ids or l3_agent_id, not both", "l3_agent_id")
        if (props.l3_agent_id or props.l3_agent_ids) and props.distributed:
            raise InvalidValue("a distributed router cannot be given agents", "distributed")
        if len(props.l3_agent_ids or ()) > 1 and not props.ha:
            raise InvalidValue("only a router with ha can have several agents", "l3_agent_ids")

    def provides(self) -> Iterable[Hashable]:
        """Make floating IPs and routes wait for this router, if it has a gateway."""
        return ["router gateways"] if self.props.external_gateway_info else []

    def claims(self) -> Iterable[str]:
        """Claim the gateway, so that deleting a former `OS::Neutron::RouterGateway` leaves it."""
        has_gateway = self.physical_id and self.props.external_gateway_info
        return [f"the gateway of router {self.physical_id}"] if has_gateway else []

    def shares_claim(self, claim: str) -> bool:
        """Return True, since an `OS::Neutron::RouterGateway` may set the same gateway again."""
        return True

    def lifetime_dependencies(self) -> list[str]:
        """Return the gateway's network, and the subnets that it names or else all of that
        network's.
        """
        named = list(super().lifetime_dependencies())
        return named if named[1:] else [*named, *subnets_on(self, named)]

    def field_value(self, name: str, value: Any) -> Any:
        value = super().field_value(name, value)
        if (
            name == _GATEWAY
            and value
            and (requested := base.requested_addresses(value.pop(_ADDRESSES, [])))
        ):
            value[_ADDRESSES] = requested
        return value

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        """Compare a field, ignoring a SLAAC address that Neutron has added to the gateway."""
        if name != _GATEWAY or not (sent and actual):
            return super().agrees(name, sent, actual)
        requested, held = sent.get(_ADDRESSES, ()), actual.get(_ADDRESSES) or ()
        asked = [ip for ip in held if any(self.agrees(_ADDRESSES, one, ip) for one in requested)]
        return super().agrees(name, sent, actual | {_ADDRESSES: asked})

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        if "routes" in self.repairing:
            body = {"router": {"routes": self._added_routes()}}
            yield from self.change(
                lambda: self.objects.act(self.physical_id, "remove_extraroutes", body)
            )
        yield from base.naming_blockers(super().handle_update(before, changed), self._floating_ips)

    def drift(self) -> dict[str, Any]:
        """Return the drift, including any gateway or route that no resource of the stack made."""
        drift, gateway = super().drift(), self.record().get(_GATEWAY)
        if gateway and not (self.props.external_gateway_info or _GATEWAY in self.value_specs):
            shown = self.property_value(_GATEWAY, gateway)
            if not self.host.find(f"{self.physical_id}:{gateway['network_id']}"):
                drift[_GATEWAY] = Difference(shown, additions=(json.dumps(shown),))
        if added := self._added_routes():
            drift["routes"] = Difference(added, [], tuple(map(json.dumps, added)))
        return drift

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Describe the router, without default values that only administrators may ask for."""
        super().describe_for_discovery(found, inventory)
        found.properties = {
            k: v for k, v in found.properties.items() if v or k not in ("distributed", "ha")
        }
        if gateway := found.properties.get(_GATEWAY):
            gateway.pop(_ADDRESSES, None)
            if gateway.get("enable_snat"):
                del gateway["enable_snat"]

    def blockers(self) -> list[str]:
        ports = self.cloud.collection(Ports).matching(device_id=self.physical_id)
        interfaces = [port for port in ports if "interface" in port["device_owner"]]
        return base.port_names(interfaces) + self._floating_ips()

    def _floating_ips(self) -> list[str]:
        floating = self.cloud.collection(FloatingIps).matching(router_id=self.physical_id)
        return base.floating_ip_names(floating)

    def _added_routes(self) -> list[dict[str, str]]:
        """Return the router's routes that no resource of the stack made."""
        if "routes" in self.value_specs or not (routes := self.record().get("routes")):
            return []
        sets = [
            x for x in self.peers(ExtraRouteSet) if x.owned() and x.router_id == self.physical_id
        ]
        return [one for one in routes if not any(base.canonical(one) in x.owned() for x in sets)]
