import re

from tests.integration.cli.base import CommandTest, fake, volume

TEXT = {"type": "string", "default": "unset"}


def echo(*names):
    return {name: {"value": {"get_param": name}} for name in names}


class ApplyTest(CommandTest):
    def test_prints_events_then_the_stack_and_what_it_cost(self):
        self.template({"a": fake(wait_secs=2)}, outputs={"o": {"value": [1, "x"]}})
        result = self.heatlite("apply s -t t.yaml -f json")
        expected = {
            "stack_name": "s",
            "stack_status": "CREATE_COMPLETE",
            "outputs": {"o": [1, "x"]},
        }
        self.assertEqual(expected, {key: result.json[key] for key in expected})
        self.assertEqual(
            [("s", "IN_PROGRESS"), ("a", "IN_PROGRESS"), ("a", "COMPLETE"), ("s", "COMPLETE")],
            re.findall(r"Z \[(\w+)\] CREATE_(\w+)", result.stderr),
        )
        self.assertIn("CREATE_COMPLETE in 2.0 s, with 0 cloud calls.", result.stderr)
        self.assertEqual(result.json, self.heatlite("show s -f json").json)

    def test_a_failure_explains_itself(self):
        self.template({"inner": fake(fail=True)}, "c.yaml")
        self.template({"outer": {"type": "c.yaml"}})
        said = self.heatlite("apply s -t t.yaml --state-dir 'my state'", status=1).stderr
        explanation = said[said.index("heatlite: ") :]
        self.assertIn("outer.inner: Test Resource failed", explanation)
        self.assertRegex(explanation, r"Defined at: +c.yaml:3")
        self.assertIn("heatlite delete s --state-dir 'my state'", explanation)

    def test_a_suggested_command_names_the_same_store(self):
        self.template({"a": fake(fail=True)})
        flags = "--database-url '' --key-file own.key"
        said = self.heatlite(f"apply s -t t.yaml {flags}", status=1).stderr
        self.assertRegex(said, f"heatlite delete s .*{flags}")

    def test_a_rollback_is_a_failure(self):
        self.template({"a": fake(fail=True)})
        stack = self.heatlite("apply s -t t.yaml --rollback -f json", status=1).json
        self.assertEqual("ROLLBACK_COMPLETE", stack["stack_status"])

    def test_the_timeout_is_in_minutes(self):
        self.template({"a": fake(wait_secs=-1)})
        said = self.heatlite("apply s -t t.yaml --timeout 0.5", status=1).stderr
        self.assertIn("timed out", said)
        self.assertAlmostEqual(30, self.clock.elapsed, delta=1)

    def test_a_flag_beats_a_file_and_keeps_its_text(self):
        self.template({}, parameters=dict.fromkeys("abc", TEXT), outputs=echo(*"abc"))
        self.write("env.yaml", {"parameters": dict.fromkeys("abc", "env")})
        self.write("value", "two\nlines")
        line = "apply s -t t.yaml -P 'a=x=1;c=2' -e env.yaml --parameter-file b=value -f json"
        expected = {"a": "x=1;c=2", "b": "two\nlines", "c": "env"}
        self.assertEqual(expected, self.heatlite(line).json["outputs"])

    def test_a_cloud_resource_needs_a_cloud(self):
        self.template({"v": volume()})
        self.assertIn("--simulate", self.heatlite("apply s -t t.yaml", status=2).stderr)
        self.assertEqual([], self.heatlite("list -f json").json)

    def test_the_simulator_says_what_it_invents_and_remembers_it(self):
        self.template({"v": volume(image="my-image")})
        self.assertIn(
            "invented the image 'my-image'", self.heatlite("apply s -t t.yaml --simulate").stderr
        )
        self.assertNotIn("invented", self.heatlite("apply other -t t.yaml --simulate").stderr)

    def test_delete_names_what_it_retained(self):
        self.template({"v": volume() | {"deletion_policy": "Retain"}})
        self.heatlite("apply s -t t.yaml --simulate")
        kept = self.physical_id("v")
        said = self.heatlite("delete s --yes --simulate").stderr
        self.assertIn(f"Left in the cloud: v {kept}", said)


class ConsentTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.template({"a": fake(update_replace_value="1")})
        self.heatlite("apply s -t t.yaml")
        self.original = self.physical_id("a")
        self.template({"a": fake(update_replace_value="2")})

    def test_refused_without_a_terminal_whatever_is_piped_in(self):
        for line in ("apply s -t t.yaml", "delete s"):
            said = self.heatlite(line, status=2, typed="yes\n").stderr
            self.assertIn("a (OS::Heat::TestResource)", said)
            self.assertIn("--yes", said)
        self.assertEqual(self.original, self.physical_id("a"))

    def test_anything_but_yes_declines(self):
        for typed in ("n\n", "\n", "", "yesterday\n"):
            self.heatlite("apply s -t t.yaml", status=2, terminal=True, typed=typed)
        self.assertEqual(self.original, self.physical_id("a"))

    def test_the_plan_comes_before_the_question(self):
        said = self.heatlite("apply s -t t.yaml", terminal=True, typed="y\n").stderr
        self.assertLess(said.index('update_replace_value: "1" -> "2"'), said.index("[y/N]"))
        self.assertNotEqual(self.original, self.physical_id("a"))

    def test_yes_answers(self):
        self.heatlite("apply s -t t.yaml --yes")
        self.assertNotEqual(self.original, self.physical_id("a"))
        self.heatlite("delete s -y")
        self.assertEqual([], self.heatlite("list -f json").json)


