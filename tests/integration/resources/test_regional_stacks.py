"""OS::Heat::Stack."""

import dataclasses
import json
from unittest import mock

from tests.integration.resources.heat_base import MEMBER, HeatTypeTest, attr, resource, template
from tests.integration.resources.test_key_pairs import key
from tests.unit.engine.base import ref, server, stack, thing, volume


def nested(region=None, **properties):
    context = {"context": {"region_name": region}} if region else {}
    return resource("Stack", **{"template": {"get_file": "child.yaml"}, **context, **properties})


def text(document):
    return json.dumps({"heat_template_version": "wallaby", **document}, indent=1)


class StackTest(HeatTypeTest):
    def test_its_attributes_are_its_name_and_outputs(self):
        found = self.outputs(
            {"s": nested(template=text(MEMBER), parameters={"i": "x"})},
            all=attr("s"),
            part=attr("s", "outputs", "info", "n", 0),
            absent=attr("s", "outputs", "other"),
            id=ref("s"),
        )
        self.assertEqual(
            ("x", None, self.ids()["s"]), (found["part"], found["absent"], found["id"])
        )
        self.assertEqual(
            {"i": "x", "info": {"n": ["x"]}, "OS::stack_id": "id-x"}, found["all"]["outputs"]
        )
        self.assertRegex(found["all"]["stack_name"], "^test-s-")

    def test_a_bad_output_spoils_no_other(self):
        child = template({}, good=1, bad={"str_split": [",", "a", 5]})
        found = self.outputs({"s": nested(template=text(child))}, all=attr("s", "outputs"))
        self.assertEqual({"good": 1, "bad": None}, found["all"])

    def test_a_file_has_its_own_neighbours_and_the_parents_environment(self):
        child = template(
            {"a": resource("member.yaml"), "b": resource("My::Value", value={"get_file": "note"})},
            both=[attr("a", "i"), attr("b", "value")],
        )
        files = {}
        for folder in "xy":
            files |= {f"{folder}/c.yaml": child, f"{folder}/member.yaml": MEMBER}
            files[f"{folder}/note"] = folder
        environment = {
            "resource_registry": {"My::Value": "OS::Heat::Value"},
            "parameter_defaults": {"i": "default"},
        }
        stacks = {name: nested(template={"get_file": f"{name}/c.yaml"}) for name in "xy"}
        outputs = {name: attr(name, "outputs", "both") for name in stacks}
        found = self.apply(template(stacks, **outputs), files=files, environment=environment)
        self.assertEqual({"x": ["default", "x"], "y": ["default", "y"]}, found.outputs)

    def test_a_text_that_is_known_only_later_is_built_then(self):
        late = resource("Value", value=text(stack(t=thing())))
        self.apply(stack(late=late, s=nested(template=attr("late", "value"))))
        self.assertEqual(["create s.t"], self.did())

    def test_faults_are_reported_where_they_are(self):
        faulty = stack(t=thing(lable=1))
        for subject, words in (
            (nested(), r"child.yaml:\d+: unknown property 'lable'"),
            (nested(template=text(faulty) + " "), r"template.yaml\[s\]:\d+: unknown property"),
            (nested(template="child.yaml"), r"template.yaml:\d+: the template cannot be used"),
            (nested(context={"credential_secret_id": "a"}), "credential_secret_id.*Barbican"),
            (nested(context={"insecure": True}), "'insecure' is not supported"),
        ):
            self.assertRegex(self.refusal(stack(s=subject), files={"child.yaml": faulty}), words)

    def test_a_stack_that_includes_itself_meets_the_limit(self):
        endless = stack(s=nested())
        self.assertIn("limit", self.refusal(endless, files={"child.yaml": endless}))

    def test_a_plan_masks_the_new_value_of_a_parameter_that_only_the_child_hides(self):
        files = {"child.yaml": {"parameters": {"word": {"type": "string", "hidden": True}}}}

        def given(one, other):
            return stack(a=nested(parameters={"word": one}), b=resource("child.yaml", word=other))

        self.apply(given("first", "second"), files=files)
        changes = self.lab.plan(given("third", "fourth"), files=files).changes
        self.assertEqual(
            [
                ("parameters.word: (secret) changes, from the parameter word",),
                ("word: (secret) changes, from the parameter word",),
            ],
            [change.reasons for change in changes],
        )
        self.assertNotRegex(str(changes), "first|second|third|fourth")

    def test_its_timeout_is_in_minutes(self):
        slow = nested(template=text(stack(t=thing(seconds=90))), timeout=1)
        self.assertIn("timed out after 1 min", self.failure(stack(s=slow)))


