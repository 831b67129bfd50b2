"""Writes a stack's history, which `heatlite history` shows.

Each operation that changes the stack becomes a numbered revision, with its definition (template,
files and values) and its plan. Nothing is written here directly: revisions are added to the stack's
pending changes (`tree.changes`), and are stored by the operation's own commits.
"""

from typing import TYPE_CHECKING, Any

from heatlite.engine.plan.describe import stored_output_changes
from heatlite.engine.plan.history_form import HistoryPlan
from heatlite.engine.plan.proposal import Proposal
from heatlite.engine.plan.step import Step
from heatlite.engine.state.earlier_revisions import earlier_revisions
from heatlite.engine.state.tree import Tree
from heatlite.scheduler import green
from heatlite.store.operation import OperationRecord
from heatlite.store.records import (
    COMPLETE,
    FAILED,
    IN_PROGRESS,
    Revision,
    definition_holder,
    plan_holder,
)

if TYPE_CHECKING:
    from heatlite.store.store import Store

#: The summaries of the kinds of operation that have no steps.
_SUMMARIES = {"suspend": "suspend all", "resume": "resume all", "snapshot": "take the snapshot {}"}


class History:
    """Numbers and stores the revisions of one stack.

    Only the holder of the stack's lock may use it. With `continues`, the first draft reuses the
    revision that an interrupted process left in progress.
    """

    def __init__(self, store: "Store", tree: Tree, kept: int, continues: bool = False) -> None:
        self.tree = tree
        self._store, self._kept, self._continues = store, kept, continues
        #: The revision with the highest number, once that has been read.
        self._latest = Revision(action="INIT")
        #: What the stack held before its first revision, to be stored along with that.
        self._earlier: list[tuple[Revision, dict[str, Any] | None]] = []

    def draft(self, record: OperationRecord, proposal: Proposal | None = None) -> "Draft":
        """Begin an operation's revision. Without a proposal, its steps are added as they come."""
        if not (self._latest.number or self.tree.is_new):
            self._read_latest()
        latest, root = self._latest, self.tree.root
        revision = Revision(action=record.action, time=green.wall_time(), user=record.user)
        revision.message = self.tree.secrets.mask(record.message)
        if self._continues and (latest.action, latest.status) == (record.action, IN_PROGRESS):
            revision = latest
        self._continues = False
        draft = Draft(self, revision, is_planned=proposal is not None)
        draft.summary = _SUMMARIES.get(record.kind, "").format(record.subject)
        if proposal is not None:
            draft.kept.add_proposal(proposal)
        if record.kind == "apply":
            draft.outputs_before = root.outputs
            is_same = latest.definition == self._store.blobs.digest(root.target)
            is_same &= latest.status == COMPLETE and record.former_tags in (None, root.tags)
            if is_same and not draft.kept.plan.changes:
                return draft
        if record.kind != "signal":
            draft.save()
        return draft

    def save(self, revision: Revision, plan: dict[str, Any] | None = None) -> None:
        """Have the next commit write the revision, and with it this plan. A new one is numbered."""
        changes, latest = self.tree.changes, self._latest
        changes.revisions_kept = self._kept
        for earlier, form in self._earlier:
            self._hold_definition(earlier, form)
            changes.revisions[earlier] = None
        self._earlier = []
        if not revision.number:
            revision.number, self._latest = latest.number + 1, revision
            self._hold_definition(revision, self.tree.root.target, held=latest.definition)
        if plan is not None:
            revision.plan = digest = self._store.blobs.digest(plan)
            changes.blobs[digest], changes.holds[plan_holder(revision.number)] = plan, {digest}
        changes.revisions[revision] = None

    def _read_latest(self) -> None:
        """Read the stack's latest revision from the store. Other green threads may run meanwhile."""
        store, root = self._store, self.tree.root
        latest, earlier = store.revisions.latest(root.id), []
        if latest is None:
            # The root in the tree may have its new target already.
            [stored] = store.roots(root.name)
            earlier = earlier_revisions(stored)
            latest, form = earlier[-1]
            latest.definition = store.blobs.digest(form) if form else None
        # Another signal's handler may have been faster, and have added one since.
        if not self._latest.number:
            self._latest, self._earlier = latest, earlier

    def _hold_definition(
        self, revision: Revision, form: dict[str, Any] | None, held: str | None = None
    ) -> None:
        """Have the next commit store the revision's definition, unless its digest is `held` already."""
        if form is not None:
            revision.definition = digest = self._store.blobs.digest(form)
            if digest != held:
                changes = self.tree.changes
                changes.blobs[digest] = form
                changes.holds[definition_holder(digest)] = {digest, *form["files"].values()}


class Draft:
    """The revision of a running operation.

    It is stored only once the operation has changed something.
    """

    def __init__(self, history: History, revision: Revision, is_planned: bool) -> None:
        self.revision, self.kept = revision, HistoryPlan(history.tree.root.name)
        #: If set, this is shown in place of the plan's own summary.
        self.summary = ""
        #: Of an apply: the root's outputs when it began.
        self.outputs_before: dict[str, dict[str, Any]] | None = None
        self._history, self._is_planned = history, is_planned
        # After a crash, the new plan has only what was left to do, so the first plan is kept.
        self._keeps_plan = is_planned and revision.plan is not None
        #: How many changes the plan had when it was last stored.
        self._saved_size: int | None = None

    def add(self, step: Step) -> None:
        """Note a step that is about to be taken, unless the plan was made beforehand."""
        if step.is_shown and not self._is_planned:
            self.kept.add_step(step)
            if not self.revision.number:
                self.save()

    def end(self, failure: str | None) -> None:
        """Store the result, with the reason of a failure, which must be masked."""
        revision, tree = self.revision, self._history.tree
        if failure is None and self.outputs_before is not None:
            outputs = self.outputs_before, tree.root.outputs
            self.kept.plan.outputs = stored_output_changes(*outputs, tree.secrets)
        revision.status, revision.reason = FAILED if failure else COMPLETE, failure or ""
        if revision.number or self.kept.plan.outputs or (failure and self._is_planned):
            self.save()

    def save(self) -> None:
        """Have the next commit write the revision, and its plan if that has grown."""
        plan, size = self.kept.plan, len(self.kept.plan.changes) + len(self.kept.plan.outputs)
        if self._keeps_plan or size == self._saved_size:
            return self._history.save(self.revision)
        self._saved_size = size
        self.revision.summary = self.summary or plan.summary
        self._history.save(self.revision, self.kept.stored_form())
