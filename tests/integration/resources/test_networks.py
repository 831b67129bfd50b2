from heatlite.engine import UNATTENDED
from heatlite.template.faults import TemplateError
from tests.integration.resources.network_base import (
    LINK,
    NET,
    ROUTER,
    SUBNET,
    NetworkTest,
    neutron,
    ref,
)
from tests.integration.resources.server_base import failing_after, server

POOLS = [{"start": "10.1.0.10", "end": "10.1.0.20"}]
WHOLE_RANGE = [{"start": "10.1.0.2", "end": "10.1.0.254"}]


def subnet(**properties):
    return neutron("Subnet", **SUBNET["properties"] | properties)


class RequestTest(NetworkTest):
    def test_unset_properties_are_left_out_and_value_specs_are_merged_in(self):
        self.build(net=neutron("Net", name="a", value_specs={"mtu": 1400, "name": "b"}))
        body = self.sent("POST", "/networks")[0].body["network"]
        del body["description"]
        self.assertEqual({"name": "b", "admin_state_up": True, "shared": False, "mtu": 1400}, body)
        self.assertEqual(set(), self.drift())

    def test_an_update_sends_only_the_value_specs_that_change(self):
        specs = {"availability_zone_hints": ["nova"], "description": "mine", "name": "b"}
        self.build(net=neutron("Net", name="a", value_specs=specs))
        self.assertEqual("mine", self.record("networks", "net")["description"])
        specs = {"availability_zone_hints": ["nova"], "mtu": 1300}
        self.build(net=neutron("Net", name="a", value_specs=specs))
        body = self.sent("PUT", "/networks")[-1].body["network"]
        self.assertEqual({"mtu": 1300, "description": "", "name": "a"}, body)

    def test_properties_that_are_taken_out_go_back_to_their_defaults(self):
        self.sim.add("QoS policy", "slow")
        given = {"qos_policy": "slow", "dns_domain": "a.example.", "port_security_enabled": False}
        self.build(net=neutron("Net", tags=["x", "x"], **given))
        self.assertEqual(set(), self.drift())
        self.build(net=NET)
        defaults = {
            "qos_policy_id": None,
            "dns_domain": "",
            "port_security_enabled": True,
            "tags": [],
        }
        self.assertEqual(defaults, {key: self.record("networks", "net")[key] for key in defaults})

    def test_value_specs_that_are_taken_out_go_back_to_their_defaults(self):
        specs = {"port_security_enabled": False, "mtu": 1300, "router:external": True}
        self.build(net=neutron("Net", value_specs=specs))
        first = self.id_of("net")
        self.build(net=NET)
        now = self.record("networks", "net")
        self.assertEqual([first, True, 1500, False], [now[key] for key in ("id", *specs)])

    def test_taking_out_a_value_spec_with_no_known_default_replaces_but_not_for_heats_api(self):
        for observer, is_kept in ((None, False), (UNATTENDED, True)):
            self.build(net=neutron("Net", value_specs={"availability_zone_hints": ["nova"]}))
            first = self.id_of("net")
            self.succeeded(self.lab.apply({"resources": {"net": NET}}, observer=observer))
            self.assertEqual(is_kept, first == self.id_of("net"))
            self.lab.delete()

    def test_the_projects_default_policy_is_no_drift(self):
        self.build(net=NET)
        policy = self.neutron.qos_policies.create({"is_default": True})["id"]
        self.sim.set("networks", self.id_of("net"), qos_policy_id=policy)
        self.assertEqual(set(), self.drift())

    def test_a_network_or_router_in_error_fails_a_check_and_is_then_replaced(self):
        for kind, subject in (("networks", NET), ("routers", ROUTER)):
            self.build(subject=subject)
            self.sim.set(kind, first := self.id_of("subject"), status="ERROR")
            self.assertEqual({"status"}, self.drift())
            self.lab.engine.perform("test", "check")
            self.assertEqual("CHECK_FAILED", self.lab.resources()["subject"].state)
            self.build(subject=subject)
            self.assertNotEqual(first, self.id_of("subject"))

    def test_drift_costs_the_same_however_many_objects_there_are(self):
        def calls(count):
            resources = {}
            for n in range(count):
                net, port, router = (ref(f"{kind}{n}") for kind in ("net", "port", "router"))
                resources |= {
                    f"net{n}": NET,
                    f"subnet{n}": subnet(network=net),
                    f"router{n}": neutron("Router", external_gateway_info={"network": "public"}),
                    f"link{n}": neutron("RouterInterface", router=router, subnet=ref(f"subnet{n}")),
                    f"group{n}": neutron("SecurityGroup", rules=[{"protocol": "icmp"}]),
                    f"rule{n}": neutron("SecurityGroupRule", security_group=ref(f"group{n}")),
                    f"port{n}": neutron(
                        "Port",
                        network=net,
                        fixed_ips=[{"subnet": ref(f"subnet{n}")}],
                        security_groups=[ref(f"group{n}")],
                    ),
                    f"ip{n}": neutron("FloatingIP", floating_network="public", port_id=port),
                }
            self.build(**resources)
            self.sim.calls.clear()
            self.assertEqual(set(), self.drift())
            return sorted(call.path for call in self.sent("GET", ""))

        self.assertEqual(calls(5), calls(12))

    def test_a_policy_that_is_gone_does_not_make_the_network_count_as_deleted(self):
        self.sim.add("QoS policy", "slow")
        self.build(net=neutron("Net", qos_policy="slow"))
        self.sim.remove("policies", self.record("networks", "net")["qos_policy_id"])
        self.assertEqual({"qos_policy"}, self.drift())

    def test_a_refused_update_costs_no_replacement(self):
        self.build(net=NET)
        first = self.id_of("net")
        self.assertIn("colour", self.failure(net=neutron("Net", value_specs={"colour": "red"})))
        self.build(net=NET)
        self.assertEqual(first, self.id_of("net"))

    def test_a_marker_is_hidden_and_is_taken_off_what_is_retained(self):
        outputs = {"text": {"value": {"get_attr": ["net", "show", "description"]}}}
        resources = {"net": {**NET, "deletion_policy": "Retain"}}
        self.assertEqual(
            "", self.lab.apply({"resources": resources, "outputs": outputs}).outputs["text"]
        )
        self.lab.delete()
        (kept,) = self.sim.inventory()["networks"].values()
        self.assertEqual("", kept["description"])

    def test_an_external_network_must_exist_and_is_left_alone(self):
        self.assertIn("could not be found", self.failure(net={**NET, "external_id": "nothing"}))
        theirs = self.neutron.networks.create({})["id"]
        self.build(net={**NET, "external_id": theirs}, subnet=SUBNET)
        self.succeeded(self.lab.delete())
        self.assertEqual({"networks": [theirs]}, self.lab.leaks())

    def test_agents_follow_the_template(self):
        def agents(*ids):
            router = neutron("Router", l3_agent_ids=list(ids), ha=True)
            self.build(net=neutron("Net", dhcp_agent_ids=list(ids)), router=router)
            paths = (f"networks/{self.id_of('net')}/dhcp", f"routers/{self.id_of('router')}/l3")
            for path in paths:
                found = self.neutron.networks.rest.get(f"/v2.0/{path}-agents")["agents"]
                self.assertEqual(list(ids), [agent["id"] for agent in found])

        agents("a", "b")
        agents("b", "c")
        self.neutron.networks.rest.request(
            "DELETE", f"/v2.0/agents/b/l3-routers/{self.id_of('router')}"
        )
        self.assertEqual({"l3_agent_ids"}, self.drift())

    def test_properties_that_do_not_go_together_are_refused(self):
        for words, resource in {
            "cidr or subnetpool": neutron("Subnet", network="private"),
            "cidr or prefixlen": subnet(prefixlen=24),
            "need ip_version 6": subnet(ipv6_ra_mode="slaac"),
            "must be equal": subnet(
                ip_version=6, ipv6_ra_mode="slaac", ipv6_address_mode="dhcpv6-stateful"
            ),
            "not an IP address": subnet(gateway_ip="first"),
            "former name": subnet(network_id="private", network="public"),
            "no segmentation_id": neutron("ProviderNet", network_type="flat", segmentation_id=1),
            "one of subnet and port": neutron("RouterInterface", router="router1"),
            "several agents": neutron("Router", l3_agent_ids=["a", "b"]),
            "'network' is required": neutron("RouterGateway", router_id="router1"),
        }.items():
            error = self.assertRaises(TemplateError, self.attempt, net=NET, subject=resource)
            self.assertIn(words, str(error))
        self.assertEqual({}, self.lab.leaks())

    def test_going_from_old_names_to_new_ones_changes_nothing(self):
        old = {"network_id": ref("net"), "cidr": "10.1.0.0/24"}
        self.build(
            net={"type": "OS::Quantum::Net"},
            subnet={"type": "OS::Quantum::Subnet", "properties": old},
        )
        before = self.sim.inventory()
        self.assertEqual(
            [], list(self.lab.plan({"resources": {"net": NET, "subnet": SUBNET}}).changes)
        )
        self.build(net=NET, subnet=SUBNET)
        self.assertEqual(before, self.sim.inventory())

    def test_an_environment_that_maps_a_type_maps_its_alias(self):
        environment = {"resource_registry": {"OS::Neutron::Net": "OS::Heat::None"}}
        template = {"resources": {"net": {"type": "OS::Quantum::Net"}}}
        self.succeeded(self.lab.apply(template, environment=environment))
        self.assertEqual({}, self.lab.leaks())


