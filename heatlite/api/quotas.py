"""The limits on what one project may have in the service at once: requests, stacks, operations
and bytes.

Each engine counts what the store holds and what it is admitting itself, so requests that arrive at
several engines in the same moment can overshoot a limit slightly. Deleting is never refused.
"""

import contextlib
import enum
import weakref
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from heatlite.api.errors import ApiError, over_limit
from heatlite.api.settings import ApiSettings
from heatlite.scheduler import green, now
from heatlite.store.usage import Usage

#: The bytes of the current request's body that have been read. None for a request that deletes.
BODY_SIZE = ContextVar[int | None]("body_size", default=None)
#: Seconds for which a project's measured bytes are relied on, while they are within its limit.
_MEASURE_LIFE = 5.0
#: A larger body takes many times its size in memory, so a project may have only a few at once.
_LARGE_BODY, _LARGE_AT_ONCE = 2**20, 2
#: How many of a project's requests in one queue hold memory at once.
_SERVED_AT_ONCE = 16


class Queue(enum.Enum):
    """The kinds of request that take turns separately, so that a slow plan holds up no other kind.

    A change may even read from this very service.
    """

    READS = enum.auto()
    CHANGES = enum.auto()
    SIGNALS = enum.auto()
    #: Following or stopping an operation, and the actions that need no plan.
    CONTROL = enum.auto()


class Quotas:
    """Admits or refuses a project's new stacks, operations and request bodies."""

    def __init__(self, usage: Usage, settings: ApiSettings) -> None:
        self._usage, self._settings = usage, settings
        #: The project and name of each stack that is being created, once for each request.
        self._new_stacks: list[tuple[str, str]] = []
        #: By project: its bytes when they were measured, plus those admitted since.
        self._bytes: dict[str, int] = {}
        self._bytes_expire_at = 0.0
        #: The project and size of each body that has been admitted, and may not be stored yet.
        self._unstored: list[tuple[str, int]] = []
        #: The project of each open request.
        self._requests: list[str] = []
        #: Semaphores, by project.
        self._serving = weakref.WeakValueDictionary[tuple[str, Queue], Any]()
        self._admitting = weakref.WeakValueDictionary[str, Any]()
        self._turns = weakref.WeakValueDictionary[str, Any]()

    @contextlib.contextmanager
    def open_request(self, project: str) -> Iterator[None]:
        """Count a request during the block, or raise a 429 error if the project has too many."""
        most = self._settings.max_requests_per_project
        if self._requests.count(project) >= most:
            raise _too_many(most, "requests")
        self._requests.append(project)
        try:
            yield
        finally:
            self._requests.remove(project)

    def turn_to_serve(self, project: str, queue: Queue) -> Any:
        """Return the semaphore that a request must hold until its response is sent."""
        return self._serving.setdefault((project, queue), green.semaphore(_SERVED_AT_ONCE))

    def turn_to_read(self, project: str, size: int) -> AbstractContextManager[Any]:
        """Return what a request must hold while it has a body of that size in memory."""
        if size <= _LARGE_BODY:
            return contextlib.nullcontext()
        return self._turns.setdefault(project, green.semaphore(_LARGE_AT_ONCE))

    @contextlib.contextmanager
    def new_stack(self, project: str, name: str) -> Iterator[None]:
        """Count a stack while the block creates it, or raise a 413 error if there is no room."""
        self._new_stacks.append((project, name))
        try:
            most = self._settings.max_stacks_per_project
            names = {one for owner, one in self._new_stacks if owner == project}
            if self._usage.stacks(project, besides=names) + len(names) > most:
                cause = f"the project has reached the limit of {most}: [api] max_stacks_per_project"
                raise over_limit(cause)
            yield
        finally:
            self._new_stacks.remove((project, name))

    def admit_operation(self, project: str, planned: Collection[str]) -> None:
        """Raise a 429 error if the project has all the operations that it may have, counting those
        that are being `planned`. Each of these is given by the id of its stack, if that is known."""
        most = self._settings.max_operations_per_project
        if BODY_SIZE.get() is None:
            return
        if self._usage.operations(project, besides=planned) + len(planned) >= most:
            raise _too_many(most, "operations")

    @contextlib.contextmanager
    def storing_body(self, project: str) -> Iterator[None]:
        """Count the current request's body while the block stores it, or raise a 413 error if the
        project has no room for it."""
        if (size := BODY_SIZE.get()) is not None:
            with self._admitting.setdefault(project, green.semaphore()):
                self._admit(project, size)
        self._unstored.append(body := (project, size or 0))
        try:
            yield
        finally:
            self._unstored.remove(body)

    def _admit(self, project: str, size: int) -> None:
        most = self._settings.max_bytes_per_project
        if now() >= self._bytes_expire_at:
            self._bytes, self._bytes_expire_at = {}, now() + _MEASURE_LIFE
        used = self._bytes.get(project)
        if used is None or used + size > most:
            # Count the unstored bodies first, or one that is stored meanwhile might count in neither.
            used = sum(one for owner, one in self._unstored if owner == project)
            used += self._usage.stored_bytes(project)
        if used + size > most:
            raise over_limit(
                f"the project stores {used} bytes, and this request would take it past the limit of "
                f"{most}, so delete some stacks or software configs: [api] max_bytes_per_project"
            )
        self._bytes[project] = used + size


def _too_many(most: int, things: str) -> ApiError:
    return ApiError(
        429,
        "RequestLimitExceeded",
        f"the project has reached the limit of {most} {things} at once, so wait for some to end: "
        f"[api] max_{things}_per_project",
    )
