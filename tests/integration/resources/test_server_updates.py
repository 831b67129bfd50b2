"""Changing a server in place, and its other actions."""

import dataclasses
import itertools

from heatlite.scheduler import TaskRunner, sleep
from heatlite.store.operation import Takeover
from tests.integration.resources.server_base import ServerTest, failing_after, server


class ResizeTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.first = self.build(server())

    def assert_resized(self, flavor="m1.small"):
        found = self.server()
        self.assertEqual(self.first["id"], found["id"])
        self.assertEqual(("ACTIVE", flavor), (found["status"], found["flavor"]["name"]))

    def test_active_just_after_the_request_is_not_the_end(self):
        self.sim.timings = dataclasses.replace(self.sim.timings, status_lag=8)
        self.assertEqual(("UPDATE", "INTERRUPTS"), self.planned(server(flavor="m1.small")))
        self.build(server(flavor="m1.small"))
        self.assert_resized()
        self.assertEqual(1, len(self.accepted("confirmResize")))

    def test_it_fails_if_the_flavor_stays_and_the_next_try_keeps_the_server(self):
        self.sim.fail_next("servers", "resize")
        self.assertIn(
            "did not resize to flavor 'm1.small'", self.failure(server(flavor="m1.small"))
        )
        self.build(server(flavor="m1.small"))
        self.assert_resized()

    def test_lost_replies_are_survived(self):
        for how, flavor in (
            ({"drop": "before"}, "m1.small"),
            ({"drop": "after"}, "m1.medium"),
            ({"lands_after": 5}, "m1.large"),
        ):
            faults = [
                self.sim.inject(action=a, count=1, **how) for a in ("resize", "confirmResize")
            ]
            self.build(server(flavor=flavor))
            self.assert_resized(flavor)
            self.assertEqual([1, 1], [fault.hits for fault in faults])

    def test_going_back_reverts_a_resize_that_was_not_confirmed(self):
        self.sim.inject(action="confirmResize", status=403)
        self.failure(server(flavor="m1.small"), rollback=True)
        self.assert_resized("m1.tiny")
        self.assertEqual(1, len(self.accepted("revertResize")))

    def test_the_same_flavor_by_id_changes_nothing_whatever_the_policy(self):
        self.build(server(flavor_update_policy="REPLACE"))
        for flavor in (self.first["flavor"]["id"], "m1.tiny"):
            vm = server(flavor=flavor, flavor_update_policy="REPLACE")
            self.assertFalse(self.lab.plan({"resources": {"vm": vm}}).changes)
            self.assertEqual(self.first, self.build(vm))

    def test_the_policy_can_ask_for_a_replacement(self):
        vm = server(flavor="m1.small", flavor_update_policy="REPLACE")
        self.assertEqual(("REPLACE", "ERASES"), self.planned(vm))

    def test_a_flavor_that_is_not_known_yet_may_interrupt(self):
        others = {"size": {"type": "OS::Heat::RandomString"}}
        vm = server(flavor={"get_attr": ["size", "value"]})
        self.assertEqual(("UPDATE", "INTERRUPTS"), self.planned(vm, others))
        vm["properties"]["flavor_update_policy"] = "REPLACE"
        self.assertEqual(("MAY_REPLACE", "ERASES"), self.planned(vm, others))


class RebuildTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.first = self.build(server())
        self.other = self.sim.add("image", "other")

    def test_a_new_image_rebuilds_and_the_plan_says_that_it_erases(self):
        self.assertEqual(("UPDATE", "ERASES"), self.planned(server(image="other")))
        found = self.build(server(image="other"))
        self.assertEqual((self.first["id"], self.other["id"]), (found["id"], found["image"]["id"]))
        self.assertEqual("ACTIVE", found["status"])

    def test_the_policies(self):
        vm = server(image="other", image_update_policy="REPLACE")
        self.assertEqual(("REPLACE", "ERASES"), self.planned(vm))
        self.build(server(image="other", image_update_policy="REBUILD_PRESERVE_EPHEMERAL"))
        (call,) = self.accepted("rebuild")
        self.assertIs(True, call.body["rebuild"]["preserve_ephemeral"])

    def test_a_republished_image_changes_nothing_until_its_id_is_given(self):
        old_id = self.first["image"]["id"]
        for image in (old_id, "cirros"):
            self.assertFalse(self.lab.plan({"resources": {"vm": server(image=image)}}).changes)
            self.build(server(image=image))
        self.sim.remove("images", old_id)
        new_id = self.sim.add("image", "cirros")["id"]
        self.build(server(metadata={"a": "1"}), repair=True)
        self.assertEqual(([], set()), (self.accepted("rebuild"), self.drift()))
        self.assertEqual(("UPDATE", "ERASES"), self.planned(server(image=new_id)))
        self.assertEqual(new_id, self.build(server(image=new_id))["image"]["id"])

    def test_the_new_name_of_the_same_image_plans_nothing(self):
        self.sim.set("images", self.first["image"]["id"], name="renamed")
        self.assertFalse(self.lab.plan({"resources": {"vm": server(image="renamed")}}).changes)

    def test_a_rollback_does_not_rebuild_what_was_never_rebuilt(self):
        self.sim.inject(action="rebuild", status=403, count=1)
        vm = server(image="other", user_data="new", user_data_update_policy="REBUILD")
        stack = self.attempt(vm, rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state)
        self.assertEqual(([], self.first), (self.accepted("rebuild"), self.server()))

    def test_a_failed_rebuild_gives_the_fault(self):
        self.sim.fail_next("servers", "rebuild", message="Bad disk")
        self.assertIn("Bad disk", self.failure(server(image="other")))

    def test_user_data_follows_its_policy(self):
        self.assertEqual(("REPLACE", "ERASES"), self.planned(server(user_data="a")))
        ignored = server(user_data="a", user_data_update_policy="IGNORE")
        self.assertEqual(("UPDATE", "NONE"), self.planned(ignored))
        self.assertEqual(self.first, self.build(ignored))
        rebuilt = server(user_data="b", user_data_update_policy="REBUILD")
        self.assertEqual(("UPDATE", "ERASES"), self.planned(rebuilt))
        found = self.build(rebuilt)
        self.assertEqual(self.first["id"], found["id"])
        self.assertNotEqual(self.first["user_data"], found["user_data"])
        self.assertEqual(set(), self.drift())

    def test_sweep_no_crash_repeats_a_rebuild(self):
        for step in itertools.count():
            vm = server(user_data=str(step), user_data_update_policy="REBUILD")
            crashed = self.lab.crash(step, lambda vm=vm: self.attempt(vm))
            self.build(vm)
            self.assertEqual(step + 1, len(self.accepted("rebuild")))
            if not crashed:
                break

    def test_a_lost_reply_does_not_repeat_it(self):
        self.sim.inject(action="rebuild", count=1, lands_after=4)
        found = self.build(server(user_data="new", user_data_update_policy="REBUILD"))
        self.assertNotEqual(self.first["user_data"], found["user_data"])
        self.assertEqual([], self.accepted("rebuild"))

    def test_repairing_a_foreign_rebuild_says_that_it_erases(self):
        self.lab.cloud.compute.client.servers.rebuild(self.first["id"], self.other["id"])
        self.assertEqual({"image"}, self.drift())
        self.assertEqual(("UPDATE", "ERASES"), self.planned(server(), repair=True))
        self.assertEqual(self.first["image"], self.build(server(), repair=True)["image"])


class LabelTest(ServerTest):
    def test_they_change_and_go_back_to_their_defaults_and_the_marker_stays(self):
        first = self.build(server())
        vm = server(name="web", metadata={"a": 1}, tags=["t"], admin_pass="s3cret-pw")
        self.assertEqual(("UPDATE", "NONE"), self.planned(vm))
        found = self.build(vm)
        self.assertEqual(("web", {"a": "1"}), (found["name"], found["metadata"]))
        self.assertEqual({"t", *first["tags"]}, set(found["tags"]))
        self.assertEqual("s3cret-pw", found["admin_pass"])
        found = self.build(server())
        for key in ("id", "name", "metadata", "tags"):
            self.assertEqual(first[key], found[key])

    def test_a_rollback_restores_them(self):
        self.build(server(metadata={"a": "1"}))
        self.attempt(server(metadata={"b": "2"}), {"bad": failing_after("vm")}, rollback=True)
        self.assertEqual({"a": "1"}, self.server()["metadata"])

    def test_what_others_added_outlives_an_update_and_is_named(self):
        first = self.build(server(metadata={"a": "1"}, tags=["a"]))
        tags = ["theirs", *first["tags"]]
        self.sim.set("servers", first["id"], metadata={"a": "1", "theirs": "x"}, tags=tags)
        found = self.attribute(server(metadata={"b": "2"}, tags=["b"]), "show")
        self.assertEqual({"b": "2", "theirs": "x"}, found["metadata"])
        self.assertEqual(["b", "theirs"], found["tags"])
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual({"metadata": ["the key 'theirs'"], "tags": ['"theirs"']}, drift.additions)

    def test_drift_is_found_by_property_and_repaired(self):
        vm = server(name="web", metadata={"a": "1"}, tags=["t"])
        first = self.build(vm)
        self.sim.set("servers", first["id"], name="other", metadata={}, tags=["u", *first["tags"]])
        self.assertEqual({"name", "metadata", "tags"}, self.drift())
        self.assertEqual(first["id"], self.build(vm, repair=True)["id"])
        self.assertEqual(set(), self.drift())


class ActionTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.first = self.build(server())

    def perform(self, action):
        return self.lab.engine.perform("test", action).stack

    def test_suspend_and_resume(self):
        self.sim.inject(action="suspend", count=1, drop="after")
        self.succeeded(self.perform("suspend"))
        self.assertEqual(("SUSPENDED", set()), (self.server()["status"], self.drift()))
        self.succeeded(self.perform("resume"))
        self.assertEqual("ACTIVE", self.server()["status"])

    def test_a_server_that_does_not_run_is_drift_and_a_repair_starts_it(self):
        for status in ("SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED", "RESCUE"):
            self.sim.set("servers", self.first["id"], status=status)
            self.assertEqual({"status"}, self.drift())
            self.assertIn(status, self.perform("check").record.reason)
            self.assertIn("only a repair", self.attempt(server()).record.reason)
            self.assertEqual(status, self.server()["status"])
            found = self.build(server(), repair=True)
            self.assertEqual((self.first["id"], "ACTIVE"), (found["id"], found["status"]))

    def test_a_server_that_is_being_migrated_is_sound(self):
        self.sim.set("servers", self.first["id"], status="MIGRATING")
        self.succeeded(self.perform("check"))

    def test_an_unknown_status_fails_a_check_and_replaces_nothing(self):
        self.sim.set("servers", self.first["id"], status="HIBERNATING")
        self.assertIn("HIBERNATING", self.perform("check").record.reason)
        self.assertEqual(self.first["id"], self.build(server(), repair=True)["id"])

    def test_after_a_failed_check_only_a_broken_server_is_replaced(self):
        for status, is_kept in (("SHUTOFF", True), ("ERROR", False)):
            self.sim.set("servers", self.first["id"], status=status)
            self.assertIn(status, self.perform("check").record.reason)
            self.assertEqual(is_kept, self.build(server())["id"] == self.first["id"])

    def test_each_restore_rebuilds_from_the_snapshot_and_is_no_drift(self):
        self.succeeded(self.lab.engine.snapshot("test", "monday").stack)
        for count in (1, 2):
            self.succeeded(self.lab.engine.restore("test", "monday").stack)
            self.assertEqual(count, len(self.accepted("rebuild")))
        image_id = self.server()["image"]["id"]
        self.assertEqual(self.first["id"], self.lab.cloud.images.get(image_id)["instance_uuid"])
        self.assertEqual(set(), self.drift())
        self.assert_deletes_cleanly()
        self.assertIsNone(self.lab.cloud.images.get(image_id))

    def test_the_policy_snapshot_leaves_one_complete_image(self):
        self.build({**server(), "deletion_policy": "Snapshot"})
        self.sim.inject(action="createImage", count=1, drop="after")
        outcome = self.lab.engine.delete("test")
        self.succeeded(outcome.stack)
        ((_, image_id),) = outcome.retained
        image = self.lab.cloud.images.get(image_id)
        self.assertEqual(("active", {}), (image["status"], self.all("servers")))
        self.assertNotIn("heatlite", image)
        self.assertEqual([], self.accepted("createImage"))

    def test_a_server_that_boots_from_a_volume_is_kept_if_it_cannot_be_saved(self):
        vm = server(
            image=None,
            block_device_mapping_v2=[
                {"image": "cirros", "volume_size": 1, "delete_on_termination": True}
            ],
        )
        found = self.build({**vm, "deletion_policy": "Snapshot"})
        self.assertIn("boots from a volume", self.lab.delete().record.reason)
        self.assertEqual([found["id"]], list(self.all("servers")))


class DriftCostTest(ServerTest):
    def reads(self, count):
        group = self.sim.add("security group", f"web{count}")["name"]
        networks = [{"network": "private"}, {"subnet": "private-subnet"}]
        vms = {f"vm{n}": server(networks=networks, security_groups=[group]) for n in range(count)}
        self.succeeded(self.lab.apply({"resources": vms}, name=group))
        # As a server that was taken over, it has no marker.
        for one in list(self.all("servers"))[-count::2]:
            self.sim.set("servers", one, tags=[])
        start = len(self.sim.calls)
        self.assertEqual([], self.lab.engine.drift(group))
        return [call.path for call in self.sim.calls[start:]]

    def test_many_servers_and_their_ports_cost_what_few_do(self):
        few, many = self.reads(5), self.reads(120)
        self.assertLessEqual(len(many), len(few), many)
        self.assertLessEqual(len(many), 10, many)


class TakeoverTest(ServerTest):
    def test_a_server_is_taken_over_as_it_is_and_its_port_is_never_deleted(self):
        port, cloud = self.outside_port(), self.lab.cloud
        image_id = cloud.images.find("cirros")["id"]
        made = cloud.compute.client.servers.create(
            "x", image_id, "1", nics=[{"port-id": port["id"]}]
        )
        TaskRunner(sleep, 10)()
        networks = [{"subnet": "private-subnet"}]
        self.build(server(networks=networks), moves={"vm": Takeover(made.id)})
        self.assertEqual(set(), self.drift())
        found = self.build(server(networks=[*networks, *networks], flavor="m1.small"))
        self.assertEqual((made.id, 2), (found["id"], len(self.ports())))
        self.assertIn(port["id"], [one["id"] for one in self.ports()])
        self.assert_deletes_cleanly(ports=[port["id"]])
