"""Measures the service at the size of a whole cloud, in processor time. The simulator runs apart.

    python -m benchmarks.whole_cloud [--only PART]

sqlite, mariadb  a list's page, a `stack show` and a guest's poll, among 1,000 and 100,000 stacks
hostile          one project's `stack show` beside another's abuse, with 1.5 GB for the service
engines          three engines on MariaDB share 1,000 operations that all arrive at one

It needs Linux, and `mariadbd`. All its servers are its own, and listen on loopback.
"""

import contextlib
import http.client
import itertools
import json
import re
import resource
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode

import yaml

from benchmarks.measure import HEATLITE, Report, parser_of, server
from benchmarks.service import VERSION, Client, each, template, timing, value
from heatlite.api.guests.keys import SIGNATURE_SCHEME, signature
from heatlite.api.settings import ApiSettings
from heatlite.simulator import Simulator
from tests import crowding, servers

_MEMORY, _WORST_SHOW = 1_500_000_000, 0.3
_LONGEST_WAIT = 1800


def processor_time(pid: int) -> float:
    """Seconds that all threads of a process have used. This is how Linux numbers its clock."""
    return time.clock_gettime(~pid << 3 | 2)


class Site:
    """A simulated cloud, a store, and any number of engines."""

    def __init__(self, opened: contextlib.ExitStack, port: int, on_mariadb: bool = False) -> None:
        self._opened = opened
        self._ports = itertools.count(port) if port else iter(servers.free_port, None)
        self.folder = folder = Path(opened.enter_context(tempfile.TemporaryDirectory()))
        clouds = folder / "clouds.yaml"
        command = [HEATLITE, "simulator", "--state-dir", folder, "--port", next(self._ports)]
        opened.enter_context(server(command, clouds.exists, folder / "simulator.log"))
        self._auth = yaml.safe_load(clouds.read_text())["clouds"]["simulated"]["auth"]
        with contextlib.closing(Simulator()) as simulator:
            self._config = simulator.service_config(
                self._auth["auth_url"].partition("/identity")[0]
            )
        self.database_url, self.pids = "", list[int]()
        if on_mariadb:
            mariadb = servers.MariaDB(*servers.MariaDB.quickly)
            opened.enter_context(contextlib.closing(mariadb))
            self.database_url = url = mariadb.new_database()[1]
            self._config += f"[store]\ndatabase_url = {url}\n"
            self.pids.append(mariadb.process.pid)

    def start_engine(self, options: str = "") -> tuple[int, int]:
        """Return its port, and the id of its process."""
        port, config = next(self._ports), self.folder / "heatlite.conf"
        config.write_text(f"{self._config}[api]\n{options}\n")
        log = self.folder / f"{port}.log"
        command = [HEATLITE, "serve", "--config-file", config, "--state-dir", self.folder]
        running = server([*command, "--port", port], lambda: "served" in log.read_text(), log)
        self.pids.append(self._opened.enter_context(running).pid)
        return port, self.pids[-1]

    def client(self, user: str, port: int) -> Client:
        return Client(self._auth, user, f"127.0.0.1:{port}")


def get(port: int, target: str) -> str:
    """Fetch what needs no token."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", target)
        if (response := connection.getresponse()).status != 200:
            raise RuntimeError(f"{target.partition('?')[0]} gave {response.status}")
        return response.read().decode()


def guest_poll(client: Client, stack: str, port: int) -> str:
    """The signed request with which the guest of the stack's server reads its metadata."""
    metadata = client.ask("GET", f"{stack}/resources/server/metadata")["metadata"]
    given = metadata["os-collect-config"]["cfn"]
    query = {"Action": "DescribeStackResource", "LogicalResourceId": "server", **SIGNATURE_SCHEME}
    query |= {"StackName": given["stack_name"], "AWSAccessKeyId": given["access_key_id"]}
    signed = signature(given["secret_access_key"], "GET", f"127.0.0.1:{port}", "/v1/", query)
    return f"/v1/?{urlencode(query | {'Signature': signed})}"


