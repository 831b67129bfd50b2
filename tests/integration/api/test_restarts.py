"""What the service has accepted gets finished, however its process ends."""

import contextlib
import itertools
import json

import eventlet.debug
import mock

from heatlite.scheduler import green
from heatlite.testing import Crash
from tests.integration.api.base import ServiceTest, hot, slow


def disk(size=1):
    return {"type": "OS::Cinder::Volume", "properties": {"size": size}}


FILES = {"kid.yaml": json.dumps(hot({"disk": disk(2)}))}
FIRST = {"template": hot({"kid": {"type": "kid.yaml"}}), "files": FILES}
SECOND = {"template": hot({"disk": disk(3)})}
FAILING = {"template": hot({"disk": disk(3), "bad": slow(fail=True) | {"depends_on": "disk"}})}


class RestartTest(ServiceTest):
    def sizes(self):
        return sorted(one["size"] for one in self.simulator.inventory().get("volumes", {}).values())

    def stacks(self):
        return {one["links"][0]["href"]: one for one in self.demo.get("/stacks")["stacks"]}

    def settle(self):
        """Without a request, so that none can be what sets the work going."""
        green.pause(0.1)
        while len(self.service.dispatcher):
            green.pause(0.3)


class CrashingTest(RestartTest):
    """A service that can be killed in the middle of an operation."""

    def setUp(self):
        super().setUp()
        # A crash ends threads, which the hub and the requests that wait would report.
        self.enterContext(mock.patch("heatlite.api.app.log_failure"))
        eventlet.debug.hub_exceptions(False)
        self.addCleanup(eventlet.debug.hub_exceptions, True)

    def crashing(self, step, method, path, body, ends, sizes):
        """Whether the operation is long enough to have that step. A client that got no answer
        asks again only if nothing has changed."""
        before, is_accepted = self.stacks(), False
        self.fuse.joins_reads = self.fuse.joins_polls = True
        self.fuse.arm(step)
        with contextlib.suppress(Crash):
            reply = self.demo.request(method, path, body)
            # A process that has died answers nothing.
            is_accepted = reply.status_code < 300 and self.fuse.steps < self.fuse.blows_at
        self.settle()
        if has_crashed := self.fuse.steps == self.fuse.blows_at:
            self.restart()
            self.settle()
        self.fuse.arm(float("inf"))
        if not is_accepted and self.stacks() == before:
            self.assertLess(self.demo.request(method, path, body).status_code, 300)
            self.settle()
        found = [one["stack_status"] for one in self.stacks().values()]
        self.assertEqual((ends, sizes), (found, self.sizes()), f"{method} at step {step}")
        return has_crashed


class CrashTest(CrashingTest):
    def test_sweep_at_any_step_of_a_create_an_update_and_a_delete(self):
        for step in itertools.count():
            body = FIRST | {"stack_name": "test"}
            crashes = [self.crashing(step, "POST", "/stacks", body, ["CREATE_COMPLETE"], [2])]
            [url] = self.stacks()
            crashes.append(self.crashing(step, "PUT", url, SECOND, ["UPDATE_COMPLETE"], [3]))
            crashes.append(self.crashing(step, "DELETE", url, None, [], []))
            self.assertEqual({}, self.leaks())
            if not any(crashes):
                break
        self.assertGreater(step, 5)

    def test_sweep_at_any_step_of_a_rollback(self):
        url = self.demo.create(**FIRST)
        body = FAILING | {"disable_rollback": False}
        for step in itertools.count():
            if not self.crashing(step, "PUT", url, body, ["ROLLBACK_COMPLETE"], [2]):
                break
        self.assertGreater(step, 5)

    def test_sweep_at_any_step_of_an_adoption(self):
        self.demo.create(**FIRST)
        volumes = self.leaks()["volumes"]
        for step in itertools.count():
            [url] = self.stacks()
            data = self.demo.request("DELETE", f"{url}/abandon", expect=200).text
            self.settle()
            body = {"stack_name": "test", "adopt_stack_data": data}
            if not self.crashing(step, "POST", "/stacks", body, ["ADOPT_COMPLETE"], [2]):
                break
        self.assertGreater(step, 2)
        self.assertEqual(volumes, self.leaks()["volumes"])

    def test_sweep_at_any_step_of_a_snapshot(self):
        url = self.demo.create(**SECOND)
        for step in itertools.count():
            # Each snapshot then shows as a change of status.
            self.demo.update(url, **SECOND)
            path = f"{url}/snapshots"
            has_crashed = self.crashing(step, "POST", path, {}, ["SNAPSHOT_COMPLETE"], [3])
            found = [one["status"] for one in self.demo.get(path)["snapshots"]]
            self.assertEqual(["COMPLETE"] * (step + 1), found)
            if not has_crashed:
                break
        self.assertGreater(step, 2)
        self.demo.delete(url)
        self.assertEqual({}, self.leaks())


class HandOverTest(RestartTest):
    def test_work_is_left_at_once_and_the_stack_never_shows_a_failure(self):
        template = hot({"disk": disk(), "long": slow(100) | {"depends_on": "disk"}})
        url = self.demo.begin(template)
        green.pause(50)
        volumes, began = self.leaks()["volumes"], self.clock.now()
        self.restart()
        self.assertLess(self.clock.now() - began, 1)
        self.assertEqual("CREATE_IN_PROGRESS", self.demo.status(url))
        self.settle()
        self.assertEqual("CREATE_COMPLETE", self.demo.status(url))
        self.assertEqual(volumes, self.leaks()["volumes"])
        # A client that waits would stop at one of the stack's own.
        events = self.demo.get(f"{url}/events?resource_status=FAILED")["events"]
        self.assertEqual(["long"], [event["resource_name"] for event in events])

    def test_a_call_that_is_in_flight_is_not_made_twice(self):
        self.simulator.inject(latency=0.4)
        for moment in (0, 0.3, 0.6, 0.9, 1.2):
            url = self.demo.begin(**FIRST)
            for method, body, sizes in (
                (None, None, [2]),
                ("PUT", SECOND, [3]),
                ("DELETE", None, []),
            ):
                if method:
                    self.assertLess(self.demo.request(method, url, body).status_code, 300)
                green.pause(moment)
                self.restart()
                self.settle()
                self.assertEqual(sizes, self.sizes())
                self.assertIn("_COMPLETE", self.demo.status(url))

    def test_a_service_that_is_stopping_accepts_nothing(self):
        self.service.dispatcher.leave()
        self.demo.request("POST", "/stacks", FIRST | {"stack_name": "late"}, 503)
        self.restart()
        self.settle()
        self.assertEqual(({}, {}), (self.stacks(), self.leaks()))
