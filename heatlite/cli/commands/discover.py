"""`heatlite discover`: write a template from a live project, and the moves that take it over."""

import collections
import dataclasses
import functools
import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.errors import HeatliteError, Refused, first_few

if TYPE_CHECKING:
    from heatlite.engine import Discovery


def add_to(commands: Any) -> None:
    summary = "Write a template for the objects that a project has. This only reads."
    add = flags.command(commands, "discover", run, summary, flags.remote)
    add("--match", metavar="GLOB", help="only objects with such a name, and what joins them")
    add(
        "--out",
        metavar="FOLDER",
        required=True,
        help="for template.yaml, moves.yaml and values.yaml",
    )


def run(arguments: Namespace) -> int:
    from heatlite.cli.display import report
    from heatlite.cli.runtime.backend import open_stacks

    paths = {name: Path(arguments.out, f"{name}.yaml") for name in ("template", "moves", "values")}
    template, moves, values = paths.values()
    for path in filter(os.path.lexists, paths.values()):
        raise Refused(f"{path} exists already: give another --out")
    with open_stacks(arguments) as stacks:
        found = stacks.discover(arguments.match)
    _write_new({path: text for name, path in paths.items() if (text := getattr(found, name))})
    if arguments.format == "json":
        fields = dataclasses.asdict(found).items()
        terminal.show_json({k: v for k, v in fields if k not in paths})
    else:
        terminal.show(*_as_lines(found))
    terminal.say(*(f"warning: cannot read {failure}" for failure in found.failures))
    terminal.say(f"Wrote {terminal.counted(len(found.resources), 'resource')} to {template}.")
    if found.resources:
        words = ["plan", "NAME", "-t", str(template), "--moves", str(moves)]
        words += ["-e", str(values)] if found.values else []
        words += [word for name in found.secrets for word in ("--parameter-file", f"{name}=FILE")]
        terminal.say(
            f"To see how a stack would take them over: {report.command_line(arguments, *words)}"
        )
    return terminal.DONE


def _write_new(texts: dict[Path, str]) -> None:
    """Write all of the files or none, and never over one that is there.

    Only the user may read them, since metadata can hold a secret that does not look like one.
    """
    written, private = [], functools.partial(os.open, mode=0o600)
    try:
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "x", encoding="utf-8", opener=private) as file:
                written.append(path)
                file.write(text)
    except OSError as error:
        for one in written:
            one.unlink()
        raise HeatliteError(f"cannot write {path}: {error.strerror}") from None


def _as_lines(found: "Discovery") -> Iterator[str]:
    """Yield the report: what the template holds, what was left out, and notes on the resources."""
    counts = collections.Counter(one.type for one in found.resources)
    noted = collections.defaultdict(list)
    for one in found.resources:
        for note in one.notes:
            noted[note].append(one.path)
    for name in found.secrets:
        noted["It looks like a secret, so give this hidden parameter its value."].append(name)
    sections = {
        "In the template:": terminal.columns((count, name) for name, count in counts.items()),
        "Left out:": [f"{one}: {one.reason}" for one in found.left_out],
        "What the template does not say:": [f"{first_few(x)}: {note}" for note, x in noted.items()],
    }
    for title, lines in sections.items():
        if lines:
            yield from (title, *(f"  {line}" for line in lines))
