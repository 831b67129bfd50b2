"""Each command prints with `--remote` what it prints without."""

import json
import re
import shutil

import jsonschema
import mock

from heatlite.api.auth.policy import list_rules
from heatlite.cli import parser
from heatlite.remote.methods import METHODS
from heatlite.scheduler import green
from heatlite.store.records import Row, Stack
from tests.integration.cli.base import fake, volume
from tests.integration.cli.heat_stub import URL as HEAT
from tests.integration.cli.heat_stub import HeatStub
from tests.integration.remote.base import RemoteTest

PARAMETERS = {
    "size": {"type": "number", "default": 1},
    "word": {"type": "string", "hidden": True, "default": "a secret \U0001f600"},
}
OUTPUTS = {"word": {"value": {"get_param": "word"}}, "plain": {"value": {"a": [1, 2.5, None]}}}
HANDLE = {"type": "OS::Heat::WaitConditionHandle", "properties": {"signal_transport": "NO_SIGNAL"}}
DELETING = {"name": "s", "requester": {"agrees_to_all": True}}
#: A stack's life, as commands and their exit statuses. It must use every command that takes a stack.
LIFE = [
    ("list", 0),
    ("show s", 2),
    ("plan s -t broken.yaml", 2),
    ("plan s -t t.yaml --exit-code --show-origins", 3),
    ("apply s -t t.yaml --message first", 0),
    ("list -f json", 0),
    ("show s --show-secrets", 0),
    ("show s -f json", 0),
    ("output s word", 0),
    ("output s plain -f json", 0),
    ("resources s", 0),
    ("resources s t", 0),
    ("events s -f json", 0),
    ("timeline s --list -f json", 0),
    ("drift s --exit-code", 0),
    ("discover --out found", 0),
    ("signal s handle --data {}", 0),
    ("signal s nothing", 2),
    ("plan s --existing -P size=2 -f json", 0),
    ("apply s --existing -P word=another --target t", 0),
    ("plan s --existing -P size=2 --out saved.json --message bigger", 0),
    ("apply s --plan saved.json", 0),
    ("apply s --plan saved.json", 2),
    ("history s", 0),
    ("history s --revision 2", 0),
    ("template s --revision 1 --out written", 0),
    ("plan s --revision 1 -P size=3", 0),
    ("plan s -t renamed.yaml", 0),
    ("apply s -t renamed.yaml", 2),
    ("apply s -t renamed.yaml -P size=2 --moves moves.yaml", 0),
    ("apply other -t other.yaml --moves taken.yaml", 0),
    ("plan s --existing", 2),
    ("apply s --existing --moves back.yaml", 0),
    ("delete other --yes", 0),
    ("snapshot create s --name first", 0),
    ("snapshot list s", 0),
    ("snapshot restore s first --yes", 0),
    ("snapshot delete s first --yes", 0),
    ("suspend s", 0),
    ("resume s", 0),
    ("check s", 0),
    ("protect s data", 0),
    ("restart s data --yes", 2),
    ("unprotect s data", 0),
    ("restart s data --yes", 0),
    ("mark-unhealthy s data broken", 0),
    ("cancel s", 2),
    ("hook clear s data", 2),
    ("apply s -t failing.yaml -P size=2 --rollback --yes", 1),
    ("abandon s --output-file left.json --yes", 0),
    ("adopt s --adopt-file left.json --yes", 0),
    ("delete s", 2),
    ("delete s --yes", 0),
    (f"import old --heat-url {HEAT} -P word=typed --dry-run", 0),
    (f"import old --heat-url {HEAT} -P word=typed", 0),
    ("import old --retire", 1),
    ("delete old --yes", 0),
]
#: Ids, times, counts of calls, and the places in which stacks are kept.
_VARYING = re.compile(
    r"[0-9a-f-]{32,36}|[0-9a-f]{12}|\d{4}-[\d-]+T[\d:]+Z|[\d.]+ s, with \d+ cloud calls?"
    r"|(?<=\"seconds\": )[\d.]+|(?<=no stack 's' in ).*| --project .*remote| --(no-)?remote|(?<=\"user\": ).*"
)


def stack_commands(commands=None, words=()):
    """The words of each command that takes a stack's name."""
    for action in (commands or parser.build())._actions:
        if isinstance(action.choices, dict):
            for name, inner in action.choices.items():
                yield from stack_commands(inner, (*words, name))
        elif action.dest == "name" and not action.option_strings:
            yield " ".join(words)


