"""Medians, spread and ratios of a race's runs, and the verdicts on its targets."""

import collections
import json
import statistics
from pathlib import Path
from typing import Any

from benchmarks.measure import Report

NAMES = {
    "heatlite": "heatlite",
    "heatlite-cli": "heatlite, command line",
    "heat": "Heat",
    "heat-older": "Heat, older engine",
    "opentofu": "OpenTofu",
    "opentofu-100": "OpenTofu, -parallelism=100",
    "floor": "The floor",
}
HEATS = ("heat", "heat-older")
PEERS = (*HEATS, "opentofu", "opentofu-100")
OPERATIONS = ("create", "update", "delete")
LEAST_SPEED_UP = {"wide": 20, "nested": 20, "chain": 10}
_COLUMNS = ("seconds", "cpu", "megabytes", "calls", "reads", "cloud_cpu")


class Results:
    def __init__(self, path: Path) -> None:
        self._runs: dict[tuple[str, str, str], list[Any]] = collections.defaultdict(list)
        for run in map(json.loads, path.read_text().splitlines()):
            self._runs[run["workload"], run["operation"], run["contender"]].append(run)
        self.workloads = [w for w in ("fleet", *LEAST_SPEED_UP) if any(w in k for k in self._runs)]

    def values(self, workload: str, operation: str, contender: str, figure: str) -> list[float]:
        return [run[figure] for run in self._runs.get((workload, operation, contender), ())]

    def medians(self, workload: str, operation: str, figure: str) -> dict[str, float]:
        """By contender."""
        found = {name: self.values(workload, operation, name, figure) for name in NAMES}
        return {name: statistics.median(values) for name, values in found.items() if values}


def judge(results: Results) -> Report:
    report = Report()
    for workload in results.workloads:
        for operation in OPERATIONS:
            _print_table(report, results, workload, operation)
            if "heatlite" in results.medians(workload, operation, "seconds"):
                _judge(report, results, workload, operation)
    return report


def _print_table(report: Report, results: Results, workload: str, operation: str) -> None:
    medians = {figure: results.medians(workload, operation, figure) for figure in _COLUMNS}
    print(f"\n{f'{workload}, {operation}':28}runs{'least':>9}{'most':>9}", end="")
    print(*(f"{figure:>17}" for figure in _COLUMNS), sep="")
    for name in medians["seconds"]:
        times = results.values(workload, operation, name, "seconds")
        cells = []
        for by_name in medians.values():
            ratio = f"{by_name[name] / ours:.1f}x" if (ours := by_name.get("heatlite")) else ""
            cells.append(f"{by_name[name]:9.2f} {ratio:>7}")
        print(f"{NAMES[name]:28}{len(times):4}{min(times):9.2f}{max(times):9.2f}", *cells, sep="")
        row = {"workload": workload, "operation": operation, "contender": name, "times": times}
        report.runs.append(row | {figure: medians[figure][name] for figure in _COLUMNS})


def _judge(report: Report, results: Results, workload: str, operation: str) -> None:
    def ours_over(figure: str, others: tuple[str, ...]) -> float | None:
        """Against the best of those that ran."""
        medians = results.medians(workload, operation, figure)
        best = min((medians[name] for name in others if name in medians), default=None)
        return medians["heatlite"] / best if best else None

    case = f"{workload}, {operation}"
    limits: list[tuple[str, str, tuple[str, ...], float]] = []
    if workload != "fleet":
        if share := ours_over("seconds", HEATS):
            report.at_least(f"{case}: speed over Heat's", 1 / share, LEAST_SPEED_UP[workload])
        limits = [("memory over Heat's", "megabytes", HEATS, 0.25)]
    elif operation == "update":
        calls = max(results.values(workload, operation, "heatlite", "calls"))
        report.at_most(f"{case}: calls for resources", calls, 0)
    else:
        limits = [
            ("time over the fastest peer's", "seconds", PEERS, 1),
            ("time over the floor's", "seconds", ("floor",), 1.15),
            ("reads over the thriftiest peer's", "reads", PEERS, 1 / 3),
            ("the cloud's CPU over the thriftiest peer's", "cloud_cpu", PEERS, 1),
        ]
    for what, figure, others, most in limits:
        if (ratio := ours_over(figure, others)) is not None:
            report.at_most(f"{case}: {what}", ratio, most)
