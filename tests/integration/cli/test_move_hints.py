"""The moves that a plan suggests, given back to it as the moves file."""

import json

from tests.integration.cli.base import volume
from tests.integration.cli.plan_base import PlanTest, attr, group, outputs, param, typed
from tests.unit.engine.base import attachment, ref, server


def node(prefix=""):
    box, disk = f"{prefix}box", f"{prefix}disk"
    return {box: server(), disk: volume(), f"{prefix}link": attachment(box, disk)}


def network(name):
    return {
        name: typed("Neutron::Net"),
        f"{name}_sub": typed("Neutron::Subnet", network=ref(name), cidr="10.8.0.0/24"),
        f"{name}_router": typed("Neutron::Router"),
        f"{name}_link": typed(
            "Neutron::RouterInterface", router=ref(f"{name}_router"), subnet=ref(f"{name}_sub")
        ),
        f"{name}_port": typed("Neutron::Port", network=ref(name)),
    }


class MoveHintsTest(PlanTest):
    def follow_hints(self, before, after):
        """Apply the printed hints without consent to any loss, and return them."""
        if before is not None:
            self.build(before)
        objects, hints = self.objects(), self.plan(after)["suggested_moves"]
        printed = self.heatlite("plan s -t t.yaml --simulate").stderr
        self.write("m.yaml", printed.partition("--moves FILE:\n")[2])
        self.heatlite("apply s -t t.yaml --simulate --moves m.yaml")
        self.assertEqual(objects, self.objects())
        self.assertSettled()
        self.assertSettled("-t t.yaml --moves m.yaml")
        return hints

    def test_nine_resources_move_into_nested_templates(self):
        self.template(node(), "n.yaml")
        before = node("a_") | node("b_") | node("c_")
        hints = self.follow_hints(before, {name: typed("n.yaml") for name in "abc"})
        self.assertEqual({name.replace("_", "."): name for name in before}, hints)

    def test_alike_resources_are_paired_by_their_names_whatever_their_order(self):
        self.template(node(), "n.yaml")
        before = node("db_") | node("web_")
        hints = self.follow_hints(before, {n: typed("n.yaml") for n in ("front_web", "main_db")})
        places = {"db": "main_db", "web": "front_web"}
        parts = [name.split("_") for name in before]
        self.assertEqual({f"{places[a]}.{b}": f"{a}_{b}" for a, b in parts}, hints)

    def test_alike_resources_are_paired_by_what_joins_them(self):
        def resources(a, b, x, y):
            return {
                a: server(name="one"),
                b: server(name="two"),
                **{name: volume() for name in sorted([x, y])},
                f"{a}{x}": attachment(a, x),
                f"{b}{y}": attachment(b, y),
            }

        self.follow_hints(resources("a", "b", "c", "d"), resources("p", "q", "z", "y"))

    def test_renamed_volumes_are_paired_by_the_attachments_that_stay(self):
        def resources(x, y):
            return {
                "a": server(),
                "b": server(),
                **{name: volume() for name in sorted([x, y])},
                "first": attachment("a", x),
                "second": attachment("b", y),
            }

        self.follow_hints(resources("c", "d"), resources("z", "y"))

    def test_resources_move_out_of_a_nested_template(self):
        self.template(node(), "n.yaml")
        self.build({"n": typed("n.yaml")})
        objects = self.objects()
        self.write("m.yaml", self.plan(node())["suggested_moves"])
        self.build(node(), "--moves m.yaml")
        self.assertEqual(objects, self.objects())

    def test_a_renamed_address_password_or_network_has_a_hint_and_an_impact(self):
        def resources(prefix):
            return {
                f"{prefix}_ip": typed("Neutron::FloatingIP", floating_network="public"),
                f"{prefix}_word": typed("Heat::RandomString"),
                f"{prefix}_net": typed("Neutron::Net"),
            }

        self.build(resources("old"))
        changes = self.changes(resources("new"))
        self.assertNotIn("none", [changes[name]["impact"] for name in resources("old")])
        self.assertEqual(3, len(self.follow_hints(None, resources("new"))))

    def test_a_renamed_network_keeps_all_that_is_on_it(self):
        self.follow_hints(network("old"), network("new"))

    def test_a_whole_group_takes_one_line(self):
        self.template(node(), "n.yaml")
        members = group(typed("n.yaml"), 3)
        self.assertEqual({"new": "old"}, self.follow_hints({"old": members}, {"new": members}))

    def test_a_whole_scaling_group_takes_one_line(self):
        members = typed("Heat::AutoScalingGroup", min_size=3, max_size=5, resource=volume())
        self.assertEqual({"new": "old"}, self.follow_hints({"old": members}, {"new": members}))

    def test_two_renamed_groups_keep_their_own_members(self):
        small, large = group(volume()), group(volume(size=2))
        hints = self.follow_hints({"a": small, "b": large}, {"y": large, "z": small})
        self.assertEqual({"y": "b", "z": "a"}, hints)

    def test_a_group_moves_into_a_nested_template(self):
        self.template({"g": group(volume())}, "n.yaml")
        hints = self.follow_hints({"g": group(volume())}, {"n": typed("n.yaml")})
        self.assertEqual({"n.g": "g"}, hints)

    def test_single_resources_become_the_members_of_a_group(self):
        self.follow_hints({"a": volume(), "b": volume()}, {"g": group(volume())})

    def test_a_resource_moves_into_a_nested_template_that_takes_its_name(self):
        self.template({"disk": volume()}, "n.yaml")
        self.follow_hints({"db": volume()}, {"db": typed("n.yaml")})

    def test_a_nested_stack_is_renamed_with_a_resource_in_it(self):
        self.template({"x": volume(), "kept": server()}, "one.yaml")
        self.template({"y": volume(), "kept": server()}, "two.yaml")
        self.follow_hints({"a": typed("one.yaml")}, {"b": typed("two.yaml")})

    def test_a_renamed_password_keeps_the_server_that_was_given_it(self):
        self.template(
            {"box": server(user_data=param("word"))},
            "n.yaml",
            parameters={"word": {"type": "string"}},
            outputs=outputs(id=ref("box")),
        )

        def resources(word, name):
            return {
                word: typed("Heat::RandomString"),
                name: typed("n.yaml", word=attr(word, "value")),
            }

        self.follow_hints(resources("a", "b"), resources("c", "d"))

    def test_odd_names_survive_the_printing(self):
        names = ["db.data", "yes", "007", "a: b", "é #x", 'q"r', "~", "😀", "a  b"]
        self.template({n: volume(name=n) for n in names}, "n.yaml")
        self.follow_hints({n: volume(name=n) for n in names}, {"x.y": typed("n.yaml")})

    def test_more_resources_than_are_compared_at_once_are_paired_rightly(self):
        def resources(prefix, numbers):
            return {f"{prefix}{n}": typed("Heat::RandomString", length=n) for n in numbers}

        self.follow_hints(resources("a", range(8, 78)), resources("b", range(77, 7, -1)))

    def test_a_hint_that_cannot_keep_its_resource_still_needs_consent(self):
        self.build({"old": typed("Heat::RandomString", length=8)})
        after = {"new": typed("Heat::RandomString", length=9)}
        self.write("m.yaml", self.plan(after)["suggested_moves"])
        self.assertEqual({"new": "replace"}, self.actions(after, "--moves m.yaml"))
        self.heatlite("apply s -t t.yaml --simulate --moves m.yaml", status=2)

    def test_a_member_that_a_group_is_told_to_remove_gets_no_hint(self):
        self.template(node(), "n.yaml")
        members = group(typed("n.yaml"))
        self.build({"g": members})
        members["properties"]["removal_policies"] = [{"resource_list": ["0"]}]
        self.assertEqual({}, self.plan({"g": members})["suggested_moves"])

    def test_a_renamed_group_keeps_the_gaps_in_its_members(self):
        members = group(volume())
        members["properties"]["removal_policies"] = [{"resource_list": ["0"]}]
        self.build({"old": group(volume())})
        self.build({"old": members})
        self.assertEqual({"new": "old"}, self.follow_hints(None, {"new": members}))

    def test_a_renamed_scaling_group_keeps_the_size_that_it_has_grown_to(self):
        def resources(name):
            step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 2}
            return {
                name: typed("Heat::AutoScalingGroup", min_size=1, max_size=5, resource=volume()),
                "up": typed("Heat::ScalingPolicy", auto_scaling_group_id=ref(name), **step),
            }

        self.build(resources("old"))
        self.heatlite("signal s up --simulate")
        self.assertEqual({"new": "old"}, self.follow_hints(None, resources("new")))

    def test_what_holds_a_name_or_an_address_moves_with_its_users(self):
        def resources(p):
            return {
                f"{p}key": typed("Nova::KeyPair", name="k"),
                f"{p}wall": typed("Neutron::SecurityGroup"),
                f"{p}port": typed(
                    "Neutron::Port", network="private", security_groups=[ref(f"{p}wall")]
                ),
                f"{p}ip": typed("Neutron::FloatingIP", floating_network="public"),
                f"{p}tie": typed(
                    "Neutron::FloatingIPAssociation",
                    floatingip_id=ref(f"{p}ip"),
                    port_id=ref(f"{p}port"),
                ),
                f"{p}init": typed("Heat::SoftwareConfig", config="true"),
                f"{p}box": server(
                    key_name=ref(f"{p}key"),
                    networks=[{"port": ref(f"{p}port")}],
                    user_data=ref(f"{p}init"),
                    user_data_format="RAW",
                ),
            }

        self.template(resources(""), "n.yaml")
        self.follow_hints(resources("old"), {"n": typed("n.yaml")})

    def test_a_move_rewrites_the_marker_and_leaves_an_event(self):
        self.template(node() | network("net"), "n.yaml")
        self.follow_hints(node("old_") | network("oldnet"), {"n": typed("n.yaml")})
        self.assertIn("moved from old_disk", self.heatlite("events s").stdout)
        self.follow_hints(None, {"m": typed("n.yaml")})
        with self.simulator() as simulator:
            everything = json.dumps(simulator.inventory())
        self.assertNotRegex(everything, r'heatlite:path(=|": ")(old|n\.)')
        self.assertRegex(everything, r'heatlite:path(=|": ")m\.disk')
