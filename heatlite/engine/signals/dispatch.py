"""Handles signals that may change a stack, such as scaling and restarts, while no other operation
runs.

Each signal goes to its resource's handler, which may resize a group or replace resources. Nobody
can be asked for consent, so the losses that the signal calls for are approved here. Afterwards the
stack's outputs and metadata are updated. The root stack's status is left alone.

A row is the stored record of a resource, a node is a row with its plugin, and a scope is one stack.
"""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from heatlite.engine.apply.clean_up import clean_up
from heatlite.engine.apply.executor import Executor
from heatlite.engine.apply.history import Draft
from heatlite.engine.apply.inbox import SIGNAL_ID
from heatlite.engine.apply.journal import Journal
from heatlite.engine.apply.operation import Operation
from heatlite.engine.apply.stopping import StopController
from heatlite.engine.evaluate.outputs import as_built, renewed_outputs
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.evaluate.walk import AsBuilt, walk
from heatlite.engine.plan.restart import restarted_rows
from heatlite.engine.plan.step import Step
from heatlite.engine.state import preconditions
from heatlite.engine.state.address import Address
from heatlite.engine.state.definitions import load_definition
from heatlite.errors import Refused
from heatlite.plugin.failure import ResourceFailure, describe
from heatlite.plugin.host import ChildDefinition
from heatlite.scheduler import Cancelled, PollingTaskGroup, Task, green
from heatlite.store.operation import Harm, OperationRecord
from heatlite.store.records import IN_PROGRESS, SIGNALLED, Command, Row
from heatlite.template.faults import InvalidValue
from heatlite.template.values import is_known, same

_RESTARTED_BY = "heatlite:restarted_by"


class _Handler(NamedTuple):
    """A signal that is being handled: its resource, the stacks that it changes, and its revision."""

    address: Address
    #: The addresses of the stacks that it changes.
    changing: set[Address]
    draft: Draft


class _MemberStop(StopController):
    """A stop controller under which a resource's failure stops only the group member that it is in."""

    def __init__(self, journal: Journal, record: OperationRecord, grace_period: float) -> None:
        super().__init__(journal, record, None, grace_period)
        self.groups: set[Address] = set()
        self.failed_members: set[Address] = set()

    def drain(self, cause: BaseException | str) -> None:
        if not isinstance(cause, ResourceFailure):
            return super().drain(cause)
        failed = Address.parse(cause.path)
        for group in self.groups:
            if failed.parent.is_within(group):
                self.failed_members.add(group.child(failed[len(group)]))
        self.wake()
        # Let the members that are due to start do so, before their group learns of the failure.
        green.pause()

    def keep_waiting(self, node: Node) -> None:
        self.proceed()
        if any(map(node.address.parent.is_within, self.failed_members)):
            raise Cancelled


