"""The cloud that the race runs on: devcloud, from the reference material, which must be up with Heat.

Its `lab` package says where its logs, processes and database are.
"""

import collections
import contextlib
import os
import re
import secrets
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openstack
import psutil
import yaml

# Not that of `tests`, whose import makes all threads green.
SHARED = Path(os.environ.get("HEATLITE_SHARED") or Path(__file__).parents[3] / "shared")
sys.path.append(str(SHARED / "devcloud"))
from lab import database, layout, services  # noqa: E402

CLOUD = "race"
_NOVAS_OWN = re.compile("/attachments|/volumes/ID/action")
#: MariaDB and RabbitMQ are left out, since Heat uses them too.
_OWN_SERVICES = re.compile("keystone|glance|placement|neutron|nova|cinder")


@dataclass(frozen=True)
class Project:
    name: str
    #: Holds the entry `CLOUD`.
    clouds_file: Path
    connection: Any

    def leftovers(self) -> list[Any]:
        cloud = self.connection
        return [*cloud.compute.servers(details=False), *cloud.block_storage.volumes(details=False)]


@contextlib.contextmanager
def own_project(folder: Path) -> Iterator[Project]:
    """An empty project with the network `private`, so that lists and logs show only the race."""
    clouds = yaml.safe_load((layout.ETC / "clouds.yaml").read_text())["clouds"]
    admin = openstack.connect(load_yaml_config=False, **clouds["devcloud-admin"])
    name, password = f"speed-race-{secrets.token_hex(3)}", secrets.token_hex(16)
    with contextlib.ExitStack() as undo:
        project = admin.identity.create_project(name=name, domain_id="default")
        undo.callback(admin.identity.delete_project, project)
        user = admin.identity.create_user(name=name, password=password, domain_id="default")
        undo.callback(admin.identity.delete_user, user)
        admin.identity.assign_project_role_to_user(
            project, user, admin.identity.find_role("member")
        )
        entry = clouds["devcloud"]
        entry["auth"] |= {"username": name, "password": password, "project_name": name}
        clouds_file = folder / "clouds.yaml"
        clouds_file.write_text(yaml.safe_dump({"clouds": {CLOUD: entry}}))
        cloud = openstack.connect(load_yaml_config=False, **entry)
        undo.callback(_empty, cloud, admin, project.id)
        network = cloud.network.create_network(name="private")
        cloud.network.create_subnet(network_id=network.id, cidr="10.0.0.0/20", ip_version=4)
        yield Project(name, clouds_file, cloud)


def _empty(cloud: Any, admin: Any, project_id: str) -> None:
    for server in list(cloud.compute.servers()):
        cloud.delete_server(server.id, wait=True)
    for volume in list(cloud.block_storage.volumes()):
        admin.block_storage.delete_volume(volume, force=True)
    for network in list(cloud.network.networks(project_id=project_id)):
        cloud.network.delete_network(network)
    for group in list(admin.network.security_groups(project_id=project_id)):
        admin.network.delete_security_group(group)


def processes_of(service: str) -> list[psutil.Process]:
    return family(int((layout.RUN / f"{service}.pid").read_text()))


def family(pid: int) -> list[psutil.Process]:
    leader = psutil.Process(pid)
    return [leader, *leader.children(recursive=True)]


def cpu_of(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes)


class Meter:
    """What the cloud has done for the project since this was made."""

    def __init__(self, project: Project) -> None:
        self._project = project
        names = (path.stem for path in layout.RUN.glob("*.pid"))
        own = filter(_OWN_SERVICES.match, names)
        self._processes = [process for name in own for process in processes_of(name)]
        self._cpu = cpu_of(self._processes)
        logs = (layout.LOG / f"{api}.access.log" for api in ("nova-api", "cinder-api"))
        self._logs = {path: path.stat().st_size for path in logs}

    def cpu(self) -> float:
        return cpu_of(self._processes) - self._cpu

    def calls(self) -> dict[str, Any]:
        """The `calls` that Nova and Cinder got from outside, and how many of them were `reads`."""
        found = self._requests()
        # Heat's requests to Cinder look like Nova's, which reads a volume twice to attach or detach it.
        attachments = "/v2.1/servers/ID/os-volume_attachments"
        relayed = 2 * (found["POST", attachments] + found["DELETE", f"{attachments}/ID"])
        own = {key: n for key, n in found.items() if not _NOVAS_OWN.search(key[1])}
        reads = sum(n for (method, _), n in own.items() if method == "GET")
        logged = {" ".join(key): n for key, n in found.items()}
        return {"calls": sum(own.values()) - relayed, "reads": reads - relayed, "logged": logged}

    def _requests(self) -> collections.Counter[tuple[str, str]]:
        found: collections.Counter[tuple[str, str]] = collections.Counter()
        for path, start in self._logs.items():
            with path.open() as log:
                log.seek(start)
                for line in log:
                    _, method, target, _, _, _, project, _ = line.split(" ", 7)
                    if project == self._project.name:
                        target = re.sub("[0-9a-f-]{32,36}", "ID", target.partition("?")[0])
                        found[method, target] += 1
        return found


def rabbitmqctl(*arguments: str) -> None:
    (broker,) = (one for one in services.infrastructure() if one.name == "rabbitmq")
    command = ("/usr/lib/rabbitmq/bin/rabbitmqctl", *arguments)
    layout.run("rabbitmq", *command, env=layout.service_environment() | broker.env)


__all__ = ["database", "layout"]
