"""The interface of a root stack's lock, and its implementation as a file lock for SQLite.

The kernel frees a file lock the instant that its holder dies.
"""

import contextlib
import fcntl
import hashlib
import os
import socket
from pathlib import Path
from typing import Protocol

from heatlite.store.records import StoreError


class StackLock(Protocol):
    """The lock that lets one process work on a root stack.

    Any method may let other green threads run.
    """

    def try_acquire(self) -> bool: ...

    def release(self) -> None: ...

    def is_held_elsewhere(self) -> bool: ...

    def holder(self) -> str | None:
        """Who else holds the lock, in words for a message, such as "process 1234". None if nobody
        does, or if the holder has not said who it is."""


class FileLock:
    """A lock on a file, in which the holder writes its process id and host name."""

    def __init__(self, folder: Path, stack_name: str) -> None:
        self._path = folder / hashlib.sha256(stack_name.encode(errors="replace")).hexdigest()[:32]
        self._descriptor: int | None = None

    def try_acquire(self, mode: int = fcntl.LOCK_EX) -> bool:
        if self._descriptor is not None:
            return True
        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600)
            fcntl.flock(self._descriptor, mode | fcntl.LOCK_NB)
        except OSError as error:
            self._close()
            if isinstance(error, BlockingIOError):
                return False
            raise StoreError(f"cannot use the lock {self._path}: {error.strerror}") from None
        if mode == fcntl.LOCK_EX:
            # The name only serves messages, so a full disk must not cost the lock.
            with contextlib.suppress(OSError):
                os.ftruncate(self._descriptor, 0)
                os.write(self._descriptor, f"{os.getpid()} {socket.gethostname()}".encode())
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            # An earlier release of heatlite writes no name, and must not be taken for this process.
            with contextlib.suppress(OSError):
                os.ftruncate(self._descriptor, 0)
        self._close()

    def _close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def is_held_elsewhere(self) -> bool:
        if self._descriptor is not None:
            return False
        free = self.try_acquire(fcntl.LOCK_SH)
        self._close()
        return not free

    def holder(self) -> str | None:
        if not self.is_held_elsewhere():
            return None
        try:
            pid, _, host = self._path.read_text(errors="replace").partition(" ")
        except OSError:
            return None
        if not (pid.isdecimal() and host):
            return None
        if host != socket.gethostname():
            return f"process {pid} on {host}"
        return f"process {pid}, which is stopped" if _is_stopped(pid) else f"process {pid}"


def _is_stopped(pid: str) -> bool:
    """Whether a signal or a debugger has stopped that process. False on a system with no /proc."""
    try:
        status = Path("/proc", pid, "stat").read_bytes()
    except OSError:
        return False
    # The state follows the command's name, which is in parentheses and may hold any character.
    return status.rpartition(b") ")[2].startswith((b"T", b"t"))
