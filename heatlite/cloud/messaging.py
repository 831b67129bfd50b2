"""A client for Zaqar's queues, which carry guests' signals, their deployments and a stack's events."""

import contextlib
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from heatlite.cloud.errors import NotFound
from heatlite.cloud.rest import Rest

SERVICE = "message"
#: Seconds for which a message is kept, as under Heat.
DEFAULT_TTL = 3600


class MessageQueue:
    """A Zaqar queue, by its name. It need not exist yet."""

    def __init__(self, zaqar: Rest, name: str) -> None:
        self._zaqar, self._path = zaqar, f"/v2/queues/{quote(name, safe='')}"

    def create(self) -> None:
        self._zaqar.request("PUT", self._path, {})

    def delete(self) -> None:
        with contextlib.suppress(NotFound):
            self._zaqar.request("DELETE", self._path)

    def post(self, bodies: Sequence[Any], ttl: int = DEFAULT_TTL) -> None:
        """Add messages. After a lost reply they are sent again, so they may arrive twice."""
        batch = {"messages": [{"body": body, "ttl": ttl} for body in bodies]}
        self._zaqar.request("POST", f"{self._path}/messages", batch, repeatable=True)

    def messages(self) -> dict[str, Any]:
        """The body of each message by its id, oldest first. Reading removes none."""
        found = self._zaqar.list(f"{self._path}/messages", "messages", echo="true")
        return {message["id"]: message["body"] for message in found}


def delete_queues(zaqar: Rest) -> None:
    """Delete every queue of the project."""
    for queue in zaqar.list("/v2/queues", "queues"):
        MessageQueue(zaqar, queue["name"]).delete()
