"""Where the API does what Heat's clients expect, though the command line does otherwise."""

import json

from heatlite.engine import Tree
from heatlite.scheduler import green
from tests.integration.api.base import ServiceTest, hot, slow
from tests.integration.api.test_reasons import group, inner

PART = {"part": {"type": "inner.yaml"}}
TEXT = {"type": "string"}
RANDOM = {"type": "OS::Heat::RandomString"}


def registry(**entries):
    return {"resource_registry": entries}


class HeatTest(ServiceTest):
    def refusal(self, template, path="/stacks", method="POST", **body):
        body = {"stack_name": "refused", "template": template, **body}
        return self.demo.request(method, path, body, 400).json["error"]

    def events(self, url, name):
        found = self.demo.get(f"{url}/resources/{name}/events?sort_dir=asc")["events"]
        return [(one["resource_status"], one["resource_status_reason"]) for one in found]

    def states(self, url):
        found = self.demo.resources(url, "nested_depth=2")
        return {name: one["resource_status"] for name, one in found.items()}

    def nested_url(self, url, name):
        return self.demo.resources(url)[name]["links"][2]["href"]


class ReadingTest(HeatTest):
    def test_attributes_are_the_clouds_record_and_those_asked_for(self):
        resources = {"rules": {"type": "OS::Neutron::SecurityGroup"}, "plain": slow(value="v")}
        server = {"image": "cirros", "flavor": "m1.tiny"}
        resources["vm"] = {"type": "OS::Nova::Server", "properties": server}
        url = self.demo.create(hot(resources))
        found = self.demo.resources(url, "with_detail=true")
        self.assertEqual(found["rules"]["physical_resource_id"], found["rules"]["attributes"]["id"])
        self.assertEqual({"output": "v"}, found["plain"]["attributes"])
        self.assertNotIn("networks", found["vm"]["attributes"])
        shown = self.demo.get(f"{url}/resources/vm?with_attr=networks")["resource"]["attributes"]
        self.assertEqual("ACTIVE", shown["status"])
        self.assertIsInstance(shown["networks"], dict)

    def test_a_deleted_stack_keeps_its_parameters_but_no_secret(self):
        declared = {"size": TEXT, "key": TEXT | {"hidden": True}}
        given = {"size": "large", "key": "opensesame"}
        url = self.demo.create(hot(parameters=declared), parameters=given)
        self.demo.delete(url)
        shown = self.demo.get(url)["stack"]["parameters"]
        self.assertEqual(("large", "******"), (shown["size"], shown["key"]))
        stored, _ = self.service.store.search.by_id(url.rpartition("/")[2])
        self.assertNotIn("opensesame", stored.parameters.values())

    def test_a_nested_stack_has_its_roots_timeout(self):
        url = self.demo.create(hot(PART), files=inner(), timeout_mins=7)
        self.assertEqual(7, self.demo.get(self.nested_url(url, "part"))["stack"]["timeout_mins"])

    def test_an_unknown_marker_is_ignored(self):
        url = self.demo.create(hot({"one": slow()}))
        self.assertEqual(self.demo.get(f"{url}/events"), self.demo.get(f"{url}/events?marker=x"))
        self.assertEqual(self.demo.get("/stacks"), self.demo.get("/stacks?marker=x"))

    def test_types_for_administrators_are_hidden_from_members(self):
        listed = self.demo.get("/resource_types")["resource_types"]
        self.assertNotIn("OS::Neutron::QoSPolicy", listed)
        flavor = {"type": "OS::Nova::Flavor", "properties": {"ram": 1, "vcpus": 1}}
        body = {"stack_name": "test", "template": hot({"flavor": flavor})}
        self.demo.request("POST", "/stacks", body, 403)


class PreviewTest(HeatTest):
    def test_outputs_that_need_no_resource_have_values(self):
        outputs = {
            "size": {"value": {"get_param": "size"}},
            "key": {"value": {"get_param": "key"}},
            "later": {"value": {"get_attr": ["random", "value"]}},
        }
        declared = {"size": TEXT, "key": TEXT | {"hidden": True}}
        body = {"template": hot({"random": RANDOM}, parameters=declared, outputs=outputs)}
        body |= {"stack_name": "test", "parameters": {"size": "large", "key": "opensesame"}}
        shown = self.demo.request("POST", "/stacks/preview", body, 200).json["stack"]["outputs"]
        values = {one["output_key"]: one["output_value"] for one in shown}
        self.assertEqual({"size": "large", "key": "******", "later": None}, values)
        self.assertFalse([one for one in shown if "output_error" in one])

    def test_nested_stacks_count_as_updated_and_each_resource_names_its_parent(self):
        url = self.demo.create(hot(PART), files=inner(kept=slow(), gone=slow()))

        def preview(**resources):
            body = {"template": hot(PART), "files": inner(**resources)}
            reply = self.demo.request("PUT", f"{url}/preview?show_nested=true", body, 200)
            changes = reply.json["resource_changes"].items()
            return {
                one["resource_name"]: (verdict, one.get("parent_resource"))
                for verdict, found in changes
                for one in found
            }

        same = {"part": ("updated", None), "kept": ("unchanged", "part")}
        self.assertEqual(same | {"gone": ("unchanged", "part")}, preview(kept=slow(), gone=slow()))
        self.assertEqual(same | {"gone": ("deleted", "part")}, preview(kept=slow()))


