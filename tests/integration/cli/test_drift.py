"""`plan` and `apply` show drift, and repair it only when told to."""

import contextlib

from heatlite.simulator import Simulator
from tests.integration.cli.base import CommandTest, volume

PLAN, APPLY = "plan s -t t.yaml --simulate", "apply s -t t.yaml --simulate"
SHOWN = 'name: expected "data", found "renamed"'


class DriftTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.template({"v": volume(name="data")})
        self.heatlite(APPLY)
        path = self.folder / ".local/state/heatlite/simulator.db"
        with contextlib.closing(Simulator(path, now=self.clock.time)) as simulator:
            simulator.set("volumes", self.physical_id("v"), name="renamed")

    def test_a_plan_shows_it_and_counts_it_as_a_change_only_for_a_repair(self):
        shown = self.heatlite(f"{PLAN} --exit-code").stdout
        self.assertIn(SHOWN, shown)
        self.assertIn("--repair undoes it", shown)
        self.assertNotIn("--repair", self.heatlite(f"{PLAN} --repair --exit-code", 3).stdout)

    def test_a_plan_does_not_claim_to_leave_what_it_changes(self):
        for resources, effect in (({"v": volume(name="new")}, "sets name"), ({}, "removes it")):
            self.template(resources)
            shown = self.heatlite(PLAN).stdout
            self.assertIn(f"was changed, and this plan {effect}", shown)
            self.assertNotIn("left as it is", shown)

    def test_nor_does_a_plan_or_an_apply_that_replaces_what_a_check_found_deleted(self):
        path = self.folder / ".local/state/heatlite/simulator.db"
        with contextlib.closing(Simulator(path, now=self.clock.time)) as simulator:
            simulator.remove("volumes", self.physical_id("v"))
        self.assertIn("left as it is", self.heatlite(PLAN).stdout)
        self.heatlite("check s --simulate", 1)
        for shown in (self.heatlite(PLAN).stdout, self.heatlite(f"{APPLY} --yes").stderr):
            self.assertIn("was deleted, and this plan replaces it", shown)
            self.assertNotIn("left as it is", shown)

    def test_its_json_is_that_of_the_drift_command(self):
        (drift,) = self.heatlite("drift s --simulate -f json").json
        self.assertEqual([drift], self.heatlite(f"{PLAN} -f json").json["drift"])

    def test_an_apply_shows_it_once_and_leaves_it(self):
        self.assertEqual(1, self.heatlite(APPLY).stderr.count(SHOWN))
        self.heatlite("drift s --simulate --exit-code", 3)
        self.heatlite(f"{APPLY} --repair")
        self.heatlite("drift s --simulate --exit-code")

    def test_long_sides_show_only_the_entries_that_differ(self):
        labels = {f"label-{number}": "value" for number in range(9)}
        self.template({"v": volume(name="data", metadata=labels)})
        self.heatlite(APPLY)
        path = self.folder / ".local/state/heatlite/simulator.db"
        with contextlib.closing(Simulator(path, now=self.clock.time)) as simulator:
            held = simulator.inventory()["volumes"][self.physical_id("v")]["metadata"]
            simulator.set("volumes", self.physical_id("v"), metadata=held | {"label-3": "other"})
        self.assertIn(
            'metadata: expected {(8 unchanged), "label-3": "value"}, '
            'found {(8 unchanged), "label-3": "other"}',
            self.heatlite("drift s --simulate").stdout,
        )
        (drift,) = self.heatlite("drift s --simulate -f json").json
        self.assertIn("label-8", drift["properties"]["metadata"]["actual"])

    def test_no_refresh_skips_the_reading(self):
        self.assertEqual([], self.heatlite(f"{PLAN} --no-refresh -f json").json["drift"])
        self.assertNotIn(SHOWN, self.heatlite(f"{APPLY} --no-refresh").stderr)
        self.heatlite(f"{APPLY} --no-refresh --repair", 2)
