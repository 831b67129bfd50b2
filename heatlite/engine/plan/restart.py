"""Finds the resources to replace although their properties have not changed.

Those are a resource that is restarted, with all that depends on it, and the resources of types that
every update replaces. A row is the stored record of a resource.
"""

import contextlib
from collections import defaultdict

from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.state.tree import Tree
from heatlite.store.operation import Phase
from heatlite.store.records import Row
from heatlite.template.faults import InvalidValue

_RENEWED = "every change of the stack replaces it"


def restarted_rows(tree: Tree, first: Row, with_stacks: bool = False) -> set[Row]:
    """Return the resources that a restart of `first` replaces: it, and all that depends on it.

    A nested stack or group that depends on it is left out unless `with_stacks`. It is updated
    instead, which touches only what uses the new values.
    """
    dependants: dict[str, list[Row]] = defaultdict(list)
    for row in tree.all_rows():
        for required in row.requires if with_stacks or tree.child(row) is None else ():
            dependants[required].append(row)
    unseen, restarted = [first], set[Row]()
    while unseen:
        row = unseen.pop()
        if row not in restarted and not row.external:
            restarted.add(row)
            unseen += dependants[row.id]
    return restarted


def renewals(context: EvaluationContext) -> dict[str, str]:
    """Return a reason, by row id, for each resource whose type is replaced by every new definition."""
    renewed = {}
    for row in context.tree.all_rows():
        # A plugin that is no longer installed is the plan's to report.
        with contextlib.suppress(InvalidValue):
            if (
                row.created
                and not row.external
                and context.registry.plugin(row.plugin).replaced_on_every_update
            ):
                renewed[row.id] = _RENEWED
    return renewed


def begin_rollback(context: EvaluationContext) -> None:
    """Turn the operation's record into that of its rollback.

    If the operation replaced a resource on demand, as in a restart, the rollback returns to the
    original.
    """
    record, rows = context.operation, context.tree.all_rows()
    marked = {*record.restarting, *record.replacing}
    places = {(r.stack_id, r.name) for r in rows if r.id in marked and r.created_by != record.id}
    made = (row for row in rows if row.created_by == record.id)
    undone = (row for row in made if row.id in marked or (row.stack_id, row.name) in places)
    record.replacing = {row.id: _RENEWED for row in undone}
    record.phase, record.moves, record.takeovers = Phase.ROLLBACK, {}, {}
    record.restarting, record.drifted, record.restores = [], {}, {}
    record.targets, record.deferred = [], []
