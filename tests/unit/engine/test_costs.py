"""What operations cost, by counting: the quick form of benchmarks/growth.py, scale.py and fleet.py."""

import collections
import contextlib
import sys
from unittest import mock

import sqlalchemy as sa
import testtools

from heatlite.cloud.settings import CloudSettings
from heatlite.simulator import Timings
from heatlite.template import document
from heatlite.testing import Lab
from tests.unit.engine.base import attachment, server, stack, volume

BOOT, VOLUME, ATTACH = 60, 10, 10


def value(of):
    return {"type": "OS::Heat::Value", "properties": {"value": of}}


def labelled(last, **resources):
    outputs = {"value": {"value": {"get_attr": [last, "value"]}}}
    return {"parameters": {"value": {"type": "string"}}, "resources": resources, "outputs": outputs}


FILES = {
    "cell.yaml": labelled(
        "second",
        first=value({"get_param": "value"}) | {"type": "leaf.yaml"},
        second=value({"get_attr": ["first", "value"]}) | {"type": "leaf.yaml"},
    ),
    "leaf.yaml": labelled(
        "echo", secret={"type": "OS::Heat::RandomString"}, echo=value({"get_param": "value"})
    ),
    "node.yaml": stack(
        server=server(),
        data=volume(),
        logs=volume(),
        data_attachment=attachment("server", "data"),
        logs_attachment=attachment("server", "logs"),
    ),
}


def group(count, member):
    properties = {"count": count, "resource_def": member}
    return stack(group={"type": "OS::Heat::ResourceGroup", "properties": properties})


def wide(count, member_type="OS::Heat::Value"):
    outputs = {"values": {"value": {"get_attr": ["group", "value"]}}}
    return group(count, value("member-%index%") | {"type": member_type}) | {"outputs": outputs}


def nested(count):
    return wide(count, "cell.yaml")


def chain(count):
    links = {f"link{n}": value({"get_attr": [f"link{n - 1}", "value"]}) for n in range(1, count)}
    return stack(link0=value("first"), **links)


@contextlib.contextmanager
def counting(lab, functions):
    """`functions` are the calls that Python makes, which stand in for processor time."""
    counts = collections.Counter()

    def on_statement(connection, cursor, statement, parameters, context, is_many):
        counts["statements"] += 1
        counts["commits"] += statement == "BEGIN IMMEDIATE"
        if statement.startswith("INSERT INTO resources"):
            counts["rows"] += len(parameters) if is_many else 1

    def on_function(frame, event, argument):
        counts["functions"] += 1

    began, calls, profiler = lab.clock.elapsed, len(lab.simulator.calls), sys.getprofile()
    sa.event.listen(sa.Engine, "before_cursor_execute", on_statement)
    try:
        with mock.patch.object(document, "parse", side_effect=document.parse) as parse:
            sys.setprofile(on_function if functions else profiler)
            yield counts
    finally:
        sys.setprofile(profiler)
        sa.event.remove(sa.Engine, "before_cursor_execute", on_statement)
    counts.update(parses=parse.call_count, seconds=lab.clock.elapsed - began)
    counts.update("reads" if c.method == "GET" else "writes" for c in lab.simulator.calls[calls:])


class CostTest(testtools.TestCase):
    def life(self, lab, template, only=None, functions=False):
        operations = {
            "create": lambda: lab.apply(template, files=FILES),
            "plan": lambda: lab.plan(template, files=FILES),
            "update": lambda: lab.apply(template, files=FILES),
            "resources": lab.resources,
            "delete": lab.delete,
        }
        costs = {}
        for name in only or operations:
            with counting(lab, functions) as costs[name]:
                result = operations[name]()
            self.assertFalse(getattr(result, "failed", False), name)
        return costs


