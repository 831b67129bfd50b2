"""QoS, pools, sharing, port forwarding, single routes and VPN, beside other resources."""

from tests.integration.resources.network_base import LINK, NET, SUBNET, NetworkTest, neutron, ref

ONLINE = {
    "net": NET,
    "subnet": SUBNET,
    "router": neutron("Router", external_gateway_info={"network": "public"}),
    "link": LINK,
}
POLICY = neutron("QoSPolicy")


def limit(**more):
    return neutron("QoSBandwidthLimitRule", policy=ref("policy"), **{"max_kbps": 100} | more)


class QosTest(NetworkTest):
    def test_a_network_waits_for_the_rules_of_its_policy(self):
        self.build(policy=POLICY, net=neutron("Net", qos_policy=ref("policy")), rule=limit())
        posts = [call.path.rpartition("/")[2] for call in self.sent("POST", "")]
        self.assertEqual(["policies", "bandwidth_limit_rules", "networks"], posts)
        self.assert_deletes_cleanly()

    def test_a_renamed_rule_takes_the_place_of_the_old_one(self):
        self.build(policy=POLICY, old=limit())
        self.build(policy=POLICY, new=limit(max_kbps=200))
        self.assertEqual([self.id_of("new")], list(self.lab.leaks()["bandwidth_limit_rules"]))

    def test_two_rules_can_swap_their_directions(self):
        self.build(policy=POLICY, a=limit(), b=limit(direction="ingress", max_kbps=200))
        self.build(policy=POLICY, a=limit(direction="ingress"), b=limit(max_kbps=200))
        rules = self.neutron.qos_policies.get(self.id_of("policy"))["rules"]
        self.assertEqual(
            {"ingress": 100, "egress": 200}, {x["direction"]: x["max_kbps"] for x in rules}
        )

    def test_two_rules_for_one_direction_are_refused(self):
        self.assertIn("egress bandwidth limit", self.refused(policy=POLICY, a=limit(), b=limit()))

    def test_an_external_rule_is_found_without_its_policy(self):
        self.build(policy=POLICY, rule=limit())
        rule = {"type": "OS::Neutron::QoSBandwidthLimitRule", "external_id": self.id_of("rule")}
        outputs = {"rate": {"value": {"get_attr": ["rule", "show", "max_kbps"]}}}
        stack = self.lab.apply({"resources": {"rule": rule}, "outputs": outputs}, name="other")
        self.assertEqual({"rate": 100}, stack.outputs)


class PoolTest(NetworkTest):
    def test_a_rollback_takes_an_added_range_out_again(self):
        self.build(pool=neutron("SubnetPool", prefixes=["10.8.0.0/24"]))
        stack = self.attempt(
            rollback=True,
            pool=neutron("SubnetPool", prefixes=["10.8.0.0/16"]),
            bad={"depends_on": "pool"} | neutron("Subnet", network="private", cidr="10.0.0.0/24"),
        )
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state)
        self.assertEqual(["10.8.0.0/24"], self.record("subnetpools", "pool")["prefixes"])

    def test_faulty_pools_and_segments_are_refused(self):
        vlan = {"network": "private", "network_type": "vlan", "physical_network": "p"}
        for cause, resource in {
            "not a network": neutron("SubnetPool", prefixes=["10.8.0.1"]),
            "both IPv4 and IPv6": neutron("SubnetPool", prefixes=["10.8.0.0/24", "fd00::/64"]),
            "more than max_prefixlen": neutron(
                "SubnetPool", prefixes=["10.8.0.0/16"], min_prefixlen=25, max_prefixlen=24
            ),
            "needs a segmentation_id": neutron("Segment", **vlan),
            "at most 4094": neutron("Segment", **vlan, segmentation_id=4095),
            "cannot have a physical": neutron("Segment", **vlan | {"network_type": "vxlan"}),
        }.items():
            self.assertIn(cause, self.refused(subject=resource))

    def test_a_scope_can_be_shared_but_not_the_reverse(self):
        self.build(scope=neutron("AddressScope"))
        self.build(scope=neutron("AddressScope", shared=True))
        self.assertTrue(self.record("address_scopes", "scope")["shared"])
        self.assertIn("cannot stop sharing", self.refused(scope=neutron("AddressScope")))


class SharingTest(NetworkTest):
    def grant(self, network):
        fixed = {"object_type": "network", "action": "access_as_shared", "target_tenant": "*"}
        return neutron("RBACPolicy", object_id=network, **fixed)

    def test_only_what_the_stack_shares_is_no_drift(self):
        self.build(net=NET, other=NET, grant=self.grant(ref("net")))
        self.assertTrue(self.record("networks", "net")["shared"])
        self.assertEqual(set(), self.drift())
        self.neutron.networks.update(self.id_of("other"), {"shared": True})
        self.assertEqual({"shared"}, self.drift())

    def test_a_name_and_its_id_are_the_same_object(self):
        self.build(grant=self.grant("private"))
        by_id = self.grant(self.neutron.networks.find("private")["id"])
        self.assertEqual([], list(self.lab.plan({"resources": {"grant": by_id}}).changes))


