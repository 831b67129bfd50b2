"""The implementation of `Stacks` that has a service do the work."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, cast

from heatlite.cloud.cloud import Cloud
from heatlite.engine import Requester, Stacks
from heatlite.errors import HeatliteError
from heatlite.remote import messages
from heatlite.remote.connection import Connection, Unreachable
from heatlite.remote.messages import Answers, Notice, Position, Progress
from heatlite.remote.methods import FOLLOW, INTERRUPT, METHODS, Body, Method
from heatlite.scheduler import green, now

#: Seconds to wait for a plan, for more of a transcript, and for an interruption to be noted.
_PLANNING, _FOLLOWING, _INTERRUPTING = 1800.0, 60.0, 10.0
_BETWEEN_TRIES = 1.0
_ATTACH = "run the same command again to attach to it"


def remote_stacks(cloud: Cloud, leave: Callable[[], None]) -> Stacks:
    """The stacks that the cloud's heatlite service keeps for the user's project.

    `leave` ends the process after a Ctrl-C that comes before an operation has begun.
    """
    return cast(Stacks, _RemoteStacks(cloud, leave))


class _RemoteStacks:
    def __init__(self, cloud: Cloud, leave: Callable[[], None]) -> None:
        self._connection, self._leave = Connection(cloud), leave
        self._patience = cloud.settings.outage_patience
        for name, method in METHODS.items():
            setattr(self, name, functools.partial(self._call, method))

    def _call(self, method: Method, *positional: Any, **named: Any) -> Any:
        arguments = method.signature.bind(*positional, **named).arguments
        if method.has_requester:
            requester = arguments.pop("requester")
            operation = _Operation(self._connection, requester, self._leave, self._patience)
            return method.typed(operation.run(method, arguments))
        reply = self._connection.post(method.name, method.arguments.write(**arguments), _PLANNING)
        for notice in _progress_in(reply).notices if "progress" in reply else ():
            if isinstance(notice, messages.Raised):
                raise notice.as_error()
        return method.result.read(reply)["result"]


class _Operation:
    """One call of a method, which tells the requester all that the engine would tell it."""

    def __init__(
        self,
        connection: Connection,
        requester: Requester,
        leave: Callable[[], None],
        patience: float,
    ) -> None:
        self._connection, self._requester = connection, requester
        self._leave, self._patience = leave, patience
        self._answers = Answers(agrees_to_all=requester.agrees_to_all)
        self._ticket = self._answers.ticket
        self._running: contextlib.ExitStack | None = None
        #: Whether the user has pressed Ctrl-C, and the service has yet to hear of it.
        self._must_interrupt = False

    def run(self, method: Method, arguments: dict[str, Any]) -> Any:
        """Return the JSON of the method's result."""
        try:
            for notice in self._notices(method, arguments):
                if isinstance(notice, messages.Returned):
                    return notice.result
                self._pass_on(notice)
        finally:
            if self._running is not None:
                self._running.close()

    def _notices(self, method: Method, arguments: dict[str, Any]) -> Iterator[Notice]:
        """Call until no question is left, and then follow the operation."""
        told: list[Notice] = []
        while True:
            body = method.arguments.write(**arguments, requester=self._answers)
            with self._until_begun():
                progress = _progress_in(self._connection.post(method.name, body, _PLANNING))
            # Each call repeats the warnings and the drift of the one before.
            yield from (notice for notice in progress.notices if notice not in told)
            told += (
                n for n in progress.notices if isinstance(n, messages.Warned | messages.Drifted)
            )
            if progress.next is not None:
                break
        while progress.next is not None:
            self._ticket = progress.next.ticket
            with self._until_begun():
                progress = self._follow(progress.next)
            yield from progress.notices

    def _pass_on(self, notice: Notice) -> None:
        requester, answers = self._requester, self._answers
        match notice:
            case messages.Warned(message):
                requester.warn(message)
            case messages.Drifted(found):
                requester.drifted(found)
            case messages.Planned(plan):
                requester.confirm(plan)
                answers.agreed += plan.consent_keys
            case messages.SaveFirst(data, key):
                requester.save(data)
                answers.agreed.append(key)
            case messages.ValuesNeeded(names):
                answers.hidden_values |= requester.hidden_values(names)
            case messages.Began() if self._running is None:
                self._running = contextlib.ExitStack()
                self._running.enter_context(requester.running(self._interrupt))
            case messages.Happened(event):
                requester.event(event)
            case messages.Raised():
                raise notice.as_error()

    def _follow(self, position: Position) -> Progress:
        """Wait for more of the transcript, through an outage or a restart of the service."""
        body, lost_at = Body.of("position", Position, True).write(position=position), None
        while True:
            if self._must_interrupt:
                self._interrupt()
            try:
                return _progress_in(self._connection.post(FOLLOW, body, _FOLLOWING))
            except Unreachable as error:
                if lost_at is None:
                    lost_at = now()
                    self._requester.warn(f"{error}; the operation is stored, so this waits for it")
                if now() - lost_at > self._patience:
                    raise HeatliteError(f"{error}\nThe operation goes on: {_ATTACH}") from None
                green.pause(_BETWEEN_TRIES)

    def _interrupt(self) -> None:
        body = Body.of("ticket", messages.Ticket, True).write(ticket=self._ticket)
        try:
            self._connection.post(INTERRUPT, body, _INTERRUPTING)
        except HeatliteError as error:
            if not self._must_interrupt:
                self._requester.warn(f"the service has not heard that it is to stop: {error}")
            self._must_interrupt = True
        else:
            self._must_interrupt = False

    def _until_begun(self) -> contextlib.AbstractContextManager[None]:
        """Have Ctrl-C stop an operation that may begin before the requester hears of it."""

        def stop() -> None:
            self._interrupt()
            self._leave()

        return green.on_termination(stop) if self._running is None else contextlib.nullcontext()


def _progress_in(reply: Any) -> Progress:
    progress: Progress = Body.of("progress", Progress).read(reply)["progress"]
    return progress
