"""Octavia's types: taking turns, deletes before replacements, and what goes wrong."""

import testtools

from heatlite.scheduler import green
from heatlite.simulator import Timings
from heatlite.template.faults import TemplateError
from heatlite.testing import Lab
from tests.lives.case import attr, ref, resource
from tests.unit.engine.base import refused_untouched

_FAILING = resource("OS::Heat::TestResource", fail=True)


def member(address, **more):
    return resource(
        "OS::Octavia::PoolMember",
        **{"pool": ref("pool"), "address": address, "protocol_port": 80, **more},
    )


def listener(protocol="HTTP", **more):
    more = {"loadbalancer": ref("lb"), "protocol_port": 80, **more}
    return resource("OS::Octavia::Listener", protocol=protocol, **more)


def pool(protocol="HTTP", **more):
    more = {"listener": ref("listener"), "lb_algorithm": "ROUND_ROBIN", **more}
    return resource("OS::Octavia::Pool", protocol=protocol, **more)


def policy(**more):
    return resource(
        "OS::Octavia::L7Policy", **{"listener": ref("listener"), "action": "REJECT", **more}
    )


def monitor():
    pace = {"delay": 5, "timeout": 2, "max_retries": 2}
    return resource("OS::Octavia::HealthMonitor", pool=ref("pool"), type="TCP", **pace)


def balanced(**more):
    lb = resource("OS::Octavia::LoadBalancer", vip_subnet="private-subnet")
    return {"resources": {"lb": lb, "listener": listener(), "pool": pool(), **more}}


def group(count, definition):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=definition)


class BalancerTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab(invent=True))
        self.simulator = self.lab.simulator
        self.rest = self.lab.cloud.rest("load-balancer")

    def apply(self, template, **options):
        stack = self.lab.apply(template, **options)
        self.assertFalse(stack.failed, stack.record.reason)
        return stack

    def fail_to_apply(self, template, words, **options):
        stack = self.lab.apply(template, **options)
        self.assertIn(words, stack.record.reason)
        self.assertTrue(stack.failed)

    def delete(self):
        self.assertEqual("DELETE_COMPLETE", self.lab.delete().record.state)
        self.assertEqual({}, self.lab.leaks())

    def held(self, kind):
        return list(self.simulator.inventory()[kind].values())

    def id_of(self, name):
        return self.lab.resources()[name].physical_id

    def calls(self, **like):
        calls = (call for call in self.simulator.calls if call.service == "load-balancer")
        return [call for call in calls if all(getattr(call, k) == v for k, v in like.items())]


