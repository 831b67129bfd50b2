"""The client of `--remote`: an object with the methods of the engine's `Stacks`, which calls the
service."""

import contextlib
import functools
import math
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
    """Has a method for each method of `Stacks`, which posts its arguments to the service."""

    def __init__(self, cloud: Cloud, leave: Callable[[], None]) -> None:
        self._connection, self._leave = Connection(cloud), leave
        self._outage_timeout = cloud.settings.outage_patience
        for name, method in METHODS.items():
            setattr(self, name, functools.partial(self._call, method))

    def _call(self, method: Method, *positional: Any, **named: Any) -> Any:
        arguments = method.signature.bind(*positional, **named).arguments
        if method.has_requester:
            requester = arguments.pop("requester")
            operation = _Operation(self._connection, requester, self._leave, self._outage_timeout)
            return method.typed(operation.run(method, arguments))
        reply = self._connection.post(method.name, method.arguments.write(**arguments), _PLANNING)
        for notice in _progress_in(reply).notices if "progress" in reply else ():
            if isinstance(notice, messages.Raised):
                raise notice.as_error()
        return method.result.read(reply)["result"]


class _Operation:
    """One remote call of a method that reports progress.

    It passes the service's notices on to the requester, and sends back the requester's answers.
    """

    def __init__(
        self,
        connection: Connection,
        requester: Requester,
        leave: Callable[[], None],
        outage_timeout: float,
    ) -> None:
        self._connection, self._requester = connection, requester
        self._leave, self._outage_timeout = leave, outage_timeout
        self._answers = Answers(agrees_to_all=requester.agrees_to_all)
        self._ticket = self._answers.ticket
        #: What answers Ctrl-C: this object until the operation has begun, and then the requester.
        self._on_ctrl_c, self._has_begun = contextlib.ExitStack(), False
        #: Whether the user has pressed Ctrl-C, and the service has yet to hear of it.
        self._must_interrupt = False

    def run(self, method: Method, arguments: dict[str, Any]) -> Any:
        """Return the JSON of the method's result."""
        with self._on_ctrl_c:
            for notice in self._notices(method, arguments):
                if isinstance(notice, messages.Returned):
                    return notice.result
                self._pass_on(notice)

    def _notices(self, method: Method, arguments: dict[str, Any]) -> Iterator[Notice]:
        """Call until no question is left, and then follow the operation."""
        told: list[Notice] = []
        position = None
        while position is None:
            progress = self._call(method, arguments)
            position = progress.next
            # Each call repeats the warnings and the drift of the one before.
            yield from (notice for notice in progress.notices if notice not in told)
            told += (
                n for n in progress.notices if isinstance(n, messages.Warned | messages.Drifted)
            )
        while position is not None:
            progress = self._follow(position)
            position = progress.next
            yield from progress.notices

    def _call(self, method: Method, arguments: dict[str, Any]) -> Progress:
        body = method.arguments.write(**arguments, requester=self._answers)
        # The operation may begin before the reply arrives, and Ctrl-C must stop it even so.
        self._on_ctrl_c.enter_context(green.on_termination(self._interrupt_and_leave))
        try:
            progress = _progress_in(self._connection.post(method.name, body, _PLANNING))
        except Unreachable as error:
            raise HeatliteError(f"{error}; if the work has begun, {_ATTACH}") from None
        if progress.next is None:
            self._on_ctrl_c.close()
        else:
            self._ticket = progress.next.ticket
        return progress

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
            case messages.Began() if not self._has_begun:
                self._has_begun = True
                self._on_ctrl_c.close()
                self._on_ctrl_c.enter_context(requester.running(self._interrupt))
            case messages.Happened(event):
                requester.event(event)
            case messages.Raised():
                raise notice.as_error()

    def _follow(self, position: Position) -> Progress:
        """Wait for more of the transcript, through an outage or a restart of the service."""
        body, lost_at = Body.of("position", Position, True).write(position=position), math.inf
        while True:
            if self._must_interrupt:
                self._interrupt()
            try:
                return _progress_in(self._connection.post(FOLLOW, body, _FOLLOWING))
            except HeatliteError as error:
                is_first, lost_at = lost_at == math.inf, min(lost_at, now())
                if not isinstance(error, Unreachable) or now() - lost_at > self._outage_timeout:
                    raise HeatliteError(f"{error}\nThe operation goes on: {_ATTACH}") from None
                if is_first:
                    self._requester.warn(f"{error}; the operation is stored, so this waits for it")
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

    def _interrupt_and_leave(self) -> None:
        self._interrupt()
        self._leave()


def _progress_in(reply: Any) -> Progress:
    progress: Progress = Body.of("progress", Progress).read(reply)["progress"]
    return progress
