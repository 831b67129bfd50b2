"""The main sequence of a create or update: build the resources, clean up, and store the outputs.

If that fails and the user asked for a rollback, the same sequence runs with the last good target. A
target is a template with its environment and parameters, and the last good one is the latest that
was applied in full. A partly applied stack goes back to a checkpoint instead.
"""

import contextlib
import functools
from collections.abc import Iterator

from heatlite.engine.apply import checkpoint
from heatlite.engine.apply.actions import finish_apply
from heatlite.engine.apply.clean_up import clean_up, remove_all
from heatlite.engine.apply.executor import Executor
from heatlite.engine.apply.operation import Operation
from heatlite.engine.evaluate.binding import bind_root
from heatlite.engine.evaluate.outputs import as_built, outputs_as_errors, resolve_outputs
from heatlite.engine.evaluate.scope import Scope, stored_node
from heatlite.engine.evaluate.walk import AsBuilt
from heatlite.engine.plan.derive import loss
from heatlite.engine.plan.moves import move_back, moves_back
from heatlite.engine.plan.proposal import Proposal, propose_rollback
from heatlite.engine.plan.restart import begin_rollback
from heatlite.engine.plan.step import Action, Detail, Step, flattened
from heatlite.engine.state.definitions import latest_definition, load_definition, release_files
from heatlite.errors import HeatliteError, Refused, first_few
from heatlite.plugin.resource import Impact
from heatlite.scheduler import Task
from heatlite.store.operation import Harm, Phase
from heatlite.store.records import FAILED, Row
from heatlite.template.definition import Definition, Library
from heatlite.template.faults import InvalidValue


def fail_if_restricted(operation: Operation, steps: list[Step]) -> None:
    """Fail the operation before anything changes, if `restricted_actions` forbids a step.

    Only an update through Heat's API gets this far, since Heat accepts such an update and then
    fails it.
    """

    def refuse(refusal: InvalidValue) -> Task:
        yield from ()
        raise refusal

    for step in steps:
        if step.is_restricted and step.old and step.refusal:
            work = functools.partial(refuse, step.refusal)
            operation.run(functools.partial(operation.stop.guarded, step.old, "UPDATE", work))


def apply_definition(
    operation: Operation, definition: Definition, reason: str | None = None
) -> None:
    """Apply a definition to the whole tree of stacks, clean up, and finish the operation.

    `reason` is the stack's status reason if all goes well.
    """
    tree, record, run = operation.tree, operation.record, operation.execution
    root, roots = tree.root, list[Scope]()

    def converge() -> Task:
        operation.context.library = Library(definition, operation.context.limits)
        roots.append(bind_root(operation.root_scope()))
        root.event_sinks = list(roots[-1].bound.environment.event_sinks)
        yield from Executor(run, roots[-1])()

    reached = operation.run(converge)
    operation.journal.observer.accepted(root)
    if reached:
        record.phase = Phase.CLEAN_UP if record.phase is Phase.FORWARD else record.phase
        if not record.targets:
            root.last_good, root.moved_from, record.former_tags = root.target, {}, None
            record.moves, record.takeovers, record.adopting = {}, {}, False
            root.partly_applied = []
            record.transfers, root.moved_out = {}, {}
        tree.save(root)
        release_files(tree)
        while (
            operation.run(lambda: clean_up_after_apply(operation, operation.root_scope()))
            and run.has_lost_rows
        ):
            # What the cloud deleted along with an old resource is made again.
            run.has_lost_rows, operation.context.takeovers = False, {}
            operation.run(converge)
        operation.run(lambda: finish_apply(run, operation.root_scope()))
    if operation.stop.reason is None and record.targets:
        store_partial_outputs(operation, definition)
        record.withdraw_approval()
        record.drifted = {}
        left = "".join(f"; {one}" for one in run.unrepaired)
        reason = f"Stack {record.action} completed for {first_few(record.targets)} only{left}"
    elif operation.stop.reason is None:
        root.outputs, root.volatile = resolve_outputs(roots[-1]), operation.context.saw_volatile
        root.outputs_read = {stack: sorted(names) for stack, names in tree.outputs_read.items()}
        record.withdraw_approval()
        record.restarting, record.replacing, record.drifted, record.restores = [], {}, {}, {}
        operation.journal.forget_old_secrets()
        if run.unrepaired and reason is None:
            reason = f"Stack {record.action} completed, but {'; '.join(run.unrepaired)}"
    else:
        store_partial_outputs(operation, definition)
        if not (operation.stop.interrupted or record.adopting):
            # A move that is a mistake must not stick to the stack.
            record.moves, record.takeovers, record.transfers = {}, {}, {}
    operation.finish(reason)


def store_partial_outputs(operation: Operation, definition: Definition | None) -> None:
    """After a failed or partial apply, store the outputs as far as the existing resources give them.

    After an interruption there is no time to ask the cloud, so each output becomes an error.
    """
    root, context = operation.tree.root, operation.services.context(operation.tree)
    root.outputs = outputs_as_errors(root.outputs, "the operation was interrupted")
    if definition is not None and not operation.stop.interrupted:
        context.refresh = True
        if (scope := as_built(context, definition, AsBuilt())).is_bound:
            context.unbuilt_is_unknown = bool(root.partly_applied)
            root.outputs, root.volatile = resolve_outputs(scope), context.saw_volatile


