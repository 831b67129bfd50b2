"""Bounds on what a template may ask for."""

from dataclasses import dataclass

from heatlite.option import option
from heatlite.template.faults import Fault, LimitExceeded, Location


@dataclass(frozen=True)
class Limits:
    max_template_size: int = option(4 * 2**20, "Bytes in one template or other file.", minimum=1)
    max_nested_stack_depth: int = option(10, "Levels of stacks below the root.", minimum=0)
    max_resources: int = option(
        25_000, "Resources in a stack, with those of all its nested stacks.", minimum=1
    )

    def enforce(self, name: str, amount: int, what: str, location: Location) -> None:
        limit = getattr(self, name)
        if amount > limit:
            cause = f"{what} exceeds the limit of {limit}; raise it with [limits] {name}"
            raise LimitExceeded(Fault(location, cause))
