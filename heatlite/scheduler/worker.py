"""Keeps slow input and output, such as a commit to disk, from holding up other green threads."""

import os
from collections.abc import Callable
from typing import Any

from heatlite.scheduler import green


class Worker:
    """A real thread that makes blocking calls for one green thread at a time."""

    def __init__(self) -> None:
        self._calls = green.unpatched("queue").SimpleQueue()
        # Opened once, so that a process which has run out of descriptors can still use it.
        self._reader, self._writer = os.pipe()
        self._os = green.unpatched("os")
        green.unpatched("threading").Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        self._calls.put(None)

    def call(self, function: Callable[[], object]) -> None:
        """Call `function` and raise what it raises. Other green threads run if it is slow."""
        if green.is_faked():
            # A fake clock waits for no real thread. It takes every call to be slow.
            function()
            green.pause()
            return
        outcome: list[Exception | None] = []
        self._calls.put((function, outcome))
        while not outcome:
            green.wait_readable(self._reader)
            self._os.read(self._reader, 4096)
        if outcome[0] is not None:
            raise outcome[0]

    def _serve(self) -> None:
        call: Any
        for call in iter(self._calls.get, None):
            function, outcome = call
            try:
                function()
                outcome.append(None)
            except Exception as error:
                outcome.append(error)
            self._os.write(self._writer, b".")
        os.close(self._reader)
        os.close(self._writer)
