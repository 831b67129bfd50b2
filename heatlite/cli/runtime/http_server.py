"""An HTTP server for `serve` and `simulator`, which runs until SIGINT or SIGTERM."""

import contextlib
import functools
import logging
import socket
from collections.abc import Callable, Iterator
from typing import Any

from heatlite.errors import HeatliteError, Refused
from heatlite.scheduler import green

LOG = logging.getLogger(__name__)
LOOPBACK = "127.0.0.1"
_BACKLOG = 1024
#: A client that is silent for this many seconds gives up its place.
_IDLE = 120


def listen(host: str, port: int) -> Any:
    """Open a listening socket. Port 0 takes a free port."""
    import eventlet

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = eventlet.listen((host, port), family, backlog=_BACKLOG, reuse_port=False)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", error)
        raise HeatliteError(f"cannot listen on port {port} of {host}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def tls_context(cert_file: str, key_file: str) -> Any:
    """Return a server's TLS context, or None if no certificate is configured."""
    import ssl

    if not (cert_file or key_file):
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # Without a password, OpenSSL would ask the terminal for one.
        context.load_cert_chain(cert_file, key_file or None, password="")
    except OSError as error:
        is_bad = isinstance(error, ssl.SSLError)
        cause = "they must be PEM, match and have no password" if is_bad else error.strerror
        raise Refused(
            f"cannot use [api] cert_file {cert_file!r} and key_file {key_file!r}: {cause}"
        ) from None
    return context


def url_of(listener: Any, tls: Any = None) -> str:
    """Return the URL at which a listening socket is reached."""
    host, port = listener.getsockname()[:2]
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


@contextlib.contextmanager
def serving(
    listener: Any,
    application: Any,
    most: int = 1024,
    tls: Any = None,
    header_seconds: float = _IDLE,
) -> Iterator[Callable[[], None]]:
    """Serve a WSGI application to at most `most` clients at once, on green threads.

    Yields a function that waits for SIGINT or SIGTERM.
    """
    import eventlet.wsgi

    from heatlite.cli.runtime.connections import Connection, ConnectionSlots, Listener

    places = ConnectionSlots(most)
    protocol = functools.partial(Connection, places=places, tls=tls, header_seconds=header_seconds)
    options = {"log": LOG, "log_output": False, "debug": False, "socket_timeout": _IDLE}
    options |= {"custom_pool": places.pool, "protocol": protocol}
    stop = green.event()
    with green.on_termination(lambda: stop.ready() or stop.send()):
        # The server is left to end with the process: stopping it would wait for idle clients.
        green.spawn(
            lambda: eventlet.wsgi.server(Listener(listener, places), application, **options)
        )
        yield stop.wait
