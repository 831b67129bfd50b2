import functools

import mock

from heatlite.scheduler import PollingTaskGroup, TaskRunner, Timeout, now, sleep, wrappertask
from tests.unit.scheduler.base import Boom, Fatal, SchedulerTest


def count_to(limit, seen):
    for number in range(limit):
        seen.append(number)
        yield
    return "counted"


def fail_after_a_step(error):
    yield
    raise error


def fail_when_cancelled(error):
    try:
        yield from sleep(100)
    finally:
        raise error


class SteppingTest(SchedulerTest):
    def test_a_plain_callable_gets_its_arguments_and_never_sleeps(self):
        task = mock.Mock(return_value=7)
        self.assertEqual(7, TaskRunner(task, 1, task="x", timeout=2)())
        task.assert_called_once_with(1, task="x", timeout=2)
        self.assertEqual(0, self.clock.elapsed)

    def test_a_plain_callable_is_done_after_start(self):
        runner = TaskRunner(lambda: None)
        runner.start()
        self.assertEqual((True, True, False), (runner.done(), runner.step(), bool(runner)))

    def test_start_runs_the_first_step_and_step_says_when_it_is_over(self):
        seen = []
        runner = TaskRunner(count_to, 2, seen=seen)

        def state():
            return seen, runner.started(), runner.done(), bool(runner)

        self.assertEqual(([], False, False, True), state())
        runner.start()
        self.assertEqual(([0], True, False, True), state())
        self.assertIs(False, runner.step())
        self.assertIs(True, runner.step())
        self.assertEqual(([0, 1], True, True, False), state())
        self.assertIs(True, runner.step())

    def test_run_to_completion_goes_on_from_where_it_is(self):
        seen = []
        runner = TaskRunner(count_to, 3, seen)
        runner.start()
        self.assertEqual("counted", runner.run_to_completion())
        self.assertEqual([0, 1, 2], seen)

    def test_any_callable_that_gives_a_generator_is_a_task(self):
        class Counter:
            def __call__(self):
                yield from count_to(2, seen)

        seen = []
        TaskRunner(Counter())()
        TaskRunner(functools.partial(count_to, 1), seen)()
        self.assertEqual([0, 1, 0], seen)

    def test_misuse_is_refused(self):
        self.assertRaises(TypeError, TaskRunner, count_to(1, []))
        runner = TaskRunner(count_to, 1, [])
        self.assertRaises(RuntimeError, runner.step)
        runner.start()
        self.assertRaises(RuntimeError, runner.start)

    def test_any_exception_ends_the_task_and_reaches_the_caller(self):
        for error in (Boom(), Fatal(), SystemExit(1), KeyboardInterrupt()):
            runner = TaskRunner(fail_after_a_step, error)
            self.assertIs(error, self.assertRaises(type(error), runner))
            self.assertTrue(runner.done())

    def test_time_is_monotonic_outside_a_fake_clock(self):
        self.doCleanups()
        with mock.patch("time.monotonic", return_value=12.5):
            self.assertEqual(12.5, now())


class CancellingTest(SchedulerTest):
    def test_cancel_raises_generator_exit_at_the_yield(self):
        runner = TaskRunner(self.work, "a", 10)
        runner.start()
        runner.cancel()
        runner.cancel()
        self.assertEqual({"a started": 0, "a cancelled": 0}, self.log)
        self.assertEqual((True, False, True), (runner.done(), bool(runner), runner.step()))

    def test_a_task_cancelled_before_its_start_never_runs(self):
        task = mock.Mock()
        runner = TaskRunner(task)
        runner.cancel()
        runner()
        task.assert_not_called()

    def test_an_error_in_cleaning_up_reaches_whoever_cancels(self):
        runner = TaskRunner(fail_when_cancelled, Boom())
        runner.start()
        self.assertRaises(Boom, runner.cancel)
        self.assertTrue(runner.done())

    def test_a_cancel_from_another_thread_ends_the_sleep(self):
        runner = TaskRunner(self.work, "a", 10)
        self.later(1, runner.cancel)
        runner()
        self.assertEqual((1, 1), (self.log["a cancelled"], self.time))

    def test_a_cancel_from_another_thread_joins_a_slow_group(self):
        runner = TaskRunner(PollingTaskGroup([lambda: self.slow_call(12)]))
        self.later(1, runner.cancel)
        runner()
        self.assertEqual(12, self.time)

    def test_a_cancel_waits_for_the_yield_after_a_call(self):
        def task():
            self.slow_call(3)
            yield from self.work("a", 10)

        runner = TaskRunner(task)
        self.later(1, runner.cancel)
        runner()
        self.assertEqual({"a started": 3, "a cancelled": 3}, self.log)


