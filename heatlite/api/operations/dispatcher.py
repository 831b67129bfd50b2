"""Runs each stack operation on its own green thread, and takes up those that no engine runs.

An operation for which this engine has no room is planned and stored like any other, and then left
as if the engine had stopped. So whichever engine first has room continues it.
"""

import contextlib
import itertools
import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from heatlite.api.errors import ApiError, hung_up, in_progress, not_found
from heatlite.api.metrics import Metrics
from heatlite.api.operations.capacity import Capacity
from heatlite.api.quotas import BODY_SIZE, Quotas
from heatlite.engine import SIGNAL, Busy, Engine, Requester, Superseded, give_up, resume
from heatlite.errors import HeatliteError
from heatlite.scheduler import garbage, green, now, sharing, wall_time
from heatlite.scheduler.doorbell import Doorbell, install
from heatlite.store.records import IN_PROGRESS, Stack, StoreError
from heatlite.store.store import Store
from heatlite.template.secrets import masked_traceback

LOG = logging.getLogger(__name__)
#: Seconds that running work gets to reach a point at which it can be left.
_LEAVING = 20.0
#: Says whether the client of the current request is still there.
IS_AWAITED = ContextVar[Callable[[], bool]]("is_awaited", default=lambda: True)
REQUEST_ID = ContextVar("request_id", default="-")
_INHERITED: list[ContextVar[Any]] = [IS_AWAITED, REQUEST_ID, BODY_SIZE]


class Job(Requester):
    """One operation or signal that runs in the background, and the request that waits for its start.

    The engine calls `check` with the stack's record once it holds the lock. `check` may raise to
    refuse the work, and may change the record.
    """

    unattended = True

    def __init__(
        self, check: Callable[[Stack], None], supersedes: bool = False, user: str | None = None
    ) -> None:
        self.supersedes, self.user = supersedes, user
        #: False for a signal, which the metrics do not count as an operation.
        self.is_operation = True
        #: False if the request waits for the job's end, so the job cannot be left for another engine.
        self.may_wait = True
        #: The job's project, and whether the job counts towards this engine's limit of operations.
        self.project, self.has_place = sharing.TENANT.get(), False
        #: The id of its root stack, from the moment that the engine has read or made the record.
        self.stack_id = ""
        #: For new work that has yet to be admitted: what decides whether this engine has room.
        self.capacity: Capacity | None = None
        self.root: Stack | None = None
        self.answered = green.event()
        self.error: Exception | None = None
        self._check = check
        self._interrupt: Callable[[], None] | None = None
        self._is_leaving = False

    def check(self, root: Stack) -> None:
        if self._is_leaving:
            raise stopping()
        # If this process was frozen, the client may have gone to another engine and asked for more.
        if not (self.answered.ready() or IS_AWAITED.get()()):
            raise hung_up()
        # An operation that waits for an engine holds no lock.
        if self.is_operation and root.operation.is_due and not (self.supersedes or self.continues):
            raise Busy(root.name)
        self._check(root)
        self.stack_id = root.id

    def accepted(self, root: Stack) -> None:
        if self.continues and self.root is None:
            LOG.info("stack %s (%s): took up its work", root.name, root.id)
        self.root, self.stack_id = root, root.id
        self.answer()

    def run(self, work: Callable[[], object]) -> None:
        """Do the job's work, on its own green thread."""
        work()

    def answer(self) -> None:
        """Let the waiting request send its response."""
        if not self.answered.ready():
            self.answered.send()

    @contextlib.contextmanager
    def running(self, interrupt: Callable[[], None]) -> Iterator[None]:
        if self._is_leaving:
            raise stopping()
        self._interrupt, capacity, self.capacity = interrupt, self.capacity, None
        if capacity and self.is_operation and (self.unattended or self.ticket) and self.may_wait:
            self.has_place = capacity.admit(self.project)
            if not self.has_place:
                self.leave()
        try:
            yield
        finally:
            self._interrupt = None

    def leave(self) -> None:
        """Stop the work at a point from which another engine can resume it."""
        self._is_leaving = True
        if self._interrupt is not None:
            self._interrupt()


def stopping() -> ApiError:
    """Return the error for a request that arrives while the service shuts down."""
    return ApiError(503, "ServiceUnavailable", "The service is stopping; try again.")


def same_stack(expected: Stack) -> Callable[[Stack], None]:
    """Return a `check` function that refuses if another stack has taken the name meanwhile."""

    def check(root: Stack) -> None:
        if root.id != expected.id:
            raise not_found("Stack", expected.name)

    return check


