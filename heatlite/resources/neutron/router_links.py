"""The resource types that connect a router: OS::Neutron::RouterInterface and RouterGateway."""

import abc
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar

from heatlite.plugin import (
    CloudError,
    Found,
    InvalidValue,
    Inventory,
    Marker,
    NotFound,
    Ref,
    Resource,
    Schema,
    find_id,
    is_set,
    patiently,
    prop,
)
from heatlite.plugin.collections import FloatingIps, Networks, Ports, Routers, Subnets
from heatlite.resources.neutron.base import OnRouter, canonical, floating_ip_names, naming_blockers
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.resources.neutron.neighbours import may_hold, subnets_on
from heatlite.resources.neutron.port import Port
from heatlite.resources.neutron.port_users import INTERFACE_OWNERS, is_plain_interface
from heatlite.scheduler import Task


class _Link(OnRouter, DeleteBeforeReplace):
    """A router's interface or gateway.

    Its id is "ROUTER:END", where END is the subnet, port or network. It cannot carry a marker, so
    it counts as this resource's only if it was seen to be missing before the request.
    """

    is_gateway: ClassVar[bool] = False

    def subnet_ids(self) -> list[str]:
        """The subnets that the router serves through this link."""
        return []

    @abc.abstractmethod
    def _wanted(self) -> tuple[str, str]:
        """Return the router's id and the other end, as the properties have them."""

    @abc.abstractmethod
    def _joins(self, router: str, end: str) -> bool:
        """Whether the router has a link to that subnet, port or network."""

    @abc.abstractmethod
    def _is_taken(self, router: str, end: str) -> bool:
        """Whether the router already has such a link that is not this resource's."""

    @abc.abstractmethod
    def _switch(self, router: str, end: str, on: bool) -> None:
        """Make the link, or remove it."""

    def handle_create(self) -> Task:
        def connect(marker: Marker) -> str:
            try:
                self._switch(router, end, on=True)
            except CloudError as error:
                # An earlier request, whose reply was lost, may have landed since the last look.
                was_sent_before = any(one["open"][1:] for one in self.host.intents.values())
                if not (error.status in (400, 409) and was_sent_before and self._joins(*ends)):
                    raise
            return ":".join(ends)

        router, end = ends = self._wanted()
        if not self.physical_id and self.recall("vacant") != ":".join(ends):
            if self._is_taken(*ends):
                what = "a gateway" if self.is_gateway else f"an interface with {end}"
                raise CloudError(f"router {router} already has {what}")
            self.remember("vacant", ":".join(ends))
        yield from patiently(lambda: self.once(connect))

    def find_marked(self, marker: Marker, key: str) -> str | None:
        """After a lost reply, return the link's id if it exists now and was "vacant" before."""
        # A link can have no duplicate.
        link = None if self.physical_id else self.recall("vacant")
        is_own = link and self.may_have_made(marker) and self._joins(*link.split(":"))
        return link if is_own else None

    def find_unmarked(self) -> str | None:
        """Return the id of the link that the properties ask for, if it exists already."""
        ends = self._wanted()
        return ":".join(ends) if self._joins(*ends) else None

    def handle_delete(self) -> Task:
        if self.physical_id:
            task = patiently(lambda: self._switch(*self._ends(), on=False))
            yield from naming_blockers(task, self.blockers)

    def exists(self) -> bool:
        return self._joins(*self._ends())

    def is_healthy(self) -> bool:
        return bool(self.physical_id) and self.exists()

    def drift(self) -> dict[str, Any]:
        if not self.is_healthy():
            raise NotFound(f"the router's link {self.physical_id} does not exist")
        return {}

    def blockers(self) -> list[str]:
        return floating_ip_names(self._floating_ips())

    def _ends(self) -> tuple[str, str]:
        router, _, end = self.physical_id.partition(":")
        return router, end

    def _floating_ips(self) -> list[dict[str, Any]]:
        return self.cloud.collection(FloatingIps).matching(router_id=self.router_id)


class Guard(Resource, abc.ABC):
    """A resource that covers every interface of some routers, as a firewall does."""

    @abc.abstractmethod
    def cover(self, router_id: str) -> Task:
        """Extend the resource to that router's interfaces, if it applies to the router."""


