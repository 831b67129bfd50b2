"""Who owns a root stack. The kernel frees the lock the instant that its holder dies."""

import fcntl
import hashlib
import os
from pathlib import Path

from heatlite.store.records import StoreError


class StackLock:
    def __init__(self, folder: Path, stack_name: str) -> None:
        self._path = folder / hashlib.sha256(stack_name.encode(errors="replace")).hexdigest()[:32]
        self._descriptor: int | None = None

    def try_acquire(self, mode: int = fcntl.LOCK_EX) -> bool:
        try:
            self._path.parent.mkdir(exist_ok=True)
            descriptor = os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            raise StoreError(f"cannot use the lock {self._path}: {error.strerror}") from None
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        self._descriptor = descriptor
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def is_held_elsewhere(self) -> bool:
        free = self.try_acquire(fcntl.LOCK_SH)
        self.release()
        return not free
