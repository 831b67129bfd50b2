"""A client reads the template of a nested stack, edits it and sends it back, as Tacker does."""

import itertools
import json

from tests.integration.api.base import hot, slow
from tests.integration.api.test_projects import PeopleTest
from tests.integration.api.test_restarts import CrashingTest, RestartTest, disk

MEMBER = hot(
    {"disk": disk({"get_param": "size"})},
    parameters={"size": {"type": "number"}, "key": {"type": "string", "default": ""}},
    outputs={"size": {"value": {"get_attr": ["disk", "size"]}}},
)
FILES = {"member.yaml": json.dumps(MEMBER)}
DEFINITION = {"type": "member.yaml", "properties": {"size": {"get_param": "size"}}}
SCALING = {"min_size": 2, "max_size": 3, "resource": DEFINITION}


def typed(name, **properties):
    return {"type": f"OS::Heat::{name}", "properties": properties}


class NestedCase(RestartTest):
    def build(self, resource, *read):
        """Returns the URL of the nested stack of `resource`. The root's outputs `read` its attributes."""
        outputs = {str(n): {"value": {"get_attr": ["g", *path]}} for n, path in enumerate(read)}
        parameters = {
            "size": {"type": "number", "default": 1},
            "key": {"type": "string", "default": "very-secret", "hidden": True},
        }
        template = hot({"g": resource}, parameters=parameters, outputs=outputs)
        self.url = self.demo.create(template, files=FILES)
        return self.demo.resources(self.url)["g"]["links"][-1]["href"]

    def edited(self, group, size):
        """The group's template, with a new size for its first member."""
        template = self.demo.get(f"{group}/template")
        next(iter(template["resources"].values()))["properties"]["size"] = size
        return template


class GroupOutputsTest(NestedCase):
    def test_a_resource_group_has_refs_map_and_what_its_parent_reads(self):
        read = ["refs"], ["size"], ["attributes", "size"], ["resource.1.size"], ["resource.0"]
        group = self.build(typed("ResourceGroup", count=2, resource_def=DEFINITION), *read)
        refs = self.demo.outputs(self.url)["0"]
        expected = {
            "refs_map": {"0": refs[0], "1": refs[1]},
            "refs": refs,
            "size": ["1", "1"],
            "attributes, size": {"0": "1", "1": "1"},
            "resource.1.size": "1",
        }
        self.assertEqual(expected, self.demo.outputs(group))
        shown = self.demo.get(f"{group}/outputs/refs_map")["output"]
        self.assertEqual(expected["refs_map"], shown["output_value"])

    def test_a_scaling_group_gives_each_attribute_by_member(self):
        read = ["refs_map"], ["outputs_list", "size"], ["resource.0.size"], ["current_size"]
        group = self.build(typed("AutoScalingGroup", **SCALING), *read)
        refs = self.demo.outputs(self.url)["0"]
        expected = {"refs_map": refs, "outputs, size": dict.fromkeys(refs, "1")}
        self.assertEqual(expected, self.demo.outputs(group))


