"""Reads one file from disk or from a URL, within the limits."""

import codecs
import os
import stat
import threading
from urllib.parse import unquote, urlsplit

from heatlite.template import names
from heatlite.template.faults import InvalidValue, Location
from heatlite.template.limits import Limits

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read(name: str, limits: Limits, at: Location, *, pipes: bool = False) -> bytes:
    """Raises `InvalidValue` with a phrase that follows the file's name, or `LimitExceeded`."""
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
    import requests

    outcome: list[bytes | str] = []

    def download() -> None:
        try:
            # The time-out only ends the thread; it starts again with every byte that arrives.
            with requests.get(url, stream=True, timeout=limits.max_fetch_seconds + 1) as response:
                content = bytearray()
                for chunk in response.iter_content(2**16) if response.ok else ():
                    content += chunk
                    if len(content) >= most:
                        break
                status = f"the server answered {response.status_code}"
                outcome.append(bytes(content) if response.ok else status)
        except requests.exceptions.SSLError:
            outcome.append("the server's certificate or TLS handshake was not accepted")
        except requests.ConnectionError:
            outcome.append("the connection failed")
        except Exception as error:
            outcome.append(str(error))

    thread = threading.Thread(target=download, daemon=True)
    thread.start()
    thread.join(limits.max_fetch_seconds)
    if not outcome:
        raise limits.exceeded("max_fetch_seconds", f"the time to fetch {url!r}", at)
    if isinstance(outcome[0], str):
        raise InvalidValue(f"cannot be fetched: {outcome[0]}")
    return outcome[0]


def decode(content: bytes) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32. Raises `InvalidValue`, as `read` does."""
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and content[:4].count(0) == 2:
        # UTF-16 without a mark shows in the zero bytes of its first two characters.
        encoding = "utf-16-be" if content[0] == 0 else "utf-16-le"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        if b"\0" in content:
            raise InvalidValue("is binary, not text") from None
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidValue(f"is not UTF-8 text at line {line}; save it as UTF-8") from None
    if "\0" in text:
        raise InvalidValue("is binary, not text")
    return text
