"""The resource types OS::Neutron::Firewall, FirewallPolicy and FirewallRule.

They have Heat's properties, which are those of FWaaS v1, but are built with FWaaS v2.
"""

import contextlib
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from heatlite.plugin import (
    Difference,
    InvalidValue,
    NotFound,
    Status,
    attribute,
    field_attribute,
    find_id,
    is_known,
    prop,
)
from heatlite.plugin.collections import Ports, Routers
from heatlite.resources.neutron.add_ons import AddOnCollection, Described
from heatlite.resources.neutron.base import NeutronResource
from heatlite.resources.neutron.port_users import INTERFACE_OWNERS
from heatlite.resources.neutron.router_links import Guard
from heatlite.scheduler import Task

#: The keys of `value_specs` that say where a firewall is, and what they list.
_PLACES = {"ports": "port", "router_ids": "router"}
_ALL_ROUTERS = "the firewall of all routers"


class FirewallRules(AddOnCollection):
    path, key, noun = "/v2.0/fwaas/firewall_rules", "firewall_rule", "firewall rule"


class FirewallPolicies(AddOnCollection):
    path, key, noun = "/v2.0/fwaas/firewall_policies", "firewall_policy", "firewall policy"

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        """Update the policy, resending `audited`, which Neutron would otherwise clear."""
        super().update(object_id, {"audited": self.fetch(object_id)["audited"], **fields})


class FirewallGroups(AddOnCollection):
    path, key, noun = "/v2.0/fwaas/firewall_groups", "firewall_group", "firewall group"
    # A group without ports is INACTIVE. On distributed routers it is CREATED until a server needs it.
    status = Status(
        ready=("ACTIVE", "INACTIVE", "DOWN", "CREATED"),
        busy=("PENDING_CREATE", "PENDING_UPDATE"),
        deleting=("PENDING_DELETE",),
    )


class Shareable(Described):
    """The properties that firewall rules and policies have in common."""

    shared: bool = prop("Whether all projects may use it.", default=False, update=True)


class _FirewallPart(NeutronResource):
    """The base of the three firewall types, with the attributes that they share."""

    extension = "fwaas_v2"

    name_attribute = field_attribute("name", "string", "Its name.")
    description = field_attribute("description", "string", "What it is for.")
    shared = field_attribute("shared", "string", "Whether all projects may use it.")
    tenant_id = field_attribute("tenant_id", "string", "The project that owns it.")


class FirewallRule(_FirewallPart):
    """Allows or denies one kind of traffic, in the firewall policies that list it."""

    collection = FirewallRules

    class Properties(Shareable):
        action: str = prop(
            "What becomes of the traffic.", default="deny", choices=("allow", "deny"), update=True
        )
        enabled: bool = prop("Whether it is in force.", default=True, update=True)
        ip_version: str = prop("The IP version.", default="4", choices=("4", "6"), update=True)
        protocol: str = prop(
            "The IP protocol.", default="any", choices=("tcp", "udp", "icmp", "any"), update=True
        )
        source_ip_address: str | None = prop(
            "The senders' range.", default=None, constraint="net_cidr", update=True, blank=None
        )
        destination_ip_address: str | None = prop(
            "The receivers' range.", default=None, constraint="net_cidr", update=True, blank=None
        )
        source_port: str | None = prop(
            "The sender's port, or FIRST:LAST.", default=None, update=True, blank=None
        )
        destination_port: str | None = prop(
            "The receiver's port, or FIRST:LAST.", default=None, update=True, blank=None
        )

    action = field_attribute("action", "string", "What becomes of the traffic.")
    enabled = field_attribute("enabled", "string", "Whether it is in force.")
    ip_version = field_attribute("ip_version", "string", "The IP version.")
    protocol = field_attribute("protocol", "string", "The IP protocol, or null for any.")
    source_ip = field_attribute("source_ip_address", "string", "The senders' range.")
    destination_ip = field_attribute("destination_ip_address", "string", "The receivers' range.")
    source_port = field_attribute("source_port", "string", "The sender's ports.")
    destination_port = field_attribute("destination_port", "string", "The receiver's ports.")

    @attribute("firewall_policy_id", "string", volatile=True)
    def firewall_policy_id(self) -> str | None:
        """The policy that lists it. Of several, the one with the lowest id."""
        policies = self.cloud.collection(FirewallPolicies).matching()
        holders = (one["id"] for one in policies if self.physical_id in one["firewall_rules"])
        return min(holders, default=None)

    @attribute("position", "string", volatile=True)
    def position(self) -> int | None:
        """Its place in that policy, from 1."""
        if not (policy_id := self.firewall_policy_id()):
            return None
        rules = self.cloud.collection(FirewallPolicies).show(policy_id)["firewall_rules"]
        return int(rules.index(self.physical_id)) + 1

    def validate(self) -> None:
        for name in ("source_port", "destination_port"):
            ports, protocol = getattr(self.props, name), self.props.protocol
            if is_known(ports) and ports and protocol in ("any", "icmp"):
                raise InvalidValue("a port needs the protocol tcp or udp", name)

    def field_value(self, name: str, value: Any) -> Any:
        if name.endswith("_port") and value:
            # Neutron shows 80:80 as 80.
            return ":".join(dict.fromkeys(value.split(":")))
        is_any = (name, value) == ("protocol", "any") or (name.endswith("_port") and not value)
        return None if is_any else super().field_value(name, value)

    def property_value(self, name: str, actual: Any) -> Any:
        return actual or "any" if name == "protocol" else super().property_value(name, actual)


