from heatlite.engine import EngineSettings
from heatlite.errors import HeatliteError, Refused
from heatlite.template.faults import TemplateError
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


class UpdateTest(EngineTest):
    def test_a_new_parameter_value_updates_its_users_only(self):
        template = stack(user=thing(label={"get_param": "p"}), other=thing())
        template["parameters"] = {"p": {"type": "string"}}
        self.apply(template, parameters={"p": "old"})
        self.did()
        self.apply(template, parameters={"p": "new"})
        self.assertEqual(["update user"], self.did())

    def test_an_identical_update_makes_no_call_for_any_resource(self):
        template = stack(s=server(), v=volume(), a=attachment("s", "v"))
        template["outputs"] = {"address": {"value": {"get_attr": ["s", "networks"]}}}
        first = self.apply(template)
        self.lab.restart()
        self.lab.simulator.calls.clear()
        self.assertEqual(first.outputs, self.apply(template).outputs)
        self.assertEqual({"identity"}, {call.service for call in self.lab.simulator.calls})

    def test_a_property_taken_out_goes_back_to_its_default(self):
        self.apply(stack(a=thing(label="special")))
        self.apply(stack(a=thing()))
        self.assertEqual({"a-1": "plain"}, self.things)

    def test_spelling_out_a_default_changes_nothing(self):
        self.apply(stack(a=thing()))
        self.assertEqual([], self.lab.plan(stack(a=thing(label="plain"))).changes)

    def test_a_change_in_a_child_template_or_a_file_alone_is_noticed(self):
        template = stack(child={"type": "child.yaml"}, reader=thing(label={"get_file": "note.txt"}))
        self.apply(template, files={"child.yaml": stack(a=thing(label="1")), "note.txt": "1"})
        self.did()
        self.apply(template, files={"child.yaml": stack(a=thing(label="2")), "note.txt": "2"})
        self.assertEqual(["update child.a", "update reader"], sorted(self.did()))

    def test_turning_a_dependency_around_still_deletes_in_order(self):
        self.apply(stack(a=thing(), b=thing(["a"])))
        self.apply(stack(a=thing(["b"]), b=thing()))
        self.did()
        self.lab.delete()
        self.assertEqual(["delete a", "delete b"], self.did())

    def test_an_immutable_parameter_stops_the_update_untouched(self):
        template = stack(a=thing(label={"get_param": "p"}))
        template["parameters"] = {"p": {"type": "string", "immutable": True}}
        self.apply(template, parameters={"p": "old"})
        error = self.assertRaises(TemplateError, self.lab.apply, template, parameters={"p": "new"})
        self.assertIn("immutable", str(error))
        self.assertEqual({"a-1": "old"}, self.things)

    def test_a_restricted_action_stops_the_update_untouched(self):
        environment = {"resource_registry": {"resources": {"a": {"restricted_actions": "replace"}}}}
        self.apply(stack(a=thing()), environment=environment)
        self.apply(stack(a=thing(label="allowed")), environment=environment)
        self.assertRaises(
            TemplateError, self.lab.apply, stack(a=thing(model=2)), environment=environment
        )
        self.assertEqual({"a-1": "allowed"}, self.things)

    def test_a_restriction_that_shows_late_leaves_the_resource_sound(self):
        environment = {"resource_registry": {"resources": {"b": {"restricted_actions": "replace"}}}}
        self.apply(stack(a=thing(), b=thing(model=ref("a"))))
        result = self.lab.apply(
            stack(a=thing(model=2), b=thing(model=ref("a"))), environment=environment
        )
        self.assertIn("restricts", result.record.reason)
        self.assertEqual("CREATE_COMPLETE", self.states()["b"])

    def test_old_events_are_pruned_but_never_those_of_the_latest_operation(self):
        self.lab = self.new_lab(settings=EngineSettings(events_kept=3))
        self.apply(stack(**{f"a{n}": thing() for n in range(5)}))
        self.apply(stack(**{f"a{n}": thing(label="new") for n in range(5)}))
        actions = [event.action for event in self.lab.events()]
        self.assertEqual(["CREATE"] * 3 + ["UPDATE"] * 12, actions)

    def test_a_stack_outlives_its_flavor_and_key_pair(self):
        client = self.lab.cloud.compute.client
        self.lab.simulator.invent("key pair", "mine")
        template = stack(s=server(key_name="mine"))
        self.apply(template)
        client.keypairs.delete("mine")
        self.lab.simulator.remove("flavors", client.flavors.find(name="m1.tiny").id)
        self.assertFalse(self.lab.engine.refreshed("test").failed)
        self.apply(template)
        self.assertEqual((False, {}), (self.lab.delete().failed, self.lab.leaks()))

    def test_a_stack_outlives_its_image(self):
        template = stack(s=server())
        self.apply(template)
        image = self.lab.cloud.images.find("cirros")["id"]
        self.lab.simulator.remove("images", image)
        self.assertEqual(
            ["test"], [view.record.name for view in self.lab.engine.views.each_stack()]
        )
        self.apply(template)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.lab.leaks())


