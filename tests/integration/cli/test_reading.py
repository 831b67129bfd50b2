import itertools
import json

import mock

from heatlite.plugin.registry import Registry
from heatlite.scheduler import green
from tests.integration.cli.base import CommandTest, fake, volume

HOSTILE = "\x1b]0;title\x07\x9b2J[bold red]x[/]\u202e"


class ReadingTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.template({"inner": fake()}, "c.yaml")
        outputs = {
            "text": {"value": "héllo"},
            "map": {"value": {"a": [1, True]}},
            "url": {"value": {"list_join": [":", ["user", {"get_param": "p"}]]}},
            "broken": {"value": {"get_attr": ["outer", "nothing"]}},
        }
        parameters = {"p": {"type": "string", "hidden": True}}
        self.template({"outer": {"type": "c.yaml"}}, outputs=outputs, parameters=parameters)
        self.applied = self.heatlite("apply s -t t.yaml -P p=hunter2")

    def test_list(self):
        (stack,) = self.heatlite("list -f json").json
        self.assertEqual(("s", "CREATE_COMPLETE"), (stack["stack_name"], stack["stack_status"]))
        self.assertRegex(self.heatlite("list").stdout, r"NAME +STATUS.*\ns +CREATE_COMPLETE")

    def test_one_resource_has_its_properties_and_attributes_with_secrets_masked(self):
        joined = {"list_join": [":", [{"get_param": "p"}, {"get_attr": ["made", "value"]}]]}
        resources = {
            "made": {"type": "OS::Heat::RandomString", "properties": {"length": 20}},
            "both": {"type": "OS::Heat::Value", "properties": {"value": joined}},
        }
        self.template(resources, parameters={"p": {"type": "string", "hidden": True}})
        self.heatlite("apply other -t t.yaml -P p=hunter2")
        made = self.heatlite("resources other made -f json").json
        self.assertEqual(
            (20, "******"), (made["properties"]["length"], made["attributes"]["value"])
        )
        both = self.heatlite("resources other both -f json").json
        for part in ("properties", "attributes"):
            self.assertRegex(both[part]["value"], r"\A[*:]+\Z")
        self.assertRegex(self.heatlite("resources s outer.inner").stdout, r"Attributes:\n +output")
        self.assertIn("did you mean 'made'", self.heatlite("resources other mad", status=2).stderr)

    def test_events_since_a_time_or_an_age(self):
        self.clock.advance(3600)
        self.heatlite("check s")
        every = self.heatlite("events s -f json").json
        later = [one for one in every if "CHECK" in one["resource_status"]]
        for since in ("10m", later[0]["event_time"], later[0]["event_time"].rstrip("Z")):
            self.assertEqual(later, self.heatlite(f"events s --since {since} -f json").json)
        self.assertEqual(every, self.heatlite("events s --since 2h -f json").json)

    def test_following_gives_each_event_once_until_the_stack_is_deleted(self):
        def meanwhile():
            for line in ("check s", "delete s --yes"):
                green.pause(5)
                self.heatlite(line)

        green.spawn(meanwhile)
        lines = self.heatlite("events s --follow -f json").stdout.splitlines()
        own = [one["resource_status"] for one in map(json.loads, lines) if not one["path"]]
        expected = itertools.product(("CREATE", "CHECK", "DELETE"), ("IN_PROGRESS", "COMPLETE"))
        self.assertEqual(list(map("_".join, expected)), own)

    def test_a_stack_says_that_it_is_partly_applied_until_all_of_it_is(self):
        self.template({"a": fake(), "b": fake()})
        self.heatlite("plan part -t t.yaml --target a --out saved.json")
        self.assertRegex(self.heatlite("apply part --plan saved.json").stdout, "Partly applied: +a")
        rest = self.heatlite("plan part --existing -f json").json["changes"]
        self.assertEqual(["b"], [one["path"] for one in rest])
        self.assertEqual([], self.heatlite("apply part --existing -f json").json["partly_applied"])

    def test_marking_a_resource_is_no_operation_in_the_timeline(self):
        self.heatlite("mark-unhealthy s outer.inner")
        self.assertEqual("CREATE_COMPLETE", self.heatlite("timeline s -f json").json["status"])

    def test_output_is_bare(self):
        self.assertEqual("héllo\n", self.heatlite("output s text").stdout)
        self.assertEqual({"a": [1, True]}, self.heatlite("output s map").json)
        self.assertEqual("héllo", self.heatlite("output s text -f json").json)

    def test_every_command_that_prints_a_stack_masks_secrets_unless_asked(self):
        self.assertNotIn("hunter2", self.applied.stdout + self.applied.stderr)
        for line in ("show s", "apply s --existing", "check s", "snapshot create s"):
            masked = self.heatlite(f"{line} -f json")
            self.assertEqual("user:******", masked.json["outputs"]["url"], line)
            self.assertNotIn("hunter2", masked.stdout + masked.stderr, line)
        stack = self.heatlite("apply s --existing -f json --show-secrets").json
        self.assertEqual("user:hunter2", stack["outputs"]["url"])
        self.assertEqual("******", stack["parameters"]["p"])

    def test_the_text_of_a_stack_masks_secrets_unless_asked(self):
        self.assertRegex(self.heatlite("show s").stdout, r"url .*\*{6}")
        self.assertIn("user:hunter2", self.heatlite("show s --show-secrets").stdout)

    def test_output_prints_a_secret_in_either_format(self):
        self.assertEqual("user:hunter2\n", self.heatlite("output s url").stdout)
        self.assertEqual("user:hunter2", self.heatlite("output s url -f json").json)

    def test_no_listing_prints_a_secret(self):
        password = {"type": "OS::Heat::RandomString"}
        handle = {"type": "AWS::CloudFormation::WaitConditionHandle"}
        outputs = {"word": {"value": {"get_resource": "password"}}}
        outputs["url"] = {"value": {"get_resource": "handle"}}
        self.template({"password": password, "handle": handle}, outputs=outputs)
        self.heatlite("apply r -t t.yaml --simulate")
        secrets = [self.heatlite(f"output r {key}").stdout.strip() for key in outputs]
        for command in ("show", "resources", "events", "timeline", "drift", "plan --existing"):
            shown = self.heatlite(f"{command} r --simulate -f json").stdout
            self.assertEqual([], [one for one in secrets if one in shown], command)

    def test_an_output_that_failed(self):
        self.assertIsNone(self.heatlite("show s -f json").json["outputs"]["broken"])
        result = self.heatlite("output s broken", status=1)
        self.assertEqual("", result.stdout)
        self.assertIn("nothing", result.stderr)

    def test_unknown_names_are_refused(self):
        self.assertIn("did you mean 'text'", self.heatlite("output s texd", status=2).stderr)
        for command in ("show", "resources", "events", "delete", "snapshot list", "drift"):
            self.assertIn("no stack 'other'", self.heatlite(f"{command} other", status=2).stderr)

    def test_resources_include_nested_ones(self):
        found = self.resources()
        self.assertEqual(["outer", "outer.inner"], list(found))
        inner = found["outer.inner"]
        self.assertEqual("OS::Heat::TestResource", inner["resource_type"])
        self.assertEqual("CREATE_COMPLETE", inner["resource_status"])
        self.assertIn(inner["physical_resource_id"], self.heatlite("resources s").stdout)

    def test_events_are_those_that_apply_printed(self):
        self.assertIn(self.heatlite("events s").stdout, self.applied.stderr)
        paths = [event["path"] for event in self.heatlite("events s -f json").json]
        self.assertEqual(["", "outer", "outer.inner", "outer.inner", "outer", ""], paths)

    def test_cloud_flags_are_accepted_and_no_cloud_is_called(self):
        for command in ("list", "show s", "output s text", "resources s", "events s", "types"):
            plain = self.heatlite(command).stdout
            self.assertEqual(plain, self.heatlite(f"{command} --os-cloud nowhere").stdout)


