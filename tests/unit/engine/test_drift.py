"""What plans and repairs make of each kind of difference that a type can report."""

import collections
import functools
import itertools
import re

from heatlite.engine import UNATTENDED, request_of
from heatlite.errors import HeatliteError, Refused
from heatlite.plugin import Difference, Impact, Resource, Schema, prop
from tests.unit.engine.base import (
    Asker,
    EngineTest,
    attachment,
    ref,
    server,
    stack,
    summary,
    thing,
    volume,
)
from tests.unit.engine.parts import (
    CloudTest,
    group,
    network,
    of,
    param,
    port,
    server_on,
    subnet,
    taking,
)


def wall(**properties):
    return {"type": "Test::Wall", "properties": {"rules": ["http"], **properties}}


class DriftTest(EngineTest):
    """`wall` is the one object of a type with rules, a power state and a zone that cannot change."""

    def new_lab(self):
        test = self

        class Wall(Resource):
            resumable, service = True, "network"

            class Properties(Schema):
                rules: list = prop("Others can add to these.", update=True)
                note: str = prop("Changes in place.", default="", update=True)
                zone: str = prop("Needs a replacement.", default="east")

            def handle_create(self):
                self.physical_id = "wall-1"
                test.wall = {"rules": list(self.props.rules), "status": "ON", "zone": "east"}

            def handle_update(self, before, changed):
                test.updates.append((changed, set(self.repairing)))
                self.host.save()
                if "update" in test.broken:
                    raise RuntimeError("not now")
                if "rules" in changed:
                    kept = [] if "rules" in self.repairing else self.others(before)
                    test.wall["rules"] = [*self.props.rules, *kept]
                if "status" in self.repairing:
                    test.wall["status"] = "ON"

            def others(self, own):
                return [rule for rule in test.wall["rules"] if rule not in own.rules]

            def handle_check(self):
                if test.wall["status"] != "ON" or "check" in test.broken:
                    raise HeatliteError("it does not answer")

            def is_healthy(self):
                return True

            def update_impact(self, after, changed):
                return Impact.INTERRUPTS if "status" in self.repairing else Impact.NONE

            def needs_replacement(self, after, changed):
                return "status" in self.repairing and test.wall["status"] == "MELTED"

            def drift(self):
                test.readings += 1
                if "read" in test.broken:
                    raise HeatliteError("the service is away")
                added = tuple(f"the rule {rule}" for rule in self.others(self.props))
                found = {
                    "rules": Difference(test.wall["rules"], additions=added),
                    "status": Difference(test.wall["status"], expected="ON"),
                    "zone": Difference(test.wall["zone"], obstacle="walls cannot be moved"),
                }
                wanted = self.props.as_dict() | {"status": "ON"}
                return {name: one for name, one in found.items() if one.actual != wanted[name]}

        return super().new_lab({"Test::Wall": Wall})

    def setUp(self):
        super().setUp()
        self.updates, self.readings, self.template = [], 0, stack(w=wall())
        self.apply(self.template)

    def repair(self, observer=None):
        return self.apply(self.template, repair=True, observer=observer)

    def test_a_state_is_shown_with_what_is_expected_and_repaired_without_a_question(self):
        self.wall["status"] = "OFF"
        plan = self.lab.plan(self.template, repair=True)
        self.assertEqual({"status": ('"ON"', '"OFF"')}, plan.drift[0].properties)
        self.assertEqual(('status: put back to "ON"',), plan.changes[0].reasons)
        self.assertEqual(Impact.INTERRUPTS, plan.changes[0].impact)
        self.repair(Asker(agree=False))
        self.assertEqual([], self.lab.engine.drift("test"))

    def test_a_type_may_ask_for_a_replacement_to_repair_a_state(self):
        self.wall["status"] = "MELTED"
        self.assertEqual({"w": "replace"}, summary(self.lab.plan(self.template, repair=True)))

    def test_a_state_is_not_retried_by_the_update_after_a_failed_repair(self):
        self.wall["status"] = "OFF"
        self.broken.add("update")
        self.assertTrue(self.lab.apply(self.template, repair=True).failed)
        self.broken.clear()
        self.apply(self.template)
        self.assertEqual((set(), set()), self.updates[-1])

    def test_removing_an_addition_needs_consent(self):
        self.wall["rules"].append("ssh")
        self.assertRaises(Refused, self.repair, asker := Asker(agree=False))
        self.assertIn("rules: REMOVES the rule ssh", asker.plans[0].changes[0].reasons[-1])
        self.assertEqual(["http", "ssh"], self.wall["rules"])
        self.repair(Asker())
        self.assertEqual(["http"], self.wall["rules"])

    def test_a_consent_does_not_cover_the_next_repair(self):
        self.wall["rules"].append("ssh")
        self.repair()
        self.wall["rules"].append("ssh")
        self.assertRaises(Refused, self.repair, Asker(agree=False))

    def test_a_plain_apply_keeps_additions(self):
        self.wall["rules"].append("ssh")
        self.apply(stack(w=wall(rules=["dns"])), refresh=True, observer=Asker(agree=False))
        self.assertEqual(["dns", "ssh"], self.wall["rules"])

    def test_the_service_puts_back_its_own_entries_and_keeps_additions(self):
        self.wall["rules"] = ["ssh"]
        result = self.repair(UNATTENDED)
        self.assertEqual(["http", "ssh"], self.wall["rules"])
        self.assertIn("w: rules keeps the rule ssh", result.record.reason)

    def test_what_is_added_while_the_user_reads_the_plan_stays(self):
        self.wall["rules"].append("ssh")
        asker = Asker()
        asker.confirm = lambda plan: self.wall["rules"].append("vpn")
        result = self.repair(asker)
        self.assertIn("vpn", self.wall["rules"])
        self.assertIn("keeps the rule vpn, which nobody agreed to remove", result.record.reason)

    def test_a_saved_plan_removes_what_it_showed(self):
        self.wall["rules"].append("ssh")
        request = self.lab.request(self.template, repair=True)
        saved = request_of(self.lab.engine.plan_for_review("test", request)[1])
        self.wall["rules"].append("vpn")
        self.assertRaises(Refused, self.lab.engine.apply, "test", saved)
        self.wall["rules"].pop()
        self.lab.engine.apply("test", saved)
        self.assertEqual(["http"], self.wall["rules"])

    def test_an_obstacle_is_reported_and_left_alone(self):
        self.wall.update(zone="west", status="OFF")
        result = self.repair(Asker(agree=False))
        self.assertEqual([({"status"}, {"status"})], self.updates)
        self.assertIn("w: zone cannot be repaired: walls cannot be moved", result.record.reason)
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual({"zone": "walls cannot be moved"}, drift.obstacles)

    def crashed_repairs(self):
        for step in range(100):
            self.wall.update(rules=["ssh"], status="OFF")
            if not self.lab.crash(step, self.repair):
                break
            if self.lab.engine.views.stack("test").record.status != "COMPLETE":
                yield
            self.repair()
        self.assertGreater(step, 2)

    def test_sweep_a_repair_continues_after_a_crash_without_asking_again(self):
        for _ in self.crashed_repairs():
            self.wall.update(rules=["ssh"], status="OFF")
            if self.lab.engine.views.stack("test").record.operation.drifted:
                self.repair(Asker(agree=False))
                self.assertEqual([], self.lab.engine.drift("test"))
                self.continued = True
        self.assertTrue(self.continued)

    def test_sweep_a_plain_apply_continues_a_repair_but_removes_no_addition(self):
        for _ in self.crashed_repairs():
            had_addition = "ssh" in self.wall["rules"]
            self.apply(self.template, observer=Asker(agree=False))
            self.assertEqual(("ON", "http"), (self.wall["status"], self.wall["rules"][0]))
            self.assertEqual(had_addition, "ssh" in self.wall["rules"])

    def test_the_cloud_is_read_once_and_only_when_asked(self):
        self.wall["status"] = "OFF"
        self.apply(stack(w=wall(note="a")))
        self.assertEqual(0, self.readings)
        self.apply(stack(w=wall(note="b")), refresh=True)
        self.assertEqual((1, "OFF"), (self.readings, self.wall["status"]))

    def test_a_resource_that_cannot_be_read_blocks_only_a_repair(self):
        self.broken.add("read")
        self.apply(stack(w=wall(), t=thing()), refresh=True, observer=(asker := Asker()))
        cause = "cannot read w for drift: the service is away"
        self.assertEqual([f"{cause} (--no-refresh skips this)"], asker.warnings)
        self.assertIn(cause, str(self.assertRaises(HeatliteError, self.repair)))
        self.assertRaises(HeatliteError, self.lab.engine.drift, "test")

    def test_after_a_failed_check_an_apply_says_what_it_leaves_and_a_repair_mends_it(self):
        self.wall["status"] = "OFF"
        self.assertTrue(self.lab.engine.perform("test", "check").stack.failed)
        reason = self.apply(self.template).record.reason
        self.assertIn('w: it still fails its check: status is "OFF", not "ON" (only a rep', reason)
        self.assertTrue(self.lab.engine.perform("test", "check").stack.failed)
        self.assertEqual("Stack UPDATE completed successfully", self.repair().record.reason)
        self.assertFalse(self.lab.engine.perform("test", "check").stack.failed)

    def test_so_it_does_if_the_check_fails_without_any_drift(self):
        self.broken.add("check")
        self.lab.engine.perform("test", "check")
        self.assertIn("still fails its check: it does not answer", self.repair().record.reason)