class FirewallPolicy(_FirewallPart):
    """A list of firewall rules, of which the first that matches decides."""

    collection = FirewallPolicies

    class Properties(Shareable):
        firewall_rules: list[Any] | None = prop(
            "Its rules, in order.", default=None, update=True, refers=FirewallRules, blank=[]
        )
        audited: bool = prop(
            "Whether it was reviewed. Neutron clears this when one of its rules changes.",
            default=False,
            update=True,
        )

    firewall_rules = field_attribute("firewall_rules", "list", "The ids of its rules, in order.")
    audited = field_attribute("audited", "string", "Whether it was reviewed.")

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        return sent == actual if name == "firewall_rules" else super().agrees(name, sent, actual)


class Firewall(_FirewallPart, Guard):
    """Applies a firewall policy to the traffic that passes through routers.

    Heat's firewall types are for FWaaS v1, which Neutron no longer has. heatlite builds a firewall
    group of v2, with the policy in both directions, on every interface of the routers in
    `value_specs: {router_ids: [...]}`. Without that it is on all the project's routers, as in v1.
    In `value_specs`, `ports` chooses the ports instead, and `egress_firewall_policy_id` gives
    outgoing traffic another policy.

    An interface that the stack adds or replaces later is covered too. One that others add is drift,
    and `apply --repair` covers it.
    """

    collection = FirewallGroups

    class Properties(Described):
        firewall_policy_id: str = prop(
            "The policy, for both directions.",
            update=True,
            field="ingress_firewall_policy_id",
            refers=FirewallPolicies,
        )
        admin_state_up: bool = prop("False stops all traffic.", default=True, update=True)
        shared: bool | None = prop(
            "Whether all projects may see it.", default=None, update=True, blank=False
        )
        value_specs: dict[str, Any] = prop(
            "Further fields. Without `router_ids` or `ports` it is on all the project's routers.",
            default={},
            update=True,
        )

    admin_state_up = field_attribute("admin_state_up", "string", "False if it stops all traffic.")
    status = field_attribute("status", "string", "Its status. It is INACTIVE without ports.")
    firewall_policy_id = field_attribute(
        "firewall_policy_id", "string", "The policy's id.", "ingress_firewall_policy_id"
    )

    @property
    def value_specs(self) -> dict[str, Any]:
        return {k: v for k, v in super().value_specs.items() if k not in _PLACES}

    def validate(self) -> None:
        specs = self.props.value_specs if isinstance(self.props.value_specs, dict) else {}
        if _PLACES.keys() <= specs.keys():
            raise InvalidValue("router_ids and ports cannot both be given", "value_specs")
        for key in _PLACES.keys() & specs.keys():
            if is_known(specs[key]) and not isinstance(specs[key], list):
                raise InvalidValue(f"{key} must be a list", "value_specs")

    def needs(self) -> Iterable[Hashable]:
        """Wait for all router interfaces, since the firewall is put on their ports."""
        return ["router interfaces"]

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        fields = super().fields(names)
        if "ingress_firewall_policy_id" in fields or names is None:
            fields.setdefault("egress_firewall_policy_id", self._egress())
        return fields | {"ports": self._ports(self.claims())} if names is None else fields

    def changed_fields(self, before: Any, changed: set[str]) -> dict[str, Any]:
        fields = super().changed_fields(before, changed)
        if "value_specs" in changed:
            fields |= {"ports": self._ports(self.claims())}
            fields |= {"egress_firewall_policy_id": self._egress()}
        return fields

    def drift(self) -> dict[str, Any]:
        drift, record = super().drift(), self.record()
        # That a policy or a router is gone does not mean that the firewall is.
        with contextlib.suppress(NotFound):
            if (egress := record["egress_firewall_policy_id"]) != self._egress():
                drift.setdefault("firewall_policy_id", Difference(egress))
        with contextlib.suppress(NotFound):
            if (ports := sorted(record["ports"])) != (wanted := self._ports(self.claims())):
                added = tuple(f"port {one}" for one in ports if one not in wanted)
                drift["value_specs"] = Difference({"ports": ports}, {"ports": wanted}, added)
        return drift

    def handle_delete(self) -> Task:
        """Remove the group's ports first, or Neutron refuses the delete."""
        if self.physical_id and self.record()["ports"]:
            yield from self.put({"ports": []})
        yield from super().handle_delete()

    def claims(self) -> Iterable[str]:
        """Claim its ports or routers, since a port can be in only one firewall group."""
        specs = self.props.value_specs
        for key, noun in _PLACES.items():
            if key in specs:
                return [f"the firewall of {noun} {one}" for one in specs[key] or ()]
        return [_ALL_ROUTERS]

    def handle_release(self, contested: set[str]) -> Task:
        """Take the firewall off the `contested` ports or routers, which another firewall wants."""
        if self.exists():
            given_up = self._ports(contested)
            yield from self.put({"ports": [x for x in self.record()["ports"] if x not in given_up]})

    def handle_reclaim(self) -> Task:
        """Put the firewall back on its ports, as in a rollback."""
        return self.handle_update(self.props, {"value_specs"})

    def cover(self, router_id: str) -> Task:
        """Add a router's new interfaces to the firewall, if that is meant to be on the router."""

        def add_ports() -> None:
            own = set(self._ports(self.claims()))
            of_router = own.intersection(self._ports([f"the firewall of router {router_id}"]))
            # A firewall that is being replaced may have handed the router to its successor.
            taken = {port for group in self.objects.matching() for port in group["ports"]}
            if new := sorted(of_router - taken):
                present = self.objects.fetch(self.physical_id)["ports"]
                self.objects.update(self.physical_id, {"ports": [*present, *new]})

        if self.exists():
            # The firewall's old properties may name a port or a router that has gone.
            with contextlib.suppress(NotFound):
                yield from self.objects.in_turn(self.physical_id, self.change(add_ports))

    def _egress(self) -> Any:
        policy_id = find_id(self, FirewallPolicies, self.props.firewall_policy_id)
        return self.value_specs.get("egress_firewall_policy_id", policy_id)

    def _ports(self, claims: Iterable[str]) -> list[str]:
        """The ids of the ports that those claims stand for."""
        ports, found = self.cloud.collection(Ports), set()
        for claim in claims:
            noun, _, name = claim.removeprefix("the firewall of ").partition(" ")
            if noun == "port":
                found.add(find_id(self, Ports, name))
                continue
            routers = (
                self.cloud.collection(Routers).matching(project_id=self.cloud.project_id)
                if claim == _ALL_ROUTERS
                else [{"id": find_id(self, Routers, name)}]
            )
            for router in routers:
                own = ports.matching(device_id=router["id"], device_owner=INTERFACE_OWNERS)
                found |= {port["id"] for port in own}
        return sorted(found)
