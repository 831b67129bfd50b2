"""Races heatlite against Heat, OpenTofu and the floor on devcloud, in a project of its own.

    pip install -r benchmarks/requirements.txt
    micromamba create -p PREFIX -c conda-forge opentofu terraform-provider-openstack
    python -m benchmarks.race RESULTS.jsonl --opentofu PREFIX --chart docs/race.svg

Each service starts afresh and builds one small stack first; Heat has two workers. Calls are the requests that
Nova and Cinder logged. Memory is the peak PSS, sampled once a second; Heat's covers its engine, its API and
RabbitMQ. The cloud's CPU is that of its OpenStack services, without MariaDB and RabbitMQ.

The contenders take turns. Each run is added to RESULTS, and the summary covers all that the file holds,
so a race may be run in parts; `--rounds 0` only sums up. The exit status is 1 if a target is missed.
"""

import contextlib
import functools
import json
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks.measure import parser_of
from benchmarks.race import chart, services, summary
from benchmarks.race.contenders import CommandLine, Contender, Floor, OpenTofu, Service, Workload
from benchmarks.race.ground import SHARED, Meter, Project, own_project

FOLDER = SHARED / "workloads"
WORKLOADS = {
    "fleet": Workload(FOLDER / "fleet.yaml", {"count": 10}),
    "wide": Workload(FOLDER / "wide.yaml", {"count": 100}),
    "nested": Workload(FOLDER / "nested.yaml", {"count": 50}),
    "chain": Workload(FOLDER / "chain.yaml", {}),
}
SERVICES = {
    "heatlite": services.heatlite,
    "heat": services.heat,
    "heat-older": functools.partial(services.heat, convergence=False),
}
PARALLELISM = {"opentofu": 10, "opentofu-100": 100}
#: For the cloud to finish, and to log, what an operation has left it to do.
SETTLING_SECONDS = 0.5


def enter(
    name: str, project: Project, folder: Path, tofu: Path, undo: contextlib.ExitStack
) -> Contender:
    folder.mkdir()
    if name in PARALLELISM:
        plan = FOLDER / "opentofu/fleet.tf"
        return OpenTofu(project, folder, tofu, plan, PARALLELISM[name])
    if name not in SERVICES:
        return Floor(project) if name == "floor" else CommandLine(project, folder)
    service = Service(
        project, *undo.enter_context(SERVICES[name](folder, f"{project.name}-{name}"))
    )
    # A service that has just started has yet to load its code and open its connections.
    for operation in ("create", "delete"):
        service.run(operation, Workload(FOLDER / "nested.yaml", {"count": 1}))
    return service


def sized(workload: str, count: int | None) -> Workload:
    stack = WORKLOADS[workload]
    return stack._replace(parameters={"count": count}) if count and stack.parameters else stack


def warm_up_cloud(project: Project, fleet: Workload) -> None:
    """A fresh cloud spends a fifth more on its first fleet, which no contender should pay for."""
    floor = Floor(project)
    for operation in floor.operations:
        floor.run(operation, fleet)
    time.sleep(SETTLING_SECONDS)


def megabytes_of(contender: Contender) -> float:
    try:
        return sum(one.memory_full_info().pss for one in contender.processes()) / 1e6
    except psutil.NoSuchProcess:
        return 0


def measure(contender: Contender, operation: str, workload: Workload, project: Project) -> Any:
    ended, sizes = threading.Event(), []

    def watch_memory() -> None:
        while not ended.wait(1):
            sizes.append(megabytes_of(contender))

    watcher = threading.Thread(target=watch_memory)
    meter, cpu, load = Meter(project), contender.cpu(), psutil.getloadavg()[0]
    watcher.start()
    began = time.monotonic()
    try:
        contender.run(operation, workload)
        seconds = time.monotonic() - began
    finally:
        ended.set()
        watcher.join()
    cpu = contender.cpu() - cpu
    time.sleep(SETTLING_SECONDS)
    return {
        "seconds": seconds,
        "cpu": cpu,
        "megabytes": max([*sizes, megabytes_of(contender)]),
        "cloud_cpu": meter.cpu(),
        **meter.calls(),
        "load": load,
    }


def race(arguments: Any) -> None:
    with contextlib.ExitStack() as undo:
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory())).resolve()
        project = undo.enter_context(own_project(folder))
        field = [
            (name, enter(name, project, folder / name, arguments.opentofu, undo))
            for name in arguments.contenders
        ]
        if "fleet" in arguments.workloads:
            warm_up_cloud(project, sized("fleet", arguments.count))
        for _ in range(arguments.rounds):
            for workload in arguments.workloads:
                for name, contender in field:
                    can_run = workload == "fleet" or not contender.fleet_only
                    if can_run and f"{name}:{workload}" not in arguments.skip:
                        lap(arguments, project, name, contender, workload)
            field = [*field[1:], field[0]]


def lap(arguments: Any, project: Project, name: str, contender: Contender, workload: str) -> None:
    stack = sized(workload, arguments.count)
    for operation in contender.operations:
        figures = measure(contender, operation, stack, project)
        built = len(project.leftovers())
        is_standing = workload == "fleet" and operation != "delete"
        if built != (3 * stack.parameters["count"] if is_standing else 0):
            sys.exit(f"after {name}'s {operation} there are {built} servers and volumes")
        run = {"workload": workload, "operation": operation, "contender": name, **figures}
        with arguments.results.open("a") as file:
            print(json.dumps(run), file=file)
        print(f"{workload} {operation} by {name}: {run['seconds']:.2f} s", flush=True)


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contenders", nargs="+", choices=summary.NAMES, default=[*summary.NAMES])
    parser.add_argument("--skip", nargs="+", default=(), metavar="CONTENDER:WORKLOAD")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--count", type=int, help="another size for every group, for a trial")
    parser.add_argument("--opentofu", type=Path, help="the folder that holds bin/tofu and plugins/")
    parser.add_argument("--chart", type=Path, help="draw the medians into this SVG file")
    arguments = parser.parse_args()
    if arguments.rounds:
        if arguments.opentofu is None and PARALLELISM.keys() & arguments.contenders:
            parser.error("give --opentofu, or leave OpenTofu out of --contenders")
        # So that what the race has made is removed then too.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        race(arguments)
    results = summary.Results(arguments.results)
    report = summary.judge(results)
    if arguments.chart:
        chart.draw(results, arguments.chart)
    return report.close(arguments.json)


if __name__ == "__main__":
    sys.exit(main())
