import contextlib
import json
import tempfile
from pathlib import Path

import testtools

from heatlite.plugin import Resource, ResourceFailure
from heatlite.resources.cinder.volume import Volume
from heatlite.resources.groups.instance_group import InstanceGroup
from heatlite.resources.nova.instance import Instance
from heatlite.resources.nova.launch_configuration import LaunchConfiguration
from heatlite.resources.stacks.nested_stack import NestedStack
from heatlite.scheduler import TaskRunner
from heatlite.testing import Lab

MACHINE = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
VOLUME = {"type": "OS::Cinder::Volume", "properties": {"size": 1}}


class Balancer(Resource):
    def handle_reload(self, members):
        self.remember("reloads", [*self.recall("reloads", []), sorted(members)])


class StandaloneTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        self.lab = self.enterContext(Lab())

    def write(self, name, **sections):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(json.dumps({"heat_template_version": "2021-04-16", **sections}))

    def create(self, kind, name, properties, *siblings):
        resource = kind(name, properties, cloud=self.lab.cloud, siblings=siblings)
        TaskRunner(resource.create)()
        return resource

    def nested(self, **resources):
        self.write("child.yaml", resources=resources)
        return NestedStack("n", {"TemplateURL": "child.yaml"}, cloud=self.lab.cloud)

    def held(self, kind):
        return self.lab.simulator.inventory()[kind]

    def assert_deletes(self, *resources):
        for resource in resources:
            TaskRunner(resource.delete)()
        self.assertEqual({}, self.lab.leaks())

    def test_an_instance_with_a_volume(self):
        volume = self.create(Volume, "v", {"Size": 1, "AvailabilityZone": "nova"})
        volumes = [{"VolumeId": volume.physical_id, "Device": "/dev/vdb"}]
        instance = self.create(Instance, "i", {**MACHINE, "Volumes": volumes})
        self.assertEqual("in-use", self.held("volumes")[volume.physical_id]["status"])
        self.assert_deletes(instance, volume)

    def test_a_group_boots_its_members_together_and_reloads_its_balancer_once(self):
        siblings = self.create(LaunchConfiguration, "c", MACHINE), self.create(Balancer, "b", {})
        properties = {
            "Size": 4,
            "AvailabilityZones": ["nova"],
            "LaunchConfigurationName": siblings[0].reference(),
            "LoadBalancerNames": ["b"],
        }
        group = self.create(InstanceGroup, "g", properties, *siblings)
        self.assertLess(self.lab.clock.elapsed, 2 * self.lab.simulator.timings.boot)
        self.assertEqual([sorted(self.held("servers"))], siblings[1].recall("reloads"))
        self.assertEqual(4, len(set(group.attribute("InstanceList").split(","))))
        self.assert_deletes(group)

    def test_a_nested_stack_resolves_its_files_parameters_and_outputs(self):
        self.write(
            "parts/disk.yaml",
            parameters={"size": {"type": "number"}},
            resources={"v": {**VOLUME, "properties": {"size": {"get_param": "size"}}}},
            outputs={"id": {"value": {"get_resource": "v"}}},
        )
        disk = {"get_attr": ["disk", "id"]}
        machine = {**MACHINE, "Volumes": [{"VolumeId": disk, "Device": "/dev/vdb"}]}
        self.write(
            "parts/node.yaml",
            parameters={"size": {"type": "number"}},
            resources={
                "server": {"type": "AWS::EC2::Instance", "properties": machine},
                "disk": {"type": "disk.yaml", "properties": {"size": {"get_param": "size"}}},
            },
            outputs={"disk": {"value": disk}},
        )
        properties = {"TemplateURL": "parts/node.yaml", "Parameters": {"size": 3}}
        stack = self.create(NestedStack, "n", properties)
        volume = self.held("volumes")[stack.attribute("Outputs.disk")]
        self.assertEqual((3, "in-use"), (volume["size"], volume["status"]))
        self.assert_deletes(stack)

    def test_a_failure_inside_has_its_path_and_can_be_deleted(self):
        self.lab.simulator.fail_next("volumes")
        stack = self.nested(v=VOLUME, later={**VOLUME, "depends_on": "v"})
        self.assertEqual("n.v", self.assertRaises(ResourceFailure, TaskRunner(stack.create)).path)
        self.assertEqual(1, len(self.held("volumes")))
        self.assert_deletes(stack)

    def test_what_it_cannot_do_is_refused_before_anything_is_made(self):
        for cause, resource in {
            "deletion_policy needs a stack": {**VOLUME, "deletion_policy": "Retain"},
            "max_nested_stack_depth": {"type": "child.yaml"},
            "n.r: unknown resource type": {"type": "No::Such"},
        }.items():
            create = TaskRunner(self.nested(r=resource).create)
            self.assertIn(cause, str(self.assertRaises(ResourceFailure, create)))
            self.assertEqual({}, self.lab.leaks())

    def test_a_nested_stack_is_not_built_twice(self):
        stack = self.nested(v=VOLUME)
        TaskRunner(stack.create)()
        self.assertRaises(ResourceFailure, TaskRunner(stack.update, {"TemplateURL": "child.yaml"}))
        self.assert_deletes(stack)
