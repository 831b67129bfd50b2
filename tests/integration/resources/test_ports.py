from tests.integration.resources.port_base import PortTest, floating_ip, port
from tests.integration.resources.server_base import server
from tests.lives.case import attr, ref, resource

FIXED = [{"ip_address": "10.0.0.9"}]
MAC = "fa:16:3e:00:00:aa"
GROUP = resource("OS::Neutron::SecurityGroup")


class PortsTest(PortTest):
    def addresses(self, name="port"):
        return [ip["ip_address"] for ip in self.cloud(name)["fixed_ips"]]

    def test_unset_properties_are_not_sent_and_value_specs_are_merged_in(self):
        self.build(port=port(value_specs={"dns_domain": "example.org."}))
        (call,) = self.calls("POST", "/ports")
        sent = {"network_id", "name", "description", "admin_state_up", "dns_domain"}
        self.assertEqual(sent, set(call.body["port"]))
        self.assertEqual("DOWN", self.cloud("port")["status"])

    def test_empty_security_groups_mean_none_but_empty_fixed_ips_get_an_address(self):
        self.build(port=port(security_groups=[], fixed_ips=[]))
        self.assertEqual([], self.cloud("port")["security_groups"])
        self.assertEqual(1, len(self.addresses()))
        self.assertEqual({}, self.drift())

    def test_security_that_is_taken_out_goes_back_to_that_of_a_new_port(self):
        default = [self.neutron.security_groups.find("default")["id"]]
        self.build(group=GROUP, port=port(security_groups=[ref("group"), ref("group")]))
        for properties, enabled, groups in (
            ({}, True, default),
            ({"port_security_enabled": False}, False, []),
            ({}, True, default),
        ):
            self.build(port=port(**properties))
            self.assertEqual(enabled, self.cloud("port")["port_security_enabled"])
            self.assertEqual(groups, self.cloud("port")["security_groups"])

    def test_port_security_that_was_turned_off_is_drift_and_is_repaired(self):
        off = {"port_security_enabled": False, "security_groups": []}
        for properties in ({}, {"security_groups": [ref("group")]}):
            self.build(group=GROUP, port=port(**properties))
            before = {key: self.cloud("port")[key] for key in off}
            self.neutron.ports.update(self.id_of("port"), off)
            self.assertEqual({"port": set(off)}, self.drift())
            self.build({"repair": True}, group=GROUP, port=port(**properties))
            self.assertEqual(before, {key: self.cloud("port")[key] for key in off})

    def test_a_slaac_address_is_no_drift_but_an_added_address_is(self):
        slaac = {"ip_version": 6, "cidr": "fd00:5::/64", "ipv6_address_mode": "slaac"}
        resources = {
            "net": resource("OS::Neutron::Net"),
            "v4": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.5.0.0/24"),
            "v6": resource("OS::Neutron::Subnet", network=ref("net"), **slaac),
            "port": port(network=ref("net"), fixed_ips=[{"subnet": ref("v4")}]),
        }
        self.build(**resources)
        first = self.addresses()
        self.assertEqual((2, {}), (len(first), self.drift()))
        more = [*self.cloud("port")["fixed_ips"], {"ip_address": "10.5.0.77"}]
        self.neutron.ports.update(self.id_of("port"), {"fixed_ips": more})
        (drift,) = self.lab.engine.drift("test")
        (added,) = drift.additions["fixed_ips"]
        self.assertIn("10.5.0.77", added)
        self.build({"repair": True}, **resources)
        self.assertEqual(first, self.addresses())

    def test_an_id_in_place_of_the_networks_name_replaces_nothing(self):
        self.build(port=port(), ip=floating_ip())
        private, public = (self.neutron.networks.find(n)["id"] for n in ("private", "public"))
        ip = resource("OS::Neutron::FloatingIP", floating_network=public)
        plan = self.lab.plan({"resources": {"port": port(network=private), "ip": ip}})
        self.assertEqual([], list(plan.changes))

    def test_other_properties_can_be_taken_out(self):
        self.build(port=port(dns_name="web", allowed_address_pairs=FIXED, tags=["a"], name="x"))
        self.build(port=port())
        now = self.cloud("port")
        self.assertEqual(("", [], []), (now["dns_name"], now["allowed_address_pairs"], now["tags"]))
        self.assertIn("test-port-", now["name"])

    def test_an_address_comes_and_goes_with_no_fixed_ips(self):
        for none, count in ((True, 0), (False, 1), (True, 0)):
            self.build(port=port(no_fixed_ips=none))
            self.assertEqual(count, len(self.addresses()))

    def test_a_port_comes_after_its_networks_subnets_and_goes_before_them(self):
        self.build(
            net=resource("OS::Neutron::Net"),
            port=port(network=ref("net")),
            slow=resource("OS::Heat::TestResource", wait_secs=5),
            subnet=resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.5.0.0/24")
            | {"depends_on": "slow"},
        )
        self.assertEqual(["10.5.0.2"], self.addresses())
        self.sim.inject("network", "DELETE", "/ports/", latency=5)
        self.assert_deletes_cleanly()
        self.assert_nothing_was_refused()

    def test_former_property_names_are_the_same_port(self):
        old = {"network_id": "private", "fixed_ips": [{"subnet_id": "private-subnet"}]}
        self.build(port=resource("OS::Neutron::Port", **old))
        new = port(fixed_ips=[{"subnet": "private-subnet"}])
        self.assertFalse(self.lab.plan({"resources": {"port": new}}).changes)

    def test_a_replacement_takes_the_fixed_address_and_a_rollback_hands_it_back(self):
        self.build(port=port(fixed_ips=FIXED), ip=floating_ip(port_id=ref("port")))
        original = self.id_of("port")
        changed = {"port": port(fixed_ips=FIXED, mac_address=MAC)}
        for others in ({}, {"ip": floating_ip(port_id=ref("port"))}):
            self.roll_back(**changed, **others)
            self.assertEqual((original, ["10.0.0.9"]), (self.id_of("port"), self.addresses()))
            self.assertEqual(original, self.cloud("ip")["port_id"])
        self.build(**changed, ip=floating_ip(port_id=ref("port")))
        self.assertEqual((MAC, ["10.0.0.9"]), (self.cloud("port")["mac_address"], self.addresses()))
        self.assertEqual(self.id_of("port"), self.cloud("ip")["port_id"])
        self.assertNotIn(original, self.lab.leaks()["ports"])

    def test_two_ports_can_swap_addresses(self):
        other = [{"ip_address": "10.0.0.8"}]
        self.build(a=port(fixed_ips=FIXED), b=port(fixed_ips=other))
        self.build(a=port(fixed_ips=other), b=port(fixed_ips=FIXED))
        self.assertEqual(["10.0.0.8", "10.0.0.9"], self.addresses("a") + self.addresses("b"))

    def test_a_floating_ip_follows_a_change_of_address(self):
        ip, anywhere = floating_ip(port_id=ref("port")), {"subnet": "private-subnet"}
        self.build(port=port(fixed_ips=[anywhere]), ip=ip)
        (first,) = self.addresses()
        self.build(port=port(fixed_ips=[*FIXED, anywhere]), ip=ip)
        self.assertEqual(["10.0.0.9", first], self.addresses())
        self.assertEqual([], self.calls("PUT", self.id_of("ip")))
        self.build(port=port(fixed_ips=FIXED), ip=ip)
        self.assertEqual("10.0.0.9", self.cloud("ip")["fixed_ip_address"])

    def test_a_port_moves_to_a_replacement_server_and_back_on_a_rollback(self):
        def stack(user_data):
            vm = server(networks=[{"port": ref("port")}], user_data=user_data)
            return {"port": port(fixed_ips=FIXED), "vm": vm}

        self.build(**stack("one"))
        ids = self.id_of("port"), self.id_of("vm")
        self.roll_back(**stack("two"))
        self.assertEqual(ids, (self.id_of("port"), self.cloud("port")["device_id"]))
        self.build(**stack("two"))
        self.assertNotEqual(ids[1], self.id_of("vm"))
        self.assertEqual(self.id_of("vm"), self.cloud("port")["device_id"])
        self.assertEqual((ids[0], ["10.0.0.9"]), (self.id_of("port"), self.addresses()))
        self.assertEqual({}, self.drift())
        self.assert_deletes_cleanly()

    def test_a_server_follows_its_port_to_a_replacement_and_back(self):
        vm = server(networks=[{"port": ref("port")}])
        self.build(port=port(fixed_ips=FIXED), vm=vm)
        vm_id = self.id_of("vm")
        for update in (self.roll_back, self.build):
            update(port=port(fixed_ips=FIXED, mac_address=MAC), vm=vm)
            self.assertEqual(vm_id, self.cloud("port")["device_id"])
            self.assertEqual(["10.0.0.9"], self.addresses())

    def test_a_port_takes_over_an_address_that_its_server_had(self):
        self.build(vm=server(networks=[{"network": "private", "fixed_ip": "10.0.0.9"}]))
        self.build(port=port(fixed_ips=FIXED), vm=server(networks=[{"port": ref("port")}]))
        self.assertEqual(self.id_of("vm"), self.cloud("port")["device_id"])

    def test_replace_always_replaces_on_any_change(self):
        self.build(port=port(replacement_policy="REPLACE_ALWAYS"))
        before = self.id_of("port")
        self.build(port=port(replacement_policy="REPLACE_ALWAYS", name="other"))
        self.assertNotEqual(before, self.id_of("port"))

    def test_its_network_and_subnets_show_no_marker(self):
        network, (subnet,) = self.value(
            [attr("port", "network"), attr("port", "subnets")],
            net=resource("OS::Neutron::Net"),
            subnet=resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.5.0.0/24"),
            port=port(network=ref("net")),
        )
        self.assertEqual((self.id_of("net"), ""), (network["id"], network["description"]))
        self.assertEqual(("10.5.0.0/24", ""), (subnet["cidr"], subnet["description"]))

    def test_bad_input_is_refused(self):
        self.assertIn("both", self.refusal(port(no_fixed_ips=True, fixed_ips=FIXED)))
        self.assertIn("a name or an id", self.refusal(port(security_groups=[["a"]])))
        self.assertIn("no network 'privat'", self.refusal(port(network="privat")))


