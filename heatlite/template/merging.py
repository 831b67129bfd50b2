"""How a parameter's value in one environment file joins its value from the files before."""

from typing import Any

STRATEGIES = ("overwrite", "merge", "deep_merge")


def merge(earlier: Any, later: Any, strategy: str, parameter_type: str | None) -> Any:
    """Raises `InvalidValue`."""
    return later
