import functools
import itertools

from heatlite.errors import HeatliteError, Refused
from heatlite.scheduler import TaskRunner, sleep
from heatlite.testing.lifecycle import fast_lab
from tests.integration.resources.heat_base import MEMBER, HeatTypeTest, attr, resource, template
from tests.unit.engine.base import ref, summary, thing, volume


def policy(amount, kind="change_in_capacity", **properties):
    return resource(
        "ScalingPolicy",
        auto_scaling_group_id=ref("g"),
        adjustment_type=kind,
        scaling_adjustment=amount,
        **properties,
    )


def scaling(others=None, member=None, **properties):
    defaults = {"min_size": 1, "max_size": 5, "resource": resource("Test::Thing", **member or {})}
    resources = {
        "g": resource("AutoScalingGroup", **defaults | properties),
        "up": policy(1),
        "down": policy(-1),
    }
    return template(resources | (others or {}), size=attr("g", "current_size"))


class ScalingCase(HeatTypeTest):
    def stack(self):
        return self.lab.engine.views.stack("test")

    def signal(self, *names):
        """The size after the last signal."""
        for name in names:
            self.lab.signal(name)
        return self.stack().outputs["size"]

    def dropped(self, name, details=None):
        return str(self.assertRaises(Refused, self.lab.signal, name, details))

    def wait(self, seconds):
        TaskRunner(sleep, seconds)()


class GroupTest(ScalingCase):
    def test_every_attribute_form(self):
        g = resource("AutoScalingGroup", min_size=2, max_size=2, resource={"type": "m.yaml"})
        self.apply(template({"g": g}), files={"m.yaml": MEMBER})
        names = list(self.members())
        expected = {
            ("current_size",): 2,
            ("refs", 0): ["id-d", "id-d"],
            ("refs_map",): dict.fromkeys(names, "id-d"),
            ("outputs", "info", "n", 0): dict.fromkeys(names, "d"),
            ("outputs_list", "info", "n"): [["d"], ["d"]],
            ("resource.1",): "id-d",
            ("resource.1.info", "n"): ["d"],
            ("resource.0", "i"): "d",
        }
        asked = {repr(path): attr("g", *path) for path in expected}
        found = self.outputs({"g": g}, {"m.yaml": MEMBER}, **asked)
        self.assertEqual({repr(path): value for path, value in expected.items()}, found)

    def test_an_output_with_an_attribute_that_it_lacks_is_only_a_warning(self):
        document = scaling()
        document["outputs"]["bad"] = {"value": attr("g", "first_address")}
        (warning,) = self.lab.plan(document).warnings
        self.assertIn("no attribute 'first_address'", warning)
        stack = self.apply(document)
        self.assertEqual([1, ["bad"]], [stack.outputs["size"], list(stack.output_errors)])
        self.assertEqual(2, self.signal("up"))

    def test_members_are_counted_by_position_once_the_oldest_has_gone(self):
        document = scaling(desired_capacity=2)
        document["outputs"]["first"] = {"value": attr("g", "resource.0")}
        self.apply(document)
        self.signal("down", "up")
        self.assertEqual(["-1", "-2"], [path[-2:] for path in self.paths()])
        self.assertEqual(self.ids()[self.paths()[0]], self.stack().outputs["first"])

    def test_members_have_the_names_that_the_plan_showed_and_no_two_in_the_tree_share_one(self):
        document = template({name: {"type": "tier.yaml"} for name in "ab"})
        files = {"tier.yaml": scaling(min_size=2)}
        planned = summary(self.lab.plan(document, files=files))
        self.apply(document, files=files)
        built = [path for path in self.ids() if path.count(".") == 2]
        self.assertLessEqual(set(built), planned.keys())
        self.assertEqual(4, len({path.rpartition(".")[2] for path in built}))

    def test_a_member_keeps_any_name_that_it_has_and_new_ones_come_after_it(self):
        self.apply(template({"alone": thing()}))
        before = self.ids()["alone"]
        self.apply(scaling(), moves={"g.0": "alone"})
        self.signal("up")
        self.apply(scaling())
        self.assertEqual(["g.0", before], [self.paths()[0], self.members()["0"]])
        self.assertEqual(2, len(self.things))

    def test_sizes_that_do_not_go_together_are_refused(self):
        self.assertIn("above the maximum", self.refusal(scaling(min_size=6)))
        self.assertIn("not between", self.refusal(scaling(desired_capacity=6)))
        self.assertIn("in percent", self.refusal(scaling({"p": policy(1, min_adjustment_step=1)})))

    def test_an_update_keeps_the_size_that_signals_gave_unless_it_asks_for_another(self):
        self.apply(scaling(desired_capacity=2))
        self.assertEqual(4, self.signal("up", "up"))
        self.assertEqual({}, summary(self.lab.plan(scaling(desired_capacity=2))))
        for changes, size in (
            ({"desired_capacity": 2, "member": {"label": "new"}}, 4),
            ({"desired_capacity": 2, "max_size": 3}, 3),
            ({"desired_capacity": 2}, 3),
            ({"desired_capacity": 1}, 1),
            ({"desired_capacity": 2}, 2),
            ({}, 2),
            ({"min_size": 4}, 4),
        ):
            self.assertEqual(size, self.apply(scaling(**changes)).outputs["size"], changes)
            self.assertEqual(size, len(self.things))

    def test_a_rollback_returns_to_the_members_that_signals_gave(self):
        self.apply(scaling(desired_capacity=2))
        self.signal("up", "up")
        before = self.members()
        for desired, most in ((1, 5), (5, 5), (2, 2), (2, 5)):
            late = {"late": thing(["g"], fail=True)}
            doomed = scaling(late, desired_capacity=desired, max_size=most)
            stack = self.lab.apply(doomed, rollback=True)
            self.assertEqual(["ROLLBACK_COMPLETE", before], [stack.record.state, self.members()])

    def test_a_new_definition_rolls_in_batches(self):
        rolling = {"max_batch_size": 2, "pause_time": 30}
        self.apply(scaling(min_size=4, rolling_updates=rolling))
        self.did()
        start = self.now
        self.apply(scaling(min_size=4, rolling_updates=rolling, member={"label": "new"}))
        self.assertEqual([0, 0, 30, 30], [round(step.time - start) for step in self.steps])

    def test_sweep_a_rolling_update_that_is_killed_keeps_its_members_and_not_its_spare(self):
        def rolling(label):
            policy = {"min_in_service": 2}
            return scaling(
                min_size=2, rolling_updates=policy, member={"label": label, "seconds": 1}
            )

        self.apply(rolling("first"))
        before = self.members()
        for step in itertools.count():
            apply = functools.partial(self.apply, rolling(step))
            if not self.lab.crash(step, apply):
                break
            apply()
            self.assertEqual(before, self.members())
        self.assertGreater(step, 3)


