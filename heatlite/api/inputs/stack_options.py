"""Reads a stack's tags, rollback setting and timeout from a request, and checks a snapshot's name."""

from dataclasses import dataclass
from typing import Any

from heatlite.api.errors import bad_request
from heatlite.api.http.call import as_flag, as_number
from heatlite.engine import Request
from heatlite.store.records import Stack
from heatlite.template.definition import Definition

_LONGEST_TAG, _MOST_TAGS = 80, 256
_LONGEST_NAME = 255


@dataclass(frozen=True)
class StackOptions:
    """A stack's tags, whether it rolls back on failure, and its timeout in minutes."""

    tags: list[str]
    rolls_back: bool
    timeout: int | None

    @classmethod
    def of(cls, body: dict[str, Any], kept: Stack | None = None) -> "StackOptions":
        """Read the options from a body. Those that it leaves out come from the stack `kept`."""
        kept = kept or Stack(name="")
        timeout = as_number("timeout_mins", body.get("timeout_mins"))
        return cls(
            kept.tags if body.get("tags") is None else _tags(body["tags"]),
            not as_flag("disable_rollback", body.get("disable_rollback"), not kept.rolls_back),
            kept.timeout_given if timeout is None else timeout or None,
        )

    def request(self, definition: Definition, action: str, repair: bool = False) -> Request:
        """Return the engine's request for a create or an update with these options."""
        return Request(
            definition,
            self.timeout,
            self.rolls_back,
            repair=repair,
            action=action,
            tags=self.tags,
        )

    def record_in(self, root: Stack) -> None:
        """Copy to the stack's record the options that later requests fall back on."""
        root.rolls_back, root.timeout_given = self.rolls_back, self.timeout


def check_snapshot_name(name: Any) -> None:
    if not (isinstance(name, str) and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise bad_request(f"name must be printable text within the limit of {_LONGEST_NAME}.")


def _tags(given: Any) -> list[str]:
    tags = given.split(",", _MOST_TAGS) if isinstance(given, str) else given
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        raise bad_request("tags must be a comma-separated string, or a list of strings.")
    if len(tags) > _MOST_TAGS or any(len(tag) > _LONGEST_TAG or "," in tag for tag in tags):
        raise bad_request(
            f"The limit is {_MOST_TAGS} tags, each of {_LONGEST_TAG} characters and without a comma."
        )
    return list(dict.fromkeys(filter(None, tags)))
