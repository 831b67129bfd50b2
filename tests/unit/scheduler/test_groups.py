import functools
import graphlib
import itertools
import sys

import mock

from heatlite.scheduler import (
    DependencyTaskGroup,
    PollingTaskGroup,
    TaskRunner,
    Timeout,
    sleep,
    wrappertask,
)
from tests.unit.scheduler.base import Boom, Fatal, SchedulerTest


class PollingTaskGroupTest(SchedulerTest):
    def test_members_run_together_and_what_follows_waits_for_the_last(self):
        @wrappertask
        def scale(indices):
            yield PollingTaskGroup.from_task_with_args(self.work, "abc", indices)()
            self.note("reloaded")

        TaskRunner(scale, [3, 1, 2])()
        self.assertEqual([0, 0, 0, 1, 2, 3, 3], list(self.log.values()))
        self.assertEqual("reloaded", list(self.log)[-1])

    def test_an_empty_group_is_done_after_start(self):
        for group in (PollingTaskGroup([]), DependencyTaskGroup({})):
            runner = TaskRunner(group)
            runner.start()
            self.assertTrue(runner.done())

    def test_start_runs_the_first_step_of_each_member(self):
        runner = TaskRunner(PollingTaskGroup(self.job(name, 1) for name in "ab"))
        runner.start()
        self.assertEqual(["a started", "b started"], list(self.log))
        runner.cancel()

    def test_arguments_are_paired_as_map_pairs_them(self):
        task = mock.Mock()
        group = PollingTaskGroup.from_task_with_args(task, "ab", itertools.count(), key=[7, 8, 9])
        TaskRunner(group)()
        self.assertEqual([mock.call("a", 0, key=7), mock.call("b", 1, key=8)], task.call_args_list)

    def test_a_group_can_be_run_again(self):
        task = mock.Mock()
        group = PollingTaskGroup(iter([task, task]))
        TaskRunner(group)()
        TaskRunner(group)()
        self.assertEqual(4, task.call_count)

    def test_a_slow_call_in_one_member_delays_no_other(self):
        TaskRunner(PollingTaskGroup([lambda: self.slow_call(30), self.job("a", 1)]))()
        self.assertEqual((1, 30), (self.log["a ended"], self.time))

    def test_stepping_by_hand_lets_the_members_run(self):
        runner = TaskRunner(PollingTaskGroup([self.job("a", 3)]))
        runner.start()
        for _ in range(20):
            self.clock.advance(1)
            runner.step()
        self.assertTrue(runner.done())
        self.assertIn("a ended", self.log)

    def test_nesting_adds_no_delay(self):
        task = self.job("a", 1.5)
        for _ in range(50):
            task = PollingTaskGroup([task])
        TaskRunner(task)()
        self.assertEqual(1.5, self.time)


class StoppingTest(SchedulerTest):
    def test_any_failure_is_raised_and_cancels_the_siblings_at_once(self):
        for error in (Boom(), Fatal(), SystemExit(1), KeyboardInterrupt(), GeneratorExit()):
            self.log, began = {}, self.time
            group = PollingTaskGroup([self.job("a", 9), self.job("b", 1, error)])
            self.assertIs(error, self.assertRaises(type(error), TaskRunner(group)))
            self.assertEqual(began + 1, self.log["a cancelled"])

    def test_a_member_that_has_not_begun_does_not_begin_after_a_failure(self):
        group = PollingTaskGroup([mock.Mock(side_effect=Boom), self.job("a", 1)], grace_period=5)
        self.assertRaises(Boom, TaskRunner(group))
        self.assertEqual({}, self.log)

    def test_siblings_get_the_grace_period_and_their_failures_come_second(self):
        jobs = [("a", 1, Boom()), ("b", 2, Fatal()), ("c", 3), ("d", 99)]
        group = PollingTaskGroup([self.job(*job) for job in jobs], grace_period=3)
        self.assertRaises(Boom, TaskRunner(group))
        self.assertEqual((3, 4, 4), (self.log["c ended"], self.log["d cancelled"], self.time))

    def test_the_grace_period_ends_with_the_last_sibling(self):
        group = PollingTaskGroup([self.job("a", 1, Boom()), self.job("b", 2)], grace_period=240)
        self.assertRaises(Boom, TaskRunner(group))
        self.assertEqual(2, self.time)

    def test_a_timeout_during_the_grace_period_does_not_hide_the_failure(self):
        group = PollingTaskGroup([self.job("a", 1, Boom()), self.job("b", 99)], grace_period=50)
        self.assertRaises(Boom, TaskRunner(group), timeout=2)
        self.assertEqual(2, self.log["b cancelled"])

    def test_an_error_in_a_siblings_clean_up_does_not_hide_the_failure(self):
        def untidy():
            try:
                yield from sleep(9)
            finally:
                raise Fatal

        self.assertRaises(Boom, TaskRunner(PollingTaskGroup([untidy, self.job("a", 1, Boom())])))

    def test_a_sibling_finishes_its_call_and_is_joined(self):
        def create():
            self.slow_call(7)
            yield from self.work("a", 9)

        self.assertRaises(Boom, TaskRunner(PollingTaskGroup([create, self.job("b", 1, Boom())])))
        self.assertEqual((7, 7), (self.log["a cancelled"], self.time))

    def test_a_sibling_that_blocks_on_a_runner_is_cancelled_too(self):
        def blocked():
            TaskRunner(self.work, "a", 9)()
            self.note("went on")

        self.assertRaises(Boom, TaskRunner(PollingTaskGroup([blocked, self.job("b", 1, Boom())])))
        self.assertEqual({"a started": 0, "b started": 0, "a cancelled": 1}, self.log)

    def test_a_timeout_cancels_nested_members_without_grace(self):
        inner = PollingTaskGroup([self.job("a", 9)], grace_period=60)
        self.assertRaises(Timeout, TaskRunner(PollingTaskGroup([inner])), timeout=2)
        self.assertEqual(2, self.log["a cancelled"])


