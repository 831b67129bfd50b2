"""Builds maps and lists that remember their line numbers, from a YAML or JSON parser's events.

Nothing here recurses, and what aliases stand for is counted but never copied, so that a document
past a limit costs no more than its text.
"""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from heatlite.scheduler.sharing import maybe_yield
from heatlite.template.faults import Fault, Location, TemplateError
from heatlite.template.limits import Limits

#: Stands for the key `<<`.
MERGE = object()
#: What a value adds to the size of an alias, beside its text.
_BYTES_PER_VALUE = 16


class Map(dict[str, Any]):
    """A parsed map. `lines` has the line of each key."""

    lines: dict[Any, int]
    #: The warnings of the whole document. Only its root map has them.
    warnings: tuple[Fault, ...] = ()


class Seq(list[Any]):
    """A parsed list. `lines` has the line of each item, by index."""

    lines: dict[Any, int]


class _Anchored(NamedTuple):
    """The value of a YAML anchor, with the size and depth that each alias to it adds."""

    value: Any
    size: int
    height: int


@dataclass(slots=True)
class _Open:
    """A map or list whose end has not come yet. A map's items are keys and values by turns."""

    kind: str
    line: int
    anchor: str | None
    size_before: int
    height: int = 1
    items: list[Any] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


class Builder:
    """Assembles a parser's events into a document of `Map` and `Seq`, and enforces the size limits."""

    def __init__(self, file: str, limits: Limits) -> None:
        self._file = file
        self._limits = limits
        self._open = [_Open("seq", 1, None, 0)]
        #: None while the anchored value is still open.
        self._anchors: dict[str, _Anchored | None] = {}
        self._size = self._aliased_size = self._scalars = self._collections = 0
        self.warnings: list[Fault] = []

    @property
    def root(self) -> Any:
        return next(iter(self._open[0].items), None)

    @property
    def expects_key(self) -> bool:
        return self._open[-1].kind in ("map", "set") and len(self._open[-1].items) % 2 == 0

    def error(self, line: int, cause: str) -> TemplateError:
        return TemplateError(Fault(Location(self._file, line), cause))

    def too_deep(self, line: int) -> TemplateError:
        at = Location(self._file, line)
        return self._limits.exceeded("max_nesting", "the nesting of maps and lists", at)

    def warn(self, line: int, cause: str) -> None:
        self.warnings.append(Fault(Location(self._file, line), cause, warning=True))

    def scalar(self, value: Any, length: int, line: int, anchor: str | None = None) -> None:
        size = length + _BYTES_PER_VALUE
        self._size += size
        self._scalars += 1
        if self._scalars > self._limits.max_file_values:
            at = Location(self._file, line)
            raise self._limits.exceeded("max_file_values", "the number of values in the file", at)
        if not self._scalars % 256:
            maybe_yield()
        if anchor:
            self._anchors[anchor] = _Anchored(value, size, 0)
        parent = self._open[-1]
        parent.items.append(value)
        parent.lines.append(line)

    def alias(self, anchor: str, line: int) -> None:
        if anchor not in self._anchors:
            cause = "this alias has no anchor before it; quote text that starts with *"
            raise self.error(line, cause)
        found = self._anchors[anchor]
        if found is None:
            raise self.error(line, f"the alias *{anchor} is inside the value that it stands for")
        self._size += found.size
        self._aliased_size += found.size
        at = Location(self._file, line)
        self._limits.enforce("max_alias_size", self._aliased_size, "what aliases expand to", at)
        self._check_depth(found.height, line)
        maybe_yield()
        self._add(found.value, found.height, line)

    def begin(self, kind: str, line: int, anchor: str | None = None) -> None:
        """Open a map or a list. `kind` is the name of a YAML tag: map, seq, set, omap or pairs."""
        self._check_depth(1, line)
        self._collections += 1
        if self._collections > self._limits.max_file_values:
            what = "the number of maps and lists in the file"
            raise self._limits.exceeded("max_file_values", what, Location(self._file, line))
        if anchor:
            self._anchors[anchor] = None
        self._open.append(_Open(kind, line, anchor, self._size))
        self._size += _BYTES_PER_VALUE

    def end(self) -> None:
        maybe_yield()
        done = self._open.pop()
        value: Map | Seq
        if done.kind == "map":
            value = self._map(done)
        else:
            value = Seq(done.items if done.kind == "seq" else self._tagged_items(done))
            value.lines = dict(enumerate(done.lines[:: 2 if done.kind == "set" else 1]))
        if done.anchor:
            self._anchors[done.anchor] = _Anchored(
                value, self._size - done.size_before, done.height
            )
        self._add(value, done.height, done.line)
        if len(self._open) == 3 and self._open[1].items[-1:] in (["resources"], ["Resources"]):
            # Count the resources as they come, since reading a large file to its end takes seconds.
            count, at = len(self._open[2].items) // 2, Location(self._file, done.line)
            self._limits.enforce("max_resources", count, "the number of resources", at)

    def _add(self, value: Any, height: int, line: int) -> None:
        parent = self._open[-1]
        parent.items.append(value)
        parent.lines.append(line)
        if height >= parent.height:
            parent.height = height + 1

    def _check_depth(self, height: int, line: int) -> None:
        if len(self._open) - 1 + height > self._limits.max_nesting:
            raise self.too_deep(line)

    def _map(self, done: _Open) -> Map:
        keys = done.items[::2]
        if all(type(key) is str for key in keys):
            result = Map(zip(keys, done.items[1::2], strict=True))
            result.lines = dict(zip(keys, done.lines[::2], strict=True))
            if len(result) == len(keys):
                return result
        return self._irregular_map(done)

    def _irregular_map(self, done: _Open) -> Map:
        """Build a map that has merges, repeated keys, or keys that are not strings."""
        merged: dict[Any, tuple[Any, int]] = {}
        own: dict[Any, tuple[Any, int]] = {}
        for key, value, line in zip(
            done.items[::2], done.items[1::2], done.lines[::2], strict=True
        ):
            if key is MERGE:
                for source in reversed(value if isinstance(value, Seq) else [value]):
                    if not isinstance(source, Map):
                        raise self.error(line, "<< merges a map or a list of maps")
                    merged |= {name: (source[name], source.lines[name]) for name in source}
            elif isinstance(key, Map | Seq):
                cause = "a key cannot be a map or a list; quote text that starts with {{ or ["
                raise self.error(line, cause)
            else:
                # Keys are compared before they become strings, so `yes` repeats `1`, as in Heat.
                if key in own:
                    cause = f"duplicate key {_as_key(key)!r}: this replaces line {own[key][1]}"
                    self.warn(line, cause)
                own[key] = value, line
        entries = {_as_key(key): entry for key, entry in (merged | own).items()}
        result = Map((key, value) for key, (value, _) in entries.items())
        result.lines = {key: line for key, (_, line) in entries.items()}
        return result

    def _tagged_items(self, done: _Open) -> list[Any]:
        """Turn a YAML set or ordered pairs into the list that JSON would hold."""
        if done.kind == "set":
            return list(self._map(done))
        if not all(isinstance(item, Map) and len(item) == 1 for item in done.items):
            raise self.error(done.line, f"each item of !!{done.kind} must be a map with one key")
        return [list(pair) for item in done.items for pair in item.items()]


def _as_key(key: Any) -> str:
    return key if isinstance(key, str) else json.dumps(key)
