"""Statuses that are rare or unfamiliar are neither success nor a reason to replace."""

from heatlite.cloud.errors import Unavailable
from heatlite.errors import Refused
from heatlite.scheduler import TaskRunner, sleep
from heatlite.simulator.clouds.down_cell import lose_servers
from heatlite.testing import Lab
from tests.integration.resources.server_base import ServerTest, server
from tests.integration.resources.volume_base import FAILURE, SERVER, VolumeTest, attachment, volume

NEW_SERVER = {**SERVER, "properties": {**SERVER["properties"], "user_data": "new"}}


class VolumeStatusTest(VolumeTest):
    def test_a_volume_that_may_hold_data_outlives_failed_updates(self):
        self.build(data=volume())
        volume_id = self.id_of("data")
        statuses = "awaiting-transfer error_restoring error_extending error_backing-up unheard-of"
        for status in statuses.split():
            self.sim.set("volumes", volume_id, status=status)
            for _ in range(2):
                self.assertIn(status, self.attempt(data=volume(name=status)).reason)
            self.sim.set("volumes", volume_id, status="available")
            self.build(data=volume(name=status))
            self.assertEqual([volume_id], list(self.found("volumes")))

    def test_an_update_waits_for_a_migration_or_a_revert(self):
        self.build(data=volume())
        volume_id = self.id_of("data")
        for status in ("maintenance", "reverting"):
            self.sim.set("volumes", volume_id, status=status)
            record = self.attempt({"timeout_minutes": 1}, data=volume(name=status))
            self.assertIn("timed out", record.reason.lower())
            self.sim.set("volumes", volume_id, status="available")
            self.build(data=volume(name=status))
            self.assertEqual([volume_id], list(self.found("volumes")))

    def test_a_volume_in_error_is_replaced(self):
        self.build(data=volume())
        volume_id = self.id_of("data")
        self.sim.set("volumes", volume_id, status="error")
        self.assertEqual("FAILED", self.attempt(data=volume(name="new")).status)
        self.build(data=volume(name="new"))
        self.assertNotIn(volume_id, self.found("volumes"))


class BrokenServerTest(VolumeTest):
    """Nova detaches nothing from a server in ERROR."""

    def broken(self, vm=SERVER, policy="Delete"):
        self.rest = {name: volume(policy) for name in "ab"}
        self.rest |= {f"link_{name}": attachment("vm", name) for name in "ab"}
        self.build(vm=vm, **self.rest)
        self.old = self.id_of("vm")
        self.sim.set("servers", self.old, status="ERROR")

    def test_it_is_replaced_and_its_volumes_move(self):
        self.broken()
        volumes = set(self.found("volumes"))
        self.build(vm=NEW_SERVER, **self.rest)
        self.assertEqual([("vm", "a"), ("vm", "b")], self.links())
        self.assertEqual(volumes, set(self.found("volumes")))
        self.assertNotIn(self.old, self.found("servers"))
        self.assert_deletes_cleanly()

    def test_a_rollback_builds_another_in_its_place(self):
        self.broken()
        failure = FAILURE | {"depends_on": ["link_a", "link_b"]}
        record = self.attempt({"rollback": True}, vm=NEW_SERVER, failure=failure, **self.rest)
        self.assertEqual("ROLLBACK_COMPLETE", record.state, record.reason)
        self.assertEqual([("vm", "a"), ("vm", "b")], self.links())
        self.assertEqual([self.id_of("vm")], list(self.found("servers")))

    def test_it_is_deleted_whatever_becomes_of_its_volumes(self):
        for policy, left in (("Delete", []), ("Snapshot", ["backups"]), ("Retain", ["volumes"])):
            self.lab = self.enterContext(Lab())
            self.broken(policy=policy)
            self.assertFalse(self.lab.delete().failed)
            self.assertEqual(left, list(self.lab.leaks()))

    def test_it_is_removed_from_the_template_with_its_attachments(self):
        self.broken()
        self.build(a=volume(), b=volume())
        self.assertEqual(["volumes"], list(self.lab.leaks()))

    def holding(self, vm, **device):
        device = {"volume_id": {"get_resource": "a"}, "boot_index": -1, **device}
        return vm | {"properties": vm["properties"] | {"block_device_mapping_v2": [device]}}

    def test_the_volumes_of_its_own_block_devices_move_too_and_a_rollback_builds_another(self):
        failure = {"failure": FAILURE | {"depends_on": "vm"}}
        for more, state in (({}, "UPDATE_COMPLETE"), (failure, "ROLLBACK_COMPLETE")):
            self.lab = self.enterContext(Lab())
            self.build(vm=self.holding(SERVER), a=volume())
            old, kept = self.id_of("vm"), self.id_of("a")
            self.sim.set("servers", old, status="ERROR")
            new = {"vm": self.holding(NEW_SERVER), "a": volume(), **more}
            record = self.attempt({"rollback": True}, **new)
            self.assertEqual(state, record.state, record.reason)
            self.assertEqual([self.id_of("vm")], list(self.found("servers")))
            [attachment] = self.found("volumes")[kept]["attachments"]
            self.assertEqual(self.id_of("vm"), attachment["server_id"])

    def test_it_is_not_deleted_early_if_a_volume_would_go_with_it(self):
        self.build(vm=self.holding(SERVER, delete_on_termination=True), a=volume())
        self.sim.set("servers", self.id_of("vm"), status="ERROR")
        error = self.assertRaises(Refused, self.attempt, vm=self.holding(NEW_SERVER), a=volume())
        self.assertIn("ERASES volume", str(error))

    def test_one_that_is_to_stay_is_named_at_once_and_is_not_deleted(self):
        retained = SERVER | {"deletion_policy": "Retain"}
        for before, after in ((SERVER, {"vm": SERVER}), (retained, {})):
            self.lab = self.enterContext(Lab())
            self.broken(before)
            began = self.lab.clock.time()
            reason = self.attempt(a=volume(), b=volume(), **after).reason
            self.assertIn(f"server {self.old} is in status ERROR: repair or delete", reason)
            self.assertLess(self.lab.clock.time() - began, 60)
            self.assertIn(self.old, self.found("servers"))


