"""What commonly goes wrong gets one clear message, and leaves nothing that cannot be deleted."""

import io
import socket

import eventlet.wsgi
import testtools

from heatlite.simulator import Knobs, Simulator
from tests.functional.base import REAL_CLOUD, FunctionalTest

VOLUME = {"type": "OS::Cinder::Volume", "properties": {"size": 1}}


class ErrorTest(FunctionalTest):
    def setUp(self):
        super().setUp()
        self.name = self.stack_name()

    def message(self, template, status, **variables):
        """The one line of an apply that cannot begin."""
        result = self.heatlite(
            "apply", self.name, "-t", template, status=status, environment=variables
        )
        self.assertEqual("", result.stdout)
        self.assertEqual(1, len(result.stderr.splitlines()), result.stderr)
        self.assertEqual([], self.heatlite("list", "-f", "json").json)
        return result.stderr

    def cloud_with(self, **changes):
        """The variables that select a copy of the cloud's entry, with other credentials."""
        file = self.write("clouds.yaml", {"clouds": {self.cloud_name: self.cloud_entry(**changes)}})
        return {"OS_CLIENT_CONFIG_FILE": str(file), "OS_CLOUD__RETRIES": "1"}

    def test_a_missing_file(self):
        self.assertRegex(self.message("missing.yaml", 2), "missing.yaml.*not (found|exist)")

    def test_an_unreachable_cloud(self):
        with socket.create_server(("127.0.0.1", 0)) as closed:
            address = f"127.0.0.1:{closed.getsockname()[1]}"
        cloud = self.cloud_with(auth_url=f"http://{address}/v3")
        message = self.message(self.template({"v": VOLUME}), 1, **cloud)
        self.assertIn(address, message)
        self.assertIn("refused", message)

    def test_a_wrong_password(self):
        cloud = self.cloud_with(password="not-the-right-one")
        message = self.message(self.template({"v": VOLUME}), 1, **cloud)
        self.assertRegex(message, "(?i)password|credentials")
        self.assertNotIn("not-the-right-one", message)

    def test_an_unknown_image(self):
        properties = {"image": "no-such-image", "flavor": "m1.tiny"}
        properties["networks"] = [{"network": "private"}]
        server = {"type": "OS::Nova::Server", "properties": properties}
        message = self.message(self.template({"s": server, "v": VOLUME}), 2)
        self.assertRegex(message, r"template.yaml:\d+: .*'no-such-image'")
        self.assertEqual([], self.volumes(self.name))

    def serve(self, simulator):
        """Have the test's commands use a simulator of its own."""
        listener = self.enterContext(eventlet.listen(("127.0.0.1", 0)))
        server = eventlet.spawn(
            eventlet.wsgi.server, listener, simulator, log=io.StringIO(), keepalive=False
        )
        self.addCleanup(server.kill)
        entry = simulator.cloud_config(f"http://127.0.0.1:{listener.getsockname()[1]}")
        file = self.write("clouds.yaml", {"clouds": {self.cloud_name: entry}})
        self.environment["OS_CLIENT_CONFIG_FILE"] = str(file)
        vars(self).pop("cloud_region", None)
        if self.is_remote:
            self.engine.kill()
            self.start_engine(self.engine_port)
            self.use_service()

    @testtools.skipIf(REAL_CLOUD, "a real project's quota is not the tests' to fill")
    def test_a_full_quota(self):
        self.serve(Simulator(knobs=Knobs(quotas={"volumes": 1})))
        template = self.template({"first": VOLUME, "second": VOLUME | {"depends_on": "first"}})
        said = self.heatlite("apply", self.name, "-t", template, status=1).stderr
        self.assertRegex(said, "warning: .*quota")
        (message,) = [line for line in said.splitlines() if line.startswith("heatlite: ")]
        self.assertRegex(message, "second: .*(?i:quota)")
        self.assertRegex(said, "Request id: +req-")
        self.assertEqual(1, len(self.volumes(self.name)))
        self.delete(self.name)
        self.assertEqual([], self.volumes(self.name))

    def test_a_stack_refuses_another_cloud(self):
        self.apply(self.name, self.template({"v": VOLUME}))
        said = self.heatlite("delete", self.name, "--yes", "--simulate", status=2).stderr
        # The simulated cloud's stacks are never the service's.
        self.assertIn("there is no stack" if self.is_remote else "lives in", said)
        self.assertEqual(1, len(self.volumes(self.name)))
