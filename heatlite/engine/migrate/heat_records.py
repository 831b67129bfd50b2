"""Tracks the record that Heat still has of a stack after heatlite has imported it.

Until that record is retired (abandoned in Heat), an update or delete in Heat would change the same
objects. So plans warn of it, and refuse an update if Heat has changed the stack.

The imported stack lists Heat's root stacks: itself, and each `OS::Heat::Stack` in it.
"""

import contextlib
import math
from typing import Any

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.errors import CloudError, NotFound
from heatlite.cloud.heat import HeatStack
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.migrate import agents
from heatlite.engine.plan.proposal import Proposal
from heatlite.engine.state.tree import Tree
from heatlite.errors import HeatliteError, Refused
from heatlite.scheduler import TaskRunner, now, sleep, wall_time
from heatlite.store.records import Stack, timestamp

_ABANDON_TIMEOUT, _ABANDON_POLL = 600.0, 1.0
#: A Heat that does not answer is left alone for an hour. After a week it counts as shut down.
_SILENT_PAUSE, _SILENT_LIMIT = 3600.0, 7 * 86400.0
_BY_HAND = "as the manual's page 'Coming from Heat' says"


def record_of(source: HeatStack) -> dict[str, Any]:
    """Return what to store about one of Heat's root stacks, to ask Heat about it later."""
    where = {"url": source.rest.base_url, "name": source.name, "id": source.id}
    return where | {"updated_time": source.show().get("updated_time"), "imported_at": wall_time()}


def is_watched(root: Stack) -> bool:
    """Return whether Heat still had its record of the stack when it was last asked."""
    return any("silent_since" not in record for record in root.heat_records)


def reminder(root: Stack) -> str:
    """Return the warning that Heat still has its record of the stack, with the command to retire it."""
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
        if 0 <= wall_time() - record.get("asked_at", -math.inf) < _SILENT_PAUSE:
            continue
        stack = _stack(cloud, record)
        try:
            shown = stack.show_if_held()
            if shown and root.project and stack.is_in_heatlite():
                # heatlite now answers at that URL, so this is our own stack and nobody can reach
                # Heat there.
                shown = None
        except CloudError as error:
            proposal.warnings.append(f"cannot tell if Heat still holds {record['name']!r}: {error}")
            if error.status is None:
                record["asked_at"] = wall_time()
                if wall_time() - record.setdefault("silent_since", wall_time()) > _SILENT_LIMIT:
                    root.heat_records.remove(record)
            continue
        record.pop("silent_since", None)
        if shown is None:
            root.heat_records.remove(record)
        else:
            is_changed |= shown.get("updated_time") != record["updated_time"]
    if is_watched(root):
        proposal.warnings.append(reminder(root))
    if is_changed and proposal.root is not None:
        cause = "Heat has changed this stack since the import, so heatlite's copy may be outdated"
        remedy = f"abandon it here and import it again; or keep this copy. {reminder(root)}"
        proposal.refusal = Refused(f"{cause}: {remedy}")


def retire(services: EngineServices, tree: Tree) -> list[str]:
    """Have Heat abandon the stack, which leaves its objects alone. This may be repeated.

    Returns the name and id of each object that Heat has made since the import, and that no stack
    manages from now on.
    """
    cloud, root = services.cloud, tree.root
    services.connect(tree)
    # Even an abandon has Heat delete the Keystone project to which its agents log in.
    if root.project and (paths := agents.agents_using_heat_login(services.store, tree)):
        raise Refused(
            f"retiring would cut off the agent of {', '.join(paths)}, which still has Heat's login: "
            "let the catalog name the service, and try again once the agent has polled it; or replace "
            "the server"
        )
    left = []
    for record in reversed(root.heat_records):
        if (stack := _stack(cloud, record)).is_in_heatlite():
            raise Refused(
                f"heatlite answers at {record['url']} by now: retire Heat's record {_BY_HAND}"
            )
        if stack.show_if_held() is not None:
            imported = timestamp(record.get("imported_at")) or ""
            left += [
                f"{one['resource_name']} ({object_id})"
                for one in _abandon(stack)
                if (one.get("creation_time") or "") >= imported
                if (object_id := one["physical_resource_id"])
                if not tree.with_physical_id(object_id)
            ]
    return left


def _abandon(stack: HeatStack) -> list[dict[str, Any]]:
    """Abandon a stack, and return Heat's records of its resources that hold no others.

    Heat keeps the children of an abandoned stack, and then lists them nowhere. So they go first.
    """
    leaves = []
    for name, resource in stack.resources().items():
        with contextlib.suppress(NotFound):
            if (child := stack.nested(name)) is None:
                leaves.append(resource)
            elif child.show_if_held() is not None:
                leaves += _abandon(child)
    try:
        stack.abandon()
    except CloudError as error:
        if error.status not in (400, 403):
            raise
        cause = f"Heat refuses to abandon {stack.name!r} ({error})"
        raise HeatliteError(f"{cause}: retire its record {_BY_HAND}") from None
    deadline = now() + _ABANDON_TIMEOUT
    while (shown := stack.show_if_held()) is not None:
        if shown["stack_status"] == "DELETE_FAILED" or now() > deadline:
            raise HeatliteError(f"Heat has not abandoned {stack.name!r}: {shown['stack_status']}")
        TaskRunner(sleep, _ABANDON_POLL)()
    return leaves


def _stack(cloud: Cloud, record: dict[str, Any]) -> HeatStack:
    return HeatStack.at(cloud, record["url"], record["name"], record["id"])
