"""Works out what a plan's deletes and replacements do besides removing their own resource.

- `keep_policies` gives stored resources the template's new deletion policies, before any is removed.
- `complete_removals` marks the objects that are retained, and lists those that the cloud deletes too.
- `check_parts` and `lost_outside` find resources that cannot exist without a deleted object.

A row is the stored record of a resource, and a node is a row with its plugin. A `Cascade` asks the
plugins which objects are deleted with, or cannot exist without, which others.
"""

import contextlib
from collections.abc import Iterable, Iterator

from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.plan.cascade import Cascade, may_exist
from heatlite.engine.plan.planner import Planner
from heatlite.engine.plan.step import REMOVING, Action, Detail, Step, flattened
from heatlite.engine.state.tree import Tree
from heatlite.errors import Refused
from heatlite.scheduler.sharing import yielding
from heatlite.store.records import Row, Stack
from heatlite.template.faults import InvalidValue
from heatlite.template.values import leaves

#: The deletion policies, from the one that preserves the least to the one that preserves the most.
_KEEPING = ("Delete", "Snapshot", "Retain")


def keep_policies(planner: Planner) -> None:
    """Give the stored resources any new `Retain` or `Snapshot` deletion policy from the template.

    The policy is committed as soon as the update is accepted. So it also covers what the update replaces, and
    what the update fails before reaching.
    """
    for step in yielding(planner.desired.values()):
        node, desired = step.node, step.node.desired
        assert desired is not None
        # If the step reuses no row, as after a failed delete, all rows of that name get the policy.
        for row in [step.row] if step.row else node.scope.stored.get(node.name, ()):
            becomes_external = (
                row.created and not row.external and row.physical_id == desired.external_id
            )
            policy = (
                "Retain" if becomes_external and desired.external_id else desired.deletion_policy
            )
            if (step.row or row.created) and policy != row.deletion_policy:
                keep_policy(Node(node.scope, node.name, row), policy)
    # A sample is the one member that is planned in place of all, in a group of unknown size.
    for sample in planner.samples:
        if sample.desired and sample.desired.deletion_policy != "Delete":
            for old in _sampled(planner.root, sample):
                keep_policy(old, sample.desired.deletion_policy)


def _sampled(root: Scope, sample: Node) -> list[Node]:
    """Return the stored resources that `sample` stands for, in a group whose size is not known yet."""
    owner = sample.scope.owner
    scopes = (
        [one.open_child() for one in _sampled(root, owner) if one.has_child] if owner else [root]
    )
    return [
        Node(scope, name, row)
        for scope in scopes
        for name, rows in scope.stored.items()
        for row in rows
        if row.started and (name == sample.name or (owner and owner.is_partial))
    ]


def keep_policy(old: Node, policy: str) -> None:
    """Give a stored resource the new deletion policy, if that preserves more than its present one."""
    if policy in _KEEPING[_KEEPING.index(old.row.deletion_policy) + 1 :]:
        with contextlib.suppress(InvalidValue):
            if policy == "Retain" or old.resource.handles("backup"):
                old.row.deletion_policy = policy
                old.touch()


def complete_removals(steps: Iterable[Step], cascade: Cascade) -> dict[Row, Step]:
    """Mark each removing step as retaining, or note what the cloud deletes along with it.

    Return the rows that are still wanted but that the cloud will delete, each with the step that
    causes that.
    """
    steps = list(steps)
    removing = {s.row: s for s in flattened(steps) if s.row and s.action in REMOVING}
    cascade.removed, cascade.is_planned, also_deleted = set(removing), True, dict[Row, Step]()
    for row, step in yielding(removing.items()):
        if cascade.settle(step).detail is not Detail.RETAIN and (row.created or may_exist(row)):
            also_deleted |= {other: step for other in step.also_deletes if other not in removing}
            if ids := cascade.also_deleted_ids(row, step.releases):
                step.notes.append(f"the cloud deletes {', '.join(ids)} with it")
            if row.deletion_policy == "Snapshot" and row.created:
                step.notes.append("after a backup, which stays in the cloud")
    for step in steps:
        step.impact = max([step.impact, *(inner.impact for inner in step.inner)])
    return also_deleted


def check_parts(steps: list[Step], cascade: Cascade) -> Refused | None:
    """Return a refusal if the plan deletes an object that an unchanged resource needs and names by id."""
    removals = (step for step in steps if step.action in (Action.REPLACE, Action.DELETE))
    deleted = {step.row: step for step in removals if step.row and step.detail is not Detail.RETAIN}
    ids = {row.physical_id for row in deleted if row.physical_id}
    for part in (step.node for step in steps if ids and step.action is Action.KEEP):
        named = ids.intersection(leaves(part.row.properties))
        for container in cascade.containers(part.row) if named else ():
            if container in deleted and container.physical_id in named:
                cause = f"{part.path} stays, and cannot exist without it"
                return Refused(f"cannot delete {deleted[container].node.path}: {cause}")
    return None


def lost_outside(
    tree: Tree, stack: Stack, steps: list[Step], cascade: Cascade
) -> Iterator[tuple[Row, Step]]:
    """Yield each resource outside a nested stack that cannot exist without what `steps` delete in it.

    Each comes with the step that does so.
    """
    removals = (
        s for s in flattened(steps) if s.action in REMOVING and s.detail is not Detail.RETAIN
    )
    deleted = {step.row: step for step in removals if step.row}
    taken = {other: step for step in deleted.values() for other in step.also_deletes}
    inside = set(tree.below(stack))
    for row in yielding(tree.all_rows() if deleted else ()):
        if row.current and row.created and not (row in inside or row.lost or row.external):
            if row in taken:
                yield row, taken[row]
            yield from ((row, deleted[one]) for one in cascade.containers(row) if one in deleted)
