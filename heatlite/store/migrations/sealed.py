"""Converts the encrypted ("sealed") fields of a stack that revision 0002 of the store wrote.

The key may be missing while migration 0003 upgrades the tables, so this part runs when a stack is
read, and its result is stored with the next write. It builds the stack's `OperationRecord`, which
holds what is needed to continue an unfinished operation, and updates the paths in snapshots.
"""

from collections.abc import Iterator
from typing import Any

from heatlite.store.migrations.versions.r0003_quoted_paths import quoted
from heatlite.store.operation import Approval, Harm, OperationRecord, Phase, Takeover
from heatlite.store.records import Row, Stack


def operation_from_order(values: dict[str, Any]) -> None:
    """Replace two fields of a stack of revision 0002 with its `operation`, so that its work can go on.

    `accepted` listed what the user had agreed to: the ids of rows that may be destroyed, and words
    such as "delete" or "plan ID". `order` described the request that a service had yet to finish.
    `values` holds the stack's decrypted fields, and is changed in place.
    """
    accepted, order = values.pop("accepted", []), values.pop("order", None)
    words = {word for word in accepted if " " in word or word in ("delete", "abandon", "rollback")}
    rows = [row_id for row_id in accepted if row_id not in words]
    record = values["operation"] = OperationRecord(
        # Without the key, this is made anew at each read, and two readings must be equal.
        id=values["id"],
        kind=next((word for word in ("abandon", "delete") if word in words), "apply"),
        action=values["action"],
        ended=order is None and values["status"] != "IN_PROGRESS",
        target=values.get("target"),
        subject=next((word[8:] for word in words if word.startswith("restore ")), None),
        plan_id=next((word[5:] for word in words if word.startswith("plan ")), None),
        approves_all="delete" in words or order is not None,
        approved={row_id: Approval("", Harm.REMOVE) for row_id in rows},
        # Consent was refused for a protected row, unless it was a spare or the work of a rollback.
        spares=rows,
        follows_failure=True,
    )
    if order is None:
        return
    record.unattended, record.action = True, order["action"]
    record.subject = order.get("snapshot") or order.get("child")
    record.rollback, record.repair = order.get("rollback", False), order.get("repair", False)
    if record.kind != "abandon":
        record.kind = "delete_child" if "child" in order else order["verb"]
        record.kind = "apply" if record.kind == "restore" else record.kind
    if "adopt" in order:
        record.adopting, record.takeovers = True, dict(_takeovers(order["adopt"], ""))
    if order["action"] == "ROLLBACK":
        record.rollback_cause = order.get("cause") or values["reason"]
        record.phase = Phase.ROLLBACK if values["action"] == "ROLLBACK" else Phase.FORWARD


def upgrade_snapshots(stacks: list[Stack], rows: list[Row]) -> None:
    """Rename the rows of old snapshots, and record an unfinished restore in the root's operation.

    A snapshot has a row for each resource that it copied, named by that resource's path. Revision
    0002 did not quote a dot in a name, so `db.data` could mean two resources.
    """
    snapshots = {stack.id for stack in stacks if stack.is_snapshot}
    if not snapshots:
        return
    by_id, owners = {row.id: row for row in rows}, {stack.id: stack.owner_id for stack in stacks}

    def names(row: Row) -> list[str]:
        owner = owners[row.stack_id]
        return [*(names(by_id[owner]) if owner else ()), row.name]

    sources = {(row.physical_id, ".".join(names(row))): row for row in rows}
    root = next(stack for stack in stacks if not (stack.owner_id or stack.is_snapshot))
    record = root.operation
    is_restoring = record.id == root.id and root.action == "RESTORE" and root.status != "COMPLETE"
    is_restoring &= not record.restores and record.phase is Phase.FORWARD
    for copy in (row for row in rows if row.stack_id in snapshots):
        if source := sources.get((copy.properties.get("source"), copy.name)):
            copy.name = ".".join(map(quoted, names(source)))
        if is_restoring and copy.stack_id == record.subject:
            record.restores[copy.name] = str(copy.physical_id)
            if source:
                record.approved.setdefault(source.id, Approval(copy.name, Harm.ERASE))


def _takeovers(stack: dict[str, Any], prefix: str) -> Iterator[tuple[str, Takeover]]:
    """Yield the path of each resource in the data of an adopt, and the object that it gets."""
    for name, entry in stack["resources"].items():
        own, is_nested = entry.get("heatlite", {}), "resources" in entry
        memory = own.get("data"), entry.get("resource_data"), own.get("intents"), own.get("signals")
        physical_id = None if is_nested or not entry["resource_id"] else str(entry["resource_id"])
        yield prefix + quoted(name), Takeover(physical_id, *(dict(one or {}) for one in memory))
        if is_nested:
            yield from _takeovers(entry, f"{prefix}{quoted(name)}.")
