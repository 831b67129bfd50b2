"""One process works on a root stack at a time. Others send it commands through the store."""

from typing import TYPE_CHECKING, Self

from heatlite.errors import HeatliteError
from heatlite.scheduler import TaskRunner, sleep

if TYPE_CHECKING:
    from heatlite.store.store import Store

TAKE_OVER, CANCEL, CLEAR_HOOK = "take-over", "cancel", "clear-hook"
_POLL = 0.05


class Ownership:
    def __init__(self, store: "Store", stack_name: str) -> None:
        self._store = store
        self._name = stack_name
        self._lock = store.lock(stack_name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def try_acquire(self) -> bool:
        # A reader holds the lock for an instant, to see whether anyone else does.
        if not self._lock.try_acquire():
            TaskRunner(sleep, _POLL)()
            if not self._lock.try_acquire():
                return False
        self._store.drop_commands(self._store.commands(self._name))
        return True

    def take_over(self) -> None:
        """Make the owner stop, and wait until it has. Of several who ask, the last one wins."""
        ticket = self._store.post(self._name, TAKE_OVER)
        while True:
            acquired = self._lock.try_acquire()
            commands = self._store.commands(self._name)
            if max((c.id for c in commands if c.kind == TAKE_OVER), default=None) != ticket:
                raise HeatliteError(
                    f"a newer command on stack {self._name!r} has superseded this one"
                )
            if acquired:
                self._store.drop_commands(commands)
                return
            TaskRunner(sleep, _POLL)()
