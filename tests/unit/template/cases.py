"""Runs a case that was recorded from Heat along the path that `apply` takes."""

import json

from heatlite.errors import Refused
from heatlite.testing import Lab


def outcome(case):
    """The outputs as JSON text and the names of those that failed; or None, and why."""
    with Lab(project_id="test-project") as lab:
        inputs = {key: case.get(key) for key in ("files", "environment", "parameters")}
        try:
            stack = lab.apply(case["template"], **inputs)
        except Refused as refusal:
            return None, str(refusal)
    if stack.record.state != "CREATE_COMPLETE":
        return None, stack.record.reason
    outputs = stack.record.outputs
    values = {name: one["value"] for name, one in outputs.items() if one["error"] is None}
    return canonical(values), sorted(outputs.keys() - values.keys())


def canonical(value):
    """As text, in which 1, 1.0 and true differ and the order of keys does not count."""
    return json.dumps(value, sort_keys=True)


def mismatch(case):
    """How heatlite's answer differs from Heat's; None if it does not."""
    actual = outcome(case)
    if "error" in case:
        return actual[0] and f"Heat refuses it, but it gave {actual}"
    expected = canonical(case["outputs"]), sorted(case.get("output_errors", ()))
    return None if actual == expected else f"Heat gives {expected}, but it gave {actual}"
