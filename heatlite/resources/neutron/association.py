"""The floating IP association types, and the base class that points a floating IP at a port.

An association claims its floating IP and its fixed address, which tells the engine that only one resource can
have each. When a replacement needs either, the old association releases it.
"""

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from heatlite.plugin import (
    CloudError,
    Conflict,
    Impact,
    InvalidValue,
    Resource,
    Schema,
    find_id,
    first_set,
    is_known,
    is_set,
    known_ids,
    patiently,
    prop,
)
from heatlite.plugin.collections import FloatingIps, Networks, Ports, Servers
from heatlite.resources.neutron.neighbours import router_links
from heatlite.scheduler import Task


class Ends(Schema):
    """The base of the properties that name a floating IP and its target.

    Each type declares those that it has, under its own names.
    """

    floating_ip: str | None = None
    port: str | None = None
    server: str | None = None
    fixed_ip_address: str | None = None

    @property
    def target(self) -> Any:
        """Return the port, or else the server, or None. During a plan it may be unknown."""
        return first_set(self.port, self.server)


def once_routed(call: Callable[[], Any]) -> Task:
    """Retry the call on conflicts, and while there is no route: another stack may be making it."""

    def attempt() -> Any:
        try:
            return call()
        except CloudError as error:
            if error.kind != "ExternalGatewayForFloatingIPNotFound":
                raise
            cause = f"no router joins the port's subnet to the external network: {error}"
            raise Conflict(cause, error.status, error.request_id) from error

    return patiently(attempt)


class Associating(Resource):
    """A resource that points a floating IP at a port.

    It stores each pair that it has joined, or may have, as "links". It dissociates only those, and
    only if nobody has pointed the floating IP elsewhere.
    """

    service = "network"
    extension = "router"
    resumable = True
    loss = Impact.INTERRUPTS

    def floating_ip(self) -> str | None:
        """Return the floating IP's id or address."""
        return self.props.floating_ip

    def needs(self) -> Iterable[Hashable]:
        """Wait for all router interfaces and gateways, since the port's subnet may not be known yet."""
        return [*super().needs(), "router interfaces", "router gateways"]

    def claims(self) -> Iterable[str]:
        target, floating = self.props.target, self.floating_ip()
        if target is None:
            return []
        keys = [f"floating_ip_of:{target}:{self.props.fixed_ip_address or ''}"]
        return [*keys, f"floating_ip:{floating}"] if is_set(floating) else keys

    def shares_claim(self, claim: str) -> bool:
        """Allow several floating IPs for one fixed address if there are several external networks."""
        if not claim.startswith("floating_ip_of:"):
            return False
        if not is_known(getattr(self.props, "floating_network", None)):
            return True
        return len(self.cloud.collection(Networks).matching(**{"router:external": True})) > 1

    def route_ids(self) -> list[str]:
        """Return the router interfaces and gateways that the association keeps from being deleted."""
        ids = known_ids(self, self.props.target)
        # A server may be on its subnets by way of ports.
        for _ in range(2):
            ids += [
                one
                for owner in map(self.host.find, ids)
                if owner
                for one in owner.lifetime_dependencies()
            ]
        return router_links(self, dict.fromkeys(ids))

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        return Impact.INTERRUPTS if self.recall("links") else Impact.NONE

    def handle_release(self, contested: set[str]) -> Task:
        return self.dissociate()

    def handle_reclaim(self) -> Task:
        """Point the floating IP at the target again after a release, as in a rollback."""
        return self.associate()

    def handle_adopt(self) -> None:
        if self.props.given() and (fields := self.link_fields()):
            self.remember("links", [[self._floating_id(), fields["port_id"]]])

    def drift(self) -> dict[str, Any]:
        drift, props = super().drift(), self.props
        if not props.target:
            return drift
        floating = self.cloud.collection(FloatingIps).show(self._floating_id())
        if [floating["id"], floating["port_id"]] not in self.recall("links", []):
            kind, now = Ports if props.port else Servers, floating["port_id"]
            if now and kind is Servers:
                now = self.cloud.collection(Ports).show(now)["device_id"] or now
            names = (k for k, one in self.declared().items() if one.refers is kind)
            drift[next(names)] = now
        elif props.fixed_ip_address and props.fixed_ip_address != floating["fixed_ip_address"]:
            drift["fixed_ip_address"] = floating["fixed_ip_address"]
        return drift

    def link_fields(self) -> dict[str, str]:
        """Return the fields that point a floating IP at the target. Empty if there is no target."""
        props, address = self.props, self.props.fixed_ip_address
        if not props.port:
            return self._first_interface(props.server) if props.server else {}
        fields = {"port_id": find_id(self, Ports, props.port)}
        return fields | {"fixed_ip_address": address} if address else fields

    def associate(self) -> Task:
        """A task that points the floating IP at the target, or dissociates it if there is no target."""
        if not (fields := self.link_fields()):
            yield from self.dissociate()
            return
        floating_ips, floating_id = self.cloud.collection(FloatingIps), self._floating_id()
        yield from self.dissociate(keep=floating_id)
        link = [floating_id, fields["port_id"]]
        self.remember("links", [*self.recall("links", []), link])
        yield from once_routed(lambda: floating_ips.update(floating_id, fields))
        self.remember("links", [link])

    def dissociate(self, keep: str | None = None) -> Task:
        """A task that undoes this resource's associations, except that of the floating IP `keep`."""
        floating_ips = self.cloud.collection(FloatingIps)

        def part(floating_id: str, port_id: str) -> None:
            if (floating_ips.get(floating_id) or {}).get("port_id") == port_id:
                floating_ips.update(floating_id, {"port_id": None})

        for link in self.recall("links", []):
            if link[0] != keep:
                yield from patiently(functools.partial(part, *link))
                self.remember("links", [other for other in self.recall("links") if other != link])

    def _floating_id(self) -> str:
        name = self.floating_ip() or ""
        return name if name == self.physical_id else find_id(self, FloatingIps, name)

    def _first_interface(self, server: str) -> dict[str, str]:
        """Return the port and address of the server's first IPv4 address, as a floating IP's fields."""
        shown = self.cloud.collection(Servers).show(find_id(self, Servers, server))
        # Only Nova knows the order of a server's interfaces, and only Neutron is up to date.
        order = [one["addr"] for network in shown["addresses"].values() for one in network]
        ports = self.cloud.collection(Ports).matching(device_id=shown["id"])
        held = [(ip["ip_address"], port["id"]) for port in ports for ip in port["fixed_ips"]]
        for address, port_id in sorted(held, key=lambda one: [*order, one[0]].index(one[0])):
            if ":" not in address:
                return {"port_id": port_id, "fixed_ip_address": address}
        raise CloudError(f"server {server} has no IPv4 address for a floating IP to lead to")


