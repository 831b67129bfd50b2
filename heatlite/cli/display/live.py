"""Draws an operation's progress on a terminal."""

import contextlib
import time
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from heatlite.cli.display.progress import WAITING, Item, Line, Progress
from heatlite.cli.display.terminal import clean, duration
from heatlite.scheduler import green
from heatlite.store.records import COMPLETE, FAILED, IN_PROGRESS

_INTERVAL, _LONGEST_INTERVAL = 0.2, 1.0
_SHARE_OF_PROCESSOR = 0.025
_BAR_WIDTH = 16
_STYLES = {IN_PROGRESS: "yellow", COMPLETE: "green", FAILED: "bold red", WAITING: "dim"}


class LiveTree:
    """A context manager that keeps redrawing the progress tree on standard error.

    Other lines written to standard error appear above the tree.
    """

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        self._closing, self._closed = green.event(), green.event()

    def __enter__(self) -> Self:
        self._live.start()
        green.spawn(self._tick)
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.send()
        self._closed.wait()
        self._draw()
        with contextlib.suppress(OSError):
            self._live.stop()

    def _tick(self) -> None:
        """Redraw until closed, and less often if drawing takes much of the processor."""
        try:
            while not self._closing.ready():
                began = time.thread_time()
                self._draw()
                rest = (time.thread_time() - began) / _SHARE_OF_PROCESSOR
                self._closing.wait(min(max(rest, _INTERVAL), _LONGEST_INTERVAL))
        finally:
            self._closed.send()

    def _draw(self) -> None:
        # The terminal may have gone; the operation goes on.
        with contextlib.suppress(OSError):
            self._live.update(picture(self._progress, self._console), refresh=True)


def picture(progress: Progress, console: Console) -> Text:
    """Render the progress tree at the console's present size."""
    # The terminal echoes a Ctrl-C after the last line, which must not wrap.
    width, height = max(console.width - len("^C "), 1), console.height
    plain = console.options.ascii_only
    lines = progress.lines(height - 2)
    names = [Text(_branches(line, plain), "dim") + _name(line.item) for line in lines]
    name_width = min(max(name.cell_len for name in names), width // 3 + 1)
    rows = []
    for line, name in zip(lines, names, strict=True):
        item = line.item
        name.truncate(name_width, overflow="crop" if plain else "ellipsis", pad=True)
        state = "waiting" if item.status == WAITING else f"{item.action}_{item.status}".strip("_")
        state_text = (f"{state:<20}", _STYLES.get(item.status, ""))
        row = Text.assemble(name, "  ", state_text, f"{_elapsed(item):>7}  ", _detail(line, plain))
        row.truncate(width, overflow="crop" if plain else "ellipsis")
        rows.append(row)
    return Text("\n", no_wrap=True).join(rows)


def _name(item: Item) -> Text:
    return Text(clean(item.name).expandtabs(1), "bold not dim" if item.children else "not dim")


def _branches(line: Line, plain: bool) -> str:
    """Return the tree's lines that lead to a row, in ASCII if `plain`."""
    through, fork, end = ("| ", "|-", "`-") if plain else ("│ ", "├ ", "└ ")
    above = "".join(through if more else "  " for more in line.branches[:-1])
    return above + (fork if line.branches[-1] else end) if line.branches else ""


def _elapsed(item: Item) -> str:
    if item.began is None:
        return ""
    # A stack has failed from its first failure, but its work goes on for a while.
    ended = item.ended if item.parent else None
    return duration(max((ended or green.wall_time()) - item.began, 0))


def _detail(line: Line, plain: bool) -> Text:
    """Return a row's last column: a progress bar, the latest note, or else the resource's type."""
    item = line.item
    if item.below and (line.folded or item.parent is None):
        return _bar(item, plain)
    if item.note and item.status != COMPLETE and not item.notable:
        return Text(clean(item.note).expandtabs(1), "red" if item.status == FAILED else "")
    return Text(clean(item.type), "dim")


def _bar(item: Item, plain: bool) -> Text:
    done, failed, total = item.below[COMPLETE], item.below[FAILED], item.below.total()
    full, empty = ("#", ".") if plain else ("█", "░")
    filled = _BAR_WIDTH * done // total
    return Text.assemble(
        (full * filled, "green"),
        (empty * (_BAR_WIDTH - filled), "dim"),
        f" {done}/{total}",
        (f", {failed} failed" if failed else "", "red"),
    )
