"""Reads the text of one template, environment or other file, from disk or a URL, within the limits
on size and time.
"""

import json
import os
import stat
import threading
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from heatlite.template import names
from heatlite.template.faults import InvalidValue, Location
from heatlite.template.limits import Limits

if TYPE_CHECKING:
    import requests


def read(name: str, limits: Limits, at: Location, *, pipes: bool = False) -> bytes:
    """Return the text of the file at a path or URL.

    Raises `LimitExceeded`, or `InvalidValue` with a phrase that is worded to follow the file's
    name.
    """
    most = limits.max_template_size + 1
    try:
        if names.is_remote(name):
            content = _fetch(name, most, limits, at)
        else:
            content = _read_disk(_path(name), most, pipes)
    except FileNotFoundError:
        raise InvalidValue("was not found") from None
    except IsADirectoryError:
        raise InvalidValue("is a directory") from None
    except InvalidValue:
        raise
    except (OSError, ValueError) as error:
        raise InvalidValue(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    limits.enforce("max_template_size", len(content), f"the size of {name!r}", at)
    return content


def _path(name: str) -> str:
    if not names.is_url(name):
        # Heat's client reads every name as a URL, in which a space may be written %20.
        return name if os.path.lexists(name) else unquote(name)
    parts = urlsplit(name)
    if parts.scheme != "file" or parts.netloc not in ("", "localhost"):
        raise InvalidValue("cannot be read: a URL must start with http://, https:// or file:///")
    return unquote(parts.path)


def _read_disk(path: str, most: int, pipes: bool) -> bytes:
    mode = os.stat(path).st_mode
    if not (pipes or stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise InvalidValue("is a pipe or a device")
    with open(path, "rb") as file:
        return file.read(most)


def _fetch(url: str, most: int, limits: Limits, at: Location) -> bytes:
    """Download with the user's proxies and certificates, within `max_fetch_seconds`."""
    import requests

    outcome: list[bytes | Exception] = []

    def run() -> None:
        try:
            with requests.Session() as session:
                # The time-out only ends the thread; it starts again with every byte that arrives.
                outcome.append(download(session, url, most, limits.max_fetch_seconds + 1))
        except Exception as error:
            outcome.append(error)

    # A thread, because commands such as `validate` run without eventlet and its timers.
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(limits.max_fetch_seconds)
    if not outcome:
        raise limits.exceeded("max_fetch_seconds", f"the time to fetch {url!r}", at)
    if isinstance(outcome[0], Exception):
        raise InvalidValue(f"cannot be fetched: {outcome[0]}")
    return outcome[0]


def download(session: "requests.Session", url: str, most: int, timeout: float | None) -> bytes:
    """Return up to `most` bytes from a URL, for both the command line and the service.

    The session decides which addresses may be reached. A failed request raises `ValueError`,
    whose text leaves out the URL, since that may hold a secret.
    """
    import requests

    def skip_redirect_body(response: requests.Response, **_: object) -> None:
        # requests would read all of it into memory.
        if response.is_redirect:
            response.close()

    hooks = {"response": skip_redirect_body}
    try:
        with session.get(url, stream=True, timeout=timeout, hooks=hooks) as response:
            if response.status_code != 200:
                raise ValueError(f"the server answered {response.status_code}")
            content = bytearray()
            for chunk in response.iter_content(2**16):
                content += chunk
                if len(content) >= most:
                    break
            return bytes(content[:most])
    except requests.exceptions.SSLError:
        cause = "the server's certificate or TLS handshake was not accepted"
    except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
        cause = "the connection failed"
    except requests.TooManyRedirects:
        cause = "there are too many redirects"
    except requests.RequestException as error:
        cause = f"the URL or the reply is not valid ({type(error).__name__})"
    raise ValueError(cause)


def decode(content: bytes) -> str:
    """Return the text of a UTF-8, UTF-16 or UTF-32 file. Raises `InvalidValue`, as `read` does."""
    try:
        # YAML marks its encodings as JSON does, and PyYAML's own reader lacks UTF-32.
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        if b"\0" in content:
            raise InvalidValue("is binary, not text") from None
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidValue(f"is not UTF-8 text at line {line}; save it as UTF-8") from None
    if "\0" in text:
        raise InvalidValue("is binary, not text")
    return text
