"""Resources move from one root stack to another."""

import json
from functools import partial

from heatlite.engine import Busy, Request, Stacks, parse_moves, plan_as_json, request_of
from heatlite.errors import Refused
from heatlite.store.operation import Transfer
from heatlite.template.definition import Definition
from heatlite.template.faults import TemplateError
from tests.integration.api.base import hot, slow
from tests.integration.api.guest_base import GuestTest, deploying
from tests.unit.engine.base import (
    Asker,
    EngineTest,
    refused_untouched,
    stack,
    volume,
)
from tests.unit.engine.test_history import scaling

INNER = {"type": "inner.yaml"}
FILES = {"inner.yaml": stack(logs=volume())}


def taking(**paths):
    return {to: Transfer("old", path) for to, path in paths.items()}


class TransferTest(EngineTest):
    def held(self, name):
        if not self.lab.engine.services.store.roots(name):
            return {}
        return {
            path: row.physical_id for path, row in self.lab.resources(name).items() if row.created
        }

    def marker(self, volume_id):
        found = self.lab.simulator.inventory()["volumes"][volume_id]["metadata"]
        return found["heatlite:stack"], found["heatlite:path"]

    def refusal(self, template, moves, **inputs):
        return refused_untouched(self, self.lab.apply, template, moves=moves, files=FILES, **inputs)

    def test_a_resource_and_a_nested_stack_move_with_their_markers_and_the_file_can_stay(self):
        self.apply(stack(data=volume(), inner=INNER, stays=volume()), name="old", files=FILES)
        before, asker = self.held("old"), Asker(agree=False)
        new, inputs = (
            stack(disk=volume(), part=INNER),
            {"files": FILES, "moves": taking(disk="data", part="inner")},
        )
        changes = self.lab.plan(new, **inputs).changes
        self.assertEqual(
            [
                ("move", "disk", ("moved from data of stack old",)),
                ("move", "part", ("moved from inner of stack old",)),
            ],
            [(one.verb, one.path, one.reasons) for one in changes],
        )
        self.assertEqual(before, self.held("old"))
        self.apply(new, observer=asker, message="split", **inputs)
        moved = {"disk": "data", "part": "inner", "part.logs": "inner.logs"}
        self.assertEqual({to: before[path] for to, path in moved.items()}, self.held("test"))
        self.assertEqual({"stays": before["stays"]}, self.held("old"))
        self.assertEqual(("test", "part.logs"), self.marker(before["inner.logs"]))
        revision, plan = Stacks(self.lab.engine).revision("old", 2)
        self.assertEqual(
            ("MOVE", "split", "2 to move"), (revision.action, revision.message, revision.summary)
        )
        self.assertEqual(("moved to disk of stack test",), plan.changes[0].reasons)
        self.lab.delete("old")
        self.assertEqual([], self.lab.plan(new, **inputs).changes)
        self.assertEqual([], self.lab.engine.drift("test"))
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_the_source_says_to_take_it_out_and_makes_it_again_only_after_that(self):
        old = stack(data=volume(), **scaling())
        self.apply(old, name="old")
        self.apply(stack(disk=volume()), moves=taking(disk="data"))
        error = self.assertRaises(TemplateError, self.lab.apply, old, name="old")
        self.assertRegex(
            str(error), r"template.yaml:\d+: data: it has moved to stack 'test': take it out"
        )
        error = self.assertRaises(Refused, self.lab.signal, "out", name="old")
        self.assertIn("data has moved out of stack 'old'", str(error))
        failed = self.lab.apply(stack(bad=slow(fail=True), **scaling()), name="old", rollback=True)
        self.assertIn("not rolled back: a rollback would make data again", failed.record.reason)
        self.assertRaises(TemplateError, self.lab.apply, old, name="old")
        self.apply(stack(**scaling()), name="old")
        self.lab.signal("out", name="old")
        self.assertEqual(1, len(self.lab.leaks()["volumes"]))
        self.apply(old, name="old")
        self.assertEqual(2, len(self.lab.leaks()["volumes"]))

    def test_nor_is_it_made_again_when_its_nested_stack_is_renamed(self):
        self.apply(stack(inner=INNER), name="old", files=FILES)
        self.apply(stack(disk=volume()), moves=taking(disk="inner.logs"))
        inputs = {"name": "old", "files": FILES, "moves": {"renamed": "inner"}}
        error = self.assertRaises(TemplateError, self.lab.plan, stack(renamed=INNER), **inputs)
        self.assertIn("logs: it has moved to stack 'test'", str(error))

    def test_it_can_move_back_or_stay_in_the_source_as_an_external_resource(self):
        self.apply(stack(data=volume()), name="old")
        before = self.held("old")
        self.apply(stack(disk=volume()), moves=taking(disk="data"))
        self.apply(stack(data=volume()), name="old", moves={"data": Transfer("test", "disk")})
        self.assertEqual((before, {}), (self.held("old"), self.held("test")))
        self.apply(stack(disk={"type": "OS::Cinder::Volume", "external_id": before["data"]}))
        self.assertEqual([before["data"]], self.lab.leaks()["volumes"])

    def test_protection_goes_along(self):
        files = {"inner.yaml": stack(logs=volume(), cache=volume())}
        self.apply(stack(inner=INNER), name="old", files=files)
        self.lab.engine.protect("old")
        self.lab.engine.protect("old", "inner.cache", is_on=False)
        outer = {"outer.yaml": stack(part=INNER)}
        new, moves = stack(outer={"type": "outer.yaml"}), {"outer.part": Transfer("old", "inner")}
        plan = self.lab.plan(new, files=outer | {"inner.yaml": {}}, moves=moves)
        self.assertRegex(plan.refusal, r"protected: [^,]*logs;")
        self.apply(new, files=outer | files, moves=moves)
        self.assertIn(
            "protected: outer.part, outer.part.logs;", refused_untouched(self, self.lab.apply, {})
        )
        self.assertEqual({"": True}, self.lab.engine.views.stack("old").record.protection)

    def test_a_network_is_not_deleted_under_its_subnet_wherever_either_has_moved(self):
        def subnet(network):
            properties = {"network": network, "cidr": "10.0.0.0/24"}
            return {"type": "OS::Neutron::Subnet", "properties": properties}

        net = {"type": "OS::Neutron::Net"}
        self.apply(stack(net=net, sub=subnet({"get_resource": "net"})), name="old")
        part = stack(sub=subnet(self.held("old")["net"]))
        self.apply(part, moves=taking(sub="sub"))
        for work in (partial(self.lab.delete, "old"), partial(self.lab.apply, {}, name="old")):
            said = refused_untouched(self, work)
            self.assertIn("the resource 'sub' of stack 'test' cannot exist without it", said)
        self.apply(part, name="third", moves={"sub": Transfer("test", "sub")})
        self.lab.delete("test")
        self.apply(stack(net=net), name="fourth", moves=taking(net="net"))
        self.lab.delete("old")
        self.assertIn("of stack 'third'", refused_untouched(self, self.lab.delete, "fourth"))
        self.lab.delete("third")
        self.lab.delete("fourth")
        self.assertEqual({}, self.lab.leaks())

    def test_secrets_go_along_and_stay_secret(self):
        token = {"type": "OS::Heat::RandomString"}
        value = {"outputs": {"token": {"value": {"get_attr": ["token", "value"]}}}}
        hidden = {
            "parameters": {"p": {"type": "string", "hidden": True, "default": "correct-horse"}}
        }
        old = stack(token=token, user=slow(value={"get_param": "p"})) | value | hidden
        secret = self.apply(old, name="old").outputs["token"]
        new, moves = (
            stack(token=token, user=slow(value="other")) | value,
            taking(token="token", user="user"),
        )
        shown = json.dumps(plan_as_json(self.lab.plan(new, moves=moves)))
        self.assertNotRegex(shown, f"correct-horse|{secret}")
        view = self.apply(new, moves=moves)
        self.assertEqual(
            ({"token": secret}, {"token": "******"}), (view.outputs, view.masked_outputs)
        )

    def test_a_replacement_that_comes_with_the_move_is_shown_as_a_loss(self):
        self.apply(stack(data=volume()), name="old")
        new, moves = stack(disk=volume(availability_zone="nova")), taking(disk="data")
        [change] = self.lab.plan(new, moves=moves).changes
        self.assertEqual(("replace", "ERASES"), (change.verb, change.impact.name))
        self.assertIn("declined", self.refusal(new, moves, observer=Asker(agree=False)))
        self.assertEqual(["data"], list(self.held("old")))

    def test_a_failure_neither_rolls_back_over_it_nor_strands_it(self):
        self.apply(stack(data=volume(), more=volume()), name="old")
        before = self.held("old")
        self.apply({})
        new = stack(disk=volume(), bad=slow(fail=True), inner=INNER | {"depends_on": "bad"})
        moves = taking(disk="data") | {"inner.logs": Transfer("old", "more")}
        failed = self.lab.apply(new, files=FILES, moves=moves, rollback=True)
        self.assertRegex(
            failed.record.reason, "not rolled back: nobody has agreed .* deletes .*disk"
        )
        new["resources"]["bad"] = slow()
        for given in (moves, {}):
            plan = self.lab.plan(new, files=FILES, moves=given)
            self.assertIn(("move", "inner.logs"), [(one.verb, one.path) for one in plan.changes])
        self.apply(new, files=FILES)
        self.assertEqual(
            [before["data"], before["more"]], [self.held("test")[p] for p in ("disk", "inner.logs")]
        )

    def test_mistakes_are_refused_and_move_nothing(self):
        self.apply(stack(data=volume(), inner=INNER), name="old", files=FILES)
        self.apply(stack(own=volume()))
        before, new = self.held("old"), stack(own=volume(), disk=volume(), part=INNER, other=slow())
        for cause, moves in {
            "no stack 'odl'": {"disk": Transfer("odl", "data")},
            "no such resource.*'data'": taking(disk="dta"),
            "the template has no such resource.*'disk'": taking(dsk="data"),
            "which is a OS::Heat::TestResource": taking(other="data"),
            "'own' exists already": taking(own="data"),
            "another move takes it": taking(part="inner", disk="inner.logs"),
        }.items():
            self.assertRegex(self.refusal(new, moves), cause)
        self.assertEqual(before, self.held("old"))
        twice = "a: {stack: old, path: data}\nb: {stack: old, path: data}\nc: {stack: old}"
        error = str(self.assertRaises(TemplateError, parse_moves, twice, "m"))
        self.assertRegex(error, r"m:2: 'b' takes what another.*\nm:3: 'c' must map")

    def test_a_source_that_is_busy_interrupted_or_suspended_is_refused(self):
        self.apply(stack(data=volume()), name="old")
        new, moves = stack(disk=volume()), taking(disk="data")
        (lock := self.lab.engine.services.store.lock("old")).try_acquire()
        self.assertIn("'old'", str(self.assertRaises(Busy, self.lab.apply, new, moves=moves)))
        lock.release()
        asker = Asker()
        asker.event = lambda event: asker.interrupt()
        self.lab.apply(stack(data=volume(2)), name="old", observer=asker)
        self.assertIn("has not ended", self.refusal(new, moves))
        self.apply(stack(data=volume(2)), name="old")
        self.lab.engine.perform("old", "suspend")
        self.assertIn("suspended", self.refusal(new, moves))

    def test_a_saved_plan_takes_the_resource_that_it_showed_or_nothing(self):
        self.apply(stack(data=volume()), name="old")
        engine, request = (
            self.lab.engine,
            self.lab.request(stack(disk=volume()), moves=taking(disk="data")),
        )
        saved = request_of(engine.plan_for_review("test", request)[1])
        engine.restart("old", "data")
        self.assertIn("data of stack 'old'", refused_untouched(self, engine.apply, "test", saved))
        before = self.held("old")
        engine.apply("test", request_of(engine.plan_for_review("test", request)[1]))
        self.assertEqual({"disk": before["data"]}, self.held("test"))


