"""Random trees of graphs, compared with the schedule that the rules give on paper."""

import math
from dataclasses import dataclass

import testtools
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from heatlite.scheduler import (
    DependencyTaskGroup,
    FakeClock,
    PollingTaskGroup,
    TaskRunner,
    Timeout,
    sleep,
)
from tests.unit.scheduler.base import Boom, Fatal, ThreadCount

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.too_slow],
)


@dataclass(eq=False)
class Leaf:
    seconds: float
    error: BaseException | None


@dataclass(eq=False)
class Group:
    requires: dict
    grace: float
    timeout: float | None
    #: How its parent runs it.
    style: str


@st.composite
def trees(draw, troubled):
    drawn = []

    def duration(most):
        # Each has a fraction of its own, so that unrelated things never happen at the same time.
        drawn.append(draw(st.integers(0, most)) + 2.0 ** -(len(drawn) + 1))
        return drawn[-1]

    def one_in(odds):
        return troubled and draw(st.integers(1, odds)) == odds

    def node(depth):
        if depth == 3 or len(drawn) > 8 or (depth and draw(st.integers(0, 2)) < 2):
            return Leaf(duration(4), draw(st.sampled_from([Boom, Fatal]))() if one_in(4) else None)
        grace = duration(3) if len(drawn) < 8 and one_in(2) else 0
        timeout = duration(9) if len(drawn) < 8 and one_in(5) else None
        requires = {}
        for _ in range(draw(st.integers(0 if depth else 2, 6))):
            if len(drawn) < 12:
                requires[node(depth + 1)] = [other for other in requires if draw(st.booleans())]
        style = draw(st.sampled_from(["subtask", "cookie", "blocking"]))
        return Group(requires, grace, timeout, style)

    return node(0), duration(9) if one_in(3) else math.inf


def predict(node, start, stop):
    """When `node` ends, its error, and each leaf's (start, end, how), if it is cancelled at `stop`."""
    if isinstance(node, Leaf):
        end = start + node.seconds
        if end > stop:
            return stop, None, {node: (start, stop, "cancelled")}
        return end, node.error, {node: (start, end, "failed" if node.error else "finished")}

    deadline = math.inf if node.timeout is None else start + node.timeout
    limit = min(stop, deadline)
    end, failures, leaves = predict_members(node, start, limit, limit)
    failed_at, error = min(failures, key=lambda failure: failure[0], default=(None, None))
    if error is not None:
        cancel_at = min(limit, failed_at + node.grace)
        end, _, leaves = predict_members(node, start, failed_at, cancel_at)
    elif end >= deadline:
        error = Timeout
    # A cancel overtakes what has yet to be raised.
    return end, None if end >= stop else error, leaves


def predict_members(group, start, last_start, cancel_at):
    last_end, succeeded, failures, leaves = start, {}, [], {}
    for member, required in group.requires.items():
        begin = max((succeeded.get(other, math.inf) for other in required), default=start)
        if begin < last_start:
            end, error, more = predict(member, begin, cancel_at)
            last_end, leaves = max(last_end, end), leaves | more
            if error is None:
                succeeded[member] = end
            else:
                failures.append((end, error))
    return last_end, failures, leaves


class Run:
    def __init__(self, tree, cancel_at):
        self.leaves, self.error = {}, None
        with FakeClock() as self._clock, ThreadCount() as threads:
            try:
                TaskRunner(self._until, tree, cancel_at)()
            except (Boom, Fatal, Timeout) as error:
                self.error = Timeout if isinstance(error, Timeout) else error
            self.end, self.threads_left = self._clock.elapsed, threads.alive

    def _until(self, tree, cancel_at):
        work = TaskRunner(PollingTaskGroup([lambda: self._task(tree)]))
        alarm = TaskRunner(sleep, cancel_at)
        work.start()
        alarm.start()
        while work and alarm:
            yield
            work.step()
            alarm.step()

    def _task(self, node):
        if isinstance(node, Leaf):
            return (yield from self._leaf(node))
        if any(node.requires.values()):
            group = DependencyTaskGroup(node.requires, self._task, grace_period=node.grace)
        else:
            members = [lambda member=member: self._task(member) for member in node.requires]
            group = PollingTaskGroup(members, grace_period=node.grace)
        runner = TaskRunner(group)
        if node.style == "subtask":
            yield from runner.as_task(node.timeout)
        elif node.style == "blocking":
            runner(timeout=node.timeout)
        else:
            runner.start(node.timeout)
            while not runner.step():
                yield

    def _leaf(self, leaf):
        assert leaf not in self.leaves
        start, how = self._clock.elapsed, "cancelled"
        self.leaves[leaf] = (start, math.inf, "running")
        try:
            yield from sleep(leaf.seconds)
            how = "failed" if leaf.error else "finished"
        finally:
            self.leaves[leaf] = (start, self._clock.elapsed, how)
        if leaf.error:
            raise leaf.error


class RandomGraphTest(testtools.TestCase):
    def check(self, tree, cancel_at):
        run = Run(tree, cancel_at)
        end, error, leaves = predict(tree, 0, cancel_at)
        self.assertEqual(0, run.threads_left)
        self.assertIs(error, run.error)
        self.assertAlmostEqual(end, run.end, delta=5e-5)
        self.assertEqual(leaves.keys(), run.leaves.keys())
        for leaf, (start, end, how) in leaves.items():
            self.assertAlmostEqual(start, run.leaves[leaf][0], delta=5e-5)
            self.assertAlmostEqual(end, run.leaves[leaf][1], delta=5e-5)
            self.assertEqual(how, run.leaves[leaf][2])

    @SEEDED
    @given(trees(troubled=False))
    def test_each_node_starts_the_moment_its_requirements_end(self, case):
        self.check(*case)

    @settings(SEEDED, max_examples=400)
    @given(trees(troubled=True))
    def test_the_first_failure_is_raised_and_all_that_started_is_finished_or_cancelled(self, case):
        self.check(*case)
