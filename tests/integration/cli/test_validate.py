from tests.integration.cli.base import CommandTest, fake

FAULTY = """\
heat_template_version: 2021-04-16
resources:
  a:
    type: OS::Heat::Valu
  b:
    type: OS::Heat::TestResource
    properties:
      wait_secs: soon
"""


class ValidateTest(CommandTest):
    def test_needs_no_cloud_no_values_and_no_state(self):
        resources = {
            "v": {"type": "OS::Cinder::Volume", "properties": {"size": {"get_param": "n"}}}
        }
        self.template(resources, parameters={"n": {"type": "number"}})
        self.assertEqual("t.yaml is valid\n", self.heatlite("validate -t t.yaml").stdout)
        self.assertFalse((self.folder / ".local").exists())

    def test_reports_every_fault_with_its_line(self):
        self.write("t.yaml", FAULTY)
        lines = self.heatlite("validate -t t.yaml", status=2).stderr.splitlines()
        self.assertEqual(["t.yaml:4", "t.yaml:8"], [line.split(": ")[0] for line in lines])
        self.assertIn("did you mean 'OS::Heat::Value'", lines[0])

    def test_json_holds_the_same_faults(self):
        self.write("t.yaml", FAULTY)
        found = self.heatlite("validate -t t.yaml -f json", status=2).json
        self.assertIs(False, found["valid"])
        self.assertEqual(
            [("t.yaml", 4, "error"), ("t.yaml", 8, "error")],
            [(one["file"], one["line"], one["severity"]) for one in found["faults"]],
        )

    def test_a_missing_file_is_a_fault_in_json_too(self):
        (fault,) = self.heatlite("validate -t no.yaml -f json", status=2).json["faults"]
        self.assertEqual("no.yaml", fault["file"])

    def test_warnings_fail_only_when_strict(self):
        self.template({}, parameters={"unused": {"type": "string"}})
        self.assertIn("warning", self.heatlite("validate -t t.yaml").stderr)
        self.heatlite("validate -t t.yaml --strict", status=2)

    def test_checks_the_values_that_are_given(self):
        self.template(
            {"a": fake(wait_secs={"get_param": "n"})}, parameters={"n": {"type": "number"}}
        )
        self.write("env.yaml", {"parameters": {"n": "many"}})
        self.heatlite("validate -t t.yaml -P n=many", status=2)
        self.heatlite("validate -t t.yaml -e env.yaml", status=2)
        self.heatlite("validate -t t.yaml -e env.yaml -P n=1")

    def test_global_environments_apply(self):
        self.template({"a": {"type": "My::Thing"}})
        self.heatlite("validate -t t.yaml", status=2)
        self.write("environment.d/a.yaml", {"resource_registry": {"My::Thing": "OS::Heat::None"}})
        self.heatlite("validate -t t.yaml")

    def test_a_users_entry_beats_a_global_wildcard_and_can_wrap_a_global_entry(self):
        shared = {"My::*": "OS::Heat::*", "Site::Thing": "OS::Heat::Value"}
        own = {"My::Value": "OS::Heat::None", "Site::Thing": "wrapper.yaml"}
        self.write("environment.d/a.yaml", {"resource_registry": shared})
        self.write("env.yaml", {"resource_registry": own})
        wrapped = {"inner": {"type": "Site::Thing", "properties": {"value": 1}}}
        self.write("wrapper.yaml", {"heat_template_version": "wallaby", "resources": wrapped})
        self.template({"a": {"type": "My::Value"}, "b": {"type": "Site::Thing"}})
        self.assertIn("'value' is required", self.heatlite("validate -t t.yaml", status=2).stderr)
        self.heatlite("apply test -t t.yaml -e env.yaml")
        # The rank is stored with the stack.
        self.heatlite("restart test a --yes")


class ExcerptTest(CommandTest):
    def faults(self, flags=""):
        return self.heatlite(f"validate -t t.yaml {flags}", status=2, terminal=True).stderr

    def test_a_terminal_shows_the_line(self):
        self.write("t.yaml", FAULTY)
        self.assertIn("8 |       wait_secs: soon\n", self.faults())

    def test_a_hidden_default_is_not_shown(self):
        self.template(
            {}, parameters={"p": {"type": "number", "hidden": True, "default": "hunter2"}}
        )
        self.assertNotIn("hunter2", self.faults())

    def test_a_value_for_a_childs_hidden_parameter_is_not_shown(self):
        self.template({}, "c.yaml", parameters={"p": {"type": "string", "hidden": True}})
        resources = "resources:\n  c: {type: c.yaml, properties: {p: hunter2, wrong: 1}}\n"
        self.write("t.yaml", f"heat_template_version: 2021-04-16\n{resources}")
        self.assertNotIn("hunter2", self.faults())

    def test_no_line_of_an_environment_is_shown(self):
        self.template({})
        self.write("env.yaml", "parameters: {p: hunter2}\n")
        self.assertNotIn("hunter2", self.faults("-e env.yaml"))

    def test_no_line_is_shown_of_a_broken_file_that_hides_something(self):
        parameters = "parameters:\n  p:\n    hidden: true\n    default: a: hunter2\n"
        self.write("t.yaml", f"heat_template_version: 2021-04-16\n{parameters}")
        self.assertNotIn("hunter2", self.faults())