class SubnetTest(NetworkTest):
    def test_a_null_or_empty_gateway_means_none(self):
        self.build(
            net=NET, null=subnet(gateway_ip=None), empty=subnet(gateway_ip="", cidr="10.2.0.0/24")
        )
        gateways = [self.record("subnets", name)["gateway_ip"] for name in ("null", "empty")]
        self.assertEqual([None, None], gateways)
        self.assertEqual(set(), self.drift())

    def test_the_default_pools_make_way_for_a_new_gateway(self):
        self.build(net=NET, subnet=SUBNET)
        self.build(net=NET, subnet=subnet(gateway_ip="10.1.0.254"))
        pools = self.record("subnets", "subnet")["allocation_pools"]
        self.assertEqual([{"start": "10.1.0.1", "end": "10.1.0.253"}], pools)

    def test_pools_and_a_gateway_that_are_taken_out_leave_none_only_through_heats_api(self):
        given = subnet(allocation_pools=POOLS, gateway_ip="10.1.0.5")
        for observer, expected in ((None, (WHOLE_RANGE, "10.1.0.1")), (UNATTENDED, ([], None))):
            for one in (given, SUBNET):
                template = {"resources": {"net": NET, "subnet": one}}
                self.succeeded(self.lab.apply(template, observer=observer))
            now = self.record("subnets", "subnet")
            self.assertEqual(expected, (now["allocation_pools"], now["gateway_ip"]))

    def test_a_rollback_through_heats_api_gives_the_whole_range_back(self):
        self.build(net=NET, subnet=SUBNET)
        new = {
            "net": NET,
            "subnet": subnet(allocation_pools=POOLS),
            "then": failing_after("subnet"),
        }
        stack = self.lab.apply({"resources": new}, observer=UNATTENDED, rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state, stack.record.reason)
        self.assertEqual(WHOLE_RANGE, self.record("subnets", "subnet")["allocation_pools"])

    def test_an_added_route_is_drift_that_only_a_repair_removes(self):
        ours, theirs = ({"destination": f"10.{n}.0.0/16", "nexthop": "10.1.0.9"} for n in (8, 9))
        self.build(net=NET, subnet=SUBNET)
        self.neutron.subnets.update(self.id_of("subnet"), {"host_routes": [theirs]})
        (drift,) = self.lab.engine.drift("test")
        self.assertIn("10.9.0.0/16", drift.additions["host_routes"][0])
        for repair, expected in ((False, [ours, theirs]), (True, [ours])):
            self.build(net=NET, subnet=subnet(host_routes=[ours]), repair=repair)
            self.assertEqual(expected, self.record("subnets", "subnet")["host_routes"])

    def test_another_spelling_of_an_address_is_no_drift(self):
        self.build(net=NET, subnet=subnet(ip_version=6, cidr="fd00::/64", gateway_ip="FD00:0::1"))
        self.sim.set("subnets", self.id_of("subnet"), gateway_ip="fd00::1")
        self.assertEqual(set(), self.drift())

    def test_a_range_can_come_from_a_pool(self):
        self.sim.add("subnet pool", "pool", prefixes=["10.8.0.0/16"])
        self.build(net=NET, subnet=subnet(cidr=None, subnetpool="pool", prefixlen=26))
        self.assertEqual("10.8.0.0/26", self.record("subnets", "subnet")["cidr"])

    def test_a_segment_is_found_by_name_at_a_create_or_later(self):
        self.sim.add("segment", "rack")
        tied = subnet(cidr="10.2.0.0/24", segment="rack")
        self.build(net=NET, subnet=SUBNET, tied=tied)
        before = self.id_of("subnet")
        self.build(net=NET, subnet=subnet(segment="rack"), tied=tied)
        segments = {self.record("subnets", name)["segment_id"] for name in ("subnet", "tied")}
        self.assertEqual({self.neutron.segments.find("rack")["id"]}, segments)
        self.assertEqual((before, set()), (self.id_of("subnet"), self.drift()))

    def test_a_subnet_that_made_way_comes_back_for_a_later_change(self):
        self.build(net=NET, subnet=SUBNET)
        self.failure(net=NET, subnet=subnet(subnetpool=""), then=failing_after("subnet"))
        self.build(net=NET, subnet=subnet(name="later"))
        self.assertEqual(
            ["later"], [one["name"] for one in self.sim.inventory()["subnets"].values()]
        )
        self.assert_deletes_cleanly()

    def test_a_rollback_brings_back_a_subnet_that_made_way(self):
        self.build(net=NET, subnet=subnet(name="old"))
        new = subnet(name="new", subnetpool="")
        stack = self.attempt(net=NET, subnet=new, then=failing_after("subnet"), rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state, stack.record.reason)
        self.assertEqual([self.id_of("subnet")], list(self.sim.inventory()["subnets"]))
        self.assertEqual("old", self.record("subnets", "subnet")["name"])
        self.assert_deletes_cleanly()

    def test_a_subnet_in_use_does_not_make_way_and_names_what_is_on_it(self):
        rest = {"net": NET, "router": ROUTER, "link": LINK}
        self.build(subnet=SUBNET, **rest)
        before = self.sim.inventory()
        (port_id,) = before["ports"]
        reason = self.refused(subnet=subnet(subnetpool=""), **rest)
        self.assertIn(
            f"cannot be deleted before its replacement: it is in use by port {port_id}", reason
        )
        self.build(subnet=SUBNET, **rest)
        self.assertEqual(before, self.sim.inventory())

    def test_a_retained_subnet_does_not_make_way(self):
        retained = {"deletion_policy": "Retain"}
        self.build(net=NET, subnet=SUBNET | retained)
        first = self.id_of("subnet")
        self.assertIn("retained", self.refused(net=NET, subnet=subnet(subnetpool="") | retained))
        self.assertEqual([first], list(self.sim.inventory()["subnets"]))

    def test_a_plan_says_that_a_retained_subnet_keeps_its_network(self):
        self.build(net=NET, subnet=SUBNET | {"deletion_policy": "Retain"})
        reasons = {c.path: c.reasons[0] for c in self.lab.plan({"resources": {}}).changes}
        self.assertTrue(reasons["subnet"].endswith("stays in the cloud"), reasons)
        self.assertIn("stays in the cloud: the retained subnet cannot exist", reasons["net"])

    def test_a_retained_subnet_that_is_gone_can_be_repaired(self):
        resources = {"net": NET, "subnet": SUBNET | {"deletion_policy": "Retain"}}
        self.build(**resources)
        self.neutron.subnets.delete(self.id_of("subnet"))
        self.build(repair=True, **resources)
        self.assertEqual([self.id_of("subnet")], list(self.sim.inventory()["subnets"]))


