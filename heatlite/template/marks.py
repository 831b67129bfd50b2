"""Marks say which parts of a value are secret, and where each secret came from.

A `Mark` is JSON data that follows the shape of its value:

- None: nothing is secret.
- A string: the whole value is secret, and the string is its origin.
- A list, for a text: the text's checksum, then `[start, end, origin]` for each secret in it.
- A map, for a map or a list: `"v:KEY"` is the mark of an item, `"k:KEY"` the origin of a secret key.

A mark that does not fit its value hides the whole value.
"""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from heatlite.template.values import Unknown, is_known

MASK = "******"
#: The origin of a secret that was stored or added without one.
UNNAMED = "a secret"
#: A shorter text is searched for only as a whole word, or it would blot out most messages.
SHORT = 4
_WORD = re.compile(r"[^\W_]{0,16}")
_COMMON_KEY = re.compile(r"[A-Z]?[a-z_]{0,15}|\d{1,3}")

Mark = str | list[Any] | dict[str, Any] | None
#: The marks of a map of values, with the secret texts in them. Empty if nothing is secret.
Marks = dict[str, Any]
Span = tuple[int, int, str]


def masked(values: dict[str, Any], marks: Marks) -> dict[str, Any]:
    """Return the whole values, with only their secret parts replaced by `MASK`."""
    return dict(hide(values, root(marks)))


def texts_in(marks: Marks) -> set[str]:
    """Return the secret texts that the marked values hold."""
    return set(marks.get("texts", ()))


def root(marks: Marks) -> Mark:
    """Return the mark of the whole map of values."""
    return marks.get("mark") if marks else None


def packed(values: dict[str, Any], mark: Mark) -> Marks:
    """Return the marks to store for a map of values. The map's own keys are never masked."""
    mark = assembled((name, None, part(mark, name)) for name in values) if mark else None
    return {"mark": mark, "texts": dict(secret_texts(values, mark))} if mark else {}


def entries(value: Any) -> Iterable[tuple[Any, Any]]:
    """Return the keys and items of a map, or the indices and items of a list."""
    return value.items() if isinstance(value, dict) else enumerate(value)


def key_text(key: Any) -> str:
    """Return a key as it reads after a round trip through JSON."""
    return key if isinstance(key, str) else json.dumps(key, default=str)


def part(mark: Mark, key: Any) -> Mark:
    """Return the mark of one item of a map or a list."""
    return mark.get(f"v:{key_text(key)}") if isinstance(mark, dict) else origin_of(mark)


def key_origin(mark: Mark, key: Any) -> str | None:
    """Return the origin of a map's key, or None if the key is no secret."""
    return mark.get(f"k:{key_text(key)}") if isinstance(mark, dict) else origin_of(mark)


def assembled(parts: Iterable[tuple[Any, str | None, Mark]]) -> Mark:
    """Make the mark of a map or a list from each key, the key's origin and the item's mark."""
    mark: dict[str, Any] = {}
    for key, of_key, of_item in parts:
        if of_key:
            mark[f"k:{key_text(key)}"] = of_key
        if of_item:
            mark[f"v:{key_text(key)}"] = of_item
    return mark or None


def spanned(text: str, spans: Iterable[Span]) -> Mark:
    """Make the mark of a text from the places of its secrets, which may overlap."""
    merged: list[list[Any]] = []
    for start, end, origin in sorted(spans, key=lambda span: (span[0], -span[1])):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(end, merged[-1][1])
        else:
            merged.append([start, end, origin])
    if len(merged) == 1 and merged[0][:2] == [0, len(text)]:
        return str(merged[0][2])
    return [_checksum(text), *merged] if merged else None


def spans_of(text: str, mark: Mark) -> list[Span]:
    """Return the places of the secrets in a text, in order."""
    mark = fitted(text, mark)
    if isinstance(mark, list):
        return [(start, end, origin) for start, end, origin in mark[1:]]
    return [(0, len(text), mark)] if isinstance(mark, str) else []


def fitted(value: Any, mark: Mark) -> Mark:
    """Return the mark, or one that hides the whole value if it was made for another value."""
    if not mark or value is None or isinstance(value, Unknown):
        return None
    if isinstance(mark, list):
        fits = isinstance(value, str) and mark[0] == _checksum(value)
    else:
        fits = isinstance(value, dict | list | tuple)
    return mark if fits else origin_of(mark)


def origins(mark: Mark) -> Iterator[str]:
    """Yield the origin of each secret part."""
    if isinstance(mark, dict):
        for inner in mark.values():
            yield from origins(inner)
    elif isinstance(mark, list):
        yield from (span[2] for span in mark[1:])
    elif mark:
        yield mark


def origin_of(mark: Mark) -> str | None:
    """Return the origin of a value that is made of all the marked parts."""
    if mark is None or isinstance(mark, str):
        return mark
    return " and ".join(dict.fromkeys(o for one in origins(mark) for o in one.split(" and ")))


def hide(value: Any, mark: Mark) -> Any:
    """Return the value with its marked parts replaced by `MASK`."""
    mark = fitted(value, mark)
    if not mark:
        return value
    if isinstance(mark, str) and is_known(value):
        return MASK
    if isinstance(value, str):
        pieces, shown_from = [], 0
        for start, end, _ in spans_of(value, mark):
            pieces += [value[shown_from:start], MASK]
            shown_from = end
        return "".join(pieces) + value[shown_from:]
    if not isinstance(value, dict):
        return [hide(item, part(mark, place)) for place, item in enumerate(value)]
    result, count = {}, 0
    for key, item in value.items():
        shown = key
        if key_origin(mark, key):
            # Numbered, so that one hidden key does not take the place of another.
            count += 1
            shown = MASK if count == 1 else f"{MASK} ({count})"
        result[shown] = hide(item, part(mark, key))
    return result


def secret_texts(value: Any, mark: Mark) -> Iterator[tuple[str, str]]:
    """Yield the texts by which the marked parts can be recognised elsewhere, with their origins."""
    mark = fitted(value, mark)
    if not mark or isinstance(value, bool):
        return
    if isinstance(value, dict | list | tuple):
        for key, item in entries(value):
            if isinstance(value, dict) and (origin := key_origin(mark, key)):
                # A key is often a common word, which counts only between quotes.
                yield f'"{key_text(key)}"', origin
                if not _COMMON_KEY.fullmatch(key_text(key)):
                    yield key_text(key), origin
            yield from secret_texts(item, part(mark, key))
        return
    text = str(value)
    for start, end, origin in spans_of(text, mark):
        if start < end:
            yield text[start:end], origin
        if 0 < end - start < SHORT:
            # A search finds a short secret only as a word, so the word around it is one too.
            before, after = text[max(start - 16, 0) : start][::-1], text[end : end + 16]
            yield text[start - _word_length(before) : end + _word_length(after)], origin


def _word_length(text: str) -> int:
    match = _WORD.match(text)
    return match.end() if match else 0


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"))