class ReplacementTest(EngineTest):
    def template(self, model, fail_user=False, fail=False):
        return stack(
            base=thing(model=model, fail=fail), user=thing(label=ref("base"), fail=fail_user)
        )

    def test_new_comes_first_then_its_users_and_the_old_goes_last(self):
        self.apply(self.template(1))
        self.did()
        self.apply(self.template(2))
        self.assertEqual(["create base", "update user", "delete base"], self.did())
        self.assertEqual({"base-3": "plain", "user-2": "base-3"}, self.things)

    def test_the_old_outlives_what_a_child_built_on_it(self):
        child = stack(user=thing(model={"get_param": "on"}, seconds=5))
        child["parameters"] = {"on": {"type": "string"}}
        for model in (1, 2):
            template = stack(
                base=thing(model=model), c={"type": "c.yaml", "properties": {"on": ref("base")}}
            )
            self.steps.clear()
            self.apply(template, files={"c.yaml": child})
        times = {step.what: step.time for step in self.steps}
        self.assertEqual(times["delete c.user"] + 5, times["delete base"])

    def test_after_a_failure_midway_a_delete_removes_both_in_a_safe_order(self):
        self.apply(self.template(1))
        self.assertTrue(self.lab.apply(self.template(2, fail_user=True)).failed)
        self.did()
        self.lab.delete()
        self.assertEqual(["delete user", "delete base", "delete base"], self.did())
        self.assertEqual({}, self.things)

    def test_a_rollback_returns_to_the_original(self):
        self.apply(self.template(1))
        before = dict(self.things)
        record = self.lab.apply(self.template(2, fail=True), rollback=True).record
        self.assertEqual("ROLLBACK_COMPLETE", record.state)
        self.assertIn("base: RuntimeError", record.reason)
        self.assertEqual(before, self.things)
        self.assertEqual([], self.lab.plan(self.template(1)).changes)
        self.apply(self.template(3))

    def test_resending_the_earlier_template_returns_to_the_original(self):
        self.apply(self.template(1))
        before, user = dict(self.things), Asker()
        self.lab.apply(self.template(2, fail=True))
        self.apply(self.template(1), observer=user)
        self.assertEqual((before, []), (self.things, user.plans))

    def test_a_rollback_goes_on_past_what_cannot_be_undone(self):
        self.apply(stack(v=volume(1), a=thing(["v"], label="old")))
        user = Asker()
        failing = stack(v=volume(2), a=thing(["v"], label="new"), bad=thing(["a"], fail=True))
        result = self.lab.apply(failing, rollback=True, observer=user)
        self.assertEqual(("ROLLBACK_COMPLETE", {"a-1": "old"}), (result.record.state, self.things))
        self.assertIn("v: not rolled back", user.warnings[0])

    def test_the_template_that_it_returns_to_applies_although_a_volume_has_grown(self):
        self.apply(stack(v=volume(1)))
        ids = self.ids()
        self.lab.apply(stack(v=volume(2), bad=thing(["v"], fail=True)), rollback=True)
        self.assertEqual([], self.lab.plan(stack(v=volume(1))).changes)
        self.apply(stack(v=volume(1), other=thing()), repair=True)
        [drift] = self.lab.engine.drift("test")
        self.assertEqual({"size": ("1", "2")}, drift.properties)
        self.apply(stack(v=volume(2)))
        self.assertEqual((ids, []), (self.ids(), self.lab.engine.drift("test")))

    def test_a_rollback_undoes_the_other_changes_of_a_volume_that_has_grown(self):
        def disk(size, **properties):
            return {"type": "OS::Cinder::Volume", "properties": {"size": size, **properties}}

        secret = {"parameters": {"word": {"type": "string", "hidden": True, "default": "hunter2"}}}
        metadata = {"k": {"get_param": "word"}}
        self.apply(stack(v=disk(1, metadata=metadata)) | secret)
        failing, user = stack(v=disk(2, description="new"), bad=thing(["v"], fail=True)), Asker()
        self.lab.apply(failing, rollback=True, observer=user)
        self.assertIn("v: only partly rolled back", user.warnings[0])
        self.assertEqual([], self.lab.plan(stack(v=disk(1, metadata=metadata)) | secret).changes)
        self.assertEqual([["size"]], [[*one.properties] for one in self.lab.engine.drift("test")])
        self.assertNotIn("hunter2", str(self.lab.engine.resource("test", "v").properties))

    def test_a_rolled_back_create_leaves_nothing(self):
        result = self.lab.apply(self.template(1, fail_user=True), rollback=True)
        self.assertEqual(("ROLLBACK_COMPLETE", {}), (result.record.state, self.things))
        self.assertEqual("CREATE_COMPLETE", self.apply(self.template(1)).record.state)

    def test_a_rollback_does_not_wait_for_slow_siblings(self):
        self.apply(stack())
        self.lab.apply(
            stack(bad=thing(seconds=1, fail=True), slow=thing(seconds=100)), rollback=True
        )
        self.assertIn(("delete slow", 1), [(step.what, step.time) for step in self.steps])

    def test_a_failed_clean_up_never_rolls_back_and_is_retried(self):
        self.apply(self.template(1))
        self.broken.add("delete base")
        self.assertEqual(
            "UPDATE_FAILED", self.lab.apply(self.template(2), rollback=True).record.state
        )
        self.assertEqual("base-3", self.ids()["base"])
        self.broken.clear()
        self.apply(self.template(2))
        self.assertEqual(["user-2", "base-3"], list(self.things))

    def test_a_failed_stack_keeps_the_healthy_and_replaces_the_failed(self):
        self.broken.add("create user")
        self.lab.apply(self.template(1))
        self.broken.clear()
        self.apply(self.template(1))
        self.assertEqual({"base": "base-1", "user": "user-3"}, self.ids())
        self.assertEqual(2, len(self.things))

    def test_a_failed_volume_or_server_that_is_healthy_in_the_cloud_is_kept(self):
        template = stack(v=volume(), s=server())
        self.apply(template)
        before = self.ids()
        fault = self.lab.simulator.inject(method="GET", path="^/(servers|volumes)", status=403)
        self.assertTrue(self.lab.engine.perform("test", "check").stack.failed)
        self.assertEqual({"CHECK_FAILED"}, set(self.states().values()))
        fault.remove()
        self.apply(template)
        self.assertEqual((before, {"UPDATE_COMPLETE"}), (self.ids(), set(self.states().values())))

    def test_a_resource_is_deleted_as_the_type_that_it_was_built_with(self):
        mapped = stack(a={"type": "My::Type"})
        self.apply(mapped, environment={"resource_registry": {"My::Type": "Test::Thing"}})
        later = stack(bad=thing(fail=True), a={"type": "My::Type", "depends_on": "bad"})
        self.lab.apply(later, environment={"resource_registry": {"My::Type": "OS::Heat::None"}})
        self.lab.delete()
        self.assertEqual({}, self.things)

    def test_renaming_an_attachment_leaves_the_volume_attached(self):
        self.apply(stack(s=server(), v=volume(), old=attachment("s", "v")))
        self.apply(stack(s=server(), v=volume(), new=attachment("s", "v")))
        self.assertEqual("in-use", self.lab.cloud.storage.volumes.get(self.ids()["v"])["status"])

    def test_marking_a_group_member_unhealthy_replaces_that_member_only(self):
        properties = {"count": 3, "resource_def": {"type": "Test::Thing"}}
        template = stack(group={"type": "OS::Heat::ResourceGroup", "properties": properties})
        self.apply(template)
        self.did()
        self.lab.engine.mark_unhealthy("test", "group.1", "it smokes")
        self.assertEqual({"group.1": "replace"}, summary(self.lab.plan(template)))
        self.apply(template)
        self.assertEqual(["create group.1", "delete group.1"], self.did())

    def test_a_mark_can_be_taken_off(self):
        self.apply(stack(a=thing()))
        self.lab.engine.mark_unhealthy("test", "a", "by mistake")
        self.lab.engine.mark_unhealthy("test", "a", None)
        self.assertEqual([], self.lab.plan(stack(a=thing())).changes)

    def test_a_restart_replaces_all_that_depends_on_the_resource(self):
        self.apply(stack(under=thing(), a=thing(["under"]), b=thing(["a"]), c=thing(["b"])))
        self.did()
        self.assertFalse(self.lab.engine.restart("test", "a").stack.failed)
        expected = ["create a", "create b", "create c", "delete c", "delete b", "delete a"]
        self.assertEqual(expected, self.did())


