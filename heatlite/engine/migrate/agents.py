"""Keeps the software deployment agents on servers working after their stack is imported from Heat.

The import records the credentials that Heat gave each agent, so that heatlite's service can accept
them, and warns of each agent that the service cannot serve.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from heatlite.engine.state.tree import Tree
from heatlite.store.records import Row

if TYPE_CHECKING:
    from heatlite.store.store import Store

#: In an imported row's data: the id of Heat's key or Keystone user. In its secrets: the key's secret.
_IDENTITY, _SECRET = "heatlite:heats_agent", "heatlite:heats_secret"
#: A service stores a document of this kind, with the row's id, once the agent has left Heat's user.
AGENT_MOVED = "agent-moved"
_REPLACE = "it gets no deployment until it is replaced"


@dataclass(frozen=True)
class Destination:
    """The service into whose store a stack is imported."""

    #: Where guests reach it, without the /v1. Empty if its configuration does not say.
    url: str
    has_stack_domain: bool

    def serves(self, url: str) -> bool:
        return bool(self.url) and url.startswith(f"{self.url.rstrip('/')}/v1")


def obstacle(settings: dict[str, Any], service: Destination | None, catalog_url: str) -> str | None:
    """Return why heatlite cannot serve an agent that has these os-collect-config settings, or None.

    `catalog_url` is the cloud's orchestration endpoint.
    """
    collectors = set(settings.get("collectors") or ())
    if "request" in collectors:
        return None
    if "zaqar" in collectors:
        return f"its agent listens to a queue in Heat's own project: {_REPLACE}"
    if not collectors & {"cfn", "heat"}:
        return f"Heat does not reveal its agent's settings: {_REPLACE}"
    if service is None:
        return "its agent polls Heat's API, which only a service can take over: see --project"
    if "cfn" in collectors:
        url = settings["cfn"]["metadata_url"]
        waits = f"its agent polls {url}, and gets deployments only once that leads to the service"
        return None if service.serves(url) else waits
    if not service.has_stack_domain:
        return "its agent logs in to Heat's stack domain, which the service's [stack_domain] lacks"
    waits = "its agent follows the catalog, and gets deployments only once that names the service"
    return None if service.serves(catalog_url) else waits


def keep_credentials(row: Row, settings: dict[str, Any]) -> None:
    """Store in the server's row the access key or Keystone user that Heat gave its agent."""
    collectors = settings.get("collectors") or ()
    if "cfn" in collectors:
        row.data[_IDENTITY] = {"key": settings["cfn"]["access_key_id"]}
        row.secret_data[_SECRET] = settings["cfn"]["secret_access_key"]
    elif "heat" in collectors:
        row.data[_IDENTITY] = {"user": settings["heat"]["user_id"]}


def heat_agent_secret(row: Row, key_id: str) -> str | None:
    """Return the secret of that key, if Heat gave the key to the agent of this imported row."""
    return row.secret_data.get(_SECRET) if _identity(row.data).get("key") == key_id else None


def heat_agent_user(data: dict[str, Any]) -> str | None:
    """Return the id of the Keystone user that Heat gave an agent, from an imported row's data."""
    return _identity(data).get("user")


def agents_using_heat_login(store: "Store", tree: Tree) -> list[str]:
    """Return the paths of the servers whose agents still log in as a user that Heat created."""
    return [
        str(address)
        for address, row in tree.visible()
        if heat_agent_user(row.data) and not store.documents.find(AGENT_MOVED, id=row.id)
    ]


def _identity(data: dict[str, Any]) -> dict[str, Any]:
    # A row's data may have come from a client, as adopt_stack_data.
    found = data.get(_IDENTITY)
    return found if isinstance(found, dict) else {}
