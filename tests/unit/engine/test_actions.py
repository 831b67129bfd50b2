import json

from heatlite.errors import HeatliteError, Refused
from heatlite.plugin import Impact
from tests.unit.engine.base import (
    Asker,
    EngineTest,
    attachment,
    server,
    stack,
    summary,
    thing,
    volume,
)


class SuspendTest(EngineTest):
    def setUp(self):
        super().setUp()
        self.inputs = {"files": {"c.yaml": stack(inner=thing())}}
        self.template = stack(base=thing(), c={"type": "c.yaml", "depends_on": "base"})
        self.apply(self.template, **self.inputs)
        self.did()

    def perform(self, action):
        return self.lab.engine.perform("test", action).stack.record.state

    def test_suspend_goes_against_the_dependencies_and_resume_with_them(self):
        self.assertEqual(
            ["SUSPEND_COMPLETE", "RESUME_COMPLETE"],
            [self.perform("suspend"), self.perform("resume")],
        )
        self.assertEqual(
            ["suspend c.inner", "suspend base", "resume base", "resume c.inner"], self.did()
        )
        self.assertEqual([], self.lab.plan(self.template, **self.inputs).changes)

    def test_a_suspended_stack_refuses_updates_and_can_be_deleted(self):
        self.perform("suspend")
        self.assertRaises(Refused, self.lab.apply, self.template, **self.inputs)
        self.assertFalse(self.lab.delete().failed)

    def test_only_a_suspended_stack_resumes(self):
        self.assertRaises(Refused, self.perform, "resume")

    def test_a_failed_suspend_continues_where_it_stopped(self):
        self.broken.add("suspend base")
        self.assertEqual("SUSPEND_FAILED", self.perform("suspend"))
        self.broken.clear()
        self.did()
        self.assertEqual(
            ("SUSPEND_COMPLETE", ["suspend base"]), (self.perform("suspend"), self.did())
        )

    def test_a_check_goes_on_past_a_failure_and_the_next_update_mends_it(self):
        self.broken.add("check base")
        self.assertEqual("CHECK_FAILED", self.perform("check"))
        self.assertEqual(["check base", "check c.inner"], self.did())
        self.assertEqual({"base": "replace"}, summary(self.lab.plan(self.template, **self.inputs)))

    def test_an_action_does_not_supersede_running_work(self):
        running, refused = self.meanwhile(
            lambda: self.lab.apply(stack(slow=thing(seconds=9))), (1, lambda: self.perform("check"))
        )
        self.assertIsInstance(refused, HeatliteError)
        self.assertFalse(running.failed)


class DriftTest(EngineTest):
    def setUp(self):
        super().setUp()
        self.template = stack(s=server(name="web"), v=volume(name="data"), a=attachment("s", "v"))
        self.apply(self.template)
        self.nova, self.cinder = self.lab.cloud.compute.client, self.lab.cloud.storage.client

    def test_a_changed_property_is_listed_and_repaired_in_place(self):
        before = self.ids()
        self.cinder.volumes.update(before["v"], name="renamed")
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual(("v", {"name": ('"data"', '"renamed"')}), (drift.path, drift.properties))
        self.assertEqual([], self.lab.plan(self.template).changes)
        self.assertEqual({"v": "update"}, summary(self.lab.plan(self.template, repair=True)))
        self.apply(self.template, repair=True)
        self.assertEqual(([], before), (self.lab.engine.drift("test"), self.ids()))

    def test_a_deleted_server_is_built_again_with_its_volume_attached(self):
        before = self.ids()
        self.nova.servers.delete(before["s"])
        self.lab.clock.advance(60)
        self.assertEqual({"s", "a"}, {d.path for d in self.lab.engine.drift("test") if d.deleted})
        self.apply(self.template, repair=True, observer=Asker(agree=False))
        attachments = self.lab.cloud.storage.volumes.get(before["v"])["attachments"]
        self.assertEqual([self.ids()["s"]], [one["server_id"] for one in attachments])

    def test_a_check_finds_drift_too(self):
        self.cinder.volumes.update(self.ids()["v"], name="renamed")
        result = self.lab.engine.perform("test", "check").stack
        self.assertIn('name is "renamed", not "data"', result.record.reason)

    def test_a_volatile_attribute_is_read_again_when_asked_for(self):
        self.template["outputs"] = {"name": {"value": {"get_attr": ["v", "show", "name"]}}}
        self.apply(self.template)
        self.cinder.volumes.update(self.ids()["v"], name="renamed")
        self.assertEqual({"name": "data"}, self.lab.engine.views.stack("test").outputs)
        self.assertEqual({"name": "renamed"}, self.lab.engine.refreshed("test").outputs)


