"""The base class of the wait condition handles.

A handle receives the signals that software on a server (a guest) sends, and keeps them for its wait
condition. They may arrive through the service, Swift, Zaqar or `heatlite signal`.
"""

import functools
import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from heatlite.plugin import HeatResource, Impact, InvalidValue, MessageQueue, attribute
from heatlite.resources.signals.mailbox import HasMailbox
from heatlite.resources.signals.tally import FAILURE, SUCCESS, Tally
from heatlite.scheduler import Task

SWIFT, ZAQAR, BY_HAND = "swift", "zaqar", "none"
#: Stands for a URL of Heat's, which Heat does not reveal.
_HEATS_URL = "http://imported-from-heat.invalid/"
#: How the native types and the AWS types spell each field of a signal.
NATIVE = {"status": "status", "reason": "reason", "data": "data", "id": "id"}
AWS = {"Status": "status", "Reason": "reason", "Data": "data", "UniqueId": "id"}


def handle_attribute(name: str, **options: Any) -> Callable[[Callable[[Any], Any]], Any]:
    """Declare a string attribute that keeps Heat's value if the handle is `imported_from_heat`."""

    def declare(method: Callable[[Any], Any]) -> Any:
        @functools.wraps(method)
        def value(self: "Handle") -> Any:
            return (
                self.host.signal_data["heat"].get(name) if self.imported_from_heat else method(self)
            )

        return attribute(name, "string", **options)(value)

    return declare


class Handle(HasMailbox):
    """The base of wait handles.

    Its route is how signals arrive: `SWIFT`, `BY_HAND`, or a kind of `host.signal_url`. The route
    is fixed when the handle is created.
    """

    resumable = True
    #: Its token or signed URL is generated, and cannot be had again.
    loss = Impact.ERASES
    spellings: ClassVar[Mapping[str, str]] = NATIVE

    def wanted_route(self) -> str:
        """Return the route that the properties ask for, whether or not anything serves it."""
        raise NotImplementedError

    def may_use_swift(self) -> bool:
        """Whether Swift may stand in for a URL that nothing serves."""
        return False

    def success(self) -> Any:
        """Return the signal that one more simulated guest sends."""
        return None

    @property
    def route(self) -> str:
        if route := self.recall("route"):
            return str(route)
        route = self.wanted_route()
        unserved = route not in (SWIFT, BY_HAND) and self.host.signal_url(route) is None
        return SWIFT if unserved and self.may_use_swift() and self.mailbox.is_available else route

    @property
    def imported_from_heat(self) -> bool:
        """Whether the handle still has Heat's URL, so that guests cannot reach it here."""
        return "heat" in self.host.signal_data

    def url(self) -> str | None:
        if self.imported_from_heat:
            return self.host.signal_data["heat"].get("endpoint") or _HEATS_URL
        if self.route == SWIFT:
            return self.mailbox.url() if self.mailbox.is_open else None
        kind = "waitcondition" if self.route == "cfn" else self.route
        return None if self.route == BY_HAND else self.host.signal_url(kind)

    def queue(self) -> MessageQueue | None:
        """Where guests post their signals, if that is in Zaqar."""
        return self.host.api.queue(self.host.unique_id) if self.route == ZAQAR else None

    def check_reachable(self) -> None:
        """Raises `InvalidValue` if no guest could ever answer."""
        if self.route == SWIFT and not self.mailbox.is_available:
            problem = "through Swift, which this cloud does not offer"
        elif self.route not in (SWIFT, BY_HAND) and self.url() is None:
            swift = ", and there is no Swift to stand in" if self.may_use_swift() else ""
            problem = f"at a URL that nothing serves{swift}"
        else:
            return
        raise InvalidValue(
            f"this would wait for signals to {self.name!r} {problem}. Use an "
            "OS::Heat::WaitConditionHandle with the signal_transport TEMP_URL_SIGNAL (Swift) or "
            "NO_SIGNAL (`heatlite signal`), or try the template with --simulate"
        )

    def handle_create(self) -> None:
        self.remember("route", self.route)
        self.physical_id = self.physical_name
        if self.route == SWIFT:
            if not self.mailbox.is_open:
                self.mailbox.use_current_command()
            self.mailbox.open()
            self.mailbox.url()

    def handle_import(self, in_heat: HeatResource) -> None:
        """Take the handle over.

        If it would need a mailbox, which an import cannot make, it keeps Heat's attributes.
        """
        route = self.route
        if route == SWIFT or (route != BY_HAND and self.url() is None):
            route, values = (
                BY_HAND,
                {n: in_heat.attribute(n) for n in self.attributes() if n != "show"},
            )
            self.host.signal_data["heat"] = values
            for text in filter(None, map(values.get, ("token", "endpoint"))):
                self.host.conceal(text)
        self.remember("route", route)

    def handle_delete(self) -> Task:
        yield from self.mailbox.close()

    def handle_retain(self) -> None:
        self.mailbox.retain()

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return False

    def drift(self) -> dict[str, Any]:
        self.mailbox.check()
        return {}

    def handle_signal(self, details: Any) -> None:
        self._add(self.host.signal_id, details)

    @property
    def tally(self) -> Tally:
        return Tally(self.host.signal_data)

    def polled_metadata(self) -> Any:
        """Return the metadata that the service shows, with the last signal of each id."""
        names = {
            field: name for name, field in reversed([*self.spellings.items()]) if field != "id"
        }
        signals = {
            key: {name: signal[field] for field, name in names.items()}
            for key, signal in self.tally.by_id().items()
        }
        return {**(self.host.metadata or {}), **signals}

    def collect(self) -> None:
        """Read the signals that have arrived through Swift or Zaqar into the tally."""
        messages, tally = self.mailbox.messages() if self.mailbox.is_open else {}, self.tally
        if queue := self.queue():
            messages = {key: json.dumps(body).encode() for key, body in queue.messages().items()}
        unread = {key: content for key, content in messages.items() if key not in tally}
        for key, content in unread.items():
            try:
                self._add(key, json.loads(content) if content.strip() else None)
            except (ValueError, RecursionError) as error:
                cause = str(error) if isinstance(error, InvalidValue) else "it is not valid JSON"
                tally.rejected[key] = cause
                self.host.report(f"a signal did not count: {cause}")
        if unread:
            self.host.save()

    def fields(self, details: Mapping[str, Any]) -> dict[str, Any]:
        """Return a signal's fields under their native names. Raises `InvalidValue` for an unknown one."""
        if details.keys() - self.spellings.keys():
            # The unknown name is the guest's text, and this message becomes an event.
            raise InvalidValue(f"a signal has no other fields than {', '.join(self.spellings)}")
        return {self.spellings[name]: value for name, value in details.items()}

    def _add(self, key: str, details: Any) -> None:
        if not isinstance(details, dict | None):
            raise InvalidValue('a signal is a JSON object, such as {"status": "SUCCESS"}')
        fields = self.fields(details or {})
        if fields.get("status", SUCCESS) not in (SUCCESS, FAILURE):
            raise InvalidValue(f"a signal's status is {SUCCESS} or {FAILURE}")
        # Events are stored in clear, and any other field may hold a secret.
        self.host.report(f"received a signal of {self.tally.add(key, fields)['status']}")
