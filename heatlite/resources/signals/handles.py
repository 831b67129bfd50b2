"""The resource types for wait condition handles, to which guests send their signals."""

import json
import secrets
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.plugin import Impact, InvalidValue, NotKnownYet, Schema, prop
from heatlite.resources.signals.handle import (
    AWS,
    BY_HAND,
    NATIVE,
    SWIFT,
    ZAQAR,
    Handle,
    handle_attribute,
)
from heatlite.resources.signals.tally import SUCCESS

_TOKEN = "TOKEN_SIGNAL"
#: The kind of login that the guest gets with these transports.
_LOGINS = {"HEAT_SIGNAL": "heat", "ZAQAR_SIGNAL": ZAQAR}
_ROUTES = {
    "CFN_SIGNAL": "cfn",
    "TEMP_URL_SIGNAL": SWIFT,
    "HEAT_SIGNAL": "heat",
    "NO_SIGNAL": BY_HAND,
    "ZAQAR_SIGNAL": ZAQAR,
    _TOKEN: "heat",
}


class WaitConditionHandle(Handle):
    """Receives the signals that a wait condition waits for.

    Give guests the attribute `curl_cli`, and run it in a shell, alone or followed by
    `--data-binary` and JSON. The handle's metadata lists the last signal of each id.

    Without the service, and with no `signal_transport`, signals go through a Swift container of the
    handle's own, and a use of `token` or `endpoint` is refused. The container is read about every
    three seconds. A message there that is not a signal is reported and ignored, and one of more
    than 1 MiB is not read. On Linux each run of `curl_cli` writes an object with a random name, so
    any number of guests can signal at once.

    A handle in Swift that an earlier release built keeps its old `curl_cli`, since a change of user
    data would replace servers. That command, the one without `--fail`, needs `--data-binary`, and
    one shell's background jobs must not run it at the same instant. A plan warns of it. `heatlite
    mark-unhealthy` has the handle replaced.
    """

    spellings = NATIVE | AWS

    class Properties(Schema):
        signal_transport: str = prop(
            "How guests send signals. If unset and no service runs, through Swift.",
            default=_TOKEN,
            choices=tuple(_ROUTES),
        )

    def wanted_route(self) -> str:
        return _ROUTES[self.props.signal_transport]

    def may_use_swift(self) -> bool:
        return "signal_transport" not in self.props.given()

    def foresee(self) -> Iterable[str]:
        """Refuse a plan whose transport needs a Keystone login that the service cannot issue."""
        self._login()
        return ()

    def handle_create(self) -> None:
        super().handle_create()
        self._issue_login()
        if self._has_token() and self.url() is not None and self._token() is None:
            self.remember("token", secrets.token_urlsafe(32), secret=True)

    def handle_adopt(self) -> None:
        self.drift()
        self._issue_login()

    @handle_attribute("curl_cli")
    def curl_cli(self) -> str | None:
        """A shell command that signals success. Add --data-binary with JSON to say more."""
        if self.route == SWIFT:
            return self.mailbox.command()
        if (token := self._token()) is None or (url := self.url()) is None:
            return None
        headers = (f"X-Auth-Token: {token}", "Content-Type: application/json")
        options = [word for header in headers for word in ("-H", header)]
        return shlex.join(["curl", "-i", "-X", "POST", *options, url])

    @handle_attribute("endpoint", predictable=True)
    def endpoint(self) -> str | None:
        """The URL that curl_cli calls."""
        self._check_posting("endpoint")
        return self.url() if self._has_token() or self.route == SWIFT else None

    @handle_attribute("token", predictable=True)
    def token(self) -> Any:
        """The token that the endpoint takes."""
        self._check_posting("token")
        return self._token()

    @handle_attribute("signal")
    def signal_details(self) -> str:
        """JSON that says where to signal, with any transport but TOKEN_SIGNAL."""
        if self._is_token():
            return json.dumps(None)
        if self.queue():
            return json.dumps({**self._login(), "queue_id": self.host.unique_id})
        return json.dumps({**self._login(), "alarm_url": url} if (url := self.url()) else {})

    def attribute_names(self) -> list[str]:
        missing = ("endpoint", "token") if self._uses_swift_for_token() else ()
        return [name for name in super().attribute_names() if name not in missing]

    def _issue_login(self) -> None:
        if self.props.signal_transport in _LOGINS:
            self.host.api.issue_login()
        if queue := self.queue():
            queue.create()

    def _login(self) -> dict[str, Any]:
        kind = _LOGINS.get(self.props.signal_transport)
        return self.host.api.credentials(kind) if kind else {}

    def _token(self) -> Any:
        issued = self.host.api.credentials("token") if self._has_token() else {}
        return issued.get("token") or self.recall("token")

    def _is_token(self) -> bool:
        return bool(self.props.signal_transport == _TOKEN)

    def _has_token(self) -> bool:
        return self._is_token() and self.route != SWIFT

    def _uses_swift_for_token(self) -> bool:
        return self._is_token() and self.route == SWIFT

    def _check_posting(self, name: str) -> None:
        """Refuse `endpoint` or `token` if signals go through Swift.

        Both are declared predictable, so that this fails the plan and not a guest.
        """
        if self._uses_swift_for_token():
            raise InvalidValue(
                f"nothing serves the {name} of {self.name!r}: use its curl_cli, which signals "
                "through Swift, or try the template with --simulate"
            )
        if not self.host.created:
            raise NotKnownYet


