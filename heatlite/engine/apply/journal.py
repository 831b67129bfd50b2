"""Records the progress of an operation: each stack's and resource's state, and their events.

Changes collect in the tree (the stack's stored records, held in memory) until `Journal.save_now`
commits them to the store. Reasons have their secrets masked first. Each event also goes to the
observer, such as the command line's progress display.
"""

from typing import TYPE_CHECKING

from heatlite.engine.apply.history import Draft, History
from heatlite.engine.evaluate.scope import Node
from heatlite.engine.plan.consent import Observer
from heatlite.engine.state.log import LOG, log_bug
from heatlite.engine.state.tree import Tree
from heatlite.plugin.failure import ResourceFailure
from heatlite.scheduler import green
from heatlite.scheduler.critical_path import CriticalPathTracker
from heatlite.store.records import COMPLETE, FAILED, IN_PROGRESS, Cause, Changes, Event, Row, Stack
from heatlite.template.secrets import Secrets, texts_in

if TYPE_CHECKING:
    from heatlite.store.store import Store

STACK_TYPE = "OS::Heat::Stack"
LONGEST_REASON = 4000


def shortened(text: str) -> str:
    """Cut text to the length that an event holds.

    Mask the text first, since a part of a secret would not be recognised.
    """
    return text if len(text) <= LONGEST_REASON else text[: LONGEST_REASON - 3] + "..."