class RegionTest(HeatTypeTest):
    def setUp(self):
        super().setUp()
        self.lab.simulator.add("cloud region", "East")
        self.lab.simulator.add("cloud region", "West", absent=["block-storage"])

    def regions(self, kind):
        return sorted(one.rpartition("/")[0] for one in self.lab.leaks().get(kind, ()))

    def test_each_region_has_its_own_objects_even_after_a_restart(self):
        inner = resource("ResourceGroup", count=1, resource_def=server(key_name=ref("k")))
        files = {"child.yaml": stack(k=key(), g=inner)}
        document = stack(home=nested("RegionOne"), east=nested("East"), west=nested("West"))
        self.apply(document, files=files)
        self.assertEqual([["", "East", "West"]] * 2, [*map(self.regions, ("keypairs", "servers"))])
        self.lab.restart()
        self.assertFalse(self.lab.engine.drift("test"))
        self.lab.simulator.revoke_tokens()
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.lab.leaks())

    def test_sweep_a_crash_at_any_step_leaves_nothing_in_the_region(self):
        document = stack(s=nested("East", template=text(stack(k=key()))))
        step = 2
        while self.lab.crash(step := step + 1, lambda: self.lab.apply(document)):
            if self.lab.engine.services.store.roots("test"):
                self.assertFalse(self.lab.delete().failed)
            self.assertEqual({}, self.lab.leaks())
        self.assertEqual(["East"], self.regions("keypairs"))

    def test_another_region_replaces_what_is_inside_and_the_plan_says_so(self):
        files = {"child.yaml": stack(v=volume())}
        self.apply(stack(s=nested()), files=files)
        changes = self.lab.plan(stack(s=nested("RegionOne")), files=files).changes
        self.assertEqual(["s"], [change.path for change in changes])
        change = self.lab.plan(stack(s=nested("East")), files=files).changes[-1]
        facts = change.path, change.action.value, change.impact.name, change.reasons
        self.assertEqual(("s.v", "replace", "ERASES", ("its region changes to East",)), facts)
        self.apply(stack(s=nested("East")), files=files)
        self.assertEqual(["East"], self.regions("volumes"))

    def test_keystones_objects_stay_when_the_region_changes(self):
        roles = [{"role": "reader", "project": "demo"}]
        grant = resource("OS::Keystone::UserRoleAssignment", user="demo", roles=roles)
        files = {"child.yaml": stack(a=grant, u=resource("OS::Keystone::User", name="u"))}
        self.apply(stack(s=nested()), files=files)
        before = self.lab.leaks()
        self.apply(stack(s=nested("East")), files=files)
        self.assertEqual(before, self.lab.leaks())
        self.assertEqual({"grants", "users"}, set(before))

    def test_namesakes_in_other_regions_or_of_other_types_do_not_spoil_a_handover(self):
        box = resource("OS::Swift::Container", name="same")
        document = stack(home=nested(), east=nested("East"))
        self.apply(document, files={"child.yaml": stack(old=box, k=key(name="same"))})
        self.lab.simulator.inject("object-store", latency=1)
        self.apply(document, files={"child.yaml": stack(new=box, j=key(name="same"))})
        self.assertEqual(["", "East"], self.regions("containers"))

    def test_a_login_that_names_no_region_may_lead_to_another(self):
        self.apply(stack(k=key()))
        anywhere = dataclasses.replace(self.lab.cloud.credentials, region=None)
        with mock.patch.object(self.lab, "_credentials", return_value=anywhere):
            self.lab.restart()
        self.assertIn("region RegionOne), not in", self.refusal(stack(k=key())))

    def test_a_snapshot_is_kept_in_its_resources_region(self):
        self.apply(stack(s=nested("East")), files={"child.yaml": stack(v=volume())})
        self.lab.engine.snapshot("test", "one")
        self.assertEqual(["East"], self.regions("backups"))
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_constraints_and_services_are_those_of_the_region(self):
        self.lab.simulator.invent("image", "eastern", "East")
        files = {"child.yaml": stack(a=server(image="eastern"), v=volume())}
        self.lab.plan(stack(s=nested("East")), files=files)
        self.assertIn("no image 'eastern'", self.refusal(stack(s=nested()), files=files))
        self.assertRegex(
            self.refusal(stack(s=nested("West")), files=files),
            r"child.yaml:\d+: s.v .* \(Cinder\), which region 'West' lacks",
        )

    def test_an_unknown_region_is_refused_before_anything_is_made(self):
        found = self.refusal(stack(v=volume(), s=nested("Eastt")), files={"child.yaml": stack()})
        self.assertRegex(
            found, r"yaml:\d+: s: the cloud has no region 'Eastt'; did you mean 'East'"
        )
        self.assertEqual([], self.changing_calls())

    def test_simulated_regions_give_out_different_public_addresses(self):
        address = resource("OS::Neutron::FloatingIP", floating_network="public")
        files = {"child.yaml": template({"a": address}, ip=attr("a", "floating_ip_address"))}
        stacks = {region: nested(region) for region in ("RegionOne", "East", "West")}
        found = self.outputs(stacks, files, **{r: attr(r, "outputs", "ip") for r in stacks})
        self.assertEqual(3, len(set(found.values())))

    def test_a_simulation_invents_the_region_and_what_is_named_in_it(self):
        self.lab = self.new_lab(invent=True)
        self.apply(stack(s=nested("Moon")), files={"child.yaml": stack(a=server(image="dust"))})
        self.assertEqual(["Moon"], self.regions("servers"))
