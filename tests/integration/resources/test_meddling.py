"""Networks and servers that others change too: what is drift, and what a repair may take away."""

from tests.unit.engine.base import Asker, ref, server, stack, volume
from tests.unit.engine.parts import CloudTest, bad, disk, network, of, param, port, subnet

VIP, ANYONE = {"ip_address": "10.0.0.200"}, {"ip_address": "0.0.0.0/0"}
PAIRS = "allowed_address_pairs"


def tcp(number):
    return {"protocol": "tcp", "port_range_min": number, "port_range_max": number}


def extras(**properties):
    return server(networks=[{"network": "private", "port_extra_properties": properties}])


class MeddlingTest(CloudTest):
    @property
    def neutron(self):
        return self.lab.cloud.network

    def drift(self):
        (one,) = self.lab.engine.drift("test")
        return one

    def ports(self):
        return [one for one in self.held("ports").values() if one["device_id"] == self.ids()["s"]]

    def repair(self, template):
        """The plans that it asked about."""
        self.apply(template, repair=True, observer=(asker := Asker()))
        self.assert_settled(template)
        return asker.plans


class ServerPortsTest(MeddlingTest):
    def test_an_added_address_pair_is_drift_and_goes_only_with_consent(self):
        basics = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
        for name, vm, own in (
            ("networks", server(), []),
            ("networks", server(networks=[]), []),
            ("networks", extras(allowed_address_pairs=[VIP]), [VIP]),
            ("SubnetId", of("AWS::EC2::Instance", SubnetId="private-subnet", **basics), []),
        ):
            self.apply(template := stack(s=vm))
            self.assert_settled(template)
            (before,) = self.ports()
            self.neutron.ports.update(before["id"], {PAIRS: [*own, ANYONE]})
            (added,) = self.drift().additions[name]
            self.assertRegex(added, f"0.0.0.0/0.* of port {before['id']}")
            self.assertEqual(1, len(self.repair(template)))
            (after,) = self.ports()
            self.assertEqual((before["id"], before[PAIRS]), (after["id"], after[PAIRS]))

    def test_settings_are_shown_as_the_template_has_them_and_repaired_in_place(self):
        self.apply(template := stack(s=extras(port_security_enabled=False)))
        (before,) = self.ports()
        groups = [self.neutron.security_groups.find("default")["id"]]
        changes = {"port_security_enabled": True, "security_groups": groups}
        self.neutron.ports.update(before["id"], changes | {"admin_state_up": False})
        start = '[{"network": "private", "port_extra_properties": {"port_security_enabled": '
        self.assertEqual(
            (start + "false}}]", start + 'true, "admin_state_up": false}}]'),
            self.drift().properties["networks"],
        )
        self.assertEqual([], self.repair(template))
        self.assertEqual([before["id"]], [one["id"] for one in self.ports()])

    def test_a_port_that_others_readdressed_outlasts_an_update_and_is_repaired_in_place(self):
        self.lab.simulator.add("network", "back", cidr="192.0.2.0/24")
        entry = {"subnet": "private-subnet", "fixed_ip": "10.0.0.50"}
        self.apply(stack(s=server(networks=[entry])))
        (own,) = self.ports()
        self.neutron.ports.update(own["id"], {"fixed_ips": [{"ip_address": "10.0.0.51"}]})
        self.apply(template := stack(s=server(networks=[entry, {"network": "back"}])))
        self.assertIn('"fixed_ip": "10.0.0.51"', self.drift().properties["networks"][1])
        (change,) = self.lab.plan(template, repair=True).changes
        self.assertEqual("INTERRUPTS", change.impact.name)
        self.repair(template)
        self.assertEqual(own["fixed_ips"], self.held("ports")[own["id"]]["fixed_ips"])

    def test_an_address_that_the_template_follows_can_be_changed_back(self):
        def at(address):
            return stack(s=server(networks=[{"subnet": "private-subnet", "fixed_ip": address}]))

        self.apply(at("10.0.0.50"))
        self.neutron.ports.update(
            self.ports()[0]["id"], {"fixed_ips": [{"ip_address": "10.0.0.51"}]}
        )
        for address in ("10.0.0.51", "10.0.0.50"):
            self.apply(at(address))
            self.assert_settled(at(address))

    def test_a_group_that_is_gone_and_not_the_stacks_is_an_obstacle(self):
        group = self.neutron.security_groups.create({"name": "theirs"})
        self.apply(template := stack(s=server(security_groups=["theirs"])))
        self.neutron.ports.update(self.ports()[0]["id"], {"security_groups": []})
        self.neutron.security_groups.delete(group["id"])
        self.assertIn("no security group 'theirs'", self.drift().obstacles["security_groups"])
        self.apply(template, repair=True)

    def test_a_group_that_is_gone_and_the_stacks_is_made_again(self):
        group = of("OS::Neutron::SecurityGroup")
        self.apply(template := stack(g=group, s=server(security_groups=[ref("g")])))
        self.neutron.ports.update(self.ports()[0]["id"], {"security_groups": []})
        self.neutron.security_groups.delete(self.ids()["g"])
        self.assertEqual([{}, {}], [one.obstacles for one in self.lab.engine.drift("test")])
        self.repair(template)

    def test_ports_stay_unfiltered_without_drift_when_their_network_begins_to_filter(self):
        users = {"p": port(network=ref("net")), "s": server(networks=[{"network": ref("net")}])}
        for settings in ({"port_security_enabled": False}, {}):
            template = stack(net=of("OS::Neutron::Net", **settings), subnet=subnet(), **users)
            self.apply(template)
            self.assert_settled(template)
        self.assertEqual({False}, {x["port_security_enabled"] for x in self.held("ports").values()})

    def test_addresses_show_the_subnets_of_a_network_that_was_just_made(self):
        template = stack(
            net=network(), subnet=subnet(), s=server(networks=[{"subnet": ref("subnet")}])
        )
        shown = {"get_attr": ["s", "addresses", ref("net"), 0, "network", "subnets"]}
        outputs = self.apply(template | {"outputs": {"o": {"value": shown}}}).outputs
        self.assertEqual([self.ids()["subnet"]], outputs["o"])

    def test_a_broken_server_is_replaced_unless_that_would_erase_its_volume(self):
        for goes_along in (False, True):
            self.apply(template := stack(v=volume(), s=server(**disk(ref("v"), goes_along))))
            old = self.ids()
            self.lab.simulator.set("servers", old["s"], status="ERROR")
            self.lab.engine.perform("test", "check")
            if goes_along:
                self.assertIn(f"ERASES volume {old['v']}", self.refused(template))
                self.lab.simulator.set("servers", old["s"], status="ACTIVE")
            self.apply(template)
            self.assertEqual([self.ids()["s"]], self.users(old["v"]))
            self.assert_deletes_cleanly()


