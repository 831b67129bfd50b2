"""Formats a plan as text for a reviewer."""

from heatlite.engine import Plan
from heatlite.plugin import Impact

#: By the verb of a change.
_SIGNS = {
    "create": "+",
    "take over": "<",
    "move": ">",
    "update": "~",
    "restore": "~",
    "may-replace": "?",
    "replace": "!",
    "retain": "=",
    "delete": "-",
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
        verb = change.verb
        lines.append(
            f"{_SIGNS[verb]} {verb} {change.path} ({change.type}){_IMPACTS[change.impact]}"
        )
        lines += [f"    {reason}" for reason in change.reasons]
    if plan.outputs:
        lines.append("Outputs:")
    for output in plan.outputs:
        first, *rest = output.reasons or [output.name]
        lines += [f"  {_SIGNS[output.action.value]} {first}", *(f"    {line}" for line in rest)]
    return [*lines, f"Plan for {plan.stack_name}: {plan.summary}."]


def warning_lines(warning: str) -> list[str]:
    """Return the lines of a warning. One that offers moves has several."""
    return f"warning: {warning}".split("\n")
