"""Times `heatlite apply` of a fleet on the simulator. Members are built at the same time.

    python -m benchmarks.fleet WORKLOADS

small   1 and 50 members under `--simulate`, as a newcomer tries it
large   10 and 1,000 members, with a slow simulator in a process of its own; then 1,000 again with
        50 ms added to every call
"""

import re
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import HEATLITE, Cost, Report, cost, parser_of, server
from heatlite.cloud.settings import CloudSettings

TIMINGS = {"boot": 60, "volume": 10, "attach": 10}
CRITICAL_PATH = max(TIMINGS["boot"], TIMINGS["volume"]) + TIMINGS["attach"]
LATENCY = 0.05
#: For each member: a server and two attachments, and two volumes. All other calls count as reads.
NOVA_WRITES, CINDER_WRITES = 3, 2


def apply(template: Path, count: int, folder: str, *flags: str, **variables: str) -> Cost:
    command = [HEATLITE, "apply", "fleet", "-t", template, "-P", f"count={count}"]
    spent = cost([*command, "--state-dir", Path(folder, "state"), *flags], variables)
    print(
        f"{count} members: {spent.seconds:.2f} s, {spent.cpu:.2f} s of CPU, {spent.megabytes:.0f} MB."
        f" {spent.said.splitlines()[-1]}"
    )
    return spent


def in_process(report: Report, template: Path, count: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        spent = apply(template, count, folder, "--simulate")
    report.runs.append({"count": count, "simulator": "in process", **spent.figures()})
    return spent


def over_loopback(report: Report, template: Path, count: int, latency: float) -> tuple[Cost, int]:
    timings = {**TIMINGS, "latency": latency}
    variables = {f"OS_SIMULATOR__{name.upper()}": str(value) for name, value in timings.items()}
    with tempfile.TemporaryDirectory() as folder:
        clouds, log = Path(folder, "clouds.yaml"), Path(folder, "log")
        command = [HEATLITE, "simulator", "--port", 0, "--state-dir", folder]
        with server(command, clouds.exists, log, variables):
            where = {"OS_CLIENT_CONFIG_FILE": str(clouds)}
            spent = apply(template, count, folder, "--os-cloud", "simulated", **where)
    calls = int(re.findall(r"with (\d+) cloud calls", spent.said)[-1])
    reads = calls - count * (NOVA_WRITES + CINDER_WRITES)
    report.runs.append({"count": count, "latency": latency, **spent.figures(), "reads": reads})
    return spent, reads


def small(report: Report, template: Path) -> None:
    one, fifty = (in_process(report, template, count) for count in (1, 50))
    report.at_most("seconds for one", one.seconds, 10)
    report.at_most("fifty over one", fifty.seconds / one.seconds, 1.5)
    report.at_most("peak MB for fifty", fifty.megabytes, 150)


def large(report: Report, template: Path, count: int) -> None:
    _, few_reads = over_loopback(report, template, 10, 0)
    quick, reads = over_loopback(report, template, count, 0)
    slow, _ = over_loopback(report, template, count, LATENCY)
    report.at_most("time over the critical path", quick.seconds / CRITICAL_PATH, 1.09)
    report.at_most("peak MB", max(quick.megabytes, slow.megabytes), 400)
    report.at_most("reads over those of ten", reads / few_reads, 5)
    # Each service has a cap of its own, so the busiest sets the pace.
    explained = count * NOVA_WRITES * LATENCY / CloudSettings().max_requests
    report.at_most("seconds added by latency", slow.seconds - quick.seconds, explained)


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("workloads", type=Path, help="the folder of fleet.yaml")
    parser.add_argument("--only", choices=("small", "large"))
    parser.add_argument("--count", type=int, default=1000, help="members of the large fleet")
    arguments, report = parser.parse_args(), Report()
    template = arguments.workloads / "fleet.yaml"
    if arguments.only != "large":
        small(report, template)
    if arguments.only != "small":
        large(report, template, arguments.count)
    return report.close(arguments.json)


if __name__ == "__main__":
    sys.exit(main())
