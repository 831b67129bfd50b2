"""Keeps secrets out of what people are shown.

Secrets are known by their text, so they stay masked wherever they flow: into a child stack, a
group's members, or a cloud's error message. A function that turns a secret into other text adds
its result here.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

from heatlite.template.values import Unknown, leaves

MASK = "******"
# A shorter secret is masked only as a whole word, or it would blot out most messages.
_PREFIX = 4
_FEW = 50


class Secrets:
    def __init__(self, earlier: Iterable[str] = ()) -> None:
        self.current: set[str] = set()
        self.all: set[str] = set()
        self._by_prefix: dict[str, list[str]] = {}
        self._short: list[str] = []
        for text in earlier:
            self._learn(text)

    def add(self, value: Any) -> None:
        """Treat every string and number in `value` as a secret."""
        for leaf in leaves(value):
            if leaf is not None and not isinstance(leaf, Unknown | bool) and (text := str(leaf)):
                self.current.add(text)
                self._learn(text)

    def add_derived(self, result: Any, source: Any) -> None:
        """Add what was made of a `source` with secrets in it. A part that has passed through
        unchanged is a secret already, or never was one."""
        unchanged = set(leaves(source))
        self.add([leaf for leaf in leaves(result) if leaf not in unchanged])

    def within(self, value: Any) -> bool:
        return bool(self.all) and not _unchanged(value, self.mask(value))

    def mask(self, value: Any) -> Any:
        if not self.all or value is None or isinstance(value, Unknown | bool):
            return value
        if isinstance(value, dict):
            return {self.mask(key): self.mask(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.mask(item) for item in value]
        if isinstance(value, str):
            return self._mask_text(value)
        return MASK if str(value) in self.all else value

    def _learn(self, text: str) -> None:
        if text in self.all:
            return
        self.all.add(text)
        # Messages quote values, which escapes some characters.
        for form in {text, repr(text)[1:-1], json.dumps(text)[1:-1]}:
            if len(form) < _PREFIX:
                self._short.append(re.escape(form))
            else:
                self._by_prefix.setdefault(form[:_PREFIX], []).append(form)

    def _possible_starts(self, text: str) -> Iterable[int]:
        """A search for each of a few secrets is far quicker than a look at each character."""
        if len(self._by_prefix) > _FEW:
            return range(len(text))
        starts = []
        for prefix in self._by_prefix:
            start = -1
            while (start := text.find(prefix, start + 1)) >= 0:
                starts.append(start)
        return sorted(starts)

    def _mask_text(self, text: str) -> str:
        parts, shown_from = [], 0
        for start in self._possible_starts(text):
            for secret in self._by_prefix.get(text[start : start + _PREFIX], ()):
                if text.startswith(secret, start):
                    if start >= shown_from:
                        parts += [text[shown_from:start], MASK]
                    shown_from = max(shown_from, start + len(secret))
        masked = "".join(parts) + text[shown_from:]
        if self._short:
            masked = re.sub(rf"(?<![^\W_])(?:{'|'.join(self._short)})(?![^\W_])", MASK, masked)
        return masked


def _unchanged(value: Any, masked: Any) -> bool:
    return bool((list(value) if isinstance(value, tuple) else value) == masked)
