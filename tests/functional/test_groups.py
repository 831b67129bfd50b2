"""An instance group's life, read back from the cloud."""

from tests.functional.base import FunctionalTest


class InstanceGroupTest(FunctionalTest):
    def build(self, name, size, user_data, rolling=None):
        """The ids of the servers, after checking that the group lists just their addresses."""
        launch = {"ImageId": "cirros", "InstanceType": "m1.nano", "UserData": user_data}
        group = {"AvailabilityZones": ["nova"], "LaunchConfigurationName": "launch", "Size": size}
        resources = {
            "launch": {"type": "AWS::AutoScaling::LaunchConfiguration", "properties": launch},
            "group": {
                "type": "OS::Heat::InstanceGroup",
                "properties": group,
                "update_policy": {"RollingUpdate": rolling} if rolling else {},
            },
        }
        outputs = {"list": {"value": {"get_attr": ["group", "InstanceList"]}}}
        listed = self.apply(name, self.template(resources, outputs=outputs))["outputs"]["list"]
        servers = self.servers(name)
        self.assertEqual(["ACTIVE"] * size, [server.status for server in servers])
        addresses = [one["addr"] for server in servers for one in server.addresses["private"]]
        self.assertEqual(sorted(addresses), sorted(listed.split(",")))
        return {server.id for server in servers}

    def test_grow_shrink_and_roll(self):
        name = self.stack_name()
        first = self.build(name, 1, "old")
        grown = self.build(name, 3, "newer")
        shrunk = self.build(name, 2, "newer")
        self.assertTrue(first < shrunk < grown)
        rolled = self.build(name, 2, "newest", {"MinInstancesInService": 2, "PauseTime": "PT1S"})
        self.assertEqual(set(), rolled & shrunk)
        self.delete(name)
        self.assertEqual([], self.servers(name))
