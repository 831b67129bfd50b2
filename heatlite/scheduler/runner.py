"""Runs one task step by step, with a timeout and cancellation, as Heat's `TaskRunner` does.

A task is a callable or a generator function, in which a bare `yield` means "waiting; step me
again".
"""

import functools
import logging
import math
from collections.abc import Callable, Generator
from contextvars import ContextVar
from types import GeneratorType
from typing import Any, ParamSpec

from heatlite.scheduler.doorbell import Doorbell, doorbell
from heatlite.scheduler.green import now

LOG = logging.getLogger(__name__)
Task = Generator[Any, Any, Any]
P = ParamSpec("P")

_stepping: ContextVar["TaskRunner | None"] = ContextVar("stepping", default=None)


class Timeout(Exception):
    """Raised at a task's `yield` once its time is up."""


class Cancelled(GeneratorExit):
    """Unwinds a task that was told to stop while it was not at a `yield` of its own."""


class TaskRunner:
    """Runs `task(*args, **kwargs)`.

    A runner that is started during another's step belongs to it, and is cancelled when that ends.
    """

    def __init__(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        if not callable(task):
            raise TypeError(f"a task must be callable, not {type(task).__name__}")
        self.result: Any = None
        self._name = getattr(task, "__qualname__", type(task).__name__)
        self._steps = _steps_of(task, args, kwargs)
        self._started = self._done = self._cancel_requested = False
        self._deadline = math.inf
        self._timeout: float | None = None
        self._owner: TaskRunner | None = None
        self._owned: dict[TaskRunner, None] = {}
        self._bell: Doorbell | None = None

    def __call__(self, wait_time: float | None = None, timeout: float | None = None) -> Any:
        """Start the task and run it to completion; return what it returned."""
        return self._run(lambda: self.start(timeout), wait_time)

    def run_to_completion(self, wait_time: float | None = None) -> Any:
        """Step the task until it ends.

        A task that is not waiting to be woken is stepped every `wait_time` seconds: by default
        quickly at first, and then up to a second apart.
        """
        return self._run(self.step if self._started else self.start, wait_time)

    def start(self, timeout: float | None = None) -> None:
        """Run the first step."""
        if self._started:
            raise RuntimeError(f"{self._name} has already been started")
        self._started = True
        if self._done:
            return
        if timeout is not None:
            self._timeout, self._deadline = timeout, now() + timeout
        self._owner = _stepping.get()
        if self._owner is not None:
            self._owner._owned[self] = None
        self._advance(self._steps.__next__)

    def step(self) -> bool:
        """Run the next step; true once the task has finished."""
        if self._done:
            return True
        if not self._started:
            raise RuntimeError(f"{self._name} has not been started")
        if self._is_in_step():
            return False
        if self._timeout is not None and now() >= self._deadline:
            self._time_out(self)
        else:
            self._advance(self._steps.__next__)
        return self._done

    def as_task(self, timeout: float | None = None) -> Task:
        """Return this runner as a subtask, for `yield from`."""
        try:
            self.start(timeout)
            while not self._done:
                yield
                self.step()
        finally:
            self.cancel()
        return self.result

    def cancel(self) -> None:
        """Raise `GeneratorExit` at the task's `yield`, and wait for all that it started to end.
        A task that is in the middle of a step is not waited for: it stops at its next `yield`."""
        if self._done:
            return
        if self._is_in_step():
            self._cancel_requested = True
            return
        token = _stepping.set(self)
        try:
            self._steps.close()
        finally:
            _stepping.reset(token)
            self._finish()
            if self._bell is not None and self._bell is not doorbell():
                self._bell.ring()

    def started(self) -> bool:
        return self._started

    def done(self) -> bool:
        return self._done

    def __bool__(self) -> bool:
        return not self._done

    def _is_in_step(self) -> bool:
        return self._steps.gi_running  # type: ignore[attr-defined]

    def _advance(self, resume: Callable[[], object]) -> None:
        token = _stepping.set(self)
        try:
            resume()
        except StopIteration as end:
            self.result = end.value
            self._finish()
        except BaseException:
            self._finish(failed=True)
            raise
        else:
            self._bell = doorbell()
            self._bell.ring_at(self._deadline)
            if self._cancel_requested:
                self.cancel()
        finally:
            _stepping.reset(token)

    def _time_out(self, late: "TaskRunner") -> None:
        timeout = Timeout(f"{late._name} timed out after {late._timeout:g} s")
        self._advance(lambda: self._steps.throw(timeout))
        if not self._done:
            self.cancel()
            raise timeout

    def _finish(self, failed: bool = False) -> None:
        """Cancel the runners that this task started. Their errors never replace the task's own."""
        self._done = True
        if self._owner is not None:
            self._owner._owned.pop(self, None)
        errors = []
        for runner in list(self._owned):
            try:
                runner.cancel()
            except BaseException as error:
                LOG.debug("%s raised %s when it was cancelled", runner._name, type(error).__name__)
                errors.append(error)
        if errors and not failed:
            raise errors[0]

    def _run(self, first_step: Callable[[], object], wait_time: float | None) -> Any:
        bell = doorbell()
        with bell.borrowed(wait_time):
            try:
                first_step()
                self._sleep_and_step(bell, _stepping.get())
            finally:
                self.cancel()
        return self.result

    def _sleep_and_step(self, bell: Doorbell, caller: "TaskRunner | None") -> None:
        # The callers cannot reach a `yield` while this blocks, so their deadlines are kept here.
        strictest = caller
        while caller is not None and strictest is not None:
            if caller._deadline < strictest._deadline:
                strictest = caller
            caller = caller._owner
        while not self._done:
            if strictest is not None:
                bell.ring_at(strictest._deadline)
            if not bell.cancelled:
                bell.sleep()
            if bell.cancelled:
                raise Cancelled
            if strictest is not None and now() >= strictest._deadline:
                self._time_out(strictest)
            else:
                self.step()


def _steps_of(task: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Task:
    result = task(*args, **kwargs)
    if isinstance(result, GeneratorType):
        result = yield from result
    return result


def wrappertask(task: Callable[P, Any]) -> Callable[P, Task]:
    """Make `yield subtask()` run the subtask to its end, as `yield from` does."""

    @functools.wraps(task)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Task:
        return with_subtasks(_steps_of(task, args, kwargs))

    return wrapper


def with_subtasks(parent: Task) -> Task:
    resume: Callable[[Any], Any] = parent.send
    value: Any = None
    while True:
        try:
            subtask = resume(value)
        except StopIteration as end:
            return end.value
        try:
            if isinstance(subtask, GeneratorType):
                value = yield from with_subtasks(subtask)
            elif callable(subtask):
                raise TypeError(f"call a task to run it: `yield task()`, not `yield {subtask!r}`")
            else:
                value = yield
            resume = parent.send
        except GeneratorExit:
            parent.close()
            raise
        except BaseException as error:
            resume, value = parent.throw, error


def sleep(seconds: float) -> Task:
    """A task that does nothing for a while."""
    end = now() + seconds
    while now() < end:
        bell = doorbell()
        bell.expect()
        bell.ring_at(end)
        yield
