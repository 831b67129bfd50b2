"""Three engines on one MariaDB and one etcd, under load on a simulated cloud, while things break.

    python -m tests.acceptance.engines [--stacks 30] [--only FAULT] [--rounds 1]

In each round a third of the stacks is created, a third updated twice at once, and a third deleted.
Each request goes to any engine, and to another if it gets no answer. One fault strikes in the
middle. Then the cloud must hold exactly what the stacks say. It needs mariadbd and etcd.
"""

import collections
import contextlib
import dataclasses
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openstack
import requests
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.measure import HEATLITE, Report, parser_of, server
from benchmarks.service import template
from heatlite.simulator import Simulator
from heatlite.store.settings import StoreSettings
from tests import servers
from tests.acceptance.churn import PATIENCE, REPLY, TIMINGS, Api, Load, until

CHECKSUM = "CHECKSUM TABLE stacks, resources, events, files, commands"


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
        api = dataclasses.replace(site.api, urls=[self.url])
        path = f"/stacks/probe/{api.ask('POST', '/stacks', body).json()['stack']['id']}"
        [[self.name]] = site.sql("SELECT engine FROM owners")
        api.ask("DELETE", path)
        api.settled(path)
        site.api.urls.append(self.url)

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
        opened.enter_context(server(command, clouds.exists, folder / "log", TIMINGS))
        self._cloud = opened.enter_context(contextlib.closing(Simulator(folder / "simulator.db")))
        region = openstack.config.OpenStackConfig([str(clouds)], load_envvars=False)
        session = region.get_one("simulated").get_session()
        self.api = Api([], session.get_token(), session.get_project_id())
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


def strike(site: Site, report: Report, number: signal.Signals, new: int) -> Engine:
    """Signal the busiest engine, and wait until others have all that it had."""
    owned = "SELECT id, epoch, engine FROM stacks JOIN owners ON owners.name = live_name"
    owned += " WHERE unfinished"
    # A busy machine is slow to accept the round's requests.
    give_up = time.monotonic() + 10
    until(lambda: len(site.sql(owned)) >= 2 * new or time.monotonic() > give_up, 0.1)
    busiest = collections.Counter(engine for *_, engine in site.sql(owned)).most_common(1)[0][0]
    [victim] = [engine for engine in site.engines if engine.name == busiest]
    query = f"{owned} AND engine = '{busiest}'"
    had = site.sql(query)
    victim.process.send_signal(number)
    began = time.monotonic()
    had = {stack: epoch for stack, epoch, _ in had + site.sql(query)}
    # As a load balancer's checks would notice.
    threading.Timer(2, site.api.urls.remove, [victim.url]).start()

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
        load.round(new, lambda: victims.append(strike(site, report, number, new)))
        if number == signal.SIGTERM:
            report.at_most("  its exit status", abs(victims[0].process.wait()), 0)
        victims[0].start()

    return fault


def freeze(site: Site, load: Load, report: Report, new: int) -> None:
    victims: list[Engine] = []
    try:
        load.round(new, lambda: victims.append(strike(site, report, signal.SIGSTOP, new)))
        before = site.sql(CHECKSUM), site.objects()
    finally:
        for engine in site.engines:
            engine.process.send_signal(signal.SIGCONT)
    site.api.urls.append(victims[0].url)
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
        load = Load(site.api, site.objects)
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
