"""What the cloud's types tell a plan: their parts, their claims, and what an update alters."""

from heatlite.plugin import Impact, NotKnownYet, ResourceFailure, Unknown
from tests.integration.resources.standalone_base import REGISTRY, Planned, StandaloneTest

_MULTIATTACH = {"multiattach": "<is> True"}


class PartsTest(StandaloneTest):
    def assert_part_of(self, resource, *ids):
        calls = len(self.sim.calls)
        found = {one for one in resource.lifetime_dependencies() if resource.host.find(one)}
        self.assertEqual((set(ids), calls), (found, len(self.sim.calls)))

    def test_a_subnet_needs_its_network_even_if_it_gives_the_name(self):
        net = self.new_id("Neutron::Net", name="inner")
        self.assert_part_of(self.make("Neutron::Subnet", network="inner", cidr="10.1.0.0/24"), net)

    def test_a_port_needs_the_subnet_that_neutron_chose_and_no_other(self):
        (net, subnet), group = self.network(), self.new_id("Neutron::SecurityGroup")
        port = self.make("Neutron::Port", network=net, security_groups=[group])
        other = self.new_id("Neutron::Subnet", network=net, cidr="10.2.0.0/24")
        self.assert_part_of(port, net, subnet, group)
        self.finish(port.update({"network": net, "fixed_ips": [{"subnet": other}]}))
        self.assert_part_of(port, net, other)

    def test_a_port_that_noted_no_subnet_needs_all_of_its_network(self):
        net, subnet = self.network()
        port = self.make("Neutron::Port", network=net)
        port.host.data.clear()
        self.assert_part_of(port, net, subnet)

    def test_a_server_needs_its_networks_groups_ports_and_volumes(self):
        (net, subnet), group = self.network(), self.new_id("Neutron::SecurityGroup", name="web")
        volume = self.new_id("Cinder::Volume", size=1)
        server = self.server(
            networks=[{"network": net}],
            security_groups=["web"],
            block_device_mapping_v2=[{"volume_id": volume}],
        )
        self.new_id("Neutron::Subnet", network=net, cidr="10.2.0.0/24")
        self.assert_part_of(server, net, subnet, group, volume)
        port = self.new_id("Neutron::Port", network=net)
        self.assert_part_of(self.server(networks=[{"port": port}]), port)

    def test_links_need_their_ends_and_the_route_between_them(self):
        net, subnet = self.network()
        router = self.new_id("Neutron::Router")
        gateway = self.make("Neutron::RouterGateway", router_id=router, network="public")
        interface = self.make("Neutron::RouterInterface", router=router, subnet=subnet)
        route = {"destination": "10.9.0.0/24", "nexthop": "10.1.0.9"}
        routes = self.make("Neutron::ExtraRouteSet", router=router, routes=[route])
        port = self.new_id("Neutron::Port", network=net)
        address = self.new_id("Neutron::FloatingIP", floating_network="public")
        link = self.make("Neutron::FloatingIPAssociation", floatingip_id=address, port_id=port)
        self.assert_part_of(gateway, router)
        self.assert_part_of(interface, router, subnet)
        self.assert_part_of(routes, router, interface.physical_id)
        self.assert_part_of(link, address, port, interface.physical_id, gateway.physical_id)

    def test_a_floating_ip_outlives_its_port_but_keeps_the_route_to_a_retained_one(self):
        net, subnet = self.network()
        router = self.new_id("Neutron::Router", external_gateway_info={"network": "public"})
        interface = self.new_id("Neutron::RouterInterface", router=router, subnet=subnet)
        port = self.make("Neutron::Port", network=net)
        ip = self.make("Neutron::FloatingIP", floating_network="public", port_id=port.physical_id)
        self.assert_part_of(ip)
        port.host.retained = True
        self.assert_part_of(ip, interface)

    def test_a_rule_needs_both_groups_and_a_trunk_all_its_ports(self):
        a, b = (self.new_id("Neutron::SecurityGroup") for _ in range(2))
        rule = self.make("Neutron::SecurityGroupRule", security_group=a, remote_group=b)
        self.assert_part_of(rule, a, b)
        parent, child = (self.new_id("Neutron::Port", network="private") for _ in range(2))
        carried = {"port": child, "segmentation_type": "vlan", "segmentation_id": 7}
        trunk = self.make("Neutron::Trunk", port=parent, sub_ports=[carried])
        self.assert_part_of(trunk, parent, child)

    def test_what_is_on_a_balancer_needs_its_parents(self):
        listener = self.listener()
        lb, own = listener.props.loadbalancer, listener.physical_id
        pool = self.make("Octavia::Pool", listener=own, protocol="HTTP", lb_algorithm="SOURCE_IP")
        place = {"pool": pool.physical_id, "address": "10.0.0.9", "protocol_port": 80}
        self.assert_part_of(listener, lb)
        self.assert_part_of(pool, lb, own)
        self.assert_part_of(self.make("Octavia::PoolMember", **place), lb, pool.physical_id)

    def test_an_attachment_needs_its_server_and_its_volume(self):
        server, volume = self.server().physical_id, self.new_id("Cinder::Volume", size=1)
        link = self.make("Cinder::VolumeAttachment", instance_uuid=server, volume_id=volume)
        self.assert_part_of(link, server, volume)

    def test_a_server_does_not_take_along_a_volume_that_it_has_given_up(self):
        volume = self.new_id("Cinder::Volume", size=1, name="data")
        device = {"volume_id": "data", "delete_on_termination": True}
        server = self.server(block_device_mapping_v2=[device])
        self.assertEqual([volume], server.also_deletes({"port:other"}))
        self.assertEqual([], server.also_deletes({"volume:data"}))

    def test_an_interface_takes_its_port_along(self):
        port = self.new_id("Neutron::Port", network=self.network()[0], name="door")
        link = self.make(
            "Neutron::RouterInterface", router=self.new_id("Neutron::Router"), port="door"
        )
        self.assertEqual([port], link.also_deletes(set()))


