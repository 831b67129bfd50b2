"""Simulates `kill -9` in tests: from a chosen step on, nothing reaches the store or the cloud."""

import functools
import math
import tempfile
from pathlib import Path
from typing import Any

from requests.adapters import BaseAdapter

from heatlite.store.records import Changes, Stack
from heatlite.store.sqlite import SQLite
from heatlite.store.store import Store


class Crash(BaseException):
    """The engine has died."""


class Fuse:
    """Counts steps, which are commits and cloud calls, and raises `Crash` before a chosen step.

    Crashing before a read often leaves the same state as crashing after it, so such steps can be
    skipped. With `joins_reads`, reads before the run's first change to the cloud are not counted.
    With `joins_polls`, a read that follows another read is not counted either.
    """

    def __init__(self) -> None:
        self.steps = 0
        self.joins_reads = self.joins_polls = False
        self.arm(math.inf)

    def arm(self, steps: float) -> None:
        self.blows_at = self.steps + steps
        self._blown = self._wrote = self._just_read = False

    def step(self) -> None:
        self._just_read = False
        self._blown |= self.steps >= self.blows_at
        if self._blown:
            raise Crash
        self.steps += 1

    def call(self, reads: bool) -> None:
        joined = (self.joins_reads and not self._wrote) or (self.joins_polls and self._just_read)
        if self._blown or not (reads and joined):
            self.step()
        self._just_read = reads
        self._wrote |= not reads


@functools.cache
def _empty_database() -> bytes:
    """The file of a database with no records, which is quicker to copy than to make again."""
    with tempfile.TemporaryDirectory() as folder:
        SQLite(path := Path(folder, "empty.db")).close()
        return path.read_bytes()


class FusedStore(Store):
    """A store in which each commit is a step of the `Fuse`, and so can be made to crash.

    Such a crash is no power cut, so commits need not wait for the disk.
    """

    def __init__(self, folder: Path, fuse: Fuse, cooperative: bool = False) -> None:
        if folder.is_dir() and not (database := folder / "heatlite.db").exists():
            database.touch(0o600)
            database.write_bytes(_empty_database())
        super().__init__(folder, cooperative=cooperative)
        self._fuse = fuse
        if isinstance(self._database, SQLite):
            self._database.stop_syncing()

    def take(self, root: Stack, *args: Any, **kwargs: Any) -> None:
        self._fuse.step()
        super().take(root, *args, **kwargs)

    def write(self, root: Stack, changes: Changes) -> None:
        self._fuse.step()
        super().write(root, changes)


class FusedTransport(BaseAdapter):
    """An HTTP transport in which each cloud call is a step of the `Fuse`."""

    def __init__(self, transport: BaseAdapter, fuse: Fuse) -> None:
        super().__init__()
        self._transport = transport
        self._fuse = fuse

    def send(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        self._fuse.call(request.method in ("GET", "HEAD") or "/auth/tokens" in request.url)
        return self._transport.send(request, *args, **kwargs)

    def close(self) -> None:
        """The simulator outlives its clients."""
