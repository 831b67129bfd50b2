"""Faults that a test injects into the simulator's HTTP calls: errors, lost connections and delays."""

import random
import re
from dataclasses import dataclass
from typing import Literal

from heatlite.simulator.api import Request


@dataclass(eq=False)
class Fault:
    """One injected fault: which calls it matches, and what happens to them.

    `Simulator.inject` describes the fields. `hits` counts the calls that the fault has affected.
    """

    service: str | None = None
    method: str | None = None
    path: str | None = None
    action: str | None = None
    count: int | None = None
    skip: int = 0
    rate: float = 1.0
    seed: int = 0
    status: int | None = None
    message: str | None = None
    gateway: bool = False
    retry_after: int | None = None
    drop: Literal["before", "after"] | None = None
    lands_after: float | None = None
    latency: float = 0.0
    hits: int = 0

    def __post_init__(self) -> None:
        if self.drop not in (None, "before", "after"):
            raise ValueError(f"drop is 'before' or 'after', not {self.drop!r}")
        if self.lands_after is not None and not self.status:
            self.drop = "after"
        if not (self.status or self.drop or self.latency):
            raise ValueError("a fault needs a status, a drop, lands_after or a latency")
        if self.gateway and not self.status:
            raise ValueError("a gateway's fault needs a status")
        self._random = random.Random(self.seed)

    @property
    def fails(self) -> bool:
        return bool(self.status or self.drop)

    def remove(self) -> None:
        """Stop the fault from affecting any further call."""
        self.count = self.hits

    def strikes(self, request: Request) -> bool:
        """Decide whether the fault affects this request, and count the request if it does."""
        matches = (
            self.service in (None, request.service)
            and self.method in (None, request.method)
            and re.search(self.path or "", request.path)
            and (
                not self.action or (isinstance(request.body, dict) and self.action in request.body)
            )
        )
        if not matches or self.hits == self.count:
            return False
        if self.skip:
            self.skip -= 1
            return False
        struck = self._random.random() < self.rate
        self.hits += struck
        return struck
