"""The whole service, from keystonemiddleware down, on a simulated cloud and a fake clock."""

import contextlib
import json
import logging
import tempfile
import warnings
from argparse import Namespace
from pathlib import Path
from urllib.parse import urlsplit

import falcon.testing
import mock
import requests
import testtools
from keystoneauth1 import session
from keystoneauth1.identity import v3
from keystonemiddleware.auth_token import AuthProtocol

from heatlite.api.app import application
from heatlite.api.assembly import assemble
from heatlite.cli.config import Config
from heatlite.scheduler import FakeClock, green
from heatlite.simulator import Simulator, Timings
from heatlite.testing.crashes import Fuse, FusedStore, FusedTransport

URL = "http://heatlite.invalid"


def hot(resources=None, **sections):
    return {"heat_template_version": "2021-04-16", "resources": resources or {}, **sections}


def slow(seconds=0, **properties):
    return {"type": "OS::Heat::TestResource", "properties": {"wait_secs": seconds, **properties}}


class Client:
    """One user. A path is a URL, or else follows /v1/PROJECT."""

    def __init__(self, test, auth):
        self._test = test
        self.access = auth.get_access(test.session)
        self.token, self.project = self.access.auth_token, self.access.project_id

    def request(self, method, path, body=None, expect=None, headers=None, **options):
        url = urlsplit(path if "://" in path else f"/v1/{self.project}{path}")
        reply = falcon.testing.simulate_request(
            lambda environ, start: self._test.app(environ, start),
            method,
            url.path,
            query_string=url.query,
            host=urlsplit(URL).hostname,
            headers={"X-Auth-Token": self.token, **(headers or {})},
            body=body if body is None or isinstance(body, bytes) else json.dumps(body),
            **options,
        )
        if expect is not None:
            self._test.assertEqual(expect, reply.status_code, reply.text)
        return reply

    def get(self, path, expect=200):
        return self.request("GET", path, expect=expect).json

    def begin(self, template, name="test", **body):
        """Gives the new stack's URL."""
        body = {"stack_name": name, "template": template, **body}
        return self.request("POST", "/stacks", body, 201).headers["Location"]

    def create(self, template, name="test", ends="CREATE_COMPLETE", **body):
        url = self.begin(template, name, **body)
        self.wait(url, ends)
        return url

    def update(self, url, method="PUT", ends="UPDATE_COMPLETE", **body):
        self.request(method, url, body, 202)
        return self.wait(url, ends)

    def delete(self, url):
        self.request("DELETE", url, expect=204)
        self.wait(url, "DELETE_COMPLETE")

    def status(self, url):
        return self.get(f"{url}?resolve_outputs=False")["stack"]["stack_status"]

    def wait(self, url, ends):
        """Until nothing is in progress. Gives the stack."""
        pause = 0.3
        while self.status(url).endswith("IN_PROGRESS"):
            green.pause(pause := pause * 1.3)
            self._test.assertLess(pause, 10**4, "it is still in progress")
        stack = self.get(url)["stack"]
        self._test.assertEqual(ends, stack["stack_status"], stack["stack_status_reason"])
        return stack

    def outputs(self, url):
        return {o["output_key"]: o["output_value"] for o in self.get(url)["stack"]["outputs"]}

    def resources(self, url, query=""):
        found = self.get(f"{url}/resources?{query}")["resources"]
        return {one["resource_name"]: one for one in found}


class ServiceTest(testtools.TestCase):
    """`self.demo` is a member's client. `restart` takes lines of configuration."""

    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="heatlite-")))
        self.enterContext(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="keystonemiddleware|oslo_")
        logging.getLogger("keystonemiddleware").setLevel(logging.ERROR)
        self.clock = self.enterContext(FakeClock())
        self.simulator = Simulator(timings=Timings(), now=self.clock.time, sleep=green.pause)
        self.simulator.publish("orchestration", URL + "/v1/%(project_id)s")
        self.simulator.publish("cloudformation", URL + "/v1")
        self.session = session.Session(session=requests.Session())
        self.session.session.mount("http://", self.simulator.transport())
        self._process = self.enterContext(contextlib.ExitStack())
        self.restart()
        self.demo = self.client("demo")

    def client(self, user=None, **auth):
        """A user of the simulator, or whoever has these options of a password login."""
        return Client(
            self, v3.Password(**self.simulator.cloud_config(user=user or "demo")["auth"] | auth)
        )

    def restart(self, configuration=""):
        """Stop the service as SIGTERM does, and start another."""
        self._process.close()
        path = self.folder / "heatlite.conf"
        own = f"[DEFAULT]\nenvironment_dir = {self.folder}/environment.d\n{configuration}\n"
        path.write_text(self.simulator.service_config() + own)
        config = Config(Namespace(config_file=[path], state_dir=self.folder))
        self.fuse = Fuse()
        store = FusedStore(self.folder, self.fuse, cooperative=True)
        self._process.enter_context(contextlib.closing(store))
        transport = FusedTransport(self.simulator.transport(), self.fuse)
        self.service = assemble(URL, store, config.options, config.settings, transport)
        with mock.patch.object(AuthProtocol, "_create_session", return_value=self.session):
            self.app = application(self.service, config.options)
        self._process.enter_context(self.service.running())

    def leaks(self):
        """All that was made in the cloud and is still there, other than trusts."""
        found = self.simulator.inventory().items()
        return {kind: list(ids) for kind, ids in found if ids and kind != "trusts"}
