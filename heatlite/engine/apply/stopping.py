"""Stops a running operation after a failure, a cancel or a timeout, and pauses resources at hooks.

Stopping has two strengths. A *drain* (a failure, a cancel) records the failure at once, starts
nothing more, and aborts after the grace period. An *abort* raises at every task's next `yield`. A
waiting task sleeps on a `Doorbell`, which a stop rings to wake it.
"""

import math
from collections.abc import Callable, Container

from heatlite.engine.apply.journal import Journal
from heatlite.engine.evaluate.scope import Node
from heatlite.engine.state.lock import CANCEL
from heatlite.plugin.failure import ResourceFailure, describe
from heatlite.scheduler import Cancelled, Task, green, now, sharing
from heatlite.scheduler.doorbell import Doorbell, doorbell
from heatlite.store.operation import OperationRecord, Phase
from heatlite.store.records import FAILED, IN_PROGRESS, Stack, StoreError

#: Seconds for which a commit may wait, so that other green threads can share it.
_COMMIT_DELAY = 0.1


class StopController:
    """Stops the tasks of an operation after a failure, a cancel or a timeout, and pauses them at hooks.

    `subject` is the stack whose status shows the failure, or None if no status should.
    """

    def __init__(
        self, journal: Journal, record: OperationRecord, subject: Stack | None, grace_period: float
    ) -> None:
        self.journal, self.record, self.subject = journal, record, subject
        #: Why the operation is stopping, or None.
        self.reason: str | None = None
        #: The user or another command wants the operation to end here, so no rollback follows.
        self.interrupted = False
        #: The kind of the command from another process that stopped the operation.
        self.stopped_by: str | None = None
        self.abort_at = math.inf
        #: The doorbells of the threads that a stop must wake.
        #: Not a set, so that they wake in the same order in every run.
        self.sleepers: dict[Doorbell, None] = {}
        #: By path and hook, the doorbells of the resources that wait for a hook to be cleared.
        self.paused: dict[tuple[str, str], Doorbell] = {}
        #: Whether work is queuing anyway, so that a short delay costs nothing.
        self.is_backed_up: Callable[[], bool] = sharing.is_behind
        self._grace_period = grace_period
        self._is_leaving = False

    @property
    def rolls_back(self) -> bool:
        """Whether a failure now leads to a rollback. Once the clean-up has begun, none does."""
        record = self.record
        is_asked = record.rollback and record.kind in ("apply", "update_child")
        return is_asked and record.phase is Phase.FORWARD and not self.interrupted

    def proceed(self) -> None:
        """Raise `Cancelled` if the operation is stopping. Call this before starting any work."""
        if self.reason is not None:
            raise Cancelled

    def keep_waiting(self, node: Node) -> None:
        """Raise `Cancelled` if the resource should stop waiting for a signal."""
        self.proceed()

    def drain(self, cause: BaseException | str) -> None:
        """Record the failure, start no more work, and abort what still runs after the grace period."""
        root, record = self.journal.tree.root, self.record
        if self.reason is None:
            if failure := cause if isinstance(cause, ResourceFailure) else None:
                location = str(failure.location) if failure.location else None
                root.failure = {"path": failure.path, "location": location}
                root.failure["request_id"] = failure.request_id
                cause = f"Resource {failure.action} failed: {failure}"
            self.reason = cause if isinstance(cause, str) else describe(cause)
            # A client of the service that has asked for a rollback would take a failure for its end.
            goes_back = record.unattended and self.stopped_by == CANCEL and self.rolls_back
            if self.subject and not (self._is_leaving or goes_back):
                self.journal.set_stack_state(
                    self.subject, record.action, FAILED, self.reason, failure
                )
            grace_period = 0 if self.rolls_back else self._grace_period
            self.abort_at = min(self.abort_at, now() + grace_period)
            self.wake()
        if self.rolls_back:
            record.rollback_cause = self.reason
            self.journal.tree.save(root)

    def wake(self) -> None:
        for bell in (*self.sleepers, *self.paused.values()):
            bell.ring()

    def abort(self, reason: str) -> None:
        """Record the failure, and cancel every task at its next `yield`."""
        self.drain(reason)
        self.abort_at = now()
        self.wake()

    def interrupt(
        self, reason: str = "was interrupted; run the same command again to continue"
    ) -> None:
        """Abort without a rollback.

        An operation of the service stays in progress, since another engine will continue it.
        """
        self.interrupted, self._is_leaving = True, self.record.outlives_owner
        self.abort(f"Stack {self.record.action} {reason}")

    def commit(self) -> None:
        """Return once all changes so far are durable. Threads that ask together share one commit."""
        ours = self.journal.next_commit
        green.pause(_COMMIT_DELAY if self.is_backed_up() else 0)
        self.using_store(lambda: self.journal.save_now(ours))

    def using_store(self, use: Callable[[], None]) -> None:
        """Call `use`, and abort the operation if the store fails.

        Nothing more may be sent to the cloud once results cannot be stored.
        """
        try:
            use()
        except StoreError as error:
            self.interrupted = True
            self.abort(str(error))
            raise Cancelled from None

    def guarded(self, node: Node, action: str, work: Callable[[], Task]) -> Task:
        """Run the work on one resource, unless the operation is stopping.

        If the work fails, record that and drain the operation.
        """
        self.proceed()
        try:
            yield from work()
        except GeneratorExit:
            self._end_in_progress(node, None)
            raise
        except BaseException as error:
            if isinstance(error, ResourceFailure):
                failure = error
            else:
                failure = ResourceFailure(node.path, action, error)
                self.journal.log_bug(f"{action} of {node.path}", error)
            if failure.location is None and node.scope.is_bound:
                failure.location = node.scope.location(node.name)
            if not self._end_in_progress(node, failure) and failure is not error:
                if node.row.started:
                    self.journal.report(node, f"{action} failed: {failure.reason}", failure)
                else:
                    self.journal.set_state(node, action, FAILED, failure.reason, failure)
            self.drain(failure)
            raise failure from None

    def hook(self, node: Node, hook: str, hooks: Container[str]) -> Task:
        """If `hook` is among the resource's `hooks`, pause until it is cleared."""
        if hook not in hooks or self.record.phase is Phase.ROLLBACK or not self.journal.store:
            return
        key, action = (node.path, hook), hook.split("-")[1].upper()
        self.journal.report(node, f"{action} paused until Hook {hook} is cleared")
        self.paused[key] = doorbell()
        self._store_pauses()
        try:
            while key in self.paused:
                self.proceed()
                doorbell().expect()
                yield
        finally:
            self.paused.pop(key, None)
            self._store_pauses()
        self.journal.report(node, f"Hook {hook} is cleared")

    def _store_pauses(self) -> None:
        tree = self.journal.tree
        tree.root.paused = [list(key) for key in self.paused]
        tree.save(tree.root)

    def _end_in_progress(self, node: Node, failure: ResourceFailure | None) -> bool:
        """Fail each row of the resource's name that is still in progress. Return whether any was."""
        rows = node.scope.stored.get(node.name, ()) if node.scope.is_bound else [node.row]
        busy = [row for row in rows if row.status == IN_PROGRESS and node.context.tree.holds(row)]
        for row in busy:
            interrupted = failure is None or failure.transient
            self.journal.end(Node(node.scope, node.name, row), row.action, failure, interrupted)
        return bool(busy)
