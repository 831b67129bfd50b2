"""Runs an operation that a user starts with `--remote` and follows from the command line.

The engine's warnings, events and questions become notices, which are messages for the client. Once
the operation is running, they are stored in a transcript, which the client polls.
"""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Any

from heatlite.api.errors import ApiError, translated
from heatlite.api.operations.dispatcher import REQUEST_ID, Job, log_failure
from heatlite.api.operations.transcripts import Header, Transcript
from heatlite.engine import Drift, Outcome, Plan
from heatlite.errors import HeatliteError, Refused
from heatlite.remote import messages
from heatlite.remote.messages import Answers, Notice
from heatlite.scheduler import green
from heatlite.store.records import Event, Stack, StoreError
from heatlite.store.store import Store
from heatlite.template.faults import TemplateError

#: Seconds between additions to the transcript.
_TICK = 0.25


class _Unanswered(Refused):
    """Ends a call that cannot go on until the user has answered its last notice."""


class FollowedJob(Job):
    """The service's side of a `--remote` command, which the engine reports to and asks for consent.

    Unlike a request through Heat's API, it may destroy only what the user's `answers` agree to. Its
    notices are kept in `early` until the operation runs, and then in the stored transcript, whose
    header `header(root)` makes.
    """

    unattended = False

    def __init__(
        self,
        check: Callable[[Stack], None],
        answers: Answers,
        transcript: Transcript,
        user_id: str,
        header: Callable[[Stack], Header] | None = None,
    ) -> None:
        super().__init__(check)
        self.ticket = transcript.ticket
        self.early: list[Notice] = []
        self._answers, self._transcript = answers, transcript
        self._user_id, self._header = user_id, header
        self._notices = self.early
        self._ending, self._written = green.event(), green.event()

    def check(self, root: Stack) -> None:
        if not self.continues and self._transcript.is_to_stop(self._user_id):
            raise Refused("nothing was changed: the command was interrupted")
        super().check(root)

    def warn(self, message: str) -> None:
        self._notices.append(messages.Warned(message))

    def drifted(self, found: list[Drift]) -> None:
        self._notices.append(messages.Drifted(found))

    def event(self, event: Event) -> None:
        self._notices.append(messages.Happened(event))

    def confirm(self, plan: Plan) -> None:
        if self.continues:
            raise Refused("it would now do what nobody has agreed to: run the same command again")
        if {*plan.consent_keys} <= {*self._answers.agreed}:
            return
        if not self._answers.agrees_to_all:
            self._ask(messages.Planned(plan))
        self._notices.append(messages.Planned(plan))

    def save(self, data: dict[str, Any]) -> None:
        key = hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()
        if key not in self._answers.agreed:
            self._ask(messages.SaveFirst(data, key))

    def hidden_values(self, names: list[str]) -> dict[str, str]:
        if not {*names} <= self._answers.hidden_values.keys():
            self._ask(messages.ValuesNeeded(names))
        return {name: self._answers.hidden_values[name] for name in names}

    @contextlib.contextmanager
    def running(self, interrupt: Callable[[], None]) -> Iterator[None]:
        with super().running(interrupt):
            self._leave_early_notices()
            self._notices.append(messages.Began())
            yield

    def accepted(self, root: Stack) -> None:
        if self.root is None:
            self._leave_early_notices()
            if self._header is not None:
                self._transcript.begin(self._header(root))
            green.spawn(self._keep_writing, root)
        super().accepted(root)

    def run(self, work: Callable[[], object]) -> None:
        try:
            result = work()
        except _Unanswered:
            pass
        except Exception as error:
            # After any other error, whoever follows learns the end from the stack's record.
            if self.root is not None and not (self.continues or isinstance(error, StoreError)):
                self._end_with(raised(error))
            raise
        else:
            if isinstance(result, Outcome):
                self._end_with(messages.Returned(result.as_result(cloud_calls=0)))
            elif not self.continues:
                self._end_with(messages.Returned(result))
        finally:
            if self.root is not None:
                self._ending.send()
                self._written.wait()
            elif self._notices is not self.early:
                self.early += self._notices

    def _ask(self, question: Notice) -> None:
        """Send the user a question and end the call. The client calls again with the answer."""
        self._notices.append(question)
        raise _Unanswered("the user has yet to answer")

    def _leave_early_notices(self) -> None:
        """Stop adding to `early`, so that later notices go to the transcript."""
        if self._notices is self.early:
            self._notices = []

    def _end_with(self, notice: Notice) -> None:
        """Add the final notice, unless the operation is unfinished and another engine will continue it."""
        record = self.root and self.root.operation
        if not (record and record.is_due and record.ticket == self.ticket):
            self._notices.append(notice)

    def _keep_writing(self, root: Stack) -> None:
        """Until the job ends, store new notices in the transcript, and look for a request to stop."""
        try:
            is_last = False
            while not is_last:
                is_last = self._ending.ready()
                try:
                    self._write()
                    self._stop_if_asked(root)
                except StoreError as error:
                    log_failure("writing a transcript", error)
                self._ending.wait(_TICK)
        finally:
            self._written.send()

    def _write(self) -> None:
        if count := len(self._notices):
            self._transcript.append(self._notices[:count])
            del self._notices[:count]

    def _stop_if_asked(self, root: Stack) -> None:
        if self._interrupt is not None and self._transcript.is_to_stop(self._user_id, polling=True):
            # As after Ctrl-C on the command line, no engine continues it unasked.
            root.operation.ticket = None
            self._interrupt()


def successor(store: Store, found: Stack, check: Callable[[Stack], None]) -> Job:
    """Return the job that continues a stack's stored operation, and its transcript if it has one."""
    if (ticket := found.operation.ticket) is None or not found.operation.is_due:
        return Job(check)
    transcript = Transcript(store, found.project, ticket)
    header = transcript.header()
    job = FollowedJob(check, Answers(), transcript, header.user_id if header else "")
    job.user = found.operation.user
    return job


def raised(error: Exception) -> messages.Raised:
    """Return an error as a notice for the client, without what only the service's operator may know."""
    if not isinstance(error, HeatliteError):
        return messages.Raised(f"a bug in the service, whose log has it as {REQUEST_ID.get()}")
    if isinstance(error, ApiError | StoreError):
        shown = translated(error)
        return messages.Raised(str(shown), refused=shown.status in (400, 403, 404, 413))
    faults = error.faults if isinstance(error, TemplateError) else ()
    return messages.Raised(str(error), isinstance(error, Refused), faults)
