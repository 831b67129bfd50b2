"""Runs a check just before a request is sent, once its connection is open.

The engine uses this to confirm that it still holds the stack's lock.

A process that is frozen while it connects would otherwise send the request when it wakes.
"""

import contextlib
import sys
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import Any

from keystoneauth1.session import TCPKeepAliveAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool, ProxyManager

from heatlite.scheduler import green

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
    """Return a subclass of a urllib3 pool, whose connections run the check before they send."""

    def send(connection: Any, data: Any) -> None:
        if (check := _check.get()) is not None:
            if connection.sock is None:
                connection.connect()
            check()
        pool.ConnectionCls.send(connection, data)

    def is_connected(connection: Any) -> bool:
        # urllib3 would ask eventlet's `select`, which waits for a whole pass of the hub.
        return connection.sock is not None and not green.has_input(connection.sock.fileno())

    # The subclasses keep their bases' names, since urllib3 puts those in its messages.
    members = {"send": send, "is_connected": property(is_connected)}
    connection = type(pool.ConnectionCls.__name__, (pool.ConnectionCls,), members)
    return type(pool.__name__, (pool,), {"ConnectionCls": connection})


_POOLS = {"http": _guarding(HTTPConnectionPool), "https": _guarding(HTTPSConnectionPool)}


class GuardedAdapter(TCPKeepAliveAdapter):
    """A `requests` adapter whose connections run the check that `guarded` has set before they send."""

    def __init__(self, pool_maxsize: int) -> None:
        # No pool is ever dropped, so each can be remembered.
        super().__init__(pool_connections=sys.maxsize, pool_maxsize=pool_maxsize)
        self._pools: dict[Hashable, Any] = {}

    def get_connection_with_tls_context(
        self, request: Any, verify: Any, proxies: Any = None, cert: Any = None
    ) -> Any:
        """Return the host's pool. It is chosen only once, since choosing costs a tenth of a request."""
        key = (*request.url.split("/", 3)[:3], verify, cert, *(proxies or {}).items())
        if key not in self._pools:
            choose = super().get_connection_with_tls_context
            self._pools[key] = choose(request, verify, proxies, cert)
        return self._pools[key]

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs)
        self.poolmanager.pool_classes_by_scheme = _POOLS

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        manager = super().proxy_manager_for(proxy, **options)
        # A SOCKS proxy needs connections of its own kind.
        if isinstance(manager, ProxyManager):
            manager.pool_classes_by_scheme = _POOLS
        return manager
