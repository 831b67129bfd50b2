"""Runs one action of a resource plugin, such as a create: its `handle_create`, then its
`check_create_complete` until that is true.

The `host` is the engine's side of the resource, which records its state. These functions are not
methods of `Resource`, so that no plugin overrides one by chance.
"""

from collections.abc import Callable
from types import GeneratorType
from typing import Any

from heatlite.cloud.errors import NotFound
from heatlite.plugin.failure import ResourceFailure
from heatlite.plugin.host import Host, R
from heatlite.scheduler import Cancelled, Task, TaskRunner
from heatlite.scheduler.runner import with_subtasks


def act(host: Host[R], action: str, work: Callable[[], Task]) -> Task:
    """Run `work` as an action of a resource, and tell the host when it begins and how it ends.

    Any exception becomes a `ResourceFailure`, except a cancellation or a timeout from outside.
    """
    runner = TaskRunner(work)
    host.started(action)
    try:
        while not _step(runner, host, action):
            yield
    except ResourceFailure as failure:
        host.ended(action, failure, failure.transient)
        raise
    except BaseException:
        try:
            runner.cancel()
        finally:
            host.ended(action, None, True)
        raise
    host.ended(action, None, False)


def _step(runner: TaskRunner, host: Host[R], action: str) -> bool:
    try:
        if runner.started():
            return runner.step()
        runner.start()
        return runner.done()
    except (ResourceFailure, Cancelled):
        raise
    except BaseException as error:
        raise ResourceFailure(host.path, action, error) from error


def handle(resource: object, action: str, *arguments: Any) -> Task:
    """Run `handle_<action>` if the resource has one, then `check_<action>_complete` until it is true."""
    handler = getattr(resource, f"handle_{action}", None)
    cookie = None if handler is None else handler(*arguments)
    if isinstance(cookie, GeneratorType):
        cookie = yield from with_subtasks(cookie)
    is_complete = getattr(resource, f"check_{action}_complete", None)
    while is_complete is not None and not is_complete(cookie):
        yield


def unless_gone(task: Task) -> Task:
    """Run a task, and treat `NotFound` as success."""
    try:
        yield from task
    except NotFound:
        return
