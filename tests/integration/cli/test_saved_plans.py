import base64
import json

from heatlite.cli.config import Config
from heatlite.cli.parser import parse
from heatlite.cli.runtime.simulation import open_simulator
from tests.integration.cli.base import CommandTest, fake, volume
from tests.unit.engine.base import server

APPLY = "apply s --plan p.json --simulate"


class SavedPlanTest(CommandTest):
    def save(self, resources, flags="", **sections):
        self.template(resources, **sections)
        self.heatlite(f"plan s -t t.yaml --out p.json --simulate {flags}")

    def build(self, resources):
        self.template(resources)
        self.heatlite("apply s -t t.yaml --simulate --yes")

    def simulator(self):
        return open_simulator(Config(parse(["list"])))

    def assertRefused(self, text, line=APPLY):
        before = self.heatlite("list -f json").json
        self.assertIn(text, self.heatlite(line, status=2).stderr)
        self.assertEqual(before, self.heatlite("list -f json").json)

    def test_it_does_what_was_planned_whatever_the_files_say_by_now_and_only_once(self):
        self.build({"old": volume(), "kept": volume()})
        kept = self.physical_id("kept")
        self.write("moves.yaml", {"moved": "kept"})
        self.save({"new": volume(), "moved": volume()}, "--moves moves.yaml")
        shown = json.loads((self.folder / "p.json").read_text())
        actions = {one["path"]: one["action"] for one in shown["changes"]}
        self.assertEqual({"old": "delete", "new": "create", "moved": "update"}, actions)
        self.template({})
        self.heatlite(APPLY)
        self.assertEqual({"new", "moved"}, set(self.resources()))
        self.assertEqual(kept, self.physical_id("moved"))
        self.assertRefused("has changed since")

    def test_it_holds_no_secret_in_clear(self):
        self.build({"a": fake(value="plain")})
        parameters = {"word": {"type": "string", "hidden": True}}
        outputs = {"word": {"value": {"get_attr": ["a", "output"]}}}
        resources = {"a": fake(value={"get_param": "word"})}
        self.save(resources, "-P word=hunter22", parameters=parameters, outputs=outputs)
        shown = json.loads((self.folder / "p.json").read_text())
        self.assertNotIn(b"hunter22", str(shown).encode() + base64.b64decode(shown["sealed"]))
        self.heatlite(APPLY)
        self.assertEqual("hunter22", self.heatlite("output s word -f json").json)

    def test_the_same_command_continues_one_that_failed(self):
        self.build({"a": fake(action_wait_secs={"delete": 120})})
        self.save({})
        self.heatlite(f"{APPLY} --timeout 1", status=1)
        self.heatlite(APPLY)
        self.assertEqual({}, self.resources())

    def test_a_stack_that_has_been_created_or_changed_since_is_refused(self):
        self.save({"a": fake()})
        self.build({"a": fake()})
        self.assertRefused("has changed since")
        self.save({})
        self.heatlite("mark-unhealthy s a --simulate")
        self.assertRefused("has changed since")

    def test_an_object_that_has_drifted_since_is_refused(self):
        self.build({"disk": volume(name="data")})
        self.save({"disk": volume(name="data", size=2)})
        with self.simulator() as simulator:
            simulator.set("volumes", self.physical_id("disk"), name="other")
        self.assertRefused("the cloud has changed since the plan was made (disk)")

    def test_a_name_that_has_come_to_mean_another_image_is_refused(self):
        with self.simulator() as simulator:
            image = simulator.add("image", "base")
        self.save({"box": server(image="base")})
        with self.simulator() as simulator:
            simulator.remove("images", image["id"])
            simulator.add("image", "base")
        self.assertRefused("(image base)")

    def test_another_stack_store_or_input_is_refused(self):
        self.save({"a": fake()})
        self.assertRefused("for stack 's', not 't'", "apply t --plan p.json")
        self.assertRefused("another store or key", f"{APPLY} --state-dir other")
        self.assertRefused("--parameter does not go with --plan", f"{APPLY} -P a=b")
        for flag in ("--wait-again", "--no-wait-again"):
            self.assertRefused(f"{flag} does not go with --plan", f"{APPLY} {flag}")

    def test_a_damaged_or_edited_file_is_refused(self):
        self.save({"a": fake()})
        text = (self.folder / "p.json").read_text()
        shown = json.loads(text)
        for content, cause in (
            (text[:-20], "damaged"),
            ("[]", "damaged"),
            (json.dumps(shown | {"sealed": shown["sealed"][:-8]}), "damaged"),
            (json.dumps(shown | {"changes": []}), "has been edited"),
            (json.dumps(shown | {"heatlite_plan": 3}), "newer heatlite"),
        ):
            self.write("p.json", content)
            self.assertRefused(cause)
        self.assertRefused("cannot read the plan", "apply s --plan missing.json")

    def test_a_plan_that_protection_forbids_is_shown_and_not_saved(self):
        self.build({"a": fake()})
        self.heatlite("protect s a")
        self.assertEqual({"a": True}, self.heatlite("show s -f json").json["protection"])
        self.template({})
        result = self.heatlite("plan s -t t.yaml --out p.json", status=2)
        self.assertIn("delete a", result.stdout)
        self.assertFalse((self.folder / "p.json").exists())
        self.heatlite("apply s -t t.yaml --yes", status=2)
        self.heatlite("unprotect s a")
        self.heatlite("apply s -t t.yaml --yes")
