"""`Engine`, with a method for each thing that can be done to a stack: plan, apply, delete and so on.

The routes of Heat's API call it directly, and commands reach it through `Stacks`. Each method
blocks its green thread until the work is over. A `requester` is the caller, who is told of progress
and asked for consent.

A request that cannot begin raises a `HeatliteError` and changes nothing. One that begins ends with
an `Outcome`, whether it fails or not.
"""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

from heatlite.cloud.cloud import Cloud
from heatlite.engine import lifecycle, nested_update
from heatlite.engine.apply import actions
from heatlite.engine.apply.host import with_status
from heatlite.engine.apply.operation import Operation
from heatlite.engine.evaluate.scope import Scope
from heatlite.engine.evaluate.services import EngineServices, EngineSettings
from heatlite.engine.evaluate.signal_service import SignalService
from heatlite.engine.migrate import transfer
from heatlite.engine.migrate.discovery import Discovery, discover
from heatlite.engine.plan import saved
from heatlite.engine.plan.consent import Requester, confirm
from heatlite.engine.plan.describe import Plan, describe
from heatlite.engine.plan.drift import Drift, refresh
from heatlite.engine.plan.proposal import propose_rollback
from heatlite.engine.plan.request import Request
from heatlite.engine.plan.restores import find_snapshot
from heatlite.engine.query.details import ResourceDetails
from heatlite.engine.query.history import revision_definition
from heatlite.engine.query.inspection import Inspection
from heatlite.engine.query.views import StackView, Views
from heatlite.engine.session import Outcome, Session
from heatlite.engine.signals import sending
from heatlite.engine.state import definitions, loading, preconditions
from heatlite.engine.state.address import Address
from heatlite.engine.state.lock import CANCEL, CLEAR_HOOK
from heatlite.engine.state.preconditions import Busy
from heatlite.engine.state.protection import set_protection
from heatlite.engine.state.tree import Tree
from heatlite.errors import Refused
from heatlite.plugin.registry import Registry
from heatlite.store.operation import OperationRecord, Phase
from heatlite.store.records import Stack
from heatlite.template.definition import Definition
from heatlite.template.limits import Limits

if TYPE_CHECKING:
    from heatlite.store.store import Store

_ANYBODY = Requester()