class GrowthTest(CostTest):
    def check(self, workload, count, size, files):
        """Each of `count` members has `size` resources, and all come from that many `files`."""
        lab = self.enterContext(Lab())
        # The first run also loads code.
        self.life(lab, workload(1))
        one, tenth, whole = (
            self.life(lab, workload(members), functions=True) for members in (1, count // 10, count)
        )
        for name, costs in whole.items():
            message = f"{name}: {costs}, and a tenth of it {tenth[name]}"
            small, large = (x[name]["functions"] - one[name]["functions"] for x in (tenth, whole))
            self.assertLessEqual(large / (count - 1), 1.2 * small / (count // 10 - 1), message)
            self.assertLessEqual(costs["commits"], 5, message)
            self.assertLessEqual(costs["statements"], 80, message)
            self.assertLessEqual(costs["rows"], count * size + 3, message)
            self.assertLessEqual(costs["parses"], 2 * files, message)
            self.assertEqual(0, costs["reads"] + costs["writes"], message)
            self.assertLess(costs["seconds"], 0.01, message)
        for figure in ("functions", "commits", "rows", "parses"):
            self.assertGreater(whole["create"][figure], 0, f"{figure} are not being counted")

    def test_a_wide_group(self):
        self.check(wide, 100, size=1, files=1)

    def test_an_unchanged_update_writes_no_row_for_a_member(self):
        costs = self.life(self.enterContext(Lab()), wide(50), ("create", "update"))
        self.assertLessEqual(costs["update"]["rows"], 2)

    def test_reading_drift_costs_next_to_nothing_without_cloud_objects(self):
        lab, functions = self.enterContext(Lab()), {}
        lab.apply(nested(10), files=FILES)
        for refresh in (False, True):
            with counting(lab, functions=True) as counts:
                lab.plan(nested(10), files=FILES, refresh=refresh)
            functions[refresh] = counts["functions"]
        self.assertLess(functions[True], 1.02 * functions[False])

    def test_nested_stacks(self):
        self.check(nested, 20, size=7, files=3)

    def test_a_chain(self):
        self.check(chain, 50, size=1, files=1)


class RollingUpdateTest(CostTest):
    def update(self, count):
        policy = {"rolling_update": {"max_batch_size": 1, "min_in_service": count}}
        with Lab() as lab:
            for salt in ("old", "new"):
                member = {"type": "OS::Heat::RandomString", "properties": {"salt": salt}}
                template = group(count, member)
                template["resources"]["group"]["update_policy"] = policy
                costs = self.life(lab, template, ["update"], functions=salt == "new")
        return costs["update"]

    def test_a_batch_costs_the_same_in_a_larger_group(self):
        # The first run also loads code.
        _, few, more, many = (self.update(count) for count in (2, 4, 12, 44))
        for figure in ("functions", "rows", "statements"):
            early, late = (more[figure] - few[figure]) / 8, (many[figure] - more[figure]) / 32
            self.assertLessEqual(late, 1.05 * early, figure)


class FleetTest(CostTest):
    def fleet(self, count, only, latency=0):
        timings = Timings(boot=BOOT, volume=VOLUME, attach=ATTACH, latency=latency)
        with Lab(timings=timings) as lab:
            lab.cloud.session.access()
            return self.life(lab, group(count, {"type": "node.yaml"}), only)

    def test_ten_times_the_members_cost_only_their_own_changes(self):
        few, many = (self.fleet(count, ("create", "update", "delete")) for count in (3, 30))
        self.assertLessEqual(many["create"]["seconds"], 1.05 * (BOOT + ATTACH))
        self.assertEqual(0, many["update"]["reads"] + many["update"]["writes"])
        for name, changes in {"create": 5, "delete": 3}.items():
            message = f"{name}: {many[name]}, and a tenth of it {few[name]}"
            self.assertEqual(changes * 30, many[name]["writes"], message)
            for figure in ("commits", "statements", "parses"):
                self.assertLessEqual(many[name][figure], 1.5 * few[name][figure], message)
            self.assertLessEqual(many[name]["reads"], few[name]["reads"], message)

    def test_latency_adds_what_the_cap_on_requests_explains(self):
        quick, slow = (self.fleet(16, ("create",), latency)["create"] for latency in (0, 0.5))
        # A dozen look-ups and polls lie on the critical path, however few the members are.
        rounds = slow["writes"] / CloudSettings().max_requests + 12
        self.assertLessEqual(slow["seconds"] - quick["seconds"], 0.5 * rounds)
