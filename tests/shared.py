"""Reference material that is kept outside the project."""

import os
import unittest
from pathlib import Path

SHARED = Path(os.environ.get("HEATLITE_SHARED") or Path(__file__).parents[2] / "shared")


def shared(*parts):
    """The path of a shared file; skips the test if it is missing."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        raise unittest.SkipTest(f"needs {'/'.join(parts)} from the shared folder (HEATLITE_SHARED)")
    return path
