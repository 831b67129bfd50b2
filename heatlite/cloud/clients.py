"""Adjusts python-novaclient and python-cinderclient for use as libraries, and not as commands."""

import contextlib
from typing import Any


def without_completion_files(client: Any) -> Any:
    """Stop a client from writing each new object's id into the home folder, for shell completion."""
    for manager in vars(client).values():
        if hasattr(type(manager), "completion_cache"):
            manager.completion_cache = lambda *args, **kwargs: contextlib.nullcontext()
    return client