class RefreshTest(CommandTest):
    def test_a_cloud_flag_reads_changing_attributes_again(self):
        self.template({"v": volume()}, outputs={"now": {"value": {"get_attr": ["v", "status"]}}})
        self.heatlite("apply s -t t.yaml --simulate")
        server = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
        attachment = {"instance_uuid": {"get_resource": "s"}, "volume_id": self.physical_id("v")}
        self.template(
            {
                "s": {"type": "OS::Nova::Server", "properties": server},
                "a": {"type": "OS::Cinder::VolumeAttachment", "properties": attachment},
            }
        )
        self.heatlite("apply user -t t.yaml --simulate")
        self.assertEqual("available\n", self.heatlite("output s now").stdout)
        self.assertEqual("in-use\n", self.heatlite("output s now --simulate").stdout)


class HostileTextTest(CommandTest):
    def test_never_reaches_a_terminal(self):
        self.write(
            "t.yaml",
            json.dumps(
                {
                    "heat_template_version": "2021-04-16",
                    "description": HOSTILE,
                    "resources": {HOSTILE.replace("/", ""): fake(fail=True)},
                    "outputs": {"o": {"value": HOSTILE}, HOSTILE: {"value": 1}},
                }
            ),
        )
        commands = {"plan s -t t.yaml": 0, "apply s -t t.yaml": 1, "show s": 0, "output s o": 0}
        for line, status in (
            commands | {"resources s": 0, "events s": 0, "delete s -y": 0}
        ).items():
            result = self.heatlite(line, status, terminal=True)
            printed = result.stdout + result.stderr
            self.assertIn(r"\x1b]0;title\x07\x9b2J[bold red]", printed, line)
            self.assertNotIn("\x1b]", printed, line)
            self.assertFalse({"\x07", "\x9b", "\u202e"} & set(printed), line)

    def test_a_script_gets_an_output_unchanged(self):
        self.template({}, outputs={"o": {"value": HOSTILE}})
        self.heatlite("apply s -t t.yaml")
        self.assertEqual(HOSTILE + "\n", self.heatlite("output s o").stdout)


class TypesTest(CommandTest):
    def test_every_installed_type_is_listed_and_described(self):
        names = self.heatlite("types -f json").json
        self.assertEqual(Registry().types.names(), names)
        for name in names:
            self.assertIn("Attributes:", self.heatlite(f"types {name}").stdout)
            self.assertEqual(name, self.heatlite(f"types {name} -f json").json["resource_type"])

    def test_says_what_a_change_does(self):
        shown = self.heatlite("types OS::Heat::TestResource").stdout
        self.assertIn("update_replace_value (string; a change replaces the resource)", shown)
        self.assertIn("fail (boolean; default false; updates in place)", shown)

    def test_an_unknown_type(self):
        said = self.heatlite("types OS::Nova::Sever", status=2).stderr
        self.assertIn("did you mean 'OS::Nova::Server'", said)

    def test_a_broken_plugin_gives_its_reason(self):
        plugins = [mock.Mock(**{"load.side_effect": ImportError("no such client")})]
        plugins[0].name = "My::Broken"
        finder = "stevedore.named.NamedExtensionManager.list_entry_points"
        with mock.patch(finder, return_value=plugins):
            listed = self.heatlite("types -f json")
            described = self.heatlite("types My::Broken", status=1)
        self.assertEqual([], listed.json)
        self.assertIn("no such client", listed.stderr)
        self.assertIn("no such client", described.stderr)
