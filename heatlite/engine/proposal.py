"""Turns a request into a plan, on a fresh copy of the stored tree. Nothing is committed.

The copy comes back marked with the request's moves, restarts and repairs, ready for the walk.
"""

from heatlite.engine import guards, namesakes, preflight, protection, reviews, snapshots, targets
from heatlite.engine.context import Context
from heatlite.engine.drift import prepare_repair
from heatlite.engine.moves import Moves, prepare_moves
from heatlite.engine.node import Node
from heatlite.engine.plan import Plan
from heatlite.engine.request import Request
from heatlite.engine.restart import prepare_renewal, prepare_restart
from heatlite.engine.tree import Tree
from heatlite.engine.views import load_tree
from heatlite.engine.workshop import Workshop
from heatlite.store.records import Stack

#: The stake of letting a rollback undo all since the last good target.
ROLLBACK = "rollback"


def fresh_context(workshop: Workshop, tree: Tree) -> Context:
    """Names are looked up again, and a cloud other than the stack's own is refused."""
    workshop.cloud.forget()
    context = workshop.context(tree)
    context.check_cloud()
    return context


def propose(workshop: Workshop, name: str, request: Request) -> tuple[Context, Plan]:
    guards.check_name(name)
    store = workshop.store
    tree = load_tree(store, name) if store.roots(name) else Tree(Stack(name=name))
    guards.check_usable(tree.root)
    guards.check_awake(tree.root)
    if request.reviewed is not None:
        reviews.check_stack(tree.root, request.reviewed)
    context = fresh_context(workshop, tree)
    if request.repair:
        prepare_repair(context)
    for path in request.restart:
        prepare_restart(tree, path)
    if tree.root.target != targets.stored_form(store, request.definition):
        prepare_renewal(tree, workshop.registry)
    prepare_moves(tree, request.moves)
    protection.follow_moves(tree)
    tree.going_back = request.snapshot is not None
    plan = preflight.plan_apply(context, request.definition, request.wait_again)
    if request.snapshot is not None:
        snapshots.plan_restore(tree, snapshots.find_snapshot(tree, request.snapshot), plan)
    if request.rollback and tree.root.target != tree.root.last_good:
        _add_rollback(workshop, plan)
    if tree.is_new and request.check_namesakes:

        def new_with(moves: Moves) -> dict[str, Node]:
            trial = Request(request.definition, moves=moves, check_namesakes=False)
            return propose(workshop, name, trial)[1].new

        plan.refusal = namesakes.refusal(store, name, plan.new, request.moves, new_with)
    if request.reviewed is not None:
        reviews.check_plan(context, plan, request.reviewed)
    return context, plan


def _add_rollback(workshop: Workshop, plan: Plan) -> None:
    """It goes back past earlier changes that did not finish, whose work may be in use by now."""
    context = fresh_context(workshop, load_tree(workshop.store, plan.stack_name))
    back = preflight.plan_rollback(context, workshop.store)
    plan.refusal = plan.refusal or back.refusal
    if paths := sorted({change.path for change in back.changes if change.needs_consent}):
        plan.stakes.add(ROLLBACK)
        plan.warnings.append(
            "a rollback would also undo the unfinished change before this one, and replace or "
            f"delete {', '.join(paths)}"
        )
