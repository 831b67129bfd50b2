"""Runs each of Rally's sample tasks for Heat against `heatlite serve --simulate`."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measure import HEATLITE, server
from heatlite.simulator import Simulator
from tests.acceptance.dependents import common
from tests.acceptance.dependents.common import expect

_RALLY = [Path(sys.executable).with_name("rally"), "--config-file", "rally.conf"]
_SAMPLES = Path("samples/tasks/scenarios/heat")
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


def mend_scaling_template() -> None:
    """Its port and network are indented into the group's member, which Heat refuses too. Members cannot
    share a port, so they do without."""
    path = _SAMPLES / "templates/autoscaling-group.yaml.template"
    template = yaml.safe_load(path.read_text())
    group = template["resources"]["asg"]["properties"]
    group["resource"] = {key: group["resource"][key] for key in ("type", "properties")}
    del group["resource"]["properties"]["networks"]
    path.write_text(yaml.safe_dump(template))


def subtasks_of(sample: Path, most: int | None) -> Iterator[dict[str, Any]]:
    """The sample's subtasks, each named after it and with at `most` that many iterations."""
    for subtask in json.loads(sample.read_text())["subtasks"]:
        [inputs], runner = subtask["scenario"].values(), subtask["runner"]["constant"]
        # One sample sends a file under a longer name than its template uses, which Heat refuses too.
        if "files" in inputs:
            inputs["files"] = [os.path.relpath(name, _SAMPLES) for name in inputs["files"]]
        runner["times"] = min(runner["times"], most or runner["times"])
        runner["concurrency"] = min(runner["concurrency"], runner["times"])
        yield subtask | {"title": sample.stem}


def run(subtasks: list[dict[str, Any]]) -> None:
    """Run them as one task, since Rally is slow to start."""
    Path("task.json").write_text(json.dumps({"version": 2, "title": "Heat", "subtasks": subtasks}))
    rally("task", "start", "task.json")
    rally("task", "report", "--json", "--out", "report.json")
    [report] = json.loads(Path("report.json").read_text())["tasks"]
    for line in Path("log").read_text().splitlines():
        if " INFO " not in line:
            print("service:", line)
    passed = 0
    for subtask in report["subtasks"]:
        [workload] = subtask["workloads"]
        errors = [one["error"][1] for one in workload["data"] if one["error"]]
        passed += len(workload["data"]) - len(errors)
        print(f"{subtask['title']}: {len(workload['data'])} iterations", *errors, sep="\n  ")
    expect("iterations passed", sum(one["runner"]["constant"]["times"] for one in subtasks), passed)
    expect("every SLA met", True, report["pass_sla"])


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
        mend_scaling_template()
        Path("templates").symlink_to(_SAMPLES / "templates")
        samples = sorted(_SAMPLES.glob(f"{arguments.only}.json"))
        run([one for sample in samples for one in subtasks_of(sample, arguments.times)])


if __name__ == "__main__":
    main()