class UpdateTest(NestedCase, PeopleTest):
    def test_one_member_changes_and_the_root_keeps_its_status(self):
        group = self.build(typed("ResourceGroup", count=2, resource_def=DEFINITION), ["size"])
        template = self.edited(group, 5)
        self.demo.update(group, "PATCH", template=template)
        self.assertEqual([[1, 5], "CREATE_COMPLETE"], [self.sizes(), self.demo.status(self.url)])
        self.assertEqual(template, self.demo.get(f"{group}/template"))
        self.assertEqual(["5", "1"], self.demo.outputs(self.url)["0"])
        self.assertEqual(["0", "1"], list(self.demo.outputs(group)["refs_map"]))

    def test_the_next_update_of_the_parent_undoes_it(self):
        kid = self.build(DEFINITION)
        self.demo.update(kid, template=hot({"other": disk(7)}))
        self.assertEqual([7], self.sizes())
        self.demo.update(self.url, "PATCH")
        self.assertEqual([[1], MEMBER], [self.sizes(), self.demo.get(f"{kid}/template")])

    def test_a_scaling_group_keeps_an_edit_until_its_definition_changes(self):
        group = self.build(typed("AutoScalingGroup", **SCALING))
        self.demo.update(group, "PATCH", template=self.edited(group, 5))
        self.demo.update(self.url, "PATCH")
        self.assertEqual([1, 5], self.sizes())
        self.demo.update(self.url, "PATCH", parameters={"size": 6})
        self.assertEqual([6, 6], self.sizes())

    def test_an_edit_that_stays_keeps_its_files_its_environment_and_its_deletion_policy(self):
        group = self.build(typed("AutoScalingGroup", **SCALING), ["outputs_list", "size"])
        template = self.edited(group, 5)
        first = next(iter(template["resources"].values()))
        first |= {"type": "My::Disk", "deletion_policy": "Retain"}
        self.demo.update(
            group,
            "PATCH",
            template=template,
            files={"new.yaml": json.dumps(MEMBER)},
            environment={"resource_registry": {"My::Disk": "new.yaml"}},
        )
        for url in (self.url, self.url, group, self.url):
            self.demo.update(url, "PATCH")
            self.assertEqual([[1, 5], ["5", "1"]], [self.sizes(), self.demo.outputs(self.url)["0"]])
        self.demo.delete(self.url)
        self.assertEqual([5], self.sizes())

    def test_it_cannot_take_along_a_resource_of_its_parent(self):
        subnet = {"network": {"get_attr": ["g", "resource.net"]}, "cidr": "10.0.0.0/24"}
        resources = {
            "g": {"type": "net.yaml"},
            "subnet": {"type": "OS::Neutron::Subnet", "properties": subnet},
        }
        files = {"net.yaml": json.dumps(hot({"net": {"type": "OS::Neutron::Net"}}))}
        url = self.demo.create(hot(resources), files=files)
        kid, before = self.demo.resources(url)["g"]["links"][-1]["href"], self.leaks()
        refused = self.demo.request("PUT", kid, {"template": hot()}, 400)
        self.assertIn("subnet cannot exist without g.net", refused.text)
        self.service.engine(self.demo.project, None).protect("test", "subnet")
        self.assertIn("protected: subnet", self.demo.request("DELETE", kid, expect=400).text)
        self.assertEqual(before, self.leaks())

    def test_no_snapshot_is_taken_whose_restore_would_delete_what_it_saved(self):
        kid = self.build(DEFINITION)
        self.demo.update(kid, template=hot({"other": disk(7)}))
        refused = self.demo.request("POST", f"{self.url}/snapshots", {}, 400)
        self.assertIn("direct update", refused.text)
        self.demo.update(self.url, "PATCH")
        self.demo.request("POST", f"{self.url}/snapshots", {}, 200)
        self.demo.wait(self.url, "SNAPSHOT_COMPLETE")

    def assert_adopts_and_deletes(self):
        objects = self.leaks()
        data = self.demo.request("DELETE", f"{self.url}/abandon", expect=200).text
        self.url = self.demo.create(None, ends="ADOPT_COMPLETE", adopt_stack_data=data)
        self.assertEqual(objects, self.leaks())
        self.demo.delete(self.url)
        self.assertEqual({}, self.leaks())

    def test_no_stack_is_abandoned_whose_data_would_not_adopt(self):
        kid = self.build(DEFINITION)
        for resources in ({}, {"disk": slow()}, {"disk": disk(), "other": disk(7)}):
            self.demo.update(kid, template=hot(resources))
            refused = self.demo.request("DELETE", f"{self.url}/abandon", expect=400)
            self.assertIn("direct update", refused.text)
        self.demo.update(self.url, "PATCH")
        self.assert_adopts_and_deletes()

    def test_a_group_whose_members_were_edited_or_added_is_abandoned_and_adopted(self):
        group = self.build(typed("AutoScalingGroup", **SCALING))
        template = self.edited(group, 5)
        template["resources"]["extra"] = DEFINITION | {"properties": {"size": 3}}
        self.demo.update(group, "PATCH", template=template)
        self.assert_adopts_and_deletes()

    def test_event_sinks_are_refused(self):
        sinks = {"event_sinks": [{"type": "zaqar-queue", "target": "events"}]}
        refused = self.demo.request("PATCH", self.build(DEFINITION), {"environment": sinks}, 400)
        self.assertIn("event_sinks belong", refused.text)

    def test_a_patch_keeps_the_values_from_the_parent_and_takes_files_and_an_environment(self):
        kid = self.build(DEFINITION)
        stack = self.demo.update(kid, "PATCH", parameters={"key": "k"})
        self.assertEqual(("1", "k"), (stack["parameters"]["size"], stack["parameters"]["key"]))
        template = MEMBER | {"resources": MEMBER["resources"] | {"more": {"type": "My::Disk"}}}
        self.demo.update(
            kid,
            "PATCH",
            template=template,
            files={"more.yaml": json.dumps(hot({"disk": disk(9)}))},
            environment={"resource_registry": {"My::Disk": "more.yaml"}},
        )
        self.demo.update(kid, "PATCH", parameters={"size": 2})
        self.assertEqual([2, 9], self.sizes())
        self.assertEqual({"member.yaml", "more.yaml"}, self.demo.get(f"{kid}/files").keys())
        self.demo.delete(self.url)
        self.assertEqual({}, self.leaks())

    def test_a_secret_is_masked_in_a_groups_template_and_survives_the_round_trip(self):
        member = DEFINITION | {"properties": {"size": 1, "key": {"get_param": "key"}}}
        group = self.build(typed("ResourceGroup", resource_def=member))
        template = self.edited(group, 2)
        reader = self.colleague("reader", "reader")
        for _ in range(2):
            for client in (reader, self.demo):
                self.assertNotIn("very-secret", str(client.get(f"{group}/template")))
            self.demo.update(group, "PATCH", template=template)
            member = self.service.engine(self.demo.project, None).views.resources("test")["g.0"]
            self.assertEqual("very-secret", member.properties["key"])
        template["resources"]["copy"] = template["resources"]["0"]
        refused = self.demo.request("PATCH", group, {"template": template}, 400)
        self.assertIn("give the value itself", refused.text)

    def test_what_is_faulty_protected_or_busy_is_refused_and_changes_nothing(self):
        kid = self.build(DEFINITION)
        self.demo.request("PUT", kid, {}, 400)
        self.demo.request("PUT", kid, {"template": hot({"a": {"type": "No::Such"}})}, 400)
        self.service.engine(self.demo.project, None).protect("test", "g.disk")
        self.assertIn("protected", self.demo.request("PUT", kid, {"template": hot()}, 400).text)
        self.assertEqual([[1], "CREATE_COMPLETE"], [self.sizes(), self.demo.status(kid)])
        self.assertEqual(MEMBER, self.demo.get(f"{kid}/template"))
        self.demo.request("PUT", self.url, {"template": self.with_slow(), "files": FILES}, 202)
        self.demo.request("PATCH", kid, {"parameters": {"size": 2}}, 409)

    def with_slow(self):
        template = self.demo.get(f"{self.url}/template")
        return template | {"resources": template["resources"] | {"slow": slow(99)}}

    def test_a_failure_is_the_nested_stacks_and_an_update_of_the_root_supersedes(self):
        kid = self.build(DEFINITION)
        self.demo.update(kid, ends="UPDATE_FAILED", template=hot({"bad": slow(fail=True)}))
        self.assertEqual([[1], "CREATE_COMPLETE"], [self.sizes(), self.demo.status(self.url)])
        self.demo.request("PUT", kid, {"template": hot({"slow": slow(999)})}, 202)
        self.demo.update(self.url, "PATCH")
        self.assertEqual(["disk"], list(self.demo.resources(kid)))


