"""Checks the claims in a plan.

A claim is something that only one resource can hold, such as a name or a port. Two desired
resources may not make the same claim, and an old holder must release a claim before a new holder is
built.
"""

import contextlib

from heatlite.engine.plan.planner import Planner
from heatlite.engine.plan.step import REMOVING, Action, Detail, Step, flattened
from heatlite.errors import Refused
from heatlite.scheduler.sharing import yielding
from heatlite.template.faults import InvalidValue
from heatlite.template.values import NotKnownYet, Unknown


def plan_claims(planner: Planner) -> None:
    """Refuse two resources that claim one thing, and note which holders must release a claim."""
    if not planner.building():
        return
    claims = {step: wanted_claims(step) for step in yielding(planner.desired.values())}
    first: dict[tuple[str | None, str], Step] = {}
    for step, keys in claims.items():
        for key in keys:
            if (other := first.setdefault((step.node.region, key), step)) is not step:
                _check_shared(planner, key, other, step)
    to_build = {(step.node.region, key) for step in planner.building() for key in claims[step]}
    holders = {step.row: step for step in flattened(planner.steps) if step.row}
    for row, holder in yielding(holders.items()):
        kept = set() if holder.action in REMOVING else claims[holder]
        dropped = set() if row.external else holder.held_claims() - kept
        if contested := {key for key in dropped if (row.region, key) in to_build}:
            _plan_release(holder, contested)
        elif holder.action is Action.UPDATE:
            # Allow it to release the claims that it drops: who wants them may be known only later.
            holder.releases = dropped


def _plan_release(holder: Step, contested: set[str]) -> None:
    """Note in the holder's step that it first gives up the `contested` claims, and at what cost."""
    holder.releases, holder.detail = contested, holder.detail or Detail.RELEASE
    if holder.old and holder.old.row.created:
        holder.notes.append(f"first gives up {', '.join(sorted(contested))}")
        if holder.old.resource.deleted_by_release(contested):
            holder.deleted_by_release = True
            holder.impact = max(holder.impact, holder.old.resource.loss)
            holder.notes[-1] += ", by being deleted"


def wanted_claims(step: Step) -> set[str]:
    """Return the claims of the step's desired resource, as far as their values are known."""
    node = step.node
    assert node.desired is not None
    if node.desired.external_id is not None or node.is_uncertain:
        return set()
    with contextlib.suppress(NotKnownYet), node.scope.blaming(node.name):
        return {key for key in node.resource.claims() if repr(Unknown()) not in key}
    return set()


def _check_shared(planner: Planner, key: str, *steps: Step) -> None:
    """Report two resources that make one claim, unless the `shares_claim` of either allows it.

    Two that both hold it already, as an earlier release allowed, are accepted.
    """
    holder, claimant = sorted((step.node for step in steps), key=lambda n: key not in n.row.claims)
    if all(key in node.row.claims and not node.row.released for node in (holder, claimant)):
        return
    with contextlib.suppress(NotKnownYet):
        if not (claimant.resource.shares_claim(key) or holder.resource.shares_claim(key)):
            cause = f"it claims {key}, and so does {holder.path}: only one of them can have that"
            planner.diagnostics.add_refusal(claimant, InvalidValue(cause))


def check_releases(steps: list[Step]) -> Refused | None:
    """Return a refusal if a release is sure to fail, so that no other release is begun."""
    # A resource that is updated in place may stop blocking a release before that is due.
    updates = (s for s in steps if s.action is Action.UPDATE and s.is_certain and s.changed)
    may_change = {required for step in updates for required in step.node.row.requires}
    for step in yielding(flattened(steps)):
        old = step.old
        if old and old.row.created and step.detail and step.releases and not old.row.lost:
            old.is_retained = step.detail is Detail.RETAIN
            obstacle = old.resource.release_obstacle(step.releases)
            if obstacle and not (step.deleted_by_release and old.row.id in may_change):
                what = ", ".join(sorted(step.releases))
                return Refused(f"{old.path} cannot give up {what}: {obstacle}")
    return None
