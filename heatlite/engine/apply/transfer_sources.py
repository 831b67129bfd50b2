"""When resources move in from other root stacks, records the move in the stacks that they leave.

Each such source stack gets an event for each resource, and a revision in its history. They are
written in the same commit as the receiving stack, so a resource is never in both stacks or neither.
"""

from collections import defaultdict

from heatlite.engine.apply.history import History
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.plan.describe import Change
from heatlite.engine.plan.step import Action, Detail
from heatlite.engine.state.tree import Tree
from heatlite.scheduler import green
from heatlite.store.operation import OperationRecord
from heatlite.store.records import COMPLETE, Event, Row

_MOVE = "MOVE"


def record_in_sources(services: EngineServices, tree: Tree, record: OperationRecord) -> None:
    """Have the tree's next commit also write each source stack, with its events and a revision.

    The locks of those stacks must be held until that commit.
    """
    by_source = defaultdict[Tree, list[Row]](list)
    for row, arrival in tree.transferred.items():
        by_source[arrival.source].append(row)
    for source, rows in by_source.items():
        root, settings = source.root, services.settings
        own = OperationRecord(kind="move", action=_MOVE, user=record.user, message=record.message)
        draft = History(services.store, source, settings.revisions_kept).draft(own)
        for row in rows:
            _, origin, destination = tree.transferred[row]
            reason = f"moved to {destination} of stack {tree.root.name}"
            change = Change(
                str(origin), row.type, Action.UPDATE, reasons=(reason,), detail=Detail.MOVE
            )
            draft.kept.add_change(change)
            where = root.id, str(origin), origin[-1], row.type, row.physical_id
            source.changes.events.append(Event(green.wall_time(), *where, _MOVE, COMPLETE, reason))
        draft.end(None)
        # Any consent for the source stack was given while it still had these resources.
        root.operation.withdraw_approval()
        source.save(root)
        services.store.take(root, settings.events_kept)
        tree.changes.other_roots[root] = source.changes
