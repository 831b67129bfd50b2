"""Runs one operation, such as an apply or a delete, on a root stack.

While the operation's tasks run, it commits their changes four times a second, reads the commands
that other processes send (cancel, signal, take over, clear a hook), and enforces the timeout.
"""

import functools
from collections.abc import Callable

from heatlite.engine.apply.event_sinks import EventSinks
from heatlite.engine.apply.execution import Execution
from heatlite.engine.apply.history import Draft
from heatlite.engine.apply.host import ExecutingHost
from heatlite.engine.apply.inbox import SignalInbox
from heatlite.engine.apply.journal import Journal
from heatlite.engine.apply.stopping import StopController
from heatlite.engine.evaluate.scope import Scope
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.plan.gate import Gate
from heatlite.engine.plan.proposal import Proposal
from heatlite.engine.state.definitions import release_files
from heatlite.engine.state.lock import CANCEL, CLEAR_HOOK, SIGNAL, TAKE_OVER
from heatlite.errors import first_few
from heatlite.scheduler import Cancelled, PollingTaskGroup, Task, TaskRunner, now, sleep
from heatlite.scheduler.doorbell import doorbell
from heatlite.store.operation import Approval, Harm, OperationRecord, Phase
from heatlite.store.records import COMPLETE, IN_PROGRESS, Command

_TICK = 0.25


