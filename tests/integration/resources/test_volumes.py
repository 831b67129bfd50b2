"""Creating, reading and deleting volumes."""

import json

from heatlite.plugin import InvalidValue
from heatlite.resources.cinder.volume import CinderVolume, Volume
from heatlite.scheduler import green
from heatlite.store.operation import Takeover
from heatlite.template.faults import TemplateError
from heatlite.testing import check_lifecycle
from tests.integration.resources.volume_base import MULTIATTACH, SERVER, VolumeTest, ref, volume


class LifeTest(VolumeTest):
    def test_sweep_the_native_type(self):
        attributes = check_lifecycle(
            "OS::Cinder::Volume",
            {"size": 1, "name": "a", "metadata": {"k": 1}, "read_only": True},
            update={"size": 2, "name": "b", "description": "d", "metadata": {}, "read_only": None},
            replace={"image": "cirros"},
            drift=lambda lab, volume_id: lab.simulator.set("volumes", volume_id, name="c"),
        )
        del attributes["created_at"]
        # As Heat gives them.
        expected = {
            "attachments": "[]",
            "attachments_list": [],
            "availability_zone": "nova",
            "bootable": "false",
            "display_description": None,
            "display_name": "a",
            "encrypted": "False",
            "metadata": '{"k": "1", "readonly": "True"}',
            "metadata_values": {"k": "1", "readonly": "True"},
            "multiattach": "False",
            "size": "1",
            "snapshot_id": "None",
            "source_volid": "None",
            "status": "available",
            "volume_type": "__DEFAULT__",
        }
        self.assertEqual(expected, attributes)

    def test_sweep_the_aws_type(self):
        check_lifecycle(
            "AWS::EC2::Volume",
            {"Size": 1, "AvailabilityZone": "nova", "Tags": [{"Key": "k", "Value": "v"}]},
            drift=lambda lab, volume_id: lab.simulator.remove("volumes", volume_id),
        )