class RollingTest(NestedCase):
    def test_the_extra_members_stay_and_the_oldest_go_unless_they_are_protected(self):
        rolling = {"min_in_service": 3, "max_batch_size": 2}
        self.build(
            typed("AutoScalingGroup", **SCALING | {"min_size": 3}, rolling_updates=rolling),
            ["refs_map"],
        )
        oldest = list(self.demo.outputs(self.url)["0"])
        self.service.engine(self.demo.project, None).protect("test", f"g.{oldest[0]}")
        self.demo.update(self.url, "PATCH", parameters={"size": 2})
        names = self.demo.outputs(self.url)["0"].keys()
        self.assertEqual([{oldest[0]}, [2, 2, 2]], [names & set(oldest), self.sizes()])
        self.demo.update(self.url, "PATCH")
        self.assertEqual(names, self.demo.outputs(self.url)["0"].keys())


class CrashTest(NestedCase, CrashingTest):
    def stacks(self):
        found = self.demo.get("/stacks?show_nested=true")["stacks"]
        return {one["id"]: one for one in found if one["parent"]}

    def sweep(self, body, ends, sizes):
        for step in itertools.count():
            kid = self.build(DEFINITION)
            has_crashed = self.crashing(step, "PUT", kid, body, [ends], sizes)
            self.assertEqual("CREATE_COMPLETE", self.demo.status(self.url))
            self.demo.delete(self.url)
            if not has_crashed:
                break
        self.assertGreater(step, 5)

    def test_sweep_at_any_step_of_an_update(self):
        self.sweep({"template": hot({"new": disk(3)})}, "UPDATE_COMPLETE", [3])

    def test_sweep_at_any_step_of_a_rollback(self):
        resources = {"new": disk(3), "bad": slow(fail=True) | {"depends_on": "new"}}
        self.sweep(
            {"template": hot(resources), "disable_rollback": False}, "ROLLBACK_COMPLETE", [1]
        )

    def test_a_preview_names_the_members_that_go_and_those_that_come(self):
        rolling = {"min_in_service": 3, "max_batch_size": 2}
        group = typed("AutoScalingGroup", **SCALING | {"min_size": 3}, rolling_updates=rolling)
        self.build(group, ["refs_map"])
        for size, count in ((1, 0), (2, 2)):
            before, body = self.demo.outputs(self.url)["0"].keys(), {"parameters": {"size": size}}
            reply = self.demo.request("PATCH", f"{self.url}/preview?show_nested=true", body, 200)
            shown = {
                verdict: {x["resource_name"] for x in some if x.get("parent_resource") == "g"}
                for verdict, some in reply.json["resource_changes"].items()
            }
            self.demo.update(self.url, "PATCH", **body)
            after = self.demo.outputs(self.url)["0"].keys()
            self.assertEqual(count, len(before - after))
            self.assertEqual(
                [before - after, after - before, before & after],
                [shown["deleted"], shown["added"], shown["updated"]],
            )
