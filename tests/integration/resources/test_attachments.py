"""Attachments in stacks: who holds a volume through renames, replacements and failures."""

from heatlite.scheduler import green
from heatlite.store.operation import Takeover
from heatlite.testing import check_lifecycle
from tests.integration.resources.volume_base import (
    FAILURE,
    MULTIATTACH,
    SERVER,
    VolumeTest,
    attachment,
    ref,
    volume,
)
from tests.unit.engine.base import refused_untouched

PARTS = {"one": SERVER, "two": SERVER, "a": volume(), "b": volume()}


def detach_behind_its_back(lab, volume_id):
    (link,) = lab.simulator.inventory()["attachments"].values()
    lab.cloud.storage.detach(link["server_id"], volume_id)
    green.pause(5)


class LifeTest(VolumeTest):
    def test_sweep_the_native_type(self):
        check_lifecycle(
            "OS::Cinder::VolumeAttachment",
            {"instance_uuid": ref("one"), "volume_id": ref("a")},
            update={"volume_id": ref("b"), "mountpoint": "/dev/vdc"},
            drift=detach_behind_its_back,
            resources={name: PARTS[name] for name in ("one", "a", "b")},
        )

    def test_sweep_the_aws_type(self):
        check_lifecycle(
            "AWS::EC2::VolumeAttachment",
            {"InstanceId": ref("one"), "VolumeId": ref("a"), "Device": "/dev/vdb"},
            drift=detach_behind_its_back,
            resources={name: PARTS[name] for name in ("one", "a")},
        )


class HoldingTest(VolumeTest):
    def test_its_reference_is_the_volumes_id(self):
        self.build(**PARTS, link=attachment("one", "a"))
        self.assertEqual(self.id_of("a"), self.lab.resources()["link"].reference)

    def test_a_new_mountpoint_attaches_again_only_if_it_must(self):
        self.build(**PARTS, link=attachment("one", "a"))
        device = self.data("a")["attachments"][0]["device"]
        self.build(**PARTS, link=attachment("one", "a", mountpoint=device))
        self.assertEqual([], self.sent("DELETE"))
        self.build(**PARTS, link=attachment("one", "a", mountpoint="/dev/sdx"))
        self.assertEqual("/dev/sdx", self.data("a")["attachments"][0]["device"])

    def test_it_follows_a_server_or_a_volume_that_is_replaced(self):
        self.build(one=SERVER, a=volume(), link=attachment("one", "a"))
        for name in ("one", "a"):
            self.lab.engine.mark_unhealthy("test", name, "broken")
            self.build(one=SERVER, a=volume(), link=attachment("one", "a"))
            self.assertEqual([("one", "a")], self.links())
        self.assert_deletes_cleanly()

    def test_a_replaced_attachment_stays_attached(self):
        self.build(**PARTS, link=attachment("one", "a"))
        self.lab.engine.mark_unhealthy("test", "link", "broken")
        self.build(**PARTS, link=attachment("one", "a"))
        self.assertEqual([("one", "a")], self.links())

    def test_sweep_a_rename_that_is_killed_at_any_step_is_finished_undone_or_dropped(self):
        parts = {"one": SERVER, "a": volume()}
        old, new = ({**parts, name: attachment("one", "a")} for name in ("old", "new"))
        for target, links in ((new, [("one", "a")]), (old, [("one", "a")]), (parts, [])):
            for step in self.crashes(lambda: self.build(**old), lambda: self.attempt(**new)):
                self.build(**target)
                self.assertEqual(links, self.links(), step)

    def test_a_rollback_hands_the_volume_back(self):
        self.build(**PARTS, old=attachment("one", "a"))
        self.attempt({"rollback": True}, **PARTS, new=attachment("two", "a"), failure=FAILURE)
        self.assertEqual(3, len(self.sent("POST", "attachments")))
        self.assertEqual([("one", "a")], self.links())

    def test_a_device_passes_to_a_successor(self):
        self.build(**PARTS, old=attachment("one", "a", mountpoint="/dev/vdb"))
        self.build(**PARTS, new=attachment("one", "b", mountpoint="/dev/vdb"))
        self.assertEqual([("one", "b")], self.links())

    def test_two_attachments_swap_their_volumes(self):
        self.build(**PARTS, x=attachment("one", "a"), y=attachment("two", "b"))
        self.build(**PARTS, x=attachment("one", "b"), y=attachment("two", "a"))
        self.assertEqual([("one", "b"), ("two", "a")], self.links())
        self.assert_deletes_cleanly()

    def test_two_attachments_of_one_volume_are_refused_and_the_first_keeps_it(self):
        self.build(**PARTS, x=attachment("one", "a"))
        both = {"x": attachment("one", "a"), "y": attachment("two", "a")}
        refusal = refused_untouched(self, self.attempt, **PARTS, **both)
        self.assertIn(f"y: it claims volume:{self.id_of('a')}, and so does x", refusal)
        self.build(**PARTS, x=attachment("one", "a"))
        self.assertEqual([("one", "a")], self.links())

    def test_a_second_resource_for_the_same_attachment_is_refused(self):
        self.build(**PARTS, x=attachment("one", "a"))
        both = {"x": attachment("one", "a"), "y": attachment("one", "a")}
        refusal = refused_untouched(self, self.attempt, **PARTS, **both)
        self.assertIn("and so does x", refusal)
        self.build(**PARTS, x=attachment("one", "a"))
        self.assertEqual(([("one", "a")], []), (self.links(), self.sent("DELETE")))

    def test_two_attachments_swap_their_devices(self):
        for first, second in (("/dev/sdb", "/dev/sdc"), ("/dev/sdc", "/dev/sdb")):
            x, y = (
                attachment("one", "a", mountpoint=first),
                attachment("one", "b", mountpoint=second),
            )
            self.build(**PARTS, x=x, y=y)
            devices = [self.data(name)["attachments"][0]["device"] for name in "ab"]
            self.assertEqual([first, second], devices)

    def test_a_shared_volume_is_not_given_up_to_another_server(self):
        self.sim.add("volume type", "shared", extra_specs=MULTIATTACH)
        parts = PARTS | {"a": volume(volume_type="shared")}
        late = attachment("one", "a") | {"depends_on": "y"}
        self.build(**parts, x=attachment("one", "a"))
        self.build(**parts, x=late, y=attachment("two", "a"))
        self.assertEqual(([("one", "a"), ("two", "a")], []), (self.links(), self.sent("DELETE")))
        self.assert_deletes_cleanly()

    def test_an_instance_and_an_attachment_hand_a_volume_to_each_other(self):
        def instance(*volumes):
            mounts = [{"VolumeId": ref(name), "Device": "/dev/vdb"} for name in volumes]
            properties = {"ImageId": "cirros", "InstanceType": "m1.tiny", "Volumes": mounts}
            return {"type": "AWS::EC2::Instance", "properties": properties}

        self.build(**PARTS, link=attachment("one", "a"))
        self.build(**PARTS, instance=instance("a"))
        self.assertEqual([("instance", "a")], self.links())
        self.build(**PARTS, link=attachment("one", "a"))
        self.assertEqual([("one", "a")], self.links())

    def test_an_attachment_that_is_taken_over_is_later_detached(self):
        self.build(**PARTS)
        ids = {"instance_uuid": self.id_of("one"), "volume_id": self.id_of("a")}
        link = {"type": "OS::Cinder::VolumeAttachment", "properties": ids}
        options = {"name": "other", "moves": {"link": Takeover(self.id_of("a"))}}
        self.assertIn("is not attached", self.attempt(options, link=link).reason)
        self.lab.cloud.storage.attach(*ids.values(), None)
        green.pause(5)
        self.build(options, link=link)
        self.lab.delete("other")
        self.assertEqual([], self.links())

    def test_the_move_that_took_an_attached_volume_over_can_be_given_again(self):
        volume_id = self.lab.cloud.storage.client.volumes.create(1).id
        options = {"moves": {"a": Takeover(volume_id)}}
        for _ in range(2):
            self.build(options, one=SERVER, a=volume(), link=attachment("one", "a"))
        self.assertEqual(([("one", "a")], volume_id), (self.links(), self.id_of("a")))
        self.assert_deletes_cleanly()

    def test_ten_servers_with_two_volumes_each_take_few_reads(self):
        resources = {f"s{number}": SERVER for number in range(10)}
        for number in range(20):
            resources[f"v{number}"] = volume()
            resources[f"l{number}"] = attachment(f"s{number // 2}", f"v{number}")
        for operation in (lambda: self.build(**resources), self.assert_deletes_cleanly):
            self.sim.calls.clear()
            operation()
            self.assertLess(len(self.sent("GET")), 50)