class SupersedingTest(EngineTest):
    def test_the_last_update_wins_through_nested_stacks(self):
        def apply(label):
            files = {"child.yaml": stack(slow=thing(seconds=30), last=thing(["slow"], label=label))}
            return lambda: self.lab.apply(stack(child={"type": "child.yaml"}), files=files)

        first, _, third = self.meanwhile(apply("first"), (5, apply("second")), (10, apply("third")))
        self.assertIn("superseded", first.record.reason)
        self.assertEqual("CREATE_COMPLETE", third.record.state)
        self.assertEqual({"slow-1": "plain", "last-2": "third"}, self.things)

    def test_of_two_that_wait_the_later_wins(self):
        def apply(label):
            return lambda: self.lab.apply(stack(a=thing(seconds=30), b=thing(["a"], label=label)))

        _, second, _ = self.meanwhile(
            apply("first"), (5.01, apply("second")), (5.02, apply("third"))
        )
        self.assertIsInstance(second, HeatliteError)
        self.assertEqual(["plain", "third"], list(self.things.values()))

    def test_a_delete_stops_a_create_and_removes_all_that_was_made(self):
        template = stack(s=server(), v=volume(), a=attachment("s", "v"))
        created, deleted = self.meanwhile(lambda: self.lab.apply(template), (1, self.lab.delete))
        self.assertEqual((True, "DELETE_COMPLETE"), (created.failed, deleted.record.state))
        self.assertEqual({}, self.lab.leaks())

    def test_a_declined_command_leaves_the_running_one_alone(self):
        running, declined = self.meanwhile(
            lambda: self.lab.apply(stack(a=thing(seconds=30))),
            (5, lambda: self.lab.engine.delete("test", Asker(agree=False))),
        )
        self.assertIsInstance(declined, Refused)
        self.assertFalse(running.failed)

    def test_a_cancel_lets_running_work_finish_and_starts_no_more(self):
        template = stack(a=thing(seconds=30), b=thing(["a"]))
        result, _ = self.meanwhile(
            lambda: self.lab.apply(template), (5, lambda: self.lab.engine.cancel("test"))
        )
        self.assertEqual("Stack CREATE cancelled", result.record.reason)
        self.assertEqual({"a": "CREATE_COMPLETE", "b": "INIT_COMPLETE"}, self.states())

    def test_a_cancel_can_roll_back(self):
        self.apply(stack(a=thing(label="old")))
        result, _ = self.meanwhile(
            lambda: self.lab.apply(stack(a=thing(label="new", seconds=30))),
            (5, lambda: self.lab.engine.cancel("test", rollback=True)),
        )
        self.assertEqual(("ROLLBACK_COMPLETE", {"a-1": "old"}), (result.record.state, self.things))

    def test_there_is_nothing_to_cancel_on_an_idle_stack(self):
        self.apply(stack())
        self.assertRaises(Refused, self.lab.engine.cancel, "test")


