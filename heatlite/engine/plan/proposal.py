"""Makes the complete plan, a `Proposal`, for an apply, a delete or a rollback.

It runs the planner on a copy of the stack's stored records (the tree), adds the steps' effects on
each other, and runs the checks that can refuse the plan. Among those is the gate, which knows what
is protected and what the user has approved. Nothing is committed.
"""

import copy
import functools
from dataclasses import dataclass, field
from itertools import chain

from heatlite.cloud.marker import Marker
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.scope import Scope, stack_scope
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.plan import (
    claims,
    moves,
    restart,
    restores,
    shared_outputs,
    targets,
    wait_conditions,
)
from heatlite.engine.plan.cascade import owns_object
from heatlite.engine.plan.cloud_checks import check_cloud, check_removable
from heatlite.engine.plan.drift import Refresh, refresh
from heatlite.engine.plan.gate import Gate
from heatlite.engine.plan.move_hints import suggest_moves
from heatlite.engine.plan.planner import Planner, removals
from heatlite.engine.plan.removals import (
    check_parts,
    complete_removals,
    keep_policies,
    lost_outside,
)
from heatlite.engine.plan.request import Request
from heatlite.engine.plan.step import Action, Detail, Step, flattened
from heatlite.engine.plan.unknown_objects import check_duplicate_build, unknown_objects
from heatlite.engine.state.address import Address
from heatlite.engine.state.definitions import load_definition
from heatlite.engine.state.loading import load_tree
from heatlite.engine.state.protection import covers
from heatlite.engine.state.tree import Tree
from heatlite.errors import Refused, first_few
from heatlite.scheduler.sharing import yielding
from heatlite.store.operation import Harm, OperationRecord, Takeover
from heatlite.store.records import Row, Stack
from heatlite.template.definition import Definition, Library


@dataclass
class Proposal:
    """An operation's planned steps, with its warnings and any refusal, before the user has agreed."""

    context: EvaluationContext
    gate: Gate
    steps: list[Step]
    #: The root's scope with the planned nodes, if the operation has a target.
    root: Scope | None = None
    warnings: list[str] = field(default_factory=list)
    #: Why the plan must not be carried out even with consent, or None.
    refusal: Refused | None = None
    #: What the user must agree to besides the steps, a few words for each.
    questions: set[str] = field(default_factory=set)
    #: The harm that a rollback would do to the work of earlier operations.
    rollback_harm: dict[Row, Harm] = field(default_factory=dict)
    found: Refresh = field(default_factory=Refresh)

    @functools.cached_property
    def suggested_moves(self) -> dict[str, str]:
        return suggest_moves(self.steps)

    def unapproved(self) -> dict[Row, Harm]:
        """Return, by stored resource, the harm that the steps would do and nobody has approved."""
        return self.gate.unapproved(flattened(self.steps))

    def needing_consent(self) -> set[str]:
        """A key for each thing that the user has yet to agree to."""
        lacking = self.unapproved()
        keys = {f"{row.id} {harm.name}" for row, harm in lacking.items() if harm >= Harm.ERASE}
        for step in self.steps:
            for added in self.gate.unapproved_additions(step).values():
                keys |= {f"{step.node.path} loses {one}" for one in added}
        return keys | {f"{row.id} in a rollback" for row in self.rollback_harm} | self.questions

    def approve(self) -> None:
        """Record the steps' harm as approved in the operation's record.

        The gate allows no more than that.
        """
        record, steps = self.context.operation, list(flattened(self.steps))
        if record.approves_all:
            steps = [step for step in steps if step.releases or self.root]
        self.gate.approve(self.gate.harmed(steps))
        self.gate.approve(self.rollback_harm, record.approved_for_rollback)
        for step in self.steps:
            if step.row and step.additions:
                record.approved_removals[step.row.id] = list(chain(*step.additions.values()))


