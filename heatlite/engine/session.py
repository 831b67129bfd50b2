"""One caller's use of one stack: holding its lock, and starting and ending operations under it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from heatlite.engine.apply.history import History
from heatlite.engine.apply.journal import Journal
from heatlite.engine.apply.operation import Operation
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.plan.consent import Requester
from heatlite.engine.plan.proposal import Proposal
from heatlite.engine.query.details import Result, StackDetails
from heatlite.engine.query.views import StackView
from heatlite.engine.signals.sending import serve
from heatlite.engine.state.loading import load_tree
from heatlite.engine.state.lock import Ownership
from heatlite.engine.state.preconditions import Busy
from heatlite.engine.state.tree import Tree
from heatlite.errors import HeatliteError
from heatlite.store.operation import OperationRecord


@dataclass(frozen=True)
class Outcome:
    """The result of an operation that began, whether it succeeded or failed."""

    stack: StackView
    #: The path and id of each object that was left in the cloud.
    retained: Sequence[tuple[str, str]] = ()
    #: The kind of the command from another process that stopped the operation.
    stopped_by: str | None = None

    def as_result(self, cloud_calls: int) -> Result:
        return Result(StackDetails.of(self.stack), [*self.retained], self.stopped_by, cloud_calls)


class Session(Ownership):
    """The lock on one stack for one caller, from which operations are made.

    Use it in a `with` block, which releases the lock.
    """

    def __init__(self, services: EngineServices, name: str, requester: Requester) -> None:
        super().__init__(services.store, name)
        self.services, self.requester = services, requester
        self._others: dict[str, Ownership] = {}

    def __exit__(self, *exception: object) -> None:
        self.release_others()
        super().__exit__(*exception)

    def lock_other(self, name: str) -> None:
        """Take the lock of another stack as well. Raises `Busy`: waiting could be a deadlock."""
        if name not in self._others:
            if not (other := Ownership(self.services.store, name)).try_acquire():
                raise Busy(name, other.holder())
            self._others[name] = other

    def release_others(self) -> None:
        while self._others:
            self._others.popitem()[1].release()

    def own(self) -> Tree:
        """Take the lock and read the stack. Raises `Busy` if another process holds it."""
        if not self.try_acquire(self.requester.continues):
            raise Busy(self.name, self.holder())
        tree = load_tree(self.services.store, self.name)
        self.requester.check(tree.root)
        return tree

    def asked(self, record: OperationRecord) -> OperationRecord:
        """Fill in a new operation's record with who asked for it and how, and return the record."""
        record.user, record.ticket = self.requester.user, self.requester.ticket
        record.unattended = record.approves_all = self.requester.unattended
        return record

    def journal(self, tree: Tree) -> Journal:
        store, settings = self.services.store, self.services.settings
        history = History(store, tree, settings.revisions_kept, self.requester.continues)
        return Journal(store, tree, self.requester, settings.events_kept, history)

    def operation(self, tree: Tree, record: OperationRecord) -> Operation:
        return Operation(self.services, self.journal(tree), record)

    @contextlib.contextmanager
    def running(
        self,
        operation: Operation,
        minutes: float | None = None,
        proposal: Proposal | None = None,
        reason: str | None = None,
    ) -> Iterator[None]:
        """Begin an operation before the block, and finish it afterwards, with `reason` if it succeeds.

        This is for operations that do not change the root stack's definition.
        """
        with self.requester.running(operation.stop.interrupt):
            operation.begin(minutes, proposal)
            self.requester.accepted(operation.tree.root)
            yield
            operation.finish(reason)

    def conclude(self, operation: Operation) -> Outcome:
        """Return the operation's outcome, after handling any pending signals unless it was interrupted."""
        tree, stop = operation.tree, operation.stop
        if not stop.interrupted:
            try:
                tree = serve(self.services, self, self.requester, operation) or tree
            except HeatliteError as error:
                self.requester.warn(f"not every signal was handled: {error}")
        view = StackView(tree.root, tree.secrets)
        return Outcome(view, operation.journal.retained, stop.stopped_by)