class CloudDriftTest(CloudTest):
    def delete_server(self, path):
        self.lab.cloud.compute.client.servers.delete(self.ids()[path])
        self.lab.clock.advance(60)

    def test_a_rolling_repair_brings_back_a_lost_member_before_it_touches_a_live_one(self):
        files = {"member.yaml": taking("flavor", s=server(flavor=param("flavor")))}
        for member, inner in ((server, ""), (lambda **given: of("member.yaml", **given), ".s")):
            old, new = (
                stack(g=group(member(flavor=flavor), min_in_service=1))
                for flavor in ("m1.tiny", "m1.small")
            )
            self.apply(old, files=files)
            self.delete_server(f"g.1{inner}")
            self.assertIn("--repair builds it", self.refused(new, files=files, refresh=True))
            seen = len(self.lab.events())
            self.apply(new, files=files, repair=True)
            events = [(event.path, event.state) for event in self.lab.events()[seen:]]
            self.assertLess(
                events.index((f"g.1{inner}", "CREATE_COMPLETE")),
                events.index((f"g.0{inner}", "UPDATE_IN_PROGRESS")),
            )
            self.assert_deletes_cleanly()

    def test_sweep_an_update_that_reads_drift_continues_after_a_crash_at_any_step(self):
        def wanted(generation):
            machine = server(user_data=f"# {generation}", user_data_format="RAW")
            return stack(s=machine, data=volume(), link=attachment("s", "data"))

        self.apply(wanted(0))
        for step in itertools.count(1):
            update = functools.partial(self.lab.apply, wanted(step), refresh=True)
            crashed = self.lab.crash(step, update)
            self.assertFalse(update().failed)
            if not crashed:
                break
        self.assertEqual([], self.lab.engine.drift("test"))

    def test_reading_costs_one_list_for_each_kind_however_large_the_stack(self):
        files = {
            "node.yaml": stack(
                net=network(),
                subnet=subnet(),
                router=of("OS::Neutron::Router", external_gateway_info={"network": "public"}),
                rules=of("OS::Neutron::SecurityGroup", rules=[{"protocol": "icmp"}]),
                p=port(network=ref("net"), security_groups=[ref("rules")]),
                link=of("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
                ip=of("OS::Neutron::FloatingIP", floating_network="public", port_id=ref("p")),
                s=server_on("p"),
                plain=server(security_groups=[ref("rules")]),
                v=volume(),
                a=attachment("s", "v"),
            )
        }

        def reads(count):
            template = stack(g=group(of("node.yaml"), count))
            self.apply(template, files=files)
            self.lab.restart()
            self.lab.simulator.calls.clear()
            self.apply(template, files=files, refresh=True)
            calls = [call for call in self.lab.simulator.calls if call.service != "identity"]
            return collections.Counter(re.sub(r"[0-9a-f-]{32,}", "ID", c.path) for c in calls)

        few, many = reads(5), reads(10)
        self.assertEqual(few, many)
        self.assertEqual([1, 1], [many["/servers/detail"], many["/volumes/detail"]], many)
        # Ports are listed by id, by router, by server and by project.
        self.assertEqual(4, max(many.values()), many)

    def test_a_service_that_is_down_does_not_keep_an_apply_from_the_others(self):
        self.apply(stack(a=volume(), b=volume()))
        self.lab.restart()
        self.lab.simulator.inject("block-storage", status=503)
        began, asker = self.now, Asker()
        self.apply(stack(a=volume(), b=volume(), p=port()), refresh=True, observer=asker)
        self.assertIn("cannot read a and 1 more for drift", " ".join(asker.warnings))
        self.assertLess(self.now - began, 60)

    def test_a_create_that_lands_long_after_its_504_is_planned_away(self):
        template = stack(s=server(), user=thing(model={"get_attr": ["s", "name"]}), v=volume())
        self.lab.simulator.inject(
            "compute", "POST", "/servers$", status=504, lands_after=90, count=1
        )
        self.apply(template)
        self.assert_settled(template)
        self.lab.clock.advance(120)
        (twin,) = self.held("servers").keys() - {self.ids()["s"]}
        (change,) = self.lab.plan(template).changes
        self.assertEqual((f"deletes {twin}, a duplicate that a late request made",), change.reasons)
        self.apply(template, observer=Asker(agree=False))
        self.assertEqual([self.ids()["s"]], list(self.held("servers")))
        self.assert_settled(template)
        self.assert_deletes_cleanly()
