"""What a stack reads from the cloud follows its own work, whatever else the project holds."""

import collections

import mock
import testtools

from heatlite.simulator import Timings
from heatlite.testing import Lab
from tests.unit.engine.base import server, volume
from tests.unit.engine.test_costs import group


class PollingTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab())
        self.counts = collections.Counter()
        self.lab.simulator.knobs.layers.append(self.count)

    def count(self, cloud, request, answer):
        self.counts[request.method] += 1
        reply = answer(cloud, request)
        for kind in ("servers", "volumes", "ports") if isinstance(reply.body, dict) else ():
            self.counts["records"] += len(reply.body.get(kind, ()))
        return reply

    def cost(self, operation, *arguments, **options):
        self.counts.clear()
        self.assertFalse(getattr(operation(*arguments, **options), "failed", False))
        return self.counts.copy()

    def life(self, count, member):
        lab = self.lab
        return {
            "create": self.cost(lab.apply, group(count, member), name="own"),
            "drift": self.cost(lab.engine.drift, "own"),
            "delete": self.cost(lab.delete, name="own"),
        }

    def test_other_stacks_add_no_records(self):
        for member in (server(), volume()):
            alone = self.life(3, member)
            self.assertGreater(alone["create"]["records"], 0, "records are not being counted")
            self.lab.apply(group(40, member), name=f"other{len(member['type'])}")
            for name, beside in self.life(3, member).items():
                self.assertLessEqual(beside["records"], alone[name]["records"], name)

    def test_no_server_is_read_by_itself(self):
        few, many = self.life(12, server()), self.life(60, server())
        for name, costs in many.items():
            self.assertLessEqual(costs["GET"], few[name]["GET"] + 1, name)

    def test_a_few_deletes_are_confirmed_by_list_too(self):
        for member in (server(), volume()):
            few, many = (self.life(count, member)["delete"] for count in (5, 60))
            self.assertLessEqual(few["GET"], many["GET"] + 1, member["type"])

    def test_a_delete_does_not_download_a_much_larger_project(self):
        for member in (server(), volume()):
            self.lab.apply(group(250, member), name=f"other{len(member['type'])}")
            self.assertLess(self.life(5, member)["delete"]["records"], 150, member["type"])

    def test_a_long_boot_of_many_is_followed_by_its_changes_alone(self):
        self.lab.simulator.timings = Timings(boot=120)
        began = self.lab.clock.elapsed
        # Whole lists, two or three seconds apart, would bring each server eighty times.
        self.assertLess(self.cost(self.lab.apply, group(100, server()))["records"], 50 * 100)
        self.assertLess(self.lab.clock.elapsed - began, 121.5)

    def test_a_clock_that_is_ahead_of_the_clouds_only_delays_many(self):
        self.lab.simulator.timings = Timings(boot=30)
        began, ahead = self.lab.clock.elapsed, lambda: self.lab.clock.time() + 3600
        with mock.patch("heatlite.cloud.compute.wall_time", ahead):
            self.cost(self.lab.apply, group(100, server()))
        self.assertLess(self.lab.clock.elapsed - began, 30 + 12)

    def test_drift_shares_lists_that_are_slow(self):
        self.lab.apply(group(160, server()))
        self.lab.simulator.timings = Timings(latency=3)
        self.assertLess(self.cost(self.lab.engine.drift, "test")["GET"], 15)

    def test_a_stack_that_grows_does_not_poll_its_old_servers(self):
        self.lab.apply(group(40, server()))
        self.lab.clock.advance(60)
        # The plan lists them once.
        self.assertLess(self.cost(self.lab.apply, group(43, server()))["records"], 2 * 40)

    def test_many_soft_deleted_servers_are_still_purged(self):
        self.lab.simulator.knobs.soft_delete = 3600
        self.lab.apply(group(12, server()))
        self.assertEqual(12, self.cost(self.lab.delete)["POST"])
        self.assertEqual([], list(self.lab.leaks()))
