import itertools

from heatlite.scheduler import PollingTaskGroup, TaskRunner, Timeout, sleep
from heatlite.scheduler.doorbell import doorbell
from tests.unit.scheduler.base import SchedulerTest


class SleepingTest(SchedulerTest):
    def poll(self, count, each_step=lambda: None):
        """A task that returns the gaps between its steps."""
        times = [self.clock.elapsed]
        for _ in range(count):
            each_step()
            yield
            times.append(self.clock.elapsed)
        self.gaps = [round(after - before, 3) for before, after in itertools.pairwise(times)]
        return self.gaps

    def test_an_unknown_wait_is_polled_quickly_and_then_less_often(self):
        gaps = TaskRunner(self.poll, 9)()
        self.assertEqual([0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1, 1], gaps)

    def test_each_run_begins_with_quick_polls(self):
        TaskRunner(self.poll, 9)()
        self.assertEqual([0.01], TaskRunner(self.poll, 1)())

    def test_wait_time_sets_the_poll_for_that_run_only(self):
        self.assertEqual([3, 3], TaskRunner(self.poll, 2)(wait_time=3))
        self.assertEqual([0, 0], TaskRunner(self.poll, 2)(wait_time=0))
        self.assertEqual([0.01], TaskRunner(self.poll, 1)())

    def test_wait_time_reaches_the_members_of_nested_groups(self):
        runner = TaskRunner(PollingTaskGroup([PollingTaskGroup([lambda: self.poll(3)])]))
        runner.start()
        runner.run_to_completion(wait_time=2)
        self.assertEqual([2, 2], self.gaps[1:])

    def test_many_known_waits_are_polled_no_more_often_than_a_few_hundred(self):
        steps = []

        def wait():
            for _ in sleep(100):
                steps.append(None)
                yield

        TaskRunner(PollingTaskGroup([wait] * 1000))()
        # Each step every five seconds would make 20,000.
        self.assertLess(len(steps), 8000)

    def test_a_known_wait_that_is_never_rung_is_polled_slowly(self):
        self.assertEqual([5, 5], TaskRunner(self.poll, 2, lambda: doorbell().expect())())

    def test_a_ring_ends_the_sleep(self):
        self.later(1.25, doorbell().ring)
        self.assertEqual([1.25], TaskRunner(self.poll, 1, doorbell().expect)())

    def test_a_ring_before_the_sleep_is_not_lost_and_counts_once(self):
        def task():
            doorbell().ring()
            doorbell().ring()
            return (yield from self.poll(2, doorbell().expect))

        self.assertEqual([0, 5], TaskRunner(task)())

    def test_a_thread_that_is_always_rung_starves_nobody(self):
        def spin():
            for _ in range(100):
                if "b started" in self.log:
                    return self.note("spinner saw b")
                doorbell().ring()
                yield

        TaskRunner(PollingTaskGroup([spin, self.job("b", 0)]))()
        self.assertIn("spinner saw b", self.log)

    def test_the_earliest_deadline_of_any_stepped_runner_ends_the_sleep(self):
        def task():
            runners = [TaskRunner(sleep, 100), TaskRunner(sleep, 100)]
            runners[0].start(timeout=4)
            runners[1].start(timeout=1.5)
            while not all([runner.step() for runner in runners]):  # noqa: C419
                yield

        self.assertRaises(Timeout, TaskRunner(task))
        self.assertEqual(1.5, self.time)

    def test_a_ring_that_comes_while_a_step_blocks_is_kept_for_it(self):
        def step():
            doorbell().expect()
            TaskRunner(sleep, 2)()

        self.later(1, doorbell().ring)
        self.assertEqual([2], TaskRunner(self.poll, 1, step)())

    def test_an_alarm_survives_a_step_that_blocks(self):
        def task():
            cookie = TaskRunner(sleep, 3)
            cookie.start()
            TaskRunner(sleep, 1)()
            yield
            self.assertTrue(cookie.step())

        TaskRunner(task)()
        self.assertEqual(3, self.time)

    def test_a_blocking_run_does_not_inherit_its_callers_slow_poll(self):
        def task():
            doorbell().expect()
            return TaskRunner(self.poll, 1)()

        self.assertEqual([0.01], TaskRunner(task)())

    def test_a_check_that_runs_a_group_is_still_polled_with_backoff(self):
        def check():
            TaskRunner(PollingTaskGroup([lambda: None]))()

        self.assertEqual([0.01, 0.02, 0.04], TaskRunner(self.poll, 3, check)())
