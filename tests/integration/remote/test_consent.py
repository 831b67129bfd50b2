"""What a user has agreed to binds across the network, and outlasts the client and the engine."""

import contextlib
import itertools
import json
import uuid

import eventlet.debug
import mock

from heatlite.scheduler import green
from heatlite.testing import Crash
from tests.integration.api.base import hot
from tests.integration.cli.base import fake, volume
from tests.integration.remote.base import RemoteTest


def applying(resources, name="s", **requester):
    definition = {"template": "t", "files": {"t": json.dumps(hot(resources))}}
    return {
        "name": name,
        "request": {"definition": definition},
        "options": {},
        "requester": requester,
    }


class ConsentTest(RemoteTest):
    def setUp(self):
        super().setUp()
        self.template({"a": volume()})
        self.template({"a": volume(), "b": volume()}, "two.yaml")
        self.template({}, "none.yaml")
        self.heatlite("apply s -t t.yaml")
        self.built = self.volume_ids()

    def test_the_client_asks_and_only_a_yes_goes_ahead(self):
        said = self.heatlite("apply s -t none.yaml", 2, terminal=True, typed="n\n").stderr
        self.assertRegex(said, r"(?s)delete a .*Go ahead\?.*nothing was changed")
        self.assertEqual((self.built, "CREATE_COMPLETE"), (self.volume_ids(), self.status()))
        said = self.heatlite("apply s -t none.yaml", terminal=True, typed="y\n").stderr
        self.assertEqual((1, set()), (said.count("Go ahead?"), self.volume_ids()))

    def answer_after(self, command, line):
        """Someone else runs `command` while the user reads the plan, and says yes only once."""

        def agrees(question):
            if is_first := not asked:
                asked.append(question)
                self.heatlite(command)
            return is_first

        asked = []
        with mock.patch("heatlite.cli.display.terminal.agrees", agrees):
            return self.heatlite(line, 2, terminal=True).stderr

    def test_a_yes_does_not_cover_what_is_added_meanwhile(self):
        for line in ("apply s -t none.yaml", "delete s"):
            self.heatlite("apply s -t t.yaml --yes")
            self.assertIn("delete b", self.answer_after("apply s -t two.yaml", line))
            self.assertEqual(2, len(self.volume_ids()))

    def test_no_answer_beats_protection(self):
        [question] = self.post("apply", applying({}))["progress"]["notices"]
        self.heatlite("protect s a")
        for answers in ({"agreed": question["plan"]["consent_keys"]}, {"agrees_to_all": True}):
            error = self.post("apply", applying({}, **answers), 400)["error"]
            self.assertIn("protected", error["message"])
        self.assertEqual(self.built, self.volume_ids())

    def test_a_saved_plan_cannot_be_edited_outlived_or_used_against_protection(self):
        self.heatlite("plan s -t none.yaml --out p.json")
        saved = json.loads((self.folder / "p.json").read_text())
        self.write("edited.json", json.dumps(saved | {"changes": []}))
        self.assertIn("has been edited", self.heatlite("apply s --plan edited.json", 2).stderr)
        self.heatlite("protect s")
        self.assertIn("has changed", self.heatlite("apply s --plan p.json", 2).stderr)
        self.assertEqual(self.built, self.volume_ids())

    def test_a_saved_plan_serves_only_its_own_project_and_store(self):
        self.template({"n": fake()}, "free.yaml")
        self.heatlite("plan new -t free.yaml --out p.json")
        said = self.heatlite("apply new --plan p.json --os-cloud alt_demo", 2).stderr
        self.assertIn("another project", said)
        self.assertIn(
            "another store", self.heatlite("apply new --plan p.json --no-remote", 2).stderr
        )

    def test_a_stack_is_not_abandoned_until_the_client_has_its_data(self):
        self.heatlite("abandon s --yes --output-file missing/folder.json", 1)
        self.assertEqual("CREATE_COMPLETE", self.status())