class CreateTest(VolumeTest):
    def test_properties_that_do_not_go_together_are_refused(self):
        for kind, properties, cause in [
            (CinderVolume, {}, "give a size"),
            (CinderVolume, {"image": "cirros"}, "give a size"),
            (CinderVolume, {"size": 1, "image": "a", "snapshot_id": "b"}, "only one of"),
            (CinderVolume, {"size": 1, "metadata": {"heatlite:path": "x"}}, "reserved"),
            (Volume, {"AvailabilityZone": "nova"}, "Size or a SnapshotId"),
        ]:
            self.assertIn(cause, str(self.assertRaises(InvalidValue, kind, "v", properties)))

    def test_each_source_gives_its_data_and_its_size(self):
        self.build(data=volume(size=3, image="cirros"))
        client, volume_id = self.lab.cloud.storage.client, self.id_of("data")
        snapshot_id = client.volume_snapshots.create(volume_id).id
        backup_id = client.backups.create(volume_id).id
        green.pause(5)
        aws = {"AvailabilityZone": "nova", "SnapshotId": backup_id}
        copies = {
            "clone": volume(size=None, source_volid=ref("data")),
            "snapped": volume(size=None, snapshot_id=snapshot_id),
            "restored": volume(size=None, backup_id=backup_id),
            "aws": {"type": "AWS::EC2::Volume", "properties": aws},
        }
        self.build(data=volume(size=3, image="cirros"), **copies)
        for name in copies:
            found = self.data(name)
            self.assertEqual((3, "true"), (found["size"], found["bootable"]))
            self.assertEqual(name, found["metadata"]["heatlite:path"])

    def test_hints_and_tags_reach_the_cloud(self):
        tagged = {"Size": 1, "AvailabilityZone": "nova", "Tags": [{"Key": "k", "Value": "v"}]}
        aws = {"type": "AWS::EC2::Volume", "properties": tagged}
        self.build(data=volume(scheduler_hints={"same_host": "x"}), aws=aws)
        self.assertEqual({"same_host": "x"}, self.data()["scheduler_hints"])
        self.assertEqual("v", self.data("aws")["metadata"]["k"])
        self.sim.set("volumes", self.id_of("aws"), metadata={"k": "w"})
        self.assertEqual(
            [["Tags"]], [list(one.properties) for one in self.lab.engine.drift("test")]
        )

    def test_a_volume_is_given_by_its_id(self):
        self.build(data=volume(name="mine"))
        error = self.assertRaises(TemplateError, self.attempt, copy=volume(source_volid="mine"))
        self.assertIn(f"give its id, {self.id_of('data')}", str(error))

    def test_multiattach_needs_a_type_that_allows_it(self):
        self.sim.add("volume type", "shared", extra_specs=MULTIATTACH)
        self.assertIn("needs a volume_type", self.attempt(data=volume(multiattach=True)).reason)
        self.build(data=volume(multiattach=True, volume_type="shared"))
        self.assertTrue(self.data()["multiattach"])

    def test_the_marker_shows_in_no_attribute(self):
        outputs = {"all": {"value": [{"get_attr": ["data"]}, {"get_attr": ["data", "show"]}]}}
        stack = self.lab.apply({"resources": {"data": volume()}, "outputs": outputs})
        self.assertEqual(self.id_of("data"), stack.outputs["all"][1]["id"])
        self.assertNotIn("heatlite", json.dumps(stack.outputs))

    def test_an_error_state_is_named_and_the_volume_can_be_deleted(self):
        self.sim.fail_next("volumes", message="No room.")
        self.assertIn("went to status error: No room.", self.attempt(data=volume()).reason)
        self.assert_deletes_cleanly()

    def test_a_copy_of_a_volume_that_is_yet_to_be_made_needs_no_size(self):
        copy = {
            "type": "OS::Cinder::Volume",
            "properties": {"source_volid": {"get_resource": "data"}},
        }
        stack = self.lab.apply({"resources": {"data": volume(size=2), "copy": copy}})
        self.assertFalse(stack.failed, stack.record.reason)
        self.assertEqual([2, 2], [one["size"] for one in self.sim.inventory()["volumes"].values()])

    def test_a_full_quota_is_foreseen_and_named(self):
        self.sim.knobs.quotas["gigabytes"] = 4
        plan = self.lab.plan({"resources": {"data": volume(size=5)}})
        self.assertIn("gigabytes would be exceeded: 5 more needed, 4 left", plan.warnings[0])
        self.assertIn("exceeds allowed gigabytes quota", self.attempt(data=volume(size=5)).reason)
        self.assertEqual(1, len(self.sent("POST", "/volumes")))

    def test_a_lost_reply_makes_no_second_volume(self):
        for how in ({"drop": "before"}, {"drop": "after"}, {"lands_after": 3}, {"lands_after": 21}):
            self.sim.inject("block-storage", "POST", "^/volumes$", count=1, **how)
            self.build(data=volume())
            self.assertEqual([self.id_of("data")], list(self.found("volumes")), how)
            self.assert_deletes_cleanly()

    def test_an_expired_token_is_renewed_midway(self):
        green.spawn(lambda: green.pause(2) or self.sim.revoke_tokens())
        self.build(server=SERVER, data=volume(), later=volume() | {"depends_on": "server"})
        self.assertIn(401, [call.status for call in self.sim.calls])

    def test_reads_follow_time_and_not_the_number_of_volumes(self):
        self.sim.knobs.page_size = 25
        self.build(**{f"v{number}": volume() for number in range(40)})
        self.assert_deletes_cleanly()
        self.assertLess(len(self.sent("GET")), 30)


