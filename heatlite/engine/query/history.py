"""Reads a stack's history, for `heatlite history`.

A revision is one numbered operation that changed the stack. Each has the plan that it carried out,
and the definition (template, files and values) that it applied.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from heatlite.engine.plan.describe import Plan
from heatlite.engine.plan.history_form import plan_from_history
from heatlite.engine.state.definitions import load_definition
from heatlite.engine.state.earlier_revisions import earlier_revisions
from heatlite.engine.state.loading import find_root, find_root_or_deleted
from heatlite.engine.state.preconditions import check_readable
from heatlite.errors import Refused
from heatlite.store.records import FAILED, IN_PROGRESS, Revision, Stack
from heatlite.template.definition import Definition

if TYPE_CHECKING:
    from heatlite.store.store import Store


@dataclass(frozen=True)
class RevisionView:
    """One operation that has changed a stack. It holds no secret."""

    number: int
    time: float
    user: str | None
    message: str | None
    action: str
    status: str
    #: Why it failed, if it did.
    reason: str
    summary: str


def revisions(store: "Store", name: str) -> list[RevisionView]:
    """Return the revisions of the stack, or of the last deleted one with its name, oldest first."""
    is_owned = store.lock(name).is_held_elsewhere()
    root = find_root_or_deleted(store, name)
    return [_view(one, root, is_owned) for one in _revisions(store, root)]


def revision(store: "Store", name: str, number: int) -> tuple[RevisionView, Plan | None]:
    """Return a revision, and the plan that it carried out, with the values that the outputs then got.

    The plan is None for a revision that only records what the stack held when its history began.
    """
    is_owned = store.lock(name).is_held_elsewhere()
    root = find_root_or_deleted(store, name)
    found = _find(store, root, number)
    plan = (
        plan_from_history(name, store.blobs.get([found.plan])[found.plan]) if found.plan else None
    )
    return _view(found, root, is_owned), plan


def revision_definition(store: "Store", name: str, number: int) -> Definition:
    """The template, files and values that the stack was given with a revision."""
    root = find_root(store, name)
    form: dict[str, Any] | None
    if digest := _find(store, root, number).definition:
        form = store.blobs.get([digest])[digest]
    else:
        form = {one.number: form for one, form in earlier_revisions(root)}.get(number)
    if form is None:
        raise Refused(f"revision {number} of stack {name!r} has no template")
    return load_definition(store, form)


def _view(revision: Revision, root: Stack, is_owned: bool) -> RevisionView:
    status, reason = revision.status, revision.reason
    # The service continues the operation of a process that has died.
    is_running = revision.epoch >= root.epoch and (is_owned or root.operation.is_due)
    if status == IN_PROGRESS and not is_running:
        status, reason = FAILED, "it was interrupted"
    who = revision.number, revision.time, revision.user, revision.message
    return RevisionView(*who, revision.action, status, reason, revision.summary)


def _revisions(store: "Store", root: Stack) -> list[Revision]:
    check_readable(root)
    return store.revisions.of(root.id) or [one for one, _ in earlier_revisions(root)]


def _find(store: "Store", root: Stack, number: int) -> Revision:
    kept = _revisions(store, root)
    for found in (one for one in kept if one.number == number):
        return found
    if 0 < number < kept[-1].number:
        cause = "is no longer kept (see the option [engine] revisions_kept)"
        raise Refused(f"revision {number} of stack {root.name!r} {cause}")
    raise Refused(f"stack {root.name!r} has no revision {number}: its latest is {kept[-1].number}")
