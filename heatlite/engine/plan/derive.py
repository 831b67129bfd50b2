"""Decides whether one resource is kept, created, updated or replaced, by comparing its stored
records (rows) with what the template asks for.

The planner calls this with the values that are known so far, and the executor again with all of
them. It changes nothing. Moves, restarts and repairs reach it through the scope and its operation.
"""

import contextlib

from heatlite.cloud.errors import CloudError
from heatlite.engine.evaluate.desired import DesiredResource
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.plan.step import Action, Step
from heatlite.engine.state.address import Address
from heatlite.plugin.intents import duplicates
from heatlite.plugin.resource import Impact, changed_properties
from heatlite.plugin.stack import StackResource
from heatlite.store.records import COMPLETE, FAILED, IN_PROGRESS
from heatlite.template.client_forms import as_sent
from heatlite.template.faults import InvalidValue
from heatlite.template.values import NotKnownYet, is_known, same

_PREFERENCE = list(Action)


def derive(scope: Scope, name: str, desired: DesiredResource) -> Step:
    """Return the least disruptive step that gives `name` the desired resource.

    A name has several rows during a replacement. Those that the step does not use are left to be
    removed.
    """
    rows = scope.stored.get(name, ())
    usable = [n for n in (Node(scope, name, row) for row in rows if row.started) if _is_usable(n)]
    if not usable:
        return Step(Action.CREATE, refusal=_moved_out(scope, name, desired))
    normalised = {old for old in usable if _normalise_references(old, desired)}
    options = {old: _option(old, desired) for old in usable}

    def rank(old: Node) -> tuple[int, bool, bool]:
        return _PREFERENCE.index(options[old].action), not old.row.current, not old.row.created

    best = options[min(usable, key=rank)]
    if best.action is Action.REPLACE:
        # Report the replacement of the original resource, not of a failed copy of it.
        best = options[max(usable, key=lambda old: (old.row.created, old.row.current))]
    best.is_normalised = best.old in normalised
    if best.action is Action.REPLACE and desired.deletion_policy == "Retain":
        best.impact = Impact.NONE
    if best.old and any(intent["open"] for intent in best.old.row.intents.values()):
        # If the cloud cannot tell now, a later plan asks again.
        with contextlib.suppress(CloudError, InvalidValue):
            best.duplicates = duplicates(best.old.resource.host, best.old.resource.find_marked)
        best.notes += [
            f"deletes {one}, a duplicate that a late request made" for one in best.duplicates
        ]
    return best


def _moved_out(scope: Scope, name: str, desired: DesiredResource) -> InvalidValue | None:
    """Return a refusal if the resource has moved to another stack, so that it is not created again."""
    gone = scope.context.tree.root.moved_out if desired.existing_id is None else {}
    for path, (taker, holder_id) in gone.items():
        origin = Address.parse(path)
        if origin[-1] == name and (holder_id == scope.record.id or origin.parent == scope.address):
            return InvalidValue(f"it has moved to stack {taker!r}: take it out of the template")
    return None


def loss(old: Node) -> Impact:
    """Return the impact of deleting a stored resource: whether it interrupts service or erases data."""
    if old.row.kept_in_cloud or old.row.lost or not old.row.created:
        return Impact.NONE
    try:
        return old.resource.loss
    except InvalidValue:
        # Its plugin is no longer installed, so assume the worst.
        return Impact.ERASES


def _is_usable(old: Node) -> bool:
    """Return whether the row can still serve as the resource.

    A row whose delete has begun can only if the cloud refused the delete and the object is healthy.
    """
    row = old.row
    if row.action != "DELETE" or (old.has_child and row.created):
        return True
    was_refused = row.status == FAILED and not row.interrupted and row.created
    return was_refused and old.resource.resumable and old.resource.is_healthy()


def _normalise_references(old: Node, desired: DesiredResource) -> bool:
    """Rewrite the old resource's references the way the template now writes the same objects.

    Changing a name into its id is then no change. Return whether anything was rewritten. The
    executor stores the result.
    """
    row = old.row
    is_same_type = old.context.registry.are_same(row.plugin, desired.plugin)
    if not is_same_type or row.region != desired.region or row.lost:
        return False
    if desired.external_id is not None or (row.external and not row.disowned):
        return False
    built = old.resource
    if not changed_properties(before := built.props, desired.properties):
        return False
    built.props = built.normalised_props(desired.properties)
    return built.props is not before


def _why_replaced(old: Node, desired: DesiredResource) -> str | None:
    """Return a reason to replace the resource whatever its properties are, or None."""
    row, operation = old.row, old.context.operation
    if not old.context.registry.are_same(row.plugin, desired.plugin):
        if row.type == desired.type:
            return f"its type now stands for {desired.implementation}"
        return f"the type changes from {row.type} to {desired.type}"
    if row.region != desired.region and not issubclass(desired.kind, StackResource):
        return f"its region changes to {desired.region or 'that of the root stack'}"
    if row.id in operation.restarting:
        return f"{operation.restart} is restarted"
    if row.lost:
        return "it was deleted from the cloud"
    return row.unhealthy or operation.replacing.get(row.id)


