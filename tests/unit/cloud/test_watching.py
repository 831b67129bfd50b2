"""Waiting and reading cost what the time costs, however many objects there are."""

import functools

import mock
import requests

from heatlite.cloud.errors import CloudError, NotFound
from heatlite.scheduler import TaskRunner, green, sharing, sleep
from tests.unit.cloud.stub import StubTest, together


class WatchingTest(StubTest):
    def setUp(self):
        super().setUp()
        #: By id, a function of the time that gives the status, or None.
        self.lives = {}
        self.unmarked, self.foreign, self.list_delay = set(), set(), 0
        self.stub.answer = self.answer
        self.volumes = self.cloud.storage.volumes

    def answer(self, request):
        statuses = {name: life(self.clock.elapsed) for name, life in self.lives.items()}
        found = {name: {"id": name, "status": s} for name, s in statuses.items() if s}
        name = request.path.split("/")[-1]
        if name == "messages":
            return 200, {"messages": [{"created_at": "1", "user_message": "no room"}]}
        if name != "detail":
            return (200, {"volume": found[name]}) if name in found else (404, {})
        hidden = self.foreign | (self.unmarked if "metadata" in request.query else set())
        green.pause(self.list_delay)
        return 200, {"volumes": [one for name, one in found.items() if name not in hidden]}

    def living(self, count, before, after, until=10):
        self.lives = {f"v{n}": lambda t: before if t < until else after for n in range(count)}

    def ready(self, name):
        return self.volumes.until_status(name, "available", via=("creating",))

    def cost_of(self, wait):
        self.stub.requests.clear()
        together(*(functools.partial(wait, name) for name in self.lives))
        return len(self.stub.requests)

    def test_many_cost_no_more_than_one(self):
        self.living(1, "creating", "available")
        one = self.cost_of(self.ready)
        self.living(200, "creating", "available", until=self.clock.elapsed + 10)
        self.assertLessEqual(self.cost_of(self.ready), one + 1)
        self.assertLess(self.clock.elapsed, 23)

    def test_many_without_a_marker_cost_a_second_list(self):
        self.living(200, "creating", "available")
        self.unmarked = set(self.lives)
        self.assertLess(self.cost_of(self.ready), 50)

    def test_many_that_vanish_at_once_are_not_read_one_by_one(self):
        self.living(200, "deleting", None)
        self.assertLess(self.cost_of(self.volumes.until_gone), 25)

    def test_absence_from_a_list_is_not_taken_for_deletion(self):
        self.living(8, "deleting", None)
        self.foreign = {"v0", "v1", "v2", "v3"}
        ended = []

        def wait(name):
            yield from self.volumes.until_gone(name)
            ended.append(self.clock.elapsed)

        def unmark():
            yield from sleep(3)
            self.unmarked = set(self.lives)

        together(unmark, *(functools.partial(wait, name) for name in self.lives))
        self.assertGreaterEqual(min(ended), 10)

    def test_a_long_wait_is_polled_slowly(self):
        self.living(1, "creating", "available", until=600)
        self.assertLess(self.cost_of(self.ready), 600 / 3 + 40)

    def test_the_end_of_a_wait_of_a_minute_is_seen_within_two_seconds(self):
        for seconds in (56, 57, 58, 59):
            end = self.clock.elapsed + seconds
            self.living(3, "creating", "available", until=end)
            self.cost_of(self.ready)
            self.assertLess(self.clock.elapsed - end, 2)

    def test_failed_polls_neither_fail_a_wait_nor_end_it(self):
        self.living(3, "deleting", None, until=300)
        self.stub.replies = [(500, {}), (429, {}), (503, {}), requests.ConnectionError()] * 10
        self.cost_of(self.volumes.until_gone)
        self.assertEqual([], self.stub.replies)
        self.assertGreaterEqual(self.clock.elapsed, 300)

    def test_a_forbidden_list_gives_way_to_direct_reads(self):
        self.living(3, "creating", "available")
        self.stub.answer = lambda r: (403, {}) if r.path.endswith("detail") else self.answer(r)
        self.cost_of(self.ready)
        self.assertLess(self.clock.elapsed, 12)

    def test_so_does_a_list_that_always_fails(self):
        self.living(3, "creating", "available")
        self.stub.answer = lambda r: (500, {}) if r.path.endswith("detail") else self.answer(r)
        TaskRunner(self.cost_of, self.ready)(timeout=600)
        self.assertLess(self.clock.elapsed, 90)

    def test_but_not_while_reads_fail_too(self):
        self.living(200, "creating", "available")
        self.stub.answer = lambda r: (500, {}) if self.clock.elapsed < 60 else self.answer(r)
        self.assertLess(self.cost_of(self.ready), 200)

    def test_lists_that_are_always_slow_still_end_the_wait(self):
        self.living(20, "creating", "available")
        self.list_delay = 15
        TaskRunner(self.cost_of, self.ready)(timeout=60)
        self.assertLess(self.clock.elapsed, 45)

    def test_a_short_list_that_was_slow_is_soon_followed_by_the_next(self):
        self.living(5, "creating", "available", until=1)
        self.list_delay = 3
        self.cost_of(self.ready)
        self.assertLess(self.clock.elapsed, 2 * 3 + 1)

    def test_a_wait_never_sees_a_list_that_began_before_it(self):
        self.living(3, "creating", "available")
        self.lives["late"] = lambda t: "error" if t < 1 else "available"
        self.list_delay = 2

        def late():
            yield from sleep(1)
            yield from self.ready("late")

        together(late, *(functools.partial(self.ready, f"v{n}") for n in range(3)))
        self.assertGreaterEqual(self.clock.elapsed, 10)

    def test_a_bad_state_is_named_with_the_clouds_account(self):
        self.living(1, "creating", "error")
        error = self.assertRaises(CloudError, self.cost_of, self.ready)
        self.assertEqual("volume v0 went to status error: no room", str(error))

    def test_an_object_that_disappears_fails_a_wait_for_its_status(self):
        self.living(1, "creating", None)
        self.assertRaises(NotFound, self.cost_of, self.ready)

    def test_those_who_read_together_share_a_list(self):
        self.living(50, "available", "available")
        self.assertEqual(1, self.cost_of(self.volumes.show))

    def test_those_who_come_during_a_list_start_no_list_beside_it(self):
        self.living(50, "available", "available")
        self.list_delay = 1

        def in_fives(name):
            green.pause(int(name[1:]) // 5 / 20)
            self.assertEqual(name, self.volumes.show(name)["id"])

        self.assertEqual(1, self.cost_of(in_fives))

    def test_those_who_come_in_pairs_amid_changes_come_to_share_a_list(self):
        self.living(20, "available", "available")
        self.stub.answer = lambda request: green.pause(1) or self.answer(request)

        def in_pairs(name):
            green.pause(int(name[1:]) // 2 / 20)
            self.cloud.forget()
            self.volumes.show(name)

        self.assertLessEqual(self.cost_of(in_pairs), 4)

    def test_a_stuck_list_delays_later_reads_only_once(self):
        self.living(3, "available", "available")
        self.list_delay, ended = 30, []

        def in_turn():
            green.pause(1)
            for _ in range(4):
                self.volumes.show("v0")
                self.cloud.forget()
            ended.append(self.clock.elapsed)

        together(in_turn, *(functools.partial(self.volumes.show, name) for name in self.lives))
        self.assertLess(ended[0], 6)

    def test_polls_rest_while_threads_wait_for_the_processor(self):
        self.living(3, "creating", "available", until=9)
        with mock.patch.object(sharing, "is_behind", return_value=True):
            self.assertLessEqual(self.cost_of(self.ready), 9 / 3 + 2)

    def test_a_list_that_began_before_a_change_serves_nobody_who_comes_after(self):
        self.living(6, "before", "before")
        self.list_delay, seen = 1, {}

        def read(name):
            if name >= "v3":
                green.pause(0.5)
                self.living(6, "after", "after")
                self.cloud.rest("block-storage").request("POST", f"/volumes/{name}")
            seen[name] = self.volumes.show(name)["status"]

        self.cost_of(read)
        self.assertEqual(["before"] * 3 + ["after"] * 3, [seen[name] for name in self.lives])

    def test_those_who_read_in_turn_come_to_share_a_list(self):
        self.living(50, "available", "available")
        for name in self.lives:
            self.volumes.show(name)
        self.assertEqual(3, len(self.stub.requests))

    def test_a_reading_is_outdated_by_a_change_an_operation_or_time(self):
        def change():
            self.cloud.rest("block-storage").request("POST", "/volumes/v0")

        for turn, outdate in enumerate((change, self.cloud.forget, lambda: green.pause(3))):
            self.living(1, f"before{turn}", None)
            self.volumes.get("v0")
            self.living(1, f"after{turn}", None)
            self.assertEqual(f"before{turn}", self.volumes.show("v0")["status"])
            outdate()
            self.assertEqual(f"after{turn}", self.volumes.show("v0")["status"])

    def test_a_reading_is_outdated_by_the_end_of_a_wait_for_another_kind(self):
        # A server lets go of its volumes long after the request to delete it.
        self.lives = {"v0": lambda t: "in-use" if t < 0.5 else "available"}

        def answer(request):
            if "/servers/" not in request.path:
                return self.answer(request)
            return (200, {"server": {"id": "s"}}) if self.clock.elapsed < 0.5 else (404, {})

        self.stub.answer = answer
        self.assertEqual("in-use", self.volumes.show("v0")["status"])
        TaskRunner(self.cloud.compute.servers.until_gone, "s")()
        self.assertLess(self.clock.elapsed, 1)
        self.assertEqual("available", self.volumes.show("v0")["status"])

    def test_the_reading_that_ends_a_wait_serves_the_next_question(self):
        self.living(1, "creating", "available")
        self.cost_of(self.ready)
        self.assertEqual(0, self.cost_of(self.volumes.show))

    def test_a_first_look_rides_on_the_list_of_those_who_wait(self):
        self.living(20, "creating", "available")
        seen = []

        def look(number):
            yield from sleep(1 + number / 10)
            seen.append((yield from self.volumes.look(f"v{number}"))["status"])
            self.cloud.forget()

        looks = (functools.partial(look, number) for number in range(20))
        together(*looks, *(functools.partial(self.ready, name) for name in ("v0", "v1")))
        self.assertEqual(["creating"] * 20, seen)
        self.assertLessEqual(sum("/volumes/v" in one.path for one in self.stub.requests), 1)