class LossTest(RemoteTest):
    def begin(self, resources, **answers):
        return self.post("apply", applying(resources, **answers))["progress"]["next"]

    def ending(self, position):
        """The last notice of an operation."""
        for _ in range(200):
            progress = self.post("follow", {"position": position})["progress"]
            if (position := progress["next"]) is None:
                return progress["notices"][-1]
        raise AssertionError("it never ends")

    def test_a_client_that_cannot_reach_the_service_gives_up_and_attaches_again(self):
        self.template({"slow": fake(wait_secs=1000)})
        self.before_request = lambda route: route != "follow"
        self.assertIn("to attach to it", self.heatlite("apply s -t t.yaml", 1).stderr)
        del self.before_request
        said = self.heatlite("apply s -t t.yaml").stderr
        self.assertRegex(said, r"(?s)attaching.*\[slow\] CREATE_IN_PROGRESS.*CREATE_COMPLETE")
        self.assertEqual(1, len(self.heatlite("history s -f json").json))

    def test_a_client_goes_on_following_when_its_project_has_too_many_requests(self):
        self.restart("[api]\nmax_requests_per_project = 1")
        self.template({"slow": fake(wait_secs=5)})
        crowd, routes = self.enterContext(contextlib.ExitStack()), []

        def before_request(route):
            crowd.close()
            routes.append(route)
            if routes.count("follow") == 1:
                crowd.enter_context(self.service.quotas.open_request(self.demo.project))

        self.before_request = before_request
        self.assertIn("max_requests_per_project", self.heatlite("apply s -t t.yaml").stderr)

    def test_an_interruption_is_final_and_rolls_nothing_back(self):
        body = applying({"v": volume(), "slow": fake(wait_secs=500)})
        position = self.post("apply", body | {"options": {"rollback": True}})["progress"]["next"]
        green.pause(60)
        self.post("interrupt", {"ticket": position["ticket"]})
        self.assertIn("was interrupted", self.ending(position)["result"]["stack"]["reason"])
        self.restart()
        self.settle()
        self.assertEqual(("CREATE_FAILED", 1), (self.status(), len(self.volume_ids())))

    def test_an_interruption_that_overtakes_its_operation_keeps_it_from_beginning(self):
        self.post("interrupt", {"ticket": (ticket := uuid.uuid4().hex)})
        self.post("apply", applying({"v": volume()}, ticket=ticket), 400)
        self.assertEqual([], self.heatlite("list -f json").json)

    def test_only_its_own_user_follows_or_interrupts_an_operation(self):
        position = self.begin({"slow": fake(wait_secs=20)})
        for other in (self.colleague("bob"), self.client("alt_demo")):
            self.post("follow", {"position": position}, 404, other)
            self.post("interrupt", {"ticket": position["ticket"]}, client=other)
        self.assertEqual("CREATE_COMPLETE", self.ending(position)["result"]["stack"]["state"])

    def test_the_next_engine_does_no_more_than_was_agreed(self):
        self.ending(self.begin({"v": volume()}))
        built = self.volume_ids()
        position = self.begin({"v": volume(), "slow": fake(wait_secs=500)})
        green.pause(30)
        self.service.dispatcher.leave()
        self.heatlite("mark-unhealthy s v")
        self.restart()
        self.assertIn("nobody has agreed", self.ending(position)["result"]["stack"]["reason"])
        self.assertEqual(built, self.volume_ids())

    def crashing(self, bodies):
        """Apply each body with a crash one step later than the last, until one gets through. After
        each restart, yields the step and a function that sees the operation to its end."""
        self.enterContext(mock.patch("heatlite.api.app.log_failure"))
        eventlet.debug.hub_exceptions(False)
        self.addCleanup(eventlet.debug.hub_exceptions, True)
        for step in itertools.count(1):
            body, position = bodies(step), None
            self.fuse.joins_reads = self.fuse.joins_polls = True
            self.fuse.arm(step)
            with contextlib.suppress(Crash):
                reply = self.demo.request("POST", "/heatlite/apply", body).json
                position = reply.get("progress", {}).get("next")
            self.settle()
            if self.fuse.steps < self.fuse.blows_at:
                self.assertGreater(step, 5)
                return
            self.restart()

            def finish(body=body, position=position):
                # A client that got no answer runs its command again.
                again = body | {"requester": {"agrees_to_all": True}}
                ended = self.ending(position or self.post("apply", again)["progress"]["next"])
                self.assertFalse(ended["result"]["stack"]["failed"], ended)

            yield step, finish

    def test_sweep_a_crash_at_any_step_of_a_replacement_ends_as_agreed_and_is_told(self):
        self.ending(self.begin({"v0": volume()}))
        for step, finish in self.crashing(
            lambda n: applying({f"v{n}": volume()}, agrees_to_all=True)
        ):
            finish()
            self.assertEqual({self.physical_id(f"v{step}")}, self.volume_ids(), step)

    def test_sweep_a_crash_at_any_step_of_a_move_leaves_the_object_in_one_stack(self):
        def taking(step):
            body = applying({"v": volume()}, f"s{step}")
            body["request"]["moves"] = {"v": {"stack": f"s{step - 1}", "path": "v"}}
            return body

        def holders():
            names = [one["name"] for one in self.post("summaries", {})["result"]]
            rows = {name: self.post("resources", {"name": name})["result"] for name in names}
            return [name for name in names for row in rows[name] if row["physical_id"] in built]

        self.ending(self.post("apply", applying({"v": volume()}, "s0"))["progress"]["next"])
        built = self.volume_ids()
        for step, finish in self.crashing(taking):
            self.assertEqual(1, len(holders()), step)
            finish()
            self.assertEqual(([f"s{step}"], built), (holders(), self.volume_ids()))

    def test_a_transcript_goes_some_time_after_its_operation_has_ended(self):
        position = self.begin({"v": volume()})
        self.ending(position)
        self.clock.advance(7200)
        self.restart()
        self.settle()
        self.post("follow", {"position": position}, 404)
        self.assertEqual([], self.service.store.documents.find("transcript-part"))
