"""The interface through which the engine gets signal URLs and credentials for guests.

A guest is the software on a server, which signals a wait handle or a deployment. The HTTP service
provides the real implementation. The two here are for the command line, without and with
`--simulate`. A `kind` of URL is "cfn" or "waitcondition", which are signed, or "heat", which takes a
token.
"""

from typing import Protocol

from heatlite.plugin.api_access import ApiAccess
from heatlite.plugin.host import Host
from heatlite.plugin.resource import Resource
from heatlite.store.records import Place, Row


class GuestHost(Host[Resource], Protocol):
    """A resource's `Host` (its view of its stack), with what a service needs to admit its guest."""

    @property
    def place(self) -> Place: ...

    @property
    def first_place(self) -> Place:
        """The resource's stack and name before any move. A guest keeps the URLs that it was given."""

    def commit(self) -> None:
        """Return once the resource's data is durable, whatever its type."""

    def mask(self, text: str) -> str: ...


class SignalService:
    """Gives resources the URLs at which guests signal them.

    This base class, which the command line uses, has no URLs to give.
    """

    def __init__(self, plays_guests: bool = False) -> None:
        #: Whether the engine itself sends what a successful guest would.
        self.plays_guests = plays_guests

    def url(self, kind: str, host: GuestHost) -> str | None:
        return None

    def api_access(self, host: GuestHost) -> ApiAccess:
        return ApiAccess()

    def revoke_credentials(self, row: Row) -> None:
        """Delete what was issued to the guest of a resource that is leaving its stack."""


class SimulatedSignals(SignalService):
    """Gives every kind of URL, at an address that can never resolve."""

    def url(self, kind: str, host: GuestHost) -> str:
        kind = "cfn" if kind == "waitcondition" else kind
        return f"http://heatlite.invalid/{kind}/{host.first_place.root_name}/{host.unique_id}"
