"""Whole stacks under each of the production clouds that the simulator can behave as."""

import base64
import contextlib
import functools
import json
import re
from itertools import count, takewhile
from unittest import mock

import requests
import testtools

from heatlite.scheduler import green
from heatlite.simulator.api import Refusal
from heatlite.simulator.clouds import CLOUDS
from heatlite.template.faults import TemplateError
from heatlite.testing import Lab
from tests.integration.cli.test_production_clouds import resources as small_stack
from tests.integration.resources.agent import Agent, inputs
from tests.lives.case import attr, ref, resource
from tests.shared import shared
from tests.unit.engine.meanwhile import meanwhile

_MACHINE = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
#: By workload, the parameters of the create and then of each update.
_WORKLOADS = {
    "fleet": [{"count": 2}, {"count": 3, "flavor": "m1.small"}, {"count": 1, "flavor": "m1.small"}],
    "classic": [{"Size": 1}, {"Size": 2, "Flavor": "m1.small"}],
    "nested": [{"count": 1}, {"count": 2}],
    "chain": [{"seed": "a"}, {"seed": "b"}],
    "wide": [{"count": 2}, {"count": 3}],
}


def waiting(version):
    script = {"list_join": [" ", [attr("handle", "curl_cli"), f"# {version}"]]}
    resources = {
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=1800, count=2),
    }
    for name in ("db", "web"):
        resources[name] = resource(
            "OS::Nova::Server", user_data=script, user_data_format="RAW", **_MACHINE
        )
    return {"resources": resources, "outputs": {"data": {"value": attr("wait", "data")}}}


def deploying(word):
    server = {"user_data_format": "SOFTWARE_CONFIG", "software_config_transport": "POLL_TEMP_URL"}
    declared = {"inputs": [{"name": "word"}], "outputs": [{"name": "echo"}]}
    job = {"config": ref("config"), "server": ref("server"), "input_values": {"word": word}}
    resources = {
        "server": resource("OS::Nova::Server", **_MACHINE, **server),
        "config": resource("OS::Heat::SoftwareConfig", config="echo", **declared),
        "job": resource("OS::Heat::SoftwareDeployment", signal_transport="TEMP_URL_SIGNAL", **job),
    }
    return {"resources": resources, "outputs": {"echo": {"value": attr("job", "echo")}}}


class LabTest(testtools.TestCase):
    clouds = ()

    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab(served=False, behave_as=self.clouds))

    def succeeded(self, stack):
        self.assertFalse(stack.failed, stack.record.reason)
        return stack

    def refusal(self, **resources):
        error = self.assertRaises(TemplateError, self.lab.apply, {"resources": resources})
        self.assertEqual(({}, []), (self.lab.leaks(), list(self.lab.engine.views.each_stack())))
        return str(error)


class Lives:
    """A guest here knows only what Nova has given its server, and has no token."""

    def assert_leaves_nothing(self):
        self.succeeded(self.lab.delete())
        # Long enough for a request that is still on its way to land.
        green.pause(120)
        self.assertEqual({}, self.lab.leaks())

    def booted(self):
        servers = self.lab.simulator.inventory()["servers"].values()
        return {one["id"]: user_data(one) for one in servers if one["status"] == "ACTIVE"}

    def apply_while(self, template, guests, **options):
        """Apply the template, and call `guests` every few seconds meanwhile."""
        ended = []

        def apply():
            try:
                return self.lab.apply(template, **options)
            finally:
                ended.append(True)

        with meanwhile(apply) as applied:
            while not ended:
                green.pause(3)
                # A guest tries again when a proxy is in the way.
                with contextlib.suppress(requests.RequestException):
                    guests()
        return self.succeeded(*applied)

    def test_the_workloads(self):
        folder = shared("workloads")
        files = {f"parts/{part.name}": part.read_text() for part in (folder / "parts").iterdir()}
        for name, steps in _WORKLOADS.items():
            template = (folder / f"{name}.yaml").read_text()
            for parameters in steps:
                given = {"files": files, "parameters": parameters}
                self.succeeded(self.lab.apply(template, **given))
                self.assertEqual([], self.lab.plan(template, **given).changes, name)
            self.assert_leaves_nothing()

    def test_an_engine_that_is_killed_again_and_again_gets_there(self):
        def killed(operation):
            # Each process gets a little further than the last.
            return sum(1 for _ in takewhile(lambda at: self.lab.crash(at, operation), count(4, 3)))

        for version in (small_stack(), small_stack("m1.small", size=2)):
            template = {"resources": version}
            self.assertGreater(killed(functools.partial(self.lab.apply, template)), 2)
            green.pause(120)
            self.succeeded(self.lab.apply(template))
            self.assertEqual([], self.lab.plan(template).changes)
            made = {kind: len(ids) for kind, ids in self.lab.leaks().items()}
            self.assertEqual({1}, set(made.values()), made)
        self.lab.crash(12, self.lab.delete)
        self.assert_leaves_nothing()

    def test_a_wait_condition_that_guests_answer(self):
        http, answered = self.enterContext(requests.Session()), set()
        http.mount("http://", self.lab.simulator.transport())

        def guests():
            for server_id, script in self.booted().items():
                if server_id not in answered:
                    path, query = re.search(r"(http:\S+?)\.\$.*'(\?.*)'", script).groups()
                    signal = {"id": server_id, "data": script[-1]}
                    http.put(f"{path}.{server_id}{query}", json=signal).raise_for_status()
                    answered.add(server_id)

        for version in "12":
            stack = self.apply_while(waiting(version), guests, wait_again=True)
            data = json.loads(stack.outputs["data"])
            self.assertEqual([version] * 2, [data[server_id] for server_id in self.booted()])
        self.assert_leaves_nothing()

    def test_a_deployment_that_an_agent_answers(self):
        agents, pending = {}, []

        def guests():
            for server_id, script in self.booted().items():
                url = re.search(r'"metadata_url": "([^"]+)"', script)[1]
                agent = agents.setdefault(server_id, Agent(url, self.lab.simulator.transport()))
                pending.extend(agent.poll())
                if pending and agent.answer(pending[0], echo=inputs(pending[0])["word"]) == 201:
                    pending.pop(0)

        for word in ("first", "second"):
            self.assertEqual(word, self.apply_while(deploying(word), guests).outputs["echo"])
        self.assert_leaves_nothing()


