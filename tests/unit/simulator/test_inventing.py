import testtools

from heatlite.testing import Lab

UUID = "11111111-1111-4111-8111-111111111111"


def server(**properties):
    return {"type": "OS::Nova::Server", "properties": {"flavor": "m1.tiny", **properties}}


class InventingTest(testtools.TestCase):
    def test_a_template_may_name_volumes_snapshots_and_ports(self):
        attachment = {"instance_uuid": {"get_resource": "booted"}, "volume_id": UUID}
        resources = {
            "booted": server(
                block_device_mapping_v2=[{"volume_id": "root-disk"}], networks=[{"port": "front"}]
            ),
            "restored": server(
                block_device_mapping_v2=[{"snapshot_id": "golden", "delete_on_termination": True}],
                networks=[{"port": UUID}],
            ),
            "attached": {"type": "OS::Cinder::VolumeAttachment", "properties": attachment},
            "copy": {"type": "OS::Cinder::Volume", "properties": {"snapshot_id": "golden"}},
        }
        with Lab(invent=True) as lab:
            stack = lab.apply({"resources": resources})
            self.assertEqual("CREATE_COMPLETE", stack.record.state, stack.record.reason)
            self.assertEqual("in-use", lab.cloud.storage.volumes.get(UUID)["status"])
            self.assertEqual("DELETE_COMPLETE", lab.delete().record.state)
            self.assertEqual({}, lab.leaks())
            self.assertEqual("available", lab.cloud.storage.volumes.get(UUID)["status"])

    def test_a_template_may_name_a_server_and_choose_addresses_on_a_subnet(self):
        def resource(type, **properties):
            return {"type": f"OS::{type}", "properties": properties}

        router, own = {"get_resource": "router"}, {"get_resource": "own"}
        address = {"subnet": "theirs", "ip_address": "192.168.7.7"}
        resources = {
            "link": resource("Cinder::VolumeAttachment", instance_uuid="old", volume_id="data"),
            "port": resource("Neutron::Port", network="backend", fixed_ips=[address]),
            "net": resource("Neutron::Net"),
            "own": resource("Neutron::Subnet", network={"get_resource": "net"}, cidr="10.0.0.0/8"),
            "router": resource("Neutron::Router"),
            "to_own": resource("Neutron::RouterInterface", router=router, subnet=own),
            "to_theirs": resource("Neutron::RouterInterface", router=router, subnet="theirs"),
        }
        with Lab(invent=True) as lab:
            stack = lab.apply({"resources": resources})
            self.assertEqual("CREATE_COMPLETE", stack.record.state, stack.record.reason)
            port = lab.cloud.network.ports.get(lab.resources()["port"].physical_id)
            self.assertEqual(["192.168.7.7"], [one["ip_address"] for one in port["fixed_ips"]])
            self.assertEqual((False, {}), (lab.delete().failed, lab.leaks()))
