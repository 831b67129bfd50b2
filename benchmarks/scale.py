"""Compares the processor time of large groups with an earlier release's, and with smaller groups'.

    python -m benchmarks.scale RELEASE

RELEASE is a checkout of that release, in which `python setup.py egg_info` has been run. Each group of
servers has a simulator of its own, in a process that is not counted.

beside   3,000 servers under both versions, and the start of a command
servers  1,000 and 10,000 servers
rolling  a rolling update of 100 and of 1,000 members, one at a time
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import Cost, Report, cost, parser_of, server

HERE = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-m", "heatlite"]
MOST_OF_RELEASE = {"create": 0.65, "drift": 0.5, "delete": 0.6}
SERVER = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}


def heatlite(version: Path, folder: str, *words: Any, **variables: str) -> Cost:
    command = [*COMMAND, *words, "--state-dir", Path(folder, "state")]
    return cost(command, {"PYTHONPATH": str(version), **variables}, cwd=version)


def group(folder: str, count: int, type_name: str, properties: Any, **more: Any) -> Path:
    """Write the template of a group."""
    member = {"type": type_name, "properties": properties}
    holder = {"type": "OS::Heat::ResourceGroup", **more}
    holder["properties"] = {"count": count, "resource_def": member}
    path = Path(folder, "group.json")
    path.write_text(json.dumps({"heat_template_version": "2018-08-31", "resources": {"g": holder}}))
    return path


def life(report: Report, version: Path, count: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        clouds = Path(folder, "clouds.yaml")
        commands: dict[str, list[Any]] = {
            "create": ["apply", "s", "-t", group(folder, count, "OS::Nova::Server", SERVER)],
            "drift": ["drift", "s"],
            "delete": ["delete", "s", "--yes"],
        }
        cloud = {"OS_CLIENT_CONFIG_FILE": str(clouds), "OS_CLOUD": "simulated"}
        simulator = [*COMMAND, "simulator", "--port", 0, "--state-dir", folder]
        with server(simulator, clouds.exists, Path(folder, "log")):
            costs = {
                name: heatlite(version, folder, *words, **cloud) for name, words in commands.items()
            }
    figures = {name: one.figures() for name, one in costs.items()}
    report.runs.append({"version": str(version), "servers": count, **figures})
    cells = (f"{name} {one.cpu:.2f} s {one.megabytes:.0f} MB" for name, one in costs.items())
    print(f"{count} servers, {version}: {', '.join(cells)}", flush=True)
    return costs


def beside(report: Report, release: Path) -> None:
    then, now = (life(report, version, 3000) for version in (release, HERE))
    for name, most in MOST_OF_RELEASE.items():
        report.at_most(f"{name}, over the release", now[name].cpu / then[name].cpu, most)
    with tempfile.TemporaryDirectory() as old, tempfile.TemporaryDirectory() as new:
        rounds = [
            (heatlite(release, old, "list").cpu, heatlite(HERE, new, "list").cpu) for _ in range(9)
        ]
    before, after = (min(times) for times in zip(*rounds, strict=True))
    report.at_most(f"the start ({after:.2f} s), over the release", after / before, 1)


def servers(report: Report, release: Path) -> None:
    tenth, whole = (life(report, HERE, count) for count in (1000, 10_000))
    for name in whole:
        report.at_most(f"{name}, 10,000 over 1,000", whole[name].cpu / tenth[name].cpu, 11)
    report.at_most("peak MB", max(one.megabytes for one in whole.values()), 700)


def rolling(report: Report, release: Path) -> None:
    def update(count: int) -> float:
        policy = {"rolling_update": {"max_batch_size": 1, "min_in_service": count}}
        with tempfile.TemporaryDirectory() as folder:
            for salt in ("old", "new"):
                member = ("OS::Heat::RandomString", {"salt": salt})
                template = group(folder, count, *member, update_policy=policy)
                spent = heatlite(HERE, folder, "apply", "s", "-t", template, "--yes")
        report.runs.append({"rolling": count, **spent.figures()})
        print(f"a rolling update of {count}: {spent.cpu:.2f} s", flush=True)
        return spent.cpu

    start, tenth, whole = map(update, (1, 100, 1000))
    beyond = f"{(whole - start) / (tenth - start):.1f} beyond the start"
    report.at_most(f"1,000 members over 100 ({beyond})", whole / tenth, 12)


def main() -> int:
    parts = {part.__name__: part for part in (beside, servers, rolling)}
    parser = parser_of(__doc__)
    parser.add_argument("release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments, report = parser.parse_args(), Report()
    for name in arguments.only:
        parts[name](report, arguments.release.resolve())
    return report.close(arguments.json)


if __name__ == "__main__":
    sys.exit(main())
