"""The resource type OS::Neutron::ExtraRoute, one static route on a router."""

from typing import Any

from heatlite.plugin import HeatResource, NotFound, Schema, find_id, prop
from heatlite.plugin.collections import Routers
from heatlite.resources.neutron.base import canonical
from heatlite.resources.neutron.extra_routes import ExtraRouteSet, Routes
from heatlite.scheduler import Task


class ExtraRoute(ExtraRouteSet):
    """One static route on a router. It needs Neutron Train or later.

    It behaves like an `OS::Neutron::ExtraRouteSet` of one route, and a router can have any number
    of both.
    """

    extension = "extraroute-atomic"

    class Properties(Schema):
        router: str = prop("The router.", name="router_id", refers=Routers)
        destination: str = prop("Range that the route leads to.", constraint="net_cidr")
        nexthop: str = prop("Address to send its traffic to.", constraint="ip_addr")

    def handle_create(self) -> Task:
        if not self.physical_id:
            self.physical_id = self._id_on(find_id(self, Routers, self.props.router))
        return super().handle_create()

    def handle_import(self, in_heat: HeatResource) -> None:
        """Keep Heat's id, which has the same form."""

    def find_unmarked(self) -> str | None:
        found = super().find_unmarked()
        return found and self._id_on(found.partition(":")[0])

    def drift(self) -> dict[str, Any]:
        if super().drift():
            raise NotFound(f"router {self.router_id} has no route to {self.props.destination}")
        return {}

    def _id_on(self, router_id: str) -> str:
        return f"{router_id}:{self.props.destination}:{self.props.nexthop}"

    def _wanted(self) -> Routes:
        route = {"destination": self.props.destination, "nexthop": self.props.nexthop}
        # An external resource has no properties.
        return canonical([route]) if self.props.given() else []
