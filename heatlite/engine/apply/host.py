"""The `Host` that a plugin gets during an operation, through which it reaches the engine.

Unlike the read-only host that a plan uses, it can commit, add events, wait for signals and change a
nested stack.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from heatlite.engine.apply import actions, balancing
from heatlite.engine.apply.clean_up import clean_up, delete_early, remove_all
from heatlite.engine.apply.execution import Execution
from heatlite.engine.apply.executor import Executor
from heatlite.engine.apply.inbox import SIGNAL_ID, SignalInbox
from heatlite.engine.evaluate.binding import bind_child
from heatlite.engine.evaluate.child import ChildStack
from heatlite.engine.evaluate.host import NodeHost
from heatlite.engine.evaluate.scope import Node, stored_node
from heatlite.engine.plan.planner import changing_members
from heatlite.errors import HeatliteError
from heatlite.plugin.failure import ResourceFailure, describe
from heatlite.plugin.host import ChildDefinition, Wait
from heatlite.plugin.resource import Resource
from heatlite.scheduler import Task, TaskRunner, Timeout, now
from heatlite.store.records import COMPLETE, FAILED, IN_PROGRESS, Stack

#: The actions that set a resource's state. Any other action is a part of one of these.
_STATEFUL = {"CREATE", "UPDATE", "DELETE", "SUSPEND", "RESUME", "CHECK"}


def with_status(run: Execution, stack: Stack, action: str, work: Callable[[], Task]) -> Task:
    """Run `work` on a nested stack or a snapshot, and record its start and result as the status."""
    run.journal.set_stack_state(stack, action, IN_PROGRESS)
    try:
        yield from work()
    except BaseException as error:
        reason = f"{action} aborted" if isinstance(error, GeneratorExit) else describe(error)
        failure = error if isinstance(error, ResourceFailure) else None
        run.journal.set_stack_state(stack, action, FAILED, reason, failure)
        raise
    run.journal.set_stack_state(stack, action, COMPLETE)


class ExecutingChild(ChildStack):
    """A resource's nested stack during an operation, which the plugin may update, clean up or delete."""

    def __init__(self, owner: Node, run: Execution) -> None:
        super().__init__(owner)
        self._run = run

    def converge(self, definition: ChildDefinition, among: Collection[str] | None = None) -> Task:
        node, run = self.owner, self._run

        def converge() -> Task:
            scope = node.child_scope = bind_child(node, definition)
            scope.among = among
            if definition.timeout is not None:
                scope.deadline = min(scope.deadline, now() + definition.timeout)
            node.forget_attributes()
            untouched = {name for name, member in definition.members.items() if member.untouched}
            try:
                yield from TaskRunner(Executor(run, scope, untouched)).as_task(definition.timeout)
            except Timeout:
                minutes = (definition.timeout or 0) / 60
                raise HeatliteError(f"the nested stack timed out after {minutes:g} min") from None

        if run.on_child:
            yield from run.on_child(node, definition)
        node.row.physical_id = node.child_record.id
        child = node.child_record
        child.direct_last_good = child.last_edit if definition.keeps_edits else None
        child.direct_target = None
        node.touch()
        action = "UPDATE" if node.row.created else "CREATE"
        yield from with_status(run, node.child_record, action, converge)

    def clean_up(self, among: Collection[str] | None = None) -> Task:
        node, run = self.owner, self._run

        def remove_leaving() -> Task:
            run.stop.commit()
            scope = node.open_child()
            scope.among = among
            return clean_up(run, scope)

        if node.has_child:
            action = run.context.operation.action
            yield from with_status(run, node.child_record, action, remove_leaving)

    def perform(self, action: str) -> Task:
        node, run, removes = self.owner, self._run, action in ("delete", "retain")

        def perform() -> Task:
            if removes:
                # Whether its rows are retained follows from their owner's policy.
                run.gate.cascade.removed.add(node.row)
                return remove_all(run, node.open_child())
            return actions.perform(run, node.open_child(), action)

        if node.has_child:
            shown = "DELETE" if removes else run.context.operation.action
            yield from with_status(run, node.child_record, shown, perform)

    def outdated(self, definition: ChildDefinition) -> set[str]:
        if not (stored := self.stored_members()):
            return set()
        due, depth = changing_members(self.owner, definition), len(self.owner.address)
        changed = {one.address[depth] for one in due if self._run.applies(one.scope, one.name)}
        return changed & stored.keys() & definition.members.keys()


class ExecutingHost(NodeHost):
    """One resource's `Host` during an operation. The methods are documented on `Host`."""

    def __init__(self, run: Execution, inbox: SignalInbox, node: Node) -> None:
        super().__init__(node)
        self._run, self._inbox, self._journal = run, inbox, run.journal
        #: The signals that its resource is handling and has not reported on.
        self._unreported: set[str] = set()

    @functools.cached_property
    def child(self) -> ChildStack:
        return ExecutingChild(self.node, self._run)

    @property
    def signal_id(self) -> str:
        return SIGNAL_ID.get()

    def save(self) -> None:
        super().save()
        # A resource with no effects outside the store can simply be made again.
        resource = self.node.resource
        if resource.service is not None or not resource.resumable or self.intents:
            self._run.stop.commit()

    def commit(self) -> None:
        super().save()
        self._run.stop.commit()

    def started(self, action: str) -> None:
        if action in _STATEFUL:
            self.node.row.interrupted = False
            self._journal.set_state(self.node, action, IN_PROGRESS)
        elif action == "SIGNAL":
            self._unreported.add(self.signal_id)
        # A resumable create needs no commit here, since `once` commits before its request.
        if action != "CREATE" or not self.node.resource.resumable:
            self.save()

    def ended(self, action: str, failure: ResourceFailure | None, interrupted: bool) -> None:
        if failure is not None and failure.path == self.path:
            self._journal.log_bug(f"{action} of {self.path}", failure.__cause__)
        if action in _STATEFUL:
            self._journal.end(self.node, action, failure, interrupted)
        else:
            self.node.touch()
        if action == "SIGNAL" and self.signal_id in self._unreported:
            self._unreported.remove(self.signal_id)
            if failure is None and not interrupted:
                self._journal.signalled(self.node, "received a signal")

    def report(self, message: str) -> None:
        if (signal := SIGNAL_ID.get("")) in self._unreported:
            self._unreported.remove(signal)
            self._journal.signalled(self.node, message)
        else:
            self._journal.report(self.node, message)

    def leaves(self, object_id: str) -> None:
        self._journal.leaves(self.node, object_id)

    def wait(self, wait: Wait) -> Task:
        return self._inbox.wait(self.node, wait)

    def balance(self, balancer: Resource, members: Sequence[Any]) -> Task:
        node = self.node.scope.nodes[balancer.name]
        return self._run.turns.take(node.row, balancing.set_members(node, self.node.name, members))

    def delete_early(self, physical_id: str) -> Task:
        for row in self.node.context.tree.with_physical_id(physical_id):
            task = delete_early(self._run, stored_node(self.node.context, row))
            # A resource that asks for its own deletion holds its row's lock already.
            if (yield from task if row is self.node.row else self._run.turns.take(row, task)):
                return True
        return False

    def restart(self, reference: Any) -> Task:
        if self._run.restart is None:
            return super().restart(reference)
        # After a restart that did not end, the reference is that of a row which is leaving.
        for row in self.node.context.tree.rows(self.node.scope.record):
            if reference in (row.name, row.reference):
                return self._run.restart(self.node.scope, row.name)
        raise HeatliteError(f"{reference!r} is not a resource of this stack")
