"""Serves a WSGI application until the process is told to end."""

import contextlib
import logging
import socket
from collections.abc import Callable, Iterator
from typing import Any

from heatlite.errors import HeatliteError
from heatlite.scheduler import green

LOG = logging.getLogger(__name__)
LOOPBACK = "127.0.0.1"
_BACKLOG = 1024
#: A client that is silent for this many seconds gives up its place.
_IDLE = 120


def listen(host: str, port: int) -> Any:
    import eventlet

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = eventlet.listen((host, port), family, backlog=_BACKLOG, reuse_port=False)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", error)
        raise HeatliteError(f"cannot listen on port {port} of {host}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def url_of(listener: Any) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


@contextlib.contextmanager
def serving(listener: Any, application: Any, most: int = 1024) -> Iterator[Callable[[], None]]:
    """Gives what waits for SIGINT or SIGTERM."""
    import eventlet.wsgi

    options = {"log": LOG, "log_output": False, "debug": False, "socket_timeout": _IDLE}
    stop = green.event()
    with green.on_termination(lambda: stop.ready() or stop.send()):
        # The server is left to end with the process: stopping it would wait for idle clients.
        green.spawn(lambda: eventlet.wsgi.server(listener, application, max_size=most, **options))
        yield stop.wait
