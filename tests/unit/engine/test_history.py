"""What becomes a revision, and what the store keeps of it."""

import contextlib
import itertools
import math
import sqlite3

from heatlite.engine import EngineSettings, Requester, Stacks
from heatlite.errors import Refused
from tests.integration.api.base import ServiceTest, hot, slow
from tests.unit.engine.base import EngineTest, ref, stack, thing, volume


def scaling(member=None):
    group = {"min_size": 1, "max_size": 9, "resource": member or {"type": "OS::Heat::TestResource"}}
    policy = {"adjustment_type": "change_in_capacity", "auto_scaling_group_id": ref("group")}
    policies = {
        name: {"type": "OS::Heat::ScalingPolicy", "properties": policy | {"scaling_adjustment": by}}
        for name, by in (("out", 1), ("in", -1))
    }
    return {"group": {"type": "OS::Heat::AutoScalingGroup", "properties": group}, **policies}


def listed(stacks, *fields):
    return [tuple(getattr(one, field) for field in fields) for one in stacks.history("test")]


class HistoryTest(EngineTest):
    @property
    def stacks(self):
        return Stacks(self.lab.engine)

    def count(self, table):
        with contextlib.closing(sqlite3.connect(self.lab.folder / "heatlite.db")) as connection:
            return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    def changes(self, number):
        return [(one.verb, one.path) for one in self.stacks.revision("test", number)[1].changes]

    def test_a_signal_that_resizes_is_a_revision_of_its_sender(self):
        self.apply(stack(**scaling()))
        [member] = (path for path in self.ids() if path.startswith("group."))
        sender = Requester()
        sender.user = "alice"
        self.lab.engine.signal("test", "out", None, sender)
        [added] = (path for path in self.ids() if path.startswith("group.") and path != member)
        for _ in range(2):
            with contextlib.suppress(Refused):
                self.lab.signal("in")
        self.assertEqual(
            [
                ("SIGNAL", "COMPLETE", "alice", "a signal to out"),
                ("SIGNAL", "COMPLETE", None, "a signal to in"),
            ],
            listed(self.stacks, "action", "status", "user", "message")[1:],
        )
        self.assertEqual(
            [[("create", added)], [("delete", member)]], [self.changes(2), self.changes(3)]
        )
        self.assertEqual(self.stacks.definition("test"), self.stacks.definition("test", 3))

    def test_signals_that_come_together_each_get_their_own_steps(self):
        files = {"tier.yaml": stack(**scaling(slow(10)))}
        self.apply(stack(a={"type": "tier.yaml"}, b={"type": "tier.yaml"}), files=files)
        self.meanwhile(lambda: self.lab.signal("a.out"), (1, lambda: self.lab.signal("b.out")))
        added = [[path[:8] for _, path in self.changes(number)] for number in (2, 3)]
        self.assertEqual([["a.group."], ["b.group."]], added)
        self.assertEqual([("COMPLETE",)] * 3, listed(self.stacks, "status"))

    def test_a_rollback_is_a_revision_with_the_definition_that_it_went_back_to(self):
        self.apply(stack(a=thing()))
        self.lab.apply(
            stack(a=thing(), b=volume(), c=slow(fail=True) | {"depends_on": "b"}), rollback=True
        )
        self.assertEqual(
            [("CREATE", "COMPLETE"), ("UPDATE", "FAILED"), ("ROLLBACK", "COMPLETE")],
            listed(self.stacks, "action", "status"),
        )
        self.assertEqual([("delete", "c"), ("delete", "b")], self.changes(3))
        self.assertEqual(self.stacks.definition("test", 1), self.stacks.definition("test", 3))

    def test_other_actions_say_what_they_did(self):
        self.apply(stack(a=thing()))
        self.lab.engine.snapshot("test", "nightly")
        self.lab.engine.perform("test", "suspend")
        expected = [("SNAPSHOT", "take the snapshot nightly"), ("SUSPEND", "suspend all")]
        self.assertEqual(expected, listed(self.stacks, "action", "summary")[1:])

    def test_sweep_after_a_crash_the_change_is_in_the_history_and_nothing_is_in_progress(self):
        for step in itertools.count():
            self.lab = self.new_lab()
            self.apply(stack(a=volume()))
            if not self.lab.crash(step, lambda: self.lab.apply(stack(a=volume(2)))):
                break
            self.assertNotIn(("IN_PROGRESS",), listed(self.stacks, "status"))
            self.apply(stack(a=volume(2)))
            *_, last = self.stacks.history("test")
            self.assertEqual(("COMPLETE", [("update", "a")]), (last.status, self.changes(2)))
        self.assertGreater(step, 4)

    def test_old_revisions_go_with_their_files_and_signals_do_not_push_out_the_rest(self):
        self.lab = self.new_lab(settings=EngineSettings(revisions_kept=2))
        sizes = []
        for number in range(5):
            self.apply(stack(**scaling(), a=slow(value=str(number))))
            sizes.append((self.count("blobs"), self.count("blob_uses")))
        self.assertEqual(sizes[1], sizes[4])
        for _ in range(3):
            self.lab.signal("out")
        self.assertEqual([(4,), (5,), (7,), (8,)], listed(self.stacks, "number"))
        self.assertIn('"3"', self.stacks.definition("test", 4).files["template.yaml"])
        error = self.assertRaises(Refused, self.stacks.definition, "test", 3)
        self.assertIn("no longer kept", str(error))

    def test_a_signal_stores_its_plan_and_no_more_however_many_files_the_stack_has(self):
        self.apply(stack(**scaling()), files={f"{n}.sh": str(n) for n in range(20)})
        before = self.count("blobs"), self.count("blob_uses")
        self.lab.signal("out")
        self.assertEqual(
            (before[0] + 1, before[1] + 1), (self.count("blobs"), self.count("blob_uses"))
        )

    def test_a_large_plan_keeps_every_change_and_the_values_of_what_was_there(self):
        self.apply(stack(old=slow(value="former")))
        group = {"count": 250, "resource_def": {"type": "OS::Heat::None"}}
        self.apply(stack(many={"type": "OS::Heat::ResourceGroup", "properties": group}))
        plan = self.stacks.revision("test", 2)[1]
        by_path = {change.path: change for change in plan.changes}
        self.assertEqual((252, "former"), (len(by_path), by_path["old"].before["value"]))
        self.assertIn("values of 52 of its changes were not kept", plan.warnings[-1])

    def test_a_delete_takes_the_definitions_and_a_purge_the_rest(self):
        for value in ("first", "second"):
            self.apply(stack(a=slow(value=value)))
        self.lab.delete()
        self.assertEqual([("delete", "a")], self.changes(3))
        self.assertEqual((3, 3), (self.count("revisions"), self.count("blobs")))
        self.lab.engine.services.store.upkeep.purge(math.inf)
        self.assertEqual(
            [0, 0, 0], [self.count(one) for one in ("revisions", "blobs", "blob_uses")]
        )


class ServiceHistoryTest(ServiceTest):
    def history(self, *fields):
        cloud = self.service.trusts.cloud
        return listed(Stacks(self.service.engine(self.demo.project, cloud)), *fields)

    def test_requests_to_heats_api_are_revisions_and_a_successor_goes_on_with_the_same(self):
        url = self.demo.create(hot(scaling()))
        self.demo.request("POST", f"{url}/resources/out/signal", expect=200)
        self.demo.request("PUT", url, {"template": hot(scaling() | {"a": slow(60)})}, 202)
        self.restart()
        self.assertEqual(("IN_PROGRESS",), self.history("status")[-1])
        self.demo.wait(url, "UPDATE_COMPLETE")
        self.assertEqual(
            [("CREATE", "4 to create"), ("SIGNAL", "1 to create"), ("UPDATE", "1 to create")],
            self.history("action", "summary"),
        )
        self.assertEqual([("demo", "COMPLETE")] * 3, self.history("user", "status"))
