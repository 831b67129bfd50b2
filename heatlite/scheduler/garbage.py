"""Decides when a service collects all its garbage, which stops every green thread meanwhile.

The pause grows with the heap: about a second beside a stack of 10,000 resources. So while the heap is
large, a full collection waits until the process is idle, or until memory would run short.
"""

import gc
import sys
import time

#: In blocks of Python's allocator, of about 100 bytes each, beyond those of the program itself.
_QUICK, _TOO_MANY = 300_000, 9_000_000
#: A process is idle if it has used less than this part of the time since the last look.
_IDLE = 0.02
#: The young generations are collected as usual.
_YOUNG_THRESHOLDS = (10_000, 10)
_NEVER = 2**30


class Collector:
    """Runs full garbage collections in Python's place.

    Create it once the program is loaded: the objects that exist by then are never collected.
    """

    def __init__(self) -> None:
        gc.freeze()
        gc.set_threshold(*_YOUNG_THRESHOLDS, _NEVER)
        self._program = sys.getallocatedblocks()
        self._kept = 0
        self._looked_at = time.monotonic(), time.process_time()

    def collect_if_due(self) -> None:
        """Collect if the heap is small or too large, or the process is idle. Call it every second."""
        (then, used), self._looked_at = self._looked_at, (time.monotonic(), time.process_time())
        is_idle = self._looked_at[1] - used < _IDLE * (self._looked_at[0] - then)
        blocks = sys.getallocatedblocks() - self._program
        # Only what outlives a young collection needs a full one.
        if gc.get_count()[2] and (
            blocks < _QUICK or is_idle or blocks > max(_TOO_MANY, 1.5 * self._kept)
        ):
            gc.collect()
            self._kept = sys.getallocatedblocks() - self._program
