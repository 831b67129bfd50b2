"""Measures `heatlite serve --simulate`, each part on a new service.

    python -m benchmarks.service

load      200 clients each create, update and delete a stack, while another project reads its own
fairness  that project reads and builds beside a huge template, slow yaql and slow patterns
memory    5,000 stacks, each from a template of its own, are created and deleted
"""

import collections
import contextlib
import http.client
import itertools
import json
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from benchmarks.measure import HEATLITE, Report, parser_of, server

VERSION = {"heat_template_version": "2021-04-16"}
SLOW_YAQL = "range(200).select(range(200).select(range(200).sum()).sum()).sum()"
#: Seconds between the polls of `openstack stack create --wait`.
POLL = 5
#: The class of each status that any client got.
ANSWERS: collections.Counter[int] = collections.Counter()


class Client:
    def __init__(self, auth: dict[str, str], user: str, service: str = "") -> None:
        """`service` is the host and port of the API, if those are not Keystone's."""
        address = urlsplit(auth["auth_url"])
        self._address, self._headers, self._base = address.netloc, {}, ""
        named = {"name": user, "domain": {"name": "Default"}}
        password = {"user": named | {"password": auth["password"]}}
        login = {"identity": {"methods": ["password"], "password": password}}
        body = {"auth": login | {"scope": {"project": named}}}
        response, answer = self.send("POST", f"{address.path}/auth/tokens", body)
        self._headers = {"X-Auth-Token": response.headers["X-Subject-Token"]}
        self.project = answer["token"]["project"]["id"]
        self._address, self._base = service or self._address, f"/v1/{self.project}"

    def ask(self, method: str, path: str, body: Any = None, expected: int = 200) -> Any:
        response, answer = self.send(method, path, body)
        if response.status != expected:
            raise RuntimeError(f"{method} {path} gave {response.status}: {str(answer)[:500]}")
        return answer

    def create(self, name: str, template: Any, poll: float, **more: Any) -> str:
        made = self.ask("POST", "/stacks", {"stack_name": name, "template": template, **more}, 201)
        return self.wait(f"/stacks/{name}/{made['stack']['id']}", poll)

    def delete(self, path: str, poll: float) -> None:
        self.ask("DELETE", path, expected=204)
        self.wait(path, poll)

    def wait(self, path: str, poll: float) -> str:
        while True:
            time.sleep(poll)
            stack = self.ask("GET", f"{path}?resolve_outputs=false")["stack"]
            if stack["stack_status"].endswith("COMPLETE"):
                return path
            if stack["stack_status"].endswith("FAILED"):
                raise RuntimeError(f"{path}: {stack['stack_status_reason']}")

    def begin(self, method: str, path: str, length: int) -> http.client.HTTPConnection:
        """Send only the headers of a request whose body has that length."""
        connection = http.client.HTTPConnection(self._address)
        headers = self._headers | {"Content-Length": str(length)}
        connection.request(method, self._base + path, headers=headers)
        return connection

    def send(self, method: str, path: str, body: Any) -> tuple[Any, Any]:
        with contextlib.closing(http.client.HTTPConnection(self._address)) as connection:
            headers = self._headers | {"Content-Type": "application/json"}
            content = body if isinstance(body, bytes) else body and json.dumps(body)
            connection.request(method, self._base + path, content, headers)
            response = connection.getresponse()
            ANSWERS[response.status // 100] += 1
            return response, json.loads(response.read() or "null")


@contextlib.contextmanager
def service(**timings: float) -> Iterator[tuple[Client, Client, int]]:
    """Members of two projects, and the process's id."""
    variables = {f"OS_SIMULATOR__{name.upper()}": str(value) for name, value in timings.items()}
    with tempfile.TemporaryDirectory() as folder:
        clouds = Path(folder, "clouds.yaml")
        command = [HEATLITE, "serve", "--simulate", "--port", 0, "--state-dir", folder]
        with server(command, clouds.exists, Path(folder, "log"), variables) as process:
            auth = yaml.safe_load(clouds.read_text())["clouds"]["simulated"]["auth"]
            yield Client(auth, "demo"), Client(auth, "alt_demo"), process.pid


def template(**resources: tuple[str, dict[str, Any]]) -> dict[str, Any]:
    written = {
        name: {"type": kind, "properties": given} for name, (kind, given) in resources.items()
    }
    return {**VERSION, "resources": written}


def value(expression: Any) -> tuple[str, dict[str, Any]]:
    return "OS::Heat::Value", {"value": expression}


def machine(size: int) -> dict[str, Any]:
    nic = {"port": {"get_resource": "port"}}
    pair = {"instance_uuid": {"get_resource": "server"}, "volume_id": {"get_resource": "volume"}}
    return template(
        port=("OS::Neutron::Port", {"network": "private"}),
        server=("OS::Nova::Server", {"image": "cirros", "flavor": "m1.tiny", "networks": [nic]}),
        volume=("OS::Cinder::Volume", {"size": 1}),
        attachment=("OS::Cinder::VolumeAttachment", pair),
        more=("OS::Cinder::Volume", {"size": size}),
    )


@contextlib.contextmanager
def timing(
    work: Callable[[], object], pause: float, clock: Callable[[], float] = time.monotonic
) -> Iterator[list[float]]:
    """The seconds that `work` takes each time, as it is repeated for as long as the block."""
    seconds: list[float] = []
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(pause) or not seconds:
            began = clock()
            work()
            seconds.append(clock() - began)

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield seconds
        finally:
            over.set()
        repeating.result()


def summarize(report: Report, what: str, seconds: list[float]) -> dict[str, float]:
    ranked = sorted(1000 * one for one in seconds)
    figures = {
        "median": statistics.median(ranked),
        "p99": ranked[len(ranked) * 99 // 100],
        "worst": ranked[-1],
    }
    words = ", ".join(f"{name} {figure:.0f} ms" for name, figure in figures.items())
    print(f"{what}: {words}, of {len(ranked)}; load {os.getloadavg()[0]:.1f}", flush=True)
    report.runs.append({"what": what, "count": len(ranked), **figures})
    return figures


def used(pid: int) -> str:
    ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
    return f"{ticks / os.sysconf('SC_CLK_TCK'):.0f} s of processor time"


def each(work: Callable[[int], object], count: int, at_once: int) -> None:
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(work, range(count)))


def load(report: Report, clients: int) -> None:
    with service(boot=120, volume=5, attach=5) as (busy, other, pid):
        own = other.create("own", template(v=value(1)), 0.1)
        running: list[int] = []

        def count() -> None:
            running.append(len(busy.ask("GET", "/stacks?status=IN_PROGRESS")["stacks"]))

        def life(number: int) -> None:
            path = busy.create(f"s{number}", machine(1), POLL)
            busy.ask("PUT", path, {"template": machine(2)}, 202)
            busy.delete(busy.wait(path, POLL), POLL)

        began = time.monotonic()
        with timing(lambda: other.ask("GET", own), 0.1) as shows, timing(count, POLL):
            each(life, clients, clients)
        print(f"{3 * clients} operations in {time.monotonic() - began:.0f} s, {used(pid)}")
        summarize(report, "stack show under load", shows)
        report.at_least("operations in progress at once", max(running), clients)


def fairness(report: Report, resources: int) -> None:
    joined = {"list_join": ["", ["x" * 64, "y"]]}
    huge = template(**{f"r{number}": value(joined) for number in range(resources)})
    slow = template(v=value({"yaql": {"expression": SLOW_YAQL}}))
    pattern = {"default": "a" * 60 + "!", "constraints": [{"allowed_pattern": "(a+)+$"}]}
    backtracking = {**VERSION, "parameters": {"p": {"type": "string", **pattern}}}
    print(f"The huge template has {len(json.dumps(huge, separators=(',', ':'))) / 2**20:.1f} MiB.")
    with service() as (greedy, other, _):
        # The first expression loads yaql.
        own = other.create("own", template(v=value({"yaql": {"expression": "1"}})), 0.1)
        names = itertools.count()

        def refused(body: Any) -> None:
            def validate(_: int) -> None:
                answer = greedy.ask("POST", "/validate", {"template": body}, 400)
                if "max_expression_seconds" not in answer["error"]["message"]:
                    raise RuntimeError(answer)

            each(validate, 16, 8)

        def build() -> None:
            other.delete(other.create(f"s{next(names)}", template(v=value(1)), 0.02), 0.02)

        neighbours: dict[str, Callable[[], object]] = {
            "nothing": lambda: time.sleep(5),
            "slow yaql": lambda: refused(slow),
            "slow patterns": lambda: refused(backtracking),
            "a huge stack": lambda: greedy.delete(greedy.create("huge", huge, 1), 1),
        }
        for name, neighbour in neighbours.items():
            began = time.monotonic()
            with timing(lambda: other.ask("GET", own), 0.05) as shows, timing(build, 0.5) as builds:
                neighbour()
            took = 1000 * (time.monotonic() - began)
            print(f"Beside {name}, for {took / 1000:.0f} s:")
            worst = summarize(report, f"  stack show beside {name}", shows)["worst"]
            summarize(report, f"  a create and a delete beside {name}", builds)
            if name != "nothing":
                report.at_most(f"  worst show over the time of {name}", worst / took, 0.05)


def memory(report: Report, stacks: int) -> None:
    with service(volume=0) as (client, _, pid):

        def begin(number: int) -> str:
            child = template(v=value({"yaql": {"expression": f"{number} + 1"}}))
            parent = template(
                child=("child.yaml", {}),
                secret=("OS::Heat::RandomString", {}),
                volume=("OS::Cinder::Volume", {"size": 1, "name": f"v{number}"}),
            )
            files = {"child.yaml": json.dumps(child)}
            body = {"stack_name": f"s{number}", "template": parent, "files": files}
            return f"/stacks/s{number}/{client.ask('POST', '/stacks', body, 201)['stack']['id']}"

        def settle() -> None:
            while client.ask("GET", "/stacks?status=IN_PROGRESS&limit=1")["stacks"]:
                time.sleep(0.2)

        def lives(numbers: range) -> None:
            paths = [begin(number) for number in numbers]
            settle()
            for path in paths:
                client.ask("DELETE", client.wait(path, 0), expected=204)
            settle()
            if left := client.ask("GET", "/stacks")["stacks"]:
                raise RuntimeError(left[0])

        sizes, step = [], stacks // 10
        for done in range(0, stacks, step):
            for first in range(done, done + step, 50):
                lives(range(first, min(first + 50, done + step)))
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            sizes.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
            print(f"{done + step} stacks: {sizes[-1]:.1f} MB, {used(pid)}", flush=True)
        report.runs.append({"what": "MB after each tenth of the stacks", "sizes": sizes})
        report.at_most("memory at the end over that after a fifth", sizes[-1] / sizes[1], 1.1)


def main() -> int:
    parts = {"load": (load, 200), "fairness": (fairness, 25_000), "memory": (memory, 5000)}
    parser = parser_of(__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--count", type=int, help="clients, resources or stacks, with --only")
    arguments, report = parser.parse_args(), Report()
    for name, (part, count) in parts.items():
        if arguments.only in (None, name):
            part(report, (arguments.only and arguments.count) or count)
    report.at_most(f"answers of class 5xx among {ANSWERS.total()}", ANSWERS[5], 0)
    return report.close(arguments.json)


if __name__ == "__main__":
    sys.exit(main())
