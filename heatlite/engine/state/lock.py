"""The lock that lets one process at a time, the owner, work on a root stack.

Other processes reach the owner with commands in the store: take over, cancel, clear a hook, and
signal.
"""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from heatlite.engine.state.preconditions import Busy
from heatlite.errors import HeatliteError
from heatlite.scheduler import TaskRunner, now, sleep, wall_time
from heatlite.store.records import ANSWER, Command

if TYPE_CHECKING:
    from heatlite.store.store import Store

TAKE_OVER, CANCEL, CLEAR_HOOK, SIGNAL = "take-over", "cancel", "clear-hook", "signal"
_POLL = 0.05
#: Seconds after which whoever asked for the stack, or for an answer, must have died.
_TAKE_OVER_LIFE, _ANSWER_LIFE = 5.0, 3600.0
#: Seconds that an owner gets to stop once it has been asked to.
_LOCK_TIMEOUT = 120.0


class Superseded(HeatliteError):
    """A newer command has asked for the stack's lock while this one was waiting for it."""

    def __init__(self, name: str) -> None:
        super().__init__(f"a newer command on stack {name!r} has superseded this one")


@contextlib.contextmanager
def readers_lock(store: "Store", stack_id: str) -> Iterator[None]:
    """Hold a short lock that keeps the set of stacks that read this stack's outputs from changing.

    Within the block, no other stack begins to read this one, and this one neither drops an output
    nor begins its delete. Hold it only for a check and the commit that rests on it.
    """
    # No stack can have a name with a space, so this is never a stack's own lock.
    lock, deadline = store.lock(f"{stack_id} readers"), now() + _LOCK_TIMEOUT
    while not lock.try_acquire():
        if now() >= deadline:
            raise Busy(stack_id, None)
        TaskRunner(sleep, _POLL)()
    try:
        yield
    finally:
        lock.release()


class Ownership:
    """The lock on one root stack, for use in a `with` block, which releases it."""

    def __init__(self, store: "Store", stack_name: str) -> None:
        self._store = store
        self.name = stack_name
        self._lock = store.lock(stack_name)
        self._deferring_since: dict[int, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def release(self) -> None:
        self._lock.release()

    def is_held_elsewhere(self) -> bool:
        return self._lock.is_held_elsewhere()

    def holder(self) -> str | None:
        """Describe the other holder of the lock, such as "process 1234", or return None.

        A tenant of the service always gets None, since its processes and hosts are not the tenant's
        to know.
        """
        return None if self._store.project else self._lock.holder()

    def signals(self) -> list[Command]:
        """The signals to the stack that have no answer yet."""
        return [command for command in self._store.commands(self.name) if command.kind == SIGNAL]

    def try_acquire(self, continuing: bool = False) -> bool:
        """Take the lock if it is free, and return whether this process now holds it.

        With `continuing`, a cancel or a hook command that was sent to the last owner is kept.
        """
        if continuing:
            return self._inherit()
        # A reader holds the lock for an instant, to see whether anyone else does.
        if not self._lock.try_acquire():
            TaskRunner(sleep, _POLL)()
            if not self._lock.try_acquire():
                return False
        self._drop_stale(self._store.commands(self.name))
        return True

    def try_acquire_for_signals(self) -> bool:
        """Take the lock, unless a command is taking over: that one will handle the signals."""
        return self._lock.try_acquire() and self._hold_unless_wanted()

    def _inherit(self) -> bool:
        """Take the lock to continue the last owner's work, keeping the commands sent to it."""
        while self._lock.try_acquire():
            if self._hold_unless_wanted(keep=(CANCEL, CLEAR_HOOK)):
                return True
            TaskRunner(sleep, 10 * _POLL)()
        return False

    def _hold_unless_wanted(self, keep: tuple[str, ...] = ()) -> bool:
        """Keep the lock and return True, unless a live command has asked to take the stack over."""
        commands = self._store.commands(self.name)
        for ticket in (command.id for command in commands if command.kind == TAKE_OVER):
            if now() - self._deferring_since.setdefault(ticket, now()) < _TAKE_OVER_LIFE:
                self.release()
                return False
        self._drop_stale([command for command in commands if command.kind not in keep])
        return True

    def take_over(self) -> None:
        """Make the owner stop, and wait until it has. Of several who ask, the last one wins."""
        ticket, deadline = self._store.post(self.name, TAKE_OVER), now() + _LOCK_TIMEOUT
        while True:
            acquired = self._lock.try_acquire()
            commands = self._store.commands(self.name)
            if max((c.id for c in commands if c.kind == TAKE_OVER), default=None) != ticket:
                raise Superseded(self.name)
            if acquired:
                self._drop_stale(commands)
                return
            if now() >= deadline:
                self._store.drop_commands([one for one in commands if one.id == ticket])
                raise Busy(self.name, self.holder())
            TaskRunner(sleep, _POLL)()

    def _drop_stale(self, commands: list[Command]) -> None:
        """Drop the commands that were meant for an earlier owner. Signals are for any owner."""

        def is_stale(command: Command) -> bool:
            if command.kind == ANSWER:
                return bool(wall_time() - command.arguments.get("at", 0) > _ANSWER_LIFE)
            # A command without arguments was encrypted under another key.
            return command.kind != SIGNAL or not command.arguments

        self._store.drop_commands(list(filter(is_stale, commands)))
