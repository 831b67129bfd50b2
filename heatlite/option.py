"""Declares an option as a field of a settings dataclass, beside the code that reads it.

`heatlite.cli.config` turns these into oslo.config options and hands the values down.
"""

import dataclasses
from typing import TypeVar

T = TypeVar("T")


def option(default: T, description: str, *, minimum: float | None = None) -> T:
    return dataclasses.field(default=default, metadata={"help": description, "min": minimum})
