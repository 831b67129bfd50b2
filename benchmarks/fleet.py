"""Times `heatlite apply` of a fleet on the simulator. Members are built at the same time.

    python -m benchmarks.fleet WORKLOADS

small   1 and 50 members under `--simulate`, as a newcomer tries it
large   10 and 1,000 members, with a slow simulator in a process of its own; then 1,000 again with
        50 ms added to every call
"""

import collections
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import HEATLITE, Cost, Report, cost, parser_of, server
from heatlite.cloud.settings import CloudSettings

TIMINGS = {"boot": 60, "volume": 10, "attach": 10}
CRITICAL_PATH = max(TIMINGS["boot"], TIMINGS["volume"]) + TIMINGS["attach"]
LATENCY = 0.05
#: The method and the service of each request in the simulator's log.
Calls = collections.Counter[tuple[str, str]]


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


def over_loopback(report: Report, template: Path, count: int, latency: float) -> tuple[Cost, Calls]:
    timings = {**TIMINGS, "latency": latency}
    variables = {f"OS_SIMULATOR__{name.upper()}": str(value) for name, value in timings.items()}
    with tempfile.TemporaryDirectory() as folder:
        clouds, log = Path(folder, "clouds.yaml"), Path(folder, "log")
        command = [HEATLITE, "simulator", "--port", 0, "--state-dir", folder, "--debug"]
        with server(command, clouds.exists, log, variables):
            where = {"OS_CLIENT_CONFIG_FILE": str(clouds)}
            spent = apply(template, count, folder, "--os-cloud", "simulated", **where)
        calls: Calls = collections.Counter(re.findall(r'"([A-Z]+) /([\w-]+)', log.read_text()))
    named = {" ".join(kind): number for kind, number in sorted(calls.items())}
    print(f"  with {latency * 1000:g} ms a call: {named}")
    report.runs.append({"count": count, "latency": latency, **spent.figures(), "calls": named})
    return spent, calls


def reads(calls: Calls) -> int:
    return sum(number for (method, _), number in calls.items() if method == "GET")


def small(report: Report, template: Path) -> None:
    one, fifty = (in_process(report, template, count) for count in (1, 50))
    report.at_most("seconds for one", one.seconds, 10)
    report.at_most("fifty over one", fifty.seconds / one.seconds, 1.5)
    report.at_most("peak MB for fifty", fifty.megabytes, 150)


def large(report: Report, template: Path, count: int) -> None:
    _, few_calls = over_loopback(report, template, 10, 0)
    quick, calls = over_loopback(report, template, count, 0)
    slow, slow_calls = over_loopback(report, template, count, LATENCY)
    report.at_most("time over the critical path", quick.seconds / CRITICAL_PATH, 1.15)
    report.at_most("peak MB", max(quick.megabytes, slow.megabytes), 400)
    report.at_most("reads over those of ten", reads(calls) / reads(few_calls), 5)
    by_service: collections.Counter[str] = collections.Counter()
    for (_, service), number in slow_calls.items():
        by_service[service] += number
    # Each service has a cap of its own, so the busiest sets the pace.
    explained = max(by_service.values()) * LATENCY / CloudSettings().max_requests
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
