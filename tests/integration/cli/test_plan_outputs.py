"""Outputs in a plan, and after an operation that failed."""

from pathlib import Path

import mock

from heatlite.plugin import InvalidValue
from heatlite.resources.values import test_resource
from tests.integration.cli.base import fake, volume
from tests.integration.cli.plan_base import PlanTest, attr, group, hidden, outputs, param, typed
from tests.unit.engine.base import ref, server

EXAMPLES = Path(__file__).parents[3] / "examples"


class PlannedOutputsTest(PlanTest):
    def test_a_change_of_outputs_alone_is_a_change(self):
        self.build({"a": fake()}, outputs=outputs(kept=1, edited="old", gone=2))
        plan = self.plan({"a": fake()}, outputs=outputs(kept=1, edited="new", added=ref("a")))
        self.assertEqual(
            {
                "edited": ("update", "old", "new"),
                "gone": ("delete", 2, None),
                "added": ("create", None, self.physical_id("a")),
            },
            {o["name"]: (o["action"], o["before"], o["after"]) for o in plan["outputs"]},
        )
        self.assertIn('~ edited: "old" -> "new"', self.text)
        self.heatlite("plan s -t t.yaml --exit-code", status=3)
        self.heatlite("apply s -t t.yaml")
        self.assertSettled()

    def test_a_saved_plan_with_only_output_changes_is_carried_out(self):
        self.build({"a": fake()}, outputs=outputs(o="old"))
        self.template({"a": fake()}, outputs=outputs(o="new"))
        self.heatlite("plan s -t t.yaml --out p.json --exit-code", status=3)
        self.heatlite("apply s --plan p.json")
        self.assertEqual("new", self.output("o"))

    def test_a_nested_stacks_output_reaches_the_plan(self):
        self.template({}, "n.yaml", outputs=outputs(o="old"))
        self.build({"n": typed("n.yaml")}, outputs=outputs(o=attr("n", "o")))
        self.template({}, "n.yaml", outputs=outputs(o="new"))
        [change] = self.plan({"n": typed("n.yaml")}, outputs=outputs(o=attr("n", "o")))["outputs"]
        self.assertEqual(("old", "new"), (change["before"], change["after"]))

    def test_an_output_of_a_replaced_resource_is_unknown(self):
        shown = outputs(o={"id": ref("a"), "fixed": 1})
        self.build({"a": fake(update_replace_value="1")}, outputs=shown)
        [change] = self.plan({"a": fake(update_replace_value="2")}, outputs=shown)["outputs"]
        self.assertEqual(
            ({"id": None, "fixed": 1}, ["o.id"]), (change["after"], change["after_unknown"])
        )

    def test_the_examples_are_settled_once_applied(self):
        for name in ("cluster.yaml", "cloudformation.yaml"):
            self.heatlite(f"apply s -t {EXAMPLES / name} --simulate")
            self.assertSettled(f"-t {EXAMPLES / name}")
            self.assertSettled("--existing")
            self.heatlite("delete s --simulate --yes")

    def test_outputs_of_every_sort_stay_unchanged_beside_an_unrelated_change(self):
        self.template({"r": typed("Heat::RandomString")}, "n.yaml", outputs=outputs(o=ref("r")))
        resources = {
            "box": server(),
            "disk": volume(),
            "key": typed("Nova::KeyPair", name="k", save_private_key=True),
            "g": group(typed("n.yaml")),
            "handle": typed("Heat::WaitConditionHandle"),
            "scaled": typed("Heat::AutoScalingGroup", min_size=1, max_size=2, resource=fake()),
            "none": typed("Heat::None"),
        }
        shown = outputs(
            whole=attr("box", "show"),
            everything=attr("disk"),
            addresses=attr("box", "addresses"),
            console=attr("box", "console_urls", "novnc"),
            key=attr("key", "private_key"),
            refs=attr("g", "refs"),
            inner=attr("g", "o"),
            curl=attr("handle", "curl_cli"),
            size=attr("scaled", "current_size"),
            null=attr("none", "x"),
            numbered={1: "a", 2: 1.0},
            stack=param("OS::stack_id"),
            failing={"str_split": [",", attr("box", "first_address"), 5]},
        ) | {"off": {"value": 1, "condition": False}}
        self.build(resources, outputs=shown)
        self.assertSettled()
        self.clock.advance(3600)
        self.assertSettled()
        self.assertEqual([], self.plan(resources | {"a": fake()}, outputs=shown)["outputs"])

    def test_a_stack_is_settled_after_it_has_scaled(self):
        resources = {
            "g": typed("Heat::AutoScalingGroup", min_size=1, max_size=3, resource=volume()),
            "up": typed(
                "Heat::ScalingPolicy",
                auto_scaling_group_id=ref("g"),
                adjustment_type="change_in_capacity",
                scaling_adjustment=1,
            ),
        }
        self.build(
            resources, outputs=outputs(size=attr("g", "current_size"), ids=attr("g", "refs"))
        )
        self.heatlite("signal s up --simulate")
        self.assertEqual(2, self.output("size"))
        self.assertSettled()

    def test_a_stack_is_settled_after_it_was_suspended_and_resumed(self):
        self.build({"box": server()}, outputs=outputs(o=attr("box", "show")))
        for command in ("suspend", "resume", "check", "show"):
            self.heatlite(f"{command} s --simulate")
        self.assertSettled()

    def test_an_output_that_will_fail_is_not_promised(self):
        self.build({"a": fake()}, outputs=outputs(o="fine"))
        broken = outputs(o={"str_split": [",", attr("a", "output"), 5]})
        plan = self.plan({"a": fake()}, outputs=broken)
        self.assertEqual((["o"], 1), ([o["name"] for o in plan["outputs"]], len(plan["warnings"])))

    def test_an_output_that_stops_being_secret_is_a_change(self):
        shown = outputs(o=param("word"))
        self.build({}, "-P word=open-sesame", parameters={"word": hidden()}, outputs=shown)
        self.plan({}, "-P word=plain", parameters={"word": {"type": "string"}}, outputs=shown)
        self.assertIn("1 output to change", self.text)
        self.assertNotIn("open-sesame", self.text)


