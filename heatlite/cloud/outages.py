"""Tracks how long a service has been answering 503 to a request that cannot safely be sent twice.

A 503 does not prove that such a request had no effect, so its caller looks before trying again.
Callers limit their attempts, and `CloudError.in_outage` tells them which ones not to count.
"""

import contextlib
from collections.abc import Hashable, Iterator

from heatlite.cloud.errors import OutcomeUnknown
from heatlite.scheduler import now


class Outages:
    """Tracks how long each request has been getting 503, to decide whether to keep waiting."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        #: By request: the times of its first 503 and of its latest.
        self._spans: dict[Hashable, tuple[float, float]] = {}

    @contextlib.contextmanager
    def watching(self, request: Hashable) -> Iterator[None]:
        """Wrap one attempt. A 503 is marked `in_outage` until the outage has lasted for the timeout."""
        try:
            yield
        except OutcomeUnknown as error:
            if error.status == 503:
                error.in_outage = self._extend(request) < self._timeout
            raise
        self._spans.pop(request, None)

    def _extend(self, request: Hashable) -> float:
        """Note a 503, and return how long the outage has lasted."""
        first, _ = self._spans.get(request, (now(), 0.0))
        self._spans[request] = (first, now())
        return now() - first

    def forget_ended(self) -> None:
        """Drop the requests that nobody tries any more, so that their next outage starts anew."""
        recent = now() - self._timeout
        self._spans = {key: span for key, span in self._spans.items() if span[1] > recent}
