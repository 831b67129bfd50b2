"""Watches and retires Heat's record of an imported stack, so that nobody overlooks a second owner.

The imported root lists the roots that Heat holds of it: itself, and each `OS::Heat::Stack` in it.
"""

import contextlib
from typing import Any

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.errors import CloudError, NotFound
from heatlite.cloud.heat import HeatStack
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.migrate import agents
from heatlite.engine.plan.proposal import Proposal
from heatlite.engine.state.tree import Tree
from heatlite.errors import HeatliteError, Refused
from heatlite.scheduler import TaskRunner, now, sleep
from heatlite.store.records import Stack

_ABANDON_PATIENCE, _ABANDON_POLL = 600.0, 1.0
_BY_HAND = "as the manual's page 'Moving from Heat' says"


def record_of(source: HeatStack) -> dict[str, Any]:
    """Return what to store about one of Heat's roots."""
    where = {"url": source.rest.base_url, "name": source.name, "id": source.id}
    return where | {"updated_time": source.show().get("updated_time")}


def reminder(root: Stack) -> str:
    names = ", ".join(repr(record["name"]) for record in root.heat_records)
    project = f" --project {root.project}` or `--retire --remote" if root.project else ""
    return (
        f"Heat still has its record of {names}, and a delete there would delete the objects: "
        f"retire it with `heatlite import {root.name} --retire{project}`, or {_BY_HAND}"
    )


def check(cloud: Cloud, proposal: Proposal) -> None:
    """Warn while Heat holds the stack, and refuse an update once Heat has changed it too.

    Records that Heat no longer holds are dropped from the proposal's root.
    """
    root, is_changed = proposal.context.tree.root, False
    for record in list(root.heat_records):
        stack = _stack(cloud, record)
        try:
            shown = stack.show_if_held()
            if shown and root.project and stack.is_in_heatlite():
                # That is this very stack, and Heat is out of everybody's reach there.
                shown = None
        except CloudError as error:
            proposal.warnings.append(f"cannot tell if Heat still holds {record['name']!r}: {error}")
            # Otherwise a Heat that has been shut down would be asked for ever.
            if error.status is None:
                root.heat_records.remove(record)
            continue
        if shown is None:
            root.heat_records.remove(record)
        else:
            is_changed |= shown.get("updated_time") != record["updated_time"]
    if root.heat_records:
        proposal.warnings.append(reminder(root))
    if is_changed and proposal.root is not None:
        cause = "Heat has changed this stack since the import, so heatlite's copy may be outdated"
        remedy = f"abandon it here and import it again; or keep this copy. {reminder(root)}"
        proposal.refusal = Refused(f"{cause}: {remedy}")


def retire(services: EngineServices, tree: Tree) -> None:
    """Have Heat abandon the stack, which leaves its objects alone. This may be repeated."""
    cloud, root = services.cloud, tree.root
    services.connect(tree)
    # Even an abandon has Heat delete the Keystone project to which its agents log in.
    if root.project and (paths := agents.on_heats_login(services.store, tree)):
        raise Refused(
            f"retiring would cut off the agent of {', '.join(paths)}, which still has Heat's login: "
            "let the catalog name the service, and try again once the agent has polled it; or replace "
            "the server"
        )
    for record in reversed(root.heat_records):
        if (stack := _stack(cloud, record)).is_in_heatlite():
            raise Refused(
                f"heatlite answers at {record['url']} by now: retire Heat's record {_BY_HAND}"
            )
        if stack.show_if_held() is not None:
            _abandon(stack)


def _abandon(stack: HeatStack) -> None:
    """Heat keeps the children of an abandoned stack, and then lists them nowhere. So they go first."""
    for name in stack.resources():
        with contextlib.suppress(NotFound):
            if (child := stack.nested(name)) and child.show_if_held() is not None:
                _abandon(child)
    try:
        stack.abandon()
    except CloudError as error:
        if error.status not in (400, 403):
            raise
        cause = f"Heat refuses to abandon {stack.name!r} ({error})"
        raise HeatliteError(f"{cause}: retire its record {_BY_HAND}") from None
    deadline = now() + _ABANDON_PATIENCE
    while (shown := stack.show_if_held()) is not None:
        if shown["stack_status"] == "DELETE_FAILED" or now() > deadline:
            raise HeatliteError(f"Heat has not abandoned {stack.name!r}: {shown['stack_status']}")
        TaskRunner(sleep, _ABANDON_POLL)()


def _stack(cloud: Cloud, record: dict[str, Any]) -> HeatStack:
    return HeatStack.at(cloud, record["url"], record["name"], record["id"])
