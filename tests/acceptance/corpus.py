"""Validates, applies and deletes each `valid` row of a corpus with `--simulate`, and counts.

The commands run in this process on a fake clock, so that waiting takes no time. Each row that does
not end well is printed with its cause. The exit status is 1 if either share is below 90%.
"""

import argparse
import collections
import contextlib
import csv
import io
import os
import re
import sys
import tempfile
from pathlib import Path

from heatlite.cli.main import run
from heatlite.scheduler import FakeClock, patch
from heatlite.simulator import Simulator
from tests.acceptance.made_up import made_up_values

CLEAN, UNSUPPORTED, INVALID = "applied and deleted", "needs a type that is lacking", "invalid"
REFUSED, FAILED, LEAKED = "refused by apply", "failed", "left something"


def heatlite(*arguments: str) -> tuple[int, str]:
    """The exit status, and the lines that tell of an error."""
    said = io.StringIO()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(said):
        status = run(arguments)
    noise = r"warning:|^The simulator|_(COMPLETE|IN_PROGRESS)|^[\s-]|^\d+ (error|warning)|^\S+ \[\w"
    return status, "\n".join(x for x in said.getvalue().splitlines() if not re.search(noise, x))


def try_row(template: str, environment: str) -> tuple[str, str]:
    """The outcome and its cause."""
    inputs = ["-t", template, *(["-e", environment] if environment else [])]
    status, said = heatlite("validate", *inputs)
    if status:
        return UNSUPPORTED if re.search(r"type '\S+' is not supported", said) else INVALID, said
    for name, value in made_up_values(template, [environment] if environment else []).items():
        inputs += ["-P", f"{name}={value}"]
    with tempfile.TemporaryDirectory() as folder, FakeClock():
        where = ["corpus", "--yes", "--simulate", "--state-dir", folder]
        status, said = heatlite("apply", *where, *inputs)
        if status == 2:
            return REFUSED, said
        delete_status, delete_said = heatlite("delete", *where)
        with contextlib.closing(Simulator(Path(folder, "simulator.db"))) as cloud:
            left = {kind: len(found) for kind, found in cloud.inventory().items() if found}
    if left or delete_status:
        return LEAKED, f"{left} {delete_said}"
    return (FAILED, said) if status else (CLEAN, "")


def chosen_rows(description: str) -> list[dict[str, str]]:
    """Read the command line, enter the corpus that it names, and give the valid rows that it asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", help="a folder of templates with a verdicts.tsv")
    parser.add_argument("only", nargs="?", default="", help="a pattern for a row's files or types")
    arguments = parser.parse_args()
    patch()
    os.chdir(arguments.corpus)
    with open("verdicts.tsv") as file:
        return [
            row
            for row in csv.DictReader(file, delimiter="\t")
            if row["verdict"] == "valid"
            and re.search(arguments.only, f"{row['template']} {row['environment']} {row['types']}")
        ]


def main() -> int:
    counts: collections.Counter[str] = collections.Counter()
    for row in chosen_rows(__doc__):
        outcome, cause = try_row(row["template"], row["environment"])
        counts[outcome] += 1
        if outcome != CLEAN:
            lines = "".join(f"\n    {line}" for line in cause.splitlines()[:3])
            print(f"{outcome}: {row['template']} {row['environment']}{lines}", flush=True)
    valid = counts.total() - counts[UNSUPPORTED] - counts[INVALID]
    print(*(f"{count:4} {outcome}" for outcome, count in counts.most_common()), sep="\n")
    print(
        f"{valid} of {counts.total()} rows validate, and {counts[CLEAN]} of those apply and delete"
    )
    return int(valid < 0.9 * counts.total() or counts[CLEAN] < 0.9 * valid)


if __name__ == "__main__":
    sys.exit(main())