class PlanTest(CommandTest):
    def test_lists_changes_and_makes_none(self):
        self.template({"old": volume()})
        self.heatlite("apply s -t t.yaml --simulate")
        self.template({"new": volume()})
        changes = self.heatlite("plan s -t t.yaml --simulate -f json").json["changes"]
        self.assertEqual(
            [("new", "create", "none", []), ("old", "delete", "erases", [])],
            [(c["path"], c["action"], c["impact"], c["reasons"]) for c in changes],
        )
        shown = self.heatlite("plan s -t t.yaml --simulate")
        self.assertIn("- delete old (OS::Cinder::Volume): ERASES DATA", shown.stdout)
        self.assertIn("--moves", shown.stderr)
        self.assertEqual(["old"], list(self.resources()))

    def test_a_move_keeps_the_object_and_needs_no_consent(self):
        self.template({"old": volume()})
        self.heatlite("apply s -t t.yaml --simulate")
        original = self.physical_id("old")
        self.template({"new": volume()})
        self.write("moves.yaml", {"new": "old"})
        self.heatlite("apply s -t t.yaml --moves moves.yaml --simulate")
        self.assertEqual(original, self.physical_id("new"))

    def test_the_status_can_tell_whether_anything_would_change(self):
        self.template({"a": fake()})
        self.heatlite("plan s -t t.yaml --exit-code", status=3)
        self.heatlite("apply s -t t.yaml")
        self.assertEqual([], self.heatlite("plan s -t t.yaml --exit-code -f json").json["changes"])

    def test_says_where_values_came_from(self):
        self.template({}, parameters=dict.fromkeys("ab", TEXT), outputs=echo(*"ab"))
        self.write("env.yaml", {"parameters": {"a": "env"}})
        line = "plan s -t t.yaml -e env.yaml --show-origins"
        origins = self.heatlite(f"{line} -f json").json["parameter_origins"]
        self.assertIn("env.yaml:2", origins["a"])
        self.assertIn("default", origins["b"])
        self.assertIn(origins["a"], self.heatlite(line).stdout)


class ExistingTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.template({}, parameters=dict.fromkeys("abc", TEXT), outputs=echo(*"abc"))
        self.write("env.yaml", {"parameters": {"b": "env"}})
        self.heatlite("apply s -t t.yaml -e env.yaml -P a=flag")
        for name in ("t.yaml", "env.yaml"):
            (self.folder / name).unlink()

    def outputs(self, flags):
        return self.heatlite(f"apply s --existing {flags} -f json").json["outputs"]

    def test_keeps_what_is_not_given(self):
        self.assertEqual({"a": "flag", "b": "env", "c": "new"}, self.outputs("-P c=new"))

    def test_a_new_environment_beats_stored_values(self):
        self.write("more.yaml", {"parameters": {"a": "more"}})
        self.assertEqual({"a": "more", "b": "env", "c": "unset"}, self.outputs("-e more.yaml"))

    def test_a_new_environment_brings_its_templates(self):
        self.template({"r": {"type": "My::Thing"}}, "new.yaml")
        self.write("map.yaml", {"resource_registry": {"My::Thing": "OS::Heat::None"}})
        self.outputs("-t new.yaml -e map.yaml")
        self.template({"inner": fake()}, "thing.yaml")
        self.write("map.yaml", {"resource_registry": {"My::Thing": "thing.yaml"}})
        self.outputs("-e map.yaml --yes")
        self.assertIn("r.inner", self.resources())

    def test_clearing_forgets_a_value_wherever_it_was_given(self):
        cleared = self.outputs("--clear-parameter a --clear-parameter b")
        self.assertEqual(dict.fromkeys("abc", "unset"), cleared)
        self.assertEqual(cleared, self.outputs(""))

    def test_a_new_template_drops_the_values_that_it_has_no_use_for(self):
        self.template({}, "new.yaml", parameters={"c": TEXT}, outputs=echo("c"))
        self.assertEqual({"c": "unset"}, self.outputs("-t new.yaml"))

    def test_misuse_is_refused(self):
        for line, cause in {
            "apply s --existing --clear-parameter aa": "no parameter 'aa'",
            "apply s -t t.yaml --clear-parameter a": "needs --existing",
            "apply s": "-t FILE",
            "apply other --existing": "no stack 'other'",
        }.items():
            self.assertIn(cause, self.heatlite(line, status=2).stderr)
