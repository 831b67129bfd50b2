import base64
import json
import uuid

import mock
import requests

from heatlite.cli.config import Config
from heatlite.cli.parser import parse
from heatlite.cli.runtime.simulation import open_simulator
from heatlite.cloud.cloud import Cloud
from heatlite.cloud.credentials import simulated
from heatlite.engine.migrate import heat_records
from heatlite.simulator import Simulator
from tests.integration.cli.base import CommandTest, volume
from tests.integration.cli.heat_stub import URL, HeatStub, as_the_client_sends
from tests.unit.engine.base import attachment, ref, server

VERSION = {"heat_template_version": "2021-04-16"}
NODE = {
    **VERSION,
    "resources": {
        "box": server(networks=[{"subnet": "private-subnet"}]),
        "disk": volume(),
        "link": attachment("box", "disk"),
    },
}
IMPORT = f"import s --simulate --heat-url {URL}"
PASSWORD = {"password": {"type": "string", "hidden": True}}


def group(count, member="parts/node.yaml"):
    properties = {"count": count, "resource_def": {"type": member}}
    return {"type": "OS::Heat::ResourceGroup", "properties": properties}


def value(of):
    return {"type": "OS::Heat::Value", "properties": {"value": of}}


class ImportTest(CommandTest):
    def in_heat(self, resources, ids=None, environment=None, **sections):
        """Without `ids`, the objects are built, and left as Heat's would be: with no marker."""
        self.template(resources, **sections)
        self.write("parts/node.yaml", NODE)
        if ids is None:
            self.heatlite("apply old -t t.yaml --simulate")
            ids = {path: one["physical_resource_id"] for path, one in self.resources("old").items()}
            self.heatlite("abandon old --output-file old.json --yes --simulate")
        template = as_the_client_sends({**VERSION, "resources": resources, **sections})
        files = {"file:///home/someone/parts/node.yaml": json.dumps(NODE)}
        self.heat = HeatStub("s", template, ids, files, environment, {"password"})
        self.enterContext(self.heat.serving())

    def inventory(self):
        with open_simulator(Config(parse(["list"]))) as simulator:
            return {kind: found for kind, found in simulator.inventory().items() if found}

    def assertRefused(self, text, flags=""):
        self.assertIn(text, self.heatlite(f"{IMPORT} {flags}", status=2).stderr)
        self.assertEqual([], self.heatlite("list -f json").json)

    def test_a_group_of_nested_stacks_is_imported_untouched_then_grown_and_deleted(self):
        self.in_heat({"nodes": group(2)})
        with mock.patch.object(Simulator, "_record") as record:
            self.heatlite(IMPORT)
        asked = [call.args[0] for call in record.call_args_list]
        self.assertEqual({"GET"}, {one.method for one in asked if "tokens" not in one.path})
        self.assertEqual({"GET"}, self.heat.methods)
        for inputs in ("--existing", "-t t.yaml"):
            self.heatlite(f"plan s {inputs} --exit-code --simulate")
        self.template({"nodes": group(3)})
        self.heatlite("apply s -t t.yaml --simulate")
        for path in ("nodes.0.box", "nodes.1.disk"):
            self.assertEqual(self.heat.ids[path], self.physical_id(path))
        self.heatlite("delete s --yes --simulate")
        self.assertEqual({}, self.inventory())

    def test_stacks_keep_their_ids_and_can_be_imported_again_once_abandoned(self):
        outputs = {"id": {"value": {"get_param": "OS::stack_id"}}}
        self.in_heat({"nodes": group(1, "OS::Heat::None")}, outputs=outputs)
        for file in ("a.json", "b.json"):
            shown = self.heatlite(f"{IMPORT} -f json").json
            self.assertEqual(self.heat.stacks[""][1], shown["outputs"]["id"])
            self.assertEqual(self.heat.stacks["nodes"][1], self.physical_id("nodes"))
            self.assertIn("already", self.heatlite(IMPORT, status=2).stderr)
            self.heatlite(f"abandon s --output-file {file} --yes --simulate")

    def test_a_deployment_to_a_server_that_polls_heat_fails_instead_of_waiting(self):
        resources = {"box": server(user_data_format="SOFTWARE_CONFIG")}
        self.in_heat(resources)
        self.assertIn("box: Heat does not reveal its agent", self.heatlite(IMPORT).stderr)
        setup = {"type": "OS::Heat::SoftwareDeployment", "properties": {"server": ref("box")}}
        self.template(resources | {"setup": setup})
        failed = self.heatlite("apply s -t t.yaml --simulate", status=1)
        self.assertIn("does not poll", failed.stderr)

    def test_a_server_that_polls_swift_gets_its_next_deployment_there(self):
        box = server(user_data_format="SOFTWARE_CONFIG", software_config_transport="POLL_TEMP_URL")
        self.in_heat({"box": box})
        ((container, name),) = self.polled()
        url = f"http://swift.invalid/v1/AUTH_1/{container}/{name}?temp_url_sig=0123456789"
        agent = {"collectors": ["request"], "request": {"metadata_url": url}}
        earlier = {"id": "earlier", "name": "a"}
        self.heat.metadata["box"] = {"os-collect-config": agent, "deployments": [earlier]}
        self.assertNotIn("box:", self.heatlite(IMPORT).stderr)
        properties = {"server": ref("box"), "name": "b", "signal_transport": "NO_SIGNAL"}
        self.template(
            {"box": box, "b": {"type": "OS::Heat::SoftwareDeployment", "properties": properties}}
        )
        self.heatlite("apply s -t t.yaml --simulate")
        document = self.polled()[container, name]
        self.assertEqual(["a", "b"], [one["name"] for one in document["deployments"]])
        self.heatlite("delete s --yes --simulate")
        self.assertEqual({}, self.inventory())

    def polled(self):
        """The content of each object in Swift, by its container and name."""
        with open_simulator(Config(parse(["list"]))) as simulator:
            swift = Cloud(
                lambda: simulated(simulator.cloud_config(), simulator.transport())
            ).objects
            containers = simulator.inventory()["containers"]
            places = [(box, one["name"]) for box in containers for one in swift.listing(box)]
            return {place: json.loads(swift.read(*place)[0]) for place in places}

    def test_every_change_warns_until_heats_record_is_retired_children_first(self):
        self.in_heat({"nodes": group(1)})
        self.assertIn("Heat still has its record", self.heatlite(IMPORT).stderr)
        for command in ("plan s --existing", "apply s --existing"):
            self.assertIn(
                "Heat still has its record", self.heatlite(f"{command} --simulate").stderr
            )
        self.heatlite(f"{IMPORT} --retire")
        self.assertEqual(["nodes.0", "nodes", ""], self.heat.abandoned)
        self.assertNotIn("Heat", self.heatlite("apply s --existing --simulate").stderr)
        self.heat.methods.clear()
        self.heatlite("delete s --yes --simulate")
        self.assertEqual(set(), self.heat.methods)

    def test_an_update_is_refused_once_heat_has_changed_the_stack_too(self):
        self.in_heat({"disk": volume()})
        self.heatlite(IMPORT)
        self.heat.updated_time = "2020-02-02T00:00:00Z"
        refused = self.heatlite("apply s --existing --simulate", status=2)
        self.assertIn("Heat has changed this stack since the import", refused.stderr)
        self.assertIn("Heat still has", self.heatlite("delete s --yes --simulate").stderr)

    def test_a_record_that_cannot_be_retired_leaves_the_stack_imported(self):
        self.in_heat({"disk": volume()})
        self.assertRefused("--dry-run", "--retire --dry-run")
        self.heat.exports = False
        self.assertIn("refuses to abandon", self.heatlite(f"{IMPORT} --retire", status=1).stderr)
        self.heat.exports, self.heat.revision = True, "heatlite 1.0"
        self.assertIn("heatlite answers", self.heatlite(f"{IMPORT} --retire", status=2).stderr)
        self.assertEqual([], self.heat.abandoned)
        self.assertEqual(self.heat.ids["disk"], self.physical_id("disk"))

    def test_a_heat_that_is_shut_down_is_asked_once_and_holds_nothing_up(self):
        self.in_heat({"disk": volume()})
        self.heatlite(IMPORT)
        with mock.patch.object(self.heat, "_answer", side_effect=requests.ConnectionError) as asked:
            self.assertIn("cannot tell", self.heatlite("apply s --existing --simulate").stderr)
            self.assertNotIn("cannot tell", self.heatlite("apply s --existing --simulate").stderr)
        self.assertEqual(1, asked.call_count)

    def test_a_heat_that_comes_back_is_watched_again_and_one_that_does_not_is_forgotten(self):
        self.in_heat({"disk": volume()})
        self.heatlite(IMPORT)
        down = mock.patch.object(self.heat, "_answer", side_effect=requests.ConnectionError)

        def said_on(day):
            with mock.patch.object(heat_records, "wall_time", return_value=day * 86400):
                return self.heatlite("apply s --existing --simulate").stderr

        with down:
            self.assertIn("cannot tell", said_on(1))
        self.assertIn("Heat still has its record", said_on(2))
        with down:
            self.assertEqual([True, True, False], ["Heat" in said_on(day) for day in (9, 17, 18)])

    def test_a_stack_that_is_named_by_its_id_is_retired_too(self):
        self.in_heat({"disk": volume()})
        self.heatlite(f"import {self.heat.stacks[''][1]} --simulate --heat-url {URL} --retire")
        self.assertEqual([""], self.heat.abandoned)

    def test_retiring_names_what_heat_has_made_since_the_import(self):
        self.in_heat({"disk": volume()})
        with mock.patch.object(heat_records, "wall_time", return_value=86400):
            self.heatlite(IMPORT)
        self.heat.ids["later"] = "its-id"
        said = self.heatlite(f"{IMPORT} --retire").stderr
        self.assertIn("Heat made later (its-id) after the import", said)
        self.assertNotIn("disk", said)

    def test_a_dry_run_lists_the_objects_and_stores_nothing(self):
        self.in_heat({"disk": volume()})
        self.assertIn(self.heat.ids["disk"], self.heatlite(f"{IMPORT} --dry-run").stdout)
        self.assertEqual([], self.heatlite("list -f json").json)

    def test_generated_secrets_keep_their_values_and_are_masked(self):
        key = {"name": "k", "save_private_key": True}
        resources = {
            "word": {"type": "OS::Heat::RandomString"},
            "key": {"type": "OS::Nova::KeyPair", "properties": key},
        }
        attributes = {"word": "value", "key": "private_key"}
        outputs = {name: {"value": {"get_attr": [name, one]}} for name, one in attributes.items()}
        self.in_heat(resources, outputs=outputs)
        self.assertRefused("word: Heat does not reveal its value")
        self.heat.attributes = {name: {one: f"heats-{name}"} for name, one in attributes.items()}
        self.assertNotIn("heats-", self.heatlite(IMPORT).stdout)
        applied = self.heatlite("apply s -t t.yaml --simulate -f json --show-secrets").json
        self.assertEqual({"word": "heats-word", "key": "heats-key"}, applied["outputs"])

    def with_password(self):
        resources = {"v": value({"get_param": "password"})}
        outputs = {"v": {"value": {"get_attr": ["v", "value"]}}}
        environment = {"parameters": {"password": "hunter22"}}
        self.in_heat(resources, {"v": None}, environment, parameters=PASSWORD, outputs=outputs)
        self.heat.outputs = {"v": "hunter22"}

    def test_a_hidden_parameter_comes_from_the_export(self):
        self.with_password()
        self.assertNotIn("warning", self.heatlite(IMPORT).stderr)
        self.heatlite("plan s -t t.yaml -P password=hunter22 --exit-code --simulate")

    def test_with_no_export_and_no_terminal_a_hidden_parameter_must_be_given(self):
        self.with_password()
        self.heat.exports = False
        self.assertRefused("hidden parameters password")
        self.assertRefused("does not hide other", "-P other=1")
        wrong = self.heatlite(f"{IMPORT} -P password=hunter33 --dry-run")
        self.assertIn("the output 'v' is not what Heat gives", wrong.stderr)
        self.write("secret", "hunter22")
        self.heatlite(f"{IMPORT} --parameter-file password=secret")
        self.assertEqual("hunter22", self.heatlite("output s v").stdout.strip())

    def test_a_terminal_is_asked_twice_for_a_hidden_parameter(self):
        self.with_password()
        self.heat.exports = False
        with mock.patch("getpass.getpass", side_effect=["a", "b", "hunter22", "hunter22"]):
            self.heatlite(IMPORT, terminal=True, status=2)
            self.heatlite(IMPORT, terminal=True)
        self.assertEqual("hunter22", self.heatlite("output s v").stdout.strip())

    def test_a_scaling_group_keeps_its_size_and_loses_its_oldest_member_first(self):
        sizes = {"min_size": 1, "max_size": 5, "resource": {"type": "OS::Heat::None"}}
        step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": -1}
        resources = {
            "g": {"type": "OS::Heat::AutoScalingGroup", "properties": sizes},
            "down": {
                "type": "OS::Heat::ScalingPolicy",
                "properties": {"auto_scaling_group_id": ref("g"), **step},
            },
        }
        self.in_heat(resources, dict.fromkeys(["g", "down", "g.mmm", "g.zzz", "g.aaa"]))
        self.heatlite(IMPORT)
        self.heatlite("plan s -t t.yaml --exit-code --simulate")
        self.heatlite("signal s down --simulate")
        self.assertEqual({"g", "down", "g.zzz", "g.aaa"}, set(self.resources()))

    def test_what_holds_a_policys_url_is_named(self):
        step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
        policy = {"auto_scaling_group_id": "g", **step}
        resources = {
            "up": {"type": "OS::Heat::ScalingPolicy", "properties": policy},
            "caller": server(user_data={"get_attr": ["up", "alarm_url"]}),
            "other": server(),
        }
        self.in_heat(resources)
        said = self.heatlite(IMPORT).stderr
        self.assertRegex(said, r"caller depends on a signal URL .*\(replace\)")
        self.assertNotIn("other depends", said)
        self.heatlite("plan s --existing --exit-code --simulate")

    def test_a_later_server_gets_an_imported_config_without_heat(self):
        text = {"type": "OS::Heat::SoftwareConfig", "properties": {"config": "echo hello"}}
        mime = {
            "type": "OS::Heat::MultipartMime",
            "properties": {"parts": [{"config": ref("text")}]},
        }
        resources = {"text": text, "mime": mime}
        self.in_heat(resources, {name: str(uuid.uuid4()) for name in resources})
        self.heatlite(IMPORT)
        self.heat.stacks = {}
        self.template(resources | {"box": server(user_data=ref("mime"), user_data_format="RAW")})
        self.heatlite("apply s -t t.yaml --simulate")
        (box,) = self.inventory()["servers"].values()
        self.assertIn(b"echo hello", base64.b64decode(box["user_data"]))

    def test_members_that_were_removed_stay_removed(self):
        self.in_heat({"g": group(2, "OS::Heat::None")}, dict.fromkeys(["g", "g.0", "g.2"]))
        self.heat.attributes = {"g": {"removed_rsrc_list": ["1"]}}
        self.heatlite(IMPORT)
        self.heatlite("plan s -t t.yaml --exit-code --simulate")

    def test_a_wait_condition_keeps_its_signals_and_does_not_wait_at_heats_url(self):
        def resources(count):
            transport = {"signal_transport": "TEMP_URL_SIGNAL"}
            waiting = {"handle": ref("handle"), "timeout": 60, "count": count}
            return {
                "handle": {"type": "OS::Heat::WaitConditionHandle", "properties": transport},
                "wait": {"type": "OS::Heat::WaitCondition", "properties": waiting},
            }

        outputs = {"data": {"value": {"get_attr": ["wait", "data"]}}}
        self.in_heat(resources(1), dict.fromkeys(["handle", "wait"]), outputs=outputs)
        self.heat.attributes = {"wait": {"data": '{"1": "up"}'}}
        self.assertEqual('{"1": "up"}', self.heatlite(f"{IMPORT} -f json").json["outputs"]["data"])
        self.template(resources(2))
        self.assertIn("Heat's URL", self.heatlite("apply s -t t.yaml --simulate", status=2).stderr)
        self.heatlite("mark-unhealthy s handle --simulate")
        self.heatlite("apply s -t t.yaml --yes --simulate")

    def test_what_does_not_match_heats_record_is_refused_and_leaves_no_stack(self):
        self.in_heat({"disk": volume()})
        ids = dict(self.heat.ids)
        for states, listed, text in (
            ({"": "UPDATE_IN_PROGRESS"}, ids, "UPDATE_IN_PROGRESS in Heat"),
            ({"disk": "CHECK_FAILED"}, ids, "disk: it is CHECK_FAILED"),
            ({}, {}, "disk: Heat has not built"),
            ({}, ids | {"extra": "1"}, "does not lead to Heat's extra"),
            ({}, {"disk": "0b0e6f1c-6a53-4d5e-9c56-0c1d6a3f8f11"}, "0b0e6f1c"),
        ):
            self.heat.states, self.heat.ids = states, listed
            self.assertRefused(text)
        self.assertIn(ids["disk"], str(self.inventory()))
        unknown = self.heatlite(IMPORT.replace(" s ", " t "), status=2)
        self.assertIn("has no stack 't'", unknown.stderr)

    def test_a_plugin_that_would_write_is_stopped(self):
        def writing(resource):
            resource.cloud.storage.client.volumes.update(resource.physical_id, name="touched")

        self.in_heat({"disk": volume()})
        with mock.patch("heatlite.resources.cinder.volume.CinderVolume.handle_adopt", writing):
            self.assertRefused("nothing may be changed")
        self.assertNotIn("touched", str(self.inventory()))
