"""Octavia. A change may be over before the next request, so none of this expects to find one pending."""

from tests.contract.base import ContractTest, wait_for


class BalancerTest(ContractTest):
    def setUp(self):
        super().setUp()
        self.octavia = self.sdk.load_balancer
        network = self.neutron("network", name=self.name)
        subnet = self.neutron("subnet", network_id=network.id, cidr="10.78.0.0/24", ip_version=4)
        self.lb = self.octavia.create_load_balancer(name=self.name, vip_subnet_id=subnet.id)
        self.addCleanup(self.discard)
        self.settle()

    def settle(self):
        wait_for(lambda: self.octavia.get_load_balancer(self.lb.id).provisioning_status == "ACTIVE")

    def discard(self):
        self.settle()
        self.octavia.delete_load_balancer(self.lb.id, cascade=True)
        wait_for(lambda: not self.octavia.find_load_balancer(self.lb.id))
        # With some providers the port outlives the balancer.
        self.sdk.network.delete_port(self.lb.vip_port_id)

    def change(self, call, *arguments, **fields):
        made = getattr(self.octavia, call)(*arguments, **fields)
        self.settle()
        return made

    def test_a_change_holds_the_balancer_and_others_are_refused(self):
        self.assertEqual("PENDING_CREATE", self.lb.provisioning_status)
        port = self.sdk.network.get_port(self.lb.vip_port_id)
        self.assertEqual([self.lb.vip_address], [ip["ip_address"] for ip in port.fixed_ips])

        def flood():
            for port in range(1, 20):
                self.octavia.create_listener(
                    load_balancer_id=self.lb.id, protocol="TCP", protocol_port=port
                )

        self.refused(409, "is immutable", flood)
        self.settle()
        self.refused(400, "it has children", self.octavia.delete_load_balancer, self.lb.id)

    def test_what_cannot_coexist_and_what_goes_with_what(self):
        port = {"load_balancer_id": self.lb.id, "protocol_port": 80}
        listener = self.change("create_listener", protocol="HTTP", **port)
        self.refused(409, "Another Listener", self.octavia.create_listener, protocol="TCP", **port)

        default = {"listener_id": listener.id, "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
        pool = self.change("create_pool", **default)
        self.refused(409, "already has a default pool", self.octavia.create_pool, **default)

        address = {"address": "10.78.0.9", "protocol_port": 80}
        member = self.change("create_member", pool.id, tags=["a:b=c"], **address)
        self.refused(409, "Another member", self.octavia.create_member, pool.id, **address)
        for tag, ids in (("a:b=c", [member.id]), ("other", [])):
            self.assertEqual(ids, [one.id for one in self.octavia.members(pool.id, tags=tag)])

        check = {"pool_id": pool.id, "type": "TCP", "delay": 5, "timeout": 2, "max_retries": 2}
        self.refused(400, "url_path", self.octavia.create_health_monitor, url_path="/", **check)
        self.change("create_health_monitor", **check)
        self.refused(
            409, "already has a health monitor", self.octavia.create_health_monitor, **check
        )

        redirect = {"action": "REDIRECT_TO_POOL", "redirect_pool_id": pool.id}
        policy = self.change("create_l7_policy", listener_id=listener.id, position=5, **redirect)
        self.assertEqual(1, self.octavia.get_l7_policy(policy.id).position)
        self.refused(409, "in use by L7 policy", self.octavia.delete_pool, pool.id)

        self.change("delete_listener", listener.id)
        self.refused(404, "not found", self.octavia.get_l7_policy, policy.id)
        self.assertEqual([], self.octavia.get_pool(pool.id).listeners)
        self.change("delete_pool", pool.id)
        self.refused(404, "not found", self.octavia.get_member, member.id, pool.id)
