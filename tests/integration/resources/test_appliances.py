"""The load balancer, alone and behind a scaling group, and the database."""

import base64
import contextlib
import itertools
import re
import zlib
from unittest import mock

import eventlet

from heatlite.errors import HeatliteError, Refused
from heatlite.plugin.settings import ApplianceSettings
from heatlite.resources.appliances.base import Appliance, ingress_rules
from heatlite.resources.appliances.database import DBInstance
from heatlite.resources.signals.mailbox import Mailbox
from heatlite.scheduler import green
from heatlite.testing import Lab
from heatlite.testing.lifecycle import fast_lab
from tests.integration.resources.appliance_base import (
    balancer,
    database,
    guest_files,
    health_check,
    listener,
    server_of,
)
from tests.integration.resources.heat_base import HeatTypeTest, attr, resource, template
from tests.unit.engine.base import ref, server, summary


def policy(amount, group="g"):
    return resource(
        "AWS::AutoScaling::ScalingPolicy",
        AutoScalingGroupName=ref(group),
        AdjustmentType="ChangeInCapacity",
        ScalingAdjustment=amount,
    )


def fleet(rolling=None, user_data="first", **properties):
    defaults = {"AvailabilityZones": ["nova"], "MinSize": 1, "MaxSize": 9}
    defaults |= {"LaunchConfigurationName": ref("config"), "LoadBalancerNames": [ref("lb")]}
    group = resource("AWS::AutoScaling::AutoScalingGroup", **defaults | properties)
    launch = {"ImageId": "cirros", "InstanceType": "m1.tiny", "UserData": user_data}
    resources = {
        "g": group | {"update_policy": {"AutoScalingRollingUpdate": rolling} if rolling else {}},
        "config": resource("AWS::AutoScaling::LaunchConfiguration", **launch),
        "lb": balancer(),
        "up": policy(2),
        "down": policy(-2),
        "stay": policy(0),
    }
    return template(resources, addresses=attr("g", "InstanceList"), group=ref("g"))


class ApplianceCase(HeatTypeTest):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(fast_lab())

    def servers(self):
        return self.lab.simulator.inventory()["servers"]

    def balanced(self):
        """The address of each server in the balancer's configuration, by id."""
        parts = sorted(server_of(self.lab, "lb")["metadata"].items())
        packed = "".join(part for key, part in parts if key.startswith("haproxy-"))
        text = zlib.decompress(base64.b64decode(packed)).decode()
        return dict(re.findall(r"  server (\S+) (\S+):8080", text))

    def open_ports(self, name):
        group = self.lab.cloud.network.security_groups.show(self.ids()[f"{name}.firewall"])
        rules = [rule for rule in group["security_group_rules"] if rule["direction"] == "ingress"]
        return {(rule["remote_ip_prefix"], rule["port_range_min"]) for rule in rules}