class ValueSpecsTest(MeddlingTest):
    def test_what_neutron_adds_or_respells_is_no_drift(self):
        slaac = subnet("fd00::/64", ip_version=6, ipv6_address_mode="slaac")
        specs = {"fixed_ips": [{"subnet_id": ref("subnet")}]}
        pairs = [VIP | {"mac_address": "FA:16:3E:AA:00:02"}]
        p = port(network=ref("net"), value_specs=specs, allowed_address_pairs=pairs)
        self.apply(template := stack(net=network(), subnet=subnet(), six=slaac, p=p))
        stored = [VIP | {"mac_address": "fa:16:3e:aa:00:02"}]
        self.neutron.ports.update(self.ids()["p"], {PAIRS: stored})
        self.assertEqual(2, len(self.held("ports")[self.ids()["p"]]["fixed_ips"]))
        self.assert_settled(template)

    def test_an_added_entry_outlasts_an_update_and_goes_only_with_consent(self):
        self.apply(stack(p=port(value_specs={PAIRS: [VIP]})))
        self.neutron.ports.update(self.ids()["p"], {PAIRS: [VIP, ANYONE]})
        self.apply(template := stack(p=port(value_specs={PAIRS: [VIP], "description": "new"})))
        (added,) = self.drift().additions["value_specs"]
        self.assertIn("0.0.0.0/0", added)
        self.assertEqual(1, len(self.repair(template)))

    def test_dhcp_options_are_taken_out_in_place(self):
        ids = set()
        for names in (["mtu", "tftp-server"], ["mtu"], []):
            options = [{"opt_name": name, "opt_value": "1"} for name in names]
            self.apply(stack(p=port(value_specs={"extra_dhcp_opts": options} if names else {})))
            ids.add(self.ids()["p"])
            held = self.held("ports")[self.ids()["p"]]["extra_dhcp_opts"]
            self.assertEqual(names, [one["opt_name"] for one in held])
        self.assertEqual(1, len(ids))

    def test_what_took_the_place_of_a_secret_is_masked(self):
        specs = {"description": param("word")}
        ip = of("OS::Neutron::FloatingIP", floating_network="public", value_specs=specs)
        word = {"type": "string", "hidden": True, "default": "first-secret"}
        self.apply(stack(ip=ip) | {"parameters": {"word": word}})
        self.neutron.floating_ips.update(self.ids()["ip"], {"description": "second-secret"})
        self.assertEqual({"value_specs.description": ('"******"',) * 2}, self.drift().properties)


class VolumeTest(MeddlingTest):
    def test_the_space_that_cinder_strips_is_no_drift(self):
        self.apply(template := stack(v=volume(name=" data", description="A block of text.\n")))
        self.lab.simulator.set(
            "volumes", self.ids()["v"], name="data", description="A block of text."
        )
        self.assert_settled(template)


class RollbackTest(MeddlingTest):
    def test_it_leaves_a_rule_that_others_added_before_the_update_listed_it(self):
        def group(*numbers):
            return of("OS::Neutron::SecurityGroup", rules=[*map(tcp, numbers)])

        self.apply(stack(g=group(80)))
        rule = {"security_group_id": self.ids()["g"], "direction": "ingress", **tcp(22)}
        self.neutron.security_group_rules.create(rule)
        before = self.drift()
        self.lab.apply(stack(g=group(80, 22, 443), bad=bad("g")), rollback=True)
        self.assertEqual(before, self.drift())
        self.apply(stack(g=group(80, 22)))
        self.apply(stack(g=group(80)))
        self.assert_settled(stack(g=group(80)))

    def test_it_leaves_an_entry_that_others_added_before_the_update_listed_it(self):
        def parts(*names):
            tagged = of("OS::Neutron::Net", tags=list(names))
            return {"n": tagged, "v": volume(metadata=dict.fromkeys(names, "1"))}

        self.apply(stack(**parts("own")))
        self.neutron.networks.update(self.ids()["n"], {"tags": ["own", "theirs"]})
        self.lab.cloud.storage.client.volumes.set_metadata(self.ids()["v"], {"theirs": "1"})
        before = {one.path: one.additions for one in self.lab.engine.drift("test")}
        self.assertEqual(2, len(before))
        self.lab.apply(stack(**parts("own", "theirs", "new"), bad=bad("n", "v")), rollback=True)
        self.assertEqual(before, {one.path: one.additions for one in self.lab.engine.drift("test")})
        self.apply(stack(**parts("own", "theirs")))
        self.apply(stack(**parts("own")))
        self.assert_settled(stack(**parts("own")))
