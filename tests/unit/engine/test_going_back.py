"""After a failed update, the earlier template or a rollback gives the original objects back."""

from heatlite.errors import Refused
from tests.unit.engine.base import Asker, attachment, server, stack, summary, thing, volume
from tests.unit.engine.parts import CloudTest, bad, group, moves, of

FILES = {"c.yaml": stack(disk=volume())}


class EarlierTemplateTest(CloudTest):
    def assert_returns(self, before, failing, lines):
        self.apply(before, files=FILES)
        objects = self.lab.leaks()
        self.fail_to_apply(failing, files=FILES, moves=moves(lines))
        self.apply(before, files=FILES)
        self.assertEqual(objects, self.lab.leaks())
        self.assert_settled(before, files=FILES)

    def test_a_moved_volume_goes_back(self):
        self.assert_returns(stack(data=volume()), stack(disk=volume(), b=bad("disk")), "disk: data")

    def test_so_does_one_that_moved_into_a_nested_stack(self):
        self.assert_returns(stack(data=volume()), stack(c=of("c.yaml"), b=bad("c")), "c.disk: data")

    def test_so_does_one_that_moved_out_of_a_nested_stack(self):
        self.assert_returns(stack(c=of("c.yaml")), stack(v=volume(), b=bad("v")), "v: c.disk")

    def test_so_does_one_that_moved_into_a_group(self):
        self.assert_returns(stack(v=volume()), stack(g=group(volume()), b=bad("g")), "g.0: v")

    def test_so_does_a_whole_nested_stack(self):
        self.assert_returns(stack(c=of("c.yaml")), stack(d=of("c.yaml"), b=bad("d")), "d: c")

    def test_so_does_one_whose_name_was_used_again(self):
        failing = stack(data=volume(), disk=volume(), b=bad("data", "disk"))
        self.assert_returns(stack(data=volume()), failing, "disk: data")

    def test_so_does_one_that_two_failed_updates_moved(self):
        self.apply(stack(a=volume()))
        ids = self.ids()
        self.fail_to_apply(stack(b=volume(), bad=bad("b")), moves=moves("b: a"))
        self.fail_to_apply(stack(c=volume(), bad=bad("c")), moves=moves("c: b"))
        self.apply(stack(a=volume()))
        self.assertEqual(ids, self.ids())

    def test_so_does_one_that_was_becoming_external(self):
        self.apply(stack(v=volume()))
        ids = self.ids()
        other = self.lab.cloud.storage.client.volumes.create(1).id
        self.lab.clock.advance(60)
        for external_id in (ids["v"], other):
            external = {"type": "OS::Cinder::Volume", "external_id": external_id}
            self.fail_to_apply(stack(v=external, bad=bad("v")))
            self.apply(stack(v=volume()))
            self.assertEqual(ids, self.ids())
        self.lab.delete()
        self.assertEqual({"volumes": [other]}, self.lab.leaks())

    def test_sweep_a_protected_volume_goes_back_after_a_crash_at_any_step_of_its_move(self):
        def prepare():
            self.apply(stack(data=volume()))
            self.lab.engine.protect("test", "data")
            self.data = self.ids()["data"]

        def move():
            template = stack(c=of("c.yaml"), b=bad("c"))
            self.lab.apply(template, files=FILES, moves=moves("c.disk: data"))

        for step in self.crashes(prepare, move, stride=2):
            self.apply(stack(data=volume()))
            self.assertEqual({"volumes": [self.data]}, self.lab.leaks(), step)
            self.refused(stack())

    def test_a_corrected_update_keeps_a_move_that_the_failed_one_had_not_reached(self):
        self.apply(stack(data=volume()))
        objects, lines = self.lab.leaks(), moves("c.disk: data")
        failing = stack(b=bad(), c=of("c.yaml") | {"depends_on": "b"})
        self.fail_to_apply(failing, files=FILES, moves=lines)
        self.apply(stack(c=of("c.yaml")), files=FILES, moves=lines)
        self.assertEqual(objects, self.lab.leaks())