class BalancedGroupTest(ApplianceCase):
    def changes(self):
        """What was asked of Nova since the last call."""
        calls = [c for c in self.changing_calls() if "/servers" in c.path]
        self.lab.simulator.calls.clear()
        return ["reload" if call.path.endswith("metadata") else call.method for call in calls]

    def check_balanced(self, size):
        addresses = self.lab.engine.views.stack("test").outputs["addresses"].split(",")
        self.assertEqual(addresses, list(self.balanced().values()))
        self.assertEqual(set(self.members().values()), set(self.balanced()))
        self.assertEqual([size, size + 1], [len(addresses), len(self.servers())])

    def test_each_change_reloads_once_after_new_members_are_up_and_before_old_ones_go(self):
        group = self.apply(fleet()).outputs["group"]
        metadata = self.servers()[self.ids()[self.paths()[0]]]["metadata"]
        self.assertEqual(group, metadata["metering.AutoScalingGroupName"])
        self.changes()
        self.lab.signal("up")
        self.assertEqual(["POST", "POST", "reload"], self.changes())
        self.check_balanced(3)
        self.assertEqual({}, summary(self.lab.plan(fleet())))
        self.apply(fleet())
        self.lab.signal("down")
        self.assertEqual(["reload", "DELETE", "DELETE"], self.changes())
        self.check_balanced(1)

    def test_the_one_reload_lists_the_healthy_members_when_one_fails(self):
        self.apply(fleet())
        self.changes()
        self.lab.simulator.fail_next("servers")
        self.assertIn("No valid host", str(self.assertRaises(HeatliteError, self.lab.signal, "up")))
        self.assertEqual(["POST", "POST", "reload"], self.changes())
        active = {
            key for key in self.members().values() if self.servers()[key]["status"] == "ACTIVE"
        }
        self.assertEqual([2, active], [len(active), set(self.balanced())])
        self.apply(fleet())
        self.check_balanced(3)

    def test_sweep_a_scale_out_that_is_killed_at_any_step_is_finished_once(self):
        self.apply(fleet())
        self.lab._fuse.joins_polls = True
        for step in itertools.count():
            if not self.lab.crash(step, lambda: self.lab.signal("up")):
                break
            # Whichever command comes next finishes it.
            if step % 3 == 0:
                self.apply(fleet())
            else:
                with contextlib.suppress(Refused):
                    self.lab.signal("stay")
            self.check_balanced(3)
            self.lab.signal("down")
            self.check_balanced(1)
        self.assertGreater(step, 8)

    def test_a_new_configuration_reaches_old_members_only_by_a_rolling_update(self):
        self.apply(fleet())
        before = self.members()
        self.apply(fleet(user_data="second"))
        self.assertEqual(before, self.members())
        self.changes()
        self.apply(fleet({"MinInstancesInService": 1}, "second"))
        steps = ["POST", "reload", "POST", "reload", "DELETE", "reload", "DELETE"]
        self.assertEqual(steps, self.changes())
        self.check_balanced(1)

    def test_groups_share_a_balancer_until_they_leave_it(self):
        both = fleet()
        resources = both["resources"]
        resources["h"] = resources["g"]
        resources["h_up"] = policy(1, "h")
        self.apply(both)
        self.meanwhile(lambda: self.lab.signal("up"), (0, lambda: self.lab.signal("h_up")))
        g, h = (set(self.members(name).values()) for name in "gh")
        self.assertEqual([5, g | h], [len(g | h), set(self.balanced())])

        unlisted = fleet(LoadBalancerNames=[])
        unlisted["resources"]["h"] = resources["h"]
        self.apply(unlisted)
        self.assertEqual(h, set(self.balanced()))
        self.assertEqual({}, summary(self.lab.plan(unlisted)))

        self.changes()
        self.apply(fleet())
        self.assertEqual(["reload", "reload", "DELETE", "DELETE"], self.changes())
        self.check_balanced(3)

    def test_a_group_that_has_scaled_is_adopted_with_its_members(self):
        self.apply(fleet())
        self.lab.signal("up")
        before = self.members()
        self.changes()
        self.abandon_and_adopt()
        self.assertEqual(before, self.members())
        self.check_balanced(3)
        self.lab.signal("down")
        self.check_balanced(1)

    def test_a_restarted_group_takes_the_place_of_the_old_one(self):
        document = fleet()
        document["resources"]["restarter"] = resource("HARestarter", InstanceId=ref("g"))
        self.apply(document)
        self.changes()
        self.lab.signal("restarter")
        self.assertEqual(["POST", "reload", "DELETE"], self.changes())
        self.check_balanced(1)

    def test_a_group_can_copy_a_server_and_choose_a_subnet(self):
        (subnet, *_) = self.lab.cloud.network.networks.find("public")["subnets"]
        document = fleet(LaunchConfigurationName=None, InstanceId=ref("model"))
        document["resources"]["g"]["properties"]["VPCZoneIdentifier"] = [subnet]
        document["resources"]["model"] = server(flavor="m1.small")
        self.apply(document)
        member, model = (self.servers()[self.ids()[path]] for path in (self.paths()[0], "model"))
        self.assertEqual([model["flavor"], ["public"]], [member["flavor"], [*member["addresses"]]])
        self.assertIn("either", self.refusal(fleet(InstanceId="other")))

    def test_a_new_image_for_balancers_waits_for_a_plan(self):
        self.apply(fleet())
        self.lab.simulator.invent("image", "newer")
        self.lab.engine.services.registry.appliances = ApplianceSettings("newer", "m1.tiny")
        self.changes()
        self.lab.signal("up")
        self.assertEqual(["POST", "POST", "reload"], self.changes())
        changes = summary(self.lab.plan(fleet()))
        self.assertEqual({"lb.server": "update", "lb.ready": "update"}, changes)


