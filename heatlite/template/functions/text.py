"""The intrinsic functions that work on text, such as `list_join`, `str_split`, `str_replace` and `digest`."""

import functools
import hashlib
import json
import math
from typing import TYPE_CHECKING, Any

from heatlite.errors import nearest
from heatlite.template.faults import InvalidValue
from heatlite.template.functions.base import (
    Function,
    all_of,
    expect,
    expect_written,
    index,
    known,
    listed,
    mapped,
    unpack,
)
from heatlite.template.values import ITEM_SIZE, Unknown, describe, is_known
from heatlite.template.versions import Version

if TYPE_CHECKING:
    from heatlite.template.evaluation import Evaluation

#: From this version on, maps and lists become JSON in text, and several lists can be joined.
_JSON_IN_TEXT = "2015-10-15"


def _as_text(value: Any, what: str, run: "Evaluation") -> Any:
    if isinstance(value, dict | list):
        if not run.version.since(_JSON_IN_TEXT):
            raise InvalidValue(
                f"{what} can be {describe(value)} only from HOT version {_JSON_IN_TEXT} on"
            )
        return json.dumps(value, sort_keys=True, default=str) if is_known(value) else Unknown()
    return value if isinstance(value, Unknown) else "" if value is None else str(value)


def _join(arguments: Any, run: "Evaluation") -> str:
    delimiter, *lists = unpack(arguments, "[delimiter, list]", 1, math.inf)
    if run.version.since(_JSON_IN_TEXT):
        lists = [one for one in lists if isinstance(one, Unknown) or one]
    texts = []
    for items in all_of(lists, list, "what is joined"):
        for item in items:
            if isinstance(item, int | float):
                raise InvalidValue(f"cannot join {describe(item)}, which is not a string")
            texts.append(_as_text(item, "an item", run))
    separator: str = expect(delimiter, str, "the delimiter")
    run.check_size(len(separator) * len(known(texts)))
    return separator.join(texts)


def _join_form(arguments: Any, version: Version) -> None:
    listed("delimiter", "list", more=version.since(_JSON_IN_TEXT))(arguments, version)


def _substitute(template: Any, params: Any, run: "Evaluation") -> tuple[Any, list[str]]:
    """The text, and the placeholders that were not found. Longer placeholders go first, and
    inserted text is never searched."""
    if not isinstance(template, Unknown):
        expect(template, str, "the template")
    expect(params, dict, "params")
    texts = {key: _as_text(value, f"the value of {key!r}", run) for key, value in params.items()}
    if "" in texts:
        raise InvalidValue("a placeholder cannot be empty")
    # The template's own text is at the even places, and what was inserted at the odd ones.
    pieces, unused = [known(template)], []
    for key in sorted(texts, key=lambda key: (-len(key), key)):
        count = sum(piece.count(key) for piece in pieces[::2]) if key in template else 0
        if not count:
            unused.append(key)
            continue
        length = 0 if isinstance(texts[key], Unknown) else len(texts[key])
        run.check_size(count * (length + ITEM_SIZE) + len(pieces) * ITEM_SIZE)
        before, pieces = pieces, []
        for place, piece in enumerate(before):
            first, *rest = [piece] if place % 2 else piece.split(key)
            pieces.append(first)
            for part in rest:
                pieces += [texts[key], part]
    return "".join(pieces) if is_known(pieces) else Unknown(), unused


def _replace(arguments: Any, run: "Evaluation", *, all_used: bool, all_filled: bool) -> Any:
    params = arguments.get("params")
    if all_filled:
        for key, value in expect(params, dict, "params").items():
            if value in (None, "", [], {}):
                raise InvalidValue(f"the value of {key!r} is empty")
    text, unused = _substitute(arguments.get("template"), params, run)
    if all_used and unused:
        raise InvalidValue(f"the template does not contain {', '.join(map(repr, unused))}")
    return text


def _replace_form(arguments: Any, version: Version) -> None:
    mapped("template", "params")(arguments, version)
    expect_written(arguments["params"], dict, "params")


def _str_replace(*, all_used: bool = False, all_filled: bool = False) -> Function:
    resolve = functools.partial(_replace, all_used=all_used, all_filled=all_filled)
    return Function(resolve, _replace_form)


def _cfn_replace(arguments: Any, run: "Evaluation") -> Any:
    params, template = arguments
    return _substitute(template, params, run)[0]


def _cfn_replace_form(arguments: Any, version: Version) -> None:
    expect_written(unpack(arguments, "[replacements, string]", 2)[0], dict, "the replacements")


def _split(delimiter: Any, text: Any, run: "Evaluation") -> list[str]:
    whole: str = expect(text, str, "what is split")
    if delimiter is not None and not expect(delimiter, str, "the delimiter"):
        raise InvalidValue("the delimiter cannot be empty")
    run.check_size(whole.count(delimiter or " ") * ITEM_SIZE)
    return whole.split(delimiter)


def _str_split(arguments: Any, run: "Evaluation") -> Any:
    delimiter, text, *rest = unpack(
        arguments, "[delimiter, string] and maybe an index", 2, math.inf
    )
    if text is None:
        return None
    parts = _split(delimiter, text, run)
    if not rest:
        return parts
    place = index(rest[0])
    if not -len(parts) <= place < len(parts):
        raise InvalidValue(f"the index must be from 0 to {len(parts) - 1}, not {place}")
    return parts[place]


def _str_split_form(arguments: Any, version: Version) -> None:
    if isinstance(arguments, str | dict):
        raise InvalidValue("the arguments must be [delimiter, string] and maybe an index")


def _digest(arguments: Any, run: "Evaluation") -> str:
    algorithm, text = unpack(arguments, "[algorithm, string]", 2)
    name = expect(algorithm, str, "the algorithm").lower()
    algorithms = sorted(one for one in hashlib.algorithms_available if "shake" not in one)
    if name not in algorithms:
        hint = nearest(name, algorithms) or f"; there are {', '.join(algorithms)}"
        raise InvalidValue(f"unknown algorithm {algorithm!r}{hint}")
    try:
        # Heat digests Latin-1, and another encoding would give another digest.
        data = expect(text, str, "what is digested").encode("latin-1")
    except UnicodeEncodeError:
        raise InvalidValue("only text in Latin-1 can be digested") from None
    return hashlib.new(name, data, usedforsecurity=False).hexdigest()


_JOIN = Function(_join, _join_form)

FUNCTIONS = {
    "list_join": _JOIN,
    "str_replace": _str_replace(),
    "str_replace_strict": _str_replace(all_used=True),
    "str_replace_vstrict": _str_replace(all_used=True, all_filled=True),
    "str_split": Function(_str_split, _str_split_form),
    "digest": Function(_digest),
    "Fn::Join": _JOIN,
    "Fn::Replace": Function(_cfn_replace, _cfn_replace_form),
    "Fn::Split": Function(
        lambda pair, run: _split(pair[0], pair[1], run), listed("delimiter", "string")
    ),
    # As in Heat, Fn::Base64 returns its text unchanged. The resource that takes the text encodes it.
    "Fn::Base64": Function(lambda text, run: expect(text, str, "the argument")),
}
