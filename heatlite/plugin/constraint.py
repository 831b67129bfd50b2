"""Custom constraints, such as `nova.flavor`, which a template names under `custom_constraint`.

Each is an entry point in `heatlite.constraints`. It names either a `Constraint`, or the class of a
`Collection` (one kind of cloud object), in which case the value must name an existing object of
that kind.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.collection import Collection


@dataclass(frozen=True)
class Constraint:
    """A custom constraint: a named check of a parameter's or a property's value.

    `check` raises `ValueError` or `CloudError` with the cause.

    With a `service` it is called as `check(value, cloud)`, before anything is created. Without, it
    is called as `check(value)`, by `validate` too.
    """

    check: Callable[..., Any]
    service: str | None = None

    @classmethod
    def exists(cls, kind: type[Collection]) -> Self:
        """Make a constraint that the value, or each item of a list, names an object of that collection.

        An empty name passes, since templates use it for "none".
        """

        def check(names: Any, cloud: Cloud) -> None:
            for name in filter(None, names if isinstance(names, list) else [names]):
                cloud.collection(kind).find(name)

        return cls(check, kind.service)
