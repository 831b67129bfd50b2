"""Runs a check just before a request is sent, once its connection is open.

The engine uses this to confirm that it still holds the stack's lock.

A process that is frozen while it connects would otherwise send the request when it wakes.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from keystoneauth1.session import TCPKeepAliveAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool

_check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


@contextlib.contextmanager
def guarded(check: Callable[[], None] | None) -> Iterator[None]:
    """Run `check` now, and again before each piece of a request that this thread sends."""
    if check is not None:
        check()
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def _guarding(pool: Any) -> Any:
    def send(connection: Any, data: Any) -> None:
        if (check := _check.get()) is not None:
            if connection.sock is None:
                connection.connect()
            check()
        pool.ConnectionCls.send(connection, data)

    # The names stay, since urllib3 puts them in its messages.
    connection = type(pool.ConnectionCls.__name__, (pool.ConnectionCls,), {"send": send})
    return type(pool.__name__, (pool,), {"ConnectionCls": connection})


_POOLS = {"http": _guarding(HTTPConnectionPool), "https": _guarding(HTTPSConnectionPool)}


class GuardedAdapter(TCPKeepAliveAdapter):
    """A `requests` adapter whose connections run the check that `guarded` has set before they send."""

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs)
        self.poolmanager.pool_classes_by_scheme = _POOLS
