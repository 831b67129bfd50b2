"""Serves a WSGI application from a green thread of the test's own process."""

import contextlib

import eventlet
import eventlet.wsgi


@contextlib.contextmanager
def served(application):
    """Gives its URL."""
    with eventlet.listen(("127.0.0.1", 0)) as listener:
        url = "http://{}:{}".format(*listener.getsockname())
        server = eventlet.spawn(
            eventlet.wsgi.server, listener, application, log=_Silence(), keepalive=False
        )
        try:
            yield url
        finally:
            server.kill()


def small_file(environ, start_response):
    """An application that gives the same bytes at every path but /missing."""
    status = "404 Not Found" if environ["PATH_INFO"] == "/missing" else "200 OK"
    start_response(status, [("Content-Length", "4096")])
    return [bytes(4096)]


class _Silence:
    def write(self, text):
        pass
