import json
from unittest import mock

from heatlite.resources.neutron.rules import identity
from heatlite.simulator.network import security
from heatlite.store.operation import Transfer
from tests.integration.resources.port_base import PortTest
from tests.lives.case import attr, ref, resource

ALLOW_ALL = {"egress IPv4 any any any any", "egress IPv6 any any any any"}
SSH, WEB = ({"protocol": "tcp", "port_range_min": n, "port_range_max": n} for n in (22, 80))
SSH_IN, WEB_IN = "ingress IPv4 6 22 22 any", "ingress IPv4 6 80 80 any"


def group(*rules, **properties):
    return resource("OS::Neutron::SecurityGroup", rules=list(rules), **properties)


def rule(**properties):
    return resource("OS::Neutron::SecurityGroupRule", security_group=ref("group"), **properties)


def ec2_group(**properties):
    return resource("AWS::EC2::SecurityGroup", GroupDescription="web", **properties)


class SecurityGroupsTest(PortTest):
    def rules(self):
        return {identity(one): one for one in self.cloud("group")["security_group_rules"]}

    def assert_rules(self, *expected):
        self.assertEqual(set(expected), set(self.rules()))
        self.assertEqual({}, self.drift())

    def test_all_may_go_out_for_as_long_as_no_rule_is_for_egress(self):
        self.build(group=group(SSH))
        self.assert_rules(SSH_IN, *ALLOW_ALL)
        self.build(group=group(SSH, {"direction": "egress", "protocol": "udp"}))
        self.assert_rules(SSH_IN, "egress IPv4 17 any any any")
        self.build(group=group(SSH))
        self.assert_rules(SSH_IN, *ALLOW_ALL)

    def test_a_default_egress_rule_stays_limited_to_its_address_group(self):
        limited = [{"ethertype": "IPv4", "remote_address_group_id": "inside"}]
        self.enterContext(mock.patch.object(security, "DEFAULT_EGRESS", limited))
        self.build(group=group(SSH))
        self.assert_rules(SSH_IN, "egress IPv4 any any any inside")
        self.build(group=group({"direction": "egress", "protocol": "udp"}))
        self.build(group=group())
        self.assert_rules("egress IPv4 any any any inside")

    def test_a_new_group_with_an_egress_rule_has_only_that(self):
        self.build(group=group({"direction": "egress"}))
        self.assert_rules("egress IPv4 any any any any")

    def test_an_update_touches_only_the_rules_that_differ_and_adds_first(self):
        self.build(group=group(SSH, {"protocol": "icmp"}))
        before, start = self.rules(), len(self.sim.calls)
        self.build(group=group(WEB, {**SSH, "protocol": 6, "remote_ip_prefix": "0.0.0.0/0"}))
        self.assert_rules(SSH_IN, WEB_IN, *ALLOW_ALL)
        self.assertEqual(before[SSH_IN]["id"], self.rules()[SSH_IN]["id"])
        changes = [c for c in self.sim.calls[start:] if c.method != "GET" and "rules" in c.path]
        self.assertEqual(["POST", "DELETE"], [call.method for call in changes])

    def test_rules_that_neutron_holds_to_be_the_same_are_made_once(self):
        every_port = {"protocol": "tcp", "port_range_min": 1, "port_range_max": 65535}
        self.build(group=group(every_port, {"protocol": "6"}))
        self.assert_rules("ingress IPv4 6 any any any", *ALLOW_ALL)

    def test_a_rules_description_can_change(self):
        self.build(group=group(SSH))
        self.build(group=group({**SSH, "description": "admins"}))
        self.assertEqual("admins", self.rules()[SSH_IN]["description"])

    def test_a_rule_that_names_only_a_group_is_not_opened_to_everyone(self):
        self.build(
            group=group(
                {**SSH, "remote_group_id": "default"},
                {**WEB, "remote_mode": "remote_group_id", "remote_ip_prefix": "10.0.0.0/8"},
            )
        )
        default = self.neutron.security_groups.find("default")["id"]
        own = f"ingress IPv4 6 80 80 {self.id_of('group')}"
        self.assert_rules(f"ingress IPv4 6 22 22 {default}", own, *ALLOW_ALL)

    def test_a_group_leaves_alone_the_rules_that_others_add(self):
        self.build(group=group(SSH), web=rule(**WEB))
        self.build(group=group(), web=rule(**WEB))
        self.assert_rules(WEB_IN, *ALLOW_ALL)
        shown = self.value(attr("group", "show"), group=group(), web=rule(**WEB))
        self.assertNotIn("heatlite", str(shown))

    def test_an_added_rule_is_drift_that_only_a_repair_removes(self):
        self.build(group=group(WEB), icmp=rule(protocol="icmp", description="mine"))
        opened = {**SSH, "direction": "ingress", "remote_ip_prefix": "0.0.0.0/0"}
        self.neutron.security_group_rules.create(
            opened | {"security_group_id": self.id_of("group")}
        )
        (drift,) = self.lab.engine.drift("test")
        (added,) = drift.additions["rules"]
        self.assertEqual(opened | {"ethertype": "IPv4"}, json.loads(added))
        self.build(group=group(), icmp=rule(protocol="icmp", description="mine"))
        self.assertIn(SSH_IN, self.rules())
        self.build({"repair": True}, group=group(), icmp=rule(protocol="icmp", description="mine"))
        self.assert_rules("ingress IPv4 1 any any any", *ALLOW_ALL)

    def test_a_group_with_a_description_is_never_without_its_marker(self):
        self.build(group=group(description="web"))
        tagging, describing = self.calls("PUT")
        self.assertIn("heatlite:path=group", tagging.body["tags"])
        self.assertEqual({"security_group": {"description": "web"}}, describing.body)
        found = self.neutron.security_groups.of_stack("test")
        self.assertEqual([self.id_of("group")], [one["id"] for one, _ in found])

    def test_a_cloud_without_tags_still_gives_a_group_its_description(self):
        self.sim.inject("network", "PUT", "/tags$", status=404)
        self.build(group=group(description="web"))
        self.assertEqual("web", self.cloud("group")["description"])

    def test_a_described_rule_of_another_stack_is_no_drift(self):
        self.build(group=group())
        own = {"security_group": self.id_of("group"), "description": "web", **WEB}
        self.build({"name": "other"}, web=resource("OS::Neutron::SecurityGroupRule", **own))
        self.assert_rules(WEB_IN, *ALLOW_ALL)

    def test_a_rule_that_has_moved_to_another_stack_is_that_stacks_despite_its_marker(self):
        self.build(group=group(), web=rule(**WEB))
        group_id = self.id_of("group")
        web = resource("OS::Neutron::SecurityGroupRule", security_group=group_id, **WEB)
        self.build({"name": "other", "moves": {"web": Transfer("test", "web")}}, web=web)
        self.build(group=group())
        self.assert_rules(WEB_IN, *ALLOW_ALL)
        reasons = [one.reason for one in self.lab.engine.discover(None).left_out]
        self.assertIn("stack other holds it", reasons)
        self.lab.delete("other")
        self.assert_rules(*ALLOW_ALL)

    def test_a_rule_that_was_made_by_hand_after_a_failed_create_is_left_alone(self):
        self.sim.inject("network", "POST", "security-group-rules", drop="before")
        self.failure(group=group(), web=rule(description="web", **WEB))
        self.sim.clear_faults()
        fields = {"security_group_id": self.id_of("group"), "direction": "ingress", **WEB}
        self.neutron.security_group_rules.create(fields | {"description": "web"})
        self.build(group=group())
        self.assertIn(WEB_IN, self.rules())

    def test_a_rule_moves_into_its_group_and_out_again(self):
        apart, within = {"group": group(), "web": rule(**WEB)}, {"group": group(WEB)}
        self.build(**apart)
        self.roll_back(**within)
        self.assert_rules(WEB_IN, *ALLOW_ALL)
        for resources in (within, apart):
            self.build(**resources)
            self.assert_rules(WEB_IN, *ALLOW_ALL)

    def test_a_retained_rule_does_not_make_way(self):
        self.build(group=group(), web=rule(**WEB) | {"deletion_policy": "Retain"})
        first = self.id_of("web")
        self.assertIn("retained", self.refused(group=group(), renamed=rule(**WEB)))
        self.assertEqual(first, self.rules()[WEB_IN]["id"])

    def test_a_rule_never_takes_over_its_like(self):
        reason = self.failure(group=group(WEB), web=rule(**WEB, description="mine"))
        self.assertIn(f"such a rule already: {self.rules()[WEB_IN]['id']}", reason)
        self.build(group=group(WEB))
        self.assert_rules(WEB_IN, *ALLOW_ALL)

    def test_rules_whose_reply_is_lost_are_made_once(self):
        self.sim.inject("network", "POST", "rules$", drop="after", count=2)
        self.build(group=group(SSH), web=rule(**WEB, description="mine"))
        self.assert_rules(SSH_IN, WEB_IN, *ALLOW_ALL)
        self.assertEqual(self.rules()[WEB_IN]["id"], self.id_of("web"))

    def test_a_repair_restores_the_rule_of_a_remote_group_that_was_deleted(self):
        resources = {"remote": group(), "group": group({**SSH, "remote_group_id": ref("remote")})}
        self.build(**resources)
        group_id = self.id_of("group")
        self.neutron.security_groups.delete(self.id_of("remote"))
        self.build({"repair": True}, **resources)
        self.assertEqual(group_id, self.id_of("group"))
        self.assert_rules(f"ingress IPv4 6 22 22 {self.id_of('remote')}", *ALLOW_ALL)

    def test_a_blocked_delete_names_the_port(self):
        self.build(group=group())
        network_id = self.neutron.networks.find("private")["id"]
        fields = {"network_id": network_id, "security_groups": [self.id_of("group")]}
        outsider = self.neutron.ports.create(fields)
        self.assertIn(f"in use by port {outsider['id']}", self.lab.delete().record.reason)

    def test_ec2_rules_are_translated(self):
        ingress = [
            {"IpProtocol": "TCP", "FromPort": 22, "ToPort": "22", "CidrIp": "0.0.0.0/0"},
            {"IpProtocol": "icmp", "FromPort": 0, "ToPort": -1, "SourceSecurityGroupId": ref("g")},
        ]
        egress = [{"IpProtocol": -1, "CidrIp": "fd00::/8"}]
        subject = ec2_group(SecurityGroupIngress=ingress, SecurityGroupEgress=egress)
        self.build(g=group(), group=subject)
        ping = f"ingress IPv4 1 0 any {self.id_of('g')}"
        self.assert_rules(SSH_IN, ping, "egress IPv6 any any any fd00::/8")
        self.assertEqual("web", self.cloud("group")["description"])

    def test_bad_input_is_refused(self):
        alone = {"security_group": "default", "remote_group": "default"}
        both = resource("OS::Neutron::SecurityGroupRule", remote_ip_prefix="10.0.0.0/8", **alone)
        for subject, cause in (
            (group(name="default"), "'default' is taken"),
            (group({"protocol": "http"}), "not 'http'"),
            (group({**SSH, "port_range_max": 21}), "cannot be above"),
            (both, "cannot both"),
            (ec2_group(SecurityGroupIngress=[{"FromPort": "ssh"}]), "FromPort must be"),
            (ec2_group(SecurityGroupEgress=[{"SourceSecurityGroupOwnerId": "x"}]), "not supported"),
        ):
            self.assertIn(cause, self.refusal(subject))
