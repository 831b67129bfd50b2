"""Three engines on one MariaDB and one etcd, under load on a simulated cloud, while things break.

    python -m benchmarks.engines [--stacks 30] [--only FAULT] [--rounds 1]

In each round a third of the stacks is created, a third updated twice at once, and a third deleted.
Each request goes to any engine, and to another if it gets no answer. One fault strikes in the
middle. Then the cloud must hold exactly what the stacks say. It needs mariadbd and etcd.
"""

import collections
import contextlib
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import openstack
import requests
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.measure import HEATLITE, Report, parser_of, server
from benchmarks.service import machine, template
from heatlite.simulator import Simulator
from heatlite.store.settings import StoreSettings
from tests import servers

TIMINGS = {"boot": 6, "volume": 2, "attach": 2, "action": 6, "detach": 3, "delete": 3}
#: Seconds over which a round's requests begin, that a client waits for one engine, and in all.
STAGGER, REPLY, PATIENCE = 6, 6, 240
KINDS = {
    "OS::Nova::Server": "servers",
    "OS::Cinder::Volume": "volumes",
    "OS::Neutron::Port": "ports",
}
CHECKSUM = "CHECKSUM TABLE stacks, resources, events, files, commands"


def until(condition: Callable[[], Any], pause: float) -> Any:
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(condition.__qualname__)
        time.sleep(pause)
    return result


class Engine:
    def __init__(self, site: "Site") -> None:
        self._site, self._port = site, servers.free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self.start()

    def start(self) -> None:
        site = self._site
        own = Path(tempfile.mkdtemp(dir=site.folder, prefix="engine-"))
        command = [HEATLITE, "serve", "--config-file", site.config, "--port", self._port]
        self.process: subprocess.Popen[bytes] = site.opened.enter_context(
            server([*command, "--state-dir", own], self.is_healthy, own / "log")
        )
        # Which name it has among the owners shows only while it owns something.
        wait = template(wait=("OS::Heat::Delay", {"min_wait": 600}))
        body = {"stack_name": "probe", "template": wait}
        path = site.ask("POST", "/stacks", body, self).headers["Location"].split(site.project)[1]
        [[self.name]] = site.sql("SELECT engine FROM owners")
        site.ask("DELETE", path, None, self)
        site.settled(path, self)

    def is_healthy(self) -> bool:
        with contextlib.suppress(requests.RequestException):
            return requests.get(f"{self.url}/healthcheck", timeout=REPLY).ok
        return False

    def count(self, metric: str) -> int:
        text = requests.get(f"{self.url}/metrics", timeout=PATIENCE).text
        samples = [one for family in text_string_to_metric_families(text) for one in family.samples]
        return int(sum(one.value for one in samples if one.name == metric))


class Site:
    def __init__(self, opened: contextlib.ExitStack, folder: Path) -> None:
        self.opened, self.folder, self.config = opened, folder, folder / "heatlite.conf"
        self.mariadb = opened.enter_context(contextlib.closing(servers.MariaDB()))
        self.etcd = opened.enter_context(contextlib.closing(servers.Etcd()))
        self._database, url = self.mariadb.new_database()
        clouds, command = folder / "clouds.yaml", [HEATLITE, "simulator", "--state-dir", folder]
        timings = {f"OS_SIMULATOR__{name.upper()}": str(one) for name, one in TIMINGS.items()}
        opened.enter_context(server(command, clouds.exists, folder / "log", timings))
        self._cloud = opened.enter_context(contextlib.closing(Simulator(folder / "simulator.db")))
        region = openstack.config.OpenStackConfig([str(clouds)], load_envvars=False)
        session = region.get_one("simulated").get_session()
        self._token, self.project = session.get_token(), session.get_project_id()
        self.config.write_text(
            self._cloud.service_config(session.auth.auth_url.partition("/identity")[0])
            + f"[store]\ndatabase_url = {url}\netcd_url = {self.etcd.url}\n"
            + f"key_file = {folder}/key\n"
        )
        self.engines = [Engine(self) for _ in range(3)]

    def sql(self, statement: str) -> list[Any]:
        return list(self.mariadb.sql(statement, self._database))

    def objects(self) -> dict[str, Any]:
        found = self._cloud.inventory()
        return {kind: one for kind, one in found.items() if one and kind != "trusts"}

    def ask(self, method: str, path: str, body: Any = None, engine: Engine | None = None) -> Any:
        """As through a load balancer. Only what is worth another try is kept from the caller."""

        def answered() -> list[requests.Response]:
            url = f"{(engine or random.choice(self.engines)).url}/v1/{self.project}{path}"
            options = {"json": body, "headers": {"X-Auth-Token": self._token}}
            with contextlib.suppress(requests.RequestException):
                reply = requests.request(method, url, timeout=REPLY, **options)
                if reply.status_code not in (200, 201, 202, 204, 404, 409, 503):
                    raise RuntimeError(f"{method} {path} gave {reply.status_code}: {reply.text}")
                return [] if reply.status_code == 503 else [reply]
            return []

        return until(answered, 0.1)[0]

    def settled(self, path: str, engine: Engine | None = None) -> None:
        def is_over() -> bool:
            stack = self.ask("GET", f"{path}?resolve_outputs=false", None, engine).json()["stack"]
            if stack["stack_status"].endswith("FAILED"):
                raise RuntimeError(f"{path}: {stack['stack_status_reason']}")
            return bool(stack["stack_status"].endswith("COMPLETE"))

        until(is_over, 1)