class DependencyTaskGroupTest(SchedulerTest):
    def run_graph(self, graph, jobs, **options):
        group = DependencyTaskGroup(graph, lambda node: self.work(node, *jobs[node]), **options)
        TaskRunner(group)()

    def starts(self):
        return {what[0]: time for what, time in self.log.items() if what.endswith("started")}

    def test_a_node_waits_for_its_own_requirements_and_no_others(self):
        self.run_graph({"c": "a", "d": "bc"}, {"a": [1], "b": [5], "c": [1], "d": [1]})
        self.assertEqual({"a": 0, "b": 0, "c": 1, "d": 5}, self.starts())

    def test_reverse_turns_the_edges_around(self):
        self.run_graph({"b": "a", "c": "a"}, {"a": [1], "b": [2], "c": [3]}, reverse=True)
        self.assertEqual({"b": 0, "c": 0, "a": 3}, self.starts())

    def test_nodes_are_their_own_tasks_by_default(self):
        first, second = self.job("a", 1), self.job("b", 1)
        TaskRunner(DependencyTaskGroup({second: [first]}))()
        self.assertEqual({"a": 0, "b": 1}, self.starts())

    def test_a_cycle_is_refused_before_anything_runs(self):
        for graph in ({"a": "b", "b": "a", "c": ""}, {"a": "a"}):
            self.assertRaises(graphlib.CycleError, self.run_graph, graph, {"c": [1]})
        self.assertEqual({}, self.log)

    def test_nothing_starts_during_the_grace_period(self):
        jobs = {"a": [1, Boom()], "b": [2], "c": [1], "d": [1]}
        self.assertRaises(Boom, self.run_graph, {"c": "a", "d": "b"}, jobs, grace_period=9)
        self.assertEqual({"a started": 0, "b started": 0, "b ended": 2}, self.log)


class CostTest(SchedulerTest):
    def chain(self, length):
        done = []
        graph = {node: [node - 1] for node in range(1, length)}
        TaskRunner(DependencyTaskGroup(graph, done.append))()
        self.assertEqual(list(range(length)), done)

    def nested(self, count):
        volumes = PollingTaskGroup.from_task_with_args(sleep, [2, 3])
        instance = DependencyTaskGroup({volumes: [functools.partial(sleep, 4)]})
        TaskRunner(PollingTaskGroup([instance] * count))()

    def calls(self, function, size):
        """How many Python calls it takes, in all green threads."""
        counter = itertools.count()
        previous = sys.getprofile()
        sys.setprofile(lambda *_: next(counter))
        try:
            function(size)
        finally:
            sys.setprofile(previous)
        return next(counter)

    def test_a_long_chain_never_sleeps_and_has_no_thread_for_a_waiting_node(self):
        self.chain(10_000)
        self.assertEqual(0, self.clock.elapsed)
        self.assertLessEqual(self.threads.most, 2)

    def test_a_thousand_nested_groups_take_their_critical_path(self):
        self.nested(1000)
        self.assertEqual(7, self.time)

    def test_work_grows_in_step_with_size(self):
        for shape in (self.chain, self.nested):
            self.assertLess(self.calls(shape, 400), 12 * self.calls(shape, 40))
