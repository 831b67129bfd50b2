"""A server's ports, addresses and security groups."""

import dataclasses
import json
from unittest import mock

from heatlite.cloud.errors import Unavailable
from heatlite.resources.nova.server import Server
from tests.integration.resources.server_base import ServerTest, failing_after, server

PRIVATE = {"network": "private"}


class InterfaceTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.sim.add("network", "back", cidr="192.0.2.0/24")

    def floating_ip(self):
        neutron = self.lab.cloud.network
        fields = {"floating_network_id": neutron.networks.find("public")["id"]}
        return neutron.floating_ips.create(fields)

    def target_of(self, floating_ip):
        return self.lab.cloud.network.floating_ips.get(floating_ip["id"])["port_id"]

    def test_extra_properties_reach_the_port(self):
        policy = self.sim.add("QoS policy", "slow")
        extras = {
            "mac_address": "fa:16:3e:00:00:01",
            "admin_state_up": False,
            "qos_policy": "slow",
            "port_security_enabled": False,
            "value_specs": {"description": "mine"},
        }
        self.build(server(networks=[{"subnet": "back-subnet", "port_extra_properties": extras}]))
        (port,) = self.ports()
        self.assertEqual(
            ("fa:16:3e:00:00:01", False), (port["mac_address"], port["admin_state_up"])
        )
        self.assertEqual((policy["id"], "mine"), (port["qos_policy_id"], port["description"]))
        self.assertIs(False, port["port_security_enabled"])
        self.assertEqual(set(), self.drift())
        self.assert_deletes_cleanly()

    def test_only_the_interfaces_that_differ_are_touched(self):
        self.build(server())
        (kept,) = self.ports()
        more = server(networks=[{"network": "back", "fixed_ip": "192.0.2.9"}, PRIVATE])
        self.assertEqual(("UPDATE", "NONE"), self.planned(more))
        self.build(more)
        self.assertEqual([kept["fixed_ips"][0]["ip_address"], "192.0.2.9"], self.addresses())
        fewer = server(networks=[{"subnet": "private-subnet"}])
        self.assertEqual(("UPDATE", "INTERRUPTS"), self.planned(fewer))
        self.build(fewer)
        self.assertEqual([kept["id"]], list(self.all("ports")))

    def test_addresses_are_current_after_an_update_although_nova_lags(self):
        self.build(server())
        self.sim.timings = dataclasses.replace(self.sim.timings, address_lag=45, detach=40)
        found = self.attribute(server(networks=[{"network": "back", "fixed_ip": "192.0.2.9"}]))
        self.assertEqual("192.0.2.9", found["first_address"])
        self.assertEqual([["192.0.2.9"]] * 2, list(found["networks"].values()))

    def test_a_port_that_is_no_longer_named_is_detached_and_left(self):
        port = self.outside_port()
        self.build(server(networks=[{"port": port["id"]}]))
        self.build(server())
        self.assertEqual(("", 1), (self.all("ports")[port["id"]]["device_id"], len(self.ports())))
        self.assert_deletes_cleanly(ports=[port["id"]])

    def test_a_port_and_an_address_move_to_the_replacement_and_back_on_rollback(self):
        port = self.outside_port()
        networks = [{"port": port["id"]}, {"network": "back", "fixed_ip": "192.0.2.9"}]
        old = self.build(server(networks=networks))["id"]
        addresses, new = self.addresses(), server(networks=networks, user_data="new")

        self.attempt(new, {"bad": failing_after("vm")}, rollback=True)
        self.assertEqual(([old], addresses), (list(self.all("servers")), self.addresses()))
        self.sim.fail_next("servers")
        self.attempt(new, rollback=True)
        self.assertEqual(([old], addresses), (list(self.all("servers")), self.addresses()))

        self.assertNotEqual(old, self.build(new)["id"])
        self.assertEqual(addresses, self.addresses())
        self.assert_deletes_cleanly(ports=[port["id"]])

    def test_a_broken_server_is_deleted_to_free_its_port_unless_it_is_retained(self):
        networks = [{"port": self.outside_port()["id"]}]
        self.sim.set("servers", self.build(server(networks=networks))["id"], status="ERROR")
        retained = {"deletion_policy": "Retain"}
        old = self.build(server(networks=networks, user_data="new"))["id"]
        self.assertEqual([old], list(self.all("servers")))
        self.sim.set("servers", old, status="ERROR")
        reason = self.refused(server(networks=networks, user_data="newer") | retained)
        self.assertIn(f"server {old} is in status ERROR", reason)

    def test_going_back_leaves_no_port_whose_id_was_never_learnt(self):
        self.build(server())
        before = list(self.all("ports"))
        self.lose_track_of("/ports", server(networks=[PRIVATE, {"network": "back"}]))
        self.assertEqual(2, len(self.all("ports")))
        self.build(server())
        self.assertEqual(before, list(self.all("ports")))

    def test_a_server_whose_id_was_never_learnt_gives_its_port_to_a_successor(self):
        networks = [{"port": self.outside_port()["id"]}]
        self.lose_track_of("/servers", server(networks=networks))
        (lost,) = self.all("servers")
        self.build(server(networks=networks, user_data="new"))
        self.assertNotIn(lost, self.all("servers"))

    def lose_track_of(self, path, vm):
        """The create takes effect, but neither its reply nor the search for it comes back."""
        self.sim.inject(method="POST", path=f"^{path}$", drop="after")
        with mock.patch.object(Server, "find_marked", side_effect=Unavailable("down")):
            self.failure(vm)
        self.sim.clear_faults()

    def test_lost_replies_to_attach_and_detach_are_survived(self):
        self.build(server())
        faults = [
            self.sim.inject(method=method, path="os-interface", count=1, drop="after")
            for method in ("POST", "DELETE")
        ]
        self.build(server(networks=[{"network": "back", "fixed_ip": "192.0.2.9"}]))
        self.assertEqual((["192.0.2.9"], [1, 1]), (self.addresses(), [f.hits for f in faults]))

    def test_a_floating_ip_follows_the_server_and_is_let_go(self):
        floating = self.floating_ip()
        networks = [{**PRIVATE, "floating_ip": floating["id"]}]
        found = self.attribute(server(networks=networks), "networks", "private")
        self.assertEqual([*self.addresses(), floating["floating_ip_address"]], found)
        new = server(networks=networks, user_data="new")
        self.attempt(new, {"bad": failing_after("vm")}, rollback=True)
        self.assertEqual(self.ports()[0]["id"], self.target_of(floating))
        self.build(new)
        self.assertEqual(self.ports()[0]["id"], self.target_of(floating))
        self.build(server(user_data="new"))
        self.assertIsNone(self.target_of(floating))

    def test_security_groups_change_in_place_and_go_back_to_the_default(self):
        group = self.sim.add("security group", "web")
        self.build(server())
        (before,) = self.ports()
        self.assertEqual(("UPDATE", "NONE"), self.planned(server(security_groups=["web"])))
        self.build(server(security_groups=["web"]))
        self.assertEqual([group["id"]], self.all("ports")[before["id"]]["security_groups"])
        self.build(server())
        self.assertEqual(before["security_groups"], self.ports()[0]["security_groups"])

    def test_drift_of_ports_and_groups_is_found_and_repaired(self):
        self.sim.add("security group", "web")
        vm = server(networks=[PRIVATE, {"subnet": "back-subnet"}], security_groups=["web"])
        self.build(vm)
        one, other = self.ports()
        self.lab.cloud.network.ports.delete(one["id"])
        self.lab.cloud.network.ports.update(other["id"], {"security_groups": []})
        self.assertEqual({"networks", "security_groups"}, self.drift())
        self.build(vm, repair=True)
        self.assertEqual((set(), 2), (self.drift(), len(self.ports())))

    def test_a_renamed_network_is_no_drift(self):
        self.build(server())
        self.sim.set("networks", self.ports()[0]["network_id"], name="renamed")
        self.assertEqual([], self.lab.engine.drift("test"))

    def test_a_group_that_others_added_outlives_an_update_but_not_a_repair(self):
        web, db, extra = (self.sim.add("security group", n)["id"] for n in ("web", "db", "extra"))
        self.build(server(security_groups=["web"]))
        self.sim.set("ports", self.ports()[0]["id"], security_groups=[web, extra])
        vm = server(security_groups=["db"])
        self.build(vm)
        self.assertEqual({db, extra}, set(self.ports()[0]["security_groups"]))
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual({"security_groups": [f'"{extra}"']}, drift.additions)
        self.assertIn('"db"', drift.properties["security_groups"][1])
        self.build(vm, repair=True)
        self.assertEqual([db], self.ports()[0]["security_groups"])

    def test_port_security_that_was_turned_off_is_drift_and_is_repaired(self):
        self.build(server())
        (before,) = self.ports()
        self.sim.set("ports", before["id"], security_groups=[], port_security_enabled=False)
        self.assertEqual({"security_groups"}, self.drift())
        self.build(server(), repair=True)
        for key in ("security_groups", "port_security_enabled"):
            self.assertEqual(before[key], self.ports()[0][key])

    def test_a_network_without_port_security_is_no_drift(self):
        self.sim.add("network", "open", cidr="198.51.100.0/24", port_security_enabled=False)
        self.build(server(networks=[{"network": "open"}]))
        self.assertEqual((False, set()), (self.ports()[0]["port_security_enabled"], self.drift()))


class ForeignInterfaceTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.sim.add("network", "back", cidr="192.0.2.0/24")
        self.build(server())

    def attach_by_hand(self, network):
        cloud = self.lab.cloud
        network_id = cloud.network.networks.find(network)["id"]
        nova = cloud.compute.client.servers
        return nova.interface_attach(self.id_of("vm"), None, network_id, None).port_id

    def port_ids(self):
        return {port["id"] for port in self.ports()}

    def test_it_stays_while_the_same_network_is_added_and_removed(self):
        self.attach_by_hand("back")
        before = self.port_ids()
        self.build(server(networks=[PRIVATE, {"network": "back"}]))
        self.assertEqual((3, True), (len(self.ports()), before < self.port_ids()))
        self.build(server())
        self.assertEqual(before, self.port_ids())

    def test_it_stays_when_the_servers_own_port_on_that_network_goes(self):
        foreign = self.attach_by_hand("private")
        new = server(networks=[{"network": "back"}])
        refusal = self.sim.inject("compute", "POST", "os-interface", status=403)
        self.failure(new)
        refusal.remove()
        self.build(new)
        self.assertEqual((2, True), (len(self.ports()), foreign in self.port_ids()))

    def test_it_keeps_its_security_groups(self):
        (own,), foreign = self.port_ids(), self.attach_by_hand("back")
        groups = self.all("ports")[foreign]["security_groups"]
        web = self.lab.cloud.network.security_groups.create({"name": "web"})["id"]
        self.build(server(security_groups=["web"]))
        found = [self.all("ports")[one]["security_groups"] for one in (own, foreign)]
        self.assertEqual([[web], groups], found)

    def test_it_is_an_addition_that_a_repair_detaches(self):
        before, foreign = self.port_ids(), self.attach_by_hand("back")
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual({"networks": [f"the interface of port {foreign}"]}, drift.additions)
        self.assertEqual([PRIVATE, {"port": foreign}], json.loads(drift.properties["networks"][1]))
        self.assertEqual(("UPDATE", "INTERRUPTS"), self.planned(server(), repair=True))
        self.build(server(), repair=True)
        self.assertEqual((before, set()), (self.port_ids(), self.drift()))

    def test_a_port_resource_that_names_the_server_as_its_device_is_no_drift(self):
        properties = {"network": "back", "device_id": {"get_resource": "vm"}}
        self.build(server(), {"port": {"type": "OS::Neutron::Port", "properties": properties}})
        self.assertEqual((2, set()), (len(self.ports()), self.drift()))

    def test_it_is_drift_until_the_template_names_it_and_so_takes_charge_of_it(self):
        foreign = self.attach_by_hand("back")
        self.assertEqual({"networks"}, self.drift())
        self.build(server(networks=[PRIVATE, {"port": foreign}]))
        self.assertEqual(set(), self.drift())
        self.build(server())
        self.assertNotIn(foreign, self.port_ids())


class AddressAttributeTest(ServerTest):
    def test_addresses_show_no_marker(self):
        net = {"get_resource": "net"}
        subnet = {"network": net, "cidr": "10.1.0.0/24"}
        resources = {
            "net": {"type": "OS::Neutron::Net"},
            "subnet": {"type": "OS::Neutron::Subnet", "properties": subnet},
            "vm": server(networks=[{"subnet": {"get_resource": "subnet"}}]),
        }
        outputs = {"all": {"value": {"get_attr": ["vm", "addresses"]}}}
        stack = self.succeeded(self.lab.apply({"resources": resources, "outputs": outputs}))
        (entry,) = stack.outputs["all"][self.id_of("net")]
        shown = [entry["network"], *entry["subnets"]]
        self.assertEqual(["", ""], [one["description"] for one in shown])

    def test_networks_need_no_router_extension(self):
        self.sim.behave_as("no-routers")
        found = self.attribute(server(), "networks", "private")
        self.assertEqual(self.addresses(), found)
