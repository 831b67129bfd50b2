"""Server groups and host aggregates."""

import itertools

from heatlite.store.operation import Takeover
from tests.integration.resources.heat_base import HeatTypeTest, resource
from tests.unit.engine.base import ref, server, stack


def group(**properties):
    return resource("OS::Nova::ServerGroup", **properties)


def aggregate(**properties):
    return resource("OS::Nova::HostAggregate", name="fast", **properties)


class ServerGroupTest(HeatTypeTest):
    def groups(self):
        return self.lab.simulator.inventory()["server_groups"]

    def test_a_hint_gives_the_group_by_reference_or_by_name(self):
        first = stack(g=group(name="web"), a=server(scheduler_hints={"group": ref("g")}))
        self.apply(first)
        self.apply(stack(**first["resources"], b=server(scheduler_hints={"group": "web"})))
        ids = self.ids()
        members = self.lab.cloud.compute.client.server_groups.get(ids["g"]).members
        self.assertEqual([ids["a"], ids["b"]], members)

    def test_lost_replies_give_each_namesake_its_own_group_and_take_no_older_one(self):
        simulator = self.lab.simulator
        simulator.knobs.page_size = 1
        older = {
            self.lab.cloud.compute.client.server_groups.create("web", "anti-affinity").id
            for _ in range(2)
        }
        simulator.inject("compute", "POST", "groups", drop="before", count=1)
        simulator.inject("compute", "POST", "groups", drop="after", count=2)
        self.apply(stack(**{name: group(name="web") for name in "abc"}))
        self.assertEqual(3, len(set(self.ids().values()) - older))
        later = self.lab.cloud.compute.client.server_groups.create("web", "anti-affinity").id
        self.lab.delete()
        self.assertEqual({*older, later}, self.groups().keys())

    def test_a_hint_that_changes_from_a_name_to_its_id_plans_nothing(self):
        found = self.lab.simulator.add("server group", "web")
        self.apply(stack(a=server(scheduler_hints={"group": "web"})))
        by_id = stack(a=server(scheduler_hints={"group": found["id"]}))
        self.assertEqual([], list(self.lab.plan(by_id).changes))

    def test_another_users_identical_group_is_not_taken_for_a_lost_create(self):
        simulator = self.lab.simulator
        simulator.inject("compute", "POST", "groups", drop="before")
        self.failure(stack(g=group(name="web")))
        simulator.clear_faults()
        theirs = self.lab.cloud.compute.client.server_groups.create("web", "anti-affinity").id
        simulator.set("server_groups", theirs, user_id="f" * 32)
        self.apply(stack(g=group(name="web")))
        self.lab.delete()
        self.assertEqual([theirs], list(self.groups()))

    def test_a_group_that_was_made_by_hand_after_a_failed_create_is_left_alone(self):
        self.lab.simulator.inject("compute", "POST", "groups", drop="before")
        self.failure(stack(g=group(name="web")))
        self.lab.simulator.clear_faults()
        by_hand = self.lab.cloud.compute.client.server_groups.create("web", "anti-affinity").id
        self.apply(stack(g=group(name="web")))
        self.lab.delete()
        self.assertEqual([by_hand], list(self.groups()))

    def interrupted_long_ago(self):
        """Kill a create before its request is sent. Return a look-alike that is made later."""
        for step in itertools.count():
            self.lab.crash(step, lambda: self.lab.apply(stack(g=group(name="web"))))
            is_stored = any(self.lab.engine.views.each_stack())
            if is_stored and any(row.intents for row in self.lab.resources().values()):
                break
        self.assertEqual({}, self.lab.leaks())
        self.lab.clock.advance(600)
        return self.lab.cloud.compute.client.server_groups.create("web", "anti-affinity").id

    def test_a_group_that_may_come_from_an_interrupted_create_is_not_taken_unasked(self):
        by_hand = self.interrupted_long_ago()
        self.assertIn(f'"g": {{id: "{by_hand}"}}', self.failure(stack(g=group(name="web"))))
        self.apply(stack(g=group(name="web")))
        self.lab.delete()
        self.assertEqual([by_hand], list(self.groups()))

    def test_the_move_that_the_failure_offers_takes_it(self):
        found = self.interrupted_long_ago()
        self.failure(stack(g=group(name="web")))
        self.apply(stack(g=group(name="web")), moves={"g": Takeover(found)})
        self.assertEqual(({"g": found}, [found]), (self.ids(), list(self.groups())))

    def test_a_delete_names_it_and_then_leaves_it(self):
        by_hand = self.interrupted_long_ago()
        self.assertIn(by_hand, self.lab.delete().record.reason)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual([by_hand], list(self.groups()))

    def test_an_old_nova_takes_a_list_of_policies_and_no_rules(self):
        self.lab.simulator.knobs.microversions["compute"] = "2.60"
        self.lab.simulator.inject("compute", "POST", "groups", drop="after", count=1)
        self.apply(stack(g=group(policies=["affinity"])))
        self.assertEqual(["affinity"], [one["policy"] for one in self.groups().values()])
        ruled = stack(g=group(rules={"max_server_per_host": 2}))
        self.assertIn("needs Nova's API 2.64", self.failure(ruled))

    def test_what_nova_would_refuse_is_refused_first(self):
        self.assertIn("exactly one policy", self.refusal(stack(g=group(policies=[]))))
        ruled = group(policies=["affinity"], rules={"max_server_per_host": 2})
        self.assertIn("only the policy anti-affinity", self.refusal(stack(g=ruled)))


