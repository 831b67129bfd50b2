"""`--target`: planning and applying a part of a stack."""

import itertools

from heatlite.engine.plan.consent import UNATTENDED
from heatlite.errors import Refused
from heatlite.template.faults import TemplateError
from heatlite.testing import Lab
from tests.unit.engine.base import (
    Asker,
    EngineTest,
    attachment,
    ref,
    server,
    stack,
    summary,
    thing,
    volume,
)


def value(given, **more):
    return {"type": "OS::Heat::Value", "properties": {"value": given}, **more}


def attr(*path):
    return {"get_attr": list(path)}


def neutron(kind, **properties):
    return {"type": f"OS::Neutron::{kind}", "properties": properties}


def group(count, member, **more):
    properties = {"count": count, "resource_def": member}
    return {"type": "OS::Heat::ResourceGroup", "properties": properties, **more}


class TargetTest(EngineTest):
    def part(self, template, *targets, **inputs):
        """Apply those targets, and give their plan."""
        planned = self.lab.plan(template, targets=targets, **inputs)
        self.apply(template, targets=targets, **inputs)
        return summary(planned)

    def rest(self, template, **inputs):
        """Apply what is left, and give its plan."""
        planned = self.lab.plan(template, **inputs)
        self.assertEqual([], self.apply(template, **inputs).record.partly_applied)
        self.assertEqual({}, summary(self.lab.plan(template, **inputs)))
        return summary(planned)

    def found(self, kind):
        return self.lab.simulator.inventory()[kind]