def crowd(report: Report, site: Site, stacks: int) -> None:
    """The time is that of the service and of its database together."""
    port, _ = site.start_engine()
    member, admin = site.client("demo", port), site.client("admin", port)
    machine = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
    ends = {"server": {"get_resource": "server"}, "config": {"get_resource": "config"}}
    deployed = template(
        server=("OS::Nova::Server", machine | {"user_data_format": "SOFTWARE_CONFIG"}),
        config=("OS::Heat::SoftwareConfig", {"config": "true"}),
        deployment=("OS::Heat::SoftwareDeployment", ends | {"signal_transport": "NO_SIGNAL"}),
    )
    own = member.create("own", deployed, 0.2, tags="common")
    poll, stack_id = guest_poll(member, own, port), own.rpartition("/")[2]

    def page(client: Client, query: str = "") -> Callable[[], object]:
        return lambda: client.ask("GET", f"/stacks?limit=20&{query}")

    def middle() -> str:
        return str(member.ask("GET", f"/stacks?name=copy{2 * (count // 4)}")["stacks"][0]["id"])

    times = []
    for done, count in ((0, 1000), (1000, stacks)):
        with crowding.transaction(site.folder, site.database_url) as connection:
            crowding.multiply(connection, stack_id, range(done, count), member.project)
        works = {
            "a project's first page": page(member),
            "a project's middle page": page(member, f"marker={middle()}"),
            "a page with a tag": page(member, "tags=common"),
            "an administrator's first page": page(admin),
            "an administrator's middle page by name": page(
                admin, f"sort_keys=stack_name&marker={middle()}"
            ),
            "stack show": lambda: member.ask("GET", own),
            "a guest's poll": lambda: get(port, poll),
        }
        times.append({name: median_time(work, site.pids) for name, work in works.items()})
    for name, few in times[0].items():
        figures = f"{1000 * few:.1f} ms, then {1000 * times[1][name]:.1f} ms"
        report.at_most(f"  {name}: {figures}; ratio", times[1][name] / few, 2)


def median_time(work: Callable[[], object], pids: list[int]) -> float:
    seconds = []
    for _ in range(40):
        before = sum(map(processor_time, pids))
        work()
        seconds.append(sum(map(processor_time, pids)) - before)
    return statistics.median(seconds)


