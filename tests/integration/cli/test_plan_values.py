"""What a plan says about each change, in text and in JSON."""

from tests.integration.cli.base import fake, volume
from tests.integration.cli.plan_base import (
    PlanTest,
    attr,
    group,
    hidden,
    joined,
    outputs,
    param,
    typed,
)
from tests.unit.engine.base import ref, server


def firewall(third):
    rules = [
        {"protocol": "tcp", "port_range_min": n, "port_range_max": n, "remote_ip_prefix": source}
        for n, source in ((80, "10.0.0.0/8"), (443, "10.0.0.0/8"), (22, third))
    ]
    return {"firewall": typed("Neutron::SecurityGroup", rules=rules)}


def script(twentieth):
    return "".join(f"echo {twentieth if n == 20 else f'step number {n}'}\n" for n in range(1, 41))


class ValuesTest(PlanTest):
    def test_opening_the_third_rule_shows_that_leaf(self):
        self.build(firewall("10.0.0.0/8"))
        change = self.changes(firewall("0.0.0.0/0"))["firewall"]
        self.assertEqual(
            ['rules[2].remote_ip_prefix: "10.0.0.0/8" -> "0.0.0.0/0"'], change["reasons"]
        )
        self.assertIn(change["reasons"][0], self.text)
        sources = [change[side]["rules"][2]["remote_ip_prefix"] for side in ("before", "after")]
        self.assertEqual(["10.0.0.0/8", "0.0.0.0/0"], sources)

    def test_a_change_deep_in_a_script_is_a_line_diff_and_whole_in_json(self):
        self.build({"box": server(user_data=script("old"))})
        change = self.changes({"box": server(user_data=script("new"))})["box"]
        self.assertIn("- echo old\n      + echo new\n", self.text)
        self.assertNotIn("number 5\n", self.text)
        self.assertEqual(script("old"), change["before"]["user_data"])
        self.assertEqual(script("new"), change["after"]["user_data"])
        self.assertTrue(self.text.endswith("1 to replace; 1 erases data.\n"), self.text)

    def test_a_long_line_is_not_cut_even_on_a_terminal(self):
        self.build({"a": fake(value="x" * 5000 + "old")})
        self.template({"a": fake(value="x" * 5000 + "new")})
        shown = self.heatlite("plan s -t t.yaml", terminal=True).stdout
        self.assertIn("x" * 5000 + "new", shown)

    def test_a_script_of_a_groups_member_is_a_line_diff(self):
        self.build({"g": group(server(user_data=script("old")))})
        changes = self.changes({"g": group(server(user_data=script("new")))})
        for path in ("g", "g.0", "g.1"):
            self.assertIn("  + echo new", changes[path]["reasons"])

    def test_a_create_has_no_before_and_a_delete_no_after(self):
        self.build({"old": volume(name="a")})
        changes = self.changes({"box": server(), "new": fake(value=ref("box"))})
        self.assertEqual((None, "a"), (changes["old"]["after"], changes["old"]["before"]["name"]))
        new = changes["new"]
        self.assertEqual(
            (None, None, ["value"]), (new["before"], new["after"]["value"], new["after_unknown"])
        )

    def test_a_replacement_for_a_new_type_has_both_sides(self):
        self.build({"a": volume()})
        change = self.changes({"a": fake()})["a"]
        self.assertEqual((1, "test_string"), (change["before"]["size"], change["after"]["value"]))

    def test_every_update_says_what_changes(self):
        def config(text):
            return {"c": typed("Heat::CloudConfig", cloud_config={"runcmd": [text]})}

        cases = [
            (config("a"), config("b")),
            ({"a": fake()}, {"a": fake() | {"metadata": {"k": "v"}}}),
            ({"a": typed("Heat::Value", value=1)}, {"a": typed("Heat::Value", value="1")}),
            ({"a": typed("Heat::Value", value=1)}, {"a": typed("Heat::Value", value=True)}),
            ({"a": typed("Heat::Value", value=[1, 2])}, {"a": typed("Heat::Value", value=[2, 1])}),
            ({"a": typed("Heat::Value", value={})}, {"a": typed("Heat::Value", value={"k": None})}),
            ({"a": fake(value="a\nb\n")}, {"a": fake(value="a\r\nb\n")}),
        ]
        for before, after in cases:
            self.build(before)
            [change] = self.changes(after).values()
            self.assertNotEqual([], change["reasons"], after)

    def test_a_value_cannot_forge_a_line_of_the_plan(self):
        forged = "\x1b[2K\rPlan for s: no changes."
        self.build({"a": fake(value="a")})
        self.plan({"a": fake(value=forged), f"b\n{forged}": fake()})
        self.assertEqual(1, sum(line.startswith("Plan") for line in self.text.splitlines()))
        self.assertNotIn("\x1b", self.text)


