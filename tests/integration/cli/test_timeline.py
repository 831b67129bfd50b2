import os

import mock

from heatlite.cli.display.timeline.spans import timelines
from heatlite.store.records import Event
from heatlite.testing import Lab
from tests.integration.cli.base import CommandTest, fake


def slow(seconds, *after, **properties):
    return fake(wait_secs=seconds, **properties) | {"depends_on": list(after)}


def group(count, member, **more):
    properties = {"count": count, "resource_def": member}
    return {"type": "OS::Heat::ResourceGroup", "properties": properties, **more}


class TimelineTest(CommandTest):
    def apply(self, resources, flags="", status=0):
        self.template(resources)
        self.heatlite(f"apply s -t t.yaml --yes {flags}", status=status)

    def timeline(self, flags=""):
        return self.heatlite(f"timeline s -f json {flags}").json

    def critical_path(self, flags=""):
        return self.timeline(flags)["critical_path"]

    def spans(self, flags=""):
        return {one["path"]: one["spans"] for one in self.timeline(flags)["resources"]}

    def test_the_critical_path_follows_dependencies_and_not_coincidences(self):
        self.apply(
            {
                "before": slow(10),
                "needed": slow(10),
                "behind": slow(10),
                "quick": slow(1),
                "last": slow(5, "quick", "needed"),
            }
        )
        self.assertEqual(["needed", "last"], self.critical_path())
        [needed], [last] = self.spans()["needed"], self.spans()["last"]
        self.assertEqual((0, needed["end"]), (needed["start"], last["start"]))
        self.assertAlmostEqual(15, last["end"], delta=2)

    def test_it_leads_through_nested_stacks(self):
        self.template({"a": slow(1), "b": slow(5), "c": slow(2, "a", "b")}, "inner.yaml")
        nested = {"type": "inner.yaml", "depends_on": "first"}
        self.apply({"first": slow(1), "nested": nested, "last": slow(1, "nested"), "x": slow(3)})
        self.assertEqual(["first", "nested.b", "nested.c", "nested", "last"], self.critical_path())

    def test_it_passes_over_resources_that_did_not_change(self):
        def chain(value):
            return {
                "a": slow(5, value=value),
                "same": slow(1, "a"),
                "c": slow(5, "same", value=value),
            }

        self.apply(chain("old"))
        self.apply(chain("new"))
        self.assertEqual({"a", "c"}, set(self.spans()))
        self.assertEqual(["a", "c"], self.critical_path())

    def test_a_clean_up_follows_the_whole_update_even_within_a_nested_stack(self):
        self.template({"kept": slow(1), "dropped": slow(4)}, "inner.yaml")
        self.apply({"nested": {"type": "inner.yaml"}})
        self.template({"kept": slow(1)}, "inner.yaml")
        self.apply({"nested": {"type": "inner.yaml"}, "added": slow(9)})
        self.assertEqual(["added", "nested.dropped"], self.critical_path())

    def test_the_batches_of_a_rolling_update_follow_each_other(self):
        policy = {"rolling_update": {"max_batch_size": 1}}
        for value in ("old", "new"):
            self.apply({"g": group(3, fake(wait_secs=2, value=value), update_policy=policy)})
        *members, last = self.critical_path()
        self.assertEqual((["g.0", "g.1", "g.2"], "g"), (sorted(members), last))

    def test_every_operation_of_a_deleted_stack_is_still_there(self):
        self.apply({"a": slow(2), "b": slow(2, "a"), "c": slow(1)})
        self.heatlite("delete s --yes")
        listed = self.timeline("--list")
        self.assertEqual(["CREATE_COMPLETE", "DELETE_COMPLETE"], [one["status"] for one in listed])
        self.assertEqual(["b", "a"], self.critical_path())
        self.assertEqual(["a", "b"], self.critical_path(f"--operation {listed[0]['operation']}"))

    def test_a_failure_and_its_rollback_are_two_operations(self):
        self.apply({"a": slow(2), "bad": slow(1, "a", fail=True)}, "--rollback", status=1)
        failed, rollback = self.timeline("--list")
        self.assertEqual("ROLLBACK_COMPLETE", rollback["status"])
        shown = self.heatlite(f"timeline s --operation {failed['operation']}").stdout
        self.assertIn(failed["status_reason"], shown)
        self.assertRegex(shown, r"\* bad +create failed")

    def test_pruned_events_are_owned_up_to(self):
        os.environ["OS_ENGINE__EVENTS_KEPT"] = "4"
        self.apply({name: slow(1) for name in "abcdef"})
        self.apply({})
        first, second = self.timeline("--list")
        self.assertEqual((True, False), (first["partial"], second["partial"]))
        result = self.heatlite(f"timeline s --operation {first['operation']}")
        self.assertIn("events_kept", result.stderr)

    def test_what_is_not_on_record_is_refused(self):
        self.apply({})
        self.assertIn("no operation 9", self.heatlite("timeline s --operation 9", status=2).stderr)
        self.assertIn("no stack 'other'", self.heatlite("timeline other", status=2).stderr)
        self.assertIn("no/t.html", self.heatlite("timeline s --html no/t.html", status=1).stderr)

    def test_a_large_stack_is_folded_around_its_critical_path(self):
        self.apply({"g": group(60, fake(wait_secs=1)), "last": slow(5, "g")})
        shown = self.heatlite("timeline s").stdout
        self.assertIn("(59 more)", shown)
        self.assertRegex(shown, r"The longest:\n +\S+s +create +last +OS::Heat::TestResource")
        self.assertLess(len(shown.splitlines()), 15)
        self.assertGreater(len(self.heatlite("timeline s --all").stdout.splitlines()), 60)

    def test_the_chart_fits_the_terminal_and_has_colour_only_where_wanted(self):
        self.apply({"a" * 70: slow(2), "\x1b[2J[red]": slow(1)})
        colour = r"\x1b\[(\d+;)*3\dm"
        self.assertRegex(self.heatlite("timeline s", terminal=True).stdout, colour)
        with mock.patch.dict(os.environ, NO_COLOR="1"):
            self.assertNotRegex(self.heatlite("timeline s", terminal=True).stdout, colour)
        for width in (30, 60, 100):
            os.environ["COLUMNS"] = str(width)
            chart = self.heatlite("timeline s").stdout.split("\n\n")[1]
            self.assertNotIn("\x1b", chart)
            self.assertEqual(width, max(map(len, chart.splitlines())))
        self.assertIn(r"\x1b[2J[red]", chart)


