"""Kills one `heatlite serve`, on SQLite, under load, and starts it again.

    python -m tests.acceptance.restarts [--stacks 60] [--rounds 5]
    python -m tests.acceptance.restarts --stacks 3 --os-cloud NAME --config-file FILE

In each round a third of the stacks is created, a third updated and a third deleted. The service
gets SIGKILL in the middle, and again while it catches up. Then every stack must complete, and the
cloud must hold exactly what the stacks say. The cloud is a simulator in a process of its own, or a
real one with the image cirros, the flavor m1.tiny and the network private.
"""

import collections
import contextlib
import random
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

import openstack
import requests

from benchmarks.measure import HEATLITE, Report, parser_of, server
from heatlite.simulator import Simulator
from heatlite.store.store import Store
from tests.acceptance.churn import KINDS, REPLY, TIMINGS, Api, Load, Objects
from tests.servers import free_port


class Service:
    def __init__(self, opened: contextlib.ExitStack, folder: Path, config: Path) -> None:
        self._opened, self._folder, port = opened, folder, free_port()
        self._command = [HEATLITE, "serve", "--config-file", config, "--port", port]
        self.url = f"http://127.0.0.1:{port}"
        #: How many operations of each action were left unfinished by a kill.
        self.cut: collections.Counter[str] = collections.Counter()
        self.kills = 0
        self._start()

    def kill_and_start(self) -> None:
        self._process.kill()
        self._process.wait()
        self.kills += 1
        self.cut.update(self.unfinished())
        self._start()

    def unfinished(self) -> list[str]:
        with contextlib.closing(Store(self._folder)) as store:
            return [root.action for root in store.search.unfinished()]

    def _start(self) -> None:
        command, log = [*self._command, "--state-dir", self._folder], f"serve-{self.kills}.log"
        self._process = self._opened.enter_context(server(command, self._is_up, self._folder / log))

    def _is_up(self) -> bool:
        with contextlib.suppress(requests.RequestException):
            return bool(requests.get(self.url, timeout=REPLY).ok)
        return False


def simulated(opened: contextlib.ExitStack, folder: Path) -> tuple[Any, Path]:
    """A connection, and the service's configuration."""
    folder.mkdir()
    clouds, command = folder / "clouds.yaml", [HEATLITE, "simulator", "--state-dir", folder]
    opened.enter_context(server(command, clouds.exists, folder / "log", TIMINGS))
    region = openstack.config.OpenStackConfig([str(clouds)], load_envvars=False).get_one(
        "simulated"
    )
    with contextlib.closing(Simulator(folder / "simulator.db")) as simulator:
        text = simulator.service_config(region.auth["auth_url"].partition("/identity")[0])
    (folder / "heatlite.conf").write_text(text)
    return openstack.connection.Connection(config=region), folder / "heatlite.conf"


def named(cloud: Any, prefix: str) -> Objects:
    lists = (cloud.compute.servers(), cloud.block_storage.volumes(), cloud.network.ports())
    return {
        kind: {one.id: one for one in found if (one.name or "").startswith(prefix)}
        for kind, found in zip(KINDS.values(), lists, strict=True)
    }


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("--stacks", type=int, default=60, help="at work in each round")
    parser.add_argument("--rounds", type=int, default=5, help="with new stacks; two more end them")
    parser.add_argument("--os-cloud", help="a member of a real cloud")
    parser.add_argument("--config-file", type=Path, help="the service's users in that cloud")
    parser.add_argument("--prefix", default="restarts", help="of the stacks' names")
    parser.add_argument("--logs", type=Path, help="keep the logs and the store in this new folder")
    arguments, report = parser.parse_args(), Report()
    if bool(arguments.os_cloud) != bool(arguments.config_file):
        parser.error("--os-cloud and --config-file go together")
    # On a real cloud, a run that fails leaves its store, by which its stacks can be deleted.
    with contextlib.ExitStack() as opened:
        if arguments.logs:
            (folder := arguments.logs.absolute()).mkdir()
        elif arguments.os_cloud:
            print("The store is in", folder := Path(tempfile.mkdtemp()))
        else:
            folder = Path(opened.enter_context(tempfile.TemporaryDirectory()))
        if arguments.os_cloud:
            cloud, config = openstack.connect(arguments.os_cloud), arguments.config_file
        else:
            cloud, config = simulated(opened, folder / "cloud")
        service, prefix = (
            Service(opened, folder, config),
            f"{arguments.prefix}-{uuid.uuid4().hex[:4]}-",
        )
        api = Api([service.url], cloud.session.get_token(), cloud.session.get_project_id())
        load = Load(api, lambda: named(cloud, prefix), prefix)

        def fault() -> None:
            # A slow cloud may have let no request be accepted yet.
            give_up = time.monotonic() + 2 * REPLY
            while 2 * len(service.unfinished()) <= at_work and time.monotonic() < give_up:
                time.sleep(0.3)
            service.kill_and_start()
            time.sleep(random.uniform(0.2, 3))
            service.kill_and_start()

        for new in [max(1, arguments.stacks // 3)] * arguments.rounds + [0, 0]:
            at_work = new + len(load.young) + len(load.old)
            load.round(new, fault)
            faults = load.faults()
            report.at_most(" ".join(["duplicates, leaks and losses", *faults]), len(faults), 0)
        for action in ("CREATE", "UPDATE", "DELETE"):
            report.at_least(f"{action} cut short by {service.kills} kills", service.cut[action], 1)
    return report.close(arguments.json)


if __name__ == "__main__":
    sys.exit(main())
