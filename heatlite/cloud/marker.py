"""The marker: a label that heatlite puts on each object that it creates, to find the object again."""

import hashlib
import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

#: The label that every marked object has, so that one filtered list finds all of heatlite's objects.
LABEL = "heatlite"
_MAX_TAG = 60


@dataclass(frozen=True)
class Marker:
    """A label on a cloud object, by which it is found again after a lost reply or a lost store.

    It is unique to one attempt at a create, and names the root stack and the resource's path.
    """

    stack: str
    path: str
    attempt: str

    @classmethod
    def new(cls, stack: str, path: str, stack_id: str = "") -> Self:
        return cls(stack, path, _prefix(stack_id) + secrets.token_hex(12))

    def is_of(self, stack_id: str) -> bool:
        """Whether the root stack with that id made the object, and not another of the same name."""
        return self.attempt.startswith(_prefix(stack_id))

    @property
    def metadata(self) -> dict[str, str]:
        """The marker as entries for an object's metadata."""
        parts = {"stack": self.stack, "path": self.path, "attempt": self.attempt}
        return {LABEL: "1", **{f"{LABEL}:{k}": _fitted(v, 255) for k, v in parts.items()}}

    @property
    def stack_metadata(self) -> dict[str, str]:
        """The entry of `metadata` that all objects of the stack share. In `tags` it is the second."""
        return {f"{LABEL}:stack": _fitted(self.stack, 255)}

    @property
    def tags(self) -> list[str]:
        """The marker as tags. The last tag is the unique one."""
        parts = {"stack": self.stack, "path": self.path, "attempt": self.attempt}
        prefixed = {f"{LABEL}:{key}=": value for key, value in parts.items()}
        return [LABEL, *(p + _fitted(v, _MAX_TAG - len(p)) for p, v in prefixed.items())]

    @property
    def text(self) -> str:
        """The marker as text for an object's description."""
        return " ".join(self.tags)

    @staticmethod
    def forms(part: str, key: str = "path") -> set[str]:
        """The ways in which a marker may spell a path or a stack's name. A long one is hashed."""
        return {_fitted(part, 255), _fitted(part, _MAX_TAG - len(f"{LABEL}:{key}="))}

    @classmethod
    def from_metadata(cls, entries: Mapping[str, Any]) -> Self | None:
        """Read a marker from metadata, or return None. A long name stays hashed: see `forms`."""
        parts = [entries.get(f"{LABEL}:{key}") or "" for key in ("stack", "path", "attempt")]
        return cls(*parts) if any(parts) else None

    @classmethod
    def from_tags(cls, tags: Iterable[str]) -> Self | None:
        return cls.from_metadata(dict(tag.split("=", 1) for tag in tags if "=" in tag))

    @classmethod
    def on(cls, reading: Mapping[str, Any]) -> Self | None:
        """The marker that an object bears, wherever it is."""
        labels = [*(reading.get("tags") or ()), *(reading.get("description") or "").split()]
        return cls.from_tags(labels) or cls.from_metadata(reading.get("metadata") or reading)

    @staticmethod
    def owns(label: str) -> bool:
        """Whether a tag, a metadata key or a description is part of some marker."""
        return label == LABEL or label.startswith((f"{LABEL}:", f"{LABEL} {LABEL}:"))


def _prefix(stack_id: str) -> str:
    return hashlib.sha256(stack_id.encode()).hexdigest()[:8]


def _fitted(value: str, room: int) -> str:
    """Return the value, or its hash if it is longer than `room` or has unusual characters."""
    if len(value) <= room and re.fullmatch(r"[A-Za-z0-9_.-]+|~[0-9a-f]{24}", value):
        return value
    return "~" + hashlib.sha256(value.encode()).hexdigest()[:24]
