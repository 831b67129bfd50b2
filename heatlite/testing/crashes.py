"""Stands in for `kill -9`: from a chosen step on, nothing reaches the store or the cloud."""

import math
from pathlib import Path
from typing import Any

from requests.adapters import BaseAdapter

from heatlite.store.records import Changes, Stack
from heatlite.store.store import Store


class Crash(BaseException):
    """The engine has died."""


class Fuse:
    """Counts steps, which are commits and cloud calls, and blows before the one that it is set to."""

    def __init__(self) -> None:
        self.steps = 0
        self.blows_at = math.inf

    def step(self) -> None:
        if self.steps >= self.blows_at:
            raise Crash
        self.steps += 1


class FusedStore(Store):
    def __init__(self, folder: Path, fuse: Fuse) -> None:
        super().__init__(folder)
        self._fuse = fuse

    def take(self, root: Stack, events_kept: int) -> None:
        self._fuse.step()
        super().take(root, events_kept)

    def write(self, root: Stack, changes: Changes) -> None:
        self._fuse.step()
        super().write(root, changes)


class FusedTransport(BaseAdapter):
    def __init__(self, transport: BaseAdapter, fuse: Fuse) -> None:
        super().__init__()
        self._transport = transport
        self._fuse = fuse

    def send(self, *args: Any, **kwargs: Any) -> Any:
        self._fuse.step()
        return self._transport.send(*args, **kwargs)

    def close(self) -> None:
        """The simulator outlives its clients."""
