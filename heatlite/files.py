"""Writes files that hold secrets: for their owner only, whole or not at all, and durably."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from heatlite.errors import HeatliteError


def write_private(path: Path, text: str) -> None:
    try:
        with drafted(path, text.encode()) as draft:
            os.replace(draft, path)
    except OSError as error:
        raise HeatliteError(f"cannot write {path}: {error.strerror}") from None


@contextlib.contextmanager
def drafted(path: Path, content: bytes) -> Iterator[str]:
    """Write a temporary file beside `path`, for the block to move into place.

    The result is then synced to disk.
    """
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".heatlite-")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        yield draft
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
