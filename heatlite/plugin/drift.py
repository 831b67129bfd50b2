"""`Difference`, with which a plugin reports drift: a cloud object that no longer matches its properties."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Difference:
    """Describes a drifted property in more detail than its actual value, for `Resource.drift`."""

    #: What the cloud has, in the notation of the template.
    actual: Any
    #: What it should have, if the template does not say: a default, or a state such as "ACTIVE".
    expected: Any = None
    #: What others have added and a repair would remove, one phrase each. That needs consent.
    additions: tuple[str, ...] = ()
    #: Why a repair cannot put it right. It is then reported and left alone.
    obstacle: str | None = None