class TurnsTest(BalancerTest):
    def test_twenty_members_are_never_refused_and_share_the_polls(self):
        self.apply(balanced())
        self.simulator.timings = Timings(action=2)
        self.simulator.calls.clear()
        began = self.lab.clock.elapsed
        self.apply(balanced(group=group(20, member("10.0.1.1%index%"))))
        self.assertEqual(20, len(self.held("members")))
        self.assertLess(self.lab.clock.elapsed - began, 20 * 2.5)
        # Each change lasts for six polls of the balancer, and then the member is read.
        self.assertLessEqual(len(self.calls(method="GET")), 20 * 7 + 5)
        self.delete()
        self.assertEqual([], self.calls(status=409))

    def test_nested_stacks_and_their_parent_take_turns(self):
        child = {
            "parameters": {"pool": {"type": "string"}, "port": {"type": "string"}},
            "resources": {
                "member": member(
                    "10.0.1.1", pool={"get_param": "pool"}, protocol_port={"get_param": "port"}
                )
            },
        }
        nested = group(3, resource("child.yaml", pool=ref("pool"), port="808%index%"))
        self.apply(balanced(a=nested, b=policy(), c=monitor()), files={"child.yaml": child})
        self.assertEqual(3, len(self.held("members")))
        self.delete()
        self.assertEqual([], self.calls(status=409))

    def test_two_balancers_do_not_wait_for_each_other(self):
        self.simulator.timings = Timings(action=10)
        self.apply({"resources": {name: member("10.0.1.1", pool=name) for name in "abcd"}})
        self.assertLess(self.lab.clock.elapsed, 12)

    def test_another_clients_long_change_costs_one_refusal(self):
        self.apply(balanced())
        self.simulator.timings = Timings(action=300)
        self.rest.request("PUT", f"/v2/lbaas/pools/{self.id_of('pool')}", {"pool": {"tags": []}})
        self.simulator.timings = Timings(action=0)
        self.simulator.calls.clear()
        self.apply(balanced(group=group(5, member("10.0.1.1%index%"))))
        self.assertEqual(1, len(self.calls(status=409)))
        self.assertLess(len([x for x in self.calls(method="GET") if "/lbaas/" in x.path]), 300 / 2)

    def test_a_timeout_empties_the_line(self):
        self.apply(balanced())
        template = balanced(group=group(3, member("10.0.1.1%index%")))
        self.simulator.timings = Timings(action=100)
        self.assertTrue(self.lab.apply(template, timeout_minutes=1).failed)
        self.simulator.timings = Timings()
        self.apply(template, timeout_minutes=60)
        self.assertEqual(3, len(self.held("members")))

    def test_a_lost_reply_makes_no_second_member(self):
        self.apply(balanced())
        self.simulator.inject("load-balancer", "POST", lands_after=2.5, count=1)
        self.apply(balanced(a=member("10.0.1.1"), b=member("10.0.1.2")))
        self.assertEqual(
            {self.id_of("a"), self.id_of("b")}, {m["id"] for m in self.held("members")}
        )

    def test_policies_end_up_in_the_order_of_their_positions(self):
        self.apply(
            balanced(**{name: policy(position=n) for n, name in ((3, "a"), (2, "b"), (1, "c"))})
        )
        positions = {one["id"]: one["position"] for one in self.held("l7policies")}
        self.assertEqual([3, 2, 1], [positions[self.id_of(name)] for name in "abc"])


class DriftTest(BalancerTest):
    def change(self, path, key, **fields):
        self.rest.request("PUT", f"/v2/lbaas/{path}", {key: fields})
        green.pause(60)

    def drifted(self):
        return {one.path: one for one in self.lab.engine.drift("test")}

    def order(self):
        names = {row.physical_id: name for name, row in self.lab.resources().items()}
        policies = sorted(self.held("l7policies"), key=lambda one: one["position"])
        return "".join(names[one["id"]] for one in policies)

    def test_a_range_that_another_allowed_outlives_an_update_but_not_a_repair(self):
        self.apply(balanced(listener=listener(allowed_cidrs=["10.1.0.0/16"])))
        path = f"listeners/{self.id_of('listener')}"
        self.change(path, "listener", allowed_cidrs=["10.1.0.0/16", "0.0.0.0/0"])
        template = balanced(listener=listener(allowed_cidrs=["10.2.0.0/16"]))
        self.apply(template)
        self.assertEqual({"allowed_cidrs": ['"0.0.0.0/0"']}, self.drifted()["listener"].additions)
        self.apply(template, repair=True)
        self.assertEqual(["10.2.0.0/16"], self.held("listeners")[0]["allowed_cidrs"])

    def test_policies_in_another_order_are_drift_and_are_put_back(self):
        template = balanced(**{name: policy(position=n * 10) for n, name in enumerate("abc", 1)})
        self.apply(template)
        self.assertEqual({}, self.drifted())
        self.change(f"l7policies/{self.id_of('b')}", "l7policy", position=1)
        self.assertEqual(["position"], list(self.drifted()["b"].properties))
        self.apply(template, repair=True)
        self.assertEqual(("abc", {}), (self.order(), self.drifted()))

    def test_a_policy_without_a_position_goes_last_as_a_new_one_would(self):
        self.apply(balanced(a=policy(position=1), b=policy(position=2)))
        self.apply(balanced(a=policy(), b=policy(position=2)))
        self.assertEqual("ba", self.order())

    def test_a_default_pool_is_drift_unless_that_pool_names_the_listener(self):
        spare = pool(listener=None, loadbalancer=ref("lb"))
        self.apply(balanced(pool=spare))
        listener_id = self.id_of("listener")
        self.apply({"resources": {"theirs": pool(listener=listener_id)}}, name="other")
        self.assertEqual({}, self.drifted())
        self.change(f"listeners/{listener_id}", "listener", default_pool_id=self.id_of("pool"))
        self.assertEqual(["default_pool"], list(self.drifted()["listener"].properties))

    def test_a_key_that_octavia_clears_as_unused_is_no_drift_and_comes_back(self):
        test = {"l7policy": ref("p"), "key": "X-A", "compare_type": "EQUAL_TO", "value": "a"}
        for kind, key in (("HEADER", "X-A"), ("PATH", None), ("HEADER", "X-A")):
            self.apply(balanced(p=policy(), r=resource("OS::Octavia::L7Rule", type=kind, **test)))
            self.assertEqual((key, {}), (self.held("l7rules")[0]["key"], self.drifted()))

    def test_members_are_read_with_one_list(self):
        def reads(count):
            self.apply(balanced(group=group(count, member("10.0.1.1%index%"))))
            self.simulator.calls.clear()
            self.assertEqual({}, self.drifted())
            return len(self.calls())

        self.assertEqual(reads(5), reads(20))