class OrderTest(NetworkTest):
    def check_users_wait_for_the_subnet(self, network, parameters=None, **others):
        """The subnet is slow to come and they are slow to go, so no order is right by chance."""
        resources = {
            "vm": server(networks=[{"network": network}]),
            "port": neutron("Port", network=network),
            "router": neutron("Router", external_gateway_info={"network": network}),
            "bare": ROUTER,
            "gateway": neutron("RouterGateway", router_id=ref("bare"), network_id=network),
            "subnet": subnet(network=network),
        }
        self.sim.inject("network", "POST", "/subnets", latency=5)
        self.sim.inject("network", "DELETE", "/(ports|routers)", latency=5)
        self.sim.inject("network", "PUT", "/routers", latency=2)
        self.succeeded(
            self.lab.apply({"parameters": parameters or {}, "resources": resources | others})
        )
        made = self.sim.inventory()
        addresses = [port["fixed_ips"] for port in made["ports"].values()]
        addresses += [
            r["external_gateway_info"]["external_fixed_ips"] for r in made["routers"].values()
        ]
        self.assertEqual([1] * 4, [len(held) for held in addresses])
        self.succeeded(self.lab.delete())
        self.assertEqual({204}, {call.status for call in self.sent("DELETE", "/subnets")})
        self.sim.clear_faults()

    def test_what_names_only_a_network_of_the_stack_waits_for_its_subnets(self):
        net = neutron("Net", value_specs={"router:external": True})
        self.check_users_wait_for_the_subnet(ref("net"), net=net)

    def test_what_names_only_an_existing_network_waits_for_its_new_subnets(self):
        self.neutron.networks.create({"name": "theirs", "router:external": True})
        self.check_users_wait_for_the_subnet("theirs")
        parameters = {"net": {"type": "string", "default": "theirs"}}
        self.check_users_wait_for_the_subnet({"get_param": "net"}, parameters)

    def test_a_subnet_may_itself_depend_on_a_server_of_its_network(self):
        address = {"get_attr": ["vm", "first_address"]}
        later = subnet(cidr="10.2.0.0/24", dns_nameservers=[address])
        self.build(
            net=NET, first=SUBNET, vm=server(networks=[{"network": ref("net")}]), later=later
        )
        self.assertEqual(["10.1.0.2"], self.record("subnets", "later")["dns_nameservers"])
        self.assert_deletes_cleanly()


