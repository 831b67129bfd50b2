"""Plans and drift as JSON for programs: what `-f json` prints, and what a saved plan shows."""

from collections.abc import Iterable
from typing import Any

from heatlite.engine.plan.describe import Plan
from heatlite.engine.plan.drift import Drift
from heatlite.engine.plan.step import Detail


def plan_as_json(plan: Plan) -> dict[str, Any]:
    """Return a plan as `plan -f json` prints it."""
    changes = [
        {
            "path": change.path,
            "type": change.type,
            "resource_type": change.type,
            "action": change.action.value,
            # In JSON a restore is an update that erases.
            "detail": change.detail.value
            if change.detail and change.detail is not Detail.RESTORE
            else None,
            "impact": change.impact.name.lower(),
            "reasons": list(change.reasons),
            "before": change.before,
            "after": change.after,
            "after_unknown": list(change.after_unknown),
        }
        for change in plan.changes
    ]
    outputs = [
        {
            "name": output.name,
            "action": output.action.value,
            "before": output.before,
            "after": output.after,
            "after_unknown": list(output.after_unknown),
        }
        for output in plan.outputs
    ]
    return {
        "stack_name": plan.stack_name,
        "changes": changes,
        "outputs": outputs,
        "drift": drift_as_json(plan.drift),
        "suggested_moves": plan.suggested_moves,
        "warnings": plan.warnings,
    }


def drift_as_json(found: Iterable[Drift]) -> list[dict[str, Any]]:
    """Return drift as `drift -f json` prints it."""
    return [
        {
            "path": one.path,
            "resource_type": one.type,
            "physical_resource_id": one.physical_id,
            "deleted": one.deleted,
            "properties": {
                name: {"expected": expected, "actual": actual}
                for name, (expected, actual) in one.properties.items()
            },
            "additions": one.additions,
            "obstacles": one.obstacles,
        }
        for one in found
    ]