class CommandsTest(RemoteTest):
    def write_inputs(self):
        disk = volume(size={"get_param": "size"})
        sections = {"parameters": PARAMETERS, "outputs": OUTPUTS}
        # One after the other, so that events have one order.
        rest = {"handle": HANDLE, "t": fake(value={"get_param": "word"}) | {"depends_on": "handle"}}
        disk["depends_on"] = "t"
        self.template({"disk": disk, **rest}, **sections)
        self.template({"data": disk, **rest}, "renamed.yaml", **sections)
        self.template({"data": disk, **rest, "bad": fake(fail=True)}, "failing.yaml", **sections)
        self.template({"a": {"type": "OS::Cinder::Volum"}, "b": volume(sise=1)}, "broken.yaml")
        self.template({"taken": volume(size=2)}, "other.yaml")
        self.write("taken.yaml", {"taken": {"stack": "s", "path": "data"}})
        self.write("back.yaml", {"data": {"stack": "other", "path": "taken"}})
        self.write("moves.yaml", {"data": "disk"})
        old = {
            "heat_template_version": "2021-04-16",
            "resources": {"n": {"type": "OS::Heat::None"}},
        }
        given = {"parameters": {"word": "typed"}}
        heat = HeatStub("old", old | {"parameters": PARAMETERS}, {"n": ""}, {}, given, {"word"})
        heat.exports = False
        self.enterContext(heat.serving())

    def live(self, flag):
        for line, status in LIFE:
            result = self.heatlite(f"{line} {flag}", status)
            yield line, *(_VARYING.sub("", text) for text in (result.stdout, result.stderr))
        (self.folder / "left.json").unlink()
        for folder in ("written", "found"):
            shutil.rmtree(self.folder / folder)

    def test_a_whole_life_reads_the_same(self):
        self.restart(f"[api]\nheat_url = {HEAT}")
        self.write_inputs()
        remote = list(self.live("--remote"))
        self.assertFalse((self.folder / "home").exists())
        self.assertEqual({}, self.leaks())
        with mock.patch("getpass.getuser", return_value="demo"):
            for ours, theirs in zip(self.live("--no-remote"), remote, strict=True):
                self.assertEqual("\n".join(ours), "\n".join(theirs))

    def test_that_life_has_every_command_that_takes_a_stack(self):
        succeeding = [line for line, status in LIFE if status == 0]
        # These two need an operation to be running, as it is in the next test.
        succeeding += ["cancel s", "hook clear s"]
        missed = [
            words
            for words in stack_commands()
            if not any(line.startswith(f"{words} ") for line in succeeding)
        ]
        self.assertEqual([], missed, "add each to LIFE")

    def test_a_running_operation_is_let_go_on_and_cancelled(self):
        hooks = {name: {"hooks": "pre-create"} for name in "ab"}
        self.write("hooks.yaml", {"resource_registry": {"resources": hooks}})
        self.template({"a": fake(), "b": fake() | {"depends_on": "a"}})
        waiting = ["hook clear s a", "cancel s"]

        def before_request(route):
            if route == "follow" and waiting:
                green.pause(5)
                self.heatlite(waiting.pop(0))

        self.before_request = before_request
        said = self.heatlite("apply s -t t.yaml -e hooks.yaml", 1).stderr
        self.assertRegex(said, r"(?s)\[a\] CREATE_COMPLETE.*cancelled")

    def test_events_are_followed_until_the_stack_is_gone(self):
        self.template({"a": fake()})
        self.heatlite("apply s -t t.yaml")
        green.spawn(lambda: green.pause(3) or self.post("delete", DELETING))
        said = self.heatlite("events s --follow").stdout
        self.assertRegex(said, r"(?s)\[a\] CREATE_COMPLETE.*\[s\] DELETE_COMPLETE")

    def test_the_live_tree_is_drawn(self):
        self.template({"slow": fake(wait_secs=3), "later": fake() | {"depends_on": "slow"}})
        with mock.patch.dict("os.environ", TERM="xterm"):
            drawn = self.heatlite("apply s -t t.yaml", terminal=True).stderr
        self.assertRegex(drawn, r"later.*waiting")
        self.assertRegex(drawn, r"later.*CREATE_COMPLETE")

    def test_flags_for_a_store_of_ones_own_beat_the_option_and_not_the_flag(self):
        self.template({"a": fake()})
        self.heatlite("apply s -t t.yaml --simulate")
        self.assertEqual([], self.heatlite("list -f json").json)
        self.assertIn("does not go with", self.heatlite("list --remote --simulate", 2).stderr)

    def test_another_service_is_said_not_to_be_heatlite(self):
        def heat(environ, start_response):
            start_response("404 Not Found", [("Content-Type", "text/plain")])
            return [b"404 Not Found\n\nThe resource could not be found."]

        self.app = heat
        for line in ("list", "delete s --yes"):
            self.assertIn("is not heatlite", self.heatlite(line, 2).stderr)


class DescriptionTest(RemoteTest):
    def setUp(self):
        super().setUp()
        self.described = self.demo.get("/heatlite/openapi.json")

    def check(self, schema, value):
        jsonschema.validate(value, schema | {"components": self.described["components"]})

    def test_every_method_has_a_path_a_summary_and_a_rule(self):
        paths, rules = self.described["paths"], {rule.name for rule in list_rules()}
        self.assertEqual({*METHODS, "follow", "interrupt"}, {path[1:] for path in paths})
        for path, one in paths.items():
            self.assertTrue(one["post"]["summary"], path)
            self.assertIn(one["post"]["x-policy-rule"], rules)

    def test_requests_and_replies_fit_it(self):
        self.template({"v": volume()})
        self.heatlite("apply s -t t.yaml")
        definition = {"template": "t", "files": {"t": "heat_template_version: 2021-04-16"}}
        for route, body in (
            ("plan", {"name": "s", "request": {"definition": definition}}),
            ("events", {"name": "s"}),
            ("delete", {"name": "s", "requester": {}}),
        ):
            one = self.described["paths"][f"/{route}"]["post"]
            asked, answered = one["requestBody"], one["responses"]["200"]
            self.check(asked["content"]["application/json"]["schema"], body)
            self.check(answered["content"]["application/json"]["schema"], self.post(route, body))

    def test_no_stored_record_crosses_the_network(self):
        names = {name.rpartition("__")[2] for name in self.described["components"]["schemas"]}
        self.assertIn("StackDetails", names)
        self.assertEqual(
            set(), names & {Stack.__name__, Row.__name__, "OperationRecord", "Request"}
        )
        self.assertNotIn("trust_id", json.dumps(self.described))
