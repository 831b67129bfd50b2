"""Carries the answer of a server's agent back to a software deployment, by `signal_transport`.

The agent calls the service, writes to a Swift container, posts to a Zaqar queue, or with NO_SIGNAL
does not answer. Each run of a deployment has a container or a queue of its own, so that a late
answer cannot count for the next run.
"""

import json
from collections.abc import Iterator
from typing import Any

from heatlite.plugin import InvalidValue, MessageQueue, Resource
from heatlite.resources.signals.mailbox import HasMailbox
from heatlite.resources.software import derived
from heatlite.resources.software.feed import Feed
from heatlite.scheduler import Task

_SWIFT, _ZAQAR, _SILENT = "TEMP_URL_SIGNAL", "ZAQAR_SIGNAL", "NO_SIGNAL"
_LOGIN_KINDS = {"HEAT_SIGNAL": "heat", _ZAQAR: "zaqar"}
_URL_KINDS = {"CFN_SIGNAL": "cfn", **_LOGIN_KINDS}


class SignalTransport:
    """The way by which the agent answers one deployment."""

    def __init__(self, deployment: HasMailbox) -> None:
        self._name = deployment.props.signal_transport
        self._host, self._mailbox = deployment.host, deployment.mailbox

    @property
    def expects_answer(self) -> bool:
        return bool(self._name != _SILENT)

    @property
    def is_polled(self) -> bool:
        """Whether the engine has to fetch the answer, instead of getting it as a signal."""
        return self._name in (_SWIFT, _ZAQAR)

    def check_available(self) -> None:
        """Raise `InvalidValue` if the transport needs Swift and the cloud has none."""
        if self._name == _SWIFT and not self._mailbox.is_available:
            cause = f"{_SWIFT} needs the object-store service (Swift), which this cloud lacks"
            raise InvalidValue(cause, "signal_transport")

    def check_served(self, server: Resource | None) -> None:
        """Raise `InvalidValue` if nothing serves the URL that the agent would answer at or poll."""
        if self._name in _LOGIN_KINDS:
            self._host.api.credentials(_LOGIN_KINDS[self._name])
        unserved, remedies = [], []
        if self._name in _URL_KINDS and not self._host.signal_url(_URL_KINDS[self._name]):
            unserved.append(self._name)
            remedies.append(f"signal_transport: {_SWIFT}")
        if server and not Feed(server).is_served:
            unserved.append(server.props.software_config_transport)
            remedies.append(f"software_config_transport: POLL_TEMP_URL on server {server.name!r}")
        if unserved:
            raise InvalidValue(
                f"nothing serves the URL of {' or '.join(unserved)}: "
                f"to go through Swift, set {' and '.join(remedies)}"
            )

    def open(self, run_id: str) -> dict[str, Any]:
        """Prepare for a run's answer, and return the inputs that tell the agent where to send it."""
        inputs: dict[str, Any] = {"deploy_signal_transport": self._name}
        if self._name == _SWIFT:
            self._mailbox.open()
            inputs.update(deploy_signal_id=self._mailbox.url(), deploy_signal_verb="PUT")
        elif self._name == "CFN_SIGNAL":
            url = str(self._host.signal_url("cfn"))
            inputs.update(deploy_signal_id=url, deploy_signal_verb="POST")
        elif self._name in _LOGIN_KINDS:
            self._host.api.issue_login()
            login = {f"deploy_{k}": v for k, v in self._host.api.credentials("heat").items()}
            inputs.update({name: login[name] for name in derived.BUILT_IN if name in login})
        if queue := self._queue(run_id):
            queue.create()
            inputs.update(deploy_queue_id=run_id)
        return inputs

    def answers(self, run_id: str) -> Iterator[Any]:
        """Yield the run's answers that have reached Swift or Zaqar.

        Raises `ValueError` or `RecursionError` on coming to one that is not JSON.
        """
        if queue := self._queue(run_id):
            yield from queue.messages().values()
        elif self._name == _SWIFT:
            yield from map(json.loads, filter(None, self._mailbox.messages().values()))

    def close(self, run_id: str) -> Task:
        """Delete the run's Swift container or Zaqar queue, if it has one."""
        yield from self._mailbox.close()
        if queue := self._queue(run_id):
            queue.delete()

    def _queue(self, run_id: str) -> MessageQueue | None:
        return self._host.api.queue(run_id) if self._name == _ZAQAR else None
