"""Makes up revisions for a stack that has none stored: one from an earlier release, or an import."""

from typing import Any

from heatlite.store.records import COMPLETE, Revision, Stack


def earlier_revisions(root: Stack) -> list[tuple[Revision, dict[str, Any] | None]]:
    """Return one or two revisions for the stack's present state, each with its definition.

    They are the last definition that was applied in full, and a later one that was not, if there is
    one.
    """
    summary, record = "what the stack held when its history began", root.operation
    latest = Revision(number=1, action=root.action, status=root.status, summary=summary)
    latest.time, latest.epoch = root.changed_at or root.created_at, root.epoch
    latest.user, latest.message = record.user, record.message
    latest.reason = "" if root.status == COMPLETE else root.reason
    if root.last_good in (None, root.target):
        return [(latest, root.target)]
    reached = Revision(number=1, action="CREATE", status=COMPLETE, summary=summary)
    reached.time, reached.user, latest.number = root.created_at, root.creator, 2
    return [(reached, root.last_good), (latest, root.target)]
