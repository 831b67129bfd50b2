"""Assigns networks to DHCP agents and routers to L3 agents in simulated Neutron.

Any id is accepted as an agent's.
"""

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.network.base import API
from heatlite.simulator.state import CloudState, Document


def _declare(agent_type: str, noun: str) -> None:
    kind = f"{noun}s"

    @API.route("GET", f"/{kind}/{{{kind}}}/{agent_type}-agents")
    def index(cloud: CloudState, request: Request, served: Document) -> Document:
        return {"agents": [{"id": agent} for agent in served.get("_agents", ())]}

    @API.route("POST", f"/agents/{{agent}}/{agent_type}-{kind}", 201)
    def add(cloud: CloudState, request: Request, agent: str) -> None:
        served = API.need(cloud, kind, request.body[f"{noun}_id"])
        if agent in served.setdefault("_agents", []):
            raise Refusal(409, f"The {noun} {served['id']} is already hosted by agent {agent}.")
        served["_agents"].append(agent)

    @API.route("DELETE", f"/agents/{{agent}}/{agent_type}-{kind}/{{{kind}}}", 204)
    def remove(cloud: CloudState, request: Request, agent: str, served: Document) -> None:
        served["_agents"] = [other for other in served.get("_agents", ()) if other != agent]


_declare("dhcp", "network")
_declare("l3", "router")
