"""No function can make the engine spend unbounded time or memory."""

import gc
import itertools
import json
import resource
import signal
import subprocess
import sys
import textwrap
import weakref

import mock
import testtools

from heatlite.template import bounds
from heatlite.template.limits import Limits
from tests.unit.scheduler.test_sharing import spin
from tests.unit.template.checking import faults, value


def template(*expressions, **sections):
    resources = {f"r{n}": value(one) for n, one in enumerate(expressions)}
    return json.dumps({"heat_template_version": "wallaby", "resources": resources, **sections})


class FunctionLimitsTest(testtools.TestCase):
    def assertPastLimit(self, option, text, **inputs):
        (found,) = faults(text, **inputs)
        self.assertRegex(found, rf"^t\.yaml:1: (?!warning).*the limit .* \[limits\] {option}$")

    def test_repeat_is_refused_before_it_makes_a_billion_items(self):
        for_each = {name: list("0123456789") for name in "abcdefghi"}
        call = {"repeat": {"for_each": for_each, "template": "abcdefghi"}}
        self.assertPastLimit("max_repeat_items", template(call))

    def test_functions_that_multiply_text_are_refused_before_they_do(self):
        long = "x" * 100_000
        for call in (
            {"str_replace": {"template": long, "params": {"x": long}}},
            {"list_join": [long, [""] * 10_000]},
            {"repeat": {"for_each": {"x": [long]}, "template": long}},
            {"repeat": {"for_each": {"y": ["z"] * 10_000}, "template": long}},
        ):
            self.assertPastLimit("max_value_size", template(call))

    def test_a_value_cannot_double_from_resource_to_resource(self):
        doubling = [[{"get_attr": [f"r{n}", "value"]}] * 2 for n in range(60)]
        limits = Limits(max_value_size=100_000)
        self.assertPastLimit("max_value_size", template("x", *doubling), limits=limits)

    def test_a_value_cannot_deepen_without_end(self):
        deepening = [[{"get_attr": [f"r{n}", "value"]}] for n in range(200)]
        self.assertPastLimit("max_nesting", template("x", *deepening))

    def test_a_chain_of_conditions_cannot_exhaust_the_stack(self):
        conditions = {f"c{n}": {"not": f"c{n + 1}"} for n in range(2000)} | {"c2000": True}
        self.assertPastLimit("max_nesting", template({"if": ["c0", 1, 2]}, conditions=conditions))

    def test_nor_can_a_short_chain_of_deep_conditions(self):
        conditions = {"c50": True}
        for n in range(50):
            conditions[f"c{n}"] = f"c{n + 1}"
            for _ in range(80):
                conditions[f"c{n}"] = {"not": conditions[f"c{n}"]}
        self.assertPastLimit("max_nesting", template({"if": ["c0", 1, 2]}, conditions=conditions))

    def test_yaql_is_bounded_in_items_memory_and_time(self):
        before = resource.getrlimit(resource.RLIMIT_DATA), signal.getitimer(signal.ITIMER_VIRTUAL)
        for option, expression in (
            ("max_yaql_items", "sequence().toList()"),
            ("max_yaql_memory", "'a' * 1000000000"),
            ("max_yaql_memory", "shiftBitsLeft(1, 4000000000)"),
            ("max_expression_seconds", "range(99).select(range(99).select(range(99).sum()))"),
            ("max_expression_seconds", "('a' * 60 + 'b') =~ '(a+)+$'"),
        ):
            self.assertPastLimit(option, template({"yaql": {"expression": expression}}))
        after = resource.getrlimit(resource.RLIMIT_DATA), signal.getitimer(signal.ITIMER_VIRTUAL)
        self.assertEqual(before, after)

    def test_yaql_takes_a_text_as_long_as_users_bring(self):
        call = {"yaql": {"expression": "$.data.toUpper().len()", "data": "x" * 200_000}}
        self.assertEqual([], faults(template(call)))

    def test_values_and_expressions_count_together(self):
        text = template(*[{"str_replace": {"template": "a" * 99, "params": {"a": "b" * 999}}}] * 9)
        self.assertEqual([], faults(text, limits=Limits(max_total_value_size=2_000_000)))
        self.assertPastLimit(
            "max_total_value_size", text, limits=Limits(max_total_value_size=500_000)
        )
        with mock.patch("heatlite.template.definition.own_time") as clock:
            clock.side_effect = itertools.count(step=0.9)
            call = {"yaql": {"expression": "1"}}
            self.assertEqual([], faults(template(*[call] * 60)))
            self.assertPastLimit("max_total_expression_seconds", template(*[call] * 70))

    def test_the_bounds_blame_no_other_thread_and_harm_none(self):
        script = """
            import hashlib, os, signal, threading
            from heatlite.template import bounds

            def elsewhere():
                with bounds.within(0.001, 1):
                    hashlib.sha512(bytes(2**26)).digest()
                done.append(True)

            done = []
            with bounds.within(0.05, 2**28):
                for _ in range(3):
                    thread = threading.Thread(target=elsewhere)
                    thread.start()
                    thread.join()
            os.kill(os.getpid(), signal.SIGVTALRM)
            print(len(done))
        """
        said = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True)
        self.assertEqual("3\n", said)

    def test_time_runs_out_even_if_it_first_does_so_in_a_finalizer(self):
        def count():
            for _ in range(10**8):
                pass

        def guarded():
            with bounds.within(0.01), mock.patch("sys.unraisablehook"):
                weakref.finalize(set(), count)
                count()

        self.assertRaises(bounds.OutOfTime, guarded)

    def test_the_time_of_the_garbage_collector_does_not_count(self):
        class Slow:
            def __del__(self):
                spin(0.3)
                collected.append(True)

        collected, cycle = [], Slow()
        cycle.itself = cycle
        with bounds.within(0.2):
            del cycle
            gc.collect()
            # Long enough for the timer to come again.
            spin(0.08)
        self.assertEqual([True], collected)

    def test_a_limit_of_yaql_can_be_raised(self):
        text = template({"yaql": {"expression": "range(10001).toList().len()"}})
        self.assertPastLimit("max_yaql_items", text)
        self.assertEqual([], faults(text, limits=Limits(max_yaql_items=10_001)))

    def test_yaql_takes_ten_thousand_items_by_default(self):
        call = {"yaql": {"expression": "$.data.len()", "data": list(range(10_000))}}
        self.assertEqual([], faults(template(call)))

    def test_a_pattern_that_backtracks_is_stopped(self):
        parameters = {"p": {"type": "string", "constraints": [{"allowed_pattern": "(a+)+$"}]}}
        self.assertPastLimit(
            "max_expression_seconds",
            template({"get_param": "p"}, parameters=parameters),
            parameters={"p": "a" * 60 + "b"},
        )