class SnapshotTest(EngineTest):
    def setUp(self):
        super().setUp()
        self.files = {"c.yaml": stack(s=server(), v=volume(), a=attachment("s", "v"))}
        self.template = stack(c={"type": "c.yaml"}, t=thing(label="then"))
        self.apply(self.template, files=self.files)
        self.built = self.lab.leaks()

    def snapshot(self):
        result = self.lab.engine.snapshot("test", "before").stack
        self.assertEqual("SNAPSHOT_COMPLETE", result.record.state, result.record.reason)

    def test_a_restore_brings_back_the_definition_and_the_data(self):
        self.snapshot()
        self.apply(
            stack(c={"type": "c.yaml"}, t=thing(label="now"), more=thing()), files=self.files
        )
        user = Asker()
        result = self.lab.engine.restore("test", "before", user).stack
        self.assertEqual("RESTORE_COMPLETE", result.record.state, result.record.reason)
        erased = {change.path for change in user.plans[0].changes if change.impact is Impact.ERASES}
        self.assertEqual({"c.s", "c.v", "more"}, erased)
        self.assertEqual(["then"], list(self.things.values()))
        (image_id,) = self.lab.leaks()["images"]
        self.assertEqual(
            image_id, self.lab.cloud.compute.servers.get(self.ids()["c.s"])["image"]["id"]
        )
        self.assertTrue([call for call in self.changing_calls() if call.path.endswith("/restore")])
        self.assertEqual([], self.lab.plan(self.template, files=self.files).changes)

    def test_deleting_a_snapshot_or_its_stack_deletes_what_it_saved(self):
        self.snapshot()
        self.assertRaises(Refused, self.snapshot)
        self.lab.engine.delete_snapshot("test", "before")
        self.assertEqual(
            (self.built, []), (self.lab.leaks(), self.lab.engine.views.snapshots("test"))
        )
        self.snapshot()
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_sweep_a_snapshot_that_crashed_at_any_step_continues_without_a_duplicate(self):
        for step in range(1000):
            if not self.lab.crash(step, self.snapshot):
                break
            self.snapshot()
            self.assertEqual(
                [1, 1], [len(self.lab.leaks()[kind]) for kind in ("images", "backups")]
            )
            self.lab.engine.delete_snapshot("test", "before")
            self.lab.restart()
        self.assertGreater(step, 5)


class AbandonTest(EngineTest):
    def setUp(self):
        super().setUp()
        files = {"c.yaml": stack(s=server(), v=volume(), a=attachment("s", "v"))}
        self.template = stack(c={"type": "c.yaml"}, secret={"type": "OS::Heat::RandomString"})
        self.template["outputs"] = {"secret": {"value": {"get_attr": ["secret", "value"]}}}
        self.before = self.apply(self.template, files=files)
        self.built, self.saved = self.lab.leaks(), []

    def abandon(self):
        return self.lab.engine.abandon("test", lambda data: self.saved.append(json.dumps(data)))

    def test_an_abandoned_stack_is_adopted_whole(self):
        self.abandon()
        self.assertEqual(
            ([], self.built), (list(self.lab.engine.views.each_stack()), self.lab.leaks())
        )
        adopted = self.lab.engine.adopt("test", json.loads(self.saved[0])).stack
        self.assertFalse(adopted.failed, adopted.record.reason)
        self.assertEqual((self.before.outputs, self.built), (adopted.outputs, self.lab.leaks()))
        self.assertEqual([], self.lab.engine.drift("test"))
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_a_delete_finishes_an_interrupted_abandon_and_deletes_nothing(self):
        self.assertTrue(self.lab.crash(4, self.abandon))
        self.assertEqual("DELETE_FAILED", self.lab.engine.views.stack("test").record.state)
        self.assertIn("heatlite delete", str(self.assertRaises(Refused, self.abandon)))
        self.lab.delete()
        self.assertEqual(self.built, self.lab.leaks())

    def test_other_data_is_refused(self):
        for data in ([], {}, {"template": {}, "resources": {"a": {}}}):
            self.assertRaises(Refused, self.lab.engine.adopt, "other", data)