class ReadinessTest(ApplianceCase):
    """Nobody plays the guests here."""

    def setUp(self):
        HeatTypeTest.setUp(self)
        self.lab = self.enterContext(Lab(guests=False))

    def answered(self, appliance, **signal):
        """Apply, and send a signal once the stack has long been waiting with an active server."""
        applying = eventlet.spawn(self.lab.apply, template({"one": appliance}))
        green.pause(600)
        self.assertEqual("ACTIVE", server_of(self.lab, "one")["status"])
        self.assertIn("IN_PROGRESS", self.lab.resources()["one"].state)
        handle = self.lab.resources()["one.handle"]
        self.assertIn(handle.id, guest_files(server_of(self.lab, "one"))["report"])
        self.lab.signal("one.handle", signal)
        return applying.wait()

    def test_a_balancer_is_complete_once_it_reports_and_a_new_listener_needs_no_report(self):
        self.assertFalse(self.answered(balancer()).failed)
        self.apply(template({"one": balancer(Listeners=[listener(81)])}))

    def test_a_database_reports_again_after_each_rebuild_and_only_then(self):
        self.assertFalse(self.answered(database()).failed)
        self.apply(template({"one": database(AllocatedStorage="2")}))
        self.assertFalse(self.answered(database(AllocatedStorage="2", Port="3307")).failed)

    def test_a_replaced_balancer_reports_again(self):
        self.answered(balancer())
        self.lab.engine.mark_unhealthy("test", "one.server", "broken")
        self.assertFalse(self.answered(balancer()).failed)

    def test_a_program_that_does_not_start_fails_the_stack_until_a_new_server_reports(self):
        for appliance in (database(), database(Port="3307")):
            self.assertTrue(self.answered(appliance, status="FAILURE", id="server").failed)
            self.lab.engine.mark_unhealthy("test", "one.server", "no mirror")
            self.assertFalse(self.answered(appliance).failed)

    def test_on_the_command_line_it_reports_through_swift_if_there_is_one(self):
        for has_swift in (True, False):
            with Lab(served=False, guests=has_swift) as lab:
                with mock.patch.object(Mailbox, "is_available", has_swift):
                    self.assertFalse(lab.apply(template({"one": database()})).failed)
                report = guest_files(server_of(lab, "one")).get("report", "")
                self.assertEqual(has_swift, "temp_url_sig" in report)

    def test_those_of_an_earlier_release_wait_for_nothing_until_the_database_is_rebuilt(self):
        for appliance in (balancer(), database()):
            self.lab = self.enterContext(Lab(guests=False))
            with (
                mock.patch.object(Appliance, "has_first_setup", return_value=True),
                mock.patch.object(DBInstance, "has_first_setup", return_value=True),
            ):
                self.apply(template({"one": appliance}))
            self.apply(template({"one": appliance}))
            self.assertEqual([], self.lab.plan(template({"one": appliance})).changes)
        self.assertFalse(self.answered(database(MasterUserPassword="second")).failed)


class BalancerTest(ApplianceCase):
    def test_listeners_and_instances_change_on_the_same_server(self):
        def document(**properties):
            resources = {"web": server(), "lb": balancer(**properties)}
            return template(resources, address=attr("lb", "DNSName"))

        address = self.apply(document()).outputs["address"]
        self.assertEqual(address, server_of(self.lab, "lb")["addresses"]["private"][0]["addr"])
        changed = document(Instances=[ref("web")], Listeners=[listener(81)])
        self.assertEqual(address, self.apply(changed).outputs["address"])
        self.assertEqual([self.ids()["web"]], list(self.balanced()))
        self.assertEqual({("0.0.0.0/0", 81)}, self.open_ports("lb"))

    def test_named_security_groups_are_the_only_ones(self):
        group = {"mine": resource("OS::Neutron::SecurityGroup")}
        self.apply(template({"lb": balancer(SecurityGroups=[ref("mine")]), **group}))
        (port,) = self.lab.cloud.network.ports.matching(device_id=self.ids()["lb.server"])
        self.assertEqual([self.ids()["mine"]], port["security_groups"])

    def test_what_haproxy_could_not_run_is_refused(self):
        for cause, properties in {
            "same LoadBalancerPort": {"Listeners": [listener(), listener()]},
            "longer than the Interval": {"HealthCheck": health_check("TCP:80", Timeout=2)},
            "1 to 65535": {"HealthCheck": health_check("TCP:99999")},
            "must match": {"HealthCheck": health_check("UDP:80")},
        }.items():
            self.assertIn(cause, self.refusal(template({"lb": balancer(**properties)})))

    def test_a_missing_image_names_the_option(self):
        self.lab.engine.services.registry.appliances = ApplianceSettings()
        self.assertIn("[appliances] image", self.refusal(template({"lb": balancer()})))


