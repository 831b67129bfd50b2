import json

from heatlite.testing import Lab
from tests.integration.resources.port_base import PortTest, floating_ip, port
from tests.integration.resources.server_base import server
from tests.lives.case import attr, ref, resource

ISLAND = {
    "net": resource("OS::Neutron::Net"),
    "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.5.0.0/24"),
}


def late(seconds, subject, name):
    delay = resource("OS::Heat::TestResource", wait_secs=seconds)
    return {f"{name}_delay": delay, name: subject | {"depends_on": f"{name}_delay"}}


def route(interface_after, gateway_after):
    joint = resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet"))
    gateway = resource("OS::Neutron::RouterGateway", router_id=ref("router"), network="public")
    return {
        **ISLAND,
        "router": resource("OS::Neutron::Router"),
        **late(interface_after, joint, "interface"),
        **late(gateway_after, gateway, "gateway"),
    }


def association(ip=None, to="port"):
    properties = {"floatingip_id": ip or ref("ip"), "port_id": ref(to)}
    return resource("OS::Neutron::FloatingIPAssociation", **properties)


class FloatingIpsTest(PortTest):
    def assert_leads_to(self, name, ip="ip"):
        self.assertEqual(name and self.id_of(name), self.cloud(ip)["port_id"])
        self.assertEqual({}, self.drift())

    def outside_ip(self):
        fields = {"floating_network_id": self.neutron.networks.find("public")["id"]}
        return self.neutron.floating_ips.create(fields)["id"]

    def test_an_association_comes_after_its_route_and_goes_before_it(self):
        ip = self.outside_ip()
        self.sim.inject("network", "PUT", "/floatingips/", latency=5)
        for delays in ((60, 1), (1, 60)):
            self.build(**route(*delays), port=port(network=ref("net")), link=association(ip))
            self.assertEqual(self.id_of("router"), self.neutron.floating_ips.get(ip)["router_id"])
            self.assertFalse(self.lab.delete().failed)
            self.assertEqual({"floatingips": [ip]}, self.lab.leaks())
        self.assert_nothing_was_refused()

    def test_so_does_a_floating_ip_that_a_server_associates(self):
        vm = server(networks=[{"network": ref("net"), "floating_ip": ref("ip")}])
        self.build(**route(60, 60), ip=floating_ip(), vm=vm)
        self.assert_deletes_cleanly()
        self.assert_nothing_was_refused()

    def test_a_delete_is_over_only_once_the_floating_ip_is_not_found(self):
        self.build(ip=floating_ip())
        ip = self.id_of("ip")
        self.assert_deletes_cleanly()
        last = [(call.method, call.status) for call in self.sim.calls if call.path.endswith(ip)]
        self.assertEqual([("DELETE", 204), ("GET", 404)], last[-2:])

    def test_a_floating_ip_that_lingers_is_waited_for(self):
        self.build(ip=floating_ip())
        self.sim.inject("network", "DELETE", "/floatingips/", status=202, lands_after=30)
        self.assert_deletes_cleanly()

    def test_members_of_a_group_wait_for_a_route_that_their_parent_makes(self):
        member = {
            "heat_template_version": "wallaby",
            "parameters": {"subnet": {"type": "string"}, "net": {"type": "string"}},
            "resources": {"port": port(network={"get_param": "net"})}
            | {"ip": floating_ip(port_id=ref("port"))},
        }
        definition = resource("member.yaml", net=ref("net"), subnet=ref("subnet"))
        members = resource("OS::Heat::ResourceGroup", count=2, resource_def=definition)
        self.build({"files": {"member.yaml": json.dumps(member)}}, **route(9, 5), group=members)
        self.assert_leads_to("group.1.port", "group.1.ip")
        self.assertEqual(2, len(self.lab.leaks()["floatingips"]))
        self.assert_deletes_cleanly()

    def test_without_a_route_it_fails_and_says_so(self):
        ip = floating_ip(port_id=ref("port"))
        reason = self.failure(**ISLAND, port=port(network=ref("net")), ip=ip)
        self.assertIn("no router joins the port's subnet", reason)
        self.assert_deletes_cleanly()

    def test_a_link_passes_between_the_floating_ip_and_an_association(self):
        within = {"port": port(), "ip": floating_ip(port_id=ref("port"))}
        apart = {"port": port(), "ip": floating_ip(), "link": association()}
        renamed = {"port": port(), "ip": floating_ip(), "other": association()}
        for resources in (within, apart, renamed, within):
            self.build(**resources)
            self.assert_leads_to("port")
        self.build(port=port(), ip=floating_ip())
        self.assert_leads_to(None)

    def test_a_port_gets_another_floating_ip_and_its_old_one_on_a_rollback(self):
        common = {"port": port(), "ip": floating_ip(), "next": floating_ip()}
        self.build(**common, link=association())
        self.roll_back(**common, other=association(ref("next")))
        self.assert_leads_to("port")
        self.build(**common, link=association(ref("next")))
        self.assert_leads_to("port", "next")
        self.assert_leads_to(None)

    def test_a_floating_ip_that_was_pointed_elsewhere_is_left_there(self):
        common = {"port": port(), "other": port(), "ip": floating_ip()}
        self.build(**common, link=association())
        self.neutron.floating_ips.update(self.id_of("ip"), {"port_id": self.id_of("other")})
        self.assertEqual({"link": {"port_id"}}, self.drift())
        self.build(**common)
        self.assert_leads_to("other")

    def test_a_repair_keeps_the_address_when_the_port_has_gone(self):
        resources = {"port": port(), "ip": floating_ip(port_id=ref("port"))}
        self.build(**resources)
        ip = self.id_of("ip")
        self.neutron.ports.delete(self.id_of("port"))
        self.build({"repair": True}, **resources)
        self.assertEqual(ip, self.id_of("ip"))
        self.assert_leads_to("port")

    def test_value_specs_drift_and_their_repair_keeps_the_address(self):
        ip = floating_ip(value_specs={"description": "web"})
        self.build(ip=ip)
        first = self.id_of("ip")
        self.neutron.floating_ips.update(first, {"description": "other"})
        self.assertEqual({"ip": {"value_specs.description"}}, self.drift())
        self.build({"repair": True}, ip=ip)
        self.assertEqual((first, "web"), (self.id_of("ip"), self.cloud("ip")["description"]))

    def test_an_eip_is_its_address_and_leads_to_a_servers_first_interface(self):
        address, allocation = self.value(
            [ref("ip"), attr("ip", "AllocationId")],
            older=port(),
            port=port() | {"depends_on": "older"},
            vm=server(networks=[{"port": ref("port")}, {"port": ref("older")}]),
            ip=resource("AWS::EC2::EIP"),
            link=resource("AWS::EC2::EIPAssociation", EIP=ref("ip"), InstanceId=ref("vm")),
        )
        self.assertEqual(self.cloud("ip")["floating_ip_address"], address)
        self.assertEqual(self.id_of("ip"), allocation)
        self.assert_leads_to("port")

    def test_what_the_simulator_invents_needs_no_route(self):
        resources = {
            "port": port(network="theirs"),
            "ip": resource("OS::Nova::FloatingIP", pool="outside"),
            "link": association(),
            "other": port(),
            "known": association("my-floating-ip", "other"),
        }
        with Lab(invent=True) as lab:
            stack = lab.apply({"resources": resources})
            self.assertFalse(stack.failed, stack.record.reason)

    def test_bad_input_is_refused(self):
        self.assertIn("needs port_id", self.refusal(floating_ip(fixed_ip_address="10.0.0.4")))
        for properties, cause in (
            ({"AllocationId": "a"}, "InstanceId or NetworkInterfaceId"),
            ({"NetworkInterfaceId": "p"}, "either EIP or AllocationId"),
        ):
            self.assertIn(cause, self.refusal(resource("AWS::EC2::EIPAssociation", **properties)))