class SignalTest(ScalingCase):
    def test_adjustments_are_rounded_and_clamped(self):
        percent = functools.partial(policy, kind="percent_change_in_capacity")
        steps = [
            (percent(1), 1),
            (policy(100), 20),
            (percent(-19), 17),
            (percent(-0.1), 16),
            (percent(10, min_adjustment_step=3), 19),
            (percent(-50, min_adjustment_step=3), 10),
            (percent(0), 10),
            (policy(4, "exact_capacity"), 4),
            (policy(-100), 0),
        ]
        policies = {f"p{index}": one for index, (one, _) in enumerate(steps)}
        self.apply(scaling(policies, min_size=0, max_size=20))
        self.assertEqual([size for _, size in steps], [self.signal(name) for name in policies])

    def test_signals_during_a_resize_are_dropped(self):
        self.apply(scaling(member={"seconds": 10}))
        up = functools.partial(self.lab.signal, "up")
        results = self.meanwhile(up, (0, up), (5, lambda: self.lab.signal("down")))
        self.assertIsNone(results[0])
        for refusal in results[1:]:
            self.assertIn("being resized", str(refusal))
        self.assertEqual(2, len(self.things))

    def test_signals_during_a_cooldown_are_dropped_and_a_policys_own_comes_first(self):
        self.apply(scaling({"quick": policy(1, cooldown=5)}, {"seconds": 20}, cooldown=60))
        for name, cooldown in (("up", 60), ("quick", 60), ("up", 5)):
            self.wait(cooldown - 2)
            self.lab.restart()
            self.assertIn("cooling down", self.dropped("down"))
            self.wait(2)
            self.signal(name)
        self.assertEqual(4, len(self.things))

    def test_a_signal_that_changes_nothing_starts_no_cooldown(self):
        self.apply(scaling({"down": policy(-1, cooldown=60)}))
        self.assertEqual(2, self.signal("down", "up"))

    def test_only_an_alarm_that_is_raised_counts(self):
        self.apply(scaling())
        self.assertIn("not 'alarm'", self.dropped("up", {"current": "ok"}))
        self.lab.signal("up", {"current": "ALARM"})
        self.assertEqual(2, len(self.things))

    def test_scaling_in_removes_failed_members_first_and_then_the_oldest(self):
        self.apply(scaling(desired_capacity=4))
        self.wait(1)
        paths = self.paths()
        self.lab.engine.mark_unhealthy("test", paths[0], "replace it, so that it is the newest")
        self.apply(scaling(desired_capacity=4))
        self.lab.engine.mark_unhealthy("test", paths[3], "broken")
        self.did()
        self.signal("down", "down", "down")
        self.assertEqual([f"delete {paths[n]}" for n in (3, 1, 2)], self.did())

    def test_new_members_start_at_once_and_the_stacks_status_stays(self):
        self.apply(scaling({"many": policy(4)}, {"seconds": 10}))
        self.did()
        start = self.now
        self.assertEqual(5, self.signal("many"))
        self.assertEqual([0] * 4, [round(step.time - start) for step in self.steps])
        self.assertEqual("CREATE_COMPLETE", self.stack().record.state)

    def test_a_member_that_fails_stops_no_sibling_and_is_replaced_by_the_next_signal(self):
        self.apply(scaling({"many": policy(3)}, {"seconds": 10}, max_size=4))
        third = self.paths()[0].replace("-0", "-2")
        self.broken.add(f"create {third}")
        self.assertIn(third, str(self.assertRaises(HeatliteError, self.lab.signal, "many")))
        self.assertEqual(3, self.signal())
        self.assertEqual("CREATE_COMPLETE", self.stack().record.state)
        self.broken.clear()
        self.did()
        self.assertEqual(4, self.signal("up"))
        self.assertEqual([f"create {third}", f"delete {third}"], self.did())

    def test_a_new_member_takes_nothing_from_a_member_or_a_resource_that_stays(self):
        port = resource(
            "OS::Neutron::Port", network="private", fixed_ips=[{"ip_address": "10.0.0.99"}]
        )
        for others, size in (({}, 1), ({"outsider": port}, 0)):
            self.apply(scaling(others, resource=port, min_size=size))
            before = self.lab.simulator.inventory()["ports"]
            self.assertIn("10.0.0.99", str(self.assertRaises(HeatliteError, self.signal, "up")))
            self.assertEqual(before, self.lab.simulator.inventory()["ports"])
            self.lab.delete()

    def test_a_group_in_a_nested_stack_refreshes_the_roots_outputs(self):
        document = template({"tier": {"type": "tier.yaml"}}, size=attr("tier", "size"))
        self.apply(document, files={"tier.yaml": scaling()})
        self.assertEqual(2, self.signal("tier.up"))

    def test_with_no_service_a_policy_builds_with_a_null_url_and_a_warning(self):
        self.lab = self.new_lab(served=False)
        document = scaling()
        document["outputs"]["url"] = {"value": attr("up", "alarm_url")}
        self.assertIn("heatlite signal", self.lab.plan(document).warnings[0])
        self.assertEqual({"size": 1, "url": None}, self.apply(document).outputs)
        self.assertEqual(2, self.signal("up"))

    def test_a_policy_without_a_group_says_so(self):
        document = scaling({"g": resource("None")})
        self.assertIn("'g' is not an auto scaling group", self.lab.plan(document).warnings[0])
        self.apply(document)
        self.assertIn("not an auto scaling group", self.dropped("up"))


