"""Nothing is destroyed unless a plan has said so and the user has agreed."""

from heatlite.engine import parse_moves
from heatlite.errors import Refused
from heatlite.plugin import Impact, Resource, Schema, prop
from heatlite.scheduler import green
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


def moves(text):
    return parse_moves(text, "moves.yaml")


def external(physical_id):
    return {"type": "OS::Cinder::Volume", "external_id": physical_id}


class StoredConsentTest(EngineTest):
    def fail_after_replacing(self):
        self.apply(stack(a=thing()))
        self.broken.add("create b")
        template = stack(a=thing(model=2), b=thing(["a"]))
        self.lab.apply(template)
        return template

    def test_it_does_not_cover_the_replacement(self):
        template = self.fail_after_replacing()
        self.lab.engine.mark_unhealthy("test", "a", "it smokes")
        self.assertRaises(Refused, self.lab.apply, template, observer=Asker(agree=False))

    def test_it_does_not_cover_a_restart(self):
        self.fail_after_replacing()
        self.assertRaises(Refused, self.lab.engine.restart, "test", "a", Asker(agree=False))

    def test_a_failed_restart_continues_without_asking(self):
        self.apply(stack(a=thing(), b=thing(["a"])))
        self.broken.add("create b")
        self.lab.engine.restart("test", "a")
        self.broken.clear()
        self.assertFalse(self.lab.engine.restart("test", "a", Asker(agree=False)).stack.failed)

    def test_it_does_not_cover_a_restore(self):
        self.apply(stack(v=volume(), a=thing(["v"])))
        self.lab.engine.snapshot("test", "first")
        self.broken.add("create a")
        self.lab.engine.restart("test", "v")
        self.assertRaises(Refused, self.lab.engine.restore, "test", "first", Asker(agree=False))

    def test_it_does_not_cover_what_a_superseded_command_has_built_since(self):
        class Slow(Asker):
            def confirm(user, plan):
                super().confirm(plan)
                green.pause(15)

        self.apply(stack(a=thing()))
        user, running = Slow(), stack(a=thing(["x"], model=2), x=thing(seconds=10))
        running["resources"]["y"] = thing(seconds=100)
        self.meanwhile(
            lambda: self.lab.apply(running),
            (1, lambda: self.lab.apply(stack(x=thing(seconds=10)), observer=user)),
        )
        self.assertEqual([1, 2], [[c.path for c in p.changes].count("a") for p in user.plans])


class UnplannedLossTest(EngineTest):
    def fickle(self):
        """A type whose reference an update changes, though its plugin does not let a plan know."""

        class Fickle(Resource):
            class Properties(Schema):
                value: int = prop("Its next id.", update=True)

            def handle_create(self):
                self.physical_id = str(self.props.value)

            def handle_update(self, before, changed):
                self.handle_create()

        self.lab = self.new_lab({"Test::Fickle": Fickle})
        return lambda value: {"type": "Test::Fickle", "properties": {"value": value}}

    def assert_waits_for_another_plan(self, before, after):
        self.apply(before)
        built = set(self.things)
        result = self.lab.apply(after, observer=Asker(agree=False))
        self.assertEqual(built, set(self.things))
        self.assertIn("the plan did not say", result.record.reason)
        user = Asker()
        self.apply(after, observer=user)
        self.assertEqual((1, 1), (len(user.plans), len(built - set(self.things))))

    def test_a_replacement_that_the_plan_did_not_foresee_waits_for_another_plan(self):
        fickle = self.fickle()
        self.assert_waits_for_another_plan(
            *(stack(f=fickle(value), a=thing(model=ref("f"))) for value in (1, 2))
        )

    def test_so_does_a_delete(self):
        fickle, properties = (
            self.fickle(),
            {"count": ref("f"), "resource_def": {"type": "Test::Thing"}},
        )
        group = {"type": "OS::Heat::ResourceGroup", "properties": properties}
        self.assert_waits_for_another_plan(*(stack(f=fickle(value), g=group) for value in (2, 1)))

    def test_a_plan_foresees_the_new_reference_of_an_attachment(self):
        def template(name, **more):
            link, user = attachment("s", name), thing(model=ref("link"))
            return stack(s=server(), link=link, a=user, one=volume(), two=volume(), **more)

        self.apply(template("one"))
        self.assertEqual("replace", summary(self.lab.plan(template("two")))["a"])
        self.assertEqual("may-replace", summary(self.lab.plan(template("new", new=volume())))["a"])

    def test_retain_protects_what_the_same_update_replaces(self):
        self.apply(stack(a=thing()))
        template = stack(a=thing(model=2, policy="Retain"))
        self.assertEqual([Impact.NONE], [c.impact for c in self.lab.plan(template).changes])
        self.apply(template)
        self.assertEqual(["a-1", "a-2"], list(self.things))

    def test_a_change_of_deletion_policy_is_in_the_plan(self):
        self.apply(stack(a=thing(policy="Retain")))
        (change,) = self.lab.plan(stack(a=thing())).changes
        self.assertEqual(('deletion_policy: "Retain" -> "Delete"',), change.reasons)

    def test_a_retained_group_of_unknown_size_still_erases_its_members(self):
        def template(size):
            count = {"get_attr": ["a", "label"]}
            properties = {"count": count, "resource_def": {"type": "Test::Thing"}}
            group = {"type": "OS::Heat::ResourceGroup", "properties": properties}
            return stack(a=thing(label=size), g=group | {"deletion_policy": "Retain"})

        self.apply(template(2))
        impacts = {change.path: change.impact for change in self.lab.plan(template(1)).changes}
        self.assertEqual(Impact.ERASES, impacts["g"])
        self.apply(template(1))

    def test_an_object_is_not_deleted_while_it_becomes_external_under_another_name(self):
        self.apply(stack(v=volume()))
        error = self.assertRaises(Refused, self.lab.apply, stack(w=external(self.ids()["v"])))
        self.assertIn("'v' already", str(error))