def clean_up_after_apply(operation: Operation, scope: Scope) -> Task:
    """Once a stack's resources match its template, remove all that the template no longer wants."""
    tree, run = operation.tree, operation.execution
    for row in run.chosen:
        # Take-overs, and changes to external, can no longer be rolled back.
        if row.borrowed or row.disowned:
            row.borrowed = row.disowned = False
            tree.save(row)
    # These rows were to move, but the template has no resource at their new paths.
    for row in operation.context.arrivals.values():
        row.current = False
        tree.save(row)
    operation.context.arrivals = {}
    # No row may be deleted until the changes that made it needless are committed.
    operation.stop.commit()
    yield from clean_up(run, scope)
    for row, choice in run.chosen.items():
        if tree.holds(row) and row.requires != choice.requires and not run.leaves_part_of(row):
            row.requires = choice.requires
            tree.save(row)


def may_roll_back(failed: Operation) -> bool:
    """Plan the rollback of a failed operation, and return whether it may run.

    If the rollback would be refused half-way, as for an unapproved delete, the operation ends as
    failed instead.
    """
    root, record = failed.tree.root, failed.record
    if former := checkpoint.load(failed.services.store, record):
        refusal = checkpoint.obstacle(failed.tree, former)
    else:
        refusal = _plan_rollback(failed)
    if refusal is not None:
        failed.journal.observer.warn(f"not rolled back: {refusal}")
        reason = f"{record.rollback_cause} (not rolled back: {refusal})"
        failed.journal.set_stack_state(root, record.action, FAILED, reason)
        record.rollback_cause = None
        failed.mark_ended()
        failed.journal.save_now()
    return refusal is None and not failed.stop.interrupted


def _plan_rollback(failed: Operation) -> Refused | None:
    """Approve what a rollback to the last good target may do unasked, and return any refusal."""
    record, refusal = failed.record, None
    # If a cloud error keeps the rollback from being planned, the gate still checks each step.
    with contextlib.suppress(HeatliteError):
        back = propose_rollback(failed.services, failed.tree.root.name, record)
        steps, refusal = list(flattened(back.steps)), back.refusal
        deletes = [step for step in back.steps if step.action is Action.DELETE]
        deleted = {*back.gate.unapproved(deletes), *_earlier_data(back, deletes)}
        if paths := ", ".join(sorted(str(back.context.tree.address(row)) for row in deleted)):
            refusal = refusal or Refused(f"nobody has agreed that it deletes {paths}")
        harmed = back.gate.harmed(steps).items()
        given = {row: harm for row, harm in harmed if record.approves_all or harm is Harm.RELEASE}
        back.gate.approve(given, record.approved_for_rollback)
    return refusal


def _earlier_data(back: Proposal, deletes: list[Step]) -> Iterator[Row]:
    """Yield what the rollback is to keep, but the cloud would erase along with a newer resource.

    Not even the standing approval of Heat's API covers that.
    """
    taken = (
        row for step in deletes if step.detail is not Detail.RETAIN for row in step.also_deletes
    )
    for row in taken:
        is_kept = not back.gate.cascade.is_leaving(row)
        if is_kept and loss(stored_node(back.context, row)) is Impact.ERASES:
            yield row


def roll_back(operation: Operation) -> None:
    """Undo a failed apply, in a new operation with the same record.

    The stack goes back to the apply's checkpoint if it has one, and else to the last good target.
    """
    root, record, context = operation.tree.root, operation.record, operation.context
    failure, reason = root.failure, f"Rolled back after: {record.rollback_cause}"
    former = checkpoint.load(operation.services.store, record)
    record.action, record.adopting = "ROLLBACK", False
    begin_rollback(context)
    operation.tree.outputs_read = {}
    if former:
        checkpoint.restore_records(operation.execution, former)
    else:
        move_back(context, moves_back(context))
        root.target = root.last_good or root.target
    root.tags = root.tags if record.former_tags is None else record.former_tags
    operation.journal.begin_epoch()
    operation.begin(root.timeout_minutes)
    if former:
        _return_to(operation, former, reason)
    elif root.last_good is None:
        operation.journal.observer.accepted(root)
        operation.run(lambda: remove_all(operation.execution, operation.root_scope()))
        root.outputs, root.partly_applied = {}, []
        operation.finish(reason)
    else:
        apply_definition(
            operation, load_definition(operation.services.store, root.last_good), reason
        )
    root.failure = root.failure or failure
    operation.tree.save(root)
    operation.journal.save_now()


def _return_to(operation: Operation, former: checkpoint.Checkpoint, reason: str) -> None:
    """Take the resources back to a checkpoint, delete the newer ones, and finish the operation."""
    root, run, scope = operation.tree.root, operation.execution, operation.root_scope
    operation.journal.observer.accepted(root)
    operation.run(lambda: checkpoint.restore_resources(run, scope(), former))
    if operation.run(lambda: clean_up_after_apply(operation, scope())):
        operation.record.withdraw_approval()
    store_partial_outputs(operation, latest_definition(operation.services.store, root))
    operation.finish(reason)