class RoutingTest(NetworkTest):
    def route(self, number):
        return {"destination": f"10.9.{number}.0/24", "nexthop": "10.1.0.9"}

    def single(self, number):
        return neutron("ExtraRoute", router_id=ref("router"), **self.route(number))

    def several(self, *numbers):
        return neutron("ExtraRouteSet", router=ref("router"), routes=[*map(self.route, numbers)])

    def test_a_single_route_is_no_drift_of_its_router_or_of_a_set(self):
        self.build(**ONLINE, one=self.single(1), two=self.single(2), set=self.several(3))
        self.assertEqual(set(), self.drift())
        self.build(**ONLINE, two=self.single(2), set=self.several(1, 3))
        routes = self.record("routers", "router")["routes"]
        self.assertCountEqual(map(self.route, (1, 2, 3)), routes)
        self.neutron.routers.update(self.id_of("router"), {"routes": [*routes, self.route(4)]})
        self.assertEqual({"routes"}, self.drift())

    def test_a_forwarding_follows_its_port_to_a_replacement(self):
        forward = neutron(
            "FloatingIPPortForward",
            floating_ip=ref("address"),
            protocol="tcp",
            external_port=22,
            internal_port=ref("port"),
            internal_ip_address="10.1.0.10",
        )
        address = neutron("FloatingIP", floating_network="public")
        for name in ("a", "b"):
            place = {"network": ref("net"), "fixed_ips": [{"ip_address": "10.1.0.10"}]}
            port = neutron("Port", name=name, replacement_policy="REPLACE_ALWAYS", **place)
            self.build(**ONLINE, port=port, address=address, forward=forward)
            found = self.record("port_forwardings", "forward")
            self.assertEqual(
                (self.id_of("port"), 22), (found["internal_port_id"], found["internal_port"])
            )
        self.assert_deletes_cleanly()


class VpnTest(NetworkTest):
    def site(self, **ike):
        tunnel = neutron(
            "IPsecSiteConnection",
            vpnservice_id=ref("service"),
            ikepolicy_id=ref("ike"),
            ipsecpolicy_id=ref("ipsec"),
            peer_address="192.0.2.1",
            peer_id="192.0.2.1",
            peer_cidrs=["10.9.0.0/24"],
            psk="open-sesame",
        )
        return ONLINE | {
            "service": neutron("VPNService", router=ref("router"), subnet=ref("subnet")),
            "ike": neutron("IKEPolicy", **ike),
            "ipsec": neutron("IPsecPolicy"),
            "tunnel": tunnel,
        }

    def test_a_policy_in_use_is_replaced_with_its_connection(self):
        self.build(**self.site())
        self.build(**self.site(pfs="group14"))
        self.assertEqual("group14", self.record("ikepolicies", "ike")["pfs"])
        tunnel = self.record("ipsec_site_connections", "tunnel")
        self.assertEqual(self.id_of("ike"), tunnel["ikepolicy_id"])
        self.assert_deletes_cleanly()

    def test_the_key_reaches_neutron_and_only_its_own_attribute(self):
        outputs = {name: {"value": {"get_attr": ["tunnel", name]}} for name in ("show", "psk")}
        stack = self.lab.apply({"resources": self.site(), "outputs": outputs})
        self.assertEqual("open-sesame", self.record("ipsec_site_connections", "tunnel")["psk"])
        self.assertEqual("open-sesame", stack.outputs["psk"])
        self.assertNotIn("open-sesame", str([stack.outputs["show"], self.lab.events()]))

    def test_another_key_is_drift_that_shows_neither(self):
        self.build(**self.site())
        self.lab.simulator.set("ipsec_site_connections", self.id_of("tunnel"), psk="open-barley")
        [drift] = self.lab.engine.drift("test")
        self.assertEqual(["psk"], list(drift.properties))
        self.assertNotIn("open-", str(drift))

    def test_each_part_can_be_external(self):
        self.build(**self.site())
        parts = {k: self.site()[k]["type"] for k in ("service", "ike", "ipsec", "tunnel")}
        external = {k: {"type": kind, "external_id": self.id_of(k)} for k, kind in parts.items()}
        self.succeeded(self.lab.apply({"resources": external}, name="other"))
        self.assertEqual([], self.lab.engine.drift("other"))
        self.succeeded(self.lab.delete("other"))
        self.assertEqual(set(), self.drift())