class TimeoutTest(SchedulerTest):
    def test_it_arrives_on_time_and_names_the_task(self):
        error = self.assertRaises(Timeout, TaskRunner(sleep, 100), timeout=7.5)
        self.assertEqual(("sleep timed out after 7.5 s", 7.5), (str(error), self.time))

    def test_a_long_wait_time_does_not_delay_it(self):
        self.assertRaises(Timeout, TaskRunner(count_to, 9, []), wait_time=60, timeout=2)
        self.assertEqual(2, self.time)

    def test_a_task_that_ends_in_time_is_left_alone(self):
        TaskRunner(self.work, "a", 1)(timeout=2)
        self.assertEqual(1, self.log["a ended"])

    def test_it_is_raised_by_a_step_taken_by_hand(self):
        runner = TaskRunner(sleep, 100)
        runner.start(timeout=5)
        self.clock.advance(4)
        self.assertFalse(runner.step())
        self.clock.advance(1)
        self.assertRaises(Timeout, runner.step)
        self.assertTrue(runner.done())

    def test_zero_allows_one_step(self):
        seen = []
        self.assertRaises(Timeout, TaskRunner(count_to, 9, seen), timeout=0)
        self.assertEqual([0], seen)

    def test_a_task_may_catch_it_and_end(self):
        def task():
            try:
                yield from sleep(100)
            except Timeout:
                return "gave up"

        self.assertEqual("gave up", TaskRunner(task)(timeout=1))

    def test_a_task_cannot_catch_it_and_go_on(self):
        def task():
            try:
                yield from sleep(100)
            except Timeout:
                yield from self.work("more", 100)

        self.assertRaises(Timeout, TaskRunner(task), timeout=1)
        self.assertEqual(1, self.log["more cancelled"])

    def test_it_never_arrives_inside_a_call(self):
        def task():
            self.slow_call(5)
            self.note("id stored")
            yield

        self.assertRaises(Timeout, TaskRunner(task), timeout=1)
        self.assertEqual({"id stored": 5}, self.log)

    def test_it_reaches_a_runner_that_the_task_is_blocked_on(self):
        def middle():
            TaskRunner(sleep, 100)(timeout=50)

        def outer():
            TaskRunner(middle)()

        error = self.assertRaises(Timeout, TaskRunner(outer), timeout=2)
        self.assertIn("outer timed out", str(error))
        self.assertEqual(2, self.time)