class RestarterTest(ScalingCase):
    document = template(
        {
            "network": thing(),
            "server": thing(["network"], seconds=1),
            "address": thing(model=ref("server"), seconds=1),
            "restarter": resource("HARestarter", InstanceId=ref("server")),
        },
        server=ref("server"),
    )

    def test_a_signal_replaces_the_resource_and_all_that_depends_on_it(self):
        self.apply(self.document)
        self.did()
        self.lab.signal("restarter")
        steps = ["create server", "create address", "delete address", "delete server"]
        self.assertEqual(steps, self.did())
        self.assertEqual(self.ids()["server"], self.stack().outputs["server"])
        self.assertEqual({}, summary(self.lab.plan(self.document)))

    def test_a_restarted_resource_takes_over_what_it_held(self):
        addresses = [{"ip_address": "10.0.0.99"}]
        port = resource("OS::Neutron::Port", network="private", fixed_ips=addresses)
        restarter = resource("HARestarter", InstanceId=ref("port"))
        self.apply(template({"port": port, "restarter": restarter}))
        old = self.ids()["port"]
        self.lab.signal("restarter")
        [new] = self.lab.simulator.inventory()["ports"].values()
        self.assertNotEqual(old, new["id"])
        self.assertEqual("10.0.0.99", new["fixed_ips"][0]["ip_address"])

    def test_a_signal_during_the_restart_is_dropped_and_another_resources_waits(self):
        others = {"other": thing(), "second": resource("HARestarter", InstanceId=ref("other"))}
        self.apply(template(self.document["resources"] | others))
        self.did()
        first, second = (functools.partial(self.lab.signal, n) for n in ("restarter", "second"))
        results = self.meanwhile(first, (0.1, first), (0.1, second))
        self.assertIn("is being restarted", str(results.pop(1)))
        self.assertEqual([None, None], results)
        self.assertEqual(["delete server", "create other", "delete other"], self.did()[3:])

    def test_a_group_that_uses_what_is_restarted_keeps_its_size_and_goes_on_scaling(self):
        restarter = resource("HARestarter", InstanceId=ref("db"))
        slow = {"db": thing(seconds=10), "restarter": restarter}
        self.apply(scaling(slow, {"seconds": 10, "label": ref("db")}))
        first, up = (functools.partial(self.lab.signal, name) for name in ("restarter", "up"))
        for delay, size in ((1, 2), (25, 3)):
            self.assertEqual([None, None], self.meanwhile(first, (delay, up)))
            self.assertEqual([size, size + 1], [self.signal(), len(self.things)])

    def test_a_member_is_not_removed_in_the_midst_of_its_restart(self):
        restarter = resource("HARestarter", InstanceId=ref("server"))
        files = {"m.yaml": template({"server": thing(seconds=10), "restarter": restarter})}
        self.apply(scaling(desired_capacity=3, resource={"type": "m.yaml"}), files=files)
        down, first, second = (
            functools.partial(self.lab.signal, name)
            for name in ("down", *(f"{path}.restarter" for path in self.paths()[:2]))
        )
        self.assertEqual([None, None], self.meanwhile(first, (1, down)))
        self.assertIsInstance(self.meanwhile(down, (1, second))[1], Refused)
        self.assertEqual([1, 1], [self.signal(), len(self.things)])

    def test_a_restart_that_failed_is_continued_by_the_next_signal(self):
        self.apply(self.document)
        self.broken.add("create server")
        self.assertRaises(HeatliteError, self.lab.signal, "restarter")
        self.broken.clear()
        self.lab.signal("restarter")
        self.assertEqual(3, len(self.things))
        self.assertEqual({}, summary(self.lab.plan(self.document)))

    def test_sweep_a_restart_that_is_killed_at_any_step_happens_once(self):
        nothing = resource("None")
        document = template(
            {
                "data": volume(),
                "restarter": resource("HARestarter", InstanceId=ref("data")),
                "g": resource("AutoScalingGroup", min_size=0, max_size=0, resource=nothing),
                "nudge": policy(0),
            },
            status=attr("data", "status"),
        )
        self.lab = self.enterContext(fast_lab())
        self.apply(document)
        for step in itertools.count():
            before, calls = self.ids()["data"], len(self.changing_calls())
            if not self.lab.crash(step, lambda: self.lab.signal("restarter")):
                break
            self.lab.signal("nudge")
            methods = [call.method for call in self.changing_calls()[calls:]]
            self.assertEqual(1, methods.count("POST"), step)
            self.assertNotEqual(before, self.ids()["data"])
            self.assertEqual({"volumes": [self.ids()["data"]]}, self.lab.leaks())
        self.assertGreater(step, 5)