class SelectionTest(TargetTest):
    def test_a_new_stack_gets_the_target_and_what_it_needs_even_implicitly(self):
        template = stack(
            net=neutron("Net"),
            subnet=neutron("Subnet", network=ref("net"), cidr="10.1.0.0/24"),
            port=neutron("Port", network=ref("net")),
            vm=server(networks=[{"port": ref("port")}]),
            disk=volume(),
        )
        template["outputs"] = {name: {"value": ref(name)} for name in ("port", "disk")}
        self.assertEqual({"net", "subnet", "port"}, set(self.part(template, "port")))
        self.assertEqual({"networks", "subnets", "ports"}, set(self.lab.leaks()))
        shown = self.lab.engine.views.stack("test")
        self.assertEqual((["port"], False), (shown.record.partly_applied, shown.failed))
        self.assertEqual({"port": self.ids()["port"], "disk": None}, shown.outputs)
        self.assertEqual({"vm": "create", "disk": "create"}, self.rest(template))

    def test_changes_and_removals_elsewhere_wait(self):
        self.apply(stack(a=volume(1), b=volume(1), old=volume(1)))
        template = stack(a=volume(2), b=volume(2))
        [warning] = self.lab.plan(template, targets=("a",)).warnings
        self.assertIn("leaves the changes to b, old", warning)
        self.assertEqual({"a": "update"}, self.part(template, "a"))
        self.assertEqual([1, 1, 2], sorted(one["size"] for one in self.found("volumes").values()))
        self.assertEqual({"b": "update", "old": "delete"}, self.rest(template))

    def test_a_removal_takes_along_the_changes_to_what_uses_it(self):
        self.apply(stack(vm=server(), a=volume(), link=attachment("vm", "a"), b=volume()))
        template = stack(vm=server())
        self.assertEqual({"a": "delete", "link": "delete"}, self.part(template, "a"))
        self.assertEqual({"b": "delete"}, self.rest(template))

    def test_a_replaced_resource_stays_while_others_use_it(self):
        def template(zone):
            net = neutron("Net", value_specs={"description": "lan"}, availability_zone_hints=[zone])
            return stack(net=net, subnet=neutron("Subnet", network=ref("net"), cidr="10.1.0.0/24"))

        self.apply(template("nova"))
        before = self.ids()
        self.assertEqual({"net": "replace"}, self.part(template("other"), "net"))
        self.assertEqual(2, len(self.found("networks")))
        self.assertEqual([before["subnet"]], list(self.found("subnets")))
        self.assertEqual({"net": "delete", "subnet": "replace"}, self.rest(template("other")))
        self.assertEqual([self.ids()["net"]], list(self.found("networks")))

    def test_the_holder_of_what_it_claims_is_changed_too(self):
        both = {"one": server(), "two": server(), "a": volume()}
        self.apply(stack(**both, old=attachment("one", "a")))
        template = stack(**both, new=attachment("two", "a"))
        self.assertEqual({"new": "create", "old": "delete"}, self.part(template, "new"))
        self.assertEqual({}, self.rest(template))

    def test_one_resource_of_a_nested_stack(self):
        def inputs(size):
            inner = stack(a=volume(size), b=volume(size), **({"c": volume()} if size == 1 else {}))
            inner["outputs"] = {"OS::stack_id": {"value": ref("b")}}
            return {"files": {"inner.yaml": inner}}

        template = stack(inner={"type": "inner.yaml"}, user=value(ref("inner")))
        self.assertEqual({"inner", "inner.a"}, set(self.part(template, "inner.a", **inputs(1))))
        self.assertEqual({"inner.b", "inner.c", "user"}, set(self.rest(template, **inputs(1))))
        self.assertEqual({"inner.a": "update"}, self.part(template, "inner.a", **inputs(2)))
        self.assertEqual({"inner.b", "inner.c"}, set(self.rest(template, **inputs(2))))

    def test_one_member_of_a_rolling_group(self):
        policy = {"update_policy": {"rolling_update": {"min_in_service": 3, "max_batch_size": 1}}}
        self.apply(stack(g=group(3, volume(1), **policy)))
        template = stack(g=group(3, volume(2), **policy))
        self.assertEqual({"g", "g.1"}, set(self.part(template, "g.1")))
        self.assertEqual([1, 1, 2], sorted(one["size"] for one in self.found("volumes").values()))
        self.assertEqual({"g.0", "g.2"}, set(self.rest(template)))
        bigger = stack(g=group(4, volume(2)))
        error = self.assertRaises(Refused, self.lab.plan, bigger, targets=("g.3",))
        self.assertIn("target all of it", str(error))

    def test_a_part_of_a_stack_that_leaves_is_refused(self):
        files = {"inner.yaml": stack(a=volume(), b=volume())}
        self.apply(stack(inner={"type": "inner.yaml"}), files=files)
        for template in (stack(), stack(inner=volume())):
            error = self.assertRaises(Refused, self.lab.plan, template, targets=("inner.a",))
            self.assertIn("inner may go with all that it holds", str(error))
        self.assertEqual({"inner", "inner.a", "inner.b"}, {*self.part(stack(), "inner.a", "inner")})
        self.assertEqual({}, self.lab.leaks())

    def test_a_stack_that_leaves_goes_whole_if_a_part_is_in_the_way(self):
        port = neutron("Port", network="private", fixed_ips=[{"ip_address": "10.0.0.77"}])
        files = {"inner.yaml": stack(port=port, other=value(1))}
        self.apply(stack(inner={"type": "inner.yaml"}), files=files)
        self.assertEqual("delete", self.part(stack(port=port), "port")["inner"])
        self.assertEqual({}, self.rest(stack(port=port)))

    def test_a_replaced_resource_stays_for_the_rest_of_a_group_at_the_next_target_too(self):
        def template(cidr):
            port = neutron("Port", network=ref("net"), fixed_ips=[{"subnet": ref("subnet")}])
            subnet = neutron("Subnet", network=ref("net"), cidr=cidr)
            return stack(net=neutron("Net"), subnet=subnet, g=group(2, port))

        self.apply(template("10.1.0.0/24"))
        self.part(template("10.2.0.0/24"), "g.0")
        self.assertEqual({}, self.part(template("10.2.0.0/24"), "subnet"))
        self.assertEqual("delete", self.part(template("10.2.0.0/24"), "g.1")["subnet"])
        self.assertEqual(1, len(self.found("subnets")))

    def test_an_output_of_what_was_left_out_has_no_value_for_another_stack(self):
        joined = {"list_join": ["/", ["volumes", ref("b")]]}
        self.part(stack(a=volume(), b=volume()) | {"outputs": {"url": {"value": joined}}}, "a")
        other = {"type": "OS::Heat::Stack", "external_id": "test"}
        reader = stack(other=other, url=value(attr("other", "outputs", "url")))
        error = self.assertRaises(TemplateError, self.lab.plan, reader, name="reader")
        self.assertIn("not known until the stack has been applied", str(error))

    def test_a_resource_that_was_left_out_can_be_shown(self):
        self.part(stack(a=volume(), b=volume()), "a")
        shown = self.lab.resource("b")
        self.assertEqual(("INIT_COMPLETE", {}), (shown.state, shown.properties))

    def test_a_restart_does_not_apply_what_was_left_out(self):
        self.part(stack(a=value(1), b=value(1)), "a")
        error = self.assertRaises(Refused, self.lab.engine.restart, "test", "a")
        self.assertIn("partly applied", str(error))

    def test_an_abandon_does_not_pass_off_what_was_left_out_as_applied(self):
        self.part(stack(a=value(1), b=value(1)), "a")
        error = self.assertRaises(Refused, self.lab.engine.abandon, "test", self.fail)
        self.assertIn("partly applied", str(error))

    def test_an_unknown_target_is_refused_with_the_nearest(self):
        error = self.assertRaises(Refused, self.lab.plan, stack(disk=volume()), targets=("dsik",))
        self.assertIn("did you mean 'disk'", str(error))

    def test_a_repair_leaves_the_drift_of_others_for_another_repair(self):
        template = stack(a=neutron("Net"), b=neutron("Net"))
        self.apply(template)
        for net in self.ids().values():
            self.lab.cloud.network.networks.delete(net)
        self.assertEqual({"a": "replace"}, self.part(template, "a", repair=True))
        self.assertEqual({}, self.rest(template))
        self.assertEqual(["b"], [one.path for one in self.lab.engine.drift("test")])

    def test_a_wait_condition_waits_for_a_replaced_server(self):
        def template(text):
            script = {"list_join": [" ", [text, attr("handle", "curl_cli")]]}
            wait = {"handle": ref("handle"), "timeout": 60}
            return stack(
                handle={"type": "OS::Heat::WaitConditionHandle"},
                wait={"type": "OS::Heat::WaitCondition", "properties": wait},
                vm=server(user_data=script),
            )

        self.apply(template("one"))
        planned = self.part(template("two"), "vm", wait_again=True)
        self.assertEqual({"vm": "replace", "wait": "update"}, planned)
        self.assertEqual({}, self.rest(template("two"), wait_again=True))


