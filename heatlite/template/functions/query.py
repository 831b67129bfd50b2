"""The intrinsic function `yaql`. The library is slow to load, so it is imported on first use."""

import collections.abc  # noqa: F401  (yaql uses it without importing it)
import copy
import functools
import itertools
import json
import string
from datetime import datetime
from typing import TYPE_CHECKING, Any

from heatlite.template import bounds
from heatlite.template.faults import InvalidValue
from heatlite.template.functions.base import Function, expect, is_data, known, mapped, only_keys
from heatlite.template.values import NotKnownYet
from heatlite.template.versions import Version

if TYPE_CHECKING:
    from heatlite.template.evaluation import Evaluation

#: The bytes that yaql may take beyond its quota, since it measures a value only once it is made.
_WORKING_MEMORY = 256 * 2**20
#: An expression of more characters is not parsed ahead, but only when it runs, under its time limit.
_QUICKLY_PARSED = 10_000


@functools.cache
def _library() -> tuple[Any, Any]:
    import yaql
    from yaql.language import specs, yaqltypes

    context = yaql.create_context().create_child_context()
    declared = specs.parameter("__text", yaqltypes.String())(specs.extension_method(_format))
    context.register_function(declared, name="format")
    return yaql.YaqlFactory().create({"yaql.convertSetsToLists": True}), context


def _format(__text: str, *values: Any, **named: Any) -> str:
    """yaql's former `format`, which TripleO's templates use. yaql dropped it because Python's own lets a
    field reach into objects, so here a field is only empty, a number or a name."""
    from yaql.standard_library.strings import str_

    given, numbers = {str(at): one for at, one in enumerate(values)} | named, itertools.count()
    parts = []
    for literal, field, form, conversion in string.Formatter().parse(__text):
        parts.append(literal)
        if field is not None:
            field = field or str(next(numbers))
            if form or conversion or field not in given:
                raise ValueError(
                    f"format cannot fill the field {field!r}: write {{}}, {{0}} or {{name}}"
                )
            parts.append(str_(given[field]))
    return "".join(parts)


@functools.lru_cache(maxsize=512)
def _parsed(expression: str) -> Any:
    from yaql.language.exceptions import YaqlException

    shared = _library()[0]
    # Use a copy of the parser, which holds state: another thread may parse in the middle of this.
    own = type(shared)(
        shared.lexer.clone(), copy.copy(shared.parser), shared.options, shared.factory
    )
    try:
        return own(expression)
    except (YaqlException, ValueError) as error:
        raise InvalidValue(f"the expression is not valid: {error}") from None


def _form(arguments: Any, version: Version) -> None:
    mapped("expression")(arguments, version)
    only_keys(arguments, ("expression", "data"))
    # Data that is not written is an empty map, whereas data that an `if` leaves out is null.
    arguments.setdefault("data", {})


def _check_syntax(arguments: Any, version: Version) -> None:
    written = arguments["expression"]
    if is_data(written) and len(expect(written, str, "the expression")) <= _QUICKLY_PARSED:
        _parsed(written)


def _yaql(arguments: Any, run: "Evaluation") -> Any:
    with run.bound.library.spending_time(run.at):
        return _evaluate(arguments, run)


def _evaluate(arguments: Any, run: "Evaluation") -> Any:
    from yaql.language import exceptions, expressions

    expression, limits = expect(arguments.get("expression"), str, "the expression"), run.limits
    engine, context = _library()
    options = {
        "yaql.limitIterators": limits.max_yaql_items,
        "yaql.memoryQuota": limits.max_yaql_memory,
    }
    try:
        with bounds.within(
            limits.max_expression_seconds, _WORKING_MEMORY + 4 * limits.max_yaql_memory
        ):
            statement = expressions.Statement(_parsed(expression).expression, engine.copy(options))
            data = {"data": known(arguments.get("data"))}
            result = statement.evaluate(data, context.create_child_context())
            return json.loads(json.dumps(result, default=_plain))
    except InvalidValue:
        if not run.bound.secrets.within(expression):
            raise
        # The parser quotes the piece of the expression at which it stopped.
        cause = "the expression is not valid (the details may hold a secret)"
    except NotKnownYet:
        raise
    except bounds.OutOfTime:
        raise limits.exceeded("max_expression_seconds", "the time of yaql", run.at) from None
    except exceptions.CollectionTooLargeException:
        raise limits.exceeded("max_yaql_items", "a collection's length in yaql", run.at) from None
    except (exceptions.MemoryQuotaExceededException, MemoryError):
        raise limits.exceeded("max_yaql_memory", "a value's size in yaql", run.at) from None
    except Exception as error:
        if run.bound.secrets.within(arguments):
            cause = f"{type(error).__name__} (the details may hold a secret)"
        else:
            cause = f"there is no key {error}" if isinstance(error, KeyError) else str(error)
            cause = cause[:500] or type(error).__name__
    raise InvalidValue(cause)


def _plain(value: Any) -> str:
    return f"{value:%Y-%m-%dT%H:%M:%S.%f}" if isinstance(value, datetime) else str(value)


FUNCTIONS = {"yaql": Function(_yaql, _form, _check_syntax, source="opaque")}