class DatabaseTest(ApplianceCase):
    def document(self, **properties):
        endpoint = [attr("db", "Endpoint.Address"), attr("db", "Endpoint.Port")]
        return template({"db": database(**properties)}, endpoint=endpoint)

    def test_a_new_password_keeps_the_address_and_the_data_and_is_shown_nowhere(self):
        endpoint = self.apply(self.document()).outputs["endpoint"]
        address = server_of(self.lab, "db")["addresses"]["private"][0]["addr"]
        self.assertEqual([address, "3306"], endpoint)
        volume, sql = self.ids()["db.data"], guest_files(server_of(self.lab, "db"))["database.sql"]

        changed = self.document(MasterUserPassword="second-password", AllocatedStorage=2)
        plan = self.lab.plan(changed)
        self.assertEqual(endpoint, self.apply(changed).outputs["endpoint"])
        files = guest_files(server_of(self.lab, "db"))
        self.assertNotEqual(sql, files["database.sql"])
        self.assertNotIn("-password", str(files))
        self.assertNotIn("PASSWORD", f"{plan} {self.lab.events()}")
        self.assertNotIn("-password", f"{plan} {self.lab.events()}")
        found = self.lab.cloud.storage.volumes.get(volume)
        self.assertEqual([2, "in-use"], [found["size"], found["status"]])

    def assert_open_to_its_own_subnet_only(self):
        (port,) = self.lab.cloud.network.ports.matching(device_id=self.ids()["db.server"])
        subnet = self.lab.cloud.network.subnets.show(port["fixed_ips"][0]["subnet_id"])
        self.assertEqual({(subnet["cidr"], 3306)}, self.open_ports("db"))
        self.assertEqual([self.ids()["db.firewall"]], port["security_groups"])

    def add_subnet(self):
        network = self.lab.cloud.network
        fields = {"network_id": network.networks.default(), "ip_version": 4}
        network.subnets.create({**fields, "cidr": "172.30.0.0/24"})

    def test_it_is_open_to_its_own_subnet_only(self):
        self.apply(self.document())
        self.assert_open_to_its_own_subnet_only()
        self.assertEqual([], self.lab.plan(self.document()).changes)

    def test_it_is_not_open_to_another_subnet_of_its_network(self):
        self.add_subnet()
        self.apply(self.document())
        self.assert_open_to_its_own_subnet_only()

    def test_one_that_was_open_to_all_private_ranges_is_closed_in_place(self):
        rules = ingress_rules([3306], ["10.0.0.0/8", "192.168.0.0/16"])
        wide = {"security_groups": ["default"], "has_firewall": True, "rules": rules}
        with (
            mock.patch.object(DBInstance, "look_up", Appliance.look_up),
            mock.patch(f"{DBInstance.__module__}.firewall", return_value=wide),
        ):
            self.apply(self.document())
        self.add_subnet()
        ids = self.ids()
        changes = self.lab.plan(self.document()).changes
        self.assertEqual({"update"}, {change.action.value for change in changes})
        self.apply(self.document())
        self.assertEqual(ids, self.ids())
        self.assert_open_to_its_own_subnet_only()

    def test_what_mariadb_could_not_take_is_refused(self):
        for cause, properties in {
            "'DBName'": {"DBName": "two\nlines"},
            "counted twice": {"DBName": "_" * 33},
            "'MasterUsername'": {"MasterUsername": ""},
            "1024 to 65535": {"Port": 80},
            "'AllocatedStorage'": {"AllocatedStorage": "much"},
        }.items():
            self.assertIn(cause, self.refusal(self.document(**properties)))