class UnfinishedTest(CommandTest):
    EVENTS = [
        Event(100, "id", "", "s", "T", None, "CREATE", "IN_PROGRESS", ""),
        Event(101, "id", "a", "a", "T", None, "CREATE", "IN_PROGRESS", "state changed", ""),
    ]

    def test_running_work_lasts_until_now(self):
        [timeline] = timelines(self.EVENTS, now=160)
        [span] = timeline.critical_path
        self.assertEqual(("CREATE_IN_PROGRESS", 59), (timeline.state, span.seconds))

    def test_work_that_nobody_owns_was_interrupted(self):
        [timeline] = timelines(self.EVENTS, now=None)
        self.assertEqual(("CREATE_FAILED", 1), (timeline.state, timeline.seconds))

    def test_a_pause_at_a_hook_is_a_step_of_its_own(self):
        hooks = {"resource_registry": {"resources": {"b": {"hooks": "pre-create"}}}}
        with Lab() as lab:
            template = {"resources": {"a": slow(1), "b": slow(1, "a")}}
            lab.apply(template, environment=hooks, timeout_minutes=1)
            [timeline] = timelines(lab.events(), now=None)
        steps = [(span.path, span.action) for span in timeline.critical_path]
        self.assertEqual([("a", "CREATE"), ("b", "HOOK")], steps)
        self.assertGreater(timeline.critical_path[-1].seconds, 50)