class VerbsTest(PlanTest):
    def test_a_take_over_reads_so_and_shows_how_the_object_differs(self):
        self.build({"disk": volume(name="theirs") | {"deletion_policy": "Retain"}})
        self.write("m.yaml", {"disk": {"id": self.physical_id("disk")}})
        self.build({})
        change = self.changes({"disk": volume(name="ours")}, "--moves m.yaml")["disk"]
        self.assertEqual(("create", "take-over"), (change["action"], change["detail"]))
        self.assertIn("< take over disk", self.text)
        self.assertIn('name is "theirs" in the cloud, and "ours" in the template', self.text)

    def test_an_external_object_is_neither_created_nor_deleted(self):
        self.build({"disk": volume() | {"deletion_policy": "Retain"}})
        external = {"disk": {"type": "OS::Cinder::Volume", "external_id": self.physical_id("disk")}}
        self.build({})
        self.assertEqual("take-over", self.changes(external)["disk"]["detail"])
        self.build(external)
        self.assertEqual("retain", self.changes({})["disk"]["detail"])

    def test_a_retained_object_does_not_read_as_deleted(self):
        self.build({"disk": volume() | {"deletion_policy": "Retain"}})
        change = self.changes({})["disk"]
        self.assertEqual(("retain", "none"), (change["detail"], change["impact"]))
        self.assertIn("= retain disk", self.text)
        self.assertNotIn("delete", self.text)

    def test_what_a_retained_nested_stack_holds_does_not_read_as_deleted(self):
        self.build({"g": group(volume()) | {"deletion_policy": "Retain"}})
        self.plan({})
        self.assertNotIn("delete", self.text)
        self.assertNotIn("ERASES", self.text)

    def test_an_abandoned_object_does_not_read_as_deleted(self):
        self.build({"disk": volume(), "g": group(volume())})
        shown = self.heatlite("abandon s --simulate --yes --output-file s.json").stderr
        self.assertNotIn("- delete", shown)
        self.assertNotIn("to delete", shown)

    def test_a_changed_secret_names_its_parameter(self):
        given = {"parameters": {"word": hidden()}}
        self.template({"a": fake(value=param("w"))}, "n.yaml", parameters={"w": {"type": "string"}})
        resources = {
            "a": fake(value=param("word")),
            "b": fake(value=joined("one\nlogin ", param("word"), "\n")),
            "n": typed("n.yaml", w=param("word")),
            "g": group(fake(value=param("word")), 1),
        }
        self.build(resources, "-P word=first-secret", **given)
        changes = self.changes(resources, "-P word=other-secret", **given)
        self.assertEqual({"a", "b", "n", "n.a", "g", "g.0"}, set(changes))
        for change in changes.values():
            self.assertIn("parameter word", " ".join(change["reasons"]), change["path"])


