"""What an instance has beyond a server."""

import base64
from unittest import mock

from heatlite.scheduler import TaskRunner, sleep
from heatlite.simulator.compute import actions
from heatlite.simulator.state import change
from tests.integration.resources.server_base import VOLUME, ServerTest, failing_after, instance

VOLUMES = {"a": VOLUME, "b": VOLUME, "c": VOLUME}


def with_volumes(names, **properties):
    mounts = [
        {"VolumeId": {"get_resource": name}, "Device": f"/dev/vd{chr(ord(name) + 1)}"}
        for name in names
    ]
    return instance(Volumes=mounts, **properties)


class InstanceTest(ServerTest):
    def test_properties_reach_the_cloud(self):
        group = self.sim.add("security group", "web")
        hints = [{"Key": "a", "Value": "1"}, {"Key": "a", "Value": "2"}, {"Key": "b", "Value": "3"}]
        found = self.build(
            instance(
                Tags=[{"Key": "role", "Value": "db"}],
                NovaSchedulerHints=hints,
                SecurityGroupIds=[group["id"]],
                UserData="#!/bin/true",
                BlockDeviceMappings=[{"DeviceName": "vdb", "Ebs": {"VolumeSize": 3}}],
            )
        )
        self.assertEqual({"role": "db"}, found["metadata"])
        self.assertEqual({"a": ["1", "2"], "b": "3"}, found["scheduler_hints"])
        self.assertEqual([group["id"]], self.ports()[0]["security_groups"])
        for text in (b"#!/bin/true", b"ec2-user"):
            self.assertIn(text, base64.b64decode(found["user_data"]))
        self.assertEqual([3], [volume["size"] for volume in self.all("volumes").values()])
        self.assert_deletes_cleanly()

    def test_among_several_networks_it_takes_the_projects_oldest(self):
        TaskRunner(sleep, 5)()
        self.sim.add("network", "later")
        self.sim.add("network", "shared", shared=True, project_id="f" * 32)
        found = self.attribute(instance())
        self.assertEqual(["private"], list(self.server()["addresses"]))
        names = ("PrivateIp", "PublicIp", "PrivateDnsName", "PublicDnsName")
        self.assertEqual(self.addresses() * 4, [found[name] for name in names])

    def test_interfaces_go_in_the_order_of_their_indices(self):
        first, second = self.outside_port()["id"], self.outside_port()["id"]
        interfaces = [{"NetworkInterfaceId": second, "DeviceIndex": "1"}]
        interfaces += [{"NetworkInterfaceId": first, "DeviceIndex": "0"}]
        self.build(instance(NetworkInterfaces=interfaces))
        (call,) = (c for c in self.sim.calls if (c.method, c.path) == ("POST", "/servers"))
        self.assertEqual([{"port": first}, {"port": second}], call.body["server"]["networks"])

    def test_the_subnet_changes_in_place(self):
        self.sim.add("network", "back", cidr="192.0.2.0/24")
        first = self.build(instance(SubnetId="private-subnet"))
        self.assertIn("192.0.2.", self.attribute(instance(SubnetId="back-subnet"), "PrivateIp"))
        self.assertEqual((first["id"], 1), (self.id_of("vm"), len(self.all("ports"))))

    def test_another_image_replaces_it_but_the_same_by_id_does_not(self):
        first = self.build(instance())
        self.sim.add("image", "other")
        self.assertEqual(("REPLACE", "ERASES"), self.planned(instance(ImageId="other")))
        self.assertEqual(first, self.build(instance(ImageId=first["image"]["id"])))

    def test_a_snapshots_name_and_its_id_plan_nothing(self):
        def mapped(snapshot):
            return instance(
                BlockDeviceMappings=[{"DeviceName": "vdb", "Ebs": {"SnapshotId": snapshot}}]
            )

        snapshot_id = self.sim.add("volume snapshot", "monday")["id"]
        self.build(mapped("monday"))
        self.assertFalse(self.lab.plan({"resources": {"vm": mapped(snapshot_id)}}).changes)

    def test_what_cannot_work_is_refused(self):
        mount = {"VolumeId": "v", "Device": "/dev/vdb"}
        for properties, cause in (
            ({"KernelId": "k"}, "'KernelId' is not supported"),
            ({"Monitoring": True}, "'Monitoring' is not supported"),
            ({"BlockDeviceMappings": [{"DeviceName": "vdb"}]}, "needs an Ebs"),
            ({"NetworkInterfaces": [{"DeviceIndex": 0}]}, "NetworkInterfaceId"),
            ({"NetworkInterfaces": ["p"], "SecurityGroups": ["g"]}, "set them on the ports"),
            ({"Volumes": [mount, mount]}, "listed twice"),
        ):
            self.assertIn(cause, self.refusal(instance(**properties)))


