"""Apply, delete and abandon: the operations that are planned, confirmed by the user, and then run.

`Engine` calls these functions with a `Session`, which is one caller's lock on one stack. Each makes
a `Proposal` (the planned steps), gets consent for it, and carries it out as an `Operation`.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from heatlite.engine.apply import checkpoint, update
from heatlite.engine.apply.clean_up import remove_all
from heatlite.engine.apply.host import with_status
from heatlite.engine.apply.operation import Operation
from heatlite.engine.apply.transfer_sources import record_in_sources
from heatlite.engine.evaluate.other_stacks import check_still_there
from heatlite.engine.evaluate.outputs import outputs_as_errors
from heatlite.engine.evaluate.scope import stack_scope
from heatlite.engine.migrate import heat_records
from heatlite.engine.migrate.transfer import check_adoptable, export
from heatlite.engine.plan import saved, transfers
from heatlite.engine.plan.consent import agree
from heatlite.engine.plan.moves import accept_moves
from heatlite.engine.plan.proposal import Proposal, propose_apply, propose_removal
from heatlite.engine.plan.request import Request, apply_record
from heatlite.engine.plan.shared_outputs import (
    check_dropped_outputs,
    check_no_readers,
    dropped_outputs,
)
from heatlite.engine.query.views import StackView
from heatlite.engine.session import Outcome, Session
from heatlite.engine.state import definitions, loading
from heatlite.engine.state.lock import readers_lock
from heatlite.engine.state.log import masking_errors
from heatlite.engine.state.preconditions import (
    check_fully_applied,
    check_name,
    check_not_suspended,
    check_usable,
)
from heatlite.engine.state.tree import Tree
from heatlite.errors import Refused
from heatlite.scheduler import garbage, green
from heatlite.store.operation import OperationRecord
from heatlite.store.records import IN_PROGRESS, Stack
from heatlite.template.faults import InvalidValue

#: A function that keeps an abandoned stack's data for `adopt`. The data has secrets in clear.
Save = Callable[[dict[str, Any]], None]


def propose(
    session: Session, request: Request, lock: Callable[[str], None] = lambda name: None
) -> Proposal:
    """Plan an apply without changing anything.

    This needs no lock on the stack itself. `lock` is called with the name of each other stack that
    a move takes a resource from.
    """
    services, store, name = session.services, session.services.store, session.name
    check_name(name)
    tree = loading.load_tree(store, name) if store.roots(name) else Tree(Stack(name=name))
    if tree.is_new:
        tree.root.ranks_environments = request.ranks_environments
    check_usable(tree.root, even_if_deleting=True)
    check_not_suspended(tree.root)
    if request.reviewed is not None:
        saved.check_stack(tree.root, request.reviewed)
    services.connect(tree)
    record = apply_record(tree.root, request, definitions.stored_form(store, request.definition))
    record = tree.root.operation if session.requester.continues else session.asked(record)
    transfers.take_rows(services, tree, record, lock)
    with masking_errors(tree.secrets):
        proposal = propose_apply(services, tree, record, request)
    if not session.requester.continues:
        heat_records.check(services.cloud, proposal)
    if request.reviewed is not None:
        saved.check_plan(proposal, request.reviewed)
    return proposal


def apply(session: Session, request: Request) -> Outcome:
    """Plan the request, get consent, apply it, and roll back if it fails and that was asked for."""

    def plan() -> Proposal:
        # What another command is still changing must not be reported as drift.
        is_busy = request.refresh and not request.reviewed and session.is_held_elsewhere()
        asked = dataclasses.replace(request, refresh=False) if is_busy else request
        return propose(session, asked, session.lock_other)

    with (plans := garbage.Cycles()).collecting():
        proposal = agree(session, plan, session.requester)
    planned = proposal.context
    tree, record, root = planned.tree, planned.operation, planned.tree.root
    # An operation that is continued after a crash keeps its id, and what it returns to.
    if root.partly_applied and record.id != root.operation.id:
        root.operation, record.checkpoint = record, checkpoint.take(session.services.store, planned)
    accept_moves(planned)
    definitions.set_target(session.services.store, tree, request.definition)
    root.partly_applied = sorted({*root.partly_applied, *record.targets})
    if request.tags is not None:
        if root.last_good is not None and record.former_tags is None:
            record.former_tags = root.tags
        root.tags = list(request.tags)
    if tree.is_new and record.allows_namesakes and not record.adopting:
        root.allows_namesakes = True
    operation = session.operation(tree, record)
    operation.context.arrivals, operation.context.takeovers = planned.arrivals, planned.takeovers
    operation.context.nested_needs = planned.nested_needs
    operation.context.awaited = planned.awaited
    operation.execution.unrepaired = proposal.found.obstacles() if request.repair else []
    with session.requester.running(lambda: operation.stop.interrupt()):
        record_in_sources(session.services, tree, record)
        _begin_apply(operation, proposal, request.timeout_minutes)
        session.release_others()
        # A service's users see no warnings, only events.
        if heat_records.is_watched(root) and record.unattended:
            reminder = heat_records.reminder(root)
            operation.journal.set_stack_state(root, record.action, IN_PROGRESS, reminder)
        update.fail_if_restricted(operation, proposal.steps)
        # Free the plan, which takes a fifth of a large stack's memory.
        del proposal
        plans.free()
        update.apply_definition(operation, request.definition)
        if operation.stop.reason and operation.stop.rolls_back and update.may_roll_back(operation):
            update.roll_back(operation := Operation(session.services, operation.journal, record))
    return session.conclude(operation)


def _begin_apply(operation: Operation, proposal: Proposal, minutes: float | None) -> None:
    """Begin the operation, after checking again the outputs that stacks read from each other.

    It is refused if, since the plan, another stack has begun to read an output that this one drops, or has
    dropped one that this one reads. Once this has begun, the other stack is the one to be refused.
    """
    assert proposal.root is not None
    store, tree, root = operation.services.store, operation.tree, operation.tree.root
    dropped, read = dropped_outputs(proposal.root), {one.id for one in tree.other_stacks.values()}
    with contextlib.ExitStack() as locks:
        # Take the locks in a fixed order, so that two stacks never wait for each other.
        for stack_id in sorted(read | {root.id} if dropped else read):
            locks.enter_context(readers_lock(store, stack_id))
        if refusal := check_dropped_outputs(store, root, dropped):
            raise refusal
        try:
            for stack_id in read:
                check_still_there(operation.context, stack_id)
        except InvalidValue as error:
            raise Refused(str(error)) from None
        operation.begin(minutes, proposal)
        if dropped:
            root.outputs = {name: one for name, one in root.outputs.items() if name not in dropped}
            tree.save(root)
            operation.journal.save_now()


def remove(session: Session, save: Save | None = None) -> Outcome:
    """Delete the stack.

    With `save`, abandon it instead: pass its data to `save`, and keep its objects.
    """
    services = session.services

    def propose() -> Proposal:
        tree = loading.load_tree(services.store, session.name)
        earlier = tree.root.operation
        kind = "abandon" if save or earlier.kind == "abandon" else "delete"
        if save is not None:
            # Refuse a second abandon: its data would lack the resources that the first has
            # forgotten.
            check_usable(tree.root, even_if_deleting=True)
            # An adoption would take the changes that were left out as made.
            check_fully_applied(tree.root)
            for row in tree.all_rows():
                row.deletion_policy = "Retain"
                tree.save(row)
        services.connect(tree)
        if save and (given := definitions.latest_definition(services.store, tree.root)):
            check_adoptable(services, tree, given)
        record = session.asked(OperationRecord(kind=kind, action="DELETE"))
        # One consent covers the whole stack, with whatever running work still adds to it.
        record.approves_all = True
        proposal = propose_removal(services, tree, record, [tree.root, *tree.snapshots])
        proposal.questions = set() if earlier.kind == kind and earlier.approves_all else {kind}
        if kind == "delete":
            heat_records.check(services.cloud, proposal)
        return proposal

    proposal = agree(session, propose, session.requester)
    planned = proposal.context
    tree, root = planned.tree, planned.tree.root
    definition = None if root.unopened else definitions.latest_definition(services.store, root)
    with contextlib.ExitStack() as running:
        with readers_lock(services.store, root.id):
            # Another stack may have begun to read this one's outputs while the user was being
            # asked.
            if refusal := check_no_readers(services.store, root):
                raise refusal
            if save is not None:
                save(export(tree, definition))
            # Whatever was encrypted under a lost key is no longer needed.
            root.outputs = outputs_as_errors(root.outputs, "the stack is being deleted")
            root.unopened = None
            operation = session.operation(tree, planned.operation)
            running.enter_context(session.running(operation, proposal=proposal))
        if all(_empty(operation, stack) for stack in [*tree.snapshots, root]):
            root.deleted_at, root.target, root.last_good = green.wall_time(), None, None
            root.parameters, root.outputs = StackView(root, tree.secrets).parameters, {}
            definitions.release_files(tree)
        else:
            update.store_partial_outputs(operation, definition)
    return session.conclude(operation)


def remove_part(session: Session, kind: str, find: Callable[[Tree], Stack]) -> Outcome:
    """Delete the snapshot or nested stack that `find` returns.

    The root stack keeps its status, except that on the command line it shows a snapshot's deletion.
    """

    def propose() -> Proposal:
        tree = loading.load_tree(session.services.store, session.name)
        check_usable(tree.root)
        session.services.connect(tree)
        part = find(tree)
        record = tree.root.operation.successor(kind, "SNAPSHOT" if part.is_snapshot else "DELETE")
        record.subject = part.id
        proposal = propose_removal(session.services, tree, session.asked(record), [part])
        proposal.questions = {kind}
        return proposal

    proposal = agree(session, propose, session.requester, supersedes=False)
    planned = proposal.context
    tree, part = planned.tree, find(planned.tree)
    operation = session.operation(tree, planned.operation)
    if session.requester.unattended or not part.is_snapshot:
        operation.stop.subject = part
    with session.running(operation, tree.root.timeout_minutes, proposal):
        is_empty = _empty(operation, part)
    if is_empty and tree.holds(part):
        tree.remove(part)
        definitions.release_files(tree)
        operation.journal.save_now()
    return session.conclude(operation)


def _empty(operation: Operation, stack: Stack) -> bool:
    """Remove all resources of a stack, and return whether that succeeded.

    A snapshot's own record is removed too, unless its status is the one that shows the operation.
    """
    run = operation.execution
    work = functools.partial(remove_all, run, stack_scope(operation.context, stack))
    if not stack.is_snapshot or stack is operation.stop.subject:
        return operation.run(work)
    if is_empty := operation.run(lambda: with_status(run, stack, operation.record.action, work)):
        operation.tree.remove(stack)
        definitions.release_files(operation.tree)
    return is_empty
