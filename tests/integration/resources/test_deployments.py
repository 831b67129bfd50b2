"""Software deployments, with the test as the guest."""

import base64
import contextlib
import email
import functools
import itertools
import json

import mock
import testtools

from heatlite.errors import Refused
from heatlite.resources.software.deployment import SoftwareDeployment
from heatlite.scheduler import green
from heatlite.template.faults import TemplateError
from heatlite.testing import Lab
from tests.integration.resources.agent import Agent, inputs
from tests.integration.resources.heat_base import stored_bytes, stored_resource
from tests.integration.resources.server_base import server
from tests.lives.case import attr, ref, resource
from tests.seeding import seeded
from tests.unit.engine.meanwhile import meanwhile

SWIFT = {"user_data_format": "SOFTWARE_CONFIG", "software_config_transport": "POLL_TEMP_URL"}
SILENT = {"signal_transport": "NO_SIGNAL"}
ALL_ACTIONS = ["CREATE", "UPDATE", "DELETE", "SUSPEND", "RESUME"]


def config(type="SoftwareConfig", **properties):
    return resource(f"OS::Heat::{type}", **properties)


SCRIPT = config(
    group="script",
    config="echo",
    inputs=[{"name": "a", "default": "d"}, {"name": "r", "replace_on_change": True}],
    outputs=[{"name": "result"}, {"name": "trouble", "error_output": True}],
)


def deployment(type="SoftwareDeployment", **properties):
    usual = {"config": ref("config"), "signal_transport": "TEMP_URL_SIGNAL"}
    target = {} if "servers" in properties else {"server": ref("vm")}
    return config(type, **{**usual, **target, **properties})


def template(outputs=None, **resources):
    return {
        "resources": {"vm": server(**SWIFT), "config": SCRIPT, **resources},
        "outputs": {name: {"value": value} for name, value in (outputs or {}).items()},
    }


def nested(inner):
    """A template that deploys to the server that it is given."""
    inner = {**inner, "properties": {**inner["properties"], "server": {"get_param": "server"}}}
    parameters = {"server": {"type": "string"}}
    return {"inner.yaml": {"parameters": parameters, "resources": {"config": SCRIPT, "d": inner}}}


class DeploymentTest(testtools.TestCase):
    """As on a real cloud with no service: no URL of heatlite's is served."""

    lab_options = {"served": False}

    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab(**self.lab_options))

    def apply(self, *arguments, **options):
        stack = self.lab.apply(*arguments, **options)
        self.assertFalse(stack.failed, stack.record.reason)
        self.assertFalse(stack.output_errors)
        return stack

    def applying(self, *arguments, **options):
        return meanwhile(lambda: self.lab.apply(*arguments, timeout_minutes=3, **options))

    def agent(self, name="vm"):
        """It finds its URL in the user data."""
        found = self.lab.simulator.inventory()["servers"][self.lab.resources()[name].physical_id]
        parts = email.message_from_bytes(base64.b64decode(found["user_data"])).get_payload()
        (text,) = (p.get_payload() for p in parts if p.get_filename() == "cfn-init-data")
        url = json.loads(text)["os-collect-config"]["request"]["metadata_url"]
        return Agent(url, self.lab.simulator.transport())

    def booted(self):
        self.apply(template())
        return self.agent()

    def answered(self, agent, wanted, body=None, **outputs):
        with self.applying(wanted) as applied:
            agent.answer(*agent.take(), body, **outputs)
        return applied[0]

    def actions(self, agent):
        return [inputs(one)["deploy_action"] for one in agent.poll()]

    def refusal(self, *arguments, **options):
        error = self.assertRaises(TemplateError, self.lab.apply, *arguments, **options)
        self.assertEqual({}, self.lab.leaks())
        return str(error)

    def planned(self, wanted, path="d"):
        (change,) = (one for one in self.lab.plan(wanted).changes if one.path == path)
        return change.action.value

    def assert_deletes_cleanly(self):
        stack = self.lab.delete()
        self.assertFalse(stack.failed, stack.record.reason)
        self.assertEqual({}, self.lab.leaks())


