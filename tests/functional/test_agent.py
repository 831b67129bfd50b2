"""The real os-collect-config, polling `heatlite serve --simulate`."""

import importlib.util
import json
import os
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import requests
import testtools
from keystoneauth1 import session
from keystoneauth1.identity import v3

from tests.functional.base import COMMAND, PATIENCE, REAL_CLOUD, FunctionalTest, wait_for
from tests.integration.api.guest_base import deploying


@testtools.skipIf(REAL_CLOUD, "the service brings its own cloud")
@testtools.skipUnless(importlib.util.find_spec("os_collect_config"), "needs os-collect-config")
class AgentTest(FunctionalTest):
    runs_once = "it tests the service itself"

    def _start_simulator(self):
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("OS_")}
        clouds = self.state_dir / "clouds.yaml"
        self.start("serve", "--simulate", "--state-dir", self.state_dir)
        wait_for(clouds.exists, "the service")
        return self.environment | {"OS_CLIENT_CONFIG_FILE": str(clouds)}

    def call(self, method, path, **options):
        reply = self.connection.orchestration.request(path, method, **options)
        self.assertTrue(reply.ok, reply.text)
        return reply.json()

    def begin(self, *transports):
        body = {"stack_name": self.stack_name(), "template": deploying(*transports)}
        made = self.call("POST", "/stacks", json=body)["stack"]
        self.stack = f"/stacks/{body['stack_name']}/{made['id']}"
        wait_for(lambda: self.status("deployment") == "CREATE_IN_PROGRESS", "the deployment")

    def status(self, name):
        found = self.call("GET", f"{self.stack}/resources?name={name}")["resources"]
        return found and found[0]["resource_status"]

    def collect(self, collector, url_option):
        """The inputs of the one deployment. Only that collector runs: the agent's default ones
        would ask the metadata address of the machine that runs the tests."""
        metadata = self.call("GET", f"{self.stack}/resources/server/metadata")["metadata"]
        settings = metadata["os-collect-config"][collector]
        self.assertEqual("127.0.0.1", urlsplit(settings[url_option]).hostname)
        lines = [f"{name} = {value}" for name, value in settings.items() if value]
        path = self.write("agent.conf", "\n".join([f"[{collector}]", *lines]))
        program = Path(COMMAND).with_name("os-collect-config")
        command = [program, "--config-file", path, "--print", collector]

        def fetch():
            ran = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=True)
            self.assertIn(collector, json.loads(ran.stdout), ran.stderr)
            return json.loads(ran.stdout)[collector]["deployments"]

        [deployment] = wait_for(fetch, "the deployment")
        self.assertEqual("true", deployment["config"])
        return {one["name"]: one["value"] for one in deployment["inputs"]}

    def assert_completes(self):
        def stack():
            return self.call("GET", self.stack)["stack"]

        wait_for(lambda: stack()["stack_status"] != "CREATE_IN_PROGRESS", "the stack")
        self.assertEqual("CREATE_COMPLETE", stack()["stack_status"])
        self.assertEqual(["done"], [one["output_value"] for one in stack()["outputs"]])

    def test_the_cfn_collector_and_a_signed_url(self):
        self.begin("POLL_SERVER_CFN", "CFN_SIGNAL")
        given = self.collect("cfn", "metadata_url")
        verb, url = given["deploy_signal_verb"], given["deploy_signal_id"]
        requests.request(verb, url, json={"result": "done"}, timeout=PATIENCE).raise_for_status()
        self.assert_completes()

    def test_the_heat_collector_and_a_login(self):
        self.begin("POLL_SERVER_HEAT", "HEAT_SIGNAL")
        given = self.collect("heat", "auth_url")
        names = ("auth_url", "user_id", "password", "project_id")
        guest = session.Session(v3.Password(**{name: given[f"deploy_{name}"] for name in names}))
        path = "/stacks/{deploy_stack_id}/resources/{deploy_resource_name}/signal".format_map(given)
        guest.post(path, json={"result": "done"}, endpoint_filter={"service_type": "orchestration"})
        self.assert_completes()
