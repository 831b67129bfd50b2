"""Firewalls, service chains, taps and gateways: what their rows in the table of lives leave out."""

import testtools

from heatlite.plugin import HeatliteError
from heatlite.testing import Lab
from tests.lives.case import ref, resource
from tests.lives.rows.firewalls import routed

POLICY = {
    "web": resource("OS::Neutron::FirewallRule", protocol="tcp", destination_port=80),
    "rest": resource("OS::Neutron::FirewallRule"),
    "policy": resource("OS::Neutron::FirewallPolicy", firewall_rules=[ref("web"), ref("rest")]),
}
EAST = routed("east", "10.71.0.0/24")
BROKEN = {"type": "OS::Heat::TestResource", "properties": {"fail": True}}


def firewall(**specs):
    return resource("OS::Neutron::Firewall", firewall_policy_id=ref("policy"), value_specs=specs)


def chain(weight=1, last_port=80):
    return {
        "port": resource("OS::Neutron::Port", network="private", device_id="box"),
        "pair": resource(
            "OS::Neutron::PortPair",
            ingress=ref("port"),
            egress=ref("port"),
            service_function_parameters={"weight": weight},
        ),
        "group": resource("OS::Neutron::PortPairGroup", port_pairs=[ref("pair")]),
        "web": resource(
            "OS::Neutron::FlowClassifier",
            protocol="tcp",
            destination_port_range_min=80,
            destination_port_range_max=last_port,
        ),
        "chain": resource(
            "OS::Neutron::PortChain", port_pair_groups=[ref("group")], flow_classifiers=[ref("web")]
        ),
    }


class AddOnTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab())

    def apply(self, resources, outputs=None, **options):
        stack = self.lab.apply({"resources": resources, "outputs": outputs or {}}, **options)
        self.assertFalse(stack.failed, stack.record.reason)
        return stack

    def only(self, kind):
        (one,) = self.lab.simulator.inventory()[kind].values()
        return one

    def assert_deletes_cleanly(self):
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.lab.leaks())


class FirewallTest(AddOnTest):
    def interfaces(self, **filters):
        owner = {"device_owner": "network:router_interface"}
        return sorted(x["id"] for x in self.lab.cloud.network.ports.matching(**owner, **filters))

    def test_it_guards_all_routers_in_both_directions_unless_it_names_some(self):
        self.apply(POLICY | EAST | {"wall": firewall()})
        group, policy = self.only("firewall_groups"), self.only("firewall_policies")
        self.assertEqual((2, self.interfaces()), (len(group["ports"]), group["ports"]))
        self.assertEqual(policy["id"], group["ingress_firewall_policy_id"])
        self.assertEqual(policy["id"], group["egress_firewall_policy_id"])
        self.apply(POLICY | EAST | {"wall": firewall(router_ids=[ref("east")])})
        east = self.interfaces(device_id=self.lab.resources()["east"].physical_id)
        self.assertEqual(east, self.only("firewall_groups")["ports"])
        self.apply(POLICY | EAST | {"wall": firewall()})
        self.assertEqual(group["id"], self.only("firewall_groups")["id"])
        self.assertEqual(self.interfaces(), self.only("firewall_groups")["ports"])
        self.assert_deletes_cleanly()

    def test_an_interface_that_the_stack_adds_later_is_guarded(self):
        self.apply(POLICY | {"wall": firewall()})
        self.apply(POLICY | EAST | {"wall": firewall()})
        self.assertEqual(self.interfaces(), sorted(self.only("firewall_groups")["ports"]))
        self.assertEqual([], self.lab.engine.drift("test"))
        self.assert_deletes_cleanly()

    def test_one_that_others_add_is_drift_which_a_repair_guards(self):
        self.apply(POLICY | {"wall": firewall()})
        self.apply(EAST, name="other")
        self.assertEqual(["wall"], [one.path for one in self.lab.engine.drift("test")])
        self.apply(POLICY | {"wall": firewall()}, repair=True)
        self.assertEqual(self.interfaces(), self.only("firewall_groups")["ports"])

    def test_a_successor_takes_over_the_router(self):
        self.apply(POLICY | {"old": firewall(router_ids=["router1"])})
        self.apply(POLICY | {"new": firewall(router_ids=["router1"])})
        self.assertEqual(self.interfaces(), self.only("firewall_groups")["ports"])

    def test_a_rule_knows_its_policy_and_its_place(self):
        names = ("firewall_policy_id", "position")
        outputs = {name: {"value": {"get_attr": ["rest", name]}} for name in names}
        found = self.apply(POLICY, outputs).outputs
        self.assertEqual([self.only("firewall_policies")["id"], 2], [found[x] for x in names])