class RouterInterface(_Link):
    """Connects a router to a subnet, at the subnet's gateway address or through a port.

    The create fails if the router has that interface already, so that a delete never removes
    someone else's. A replacement for the same subnet, or the same range on the same router, removes
    the old interface first.

    Neutron removes no interface that a floating IP is routed through: remove the association in one
    update, and change the interface in the next.

    Neutron deletes a `port` along with its interface. So the interface can move to another router
    only with a new port, and if you remove only the interface, the port is made again.
    """

    class Properties(Schema):
        router: str = prop("The router.", refers=Routers)
        subnet: str | None = prop("Subnet to connect.", default=None, refers=Subnets)
        port: str | None = prop("Port to connect.", default=None, refers=Ports)
        router_id: str | None = prop("The router.", default=None, successor="router")
        subnet_id: str | None = prop("The subnet.", default=None, successor="subnet")
        port_id: str | None = prop("The port.", default=None, successor="port")

    discoverable = True

    @classmethod
    def discover(cls, inventory: Inventory) -> Iterable[Found]:
        for port in inventory.own(Ports).values():
            router = port["device_id"]
            if port["device_owner"] not in INTERFACE_OWNERS:
                continue
            ends = [("port", Ref(Ports, port["id"]))]
            if is_plain_interface(port, inventory):
                ends = [("subnet", Ref(Subnets, ip["subnet_id"])) for ip in port["fixed_ips"]]
            for name, end in ends:
                is_own = router in inventory.own(Routers)
                yield Found(
                    Ref(None, f"{router}:{name}_id={end.id}"),
                    properties={"router": router, name: end.id},
                    goes_with=[Ref(Routers, router), end],
                    noun="interface",
                    left_out=None if is_own else "its router is another project's",
                )

    def validate(self) -> None:
        if bool(self.props.subnet) == bool(self.props.port):
            raise InvalidValue("give exactly one of subnet and port")

    def provides(self) -> Iterable[Hashable]:
        """Make floating IPs, routes and firewalls wait for this interface."""
        return ["router interfaces"]

    def handle_create(self) -> Task:
        yield from super().handle_create()
        for guard in self.peers(Guard):  # type: ignore[type-abstract]
            yield from guard.cover(self.router_id)

    def also_deletes(self, given_up: set[str]) -> list[str]:
        """Return the interface's `port`, which Neutron deletes with it."""
        # An interface that was released has already left the router, so it deletes no port.
        return [] if given_up else self._far_ids("port_id")

    def lifetime_dependencies(self) -> list[str]:
        """Return the router and the subnet or port, which a retained interface keeps in the cloud."""
        ends = self.physical_id and [self.router_id, _parts(self.physical_id)[1]]
        return ends or list(super().lifetime_dependencies())

    def subnet_ids(self) -> list[str]:
        ports = (self.host.find(one) for one in self._far_ids("port_id"))
        by_port = (one for port in ports if isinstance(port, Port) for one in port.subnet_ids())
        return [*self._far_ids("subnet_id"), *by_port]

    def claims(self) -> Iterable[str]:
        """Claim the port, or else the subnet's gateway address and its range on the router."""
        if is_set(self.props.port):
            # "port:ID" is also the key by which a server claims a port.
            return [f"router port {self.props.port}", f"port:{self.props.port}"]
        keys = [f"the gateway address of subnet {self.props.subnet}"]
        subnet = self.host.find(self.props.subnet)
        if subnet and (cidr := getattr(subnet.props, "cidr", None)):
            keys.append(f"range {canonical(cidr)} of router {self.props.router}")
        return keys

    def release_refusal(self) -> str | None:
        if self.props.port:
            return (
                f"port {self.props.port} cannot move to another interface, because Neutron "
                "would delete it with this one: give the new interface a new port"
            )
        return super().release_refusal()

    def drift(self) -> dict[str, Any]:
        """Check the interface against a list that all share, and directly only if it is not there."""
        known = self.cloud.remembered("router interfaces", self._interfaces)
        return {} if (self.router_id, _parts(self.physical_id)[1]) in known else super().drift()

    def _far_ids(self, wanted_key: str) -> list[str]:
        """Return the id of its port or subnet, if `wanted_key` is how it was connected."""
        key, value = _parts(self.physical_id or "")
        return [value] if value and key == wanted_key else []

    def _wanted(self) -> tuple[str, str]:
        router = find_id(self, Routers, self.props.router)
        if self.props.port:
            return router, f"port_id={find_id(self, Ports, self.props.port)}"
        return router, f"subnet_id={find_id(self, Subnets, self.props.subnet)}"

    def _joins(self, router: str, end: str) -> bool:
        return (router, _parts(end)[1]) in self._interfaces(device_id=router)

    _is_taken = _joins

    def _interfaces(self, **filters: str) -> set[tuple[str, str]]:
        """Return pairs of a router's id and the id of a port or subnet that is connected to it."""
        ports = self.cloud.collection(Ports).matching(device_owner=INTERFACE_OWNERS, **filters)
        by_subnet = {(x["device_id"], ip["subnet_id"]) for x in ports for ip in x["fixed_ips"]}
        return by_subnet | {(port["device_id"], port["id"]) for port in ports}

    def _switch(self, router: str, end: str, on: bool) -> None:
        self.routers.act(
            router, f"{'add' if on else 'remove'}_router_interface", dict([_parts(end)])
        )

    def _floating_ips(self) -> list[dict[str, Any]]:
        """Return the router's floating IPs that lead to this interface's subnets."""
        ports = map(self.cloud.collection(Ports).get, self._far_ids("port_id"))
        held = (ip["subnet_id"] for port in ports if port for ip in port["fixed_ips"])
        subnets = map(self.cloud.collection(Subnets).get, [*self._far_ids("subnet_id"), *held])
        ranges = [subnet["cidr"] for subnet in subnets if subnet]
        floating = (one for one in super()._floating_ips() if one["port_id"])
        return [
            x for x in floating if any(may_hold(one, [x["fixed_ip_address"]]) for one in ranges)
        ]


