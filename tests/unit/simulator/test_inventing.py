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