def _option(old: Node, desired: DesiredResource) -> Step:
    """Return the least disruptive step that turns this one row into the desired resource."""
    row = old.row

    def replacement(why: str) -> Step:
        return Step(Action.REPLACE, old, impact=loss(old), notes=[why])

    if why := _why_replaced(old, desired):
        return replacement(why)
    # The template's `external_id`, or a move's `takeover_id`, names another object than the row's.
    if desired.existing_id is not None and row.physical_id != desired.existing_id:
        if desired.external_id is None and row.created and not row.external:
            cause = f"the resource is {row.physical_id} already"
            refusal = InvalidValue(f"cannot take over {desired.takeover_id}: {cause}")
            return Step(Action.REPLACE, old, refusal=refusal)
        return replacement(f"becomes the existing object {desired.existing_id}")
    # A row is `borrowed` while it takes over an existing object, which it must then never delete.
    is_unfinished_takeover = row.borrowed and not row.created
    # An external resource only refers to its object, so its properties do not matter.
    if desired.external_id is not None and not is_unfinished_takeover:
        return Step(Action.KEEP if row.created else Action.CREATE, old)
    # The object is not the stack's own. A `disowned` row is the exception: it became external in an
    # update that has not succeeded, and gets its object back.
    if (row.external and not row.disowned) or is_unfinished_takeover:
        return replacement(f"lets go of {row.physical_id}, which stays in the cloud")

    built = old.resource
    built.repairing = frozenset(old.context.operation.drifted.get(row.id, ()))
    # Properties that an unfinished update was changing, or that need a repair, count as changed.
    uncertain = {*row.attempted, *built.repairing}
    changed = frozenset(changed_properties(built.props, desired.properties) | uncertain)
    # A nested stack is not replaced for its properties or status. Each resource in it gets a step.
    if issubclass(desired.kind, StackResource):
        before, after = built.props.as_dict(), desired.properties.as_dict()
        changed -= {n for n in changed - uncertain if as_sent(before.get(n), after.get(n))}
        action = Action.UPDATE if changed or row.action == "DELETE" else Action.KEEP
        step = Step(action if row.created else Action.CREATE, old, changed=changed, causes=changed)
        step.is_certain = any(is_known(after.get(name)) for name in changed)
        return step
    if row.status != COMPLETE:
        cut_short = row.interrupted or row.status == IN_PROGRESS
        can_continue = cut_short and built.resumable and (row.created or not changed)
        if not can_continue and not (built.resumable and built.is_healthy()):
            how = "was interrupted" if cut_short else "failed"
            return replacement(f"its {row.action.lower()} {how}")
    if changed:
        return _change(old, desired, changed)
    if not row.created:
        return Step(Action.CREATE, old, notes=["continues an unfinished create"])
    causes = {
        f"its {row.action.lower()} did not complete": row.status != COMPLETE,
        # Only a wait condition has `awaits`: the servers whose replacements must signal it.
        "waits again, for new servers": row.awaits,
        # A `released` resource has given up something, such as a port, that it still needs.
        "takes back what it gave up for a replacement": row.released,
    }
    notes = [cause for cause, applies in causes.items() if applies]
    if notes or not same(row.metadata, desired.metadata):
        is_certain = bool(notes) or is_known(desired.metadata)
        return Step(Action.UPDATE, old, notes=notes, is_certain=is_certain)
    return Step(Action.KEEP, old)


def _change(old: Node, desired: DesiredResource, changed: frozenset[str]) -> Step:
    """The step for a resource whose properties change, or may once their values are known."""
    built, after = old.resource, desired.properties
    declared, values = desired.kind.Properties.declared(), after.as_dict()
    certain = frozenset(name for name in changed if is_known(values.get(name)))
    fixed = frozenset(name for name in changed if name in declared and not declared[name].update)

    def step(action: Action, causes: frozenset[str], impact: Impact) -> Step:
        return Step(
            action,
            old,
            impact=impact,
            changed=changed,
            causes=causes,
            repairs=built.repairing,
            is_certain=bool(certain),
        )

    if fixed & certain:
        replace = step(Action.REPLACE, fixed & certain, loss(old))
        for name in sorted(fixed & certain, reverse=True):
            if declared[name].immutable and old.row.created:
                replace.refusal = InvalidValue(f"property {name!r} is immutable", name)
        return replace
    try:
        if built.needs_replacement(after, set(changed - fixed)):
            surely = certain == changed or built.needs_replacement(after, set(certain))
            return step(Action.REPLACE if surely else Action.MAY_REPLACE, changed, loss(old))
        impact = built.update_impact(after, set(changed - fixed))
    except NotKnownYet:
        return step(Action.MAY_REPLACE, changed, loss(old))
    except InvalidValue as refusal:
        return Step(Action.UPDATE, old, changed=changed, causes=changed, refusal=refusal)
    if fixed:
        return step(Action.MAY_REPLACE, fixed, max(loss(old), impact))
    return step(Action.UPDATE, changed, impact)