class Load:
    """A stack is created in one round, updated in the next, and deleted in the third."""

    def __init__(self, site: Site) -> None:
        self._site, self._made = site, 0
        self.young: list[str] = []
        self.old: list[str] = []
        self._ids: dict[str, set[tuple[str, str]]] = {}

    def round(self, new: int, fault: Callable[[], object] = lambda: None) -> None:
        def soon(step: Callable[[Any], str], stack: Any) -> str:
            time.sleep(random.uniform(0, STAGGER))
            self._site.settled(path := step(stack))
            return path

        names = [f"s{self._made + number}" for number in range(new)]
        self._made += new
        work = {self._create: names, self._update: self.young, self._delete: self.old}
        with ThreadPoolExecutor(sum(map(len, work.values()))) as pool:
            steps = [[pool.submit(soon, step, one) for one in work[step]] for step in work]
            time.sleep(random.uniform(0.6, 0.9) * STAGGER)
            fault()
        self.young, self.old, _ = ([one.result() for one in some] for some in steps)

    def faults(self) -> list[str]:
        """Whatever is doubled, leaked, lost, replaced, or not as it was last asked to be."""
        site, faults, objects = self._site, [], self._site.objects()
        live = self.young + self.old
        listed = {one["id"] for one in site.ask("GET", "/stacks").json()["stacks"]}
        faults += [f"stack {one}" for one in listed ^ {path.split("/")[-1] for path in live}]
        for path in live:
            rows = site.ask("GET", f"{path}/resources").json()["resources"]
            ids = {row["resource_name"]: row["physical_resource_id"] for row in rows}
            own = {
                (KINDS[row["resource_type"]], row["physical_resource_id"])
                for row in rows
                if row["resource_type"] in KINDS
            }
            volumes = objects.get("volumes", {})
            checks = {
                "replaced": self._ids.setdefault(path, own) == own,
                "size": volumes.get(ids["more"], {}).get("size") == (3 if path in self.old else 1),
                "attachment": volumes.get(ids["volume"], {}).get("status") == "in-use",
            }
            faults += [f"{path}: {name}" for name, holds in checks.items() if not holds]
        stored = {one for path in live for one in self._ids[path]}
        found = {(kind, one) for kind in KINDS.values() for one in objects.get(kind, ())}
        return faults + [f"{kind} {one}" for kind, one in stored ^ found]

    def _create(self, name: str) -> str:
        def path() -> str | None:
            self._site.ask("POST", "/stacks", {"stack_name": name, "template": machine(1)})
            found = self._site.ask("GET", f"/stacks?name={name}").json()["stacks"]
            return f"/stacks/{name}/{found[0]['id']}" if found else None

        return str(until(path, 1))

    def _update(self, path: str) -> str:
        for size in (2, 3):
            body = {"template": machine(size)}
            until(lambda body=body: self._site.ask("PUT", path, body).ok, 1)
        return path

    def _delete(self, path: str) -> str:
        until(lambda: self._site.ask("DELETE", path).status_code != 409, 1)
        return path


