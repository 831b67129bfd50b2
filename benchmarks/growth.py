"""Measures how the commands' time and memory grow with the size of a stack.

    python -m benchmarks.growth WORKLOADS

Times are processor time, the least of the rounds, which other work on the machine inflates least.
The start of the process flatters a ratio, so the cost of one member is taken off both sizes.
"""

import math
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import HEATLITE, Cost, Report, cost, parser_of

#: The resources that each of a workload's `count` members brings.
MEMBER_SIZES = {"wide": 1, "nested": 7}
MOST_GROWTH, MOST_FOR_DISPLAY = 11, 1.1


def life(template: Path, count: int, on_terminal: bool = False) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        stack = ["grown", "--state-dir", folder]
        target = [*stack, "-t", template, "-P", f"count={count}"]
        commands = {
            "create": ["apply", *target],
            "plan": ["plan", *target],
            "update": ["apply", *target],
            "resources": ["resources", *stack],
            "delete": ["delete", *stack, "--yes"],
        }
        return {
            name: cost([HEATLITE, *words], on_terminal=on_terminal)
            for name, words in commands.items()
            if not on_terminal or name not in ("plan", "resources")
        }


def measure(report: Report, template: Path, resources: int, rounds: int) -> None:
    workload = template.stem
    large = resources // MEMBER_SIZES[workload] // 10 * 10
    kinds = [(1, False), (large // 10, False), (large, False), (large, True)]
    lives = [[life(template, *kind) for kind in kinds] for _ in range(rounds)]
    best = [
        {name: min((run[name] for run in runs), key=lambda one: one.cpu) for name in runs[0]}
        for runs in zip(*lives, strict=True)
    ]
    for (count, on_terminal), costs in zip(kinds, best, strict=True):
        what = {"workload": workload, "count": count, "on_terminal": on_terminal}
        report.runs.append(what | {name: one.figures() for name, one in costs.items()})
        cells = (f"{name} {one.cpu:.2f} s {one.megabytes:.0f} MB" for name, one in costs.items())
        print(f"{workload} {count}{' on a terminal' * on_terminal}: {', '.join(cells)}")
    least, small, big, shown = best
    for name in least:
        for unit in ("cpu", "megabytes"):
            start, tenth, whole = (getattr(costs[name], unit) for costs in (least, small, big))
            what = f"{workload} {name}, growth of {unit} ({whole / tenth:.1f} with the start)"
            growth = (whole - start) / (tenth - start) if tenth > start else math.inf
            report.at_most(what, growth, MOST_GROWTH)
    drawn, plain = (sum(costs[name].cpu for name in shown) for costs in (shown, big))
    report.at_most(
        f"{workload}, the live display over event lines", drawn / plain, MOST_FOR_DISPLAY
    )


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("workloads", type=Path, help="the folder of wide.yaml and nested.yaml")
    parser.add_argument("--only", nargs="+", choices=MEMBER_SIZES, default=list(MEMBER_SIZES))
    parser.add_argument("--resources", type=int, default=20_000, help="the largest stack's size")
    parser.add_argument("--rounds", type=int, default=1)
    arguments, report = parser.parse_args(), Report()
    for name in arguments.only:
        measure(report, arguments.workloads / f"{name}.yaml", arguments.resources, arguments.rounds)
    return report.close(arguments.json)


if __name__ == "__main__":
    sys.exit(main())