class Dispatcher:
    """Starts and tracks this process's jobs.

    `engine_of(root)` returns an engine that uses the stack's stored credentials, and
    `successor(root, check)` the job that continues its stored operation. At most `most`
    operations run at once.
    """

    def __init__(
        self,
        store: Store,
        engine_of: Callable[[Stack], Engine],
        metrics: Metrics,
        quotas: Quotas,
        most: int,
        successor: Callable[[Stack, Callable[[Stack], None]], Job],
    ) -> None:
        self.is_stopping = False
        self._store = store
        self._engine_of, self._successor = engine_of, successor
        self._jobs: dict[Job, None] = {}
        self._quotas, self._capacity = quotas, Capacity(most)
        self._metrics = metrics
        metrics.running.set_function(self.__len__)

    def __len__(self) -> int:
        return len(self._jobs)

    def submit(self, job: Job, work: Callable[[], object]) -> None:
        """Start `work`, and wait until the engine has accepted it or it has ended.

        Raises the error that kept it from starting, such as a limit of its project.
        """
        with self._quotas.storing_body(job.project):
            if self.is_stopping:
                raise stopping()
            self._spawn(job, lambda: self._within_quotas(job, work))
            job.answered.wait()
        if isinstance(job.error, Superseded):
            raise in_progress(str(job.error))
        if job.error is not None:
            raise job.error

    def resume_orphaned_work(self) -> None:
        """Take up the operations and signals that wait for an engine, or whose engine has gone."""
        found = self._store.unowned_work(SIGNAL)
        # A signal's job does not stand in for the stack's operation: it may be waiting for that.
        here = {(job.stack_id, kind) for job in self._jobs for kind in (False, job.is_operation)}
        waiting = [work for work in found if (work.id, bool(work.is_operation)) not in here]
        for work in self._capacity.choose(waiting):
            sharing.maybe_yield()
            if self._store.within(work.project).lock(work.name).is_held_elsewhere():
                continue
            if (stacks := self._store.search.by_id(work.id)) and not self.is_stopping:
                self._take_up(stacks[0])

    def leave(self) -> None:
        """Stop all work where another engine, or the next start, can continue it."""
        self.is_stopping = True
        for job in list(self._jobs):
            job.leave()
        deadline = now() + _LEAVING
        while self._jobs and now() < deadline:
            green.pause(0.02)

    def _within_quotas(self, job: Job, work: Callable[[], object]) -> object:
        """Run `work`, unless the job's project already has all the operations that it may."""
        if job.is_operation:
            earlier = itertools.takewhile(lambda other: other is not job, self._jobs)
            own = (one for one in earlier if one.is_operation and one.project == job.project)
            self._quotas.admit_operation(job.project, [one.stack_id for one in own if not one.root])
        job.capacity = self._capacity
        return work()

    def _take_up(self, found: Stack) -> None:
        """Start a job that continues the stack's stored operation, or handles its signals."""

        def check(root: Stack) -> None:
            if (root.id, root.operation) != (found.id, found.operation) or root.epoch > found.epoch:
                raise Busy(root.name)

        job, engine = self._successor(found, check), self._engine_of(found)
        job.continues, job.is_operation = True, found.operation.is_due
        job.project, job.stack_id, job.has_place = found.project, found.id, job.is_operation
        if job.has_place:
            self._capacity.occupy(job.project)

        def take_up() -> object:
            try:
                return resume(engine, found, job)
            except (Busy, ApiError):
                pass
            except StoreError as error:
                # The next look for orphaned work tries again.
                log_failure(f"taking up stack {found.id}", error)
            except Exception as error:
                if job.root is None and not engine.services.store.roots(found.name):
                    # The stack is gone: the engine that had it was only finishing the delete.
                    return None
                overdue = wall_time() - found.updated_at > 60 * (found.timeout_minutes or 0)
                if job.root is None and (overdue or not getattr(error, "transient", False)):
                    cause = error if isinstance(error, HeatliteError) else type(error).__name__
                    reason = f"Stack {found.action} could not be continued: {cause}"
                    give_up(engine, found.name, job, reason)
                raise
            finally:
                self._metrics.resumed.inc(job.root is not None)
            return None

        self._spawn(job, take_up if job.is_operation else lambda: resume(engine, found, job))

    def _spawn(self, job: Job, work: Callable[[], object]) -> None:
        """Run the job on a green thread of its own, and record how it ends."""
        # Copy only these context variables: a job that kept the caller's task would end with it.
        inherited = {variable: variable.get() for variable in _INHERITED}

        def run() -> None:
            for variable, value in inherited.items():
                variable.set(value)
            sharing.work_for(job.project)
            install(Doorbell())
            began, is_stored = now(), True
            try:
                job.run(work)
            except Exception as error:
                is_stored = not isinstance(error, StoreError)
                if not (job.continues or job.answered.ready()):
                    job.error = error
                else:
                    log_failure("an operation", error)
            finally:
                del self._jobs[job]
                if job.has_place:
                    self._capacity.free(job.project)
                job.answer()
                if job.is_operation and job.root:
                    status = job.root.status if is_stored else IN_PROGRESS
                    self._metrics.operations.labels(job.root.action, status).observe(now() - began)

        self._jobs[job] = None
        green.spawn(garbage.freeing()(run))


def log_failure(what: str, error: BaseException) -> None:
    """Log an error of background work, with the masked traceback if it is a bug."""
    if isinstance(error, HeatliteError):
        LOG.warning("%s failed: %s", what, error)
    else:
        LOG.error("%s failed with a bug:\n%s", what, masked_traceback(error))