class FailureTest(TargetTest):
    def test_a_rollback_leaves_the_stack_whole(self):
        self.apply(stack(a=value(1), b=value(1)))
        broken = {"type": "OS::Heat::TestResource", "properties": {"fail": True}, "depends_on": "a"}
        template = stack(a=value(2), b=value(2), bad=broken)
        record = self.lab.apply(template, targets=("bad",), rollback=True).record
        self.assertEqual(("ROLLBACK_COMPLETE", []), (record.state, record.partly_applied))
        self.assertEqual({}, summary(self.lab.plan(stack(a=value(1), b=value(1)))))

    def test_sweep_the_same_command_continues_after_a_crash_at_any_step(self):
        after, targets = stack(new=volume(2), kept=volume(3)), ("new", "old")
        for step in itertools.count():
            with Lab() as self.lab:
                self.apply(stack(old=volume(1), kept=volume(1), later=volume(1)))
                crashed = self.lab.crash(step, lambda: self.lab.apply(after, targets=targets))
                if self.lab.engine.views.stack("test").record.state != "UPDATE_COMPLETE":
                    self.apply(after, targets=targets)
                self.assertEqual(
                    [1, 1, 2], sorted(v["size"] for v in self.found("volumes").values())
                )
            if not crashed:
                break


def failing(*after):
    return {**thing(fail=True), "depends_on": list(after)}


