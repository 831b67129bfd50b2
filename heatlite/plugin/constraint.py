"""Custom constraints: entry points in `heatlite.constraints` that name a `Constraint`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Constraint:
    """`check` raises `ValueError` or `CloudError` with the cause.

    With a `service` it is called as `check(value, cloud)`, before anything is created. Without, it
    is called as `check(value)`, by `validate` too.
    """

    check: Callable[..., Any]
    service: str | None = None
