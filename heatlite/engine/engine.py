"""The engine as a front end sees it. Each method blocks its green thread until the work is over.

A request that cannot begin raises a `HeatliteError` and changes nothing. One that begins ends
with an `Outcome`, whether it fails or not.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from heatlite.cloud.cloud import Cloud
from heatlite.engine import preflight, targets
from heatlite.engine.context import Context
from heatlite.engine.moves import Moves, prepare_moves, undo_moves
from heatlite.engine.observer import Observer
from heatlite.engine.operation import Workshop
from heatlite.engine.ownership import Ownership
from heatlite.engine.plan import Plan
from heatlite.engine.settings import EngineSettings
from heatlite.engine.tree import Tree
from heatlite.engine.views import StackView, Views, load_tree
from heatlite.engine.walk import Walk
from heatlite.errors import HeatliteError, Refused
from heatlite.plugin.registry import Registry
from heatlite.scheduler import green
from heatlite.store.records import COMPLETE, Stack
from heatlite.store.store import Store
from heatlite.template.definition import Definition
from heatlite.template.limits import Limits

_STACK_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]{0,254}")
_EVERYTHING = ""


@dataclass(frozen=True)
class Request:
    """A target, and how to get there. `repair` undoes drift. `restart` holds the paths of
    resources to replace, with all that depends on them."""

    definition: Definition
    timeout_minutes: float | None = None
    rollback: bool = False
    moves: Moves = field(default_factory=dict)
    repair: bool = False
    restart: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome:
    """`retained` holds the path and id of each object that was left in the cloud."""

    stack: StackView
    retained: Sequence[tuple[str, str]] = ()


class Engine:
    def __init__(
        self,
        store: Store,
        cloud: Cloud,
        registry: Registry | None = None,
        limits: Limits | None = None,
        settings: EngineSettings | None = None,
    ) -> None:
        self.views = Views(store)
        self.workshop = Workshop(
            store, cloud, registry or Registry(), limits or Limits(), settings or EngineSettings()
        )
        self._store = store

    def plan(self, name: str, request: Request) -> Plan:
        self.workshop.cloud.forget()
        return self._propose(name, request)[1]

    def apply(self, name: str, request: Request, observer: Observer | None = None) -> Outcome:
        """Create the stack, update it, or continue what was interrupted."""
        observer = observer or Observer()
        with Ownership(self._store, name) as ownership:
            target = targets.stored_form(self._store, request.definition)
            tree, plan = self._agree(
                ownership, lambda: self._propose(name, request), target, observer
            )
            root = tree.root
            earlier = root.accepted if root.target == target else []
            root.accepted = sorted({*earlier, *(c.path for c in plan.changes if c.needs_consent)})
            targets.set_target(self._store, tree, request.definition)
            walk = Walk(self.workshop, tree, "UPDATE" if root.last_good else "CREATE", observer)
            walk.roll_back = request.rollback
            with observer.running(lambda: walk.interrupt()):
                walk.begin(request.timeout_minutes)
                if (
                    not self._move(walk, request.definition)
                    and walk.roll_back
                    and not walk.interrupted
                ):
                    cause, failure = walk.stop_reason, root.failure
                    walk = Walk(self.workshop, tree, "ROLLBACK", observer)
                    self._roll_back(walk, request.timeout_minutes, cause, failure)
            return self._outcome(walk)

    def delete(
        self, name: str, observer: Observer | None = None, *, retain: bool = False
    ) -> Outcome:
        """With `retain`, every object stays in the cloud."""
        observer = observer or Observer()

        def propose() -> tuple[Tree, Plan]:
            tree = load_tree(self._store, name)
            return tree, preflight.plan_removal(self.context(tree), retain=retain)

        with Ownership(self._store, name) as ownership:
            tree, _ = self._agree(ownership, propose, None, observer)
            root = tree.root
            root.accepted = [_EVERYTHING]
            # What a lost key sealed is of no more use.
            root.target, root.unopened = None, None
            walk = Walk(self.workshop, tree, "DELETE", observer)
            with observer.running(walk.interrupt):
                walk.begin(None)
                for snapshot in list(tree.snapshots):
                    if walk.remove_all(snapshot, retain=retain):
                        tree.remove(snapshot)
                if walk.remove_all(root, retain=retain):
                    root.deleted_at, root.last_good = green.wall_time(), None
                    root.parameters, root.outputs, root.secrets, root.accepted = {}, {}, [], []
                    targets.release_files(tree)
                walk.finish()
            return self._outcome(walk)

    def definition(self, name: str) -> Definition:
        """What the stack was last asked to be."""
        root = load_tree(self._store, name).root
        _check_changeable(root, updating=False)
        assert root.target is not None
        return targets.load_definition(self._store, root.target)

    def context(self, tree: Tree) -> Context:
        return Context(tree, self.workshop.registry, self.workshop.limits, self.workshop.cloud)

    def _propose(self, name: str, request: Request) -> tuple[Tree, Plan]:
        if not _STACK_NAME.fullmatch(name):
            raise Refused(
                f"{name!r} cannot name a stack: start with a letter, and use at most 255 letters, "
                "digits, '_', '.' and '-'"
            )
        tree = load_tree(self._store, name) if self._store.roots(name) else Tree(Stack(name=name))
        _check_changeable(tree.root, updating=True)
        prepare_moves(tree, request.moves)
        return tree, preflight.plan_apply(self.context(tree), request.definition)

    def _agree(
        self,
        ownership: Ownership,
        propose: Callable[[], tuple[Tree, Plan]],
        target: object,
        observer: Observer,
    ) -> tuple[Tree, Plan]:
        """Own the stack, with the user's consent. Running work is stopped only once that is given."""
        self.workshop.cloud.forget()
        agreed: set[str] = set()
        warned: set[str] = set()

        def ask() -> tuple[Tree, Plan]:
            tree, plan = propose()
            for warning in plan.warnings:
                if warning not in warned:
                    observer.warn(warning)
            warned.update(plan.warnings)
            if tree.root.target == target and tree.root.status != COMPLETE:
                agreed.update(tree.root.accepted)
            needed = {change.path for change in plan.changes if change.needs_consent}
            if target is None and plan.changes:
                # One consent covers the whole stack, with whatever running work still adds to it.
                needed = {_EVERYTHING}
            if needed - agreed:
                observer.confirm(plan)
                agreed.update(needed)
            return tree, plan

        if not ownership.try_acquire():
            ask()
            observer.warn("another command is working on this stack: stopping it first")
            ownership.take_over()
        return ask()

    def _move(self, walk: Walk, definition: Definition) -> bool:
        """Walk to the target; false if it was not reached. A failed clean-up does not count."""
        root = walk.tree.root
        reached = walk.converge(definition)
        if reached:
            root.last_good, root.moved_from, walk.roll_back = root.target, {}, False
            walk.tree.save(root)
            targets.release_files(walk.tree)
            if walk.clean_up():
                root.accepted, root.secrets = [], sorted(walk.secrets.current)
        walk.store_outputs()
        walk.finish()
        return reached

    def _roll_back(
        self, walk: Walk, timeout_minutes: float | None, cause: str | None, failure: object
    ) -> None:
        root = walk.tree.root
        undo_moves(walk.tree)
        walk.begin(timeout_minutes)
        walk.success_reason = f"Rolled back after: {cause}"
        root.failure = failure if isinstance(failure, dict) else None
        if root.last_good is None:
            walk.remove_all(root)
            root.outputs = {}
            walk.finish()
        else:
            root.target, root.accepted = root.last_good, []
            self._move(walk, targets.load_definition(self._store, root.last_good))

    def _outcome(self, walk: Walk) -> Outcome:
        return Outcome(StackView(walk.tree.root, walk.secrets), walk.retained)


def _check_changeable(root: Stack, *, updating: bool) -> None:
    if root.unopened is not None:
        raise HeatliteError(
            f"stack {root.name!r} was stored under another key file: restore that file, or delete the stack"
        )
    if root.action == "DELETE":
        raise Refused(f"stack {root.name!r} is being deleted: finish that with `heatlite delete`")
    if updating and root.action == "SUSPEND":
        raise Refused(f"stack {root.name!r} is suspended: run `heatlite resume` first")
