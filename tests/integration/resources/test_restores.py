"""Restoring a volume or a server from a snapshot, when that fails or is cut short."""

import itertools

from heatlite.plugin import ResourceFailure
from heatlite.scheduler import green
from heatlite.testing.lifecycle import fast_lab
from tests.integration.resources.standalone_base import StandaloneTest


class RestoreTest(StandaloneTest):
    def snapshot(self, resource):
        saved = resource.Snapshot("saved", {"source": resource.physical_id}, cloud=self.lab.cloud)
        self.finish(saved.create())
        return saved.physical_id

    def perform(self, *action):
        self.finish(self.subject.perform(*action))

    def failure(self, *action):
        return str(self.assertRaises(ResourceFailure, self.perform, *action))

    def kill(self, step):
        def restore():
            try:
                self.perform("restore", self.saved)
            except ResourceFailure as failure:
                # With no engine around it, the resource reports the crash as its own failure.
                raise failure.__cause__ from None

        self.lab.restart()
        self.subject.host.cloud = self.lab.cloud
        is_killed = self.lab.crash(step, restore)
        self.subject.host.cloud = self.lab.cloud
        return is_killed

    def kills(self):
        """Yields in a new lab each time, where the restore was killed at a later step."""
        for step in itertools.count():
            with fast_lab() as lab:
                self.start(lab)
                self.prepare()
                if not self.kill(step):
                    self.assertGreater(step, 3)
                    return
                yield step


class VolumeRestoreTest(RestoreTest):
    def prepare(self):
        self.subject = self.make("Cinder::Volume", size=1, metadata={"old": "1"})
        device = {"volume_id": self.subject.physical_id, "delete_on_termination": True}
        self.server(block_device_mapping_v2=[device | {"device_name": "vdd"}])
        self.saved = self.snapshot(self.subject)
        self.finish(self.subject.update({"size": 1, "metadata": {"new": "1"}}))
        self.before = self.state()

    def state(self):
        keys = ("server_id", "device", "delete_on_termination")
        links = [[one[k] for k in keys] for one in self.sim.inventory()["attachments"].values()]
        volume = self.record("volumes", self.subject)
        return links, volume["status"], volume["metadata"]

    def restores(self):
        return sum(call.path.endswith("/restore") for call in self.sim.calls)

    def test_sweep_a_killed_restore_is_finished_by_the_next(self):
        for step in self.kills():
            self.perform("restore", self.saved)
            self.assertEqual(self.before, self.state(), step)
            self.assertGreater(self.restores(), 0)

    def test_sweep_a_killed_restore_can_be_undone(self):
        for step in self.kills():
            count = self.restores()
            self.perform("undo_restore")
            green.pause(60)
            self.assertEqual((self.before, count), (self.state(), self.restores()), step)

    def test_a_refused_restore_leaves_the_volume_attached_as_it_was(self):
        self.prepare()
        self.sim.inject(method="POST", path="/restore$", status=400, message="No backup service")
        self.assertIn("No backup service", self.failure("restore", self.saved))
        self.assertEqual(self.before, self.state())

    def test_nothing_is_detached_for_a_broken_backup(self):
        self.prepare()
        self.sim.set("backups", self.saved, status="error")
        self.assertIn("status error", self.failure("restore", self.saved))
        self.assertEqual([], [call for call in self.sim.calls if call.method == "DELETE"])

    def test_a_volume_that_a_restore_broke_is_attached_once_it_has_been_reset(self):
        self.prepare()
        self.sim.fail_next("volumes", "restore")
        for action in (("restore", self.saved), ("undo_restore",)):
            self.assertIn("volume set --state available", self.failure(*action))
        self.sim.set("volumes", self.subject.physical_id, status="available")
        self.perform("undo_restore")
        self.assertEqual(self.before, self.state())


class ServerRestoreTest(RestoreTest):
    def prepare(self):
        self.subject = self.server()
        self.saved = self.snapshot(self.subject)

    def rebuilds(self):
        actions = (call for call in self.sim.calls if call.path.endswith("/action"))
        return sum("rebuild" in call.body for call in actions)

    def test_sweep_a_killed_restore_is_finished_with_one_rebuild(self):
        for step in self.kills():
            self.perform("restore", self.saved)
            self.assertEqual((1, {}), (self.rebuilds(), self.subject.drift()), step)

    def test_sweep_after_an_undo_there_is_no_drift_and_the_next_restore_rebuilds(self):
        for step in self.kills():
            self.perform("undo_restore")
            count = self.rebuilds()
            self.assertEqual({}, self.subject.drift(), step)
            self.perform("restore", self.saved)
            self.assertEqual(count + 1, self.rebuilds(), step)

    def test_sweep_the_stamp_of_one_snapshot_does_not_serve_a_later_restore(self):
        for step in self.kills():
            self.failure("restore", "no-such-image")
            count = self.rebuilds()
            self.perform("restore", self.saved)
            self.assertEqual(count + 1, self.rebuilds(), step)

    def test_a_rebuild_that_failed_is_made_again(self):
        self.prepare()
        self.sim.fail_next("servers", "rebuild", message="No room")
        self.assertIn("No room", self.failure("restore", self.saved))
        self.perform("restore", self.saved)
        self.assertEqual("ACTIVE", self.record("servers", self.subject)["status"])

    def test_the_stamp_of_an_earlier_release_is_dropped(self):
        self.prepare()
        self.perform("restore", self.saved)
        stamp = self.record("servers", self.subject)["metadata"]["heatlite:restore"]
        self.subject.remember("restore", stamp)
        self.perform("restore", self.saved)
        self.assertEqual(2, self.rebuilds())
