"""The engine's part in signals, with types that do no more than use it."""

import testtools

from heatlite.engine import EngineSettings
from heatlite.errors import HeatliteError, Refused
from heatlite.plugin import (
    ChildDefinition,
    InvalidValue,
    Member,
    Resource,
    ResourceFailure,
    Schema,
    StackResource,
    Wait,
    attribute,
    prop,
)
from heatlite.scheduler import green, now, sleep
from heatlite.template.faults import TemplateError
from heatlite.testing import Lab
from tests.unit.engine.meanwhile import meanwhile


class Listener(Resource):
    resumable = True

    class Properties(Schema):
        count: int = prop("Signals to wait for.", default=0)

    def handle_create(self):
        def missing():
            return "a word" if len(self.heard()) < self.props.count else None

        yield from self.host.wait(Wait(missing, 90, guest=lambda: [(self, "simulated")]))

    def handle_signal(self, details):
        if not isinstance(details, str):
            raise InvalidValue("it is no word")
        self.host.signal_data[self.host.signal_id] = details

    @attribute("heard")
    def heard(self):
        return list(self.host.signal_data.values())


class Slow(Resource):
    resumable = True

    class Properties(Schema):
        fail: bool = prop("Whether to fail.", default=False)
        seconds: int = prop("How long it takes.", default=10)

    def handle_create(self):
        yield from sleep(self.props.seconds)
        if self.props.fail:
            raise HeatliteError("broken")

    def handle_metadata(self):
        self.remember("told", self.host.metadata)


class Pool(StackResource):
    def child_definition(self):
        members = self.recall("members", {})
        return ChildDefinition(members={n: Member(t, p) for n, (t, p) in members.items()})

    @attribute("size")
    def size(self):
        return sum(member.healthy for member in self.child.stored_members().values())


class Grower(Resource):
    resumable = True

    def handle_signal(self, details):
        pool = self.host.sibling("pool")
        added = {f"{self.host.signal_id}-{n}": one for n, one in enumerate(details)}
        pool.remember("members", {**pool.recall("members", {}), **added})
        yield from pool.child.converge(pool.child_definition())


class Restarter(Resource):
    resumable = True

    def handle_signal(self, details):
        yield from self.host.restart(details)


class Caller(Resource):
    def foresee(self):
        yield "it is about to call"
        if self.host.signal_url("cfn") is None:
            raise InvalidValue("nobody would answer")


TYPES = {kind.__name__: kind for kind in (Listener, Slow, Pool, Grower, Restarter, Caller)}
SLOW = ["Slow", {}]
WAITING = {
    "resources": {"ear": {"type": "Listener", "properties": {"count": 1}}},
    "outputs": {"heard": {"value": {"get_attr": ["ear", "heard"]}}},
}
GROWING = {
    "resources": {
        "pool": {"type": "Pool"},
        "grow": {"type": "Grower"},
        "reader": {"type": "Slow", "metadata": {"size": {"get_attr": ["pool", "size"]}}},
    },
    "outputs": {"size": {"value": {"get_attr": ["pool", "size"]}}},
}


class SignalCase(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab(TYPES, guests=False))

    def stack(self):
        return self.lab.engine.views.stack("test")

    def pending(self):
        return self.lab.engine.services.store.commands("test")


class WaitingTest(SignalCase):
    def test_the_owner_reads_a_signal_and_wakes_who_waits(self):
        began = now()
        with meanwhile(lambda: self.lab.apply(WAITING)) as applied:
            green.pause(21)
            self.assertEqual("waiting for a word", self.lab.resources()["ear"].reason)
            self.lab.signal("ear", "hello")
        self.assertEqual({"heard": ["hello"]}, applied[0].outputs)
        self.assertLess(now() - began, 22)
        self.assertEqual([], self.pending())

    def test_the_refresh_after_an_apply_keeps_its_events(self):
        with Lab(TYPES, guests=False, settings=EngineSettings(events_kept=0)) as lab:
            with meanwhile(lambda: lab.apply(WAITING)):
                green.pause(1)
                lab.signal("ear", "hello")
            self.assertEqual("Stack CREATE started", lab.events()[0].reason)

    def test_the_sender_learns_what_did_not_count(self):
        self.lab.apply({"resources": {"ear": {"type": "Listener"}, "deaf": {"type": "Slow"}}})
        for path, cause in [("ear", "no word"), ("deaf", "takes no"), ("eer", "mean 'ear'")]:
            self.assertIn(cause, str(self.assertRaises(Refused, self.lab.signal, path, 7)))

    def test_a_failure_elsewhere_ends_the_wait_at_once(self):
        began, broken = now(), {"type": "Slow", "properties": {"fail": True}}
        stack = self.lab.apply({"resources": {**WAITING["resources"], "other": broken}})
        self.assertIn("other: broken", stack.record.reason)
        self.assertLess(now() - began, 11)

    def test_timeouts_say_what_never_came(self):
        reason = self.lab.apply(WAITING, timeout_minutes=1).record.reason
        self.assertIn("waiting for ear (for a word)", reason)
        reason = self.lab.apply(WAITING).record.reason
        self.assertIn("timed out after 90 s, waiting for a word", reason)

    def test_a_signal_to_an_interrupted_stack_is_there_when_it_continues(self):
        self.assertTrue(self.lab.crash(3, lambda: self.lab.apply(WAITING)))
        before = self.stack().record.reason
        self.lab.signal("ear", "hello")
        self.assertEqual(before, self.stack().record.reason)
        self.assertEqual({"heard": ["hello"]}, self.lab.apply(WAITING).outputs)

    def test_a_payload_is_not_stored_in_clear(self):
        self.lab.apply({"resources": {"ear": {"type": "Listener"}}})
        self.lab.signal("ear", "open-sesame")
        for file in self.lab.folder.glob("heatlite.db*"):
            self.assertNotIn(b"open-sesame", file.read_bytes())

    def test_a_simulated_guest_answers(self):
        with Lab(TYPES) as lab:
            self.assertEqual({"heard": ["simulated"]}, lab.apply(WAITING).outputs)

    def test_a_type_may_warn_of_a_plan_or_refuse_it(self):
        template = {"resources": {"one": {"type": "Caller"}}}
        self.assertIn("it is about to call", self.lab.plan(template).warnings[0])
        with Lab(TYPES, served=False) as lab:
            self.assertIn("nobody", str(self.assertRaises(TemplateError, lab.apply, template)))
            self.assertEqual([], list(lab.engine.views.each_stack()))


