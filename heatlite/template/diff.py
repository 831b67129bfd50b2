"""Describes, for a plan, how two maps of values differ.

Values are compared as they are and shown masked. Nothing that differs is cut.
"""

import json
import re
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from heatlite.template.marks import (
    MASK,
    SHORT,
    UNNAMED,
    Mark,
    Marks,
    fitted,
    hide,
    key_origin,
    key_text,
    origins,
    part,
    root,
    spanned,
    spans_of,
)
from heatlite.template.matching import changed_ranges
from heatlite.template.values import Unknown, is_known, same

_CONTEXT = 2
_PLAIN_KEY = re.compile(r"[A-Za-z_][\w:-]*", re.ASCII)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class _Side(NamedTuple):
    """A value before or after the change, with its mark, which says which parts are secret."""

    value: Any
    mark: Mark

    def at(self, key: Any) -> "_Side":
        item = self.value.get(key) if isinstance(self.value, dict) else self.value[key]
        return _Side(item, fitted(item, part(self.mark, key)))

    @property
    def is_secret(self) -> bool:
        return isinstance(self.mark, str) and is_known(self.value)

    def __str__(self) -> str:
        if self.is_secret:
            return f"(secret{_source(*origins(self.mark))})"
        return shown(hide(self.value, self.mark))


class _Line(NamedTuple):
    """A line of a text: as it is (`true`), as it is shown, and each secret in it with its origin.

    A secret of several lines is part of one line.
    """

    true: str
    masked: str
    secrets: tuple[tuple[str, str], ...]


def differences(
    before: dict[str, Any], after: dict[str, Any], before_marks: Marks, after_marks: Marks
) -> list[str]:
    """Return the lines that show each changed leaf by its path, with secrets masked."""
    return list(_maps("", _Side(before, root(before_marks)), _Side(after, root(after_marks))))


