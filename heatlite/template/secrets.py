"""Collects a stack's secret texts, such as hidden parameters' values, and masks them wherever they occur.

It searches by text, which serves for messages, tracebacks, and values from a plugin, the cloud or
an older release. Values that a template's functions make are not searched: they come with marks,
which say exactly which of their parts are secret.
"""

import json
import re
import traceback
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Self

from heatlite.template.marks import (
    MASK,
    SHORT,
    UNNAMED,
    Mark,
    Marks,
    Span,
    assembled,
    entries,
    hide,
    key_origin,
    key_text,
    masked,
    origin_of,
    packed,
    part,
    root,
    secret_texts,
    spanned,
    spans_of,
    texts_in,
)
from heatlite.template.values import Unknown, leaves

__all__ = [
    "MASK",
    "Marks",
    "SecretProperty",
    "Secrets",
    "masked",
    "masked_message",
    "masked_traceback",
    "texts_in",
]

#: Up to this many beginnings of secrets are each searched for. With more, every position is tried.
_FEW = 50
#: A line of a private key, which may be quoted alone or indented.
_KEY_LINE = re.compile(r"^\S{20,}(?=\r?$)", re.MULTILINE)
#: Finds "true" and "false", to mask both if a boolean is secret: either would give the other away.
#: The phrase "true or false" says nothing, and stays.
_BOOLEAN = re.compile(r"(?<!true or )\b(true|false)\b(?! or false)", re.IGNORECASE)
#: What a message may write straight after a number, as in "Requested 20G".
_UNIT = re.compile(r"([KMGT]i?B?|m?s)\b")
_DECIMAL = re.compile(r"\+?(\d+)(\.\d*)?")
#: Every `Secrets` in this process, for messages that belong to no one stack.
_alive: "weakref.WeakSet[Secrets]" = weakref.WeakSet()


class SecretProperty(dict[str, Any]):
    """The name and the value of a property that is declared secret, for `Secrets.add`."""