class ClaimsTest(StandaloneTest):
    def contested(self, one, other):
        """The claims for which a plan would refuse the two."""
        both = set(one.claims()) & set(other.claims())
        return {
            claim for claim in both if not (one.shares_claim(claim) or other.shares_claim(claim))
        }

    def attachments(self, volume):
        return [
            self.declare("Cinder::VolumeAttachment", instance_uuid=Planned(name), volume_id=volume)
            for name in "ab"
        ]

    def test_only_a_multiattach_volume_is_shared(self):
        self.sim.add("volume type", "many", extra_specs=_MULTIATTACH)
        for name, properties in (("plain", {}), ("shared", {"volume_type": "many"})):
            self.declare("Cinder::Volume", name, size=1, **properties)
            for volume in (Planned(name), self.new_id("Cinder::Volume", size=1, **properties)):
                first, second = self.attachments(volume)
                devices = [{"volume_id": volume}]
                server = self.declare("Nova::Server", image="x", block_device_mapping_v2=devices)
                expected = set() if properties else {f"volume:{volume}"}
                self.assertEqual(expected, self.contested(first, second))
                self.assertEqual(not expected, server.shares_claim(f"volume:{volume}"))
                self.assertIn(f"volume:{volume}", server.claims())

    def test_a_volume_whose_type_is_yet_to_be_made_is_judged_by_that_type(self):
        for name, specs in (("plain", None), ("many", _MULTIATTACH)):
            self.declare("Cinder::VolumeType", name, name=name, metadata=specs)
            self.declare("Cinder::Volume", f"{name} volume", size=1, volume_type=Planned(name))
            contested = self.contested(*self.attachments(Planned(f"{name} volume")))
            self.assertEqual(specs is None, bool(contested))

    def test_a_volume_that_cannot_be_known_yet_counts_as_shared(self):
        self.declare("Cinder::Volume", "data", size=1, volume_type=Unknown())
        self.assertEqual(set(), self.contested(*self.attachments(Planned("data"))))

    def test_two_volumes_may_ask_for_one_device(self):
        place = {"instance_uuid": "vm", "mountpoint": "/dev/vdb"}
        links = [self.declare("Cinder::VolumeAttachment", volume_id=v, **place) for v in "ab"]
        self.assertEqual(set(), self.contested(*links))

    def test_a_listener_and_its_default_pool_may_name_each_other(self):
        built = self.listener()
        listener = self.declare("Octavia::Listener", **built.props.given(), default_pool="pool")
        listener.physical_id = built.physical_id
        pools = [self.declare("Octavia::Pool", listener=built.physical_id) for _ in range(2)]
        self.assertEqual(set(), self.contested(listener, pools[0]))
        self.assertEqual(1, len(self.contested(*pools)))
        self.assertEqual(1, len(self.contested(listener, built)))

    def test_a_router_and_a_gateway_resource_may_both_set_the_gateway(self):
        router = self.make("Neutron::Router", external_gateway_info={"network": "public"})
        gateway = self.declare("Neutron::RouterGateway", router_id=router.physical_id)
        self.assertEqual(list(router.claims()), list(gateway.claims()))
        self.assertEqual(set(), self.contested(router, gateway))

    def test_a_floating_ip_may_be_pointed_at_its_own_port_again_but_at_no_other(self):
        ip = self.declare("Neutron::FloatingIP", floating_network="public", port_id="a")
        ip.physical_id = "ip"
        for port, expected in (("a", set()), ("b", {"floating_ip:ip"})):
            link = self.declare("Neutron::FloatingIPAssociation", floatingip_id="ip", port_id=port)
            server = self.declare("Nova::Server", networks=[{"port": port, "floating_ip": "ip"}])
            self.assertEqual([expected] * 2, [self.contested(ip, one) for one in (link, server)])

    def test_a_port_has_one_floating_ip_for_each_external_network(self):
        properties = {"floating_network": "public", "port_id": Planned("port")}
        ips = [self.declare("Neutron::FloatingIP", **properties) for _ in range(2)]
        self.assertEqual(1, len(self.contested(*ips)))
        self.sim.set("networks", self.new_id("Neutron::Net"), **{"router:external": True})
        self.assertEqual(set(), self.contested(*ips))

    def test_claims_on_what_is_yet_to_be_made_conflict_only_for_the_same_resource(self):
        mac = "fa:16:3e:00:00:01"
        for kind, properties in (
            ("Neutron::Subnet", lambda x: {"network": x, "cidr": "10.0.0.0/24"}),
            ("Neutron::Port", lambda x: {"network": x, "fixed_ips": [{"ip_address": "10.0.0.9"}]}),
            ("Neutron::Port", lambda x: {"network": x, "mac_address": mac}),
            ("Neutron::RouterInterface", lambda x: {"router": "r", "port": x}),
            ("Neutron::RouterInterface", lambda x: {"router": "r", "subnet": x}),
            ("Neutron::SecurityGroupRule", lambda x: {"security_group": "g", "remote_group": x}),
            ("Neutron::Trunk", lambda x: {"port": x}),
            ("Nova::Server", lambda x: {"networks": [{"port": x}]}),
            ("Nova::Server", lambda x: {"networks": [{"network": x, "fixed_ip": "10.0.0.9"}]}),
            ("AWS::EC2::Instance", lambda x: {"NetworkInterfaces": [{"NetworkInterfaceId": x}]}),
            ("Octavia::Pool", lambda x: {"listener": x}),
            ("Cinder::EncryptedVolumeType", lambda x: {"volume_type": x}),
        ):
            one, twin, other = (self.declare(kind, **properties(Planned(name))) for name in "aab")
            self.assertNotEqual(set(), self.contested(one, twin), kind)
            self.assertEqual(set(), self.contested(one, other), kind)

    def test_what_is_unique_in_the_cloud_is_claimed(self):
        vlan = {"network_type": "vlan", "physical_network": "lan"}
        for kind, key, common in (
            ("Cinder::VolumeType", "name", {}),
            ("Nova::HostAggregate", "name", {}),
            ("Glance::WebImage", "id", {}),
            ("Neutron::ProviderNet", "segmentation_id", vlan),
        ):
            one, twin, other = (self.declare(kind, **common, **{key: value}) for value in "112")
            self.assertEqual([1, 0], [len(self.contested(one, x)) for x in (twin, other)], kind)


