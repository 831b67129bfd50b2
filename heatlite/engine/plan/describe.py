"""Turns the planner's steps into a `Plan`: plain data for people and programs, with secrets masked."""

import collections
import contextlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from heatlite.engine.evaluate.outputs import Outputs
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.plan.drift import Drift, drift_of
from heatlite.engine.plan.proposal import Proposal
from heatlite.engine.plan.step import Action, Detail, Step
from heatlite.errors import HeatliteError
from heatlite.plugin.resource import Impact
from heatlite.scheduler.sharing import yielding
from heatlite.template.diff import differences, shown, split_unknown
from heatlite.template.faults import InvalidValue
from heatlite.template.secrets import Marks, Secrets, masked
from heatlite.template.values import is_known, same

_Values = tuple[dict[str, Any], Marks]
#: By the verb of a change, its words in a plan's summary.
_TOTALS = {
    "create": "to create",
    "take over": "to take over",
    "move": "to move",
    "update": "to update",
    "restore": "to restore",
    "may-replace": "may be replaced",
    "replace": "to replace",
    "retain": "to leave in the cloud",
    "delete": "to delete",
}
_SPECIAL_VERBS = {
    (Action.CREATE, Detail.TAKE_OVER): "take over",
    (Action.UPDATE, Detail.MOVE): "move",
    (Action.UPDATE, Detail.RESTORE): "restore",
    (Action.DELETE, Detail.RETAIN): "retain",
}


@dataclass(frozen=True)
class Change:
    """What happens to one resource. `reasons` are the lines to show under it."""

    path: str
    type: str
    action: Action
    impact: Impact = Impact.NONE
    reasons: tuple[str, ...] = ()
    detail: Detail | None = None
    #: All its properties. In `after`, those at the paths `after_unknown` are null.
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    after_unknown: tuple[str, ...] = ()

    @property
    def verb(self) -> str:
        """The action as users see it, such as "move" or "retain" where the detail says so."""
        special = self.detail and _SPECIAL_VERBS.get((self.action, self.detail))
        return special or str(self.action.value)


@dataclass(frozen=True)
class OutputChange:
    """A change to one of the stack's outputs. `reasons` are the lines to show under it."""

    name: str
    action: Action
    reasons: tuple[str, ...]
    before: Any
    after: Any
    after_unknown: tuple[str, ...]