class FailureTest(BalancerTest):
    def test_anothers_member_is_neither_taken_over_nor_deleted(self):
        self.apply(balanced())
        self.apply({"resources": {"m": member("10.0.1.1", pool=self.id_of("pool"))}}, name="other")
        self.fail_to_apply(balanced(m=member("10.0.1.1")), "Another member on this pool")
        self.assertLess(len(self.calls(status=409)), 5)
        self.apply(balanced())
        self.assertEqual(1, len(self.held("members")))

    def test_a_member_in_error_fails_alone_and_is_replaced(self):
        template = balanced(a=member("10.0.1.1"), b=member("10.0.1.2"))
        self.simulator.fail_next("members")
        self.fail_to_apply(template, "went to status ERROR")
        self.apply(template)
        self.assertEqual(["ACTIVE"] * 2, [m["provisioning_status"] for m in self.held("members")])

    def test_a_balancer_that_failed_gives_its_address_to_the_next(self):
        lb = resource(
            "OS::Octavia::LoadBalancer", vip_subnet="private-subnet", vip_address="10.0.0.77"
        )
        self.simulator.fail_next("loadbalancers")
        self.fail_to_apply(balanced(lb=lb), "went to status ERROR")
        self.apply(balanced(lb=lb))
        self.delete()

    def test_a_broken_balancer_is_reported_with_a_remedy_that_works(self):
        self.apply(balanced(m=member("10.0.1.1")))
        lb_id = self.id_of("lb")
        self.simulator.set("loadbalancers", lb_id, provisioning_status="ERROR")
        self.assertIn("status ERROR", self.lab.engine.perform("test", "check").stack.record.reason)
        self.assertIn(f"delete --cascade {lb_id}", self.lab.delete().record.reason)
        self.rest.request("DELETE", f"/v2/lbaas/loadbalancers/{lb_id}", params={"cascade": "true"})
        self.delete()

    def test_a_delete_names_the_listener_that_blocks_it(self):
        self.apply(balanced())
        theirs = {"loadbalancer_id": self.id_of("lb"), "protocol": "TCP", "protocol_port": 22}
        made = self.rest.request("POST", "/v2/lbaas/listeners", {"listener": theirs})["listener"]
        self.assertIn(f"listener {made['id']}", self.lab.delete().record.reason)
        self.assertEqual([made["id"]], [one["id"] for one in self.held("listeners")])

    def test_a_quota_fails_at_once(self):
        self.simulator.knobs.quotas["member"] = 0
        self.fail_to_apply(balanced(m=member("10.0.1.1")), "Quota has been met")
        self.assertEqual(1, len(self.calls(status=403)))

    def test_properties_that_do_not_go_together_are_refused(self):
        rule = {"l7policy": "p", "type": "COOKIE", "compare_type": "EQUAL_TO", "value": "x"}
        cidrs = listener()
        cidrs["properties"]["allowed_cidrs"] = ["10.0.0.0/33"]
        for words, faulty in {
            "give 'listener' or 'loadbalancer'": pool(listener=None),
            "'cookie_name' is needed": pool(session_persistence={"type": "APP_COOKIE"}),
            "'cookie_name' is only": pool(
                session_persistence={"type": "SOURCE_IP", "cookie_name": "x"}
            ),
            "'default_tls_container_ref' is needed": listener("TERMINATED_HTTPS"),
            "10.0.0.0/33": cidrs,
            "'redirect_url' is needed": policy(action="REDIRECT_TO_URL"),
            "'redirect_pool' is only allowed": policy(redirect_pool="web"),
            "'key' is needed": resource("OS::Octavia::L7Rule", **rule),
            "heatlite's own": member("10.0.1.1", tags=["heatlite:attempt=1"]),
        }.items():
            error = self.assertRaises(TemplateError, self.lab.plan, balanced(faulty=faulty))
            self.assertIn(words, str(error))