class OutputsAfterFailureTest(PlanTest):
    def test_a_groups_refs_can_be_read_after_a_failed_update(self):
        def resources(fail):
            return {"a": fake(fail=fail), "g": group(volume()) | {"depends_on": "a"}}

        shown = outputs(refs=attr("g", "refs"), sizes=attr("g", "size"))
        self.build(resources(False), outputs=shown)
        before = self.output("refs"), self.output("sizes")
        self.build(resources(True), status=1, outputs=shown)
        self.assertEqual(before, (self.output("refs"), self.output("sizes")))
        self.assertEqual(before[0], self.heatlite("output s refs --simulate -f json").json)

    def test_a_group_that_was_not_reached_lists_the_members_that_it_has(self):
        def resources(fail, count):
            return {"a": fake(fail=fail), "g": group(volume(), count) | {"depends_on": "a"}}

        shown = outputs(refs=attr("g", "refs"))
        self.build(resources(False, 2), outputs=shown)
        before = self.output("refs")
        for count in (1, 3):
            self.build(resources(True, count), status=1, outputs=shown)
            self.assertEqual(before, self.output("refs"))

    def test_a_failed_delete_lists_no_address_that_is_gone(self):
        resources = {
            "stuck": fake(),
            "box": server() | {"depends_on": "stuck"},
            "g": group(server()) | {"depends_on": "stuck"},
        }
        shown = outputs(one=attr("box", "first_address"), all=attr("g", "first_address"))
        self.build(resources, outputs=shown)
        addresses = [self.output("one"), *self.output("all")]
        with mock.patch.object(
            test_resource.TestResource, "handle_delete", side_effect=InvalidValue("no")
        ):
            self.heatlite("delete s --simulate --yes", status=1)
        for flags in ("", "--simulate"):
            text = self.heatlite(f"show s {flags}").stdout
            self.assertEqual([], [one for one in addresses if one in text])

    def test_a_failed_update_shows_the_outputs_of_what_it_replaced_by_then(self):
        def resources(version, fail):
            return {
                "a": fake(update_replace_value=version),
                "b": fake(fail=fail) | {"depends_on": "a"},
            }

        self.build(resources("1", False), outputs=outputs(o=ref("a")))
        self.build(resources("2", True), status=1, outputs=outputs(o=ref("a")))
        self.assertEqual(self.physical_id("a"), self.output("o"))
        self.build(resources("2", False), outputs=outputs(o=ref("a")))
        self.assertSettled()