class ReactingTest(SignalCase):
    def test_a_nested_change_reaches_metadata_and_the_roots_outputs(self):
        outer = {
            "resources": {"inner": {"type": "inner.yaml"}},
            "outputs": {"size": {"value": {"get_attr": ["inner", "size"]}}},
        }
        before = self.lab.apply(outer, files={"inner.yaml": GROWING}).record
        self.lab.signal("inner.grow", [SLOW, SLOW])
        after = self.stack()
        self.assertEqual({"size": 2}, after.outputs)
        self.assertEqual((before.state, before.reason), (after.record.state, after.record.reason))
        reader = self.lab.resources()["inner.reader"]
        self.assertEqual([{"size": 2}] * 2, [reader.metadata, reader.data["told"]])

    def test_a_failed_member_stops_no_sibling(self):
        self.lab.apply(GROWING)
        members = [["Slow", {"fail": True, "seconds": 0}], ["Slow", {"seconds": 300}]]
        error = self.assertRaises(HeatliteError, self.lab.signal, "grow", members)
        self.assertNotIsInstance(error, Refused | ResourceFailure)
        self.assertIn("broken", str(error))
        self.assertEqual(({"size": 1}, False), (self.stack().outputs, self.stack().failed))

    def test_a_failure_ends_the_waits_of_its_own_member_only(self):
        broken = {"type": "Slow", "properties": {"fail": True}}
        bad = {"resources": {**WAITING["resources"], "other": broken}}
        self.lab.apply(GROWING, files={"bad.yaml": bad, "good.yaml": WAITING})
        members = [["bad.yaml", {}], ["good.yaml", {}]]
        with meanwhile(lambda: self.assertRaises(HeatliteError, self.lab.signal, "grow", members)):
            green.pause(20)
            ears = {p: row.status for p, row in self.lab.resources().items() if p.endswith("ear")}
            self.assertEqual(["FAILED", "IN_PROGRESS"], [ears[path] for path in sorted(ears)])
            self.lab.signal(max(ears), "hello")
        self.assertEqual({"size": 1}, self.stack().outputs)

    def test_an_apply_handles_what_arrived_before_it_lets_go(self):
        store = self.lab.engine.services.store
        with meanwhile(lambda: self.lab.apply(GROWING)) as applied:
            green.pause(1)
            # As from a sender that has died since.
            stack_id = self.stack().record.id
            store.post("test", "signal", stack_id=stack_id, path="grow", details=[SLOW])
        self.assertEqual({"size": 1}, applied[0].outputs)

    def test_sweep_a_signal_survives_a_crash_at_any_step_and_counts_once(self):
        self.lab.apply(GROWING)
        step = 0
        while self.lab.crash(step, lambda: self.lab.signal("grow", [SLOW])):
            step += 1
            self.assertEqual({"size": step}, self.lab.apply(GROWING).outputs)
        self.assertGreater(step, 2)

    def test_a_delete_supersedes_a_reaction(self):
        self.lab.apply(GROWING)
        with meanwhile(lambda: self.assertRaises(Refused, self.lab.signal, "grow", [SLOW])) as sent:
            green.pause(2)
            self.assertEqual("DELETE_COMPLETE", self.lab.delete().record.state)
        self.assertIn("has been deleted", str(sent[0]))
        self.assertEqual([], self.pending())

    def test_a_cancelled_reaction_does_not_come_again(self):
        self.lab.apply(GROWING)
        long = [["Slow", {"seconds": 1000}]]
        with meanwhile(
            lambda: self.assertRaises(HeatliteError, self.lab.signal, "grow", long)
        ) as e:
            green.pause(2)
            self.lab.engine.cancel("test")
        self.assertIn("cancelled", str(e[0]))
        self.assertEqual(([], False), (self.pending(), self.stack().failed))

    def test_a_suspended_stack_is_not_changed(self):
        self.lab.apply(GROWING)
        self.lab.engine.perform("test", "suspend")
        self.assertIn("suspended", str(self.assertRaises(Refused, self.lab.signal, "grow", [SLOW])))

    def test_a_restart_replaces_a_resource_and_its_dependants_only(self):
        resources = {
            "base": {"type": "Slow"},
            "app": {"type": "Slow", "depends_on": "base"},
            "restarter": {"type": "Restarter", "depends_on": "app"},
        }
        self.lab.apply({"resources": resources})
        before = self.lab.resources()
        self.lab.signal("restarter", "app")
        replaced = {name for name, row in self.lab.resources().items() if row.id != before[name].id}
        self.assertEqual({"app", "restarter"}, replaced)
        self.assertEqual([], self.lab.plan({"resources": resources}).changes)
