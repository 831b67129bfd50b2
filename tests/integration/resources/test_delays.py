from heatlite.scheduler import TaskRunner, sleep
from tests.integration.resources.heat_base import HeatTypeTest, resource
from tests.unit.engine.base import stack, thing, volume


class DelayTest(HeatTypeTest):
    def seconds(self, operation):
        began = self.now
        operation()
        return round(self.now - began)

    def test_only_the_listed_actions_wait_and_each_time_anew(self):
        delayed = stack(d=resource("Delay", min_wait=20, actions=["SUSPEND", "DELETE"]))
        self.assertEqual(0, self.seconds(lambda: self.apply(delayed)))
        for action, seconds in [("suspend", 20), ("resume", 0)] * 2:
            taken = self.seconds(lambda a=action: self.lab.engine.perform("test", a))
            self.assertEqual(seconds, taken)
        self.assertEqual(20, self.seconds(self.lab.delete))

    def test_jitter_spreads_the_ends_up_to_its_multiple(self):
        delay = resource("Delay", min_wait=5, max_jitter=1, jitter_multiplier=10)
        delays = {f"d{n}": delay for n in range(20)}
        self.apply(stack(**delays, **{f"t{name}": thing([name]) for name in delays}))
        times = sorted(step.time for step in self.steps)
        self.assertTrue(5 <= times[0] < times[-1] - 1 <= 14, times)

    def test_it_goes_on_after_a_crash_with_the_time_that_is_left(self):
        # The volume's polls are steps at which to crash.
        document = stack(d=resource("Delay", min_wait=100), t=thing(["d"]), v=volume())
        self.assertTrue(self.lab.crash(8, lambda: self.lab.apply(document)))
        TaskRunner(sleep, 60)()
        self.apply(document)
        self.assertEqual([100], [round(step.time) for step in self.steps])

    def test_a_delay_beyond_the_timeout_fails_at_once(self):
        reason = self.failure(stack(d=resource("Delay", min_wait=90)), timeout_minutes=1)
        self.assertIn("takes 90 s, but the stack times out in 60 s", reason)
        self.assertEqual(0, round(self.now))
