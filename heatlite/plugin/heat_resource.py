"""What a plugin may ask Heat about one resource, while `heatlite import` takes a stack over from Heat.

A `HeatResource` is passed to the plugin's `handle_import`, which stores what only Heat knows, such
as a generated password.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class HeatResource:
    """A resource as Heat has it, which `handle_import` may ask for what only Heat knows."""

    #: Asks Heat for one of its attributes.
    attribute: Callable[[str], Any]
    #: The names in its nested stack, the oldest first.
    members: Sequence[str] = ()
    #: Asks Heat for the metadata that its agent polls. The import warns if it cannot serve that agent.
    polled_metadata: Callable[[], dict[str, Any]] = dict
