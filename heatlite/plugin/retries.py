"""Retries a cloud call that is refused only for the moment, such as a change to a busy object."""

from collections.abc import Callable, Sequence
from typing import Any

from heatlite.cloud.errors import CloudError, Conflict, OutcomeUnknown
from heatlite.scheduler import Task, sleep

_PAUSES = (0.25, 0.5, 1, 2, 4, 8, 8, 8)


def is_busy(error: CloudError) -> bool:
    """Whether the error is a 409 that may pass by itself. A full quota does not."""
    return isinstance(error, Conflict) and error.kind != "OverQuota"


def patiently(
    call: Callable[[], Any],
    *,
    looks_first: bool = False,
    passing: Callable[[CloudError], bool] = is_busy,
    wait: Callable[[], Task] | None = None,
    pauses: Sequence[float] = _PAUSES,
) -> Task:
    """A task that calls `call` and returns its result, retrying for half a minute after temporary
    errors.

    `passing(error)` says whether an error is temporary.

    Set `looks_first` if the call reads the object and sends only what is still to do: it is then
    repeated after a lost reply too. The task `wait` runs after each refusal and returns whether the
    object was busy, in which case that time does not count. `pauses` are the seconds between
    consecutive refusals.
    """
    left = iter(pauses)
    while True:
        try:
            return call()
        except CloudError as error:
            if not (looks_first if isinstance(error, OutcomeUnknown) else passing(error)):
                raise
            if wait is not None and (yield from wait()):
                left = iter(pauses)
                continue
            pause = max(_PAUSES) if error.in_outage else next(left, None)
            if pause is None:
                raise
        yield from sleep(pause)