class RollbackTest(EngineTest):
    def test_it_does_not_erase_what_failed_to_update_in_place(self):
        self.apply(stack(a=thing()))
        user = Asker(agree=False)
        self.lab.apply(stack(a=thing(fail=True)), rollback=True, observer=user)
        self.assertEqual(["a-1"], list(self.things))
        self.assertIn("a: not rolled back", user.warnings[0])

    def test_it_does_not_erase_the_user_of_something_that_it_replaces(self):
        def template(**properties):
            cheap = {"type": "Test::Cheap", "properties": properties}
            return stack(cheap=cheap, data=thing(model=ref("cheap")))

        cheap_type = self._thing_type()
        cheap_type.loss = Impact.NONE
        self.lab = self.new_lab({"Test::Cheap": cheap_type})
        self.apply(template())
        data, user = self.ids()["data"], Asker(agree=False)
        self.lab.apply(template(fail=True), rollback=True, observer=user)
        self.assertIn(data, self.things)
        self.assertIn("data: not rolled back", user.warnings[0])

    def test_it_asks_before_it_may_erase_what_an_earlier_failed_change_built(self):
        for name, first in (("created", None), ("updated", stack())):
            if first is not None:
                self.apply(first, name=name)
            self.lab.apply(stack(data=thing(), bad=thing(["data"], fail=True)), name=name)
            template, user = stack(data=thing(), worse=thing(fail=True)), Asker(agree=False)
            self.assertRaises(
                Refused, self.lab.apply, template, name=name, rollback=True, observer=user
            )
            self.assertIn("a rollback would also undo", user.warnings[0])
            self.assertIn("data", user.warnings[0])

    def test_it_returns_to_an_original_that_was_moved_and_replaced(self):
        self.apply(stack(a=thing()))
        template = stack(b=thing(model=2), bad=thing(["b"], fail=True))
        self.lab.apply(template, moves=moves("b: a"), rollback=True)
        self.assertEqual(({"a": "a-1"}, ["a-1"]), (self.ids(), list(self.things)))

    def test_it_returns_to_an_original_whose_name_was_used_again(self):
        self.apply(stack(a=thing()))
        template = stack(a=thing(), b=thing(label="new"), bad=thing(["a", "b"], fail=True))
        self.lab.apply(template, moves=moves("b: a"), rollback=True)
        self.assertEqual(({"a": "a-1"}, {"a-1": "plain"}), (self.ids(), self.things))

    def test_it_undoes_a_move_inside_a_stack_that_moved_too(self):
        self.apply(stack(p={"type": "c.yaml"}), files={"c.yaml": stack(x=thing())})
        template = stack(q={"type": "c.yaml"}, bad=thing(["q"], fail=True))
        files = {"c.yaml": stack(y=thing())}
        self.lab.apply(template, files=files, moves=moves("q: p\nq.y: p.x"), rollback=True)
        self.assertEqual(({"p", "p.x"}, ["x-1"]), (set(self.ids()), list(self.things)))

    def test_it_deletes_what_a_failed_change_made_and_a_later_one_moved(self):
        self.apply(stack())
        self.lab.apply(stack(a=thing(), bad=thing(["a"], fail=True)))
        self.lab.apply(
            stack(b=thing(), bad=thing(["b"], fail=True)), moves=moves("b: a"), rollback=True
        )
        self.assertEqual(({}, {}), (self.ids(), self.things))

    def test_it_takes_back_what_was_becoming_external(self):
        self.apply(stack(v=volume()))
        before = self.ids()
        self.lab.apply(stack(v=external(before["v"]), bad=thing(["v"], fail=True)), rollback=True)
        self.assertEqual((before, {"volumes": [before["v"]]}), (self.ids(), self.lab.leaks()))


