"""An engine runs only so many operations. The others are accepted, and wait in the store."""

from heatlite.scheduler import green
from tests.integration.api.base import hot, slow
from tests.integration.api.guest_base import GuestTest, typed
from tests.integration.api.test_signals import scaling

VOLUME = hot({"disk": typed("OS::Cinder::Volume", size=1)})


class CapacityTest(GuestTest):
    def fill(self, seconds=60):
        """Give the engine one place, and have another project take it."""
        self.restart("[api]\nmax_operations_per_engine = 1")
        self.client("alt_demo").begin(hot({"r": slow(seconds)}))

    def test_no_more_run_than_the_cap_and_all_end_in_their_order(self):
        self.restart("[api]\nmax_operations_per_engine = 2")
        urls = [self.demo.begin(hot({"r": slow(5)}), f"s{number}") for number in range(6)]
        seen = []
        while self.demo.get("/stacks?status=IN_PROGRESS")["stacks"]:
            busy = [url for url in urls if self.demo.resources(url, "status=IN_PROGRESS")]
            seen += [busy] if busy and busy not in seen else []
            green.pause(2)
        self.assertEqual([urls[:2], urls[2:4], urls[4:]], seen)
        self.assertEqual({"CREATE_COMPLETE"}, set(map(self.demo.status, urls)))

    def test_one_project_cannot_fill_the_engine(self):
        self.restart("[api]\nmax_operations_per_engine = 4")
        urls = [self.demo.begin(hot({"r": slow(600)}), f"s{number}") for number in range(6)]
        self.client("alt_demo").create(hot({"r": slow(5)}))
        self.assertEqual(3, sum(bool(self.demo.resources(url)) for url in urls))
        self.assertEqual({"CREATE_IN_PROGRESS"}, set(map(self.demo.status, urls)))

    def test_a_waiting_create_is_checked_at_once_and_outlasts_its_engine(self):
        self.fill()
        faulty = {"stack_name": "faulty", "template": hot({"r": {"type": "No::Such::Type"}})}
        self.demo.request("POST", "/stacks", faulty, 400)
        url = self.demo.begin(VOLUME)
        green.pause(20)
        self.assertEqual(("CREATE_IN_PROGRESS", {}), (self.demo.status(url), self.leaks()))
        self.restart()
        self.demo.wait(url, "CREATE_COMPLETE")
        self.assertEqual(1, len(self.leaks()["volumes"]))

    def test_a_waiting_operation_refuses_actions_and_gives_way_to_a_delete_or_a_cancel(self):
        self.fill()
        deleted, cancelled = self.demo.begin(VOLUME, "a"), self.demo.begin(VOLUME, "b")
        self.demo.request("POST", f"{deleted}/actions", {"check": None}, 409)
        self.demo.request("POST", f"{cancelled}/actions", {"cancel_without_rollback": None}, 200)
        self.demo.delete(deleted)
        self.assertIn("cancel", self.demo.wait(cancelled, "CREATE_FAILED")["stack_status_reason"])
        self.assertEqual({}, self.leaks())

    def test_every_kind_of_operation_can_wait(self):
        url, other = self.demo.create(VOLUME), self.client("alt_demo")
        self.restart("[api]\nmax_operations_per_engine = 1")

        def waits(action, method, path="", body=None, ends=None):
            blocker = other.begin(hot({"r": slow(20)}), f"s{self.clock.elapsed:.0f}")
            reply = self.demo.request(method, url + path, body)
            green.pause(15)
            self.assertEqual(f"{action}_IN_PROGRESS", self.demo.status(url), reply.text)
            self.demo.wait(url, ends or f"{action}_COMPLETE")
            other.wait(blocker, "CREATE_COMPLETE")
            return reply

        for action in ("suspend", "resume", "check"):
            waits(action.upper(), "POST", "/actions", {action: None})
        snapshot = waits("SNAPSHOT", "POST", "/snapshots", {}).json
        self.assertEqual("IN_PROGRESS", snapshot["status"])
        waits("RESTORE", "POST", f"/snapshots/{snapshot['id']}/restore")
        failing = {"template": hot(VOLUME["resources"] | {"r": slow(fail=True)})}
        waits("UPDATE", "PUT", "", failing | {"disable_rollback": False}, "ROLLBACK_COMPLETE")
        self.assertEqual(["disk"], list(self.demo.resources(url)))
        waits("DELETE", "DELETE")
        self.assertEqual({}, self.leaks())

    def test_a_scaling_signal_counts_after_the_update_that_was_waiting(self):
        url = self.demo.create(scaling())
        up = self.demo.outputs(url)["up"]
        self.fill()
        self.demo.request("PUT", url, {"template": scaling(step=2)}, 202)
        self.send("POST", up)
        self.demo.wait(url, "UPDATE_COMPLETE")
        self.until(lambda: self.demo.outputs(url)["size"] == 3)

    def test_signals_and_an_abandon_need_no_place(self):
        url = self.demo.create(hot({"handle": typed("WaitConditionHandle")}))
        self.fill(3000)
        self.demo.request("POST", f"{url}/resources/handle/signal", {"status": "SUCCESS"}, 200)
        self.demo.request("DELETE", f"{url}/abandon", expect=200)
        self.assertEqual("DELETE_COMPLETE", self.demo.status(url))
