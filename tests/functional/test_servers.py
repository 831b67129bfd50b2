"""Every change that servers and instances make in place, read back from the cloud."""

from tests.functional.base import REAL_CLOUD, FunctionalTest, wait_for

BASICS = {"image": "cirros", "flavor": "m1.nano", "networks": [{"network": "private"}]}
VOLUME = {"type": "OS::Cinder::Volume", "properties": {"size": 1}}


def server(policy="Delete", **properties):
    properties = {**BASICS, **properties}
    return {"type": "OS::Nova::Server", "properties": properties, "deletion_policy": policy}


def instance(**properties):
    properties = {"ImageId": "cirros", "InstanceType": "m1.nano", **properties}
    return {"type": "AWS::EC2::Instance", "properties": properties}


def mount(name, device):
    return {"VolumeId": {"get_resource": name}, "Device": device}


def users_own(labels):
    return [label for label in labels if not label.startswith("heatlite")]


class ServersTest(FunctionalTest):
    def setUp(self):
        super().setUp()
        self.name = self.stack_name()
        self.nova = self.connection.compute
        self.neutron = self.connection.network
        self.glance = self.connection.image
        self.cinder = self.connection.block_storage

    def build(self, *arguments, attribute=None, **resources):
        """The id of each resource, and under "attribute" that attribute of `vm`."""
        outputs = {name: {"value": {"get_resource": name}} for name in resources}
        if attribute:
            outputs["attribute"] = {"value": {"get_attr": ["vm", *attribute]}}
        template = self.template(resources, outputs=outputs)
        return self.apply(self.name, template, *arguments)["outputs"]

    def change(self, server_id, vm, **others):
        """Update in place, and read the server back."""
        self.assertEqual(server_id, self.build(vm=vm, **others)["vm"])
        return self.nova.get_server(server_id)

    def ports(self, server_id):
        return list(self.neutron.ports(device_id=server_id))

    def assert_logged(self, count, server_id, action):
        """The simulator keeps no log of actions. There, integration tests count the requests."""
        if REAL_CLOUD:
            logged = [one.action for one in self.nova.server_actions(server_id)]
            self.assertEqual(count, logged.count(action))

    def assert_no_drift(self):
        self.assertEqual([], self.heatlite("drift", self.name, "-f", "json", status=None).json)

    def subnet(self):
        """On a network of its own. Whatever is made after it is removed before it."""
        network = self.neutron.create_network(name=self.name)
        self.addCleanup(self.neutron.delete_network, network)
        return self.neutron.create_subnet(
            network_id=network.id, name=self.name, ip_version=4, cidr="192.0.2.0/24"
        )

    def group(self):
        group = self.neutron.create_security_group(name=self.name)
        self.addCleanup(self.neutron.delete_security_group, group)
        return group

    def port(self):
        port = self.neutron.create_port(network_id=self.neutron.find_network("private").id)
        self.addCleanup(self.neutron.delete_port, port)
        return port

    def image_of(self, server_id):
        image = self.nova.create_server_image(server_id, f"{self.name}:2")
        self.addCleanup(self.glance.delete_image, image.id)
        wait_for(lambda: self.glance.get_image(image.id).status == "active", "the image")
        return image

    def test_name_metadata_tags_password_and_flavor_change_in_place(self):
        vm = self.build(vm=server(metadata={"old": "1"}, tags=["old"]))["vm"]
        name = f"{self.name}-renamed"
        changes = {"metadata": {"n": 1, "map": {"a": True}}, "tags": ["new"], "flavor": "m1.micro"}
        found = self.change(vm, server(name=name, admin_pass="s3cret-pw", **changes))
        self.assertEqual((name, "ACTIVE"), (found.name, found.status))
        self.assertEqual("m1.micro", found.flavor.original_name)
        self.assertEqual({"n": "1", "map": '{"a": true}'}, found.metadata)
        self.assertEqual(["new"], users_own(found.tags))
        self.assert_logged(1, vm, "changePassword")
        self.assert_no_drift()

    def test_only_another_image_or_new_user_data_rebuilds(self):
        vm = self.build(vm=server())["vm"]
        self.change(vm, server(image=self.glance.find_image("cirros").id))
        self.assert_logged(0, vm, "rebuild")
        image = self.image_of(vm)
        self.assertEqual(image.id, self.change(vm, server(image=image.name)).image.id)
        self.change(vm, server(image=image.id, user_data="a", user_data_update_policy="IGNORE"))
        self.assert_logged(1, vm, "rebuild")
        rebuilt = server(image=image.id, user_data="b", user_data_update_policy="REBUILD")
        self.assertIn("heatlite:user_data", self.change(vm, rebuilt).metadata)
        self.assert_logged(2, vm, "rebuild")
        self.assert_no_drift()

    def test_interfaces_and_security_groups_change_in_place(self):
        subnet, group, given = self.subnet(), self.group(), self.port()
        self.addCleanup(self.delete, self.name)
        vm = self.build(vm=server())["vm"]
        (first,) = self.ports(vm)
        extras = {"allowed_address_pairs": [{"ip_address": "192.0.2.99"}]}
        second = {"subnet": subnet.name, "fixed_ip": "192.0.2.9", "port_extra_properties": extras}
        both = server(networks=[{"network": "private"}, second], security_groups=[group.name])
        outputs = self.build(vm=both, attribute=["networks", self.name])
        self.assertEqual({"vm": vm, "attribute": ["192.0.2.9"]}, outputs)
        ports = {port.network_id: port for port in self.ports(vm)}
        self.assertEqual(first.id, ports[first.network_id].id)
        self.assertEqual([[group.id]] * 2, [port.security_group_ids for port in ports.values()])
        pairs = ports[subnet.network_id].allowed_address_pairs
        self.assertEqual(["192.0.2.99"], [pair["ip_address"] for pair in pairs])
        self.assert_no_drift()

        self.change(vm, server(networks=[{"port": given.id}]))
        self.assertEqual([given.id], [port.id for port in self.ports(vm)])
        self.assertEqual([None, None], [self.neutron.find_port(p.id) for p in ports.values()])
        self.change(vm, server(networks=[{"allocate_network": "none"}]))
        self.assertEqual("", self.neutron.get_port(given.id).device_id)

    def test_a_port_and_a_fixed_address_move_to_the_replacement(self):
        subnet, given = self.subnet(), self.port()
        self.addCleanup(self.delete, self.name)
        networks = [{"port": given.id}, {"network": subnet.network_id, "fixed_ip": "192.0.2.9"}]
        old = self.build(vm=server(networks=networks))["vm"]
        new = self.build(vm=server(networks=networks, user_data="new"))["vm"]
        self.assertNotEqual(old, new)
        self.assertEqual([new], [one.id for one in self.servers(self.name)])
        self.assertEqual(
            {given.fixed_ips[0]["ip_address"], "192.0.2.9"},
            {port.fixed_ips[0]["ip_address"] for port in self.ports(new)},
        )

    def test_an_instance_changes_its_type_tags_volumes_and_network_in_place(self):
        subnet, group, given = self.subnet(), self.group(), self.port()
        self.addCleanup(self.delete, self.name)
        volumes = {"a": VOLUME, "b": VOLUME}
        ids = self.build(vm=instance(Volumes=[mount("a", "/dev/vdb")]), **volumes)
        changed = instance(
            InstanceType="m1.micro",
            Tags=[{"Key": "role", "Value": "db"}],
            Volumes=[mount("b", "/dev/vdc")],
            SubnetId=subnet.id,
            SecurityGroups=[group.name],
        )
        found = self.change(ids["vm"], changed, **volumes)
        self.assertEqual(("m1.micro", {"role": "db"}), (found.flavor.original_name, found.metadata))
        self.assertEqual([ids["b"]], [one["id"] for one in found.attached_volumes])
        self.assertEqual("available", self.cinder.get_volume(ids["a"]).status)
        (port,) = self.ports(found.id)
        self.assertEqual(subnet.id, port.fixed_ips[0]["subnet_id"])
        self.assertEqual([group.id], port.security_group_ids)
        self.assert_no_drift()

        outputs = self.build(vm=instance(NetworkInterfaces=[given.id]), attribute=["PrivateIp"])
        self.assertEqual({"vm": found.id, "attribute": given.fixed_ips[0]["ip_address"]}, outputs)
        self.assertIsNone(self.neutron.find_port(port.id))

    def test_the_boot_volume_and_the_port_go_with_the_server(self):
        disks = [{"image": "cirros", "volume_size": 1, "delete_on_termination": True}]
        networks = [{"subnet": "private-subnet"}]
        vm = self.build(vm=server(image=None, block_device_mapping_v2=disks, networks=networks))
        (volume,), (port,) = self.nova.get_server(vm["vm"]).attached_volumes, self.ports(vm["vm"])
        self.assert_no_drift()
        self.delete(self.name)
        self.assertNotIn(volume["id"], [one.id for one in self.cinder.volumes()])
        self.assertIsNone(self.neutron.find_port(port.id))

    def test_suspend_resume_and_repair(self):
        vm = self.build(vm=server(metadata={"a": "1"}))["vm"]
        self.heatlite("suspend", self.name)
        self.assertEqual("SUSPENDED", self.nova.get_server(vm).status)
        self.heatlite("resume", self.name)
        self.nova.set_server_metadata(vm, a="2")
        self.assertEqual(vm, self.build("--repair", vm=server(metadata={"a": "1"}))["vm"])
        found = self.nova.get_server(vm)
        self.assertEqual(("ACTIVE", {"a": "1"}), (found.status, found.metadata))

    def test_deletion_policies_leave_an_image_or_the_server_without_markers(self):
        ids = self.build(saved=server("Snapshot"), kept=server("Retain", tags=["mine"]))
        self.addCleanup(self.nova.delete_server, ids["kept"])
        self.delete(self.name)
        (image,) = (one for one in self.glance.images() if one.name.startswith(self.name))
        self.addCleanup(self.glance.delete_image, image.id)
        self.assertEqual("active", image.status)
        self.assertEqual(list(image.properties), users_own(image.properties))
        self.assertEqual(
            [(ids["kept"], ["mine"])], [(s.id, s.tags) for s in self.servers(self.name)]
        )