class Operation:
    """One operation on a root stack. Call `begin`, then `run` for each part, then `finish`.

    By default the first failure stops all tasks and fails the root stack. Pass another `stop` to
    change that.
    """

    def __init__(
        self,
        services: EngineServices,
        journal: Journal,
        record: OperationRecord,
        stop: StopController | None = None,
    ) -> None:
        self.services, self.record = services, record
        self.journal, self.tree = journal, journal.tree
        grace_period = services.settings.grace_period
        self.stop = stop or StopController(journal, record, self.tree.root, grace_period)
        self.stop.is_backed_up = services.cloud.is_backed_up
        self.context = services.context(self.tree, record)
        self.execution = Execution(self.context, journal, self.stop, Gate(services, self.context))
        self.inbox = SignalInbox(self.context, journal, self.stop)
        self.sinks = EventSinks(services.cloud, journal)
        self.context.make_host = functools.partial(ExecutingHost, self.execution, self.inbox)
        self.context.is_protected = self.execution.gate.holds_protected
        self._draft: Draft | None = None

    def root_scope(self) -> Scope:
        return Scope(self.context, self.tree.root)

    def begin(self, timeout_minutes: float | None = None, proposal: Proposal | None = None) -> None:
        """Commit the operation's record and its revision, and that it is in progress."""
        root = self.tree.root
        if self.journal.history and self.record.kind != "check":
            self._draft = self.journal.history.draft(self.record, proposal)
            self.execution.on_step = self._draft.add
        root.timeout_minutes = timeout_minutes or self.services.settings.stack_timeout
        root.operation, root.failure, root.paused = self.record, None, []
        self.record.ended, self.context.deadline = False, now() + root.timeout_minutes * 60
        self.journal.mark_interrupted()
        self.journal.set_stack_state(self.stop.subject or root, self.record.action, IN_PROGRESS)
        self.tree.save(root)
        self.journal.save_now()

    def run(self, task: Callable[[], Task]) -> bool:
        """Run one part of the work to its end. Return False if the operation has failed."""
        store, stop = self.journal.store, self.stop
        if stop.reason is None:
            guard = doorbell().guard
            if store:
                doorbell().guard = lambda: stop.using_store(lambda: store.confirm(self.tree.root))
            try:
                TaskRunner(self._supervise, task)()
            except Cancelled:
                stop.drain("it was cancelled")
                if doorbell().cancelled:
                    raise
            except Exception as error:
                self.journal.log_bug(self.record.action, error)
                stop.drain(error)
            finally:
                doorbell().guard = guard
        return stop.reason is None

    def finish(self, reason: str | None = None) -> None:
        """Commit the operation's result, with `reason` if it succeeded. Raises `StoreError`."""
        stop, root = self.stop, self.tree.root
        if stop.reason is None:
            self.journal.set_stack_state(stop.subject or root, self.record.action, COMPLETE, reason)
        if stop.reason is None or not (stop.interrupted or stop.rolls_back):
            self.mark_ended()
        # The service's interrupted operation goes on in another engine.
        if self._draft and not (stop.interrupted and self.record.outlives_owner):
            self.journal.end_revision(self._draft, stop.reason)
        if root.deleted_at is not None:
            root.secrets = []
        self.tree.save(root)
        self.journal.save_now()
        self.sinks.send()

    def mark_ended(self) -> None:
        """Note that nothing will continue the operation or roll it back."""
        self.record.ended = True
        if self.record.checkpoint:
            self.record.checkpoint = None
            release_files(self.tree)

    def handle_signals(self, afterwards: Callable[[], Task] | None = None) -> None:
        """Handle the pending signals and those that arrive meanwhile, without `begin` and `finish`.

        `afterwards` runs if a signal has changed what the template reads.
        """
        minutes = self.tree.root.timeout_minutes or self.services.settings.stack_timeout
        self.context.deadline = now() + minutes * 60
        self.journal.save_now()
        self.run(lambda: sleep(0))
        if afterwards and self.inbox.has_new_signals:
            self.run(afterwards)
        self.journal.save_now()
        self.sinks.send()

    def _supervise(self, task: Callable[[], Task]) -> Task:
        """Run the task, and at each tick commit, read commands and check the timeout."""
        stop, inbox, bell = self.stop, self.inbox, doorbell()
        stop.sleepers[bell] = None
        # The task gets a thread of its own, so that a slow call delays no commit, command or timeout.
        work = TaskRunner(PollingTaskGroup([task]))
        try:
            work.start()
            self._read_commands()
            while work or inbox:
                bell.ring_at(min(now() + _TICK, stop.abort_at, self.context.deadline))
                yield
                self._read_commands(if_any=True)
                inbox.step()
                self.journal.save_now()
                self.sinks.send_in_background()
                if (not work.step() or inbox) and now() >= self.context.deadline:
                    stop.abort(f"Stack {self.record.action} timed out{self._still_running()}")
                if now() >= stop.abort_at:
                    work.cancel()
                    inbox.cancel()
        finally:
            stop.sleepers.pop(bell, None)

    def _read_commands(self, if_any: bool = False) -> None:
        """Act on the commands that other processes have stored for this stack.

        With `if_any`, first ask the poll that all operations share whether there are any.
        """
        if (store := self.journal.store) is None:
            return
        # If this process has lost the stack's lock, the commands are for the new holder.
        store.confirm(self.tree.root)
        if if_any and not store.has_commands(self.tree.root.name):
            return
        stop, commands = self.stop, store.commands(self.tree.root.name)
        for command in commands:
            if command.kind in (TAKE_OVER, CANCEL) and stop.stopped_by != TAKE_OVER:
                stop.stopped_by = command.kind
            if command.kind == TAKE_OVER:
                # Without its ticket, no engine continues a `--remote` operation behind its user's back.
                self.record.ticket = None
                stop.interrupt("was superseded by a newer command")
            elif command.kind == CANCEL:
                self._cancel(command)
            elif command.kind == SIGNAL:
                self.inbox.accept(command)
            elif command.kind == CLEAR_HOOK:
                key = command.arguments["path"], command.arguments["hook"]
                if bell := stop.paused.pop(key, None):
                    bell.ring()
        store.drop_commands([one for one in commands if one.kind in (CANCEL, CLEAR_HOOK)])

    def _cancel(self, command: Command) -> None:
        record, reason = self.record, f"Stack {self.record.action} cancelled"
        if command.arguments.get("rollback") is not None:
            record.rollback = command.arguments["rollback"]
        for row_id, (path, harm) in command.arguments.get("approved", {}).items():
            record.approved_for_rollback[row_id] = Approval(path, Harm(harm))
        if record.rollback and record.phase is Phase.CLEAN_UP:
            reason += " too late to roll back: the new template is in place, and the next update "
            reason += "deletes the old resources that are left"
        (self.stop.abort if record.rollback else self.stop.drain)(reason)

    def _still_running(self) -> str:
        """Return the end of a timeout's message, which names the resources that are still busy."""
        awaited = {node.address: f" (for {what})" for node, what in self.inbox.waiting.items()}
        busy = [
            f"{address}{awaited.get(address, '')}"
            for address, row in self.tree.visible()
            if row.status == IN_PROGRESS and self.tree.child(row) is None
        ] + [f"the hook {hook} of {path}" for path, hook in self.stop.paused]
        waiting = f", waiting for {first_few(busy)}" if busy else ""
        return f" after {self.tree.root.timeout_minutes:g} min{waiting}"
