"""Counts turns; nothing is timed."""

import json
import resource
import time

import mock
import testtools

from heatlite.engine import find_faults
from heatlite.plugin.registry import Registry
from heatlite.scheduler import DependencyTaskGroup, PollingTaskGroup, TaskRunner, green, sharing
from heatlite.template import definition
from heatlite.template.definition import Definition, Library
from heatlite.template.limits import Limits
from heatlite.testing import Lab

VERSION = {"heat_template_version": "2021-04-16"}


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def together(*functions):
    """Their results, each worked out on a share of its own."""
    events = [green.event() for _ in functions]

    def run(function, event):
        try:
            event.send(function())
        except BaseException as error:
            event.send_exception(error)

    for pair in zip(functions, events, strict=True):
        green.spawn(run, *pair)
    return [event.wait() for event in events]


def beside(work, look=lambda: None):
    """The result of `work`, and what a neighbour saw at each turn that it got meanwhile."""
    done, seen = [], []

    def neighbour():
        while not done:
            seen.append(look())
            green.pause()

    def worker():
        try:
            return work()
        finally:
            done.append(True)

    return together(worker, neighbour)[0], seen


def faults(limits=None, **sections):
    found = Definition("t", {"t": json.dumps(VERSION | sections)})
    return [str(fault) for fault in find_faults(found, Registry(), limits or Limits())]


def valued(value):
    return {"type": "OS::Heat::Value", "properties": {"value": value}}


def slow_yaql(rounds=200):
    inner = f"range({rounds}).select(range(200).select($ * 2).sum()).sum()"
    return {"yaql": {"expression": inner if rounds < 200 else f"range(200).select({inner}).sum()"}}


class SharingTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.enterContext(sharing.enabled())

    def test_a_large_group_takes_turns_with_a_single_thread(self):
        ran = []
        group = PollingTaskGroup([lambda: ran.append(spin(0.002))] * 100)
        _, seen = beside(TaskRunner(group), lambda: len(ran))
        self.assertEqual(100, len(ran))
        self.assertLessEqual(max(b - a for a, b in zip(seen, [*seen[1:], 100], strict=True)), 5)

    def test_what_most_wait_for_starts_first_in_each_of_many_graphs(self):
        started = []
        graph = {"disk": [], "server": [], "attachment": ["disk", "server"], "address": ["server"]}
        member = DependencyTaskGroup(graph, started.append)
        TaskRunner(PollingTaskGroup([member] * 20))()
        self.assertEqual(["server"] * 20, started[:20])
        self.assertEqual(80, len(started))

    def test_a_share_is_behind_while_its_threads_wait_to_start(self):
        seen = []
        TaskRunner(PollingTaskGroup([lambda: seen.append(sharing.is_behind())] * 3))()
        self.assertEqual([True, True, False], seen)

    def test_work_under_way_ends_before_more_is_started(self):
        under_way, most = [], []

        def request():
            under_way.append(spin(0.002))
            for _ in range(4):
                green.pause()
            most.append(len(under_way))
            under_way.pop()

        TaskRunner(PollingTaskGroup([request] * 50))()
        self.assertLessEqual(max(most), 6)

    def test_a_thread_that_never_rests_does_not_keep_others_from_starting(self):
        started, passes = [], []

        def restless():
            spin(sharing.SLICE_SECONDS * 1.1)
            while not started and len(passes) < 1000:
                passes.append(green.pause())

        TaskRunner(PollingTaskGroup([restless, lambda: started.append(True)]))()
        self.assertLess(len(passes), 20)

    def test_long_work_takes_turns_with_long_work(self):
        order = []

        def work(name):
            for _ in range(6):
                spin(sharing.SLICE_SECONDS * 1.1)
                order.append(name)
                sharing.maybe_yield()

        together(lambda: work("a"), lambda: work("b"))
        self.assertIn("".join(order), ("ab" * 6, "ba" * 6, "ab" + "ba" * 5))

    def test_new_work_waits_behind_that_of_its_own_tenant_and_no_other(self):
        order = []

        def work(tenant, name):
            sharing.work_for(tenant)
            order.append(name)

        def busy():
            sharing.work_for("a")
            green.spawn(work, "a", "own")
            green.spawn(work, "b", "other")
            spin(sharing.SLICE_SECONDS * 1.1)
            sharing.maybe_yield()
            order.append("busy")
            while len(order) < 3:
                green.pause()

        together(busy)
        self.assertEqual(["other", "busy", "own"], order)

    def test_a_thread_that_leaves_the_line_early_is_not_woken_later(self):
        def impatient():
            with testtools.ExpectedException(TimeoutError), green.time_limit(0.001):
                spin(sharing.SLICE_SECONDS * 1.1)
                sharing.maybe_yield()
            later = green.event()
            green.spawn(lambda: (green.pause(0.01), later.send("sent")))
            return later.wait()

        self.assertEqual(["sent"], together(impatient))

    def test_others_run_while_a_large_template_is_checked(self):
        resources = {f"r{n}": valued({"list_join": ["", ["a"]]}) for n in range(3000)}
        found, seen = beside(lambda: faults(resources=resources))
        self.assertEqual([], found)
        self.assertGreater(len(seen), 5)

    def test_others_run_unbounded_during_a_slow_expression_which_is_still_stopped(self):
        pattern = {"type": "string", "default": "a" * 60 + "!"}
        pattern["constraints"] = [{"allowed_pattern": "(a+)+$"}]
        usual = resource.getrlimit(resource.RLIMIT_DATA)
        faults(resources={"r": valued(slow_yaql(1))})

        def look():
            spin(0.1)
            return resource.getrlimit(resource.RLIMIT_DATA)

        for sections in ({"parameters": {"p": pattern}}, {"resources": {"r": valued(slow_yaql())}}):
            limits = Limits(max_expression_seconds=0.2)
            found, seen = beside(lambda: faults(limits, **sections), look)  # noqa: B023
            self.assertIn("max_expression_seconds", found[0])
            self.assertEqual({usual}, set(seen))
            # Were it charged for the neighbour's time, it would end within 3 turns.
            self.assertGreater(len(seen), 4)

    def test_expressions_that_interrupt_each_other_stay_apart(self):
        def check(number):
            expression = f"[{', '.join([str(number)] * 4000)}][0] = {number}"
            limits = Limits(max_expression_seconds=30, max_yaql_items=5000)
            return faults(limits, resources={"r": valued({"yaql": {"expression": expression}})})

        self.assertEqual([[], []], together(lambda: check(11), lambda: check(22)))

    def test_a_file_that_several_threads_want_is_parsed_once(self):
        text = json.dumps(VERSION | {"resources": {f"r{n}": valued(n) for n in range(2000)}})
        library = Library(Definition("t", {"t": text}), Limits())
        with mock.patch.object(
            definition, "parse_template", wraps=definition.parse_template
        ) as parse:
            together(*[lambda: library.template("t")] * 3)
        self.assertEqual(1, parse.call_count)

    def test_a_stack_is_built_although_threads_switch_at_every_chance(self):
        self.enterContext(mock.patch.object(sharing._RunQueue, "is_due", lambda rota: True))
        chosen = {"if": ["outer", {"get_attr": ["first", "value"]}, "wrong"]}
        template = {
            "conditions": {"inner": {"equals": [1, 1]}, "outer": {"and": ["inner", "inner"]}},
            "resources": {"first": valued("right"), **{f"r{n}": valued(chosen) for n in range(5)}},
            "outputs": {"o": {"value": [{"get_attr": [f"r{n}", "value"]} for n in range(5)]}},
        }
        with Lab() as lab:
            self.assertEqual(["right"] * 5, lab.apply(template).outputs["o"])
