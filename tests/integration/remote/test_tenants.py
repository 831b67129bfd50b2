"""What a tenant may not reach with `--remote`: the operator's files, other projects, and secrets."""

import json
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.integration.api import test_readers as readers
from tests.integration.api.base import URL, hot
from tests.integration.cli import heat_stub
from tests.integration.cli.base import fake, volume
from tests.integration.remote.base import RemoteTest
from tests.integration.remote.test_consent import applying

AS_READER = "--os-cloud reader"


class ReaderTest(RemoteTest):
    def setUp(self):
        super().setUp()
        self.colleague("reader", "reader")

    def test_nothing_that_a_reader_is_sent_holds_a_secret(self):
        self.write("t.yaml", readers.TEMPLATE)
        for name, text in readers.FILES.items():
            self.write(name, text)
        inputs = "-t t.yaml -e first.yaml -e second.yaml"
        self.heatlite(f"apply s {inputs} -P word=SECRET-earlier")
        outputs = self.heatlite(f"apply s {inputs} --yes --show-secrets -f json").json["outputs"]
        signature = parse_qs(urlsplit(outputs["url"]).query)["Signature"][0]
        self.template({"user": fake(value="new")}, "other.yaml")
        paths = list(self.resources())
        # The reader's copy of the files has no secret.
        for name in ("t.yaml", "inner.yaml"):
            self.write(name, (self.folder / name).read_text().replace("SECRET", "other"))
        self.replies.clear()
        for line in (
            *(
                "list",
                "show s --show-secrets",
                "output s open",
                "resources s",
                "events s",
                "drift s",
            ),
            *("timeline s", "history s", "history s --revision 1", "history s --revision 2"),
            *(
                "template s --out new",
                "template s --revision 1 --out old",
                "check s --show-secrets",
            ),
            *("plan s --existing", "plan s --revision 1", "plan s -t other.yaml"),
            "plan s -t other.yaml --repair -f json",
            "plan s -t t.yaml -P plain=a -P word=b -f json",
        ):
            self.heatlite(f"{line} {AS_READER}")
        for path in paths:
            self.heatlite(f"resources s {path} {AS_READER}")
        for key in ("random", "url"):
            self.assertIn("may not see", self.heatlite(f"output s {key} {AS_READER}", 2).stderr)
        self.assertIn("visible", sent := "".join(self.replies))
        for secret in ("SECRET", outputs["random"], signature):
            self.assertNotIn(secret, sent)

    def test_a_reader_changes_nothing(self):
        self.template({"v": volume()})
        self.heatlite("apply s -t t.yaml")
        for line in (
            *(
                "apply s -t t.yaml",
                "apply new -t t.yaml",
                "plan s -t t.yaml --out p.json",
                "delete s -y",
            ),
            *(
                "protect s",
                "unprotect s",
                "restart s v -y",
                "mark-unhealthy s v",
                "suspend s",
                "cancel s",
            ),
            *("abandon s -y --output-file a.json", "snapshot create s", "import s"),
        ):
            self.assertIn("not authorized", self.heatlite(f"{line} {AS_READER}", 2).stderr)

    def test_the_stacks_own_files_plan_as_they_do_for_a_member(self):
        resources = {"word": {"type": "OS::Heat::RandomString"}}
        resources["user"] = fake(value={"get_attr": ["word", "value"]})
        self.template(resources, parameters={"n": {"type": "number"}})
        self.heatlite("apply s -t t.yaml -P n=1")
        for line in ("plan s -t t.yaml -P n=1", "plan s --existing --target user"):
            self.assertEqual(self.heatlite(line), self.heatlite(f"{line} {AS_READER}"))

    def test_other_values_plan_as_for_a_member_where_no_secret_is_involved(self):
        resources = {"word": {"type": "OS::Heat::RandomString"}}
        resources["v"] = volume(size={"get_param": "n"})
        self.template(resources, parameters={"n": {"type": "number"}})
        self.heatlite("apply s -t t.yaml -P n=1")
        for line in ("plan s -t t.yaml -P n=2", "plan s --existing -P n=2"):
            self.assertEqual(self.heatlite(line), self.heatlite(f"{line} {AS_READER}"))

    def test_a_right_guess_gets_the_same_answer_as_a_wrong_one(self):
        word, pin = {"get_param": "word"}, {"get_param": "pin"}
        resources = {"user": fake(value=word) | {"metadata": {"a": word}}, "v": volume(size=pin)}
        resources["open"] = {"type": "OS::Heat::Value", "properties": {"value": {"get_param": "o"}}}
        resources["copy"] = fake(value={"get_attr": ["open", "value"]})
        parameters = {
            "word": {"type": "string", "hidden": True, "immutable": True},
            "pin": {"type": "number", "hidden": True},
            "o": {"type": "string", "default": "o"},
        }
        self.template(resources, parameters=parameters, outputs={"word": {"value": word}})
        self.heatlite("apply s -t t.yaml -P word=the-right -P pin=17")
        for line, status in {
            "plan s -t t.yaml -P word=GUESS -P pin=PIN -f json": 0,
            "plan s -t t.yaml -P word=x -P pin=1 -P o=GUESS -f json": 0,
            "plan new -t t.yaml -P word=x -P pin=1 -P o=GUESS": 0,
            "plan s -t t.yaml -P word=x -P pin=1 -P GUESS=1": 2,
            "plan s --existing -P word=GUESS": 2,
            "plan s --existing --target GUESS": 2,
            "resources s GUESS": 2,
            "show GUESS": 2,
        }.items():
            answers = []
            for guess, number in (("the-right", "17"), ("the-wrong", "16")):
                typed = line.replace("GUESS", guess).replace("PIN", number)
                result = self.heatlite(f"{typed} {AS_READER}", status)
                answers.append((result.stdout + result.stderr).replace(guess, "GUESS"))
            self.assertEqual(*answers)

    def test_a_reader_cannot_send_a_guess_in_a_signal_and_see_whether_it_comes_back_masked(self):
        self.template({"handle": {"type": "OS::Heat::WaitConditionHandle"}})
        self.heatlite("apply s -t t.yaml")
        line = """signal s handle --data '{"data":"guess"}'"""
        self.assertIn("not authorized", self.heatlite(f"{line} {AS_READER}", 2).stderr)
        self.heatlite(f"signal s handle {AS_READER}")
        self.heatlite(line)

    def test_a_value_cannot_steer_the_stacks_own_template_over_a_secret(self):
        parts = {"str_split": [{"get_param": "by"}, {"get_attr": ["word", "value"]}, 1]}
        word = {"character_classes": [], "character_sequences": [{"sequence": "a"}]}
        resources = {"word": {"type": "OS::Heat::RandomString", "properties": word}}
        self.template(
            resources | {"user": fake(value=parts)}, parameters={"by": {"type": "string"}}
        )
        self.heatlite("apply s -t t.yaml -P by=aa")
        self.heatlite("plan s --existing -P by=b", 2)
        right, wrong = (self.heatlite(f"plan s --existing -P by={x} {AS_READER}") for x in "ab")
        self.assertEqual(right, wrong)

    def test_a_readers_template_cannot_compute_with_a_secret(self):
        word = {"word": {"type": "OS::Heat::RandomString"}}
        word["copy"] = {
            "type": "OS::Heat::Value",
            "properties": {"value": {"get_attr": ["word", "value"]}},
        }
        self.template(word | {"probe": fake(value="yes")})
        self.heatlite("apply s -t t.yaml")

        def plans(user, *path):
            found = []
            for test in ("$.data.len() > 0", "$.data.len() = 0"):
                answer = {
                    "expression": f"switch({test} => yes, true => no)",
                    "data": {"get_attr": [*path]},
                }
                self.template(word | {"probe": fake(value={"yaql": answer})}, "probe.yaml")
                found.append(self.heatlite(f"plan s -t probe.yaml -f json {user}").json)
            return found

        self.assertNotEqual(*plans("", "word", "value"))
        for path in (("word", "value"), ("copy", "value"), ("word",)):
            true, false = plans(AS_READER, *path)
            self.assertEqual(true, false)
            self.assertIn("may not see secrets", str(true["warnings"]))


