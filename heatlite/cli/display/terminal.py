"""Writes to standard output and standard error, and escapes whatever a terminal would obey."""

import contextlib
import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from heatlite.errors import HeatliteError

#: The exit statuses.
DONE, FAILED, REFUSED, DIFFERS = 0, 1, 2, 3
# Control characters, line separators, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST_COLUMN = 60


def clean(text: str) -> str:
    """Return `text` as one line, with control characters written as escapes."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(*lines: str) -> None:
    """Print messages to standard error. A failed write is ignored, so it stops no operation."""
    with contextlib.suppress(OSError):
        sys.stderr.write("".join(f"{clean(line)}\n" for line in lines))
        sys.stderr.flush()


def show(*lines: str) -> None:
    """Print lines of a result to standard output."""
    write("".join(f"{clean(line)}\n" for line in lines))


def show_json(value: Any) -> None:
    write(json.dumps(value, indent=2, default=str) + "\n")


def write(text: str) -> None:
    """Write `text` to standard output without escaping it."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HeatliteError(f"cannot write to standard output: {error.strerror}") from None


def can_ask() -> bool:
    """Whether there is a terminal on which to ask the user a question."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def can_redraw() -> bool:
    """Whether standard error is a terminal that can show a live display."""
    return sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def agrees(question: str) -> bool:
    """Ask a yes-or-no question. The default is no."""
    print(f"{clean(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def columns(rows: Iterable[Sequence[object]], indent: str = "") -> list[str]:
    """Lay rows out as lines with aligned columns."""
    cells = [["" if cell is None else clean(str(cell)) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


def cropped(lines: Iterable[str]) -> Iterator[str]:
    """Cut lines to the terminal's width. Output to a pipe is not cut."""
    width = _width()
    return (line if len(line) <= width else f"{line[: max(width - 3, 0)]}..." for line in lines)


def wrapped(lines: Iterable[str]) -> Iterator[str]:
    """Wrap lines at the terminal's width, keeping their indents. Output to a pipe is not wrapped."""
    width = _width()
    for line in lines:
        indent = " " * min(len(line) - len(line.lstrip()), width // 2)
        fits = len(line) <= width
        yield from [line] if fits else textwrap.wrap(line, width, subsequent_indent=indent)


def _width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def as_text(value: Any) -> str:
    """Return a string unchanged, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{seconds // 60:.0f}m{int(seconds % 60):02}s"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "2 stacks"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"