@dataclass
class Plan:
    """What an operation would do to a stack, as users are shown it. It holds no secrets."""

    stack_name: str
    changes: list[Change] = field(default_factory=list)
    outputs: list[OutputChange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    #: The moves that would keep what looks renamed: the old path by the new.
    suggested_moves: dict[str, str] = field(default_factory=dict)
    #: Where the value of each of the root's parameters came from.
    parameter_origins: dict[str, str] = field(default_factory=dict)
    #: Why the plan must not be carried out even with consent, or None.
    refusal: str | None = None
    #: When consent is asked: a key for each loss, valid only for this state of the stack.
    consent_keys: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        """One line with the plan's totals, and how many changes erase data or interrupt service."""
        verbs = collections.Counter(change.verb for change in self.changes)
        totals = [f"{verbs[verb]} {words}" for verb, words in _TOTALS.items() if verbs[verb]]
        if count := len(self.outputs):
            totals.append(f"{count} output{'s' * (count != 1)} to change")
        impacts = collections.Counter(change.impact for change in self.changes)
        costs = [
            f"{count} {verb}{'s' * (count == 1)} {what}"
            for impact, verb, what in (
                (Impact.ERASES, "erase", "data"),
                (Impact.INTERRUPTS, "interrupt", "service"),
            )
            if (count := impacts[impact])
        ]
        return "; ".join(filter(None, [", ".join(totals) or "no changes", ", ".join(costs)]))


def describe(proposal: Proposal) -> Plan:
    """Return the plan that users are shown for a proposal: its changes, outputs, drift and warnings."""
    context, root = proposal.context, proposal.root
    drift, steps = proposal.found.drift, [step for step in proposal.steps if step.is_shown]
    changes = [
        change_of(step, drift.get(step.row) if step.row else None, reads_cloud=True)
        for step in yielding(steps)
    ]
    plan = Plan(context.tree.root.name, changes, drift=list(drift.values()))
    plan.warnings, plan.refusal = warnings_of(proposal), refusal_of(proposal)
    if root is not None:
        plan.outputs = _output_changes(root, bool(plan.changes), plan.warnings)
        plan.parameter_origins = dict(root.bound.origins)
        plan.suggested_moves = proposal.suggested_moves
    return plan


def refusal_of(proposal: Proposal) -> str | None:
    return proposal.context.secrets.mask(str(proposal.refusal)) if proposal.refusal else None


def warnings_of(proposal: Proposal) -> list[str]:
    warnings: list[str] = proposal.context.secrets.mask(proposal.warnings)
    if moves := proposal.suggested_moves:
        head = "if these were only renamed or moved, keep them by giving these lines with --moves FILE:"
        lines = (f"  {_as_yaml(to)}: {_as_yaml(origin)}" for to, origin in moves.items())
        warnings.append("\n".join([head, *lines]))
    return warnings


def _as_yaml(path: str) -> str:
    is_plain = re.fullmatch(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z_][\w.-]*", path)
    if is_plain or not path.isprintable():
        return path if is_plain else json.dumps(path)
    return "'{}'".format(path.replace("'", "''"))


def _values(node: Node | None, later: Marks | None = None) -> _Values | None:
    """The node's properties, and where they hold secrets. None if they cannot be read."""
    with contextlib.suppress(InvalidValue, HeatliteError):
        if node is not None and not node.row.unopened:
            return node.marked_properties(later)
    return None


def change_of(step: Step, drift: Drift | None, reads_cloud: bool = False) -> Change:
    """Describe a step. With `reads_cloud`, an object that is taken over is compared too."""
    node, secrets = step.node, step.node.context.secrets
    after = _values(step.new)
    before = _values(step.old, after[1] if after else None)
    reasons = [secrets.mask(note) for note in step.notes]
    if step.detail is Detail.TAKE_OVER:
        reasons.append(secrets.mask(f"uses the existing object {node.row.physical_id}"))
        reasons += _taken_over(node) if reads_cloud else []
    is_alike = step.row and step.row.plugin == node.row.plugin and step.action is not Action.KEEP
    if before and after and is_alike and node.desired and node.desired.external_id is None:
        reasons += _differences(step, before, after, drift)
    for name, added in step.additions.items():
        reasons += [f"{name}: REMOVES {one}, which heatlite did not add" for one in added]
    for inner in step.inner:
        reasons += [f"may delete {inner.node.path} ({inner.node.row.type})"] if inner.harm else []
    known, unknown = split_unknown(masked(*after)) if after else (None, [])
    return Change(
        node.path,
        step.type,
        step.shown_action,
        step.impact,
        tuple(reasons),
        step.detail,
        masked(*before) if before else None,
        known,
        tuple(unknown),
    )


def _differences(step: Step, before: _Values, after: _Values, drift: Drift | None) -> list[str]:
    """Return the lines that show how the resource's properties and metadata change."""
    assert step.row and step.node.desired
    (old, old_marks), (new, new_marks), marks = before, after, step.node.context.secrets.marks
    lines = differences(old, new, old_marks, new_marks)
    for name in sorted(step.changed):
        if same(old.get(name), new.get(name)):
            sides = drift.properties.get(name) if drift else None
            value = sides[0] if sides else shown(masked(*after).get(name))
            lines.append(f"{name}: put back to {value}")
    old, new = {"metadata": step.row.metadata}, {"metadata": step.node.desired.metadata}
    for line in differences(old, new, marks(old), marks(new)):
        lines.append(line if line[0] == " " else f"its {line}")
    if step.causes != step.changed:
        lines.append(f"the replacement is for {', '.join(sorted(step.causes))}")
    return lines


def _taken_over(node: Node) -> list[str]:
    """Return lines that say how an object that is taken over differs from the template."""
    lines = []
    # Some types can compare only what they have adopted.
    with contextlib.suppress(Exception):
        if node.desired and node.desired.external_id is None and (drift := drift_of(node)):
            lines += ["the cloud has no such object"] if drift.deleted else []
            for name, (wanted, actual) in drift.properties.items():
                lines.append(f"{name} is {actual} in the cloud, and {wanted} in the template")
    return lines


def _output_changes(root: Scope, has_changes: bool, warnings: list[str]) -> list[OutputChange]:
    """Return the planned changes to the outputs, and add a warning for each that will begin to fail."""
    stored, bound, changes = root.record.outputs, root.bound, []
    for name in stored | bound.outputs:
        old, new = {name: stored.get(name, {}).get("value")}, dict[str, Any]({name: None})
        try:
            new[name] = bound.output(name, root) if name in bound.outputs else None
        except (HeatliteError, InvalidValue) as error:
            cause = root.context.secrets.mask(str(error))
            is_told = any(cause in warning for warning in warnings)
            if not (is_told or stored.get(name, {}).get("error")):
                warnings.append(f"the output {name!r} will fail: {cause}")
        action = Action.UPDATE if name in stored else Action.CREATE
        action = action if name in bound.outputs else Action.DELETE
        if action is Action.UPDATE and (same(old, new) or not (has_changes or is_known(new))):
            continue
        written = {name: bound.outputs[name].value} if name in bound.outputs else {}
        after = new, bound.marks(written, new)
        changes.append(_output_change(action, stored.get(name, {}), after, root.context.secrets))
    return changes


def stored_output_changes(before: Outputs, after: Outputs, secrets: Secrets) -> list[OutputChange]:
    """How the stored outputs differ after an operation."""
    changes = []
    for name in before | after:
        old, new = before.get(name, {}), after.get(name, {})
        action = Action.UPDATE if old and new else Action.CREATE if new else Action.DELETE
        if action is not Action.UPDATE or not same(old["value"], new["value"]):
            values = {name: new.get("value")}
            marks = secrets.completed(values, new.get("marks"))
            changes.append(_output_change(action, old, (values, marks), secrets))
    return changes


def _output_change(
    action: Action, stored: dict[str, Any], after: _Values, secrets: Secrets
) -> OutputChange:
    new, later = after
    [name] = new
    old = {name: stored.get("value")}
    earlier = secrets.completed(old, stored.get("marks"), later)
    known, unknown = split_unknown(masked(new, later))
    lines, was = tuple(differences(old, new, earlier, later)), masked(old, earlier)[name]
    return OutputChange(name, action, lines, was, known[name], tuple(unknown))