def trunk(parent, *sub_ports, **properties):
    carried = [
        {"port": ref(name), "segmentation_type": "vlan", "segmentation_id": 10 + ord(name)}
        for name in sub_ports
    ]
    return resource("OS::Neutron::Trunk", port=ref(parent), sub_ports=carried, **properties)


class TrunksTest(PortTest):
    def carried(self, name):
        return [one["port_id"] for one in self.cloud(name)["sub_ports"]]

    def test_sub_ports_pass_between_trunks_and_a_locked_trunk_stays_locked(self):
        ports = {name: port() for name in "abxy"}
        self.build(**ports, one=trunk("a", "x", admin_state_up=False), two=trunk("b", "y"))
        self.build(**ports, one=trunk("a", "y", admin_state_up=False), two=trunk("b", "x"))
        self.assertEqual([*map(self.id_of, "yx")], self.carried("one") + self.carried("two"))
        self.assertFalse(self.cloud("one")["admin_state_up"])
        self.assertEqual({}, self.drift())
        self.assert_deletes_cleanly()
        self.assert_nothing_was_refused()

    def test_an_update_leaves_a_sub_port_that_someone_added(self):
        ports = {name: port() for name in "axyz"}
        self.build(**ports, trunk=trunk("a", "x"))
        theirs = {"port_id": self.id_of("z"), "segmentation_type": "vlan", "segmentation_id": 7}
        self.neutron.trunks.act(self.id_of("trunk"), "add_subports", {"sub_ports": [theirs]})
        self.build(**ports, trunk=trunk("a", "y"))
        self.assertEqual([*map(self.id_of, "zy")], self.carried("trunk"))
        self.assertEqual({"trunk": {"sub_ports"}}, self.drift())

    def test_sub_ports_change_although_a_reply_is_lost(self):
        ports = {name: port() for name in "axy"}
        self.build(**ports, trunk=trunk("a", "x"))
        losses = ({"drop": "after"}, {"drop": "before"}, {"status": 504, "lands_after": 0.1})
        for name, how in zip("yxy", losses, strict=True):
            faults = [
                self.lab.simulator.inject("network", "PUT", action, count=1, **how)
                for action in ("add_subports", "remove_subports")
            ]
            self.build(**ports, trunk=trunk("a", name))
            self.assertEqual([self.id_of(name)], self.carried("trunk"))
            self.assertEqual([1, 1], [fault.hits for fault in faults])
        self.assert_deletes_cleanly()

    def test_a_server_that_takes_the_trunks_port_goes_before_it(self):
        vm = server(networks=[{"port": attr("trunk", "port_id")}])
        self.build(a=port(), trunk=trunk("a"), vm=vm)
        self.assertEqual(self.id_of("vm"), self.cloud("a")["device_id"])
        self.assert_deletes_cleanly()