class ReplacementTest(BalancerTest):
    def serving(self):
        """The listener's protocol, its pool's, and that pool's members."""
        (front,) = self.held("listeners")
        back = self.simulator.inventory()["pools"][front["default_pool_id"]]
        members = [m["address"] for m in self.held("members") if m["pool_id"] == back["id"]]
        return front["protocol"], back["protocol"], members

    def test_a_listener_changes_protocol_on_the_same_port(self):
        self.apply(balanced(m=member("10.0.1.1")))
        self.apply(balanced(listener=listener("TCP"), pool=pool("TCP"), m=member("10.0.1.1")))
        self.assertEqual(("TCP", "TCP", ["10.0.1.1"]), self.serving())
        self.delete()

    def test_a_rollback_restores_what_had_made_way(self):
        self.apply(balanced(m=member("10.0.1.1")))
        for changes in (
            {"pool": pool("PROXY")},
            {"m": member("10.0.1.1", monitor_port=81)},
            {"listener": listener("TCP")},
            {
                "listener": listener(default_pool=ref("pool")),
                "pool": pool(listener=None, loadbalancer=ref("lb")),
            },
        ):
            bad = _FAILING | {"depends_on": ["m", "listener"]}
            template = balanced(**{"m": member("10.0.1.1"), **changes}, bad=bad)
            stack = self.lab.apply(template, rollback=True)
            self.assertEqual("ROLLBACK_COMPLETE", stack.record.state, stack.record.reason)
            self.assertEqual(("HTTP", "HTTP", ["10.0.1.1"]), self.serving())
            self.assertFalse(self.lab.engine.drift("test"))
        self.delete()

    def test_a_pool_that_its_listener_has_lost_is_drift_and_is_repaired(self):
        template = balanced(m=member("10.0.1.1"))
        self.apply(template)
        path = f"/v2/lbaas/listeners/{self.id_of('listener')}"
        self.rest.request("PUT", path, {"listener": {"default_pool_id": None}})
        green.pause(60)
        self.assertEqual(["pool"], [one.path for one in self.lab.engine.drift("test")])
        self.apply(template, repair=True)
        self.assertEqual(("HTTP", "HTTP", ["10.0.1.1"]), self.serving())
        self.delete()

    def test_a_balancer_that_is_made_again_shows_its_new_port(self):
        def template(provider, **more):
            fixed = {"vip_subnet": "private-subnet", "vip_address": "10.0.0.77"}
            lb = resource("OS::Octavia::LoadBalancer", provider=provider, **fixed)
            return {
                "resources": {"lb": lb, **more},
                "outputs": {"port": {"value": attr("lb", "vip_port_id")}},
            }

        self.apply(template("amphora"))
        stack = self.lab.apply(template("ovn", bad=_FAILING | {"depends_on": "lb"}), rollback=True)
        (lb,) = self.held("loadbalancers")
        self.assertEqual(("amphora", stack.outputs["port"]), (lb["provider"], lb["vip_port_id"]))

    def test_policies_are_not_destroyed_to_make_room(self):
        self.apply(balanced(p=policy()))
        before = self.id_of("p")
        after = balanced(listener=listener("TCP"), p=policy())
        self.assertIn(f"L7 policy {before}", refused_untouched(self, self.lab.apply, after))
        self.assertEqual([before], [one["id"] for one in self.held("l7policies")])

    def test_a_retained_member_is_not_destroyed_to_make_room(self):
        retained = {"deletion_policy": "Retain"}
        self.apply(balanced(m=member("10.0.1.1") | retained))
        before = self.id_of("m")
        after = balanced(m=member("10.0.1.1", monitor_port=81) | retained)
        self.assertIn("retained", refused_untouched(self, self.lab.apply, after))
        self.assertEqual([before], [one["id"] for one in self.held("members")])


