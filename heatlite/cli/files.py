"""Writes files that hold secrets."""

import contextlib
import os
import tempfile
from pathlib import Path

from heatlite.errors import HeatliteError


def write_private(path: Path, text: str) -> None:
    """Readable by its owner only. It appears whole or not at all, and is on disk on return."""
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".heatlite-")
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise HeatliteError(f"cannot write {path}: {error.strerror}") from None