def leads_to(resource: Resource, floating_ip: Any, *places: Any) -> bool:
    """Whether the floating IP's own resource points it at one of those ports or servers."""
    owner = resource.host.find(floating_ip)
    if not isinstance(owner, Associating) and is_known(floating_ip):
        # The reference of an EIP is its address.
        owner = resource.host.sibling(floating_ip)
    place = owner.props.target if isinstance(owner, Associating) else None
    return place is not None and any(f"{one}" == f"{place}" for one in places)


class _BaseAssociation(Associating):
    """The base of the association types, which own no object and only point a floating IP."""

    def shares_claim(self, claim: str) -> bool:
        """Also allow an association that repeats what the floating IP's own resource says."""
        return leads_to(self, self.floating_ip(), self.props.target) or super().shares_claim(claim)

    def lifetime_dependencies(self) -> list[str]:
        """Return the floating IP, its target and the route between, which a retained link keeps."""
        return [
            *known_ids(self, self.recall("links")),
            *super().lifetime_dependencies(),
            *self.route_ids(),
        ]

    def handle_create(self) -> Task:
        yield from self.associate()
        self.physical_id = self.host.unique_id

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        return self.associate()

    def handle_delete(self) -> Task:
        return self.dissociate()

    def is_healthy(self) -> bool:
        # An association holds no data, so running the handler again repairs it.
        return self.host.created


def _floating_ip(name: str, **options: Any) -> Any:
    options = {"constraint": False, "update": True, "refers": FloatingIps, **options}
    return prop("Id or address of the floating IP.", name=name, **options)


class FloatingIPAssociation(_BaseAssociation):
    """Points a floating IP at a port.

    It takes the floating IP from wherever that led before. Its delete leaves alone a floating IP
    that has since been pointed elsewhere.
    """

    class Properties(Ends):
        floating_ip: str = _floating_ip("floatingip_id", min=1)
        port: str = prop(
            "Name or id of the port.", name="port_id", min=1, update=True, refers=Ports
        )
        fixed_ip_address: str | None = prop(
            "Which of the port's addresses.", default=None, constraint="ip_addr", update=True
        )


class NovaFloatingIPAssociation(_BaseAssociation):
    """Points a floating IP at the first IPv4 address of a server's first interface."""

    class Properties(Ends):
        floating_ip: str = _floating_ip("floating_ip", min=1)
        server: str = prop(
            "Name or id of the server.", name="server_id", update=True, refers=Servers
        )


class EIPAssociation(_BaseAssociation):
    """Points a floating IP at a port, or at the first IPv4 address of a server's first interface."""

    class Properties(Ends):
        floating_ip: str | None = _floating_ip("AllocationId", default=None)
        address: str | None = prop(
            "Or its address.", name="EIP", default=None, constraint="ip_addr", update=True
        )
        port: str | None = prop(
            "Name or id of the port.",
            name="NetworkInterfaceId",
            default=None,
            update=True,
            refers=Ports,
            constraint=False,
        )
        server: str | None = prop(
            "Or of the server.", name="InstanceId", default=None, update=True, refers=Servers
        )

    def validate(self) -> None:
        if self.props.port in (None, "") and self.props.server in (None, ""):
            raise InvalidValue("an association needs InstanceId or NetworkInterfaceId")
        if bool(self.props.floating_ip) == bool(self.props.address):
            raise InvalidValue("an association needs either EIP or AllocationId")

    def floating_ip(self) -> str:
        return first_set(self.props.floating_ip, self.props.address)
