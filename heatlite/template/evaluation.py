"""Evaluates the intrinsic functions in a template's values, for one stack.

A faulty call is recorded and gives an unknown value, so that all faults are found in one pass.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from heatlite.scheduler.sharing import maybe_yield
from heatlite.template.expressions import IF, Call
from heatlite.template.faults import Fault, InvalidValue, LimitExceeded, Location, TemplateError
from heatlite.template.functions import FUNCTIONS
from heatlite.template.functions.base import OMITTED, Function
from heatlite.template.marks import UNNAMED, Mark, fitted, origin_of
from heatlite.template.tracing import Traces, carried, derived, selected, traced
from heatlite.template.values import NotKnownYet, Unknown, measure

if TYPE_CHECKING:
    from heatlite.template.binding import BoundTemplate


class Resolver(Protocol):
    """Answers functions' questions about the stack's resources. Any answer may be `Unknown`."""

    def reference(self, resource: str) -> Any: ...

    def attribute(self, resource: str, path: Sequence[Any]) -> Any:
        """Return a resource's attribute. `path` is its name and then keys into it, or empty for all."""

    def facade(self, part: str) -> Any:
        """The `metadata`, `deletion_policy` or `update_policy` of the resource around the stack."""

    def availability_zones(self) -> Any: ...


class Unbuilt:
    """A `Resolver` for a stack in which nothing exists yet. Every answer is `Unknown`."""

    def reference(self, resource: str) -> Any:
        return Unknown()

    def attribute(self, resource: str, path: Sequence[Any]) -> Any:
        return Unknown()

    def facade(self, part: str) -> Any:
        return Unknown()

    def availability_zones(self) -> Any:
        return Unknown()


