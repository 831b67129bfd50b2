"""Each way to create a workload, apply it again unchanged, and delete it."""

import abc
import os
import re
import resource
import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import requests

from benchmarks.measure import HEATLITE, cost
from benchmarks.race import floor
from benchmarks.race.ground import CLOUD, Project, cpu_of, family

_STACK = "race"
_PATIENCE = 1200


class Workload(NamedTuple):
    template: Path
    parameters: dict[str, int]


class Contender(abc.ABC):
    operations = ("create", "update", "delete")
    fleet_only = False

    @abc.abstractmethod
    def run(self, operation: str, workload: Workload) -> None:
        """Returns once the operation is complete."""

    @abc.abstractmethod
    def cpu(self) -> float:
        """Seconds so far."""

    @abc.abstractmethod
    def processes(self) -> list[psutil.Process]:
        """Those whose memory counts."""


class Service(Contender):
    """Heat or heatlite, through the orchestration API. The last of several `pids` is RabbitMQ,
    whose memory counts but whose time does not, since the cloud uses it too."""

    def __init__(self, project: Project, url: str, pids: list[int]) -> None:
        self._pids = pids
        self._stacks = f"{url}/v1/{project.connection.current_project_id}/stacks"
        self._stack = ""
        self._http = requests.Session()
        self._http.trust_env = False
        self._http.headers["X-Auth-Token"] = project.connection.auth_token

    def run(self, operation: str, workload: Workload) -> None:
        began, files = time.monotonic(), {}
        body = {
            "template": _with_files(workload.template, files),
            "files": files,
            "parameters": workload.parameters,
        }
        if operation == "create":
            made = self._call("POST", self._stacks, body | {"stack_name": _STACK})
            self._stack = f"{self._stacks}/{_STACK}/{made['stack']['id']}"
        elif operation == "update":
            self._call("PUT", self._stack, body)
        else:
            self._call("DELETE", self._stack)
        self._wait(operation.upper(), began)

    def cpu(self) -> float:
        return sum(cpu_of(family(pid)) for pid in self._pids[:2])

    def processes(self) -> list[psutil.Process]:
        return [process for pid in self._pids for process in family(pid)]

    def _wait(self, action: str, began: float) -> None:
        while (asked := time.monotonic()) < began + _PATIENCE:
            stack = self._call("GET", f"{self._stack}?resolve_outputs=False")["stack"]
            if stack["stack_status"] == f"{action}_COMPLETE":
                return
            if stack["stack_status"] == f"{action}_FAILED":
                raise RuntimeError(stack["stack_status_reason"])
            # Every 2% of the time so far, or up to 10% where the answers would keep the service busy.
            now = time.monotonic()
            time.sleep(max(0.002, 0.02 * (now - began), min(now - asked, 0.1 * (now - began))))
        raise TimeoutError(f"{action} did not end")

    def _call(self, method: str, url: str, body: Any = None) -> Any:
        reply = self._http.request(method, url, json=body, timeout=_PATIENCE)
        if not reply.ok:
            raise RuntimeError(f"{method} {url}: {reply.status_code} {reply.text[:1000]}")
        return reply.json() if method in ("GET", "POST") else None


def _with_files(template: Path, files: dict[str, str]) -> str:
    """As Heat's client does, name each nested template by its URL, and put it into `files`."""

    def shipped(found: re.Match[str]) -> str:
        path = (template.parent / found[1]).resolve()
        files[path.as_uri()] = _with_files(path, files)
        return f'type: "{path.as_uri()}"'

    return re.sub(r"type: ([\w/]+\.yaml)", shipped, template.read_text())


class _Command(Contender):
    def __init__(self, project: Project, folder: Path) -> None:
        self._folder = folder
        self._variables = {"OS_CLIENT_CONFIG_FILE": str(project.clouds_file), "OS_CLOUD": CLOUD}

    def cpu(self) -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def processes(self) -> list[psutil.Process]:
        return [
            process
            for child in psutil.Process().children()
            if child.cwd() == str(self._folder)
            for process in family(child.pid)
        ]

    def _execute(self, *command: Any) -> None:
        cost(command, self._variables, cwd=self._folder)


class CommandLine(_Command):
    """`heatlite apply`, with the start of its process and its login."""

    def run(self, operation: str, workload: Workload) -> None:
        words = ["delete"]
        if operation != "delete":
            words = ["apply", "-t", str(workload.template)]
            words += [f"-P{name}={value}" for name, value in workload.parameters.items()]
        self._execute(HEATLITE, *words, _STACK, "--yes", "--state-dir", "state")


class OpenTofu(_Command):
    fleet_only = True

    def __init__(
        self, project: Project, folder: Path, prefix: Path, plan: Path, width: int
    ) -> None:
        super().__init__(project, folder)
        self._tofu, self._width = prefix / "bin/tofu", width
        shutil.copy(plan, folder)
        self._execute(self._tofu, "init", "-plugin-dir", prefix / "plugins")

    def run(self, operation: str, workload: Workload) -> None:
        verb = "destroy" if operation == "delete" else "apply"
        flags = [f"-parallelism={self._width}", f"-var=nodes={workload.parameters['count']}"]
        self._execute(self._tofu, verb, "-auto-approve", "-input=false", *flags)


class Floor(Contender):
    operations = ("create", "delete")
    fleet_only = True

    def __init__(self, project: Project) -> None:
        self._fleet = floor.Fleet(project.connection)

    def run(self, operation: str, workload: Workload) -> None:
        if operation == "create":
            self._fleet.create(workload.parameters["count"])
        else:
            self._fleet.delete()

    def cpu(self) -> float:
        return sum(os.times()[:2])

    def processes(self) -> list[psutil.Process]:
        return []
