import itertools

from tests.integration.resources.network_base import (
    LINK,
    NET,
    ROUTER,
    SUBNET,
    NetworkTest,
    neutron,
    ref,
)
from tests.integration.resources.server_base import failing_after

ROUTED = {"net": NET, "subnet": SUBNET, "router": ROUTER, "link": LINK}
GATEWAY = neutron("RouterGateway", router_id=ref("router"), network="public")
WITH_GATEWAY = neutron("Router", external_gateway_info={"network": "public"})


def routes(*numbers):
    return [{"destination": f"10.9.{n}.0/24", "nexthop": "10.1.0.9"} for n in numbers]


def route_set(*numbers):
    return neutron("ExtraRouteSet", router=ref("router"), routes=routes(*numbers))


class InterfaceTest(NetworkTest):
    def interfaces(self):
        ports = self.sim.inventory()["ports"].values()
        return [(port["device_id"], port["fixed_ips"][0]["subnet_id"]) for port in ports]

    def test_a_link_that_was_there_before_is_never_taken_over_or_deleted(self):
        router = self.neutron.routers.find("router1")
        theirs = self.neutron.ports.matching(device_id=router["id"])
        for link in (
            neutron("RouterInterface", router="router1", subnet="private-subnet"),
            neutron("RouterGateway", router_id="router1", network="public"),
        ):
            self.assertIn("already has", self.failure(link=link))
            self.lab.delete()
            for step in itertools.count():
                crashed = self.lab.crash(step, lambda link=link: self.attempt(link=link))
                if self.lab.engine.services.store.roots("test"):
                    self.assert_deletes_cleanly()
                if not crashed:
                    break
        neutron_now = self.lab.cloud.network
        self.assertEqual(theirs, neutron_now.ports.matching(device_id=router["id"]))
        self.assertEqual(router, neutron_now.routers.get(router["id"]))

    def test_a_lost_request_leaves_the_interface_that_its_repeat_made(self):
        self.sim.inject("network", "PUT", "add_router_interface", status=504, count=1)
        self.build(**ROUTED)
        self.assertEqual([(self.id_of("router"), self.id_of("subnet"))], self.interfaces())

    def test_an_interface_moves_to_a_new_network_with_the_same_range_and_back(self):
        self.build(**ROUTED)
        first = self.interfaces()
        moved = ROUTED | {"net": neutron("Net", availability_zone_hints=["nova"])}
        stack = self.attempt(**moved, then=failing_after("link"), rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state, stack.record.reason)
        self.assertEqual(first, self.interfaces())
        self.build(**moved)
        self.assertEqual([(self.id_of("router"), self.id_of("subnet"))], self.interfaces())
        self.assertNotEqual(first, self.interfaces())

    def test_a_port_is_not_destroyed_to_move_its_interface(self):
        def through_port(router):
            link = neutron("RouterInterface", router=ref(router), port_id=ref("port"))
            port = neutron("Port", network=ref("net"))
            return ROUTED | {"other": ROUTER, "port": port, "link": link}

        self.build(**through_port("router"))
        self.assertIn("a new port", self.refused(**through_port("other")))
        self.assertEqual(self.id_of("router"), self.record("ports", "port")["device_id"])
        self.assert_deletes_cleanly()

    def test_a_blocked_delete_names_the_floating_ip_of_someone_else(self):
        self.build(**ROUTED | {"router": WITH_GATEWAY})
        port = self.neutron.ports.create({"network_id": self.id_of("net")})["id"]
        public = self.neutron.networks.find("public")["id"]
        floating = self.neutron.floating_ips.create(
            {"floating_network_id": public, "port_id": port}
        )
        self.assertIn(floating["floating_ip_address"], self.lab.delete().record.reason)


