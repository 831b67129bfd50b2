"""No wait grows when the wall clock is set back."""

import functools
import itertools

from heatlite.errors import Refused
from heatlite.plugin import intents
from heatlite.resources.groups import scaling
from heatlite.resources.values import delay
from heatlite.scheduler import TaskRunner, sleep, wall_time
from tests.integration.resources.heat_base import HeatTypeTest, resource
from tests.unit.engine.base import ref, stack, thing, volume


class ClockSetBackTest(HeatTypeTest):
    def setUp(self):
        super().setUp()
        self.behind = 0
        # The simulated cloud shares the lab's clock, and must not be set back with this machine.
        for module in (intents, delay, scaling):
            self.patch(module, "wall_time", lambda: wall_time() - self.behind)

    def set_back_an_hour(self):
        self.behind += 3600

    def test_sweep_the_search_for_a_lost_create_ends_within_its_patience(self):
        apply = functools.partial(self.apply, stack(v=volume()))
        for follow_up in (
            apply,
            lambda: any(self.lab.engine.views.each_stack()) and self.lab.delete(),
        ):
            for step in itertools.count(1):
                if not self.lab.crash(step, apply):
                    break
                self.set_back_an_hour()
                began = self.now
                follow_up()
                self.assertLess(self.now - began, self.lab.cloud.settings.marker_patience + 30)
                if any(self.lab.engine.views.each_stack()):
                    self.lab.delete()
            self.lab.delete()
            self.assertEqual({}, self.lab.leaks())

    def test_a_delay_that_is_resumed_takes_no_longer_than_a_new_one(self):
        document = stack(d=resource("Delay", min_wait=100), t=thing(["d"]), v=volume())
        self.assertTrue(self.lab.crash(8, lambda: self.lab.apply(document)))
        self.set_back_an_hour()
        began = self.now
        self.apply(document)
        self.assertEqual([100], [round(step.time - began) for step in self.steps])

    def test_a_cooldown_lasts_no_longer_than_its_length(self):
        group = resource("AutoScalingGroup", resource=resource("None"), min_size=1, max_size=5)
        policy = resource(
            "ScalingPolicy",
            auto_scaling_group_id=ref("g"),
            adjustment_type="change_in_capacity",
            scaling_adjustment=1,
            cooldown=60,
        )
        self.apply(stack(g=group, up=policy))
        self.lab.signal("up")
        self.set_back_an_hour()
        self.assertRaisesRegex(Refused, "another 60 s", self.lab.signal, "up")
        TaskRunner(sleep, 61)()
        self.lab.signal("up")
        self.assertEqual(3, len(self.members()))
