"""Sets the Swift account metadata that a container resource asks for, and later restores it.

All containers of a project share one account, so several resources may set the same header. For
each header a resource stores the `earlier` value, before it writes, and its `own` values, of which
there are two while a write is unconfirmed. The last resource to give up a header puts the earlier
value back, unless someone else has changed the header meanwhile.

A resource also stores the project's id as "account", by which those of other root stacks find it.
"""

from typing import Any

from heatlite.plugin import NotFound, Resource
from heatlite.scheduler import Task

Headers = dict[str, str]
#: The key of the lock on the account. No container can have this name.
_ACCOUNT = "/"
_KEY = "-meta-temp-url-key"


def is_key(name: str) -> bool:
    """Whether that header holds a key for temporary URLs, which opens every object."""
    return _KEY in name


class SetsAccountMetadata(Resource):
    """A resource that may set headers of the account. Its methods call the cloud."""

    def set_account_headers(self, wanted: Headers) -> Task:
        """Set those headers, and give up any others that this resource has set."""

        def run() -> Task:
            self._settle_account(wanted)
            yield from ()

        self.host.signal_data.setdefault("account", {})
        if wanted or self._held:
            yield from self.cloud.objects.in_turn(_ACCOUNT, run())

    def assume_account_headers(self, headers: Headers) -> None:
        """Record the account headers of a container that Heat or an earlier release made.

        Their earlier values are not known, so they stay when the container no longer sets them.
        """
        if "account" not in self.host.signal_data:
            entries = {name: {"earlier": None, "own": [text]} for name, text in headers.items()}
            self.host.signal_data["account"] = entries

    def leave_account_headers(self) -> None:
        """Keep other containers from resetting this one's values, because it is retained."""
        for name, entry in self._held.items():
            for peer in self._sharing(name):
                peer._held[name]["earlier"] = entry["own"][-1]
                peer.host.save()

    @property
    def _held(self) -> dict[str, dict[str, Any]]:
        # Any value may be a secret. `signal_data` is encrypted, and unlike `secret_data` does not
        # cause harmless values to be masked.
        return self.host.signal_data.get("account", {})

    def _sharing(self, name: str) -> list["SetsAccountMetadata"]:
        """The other containers that set that header of the same account."""
        elsewhere = self.host.resources_elsewhere(SetsAccountMetadata, self.cloud.project_id)
        peers = [*elsewhere, *self.peers(SetsAccountMetadata)]
        return [peer for peer in peers if name in peer._held and peer.cloud is self.cloud]

    def _settle_account(self, wanted: Headers) -> None:
        """Write the `wanted` headers, and give those no longer wanted their next or earlier value."""
        try:
            actual = self.cloud.objects.account()
        except NotFound:
            actual = {}
        writes = dict(wanted)
        self.host.data["account"] = self.cloud.project_id
        for name, text in wanted.items():
            self._take(name, text, actual.get(name, ""))
        given_up = self._held.keys() - wanted.keys()
        for name in given_up:
            successor = self._value_after(name)
            if successor is not None and actual.get(name, "") in self._held[name]["own"]:
                writes[name] = successor
        self.host.save()
        self.cloud.objects.update(None, writes)
        for name in given_up:
            del self._held[name]
        for name, text in wanted.items():
            self._held[name]["own"] = [text]
        self.host.save()

    def _take(self, name: str, text: str, actual: str) -> None:
        """Record that this resource is about to set the header, with the value to restore later."""
        earlier = peers[0]._held[name]["earlier"] if (peers := self._sharing(name)) else actual
        entry = self._held.setdefault(name, {"earlier": earlier, "own": []})
        entry["own"] = [*(one for one in entry["own"] if one != text), text]
        if is_key(name) and entry["earlier"]:
            self.host.conceal(entry["earlier"])

    def _value_after(self, name: str) -> str | None:
        """Return the value for a header that this resource no longer sets, or None to leave it."""
        entry, peers = self._held[name], self._sharing(name)
        for peer in peers:
            # The peer took the header without seeing this resource, and so noted this one's value.
            if peer._held[name]["earlier"] in entry["own"]:
                peer._held[name]["earlier"] = entry["earlier"]
                peer.host.save()
        value: str | None = peers[-1]._held[name]["own"][-1] if peers else entry["earlier"]
        return value
