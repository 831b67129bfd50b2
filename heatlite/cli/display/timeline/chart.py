"""Draws `heatlite timeline` in the terminal: a bar for each resource that shows when it was at work.

The critical path is the chain of dependent steps that decided how long the operation took. It
stands out with or without colour.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from heatlite.cli.display import terminal
from heatlite.cli.display.timeline.spans import Lane, Span, Timeline
from heatlite.store.records import FAILED, IN_PROGRESS, timestamp

_MOST_ROWS = 50
_MOST_FAILURES = 5
_LONGEST_STEPS = 3
_NARROWEST_BAR = 8


class _Row(NamedTuple):
    """One line of the chart."""

    label: str
    spans: Sequence[Span]
    #: Whether the line stands for several resources.
    folded: bool = False


def show(stack_name: str, timeline: Timeline, everything: bool) -> None:
    """Print the chart. Unless `everything` is set, a large stack shows only its notable resources."""
    console = Console(markup=False, emoji=False, highlight=False)
    lanes = [lane for _, lane in timeline.root.descendants()]
    folds = not everything and len(lanes) > _MOST_ROWS
    rows = list(_rows(timeline.root, _notable(lanes) if folds else set(lanes)))
    began, took = timestamp(timeline.began), terminal.duration(timeline.seconds)
    terminal.show(f"{stack_name}, operation {timeline.number} at {began}: {timeline.state}, {took}")
    if timeline.status == FAILED:
        terminal.show(timeline.reason)
    if not rows:
        terminal.show("No resource had anything to do.")
        return
    with console.capture() as drawn:
        console.print(Text("\n").join(_lines(rows, timeline.seconds, console)), soft_wrap=True)
    terminal.write(f"\n{drawn.get()}")
    terminal.show(*_closing_lines(timeline, lanes))
    if folds:
        terminal.say("--all shows every resource, and --html FILE writes a page to explore.")


def _notable(lanes: list[Lane]) -> set[Lane]:
    """Return the resources on the critical path, the first failures, and their parent stacks."""
    failed = [lane for lane in lanes if any(span.status == FAILED for span in lane.spans)]
    failed.sort(key=lambda lane: lane.spans[-1].end)
    notable = set(failed[:_MOST_FAILURES])
    for lane in reversed(lanes):
        if any(span.critical for span in lane.spans) or not notable.isdisjoint(lane.children):
            notable.add(lane)
    return notable


def _rows(parent: Lane, shown: set[Lane], indent: str = "") -> Iterator[_Row]:
    rest: list[Lane] = []
    for lane in parent.children:
        if lane in shown:
            yield _Row(indent + terminal.clean(lane.name).expandtabs(1), lane.spans)
            yield from _rows(lane, shown, f"{indent}  ")
        else:
            rest += [lane, *(inner for _, inner in lane.descendants())]
    if rest:
        spans = [span for lane in rest for span in lane.spans]
        yield _Row(f"{indent}({len(rest)} more)", spans, folded=True)


def _lines(rows: list[_Row], seconds: float, console: Console) -> Iterator[Text]:
    plain, width = console.options.ascii_only, console.width
    label_width = min(max(Text(row.label).cell_len for row in rows), width // 3)
    actions = [_actions(row) for row in rows]
    action_width = max(map(len, actions)) + 1 if width >= 60 else 0
    before_bar = label_width + action_width + 11
    bar_width = max(width - before_bar, _NARROWEST_BAR)
    axis = "0" + terminal.duration(seconds).rjust(bar_width - 1)
    lines = [Text.assemble(" " * before_bar, (axis, "dim"))]
    for row, action in zip(rows, actions, strict=True):
        critical = any(span.critical for span in row.spans)
        label = Text(row.label, "bold" if critical else "dim" if row.folded else "")
        label.truncate(label_width, overflow="crop" if plain else "ellipsis", pad=True)
        took = sum(span.seconds for span in row.spans)
        lines.append(
            Text.assemble(
                ("* ", "yellow") if critical else "  ",
                label,
                f" {action}".ljust(action_width)[:action_width],
                f"{terminal.duration(took) if action else '':>8} ",
                _bar(row.spans, bar_width / (seconds or 1), bar_width, plain),
            )
        )
    for line in lines:
        line.rstrip()
        line.truncate(width)
        yield line


def _actions(row: _Row) -> str:
    endings = {FAILED: " failed", IN_PROGRESS: "..."}
    named = (span.action.lower() + endings.get(span.status, "") for span in row.spans)
    return "" if row.folded else ", ".join(dict.fromkeys(named))


def _bar(spans: Sequence[Span], cells_a_second: float, width: int, plain: bool) -> Text:
    cells = [(" ", "")] * width
    for span in sorted(spans, key=lambda span: span.critical):
        first = min(int(span.start * cells_a_second), width - 1)
        last = min(max(math.ceil(span.end * cells_a_second - 0.5), first + 1), width)
        character = ("-#" if plain else "░█")[span.critical]
        colour = "red" if span.status == FAILED else "yellow" if span.critical else "cyan"
        cells[first:last] = [(character, colour)] * (last - first)
    bar = Text()
    for (character, colour), run in itertools.groupby(cells):
        bar.append(character * len(list(run)), colour)
    return bar


def _closing_lines(timeline: Timeline, lanes: list[Lane]) -> list[str]:
    """Return the closing lines, which name the longest steps of the critical path."""
    leaves = {lane.path: lane for lane in lanes if not lane.children}
    steps = [span for span in timeline.critical_path if span.path in leaves]
    if not steps:
        return []
    longest = sorted(steps, key=lambda span: -span.seconds)[:_LONGEST_STEPS]
    facts = [
        (terminal.duration(span.seconds), span.action.lower(), span.path, leaves[span.path].type)
        for span in longest
    ]
    heading = f"* The critical path has {terminal.counted(len(steps), 'step')}. The longest:"
    return ["", heading, *terminal.columns(facts, "  ")]