def hostile(report: Report, site: Site, resources: int) -> None:
    port, pid = site.start_engine()
    resource.prlimit(pid, resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    greedy, other = site.client("demo", port), site.client("alt_demo", port)
    own = other.create("own", template(v=value(1)), 0.1)
    takes_json = {**VERSION, "parameters": {"p": {"type": "json"}}}

    def parameter(count: int, status: int, as_text: bool = False) -> Callable[[], object]:
        given = f"[{'{},' * (count - 1)}{{}}]"
        body = json.dumps(
            {"stack_name": f"p{count}", "template": takes_json, "parameters": {"p": 0}}
        )
        body = body.replace('"p": 0', f'"p": "{given}"' if as_text else f'"p": {given}')
        return lambda: greedy.ask("POST", "/stacks", body.encode(), status)

    def configs() -> None:
        body = json.dumps({"config": "x" * 15_000_000}).encode()
        each(lambda _: greedy.ask("POST", "/software_configs", body), 40, 8)
        greedy.ask("GET", "/software_configs?limit=1")
        greedy.ask("GET", "/software_configs")

    def slow_clients() -> None:
        with contextlib.ExitStack() as opened:
            for _ in range(2048):
                client = opened.enter_context(socket.create_connection(("127.0.0.1", port), 60))
                client.sendall(b"GET / HTTP/1.1\r\nX")
            began = time.monotonic()
            other.ask("GET", own)
            print(f"  with every place taken, a show took {time.monotonic() - began:.1f} s")
            report.at_least("  slow clients that are told why", b" 408 " in client.recv(99), 1)

    def undeclared() -> None:
        names = dict.fromkeys(map(str, range(240_000)), 1)
        body = {"stack_name": "s", "template": VERSION, "parameters": names}
        greedy.ask("POST", "/stacks", json.dumps(body).encode(), 400)

    def stalled(method: str, path: str, length: int = 0) -> None:
        """Begin 200 requests, and neither finish a body nor read a response."""
        with contextlib.ExitStack() as opened:
            for _ in range(200):
                opened.enter_context(contextlib.closing(greedy.begin(method, path, length)))
                time.sleep(0.05)
            other.ask("GET", own)

    def slow_readers() -> None:
        [config] = greedy.ask("GET", "/software_configs?limit=1")["software_configs"]
        stalled("GET", f"/software_configs/{config['id']}")

    joined = value({"list_join": ["", ["x" * 64, "y"]]})
    huge = template(**{f"r{number}": joined for number in range(resources)})

    def huge_stack() -> None:
        stack = greedy.create("huge", huge, 1)
        greedy.ask("GET", f"{stack}/resources/r0")
        greedy.ask("GET", f"{stack}/resources")
        greedy.delete(stack, 1)

    loads = {
        "a parameter of 5.4 million maps": parameter(5_400_000, 413),
        "the same as text": parameter(5_400_000, 413, as_text=True),
        "the largest such parameter that is accepted": parameter(249_000, 201),
        "forty configs of 15 MB": configs,
        "240,000 parameters that are not declared": undeclared,
        "200 clients that never read such a config": slow_readers,
        "200 clients that never send their body": lambda: stalled("POST", "/validate", 10**6),
        "2,048 slow clients": slow_clients,
        f"a stack of {resources} resources": huge_stack,
    }
    for name, load in loads.items():
        with timing(lambda: other.ask("GET", own), 0.01, lambda: processor_time(pid)) as shows:
            load()
        report.at_most(f"  worst of {len(shows)} shows beside {name}, s", max(shows), _WORST_SHOW)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    report.at_most("  peak resident memory, MB", int(peak) / 1000, _MEMORY / 1e6)


def engines(report: Report, site: Site, operations: int) -> None:
    """With fewer than 1,000 operations, each engine's cap is lowered in proportion."""
    cap = ApiSettings().max_operations_per_engine * min(operations, 1000) // 1000
    options = f"max_stacks_per_project = {operations}\nmax_operations_per_engine = {cap}"
    ports = [site.start_engine(options)[0] for _ in range(3)]
    client = site.client("demo", ports[0])
    paused = {"resource_registry": {"resources": {"v": {"hooks": "pre-create"}}}}
    body = {"template": template(v=value(1)), "environment": paused}
    stacks = [""] * operations

    def begin(number: int) -> None:
        made = client.ask("POST", "/stacks", body | {"stack_name": f"s{number}"}, 201)
        stacks[number] = f"/stacks/s{number}/{made['stack']['id']}"

    def metric(name: str) -> list[int]:
        found = [re.findall(rf"^{name}.* (\S+)$", get(port, "/metrics"), re.M) for port in ports]
        return [int(sum(map(float, one))) for one in found]

    # Each operation stays paused until all have arrived, so the machine's speed does not matter.
    each(begin, operations, 8)
    time.sleep(10)
    print(f"  running at once, by engine: {(running := metric('heatlite_operations_running'))}")
    report.at_most("  the most on one engine", max(running), cap)
    give_up = time.monotonic() + _LONGEST_WAIT
    while stacks and time.monotonic() < give_up:
        clear = {"unset_hook": "pre-create"}
        stacks = [
            one
            for one in stacks
            if client.send("POST", f"{one}/resources/v/signal", clear)[0].status != 200
        ]
    while (
        client.ask("GET", "/stacks?status=IN_PROGRESS&limit=1")["stacks"]
        and time.monotonic() < give_up
    ):
        time.sleep(1)
    ended = metric('heatlite_operation_seconds_count.*status="COMPLETE"')
    print(f"  completed, by engine: {ended}")
    report.at_least("  operations completed", sum(ended), operations)
    report.at_least("  the smallest share of an engine", min(ended) / operations, 0.2)


def main() -> int:
    parts = {
        "sqlite": (crowd, 100_000),
        "mariadb": (crowd, 100_000),
        "hostile": (hostile, 25_000),
        "engines": (engines, 1000),
    }
    parser = parser_of(__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--count", type=int, help="stacks, resources or operations, with --only")
    parser.add_argument("--port", type=int, default=0, help="the first of four to listen on")
    arguments, report = parser.parse_args(), Report()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    for name, (part, count) in parts.items():
        if arguments.only in (None, name):
            print(f"{name}:", flush=True)
            with contextlib.ExitStack() as opened:
                site = Site(opened, arguments.port, on_mariadb=name in ("mariadb", "engines"))
                part(report, site, (arguments.only and arguments.count) or count)
    return report.close(arguments.json)


if __name__ == "__main__":
    sys.exit(main())