class AwsWaitConditionHandle(Handle):
    """A URL, which is its reference, to which guests PUT the signals for a wait condition.

    A signal needs all of `Status`, `Reason`, `Data` and `UniqueId`.

    Without the service the URL leads to Swift, which may keep only one of two signals that arrive
    at the same instant. Ceph RGW keeps no versions by default, so there a wait for more than one
    signal is refused. Give each guest a handle and a wait condition of its own, or use the
    `curl_cli` of an `OS::Heat::WaitConditionHandle`.
    """

    spellings = AWS

    def wanted_route(self) -> str:
        return "cfn"

    def may_use_swift(self) -> bool:
        return True

    def reference(self) -> Any:
        return self.url() or super().reference()

    def success(self) -> Any:
        return {"Status": SUCCESS, "Reason": "", "Data": "", "UniqueId": self.tally.free_id()}

    def fields(self, details: Mapping[str, Any]) -> dict[str, Any]:
        fields = super().fields(details)
        if missing := [name for name in AWS if name not in details]:
            raise InvalidValue(f"a signal to this type needs {', '.join(missing)} too")
        return fields


class UpdateWaitConditionHandle(AwsWaitConditionHandle):
    """An AWS wait handle that makes guests signal again after each update.

    It is replaced, with its wait condition, whenever the stack's template, files or parameters
    change.
    """

    replaced_on_every_update = True
    #: Getting a new URL is this type's purpose, so a replacement needs no consent.
    loss = Impact.NONE


class SwiftSignalHandle(Handle):
    """A temporary URL in Swift that receives the signals for an `OS::Heat::SwiftSignal`.

    Give several guests `curl_cli`, with which each writes an object of its own. Signals to the one
    `endpoint` need an object store that keeps versions. Ceph RGW by default does not, so there a wait
    for more than one fails as soon as such a signal arrives.
    """

    service = "object-store"

    def wanted_route(self) -> str:
        return SWIFT

    def reference(self) -> Any:
        return self.url() or super().reference()

    def fields(self, details: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in details.items() if name in NATIVE}

    @handle_attribute("curl_cli")
    def curl_cli(self) -> str:
        """A shell command that signals success. Add --data-binary with JSON to say more."""
        return self.mailbox.command()

    @handle_attribute("endpoint")
    def endpoint(self) -> str | None:
        """The URL to which a guest PUTs its signal."""
        return self.url()

    @handle_attribute("token")
    def token(self) -> str:
        """Empty, since the endpoint needs none."""
        return ""
