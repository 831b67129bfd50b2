"""Draws a race's median times."""

from pathlib import Path

from benchmarks.race.summary import NAMES, OPERATIONS, Results

_TITLES = {
    "fleet": "10 servers,\n20 volumes",
    "wide": "100 values\nin a group",
    "nested": "150 nested\nstacks",
    "chain": "50 values\nin a chain",
}
_OPERATIONS = {"create": "Create", "update": "Update, unchanged", "delete": "Delete"}
_OURS, _PEER, _FLOOR = "#d9480f", "#748496", "#c9d1d9"


def draw(results: Results, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    fields = {w: list(results.medians(w, "create", "seconds")) for w in results.workloads}
    heights = [len(names) + 0.5 for names in fields.values()]
    figure = Figure(figsize=(10, 0.7 + 0.24 * sum(heights)), layout="constrained")
    grid = figure.subplots(len(fields), 3, squeeze=False, height_ratios=heights)
    for row, (workload, names) in zip(grid, fields.items(), strict=True):
        times = [results.medians(workload, operation, "seconds") for operation in OPERATIONS]
        longest = max(max(medians.values(), default=0) for medians in times)
        for axes, medians in zip(row, times, strict=True):
            bars = axes.barh(
                range(len(names)),
                [medians.get(name, 0) for name in names],
                color=[_colour(name) for name in names],
            )
            axes.bar_label(bars, [_label(medians.get(name)) for name in names], padding=3, size=9)
            axes.set(xlim=(0, 1.25 * longest), ylim=(len(names) - 0.4, -0.6), xticks=[], yticks=[])
            axes.spines[["top", "right", "bottom"]].set_visible(False)
        row[0].set_yticks(range(len(names)), [NAMES[name] for name in names], size=9)
        row[0].tick_params(length=0)
        row[0].set_ylabel(
            _TITLES[workload], weight="bold", size=9, rotation=0, ha="right", va="center"
        )
    for axes, operation in zip(grid[0], OPERATIONS, strict=True):
        axes.set_title(_OPERATIONS[operation], loc="left", weight="bold", size=11)
    figure.align_ylabels()
    figure.supxlabel("Median seconds on a real OpenStack control plane; shorter is better", size=9)
    # The same figures then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "race", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def _colour(name: str) -> str:
    return _OURS if name.startswith("heatlite") else _FLOOR if name == "floor" else _PEER


def _label(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.2f}" if seconds < 1 else f"{seconds:.1f}"