def user_data(server):
    return base64.b64decode(server["user_data"]).decode()


class TrainTest(Lives, LabTest):
    clouds = ("train",)

    def test_it_has_trains_versions_and_fields(self):
        cloud = self.lab.cloud
        self.assertEqual(((2, 79), (3, 59)), (cloud.compute.version, cloud.storage.version))
        self.assertIn(cloud.project_id, cloud.rest("block-storage").endpoint())
        self.assertNotIn("stateful", cloud.network.security_groups.find("default"))


class RgwTest(Lives, LabTest):
    clouds = ("rgw",)

    def keys(self):
        return {k: v for k, v in self.lab.cloud.objects.account().items() if "url-key" in k}

    def test_a_key_of_the_account_is_used_and_never_overwritten(self):
        for name in ("x-account-meta-temp-url-key", "x-account-meta-temp-url-key-2"):
            self.lab.cloud.objects.update(None, dict.fromkeys(self.keys(), "") | {name: "theirs"})
            self.test_a_wait_condition_that_guests_answer()
            self.assertEqual({name: "theirs"}, self.keys())

    def test_a_key_that_is_made_outlasts_the_stack_since_others_may_use_it(self):
        self.test_a_wait_condition_that_guests_answer()
        self.assertEqual(["x-account-meta-temp-url-key-2"], list(self.keys()))

    def test_a_signal_counts_once_when_rgw_archives_it(self):
        handle = resource("OS::Heat::SwiftSignalHandle")
        wait = resource("OS::Heat::SwiftSignal", handle=ref("handle"), timeout=30, count=2)
        self.succeeded(self.lab.apply({"resources": {"handle": handle}}))
        objects, (box,) = self.lab.cloud.objects, self.lab.leaks()["containers"]
        # As with `rgw_swift_versioning_enabled`.
        self.enterContext(mock.patch.object(type(objects), "keeps_versions", return_value=True))
        objects.write(box, "signal", b"{}")
        with meanwhile(lambda: self.lab.apply({"resources": {"handle": handle, "wait": wait}})):
            green.pause(10)
            # As `swift_versioning_copy` in src/rgw/rgw_rados.cc names it.
            stamp = objects.read(box, "signal")[1]["x-timestamp"]
            objects.write(box, f"006signal/{stamp}7", b"{}")
        self.assertIn("waiting for 1 of 2 signals", self.lab.resources()["wait"].reason)

    def test_signals_that_would_overwrite_each_other_are_refused(self):
        handle = resource("AWS::CloudFormation::WaitConditionHandle")
        kind = "AWS::CloudFormation::WaitCondition"
        wait = resource(kind, Handle=ref("handle"), Timeout=30, Count=2)
        self.assertIn("Give each guest a handle", self.refusal(handle=handle, wait=wait))
        single = resource(kind, Handle=ref("handle"), Timeout=30)
        self.assertEqual([], self.lab.plan({"resources": {"handle": handle, "w": single}}).warnings)

    def test_a_wait_for_several_fails_at_the_first_signal_to_the_shared_url(self):
        handle = resource("OS::Heat::SwiftSignalHandle")
        wait = resource("OS::Heat::SwiftSignal", handle=ref("handle"), timeout=900, count=2)
        self.succeeded(self.lab.apply({"resources": {"handle": handle}}))
        (box,) = self.lab.leaks()["containers"]
        self.lab.cloud.objects.write(box, "signal", b"{}")
        stack = self.lab.apply({"resources": {"handle": handle, "wait": wait}})
        self.assertIn("would overwrite each other", stack.record.reason)
        self.assertLess(self.lab.clock.elapsed, 60)

    def test_where_no_signed_url_works_no_server_is_built_and_no_key_is_left(self):
        self.lab.simulator.inject("object-store", "HEAD", "/signal$", status=403)
        self.assertIn("accepts no temporary URL", self.lab.apply(waiting(1)).record.reason)
        self.assertEqual(({}, {}), (self.keys(), self.booted()))
        self.assert_leaves_nothing()