class DocumentTest(DeploymentTest):
    """The expected values are those that Heat gives."""

    def test_a_derived_configuration(self):
        declared = [
            {"name": "s", "default": 5, "description": "x", "replace_on_change": True},
            {"name": "n", "type": "Number"},
            {"name": "b", "type": "Boolean", "default": "true"},
            {"name": "l", "type": "CommaDelimitedList", "default": "a,b"},
        ]
        script = config(config="echo", options={"o": 1}, inputs=declared, outputs=[{"name": "r"}])
        wanted = template(
            vm={**server(**SWIFT), "metadata": {"mine": 1}},
            config=script,
            d=deployment(input_values={"n": "3", "extra": [1]}, **SILENT),
        )
        stack, agent = self.apply(wanted), self.agent()
        (found,) = agent.poll()
        settings = {
            "collectors": ["ec2", "request", "local"],
            "request": {"metadata_url": agent.url},
        }
        self.assertEqual(
            {"mine": 1, "os-collect-config": settings, "deployments": [found]}, agent.document
        )
        self.assertRegex(found["name"], "^test-config-")
        self.assertRegex(found["creation_time"], r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
        self.assertEqual(
            {
                **dict.fromkeys(("id", "name", "creation_time", "inputs"), mock.ANY),
                "group": "Heat::Ungrouped",
                "config": "echo",
                "options": {"o": 1},
                "outputs": [
                    {"name": "r", "description": "", "type": "String", "error_output": False}
                ],
            },
            found,
        )
        plain = {"description": ""}
        self.assertEqual(
            [
                {**declared[0], "type": "String", "default": "5", "value": "5"},
                {**declared[1], **plain, "default": 0, "value": "3"},
                {**declared[2], **plain, "default": True, "value": True},
                {**declared[3], **plain, "default": ["a", "b"], "value": ["a", "b"]},
                {"name": "extra", "type": "String", "value": [1]},
            ],
            found["inputs"][:5],
        )
        self.assertEqual(
            {
                "deploy_server_id": self.lab.resources()["vm"].physical_id,
                "deploy_action": "CREATE",
                "deploy_stack_id": f"test/{stack.record.id}",
                "deploy_resource_name": "d",
                "deploy_signal_transport": "NO_SIGNAL",
            },
            inputs({"inputs": found["inputs"][5:]}),
        )

    def test_a_structured_deployment_puts_the_inputs_in(self):
        uses = [{"get_input": name} for name in ("a", "e", "deploy_action", "absent")]
        content = {"x": uses, "z": {"get_input": "a", "k": 1}}
        structured = config(
            "StructuredConfig", config=content, inputs=[{"name": "a", "default": "d"}]
        )
        d = functools.partial(
            deployment, "StructuredDeployment", input_values={"e": {"q": 1}}, **SILENT
        )
        strict = template(config=structured, d=d(input_values_validate="STRICT"))
        self.assertIn("'absent', which is neither declared nor given", self.refusal(strict))
        self.apply(template(config=structured, d=d(name="1"), e=d(name="2", input_key="other")))
        self.assertEqual(
            [{**content, "x": ["d", {"q": 1}, "CREATE", None]}, content],
            [one["config"] for one in self.agent().poll()],
        )

    def test_a_component_has_its_own_actions(self):
        parts = [{"tool": "puppet", "actions": ["SUSPEND"]}]
        twice = config("SoftwareComponent", configs=parts * 2)
        self.assertIn("SUSPEND has more than one", self.refusal(template(config=twice)))
        self.apply(
            template(config=config("SoftwareComponent", configs=parts), d=deployment(**SILENT))
        )
        agent = self.agent()
        self.assertEqual([], agent.poll())
        self.lab.engine.perform("test", "suspend")
        (found,) = agent.poll()
        self.assertEqual("component", found["group"])
        self.assertEqual({"configs": [{**parts[0], "config": None}]}, found["config"])

    def test_concurrent_deployments_to_one_server_all_appear(self):
        self.enterContext(seeded(1))
        agent = self.booted()
        self.lab.simulator.inject("object-store", "PUT", latency=0.4, rate=0.5, seed=1)
        own = {f"d{n}": deployment(name=f"own-{9 - n}") for n in range(6)}
        inner = {f"n{n}": resource("inner.yaml", server=ref("vm")) for n in range(3)}
        group = deployment("SoftwareDeploymentGroup", servers={"a": ref("vm"), "b": ref("vm")})
        wanted = template(**own, **inner, group=group)
        with self.applying(wanted, files=nested(deployment())) as applied:
            for one in agent.take(11, every=0.1):
                agent.answer(one)
        self.assertFalse(applied[0].failed, applied[0].record.reason)
        names = [one["name"] for one in agent.document["deployments"]]
        self.assertEqual((11, sorted(names)), (len(names), names))
        writes = [call for call in self.lab.simulator.calls if "deployments" in (call.body or ())]
        self.assertLess(len(writes), 8)
        self.apply(template(d0=own["d0"]))
        agent.poll()
        self.assertEqual(["own-9"], [one["name"] for one in agent.document["deployments"]])
        self.assert_deletes_cleanly()

    def test_the_agent_sees_a_change_that_follows_another_at_once(self):
        agent = self.booted()
        for value in range(3):
            self.apply(template(d=deployment(input_values={"a": value}, **SILENT)))
            self.assertEqual([value], [inputs(one)["a"] for one in agent.poll()])

    def test_new_metadata_reaches_the_agent_beside_the_deployments(self):
        self.apply(template(d=deployment(**SILENT)))
        agent, metadata = self.agent(), {"os-collect-config": {"splay": 5}}
        self.apply(template(d=deployment(**SILENT), vm={**server(**SWIFT), "metadata": metadata}))
        self.assertEqual(["CREATE"], self.actions(agent))
        self.assertEqual(5, agent.document["os-collect-config"]["splay"])


class AnswerTest(DeploymentTest):
    def test_outputs_become_attributes_even_of_950_kb(self):
        outputs = {"all": attr("d"), "part": attr("d", "result", "k")}
        sent = {"deploy_stdout": "x" * 950_000, "result": {"k": 1}}
        stack = self.answered(self.booted(), template(outputs, d=deployment()), **sent)
        unsent = {"deploy_stderr": None, "trouble": None, "deploy_status_code": 0}
        self.assertEqual({"all": {**sent, **unsent}, "part": 1}, stack.outputs)
        misspelt = template({"a": attr("d", "resul")}, d=deployment())
        self.assertIn("did you mean 'result'", self.lab.apply(misspelt).output_errors["a"])
        self.assert_deletes_cleanly()

    def test_heatlite_signal_answers_too_even_with_950_kb(self):
        agent = self.booted()
        with self.applying(
            template({"out": attr("d", "deploy_stdout")}, d=deployment())
        ) as applied:
            agent.take()
            self.assertEqual("waiting for the agent on server vm", self.lab.resources()["d"].reason)
            self.assertRaisesRegex(Refused, "a JSON object", self.lab.signal, "d", [0])
            self.lab.signal("d", {"deploy_stdout": "x" * 950_000, "deploy_status_code": "0"})
        self.assertEqual(950_000, len(applied[0].outputs["out"]))
        self.assertRaisesRegex(Refused, "not waiting", self.lab.signal, "d", {})

    def test_a_failure_says_why_and_is_run_again_in_place(self):
        agent, wanted = self.booted(), template(d=deployment(actions=ALL_ACTIONS))
        stderr = "early\n" + "noise\n" * 9 + "no such package\n"
        ending = "its standard error ends with: " + "noise / " * 4 + "no such package"
        for answer, cause, detail in (
            ({"deploy_status_code": 2, "deploy_stderr": stderr}, "exit status 2", ending),
            ({"trouble": "disk full"}, "output trouble reports an error", "trouble: disk full"),
            ({"body": b"done"}, "not a JSON object", None),
        ):
            self.assertIn(cause, self.answered(agent, wanted, **answer).record.reason)
            failed = stored_resource(self.lab, SoftwareDeployment, "d")
            self.assertEqual(detail, failed.failure_detail())
        self.assertFalse(self.answered(agent, wanted).failed)
        self.assertEqual(["CREATE"] * 4, [inputs(one)["deploy_action"] for one in agent.applied])

    def test_nothing_that_a_failed_guest_sends_is_stored_in_clear(self):
        answer = dict.fromkeys(("deploy_status_code", "deploy_stderr", "trouble"), "hunter2")
        self.assertTrue(self.answered(self.booted(), template(d=deployment()), **answer).failed)
        self.assertNotIn(b"hunter2", stored_bytes(self.lab))

    def test_a_timeout_names_the_server_and_a_late_answer_counts_for_no_later_run(self):
        agent = self.booted()
        stack = self.lab.apply(template(d=deployment()), timeout_minutes=1)
        self.assertIn("the agent on server vm", stack.record.reason)
        (early,) = agent.poll()
        with self.applying(
            template({"r": attr("d", "result")}, d=deployment(name="new"))
        ) as applied:
            (late,) = agent.take()
            self.assertEqual(401, agent.answer(early, result="early"))
            agent.answer(late, result="late")
        self.assertEqual({"r": "late"}, applied[0].outputs)

    def test_sweep_a_crash_never_makes_the_agent_run_it_twice(self):
        agent, is_over = self.booted(), []

        def work():
            while not is_over:
                for one in agent.poll():
                    agent.answer(one, result=inputs(one)["a"])
                green.pause(1)

        with meanwhile(work), contextlib.ExitStack() as at_the_end:
            at_the_end.callback(is_over.append, True)
            for step in itertools.count():
                wanted = template(
                    {"r": attr("d", "result")}, d=deployment(input_values={"a": step})
                )
                apply = functools.partial(self.apply, wanted, timeout_minutes=1)
                if not self.lab.crash(step, apply):
                    break
                self.assertEqual({"r": step}, apply().outputs)
        self.assertEqual(list(range(step + 1)), [inputs(one)["a"] for one in agent.applied])
        self.assert_deletes_cleanly()

    def test_secrets_reach_the_guest_but_no_event_and_no_file(self):
        agent, secret = self.booted(), "first line\n" * 9 + "hunter2"
        wanted = template(d=deployment(input_values={"a": {"get_param": "key"}}))
        wanted["parameters"] = {"key": {"type": "string", "hidden": True, "default": secret}}
        self.answered(agent, wanted, deploy_status_code=1, deploy_stderr=secret)
        self.assertEqual(secret, inputs(agent.applied[0])["a"])
        kept = repr(self.lab.events()).encode()
        kept += b"".join(path.read_bytes() for path in self.lab.folder.rglob("*") if path.is_file())
        self.assertIn(b"exit status 1", kept)
        for text in (b"hunter2", b"temp_url_sig"):
            self.assertNotIn(text, kept)


class ActionTest(DeploymentTest):
    def test_it_runs_on_each_of_its_actions_and_waits(self):
        agent, engine = self.booted(), self.lab.engine
        for operation in (
            lambda: self.lab.apply(template(d=deployment(actions=ALL_ACTIONS))),
            lambda: self.lab.apply(template(d=deployment(actions=ALL_ACTIONS, name="other"))),
            lambda: engine.perform("test", "suspend").stack,
            lambda: engine.perform("test", "resume").stack,
            self.lab.delete,
        ):
            with meanwhile(operation) as ended:
                (found,) = agent.take()
                green.pause(10)
                self.assertEqual([], ended)
                (vm,) = self.lab.simulator.inventory()["servers"].values()
                self.assertEqual("ACTIVE", vm["status"])
                agent.answer(found)
            self.assertFalse(ended[0].failed, ended[0].record.reason)
        self.assertEqual(
            ["CREATE", "UPDATE", "SUSPEND", "RESUME", "DELETE"],
            [inputs(one)["deploy_action"] for one in agent.applied],
        )
        self.assertEqual({}, self.lab.leaks())

    def test_it_runs_on_no_other_action_but_each_time_on_its_own(self):
        self.apply(template(d=deployment(actions=["SUSPEND"], **SILENT)))
        agent, seen = self.agent(), []
        for action in ("suspend", "resume", "suspend"):
            self.lab.engine.perform("test", action)
            seen += self.actions(agent)
        self.assertEqual(["SUSPEND", "SUSPEND"], seen)

    def test_a_delete_does_not_wait_for_a_server_that_is_gone(self):
        self.apply(template(d=deployment(actions=["DELETE"])))
        self.lab.cloud.compute.client.servers.delete(self.lab.resources()["vm"].physical_id)
        green.pause(5)
        self.assert_deletes_cleanly()

    def test_only_an_input_that_says_so_replaces_it(self):
        self.apply(template(d=deployment(**SILENT)))
        agent = self.agent()
        agent.poll()
        edited = config(**{**SCRIPT["properties"], "config": "echo again"})
        for values, planned, action in (
            ({"a": 1}, "update", "UPDATE"),
            ({"r": 1}, "replace", "CREATE"),
        ):
            wanted = template(config=edited, d=deployment(input_values=values, **SILENT))
            self.assertEqual(planned, self.planned(wanted))
            self.apply(wanted)
            self.assertEqual([action], self.actions(agent))
            self.assertEqual(
                ["echo again"], [one["config"] for one in agent.document["deployments"]]
            )

    def test_a_rollback_runs_the_earlier_configuration(self):
        agent = self.booted()
        self.answered(agent, template(d=deployment()))
        with self.applying(
            template(config=config(config="bad"), d=deployment()), rollback=True
        ) as applied:
            agent.answer(*agent.take(), deploy_status_code=1)
            agent.answer(*agent.take())
        self.assertEqual("ROLLBACK_COMPLETE", applied[0].record.state)
        self.assertEqual(["echo", "bad", "echo"], [one["config"] for one in agent.applied])


class HandOverTest(DeploymentTest):
    def abandoned(self, wanted):
        self.apply(wanted)
        self.guest, saved = self.agent(), []
        self.lab.engine.abandon("test", saved.append)
        return json.loads(json.dumps(saved[0]))

    def test_an_adopted_stack_goes_on_with_the_same_agent(self):
        self.lab.engine.adopt("test", self.abandoned(template(d=deployment(**SILENT))))
        self.assertEqual(["CREATE"], self.actions(self.guest))
        self.apply(template(vm=server(**SWIFT, name="new"), d=deployment(name="new", **SILENT)))
        self.assertEqual(1, len(self.lab.leaks()["containers"]))
        self.assertEqual(["UPDATE"], self.actions(self.guest))
        self.assertEqual(1, len(self.guest.document["deployments"]))
        self.assert_deletes_cleanly()

    def test_a_server_that_polls_elsewhere_fails_its_deployment_at_once(self):
        data = self.abandoned(template())
        data["resources"]["vm"].update(heatlite={}, resource_data={})
        self.lab.engine.adopt("test", data)
        stack = self.lab.apply(template(vm=server(**SWIFT, name="new"), d=deployment()))
        self.assertIn("does not poll heatlite's deployments", stack.record.reason)

    def test_a_stack_is_deleted_although_the_stores_key_is_lost(self):
        self.apply(template(d=deployment(actions=["CREATE", "DELETE"], **SILENT)))
        (key,) = self.lab.folder.glob("*key*")
        key.unlink()
        self.lab.restart()
        self.assert_deletes_cleanly()


class RefusalTest(DeploymentTest):
    def test_what_cannot_work_is_refused_before_anything_is_made(self):
        unserved = server(user_data_format="SOFTWARE_CONFIG")
        poll = "set software_config_transport: POLL_TEMP_URL on server 'vm'"
        group = deployment("SoftwareDeploymentGroup", servers={"a": ref("vm")})
        for resources, cause in (
            ({"d": deployment(signal_transport=None)}, "set signal_transport: TEMP_URL_SIGNAL"),
            ({"d": deployment(signal_transport="HEAT_SIGNAL")}, "the URL of HEAT_SIGNAL"),
            ({"d": deployment(signal_transport="ZAQAR_SIGNAL")}, "the URL of ZAQAR_SIGNAL"),
            ({"vm": unserved, "d": deployment(**SILENT)}, poll),
            ({"vm": unserved, "d": group}, poll),
            ({"vm": unserved, "d": resource("inner.yaml", server=ref("vm"))}, poll),
            ({"vm": server(), "d": group}, "needs user_data_format: SOFTWARE_CONFIG"),
            ({"d": deployment(server="other")}, "'other' is not an OS::Nova::Server of this"),
            ({"d": deployment(config="other")}, "no configuration 'other'"),
            ({"d": deployment(actions=["REBOOT"])}, "must be one of CREATE"),
        ):
            self.assertIn(cause, self.refusal(template(**resources), files=nested(deployment())))

    def test_a_cloud_without_swift_is_refused(self):
        with mock.patch.object(self.lab.cloud, "has", lambda service: service != "object-store"):
            causes = self.refusal(template(d=deployment()))
        for transport in ("POLL_TEMP_URL", "TEMP_URL_SIGNAL"):
            self.assertIn(f"{transport} needs the object-store service", causes)

    def test_a_server_needs_no_transport_until_it_has_deployments(self):
        unserved = server(user_data_format="SOFTWARE_CONFIG")
        self.apply(template(vm=unserved))
        self.assertEqual("replace", self.planned(template(d=deployment()), "vm"))
        self.apply(template(d=deployment(**SILENT)))
        back = template(vm=unserved, d=deployment(**SILENT))
        self.assertRaisesRegex(TemplateError, "the server has deployments", self.lab.apply, back)


class NamedPlaceTest(DeploymentTest):
    def vm(self, name="one", **properties):
        place = {"container": "feeds", "object": name}
        return server(**SWIFT, deployment_swift_data=place, **properties)

    def test_servers_share_a_container_and_the_last_one_deletes_it(self):
        self.apply(template(vm=self.vm()))
        self.apply(template(vm=self.vm(), second=self.vm("two")))
        self.assertIn("/feeds/two?", self.agent("second").url)
        self.apply({"resources": {"second": self.vm("two")}})
        self.assertEqual(["feeds/two"], self.lab.leaks()["objects"])
        self.assert_deletes_cleanly()

    def test_what_is_not_its_own_is_neither_overwritten_nor_deleted(self):
        self.apply(
            {"resources": {"c": resource("OS::Swift::Container", name="feeds")}}, name="other"
        )
        objects = self.lab.cloud.objects
        objects.write("feeds", "one", b"precious")
        self.assertIn(
            "already an object 'one'", self.lab.apply(template(vm=self.vm())).record.reason
        )
        self.apply(template(vm=self.vm("two")))
        self.assertEqual(b"precious", objects.read("feeds", "one")[0])
        objects.remove("feeds", "one")
        self.lab.delete()
        self.assertEqual({"containers": ["feeds"]}, self.lab.leaks())

    def test_a_replacement_takes_the_object_over_and_a_rollback_hands_it_back(self):
        self.apply(template(vm=self.vm(), d=deployment(**SILENT)))
        new = template(vm=self.vm(user_data="new"), d=deployment(**SILENT))
        broken = {**resource("OS::Heat::TestResource", fail=True), "depends_on": "d"}
        failing = {"resources": {**new["resources"], "broken": broken}}
        for wanted, state in ((failing, "ROLLBACK_COMPLETE"), (new, "UPDATE_COMPLETE")):
            self.assertEqual(state, self.lab.apply(wanted, rollback=True).record.state)
            (found,) = self.agent().poll()
            self.assertEqual(
                self.lab.resources()["vm"].physical_id, inputs(found)["deploy_server_id"]
            )
        self.assert_deletes_cleanly()

    def test_the_old_place_tells_the_agent_of_the_new_one(self):
        agent = self.booted()
        self.apply(template(vm=self.vm(), d=deployment(**SILENT)))
        self.assertEqual(["CREATE"], self.actions(agent))
        self.assertIn("/feeds/one?", agent.url)
        self.assert_deletes_cleanly()


class SimulatedTest(DeploymentTest):
    lab_options = {}

    def test_every_transport_counts_as_served(self):
        polls = {
            name: server(user_data_format="SOFTWARE_CONFIG", software_config_transport=name)
            for name in ("POLL_SERVER_CFN", "POLL_SERVER_HEAT", "POLL_TEMP_URL")
        }
        signals = {
            name: deployment(server=ref(vm), signal_transport=f"{name}_SIGNAL")
            for name, vm in zip(("CFN", "HEAT", "TEMP_URL"), polls, strict=True)
        }
        outputs = {name: attr(name, "result") for name in signals}
        stack = self.apply(template(outputs, **polls, **signals))
        self.assertEqual(dict.fromkeys(signals, "simulated"), stack.outputs)
        self.assert_deletes_cleanly()


class GroupTest(DeploymentTest):
    def test_members_that_are_named_after_hosts_roll_too(self):
        servers = {"a.example.org": ref("vm"), "b.example.org": ref("vm")}
        for value in range(2):
            group = deployment("SoftwareDeployments", servers=servers, name=str(value), **SILENT)
            began = self.lab.clock.elapsed
            self.apply(
                template(g=group | {"update_policy": {"rolling_update": {"pause_time": 90}}})
            )
        self.assertGreater(self.lab.clock.elapsed - began, 90)

    def test_it_rolls_through_its_servers_and_maps_their_outputs(self):
        fleet = resource("OS::Heat::ResourceGroup", count=2, resource_def=server(**SWIFT))
        self.apply(template(fleet=fleet))
        agents = [self.agent("fleet.0"), self.agent("fleet.1")]
        outputs = {"codes": attr("g", "deploy_status_codes"), "one": attr("g", "result", "1")}
        policy = {"batch_create": {"max_batch_size": 1}, "rolling_update": {"max_batch_size": 1}}
        for value in ("first", "second"):
            group = deployment(
                "StructuredDeployments",
                servers=attr("fleet", "refs_map"),
                input_values={"a": value},
            )
            wanted = template(outputs, fleet=fleet, g={**group, "update_policy": policy})
            with self.applying(wanted) as applied:
                for agent, other in zip(agents, reversed(agents), strict=True):
                    (found,) = agent.take()
                    green.pause(5)
                    self.assertEqual([], other.poll())
                    agent.answer(found, result=inputs(found)["a"])
            self.assertEqual({"codes": {"0": 0, "1": 0}, "one": value}, applied[0].outputs)
        self.assert_deletes_cleanly()
