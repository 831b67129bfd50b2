"""Records the requests that commands in this process send to the cloud."""

import contextlib
from collections.abc import Iterator
from typing import Any

import mock


@contextlib.contextmanager
def changing_calls() -> Iterator[list[str]]:
    """A list of each request in the block that could change something."""
    # Not before eventlet has patched the standard library.
    from heatlite.cloud.session import Session

    send, calls = Session._send, []

    def record(session: Any, service: str, url: str, method: str, options: Any) -> Any:
        if method not in ("GET", "HEAD"):
            calls.append(f"{method} {url}")
        return send(session, service, url, method, options)

    with mock.patch.object(Session, "_send", record):
        yield calls