class RefusalTest(HeatTest):
    def test_validate_does_without_the_template_of_a_groups_members(self):
        self.demo.request("POST", "/validate", {"template": hot({"web": group(1)})}, 200)
        self.assertIn("was not found", self.refusal(hot({"web": group(1)}))["message"])
        self.assertIn("was not found", self.refusal(hot(PART), "/validate")["message"])

    def test_a_bad_value_in_a_member_has_its_path(self):
        files = inner(random=RANDOM | {"properties": {"length": "long"}})
        self.assertIn(
            "resources.web<nested_stack>.resources.0<inner.yaml>.resources.random: : "
            "Value 'long' is not an integer",
            self.refusal(hot({"web": group(2)}), files=files)["message"],
        )

    def test_a_bad_value_that_is_secret_is_not_quoted(self):
        random = RANDOM | {"properties": {"length": {"get_param": "key"}}}
        template = hot({"random": random}, parameters={"key": TEXT | {"hidden": True}})
        message = self.refusal(template, parameters={"key": "opensesame"})["message"]
        self.assertIn("is not an integer", message)
        self.assertNotIn("opensesame", message)

    def test_a_type_whose_service_the_cloud_lacks(self):
        share = {"type": "OS::Manila::Share", "properties": {"share_protocol": "NFS", "size": 1}}
        self.simulator.knobs.absent.add("shared-file-system")
        self.demo = self.client("demo")
        error = self.refusal(hot({"share": share}))
        self.assertEqual("ResourceTypeUnavailable", error["type"])
        self.assertIn("OS::Manila::Share", error["message"])
        self.assertNotIn("OS::Manila::Share", self.demo.get("/resource_types")["resource_types"])

    def test_an_immutable_parameter(self):
        template = hot(parameters={"size": TEXT | {"immutable": True}})
        url = self.demo.create(template, parameters={"size": "1"})
        error = self.refusal(template, url, "PUT", parameters={"size": "2"})
        self.assertEqual("ImmutableParameterModified", error["type"])
        self.assertIn("are immutable and may not be updated: size", error["message"])

    def test_a_resources_own_template_must_fit_that_of_its_type(self):
        facade = {"parameters": {"size": TEXT}, "outputs": {"address": {"value": 1}}}
        body = {
            "template": hot({"db": {"type": "My::Db"}}),
            "environment": registry(
                **{"My::Db": "facade.yaml"}, resources={"db": {"My::Db": "own.yaml"}}
            ),
        }

        def files(**sections):
            fitting = facade | {"parameters": {"size": TEXT | {"default": "1"}}}
            own = hot(**fitting | sections)
            return {"facade.yaml": json.dumps(hot(**facade)), "own.yaml": json.dumps(own)}

        for message, sections in {
            "Required property size for facade My::Db missing in provider": {"parameters": {}},
            "Attribute address for facade My::Db missing in provider": {"outputs": {}},
            "Property size type mismatch between facade My::Db and provider": {
                "parameters": {"size": {"type": "number", "default": 1}}
            },
        }.items():
            self.assertEqual(message, self.refusal(**body, files=files(**sections))["message"])
        self.demo.create(**body, files=files())