class LimitsTest(RemoteTest):
    def setUp(self):
        super().setUp()
        self.template({"v": volume()})

    def test_the_operators_environment_applies_and_is_never_sent(self):
        self.write(
            "environment.d/site.yaml", {"resource_registry": {"Site::Thing": "thing.template"}}
        )
        self.template({"OPERATORS": fake()}, "environment.d/thing.template", description="PRIVATE")
        self.restart()
        self.template({"thing": {"type": "Site::Thing"}})
        for line in (
            *("apply s -t t.yaml", "apply s --existing", "template s --out written"),
            *("abandon s -y --output-file a.json", "adopt s --adopt-file a.json"),
        ):
            self.heatlite(line)
        self.assertIn("thing.OPERATORS", self.resources())
        self.assertNotIn("PRIVATE", "".join(self.replies))

    def test_a_template_reads_no_file_of_the_services(self):
        self.write("private.txt", "PRIVATE")
        self.write("environment.d/site.yaml", "# PRIVATE\nparameter_defaults: {}")
        self.restart()
        [own] = self.service.inputs.operators.files
        for name in (str(self.folder / "private.txt"), f"file://{self.folder}/private.txt", own):
            body = applying({"r": fake(value={"get_file": name})})
            self.assertIn("was not found", self.post("apply", body, 400)["error"]["message"])
        for part in ({"template": own}, {"environments": [own]}, {"files": {"t": "", own: ""}}):
            body = applying({})
            body["request"]["definition"] |= part
            self.post("apply", body, 400)

    def test_no_message_names_the_services_store(self):
        said = self.heatlite("show s", 2).stderr
        self.assertEqual(f"heatlite: there is no stack 's' in project {self.demo.project}\n", said)

    def test_another_projects_stack_is_not_named_by_one_of_its_objects(self):
        self.heatlite("apply private -t t.yaml")
        self.write("moves.yaml", {"v": {"id": self.physical_id("v", "private")}})
        said = self.heatlite("plan s -t t.yaml --moves moves.yaml --os-cloud alt_demo", 2).stderr
        self.assertIn("another project's stack", said)
        self.assertNotIn("private", said)

    def test_the_engines_own_fields_of_a_request_and_unknown_ones_are_refused(self):
        takeover = {"moves": {"v": {"physical_id": "x", "intents": {"a": 1}}}}
        for field in (
            {"adopting": True},
            {"reviewed": {}},
            {"action": "DELETE"},
            {"new": 1},
            takeover,
        ):
            body = applying({"v": volume()})
            body["request"] |= field
            self.post("apply", body, 400)
        self.assertEqual([], self.heatlite("list -f json").json)

    def test_the_services_limits_apply(self):
        api = "[api]\nmax_stacks_per_project = 1\nenable_stack_adopt = false"
        self.restart(f"{api}\n[limits]\nmax_template_size = 500")
        self.heatlite("apply s -t t.yaml")
        self.template({}, "large.yaml", description="x" * 500)
        self.template({"p": {"type": "OS::Keystone::Project"}}, "admins.yaml")
        self.write("moves.yaml", {"v": {"id": "x"}})
        self.write("a.json", json.dumps({"template": hot(), "resources": {}}))
        for line, cause in (
            ("apply second -t t.yaml", "max_stacks_per_project"),
            ("plan s -t large.yaml", "max_template_size"),
            ("plan s -t admins.yaml", "resource_types:OS::Keystone::Project"),
            ("apply s -t admins.yaml --yes", "resource_types:OS::Keystone::Project"),
            ("apply s -t t.yaml --moves moves.yaml", "not supported"),
            ("adopt s --adopt-file a.json", "not supported"),
            (f"snapshot create s --name {'x' * 300}", "limit"),
        ):
            self.assertIn(cause, self.heatlite(line, 2).stderr)

    def test_a_project_at_its_limits_can_still_stop_and_delete(self):
        self.heatlite("apply old -t t.yaml")
        self.post("apply", applying({"slow": fake(wait_secs=500)}))
        self.restart("[api]\nmax_operations_per_project = 1\nmax_bytes_per_project = 100000")
        self.assertIn("max_operations_per_project", self.heatlite("check old", 1).stderr)
        self.heatlite("delete old --yes")
        self.heatlite("cancel s")
        self.settle()
        self.template({}, description="x" * 100000)
        self.assertIn("max_bytes_per_project", self.heatlite("apply s -t t.yaml -y", 2).stderr)

    def test_an_operation_that_waits_for_a_place_is_followed_to_its_end(self):
        self.restart("[api]\nmax_operations_per_engine = 1")
        self.post("apply", applying({"slow": fake(wait_secs=100)}, "first"))
        self.heatlite("apply s -t t.yaml")
        self.assertEqual(["CREATE_COMPLETE"] * 2, [self.status("first"), self.status()])

    def test_an_import_reads_only_the_operators_heat(self):
        self.assertIn("imports from no Heat", self.heatlite("import s", 2).stderr)
        self.restart("[api]\nheat_url = http://heat.invalid/v1/%(project_id)s")
        said = self.heatlite("import s --heat-url http://other.invalid", 2).stderr
        self.assertIn("only from its operator's", said)

    def test_the_first_update_after_an_import_gives_an_alarm_the_services_signal_url(self):
        def resources(url):
            step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
            policy = {"auto_scaling_group_id": "g", **step}
            return {
                "up": {"type": "OS::Heat::ScalingPolicy", "properties": policy},
                "alarm": {"type": "OS::Aodh::EventAlarm", "properties": {"alarm_actions": [url]}},
            }

        def called():
            [alarm] = self.simulator.inventory()["alarms"].values()
            return alarm["alarm_actions"][0]

        self.restart(f"[api]\nheat_url = {heat_stub.URL}")
        self.template(resources("http://heat.invalid/signal"))
        self.heatlite("apply old -t t.yaml")
        ids = {path: one["physical_resource_id"] for path, one in self.resources("old").items()}
        self.heatlite("abandon old --output-file old.json --yes")
        template = hot(resources({"get_attr": ["up", "alarm_url"]}))
        self.enterContext(heat_stub.HeatStub("s", template, ids).serving())
        self.assertIn("alarm depends on a signal URL", self.heatlite("import s").stderr)
        self.assertEqual("http://heat.invalid/signal", called())
        self.heatlite("apply s --existing")
        self.assertTrue(called().startswith(f"{URL}/v1/signal/"), called())

    def test_rules_for_heats_routes_hold_here_too(self):
        self.heatlite("apply s -t t.yaml")
        denied = dict.fromkeys(("stacks:update", "stacks:delete"), "!")
        self.write("policy.yaml", yaml.safe_dump(denied))
        self.restart(f"[oslo_policy]\npolicy_file = {self.folder}/policy.yaml")
        for line in ("apply s -t t.yaml", "delete s --yes", "unprotect s"):
            self.assertIn("not authorized", self.heatlite(line, 2).stderr)
        self.heatlite("apply second -t t.yaml")

    def test_heats_clients_see_and_change_the_same_stack(self):
        self.heatlite("apply s -t t.yaml")
        [stack] = self.demo.get("/stacks")["stacks"]
        url = stack["links"][0]["href"]
        self.assertEqual("demo", stack["stack_owner"])
        self.demo.update(url, "PATCH", tags="a")
        self.heatlite("plan s --existing --exit-code")
        self.demo.delete(url)
        self.assertEqual({}, self.leaks())