def split_unknown(values: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the values with None for each unknown part, and the paths of those parts."""
    paths: list[str] = []

    def known(value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {key: known(item, _path(path, key_text(key))) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [known(item, f"{path}[{place}]") for place, item in enumerate(value)]
        if isinstance(value, Unknown):
            paths.append(path)
            return None
        return value

    return known(values, ""), paths


def _path(path: str, key: str) -> str:
    if _PLAIN_KEY.fullmatch(key):
        return f"{path}.{key}" if path else key
    return f"{path}[{shown(key)}]"


def shown(value: Any) -> str:
    """Write a value that is already masked, whole and on one line."""
    return "(unset)" if value is None else _printable(_json(value))


def _json(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_json(key_text(key))}: {_json(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_json, value))}]"
    if isinstance(value, Unknown):
        return "(known after apply)"
    return json.dumps(value, ensure_ascii=False, default=repr)


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def _source(*named: str) -> str:
    names = dict.fromkeys(name for one in named for name in one.split(" and ") if name != UNNAMED)
    return _printable(f", from {' and '.join(names)}") if names else ""


def _compare(path: str, old: _Side, new: _Side) -> Iterator[str]:
    if same(old.value, new.value):
        return
    is_open = not isinstance(old.mark, str) and not isinstance(new.mark, str)
    if old.is_secret and new.is_secret:
        source = _source(*origins(new.mark)) or _source(*origins(old.mark))
        yield f"{path}: (secret) changes{source}"
    elif is_open and isinstance(old.value, dict) and isinstance(new.value, dict):
        yield from _maps(path, old, new)
    elif is_open and isinstance(old.value, list | tuple) and isinstance(new.value, list | tuple):
        yield from _lists(path, old, new)
    else:
        yield from _leaves(path, *_shared_secrets(old, new))


def _shared_secrets(old: _Side, new: _Side) -> tuple[_Side, _Side]:
    """Mask on both sides what is secret on one, as when a parameter has just been made hidden."""
    if isinstance(old.value, str) and isinstance(new.value, str):
        return _also_hiding(old, new), _also_hiding(new, old)
    if isinstance(old.value, dict | list) and isinstance(new.value, dict | list):
        # The two may have any key or item in common.
        whole = next((side.mark for side in (new, old) if isinstance(side.mark, str)), None)
        if whole and old.value and new.value:
            return _Side(old.value, whole), _Side(new.value, whole)
    return old, new


def _also_hiding(side: _Side, other: _Side) -> _Side:
    """Return `side`, with every secret text of `other` marked in it too."""
    spans = spans_of(side.value, side.mark)
    own = {side.value[start:end] for start, end, _ in spans}
    theirs = {other.value[a:b]: origin for a, b, origin in spans_of(other.value, other.mark)}
    for text, origin in theirs.items():
        if len(text) >= SHORT and text not in own:
            places = re.finditer(re.escape(text), side.value)
            spans += [(place.start(), place.end(), origin) for place in places]
    return _Side(side.value, spanned(side.value, spans) or side.mark)


def _leaves(path: str, old: _Side, new: _Side) -> Iterator[str]:
    """Yield the lines for two values that are not compared item by item: texts, numbers and secrets."""
    visible = [hide(*side) for side in (old, new)]
    if old.is_secret and new.is_secret:
        yield f"{path}: (secret) changes{_source(*origins(new.mark))}"
    elif same(*visible) and isinstance(old.value, str) and not (old.is_secret or new.is_secret):
        yield f"{path}: only a secret in it changes{_changed_secrets(_lines(old), _lines(new))}"
    elif (
        all(isinstance(one, str | None) for one in visible)
        and any("\n" in one for one in visible if one)
        and not (old.is_secret or new.is_secret)
    ):
        notes = " (was unset)" if old.value is None else " (now unset)" if new.value is None else ""
        yield f"{path}:{notes}"
        yield from _text(_lines(old), _lines(new))
    else:
        line = f"{path}: {old} -> {new}"
        if isinstance(old.mark, list) and isinstance(new.mark, list):
            before, after = _lines(old), _lines(new)
            if [one.secrets for one in before] != [one.secrets for one in after]:
                line += f" (a secret in it changes too{_changed_secrets(before, after)})"
        yield line


def _maps(path: str, old: _Side, new: _Side) -> Iterator[str]:
    old, new = (_Side({key_text(k): v for k, v in s.value.items()}, s.mark) for s in (old, new))
    for key in {**old.value, **new.value}:
        is_secret = key_origin(old.mark, key) or key_origin(new.mark, key)
        inner = f"{path}[{MASK}]" if is_secret else _path(path, key)
        before, after = old.at(key), new.at(key)
        if before.value is not None or after.value is not None:
            yield from _compare(inner, before, after)
        elif path and (key in old.value) != (key in new.value):
            yield f"{inner}: {'null -> (unset)' if key in old.value else '(unset) -> null'}"


def _lists(path: str, old: _Side, new: _Side) -> Iterator[str]:
    keys = ([_identity(item) for item in side.value] for side in (old, new))
    for gone, come in changed_ranges(*keys):
        if len(gone) == len(come):
            for before, after in zip(gone, come, strict=True):
                yield from _compare(f"{path}[{after}]", old.at(before), new.at(after))
        else:
            yield from (f"{path}[{place}]: removed {old.at(place)}" for place in gone)
            yield from (f"{path}[{place}]: added {new.at(place)}" for place in come)


def _identity(value: Any) -> Hashable:
    """Return something that is equal for values that are the `same`."""
    if isinstance(value, dict):
        return frozenset((str(key), _identity(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_identity, value))
    return object() if isinstance(value, Unknown) else repr(value)


def _lines(side: _Side) -> list[_Line]:
    text, lines, at = side.value or "", [], 0
    true: list[str] = []
    visible: list[str] = []
    secrets: list[tuple[str, str]] = []
    for start, end, origin in [*spans_of(text, side.mark), (len(text), len(text), "")]:
        for piece in _LINE.findall(text[at:start]):
            true.append(piece)
            visible.append(piece)
            if piece.endswith("\n"):
                lines.append(_Line("".join(true), "".join(visible), tuple(secrets)))
                true, visible, secrets = [], [], []
        if origin:
            true.append(text[start:end])
            visible.append(MASK)
            secrets.append((text[start:end], origin))
        at = end
    return [*lines, _Line("".join(true), "".join(visible), tuple(secrets))] if true else lines


def _changed_secrets(old: list[_Line], new: list[_Line]) -> str:
    before, after = ([secret for line in side for secret in line.secrets] for side in (old, new))
    kept = {text for text, _ in before}
    changed = [origin for text, origin in after if text not in kept]
    return _source(*(changed or [origin for _, origin in after or before]))


def _text(old: list[_Line], new: list[_Line]) -> Iterator[str]:
    """Yield a line-by-line diff of two texts, with a little context around each change."""
    changes = changed_ranges([line.true for line in old], [line.true for line in new])
    shown_to = -1
    for number, (gone, come) in enumerate(changes):
        lead = min(_CONTEXT, come.start - max(shown_to, 0))
        if come.start - lead > shown_to:
            yield f"  @@ line {come.start - lead + 1} @@"
        yield from _context(old, new, gone.start - lead, range(come.start - lead, come.start))
        before, after = old[gone.start : gone.stop], new[come.start : come.stop]
        yield from (f"  - {_written(line)}" for line in before)
        alike = {line.masked: line for line in before}
        for line in after:
            counterpart = alike.get(line.masked)
            is_changed = counterpart is not None and counterpart.true != line.true
            note = (
                f"  (secret changes{_changed_secrets([counterpart], [line])})"
                if counterpart and is_changed
                else ""
            )
            yield f"  + {_written(line)}{note}"
        following = changes[number + 1][1].start if number + 1 < len(changes) else len(new)
        shown_to = min(come.stop + _CONTEXT, following)
        yield from _context(old, new, gone.stop, range(come.stop, shown_to))


def _context(old: list[_Line], new: list[_Line], old_start: int, places: range) -> Iterator[str]:
    for old_place, place in enumerate(places, old_start):
        line = new[place] if new[place].secrets else old[old_place]
        yield f"    {_written(line)}"


def _written(line: _Line) -> str:
    """Write a line so that white space at its end and control characters can be seen."""
    text = line.masked.removesuffix("\n")
    if not text.isprintable() or text != text.rstrip() or text.startswith('"'):
        text = shown(text)
    return text if line.masked.endswith("\n") else f"{text}  (no newline at the end)"
