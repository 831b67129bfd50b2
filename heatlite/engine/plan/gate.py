"""The gate: the safety check that every destructive step must pass before it is taken.

It holds all the rules on what may destroy an object, erase its data, or make it release a claim
(something that only one resource can hold, such as a port). A row is a resource's stored record.

The engine calls a plugin's delete, retain, update, release or restore only with a step that
`Gate.admit` has just let through. Plans ask the same questions beforehand. A step passes if:

1. the environment's `restricted_actions` do not name it;
2. it removes or erases nothing that is protected, whether itself or what the cloud deletes with it;
3. it destroys nothing that is retained, or that another stack of the store holds, or has
   needed since a move;
4. it is approved, in one of these ways:

   - a plan showed it, with at least that harm, and the user agreed or saved the plan;
   - it is part of deleting the whole stack, or of a request through Heat's API, though either
     releases a claim only where its plan did;
   - it is on a member that a scaling signal or a restarter is changing: they approve those rows;
   - it is on a row that this same operation has created;
   - it is a rollback's replacement of something that holds nothing.

A repair removes what others have added to an object only if a plan named each such addition and the
user agreed. No standing approval covers that, so Heat's API leaves additions alone.

A resource that was never fully created, or whose object is gone, has nothing to lose. Nor has the
duplicate that a repeated create request made, which its own resource deletes.
"""

from collections.abc import Iterable, Iterator, Mapping

from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.desired import DesiredResource
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.plan.cascade import Cascade
from heatlite.engine.plan.step import REMOVING, Action, Detail, Step
from heatlite.engine.state.protection import covers
from heatlite.errors import Refused, first_few
from heatlite.plugin.resource import Impact
from heatlite.scheduler.sharing import yielding
from heatlite.store.operation import Approval, Harm, Phase
from heatlite.store.records import Row
from heatlite.template.faults import InvalidValue

_HARM_WORDS = {Harm.RELEASE: "made to give up", Harm.ERASE: "erased", Harm.REMOVE: "deleted"}


def restriction(step: Step, desired: DesiredResource | None) -> InvalidValue | None:
    """Return a refusal if `restricted_actions` forbids the step (rule 1).

    In a plan, only a change that is sure to happen is refused.
    """
    is_sure = step.row and step.row.created and (step.is_certain or step.action is Action.REPLACE)
    if desired and is_sure and step.action.value in desired.restricted:
        cause = f"the environment restricts the action {step.action.value!r} for this resource"
        facts = {"kind": "restricted", "action": step.action.value}
        return InvalidValue(cause, *sorted(step.causes)[:1], **facts)
    return None


