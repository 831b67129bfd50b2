"""Converts a plan to and from the form in which a stack's history stores it.

That form is masked, is of bounded size, and is made without calling the cloud.
"""

import json
from typing import Any

from heatlite.engine.plan.describe import Change, OutputChange, Plan, change_of
from heatlite.engine.plan.drift import Drift
from heatlite.engine.plan.proposal import Proposal
from heatlite.engine.plan.step import Action, Detail, Step
from heatlite.plugin.resource import Impact
from heatlite.scheduler.sharing import yielding

#: Every change is kept, but values only for so many, and up to about so many bytes.
_MOST_WITH_VALUES, _MOST_BYTES = 200, 2**20


class HistoryPlan:
    """Collects an operation's steps for the history.

    Add each step before it is carried out, since that overwrites the old values.
    """

    def __init__(self, stack_name: str) -> None:
        self.plan = Plan(stack_name)
        self._with_values = self._bytes = 0

    def add_proposal(self, proposal: Proposal) -> None:
        steps, drift = [step for step in proposal.steps if step.is_shown], proposal.found.drift
        # Old values can be found nowhere else, so creates get the last of the space.
        by_worth = sorted(steps, key=lambda step: step.action is Action.CREATE)
        changes = {
            one: self._change(one, drift.get(one.row) if one.row else None)
            for one in yielding(by_worth)
        }
        self.plan.changes += [changes[step] for step in steps]
        self.plan.drift += list(drift.values())[:_MOST_WITH_VALUES]
        self.plan.warnings += proposal.context.secrets.mask(proposal.warnings)

    def add_step(self, step: Step) -> None:
        self.plan.changes.append(self._change(step, None))

    def add_change(self, change: Change) -> None:
        self.plan.changes.append(change)
        self._with_values += 1

    def stored_form(self) -> dict[str, Any]:
        """Plain data for `plan_from_history` to read."""
        plan, notes = self.plan, []
        if count := len(plan.changes) - self._with_values:
            notes.append(
                f"the plan is large, so the values of {count} of its changes were not kept"
            )
        return {
            "changes": [_change_form(change) for change in yielding(plan.changes)],
            "outputs": [vars(one) | {"action": one.action.value} for one in plan.outputs],
            "drift": [vars(one) for one in plan.drift],
            "warnings": plan.warnings + notes,
        }

    def _change(self, step: Step, drift: Drift | None) -> Change:
        if self._with_values < _MOST_WITH_VALUES and self._bytes < _MOST_BYTES:
            change = change_of(step, drift)
            self._bytes += len(json.dumps(_change_form(change), default=str))
            if self._bytes < _MOST_BYTES:
                self._with_values += 1
                return change
        notes = step.notes and step.node.context.secrets.mask(step.notes)
        reasons = (*notes, *(f"{name} changes" for name in sorted(step.changed)))
        return Change(
            step.node.path, step.type, step.shown_action, step.impact, reasons, step.detail
        )


def plan_from_history(stack_name: str, stored: dict[str, Any]) -> Plan:
    """Rebuild a `Plan` from what `HistoryPlan.stored_form` returned."""
    plan = Plan(stack_name, warnings=stored["warnings"])
    for one in map(_typed, stored["changes"]):
        one["impact"], one["detail"] = (
            Impact[one["impact"]],
            one.get("detail") and Detail(one["detail"]),
        )
        plan.changes.append(Change(**one))
    plan.outputs = [OutputChange(**_typed(one)) for one in stored["outputs"]]
    for one in stored["drift"]:
        sides = {name: tuple(pair) for name, pair in one["properties"].items()}
        plan.drift.append(Drift(**one | {"properties": sides}))
    return plan


def _change_form(change: Change) -> dict[str, Any]:
    form = vars(change) | {"action": change.action.value, "impact": change.impact.name}
    form["detail"] = change.detail and change.detail.value
    return {name: value for name, value in form.items() if value not in (None, ())}


def _typed(form: dict[str, Any]) -> dict[str, Any]:
    tuples = {name: tuple(form.get(name, ())) for name in ("reasons", "after_unknown")}
    return form | tuples | {"action": Action(form["action"])}