class ChangingTest(HeatTest):
    def test_a_patch_ignores_parameters_that_the_template_lacks(self):
        url = self.demo.create(hot(parameters={"size": TEXT}), parameters={"size": "1"})
        body = {"parameters": {"size": "2", "other": "x"}, "environment": {"parameters": {"a": 1}}}
        shown = self.demo.update(url, "PATCH", **body)["parameters"]
        self.assertEqual(["size"], [name for name in shown if not name.startswith("OS::")])
        self.assertEqual("2", shown["size"])

    def test_a_users_entry_beats_the_operators_wildcard(self):
        (self.folder / "environment.d").mkdir()
        shared = registry(**{"My::*": "OS::Heat::*"})
        (self.folder / "environment.d/site.yaml").write_text(json.dumps(shared))
        self.restart()
        template = hot({"one": {"type": "My::Value"}})
        self.assertIn("'value' is required", self.refusal(template)["message"])
        url = self.demo.create(template, environment=registry(**{"My::Value": "OS::Heat::None"}))
        self.demo.update(url, "PATCH")

    def test_a_stack_from_before_that_rank_keeps_its_resources(self):
        (self.folder / "environment.d").mkdir()
        shared = registry(**{"My::*": "OS::Heat::*"})
        (self.folder / "environment.d/site.yaml").write_text(json.dumps(shared))
        self.restart()
        url = self.demo.create(hot({"one": {"type": "My::RandomString"}}))
        before = self.demo.resources(url)["one"]
        store = self.service.store.within(self.demo.project)
        [root] = store.roots("test")
        root.ranks_environments = False
        (tree := Tree(root)).save(root)
        store.write(root, tree.changes)
        ignored = registry(**{"My::RandomString": "OS::Heat::None"})
        for _ in range(2):
            self.demo.update(url, "PATCH", environment=ignored)
            self.assertEqual(before, self.demo.resources(url)["one"])

    def test_a_restricted_update_is_accepted_and_fails_before_anything_changes(self):
        url = self.demo.create(hot({"held": slow(), "free": slow()}))
        changed = hot(
            {"free": slow(value="new"), "held": slow(value="new") | {"depends_on": "free"}}
        )
        environment = registry(resources={"held": {"restricted_actions": "update"}})
        stack = self.demo.update(
            url, ends="UPDATE_FAILED", template=changed, environment=environment
        )
        reason = "update is restricted for resource."
        self.assertEqual(
            f"Resource UPDATE failed: ResourceActionRestricted: resources.held: {reason}",
            stack["stack_status_reason"],
        )
        self.assertEqual({"CREATE_COMPLETE"}, set(self.states(url).values()))
        self.assertEqual(1, [text for _, text in self.events(url, "held")].count(reason))
        self.demo.update(url, template=changed)

    def test_a_scaling_groups_members_have_their_deletion_policy(self):
        disk = {
            "type": "OS::Cinder::Volume",
            "properties": {"size": 1},
            "deletion_policy": "Retain",
        }
        sizes = {"min_size": 1, "max_size": 1, "resource": disk}
        url = self.demo.create(
            hot({"g": {"type": "OS::Heat::AutoScalingGroup", "properties": sizes}})
        )
        self.demo.delete(url)
        self.assertEqual(["volumes"], list(self.leaks()))

    def test_a_types_former_name_can_give_way_to_its_present_one(self):
        def template(type_name):
            properties = {"servers": {"0": "x"}, "signal_transport": "NO_SIGNAL"}
            return hot({"all": {"type": f"OS::Heat::{type_name}", "properties": properties}})

        url = self.demo.create(template("SoftwareDeployments"))
        before = self.demo.resources(url)["all"]["physical_resource_id"]
        self.demo.update(url, template=template("SoftwareDeploymentGroup"))
        self.assertEqual(before, self.demo.resources(url)["all"]["physical_resource_id"])

    def test_a_check_fails_what_was_not_built_and_an_update_still_builds_it(self):
        resources = {
            "good": slow(),
            "bad": slow(2, fail=True),
            "late": slow() | {"depends_on": "bad"},
        }
        url = self.demo.create(hot(resources), ends="CREATE_FAILED")
        self.demo.request("POST", f"{url}/actions", {"check": None}, 200)
        self.demo.wait(url, "CHECK_FAILED")
        expected = {"good": "CHECK_COMPLETE", "bad": "CHECK_FAILED", "late": "INIT_COMPLETE"}
        self.assertEqual(expected, self.states(url))
        for name in ("bad", "late"):
            self.demo.request("PATCH", f"{url}/resources/{name}", {"mark_unhealthy": True}, 200)
        self.demo.update(url, template=hot(resources | {"bad": slow()}))

    def test_deleting_a_snapshot_leaves_the_stacks_status(self):
        volume = {"type": "OS::Cinder::Volume", "properties": {"size": 1}}
        url = self.demo.create(hot({"disk": volume}))
        snapshot = self.demo.request("POST", f"{url}/snapshots", {}, 200).json["id"]
        self.demo.wait(url, "SNAPSHOT_COMPLETE")
        self.demo.update(url, "PATCH")
        self.demo.request("DELETE", f"{url}/snapshots/{snapshot}", expect=204)
        self.assertEqual("UPDATE_COMPLETE", self.demo.status(url))
        green.pause(60)
        self.assertEqual([], self.demo.get(f"{url}/snapshots")["snapshots"])
        self.assertEqual("UPDATE_COMPLETE", self.demo.status(url))
        self.assertEqual(["volumes"], list(self.leaks()))


