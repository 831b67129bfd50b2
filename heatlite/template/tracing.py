"""Follows secrets through a template's functions, so that plans mask exactly what derives from them.

The result is a mark, which says which parts of a value are secret. In a script made by
`str_replace`, for example, only the password is masked.

A function whose arguments hold secrets is run once more, with a stand-in for each secret. What the
two results share was made without the secrets, and can be shown. Where the results cannot be
matched, as with a digest, all that the function made is secret.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from heatlite.template.expressions import Call
from heatlite.template.functions.base import OMITTED
from heatlite.template.marks import (
    SHORT,
    Mark,
    Span,
    assembled,
    entries,
    fitted,
    key_origin,
    origin_of,
    part,
    spanned,
    spans_of,
)
from heatlite.template.values import NotKnownYet, Unknown, same

#: The result of each call that has been evaluated, with its mark.
Traces = dict[Call, tuple[Any, Mark]]
#: Marks a value by its text.
Search = Callable[[Any], Mark]

# A stand-in has only letters and digits, which no function escapes.
_STAND_IN = re.compile(r"zq9x(\d+)x9qz")
_QUOTED_STAND_IN = re.compile(f'"{_STAND_IN.pattern}"')


def traced(written: Any, lookup: Callable[[Call], tuple[Any, Mark] | None]) -> tuple[Any, Mark]:
    """Return an expression's value and mark, from the traces of its calls. The value of a call
    that has no trace is unknown."""
    if isinstance(written, Call):
        return lookup(written) or (Unknown(), None)
    if not isinstance(written, dict | list):
        return written, None
    found = ((key, *traced(item, lookup)) for key, item in entries(written))
    kept = [one for one in found if one[1] is not OMITTED]
    if isinstance(written, list):
        return [one[1] for one in kept], assembled((n, None, o[2]) for n, o in enumerate(kept))
    return {key: item for key, item, _ in kept}, assembled((k, None, mark) for k, _, mark in kept)


def carried(source: Any, mark: Mark, value: Any, search: Search) -> Mark:
    """Carry the mark of `source` over to the `value` that converting and checking it gave."""
    if value is source or isinstance(mark, str):
        return fitted(value, mark)
    if isinstance(source, dict) and isinstance(value, dict):
        renamed = _renamed(source, mark, value)
        return assembled(
            (
                key,
                key_origin(mark, key),
                renamed.get(key)
                or (carried(source[key], part(mark, key), item, search) if key in source else None),
            )
            for key, item in value.items()
        )
    if isinstance(source, list) and isinstance(value, list) and len(source) == len(value):
        return assembled(
            (n, None, carried(source[n], part(mark, n), item, search))
            for n, item in enumerate(value)
        )
    if mark:
        return fitted(value, mark if same(source, value) else origin_of(mark))
    return None if source is None or _alike(source, value) else search(value)


def _alike(source: Any, value: Any) -> bool:
    return str(source).lower() == str(value).lower()


def _renamed(source: dict[str, Any], mark: Mark, value: dict[str, Any]) -> dict[str, Mark]:
    """Mark the properties that have taken the value of a former name."""
    found: dict[str, Mark] = {}
    marked = (key for key in source if part(mark, key))
    if lost := [key for key in marked if not _alike(source[key], value.get(key))]:
        new = [key for key in value if isinstance(source.get(key), Unknown) or not source.get(key)]
        for former in lost:
            heirs = [key for key in new if _alike(source[former], value[key])]
            for key in heirs or (new if value.get(former) is None else ()):
                found[key] = carried(source[former], part(mark, former), value[key], lambda _: None)
    return found


def selected(value: Any, mark: Mark, path: list[Any]) -> Mark:
    """Return the mark of what `get_param` finds along a path into a value."""
    for key in path:
        if not isinstance(mark, dict):
            return origin_of(mark)
        try:
            key = key if isinstance(value, dict) else range(len(value))[int(key)]
            value, mark = value[key], part(mark, key)
        except (LookupError, TypeError, ValueError, NotKnownYet):
            return None
    return mark


def derived(result: Any, arguments: Any, mark: Mark, rerun: Callable[[Any], Any] | None) -> Mark:
    """Mark a function's result, given the mark of its arguments and a way to run it again."""
    # First give a hidden map or list one stand-in, which hides its size too. If the function refuses
    # that, give each of its items one (`opened`).
    for opened in (False, True) if rerun else ():
        stand_ins = _StandIns(opened)
        # The function may refuse a stand-in in any way, and that must not fail the stack.
        with contextlib.suppress(Exception):
            assert rerun is not None
            return stand_ins.match(rerun(stand_ins.put(arguments, mark)), result)
    public = set(_public_texts(arguments, mark))
    words = {word for text in public for word in re.findall(r"\w+", text)}
    return _all_but(result, public, public | words, str(origin_of(mark)))