class Gate:
    """Checks the steps of one operation against the rules in this module's docstring."""

    def __init__(self, services: EngineServices, context: EvaluationContext) -> None:
        self.cascade = Cascade(services, context)
        self._tree, self._record = context.tree, context.operation

    def admit(self, step: Step) -> None:
        """Raise unless the step may be taken now."""
        if step.touches_nothing:
            return
        restricted = restriction(step, step.new.desired if step.new else None)
        if refusal := restricted or self.refusal([step]) or self.api_refusal(step):
            raise refusal
        for row, harm in self.unapproved([step]).items():
            fate = "replaced" if step.action is Action.REPLACE else _HARM_WORDS[harm]
            what = "it" if row is step.row else str(self._tree.address(row))
            cause = ", ".join(sorted(step.releases or step.causes) or step.notes)
            raise InvalidValue(
                f"the plan did not say that {what} would be {fate}{cause and f' ({cause})'}: "
                "apply again for a new plan"
            )
        if step.action is Action.REPLACE:
            # The clean-up deletes what this replaces.
            self.approve(self.harmed([step]))

    def refusal(self, steps: Iterable[Step], act: str = "this") -> Refused | None:
        """Return a refusal if a step destroys something protected, retained or shared (rules 2 and 3).

        No approval overrides these.
        """
        steps, address = list(steps), self._tree.address
        lost = [row for row, harm in self.harmed(steps).items() if harm >= Harm.ERASE]
        if paths := [str(address(row)) for row in lost if self._is_protected(row)]:
            return self.protection_refusal(paths, act)
        for step in (one for one in yielding(steps) if not one.touches_nothing):
            for cause in self._kept_for_others(step):
                return Refused(cause)
        return None

    def _kept_for_others(self, step: Step) -> Iterator[str]:
        """Each way in which the step would break rule 3."""
        if (row := step.row) is None:
            return
        path, cascade, is_retained = step.node.path, self.cascade, step.detail is Detail.RETAIN
        if step.action in REMOVING and not is_retained:
            retained = (one for one in step.also_deletes if cascade.why_retained(one) is not None)
            own = [f"the retained {self._tree.address(one)}" for one in retained]
            for victim in (*own, *cascade.guarded_elsewhere(row, step.releases)):
                yield f"cannot delete {path}: the cloud would delete {victim} with it"
            if part := cascade.part_elsewhere(row):
                yield (
                    f"cannot delete {path}: {part} cannot exist without it; delete that first, "
                    f"or move or retain {path}"
                )
        is_deleted_early = step.deleted_by_release and step.harm
        if (is_deleted_early or step.harm is Harm.ERASE) and (holder := cascade.other_holder(row)):
            yield f"cannot erase {path}: {cascade.name_of(holder)} holds it too"
        if is_deleted_early and (is_retained or step.node.is_retained or row.kept_in_cloud):
            yield (
                f"{path} is to be retained, so it cannot be deleted to give up "
                f"{', '.join(sorted(step.releases))}: keep it with a move, or change its successor"
            )

    def api_refusal(self, step: Step) -> InvalidValue | None:
        """Return a refusal if a request to Heat's API would swap a built object for an external one.

        Heat refuses that too: the id may be a mistake.
        """
        desired = step.new.desired if step.new else None
        is_swap = desired and desired.external_id is not None and step.harm is Harm.REMOVE
        if is_swap and self._record.unattended:
            return InvalidValue("a resource that has been built cannot get another external_id")
        return None

    def unapproved(self, steps: Iterable[Step]) -> dict[Row, Harm]:
        """Return, by row, the harm that these steps would do and that nobody has approved (rule 4)."""
        record, lacking = self._record, {}
        is_rollback = record.phase is Phase.ROLLBACK
        for step in steps:
            is_release = step.action is Action.UPDATE and bool(step.releases)
            is_free = is_rollback and step.action is Action.REPLACE and step.impact is Impact.NONE
            if is_free or (record.approves_all and not is_release):
                continue
            for row, harm in self.harmed([step]).items():
                given = [record.approved, record.approved_for_rollback if is_rollback else {}]
                is_approved = any(row.id in one and one[row.id].harm >= harm for one in given)
                if not (is_approved or row.created_by == record.id or row.id in record.spares):
                    lacking[row] = harm
        return lacking

    def unapproved_additions(self, step: Step) -> dict[str, list[str]]:
        """By drifted name, the additions that the step would remove without an approval."""
        given = self._record.approved_removals.get(step.row.id, ()) if step.row else ()
        lacking = {n: [a for a in added if a not in given] for n, added in step.additions.items()}
        return {name: added for name, added in lacking.items() if added}

    def approve(self, harmed: Mapping[Row, Harm], given: dict[str, Approval] | None = None) -> None:
        """Record that harm as approved: in `given`, or else for the operation as a whole."""
        given = self._record.approved if given is None else given
        for row, harm in harmed.items():
            if row.id not in given or given[row.id].harm < harm:
                given[row.id] = Approval(str(self._tree.address(row)), harm)

    def harmed(self, steps: Iterable[Step]) -> dict[Row, Harm]:
        """Each row that the steps would harm, with the worst that they would do to it."""
        harmed: dict[Row, Harm] = {}
        for step in steps:
            if step.row is not None and step.harm > harmed.get(step.row, Harm.NONE):
                harmed[step.row] = step.harm
            if step.detail is not Detail.RETAIN:
                harmed |= {row: Harm.REMOVE for row in step.also_deletes if row.created}
        return harmed

    def holds_protected(self, row: Row) -> bool:
        """Whether removing the row, with its nested stacks, would break rule 2."""
        if not self._tree.root.protection:
            return False
        rows = [row, *self._tree.below(self._tree.child(row))]
        rows += [other for one in rows for other in self.cascade.also_deleted_rows(one)]
        return any(self._is_protected(one) for one in rows if one.created and not one.lost)

    def protection_refusal(self, paths: Iterable[str], act: str = "this") -> Refused:
        root, lost = self._tree.root, first_few(sorted(set(paths)))
        remote = " --remote" if root.project else ""
        return Refused(
            f"{act} would delete, replace or erase what is protected: {lost}; "
            f"`heatlite unprotect {root.name} [RESOURCE]{remote}` lifts that"
        )

    def _is_protected(self, row: Row) -> bool:
        """Return whether deletion protection covers the row.

        It does not cover a temporary member of a rolling update, a snapshot's copy, or what a
        rollback has to undo.
        """
        record, tree = self._record, self._tree
        # After a crash the operation starts forward again, with its rollback's deletes half done.
        is_undoing = record.phase is Phase.ROLLBACK or row.action == "DELETE"
        is_undone = is_undoing and row.created_by == record.id
        if not tree.root.protection or row.external or is_undone or row.id in record.spares:
            return False
        in_snapshot = any(row.stack_id == snapshot.id for snapshot in tree.snapshots)
        return not in_snapshot and covers(tree.root, tree.address(row))