class HookTest(EngineTest):
    def run_with_hook(self, hook, operation):
        environment = {"resource_registry": {"resources": {"a": {"hooks": hook}}}}
        start = self.now
        result, _ = self.meanwhile(
            lambda: operation(environment),
            (20, lambda: self.lab.engine.clear_hook("test", "a", hook)),
        )
        self.assertFalse(result.failed, result.record.reason)
        return {step.what: round(step.time - start) for step in self.steps if step.time >= start}

    def test_pre_create_holds_the_resource(self):
        times = self.run_with_hook(
            "pre-create", lambda env: self.lab.apply(stack(a=thing()), environment=env)
        )
        self.assertEqual({"create a": 20}, times)
        reasons = [event.reason for event in self.lab.events()]
        self.assertIn("CREATE paused until Hook pre-create is cleared", reasons)

    def test_post_create_holds_its_dependants(self):
        template = stack(a=thing(), b=thing(["a"]))
        times = self.run_with_hook(
            "post-create", lambda env: self.lab.apply(template, environment=env)
        )
        self.assertEqual({"create a": 0, "create b": 20}, times)

    def test_pre_update_holds_even_an_unchanged_resource(self):
        self.apply(stack(a=thing()))
        template = stack(a=thing(), b=thing(["a"]))
        times = self.run_with_hook(
            "pre-update", lambda env: self.lab.apply(template, environment=env)
        )
        self.assertEqual(20, times["create b"])

    def test_pre_delete_holds_the_delete(self):
        def create_and_delete(environment):
            self.apply(stack(a=thing()), environment=environment)
            return self.lab.delete()

        self.assertEqual(20, self.run_with_hook("pre-delete", create_and_delete)["delete a"])

    def test_a_hook_that_nothing_waits_at_cannot_be_cleared(self):
        self.apply(stack(a=thing()))
        self.assertRaises(Refused, self.lab.engine.clear_hook, "test", "a", "pre-create")