class ReleaseTest(StandaloneTest):
    def assert_obstacle(self, resource, words):
        """The release must fail, as the plan was told."""
        claims = set(resource.claims())
        self.assertIn(words, resource.release_obstacle(claims))
        self.assertRaises(ResourceFailure, self.finish, resource.perform("release", claims))

    def assert_releases(self, resource, is_deleted):
        claims = set(resource.claims())
        self.assertIsNone(resource.release_obstacle(claims))
        self.assertEqual(is_deleted, resource.deleted_by_release(claims))
        object_id = resource.physical_id
        self.finish(resource.perform("release", claims))
        left = {one for kind in self.sim.inventory().values() for one in kind}
        self.assertEqual(is_deleted, object_id not in left)

    def test_a_subnet_makes_way_only_when_it_is_unused_and_not_retained(self):
        net, subnet_id = self.network()
        subnet, router = self.all[-1], self.new_id("Neutron::Router")
        for user in (
            self.declare("Neutron::Port", network=net),
            self.declare("Neutron::RouterInterface", router=router, subnet=subnet_id),
        ):
            self.finish(user.create())
            self.assert_obstacle(subnet, "in use by port")
            self.finish(user.delete())
        subnet.host.retained = True
        self.assert_obstacle(subnet, "retained")
        subnet.host.retained = False
        self.assert_releases(subnet, is_deleted=True)

    def test_ports_do_not_hold_a_subnet_whose_addresses_are_automatic(self):
        net = self.new_id("Neutron::Net")
        modes = {"ip_version": 6, "ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}
        subnet = self.make("Neutron::Subnet", network=net, cidr="fd00:1::/64", **modes)
        self.make("Neutron::Port", network=net)
        self.assert_releases(subnet, is_deleted=True)

    def test_an_interface_keeps_its_port_and_the_route_of_a_floating_ip(self):
        (net, subnet), (other_net, _) = self.network(), self.network("10.2.0.0/24")
        router = self.new_id("Neutron::Router", external_gateway_info={"network": "public"})
        given = self.new_id("Neutron::Port", network=other_net)
        self.assert_obstacle(
            self.make("Neutron::RouterInterface", router=router, port=given), given
        )
        interface = self.make("Neutron::RouterInterface", router=router, subnet=subnet)
        self.assertIsNone(interface.release_obstacle(set(interface.claims())))
        port = self.new_id("Neutron::Port", network=net)
        self.make("Neutron::FloatingIP", floating_network="public", port_id=port)
        self.assert_obstacle(interface, "floating IP")

    def test_a_port_keeps_its_mac_address_and_a_trunk_its_parent(self):
        port = self.make("Neutron::Port", network="private", mac_address="fa:16:3e:00:00:01")
        self.assert_obstacle(port, "MAC address")
        self.assert_obstacle(self.make("Neutron::Trunk", port=port.physical_id), "parent port")

    def test_a_listener_goes_unless_it_has_policies_and_a_pool_stays(self):
        listener = self.listener()
        own = listener.physical_id
        pool = self.make("Octavia::Pool", listener=own, protocol="HTTP", lb_algorithm="SOURCE_IP")
        policy = self.make("Octavia::L7Policy", listener=own, action="REJECT")
        self.assert_obstacle(listener, "L7 policy")
        self.assertIsNone(listener.release_obstacle(set(pool.claims())))
        self.assertFalse(listener.deleted_by_release(set(pool.claims())))
        self.assert_releases(pool, is_deleted=False)
        self.finish(policy.delete())
        self.assert_releases(listener, is_deleted=True)

    def test_a_server_keeps_its_boot_volume(self):
        volume = self.new_id("Cinder::Volume", size=1, image="cirros")
        server = self.server(image=None, block_device_mapping_v2=[{"volume_id": volume}])
        self.assert_obstacle(server, "boots from")

    def test_a_broken_server_keeps_its_port_if_it_is_retained(self):
        server = self.server(networks=[{"port": self.new_id("Neutron::Port", network="private")}])
        self.assertFalse(server.deleted_by_release(server.claims()))
        self.sim.set("servers", server.physical_id, status="ERROR")
        self.assertIsNone(server.release_obstacle(server.claims()))
        server.host.retained = True
        self.assert_obstacle(server, "status ERROR")
        server.host.retained = False
        server.host.created = False
        self.assert_releases(server, is_deleted=True)

    def test_a_key_pair_goes_unless_it_is_retained(self):
        key = self.make("Nova::KeyPair", name="mine")
        key.host.retained = True
        self.assert_obstacle(key, "retained")
        key.host.retained = False
        self.assert_releases(key, is_deleted=True)


class AltersTest(StandaloneTest):
    def assert_update(self, resource, changes, stable):
        """All that is said to stay must stay, and `stable` must be among it."""
        names = [name for name in resource.attribute_names() if name != "console_urls"]
        before = {name: resource.attribute(name) for name in names}
        self.finish(resource.update(resource.props.given() | changes))
        kept = {name for name in names if not resource.update_alters(name, set(changes))}
        self.assertEqual(set(), set(stable.split()) - kept)
        self.assertEqual({n: before[n] for n in kept}, {n: resource.attribute(n) for n in kept})

    def test_a_server_keeps_its_addresses_unless_its_networks_change(self):
        server = self.server()
        for changes in ({}, {"metadata": {"a": "b"}, "name": "n", "tags": ["t"]}):
            self.assert_update(server, changes, "networks addresses first_address")
        self.assert_update(server, {"flavor": "m1.small"}, "networks name tags")
        self.assert_update(server, {"networks": [{"network": self.network()[0]}]}, "name")

    def test_a_port_keeps_its_addresses_unless_they_are_changed(self):
        port = self.make("Neutron::Port", network=self.network()[0])
        groups = [self.new_id("Neutron::SecurityGroup")]
        self.assert_update(port, {"port_security_enabled": False}, "fixed_ips")
        changes = {"security_groups": groups, "port_security_enabled": True, "name": "n"}
        self.assert_update(port, changes, "fixed_ips mac_address subnets network_id tenant_id")
        self.assert_update(port, {"fixed_ips": [{"ip_address": "10.1.0.77"}]}, "mac_address name")
        self.assert_update(port, {"value_specs": {"name": "other"}}, "")

    def test_a_new_gateway_moves_a_subnets_pools_but_not_its_range(self):
        self.network()
        self.assert_update(self.all[-1], {"gateway_ip": "10.1.0.100"}, "cidr network_id name")

    def test_a_floating_ip_keeps_its_address_wherever_it_leads(self):
        net, subnet = self.network()
        router = self.make("Neutron::Router", external_gateway_info={"network": "public"})
        self.new_id("Neutron::RouterInterface", router=router.physical_id, subnet=subnet)
        ip = self.make("Neutron::FloatingIP", floating_network="public")
        port = self.new_id("Neutron::Port", network=net)
        self.assert_update(ip, {"port_id": port}, "floating_ip_address floating_network_id")
        self.assert_update(router, {"name": "n"}, "external_gateway_info")

    def test_a_balancer_keeps_its_address(self):
        lb = self.make("Octavia::LoadBalancer", vip_subnet="private-subnet")
        self.assert_update(lb, {"name": "n"}, "vip_address vip_port_id vip_subnet_id")

    def test_a_volume_changes_only_what_it_is_told_to(self):
        volume = self.make("Cinder::Volume", size=1)
        self.assert_update(volume, {"metadata": {"a": "b"}, "name": "n"}, "size availability_zone")
        self.assert_update(volume, {"size": 2, "read_only": True}, "display_name volume_type")

    def test_an_unknown_value_suggests_a_replacement_only_where_it_can_cause_one(self):
        zoned = {"name": "a", "availability_zone": "z"}
        resources = [
            self.server(),
            self.make("AWS::EC2::Instance", ImageId="cirros", InstanceType="m1.tiny"),
            self.make("Cinder::Volume", size=1),
            self.make("Neutron::Port", network="private"),
            self.make("Neutron::FloatingIP", floating_network="public"),
            self.declare("Cinder::VolumeAttachment", instance_uuid="a", volume_id="b"),
            self.declare("Nova::HostAggregate", **zoned),
            self.declare("Nova::HostAggregate", name="a", metadata={"availability_zone": "z"}),
        ]
        doubtful = set()
        for resource in resources:
            for name, declared in resource.Properties.declared().items():
                after = resource.Properties(resource.props.given() | {name: Unknown()})
                try:
                    if declared.update and not resource.needs_replacement(after, {name}):
                        resource.update_impact(after, {name})
                except NotKnownYet:
                    doubtful.add(name)
        self.assertEqual({"replacement_policy"}, doubtful)


class LossTest(StandaloneTest):
    def test_an_address_is_lost_for_good_and_a_network_interrupts(self):
        for name in ("OS::Neutron::FloatingIP", "OS::Nova::FloatingIP", "AWS::EC2::EIP"):
            self.assertEqual(Impact.ERASES, REGISTRY.plugin(name).loss, name)
        for name in ("Net", "Subnet", "Router", "RouterInterface", "SecurityGroup"):
            self.assertEqual(Impact.INTERRUPTS, REGISTRY.plugin(f"OS::Neutron::{name}").loss, name)

    def test_a_link_with_the_id_of_an_object_differs_from_it_in_loss(self):
        for pair in (("Volume", "VolumeAttachment"), ("VolumeType", "EncryptedVolumeType")):
            self.assertNotEqual(*(REGISTRY.plugin(f"OS::Cinder::{name}").loss for name in pair))
