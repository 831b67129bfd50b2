"""What a launch configuration hands to its group."""

from heatlite.plugin import is_known
from heatlite.resources.nova.launch_configuration import LaunchConfiguration
from heatlite.scheduler import TaskRunner
from tests.integration.resources.server_base import ServerTest, server

BASICS = {"ImageId": "cirros", "InstanceType": "m1.tiny"}


def configuration(**properties):
    return {"type": "AWS::AutoScaling::LaunchConfiguration", "properties": properties}


class LaunchConfigurationTest(ServerTest):
    def test_its_properties_are_an_instances(self):
        given = {**BASICS, "UserData": "x", "NovaSchedulerHints": [{"Key": "a", "Value": "b"}]}
        self.assertEqual(given, LaunchConfiguration("config", given).instance_properties())

    def test_a_model_server_gives_the_defaults_once_it_is_created(self):
        self.sim.add("key pair", "mine")
        group = self.sim.add("security group", "web")
        model = self.build(server(key_name="mine", security_groups=["web"]))
        given = {"InstanceId": model["id"], "InstanceType": "m1.small"}
        resource = LaunchConfiguration("config", given, cloud=self.lab.cloud)
        self.assertFalse(is_known(resource.instance_properties()["ImageId"]))
        TaskRunner(resource.create)()
        calls = len(self.sim.calls)
        expected = {
            "ImageId": model["image"]["id"],
            "InstanceType": "m1.small",
            "KeyName": "mine",
            "SecurityGroups": [group["id"]],
        }
        self.assertEqual(expected, resource.instance_properties())
        self.assertEqual(calls, len(self.sim.calls))

    def test_a_change_gives_it_a_new_reference(self):
        self.succeeded(self.attempt(configuration(**BASICS)))
        first = self.id_of("vm")
        self.succeeded(self.attempt(configuration(**BASICS, UserData="new")))
        self.assertNotEqual(first, self.id_of("vm"))

    def test_it_needs_an_image_and_a_flavor_or_a_model(self):
        self.assertIn(
            "both ImageId and InstanceType", self.refusal(configuration(ImageId="cirros"))
        )