def propose_apply(
    services: EngineServices, tree: Tree, record: OperationRecord, request: Request
) -> Proposal:
    """Plan a create or an update. Raises `TemplateError` with every fault, or `Refused`."""
    stored = services.context(tree, record)
    found = refresh(stored) if request.refresh or request.repair else Refresh()
    was_lost = {row for row in found.drift if row.lost}
    if request.repair:
        _mark_repairs(stored, found)
    if services.concealment:
        # Conceal the secrets only after looking for drift, or each would count as drift.
        found.drift = {row: services.concealment.masked(one) for row, one in found.drift.items()}
        services.concealment.conceal(tree)
    _record_forced_changes(stored, request)
    planner, gate = _plan_until_stable(services, tree, record, request)
    context, steps = planner.context, planner.steps
    for row in found.drift.keys() - {step.row for step in steps} if record.targets else ():
        # A repair that was left out is not due at the next apply either.
        record.drifted.pop(row.id, None)
        row.lost = row in was_lost
    found.note_steps(() if request.repair else steps)
    moves.check_moves(planner)
    moves.check_takeovers(planner, gate.cascade)
    shared_outputs.note_changes(planner)
    exceeded = check_cloud(planner)
    _check_event_sinks(planner)
    proposal = Proposal(context, gate, steps, planner.root, found=found)
    proposal.warnings = [f"{fault.location}: {fault.cause}" for fault in planner.faults()]
    proposal.warnings += shared_outputs.missing_outputs(tree)
    proposal.warnings += [*exceeded, *wait_conditions.stale_signal_warnings(planner)]
    if left := first_few([step.node.path for step in planner.left_out]):
        proposal.warnings.append(f"--target leaves the changes to {left} for a later apply")
    proposal.warnings += [f"{error} (--no-refresh skips this)" for error in found.errors()]
    for step in steps if request.repair and not record.unattended else ():
        if step.row in found.drift and step.repairs and step.action is not Action.REPLACE:
            step.additions = found.drift[step.row].additions
    act = "restoring" if request.snapshot else "this"
    proposal.refusal = (
        gate.refusal(flattened(steps), f"restarting {record.restart}" if record.restarting else act)
        or _update_of_deleted(steps, found)
        or check_parts(steps, gate.cascade)
        or claims.check_releases(steps)
        or _over_quota(steps, exceeded)
    )
    if not proposal.refusal:
        dropped = shared_outputs.dropped_outputs(planner.root)
        proposal.refusal = shared_outputs.check_dropped_outputs(services.store, tree.root, dropped)
    for step, stack in moves.foreign_markers(planner) if not record.unattended else ():
        held = f"{step.node.row.physical_id} bears the marker of a stack {stack!r} of another store"
        proposal.warnings.append(f"{step.node.path}: {held}, which may still manage it")
        # With the same name, this is the way back from a lost store, which has been explained.
        if stack not in Marker.forms(tree.root.name, "stack"):
            proposal.questions.add(f"take over {step.node.row.physical_id}")
    if record.rollback and record.follows_failure:
        _add_rollback(services, proposal)
    if not (record.allows_namesakes or tree.root.allows_namesakes or proposal.refusal):

        def replan(offered: dict[Address, Takeover]) -> Planner:
            trial = copy.deepcopy(record)
            trial.takeovers |= {str(address): move for address, move in offered.items()}
            return _plan(services, tree, trial, request.definition, {})

        if record.unattended:
            proposal.refusal = check_duplicate_build(services.store, planner)
        else:
            proposal.refusal = unknown_objects(services.store, planner, replan)
    return proposal


def _check_event_sinks(planner: Planner) -> None:
    if planner.root.bound.environment.event_sinks and not planner.context.cloud.has("message"):
        raise Refused("event_sinks need the message service (Zaqar), which this cloud lacks")


def _mark_repairs(context: EvaluationContext, found: Refresh) -> None:
    """Record which drift to repair. New drift cancels its resource's earlier approval."""
    found.require_complete(
        "A repair needs to read every resource: remove the cause, or do without one."
    )
    record = context.operation
    for row, drift in found.drift.items():
        names = drift.properties.keys() - drift.obstacles.keys()
        if not names <= {*row.attempted, *record.drifted.get(row.id, ())}:
            record.approved.pop(row.id, None)
        record.drifted[row.id], row.lost = sorted(names), drift.deleted
        context.tree.save(row)