class AdoptionTest(HeatTest):
    def abandoned(self):
        url = self.demo.create(hot(PART), files=inner(one=slow()))
        exported = self.demo.get(f"{url}/export")
        data = self.demo.request("DELETE", f"{url}/abandon", expect=200).json
        self.assertEqual(exported["resources"], data["resources"])
        return data

    def test_a_nested_stack_can_be_adopted_alone(self):
        data = self.abandoned()["resources"]["part"]
        self.assertEqual(hot({"one": slow()}), data["template"])
        url = self.demo.create(None, ends="ADOPT_COMPLETE", adopt_stack_data=json.dumps(data))
        one = self.demo.resources(url)["one"]
        self.assertEqual(data["resources"]["one"]["resource_id"], one["physical_resource_id"])
        self.assertEqual("ADOPT_COMPLETE", one["resource_status"])

    def test_an_earlier_releases_data_keeps_its_types_and_its_servers_tags(self):
        (self.folder / "environment.d").mkdir()
        shared = registry(**{"My::*": "OS::Heat::*"})
        (self.folder / "environment.d/site.yaml").write_text(json.dumps(shared))
        self.restart()
        launch = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
        sizes = {"Size": 1, "AvailabilityZones": []}
        sizes["LaunchConfigurationName"] = {"get_resource": "launch"}
        resources = {
            "word": {"type": "My::RandomString"},
            "launch": {"type": "AWS::AutoScaling::LaunchConfiguration", "properties": launch},
            "fleet": {"type": "OS::Heat::InstanceGroup", "properties": sizes},
        }
        outputs = {"word": {"value": {"get_attr": ["word", "value"]}}}
        url = self.demo.create(hot(resources, outputs=outputs))
        word = self.demo.outputs(url)
        data = self.demo.request("DELETE", f"{url}/abandon", expect=200).json
        data["environment"] = registry(**{"My::RandomString": "OS::Heat::None"})
        for entry in data["resources"].values():
            del entry["heatlite"]["ranked"]
        del data["resources"]["fleet"]["heatlite"]["data"]["tagged"]
        url = self.demo.create(None, ends="ADOPT_COMPLETE", adopt_stack_data=json.dumps(data))
        self.demo.update(url, "PATCH")
        self.assertEqual(word, self.demo.outputs(url))
        members = self.demo.get(f"{self.nested_url(url, 'fleet')}/template")["resources"]
        self.assertNotIn("Tags", members["0"]["properties"])

    def test_a_resource_that_the_data_lacks_fails_and_only_an_update_builds_it(self):
        data = self.abandoned()
        data["resources"]["part"]["resources"].clear()
        url = self.demo.create(None, ends="ADOPT_FAILED", adopt_stack_data=json.dumps(data))
        self.assertEqual({"part": "ADOPT_FAILED", "one": "ADOPT_FAILED"}, self.states(url))
        self.demo.update(url, "PATCH")
        self.assertEqual("CREATE_COMPLETE", self.states(url)["one"])


class SignalTest(HeatTest):
    def scaling_stack(self):
        sizes = {"min_size": 1, "max_size": 3, "resource": RANDOM}
        policy = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
        policy["auto_scaling_group_id"] = {"get_resource": "web"}
        resources = {
            "web": {"type": "OS::Heat::AutoScalingGroup", "properties": sizes},
            "up": {"type": "OS::Heat::ScalingPolicy", "properties": policy},
        }
        return self.demo.create(hot(resources))

    def test_a_signal_has_an_event_of_its_own(self):
        url = self.scaling_stack()
        self.demo.request("POST", f"{url}/resources/up/signal", expect=200)
        green.pause(5)
        self.assertEqual(("SIGNAL_COMPLETE", "received a signal"), self.events(url, "up")[-1])
        self.assertEqual("CREATE_COMPLETE", self.states(url)["up"])

    def test_a_suspended_stack_refuses_to_scale(self):
        url = self.scaling_stack()
        self.demo.request("POST", f"{url}/actions", {"suspend": None}, 200)
        self.demo.wait(url, "SUSPEND_COMPLETE")
        error = self.demo.request("POST", f"{url}/resources/up/signal", expect=400).json["error"]
        self.assertEqual("Signal resource during SUSPEND is not supported.", error["message"])
        event = ("SUSPEND_COMPLETE", "Cannot signal resource during SUSPEND")
        self.assertEqual(event, self.events(url, "up")[-1])

    def test_an_answer_that_no_deployment_waits_for_is_ignored(self):
        deployment = {"type": "OS::Heat::SoftwareDeployment", "properties": {"server": "x"}}
        outputs = {"said": {"value": {"get_attr": ["run", "deploy_stdout"]}}}
        url = self.demo.begin(hot({"run": deployment}, outputs=outputs))
        for said in ("first", "late"):
            green.pause(5)
            self.demo.request("POST", f"{url}/resources/run/signal", {"deploy_stdout": said}, 200)
        self.demo.wait(url, "CREATE_COMPLETE")
        self.assertEqual({"said": "first"}, self.demo.outputs(url))
