"""What becomes of a server's volumes when work on either was cut short."""

import contextlib
import itertools

from heatlite.errors import HeatliteError, Refused
from tests.unit.engine.base import Asker, EngineTest, attachment, ref, server, stack, thing, volume


def holder(**properties):
    device = {"volume_id": ref("disk"), "boot_index": -1, "delete_on_termination": True}
    return server(block_device_mapping_v2=[device], **properties)


class VolumesOfServersTest(EngineTest):
    def unfinished_servers(self):
        """The id of the volume, after each crash that leaves a server that holds it."""
        for step in itertools.count():
            self.apply(stack(disk=volume()))
            self.lab.crash(step, lambda: self.lab.apply(stack(disk=volume(), box=holder())))
            self.lab.clock.advance(60)
            if self.states().get("box") == "CREATE_COMPLETE":
                return
            if "servers" in self.lab.leaks():
                yield self.ids()["disk"]
            self.lab.engine.protect("test", is_on=False)
            self.lab.delete()

    def test_sweep_the_plan_says_what_an_unfinished_server_takes_with_it(self):
        for disk in self.unfinished_servers():
            user = Asker(agree=False)
            self.assertRaises(Refused, self.lab.apply, stack(disk=volume()), observer=user)
            changes = {change.path: change for change in user.plans[0].changes}
            self.assertIn(f"the cloud deletes {disk} with it", changes["box"].reasons)
            self.assertEqual("replace", changes["disk"].action.value)

    def test_sweep_a_protected_volume_does_not_go_with_an_unfinished_server(self):
        for disk in self.unfinished_servers():
            self.lab.engine.protect("test", "disk")
            with contextlib.suppress(Refused):
                self.lab.apply(stack(disk=volume()))
            self.assertEqual([disk], self.lab.leaks().get("volumes"))

    def test_a_retained_volume_outlasts_a_server_that_failed_to_give_it_up(self):
        disk = volume() | {"deletion_policy": "Retain"}
        self.apply(stack(disk=disk, box=holder()))
        kept = self.ids()["disk"]
        self.lab.simulator.inject("compute", "DELETE", "os-volume_attachments", status=403)
        self.assertTrue(self.lab.apply(stack(disk=disk, box=holder(user_data="new"))).failed)
        self.lab.simulator.clear_faults()
        self.lab.delete()
        self.assertEqual([kept], self.lab.leaks().get("volumes"))

    def test_a_server_goes_before_a_volume_that_a_failed_update_moved_into_a_nested_stack(self):
        device = {"volume_id": ref("disk"), "boot_index": -1}
        self.apply(stack(disk=volume(), box=server(block_device_mapping_v2=[device])))
        template = stack(inner={"type": "inner.yaml"}, bad=thing(["inner"], fail=True))
        files = {"inner.yaml": stack(disk=volume())}
        self.assertTrue(self.lab.apply(template, files=files, moves={"inner.disk": "disk"}).failed)
        self.assertEqual(
            ("DELETE_COMPLETE", {}), (self.lab.delete().record.state, self.lab.leaks())
        )

    def test_a_volume_that_a_rollback_gives_back_still_goes_with_its_server(self):
        self.apply(stack(disk=volume(), box=holder()))
        failing = stack(disk=volume(), box=holder(user_data="new"), bad=thing(["box"], fail=True))
        self.lab.simulator.inject("compute", "POST", "/servers$", status=403)
        self.assertEqual("ROLLBACK_COMPLETE", self.lab.apply(failing, rollback=True).record.state)
        (box,) = self.lab.simulator.inventory()["servers"].values()
        self.assertEqual([True], [one["delete_on_termination"] for one in box["volumes_attached"]])

    def test_sweep_finishing_a_restore_does_not_bring_back_an_attachment_that_was_removed(self):
        self.apply(stack(disk=volume(), box=server(), link=attachment("box", "disk")))
        self.lab.engine.snapshot("test", "then")
        for step in itertools.count():
            self.assertTrue(self.lab.crash(step, lambda: self.lab.engine.restore("test", "then")))
            self.lab.clock.advance(60)
            if "attachments" not in self.lab.leaks():
                break
        self.apply(stack(disk=volume(), box=server()))
        self.assertNotIn("attachments", self.lab.leaks())

    def test_a_snapshot_leaves_out_a_member_that_a_signal_failed_to_build(self):
        sizes = {"min_size": 0, "max_size": 1, "desired_capacity": 0}
        step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
        group = {
            "type": "OS::Heat::AutoScalingGroup",
            "properties": {"resource": server(), **sizes},
        }
        policy = {"auto_scaling_group_id": ref("group"), **step}
        self.apply(
            stack(group=group, grow={"type": "OS::Heat::ScalingPolicy", "properties": policy})
        )
        self.lab.simulator.inject("compute", "POST", "/servers$", status=403)
        self.assertRaises(HeatliteError, self.lab.signal, "grow")
        outcome = self.lab.engine.snapshot("test", "then")
        self.assertEqual("SNAPSHOT_COMPLETE", outcome.stack.record.state)
