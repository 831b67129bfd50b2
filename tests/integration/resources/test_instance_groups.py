import functools
import itertools

from heatlite.plugin import Resource, Schema, prop
from heatlite.scheduler import sleep
from heatlite.testing import Lab, check_lifecycle
from tests.integration.resources.heat_base import HeatTypeTest, attr, resource, template
from tests.unit.engine.base import ref, summary


def configuration(**properties):
    defaults = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
    return resource("AWS::AutoScaling::LaunchConfiguration", **defaults | properties)


def group(size, policy=None, config=None, balancer=None, **properties):
    defaults = {
        "AvailabilityZones": ["nova"],
        "LaunchConfigurationName": "config",
        "LoadBalancerNames": ["balancer"],
    }
    g = resource("InstanceGroup", Size=size, **defaults | properties)
    resources = {
        "g": g | {"update_policy": {"RollingUpdate": policy} if policy else {}},
        "config": configuration(**config or {}),
        "balancer": balancer or resource("Test::Balancer"),
    }
    return template(resources, addresses=attr("g", "InstanceList"))


class InstanceGroupTest(HeatTypeTest):
    """`reloads` has what the balancer was told each time, and the servers that were then up."""

    def setUp(self):
        super().setUp()
        test, self.reloads = self, []

        class Balancer(Resource):
            service = "compute"
            resumable = True

            class Properties(Schema):
                model: int = prop("Needs a replacement.", default=0)

            def handle_reload(self, members):
                up = {key for key, one in test.servers().items() if one["status"] == "ACTIVE"}
                test.reloads.append((members, up))
                yield from sleep(1)
                self.cloud.compute.client.servers.list()

        self.lab = self.enterContext(Lab({"Test::Balancer": Balancer}))

    def servers(self):
        return self.lab.simulator.inventory().get("servers", {})

    def references(self):
        members = self.members()
        return [members[name] for name in sorted(members, key=int)]

    def change(self, document, **inputs):
        """Apply, and give the reloads that it caused."""
        self.reloads.clear()
        self.apply(document, **inputs)
        self.assertEqual({}, summary(self.lab.plan(document)))
        self.assertEqual(set(self.references()), set(self.servers()))
        return self.reloads

    def test_sweep_lifecycle(self):
        given = {"AvailabilityZones": [], "LaunchConfigurationName": ref("c"), "Size": 1}
        found = check_lifecycle(
            "OS::Heat::InstanceGroup", given, update={"Size": 2}, resources={"c": configuration()}
        )
        self.assertRegex(found["InstanceList"], r"^10\.[\d.]+$")

    def test_servers_bear_the_groups_id_unless_they_have_a_metering_tag(self):
        self.apply(group(1))
        [server] = self.servers().values()
        self.assertEqual(
            self.lab.resources()["g"].physical_id, server["metadata"]["metering.groupname"]
        )
        self.apply(group(1, Tags=[{"Key": "metering.own", "Value": "x"}]))
        [server] = self.servers().values()
        self.assertEqual(["metering.own"], [key for key in server["metadata"] if "metering" in key])

    def test_a_template_in_the_servers_place_gets_only_what_it_takes(self):
        def inputs(*extra):
            declared = {name: {"type": "string"} for name in ("ImageId", "InstanceType", *extra)}
            if "Tags" in extra:
                declared["Tags"] = {"type": "comma_delimited_list"}
            own = template({}, PublicIp={"get_param": "ImageId"}) | {"parameters": declared}
            environment = {"resource_registry": {"AWS::EC2::Instance": "own.yaml"}}
            return {"files": {"own.yaml": own}, "environment": environment}

        for extra in ((), ("Tags",), ("AvailabilityZone",), ()):
            self.apply(group(1, LoadBalancerNames=[]), **inputs(*extra))
            given = self.lab.resources()["g.0"].properties
            self.assertEqual({"ImageId", "InstanceType", *extra}, set(given))
        # Without a rolling update, it stays as it was launched.
        self.apply(group(1, config={"InstanceType": "m1.small"}, LoadBalancerNames=[]), **inputs())
        self.assertEqual("m1.tiny", self.lab.resources()["g.0"].properties["InstanceType"])

    def test_members_start_together_and_the_balancer_hears_once_they_are_up(self):
        self.change(group(1))
        one = self.now
        reloads = self.change(group(12))
        self.assertLess(self.now - one, 1.5 * one)
        self.assertEqual([(self.references(), set(self.references()))], reloads)
        self.assertEqual([], self.change(group(12)))
        self.assertEqual(12, len(set(self.apply(group(12)).outputs["addresses"].split(","))))

    def test_shrinking_takes_the_failed_and_then_the_highest_after_the_balancer_has_heard(self):
        self.change(group(11))
        before = self.references()
        self.lab.engine.mark_unhealthy("test", "g.1", "it is broken")
        self.assertEqual([([before[0], *before[2:4]], set(before))], self.change(group(3)))
        self.assertEqual([([], {before[0], *before[2:4]})], self.change(group(0)))
        self.assertIsNone(self.apply(group(0)).outputs["addresses"])

    def test_it_is_adopted_with_a_gap_among_its_members(self):
        self.change(group(2))
        self.lab.engine.mark_unhealthy("test", "g.0", "it is broken")
        self.change(group(1))
        kept = self.members()["1"]
        self.abandon_and_adopt()
        self.assertEqual({"1": kept}, self.members())

    def test_an_unhealthy_member_is_replaced_alone(self):
        self.change(group(3))
        before = self.members()
        self.lab.engine.mark_unhealthy("test", "g.1", "it is broken")
        self.assertEqual(1, len(self.change(group(3))))
        self.assertEqual(["1"], [n for n, one in self.members().items() if one != before[n]])

    def test_a_new_balancer_hears_of_the_members(self):
        self.change(group(1))
        self.assertEqual(
            1, len(self.change(group(1, balancer=resource("Test::Balancer", model=2))))
        )

    def test_a_balancer_loses_a_deleted_group_before_its_members_go(self):
        self.change(group(2))
        members, document = set(self.references()), group(2)
        del document["resources"]["g"], document["outputs"]
        self.assertEqual([([], members)], self.change(document))

    def test_without_a_policy_only_new_members_get_a_new_configuration(self):
        self.change(group(1))
        document = group(2, config={"InstanceType": "m1.small"})
        self.assertNotIn("g.0", summary(self.lab.plan(document)))
        self.change(document)
        flavors = [self.servers()[one]["flavor"]["name"] for one in self.references()]
        self.assertEqual(["m1.tiny", "m1.small"], flavors)

    def test_tags_reach_old_members_too(self):
        self.change(group(1))
        self.assertEqual([], self.change(group(1, Tags=[{"Key": "a", "Value": "b"}])))
        self.assertEqual(["b"], [one["metadata"]["a"] for one in self.servers().values()])

    def test_members_are_spread_over_the_zones(self):
        document = group(3, AvailabilityZones=["nova", "other"])
        self.lab.apply(document)
        rows = self.lab.resources()
        zones = [rows[f"g.{index}"].properties["AvailabilityZone"] for index in range(3)]
        self.assertEqual(["nova", "other", "nova"], zones)

    def test_a_rolling_update_keeps_the_minimum_behind_the_balancer(self):
        self.change(group(3))
        old, began = set(self.references()), self.now
        policy = {"MaxBatchSize": 2, "MinInstancesInService": 2, "PauseTime": "PT10M"}
        reloads = self.change(group(3, policy, {"UserData": "new"}))
        self.assertEqual(
            [(3, 1), (1, 3), (0, 3)],
            [(len(old & set(told)), len(set(told) - old)) for told, _ in reloads],
        )
        self.assertTrue(all(set(told) <= up for told, up in reloads))
        self.assertEqual(1, (self.now - began) // 600)

    def test_a_rollback_returns_the_members_that_were_to_go(self):
        self.change(group(3))
        before = self.references()
        document = group(1)
        document["resources"]["last"] = resource("TestResource", fail=True) | {"depends_on": "g"}
        self.failure(document, rollback=True)
        self.assertEqual(before, self.references())
        self.assertEqual([before, before[:1], before], [told for told, _ in self.reloads])

    def test_sweep_after_a_crash_in_a_rolling_update_the_balancer_ends_up_right(self):
        for step in itertools.count(step=5):
            self.apply(group(2))
            target = group(2, {"MinInstancesInService": 2}, {"UserData": "new"})
            old = set(self.references())
            crashed = self.lab.crash(step, functools.partial(self.lab.apply, target))
            self.apply(target)
            self.assertEqual(self.references(), self.reloads[-1][0], step)
            self.assertEqual(set(self.references()), set(self.servers()) - old, step)
            self.assertEqual(2, len(self.servers()), step)
            self.assertTrue(all(len(set(told) & up) >= 2 for told, up in self.reloads), step)
            self.lab.delete()
            if not crashed:
                break

    def test_sweep_a_reload_that_may_have_happened_is_undone_when_the_target_goes_back(self):
        self.apply(group(2))
        for step in itertools.count():
            crashed = self.lab.crash(step, functools.partial(self.lab.apply, group(1)))
            self.apply(group(2))
            self.assertEqual(self.references(), self.reloads[-1][0], step)
            if not crashed:
                break

    def test_bad_references_and_policies_are_refused(self):
        for cause, document in {
            "'balancer' is not a load balancer": group(1, balancer=resource("None")),
            "'config' is not a load balancer": group(1, LoadBalancerNames=[ref("config")]),
            "'nobody' is not a load balancer": group(1, LoadBalancerNames=["nobody"]),
            "'balancer' is not a launch": group(0, LaunchConfigurationName="balancer"),
            "PauseTime": group(1, {"PauseTime": "P1D"}),
            "MaxBatchSize": group(1, {"MaxBatchSize": 0}),
            "limit": group(10**12),
        }.items():
            self.assertIn(cause, self.refusal(document))
        self.assertEqual({}, self.lab.leaks())
