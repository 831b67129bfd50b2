from heatlite.engine import parse_moves
from heatlite.errors import Refused
from tests.unit.engine.base import EngineTest, attachment, ref, server, stack, thing, volume


def kind(name, /, **properties):
    return {"type": f"OS::{name}", "properties": properties}


NODE = stack(
    box=server(networks=[{"subnet": "private-subnet"}]),
    a_volume_with_a_name_too_long_for_a_tag_of_nova=volume(),
    link=attachment("box", "a_volume_with_a_name_too_long_for_a_tag_of_nova"),
)
FILES = {"node.yaml": NODE}


def fleet(count):
    return stack(nodes=kind("Heat::ResourceGroup", count=count, resource_def={"type": "node.yaml"}))


class NamesakeTest(EngineTest):
    def lose_store(self):
        for file in self.lab.folder.glob("heatlite.db*"):
            file.unlink()
        self.lab.restart()

    def refusal(self, template, **inputs):
        calls = len(self.changing_calls())
        error = self.assertRaises(Refused, self.lab.apply, template, **inputs)
        self.assertEqual(
            (calls, []), (len(self.changing_calls()), list(self.lab.engine.views.each_stack()))
        )
        return str(error)

    def offered(self, template, **inputs):
        lines = self.refusal(template, **inputs).splitlines()
        return parse_moves("\n".join(line for line in lines if line.startswith(" ")), "moves")

    def test_an_image_is_found_by_its_tags(self):
        formats = {"container_format": "bare", "disk_format": "raw"}
        template = stack(image=kind("Glance::WebImage", location="http://a.invalid/b", **formats))
        self.apply(template)
        ids = self.ids()
        self.lose_store()
        self.apply(template, moves=self.offered(template))
        self.assertEqual((ids, [ids["image"]]), (self.ids(), self.lab.leaks()["images"]))

    def test_the_moves_that_are_offered_take_over_a_whole_stack(self):
        pool = {"protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN", "loadbalancer": ref("lb")}
        template = stack(
            **fleet(2)["resources"],
            net=kind("Neutron::Net"),
            subnet=kind("Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
            port=kind("Neutron::Port", network=ref("net")),
            router=kind("Neutron::Router"),
            link=kind("Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
            guard=kind("Neutron::SecurityGroup"),
            rule=kind("Neutron::SecurityGroupRule", security_group=ref("guard"), protocol="icmp"),
            key=kind("Nova::KeyPair", name="key"),
            lb=kind("Octavia::LoadBalancer", vip_subnet=ref("subnet")),
            pool=kind("Octavia::Pool", **pool),
            member=kind(
                "Octavia::PoolMember", pool=ref("pool"), address="10.9.0.9", protocol_port=80
            ),
        )
        self.apply(template, files=FILES)
        objects = self.lab.leaks()
        self.lose_store()
        self.apply(template, files=FILES, moves=self.offered(template, files=FILES))
        self.assertEqual(objects, self.lab.leaks())
        self.assertEqual([], self.lab.plan(template, files=FILES).changes)
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_objects_that_the_template_has_no_place_for_are_listed_and_still_block(self):
        self.apply(fleet(2), files=FILES)
        extra = self.ids()["nodes.1.box"]
        self.lose_store()
        moves = self.offered(fleet(1), files=FILES)
        self.assertIn(f"server {extra}", self.refusal(fleet(1), files=FILES, moves=moves))

    def test_what_would_be_made_anew_is_named(self):
        template = stack(disk=volume(), word=kind("Heat::RandomString"))
        self.apply(template)
        self.lose_store()
        self.assertIn("# word (OS::Heat::RandomString)", self.refusal(template))

    def test_another_name_is_not_blocked_and_the_check_can_be_switched_off(self):
        self.apply(stack(disk=volume()))
        self.lose_store()
        self.apply(stack(disk=volume()), name="tes")
        self.apply(stack(disk=volume()), check_namesakes=False)

    def test_what_was_retained_abandoned_or_taken_by_another_stack_does_not_block(self):
        rule = kind("Neutron::SecurityGroupRule", security_group=ref("guard"), protocol="icmp")
        resources = {**NODE["resources"], "guard": kind("Neutron::SecurityGroup"), "rule": rule}
        self.apply(stack(**{n: r | {"deletion_policy": "Retain"} for n, r in resources.items()}))
        self.lab.delete()
        self.apply(stack(**resources))
        self.lab.engine.abandon("test", lambda data: None)
        self.apply(stack(disk=volume()))
        self.lose_store()
        self.apply(stack(disk=volume()), name="heir", moves=self.offered(stack(disk=volume())))
        self.apply(stack(disk=volume(), **resources))

    def test_it_costs_a_list_for_each_kind_and_only_if_something_is_created(self):
        def cost(template):
            counts = []
            for check in (False, False, True):
                before = len(self.lab.simulator.calls)
                self.lab.plan(template, files=FILES, check_namesakes=check)
                counts.append(len(self.lab.simulator.calls) - before)
            return counts[2] - counts[1]

        self.assertEqual((0, []), (cost(stack(a=thing())), self.lab.simulator.calls))
        self.assertEqual(2, cost(fleet(20)))
        self.apply(fleet(1), files=FILES)
        self.assertEqual((2, 0), (cost(fleet(20)), cost(fleet(1))))
