"""The base class of the network and router types, which assigns their DHCP or L3 agents."""

import contextlib
from typing import Any, ClassVar
from urllib.parse import quote

from heatlite.plugin import NotFound, field_attribute, patiently
from heatlite.resources.neutron.base import NeutronResource
from heatlite.scheduler import Task


class ServedByAgents(NeutronResource):
    """A network or a router, which is assigned to the agents that its properties name."""

    #: "dhcp" or "l3". The properties that name agents begin with this and "_agent_id".
    agent_kind: ClassVar[str]

    status = field_attribute("status", "string", "Its status.")

    def agents(self) -> dict[str, str]:
        """Return the ids of the agents that the template names, each with its property's name."""
        given = {k: v for k, v in self.props.given().items() if v and self._names_agents(k)}
        return {f"{x}": k for k, v in given.items() for x in (v if isinstance(v, list) else [v])}

    def handle_create(self) -> Task:
        yield from super().handle_create()
        if self.agents():
            yield from patiently(self._assign_agents, looks_first=True)

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from super().handle_update(before, changed)
        if any(map(self._names_agents, changed)):
            yield from patiently(self._assign_agents, looks_first=True)

    def drift(self) -> dict[str, Any]:
        drift, wanted = super().drift(), self.agents()
        if wanted and (present := self._present_agents()) != wanted.keys():
            drift |= dict.fromkeys(wanted.values(), sorted(present))
        return drift

    def _names_agents(self, name: str) -> bool:
        return name.startswith(f"{self.agent_kind}_agent_id")

    def _present_agents(self) -> set[str]:
        reply = self.objects.request("GET", self.physical_id, f"{self.agent_kind}-agents")
        return {agent["id"] for agent in reply["agents"]}

    def _assign_agents(self) -> None:
        """Remove the old agents and then add the new, because most routers can have only one."""
        rest, key, own_id = self.objects.rest, self.objects.key, self.physical_id
        served_by = f"/v2.0/agents/{{}}/{self.agent_kind}-{key}s".format
        present, wanted = self._present_agents(), self.agents().keys()
        for agent in sorted(present - wanted):
            with contextlib.suppress(NotFound):
                rest.request("DELETE", f"{served_by(quote(agent, safe=''))}/{own_id}")
        for agent in sorted(wanted - present):
            rest.request("POST", served_by(quote(agent, safe="")), {f"{key}_id": own_id})