def strike(site: Site, report: Report, number: signal.Signals) -> Engine:
    """Signal the busiest engine, and wait until others have all that it had."""
    owned = "SELECT id, epoch, engine FROM stacks JOIN owners ON owners.name = live_name"
    busiest = collections.Counter(engine for *_, engine in site.sql(owned)).most_common(1)[0][0]
    [victim] = [engine for engine in site.engines if engine.name == busiest]
    query = f"{owned} WHERE unfinished AND engine = '{busiest}'"
    had = site.sql(query)
    victim.process.send_signal(number)
    began = time.monotonic()
    had = {stack: epoch for stack, epoch, _ in had + site.sql(query)}

    def are_resumed() -> bool:
        waiting = site.sql("SELECT id, epoch FROM stacks WHERE unfinished")
        return not had.items() & set(waiting)

    until(are_resumed, 0.1)
    seconds = time.monotonic() - began
    report.at_least("  operations that it had", len(had), 1)
    most = StoreSettings().lease if number == signal.SIGTERM else 20
    report.at_most("  seconds until all were resumed elsewhere", seconds, most)
    return victim


def ending(number: signal.Signals) -> Callable[[Site, Load, Report, int], None]:
    def fault(site: Site, load: Load, report: Report, new: int) -> None:
        victims: list[Engine] = []
        load.round(new, lambda: victims.append(strike(site, report, number)))
        if number == signal.SIGTERM:
            report.at_most("  its exit status", abs(victims[0].process.wait()), 0)
        victims[0].start()

    return fault


def freeze(site: Site, load: Load, report: Report, new: int) -> None:
    victims: list[Engine] = []
    try:
        load.round(new, lambda: victims.append(strike(site, report, signal.SIGSTOP)))
        before = site.sql(CHECKSUM), site.objects()
    finally:
        for engine in site.engines:
            engine.process.send_signal(signal.SIGCONT)
    time.sleep(StoreSettings().lease)
    until(lambda: not victims[0].count("heatlite_operations_running"), 1)
    report.at_most("  tables changed on waking", len({*site.sql(CHECKSUM)} - {*before[0]}), 0)
    report.at_most("  cloud changed on waking", site.objects() != before[1], 0)


def restarting(name: str) -> Callable[[Site, Load, Report, int], None]:
    """Killed, and away for longer than a lease."""

    def fault(site: Site, load: Load, report: Report, new: int) -> None:
        def restart() -> None:
            report.at_least("  operations under way", len(site.sql("SELECT * FROM owners")), 1)
            getattr(site, name).stop(kill=True)
            time.sleep(1.2 * StoreSettings().lease)
            getattr(site, name).start()

        load.round(new, restart)

    return fault


FAULTS = {
    "kill": ending(signal.SIGKILL),
    "freeze": freeze,
    "terminate": ending(signal.SIGTERM),
    "mariadb": restarting("mariadb"),
    "etcd": restarting("etcd"),
}


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("--stacks", type=int, default=30, help="at work in each round")
    parser.add_argument("--only", choices=FAULTS, action="append")
    parser.add_argument("--rounds", type=int, default=1, help="of each fault")
    parser.add_argument("--logs", type=Path, help="keep the engines' folders in this new one")
    arguments, report = parser.parse_args(), Report()
    new = max(1, arguments.stacks // 3)
    with contextlib.ExitStack() as opened:
        folder = arguments.logs or Path(opened.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=not arguments.logs)
        site = Site(opened, folder.absolute())
        load = Load(site)
        load.round(new)
        load.round(new)
        for name in (arguments.only or list(FAULTS)) * arguments.rounds:
            print(f"{name}:", flush=True)
            FAULTS[name](site, load, report, new)
            faults = load.faults()
            report.at_most(" ".join(["  duplicates, leaks and losses", *faults]), len(faults), 0)
            report.at_least("  healthy engines", sum(e.is_healthy() for e in site.engines), 3)
        load.round(0)
        load.round(0)
        report.at_most("objects left at the end", sum(map(len, site.objects().values())), 0)
        for metric in ("heatlite_operation_seconds_count", "heatlite_operations_resumed_total"):
            print(metric, "by engine:", [engine.count(metric) for engine in site.engines])
    return report.close(arguments.json)


if __name__ == "__main__":
    sys.exit(main())
