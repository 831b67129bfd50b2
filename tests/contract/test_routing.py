from openstack.exceptions import raise_from_response

from tests.contract.base import ContractTest


class RoutingTest(ContractTest):
    def subnet(self, cidr="10.76.0.0/24", **fields):
        fields = {"network_id": self.neutron("network", name=self.name).id, **fields}
        return self.neutron("subnet", cidr=cidr, ip_version=4, **fields)

    def act(self, router, action, /, **body):
        raise_from_response(self.sdk.network.put(f"/routers/{router.id}/{action}", json=body))

    def test_a_subnet_keeps_its_gateway_out_of_its_pools_and_overlaps_no_other(self):
        subnet = self.subnet(gateway_ip="10.76.0.9")
        pools = sorted((pool["start"], pool["end"]) for pool in subnet.allocation_pools)
        self.assertEqual([("10.76.0.1", "10.76.0.8"), ("10.76.0.10", "10.76.0.254")], pools)
        update = self.sdk.network.update_subnet
        self.refused(
            409, "conflicts with allocation pool", update, subnet.id, gateway_ip="10.76.0.5"
        )
        self.refused(400, "overlaps", self.subnet, "10.76.0.0/23", network_id=subnet.network_id)

    def test_an_interface_holds_the_gateway_address_and_is_held_by_routes(self):
        neutron, subnet, twin = self.sdk.network, self.subnet(), self.subnet()
        router, other = (self.neutron("router", name=self.name) for _ in range(2))
        add, remove = "add_router_interface", "remove_router_interface"
        routes = {"routes": [{"destination": "10.75.0.0/24", "nexthop": "10.76.0.9"}]}
        self.refused(400, "not connected", self.act, router, "add_extraroutes", router=routes)
        self.act(router, add, subnet_id=subnet.id)
        self.addCleanup(
            neutron.put, f"/routers/{router.id}/{remove}", json={"subnet_id": subnet.id}
        )
        self.addCleanup(neutron.update_router, router.id, routes=[])
        (port,) = neutron.ports(device_id=router.id, fixed_ips=f"subnet_id={subnet.id}")
        self.assertEqual("10.76.0.1", port.fixed_ips[0]["ip_address"])
        self.assertIn("interface", port.device_owner)
        self.refused(400, "already has a port", self.act, router, add, subnet_id=subnet.id)
        self.refused(400, "overlaps", self.act, router, add, subnet_id=twin.id)
        self.refused(409, "already allocated", self.act, other, add, subnet_id=subnet.id)
        self.refused(409, port.id, neutron.delete_router, router.id)
        for _ in range(2):
            self.act(router, "add_extraroutes", router=routes)
        self.assertEqual(routes["routes"], neutron.get_router(router.id).routes)
        self.refused(409, "one or more routes", self.act, router, remove, subnet_id=subnet.id)
        for _ in range(2):
            self.act(router, "remove_extraroutes", router=routes)
        self.act(router, remove, subnet_id=subnet.id)
        self.refused(404, "no interface", self.act, router, remove, subnet_id=subnet.id)

    def test_a_port_is_deleted_with_its_interface(self):
        port = self.neutron("port", network_id=self.subnet().network_id)
        router = self.neutron("router", name=self.name)
        self.act(router, "add_router_interface", port_id=port.id)
        self.act(router, "remove_router_interface", port_id=port.id)
        self.assertEqual([], list(self.sdk.network.ports(id=port.id)))

    def test_a_gateway_needs_an_external_network_and_keeps_its_address_when_set_again(self):
        neutron, router = self.sdk.network, self.neutron("router", name=self.name)

        def gateway(**info):
            return neutron.update_router(
                router.id, external_gateway_info=info
            ).external_gateway_info

        self.refused(400, "not an external network", gateway, network_id=self.network_id)
        public = neutron.find_network("public").id
        self.assertEqual(gateway(network_id=public), gateway(network_id=public))
        self.assertIsNone(gateway())