class Journal:
    """Sets the states of stacks and resources, adds their events, and commits both to the store.

    Without a `store`, as in an import, the changes only collect in the tree.
    """

    def __init__(
        self,
        store: "Store | None",
        tree: Tree,
        observer: Observer,
        events_kept: int,
        history: History | None = None,
    ) -> None:
        self.store, self.tree, self.observer, self.history = store, tree, observer, history
        self.critical_path = CriticalPathTracker()
        #: The path and id of each object that was left in the cloud.
        self.retained: list[tuple[str, str]] = []
        #: By the reason of a failure, what a guest said of it.
        self._guest_texts: dict[str, str] = {}
        #: By the path of a resource that failed, the name and action of each on the way to it.
        self._trails: dict[str, list[list[str]]] = {}
        self._events_kept = events_kept
        self._has_taken = False
        self._secrets_stored = set(tree.root.secrets)
        #: The number of the next commit, which will hold all changes so far.
        self.next_commit = 1
        self.events_committed = self._last_durable = 0
        self._committing = green.semaphore()

    def save_now(self, commit: int | None = None) -> None:
        """Commit the tree's changes, unless commit number `commit` or a later one has been made.

        The first commit fences out the process that held the stack's lock before. Other green
        threads may run meanwhile. Raises `StoreError`.
        """
        with self._committing:
            if commit is None or commit > self._last_durable:
                self._commit()

    def _commit(self) -> None:
        tree = self.tree
        if self.store and not self._has_taken:
            self.store.take(tree.root, self._events_kept, tree.changes)
            self._has_taken = True
        if len(tree.secrets.all) > len(self._secrets_stored):
            self._store_secrets(sorted(tree.secrets.all - self._secrets_stored))
        number, self.next_commit = self.next_commit, self.next_commit + 1
        if self.store and tree.changes:
            # What changes during this commit belongs to the next.
            changes, tree.changes = tree.changes, Changes()
            try:
                self.store.write(tree.root, changes)
            except BaseException:
                changes.extend(tree.changes)
                tree.changes = changes
                raise
            self.events_committed += len(changes.events)
        self._last_durable = number

    def _store_secrets(self, added: list[str]) -> None:
        """Have the next commit store new secrets, if possible without writing the whole root again."""
        root = self.tree.root
        self._secrets_stored.update(added)
        root.secrets += added
        if root.holds_blobs:
            self.tree.changes.secrets += added
        else:
            self.tree.save(root)

    def begin_epoch(self) -> None:
        """Make the next commit raise the stack's epoch, the number that tells its operations apart.

        A rollback calls this, so that the timeline shows it as an operation of its own.
        """
        self._has_taken, self.critical_path = False, CriticalPathTracker()

    def forget_old_secrets(self) -> None:
        """After a successful apply, keep only the secrets that the template or a row still holds."""
        secrets, rows = self.tree.secrets, self.tree.all_rows()
        secrets.add([row.secret_data for row in rows])
        kept = set(secrets.current)
        if former := secrets.all - kept:
            finder = Secrets(former)
            for row in rows:
                held = {"properties": row.properties, "metadata": row.metadata, "data": row.data}
                kept |= texts_in(row.marks or {}) | texts_in(finder.marks(held))
        self._secrets_stored = set(secrets.all)
        self.tree.root.secrets = sorted(kept)

    def mark_interrupted(self, spare: Stack | None = None) -> None:
        """Mark every stack and resource that a dead process left in progress as failed, except `spare`."""
        records: list[Stack | Row] = [*self.tree.stacks(), *self.tree.all_rows()]
        for record in records:
            if record.status == IN_PROGRESS and record is not spare:
                record.status, record.reason = FAILED, f"{record.action} was interrupted"
                if isinstance(record, Row):
                    record.interrupted = True
                self.tree.save(record)

    def set_stack_state(
        self,
        stack: Stack,
        action: str,
        status: str,
        reason: str | None = None,
        failure: ResourceFailure | None = None,
    ) -> None:
        """Set a stack's action, status and reason, and add the event for that."""
        owner = self.tree.row(stack.owner_id or "")
        stack.cause = self._cause(failure, len(self.tree.lineage(owner)) if owner else 0)
        action = self._named(action)
        outcome = "started" if status == IN_PROGRESS else "completed successfully"
        is_new = not stack.created_at
        stack.action, stack.status = action, status
        stack.reason = self._fit(reason) if reason else f"Stack {action} {outcome}"
        stack.updated_at = green.wall_time()
        stack.created_at = stack.created_at or stack.updated_at
        if status == IN_PROGRESS and action not in ("CREATE", "ADOPT") and not is_new:
            stack.changed_at = stack.updated_at
        self.tree.save(stack)
        where = (stack.id, "", stack.name, STACK_TYPE, stack.id)
        event = Event(stack.updated_at, *where, action, status, stack.reason, cause=stack.cause)
        self._add_guest_text(stack)
        if stack is self.tree.root:
            LOG.info("stack %s (%s): %s: %s", stack.name, stack.id, stack.state, event.reason)
            self._add(event)
        elif self.tree.root.project and not stack.is_snapshot:
            # Only the API shows a nested stack as a stack.
            self.tree.changes.events.append(event)

    def set_state(
        self,
        node: Node,
        action: str,
        status: str,
        reason: str = "state changed",
        failure: ResourceFailure | None = None,
    ) -> None:
        """Set a resource's action, status and reason, and add the event for that."""
        row = node.row
        row.action, row.status, row.updated_at = self._named(action), status, green.wall_time()
        row.reason, row.cause = self._fit(reason), self._cause_at(node, failure)
        node.touch()
        self._announce(node, row.reason, row.cause)
        self._add_guest_text(row)

    def end(
        self, node: Node, action: str, failure: ResourceFailure | None, interrupted: bool
    ) -> None:
        """Record how an action on a resource has ended."""
        if failure is None and not interrupted:
            return self.set_state(node, action, COMPLETE)
        node.row.interrupted, reason = interrupted, f"{action} aborted"
        if failure is not None:
            is_own = failure.path == node.path
            reason = failure.reason if is_own else str(failure)
            if is_own and node.row.started and (said := node.resource.failure_detail()):
                self._guest_texts[self._fit(reason)] = f": {self._fit(said)}"
        self.set_state(node, action, FAILED, reason, failure)

    def end_revision(self, draft: Draft, failure: str | None) -> None:
        draft.end(failure and self._fit(failure))

    def report(self, node: Node, message: str, failure: ResourceFailure | None = None) -> None:
        """Add an event that leaves the resource's state as it is."""
        self._announce(node, self._fit(message), self._cause_at(node, failure))

    def signalled(self, node: Node, message: str) -> None:
        """Add the event of a signal, which leaves the resource's state as it is."""
        self._add(Event(*_subject(node), "SIGNAL", COMPLETE, self._fit(message)))

    def warn(self, node: Node, message: str) -> None:
        self.report(node, message)
        self.observer.warn(self.tree.secrets.mask(f"{node.path}: {message}"))

    def leaves(self, node: Node, object_id: str) -> None:
        """Tell the user that an object stays in the cloud although its resource is removed."""
        self.retained.append((node.path, object_id))
        self.report(node, f"{object_id} stays in the cloud")

    def log_bug(self, what: str, error: BaseException | None) -> None:
        log_bug(f"stack {self.tree.root.name}: {what} failed", error, self.tree.secrets)

    def _named(self, action: str) -> str:
        """Return the action's name to show: ADOPT for a CREATE during an adoption through Heat's API."""
        operation = self.tree.root.operation
        is_adoption = operation.is_api_adoption and not operation.ended
        return "ADOPT" if action == "CREATE" and is_adoption else action

    def _fit(self, text: str) -> str:
        """Mask the secrets in a text, and cut it to the length that an event holds."""
        return shortened(self.tree.secrets.mask(text))

    def _cause_at(self, node: Node, failure: ResourceFailure | None) -> Cause | None:
        """Return the cause to store for a resource that failed, or in whose nested stack one failed."""
        if failure is not None and failure.path == node.path:
            owners = [[one.name, one.row.action] for one in reversed(node.scope.owners)]
            self._trails[node.path] = [*owners, [node.name, self._named(failure.action)]]
        return self._cause(failure, len(node.address) - 1)

    def _cause(self, failure: ResourceFailure | None, depth: int) -> Cause | None:
        """Return the cause of a failure, with the trail of resources from the stack at that depth."""
        if failure is None or not (trail := self._trails.get(failure.path, [])[depth:]):
            return None
        facts = {key: self._fit(text) for key, text in failure.facts.items()}
        return Cause(trail=trail, facts=facts)

    def _add_guest_text(self, record: Stack | Row) -> None:
        """Append what a guest said of a failure to the record's reason.

        The text is kept out of events and the log, which are not encrypted.
        """
        record.guest_text = ""
        for reason, said in self._guest_texts.items():
            if record.reason.endswith(reason):
                record.reason, record.guest_text = record.reason + said, said

    def _announce(self, node: Node, reason: str, cause: Cause | None) -> None:
        """Add an event with the resource's present state. One that has yet to start is only shown."""
        row = node.row
        facts = (*_subject(node), row.action, row.status, reason)
        if row.action == "INIT" and not reason:
            self.observer.event(Event(*facts))
        else:
            LOG.debug("stack %s: %s: %s: %s", self.tree.root.name, node.path, row.state, reason)
            waited_for = self.critical_path.waited_for(node.path, row.status != IN_PROGRESS)
            self._add(Event(*facts, waited_for, cause))

    def _add(self, event: Event) -> None:
        self.tree.changes.events.append(event)
        self.observer.event(event)


def _subject(node: Node) -> tuple[float, str, str, str, str, str | None]:
    """The first fields of a resource's event: the time, and which resource it is about."""
    row = node.row
    return green.wall_time(), node.scope.record.id, node.path, node.name, row.type, row.physical_id
