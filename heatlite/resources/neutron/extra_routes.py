"""The resource type OS::Neutron::ExtraRouteSet, several static routes on a router."""

import contextlib
from collections.abc import Hashable, Iterable
from typing import Any

from heatlite.plugin import (
    CloudError,
    Found,
    HeatResource,
    InvalidValue,
    Inventory,
    NotFound,
    Ref,
    Schema,
    find_id,
    patiently,
    prop,
)
from heatlite.plugin.collections import Routers
from heatlite.resources.neutron.base import OnRouter, canonical
from heatlite.resources.neutron.neighbours import interfaces_towards
from heatlite.resources.neutron.subnet import Route
from heatlite.scheduler import Task

Routes = list[dict[str, str]]


class ExtraRouteSet(OnRouter):
    """Static routes on a router. The router's other routes are left alone.

    A route that is there already fails the action, so that a delete never removes someone else's.
    """

    class Properties(Schema):
        router: str = prop("The router.", refers=Routers)
        routes: list[Route] = prop("The routes.", default=[], update=True)

    discoverable = True

    @classmethod
    def discover(cls, inventory: Inventory) -> Iterable[Found]:
        for router_id, router in inventory.own(Routers).items():
            if routes := router.get("routes"):
                yield Found(
                    Ref(None, f"{router_id}:routes"),
                    properties={"router": router_id, "routes": routes},
                    goes_with=[Ref(Routers, router_id)],
                    noun="routes",
                )

    def validate(self) -> None:
        routes = self._wanted()
        for number, route in enumerate(routes):
            if route in routes[:number]:
                raise InvalidValue(f"{_described(route)} is given twice", "routes", number)

    def needs(self) -> Iterable[Hashable]:
        """Wait for the router's links, since a next hop must be on one of its subnets."""
        return ["router interfaces", "router gateways"]

    def claims(self) -> Iterable[str]:
        """Tell the engine that only one resource can own each route of the router."""
        return map(self._claim, self._wanted())

    def lifetime_dependencies(self) -> list[str]:
        """Return the router and the interfaces to the next hops, which Neutron refuses to remove."""
        if not self.physical_id:
            return list(super().lifetime_dependencies())
        hops = [route["nexthop"] for route in self.owned()]
        return [self.router_id, *interfaces_towards(self, self.router_id, hops)]

    def handle_create(self) -> Task:
        if not self.physical_id:
            # The suffix keeps the id apart from the router's, by which the router is looked up.
            self.physical_id = f"{find_id(self, Routers, self.props.router)}:routes"
        return self._own(self._wanted())

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        return self.handle_create()

    def handle_reclaim(self) -> Task:
        """Add the released routes again, as in a rollback."""
        return self._own(self._wanted())

    def handle_release(self, contested: set[str]) -> Task:
        """Remove the `contested` routes, so that another resource can add them."""
        kept = [route for route in self.owned() if self._claim(route) not in contested]
        with contextlib.suppress(NotFound):
            yield from self._own(kept)

    def handle_delete(self) -> Task:
        if self.owned():
            yield from self._own([])

    def handle_import(self, in_heat: HeatResource) -> None:
        self.physical_id = f"{self.physical_id}:routes"

    def handle_adopt(self) -> None:
        present = self._present()
        self.remember("routes", [route for route in self._wanted() if route in present])

    def find_unmarked(self) -> str | None:
        """Return the id that this resource would have, if the router has one of its routes already."""
        router = self.routers.find(self.props.router)
        is_there = any(route in router["routes"] for route in self._wanted())
        return f"{router['id']}:routes" if is_there else None

    def is_healthy(self) -> bool:
        return bool(self.physical_id and self.routers.get(self.router_id))

    def drift(self) -> dict[str, Any]:
        present = self._present()
        left = [route for route in self._wanted() if route in present]
        return {} if left == self._wanted() else {"routes": left}

    def _own(self, routes: Routes) -> Task:
        """Make `routes` this resource's routes, adding and removing as needed.

        A route has no marker, so it is recorded before it is added, and only if it was not there.
        """
        present, owned = self._present(), self.owned()
        if foreign := [route for route in routes if route in present and route not in owned]:
            raise CloudError(f"router {self.router_id} already has {_described(foreign[0])}")
        if fresh := [route for route in routes if route not in owned]:
            self.remember("routes", owned + fresh)
        try:
            yield from self._send("add_extraroutes", [one for one in routes if one not in present])
        except CloudError as error:
            if not error.transient:
                self.remember("routes", owned)
            raise
        if unwanted := [route for route in owned if route not in routes]:
            yield from self._send("remove_extraroutes", unwanted)
            self.remember("routes", routes)

    def _send(self, action: str, routes: Routes) -> Task:
        if routes:
            body = {"router": {"routes": routes}}
            yield from patiently(lambda: self.routers.act(self.router_id, action, body))

    def _wanted(self) -> Routes:
        return canonical(self.props.as_dict()["routes"])

    def owned(self) -> Routes:
        """Return the routes that this resource has added, or may have."""
        return self.recall("routes", [])

    def _present(self) -> Routes:
        return canonical(self.routers.show(self.router_id)["routes"])

    def _claim(self, route: dict[str, str]) -> str:
        return f"{_described(route)} of router {self.props.router}"


def _described(route: dict[str, str]) -> str:
    return f"the route to {route['destination']} via {route['nexthop']}"
