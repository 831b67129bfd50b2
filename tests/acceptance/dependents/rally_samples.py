"""Runs each of Rally's sample tasks for Heat against `heatlite serve --simulate`."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measure import HEATLITE, server
from heatlite.simulator import Simulator
from tests.acceptance.dependents import common
from tests.acceptance.dependents.common import expect

_RALLY = [Path(sys.executable).with_name("rally"), "--config-file", "rally.conf"]
#: The default of the samples' templates.
_IMAGE = "cirros-0.5.2-x86_64-disk"


def rally(*arguments: Any) -> str:
    # Rally keeps its current environment and task in the home folder.
    variables = os.environ | {"HOME": str(Path.cwd())}
    done = subprocess.run([*_RALLY, *arguments], env=variables, capture_output=True, text=True)
    # Status 2 is a task that has missed its SLA, which its report shows.
    if done.returncode not in (0, 2):
        sys.exit(f"rally {arguments} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def prepare(clouds: Path) -> None:
    """Give the simulator the samples' image, and Rally its database and the administrator's login."""
    with contextlib.closing(Simulator(clouds.with_name("simulator.db"))) as cloud:
        cloud.invent("image", _IMAGE)
    [entry] = yaml.safe_load(clouds.read_text())["clouds"].values()
    login = entry["auth"] | {"username": "admin", "project_name": "admin"}
    spec = {"existing@openstack": {"auth_url": login.pop("auth_url"), "admin": login}}
    Path("env.json").write_text(json.dumps(spec))
    Path("rally.conf").write_text(f"[database]\nconnection = sqlite:///{Path.cwd()}/rally.db\n")
    rally("db", "create")
    rally("env", "create", "--name", "simulated", "--spec", "env.json")


def run(sample: Path, most: int | None) -> None:
    task = json.loads(sample.read_text())
    asked = 0
    for runner in (subtask["runner"]["constant"] for subtask in task["subtasks"]):
        runner["times"] = min(runner["times"], most or runner["times"])
        runner["concurrency"] = min(runner["concurrency"], runner["times"])
        asked += runner["times"]
    Path("task.json").write_text(json.dumps(task))
    rally("task", "start", "task.json")
    rally("task", "report", "--json", "--out", "report.json")
    [report] = json.loads(Path("report.json").read_text())["tasks"]
    iterations = [
        one
        for subtask in report["subtasks"]
        for load in subtask["workloads"]
        for one in load["data"]
    ]
    errors = [one["error"][1] for one in iterations if one["error"]]
    expect(
        f"{sample.stem}: iterations, errors, SLA met",
        (asked, [], True),
        (len(iterations), errors, report["pass_sla"]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sdists", type=Path, help="the folder that holds rally-openstack's sdist")
    parser.add_argument("--times", type=int, help="the most iterations of each scenario")
    parser.add_argument("--only", default="*", help="a pattern of the samples' names")
    arguments, clouds = parser.parse_args(), Path("state/clouds.yaml")
    serve = [HEATLITE, "serve", "--simulate", "--state-dir", clouds.parent]
    with contextlib.ExitStack() as opened:
        opened.enter_context(
            contextlib.chdir(opened.enter_context(common.unpacked(arguments.sdists, "rally")))
        )
        opened.enter_context(server(serve, clouds.exists, Path("log")))
        prepare(clouds)
        samples = sorted(Path("samples/tasks/scenarios/heat").glob(f"{arguments.only}.json"))
        for sample in samples or sys.exit("no sample has such a name"):
            run(sample, arguments.times)


if __name__ == "__main__":
    main()
