"""How the types of a VPC work together."""

import testtools

from heatlite.testing import Lab
from tests.lives.case import ref, resource

VPC = {
    "vpc": resource("AWS::EC2::VPC", CidrBlock="10.9.0.0/16"),
    "subnet": resource("AWS::EC2::Subnet", VpcId=ref("vpc"), CidrBlock="10.9.0.0/24"),
    "table": resource("AWS::EC2::RouteTable", VpcId=ref("vpc")),
}
ROUTED = resource(
    "AWS::EC2::SubnetRouteTableAssociation", RouteTableId=ref("table"), SubnetId=ref("subnet")
)
ATTACHED = resource("AWS::EC2::VPCGatewayAttachment", VpcId=ref("vpc"))


class VpcTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab())

    def apply(self, **more):
        stack = self.lab.apply({"resources": VPC | more})
        self.assertFalse(stack.failed, stack.record.reason)
        self.assertEqual([], self.lab.engine.drift("test"))
        return {name: row.physical_id for name, row in self.lab.resources().items()}

    def all(self, kind):
        return self.lab.simulator.inventory()[kind]

    def on_subnet(self):
        ports = self.all("ports").values()
        return [x["device_id"] for x in ports if x["device_owner"] == "network:router_interface"]

    def with_gateways(self):
        return {key for key, one in self.all("routers").items() if one["external_gateway_info"]}

    def test_a_subnet_moves_to_a_route_table_and_back(self):
        ids = self.apply()
        [main] = self.all("routers").keys() - {ids["table"]}
        self.assertEqual([main], self.on_subnet())
        self.apply(routed=ROUTED)
        self.assertEqual([ids["table"]], self.on_subnet())
        self.apply()
        self.assertEqual([main], self.on_subnet())

    def test_every_route_table_has_a_gateway_while_one_is_attached(self):
        self.apply(attached=ATTACHED)
        ids = self.apply(attached=ATTACHED, later=VPC["table"])
        self.assertEqual({ids["table"], ids["later"]}, self.with_gateways())
        self.apply(later=VPC["table"])
        self.assertEqual(set(), self.with_gateways())

    def test_an_instance_gets_a_floating_ip_without_depends_on_and_all_is_deleted(self):
        server = {"ImageId": "cirros", "InstanceType": "m1.nano", "NetworkInterfaces": [ref("nic")]}
        ids = self.apply(
            routed=ROUTED,
            attached=ATTACHED,
            nic=resource("AWS::EC2::NetworkInterface", SubnetId=ref("subnet")),
            server=resource("AWS::EC2::Instance", **server),
            address=resource("AWS::EC2::EIP", InstanceId=ref("server")),
        )
        self.assertEqual([ids["nic"]], [x["port_id"] for x in self.all("floatingips").values()])
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.lab.leaks())

    def test_a_plan_warns_of_a_subnet_outside_the_range(self):
        outside = resource("AWS::EC2::Subnet", VpcId=ref("vpc"), CidrBlock="10.8.0.0/24")
        [warning] = self.lab.plan({"resources": VPC | {"outside": outside}}).warnings
        self.assertIn("10.8.0.0/24 is outside", str(warning))
