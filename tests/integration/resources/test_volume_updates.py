"""Changing a volume in place."""

from heatlite.errors import HeatliteError
from heatlite.scheduler import green
from heatlite.template.faults import TemplateError
from tests.integration.resources.volume_base import FAILURE, SERVER, VolumeTest, attachment, volume

LINKED = [("server", "data")]


def attached(**properties):
    return {"server": SERVER, "data": volume(**properties), "link": attachment("server", "data")}


class UpdateTest(VolumeTest):
    def backup(self):
        """The id of a backup of a bootable volume, in a stack of its own."""
        source = volume("Snapshot", image="cirros", metadata={"of": "source"})
        self.build({"name": "source"}, source=source)
        self.lab.delete("source")
        return list(self.found("backups"))[-1]

    def old_cinder(self):
        self.sim.knobs.microversions["block-storage"] = "3.41"

    def test_new_metadata_replaces_the_old_and_keeps_the_marker(self):
        self.build(data=volume(metadata={"old": "1"}, name="mine"))
        before = self.data()["metadata"]
        self.build(data=volume(metadata={"new": True}))
        del before["old"]
        self.assertEqual(before | {"new": "true"}, self.data()["metadata"])
        self.assertRegex(self.data()["name"], "^test-data-")

    def test_an_attached_volume_grows_online(self):
        self.build(**attached())
        self.assertEqual(("update", "NONE"), self.impacts(**attached(size=2))["data"])
        self.build(**attached(size=2))
        self.assertEqual((2, []), (self.data()["size"], self.sent("DELETE")))

    def test_an_older_cinder_has_it_detached_for_the_while(self):
        self.old_cinder()
        self.build(**attached())
        device = self.data()["attachments"][0]["device"]
        self.assertEqual(("update", "INTERRUPTS"), self.impacts(**attached(size=2))["data"])
        self.build(**attached(size=2))
        self.assertEqual(
            (2, device), (self.data()["size"], self.data()["attachments"][0]["device"])
        )

    def test_sweep_a_crash_never_leaves_it_detached_whichever_way_the_stack_then_goes(self):
        def before():
            self.old_cinder()
            self.build(**attached())

        for step in self.crashes(before, lambda: self.attempt(**attached(size=2))):
            try:
                self.build(**attached(size=2 - step % 2))
            except TemplateError as refusal:
                # The extend was over and on record, so going back is a shrink.
                self.assertIn("cannot shrink", str(refusal))
            self.assertEqual((LINKED, "in-use"), (self.links(), self.data()["status"]), step)
            self.assertGreaterEqual(self.data()["size"], 2 - step % 2)

    def test_a_refused_extend_gives_the_volume_back(self):
        self.old_cinder()
        self.sim.knobs.quotas["gigabytes"] = 1
        self.build(**attached())
        volume_id = self.id_of("data")
        self.assertIn("gigabytes quota", self.attempt(**attached(size=2)).reason)
        self.assertEqual(LINKED, self.links())
        self.build(**attached())
        self.assertEqual(volume_id, self.id_of("data"))

    def test_a_failed_extend_does_not_cost_the_data(self):
        self.build(data=volume())
        volume_id = self.id_of("data")
        self.sim.fail_next("volumes", "extend")
        self.assertIn(
            "error_extending", self.attempt({"rollback": True}, data=volume(size=2)).reason
        )
        self.assertEqual([volume_id], list(self.found("volumes")))

    def test_a_lost_reply_to_an_extend_is_no_failure(self):
        self.build(data=volume())
        for size, how in enumerate(
            ({"drop": "before"}, {"drop": "after"}, {"lands_after": 0.9}), 2
        ):
            self.sim.inject("block-storage", "POST", "/action", count=1, **how)
            self.build(data=volume(size=size))
            self.assertEqual(size, self.data()["size"])

    def test_a_smaller_size_is_refused_before_anything_happens(self):
        self.build(data=volume(size=2))
        self.sim.calls.clear()
        error = self.assertRaises(HeatliteError, self.attempt, data=volume(size=1))
        self.assertIn("cannot shrink", str(error))
        self.assertEqual({"GET"}, {"GET", *(call.method for call in self.sim.calls)})

    def test_a_size_below_that_of_a_volume_which_grew_elsewhere_fails(self):
        self.build(data=volume())
        volume_id = self.id_of("data")
        self.sim.set("volumes", volume_id, size=5)
        self.assertIn("cannot shrink", self.attempt(data=volume(size=2)).reason)
        self.build(data=volume(size=5))
        self.assertEqual(volume_id, self.id_of("data"))

    def test_a_rollback_returns_to_the_first_type(self):
        self.sim.add("volume type", "fast")
        self.build(data=volume())
        self.attempt({"rollback": True}, data=volume(volume_type="fast"), failure=FAILURE)
        self.assertEqual(2, len(self.sent("POST", "/action")))
        self.assertEqual("__DEFAULT__", self.data()["volume_type"])

    def test_read_only_is_set_on_an_attached_volume(self):
        self.build(**attached())
        self.assertEqual(("update", "INTERRUPTS"), self.impacts(**attached(read_only=True))["data"])
        self.build(**attached(read_only=True))
        self.assertEqual((True, LINKED), (self.data()["readonly"], self.links()))

    def test_a_backup_overwrites_the_data_and_nothing_else(self):
        self.build(**attached(metadata={"k": "v"}))
        before = self.data()["metadata"]
        wanted = attached(metadata={"k": "v"}, backup_id=self.backup())
        self.assertEqual(("update", "ERASES"), self.impacts(**wanted)["data"])
        self.build(**wanted)
        found = self.data()
        self.assertEqual(
            ("true", before, LINKED), (found["bootable"], found["metadata"], self.links())
        )

    def test_sweep_a_restore_survives_a_crash_at_any_step(self):
        def before():
            self.wanted = attached(backup_id=self.backup())
            self.build(**attached())
            self.metadata = self.data()["metadata"]

        for step in self.crashes(before, lambda: self.attempt(**self.wanted)):
            self.build(**self.wanted)
            found = (self.data()["bootable"], self.data()["metadata"], self.links())
            self.assertEqual(("true", self.metadata, LINKED), found, step)

    def test_a_rollback_does_not_restore_a_backup_over_newer_data(self):
        self.build(data=volume(backup_id=self.backup()))
        self.attempt({"rollback": True}, data=volume(), failure=FAILURE)
        self.assertEqual(1, len(self.sent("POST", "/restore")))

    def test_volumes_take_turns_with_one_backup(self):
        backup_id = self.backup()
        self.build(**{name: volume(backup_id=backup_id) for name in "abcd"})
        self.assertEqual(["true"] * 4, [self.data(name)["bootable"] for name in "abcd"])

    def test_drift_is_found_by_property_and_repaired(self):
        self.sim.add("volume type", "fast")
        wanted = volume(name="a", read_only=False, volume_type="__DEFAULT__", metadata={"k": "v"})
        self.build(data=wanted)
        self.lab.cloud.storage.client.volumes.retype(self.id_of("data"), "fast", "never")
        green.pause(5)
        self.sim.set(
            "volumes", self.id_of("data"), name="b", description="c", readonly=True, metadata={}
        )
        (drift,) = self.lab.engine.drift("test")
        expected = ["description", "metadata", "name", "read_only", "volume_type"]
        self.assertEqual(expected, list(drift.properties))
        self.build({"repair": True}, data=wanted)
        self.assertEqual([], self.lab.engine.drift("test"))

    def test_a_check_fails_on_a_bad_state_and_a_volume_that_recovers_is_kept(self):
        self.build(data=volume())
        volume_id = self.id_of("data")
        self.sim.set("volumes", volume_id, status="error")
        self.assertIn("status error", self.lab.engine.perform("test", "check").stack.record.reason)
        self.sim.set("volumes", volume_id, status="available")
        self.build(data=volume())
        self.assertEqual([volume_id], list(self.found("volumes")))

    def test_a_source_is_the_same_by_name_and_by_id(self):
        backup_id = self.backup()
        self.build(data=volume())
        snapshots = self.lab.cloud.storage.client.volume_snapshots
        snapshot_id = snapshots.create(self.id_of("data"), name="then").id
        green.pause(5)
        backup_name = self.found("backups")[backup_id]["name"]

        def copies(snapshot, backup):
            aws = {"AvailabilityZone": "nova", "SnapshotId": backup}
            return {
                "data": volume(),
                "snapped": volume(snapshot_id=snapshot),
                "restored": volume(backup_id=backup),
                "aws": {"type": "AWS::EC2::Volume", "properties": aws},
            }

        self.build(**copies("then", backup_name))
        for spelling in ((snapshot_id, backup_id), ("then", backup_name)):
            self.assertEqual({}, self.impacts(**copies(*spelling)))
            self.build(**copies(*spelling))
        self.assertEqual(2, [call.status for call in self.sent("POST", "/restore")].count(202))

    def test_a_backup_that_returns_in_another_spelling_is_not_restored_over_newer_data(self):
        backup_id = self.backup()
        for backup in (self.found("backups")[backup_id]["name"], None, backup_id):
            self.build(data=volume(backup_id=backup))
        self.assertEqual(1, len(self.sent("POST", "/restore")))

    def test_metadata_of_others_outlasts_an_update_and_a_restore(self):
        self.build(data=volume(metadata={"a": "1"}))
        self.lab.cloud.storage.client.volumes.set_metadata(self.id_of("data"), {"theirs": "x"})
        self.build(data=volume(metadata={"b": "2"}, backup_id=self.backup()))
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual({"metadata": ["the key 'theirs'"]}, drift.additions)
        self.assertEqual({"b", "theirs"}, {k for k in self.data()["metadata"] if "heat" not in k})

    def test_what_no_repair_can_undo_is_drift_with_an_obstacle(self):
        self.build(data=volume())
        self.sim.set("volumes", self.id_of("data"), size=2, status="error_extending")
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual(["size", "status"], list(drift.obstacles))

    def test_drift_costs_one_list_for_each_kind(self):
        self.sim.add("volume type", "fast")
        formats = {"container_format": "bare", "disk_format": "raw"}
        image = {"location": "http://a.invalid/b", **formats}
        resources = {"server": SERVER}
        for number in range(10):
            resources[f"v{number}"] = volume(volume_type="fast")
            resources[f"l{number}"] = attachment("server", f"v{number}")
            resources[f"i{number}"] = {"type": "OS::Glance::WebImage", "properties": image}
            kind = {"name": f"t{number}"}
            resources[f"t{number}"] = {"type": "OS::Cinder::VolumeType", "properties": kind}
        self.build(**resources)
        self.lab.restart()
        self.sim.calls.clear()
        self.assertEqual([], self.lab.engine.drift("test"))
        paths = [call.path for call in self.sim.calls]
        counts = [sum(kind in path for path in paths) for kind in ("/volumes", "/images", "/types")]
        self.assertLessEqual(max(counts), 2, paths)
