"""What an operator watches, and what one engine leaves to the next."""

from pathlib import Path

import mock
import yaml
from prometheus_client.parser import text_string_to_metric_families

from heatlite.api.auth.policy import list_rules
from heatlite.engine.state.lock import CANCEL, TAKE_OVER, Ownership
from heatlite.scheduler import green, now
from heatlite.store.records import StoreError
from tests.integration.api.base import URL, ServiceTest, hot, slow


class RunningTest(ServiceTest):
    def anonymous(self, path, expect, method="GET"):
        return self.demo.request(method, URL + path, expect=expect, headers={"X-Auth-Token": ""})

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.anonymous("/metrics", 200).text)
        samples = [one for family in families for one in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def test_health_needs_no_token_and_follows_the_store_and_a_stop(self):
        self.anonymous("/healthcheck", 200)
        self.anonymous("/healthcheck", 200, "HEAD")
        with mock.patch.object(self.service.store, "check", side_effect=StoreError("db.internal")):
            self.assertNotIn("db.internal", self.anonymous("/healthcheck", 503).text)
        self.service.dispatcher.leave()
        self.anonymous("/healthcheck", 503)

    def test_metrics_count_requests_and_operations_and_name_nothing_of_a_client(self):
        url = self.demo.begin(hot({"r": slow(10)}), "private-name")
        self.assertEqual(1, self.metric("heatlite_operations_running"))
        self.demo.wait(url, "CREATE_COMPLETE")
        self.demo.create(hot({"r": slow(fail=True)}), ends="CREATE_FAILED")
        self.demo.request("GET", "/private-path")
        self.assertEqual(0, self.metric("heatlite_operations_running"))
        ended = "heatlite_operation_seconds"
        self.assertEqual(1, self.metric(f"{ended}_count", action="CREATE", status="FAILED"))
        self.assertGreaterEqual(self.metric(f"{ended}_sum", status="COMPLETE"), 10)
        route = {"route": "POST /v1/{project}/stacks", "status": "201"}
        self.assertEqual(2, self.metric("heatlite_request_seconds_count", **route))
        text = self.anonymous("/metrics", 200).text.lower()
        self.assertEqual([], [word for word in ("private", self.demo.project) if word in text])

    def test_metrics_can_be_turned_off(self):
        self.restart("[api]\nenable_metrics = false")
        self.anonymous("/metrics", 404)

    def test_the_sample_policy_holds_the_defaults(self):
        sample = (Path(__file__).parents[3] / "etc" / "policy.yaml.sample").read_text()
        rules = yaml.safe_load(sample.replace('#"', '"'))
        self.assertEqual({rule.name: rule.check_str for rule in list_rules()}, rules)

    def left(self, kind=None, **arguments):
        """A create whose engine has stopped, with that command pending. Gives the stack's URL."""
        url = self.demo.begin(hot({"r": slow(15)}))
        self.service.dispatcher.leave()
        if kind:
            self.service.store.within(self.demo.project).post("test", kind, **arguments)
        return url

    def test_work_that_was_left_is_resumed_and_counted(self):
        url = self.left()
        self.assertEqual(1, self.metric("heatlite_operation_seconds_count", status="IN_PROGRESS"))
        self.restart()
        self.demo.wait(url, "CREATE_COMPLETE")
        self.assertEqual(1, self.metric("heatlite_operations_resumed_total"))

    def test_a_cancel_that_was_accepted_between_two_owners_takes_effect(self):
        url = self.left(CANCEL, rollback=False)
        self.restart()
        self.assertIn("cancelled", self.demo.wait(url, "CREATE_FAILED")["stack_status_reason"])

    def test_resuming_gives_way_to_a_request_that_is_superseding(self):
        self.left()
        self.restart()
        green.pause(2)
        # It looks for the lock less often than the engine looks for stray work.
        with (
            mock.patch("heatlite.engine.state.lock.sleep", side_effect=self.sleep_long),
            Ownership(self.service.store.within(self.demo.project), "test") as ownership,
        ):
            ownership.take_over()
            self.assertEqual([], self.service.store.within(self.demo.project).commands("test"))

    @staticmethod
    def sleep_long(seconds):
        green.pause(2)
        yield

    def test_resuming_does_not_wait_for_ever_for_a_request_that_has_died(self):
        url, began = self.left(TAKE_OVER), now()
        self.restart()
        self.demo.wait(url, "CREATE_COMPLETE")
        self.assertLess(now() - began, 40)

    def test_a_request_that_loses_to_a_newer_one_is_a_conflict(self):
        url, store = self.demo.begin(hot({"r": slow(10)})), self.service.store
        green.spawn(
            lambda: green.pause(0.1) or store.within(self.demo.project).post("test", TAKE_OVER)
        )
        reply = self.demo.request("PUT", url, {"template": hot()}, 409)
        self.assertIn("superseded", reply.text)

    def test_no_work_begins_for_a_client_that_has_hung_up(self):
        gone = {"extras": {"heatlite.is_awaited": lambda: False}}
        url = self.demo.begin(hot({"r": slow(10)}))
        self.demo.request("POST", "/stacks", {"stack_name": "b", "template": hot()}, 408, **gone)
        self.demo.request("DELETE", url, expect=408, **gone)
        self.demo.wait(url, "CREATE_COMPLETE")
        self.assertEqual(1, len(self.demo.get("/stacks")["stacks"]))
