"""Magnum's Heat driver creates a cluster, resizes it, adds a node group and deletes it all.

It needs a running service on the cloud HEATLITE_TEST_CLOUD, with the image `fedora-coreos`. No guest
has to boot: an agent here reads each server's user data, as HEATLITE_TEST_ADMIN_CLOUD, and answers for
it. Magnum's database, trustee, certificates and etcd discovery are stubs.
"""

import argparse
import base64
import contextlib
import json
import os
import uuid
from typing import Any
from unittest import mock
from urllib.parse import unquote

import magnum.conf
from keystoneauth1.exceptions import NotFound, Unauthorized
from keystoneauth1.identity import v3
from keystoneauth1.session import Session
from magnum import objects
from magnum.common import context, keystone
from magnum.conductor import utils
from magnum.drivers.heat import driver, template_def
from magnum.drivers.k8s_fedora_coreos_v1.driver import Driver

from tests.acceptance.dependents import common
from tests.acceptance.dependents.common import expect

_HEAT = {"service_type": "orchestration"}


class Agent:
    """Does what heat-container-agent does on Fedora CoreOS, except that it runs no script."""

    def __init__(self, user_data: str) -> None:
        files = json.loads(base64.b64decode(user_data))["storage"]["files"]
        [source] = [
            f["contents"]["source"]
            for f in files
            if f["path"] == "/var/lib/cloud/data/cfn-init-data"
        ]
        self._login = json.loads(unquote(source.removeprefix("data:,")))["os-collect-config"][
            "heat"
        ]
        self.answered: set[str] = set()

    def poll(self) -> None:
        reply = _request("GET", self._login, "metadata")
        for deployment in reply.json()["metadata"]["deployments"]:
            if deployment["id"] not in self.answered:
                inputs = {
                    i["name"].removeprefix("deploy_"): i.get("value") for i in deployment["inputs"]
                }
                result = {"deploy_stdout": "", "deploy_stderr": "", "deploy_status_code": 0}
                _request("POST", inputs, "signal", json=result)
                self.answered.add(deployment["id"])


def _request(method: str, login: dict[str, Any], part: str, **options: Any) -> Any:
    keys = ("auth_url", "user_id", "password", "project_id")
    session = Session(v3.Password(**{key: login[key] for key in keys}))
    path = f"/stacks/{login['stack_id']}/resources/{login['resource_name']}/{part}"
    return session.request(path, method, endpoint_filter=_HEAT, **options)


class Conductor:
    """Stands for the part of Magnum that calls the driver and stores what it finds."""

    def __init__(self, cloud: Any, admin: Any, opened: contextlib.ExitStack) -> None:
        self._cloud, self._admin, self.driver = cloud, admin, Driver()
        self.name = f"magnum-{uuid.uuid4().hex[:8]}"
        self.agents: dict[str, Agent] = {}
        access = cloud.session.auth.get_access(cloud.session)
        self.context = context.RequestContext(
            access.auth_token,
            user_name=access.username,
            project_id=access.project_id,
            auth_token_info=access._data,
            is_admin=False,
        )
        key = cloud.compute.create_keypair(name=self.name)
        opened.callback(cloud.compute.delete_keypair, key)
        self.cluster = self._new_cluster()
        self.groups: list[Any] = []
        self.add_group("default-master", "master")
        self.add_group("default-worker", "worker")
        self._stub(opened)

    def add_group(self, name: str, role: str) -> Any:
        group = self._record(
            objects.NodeGroup,
            name=name,
            role=role,
            cluster_id=self.cluster.uuid,
            image_id="fedora-coreos",
            flavor_id="m1.small",
            docker_volume_size=1,
            node_count=1,
            min_node_count=0,
            node_addresses=[],
            is_default=name.startswith("default"),
        )
        self.groups.append(group)
        return group

    def servers(self) -> dict[str, Any]:
        return {one.id: one for one in self._cloud.compute.servers(name=self.name)}

    def settle(self, action: str) -> str:
        """Play the agents and Magnum's periodic task until the cluster has settled."""

        def has_settled() -> bool:
            for server_id in self.servers() if action != "DELETE" else ():
                self._play(server_id)
            self.driver.update_cluster_status(self.context, self.cluster, use_admin_ctx=True)
            return not self.cluster.status.endswith("IN_PROGRESS")

        common.until(action, has_settled)
        failures = [one.status_reason for one in self.groups if one.status.endswith("FAILED")]
        return " ".join([self.cluster.status, *failures])

    def _play(self, server_id: str) -> None:
        if server_id not in self.agents:
            self.agents[server_id] = Agent(self._admin.compute.get_server(server_id).user_data)
        # A server that is being removed loses its login, and the real agent tries again too.
        with contextlib.suppress(Unauthorized, NotFound):
            self.agents[server_id].poll()

    def _new_cluster(self) -> Any:
        template = self._record(
            objects.ClusterTemplate,
            external_network_id="public",
            network_driver="calico",
            docker_storage_driver="overlay2",
            dns_nameserver="127.0.0.1",
            tls_disabled=False,
            registry_enabled=False,
        )
        return self._record(
            objects.Cluster,
            name=self.name,
            keypair=self.name,
            cluster_template=template,
            docker_volume_size=1,
            create_timeout=30,
            floating_ip_enabled=True,
            master_lb_enabled=self._cloud.has_service("load-balancer"),
            trustee_username="trustee",
            trustee_user_id="trustee",
            trustee_password="not-a-real-password",
        )

    def _record(self, kind: Any, **fields: Any) -> Any:
        defaults = {name: None for name, field in kind.fields.items() if field.nullable} | {
            "uuid": str(uuid.uuid4()),
            "project_id": self.context.project_id,
            "labels": {"octavia_provider": os.environ.get("HEATLITE_TEST_PROVIDER", "amphora")},
            "status": "CREATE_IN_PROGRESS",
        }
        own = {name: value for name, value in defaults.items() if name in kind.fields}
        return kind(self.context, **own | fields)

    def _stub(self, opened: contextlib.ExitStack) -> None:
        def listed(_: Any, __: str, filters: Any = None) -> list[Any]:
            wanted = (filters or {}).items()
            return [one for one in self.groups if all(one[key] == value for key, value in wanted)]

        has_octavia = self.cluster.master_lb_enabled
        for owner, name, stub in (
            (objects.Cluster, "save", lambda _: None),
            (objects.NodeGroup, "save", lambda _: None),
            (objects.NodeGroup, "destroy", lambda gone: self.groups.remove(gone)),
            (objects.NodeGroup, "list", listed),
            (utils, "retrieve_cluster_template", lambda _, cluster: cluster.cluster_template),
            (context, "get_admin_context", lambda: self.context),
            (keystone, "is_octavia_enabled", lambda: has_octavia),
            (keystone.KeystoneClientV3, "trustee_domain_id", "default"),
            (driver.HeatPoller, "_delete_complete", lambda _: None),
            # The default is a service on the internet.
            (
                template_def.BaseTemplateDefinition,
                "get_discovery_url",
                lambda *_: "http://127.0.0.1/",
            ),
        ):
            opened.enter_context(mock.patch.object(owner, name, stub))


