from tests.contract.base import ContractTest


class NetworkTest(ContractTest):
    def test_ports_hold_addresses_and_so_their_subnet_and_network(self):
        neutron = self.sdk.network
        network = self.neutron("network", name=self.name)
        subnet = self.neutron("subnet", network_id=network.id, cidr="10.77.0.0/30", ip_version=4)
        port = self.neutron("port", network_id=network.id)
        self.assertEqual([{"subnet_id": subnet.id, "ip_address": "10.77.0.2"}], port.fixed_ips)
        self.assertEqual("DOWN", port.status)

        def another(*addresses):
            wishes = {"fixed_ips": [{"ip_address": one} for one in addresses]} if addresses else {}
            return self.neutron("port", network_id=network.id, **wishes)

        self.refused(409, "already allocated", another, "10.77.0.2")
        self.refused(400, "not a valid IP", another, "10.78.0.2")
        self.refused(409, "No more IP addresses", another)
        self.refused(409, "have an IP allocation", neutron.delete_subnet, subnet.id)
        self.refused(409, "still in use", neutron.delete_network, network.id)
        neutron.update_port(port.id, fixed_ips=[])
        self.assertEqual(port.fixed_ips, another().fixed_ips)

    def test_ports_are_listed_by_description_by_ids_and_in_pages(self):
        neutron = self.sdk.network
        fields = {"network_id": self.network_id, "name": self.name}
        ids = [self.neutron("port", description=self.name + n, **fields).id for n in ("", "2", "3")]
        self.assertEqual(ids[:1], [port.id for port in neutron.ports(description=self.name)])
        self.assertEqual(sorted(ids[1:]), sorted(port.id for port in neutron.ports(id=ids[1:])))
        self.assertEqual(sorted(ids), sorted(p.id for p in neutron.ports(name=self.name, limit=2)))
        self.assertEqual(400, neutron.get("/ports?colour=red").status_code)

    def test_a_group_starts_with_egress_rules_and_is_held_by_its_ports(self):
        neutron, group = self.sdk.network, self.neutron("security_group", name=self.name)
        self.assertEqual(["egress"] * 2, [rule["direction"] for rule in group.security_group_rules])
        rule = {"security_group_id": group.id, "direction": "ingress", "protocol": "tcp"}
        first = neutron.create_security_group_rule(**rule)
        self.refused(409, first.id, neutron.create_security_group_rule, **rule)
        self.neutron("port", network_id=self.network_id, security_group_ids=[group.id])
        self.refused(409, "in use", neutron.delete_security_group, group.id)

    def test_a_floating_ip_is_freed_when_its_port_goes(self):
        neutron = self.sdk.network
        port = self.neutron("port", network_id=self.network_id)
        public = neutron.find_network("public")
        floating = self.neutron("ip", floating_network_id=public.id, port_id=port.id)
        self.assertEqual(port.fixed_ips[0]["ip_address"], floating.fixed_ip_address)
        neutron.delete_port(port.id)
        self.assertIsNone(neutron.get_ip(floating.id).port_id)

    def test_routers_policies_and_extensions_are_listed(self):
        neutron = self.sdk.network
        router = self.neutron("router", name=self.name)
        self.assertEqual([router.id], [one.id for one in neutron.routers(name=self.name)])
        self.assertEqual([], list(neutron.qos_policies(name=self.name)))
        self.assertIn("security-group", [one.alias for one in neutron.extensions()])
