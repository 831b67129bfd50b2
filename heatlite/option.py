"""Declares an option as a field of a settings dataclass, beside the code that reads it.

`heatlite.cli.config` turns these into oslo.config options and hands the values down.
"""

import dataclasses
from typing import TypeVar

T = TypeVar("T")


def option(
    default: T, description: str, *, minimum: float | None = None, secret: bool = False
) -> T:
    metadata = {"help": description, "min": minimum, "secret": secret}
    return dataclasses.field(default=default, repr=not secret, metadata=metadata)