class ServerStatusTest(ServerTest):
    def cell_is_down_for(self, seconds):
        end = self.lab.clock.time() + seconds
        lose_servers(self.sim, lambda cloud, _: cloud.now < end)

    def lose(self, server_id):
        lose_servers(self.sim, lambda _, one: one == server_id)

    def test_a_create_outlasts_a_down_cell_and_sees_how_the_server_ended(self):
        self.cell_is_down_for(60)
        self.sim.fail_next("servers")
        self.assertIn("No valid host", self.failure(server()))

    def test_servers_that_are_polled_together_are_not_taken_for_gone(self):
        self.cell_is_down_for(60)
        began = self.lab.clock.time()
        self.build(server(), {name: server() for name in "abc"})
        self.assertGreaterEqual(self.lab.clock.time() - began, 60)
        self.assertEqual(4, len(self.all("servers")))

    def test_a_lost_reply_makes_no_second_server_while_a_cell_is_down(self):
        self.cell_is_down_for(600)
        self.sim.inject("compute", "POST", "^/servers$", drop="after", count=1)
        self.assertIn("cannot reach the cell", self.failure(server()))
        TaskRunner(sleep, 600)()
        self.assertEqual([self.build(server())["id"]], list(self.all("servers")))

    def test_a_server_in_a_down_cell_is_neither_read_nor_missed(self):
        found = self.build(server(name="mine"))
        self.lose(found["id"])
        self.lab.restart()
        collection = self.lab.cloud.compute.servers
        self.assertRaises(Unavailable, collection.get, found["id"])
        self.assertRaises(Unavailable, collection.find, "mine")

    def test_a_down_cell_does_not_stop_another_stack_from_making_servers(self):
        self.lose(self.build(server())["id"])
        other = {"heat_template_version": "wallaby", "resources": {"other": server()}}
        self.assertFalse(self.lab.apply(other, name="other", check_namesakes=True).failed)
        self.assertEqual(2, len(self.sim.inventory()["servers"]))

    def test_an_unfamiliar_status_is_waited_out_and_replaces_nothing(self):
        server_id = self.build(server())["id"]
        self.sim.set("servers", server_id, status="HIBERNATING")
        self.assertIn("timed out", self.failure(server(name="new"), timeout_minutes=1).lower())
        self.sim.set("servers", server_id, status="ACTIVE")
        self.assertEqual(server_id, self.build(server(name="new"))["id"])

    def test_a_soft_deleted_server_that_may_not_be_purged_counts_as_deleted(self):
        self.sim.behave_as("soft-delete")
        disk = {"image": "cirros", "volume_size": 1, "delete_on_termination": True}
        server_id = self.build(server(block_device_mapping_v2=[disk]))["id"]
        self.sim.inject("compute", action="forceDelete", status=403)
        self.succeeded(self.lab.delete())
        self.assertEqual("SOFT_DELETED", self.all("servers")[server_id]["status"])
        TaskRunner(sleep, 86500)()
        self.assertEqual({}, self.lab.leaks())
