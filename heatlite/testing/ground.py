"""Builds the supporting resources of a lifecycle test, such as the network for a port under test.

These are the test's "ground". They are built once, in a stack of their own, so that the test's many
crashes and restarts do not repeat them.
"""

from collections.abc import Callable, Mapping
from typing import Any

from heatlite.testing.lab import Lab

GROUND = "ground"


def build_ground(lab: Lab, resources: Mapping[str, Any] | None, users: Any, files: Any) -> Any:
    """Build `resources`, and return `users` with a value in place of each reference to them."""
    if not resources:
        return users
    calls: list[Any] = []
    _replaced(users, resources, calls.append)
    outputs = {str(number): {"value": call} for number, call in enumerate(calls)}
    stack = lab.apply({"resources": resources, "outputs": outputs}, name=GROUND, files=files)
    if stack.failed or stack.output_errors:
        raise AssertionError(f"the ground failed: {stack.output_errors or stack.record.reason}")
    return _replaced(users, resources, lambda call: stack.outputs[str(calls.index(call))])


def _replaced(value: Any, names: Mapping[str, Any], resolve: Callable[[Any], Any]) -> Any:
    if isinstance(value, list):
        return [_replaced(item, names, resolve) for item in value]
    if not isinstance(value, dict):
        return value
    if (value.get("get_resource") or value.get("get_attr", [None])[0]) in names:
        return resolve(value)
    return {key: _replaced(item, names, resolve) for key, item in value.items()}
