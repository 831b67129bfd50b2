"""Finds drift: cloud objects that were changed or deleted outside heatlite.

`refresh` asks each resource's plugin to compare its object with the stored properties. `heatlite
drift` shows the result, and a plan uses it to warn or to repair.
"""

import contextlib
import functools
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from heatlite.cloud.errors import NotFound
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.evaluate.stored import stored_nodes
from heatlite.engine.plan.step import Action, Step
from heatlite.engine.state.log import log_bug
from heatlite.errors import HeatliteError, first_few
from heatlite.plugin.drift import Difference
from heatlite.plugin.failure import describe
from heatlite.plugin.registry import Registry
from heatlite.plugin.resource import Resource
from heatlite.scheduler import PollingTaskGroup, TaskRunner
from heatlite.store.records import Row
from heatlite.template.diff import shown
from heatlite.template.faults import InvalidValue
from heatlite.template.secrets import masked

_EFFECTS = {
    Action.MAY_REPLACE: "may replace it",
    Action.REPLACE: "replaces it",
    Action.DELETE: "removes it from the stack",
}


@dataclass(frozen=True)
class Drift:
    """How one object differs from its resource. All text is masked."""

    path: str
    type: str
    physical_id: str | None
    deleted: bool = False
    #: The expected and the actual value of each property, or of a state such as "status".
    properties: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: By the same names: what others added and a repair would remove, and why none is possible.
    additions: dict[str, list[str]] = field(default_factory=dict)
    obstacles: dict[str, str] = field(default_factory=dict)
    #: What a plan does to the resource even without a repair, such as "replaces it".
    planned: str | None = None

    def __str__(self) -> str:
        differences = (
            f"{name} is {now}, not {wanted}" for name, (wanted, now) in self.properties.items()
        )
        return "it was deleted from the cloud" if self.deleted else "; ".join(differences)


@dataclass
class Refresh:
    """The result of reading a stack's objects from the cloud."""

    drift: dict[Row, Drift] = field(default_factory=dict)
    #: The paths of the resources that could not be read, by the cause.
    failures: dict[str, list[str]] = field(default_factory=dict)

    def errors(self) -> list[str]:
        failures = self.failures.items()
        return [f"cannot read {first_few(paths, 1)} for drift: {why}" for why, paths in failures]

    def require_complete(self, remedy: str = "") -> list[Drift]:
        """Return all the drift, or raise with `remedy` if any resource could not be read."""
        if self.failures:
            raise HeatliteError("\n".join([*self.errors(), remedy]).strip())
        return list(self.drift.values())

    def note_steps(self, steps: Iterable[Step]) -> None:
        """Note in each drift what a step does to it, since the plan then does not leave it as it is."""
        for step in steps if self.drift else ():
            if step.row is not None and (drift := self.drift.get(step.row)):
                self.drift[step.row] = replace(drift, planned=_effect(step, drift))

    def obstacles(self) -> list[str]:
        return [
            f"{drift.path}: {name} cannot be repaired: {why}"
            for drift in self.drift.values()
            for name, why in drift.obstacles.items()
        ]


def _effect(step: Step, drift: Drift) -> str | None:
    if names := step.action is Action.UPDATE and sorted(step.changed & drift.properties.keys()):
        return f"{'sets' if step.is_certain else 'may set'} {', '.join(names)}"
    return _EFFECTS.get(step.action)


def drift_of(node: Node) -> Drift | None:
    """Read one resource's object from the cloud, and return how it has drifted, or None."""
    row, resource, secrets = node.row, node.resource, node.context.secrets
    if row.released:
        # The resource gave up something, such as a port, to its replacement, and that is no drift.
        # The next apply deletes it, or has it take that back.
        return None
    try:
        reported = {} if row.external else resource.drift()
    except NotFound:
        return Drift(node.path, row.type, row.physical_id, deleted=True)
    if not reported:
        return None
    values, marks = node.marked_properties()

    def safe(name: str, value: Any) -> Any:
        # A name with a dot stands for one key of a map.
        top_name, _, key = name.partition(".") if name not in values else (name, "", "")
        # What has taken the place of a secret is likely to be one too.
        side = masked({top_name: {key: value} if key else value}, marks)
        value = masked(side, secrets.completed(side, secrets.marks(side), marks))[top_name]
        return value.get(key, value) if key and isinstance(value, dict) else value

    drift = Drift(node.path, row.type, row.physical_id)
    for name, value in sorted(reported.items()):
        one = value if isinstance(value, Difference) else Difference(value)
        expected = values.get(name) if one.expected is None else one.expected
        actual = safe(name, one.actual)
        drift.properties[name] = shown(safe(name, expected)), shown(actual)
        if one.obstacle:
            drift.obstacles[name] = secrets.mask(one.obstacle)
        elif one.additions:
            added = list(one.additions)
            if isinstance(actual, list) and actual != one.actual:
                visible = json.dumps(actual)
                added = [it if it in visible else _secret_entry(it, expected) for it in added]
            drift.additions[name] = secrets.mask(added)
    return drift


def _secret_entry(addition: str, secret: Any) -> str:
    """Return a label for a secret entry that someone added to an object.

    Consent is given for each addition, so the label tells it from others without revealing it.
    """
    digest = hashlib.sha256(repr((secret, addition)).encode()).hexdigest()
    return f"a secret entry ({digest[:4]})"


def _can_drift(registry: Registry, plugin: str) -> bool:
    # A plugin that is no longer installed is reported as a failure to read.
    with contextlib.suppress(InvalidValue):
        return registry.plugin(plugin).drift is not Resource.drift
    return True


def refresh(context: EvaluationContext) -> Refresh:
    """Read every resource's object and collect the drift.

    All are read at once, so that the objects of one kind share one list call.
    """
    rows = {row for row in context.tree.all_rows() if row.created and row.action != "DELETE"}
    plugins = {name for name in {row.plugin for row in rows} if _can_drift(context.registry, name)}
    nodes = stored_nodes(Scope(context, context.tree.root), current=True) if plugins else ()
    built = [node for node in nodes if node.row in rows and node.row.plugin in plugins]
    found: dict[Node, Drift | str | None] = {}

    def compare(node: Node) -> None:
        try:
            found[node] = drift_of(node)
        except Exception as error:
            log_bug(f"looking for drift in {node.path} failed", error, context.secrets)
            found[node] = context.secrets.mask(describe(error))

    with context.reading_once():
        TaskRunner(PollingTaskGroup(functools.partial(compare, node) for node in built))()
    result = Refresh()
    for node in built:
        if isinstance(one := found[node], str):
            result.failures.setdefault(one, []).append(node.path)
        elif one:
            result.drift[node.row] = one
    return result