class Engine:
    """Plans, applies, deletes and inspects the stacks of one store, in one cloud."""

    def __init__(
        self,
        store: "Store",
        cloud: Cloud,
        registry: Registry | None = None,
        limits: Limits | None = None,
        settings: EngineSettings | None = None,
        signal_service: SignalService | None = None,
    ) -> None:
        self.services = EngineServices(
            store=store,
            cloud=cloud,
            registry=registry or Registry(),
            limits=limits or Limits(),
            settings=settings or EngineSettings(),
            signal_service=signal_service or SignalService(),
        )
        self.views, self._store = Views(store), store

    # Planning and applying

    def plan(self, name: str, request: Request, requester: Requester = _ANYBODY) -> Plan:
        return self.preview(name, request, requester)[0]

    def preview(self, name: str, request: Request, requester: Requester) -> tuple[Plan, Scope]:
        """Return the plan, and the root's scope with every resource that the stack would have."""
        proposal = lifecycle.propose(self._session(name, requester), request)
        # As in Heat, the service accepts such an update and then fails it.
        for step in proposal.steps:
            if refusal := step.refusal or proposal.gate.api_refusal(step):
                proposal.refusal = Refused(f"{step.node.path}: {refusal}")
        assert proposal.root is not None
        return describe(proposal), proposal.root

    def plan_for_review(self, name: str, request: Request) -> tuple[Plan, dict[str, Any]]:
        """Return the plan, and the data of a saved plan, which `request_of` turns into a request.

        The data holds secrets in clear.
        """
        self.refuse_if_busy(name)
        proposal = lifecycle.propose(self._session(name), request)
        form = saved.saved_form(proposal, request)
        return describe(proposal), form

    def apply(self, name: str, request: Request, requester: Requester = _ANYBODY) -> Outcome:
        """Create the stack, update it, or continue what was interrupted."""
        preconditions.check_name(name)
        for root in self._store.roots(name) if self._store.lock(name).is_held_elsewhere() else ():
            preconditions.check_usable(root)
        with self._session(name, requester) as session:
            return lifecycle.apply(session, request)

    def update_child(
        self, name: str, child_id: str, request: Request, requester: Requester = _ANYBODY
    ) -> Outcome:
        """Give a nested stack a definition of its own, until its parent next updates it."""
        with self._session(name, requester) as session:
            return nested_update.update(session, child_id, request)

    def definition(self, name: str, revision: int | None = None) -> Definition:
        """Return the template, files and parameters of the stack's last apply, or of that revision."""
        if revision is not None:
            return revision_definition(self._store, name, revision)
        root = loading.find_root(self._store, name)
        preconditions.check_usable(root, even_if_deleting=True)
        if (definition := definitions.latest_definition(self._store, root)) is None:
            raise Refused(f"stack {name!r} has no template any more: give one")
        return definition

    def restart(
        self, name: str, path: str, requester: Requester = _ANYBODY, wait_again: bool = False
    ) -> Outcome:
        """Replace a resource and what depends on it."""
        # A restart would also apply all that `--target` has left out.
        preconditions.check_fully_applied(loading.find_root(self._store, name))
        request = Request(self.definition(name), restart=path, wait_again=wait_again)
        return self.apply(name, request, requester)

    def restore(self, name: str, snapshot: str, requester: Requester = _ANYBODY) -> Outcome:
        """Go back to a snapshot's definition and data."""
        tree = loading.load_tree(self._store, name)
        preconditions.check_usable(tree.root)
        definition = definitions.latest_definition(self._store, find_snapshot(tree, snapshot))
        assert definition is not None
        return self.apply(name, Request(definition, snapshot=snapshot), requester)

    def adopt(self, name: str, data: Any, requester: Requester = _ANYBODY) -> Outcome:
        """Build a stack around the objects that `abandon`, or Heat's, has described in `data`."""
        definition, takeovers = transfer.read_export(data)
        if any(root.last_good for root in self._store.roots(name)):
            raise Refused(f"there is a stack {name!r} already")
        ranks = transfer.ranks_environments(data)
        request = Request(
            definition,
            moves=takeovers,
            check_namesakes=False,
            adopting=True,
            ranks_environments=ranks,
        )
        return self.apply(name, request, requester)

    # Removing

    def delete(self, name: str, requester: Requester = _ANYBODY) -> Outcome:
        with self._session(name, requester) as session:
            return lifecycle.remove(session)

    def abandon(self, name: str, save: lifecycle.Save, requester: Requester = _ANYBODY) -> Outcome:
        """Forget the stack and leave its objects in the cloud.

        First `save` is called with the data that `adopt` takes. `delete` continues an interrupted
        abandon.
        """
        self.refuse_if_busy(name)
        with self._session(name, requester) as session:
            return lifecycle.remove(session, save)

    def delete_child(self, name: str, child_id: str, requester: Requester = _ANYBODY) -> Outcome:
        """Delete a nested stack, which the next update builds again. The root keeps its status."""
        with self._session(name, requester) as session:
            find = functools.partial(Tree.find_nested, stack_id=child_id)
            return lifecycle.remove_part(session, "delete_child", find)

    def delete_snapshot(self, name: str, snapshot: str, requester: Requester = _ANYBODY) -> Outcome:
        with self._session(name, requester) as session:
            find = functools.partial(find_snapshot, name=snapshot)
            return lifecycle.remove_part(session, "delete_snapshot", find)

    # Other actions, which are refused while another operation runs

    def perform(self, name: str, action: str, requester: Requester = _ANYBODY) -> Outcome:
        """Run the action "suspend", "resume" or "check" on every resource of the stack."""
        with self._session(name, requester) as session:
            operation = self._action(session, action)
            root, scope = operation.tree.root, operation.root_scope()
            preconditions.check_action(operation.tree, action)
            root.suspended |= action == "suspend"
            with session.running(operation):
                operation.run(lambda: actions.perform(operation.execution, scope, action))
                # Count it as resumed even after a failure, which it may take an update to repair.
                if action == "resume" and not operation.stop.interrupted:
                    root.suspended = False
            return session.conclude(operation)

    def snapshot(self, name: str, snapshot: str, requester: Requester = _ANYBODY) -> Outcome:
        with self._session(name, requester) as session:
            operation = self._action(session, "snapshot")
            preconditions.check_restorable(operation.tree)
            stack = actions.begin_snapshot(operation.root_scope(), snapshot)
            operation.record.subject, run = snapshot, operation.execution
            take = functools.partial(actions.take_snapshot, run, Scope(operation.context, stack))
            with session.running(operation):
                operation.run(lambda: with_status(run, stack, "SNAPSHOT", take))
            return session.conclude(operation)

    def mark_unhealthy(self, name: str, path: str, reason: str | None) -> None:
        """Have the next update replace the resource. A `reason` of None takes the mark off."""
        with self._session(name) as session:
            operation = session.operation(session.own(), OperationRecord())
            preconditions.check_usable(operation.tree.root)
            actions.mark_unhealthy(operation.execution, path, reason)
            session.conclude(operation)

    def protect(self, name: str, path: str = "", is_on: bool = True) -> None:
        """Turn deletion protection on or off for the stack, or for the resource at `path` in it."""
        with self._session(name) as session:
            tree = session.own()
            # Lifting protection needs no key, or a stack whose key is lost could never be deleted.
            if is_on:
                preconditions.check_usable(tree.root, even_if_deleting=True)
            set_protection(tree, path, is_on)
            session.journal(tree).save_now()

    # Messages to the process that holds the stack's lock

    def signal(
        self,
        name: str,
        path: str,
        details: Any = None,
        requester: Requester = _ANYBODY,
        row_id: str | None = None,
    ) -> None:
        """Send a signal, and return once the resource has handled it.

        Raises `Refused` if the signal did not count, and another `HeatliteError` if the work that
        it started has failed. With `row_id`, only that stored record of the resource may receive
        it, and no earlier or later replacement.
        """
        root = loading.find_root(self._store, name)
        preconditions.check_readable(root)
        if not self._store.lock(name).is_held_elsewhere():
            self.services.connect(Tree(root))
        sending.send(self.services, root, requester, path=path, details=details, row=row_id)

    def cancel(
        self, name: str, rollback: bool | None = None, requester: Requester = _ANYBODY
    ) -> None:
        """Stop the running operation.

        If `rollback` is None, the operation rolls back if it was started with that option. A
        rollback that would also undo an earlier operation needs the consent that `apply` asks for.
        """
        record = self._running_root(name, requester).operation
        approved: dict[str, Any] = {}
        is_due = record.kind == "apply" and record.phase is Phase.FORWARD
        if rollback and is_due and record.follows_failure and not record.approves_all:
            back = propose_rollback(self.services, name, record)
            harmed = back.unapproved()
            if back.refusal is None and back.needing_consent():
                confirm(requester, back)
                back.gate.approve(harmed, approved)
        self._store.post(name, CANCEL, rollback=rollback, approved=approved)

    def clear_hook(self, name: str, path: str, hook: str | None = None) -> list[str]:
        """Let a paused resource go on from that hook, or from any.

        Return the hooks that were cleared.
        """
        paused = loading.find_root(self._store, name).paused
        path = str(Address.among(path, [Address.parse(other) for other, _ in paused]))
        hooks = [at for other, at in paused if other == path and hook in (None, at)]
        if not hooks:
            waiting = ", ".join(f"{other} at {at}" for other, at in paused) or "nothing"
            raise Refused(f"{path} is not paused at {hook or 'a hook'} (paused: {waiting})")
        self._running_root(name, _ANYBODY)
        for one in hooks:
            self._store.post(name, CLEAR_HOOK, path=path, hook=one)
        return hooks

    # Looking at the cloud

    def drift(self, name: str) -> list[Drift]:
        tree = loading.load_tree(self._store, name)
        preconditions.check_usable(tree.root, even_if_deleting=True)
        self.services.connect(tree)
        return refresh(self.services.context(tree)).require_complete()

    def discover(self, match: str | None = None) -> Discovery:
        """Return a template for the project's objects that no stack holds, or for those that `match`."""
        return discover(self.services, match)

    def inspect(self, tree: Tree) -> Inspection:
        return Inspection(self.services, tree)

    def resource(self, name: str, path: str, reveal: bool = False) -> ResourceDetails:
        """Return one resource's details, with attributes that are read from the cloud."""
        tree = self.views.tree(name, in_part=True)
        preconditions.check_readable(tree.root)
        self.services.connect(tree)
        return self.inspect(tree).details(path, reveal)

    def refreshed(self, name: str) -> StackView:
        """Return the stack with its outputs resolved again, from the cloud's present values."""
        view, tree = self.views.stack(name), loading.load_tree(self._store, name)
        if not tree.root.is_settled:
            return view
        self.services.connect(tree)
        outputs = self.inspect(tree).outputs(view.record)
        return StackView(dataclasses.replace(view.record, outputs=outputs), tree.secrets)

    def refuse_if_busy(self, name: str) -> None:
        if (lock := self._session(name)).is_held_elsewhere():
            raise Busy(name, lock.holder())

    def _session(self, name: str, requester: Requester = _ANYBODY) -> Session:
        return Session(self.services, name, requester)

    def _action(self, session: Session, kind: str) -> Operation:
        tree = session.own()
        preconditions.check_usable(tree.root)
        self.services.connect(tree)
        return session.operation(
            tree, session.asked(tree.root.operation.successor(kind, kind.upper()))
        )

    def _running_root(self, name: str, requester: Requester) -> Stack:
        root = loading.find_root(self._store, name)
        # The service takes up the operation of an owner that has died, with the commands to it.
        is_due = requester.unattended or root.operation.is_due
        if not (is_due or self._store.lock(name).is_held_elsewhere()):
            raise Refused(f"nothing is running on stack {name!r}")
        return root
