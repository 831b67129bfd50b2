"""Alarms: what reaches Aodh, actions that have no URL, and actions as secrets."""

import testtools

from heatlite.errors import Refused
from heatlite.template.faults import TemplateError
from heatlite.testing import Lab
from tests.lives.case import attr, ref, resource

_URL = "https://example.org/up?signature=hush-hush"
_CLOUDWATCH = {
    "MetricName": "cpu_util",
    "Statistic": "SampleCount",
    "ComparisonOperator": "LessThanOrEqualToThreshold",
    "Threshold": "2.5",
    "Period": "300",
    "EvaluationPeriods": "2",
}


def alarm(**more):
    usual = {"metric": "cpu", "resource_type": "instance", "aggregation_method": "mean"}
    usual |= {"threshold": 80, "query": '{"=": {"server_group": "web"}}'}
    return resource("OS::Aodh::GnocchiAggregationByResourcesAlarm", **usual | more)


def stack(subject, **more):
    return {"resources": {"alarm": subject, **more}}


class AlarmTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab(served=False))

    def apply(self, template, **options):
        applied = self.lab.apply(template, **options)
        self.assertFalse(applied.failed, applied.record.reason)
        return self.held()

    def held(self):
        (one,) = self.lab.simulator.inventory()["alarms"].values()
        return one

    def perform(self, action):
        return self.lab.engine.perform("test", action).stack.record.state

    def test_suspending_disables_it_and_resuming_restores_the_template(self):
        for enabled in (True, False):
            self.apply(stack(alarm(enabled=enabled)))
            self.assertEqual("SUSPEND_COMPLETE", self.perform("suspend"))
            self.assertFalse(self.held()["enabled"])
            self.assertFalse(self.lab.engine.drift("test"))
            self.assertEqual("RESUME_COMPLETE", self.perform("resume"))
            self.assertEqual(enabled, self.held()["enabled"])
            self.assertFalse(self.lab.engine.drift("test"))

    def test_a_check_passes_while_it_rings_and_fails_once_it_is_gone(self):
        alarm_id = self.apply(stack(alarm()))["id"]
        self.lab.simulator.set("alarms", alarm_id, state="alarm")
        self.assertEqual("CHECK_COMPLETE", self.perform("check"))
        self.lab.simulator.remove("alarms", alarm_id)
        self.assertEqual("CHECK_FAILED", self.perform("check"))

    def test_changes_keep_its_state_and_do_not_pile_up_in_the_query(self):
        first = self.apply(stack(alarm()))
        self.lab.simulator.set("alarms", first["id"], state="ok")
        self.apply(stack(alarm(severity="critical", description="busy")))
        self.perform("suspend")
        rule = f"{first['type']}_rule"
        self.assertEqual(("ok", first[rule]), (self.held()["state"], self.held()[rule]))

    def test_another_query_is_drift(self):
        made = self.apply(stack(alarm()))
        key = f"{made['type']}_rule"
        query = made[key]["query"].replace("web", "database")
        self.lab.simulator.set("alarms", made["id"], **{key: made[key] | {"query": query}})
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual(["query"], list(drift.properties))

    def test_an_action_that_another_added_outlives_an_update_but_not_a_repair(self):
        theirs = "https://example.org/hush-theirs"
        alarm_id = self.apply(stack(alarm(ok_actions=[_URL], ok_queues=["old"])))["id"]
        self.lab.simulator.set("alarms", alarm_id, ok_actions=[*self.held()["ok_actions"], theirs])
        template = stack(alarm(ok_actions=["log://"]))
        self.assertEqual(["log:", theirs], self.apply(template)["ok_actions"])
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual({"ok_actions": ['"******"']}, drift.additions)
        self.assertEqual(["log:"], self.apply(template, repair=True)["ok_actions"])

    def test_drift_is_shown_as_a_template_would_say_it(self):
        made = self.apply(stack(resource("AWS::CloudWatch::Alarm", **_CLOUDWATCH)))
        rule = made["threshold_rule"]
        query = [*rule["query"], {"field": "metadata.user_metadata.a", "op": "eq", "value": "b"}]
        other = rule | {"statistic": "avg", "query": query}
        self.lab.simulator.set("alarms", made["id"], threshold_rule=other)
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual(["Dimensions", "Statistic"], list(drift.properties))
        self.assertIn("Average", drift.properties["Statistic"][1])
        self.assertRegex(drift.properties["Dimensions"][1], r"Name\W+a\W+Value\W+b")

    def test_many_are_read_with_one_list(self):
        self.lab.apply({"resources": {f"a{number}": alarm() for number in range(20)}})
        self.lab.simulator.calls.clear()
        self.assertEqual([], self.lab.engine.drift("test"))
        self.assertEqual(1, len([x for x in self.lab.simulator.calls if x.service == "alarm"]))

    def test_a_retained_alarm_loses_its_marker(self):
        self.assertIn(
            "heatlite", self.apply(stack(alarm() | {"deletion_policy": "Retain"}))["description"]
        )
        self.lab.delete()
        self.assertNotIn("heatlite", self.held()["description"])

    def test_a_policy_without_a_url_is_refused_unless_the_alarm_exists(self):
        member = {"type": "OS::Heat::None"}
        group = resource("OS::Heat::AutoScalingGroup", min_size=0, max_size=1, resource=member)
        step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
        policy = resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("group"), **step)
        trusted = {
            "str_replace": {"template": "trust+url", "params": {"url": attr("up", "signal_url")}}
        }
        subject = alarm(
            alarm_actions=[attr("up", "alarm_url"), trusted, _URL], ok_actions=[ref("up")]
        )
        for action in (attr("up", "alarm_url"), trusted, ref("up")):
            new = stack(alarm(ok_actions=[action]), group=group, up=policy)
            refusal = str(self.assertRaises(TemplateError, self.lab.plan, new))
            self.assertIn("nothing serves the URL of an action in 'ok_actions'", refusal)
        self.apply(stack(alarm()))
        template = stack(subject, group=group, up=policy)
        self.assertIn("'alarm_actions' has no URL", " ".join(self.lab.plan(template).warnings))
        made = self.apply(template)
        self.assertEqual(([_URL], []), (made["alarm_actions"], made["ok_actions"]))
        self.assertIn("'ok_actions' has no URL", " ".join(e.reason for e in self.lab.events()))
        self.assertFalse(self.lab.engine.drift("test"))

    def test_urls_show_in_no_plan_drift_or_error(self):
        alarm_id = self.apply(stack(alarm(alarm_actions=[_URL])))["id"]
        self.lab.simulator.set("alarms", alarm_id, alarm_actions=["https://example.org/hush-other"])
        (drift,) = self.lab.engine.drift("test")
        self.assertEqual(["alarm_actions"], list(drift.properties))
        refused = stack(alarm(alarm_actions=["ftp://example.org/hush-new"]))
        plan = self.lab.plan(refused)
        self.assertIn("Unsupported action", self.lab.apply(refused).record.reason)
        self.assertNotIn("hush", f"{drift} {plan} {[event.reason for event in self.lab.events()]}")

    def test_a_queues_name_stays_text(self):
        made = self.apply(stack(alarm(ok_actions=[_URL], ok_queues=["a&b=c"])))
        self.assertEqual([_URL, "trust+zaqar:?queue_name=a%26b%3Dc"], made["ok_actions"])

    def test_metadata_is_matched_where_ceilometer_keeps_it(self):
        for type_name, meter, key, field in (
            ("OS::Ceilometer::Alarm", "cpu_util", "group", "metadata.user_metadata.group"),
            ("OS::Metering::Alarm", "gear", "group", "metadata.metering.group"),
            ("OS::Aodh::Alarm", "cpu", "user_metadata.group", "metadata.user_metadata.group"),
            ("OS::Aodh::Alarm", "gear", "metadata.other", "metadata.other"),
        ):
            subject = resource(type_name, meter_name=meter, threshold=1, matching_metadata={key: 7})
            first, _ = self.apply(stack(subject))["threshold_rule"]["query"]
            self.assertEqual((field, "eq", "7"), (first["field"], first["op"], first["value"]))

    def test_cloudwatch_is_translated(self):
        dimensions = [{"Name": "AutoScalingGroupName", "Value": "web"}]
        more = {"Dimensions": dimensions, "OKActions": [_URL], "Namespace": "system/linux"}
        template = stack(resource("AWS::CloudWatch::Alarm", **_CLOUDWATCH, **more))
        self.assertRegex("\n".join(self.lab.plan(template).warnings), "'Namespace'.*has no effect")
        made = self.apply(template)
        rule = made["threshold_rule"]
        keys = "meter_name statistic comparison_operator threshold period evaluation_periods"
        self.assertEqual(["cpu_util", "count", "le", 2.5, 300, 2], [rule[k] for k in keys.split()])
        self.assertEqual("metadata.user_metadata.AutoScalingGroupName", rule["query"][0]["field"])
        self.assertEqual([_URL], made["ok_actions"])

    def test_what_aodh_would_refuse_is_refused_beforehand(self):
        for words, subject in {
            "'query' is not JSON": alarm(query="server_group=web"),
            "needs an 'aggregation_method'": alarm(aggregation_method=None),
            "'ok_actions' must hold URLs": alarm(ok_actions=["example.org"]),
            "'Period' must be a whole": resource(
                "AWS::CloudWatch::Alarm", **_CLOUDWATCH | {"Period": "1m"}
            ),
        }.items():
            self.assertIn(
                words, str(self.assertRaises(TemplateError, self.lab.plan, stack(subject)))
            )

    def test_a_cloud_without_aodh_is_refused(self):
        self.lab.simulator.knobs.absent.add("alarm")
        self.assertIn("Aodh", str(self.assertRaises(Refused, self.lab.plan, stack(alarm()))))
