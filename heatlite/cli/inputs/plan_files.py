"""Writes the file of `plan --out`, and reads it back for `apply --plan`."""

import json
from pathlib import Path
from typing import Any

from heatlite.errors import Refused
from heatlite.files import write_private


def write(file: str, content: dict[str, Any]) -> None:
    write_private(Path(file), json.dumps(content, indent=2) + "\n")


def read(file: str) -> Any:
    """Return a saved plan's content. Only the engine that has its key can verify it."""
    try:
        return json.loads(Path(file).read_bytes())
    except OSError as error:
        raise Refused(f"cannot read the plan {file}: {error.strerror}") from None
    except (RecursionError, ValueError):
        raise Refused(f"{file} is damaged, or was not written by `plan --out`") from None