def _record_forced_changes(context: EvaluationContext, request: Request) -> None:
    """Record the restarts, renewals and restores, which happen whatever the template says.

    Each is a new cause of loss, which no earlier approval covers.
    """
    tree, record, marked = context.tree, context.operation, set[str]()
    if tree.root.target != record.target:
        record.replacing |= restart.renewals(context)
    is_continued = request.restart == record.restart and any(map(tree.row, record.restarting))
    if request.restart and not is_continued:
        rows = restart.restarted_rows(tree, tree.find(request.restart))
        record.restart, record.restarting = request.restart, sorted(row.id for row in rows)
        marked |= set(record.restarting)
    if request.snapshot:
        copies = restores.saved_copies(tree, request.snapshot)
        is_cut_short = record.restores and not tree.root.operation.ended
        if not (is_cut_short and record.restores.items() <= copies.items()):
            record.restores, record.approved = copies, {}
    record.approved = {row: one for row, one in record.approved.items() if row not in marked}


def _plan_until_stable(
    services: EngineServices, tree: Tree, record: OperationRecord, request: Request
) -> tuple[Planner, Gate]:
    """Plan repeatedly, until a plan reveals nothing new that the next would have to allow for.

    An example is a wanted object that the cloud will delete along with another.
    """
    back: dict[Address, Row] = {}
    deleted_by_cloud: dict[str, str] = {}
    earlier = tree.root.operation
    is_continued = not earlier.ended and earlier.targets == record.targets
    while True:
        # The executor must not replace these early: they are made again once they are gone.
        record.replacing |= deleted_by_cloud
        planner = _plan(services, tree, record, request.definition, back)
        record.replacing = {
            row: why for row, why in record.replacing.items() if row not in deleted_by_cloud
        }
        planner.raise_errors()
        if moves.quote_destinations(planner):
            continue
        if more := moves.moves_back(planner.context, planner):
            back |= more
            continue
        gate = Gate(services, planner.context)
        restores.plan_restores(planner)
        claims.plan_claims(planner)
        planner.raise_errors()
        keep_policies(planner)
        if record.targets:
            also = [tree.address(row) for row in map(tree.row, deleted_by_cloud) if row]
            planner.left_out = targets.narrow(planner, also, may_be_gone=is_continued)
        due = (step for step in planner.steps if not (step.row and step.row.id in record.deferred))
        taken = complete_removals(due, gate.cascade)
        if any(row.id not in deleted_by_cloud for row in taken) and not gate.refusal(
            taken.values()
        ):
            deleted_by_cloud |= {
                r.id: f"the cloud deletes it with {s.node.path}" for r, s in taken.items()
            }
        elif not wait_conditions.prepare_waiting_again(planner, request.wait_again):
            return planner, gate


def _plan(
    services: EngineServices,
    tree: Tree,
    record: OperationRecord,
    definition: Definition,
    back: dict[Address, Row],
) -> Planner:
    context = services.context(tree, record)
    context.library = Library(definition, services.limits)
    context.is_protected = Gate(services, context).holds_protected
    moves.prepare_moves(context)
    moves.move_back(context, back)
    return Planner(context).run()


def _update_of_deleted(steps: list[Step], found: Refresh) -> Refused | None:
    """Return a refusal if the plan updates an object that was deleted from the cloud.

    That update is sure to fail, perhaps after it has taken down what still works. A link, such as
    an attachment, is exempt, since its update removes it and creates it again.
    """
    for step in steps:
        is_due = step.action is Action.UPDATE and step.changed and step.is_certain
        is_deleted = step.row in found.drift and found.drift[step.row].deleted
        if is_due and is_deleted and owns_object(type(step.node.resource)):
            cause = f"cannot update {step.node.path}: it was deleted from the cloud"
            return Refused(f"{cause}; --repair builds it again")
    return None


def _over_quota(steps: list[Step], exceeded: dict[str, bool]) -> Refused | None:
    """Return a refusal if a quota is sure to be exceeded after a working resource has released a claim.

    Otherwise an exceeded quota is only a warning.
    """
    giving = [step for step in flattened(steps) if step.detail is Detail.RELEASE and step.harm]
    for message in (message for message, is_sure in exceeded.items() if is_sure and giving):
        what = ", ".join(sorted(giving[0].releases))
        return Refused(f"{message}, and {giving[0].node.path} would have given up {what} by then")
    return None