class ConflictTest(NetworkTest):
    def test_a_passing_conflict_is_waited_out(self):
        self.sim.inject("network", "POST", "/networks", status=409, count=3)
        self.sim.inject("network", "DELETE", "/networks", status=409, count=3)
        self.build(net=NET)
        self.assert_deletes_cleanly()

    def test_a_lasting_conflict_is_retried_ever_more_slowly_and_then_fails(self):
        self.sim.inject("network", "POST", "/networks", status=409, message="Busy.")
        self.assertIn("Busy.", self.failure(net=NET))
        times = [call.time for call in self.sent("POST", "/networks")]
        self.assertEqual(9, len(times))
        self.assertGreater(times[-1] - times[-2], 10 * (times[1] - times[0]))

    def test_a_quota_fails_at_once_with_its_message(self):
        self.sim.knobs.quotas["network"] = 0
        self.assertIn("Quota exceeded", self.failure(net=NET))
        self.assertEqual([409], [call.status for call in self.sent("POST", "/networks")])

    def test_a_blocked_delete_names_the_port_of_someone_else(self):
        private = self.neutron.networks.find("private")["id"]
        for resources in ({"net": NET, "subnet": SUBNET}, {"net": NET}, {"router": ROUTER}):
            self.build(**resources)
            network = self.id_of("net") if "net" in resources else private
            port = self.neutron.ports.create({"network_id": network, "name": "theirs"})["id"]
            if "router" in resources:
                self.neutron.routers.act(
                    self.id_of("router"), "add_router_interface", {"port_id": port}
                )
            self.assertIn(f"port {port} named 'theirs'", self.lab.delete().record.reason)
            self.sim.set("ports", port, device_id="")
            self.neutron.ports.delete(port)
            self.assert_deletes_cleanly()
