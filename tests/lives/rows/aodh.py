from tests.lives.case import Life, ref, resource

_PERIOD = {"name": "night", "start": "0 23 * * *", "duration": 3600, "timezone": "Europe/Paris"}
_FILTER = {"field": "traits.state", "op": "eq", "value": "error"}
_MEAN = {"threshold": 80, "aggregation_method": "mean"}
_CPU = _MEAN | {"metric": "cpu", "resource_type": "instance"}
_METRICS = _MEAN | {"type": "gnocchi_aggregation_by_metrics_threshold", "metrics": ["one"]}
_STATES = ("alarm", "ok", "insufficient_data")
_POOL = {"loadbalancer": ref("lb"), "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}


def _silence(lab, alarm_id):
    rest, path = lab.cloud.rest("alarm"), f"/v2/alarms/{alarm_id}"
    rest.request("PUT", path, rest.get(path) | {"alarm_actions": []})


_COMMON = {
    "severity": "critical",
    "description": "calm",
    **{f"{state}_actions": ["https://example.org/other"] for state in _STATES},
    **{f"{state}_queues": ["other"] for state in _STATES},
}
_COMPARED = {"threshold": 2.5, "comparison_operator": "gt"}
_GNOCCHI = _COMPARED | {"evaluation_periods": 3, "aggregation_method": "max", "granularity": 600}
_OF_RESOURCES = _GNOCCHI | {"metric": "memory", "resource_type": "volume"}
_EXCUSED = {
    "take-out description": "Aodh makes up a description for an alarm that has none",
    "take-out aggregation_method": "Aodh needs it",
}


def _life(type, properties, update, vary, **more):
    usual = {"drift": _silence, "excused": _EXCUSED}
    if type.startswith("OS::"):
        properties = {"alarm_actions": ["trust+https://example.org/up"], **properties}
        vary = _COMMON | vary
        usual["replace"] = {"time_constraints": [_PERIOD]}
        usual["alongside"] = {"description": {"description": "busy"}}
    if type in ("OS::Aodh::Alarm", "AWS::CloudWatch::Alarm"):
        usual["simulator_only"] = "today's Aodh has no alarms on Ceilometer's samples"
    usual |= {"update": update, "vary": vary}
    return Life(type, properties, **usual | more)


LIVES = {
    "threshold": _life(
        "OS::Aodh::Alarm",
        {"meter_name": "cpu_util", "threshold": 50, "matching_metadata": {"group": "web"}},
        {"period": 600, "query": [_FILTER], "description": "busy"},
        _COMPARED
        | {"evaluation_periods": 3, "statistic": "max", "period": 600}
        | {"query": [_FILTER], "matching_metadata": {"group": "db", "tier": 1}},
        replace={"meter_name": "memory"},
        shown={"type": "threshold"},
    ),
    "resources": _life(
        "OS::Aodh::GnocchiResourcesAlarm",
        _CPU | {"resource_id": "a"},
        {"resource_id": "b"},
        _OF_RESOURCES | {"resource_id": "c"},
        shown={"type": "gnocchi_resources_threshold"},
    ),
    "by_metrics": _life(
        "OS::Aodh::GnocchiAggregationByMetricsAlarm",
        _MEAN | {"metrics": ["one"], "granularity": 300},
        {"metrics": ["one", "two"], "granularity": None},
        _GNOCCHI | {"metrics": ["one", "three"]},
        shown={"type": "gnocchi_aggregation_by_metrics_threshold"},
    ),
    "by_resources": _life(
        "OS::Aodh::GnocchiAggregationByResourcesAlarm",
        _CPU | {"query": '{"=": {"server_group": "a"}}', "description": "busy"},
        {"query": '{"=": {"server_group": "b"}}', "description": None},
        _OF_RESOURCES | {"query": '{"=": {"server_group": "c"}}'},
        shown={"type": "gnocchi_aggregation_by_resources_threshold", "description": "busy"},
    ),
    "prometheus": _life(
        "OS::Aodh::PrometheusAlarm",
        {"query": "up", "threshold": 1},
        {"enabled": False},
        _COMPARED | {"query": "down"},
        shown={"type": "prometheus"},
    ),
    "event": _life(
        "OS::Aodh::EventAlarm",
        {"query": [_FILTER], "alarm_queues": ["a b&c"]},
        {"query": None, "alarm_queues": None, "ok_queues": ["calm"]},
        {"event_type": "compute.*", "query": [_FILTER, _FILTER | {"field": "traits.name"}]},
        shown={"type": "event"},
    ),
    "composite": _life(
        "OS::Aodh::CompositeAlarm",
        {"composite_rule": {"operator": "or", "rules": [_METRICS, {"and": [_METRICS] * 2}]}},
        {"composite_rule": {"operator": "and", "rules": [_METRICS] * 2}},
        {"composite_rule": {"operator": "or", "rules": [_METRICS] * 3}},
        shown={"type": "composite"},
    ),
    "member_health": _life(
        "OS::Aodh::LBMemberHealthAlarm",
        {"pool": ref("pool"), "stack": "a", "autoscaling_group_id": "b"},
        {"autoscaling_group_id": "c"},
        {"autoscaling_group_id": "e", "pool": ref("other")},
        replace={"stack": "d"},
        ground={
            "lb": resource("OS::Octavia::LoadBalancer", vip_subnet="private-subnet"),
            "pool": resource("OS::Octavia::Pool", **_POOL),
            "other": resource("OS::Octavia::Pool", **_POOL),
        },
        shown={"type": "loadbalancer_member_health"},
    ),
    "cloudwatch": _life(
        "AWS::CloudWatch::Alarm",
        {
            "MetricName": "cpu_util",
            "Statistic": "Average",
            "ComparisonOperator": "GreaterThanThreshold",
            "Threshold": "50",
            "Period": "60",
            "EvaluationPeriods": "1",
            "AlarmActions": ["https://example.org/up"],
            "AlarmDescription": "busy",
        },
        {"MetricName": "memory", "Dimensions": [{"Name": "a", "Value": "b"}]},
        {
            "MetricName": "memory",
            "Statistic": "Sum",
            "ComparisonOperator": "LessThanThreshold",
            "Threshold": "2.5",
            "Period": "600",
            "EvaluationPeriods": "3",
            "AlarmDescription": "calm",
            "Dimensions": [{"Name": "a", "Value": "b"}],
            "Namespace": "system/linux",
            "Units": "Percent",
            **{
                f"{x}Actions": ["https://example.org/other"]
                for x in ("Alarm", "OK", "InsufficientData")
            },
        },
        excused={
            "take-out AlarmDescription": _EXCUSED["take-out description"],
            **{f"drift {name}": "Aodh has no field for it" for name in ("Namespace", "Units")},
        },
        shown={"type": "threshold", "alarm_actions": ["https://example.org/up"]},
    ),
}
