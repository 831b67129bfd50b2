"""Chooses the agents that serve a network or a router, which takes an administrator."""

import contextlib
from collections.abc import Iterable
from urllib.parse import quote

from heatlite.plugin import NotFound, RestResource


def agents_of(resource: RestResource, kind: str) -> list[str]:
    """`kind` is "dhcp" or "l3"."""
    path = resource.objects.path_of(resource.physical_id, f"{kind}-agents")
    return sorted(agent["id"] for agent in resource.objects.rest.list(path, "agents"))


def assign_agents(resource: RestResource, kind: str, wanted: Iterable[str]) -> None:
    """The old ones go first, because most routers can have only one."""
    rest, key, own_id = resource.objects.rest, resource.objects.key, resource.physical_id

    def served_by(agent: str) -> str:
        return f"/v2.0/agents/{quote(agent, safe='')}/{kind}-{key}s"

    present = set(agents_of(resource, kind))
    for agent in sorted(present.difference(wanted)):
        with contextlib.suppress(NotFound):
            rest.request("DELETE", f"{served_by(agent)}/{quote(own_id, safe='')}")
    for agent in sorted(set(wanted) - present):
        rest.request("POST", served_by(agent), {f"{key}_id": own_id})