class HostAggregateTest(HeatTypeTest):
    def aggregates(self):
        return list(self.lab.simulator.inventory()["aggregates"].values())

    def test_hosts_come_and_go_and_do_not_block_the_delete(self):
        self.lab.simulator.add("compute host", "compute2")
        for hosts in (["compute1"], ["compute2"]):
            self.apply(stack(a=aggregate(hosts=hosts, availability_zone="z")))
            (found,) = self.aggregates()
            self.assertEqual(
                (hosts, {"availability_zone": "z"}), (found["hosts"], found["metadata"])
            )
        self.lab.delete()
        self.assertEqual([], self.aggregates())

    def test_every_write_outlasts_an_outage(self):
        for method, action in (("PUT", None), ("POST", "set_metadata"), ("POST", "add_host")):
            self.lab.simulator.inject("compute", method, action=action, status=503, count=8)
        self.apply(stack(a=aggregate(hosts=["compute1"], metadata={"a": 1})))
        self.lab.simulator.inject("compute", action="remove_host", status=503, count=8)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual([], self.aggregates())

    def test_an_update_keeps_what_others_added(self):
        self.lab.simulator.add("compute host", "theirs")
        self.apply(stack(a=aggregate(hosts=["compute1"], metadata={"a": 1})))
        nova, own_id = self.lab.cloud.compute.client.aggregates, self.ids()["a"]
        nova.add_host(own_id, "theirs")
        nova.set_metadata(own_id, {"theirs": "x"})
        self.apply(stack(a=aggregate()))
        (found,) = self.aggregates()
        self.assertEqual((["theirs"], {"theirs": "x"}), (found["hosts"], found["metadata"]))
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual({"hosts", "metadata"}, drift.additions.keys())

    def test_a_zone_that_others_set_is_drift_beyond_repair(self):
        self.apply(stack(a=aggregate()))
        self.lab.cloud.compute.client.aggregates.update(self.ids()["a"], {"availability_zone": "z"})
        (drift,) = self.lab.engine.drift("test")
        self.assertIn("not take it away", drift.obstacles["availability_zone"])

    def test_taking_the_zone_away_is_refused(self):
        self.apply(stack(a=aggregate(availability_zone="z")))
        self.assertIn("not take it away", self.refusal(stack(a=aggregate())))

    def test_an_unknown_host_is_refused(self):
        self.assertIn("no compute host 'c'", self.refusal(stack(a=aggregate(hosts=["c"]))))

    def test_a_name_that_is_taken_fails_and_its_aggregate_stays(self):
        self.lab.cloud.compute.client.aggregates.create("fast", None)
        self.assertIn("already exists", self.failure(stack(a=aggregate())))
        self.lab.delete()
        self.assertEqual(["fast"], [one["name"] for one in self.aggregates()])