class GatewayTest(NetworkTest):
    def test_a_gateway_that_cannot_go_names_the_floating_ip_that_needs_it(self):
        rest = ROUTED | {"port": neutron("Port", network=ref("net"))}
        ip = neutron("FloatingIP", floating_network="public", port_id=ref("port"))
        self.build(**rest | {"router": WITH_GATEWAY, "ip": ip})
        self.assertIn(self.id_of("ip"), self.failure(**rest))

    def gateway(self):
        return self.record("routers", "router")["external_gateway_info"]

    def test_a_gateway_resource_hands_over_to_the_routers_property(self):
        self.build(router=ROUTER, gateway=GATEWAY)
        first = self.gateway()
        self.assertTrue(first["external_fixed_ips"])
        self.assertEqual(set(), self.drift())
        self.build(router=WITH_GATEWAY)
        self.assertEqual(first, self.gateway())

    def test_a_gateway_takes_the_address_and_the_setting_that_are_asked_for(self):
        address = {"subnet": "public-subnet", "ip_address": "172.24.0.77"}
        asked = {"network": "public", "enable_snat": False, "external_fixed_ips": [address]}
        self.build(router=neutron("Router", external_gateway_info=asked))
        self.assertFalse(self.gateway()["enable_snat"])
        self.assertEqual("172.24.0.77", self.gateway()["external_fixed_ips"][0]["ip_address"])
        self.assertEqual(set(), self.drift())


class RouteTest(NetworkTest):
    def routes(self):
        return sorted(self.record("routers", "router")["routes"], key=str)

    def test_routes_come_after_interfaces_and_go_before_them(self):
        self.sim.inject("network", "PUT", "add_router_interface|remove_extraroutes", latency=5)
        self.build(one=route_set(1), two=route_set(2), **ROUTED)
        self.assertEqual(routes(1, 2), self.routes())
        self.assert_deletes_cleanly()
        self.assertEqual([200], [call.status for call in self.sent("PUT", "remove_router_int")])

    def test_the_routes_of_others_are_neither_taken_nor_removed(self):
        self.build(**ROUTED, ours=route_set(1))
        self.neutron.routers.update(self.id_of("router"), {"routes": routes(1, 2)})
        self.assertIn("already has the route", self.failure(**ROUTED, ours=route_set(1, 2)))
        self.build(**ROUTED)
        self.assertEqual(routes(2), self.routes())

    def test_a_route_or_a_gateway_that_someone_added_is_drift_and_a_repair_removes_it(self):
        self.build(**ROUTED, ours=route_set(1))
        gateway = {"network_id": self.neutron.networks.find("public")["id"]}
        added = {"routes": routes(1, 2), "external_gateway_info": gateway}
        self.neutron.routers.update(self.id_of("router"), added)
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual(dict.fromkeys(added, 1), {k: len(v) for k, v in drift.additions.items()})
        self.build(**ROUTED, ours=route_set(1), repair=True)
        self.assertEqual(routes(1), self.routes())
        self.assertIsNone(self.record("routers", "router")["external_gateway_info"])

    def test_two_sets_can_swap_routes(self):
        self.build(**ROUTED, one=route_set(1, 2), two=route_set(3))
        self.build(**ROUTED, one=route_set(1, 3), two=route_set(2))
        self.assertEqual(routes(1, 2, 3), self.routes())
        self.build(**ROUTED, two=route_set(2))
        self.assertEqual(routes(2), self.routes())


class LostInterfaceReplyTest(NetworkTest):
    def build_despite(self, **how):
        fault = self.sim.inject("network", "PUT", "add_router_interface", count=1, **how)
        self.build(net=NET, subnet=SUBNET, router=ROUTER, link=LINK)
        self.assertEqual(1, fault.hits)

    def test_an_interface_that_was_added_is_not_asked_for_again(self):
        for how in ({"drop": "after"}, {"status": 504, "lands_after": 1}):
            self.sim.calls.clear()
            self.build_despite(**how)
            self.assertEqual(1, len(self.sent("PUT", "add_router_interface")))
            self.assert_deletes_cleanly()

    def test_an_interface_that_was_not_added_is_asked_for_again(self):
        self.build_despite(drop="before")
        self.assert_deletes_cleanly()

    def test_a_request_that_lands_just_before_its_repeat_counts(self):
        self.sim.inject("network", "PUT", "add_router_interface", skip=1, latency=20)
        self.build_despite(status=504, lands_after=3 * self.lab.cloud.settings.marker_patience + 5)
        self.assertEqual([504, 400], [c.status for c in self.sent("PUT", "add_router_interface")])
        self.assert_deletes_cleanly()