class OrderOfDeletingTest(VolumeTest):
    def detaches(self, **resources):
        self.build(**{"one": SERVER, "a": volume(), "link": attachment("one", "a")} | resources)
        self.sim.calls.clear()
        self.assertFalse(self.lab.delete().failed)
        return "os-volume_attachments" in self.sent("DELETE")[0].path

    def test_nothing_is_detached_if_the_server_and_the_volume_both_go(self):
        self.assertFalse(self.detaches())
        self.assertEqual((2, {}), (len(self.sent("DELETE")), self.lab.leaks()))

    def test_what_stays_or_is_backed_up_is_detached_first(self):
        self.assertTrue(self.detaches(a=volume("Retain")))
        self.assertTrue(self.detaches(a=volume("Snapshot")))
        self.assertTrue(self.detaches(one=SERVER | {"deletion_policy": "Retain"}))

    def test_an_order_that_the_template_gives_is_kept(self):
        self.assertTrue(self.detaches(a=volume() | {"depends_on": "one"}))
        self.assertTrue(self.detaches(mount={"type": "OS::Heat::None", "depends_on": "link"}))

    def test_sweep_a_delete_that_is_killed_at_any_step_is_finished(self):
        parts = {"one": SERVER, "a": volume(), "link": attachment("one", "a")}
        for _ in self.crashes(lambda: self.build(**parts), lambda: self.lab.delete()):
            self.assert_deletes_cleanly()

    def test_a_server_that_cannot_be_deleted_keeps_its_volume(self):
        self.build(one=SERVER, a=volume(), link=attachment("one", "a"))
        self.lab.cloud.compute.client.servers.lock(self.id_of("one"))
        self.assertTrue(self.lab.delete().failed)
        self.assertEqual([("one", "a")], self.links())
        self.lab.cloud.compute.client.servers.unlock(self.id_of("one"))
        self.assert_deletes_cleanly()