def propose_part(services: EngineServices, planner: Planner) -> Proposal:
    """Complete the plan of a direct update of one nested stack. Raises `TemplateError`."""
    planner.raise_errors()
    gate, steps = Gate(services, planner.context), planner.steps
    claims.plan_claims(planner)
    keep_policies(planner)
    complete_removals(steps, gate.cascade)
    exceeded = check_cloud(planner)
    refusal = (
        gate.refusal(flattened(steps))
        or check_parts(steps, gate.cascade)
        or claims.check_releases(steps)
        or _over_quota(steps, exceeded)
    )
    tree = planner.context.tree
    for row, step in lost_outside(tree, planner.root.record, steps, gate.cascade):
        cause = f"{tree.address(row)} cannot exist without {step.node.path}"
        refusal = refusal or Refused(f"{cause}: make this change through the root stack")
    refusal = refusal or check_duplicate_build(services.store, planner)
    return Proposal(planner.context, gate, steps, planner.root, refusal=refusal)


def propose_removal(
    services: EngineServices, tree: Tree, record: OperationRecord, stacks: list[Stack]
) -> Proposal:
    """Plan to remove every resource of these stacks: the root, a nested stack, or snapshots."""
    context = services.context(tree, record)
    gate, steps = Gate(services, context), list[Step]()
    for stack in stacks:
        own = list(yielding(removals(stack_scope(context, stack))))
        for step in own if stack.is_snapshot else ():
            step.notes.append(f"its copy in snapshot {stack.name}")
        steps += own
    check_removable(steps)
    complete_removals(steps, gate.cascade)
    refusal = gate.refusal(steps)
    for stack in (one for one in stacks if one.owner_id):
        lost = (tree.address(row) for row, _ in lost_outside(tree, stack, steps, gate.cascade))
        if paths := [str(address) for address in lost if covers(tree.root, address)]:
            refusal = gate.protection_refusal(paths)
    if tree.root in stacks:
        refusal = refusal or shared_outputs.check_no_readers(services.store, tree.root)
    if tree.root in stacks and covers(tree.root, Address()):
        refusal = gate.protection_refusal([f"the stack {tree.root.name}"])
    return Proposal(context, gate, steps, refusal=refusal)


def propose_rollback(services: EngineServices, name: str, record: OperationRecord) -> Proposal:
    """Plan the rollback of an operation to the last good target, as if it began now."""
    tree, record = load_tree(services.store, name), copy.deepcopy(record)
    context = services.context(tree, record)
    restart.begin_rollback(context)
    steps = list(removals(Scope(context, tree.root))) if tree.root.last_good is None else []
    if tree.root.last_good is not None:
        definition = load_definition(services.store, tree.root.last_good)
        planner = _plan(services, tree, record, definition, moves.moves_back(context))
        claims.plan_claims(planner)
        context, steps = planner.context, planner.steps
    gate = Gate(services, context)
    complete_removals(steps, gate.cascade)
    refusal = gate.refusal(flattened(steps), "a rollback")
    for step in (one for one in steps if one.refusal and one.node.path in tree.root.moved_out):
        refusal = Refused(f"a rollback would make {step.node.path} again, which has moved out")
    return Proposal(context, gate, steps, refusal=refusal)


def _add_rollback(services: EngineServices, proposal: Proposal) -> None:
    """Add to the proposal what its rollback would destroy of an earlier, unfinished change.

    A rollback goes back past that change too, and what the change built may be in use.
    """
    context = proposal.context
    back = propose_rollback(services, context.tree.root.name, context.operation)
    proposal.refusal = proposal.refusal or back.refusal
    lacking = back.unapproved().items()
    harmed = {own: harm for row, harm in lacking if (own := context.tree.row(row.id))}
    releases = {row: harm for row, harm in harmed.items() if harm is Harm.RELEASE}
    proposal.gate.approve(releases, context.operation.approved_for_rollback)
    proposal.rollback_harm = {row: harm for row, harm in harmed.items() if row not in releases}
    if paths := sorted({str(context.tree.address(row)) for row in proposal.rollback_harm}):
        proposal.warnings.append(
            "a rollback would also undo the unfinished change before this one, and replace or "
            f"delete {', '.join(paths)}"
        )
