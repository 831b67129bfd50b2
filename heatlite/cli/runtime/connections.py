"""Keeps slow or silent clients from taking all of an HTTP server's connection slots.

A request's headers must arrive by a deadline. And when every slot is taken, the server hangs up on
the client that it has been waiting for longest, to make room for a new one.
"""

import contextlib
import logging
import socket
from collections.abc import Callable, Iterator
from typing import Any

import eventlet.wsgi

from heatlite.scheduler import green, now

LOG = logging.getLogger(__name__)
#: Seconds for which a client may keep the server waiting before it can lose its place.
_GRACE = 1.0
_TCP_ESTABLISHED = 1
_TOO_SLOW = "The request's headers did not arrive in {:g} s: [api] max_header_seconds\n"


class ConnectionSlots:
    """The connections that a server has room for."""

    def __init__(self, most: int) -> None:
        self.pool = eventlet.GreenPool(most)
        #: Since when the server has waited for each client, the earliest first.
        self.waiting: dict[Connection, float] = {}

    def make_room(self) -> bool:
        """Close the connection that the server has been waiting on longest. Return False if there is none."""
        for connection, since in self.waiting.items():
            if now() - since < _GRACE:
                break
            del self.waiting[connection]
            connection.cut_off(socket.SHUT_RDWR)
            return True
        return False


class Connection(eventlet.wsgi.HttpProtocol):  # type: ignore[misc]
    """eventlet's HTTP protocol, with TLS, the deadline, and a test for a lost client."""

    def __init__(
        self,
        state: list[Any],
        server: Any,
        places: ConnectionSlots,
        tls: Any,
        header_seconds: float,
    ) -> None:
        self._places, self._tls, self._header_seconds = places, tls, header_seconds
        self._descriptor, self._is_cut_off = state[1].fileno(), False
        self._deadline: Any = None
        self._set_waiting(True)
        self._start_deadline()
        # The TLS handshake runs on the client's own thread, so that a slow one holds up nobody.
        try:
            if tls:
                state[1] = tls.wrap_socket(
                    state[1], server_side=True, do_handshake_on_connect=False
                )
                state[1].do_handshake()
            super().__init__(state, server)
        except OSError as error:
            LOG.debug("lost the client %s: %s", state[0][0], error)
        finally:
            self._set_waiting(False)
            self._end_deadline()

    def cut_off(self, how: int = socket.SHUT_RD) -> None:
        """End the client's input, and with `how` its output, so that its thread stops waiting."""
        self._is_cut_off = True
        with contextlib.suppress(OSError):
            # Shut down the plain socket, since a TLS shutdown would wait for the client.
            plain = green.unpatched("socket").socket(fileno=self._descriptor)
            try:
                plain.shutdown(how)
            finally:
                plain.detach()

    def handle_one_request(self) -> None:
        # Between two requests a client may rest. Its deadline starts with its next byte.
        if self._deadline is None and self.rfile.peek(1):
            self._start_deadline()
        super().handle_one_request()
        self._end_deadline()
        self.close_connection |= self._is_cut_off

    def parse_request(self) -> bool:
        # Headers that were cut off at the deadline could be mistaken for a whole request.
        is_complete = not self._is_cut_off and super().parse_request()
        self._end_deadline()
        if self._is_cut_off:
            text = _TOO_SLOW.format(self._header_seconds).encode()
            head = (
                f"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: {len(text)}"
            )
            self.wfile.write(f"{head}\r\n\r\n".encode() + text)
            return False
        return bool(is_complete)

    def handle_one_response(self) -> None:
        body, application = self.environ["eventlet.input"], self.server.app

        def answer(environ: dict[str, Any], start_response: Callable[..., Any]) -> Any:
            self._set_waiting(False)
            try:
                return application(environ, start_response)
            finally:
                self._set_waiting(True)

        def discard() -> None:
            # Put a deadline on skipping a body that nobody read, as after a request with no token.
            self._start_deadline()
            type(body).discard(body)

        self.application, body.discard = answer, discard
        try:
            with contextlib.ExitStack() as self.environ["heatlite.until_sent"]:
                super().handle_one_response()
        finally:
            # Break the reference cycle, which would keep the request in memory.
            del body.discard

    def get_environ(self) -> Any:
        return super().get_environ() | {
            "wsgi.url_scheme": "https" if self._tls else "http",
            "heatlite.is_awaited": self._is_awaited,
            "heatlite.waiting_for_client": self._waiting_for_client,
        }

    @contextlib.contextmanager
    def _waiting_for_client(self) -> Iterator[None]:
        self._set_waiting(True)
        try:
            yield
        finally:
            self._set_waiting(False)

    def _set_waiting(self, is_waiting: bool) -> None:
        """Record whether the server is waiting for this client, which may then lose its slot."""
        self._places.waiting.pop(self, None)
        if is_waiting:
            self._places.waiting[self] = now()

    def _start_deadline(self) -> None:
        self._deadline = green.hub().schedule_call_global(self._header_seconds, self.cut_off)

    def _end_deadline(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
        self._deadline = None

    def _is_awaited(self) -> bool:
        """Whether the client is still connected. Only Linux can tell; elsewhere, True."""
        if (info := getattr(socket, "TCP_INFO", None)) is None:
            return True
        state: bytes = self.connection.getsockopt(socket.IPPROTO_TCP, info, 1)
        return state[0] == _TCP_ESTABLISHED


class Listener:
    """A listening socket that makes room for each new client, and survives a failure of `accept`.

    `accept` can fail for lack of file descriptors, and eventlet's server would then exit.
    """

    def __init__(self, listener: Any, places: ConnectionSlots) -> None:
        self._listener, self._places = listener, places

    def __getattr__(self, name: str) -> Any:
        return getattr(self._listener, name)

    def accept(self) -> Any:
        while True:
            try:
                client = self._listener.accept()
                break
            except OSError as error:
                if self._listener.fileno() < 0:
                    raise SystemExit from None
                LOG.warning("cannot accept a connection: %s", error.strerror)
                green.pause(0.01 if self._places.make_room() else 0.5)
        while not (self._places.pool.free() > 0 or self._places.make_room()):
            green.pause(0.05)
        return client
