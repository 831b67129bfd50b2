"""Saved plans (`plan --out`), which are reviewed and later carried out exactly or not at all.

The file holds the request, and the facts that the plan relied on, such as the stack's version and
the cloud's ids. Both are encrypted with the store's key.
"""

import base64
import dataclasses
import json
import uuid
from typing import TYPE_CHECKING, Any

from heatlite.engine.plan.describe import Plan
from heatlite.engine.plan.json_form import plan_as_json
from heatlite.engine.plan.proposal import Proposal
from heatlite.engine.plan.request import Request
from heatlite.engine.plan.shared_outputs import values_read
from heatlite.engine.plan.step import Action, flattened
from heatlite.errors import Refused
from heatlite.store.operation import Harm, Takeover, Transfer
from heatlite.store.records import Stack
from heatlite.template.definition import Definition

if TYPE_CHECKING:
    from heatlite.store.store import Store

_FORMAT = 2
_AGAIN = "nothing was changed: make a new plan"
_DIFFERENCES_NAMED = 5


def saved_form(proposal: Proposal, request: Request) -> dict[str, Any]:
    """Return the request and the facts that its plan relied on, as plain data with secrets in clear."""
    facts: dict[str, Any] = {"id": uuid.uuid4().hex, "stack": _version(proposal.context.tree.root)}
    facts |= {"cloud": _cloud(proposal), "work": [_changes(proposal), _losses(proposal)]}
    return dataclasses.asdict(dataclasses.replace(request, reviewed=facts))


def request_of(saved: dict[str, Any]) -> Request:
    """The request that does exactly what a plan said, from its `saved_form`."""
    files = saved["definition"]
    definition = Definition(**files | {"environments": tuple(files["environments"])})
    moves = {path: _move(one) for path, one in saved["moves"].items()}
    # Plans from before `refresh` existed always looked for drift.
    saved = {"refresh": True} | saved
    return dataclasses.replace(Request(**saved), definition=definition, moves=moves, restart=None)


def to_file(store: "Store", plan: Plan, form: dict[str, Any]) -> dict[str, Any]:
    """The content of a plan's file: readable JSON, with the encrypted `saved_form` beside it."""
    shown = json.loads(json.dumps({"heatlite_plan": _FORMAT, **plan_as_json(plan)}, default=str))
    # What people read is sealed too, so that it cannot be made to say something else.
    sealed = store.seal({"shown": shown, "request": form, "project": store.project})
    return dict(shown, sealed=base64.b64encode(sealed).decode())


def from_file(store: "Store", content: Any, file: str, stack_name: str) -> Request:
    """A saved plan's request. Refuses a file that is damaged, edited or for another stack."""
    try:
        is_newer = content["heatlite_plan"] > _FORMAT
        sealed = b"" if is_newer else base64.b64decode(content["sealed"], validate=True)
    except (KeyError, TypeError, ValueError):
        raise Refused(f"{file} is damaged, or was not written by `plan --out`") from None
    if is_newer:
        raise Refused(f"{file} was written by a newer heatlite: upgrade, or make a new plan")
    opened = store.unseal(sealed)
    if opened is None:
        raise Refused(f"{file} is damaged, or was made with another store or key: make a new plan")
    shown = {key: value for key, value in content.items() if key != "sealed"}
    if not isinstance(opened, dict) or opened.get("shown") != shown:
        raise Refused(f"{file} has been edited: make a new plan")
    if opened.get("project", "") != store.project:
        raise Refused(f"{file} is a plan for another project's stack")
    if shown["stack_name"] != stack_name:
        raise Refused(f"{file} is a plan for stack {shown['stack_name']!r}, not {stack_name!r}")
    return request_of(opened["request"])


def check_stack(root: Stack, reviewed: dict[str, Any]) -> None:
    """Raise `Refused` if any other operation has run on the stack since the plan was saved."""
    if root.operation.plan_id != reviewed["id"] and _version(root) != reviewed["stack"]:
        raise Refused(f"stack {root.name!r} has changed since the plan was made; {_AGAIN}")


def check_plan(proposal: Proposal, reviewed: dict[str, Any]) -> None:
    """Raise `Refused` unless the new proposal does what the saved plan said.

    A saved plan that was begun may be continued, as long as it destroys nothing more.
    """
    record = proposal.context.operation
    if record.plan_id == reviewed["id"]:
        is_same = not proposal.needing_consent() - proposal.questions
    else:
        before, now = reviewed["cloud"], _cloud(proposal)
        if proposal.context.tree.root.cloud is not None:
            # The release that made the plan may have looked up fewer names.
            before = proposal.context.cloud.found_ids() | before
        if changed := sorted(one for one in before | now if before.get(one) != now.get(one)):
            what = ", ".join(changed[:_DIFFERENCES_NAMED])
            raise Refused(f"the cloud has changed since the plan was made ({what}); {_AGAIN}")
        listed, losses = reviewed["work"]
        said, due = ({tuple(one[:3]) for one in side} for side in (listed, _changes(proposal)))
        # What a plan could not be sure of may have become known, or have turned out to stay.
        unsure = {one[:2] for one in said if one[2] == Action.MAY_REPLACE.value}
        differing = {one for one in said ^ due if one in due or one[2] != Action.UPDATE.value}
        is_same = all(one[:2] in unsure for one in differing) and {*_losses(proposal)} <= {*losses}
        is_same &= not proposal.rollback_harm
    if not is_same:
        raise Refused(f"this would no longer do what the plan says; {_AGAIN}")
    record.plan_id = reviewed["id"]


def _move(saved: Any) -> str | Takeover | Transfer:
    if isinstance(saved, str):
        return saved
    return Transfer(**saved) if "stack" in saved else Takeover(**saved)


def _version(root: Stack) -> list[Any] | None:
    """Return a value that changes with every operation on the stack, or None for a new stack."""
    return [root.id, root.epoch] if root.epoch else None


def _changes(proposal: Proposal) -> list[list[str]]:
    steps = (step for step in proposal.steps if step.is_shown)
    return [[".".join(step.node.address), step.type, step.shown_action.value] for step in steps]


def _losses(proposal: Proposal) -> list[str]:
    harmed = proposal.gate.harmed(flattened(proposal.steps))
    return sorted(row.id for row, harm in harmed.items() if harm >= Harm.ERASE)


def _cloud(proposal: Proposal) -> dict[str, Any]:
    """Return the outside facts that a plan relies on: drift, other stacks' outputs, and names' ids."""
    context = proposal.context
    found = proposal.found.require_complete(
        "A plan that is saved with --no-refresh does not read the cloud."
    )
    facts: dict[str, Any] = {one.path: str(one) for one in found}
    facts |= values_read(context.tree)
    for row, (source, origin, _) in context.tree.transferred.items():
        facts[f"{origin} of stack {source.root.name!r}"] = [row.id, row.updated_at]
    for step in (step for step in proposal.steps if step.additions):
        facts[f"what was added to {step.node.path}"] = step.additions
    if (place := context.tree.root.cloud) is not None:
        facts |= {"the project": place["project_id"], "the region": place["region"]}
        facts |= context.cloud.found_ids()
    return facts