class Secrets:
    """The secret texts of one stack, for finding and masking them.

    `current` holds the texts that this plan or operation has met. `all` also has the `earlier`
    ones, which were stored with the stack.
    """

    def __new__(cls, earlier: Iterable[str] = ()) -> Self:
        # Register the instance here and not in __init__, so that copies are registered too.
        _alive.add(created := super().__new__(cls))
        return created

    def __init__(self, earlier: Iterable[str] = ()) -> None:
        self.clear()
        for text in earlier:
            self._learn(text, UNNAMED)

    def clear(self) -> None:
        """Forget every secret."""
        self.current: set[str] = set()
        self.all: set[str] = set()
        #: The origins of the hidden parameters that have been bound.
        self.parameters: set[str] = set()
        self._every = _Index()
        # Secrets that no expression accounts for, so that even a literal may hold them.
        self._untraced = _Index()
        # Short secrets that functions have put into longer text.
        self._spliced: dict[str, str] = {}
        self._properties: dict[str, set[str]] = {}
        self._boolean_origin: str | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.all or self.parameters or self._properties)

    def add(self, value: Any, origin: str = "") -> None:
        """Treat every string and number in `value` as a secret. `origin` names it in plans, as in
        "the attribute value of password"."""
        if isinstance(value, SecretProperty):
            for name, item in value.items():
                self._properties.setdefault(name, set()).update(_spellings(item))
                self.add(item, origin or f"the property {name}")
        elif isinstance(value, dict | list | tuple):
            for _, item in entries(value):
                self.add(item, origin)
        else:
            for text in _texts(value):
                if text not in self.current and len(text) >= SHORT:
                    self._untraced.add(text, origin or UNNAMED)
                self.current.add(text)
                self._learn(text, origin or UNNAMED)

    def add_hidden(self, value: Any, origin: str) -> None:
        """Add the value of a hidden parameter, whose keys and booleans are secret too."""
        self.parameters.add(origin)
        self.add_marked(value, origin)
        if any(isinstance(leaf, bool) for leaf in leaves(value)):
            self._boolean_origin = self._boolean_origin or origin

    def add_marked(self, value: Any, mark: Mark) -> None:
        """Add the marked parts of a value that was derived from secrets."""
        for text, origin in secret_texts(value, mark):
            self.current.add(text)
            self._learn(text, origin)
            if len(text) < SHORT and mark != origin and text != value:
                self._spliced.setdefault(text, origin)

    def remember(self, marks: Marks) -> None:
        """Learn the secrets in stored marks, as former ones."""
        for text, origin in marks.get("texts", {}).items():
            self._learn(text, origin)

    def inherit(self, other: "Secrets") -> None:
        """Learn the secrets of another stack, as former ones."""
        for text in other.all - self.all:
            self._learn(text, other._every.origins.get(text, UNNAMED))

    def within(self, value: Any) -> bool:
        """Return whether the text of any secret occurs in the value."""
        return bool(self.all) and self._find(value, None, self._every) is not None

    def mask(self, value: Any) -> Any:
        """Return a message or a value with the text of every secret in it replaced by `MASK`."""
        if self._boolean_origin and isinstance(value, str):
            spans = [(*word.span(), self._boolean_origin) for word in _BOOLEAN.finditer(value)]
            return hide(value, self._find(value, spanned(value, spans), self._every))
        return hide(value, self._find(value, None, self._every)) if self.all else value

    def marks(self, values: dict[str, Any]) -> Marks:
        """Mark a map of values by text alone."""
        return packed(values, self.find(values))

    def with_earlier(self, values: dict[str, Any], marks: Marks) -> Marks:
        """Return `marks`, extended to any earlier secret whose text occurs in `values`.

        That covers the secrets that the stack has stored and that this plan or operation has not
        met.
        """
        if not (unmet := self.all - self.current):
            return marks
        earlier = Secrets(unmet)
        return packed(values, earlier._find(values, root(marks), earlier._every))

    def completed(
        self, values: dict[str, Any], marks: Marks | None, later: Marks | None = None
    ) -> Marks:
        """Add to the marks of `values` the secrets that have come to light since, such as a nested
        template's hidden parameters. Without marks, search by text. `later` are the marks of the
        values that replace these: what is secret there is secret here too."""
        if marks is None or self.is_empty:
            return self.marks(values) if marks is None else marks
        mark = self.complete(values, root(marks))
        if later:
            (theirs := Secrets()).remember(later)
            marked = {name: value for name, value in values.items() if part(root(later), name)}
            found = theirs._find(marked, mark, theirs._every)
            # A boolean has no text to be found by.
            whole = {n: part(root(later), n) for n, v in marked.items() if isinstance(v, bool)}
            mark = assembled(
                (n, None, whole.get(n) or part(found if n in marked else mark, n)) for n in values
            )
        return packed(values, mark)

    def find(self, value: Any, known: Mark = None, *, rewritten: bool = False) -> Mark:
        """Mark a value by text, on top of a `known` mark. If a plugin may have `rewritten` it, as
        a group does to put in an index, a short secret can be in the middle of a word."""
        if self.is_empty:
            return known
        spliced = self._spliced if rewritten else None
        return self._find(value, known, self._every, strict=True, spliced=spliced)

    def complete(self, value: Any, mark: Mark) -> Mark:
        """Add to a traced mark the secrets that tracing cannot see, such as secret properties."""
        if not self._properties and not self._untraced.origins:
            return mark
        return self._find(value, mark, self._untraced)

    def _learn(self, text: str, origin: str) -> None:
        self.all.add(text)
        self._every.add(text, origin)

    def _find(
        self,
        value: Any,
        known: Mark,
        index: "_Index",
        *,
        strict: bool = False,
        spliced: dict[str, str] | None = None,
    ) -> Mark:
        """A `strict` search also marks what may be a coincidence: booleans, and common keys."""
        boolean = self._boolean_origin if strict else None

        def search(value: Any, known: Mark) -> Mark:
            if isinstance(known, str) or value is None or isinstance(value, Unknown):
                return known
            if isinstance(value, str):
                spans = [*spans_of(value, known), *index.spans(value)]
                for text, origin in (spliced or {}).items():
                    spans += [(at, at + len(text), origin) for at in _places(text, value)]
                return spanned(value, spans)
            if isinstance(value, dict):
                return assembled(entry(key, item, known) for key, item in value.items())
            if isinstance(value, list | tuple):
                return assembled((n, None, search(v, part(known, n))) for n, v in enumerate(value))
            return boolean if isinstance(value, bool) else index.origins.get(str(value))

        def entry(key: Any, item: Any, known: Mark) -> tuple[Any, str | None, Mark]:
            name, mark = key_text(key), search(item, part(known, key))
            declared = self._properties.get(name)
            if declared and not isinstance(mark, str) and not declared.isdisjoint(_spellings(item)):
                mark = origin_of(mark) or f"the property {name}"
            origin = key_origin(known, key) or next((s[2] for s in index.spans(name)), None)
            if not origin and (hidden := index.origins.get(f'"{name}"')):
                origin = hidden if strict or mark or not any(_texts(item)) else None
            return key, origin, mark

        return search(value, known)