def _public_texts(value: Any, mark: Mark) -> Iterator[str]:
    if isinstance(value, str) and not mark:
        yield value
    elif isinstance(value, dict | list) and not isinstance(mark, str):
        for key, item in entries(value):
            if isinstance(key, str) and not key_origin(mark, key):
                yield key
            yield from _public_texts(item, part(mark, key))


def _all_but(value: Any, texts: set[str], keys: set[str], origin: str) -> Mark:
    """Mark everything but the texts and keys that have passed through a function unchanged."""
    if not isinstance(value, dict | list):
        is_public = isinstance(value, str) and len(value) >= SHORT and value in texts
        return None if is_public else fitted(value, origin)
    parts = [
        (
            key,
            origin if isinstance(value, dict) and key not in keys else None,
            _all_but(item, texts, keys, origin),
        )
        for key, item in entries(value)
    ]
    is_list = isinstance(value, list)
    if all((is_list or of_key) and of_item == origin for _, of_key, of_item in parts):
        return origin
    return assembled(parts)


class _Mismatch(Exception):
    """A function's result depends on a secret in some way other than by holding it."""


class _StandIns:
    """Replaces secrets by stand-ins, and finds the secrets where the stand-ins end up."""

    def __init__(self, opened: bool) -> None:
        self._opened = opened
        self._secrets: dict[str, tuple[Any, str]] = {}

    def put(self, value: Any, mark: Mark) -> Any:
        """Return the value with a stand-in for each secret part."""
        mark = fitted(value, mark)
        if not mark or value in ("", [], {}):
            return value
        if isinstance(value, str):
            pieces, shown_from = [], 0
            for start, end, origin in spans_of(value, mark):
                pieces += [value[shown_from:start], self._new(value[start:end], origin)]
                shown_from = end
            return "".join(pieces) + value[shown_from:]
        if isinstance(mark, str) and not (self._opened and isinstance(value, dict | list)):
            return self._new(value, mark)
        if isinstance(value, dict):
            return {
                self.put(key, key_origin(mark, key)): self.put(item, part(mark, key))
                for key, item in value.items()
            }
        return [self.put(item, part(mark, place)) for place, item in enumerate(value)]

    def match(self, model: Any, real: Any) -> Mark:
        """Mark the `real` result where the `model` has stand-ins. Raises `_Mismatch`."""
        if isinstance(real, Unknown):
            return None
        if isinstance(model, str) and (whole := _STAND_IN.fullmatch(model)):
            return self._secret(whole[1])[1]
        if isinstance(model, str) and isinstance(real, str):
            with contextlib.suppress(_Mismatch):
                return self._match_text(model, real)
            return self._match_text(_QUOTED_STAND_IN.sub(self._unquoted, model), real)
        if not isinstance(real, dict | list):
            if same(model, real):
                return None
        elif isinstance(model, type(real)) and len(model) == len(real):
            return assembled(
                (key, origin_of(self.match(model_key, key)), self.match(model_item, item))
                for (model_key, model_item), (key, item) in zip(
                    entries(model), entries(real), strict=True
                )
            )
        raise _Mismatch

    def _new(self, secret: Any, origin: str) -> str:
        number = str(len(self._secrets))
        self._secrets[number] = secret, origin
        return f"zq9x{number}x9qz"

    def _secret(self, number: str) -> tuple[Any, str]:
        if number not in self._secrets:
            raise _Mismatch
        return self._secrets[number]

    def _unquoted(self, found: re.Match[str]) -> str:
        """Remove the quotes that JSON put around a stand-in, unless the secret behind it is a
        string."""
        return found[0] if isinstance(self._secret(found[1])[0], str) else found[0][1:-1]

    def _match_text(self, model: str, real: str) -> Mark:
        first, *rest = _STAND_IN.split(model)
        spans: list[Span] = []
        at = len(first)
        for number, following in zip(rest[::2], rest[1::2], strict=True):
            secret, origin = self._secret(number)
            is_last = len(spans) + 1 == len(rest) // 2
            for form in _written_forms(secret):
                end = at + len(form + following)
                if real.startswith(form + following, at) and (end == len(real) or not is_last):
                    break
            else:
                raise _Mismatch
            spans.append((at, at + len(form), origin))
            at = end
        if at != len(real) or not real.startswith(first):
            raise _Mismatch
        return spanned(real, spans)


def _written_forms(secret: Any) -> Iterator[str]:
    """Yield the ways in which functions write a value into text."""
    yield (text := str(secret))
    encoded = json.dumps(secret, sort_keys=True, default=str)
    yield encoded[1:-1] if isinstance(secret, str) else encoded
    with contextlib.suppress(UnicodeError):
        yield from (quote(text, safe=""), quote(text), quote_plus(text, safe="/"))