class TakeOverTest(EngineTest):
    def existing_volume(self):
        volume_id = self.lab.cloud.storage.client.volumes.create(1).id
        self.lab.clock.advance(60)
        return volume_id

    def test_a_line_left_in_the_file_does_not_disturb_a_replacement(self):
        old = self.existing_volume()
        line = moves(f"v: {{id: {old}}}")
        self.apply(stack(v=volume()), moves=line)
        self.lab.engine.mark_unhealthy("test", "v", "it smokes")
        self.apply(stack(v=volume()), moves=line)
        self.assertEqual({"volumes": [self.ids()["v"]]}, self.lab.leaks())

    def test_it_is_final_even_if_the_clean_up_fails(self):
        self.apply(stack(a=thing()))
        self.broken.add("delete a")
        self.lab.apply(stack(v=volume()), moves=moves(f"v: {{id: {self.existing_volume()}}}"))
        self.broken.clear()
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_an_attachment_of_the_stacks_own_volume_can_be_taken_over(self):
        self.apply(stack(s=server(), v=volume()))
        ids = self.ids()
        self.lab.cloud.compute.client.volumes.create_server_volume(ids["s"], ids["v"])
        self.lab.clock.advance(60)
        template = stack(s=server(), v=volume(), link=attachment("s", "v"))
        self.apply(template, moves=moves(f"link: {{id: {ids['v']}}}"))
        self.assertEqual(
            ("DELETE_COMPLETE", {}), (self.lab.delete().record.state, self.lab.leaks())
        )

    def test_two_resources_cannot_take_one_object(self):
        line = f"{{id: {self.existing_volume()}}}"
        self.assertRaises(
            Refused,
            lambda: self.lab.apply(
                stack(v=volume(), w=volume()), moves=moves(f"v: {line}\nw: {line}")
            ),
        )


class WayOutTest(EngineTest):
    def test_a_stack_that_cannot_resume_can_be_mended(self):
        template = stack(a=thing(), b=thing(["a"]))
        self.apply(template)
        self.lab.engine.perform("test", "suspend")
        self.broken.add("resume a")
        self.assertTrue(self.lab.engine.perform("test", "resume").stack.failed)
        self.apply(template)
        self.broken.clear()
        self.lab.engine.perform("test", "resume")
        self.assertEqual({"RESUME_COMPLETE"}, set(self.states().values()))

    def test_a_stack_that_cannot_be_deleted_can_be_abandoned(self):
        self.apply(stack(a=thing(), b=thing(["a"])))
        self.broken.add("delete a")
        self.lab.delete()
        saved, user = [], Asker()
        outcome = self.lab.engine.abandon("test", saved.append, user)
        self.assertEqual((False, 1), (outcome.stack.failed, len(user.plans)))
        self.assertEqual((["a"], ["a-1"]), (list(saved[0]["resources"]), list(self.things)))

    def test_a_stack_whose_create_failed_can_be_abandoned(self):
        self.lab.apply(stack(v=volume(), bad=thing(["v"], fail=True)))
        saved = []
        self.assertFalse(self.lab.engine.abandon("test", saved.append).stack.failed)
        self.assertEqual([saved[0]["resources"]["v"]["resource_id"]], self.lab.leaks()["volumes"])

    def test_a_snapshot_is_restored_although_its_volume_has_grown_since(self):
        self.apply(stack(v=volume(1)))
        self.lab.engine.snapshot("test", "small")
        self.apply(stack(v=volume(2)))
        before, user = self.ids(), Asker()
        outcome = self.lab.engine.restore("test", "small", user)
        self.assertEqual(("RESTORE_COMPLETE", before), (outcome.stack.record.state, self.ids()))
        self.assertIn("cannot shrink", user.plans[0].changes[0].reasons[0])
        self.assertEqual([], self.lab.plan(stack(v=volume(1))).changes)
        self.assertEqual(1, sum(call.path.endswith("/restore") for call in self.changing_calls()))


class StoredStackTest(EngineTest):
    def test_a_huge_property_is_whole_in_a_plan_and_shortened_in_an_event(self):
        self.apply(stack(a=thing()))
        template = stack(a=thing(label="x" * 200_000, fail=True))
        self.assertIn("x" * 200_000, self.lab.plan(template).changes[0].reasons[0])
        self.assertEqual("UPDATE_FAILED", self.lab.apply(template).record.state)
        self.assertLess(max(len(event.reason) for event in self.lab.events()), 65536)

    def test_a_nested_stack_killed_midway_is_continued_and_deleted(self):
        inputs = {"files": {"c.yaml": stack(v=volume(), w=volume())}}
        template = stack(c={"type": "c.yaml"})
        self.assertTrue(self.lab.crash(10, lambda: self.lab.apply(template, **inputs)))
        self.assertEqual("CREATE_FAILED", self.states()["c"])
        self.apply(template, **inputs)
        self.assertEqual(2, len(self.lab.leaks()["volumes"]))
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_an_external_object_survives_removal_and_another_id(self):
        client = self.lab.cloud.storage.client
        ids = [client.volumes.create(1).id for _ in range(2)]
        self.lab.clock.advance(60)
        calls = self.changing_calls()
        for template in (*(stack(v=external(one)) for one in ids), stack()):
            self.apply(template)
        self.assertEqual(calls, self.changing_calls())