class NamingTest(BalancerTest):
    def test_the_marker_is_hidden_outlives_new_tags_and_is_not_retained(self):
        def template(*tags):
            m = member("10.0.1.1", pool="web", tags=tags) | {"deletion_policy": "Retain"}
            return {
                "resources": {"m": m},
                "outputs": {"tags": {"value": attr("m", "show", "tags")}},
            }

        self.assertEqual(["a"], self.apply(template("a")).outputs["tags"])
        self.assertEqual(["b"], self.apply(template("b")).outputs["tags"])
        self.assertIn("heatlite", self.held("members")[0]["tags"])
        self.lab.delete()
        self.assertEqual(["b"], self.held("members")[0]["tags"])

    def test_a_member_is_deleted_from_its_own_pool_though_the_name_has_moved_on(self):
        self.apply({"resources": {"m": member("10.0.1.1", pool="web")}})
        self.simulator.set("pools", self.held("members")[0]["pool_id"], name="old")
        self.simulator.add("pool", "web")
        self.delete()

    def test_existing_objects_are_found_by_id_alone_and_left_as_they_are(self):
        rule = resource(
            "OS::Octavia::L7Rule", l7policy=ref("p"), type="PATH", compare_type="REGEX", value="x"
        )
        parts = balanced(m=member("10.0.1.1"), p=policy(), r=rule, h=monitor())["resources"]
        self.apply({"resources": parts})
        ids, before = {name: self.id_of(name) for name in parts}, self.simulator.inventory()
        template = {
            "resources": {n: {"type": parts[n]["type"], "external_id": ids[n]} for n in parts},
            "outputs": {name: {"value": attr(name, "show", "id")} for name in parts},
        }
        self.assertEqual(ids, self.apply(template, name="other").outputs)
        self.lab.delete("other")
        self.assertEqual(before, self.simulator.inventory())

    def test_flavors_and_zones_are_found_by_name(self):
        flavor = self.simulator.add("balancer flavor", "large")
        lb = resource(
            "OS::Octavia::LoadBalancer", vip_subnet="s", flavor="large", availability_zone="az"
        )
        self.apply({"resources": {"lb": lb}})
        (made,) = self.held("loadbalancers")
        self.assertEqual((flavor["id"], "az"), (made["flavor_id"], made["availability_zone"]))

    def test_the_lbaas_names_build_the_same(self):
        template = balanced(m=member("10.0.1.1", subnet=""))
        for one in template["resources"].values():
            one["type"] = one["type"].replace("OS::Octavia::", "OS::Neutron::LBaaS::")
        self.apply(template)
        self.assertEqual(1, len(self.held("members")))
        self.assertEqual([], self.lab.plan(balanced(m=member("10.0.1.1", subnet=""))).changes)
