"""Tasks on green threads. Knows nothing of stacks or clouds.

A task is a plain callable or a generator function; a bare `yield` means "waiting; step me again".
Cancellation and timeouts arrive only at a `yield`.
"""

from heatlite.scheduler.green import FakeClock, now, patch, wall_time
from heatlite.scheduler.groups import DependencyTaskGroup, PollingTaskGroup
from heatlite.scheduler.runner import Cancelled, Task, TaskRunner, Timeout, sleep, wrappertask

__all__ = [
    "Cancelled",
    "DependencyTaskGroup",
    "FakeClock",
    "PollingTaskGroup",
    "Task",
    "TaskRunner",
    "Timeout",
    "now",
    "patch",
    "sleep",
    "wall_time",
    "wrappertask",
]
