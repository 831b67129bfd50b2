from heatlite.engine import Requester
from heatlite.errors import HeatliteError, Refused
from tests.unit.engine.base import Asker, EngineTest, ref, server, stack, thing, volume

MEMBER = {"member.yaml": stack(front=thing(), data=thing(["front"]))}


def scaling(size, member):
    sizes = {"min_size": 0, "max_size": 5, "desired_capacity": size}
    group = {"type": "OS::Heat::AutoScalingGroup", "properties": {"resource": member, **sizes}}
    step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": -1}
    policy = {"auto_scaling_group_id": ref("group"), **step}
    return stack(group=group, down={"type": "OS::Heat::ScalingPolicy", "properties": policy})


class ProtectionTest(EngineTest):
    def protect(self, path="", is_on=True):
        self.lab.engine.protect("test", path, is_on)

    def assertRefuses(self, path, operation, *arguments, **options):
        """Although the observer agrees to everything."""
        before = self.ids(), dict(self.things), len(self.changing_calls())
        error = self.assertRaises(Refused, operation, *arguments, **options)
        self.assertIn(f"protected: {path}", str(error))
        self.assertEqual(before, (self.ids(), self.things, len(self.changing_calls())))

    def test_a_resource_is_not_replaced_removed_restarted_deleted_or_abandoned(self):
        self.apply(stack(a=thing(), b=thing(["a"])))
        self.protect("b")
        engine = self.lab.engine
        self.assertRefuses("b", self.lab.apply, stack(a=thing(), b=thing(model=2)))
        self.assertRefuses("b", self.lab.apply, stack(a=thing()))
        self.assertRefuses(
            "b", self.lab.apply, stack(a=thing(), b=thing(model=ref("c")), c=thing())
        )
        self.assertRefuses("b", engine.restart, "test", "a")
        self.assertRefuses("b", self.lab.delete)
        self.assertRefuses("b", engine.abandon, "test", self.fail)
        engine.mark_unhealthy("test", "b", "slow")
        self.assertRefuses("b", self.lab.apply, stack(a=thing(), b=thing()))

    def test_all_else_goes_on_and_lifting_it_allows_the_delete(self):
        self.apply(stack(a=thing(), b=thing()))
        self.protect("b")
        self.apply(stack(a=thing(model=2), b=thing(label="new")))
        self.assertEqual({"a-3": "plain", "b-2": "new"}, self.things)
        self.protect("b", False)
        self.lab.delete()
        self.assertEqual({}, self.things)

    def test_a_plan_shows_the_changes_with_the_refusal(self):
        self.apply(stack(a=thing()))
        self.protect()
        plan = self.lab.plan(stack())
        self.assertEqual(["a"], [change.path for change in plan.changes])
        self.assertIn("heatlite unprotect test", str(plan.refusal))

    def test_a_stack_protects_later_resources_but_not_its_exceptions(self):
        self.apply(stack(a=thing()))
        self.protect()
        self.protect("a", False)
        self.apply(stack(a=thing(model=2), b=thing()))
        self.apply(stack(a=thing(model=3), b=thing()))
        self.assertRefuses("b", self.lab.apply, stack(a=thing(model=3)))

    def test_an_empty_stack_is_not_deleted(self):
        self.apply(stack())
        self.protect()
        self.assertRefuses("the stack test", self.lab.delete)

    def test_a_nested_stack_does_not_go_while_it_holds_something_protected(self):
        self.apply(stack(inner={"type": "member.yaml"}), files=MEMBER)
        self.protect("inner.data")
        self.assertRefuses("inner.data", self.lab.apply, stack())
        self.assertRefuses("inner.data", self.lab.engine.restart, "test", "inner")
        self.assertRefuses("inner.data", self.lab.engine.delete_child, "test", self.ids()["inner"])

    def test_it_follows_a_move(self):
        self.apply(stack(inner={"type": "member.yaml"}), files=MEMBER)
        self.protect("inner")
        self.protect("inner.front", False)
        files = {"member.yaml": stack(front=thing())}
        inner = {"type": "member.yaml"}
        self.apply(stack(inner=inner, disk=thing()), files=files, moves={"disk": "inner.data"})
        self.assertRefuses("disk", self.lab.apply, stack(inner=inner), files=files)

    def test_it_overrules_an_earlier_consent(self):
        self.apply(stack(a=thing()))
        target = stack(a=thing(["b"], model=2), b=thing())
        self.broken.add("create b")
        self.assertTrue(self.lab.apply(target).failed)
        self.broken.clear()
        self.protect("a")
        self.assertRefuses("a", self.lab.apply, target)

    def test_a_server_is_not_rebuilt_or_restored_but_its_snapshot_may_go(self):
        self.lab = self.new_lab(invent=True)
        self.apply(stack(box=server()))
        self.lab.engine.snapshot("test", "then")
        self.protect()
        self.assertRefuses("box", self.lab.apply, stack(box=server(image="other")))
        self.assertRefuses("box", self.lab.engine.restore, "test", "then")
        self.assertFalse(self.lab.engine.delete_snapshot("test", "then").stack.failed)

    def test_a_volume_does_not_go_with_its_server(self):
        disk = {"volume_id": ref("disk"), "boot_index": -1, "delete_on_termination": True}
        self.apply(stack(disk=volume(), box=server(block_device_mapping_v2=[disk])))
        self.protect("disk")
        self.assertRefuses("disk", self.lab.apply, stack(disk=volume()))

    def test_a_rollback_takes_back_only_what_its_own_change_made(self):
        self.apply(stack(a=thing()))
        self.protect()
        failing = stack(a=thing(), b=thing(), c=thing(["b"], fail=True))
        self.assertEqual("ROLLBACK_COMPLETE", self.lab.apply(failing, rollback=True).record.state)
        self.assertEqual(["a-1"], list(self.things))
        self.lab.apply(failing)
        self.assertRefuses("b", self.lab.apply, failing, rollback=True)

    def test_a_cancel_does_not_roll_back_over_it(self):
        self.apply(stack(a=thing()))
        self.lab.apply(stack(a=thing(), b=thing(), c=thing(["b"], fail=True)))
        self.protect("b")
        kept, user = self.ids()["b"], Asker()
        slow = stack(a=thing(), b=thing(), c=thing(seconds=60))
        result, _ = self.meanwhile(
            lambda: self.lab.apply(slow, observer=user),
            (1, lambda: self.lab.engine.cancel("test", rollback=True)),
        )
        self.assertEqual("UPDATE_FAILED", result.record.state)
        self.assertIn("not rolled back", result.record.reason)
        self.assertIn(kept, self.things)

    def test_a_service_which_asks_nobody_is_refused_too(self):
        class Service(Requester):
            order = {"kind": "apply"}

        self.apply(stack(a=thing()))
        self.protect()
        self.assertRefuses("a", self.lab.apply, stack(a=thing(model=2)), observer=Service())
        self.assertRefuses("the stack", self.lab.engine.delete, "test", Service())

    def test_scaling_in_takes_the_others_and_then_drops_the_signal(self):
        template = scaling(2, {"type": "member.yaml"})
        self.apply(template, files=MEMBER)
        first, second = sorted(path for path in self.ids() if path.count(".") == 1)
        self.protect(f"{first}.data")
        self.protect(f"{second}.data")
        for survivor in (first, second):
            error = self.assertRaises(Refused, self.lab.signal, "down")
            self.assertIn("protected member", str(error))
            self.assertIn(f"{survivor}.front", self.ids())
        self.assertEqual([], self.lab.plan(template, files=MEMBER).changes)
        self.protect(second, False)
        self.lab.signal("down")
        self.assertEqual(
            {f"{first}.front", f"{first}.data"}, {p for p in self.ids() if p.count(".") > 1}
        )

    def test_a_restarter_does_not_replace_it(self):
        restarter = {"type": "OS::Heat::HARestarter", "properties": {"InstanceId": ref("a")}}
        template = stack(a=thing(), again=restarter)
        self.apply(template)
        self.protect("a")
        error = self.assertRaises(HeatliteError, self.lab.signal, "again")
        self.assertIn("protected: a", str(error))
        self.assertEqual(["a-1"], list(self.things))
        self.assertEqual([], self.lab.plan(template).changes)

    def test_it_can_be_lifted_when_the_key_is_lost(self):
        self.apply(stack(disk=volume()))
        self.protect("disk")
        (self.lab.folder / "key").unlink()
        self.lab.restart()
        self.assertRefuses("disk", self.lab.delete)
        self.protect("", False)
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_a_misspelt_path_is_refused(self):
        self.apply(stack(data=thing()))
        self.assertIn("did you mean 'data'", str(self.assertRaises(Refused, self.protect, "date")))