class SignalDispatcher:
    """The operation that handles a stack's pending signals, in parallel where that is safe.

    A handler does not run inside a nested stack that another handler is changing. The operation's
    record is not stored: a signal stays in the store until it is answered, so after a crash it is
    delivered again.
    """

    def __init__(self, services: EngineServices, journal: Journal) -> None:
        self._record = record = OperationRecord(kind="signal")
        self.stop = _MemberStop(journal, record, services.settings.grace_period)
        self._operation = operation = Operation(services, journal, record, self.stop)
        self.inbox, self._run, self._tree = operation.inbox, operation.execution, journal.tree
        self.inbox.react = self._react
        self._run.on_child, self._run.restart = self._resize, self._restart
        self._run.on_step = self._note_step
        self._nodes: dict[Address, Node] = {}
        self._handlers: dict[str, _Handler] = {}
        #: By the address of a stack, the revision of the signal that last began to change it.
        self._drafts: dict[Address, Draft] = {}
        self._restarts: set[Address] = set()
        self._refreshing = green.semaphore()

    def __call__(self) -> None:
        """Handle what is pending, and what arrives meanwhile."""
        operation, root = self._operation, self._tree.root
        if operation.services.store.search.is_any_in_progress(root.id):
            operation.journal.mark_interrupted(spare=root)
        operation.handle_signals(self._refresh)

    def _react(self, addressee: Node, signal: Command) -> Task:
        """Handle one signal that may change the stack, and record it as a revision."""
        preconditions.check_usable(self._tree.root)
        if self._tree.root.suspended:
            raise InvalidValue("the stack is suspended: resume it first", kind="suspended")
        preconditions.check_settled(self._tree.root)
        node = yield from self._shared_node(addressee.address)
        draft = self._draft(node, signal)
        self._handlers[SIGNAL_ID.get()] = _Handler(node.address, set(), draft)
        try:
            yield from self._deliver(node, signal, draft)
        except ResourceFailure:
            self.inbox.has_new_signals |= bool(self.stop.groups)
            yield from self._refresh_if_last()
            raise
        else:
            yield from self._refresh_if_last()
        finally:
            del self._handlers[SIGNAL_ID.get()]

    def _draft(self, node: Node, signal: Command) -> Draft:
        record = OperationRecord(kind="signal", action=SIGNALLED, user=signal.arguments.get("user"))
        record.message = f"a signal to {node.path}"
        assert self._run.journal.history is not None
        return self._run.journal.history.draft(record)

    def _deliver(self, node: Node, signal: Command, draft: Draft) -> Task:
        try:
            yield from self.inbox.deliver(node, signal)
        except BaseException as error:
            self._run.journal.end_revision(draft, self.stop.reason or describe(error))
            raise
        self._run.journal.end_revision(draft, None)

    def _record_steps_within(self, address: Address) -> None:
        """Have the steps taken in that stack go into the present signal's revision."""
        if handler := self._handlers.get(SIGNAL_ID.get("")):
            self._drafts[address] = handler.draft

    def _note_step(self, step: Step) -> None:
        for depth in reversed(range(len(address := step.node.address))):
            draft = self._drafts.get(Address(address[:depth]))
            if draft and draft.revision.status == IN_PROGRESS:
                return draft.add(step)

    def _shared_node(self, address: Address) -> Task:
        """Return the node at `address`, once no other resource's handler is changing its stack.

        All handlers use the same nodes.
        """
        while True:
            self.stop.proceed()
            with self._refreshing:
                others = (other for other in self._handlers.values() if other.address != address)
                if not any(address.parent.is_within(s) for other in others for s in other.changing):
                    node = self._load(address)
                    break
            yield
        if node and node.row.current and node.row.created and self._tree.holds(node.row):
            return node
        raise Refused(f"{address} has not been created yet, or has been deleted")

    def _load(self, address: Address) -> Node | None:
        """Return the node at `address`, with the nested stacks that it needs, such as a policy's group.

        They are loaded now because a handler may count on no other handler running until it waits.
        """
        if not self._nodes:
            self._as_built(self._sharing_nodes())
        for depth in range(1, len(address)):
            if owner := self._nodes.get(Address(address[:depth])):
                owner.enter_child()
        node = self._nodes.get(address)
        for other in node.needed() if node else ():
            self._tree.prefetch(self._tree.child(other.row))
            other.enter_child()
        if self._tree.root.protection:
            self._tree.all_rows()
        return node

    def _sharing_nodes(self) -> AsBuilt:
        """A visitor that adds to the shared nodes, and enters only the stacks that are read."""
        nodes = self._nodes
        return AsBuilt(lambda node: nodes.update({node.address: node}), lambda node: False)

    def _resize(self, group: Node, definition: ChildDefinition) -> Task:
        """Before a handler changes a group, approve the loss of every member that it does not keep
        as is."""
        if self._nodes.get(group.address) is group:
            group.enter_child()
            yield from self._take_stack(group.address)
            self._record_steps_within(group.address)
            untouched = {name for name, member in definition.members.items() if member.untouched}
            rows = self._tree.rows(group.child_record)
            self._approve(group.open_child(), (row for row in rows if row.name not in untouched))

    def _approve(self, scope: Scope, rows: Iterable[Row]) -> None:
        """Approve the removal of these rows, since nobody can be asked during a signal.

        This also covers what an earlier change left in their stack to be cleaned up, and what the
        cloud deletes along with them.
        """
        tree, gate = self._tree, self._run.gate
        rows = [*rows, *(row for row in tree.below(scope.record) if not row.current)]
        rows += [inner for row in rows for inner in tree.below(tree.child(row))]
        rows += [other for row in rows for other in gate.cascade.also_deleted_rows(row)]
        gate.approve(dict.fromkeys(rows, Harm.REMOVE))

    def _take_stack(self, address: Address) -> Task:
        """Wait for the handlers that are running inside a stack to end, and make later ones wait."""
        if handler := self._handlers.get(SIGNAL_ID.get("")):
            handler.changing.add(address)
            while any(
                other.address.parent.is_within(address) and address not in other.changing
                for other in self._handlers.values()
            ):
                yield
        self.stop.groups.add(address)
        failed = self.stop.failed_members
        failed -= {member for member in failed if member.parent.is_within(address)}

    def _restart(self, scope: Scope, name: str) -> Task:
        """Replace a resource and all that depends on it, for a signal to a restarter."""
        address = scope.address.child(name)
        if address in self._restarts:
            raise Refused(f"{address} is being restarted")
        self._restarts.add(address)
        try:
            yield from self._take_stack(scope.address)
            if not self._tree.holds(scope.record):
                raise Refused(f"{address} has been deleted")
            yield from self._run.turns.take(scope.record, self._replace(scope, address))
        finally:
            self._restarts.remove(address)
            vars(scope).pop("stored", None)
        walk(scope, self._sharing_nodes())

    def _replace(self, scope: Scope, address: Address) -> Task:
        """Replace the resource at `address` and its dependants, and delete the old ones."""
        tree, gate, signal_id = self._tree, self._run.gate, SIGNAL_ID.get()
        self._record_steps_within(scope.address)
        # The new row stores the signal's id, so that a signal delivered again after a crash does
        # not restart it twice.
        if (first := tree.find(str(address))).data.get(_RESTARTED_BY) != signal_id:
            # The rows to replace are marked in the store, since the signal outlasts a crash too.
            mark, siblings = f"{address} is restarted", tree.rows(scope.record)
            rows = [row for row in siblings if row.unhealthy == mark]
            rows = rows or list(restarted_rows(tree, first))
            if held := [str(tree.address(row)) for row in rows if gate.holds_protected(row)]:
                raise gate.protection_refusal(held, f"restarting {address}")
            for row in rows:
                row.unhealthy = mark
                tree.save(row)
            touched = {one for row in rows for one in restarted_rows(tree, row, with_stacks=True)}
            self._approve(scope, touched)
            yield from Executor(self._run, scope, scope.nodes.keys() - {r.name for r in touched})()
            (row := tree.find(str(address))).data[_RESTARTED_BY] = signal_id
            tree.save(row)
            self.stop.commit()
        self._approve(scope, ())
        yield from clean_up(self._run, Scope(scope.context, scope.record, scope.owner))

    def _refresh_if_last(self) -> Task:
        """Refresh the outputs and metadata, unless another handler is still changing the stack."""
        if len(self._handlers) == 1 and self.inbox.has_new_signals:
            yield from self._refresh()

    def _refresh(self) -> Task:
        """Bring the outputs, and the metadata that guests read, up to date with the signals."""
        root, context, changed = self._tree.root, self._run.context, list[Node]()
        if root.unopened or not root.is_settled or root.action == "DELETE":
            return

        def resolve_metadata(node: Node) -> None:
            metadata, faults = node.scope.bound.evaluate(node.definition.metadata, node.scope)
            is_resolved = is_known(metadata) and all(fault.warning for fault in faults)
            if node.desired and is_resolved and not same(metadata, node.row.metadata):
                node.desired = replace(node.desired, metadata=metadata)
                changed.append(node)

        def may_change(node: Node) -> bool:
            # A nested stack reads only its own resources, and the metadata of the one around it.
            return Address() in self.inbox.addressees or node.address in around or node in changed

        with self._refreshing:
            around = {one[:depth] for one in self.inbox.addressees for depth in range(len(one))}
            self._nodes, self.inbox.has_new_signals, context.refresh = {}, False, True
            try:
                root.outputs = renewed_outputs(
                    self._as_built(AsBuilt(resolve_metadata, may_change))
                )
            finally:
                context.refresh = False
            root.signalled = self.inbox.has_new_signals
        self._tree.save(root)
        yield from PollingTaskGroup(functools.partial(self._publish, node) for node in changed)()

    def _publish(self, node: Node) -> Task:
        """Have the resource pass its changed metadata on to its guest, and store the metadata."""
        try:
            if node.resource.handles("metadata") and not node.row.external:
                yield from node.resource.perform("metadata")
        except ResourceFailure as failure:
            message = f"its metadata is left for the next apply: {failure.reason}"
            self._run.journal.warn(node, message)
        else:
            node.row.metadata = node.resource.host.metadata
            node.touch()

    def _as_built(self, visitor: AsBuilt) -> Scope:
        assert self._tree.root.target is not None
        definition = load_definition(self._operation.services.store, self._tree.root.target)
        return as_built(self._run.context, definition, visitor)