def _parts(link: str) -> tuple[str, str]:
    """Split an interface's other end into key and id. Heat once wrote a subnet's id with no key."""
    key, _, value = link.rpartition(":")[2].rpartition("=")
    return key or "subnet_id", value


class RouterGateway(_Link):
    """Connects a router to an external network.

    New templates should use the router's `external_gateway_info`. Changing to that keeps the
    gateway and its address.

    The create fails if the router has a gateway already, unless the stack made the router. Neutron
    removes no gateway that a floating IP is routed through: remove the association in an earlier
    update.
    """

    is_gateway = True

    class Properties(Schema):
        router_id: str = prop("The router.", refers=Routers)
        network: str | None = prop("External network.", default=None, refers=Networks)
        network_id: str | None = prop("The network.", default=None, successor="network")

    def validate(self) -> None:
        if not self.props.network:
            raise InvalidValue("property 'network' is required")

    def provides(self) -> Iterable[Hashable]:
        """Make floating IPs and routes wait for this gateway."""
        return ["router gateways"]

    def claims(self) -> Iterable[str]:
        """Tell the engine that a router has only one gateway."""
        return [f"the gateway of router {self.props.router_id}"]

    def lifetime_dependencies(self) -> list[str]:
        """Return the router, the network and its subnets, which a retained gateway keeps in the cloud."""
        if not self.physical_id:
            return list(super().lifetime_dependencies())
        router, network = self._ends()
        return [router, network, *subnets_on(self, [network])]

    def deleted_by_release(self, contested: set[str]) -> bool:
        """Whether a release removes the gateway.

        On a router of the stack it stays, with its address and floating IPs, for the replacement to
        overwrite.
        """
        return not (self.physical_id and self._is_in_stack(self.router_id))

    def handle_release(self, contested: set[str]) -> Task:
        if not self.deleted_by_release(contested):
            self.forget_released()
        yield from super().handle_release(contested)

    def _wanted(self) -> tuple[str, str]:
        props = self.props
        return find_id(self, Routers, props.router_id), find_id(self, Networks, props.network)

    def _network_of(self, router: str) -> str | None:
        try:
            gateway = self.routers.show(router)["external_gateway_info"]
        except NotFound:
            return None
        return gateway["network_id"] if gateway else None

    def _is_in_stack(self, router: str) -> bool:
        """Whether the stack made the router. One with an `external_id` does not count."""
        found = self.host.find(router)
        return found is not None and bool(found.host.intents)

    def _joins(self, router: str, end: str) -> bool:
        return self._network_of(router) == end

    def _is_taken(self, router: str, end: str) -> bool:
        return not self._is_in_stack(router) and bool(self._network_of(router))

    def _switch(self, router: str, end: str, on: bool) -> None:
        if on or self._joins(router, end):
            self.routers.update(
                router, {"external_gateway_info": {"network_id": end} if on else {}}
            )