def masked_traceback(error: BaseException) -> str:
    """Format a traceback and its chain, with the secrets of every stack in this process masked."""
    return masked_message("".join(traceback.format_exception(error)))


def masked_message(text: str) -> str:
    """Mask the secrets of every stack in this process, in a message that belongs to no one stack."""
    spans = [span for secrets in list(_alive) for span in secrets._every.spans(text)]
    return str(hide(text, spanned(text, spans)))


class _Index:
    """Finds many texts, in the forms that quoting gives them, in one other text."""

    def __init__(self) -> None:
        self.origins: dict[str, str] = {}
        self._by_prefix: dict[str, list[str]] = {}
        self._short: list[str] = []

    def add(self, text: str, origin: str) -> None:
        if text in self.origins and (origin == UNNAMED or self.origins[text] != UNNAMED):
            return
        for form in _forms(text):
            if form not in self.origins:
                if len(form) < SHORT:
                    self._short.append(form)
                else:
                    self._by_prefix.setdefault(form[:SHORT], []).append(form)
            if self.origins.get(form, UNNAMED) == UNNAMED:
                self.origins[form] = origin

    def spans(self, text: str) -> Iterator[Span]:
        for start in self._possible_starts(text):
            for form in self._by_prefix.get(text[start : start + SHORT], ()):
                if text.startswith(form, start):
                    yield start, start + len(form), self.origins[form]
        for form in self._short:
            for start in _places(form, text):
                end, before = start + len(form), text[max(start - 2, 0) : start]
                begins = not before[-1:].isalnum() or before in (r"\n", r"\r", r"\t")
                has_unit = form[-1].isdigit() and _UNIT.match(text, end)
                if begins and (has_unit or not text[end : end + 1].isalnum()):
                    yield start, end, self.origins[form]

    def _possible_starts(self, text: str) -> Iterable[int]:
        """Return where a secret may start. With few secrets, searching beats trying every position."""
        if len(self._by_prefix) > _FEW:
            return range(len(text))
        return [start for prefix in self._by_prefix for start in _places(prefix, text)]


def _forms(text: str) -> set[str]:
    """Return the ways in which a text may appear in a message: as it is, escaped, or as a number."""
    forms = {text, repr(text)[1:-1], repr(f'{text}"')[1:-2], json.dumps(text)[1:-1]}
    forms.add(json.dumps(text, ensure_ascii=False)[1:-1])
    if len(text) > 2 and text[0] == text[-1] == '"':
        forms.add(repr(text[1:-1]))
    if "\n" in text:
        forms.update(_KEY_LINE.findall(text))
    if number := _DECIMAL.fullmatch(text):
        # An integer property drops the fraction. A short remainder could be any other number.
        whole, is_exact = number[1].lstrip("0") or "0", not (number[2] or "").strip(".0")
        if is_exact or len(whole) >= SHORT:
            forms.add(whole)
    return forms - {""}


def _places(sought: str, text: str) -> Iterator[int]:
    start = -1
    while (start := text.find(sought, start + 1)) >= 0:
        yield start


def _spellings(value: Any) -> Iterator[str]:
    """Yield the texts and the booleans of a value, alike before and after their conversion."""
    yield from (text.lower() for text in _texts(value))
    yield from (str(leaf).lower() for leaf in leaves(value) if isinstance(leaf, bool))


def _texts(value: Any) -> Iterator[str]:
    for leaf in leaves(value):
        if leaf is not None and not isinstance(leaf, Unknown | bool) and (text := str(leaf)):
            yield text
