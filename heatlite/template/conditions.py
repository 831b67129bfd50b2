"""Evaluates the `conditions` section of a template for one stack.

As in Heat, each condition is evaluated when it is first needed, so an unused one cannot fail the
stack. A truth value of None means unknown.
"""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from heatlite.template.evaluation import Evaluation, Unbuilt
from heatlite.template.expressions import Use
from heatlite.template.faults import Fault, Location
from heatlite.template.functions.references import missing
from heatlite.template.values import Unknown, describe

if TYPE_CHECKING:
    from heatlite.template.binding import BoundTemplate

#: A condition's truth, or None if it is unknown, and the faults that evaluating it found.
Answer = tuple[bool | None, list[Fault]]
#: The conditions that the calling thread is working out.
_open: ContextVar[tuple[str, ...]] = ContextVar("open_conditions", default=())


class Conditions:
    """The conditions of one stack, each evaluated at most once."""

    def __init__(self, bound: "BoundTemplate") -> None:
        self._bound = bound
        self._answers: dict[str, Answer] = {}

    def truth(self, condition: Any, at: Location) -> Answer:
        """Evaluate the condition of a resource, an output or an `if`. Returns its truth and its
        faults."""
        run = Evaluation(self._bound, Unbuilt(), at)
        return run.truth(condition), run.faults

    def reaches(self, use: Use) -> bool | None:
        """Return whether a call is in the chosen branch of every `if` around it, or None if unknown."""
        reached: bool | None = True
        for call, wanted in use.branches:
            truth = self.truth(call.subject, call.location)[0]
            if truth is None:
                reached = None
            elif truth != wanted:
                return False
        return reached

    def named(self, name: Any, at: Location) -> Answer:
        """Return the truth of the condition of that name, which is referred to at `at`."""
        declared = self._bound.template.conditions
        if not isinstance(name, str):
            cause = f"a condition must be true, false or a condition's name, not {describe(name)}"
            return None, [Fault(at, cause)]
        if name not in declared:
            return None, [Fault(at, missing("condition", name, declared))]
        if name in (chain := _open.get()):
            cycle = [*chain[chain.index(name) :], name]
            return None, [Fault(at, f"circular condition: {' needs '.join(map(repr, cycle))}")]
        if name not in self._answers:
            token = _open.set((*chain, name))
            try:
                self._answers[name] = self._work_out(name)
            finally:
                _open.reset(token)
        return self._answers[name]

    def _work_out(self, name: str) -> Answer:
        condition = self._bound.template.conditions[name]
        run = Evaluation(self._bound, Unbuilt(), condition.location)
        run.enforce("max_nesting", len(_open.get()), "the chain of conditions")
        value = run.value(condition.value)
        if not isinstance(value, bool | Unknown):
            cause = f"condition {name!r} must be true or false, not {describe(value)}"
            run.faults.append(Fault(condition.location, cause))
        return value if isinstance(value, bool) else None, list(dict.fromkeys(run.faults))
