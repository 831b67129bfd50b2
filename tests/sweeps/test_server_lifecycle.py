"""Each server type through its whole life, with the engine killed at every step."""

import testtools

from heatlite.testing import check_lifecycle
from tests.integration.resources.server_base import BASICS, VOLUME


def relabel(lab, server_id):
    lab.simulator.set("servers", server_id, metadata={"foreign": "1"})


class LifecycleTest(testtools.TestCase):
    def test_server(self):
        fixed = {"subnet": "private-subnet", "fixed_ip": "10.0.0.77"}
        attributes = check_lifecycle(
            "OS::Nova::Server",
            {**BASICS, "networks": [{"subnet": "private-subnet", "fixed_ip": "10.0.0.66"}]},
            update={"flavor": "m1.small", "networks": [fixed], "tags": ["t"]},
            replace={
                "image": None,
                "block_device_mapping_v2": [
                    {"image": "cirros", "volume_size": 1, "delete_on_termination": True}
                ],
            },
            drift=relabel,
        )
        self.assertEqual("10.0.0.66", attributes["first_address"])

    def test_instance(self):
        def mounts(name):
            return [{"VolumeId": {"get_resource": name}, "Device": "/dev/vdb"}]

        attributes = check_lifecycle(
            "AWS::EC2::Instance",
            {"ImageId": "cirros", "InstanceType": "m1.tiny", "Volumes": mounts("a")},
            update={"Volumes": mounts("b"), "Tags": [{"Key": "k", "Value": "v"}]},
            replace={"UserData": "new"},
            drift=relabel,
            resources={"a": VOLUME, "b": VOLUME},
        )
        self.assertEqual("nova", attributes["AvailabilityZone"])

    def test_launch_configuration(self):
        check_lifecycle(
            "AWS::AutoScaling::LaunchConfiguration",
            {"ImageId": "cirros", "InstanceType": "m1.tiny"},
            replace={"InstanceType": "m1.small"},
        )
