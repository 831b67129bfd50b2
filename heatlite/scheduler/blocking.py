"""Blocking versions of modules and of `sleep`, for when no other green thread may run meanwhile."""

import importlib
import sys
import time
from typing import Any


def module(name: str) -> Any:
    """Import a copy of the module whose sockets block the whole process, even after `patch`."""
    if (patcher := sys.modules.get("eventlet.patcher")) is None:
        return importlib.import_module(name)
    socket = patcher.original("socket")
    ssl = patcher.import_patched("ssl", socket=socket)
    return patcher.import_patched(name, socket=socket, ssl=ssl)


def sleep(seconds: float) -> None:
    patcher = sys.modules.get("eventlet.patcher")
    (patcher.original("time") if patcher else time).sleep(seconds)
