"""Who owns a root stack. The kernel frees a file's lock the instant that its holder dies."""

import fcntl
import hashlib
import os
from pathlib import Path
from typing import Protocol

from heatlite.store.records import StoreError


class StackLock(Protocol):
    """Any of these may let other green threads run."""

    def try_acquire(self) -> bool: ...

    def release(self) -> None: ...

    def is_held_elsewhere(self) -> bool: ...


class FileLock:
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
            self.release()
            if isinstance(error, BlockingIOError):
                return False
            raise StoreError(f"cannot use the lock {self._path}: {error.strerror}") from None
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def is_held_elsewhere(self) -> bool:
        if self._descriptor is not None:
            return False
        free = self.try_acquire(fcntl.LOCK_SH)
        self.release()
        return not free