class CancelTest(CloudTest):
    def cancel(self, user):
        template = stack(data=volume(), slow=thing(seconds=100))
        return self.meanwhile(
            lambda: self.lab.apply(template),
            (20, lambda: self.lab.engine.cancel("test", True, user)),
        )

    def fail_with_a_volume(self):
        self.apply(stack())
        self.fail_to_apply(stack(data=volume(), bad=bad("data")))

    def test_it_asks_before_deleting_what_an_earlier_failure_made(self):
        self.fail_with_a_volume()
        result, error = self.cancel(user := Asker(agree=False))
        self.assertIsInstance(error, Refused)
        self.assertEqual("delete", summary(user.plans[0])["data"])
        self.assertEqual(("UPDATE_COMPLETE", {"volumes": 1}), (result.record.state, self.census()))

    def test_with_consent_it_deletes_that(self):
        self.fail_with_a_volume()
        result, _ = self.cancel(Asker())
        self.assertEqual(("ROLLBACK_COMPLETE", {}), (result.record.state, self.census()))

    def test_it_asks_after_a_failed_create_too(self):
        self.fail_to_apply(stack(data=volume(), bad=bad("data")))
        self.assertIsInstance(self.cancel(Asker(agree=False))[1], Refused)
        self.assertEqual({"volumes": 1}, self.census())

    def test_it_does_not_ask_about_its_own_work(self):
        self.apply(stack())
        self.lab.engine.protect("test")
        result, _ = self.cancel(Asker(agree=False))
        self.assertEqual(("ROLLBACK_COMPLETE", {}), (result.record.state, self.census()))


class CrashedRollbackTest(CloudTest):
    def test_sweep_the_same_command_ends_the_same_way_on_a_protected_stack(self):
        def prepare():
            self.apply(stack(v=volume()))
            self.lab.engine.protect("test")

        def attempt():
            return self.lab.apply(stack(v=volume(), w=volume(), bad=bad("w")), rollback=True)

        for step in self.crashes(prepare, attempt, stride=2):
            result = attempt()
            self.assertEqual("ROLLBACK_COMPLETE", result.record.state, step)
            self.assertEqual({"volumes": 1}, self.census(), step)


class UnfinishedRestoreTest(CloudTest):
    template = stack(c=of("c.yaml"))
    files = {"c.yaml": stack(s=server(), v=volume(), link=attachment("s", "v"))}

    def prepare(self):
        self.apply(self.template, files=self.files)
        self.succeed(self.lab.engine.snapshot("test", "one"))

    def restore(self):
        return self.lab.engine.restore("test", "one")

    def rebuilds(self):
        return sum("rebuild" in (call.body or ()) for call in self.changing_calls())

    def assert_attached(self, when=""):
        self.assertEqual([self.ids()["c.s"]], self.users(self.ids()["c.v"]), when)

    def test_sweep_a_killed_one_shows_until_an_apply_and_a_later_one_starts_afresh(self):
        for step in self.crashes(self.prepare, self.restore, stride=7):
            if not self.users(self.ids()["c.v"]):
                self.assertIn("c.v", summary(self.lab.plan(self.template, files=self.files)), step)
            self.apply(self.template, files=self.files)
            self.assert_attached(step)
            self.assert_settled(self.template, files=self.files)
            count = self.rebuilds()
            self.succeed(self.restore())
            self.assertEqual(count + 1, self.rebuilds(), step)

    def test_one_that_cinder_fails_shows_until_it_is_finished(self):
        self.prepare()
        self.lab.simulator.fail_next("volumes", "restore")
        self.assertTrue(self.restore().stack.failed)
        self.assertIn("c.v", summary(self.lab.plan(self.template, files=self.files)))
        self.lab.simulator.set("volumes", self.ids()["c.v"], status="available")
        self.succeed(self.restore())
        self.assert_attached()
        self.assert_settled(self.template, files=self.files)

    def test_sweep_a_stack_can_be_deleted_after_a_killed_one(self):
        for _ in self.crashes(self.prepare, self.restore, stride=13):
            self.assert_deletes_cleanly()

    def test_a_protected_volume_is_not_restored(self):
        self.prepare()
        self.lab.engine.protect("test", "c.v")
        self.assertIn("protected: c.v", str(self.assertRaises(Refused, self.restore)))
