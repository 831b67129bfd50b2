"""The two ways in which requests reach the simulator: WSGI, and an adapter for `requests`."""

import contextlib
import http.client
import io
import json
import socket
import uuid
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_encoding_from_headers

from heatlite.simulator.api import Reply, Request
from heatlite.simulator.services import parse

#: Takes a request and how long its sender waits. None is a dropped connection.
Exchange = Callable[[Request, float | None], Reply | None]


def serve_wsgi(exchange: Exchange, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    """Serve one WSGI request by passing it to `exchange`."""
    host = environ.get("HTTP_HOST") or "{SERVER_NAME}:{SERVER_PORT}".format(**environ)
    length = environ.get("CONTENT_LENGTH") or ""
    is_chunked = environ.get("HTTP_TRANSFER_ENCODING") == "chunked"
    sent = {k[5:].replace("_", "-"): v for k, v in environ.items() if k.startswith("HTTP_")}
    request = parse(
        f"{environ['wsgi.url_scheme']}://{host}{environ.get('SCRIPT_NAME', '')}",
        environ["REQUEST_METHOD"],
        environ["PATH_INFO"].encode("latin-1").decode(errors="replace"),
        environ.get("QUERY_STRING", ""),
        sent | ({"content-type": environ["CONTENT_TYPE"]} if environ.get("CONTENT_TYPE") else {}),
        environ["wsgi.input"].read(
            int(length) if length.isdecimal() else None if is_chunked else 0
        ),
    )
    reply = exchange(request, None)
    if reply is None:
        # WSGI has no way to hang up. wsgiref does so on this error, and eventlet lends its socket.
        if "eventlet.input" not in environ:
            raise ConnectionAbortedError
        with contextlib.suppress(OSError):
            environ["eventlet.input"].get_socket().shutdown(socket.SHUT_RDWR)
        reply = Reply(500)
    headers, content = _encoded(request, reply)
    start_response(f"{reply.status} {HTTPStatus(reply.status).phrase}", list(headers.items()))
    return [content]


class Transport(HTTPAdapter):
    """A `requests` adapter that hands every request to the simulator, whatever its host.

    It opens no socket.
    """

    def __init__(self, exchange: Exchange) -> None:
        super().__init__()
        self._exchange = exchange

    def send(  # type: ignore[override]
        self, request: Any, stream: bool = False, timeout: Any = None, **options: Any
    ) -> requests.Response:
        url = urlsplit(request.url)
        root, path = f"{url.scheme}://{url.netloc}", unquote(url.path)
        parsed = parse(root, request.method, path, url.query, request.headers, request.body)
        timeout = timeout[1] if isinstance(timeout, tuple) else timeout
        try:
            reply = self._exchange(parsed, timeout)
        except TimeoutError as error:
            message = f"Read timed out. (read timeout={timeout})"
            raise requests.ReadTimeout(message, request=request) from error
        if reply is None:
            cause = http.client.RemoteDisconnected("Remote end closed connection without response")
            aborted = urllib3.exceptions.ProtocolError("Connection aborted.", cause)
            aborted.__cause__ = cause
            raise requests.ConnectionError(aborted, request=request) from aborted
        headers, content = _encoded(parsed, reply)
        response = requests.Response()
        response.status_code, response.reason = reply.status, HTTPStatus(reply.status).phrase
        response.headers.update(headers)
        response.encoding = get_encoding_from_headers(response.headers)
        response.url, response.request, response.connection = request.url, request, self
        response.raw = io.BytesIO(content)
        return response


def _encoded(request: Request, reply: Reply) -> tuple[dict[str, str], bytes]:
    is_page = isinstance(reply.body, str)
    content = b"" if reply.body is None else reply.body
    if not isinstance(content, bytes):
        content = (content if is_page else json.dumps(content)).encode()
    headers = {
        "content-type": "text/html; charset=UTF-8" if is_page else "application/json",
        "Content-Length": str(len(content)),
    }
    if not reply.from_gateway:
        headers["x-openstack-request-id"] = f"req-{uuid.uuid4()}"
    return headers | reply.headers, b"" if request.method == "HEAD" else content
