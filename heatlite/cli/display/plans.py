"""Formats a plan as text for a reviewer."""

import collections

from heatlite.engine import Action, Change, Detail, Plan
from heatlite.plugin import Impact

#: By the verb of a change: its sign, and its words in the totals.
_VERBS = {
    "create": ("+", "to create"),
    "take over": ("<", "to take over"),
    "move": (">", "to move"),
    "update": ("~", "to update"),
    "restore": ("~", "to restore"),
    "may-replace": ("?", "may be replaced"),
    "replace": ("!", "to replace"),
    "retain": ("=", "to leave in the cloud"),
    "delete": ("-", "to delete"),
}
_SPECIAL_VERBS = {
    (Action.CREATE, Detail.TAKE_OVER): "take over",
    (Action.UPDATE, Detail.MOVE): "move",
    (Action.UPDATE, Detail.RESTORE): "restore",
    (Action.DELETE, Detail.RETAIN): "retain",
}
_IMPACTS = {
    Impact.NONE: "",
    Impact.INTERRUPTS: ": interrupts service",
    Impact.ERASES: ": ERASES DATA",
}


def as_lines(plan: Plan) -> list[str]:
    """Return a plan as text: each change with its reasons, the outputs, and then the totals."""
    lines = []
    for change in plan.changes:
        verb = _verb(change)
        lines.append(
            f"{_VERBS[verb][0]} {verb} {change.path} ({change.type}){_IMPACTS[change.impact]}"
        )
        lines += [f"    {reason}" for reason in change.reasons]
    if plan.outputs:
        lines.append("Outputs:")
    for output in plan.outputs:
        first, *rest = output.reasons or [output.name]
        lines += [f"  {_VERBS[output.action.value][0]} {first}", *(f"    {line}" for line in rest)]
    return [*lines, f"Plan for {plan.stack_name}: {_totals(plan)}."]


def warning_lines(warning: str) -> list[str]:
    """Return the lines of a warning. One that offers moves has several."""
    return f"warning: {warning}".split("\n")


def _verb(change: Change) -> str:
    special = change.detail and _SPECIAL_VERBS.get((change.action, change.detail))
    return special or str(change.action.value)


def _totals(plan: Plan) -> str:
    verbs = collections.Counter(map(_verb, plan.changes))
    totals = [f"{verbs[verb]} {words}" for verb, (_, words) in _VERBS.items() if verbs[verb]]
    if count := len(plan.outputs):
        totals.append(f"{count} output{'s' * (count != 1)} to change")
    impacts = collections.Counter(change.impact for change in plan.changes)
    costs = [
        f"{count} {verb}{'s' * (count == 1)} {what}"
        for impact, verb, what in (
            (Impact.ERASES, "erase", "data"),
            (Impact.INTERRUPTS, "interrupt", "service"),
        )
        if (count := impacts[impact])
    ]
    return "; ".join(filter(None, [", ".join(totals) or "no changes", ", ".join(costs)]))