class Evaluation:
    """Resolves the function calls in expressions.

    Collects `faults`; only `LimitExceeded` is raised. All its calls share one allowance of size.
    Other threads may run at any call.
    """

    def __init__(self, bound: "BoundTemplate", resolver: Resolver, at: Location) -> None:
        self.bound = bound
        self.resolver: Resolver = resolver
        self.version = bound.template.version
        self.limits = bound.library.limits
        self.faults: list[Fault] = []
        self.at = at
        #: The result of each outermost call, with its mark, which says where it holds secrets. Empty
        #: while the stack has no secrets.
        self.traces: Traces = {}
        self._spent = 0

    def value(self, expression: Any) -> Any:
        """Return the expression with each function call replaced by its result."""
        result = self.item(expression)
        return None if result is OMITTED else result

    def item(self, expression: Any) -> Any:
        """Like `value`, but return `OMITTED` for an `if` that leaves its item out."""
        if isinstance(expression, Call):
            return self._call(expression)
        if isinstance(expression, dict):
            pairs = ((key, self.item(part)) for key, part in expression.items())
            return {key: value for key, value in pairs if value is not OMITTED}
        if isinstance(expression, list):
            return [value for value in map(self.item, expression) if value is not OMITTED]
        return expression

    def try_out(self, expression: Any) -> Any:
        """Resolve an expression that may never be used, and report its faults only as warnings."""
        start = len(self.faults)
        result = self.value(expression)
        self._downgrade_to_warnings(start)
        return result

    def truth(self, condition: Any, *, reached: bool = True) -> bool | None:
        """Evaluate a boolean, a condition's name, or a call that gives either. None means unknown.

        If the condition is not sure to be `reached`, its faults are only warnings.
        """
        start = len(self.faults)
        truth = self.value(condition)
        if isinstance(truth, Unknown):
            truth = None
        elif truth is None:
            truth = True
        elif not isinstance(truth, bool):
            truth, faults = self.bound.conditions.named(truth, self.at)
            self.faults += faults
        if not reached:
            self._downgrade_to_warnings(start)
        return truth if truth is None else bool(truth)

    def check_size(self, size: int) -> None:
        """Raise `LimitExceeded` unless a value of that size may be made. Call it before making one."""
        self._spent += size
        self.enforce("max_value_size", self._spent, "the size of what functions make of a value")
        self.bound.library.spend_size(size, self.at)

    def check_repeats(self, count: int) -> None:
        """Raise `LimitExceeded` unless `repeat` may make that many more items."""
        self.enforce("max_repeat_items", count, "the number of items that repeat makes")
        self.bound.library.spend_repeats(count, self.at)

    def enforce(self, limit: str, amount: int, what: str) -> None:
        self.limits.enforce(limit, amount, what, self.at)

    def _downgrade_to_warnings(self, start: int) -> None:
        self.faults[start:] = [dataclasses.replace(f, warning=True) for f in self.faults[start:]]

    def _call(self, call: Call) -> Any:
        maybe_yield()
        outer, self.at = self.at, call.location
        try:
            if call.flaw is not None:
                raise InvalidValue(call.flaw)
            return self._apply(call)
        except NotKnownYet:
            pass
        except InvalidValue as error:
            fault = call.fault(self.bound.secrets.mask(str(error)))
            self.faults.append(fault.knowing(**error.facts))
        except UnicodeError:
            self.faults.append(call.fault("the text is not valid Unicode"))
        except RecursionError:
            raise self.limits.exceeded("max_nesting", "the nesting of functions", self.at) from None
        except LimitExceeded:
            raise
        except TemplateError as error:
            # An output of a nested stack has failed.
            self.faults += error.faults
        finally:
            self.at = outer
        return Unknown()

    def _apply(self, call: Call) -> Any:
        function = FUNCTIONS[call.name]
        if function.lazy:
            result = function.resolve(call.arguments, self)
            if call.name in IF and not self.bound.secrets.is_empty:
                # Only the branch that was taken has traces.
                branches = [traced(branch, self._take_trace) for branch in call.arguments[1:]]
                source, mark = next((one for one in branches if one[1]), (result, None))
                self.traces[call] = result, carried(source, mark, result, self.bound.secrets.find)
            return result
        arguments = self.value(call.arguments)
        before = self._spent
        result = function.resolve(arguments, self)
        size, depth = measure(result, self.limits.max_value_size)
        self.check_size(max(0, size - (self._spent - before)))
        self.enforce("max_nesting", depth, "the nesting of a value")
        if not self.bound.secrets.is_empty:
            self.traces[call] = result, self._trace(call, arguments, result)
        return result

    def _take_trace(self, call: Call) -> tuple[Any, Mark] | None:
        return self.traces.pop(call, None)

    def _trace(self, call: Call, arguments: Any, result: Any) -> Mark:
        """Mark the result of a call, and add what it has made of secrets to the stack's secrets."""
        function, bound = FUNCTIONS[call.name], self.bound
        given = bound.mark(call.arguments, arguments, self._take_trace)
        if function.source in ("parameter", "stack"):
            # What a secret key selects gives the key away. A written key is no secret.
            keys = call.arguments if isinstance(call.arguments, list) else [call.arguments]
            chosen_by = origin_of(given) if any(isinstance(key, Call) for key in keys) else None
            mark = fitted(result, chosen_by or self._mark_read(call, arguments, result))
        elif given:
            rerun = None if function.source == "opaque" else self._rerun(function)
            mark = derived(result, arguments, given, rerun)
        else:
            return None
        bound.secrets.add_marked(result, mark)
        return mark

    def _mark_read(self, call: Call, arguments: Any, result: Any) -> Mark:
        """Return the mark of what a call has read from a parameter or a resource."""
        bound = self.bound
        name, *path = arguments if isinstance(arguments, list) else [arguments]
        is_resource = call.name == "Ref" and name in bound.template.resources
        if FUNCTIONS[call.name].source == "parameter" and not is_resource:
            return selected(bound.parameters.get(name), bound.parameter_marks.get(name), path)
        if (
            len(path) > 1
            and isinstance(path[-1], int)
            and isinstance(result, str)
            and len(result) == 1
        ):
            # This may be one character of a secret, which no search would recognise.
            return UNNAMED
        return bound.secrets.find(result)

    def _rerun(self, function: Function) -> Callable[[Any], Any]:
        return lambda given: function.resolve(given, _Rerun(self.bound, self.resolver, self.at))


class _Rerun(Evaluation):
    """Runs a function again for tracing, which does not count against the stack's limits."""

    def check_size(self, size: int) -> None:
        self._spent += size
        self.enforce("max_value_size", self._spent, "the size of a value")

    def check_repeats(self, count: int) -> None:
        self.enforce("max_repeat_items", count, "the number of items")