def live(magnum: Conductor) -> None:
    cluster, workers = magnum.cluster, magnum.cluster.default_ng_worker
    request = magnum.context, cluster

    def resize(count: int, removed: list[str] | None = None) -> None:
        workers.node_count = count
        magnum.driver.resize_cluster(*request, None, count, removed, workers)
        expect(f"resize to {count}", "UPDATE_COMPLETE", magnum.settle("UPDATE"))
        expect("  addresses of workers", count, len(workers.node_addresses))

    expect("create", "CREATE_COMPLETE", magnum.settle("CREATE"))
    expect("  has an API address", True, str(cluster.api_address).startswith("https://"))
    expect(
        "  deployments answered", [1, 2], sorted(len(a.answered) for a in magnum.agents.values())
    )
    first = magnum.servers()
    resize(2)
    expect("  first servers kept", True, first.keys() < (grown := magnum.servers().keys()))
    [oldest] = [one.id for one in first.values() if "-node-" in one.name]
    resize(1, [oldest])
    expect("  only the chosen node removed", {oldest}, grown - magnum.servers().keys())
    magnum.driver.create_nodegroup(*request, extra := magnum.add_group("extra", "worker"))
    expect("add a node group", "UPDATE_COMPLETE", magnum.settle("CREATE"))
    expect(
        "  its addresses, and all servers",
        [1, 3],
        [len(extra.node_addresses), len(magnum.servers())],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    common.add_endpoint(parser)
    endpoint = parser.parse_args().endpoint
    magnum.conf.CONF([], default_config_files=[], default_config_dirs=[])
    cloud, admin = common.connect(), common.connect("HEATLITE_TEST_ADMIN_CLOUD")
    magnum.conf.CONF.set_override("region_name", cloud.config.get_region_name(), "cinder_client")
    with common.orchestrated_by(endpoint, cloud), contextlib.ExitStack() as opened:
        conductor = Conductor(cloud, admin, opened)
        request = conductor.context, conductor.cluster
        conductor.driver.create_cluster(*request, 30)
        for group in conductor.groups:
            group.stack_id = conductor.cluster.stack_id
        try:
            live(conductor)
        finally:
            # Magnum cannot delete a cluster with a node group whose stack was refused.
            conductor.groups = [group for group in conductor.groups if group.stack_id]
            conductor.driver.delete_cluster(*request)
            expect("delete", "DELETE_COMPLETE", conductor.settle("DELETE"))
        expect("  servers left", 0, len(conductor.servers()))
        expect("  networks left", 0, len(list(cloud.network.networks(name=conductor.name))))


if __name__ == "__main__":
    main()