class EarlierTargetTest(TargetTest):
    """A rollback returns to what earlier applies with `--target` had left."""

    def rolled_back(self, template, **inputs):
        shown = self.lab.apply(template, rollback=True, **inputs)
        self.assertEqual("ROLLBACK_COMPLETE", shown.record.state, shown.record.reason)
        return shown

    def state(self):
        return {path: (row.id, row.properties) for path, row in self.lab.resources().items()}

    def sizes(self):
        return sorted(one["size"] for one in self.found("volumes").values())

    def test_values_and_the_next_plan_are_as_before(self):
        self.apply(stack(a=value(1), b=value(attr("a", "value")), dropped=value(1)))
        partly = stack(a=value(2), b=value(attr("a", "value")))
        self.apply(partly, targets=("a",))
        before, left = self.state(), summary(self.lab.plan(partly))
        shown = self.rolled_back(stack(a=value(3), b=value(attr("a", "value")), bad=failing("b")))
        self.assertEqual((before, ["a"]), (self.state(), shown.record.partly_applied))
        self.assertEqual({"b": "update", "dropped": "delete"}, left)
        self.assertEqual(left, self.rest(partly))

    def test_a_stack_that_was_never_applied_in_full_keeps_its_targets(self):
        template = stack(first=volume(1), second=volume(2), bad=failing("second"))
        self.apply(template, targets=("first",))
        for observer in (Asker(agree=False), UNATTENDED):
            self.rolled_back(template, observer=observer)
            self.assertEqual([1], self.sizes())

    def test_a_user_of_a_replaced_resource_returns_to_the_old_one(self):
        def template(**more):
            return stack(net=neutron("Net"), port=neutron("Port", network=ref("net")), **more)

        self.apply(template())
        self.lab.engine.mark_unhealthy("test", "net", "broken")
        self.apply(template(), targets=("net",))
        before, ports = self.state(), set(self.found("ports"))
        self.rolled_back(template(bad=failing("port")), observer=UNATTENDED)
        self.assertEqual((before, ports), (self.state(), set(self.found("ports"))))
        self.assertEqual({"net": "delete", "port": "replace"}, self.rest(template()))

    def test_a_group_loses_only_its_new_members(self):
        self.apply(stack(other=value(1)))
        self.apply(stack(other=value(2), disks=group(2, volume(1))), targets=("disks",))
        before = self.state()
        self.rolled_back(stack(disks=group(3, volume(1, name="new")), bad=failing("disks")))
        self.assertEqual((before, [1, 1]), (self.state(), self.sizes()))
        self.assertNotIn("new", [one["name"] for one in self.found("volumes").values()])

    def test_a_new_deletion_policy_is_undone_too(self):
        self.apply(stack(disk=volume(1), a=value(1)), targets=("disk",))
        self.rolled_back(stack(disk=volume(1) | {"deletion_policy": "Retain"}, bad=failing("disk")))
        self.assertEqual("Delete", self.lab.resources()["disk"].deletion_policy)

    def test_a_cancel_keeps_them_too(self):
        self.apply(stack(a=value(1)))
        self.apply(stack(a=value(2), disk=volume(1)), targets=("disk",))
        before = self.state()
        slow = stack(a=value(2), disk=volume(1), new=volume(2), slow=thing(seconds=100))
        shown, error = self.meanwhile(
            lambda: self.lab.apply(slow),
            (20, lambda: self.lab.engine.cancel("test", True, UNATTENDED)),
        )
        self.assertEqual(("ROLLBACK_COMPLETE", None), (shown.record.state, error))
        self.assertEqual((before, [1]), (self.state(), self.sizes()))

    def test_there_is_none_once_a_resource_has_moved(self):
        self.apply(stack(disk=volume(1), a=value(1)), targets=("disk",))
        template = stack(data=volume(1), bad=failing("data"))
        record = self.lab.apply(template, moves={"data": "disk"}, rollback=True).record
        self.assertIn("not rolled back: the stack was partly applied", record.reason)
        self.assertEqual([1], self.sizes())

    def test_sweep_a_crash_at_any_step_changes_nothing_of_that(self):
        template = stack(a=value(2), first=volume(1), new=volume(2), bad=failing("a", "new"))
        for step in itertools.count():
            with self.new_lab() as self.lab:
                self.apply(stack(a=value(1), first=volume(1)), targets=("a", "first"))
                before = self.state()
                if crashed := self.lab.crash(step, lambda: self.rolled_back(template)):
                    self.rolled_back(template)
                self.assertEqual((before, [1]), (self.state(), self.sizes()), step)
            if not crashed:
                break
