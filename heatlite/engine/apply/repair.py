"""Decides which drift `apply --repair` may undo on a resource, and warns of the drift that it leaves.

Drift is a change made to a cloud object outside heatlite. A repair removes entries that others have
added, such as security group rules, only if the user approved the removal of each.
"""

from heatlite.engine.apply.execution import Execution
from heatlite.engine.evaluate.scope import Node
from heatlite.engine.plan.drift import drift_of
from heatlite.engine.plan.step import Step
from heatlite.errors import HeatliteError
from heatlite.plugin.actions import handle
from heatlite.plugin.failure import describe
from heatlite.scheduler import Task


def admitted(run: Execution, step: Step) -> frozenset[str]:
    """Return the names of the drifted properties that the update handler may repair in full.

    The object is read again, since others may have added entries after the plan. A property with
    entries whose removal nobody approved is left out, with a warning.
    """
    if step.repairs and step.old and (drift := drift_of(step.old)):
        step.additions = {n: added for n, added in drift.additions.items() if n in step.repairs}
    withheld = run.gate.unapproved_additions(step)
    for name, added in withheld.items():
        _leave(run, step.node, f"{name} keeps {', '.join(added)}, which nobody agreed to remove")
    return step.repairs - withheld.keys()


def check_again(run: Execution, node: Node) -> Task:
    """Check a resource again after its update, and warn if its earlier check would still fail."""
    try:
        if drift := drift_of(node):
            why = "; ".join(drift.obstacles.values()) or "only a repair undoes drift"
            raise HeatliteError(f"{drift} ({why})")
        yield from handle(node.resource, "check")
    except Exception as error:
        run.journal.log_bug(f"CHECK of {node.path}", error)
        _leave(run, node, f"it still fails its check: {describe(error)}")


def _leave(run: Execution, node: Node, message: str) -> None:
    run.journal.warn(node, message)
    run.unrepaired.append(f"{node.path}: {message}")
