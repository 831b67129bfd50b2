"""What python-novaclient and python-cinderclient both need when they are used as libraries."""

import contextlib
from typing import Any


def without_completion_files(client: Any) -> Any:
    """Stop a client from noting each new object in the home folder, for its command's completion."""
    for manager in vars(client).values():
        if hasattr(type(manager), "completion_cache"):
            manager.completion_cache = lambda *args, **kwargs: contextlib.nullcontext()
    return client
