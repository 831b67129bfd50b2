"""`option`, which declares a configuration option as a field of a settings dataclass.

An option can then be declared beside the code that reads it, without importing oslo.config.
`heatlite.cli.config` turns the fields into oslo.config options, and fills in the dataclasses.
"""

import dataclasses
from typing import TypeVar

T = TypeVar("T")


def option(
    default: T, description: str, *, minimum: float | None = None, secret: bool = False
) -> T:
    metadata = {"help": description, "min": minimum, "secret": secret}
    return dataclasses.field(default=default, repr=not secret, metadata=metadata)