class DeleteTest(VolumeTest):
    def test_a_volume_that_is_gone_or_going_is_not_deleted_again(self):
        for pause in (0, 10):
            self.build(data=volume("Snapshot"))
            self.lab.cloud.storage.volumes.delete(self.id_of("data"))
            green.pause(pause)
            self.sim.calls.clear()
            self.assert_deletes_cleanly()
            self.assertEqual([], self.sent("DELETE"))

    def test_a_lost_reply_to_a_delete_is_no_failure(self):
        self.build(data=volume())
        self.sim.inject("block-storage", "DELETE", drop="after", count=1)
        self.assert_deletes_cleanly()

    def test_error_deleting_fails_until_the_state_is_reset(self):
        self.build(data=volume())
        self.sim.fail_next("volumes", "delete")
        for _ in range(2):
            self.assertIn("error_deleting", self.lab.delete().record.reason)
        self.sim.set("volumes", self.id_of("data"), status="error")
        self.assert_deletes_cleanly()

    def test_a_volume_in_use_names_the_server(self):
        self.build({"name": "other"}, server=SERVER)
        (server_id,) = self.found("servers")
        self.build(data=volume())
        self.lab.cloud.storage.attach(server_id, self.id_of("data"), None)
        record = self.lab.delete().record
        self.assertEqual("DELETE_FAILED", record.state)
        self.assertIn(f"in use by server {server_id}", record.reason)

    def test_snapshots_block_the_delete_and_are_left_alone(self):
        self.build(data=volume())
        snapshot_id = self.lab.cloud.storage.client.volume_snapshots.create(self.id_of("data")).id
        self.assertIn(f"it has snapshots ({snapshot_id})", self.lab.delete().record.reason)
        self.assertEqual([snapshot_id], list(self.found("snapshots")))

    def test_a_retained_volume_loses_its_marker_and_can_be_taken_over(self):
        self.build(data=volume("Retain", metadata={"k": "v"}))
        volume_id = self.id_of("data")
        self.lab.delete()
        self.assertEqual({"k": "v"}, self.found("volumes")[volume_id]["metadata"])

        self.build({"moves": {"mine": Takeover(volume_id)}}, mine=volume(metadata={"k": "v"}))
        self.assertEqual([], self.lab.engine.drift("test"))
        self.build(mine=volume(size=2))
        self.assertEqual((2, {}), (self.data("mine")["size"], self.data("mine")["metadata"]))
        self.assert_deletes_cleanly()


class BackupTest(VolumeTest):
    def assert_only_a_backup_is_left(self, volume_id):
        (backup,) = self.found("backups").values()
        self.assertEqual({"backups": [backup["id"]]}, self.lab.leaks())
        self.assertEqual(
            (volume_id, "available", ""),
            (backup["volume_id"], backup["status"], backup["description"]),
        )

    def test_a_failed_backup_keeps_the_volume_and_is_made_again(self):
        self.build(data=volume("Snapshot"))
        volume_id = self.id_of("data")
        self.sim.fail_next("backups", message="No tape.")
        self.assertIn("No tape.", self.lab.delete().record.reason)
        self.assertEqual([], self.sent("DELETE"))
        self.lab.delete()
        self.assert_only_a_backup_is_left(volume_id)

    def test_sweep_a_crash_at_any_step_leaves_one_backup(self):
        def build():
            self.build(data=volume("Snapshot"))
            self.volume_id = self.id_of("data")

        for _ in self.crashes(build, lambda: self.lab.delete()):
            if any(self.lab.engine.views.each_stack()):
                self.lab.delete()
            self.assert_only_a_backup_is_left(self.volume_id)

    def test_a_volume_that_outlives_a_delete_is_backed_up_afresh(self):
        self.build(data=volume("Snapshot"))
        snapshot_id = self.lab.cloud.storage.client.volume_snapshots.create(self.id_of("data")).id
        self.assertTrue(self.lab.delete().failed)
        self.sim.remove("snapshots", snapshot_id)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual(2, len(self.found("backups")))

    def test_a_stack_snapshot_brings_back_a_volume_that_was_removed(self):
        self.build(data=volume(metadata={"k": "v"}))
        self.assertFalse(self.lab.engine.snapshot("test", "then").stack.failed)
        self.build(other=volume())

        self.assertFalse(self.lab.engine.restore("test", "then").stack.failed)

        (restore,) = self.sent("POST", "/restore")
        self.assertEqual(self.id_of("data"), restore.body["restore"]["volume_id"])
        self.assertEqual([], self.lab.engine.drift("test"))
        self.assert_deletes_cleanly()
