"""The intrinsic function `if`, and the functions of conditions, such as `equals`, `not`, `and` and `or`.

A condition is true, false, or unknown if it depends on a value that is not known yet.
"""

import functools
from typing import TYPE_CHECKING, Any

from heatlite.template.faults import InvalidValue
from heatlite.template.functions.base import OMITTED, Function, known, listed, unpack
from heatlite.template.values import Unknown, describe, is_known
from heatlite.template.versions import Version

if TYPE_CHECKING:
    from heatlite.template.evaluation import Evaluation


def _if(arguments: Any, run: "Evaluation") -> Any:
    condition, *branches = arguments
    truth = run.truth(condition)
    if truth is None:
        for branch in branches:
            run.try_out(branch)
        return Unknown()
    chosen = branches[:1] if truth else branches[1:]
    return run.item(chosen[0]) if chosen else OMITTED


def _if_form(arguments: Any, version: Version) -> None:
    if version.since("2021-04-16"):
        unpack(arguments, "[condition, value if true] and maybe a value if false", 2, 3)
    else:
        unpack(arguments, "[condition, value if true, value if false]", 3)


def _equals(arguments: Any, run: "Evaluation") -> bool:
    one, other = known(arguments)
    return bool(one == other)


def _not(condition: Any, run: "Evaluation") -> Any:
    truth = run.truth(condition)
    return Unknown() if truth is None else not truth


def _not_form(condition: Any, version: Version) -> None:
    if condition is None:
        raise InvalidValue("the argument must be a condition")


def _until(decisive: bool, conditions: Any, run: "Evaluation") -> Any:
    """Evaluate conditions in order, and stop at the first that is `decisive`, for `and` and `or`."""
    undecided = False
    for condition in conditions:
        truth = run.truth(condition, reached=not undecided)
        if truth is decisive:
            return decisive
        undecided |= truth is None
    return Unknown() if undecided else not decisive


def _contains(arguments: Any, run: "Evaluation") -> Any:
    value, within = unpack(arguments, "[value, list]", 2)
    if isinstance(within, list):
        if known(value) in within:
            return True
        return False if is_known(within) else Unknown()
    if not isinstance(known(within), str):
        raise InvalidValue(f"can only look into a list or a string, not {describe(within)}")
    if not isinstance(known(value), str):
        raise InvalidValue(f"a string cannot contain {describe(value)}")
    return value in within


_SEVERAL = listed("condition", "condition", more=True)
_IF = Function(_if, _if_form, lazy=True)
_EQUALS = Function(_equals, listed("value", "value"))
_AND = Function(functools.partial(_until, False), _SEVERAL, lazy=True)
_OR = Function(functools.partial(_until, True), _SEVERAL, lazy=True)

FUNCTIONS = {
    "if": _IF,
    "equals": _EQUALS,
    "and": _AND,
    "or": _OR,
    "not": Function(_not, _not_form, lazy=True),
    "contains": Function(_contains, listed("value", "list")),
    "Fn::If": _IF,
    "Fn::Equals": _EQUALS,
    "Fn::And": _AND,
    "Fn::Or": _OR,
    "Fn::Not": Function(lambda listed, run: _not(listed[0], run), listed("condition"), lazy=True),
}