class WrapperTaskTest(SchedulerTest):
    def test_subtasks_run_in_order_with_no_delay_between(self):
        @wrappertask
        def inner(name):
            yield self.work(name, 2)

        @wrappertask
        def outer():
            yield self.work("a", 1)
            yield from inner("b")
            yield inner("c")

        TaskRunner(outer)()
        self.assertEqual([0, 1, 1, 3, 3, 5], list(self.log.values()))

    def test_a_bare_yield_is_one_step_and_results_come_back(self):
        @wrappertask
        def task():
            yield
            return (yield count_to(1, []))

        runner = TaskRunner(task)
        runner.start()
        self.assertEqual([False, True], [runner.step(), runner.step()])
        self.assertEqual("counted", runner.result)

    def test_the_parent_may_catch_a_subtasks_failure_and_go_on(self):
        @wrappertask
        def task(error):
            try:
                yield fail_after_a_step(error)
            except type(error):
                return (yield count_to(1, []))

        self.assertEqual("counted", TaskRunner(task, Boom())())
        self.assertEqual("counted", TaskRunner(task, Fatal())())

    def test_a_cancel_reaches_the_subtask_and_then_the_parent(self):
        @wrappertask
        def task():
            try:
                yield self.work("child", 10)
            except GeneratorExit:
                self.note("parent cancelled")
                raise

        runner = TaskRunner(task)
        runner.start()
        runner.cancel()
        self.assertEqual(["child started", "child cancelled", "parent cancelled"], list(self.log))

    def test_a_timeout_passes_through_the_parent(self):
        @wrappertask
        def task():
            try:
                yield sleep(10)
            except Timeout:
                self.note("seen")
                raise

        self.assertRaises(Timeout, TaskRunner(task), timeout=3)
        self.assertEqual({"seen": 3}, self.log)

    def test_it_wraps_methods_and_plain_functions(self):
        class Thing:
            @wrappertask
            def double(self, number):
                """Twice."""
                return 2 * number

        self.assertEqual(4, TaskRunner(Thing().double, 2)())
        self.assertEqual(("double", "Twice."), (Thing.double.__name__, Thing.double.__doc__))

    def test_a_task_that_is_yielded_without_being_called_is_not_skipped_in_silence(self):
        @wrappertask
        def task():
            yield PollingTaskGroup([self.job("a", 1)])

        self.assertIn("yield task()", str(self.assertRaises(TypeError, TaskRunner(task))))


class OwnershipTest(SchedulerTest):
    """An action keeps a runner in a cookie, and steps it by hand."""

    def action(self, then):
        cookie = TaskRunner(PollingTaskGroup([self.job("a", 10), self.job("b", 20)]))
        cookie.start()
        yield from then(cookie)

    def assert_cancelled_at(self, moment):
        self.assertEqual([moment] * 2, [self.log["a cancelled"], self.log["b cancelled"]])

    def test_the_action_is_woken_as_soon_as_the_cookie_is_done(self):
        def check(cookie):
            while not cookie.step():
                yield

        TaskRunner(self.action, check)()
        self.assertEqual((20, 20), (self.log["b ended"], self.time))

    def test_it_is_cancelled_when_the_action_returns(self):
        TaskRunner(self.action, lambda cookie: sleep(1))()
        self.assert_cancelled_at(1)

    def test_it_is_cancelled_when_the_action_fails(self):
        self.assertRaises(Fatal, TaskRunner(self.action, lambda _: self.work("c", 2, Fatal())))
        self.assert_cancelled_at(2)

    def test_it_is_cancelled_when_the_action_times_out(self):
        self.assertRaises(Timeout, TaskRunner(self.action, lambda _: sleep(50)), timeout=3)
        self.assert_cancelled_at(3)

    def test_it_is_cancelled_with_the_action(self):
        runner = TaskRunner(self.action, lambda _: sleep(50))
        runner.start()
        runner.cancel()
        self.assert_cancelled_at(0)

    def test_what_is_started_while_cleaning_up_is_owned_too(self):
        def task():
            try:
                yield
            finally:
                TaskRunner(PollingTaskGroup([self.job("a", 10), self.job("b", 20)])).start()

        runner = TaskRunner(task)
        runner.start()
        runner.cancel()
        self.assert_cancelled_at(0)

    def test_a_bad_clean_up_spares_no_other_runner_and_hides_no_failure(self):
        def task():
            TaskRunner(fail_when_cancelled, Fatal()).start()
            yield from self.action(lambda _: self.work("c", 1, Boom()))

        self.assertRaises(Boom, TaskRunner(task))
        self.assert_cancelled_at(1)

    def test_a_bad_clean_up_fails_an_action_that_had_succeeded(self):
        self.assertRaises(Boom, TaskRunner(lambda: TaskRunner(fail_when_cancelled, Boom()).start()))

    def test_a_runner_started_elsewhere_is_only_borrowed(self):
        runner = TaskRunner(self.work, "a", 5)
        runner.start()
        TaskRunner(runner.step)()
        runner.run_to_completion()
        self.assertEqual(5, self.log["a ended"])