class CertaintyTest(PlanTest):
    """`may-replace` is only for what can really be replaced."""

    def balanced(self, address, **properties):
        return {
            "box": server(**properties),
            "lb": typed("Octavia::LoadBalancer", vip_subnet="private-subnet"),
            "pool": typed(
                "Octavia::Pool", loadbalancer=ref("lb"), protocol="HTTP", lb_algorithm="ROUND_ROBIN"
            ),
            "member": typed(
                "Octavia::PoolMember", pool=ref("pool"), address=address, protocol_port=80
            ),
        }

    def test_a_servers_metadata_leaves_its_pool_member_alone(self):
        for path in (
            ["first_address"],
            ["networks", "private", 0],
            ["addresses", "private", 0, "addr"],
        ):
            self.build(self.balanced(attr("box", *path)))
            edited = self.balanced(attr("box", *path), metadata={"k": "v"})
            self.assertEqual({"box": "update"}, self.actions(edited), path)

    def test_a_ports_security_groups_leave_a_server_that_uses_its_address_alone(self):
        def resources(*groups):
            return {
                "a": typed("Neutron::SecurityGroup"),
                "b": typed("Neutron::SecurityGroup"),
                "port": typed(
                    "Neutron::Port", network="private", security_groups=[*map(ref, groups)]
                ),
                "box": server(user_data=attr("port", "fixed_ips", 0, "ip_address")),
            }

        self.build(resources("a"))
        self.assertEqual({"port": "update"}, self.actions(resources("a", "b")))
        self.heatlite("apply s -t t.yaml --simulate")

    def test_an_address_stays_known_through_nested_stacks_and_groups(self):
        def resources(note):
            node = typed("n.yaml", note=note)
            return {
                "n": node,
                "g": group(node),
                "plain": group(server(metadata={"k": note})),
                "scaled": typed("Heat::AutoScalingGroup", min_size=1, max_size=2, resource=node),
                "one": fake(update_replace_value=attr("n", "ip")),
                "id": fake(update_replace_value=ref("n")),
                **{
                    f"all{n}": fake(update_replace_value={"list_join": [",", value]})
                    for n, value in enumerate(
                        [
                            attr("g", "ip"),
                            attr("g", "refs"),
                            attr("plain", "first_address"),
                            attr("plain", "refs"),
                            attr("scaled", "outputs_list", "ip"),
                        ]
                    )
                },
            }

        self.template(
            {"box": server(metadata={"k": param("note")})},
            "n.yaml",
            parameters={"note": {"type": "string"}},
            outputs=outputs(ip=attr("box", "first_address")),
        )
        self.build(resources("a"))
        self.assertEqual({"update"}, set(self.actions(resources("b")).values()), self.text)

    def test_a_new_name_leaves_other_attributes_known(self):
        def resources(name):
            used = [
                ("net", "mtu"),
                ("subnet", "cidr"),
                ("subnet", "gateway_ip"),
                ("port", "mac_address"),
                ("disk", "size"),
                ("box", "first_address"),
                ("lb", "vip_address"),
                ("lb", "vip_port_id"),
                ("ip", "floating_ip_address"),
                ("router", "external_gateway_info", "network_id"),
            ]
            return {
                "net": typed("Neutron::Net", name=name),
                "subnet": typed(
                    "Neutron::Subnet", name=name, network=ref("net"), cidr="10.9.0.0/24"
                ),
                "port": typed("Neutron::Port", name=name, network="private"),
                "disk": volume(name=name),
                "box": server(name=name),
                "lb": typed("Octavia::LoadBalancer", name=name, vip_subnet="private-subnet"),
                "router": typed(
                    "Neutron::Router", name=name, external_gateway_info={"network": "public"}
                ),
                "ip": typed("Neutron::FloatingIP", floating_network="public")
                | {"metadata": {"k": name}},
                **{"-".join(one): fake(update_replace_value=attr(*one)) for one in used},
            }

        self.build(resources("a"))
        self.assertEqual({"update"}, set(self.actions(resources("b")).values()), self.text)

    def test_growing_a_group_leaves_the_users_of_its_first_member_alone(self):
        def resources(count):
            return {
                "g": group(server(), count),
                "first": fake(update_replace_value=attr("g", "resource.0.first_address")),
                "indexed": fake(update_replace_value=attr("g", "refs", 0)),
            }

        self.build(resources(1))
        self.assertEqual({"g": "update", "g.1": "create"}, self.actions(resources(2)))

    def test_an_unknown_value_of_an_updatable_property_is_an_update(self):
        def resources(version):
            word = typed("Heat::RandomString", salt=version)
            return {
                "word": word,
                "box": server(metadata={"k": ref("word")}, name=ref("word")),
                "disk": volume(description=ref("word")),
                "port": typed("Neutron::Port", network="private", name=ref("word")),
                "g": group(server(metadata={"k": ref("word")})),
            }

        self.build(resources("1"))
        actions = self.actions(resources("2"))
        self.assertEqual(("replace", {"update"}), (actions.pop("word"), {*actions.values()}))

    def test_a_move_leaves_attributes_known(self):
        def resources(name):
            return {name: server(), "user": fake(update_replace_value=attr(name, "first_address"))}

        self.build(resources("old"))
        self.write("m.yaml", {"new": "old"})
        self.assertEqual({"new": "update"}, self.actions(resources("new"), "--moves m.yaml"))

    def test_a_restriction_refuses_what_is_sure_and_the_gate_stops_the_rest(self):
        def resources(value):
            return {"a": fake(value=value), "b": fake(update_replace_value=attr("a", "output"))}

        rules = {"resources": {"b": {"restricted_actions": "replace"}}}
        self.write("e.yaml", {"resource_registry": rules})
        self.build(resources("one"), "-e e.yaml")
        before = self.physical_id("b")
        self.assertEqual("may-replace", self.actions(resources("two"), "-e e.yaml")["b"])
        self.assertIn("restrict", self.build(resources("two"), "-e e.yaml", status=1).stderr)
        self.assertEqual(before, self.physical_id("b"))
        self.assertIn("restrict", self.build(resources("two"), "-e e.yaml", status=2).stderr)
