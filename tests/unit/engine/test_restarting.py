"""A restart touches only what uses the resource, and never leaves a stack stuck."""

from tests.unit.engine.base import Asker, ref, server, stack, summary, thing, volume
from tests.unit.engine.parts import (
    CloudTest,
    attr,
    group,
    network,
    of,
    param,
    port,
    subnet,
    taking,
)

PASSWORD = of("OS::Heat::RandomString")
FILES = {"c.yaml": taking("secret", user=thing(model=param("secret"), seconds=5), v=volume())}
CHILD = of("c.yaml", secret=attr("password", "value"))


class RestartTest(CloudTest):
    def changed_by(self, path):
        before = self.ids()
        self.succeed(self.lab.engine.restart("test", path))
        return {one for one, now in self.ids().items() if before[one] != now} - {path}

    def test_only_what_uses_the_value_in_a_nested_stack_is_replaced(self):
        self.apply(stack(password=PASSWORD, c=CHILD), files=FILES)
        self.lab.engine.protect("test", "c.v")
        self.assertEqual({"c.user"}, self.changed_by("password"))

    def test_a_group_follows_its_update_policy(self):
        self.apply(stack(password=PASSWORD, g=group(CHILD, 3, max_batch_size=1)), files=FILES)
        self.did()
        self.assertEqual({f"g.{n}.user" for n in range(3)}, self.changed_by("password"))
        times = sorted(step.time for step in self.steps if step.what.startswith("create"))
        self.assertGreaterEqual(min(times[1] - times[0], times[2] - times[1]), 5)

    def test_a_dependant_in_its_own_stack_is_not_replaced_unasked(self):
        self.apply(template := stack(password=PASSWORD, v=volume() | {"depends_on": "password"}))
        self.refused(template, restart="password", observer=(user := Asker(agree=False)))
        self.assertEqual({"password": "replace", "v": "replace"}, summary(user.plans[0]))

    def test_in_a_nested_stack_what_can_take_the_value_in_place_is_not_replaced(self):
        files = {"c.yaml": taking("secret", v=volume(metadata={"k": param("secret")}))}
        self.apply(stack(password=PASSWORD, c=CHILD), files=files)
        self.assertEqual(set(), self.changed_by("password"))

    def test_a_value_that_leaves_a_nested_stack_reaches_its_user(self):
        source = stack(password=PASSWORD) | {"outputs": {"o": {"value": attr("password", "value")}}}
        template = stack(c=of("s.yaml"), user=thing(model=attr("c", "o")), v=volume())
        self.apply(template, files={"s.yaml": source})
        self.assertEqual({"user"}, self.changed_by("c.password"))

    def test_sweep_a_killed_restart_replaces_everything_once(self):
        def restart():
            return self.lab.engine.restart("test", "v")

        template = stack(v=volume(), user=volume(description=ref("v")))
        for step in self.crashes(lambda: self.apply(template), restart, stride=3):
            self.succeed(restart())
            self.assertEqual({"volumes": 2}, self.census(), step)


class SubnetInUseTest(CloudTest):
    def test_a_restart_is_refused_while_an_outsider_uses_it(self):
        self.apply(template := stack(net=network(), sub=subnet()))
        self.apply(stack(p=port(network=self.ids()["net"])), name="other")
        self.refused(template, restart="sub")
        self.assert_settled(template)

    def test_a_restart_is_refused_while_the_stack_uses_it(self):
        user = server(networks=[{"subnet": ref("sub")}])
        self.apply(template := stack(net=network(), sub=subnet(), s=user))
        self.refused(template, restart="sub")
        self.apply(template, observer=Asker(agree=False))

    def test_an_unused_one_is_restarted(self):
        self.apply(stack(net=network(), sub=subnet()))
        self.succeed(self.lab.engine.restart("test", "sub"))
        self.assertEqual([self.ids()["sub"]], list(self.held("subnets")))

    def test_a_mark_that_cannot_be_met_can_be_taken_off(self):
        user = port(network=ref("net"), fixed_ips=[{"subnet": ref("sub")}])
        self.apply(template := stack(net=network(), sub=subnet(), p=user))
        self.lab.engine.mark_unhealthy("test", "sub", "it smokes")
        self.refused(template)
        self.lab.engine.mark_unhealthy("test", "sub", None)
        self.assert_settled(template)

    def test_a_failed_restart_does_not_stick_to_the_stack(self):
        self.apply(template := stack(a=thing(), b=thing(model=ref("a"))))
        ids = self.ids()
        self.broken.add("create a")
        self.assertTrue(self.lab.engine.restart("test", "a").stack.failed)
        self.assertNotIn("replace", summary(self.lab.plan(template)).values())
        self.apply(template, observer=Asker(agree=False))
        self.assertEqual(ids, self.ids())