class UnversionedSwiftTest(LabTest):
    def test_a_wait_for_signals_to_one_url_fails_at_once(self):
        def unversioned(cloud, request, answer):
            if request.headers.get("x-versions-location"):
                raise Refusal(412, "Versioned Writes is disabled")
            return answer(cloud, request)

        self.lab.simulator.knobs.layers.append(unversioned)
        resources = {
            "handle": resource("AWS::CloudFormation::WaitConditionHandle"),
            "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=900, count=2),
        }
        self.assertIn("keeps no versions", self.lab.apply({"resources": resources}).record.reason)
        self.assertLess(self.lab.clock.elapsed, 60)


class NoRoutersTest(Lives, LabTest):
    clouds = ("no-routers",)

    def test_what_needs_a_router_is_refused_before_anything_is_built(self):
        for needy in (
            resource("OS::Neutron::Router"),
            resource("OS::Neutron::RouterInterface", router="router1", subnet="private-subnet"),
            resource("OS::Neutron::FloatingIP", floating_network="public"),
            resource("AWS::EC2::EIP"),
        ):
            said = self.refusal(net=resource("OS::Neutron::Net"), needy=needy)
            self.assertIn("needs Neutron's extension 'router', which this cloud lacks", said)


class SoftDeleteTest(Lives, LabTest):
    clouds = ("soft-delete",)


class ProxyTest(Lives, LabTest):
    clouds = ("proxy",)

    def test_the_workloads(self):
        super().test_the_workloads()
        self.assertLess({404, 503, 504}, {call.status for call in self.lab.simulator.calls})


class DownCellTest(Lives, LabTest):
    clouds = ("down-cell",)

    def test_a_change_or_a_delete_that_begins_in_an_outage_waits_for_its_end(self):
        def apply(**more):
            server = resource("OS::Nova::Server", **_MACHINE | more)
            self.succeeded(self.lab.apply({"resources": {"server": server}}))
            green.pause(61 - self.lab.clock.elapsed % 60)

        apply()
        apply(name="renamed")
        apply(name="renamed", flavor="m1.small")
        self.assert_leaves_nothing()
        self.assertIn(500, {call.status for call in self.lab.simulator.calls})


class FederatedTest(Lives, LabTest):
    clouds = ("federated",)

    def test_the_login_is_federated_and_is_renewed(self):
        self.assertTrue(self.lab.cloud.session.access().is_federated)
        self.lab.simulator.revoke_tokens()
        self.succeeded(self.lab.apply({"resources": {"net": resource("OS::Neutron::Net")}}))


class AllAtOnceTest(Lives, LabTest):
    clouds = tuple(CLOUDS)


class OldestReleaseTest(LabTest):
    def announce(self, service, change):
        def layer(cloud, request, answer):
            reply = answer(cloud, request)
            if request.service == service and request.path in ("", "/extensions"):
                reply.body = json.loads(re.sub(*change, json.dumps(reply.body)))
            return reply

        self.lab.simulator.knobs.layers[:] = [layer]
        self.lab.restart()

    def test_an_older_service_is_refused_before_anything_is_built(self):
        balancer = resource("OS::Octavia::LoadBalancer", vip_subnet="private-subnet")
        image = {"container_format": "bare", "disk_format": "raw", "location": "http://a.invalid/"}
        for service, change, needy, words in (
            (
                "compute",
                ('"2.100"', '""'),
                resource("OS::Nova::Server", **_MACHINE),
                "Nova Kilo or later (API 2.3, not 2.1)",
            ),
            (
                "load-balancer",
                (r"v2\.\d+", "v2.2"),
                balancer,
                "Octavia Stein or later (API 2.5, not 2.2)",
            ),
            (
                "image",
                (r"v2\.\d+", "v2.5"),
                resource("OS::Glance::WebImage", **image),
                "Glance Queens or later (API 2.6, not 2.5)",
            ),
            (
                "identity",
                (r"v3\.\d+", "v3.0"),
                resource("OS::Keystone::Group"),
                "Keystone Kilo or later (API 3.4, not 3.0)",
            ),
            (
                "network",
                ("standard-attr-description", "other"),
                resource("OS::Neutron::Net"),
                "Neutron Mitaka or later (the extension 'standard-attr-description')",
            ),
        ):
            self.announce(service, change)
            said = self.refusal(disk=resource("OS::Cinder::Volume", size=1), needy=needy)
            self.assertIn(f"needs {words}, which this cloud lacks", said)

    def test_a_cloud_that_hides_its_versions_is_tried(self):
        for service, path in (("identity", "^$"), ("network", "^/extensions")):
            self.lab.simulator.inject(service, path=path, status=404, gateway=True)
        resources = {"net": resource("OS::Neutron::Net"), "group": resource("OS::Keystone::Group")}
        self.succeeded(self.lab.apply({"resources": resources}))