class ChainTest(AddOnTest):
    def assert_whole(self, weight, last_port):
        pair, web = self.only("port_pairs"), self.only("flow_classifiers")
        self.assertEqual(weight, pair["service_function_parameters"]["weight"])
        self.assertEqual(last_port, web["destination_port_range_max"])
        self.assertEqual([pair["id"]], self.only("port_pair_groups")["port_pairs"])
        self.assertEqual([web["id"]], self.only("port_chains")["flow_classifiers"])

    def test_a_pair_and_a_classifier_are_replaced_while_in_use(self):
        self.apply(chain())
        self.apply(chain(2, 90))
        self.assert_whole(2, 90)
        self.assert_deletes_cleanly()

    def test_a_rollback_puts_them_back(self):
        self.apply(chain())
        for last in ("chain", "pair", "web"):
            broken = chain(2, 90) | {"broken": BROKEN | {"depends_on": last}}
            stack = self.lab.apply({"resources": broken}, rollback=True)
            self.assertEqual("ROLLBACK_COMPLETE", stack.record.state, stack.record.reason)
            self.assert_whole(1, 80)

    def test_a_pair_is_not_taken_out_of_another_stacks_group(self):
        def pair(weight):
            return {name: chain(weight)[name] for name in ("port", "pair")}

        self.apply(pair(1))
        pairs = [self.only("port_pairs")["id"]]
        self.apply(
            {"group": resource("OS::Neutron::PortPairGroup", port_pairs=pairs)}, name="other"
        )
        self.assertIn("port pair group", str(self.lab.plan({"resources": pair(2)}).refusal))
        self.assertEqual(pairs, self.only("port_pair_groups")["port_pairs"])


class ValuesTest(AddOnTest):
    def test_properties_that_do_not_go_together_are_refused(self):
        nsx = {"devices": [{"id": "a", "interface_name": "eth0"}]}
        wall = {"firewall_policy_id": "policy"}
        for kind, properties, cause in [
            ("FirewallRule", {"source_port": 80}, "needs the protocol"),
            ("FlowClassifier", {"source_port_range_min": 80}, "needs the protocol"),
            ("Firewall", wall | {"value_specs": {"ports": [], "router_ids": []}}, "both"),
            ("Firewall", wall | {"value_specs": {"router_ids": "router1"}}, "must be a list"),
            (
                "NetworkGateway",
                nsx | {"connections": [{"network": "private", "segmentation_type": "vlan"}]},
                "needs a segmentation_id",
            ),
            (
                "NetworkGateway",
                nsx | {"connections": [{"network": "private", "segmentation_id": 7}]},
                "has no segmentation_id",
            ),
        ]:
            template = {"resources": {"one": resource(f"OS::Neutron::{kind}", **properties)}}
            self.assertIn(cause, str(self.assertRaises(HeatliteError, self.lab.plan, template)))

    def test_whole_lists_and_maps_may_be_unknown_in_a_plan(self):
        later = {"get_attr": ["later", "output"]}
        resources = {
            name: resource(name, **dict.fromkeys(unknown.split(), later))
            for name, unknown in {
                "OS::Neutron::Firewall": "firewall_policy_id value_specs",
                "OS::Neutron::FirewallRule": "protocol source_port",
                "OS::Neutron::FlowClassifier": "protocol source_port_range_min",
                "OS::Neutron::PortPairGroup": "port_pairs",
                "OS::Neutron::PortChain": "port_pair_groups flow_classifiers",
                "OS::Neutron::NetworkGateway": "devices connections",
                "OS::Neutron::L2GatewayConnection": "l2_gateway_id network_id segmentation_id",
                "OS::Zun::Container": "image command networks mounts",
            }.items()
        }
        resources["later"] = resource("OS::Heat::TestResource")
        plan = self.lab.plan({"resources": resources})
        self.assertEqual((None, len(resources)), (plan.refusal, len(plan.changes)))