class GuestTransferTest(GuestTest):
    def move(self, template, **paths):
        stacks = self.service.store.within(self.demo.project)
        engine = self.service.stacks_engine(stacks.roots("old")[0])

        def keep_trust(root):
            root.trust_id = stacks.roots("old")[0].trust_id

        requester = Asker(agree=False)
        requester.check = keep_trust
        request = Request(Definition("t", {"t": json.dumps(template)}), moves=taking(**paths))
        self.assertFalse(engine.apply("new", request, requester).stack.failed)
        return f"/stacks/new/{stacks.roots('new')[0].id}"

    def check_guest(self, *transports):
        template = deploying(*transports, actions=["CREATE", "UPDATE"])
        old = self.demo.begin(template, "old")
        settings = self.agent_settings(old)
        self.answer(*self.take(settings), result="first")
        self.demo.wait(old, "CREATE_COMPLETE")
        new = self.move(template, **{name: name for name in template["resources"]})
        self.demo.delete(old)
        template["resources"]["config"]["properties"]["config"] = "false"
        self.demo.request("PUT", new, {"template": template}, 202)
        self.answer(*self.take(settings, "UPDATE"), result="second")
        self.demo.wait(new, "UPDATE_COMPLETE")
        self.assertEqual({"result": "second"}, self.demo.outputs(new))

    def test_a_guest_goes_on_with_its_signatures(self):
        self.check_guest()

    def test_a_guest_goes_on_with_its_login(self):
        self.check_guest("POLL_SERVER_HEAT", "HEAT_SIGNAL")

    def test_a_signed_url_stays_and_one_for_tokens_follows(self):
        outputs = {n: {"value": {"get_attr": ["out", n]}} for n in ("alarm_url", "signal_url")}
        template = hot(scaling(), outputs=outputs)
        before = self.demo.outputs(self.demo.create(template, "old"))
        new = self.move(template, **{name: name for name in template["resources"]})
        after = self.demo.outputs(new)
        self.assertEqual(before["alarm_url"], after["alarm_url"])
        self.send("POST", before["alarm_url"])
        self.demo.request("POST", after["signal_url"], expect=200)
        self.until(lambda: len(self.demo.resources(new, "nested_depth=1")) == 6)
