"""Makes a test with random faults take the same course in every run."""

import contextlib
import random
import uuid

import mock


@contextlib.contextmanager
def seeded(seed):
    """Fix the ids of new objects and the pauses between retries, which decide the order of calls."""
    ids, state = random.Random(seed), random.getstate()
    random.seed(seed)
    try:
        with mock.patch("uuid.uuid4", lambda: uuid.UUID(int=ids.getrandbits(128), version=4)):
            yield
    finally:
        random.setstate(state)