class VolumesTest(ServerTest):
    def assert_attached(self, names):
        self.assertEqual(sorted(map(self.id_of, names)), self.attached())

    def times(self, method):
        calls = (call for call in self.sim.calls if "os-volume_attachments" in call.path)
        return [call.time for call in calls if call.method == method]

    def test_they_are_attached_at_once_and_detached_at_once_before_the_delete(self):
        found = self.build(with_volumes("abc"), VOLUMES)
        self.assert_attached("abc")
        self.assert_deletes_cleanly()
        attaches, detaches = self.times("POST"), self.times("DELETE")
        self.assertEqual((3, 3), (len(attaches), len(detaches)))
        self.assertLess(attaches[-1] - attaches[0], self.sim.timings.attach)
        self.assertLess(detaches[-1] - detaches[0], self.sim.timings.detach)
        path = f"/servers/{found['id']}"
        (deleted,) = (c.time for c in self.sim.calls if (c.method, c.path) == ("DELETE", path))
        self.assertGreaterEqual(deleted - detaches[-1], self.sim.timings.detach)

    def test_an_instance_that_can_detach_nothing_is_deleted_all_the_same(self):
        for status in ("SUSPENDED", "ERROR"):
            found = self.build(with_volumes("ab"), VOLUMES)
            self.sim.set("servers", found["id"], status=status)
            self.assert_deletes_cleanly()

    def test_a_resize_and_other_volumes_in_one_update_outlast_a_busy_server(self):
        first = self.build(with_volumes("ab"), VOLUMES)
        confirm = actions._ACTIONS["confirmResize"]

        def confirm_and_lock(cloud, request, server):
            reply, server["locked"] = confirm(cloud, request, server), True
            cloud.later(300, change, server, locked=False)
            return reply

        self.enterContext(mock.patch.dict(actions._ACTIONS, confirmResize=confirm_and_lock))
        found = self.build(with_volumes("bc", InstanceType="m1.small"), VOLUMES)
        self.assertEqual((first["id"], "m1.small"), (found["id"], found["flavor"]["name"]))
        self.assert_attached("bc")
        self.assertGreater(sum(call.status == 409 for call in self.sim.calls), 20)

    def test_a_rollback_brings_back_the_earlier_volumes(self):
        self.build(with_volumes("a"), VOLUMES)
        self.sim.fail_next("volumes", "attach")
        stack = self.attempt(with_volumes("bc"), VOLUMES, rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state)
        self.assert_attached("a")

    def test_they_move_to_a_replacement_and_back_on_rollback(self):
        old = self.build(with_volumes("ab"), VOLUMES)["id"]
        new = with_volumes("ab", UserData="new")
        self.attempt(new, {**VOLUMES, "bad": failing_after("vm")}, rollback=True)
        self.assertEqual([old], list(self.all("servers")))
        self.assert_attached("ab")
        self.assertNotEqual(old, self.build(new, VOLUMES)["id"])
        self.assert_attached("ab")

    def test_an_attachment_resource_and_the_property_can_take_over_from_each_other(self):
        link = {"instance_uuid": {"get_resource": "vm"}, "volume_id": {"get_resource": "a"}}
        separate = {**VOLUMES, "link": {"type": "OS::Cinder::VolumeAttachment", "properties": link}}
        for vm, others in ((instance(), separate), (with_volumes("a"), VOLUMES)) * 2:
            self.build(vm, others)
            self.assert_attached("a")

    def test_a_volume_detached_by_hand_is_drift(self):
        found = self.build(with_volumes("a"), VOLUMES)
        storage, volume_id = self.lab.cloud.storage, self.id_of("a")
        storage.detach(found["id"], volume_id)
        TaskRunner(storage.volumes.until, volume_id, lambda v: v["status"] == "available")()
        self.assertEqual({"Volumes"}, self.drift())
        self.build(with_volumes("a"), VOLUMES, repair=True)
        self.assert_attached("a")
