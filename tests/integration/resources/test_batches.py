import functools
import itertools

from tests.integration.resources.heat_base import HeatTypeTest, attr, resource, template
from tests.unit.engine.base import summary


def group(count, policy, remove=(), **member):
    definition = resource("Test::Thing", **{"seconds": 10, **member})
    removal = [{"resource_list": list(remove)}]
    g = resource("ResourceGroup", count=count, resource_def=definition, removal_policies=removal)
    return template({"g": g | {"update_policy": policy}}, a=attr("g", "label"))


def rolling(size=1, in_service=0, pause=0):
    policy = {"max_batch_size": size, "min_in_service": in_service, "pause_time": pause}
    return {"rolling_update": policy}


class BatchTest(HeatTypeTest):
    def timeline(self, document, **inputs):
        """What began at each second of an apply, such as {0: "create 1, create 2"}."""
        self.did()
        began = self.now
        self.apply(document, **inputs)
        self.assertEqual({}, summary(self.lab.plan(document, files=inputs.get("files"))))
        moments = itertools.groupby(self.steps, lambda step: round(step.time - began))
        return {
            at: ", ".join(sorted(step.what.replace("g.", "") for step in steps))
            for at, steps in moments
        }

    def test_creating_in_batches_but_growing_at_once(self):
        policy = {"batch_create": {"max_batch_size": 2, "pause_time": 5}}
        self.assertEqual({0: "create 0, create 1", 15: "create 2"}, self.timeline(group(3, policy)))
        self.assertEqual(25, round(self.now))
        self.assertEqual([0], list(self.timeline(group(8, policy | rolling()))))

    def test_without_a_policy_all_change_at_once(self):
        self.apply(group(2, {}))
        self.assertEqual({0: "update 0, update 1"}, self.timeline(group(2, {}, label="b")))

    def test_each_batch_is_cleaned_up_before_the_pause(self):
        self.apply(group(3, {}))
        self.assertEqual(
            {0: "create 0, create 1", 10: "delete 0, delete 1", 25: "create 2", 35: "delete 2"},
            self.timeline(group(3, rolling(2, pause=5), model=2)),
        )

    def test_a_spare_keeps_the_minimum_in_service(self):
        self.apply(group(2, {}))
        self.assertEqual(
            {0: "create 2", 10: "update 0", 20: "update 1", 30: "delete 2"},
            self.timeline(group(2, rolling(in_service=9), label="b")),
        )

    def test_members_that_are_to_go_are_not_updated_but_serve_as_spares(self):
        self.apply(group(4, {}))
        self.assertEqual(
            {0: "update 1", 10: "delete 3", 20: "update 2", 30: "delete 0"},
            self.timeline(group(2, rolling(in_service=2), remove=[0], label="b")),
        )

    def test_failed_members_go_first_and_new_ones_next(self):
        self.apply(group(2, {}))
        self.lab.engine.mark_unhealthy("test", "g.1", "it is broken")
        self.assertEqual(
            {0: "create 1", 10: "delete 1", 20: "create 2", 30: "update 0"},
            self.timeline(group(3, rolling(), label="b")),
        )

    def test_a_changed_file_rolls_too(self):
        def files(label):
            inner = resource("Test::Thing", label=label, seconds=10)
            return {"m.yaml": template({"t": inner}, label=attr("t", "label"))}

        document = group(2, rolling())
        document["resources"]["g"]["properties"]["resource_def"] = {"type": "m.yaml"}
        self.apply(document, files=files("a"))
        self.assertEqual(
            {0: "update 0.t", 10: "update 1.t"}, self.timeline(document, files=files("b"))
        )
        self.assertEqual(["b", "b"], self.lab.engine.views.stack("test").outputs["a"])

    def test_pauses_longer_than_the_timeout_are_refused(self):
        self.apply(group(3, {}))
        self.did()
        reason = self.failure(group(3, rolling(pause=61), label="b"), timeout_minutes=2)
        self.assertIn("pauses take 122 s", reason)
        self.assertEqual([], self.did())

    def test_a_failed_batch_stops_the_rest_and_a_rollback_undoes_the_others(self):
        self.apply(group(3, rolling(), model=1))
        before = self.members()
        self.did()
        self.meanwhile(
            lambda: self.failure(group(3, rolling(), model=2, label="b"), rollback=True),
            (25, lambda: self.broken.add("create g.1")),
        )
        self.assertEqual("ROLLBACK_COMPLETE", self.lab.engine.views.stack("test").record.state)
        self.assertEqual(["plain"] * 3, list(self.things.values()))
        self.assertEqual(["0"], [n for n, one in self.members().items() if one != before[n]])

    def test_sweep_a_crash_anywhere_neither_widens_a_batch_nor_cuts_a_pause_short(self):
        target = group(3, rolling(in_service=3, pause=100), label="b")
        for step in itertools.count():
            self.apply(group(3, {}))
            self.did()
            crashed = self.lab.crash(step, functools.partial(self.lab.apply, target))
            self.apply(target)
            starts = {s.what: s.time for s in self.steps if s.what.startswith("update")}
            gaps = [later - one for one, later in itertools.pairwise(sorted(starts.values()))]
            self.assertEqual([True, True], [gap >= 109.9 for gap in gaps], (step, self.steps))
            self.assertEqual(["b"] * 3, [self.things[one] for one in self.members().values()])
            if not crashed:
                break
        self.assertGreater(step, 3)
