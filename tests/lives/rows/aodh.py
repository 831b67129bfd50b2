from tests.lives.case import Life, ref, resource

_PERIOD = {"name": "night", "start": "0 23 * * *", "duration": 3600, "timezone": "Europe/Paris"}
_FILTER = {"field": "traits.state", "op": "eq", "value": "error"}
_MEAN = {"threshold": 80, "aggregation_method": "mean"}
_CPU = _MEAN | {"metric": "cpu", "resource_type": "instance"}
_METRICS = _MEAN | {"type": "gnocchi_aggregation_by_metrics_threshold", "metrics": ["one"]}
_POOL = {"loadbalancer": ref("lb"), "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}


def _silence(lab, alarm_id):
    rest, path = lab.cloud.rest("alarm"), f"/v2/alarms/{alarm_id}"
    rest.request("PUT", path, rest.get(path) | {"alarm_actions": []})


def _life(type, properties, update, **more):
    usual = {"replace": {"time_constraints": [_PERIOD]}, "drift": _silence}
    if type.startswith("OS::"):
        properties = {"alarm_actions": ["trust+https://example.org/up"], **properties}
    return Life(type, properties, update=update, simulator_only="it needs Aodh", **usual | more)


LIVES = {
    "threshold": _life(
        "OS::Aodh::Alarm",
        {"meter_name": "cpu_util", "threshold": 50, "matching_metadata": {"group": "web"}},
        {"period": 600, "query": [_FILTER], "description": "busy"},
        replace={"meter_name": "memory"},
    ),
    "resources": _life(
        "OS::Aodh::GnocchiResourcesAlarm", _CPU | {"resource_id": "a"}, {"resource_id": "b"}
    ),
    "by_metrics": _life(
        "OS::Aodh::GnocchiAggregationByMetricsAlarm",
        _MEAN | {"metrics": ["one"], "granularity": 300},
        {"metrics": ["one", "two"], "granularity": None},
    ),
    "by_resources": _life(
        "OS::Aodh::GnocchiAggregationByResourcesAlarm",
        _CPU | {"query": '{"=": {"server_group": "a"}}', "description": "busy"},
        {"query": '{"=": {"server_group": "b"}}', "description": None},
    ),
    "prometheus": _life(
        "OS::Aodh::PrometheusAlarm", {"query": "up", "threshold": 1}, {"enabled": False}
    ),
    "event": _life(
        "OS::Aodh::EventAlarm",
        {"query": [_FILTER], "alarm_queues": ["a b&c"]},
        {"query": None, "alarm_queues": None, "ok_queues": ["calm"]},
    ),
    "composite": _life(
        "OS::Aodh::CompositeAlarm",
        {"composite_rule": {"operator": "or", "rules": [_METRICS, {"and": [_METRICS] * 2}]}},
        {"composite_rule": {"operator": "and", "rules": [_METRICS] * 2}},
    ),
    "member_health": _life(
        "OS::Aodh::LBMemberHealthAlarm",
        {"pool": ref("pool"), "stack": "a", "autoscaling_group_id": "b"},
        {"autoscaling_group_id": "c"},
        replace={"stack": "d"},
        ground={
            "lb": resource("OS::Octavia::LoadBalancer", vip_subnet="private-subnet"),
            "pool": resource("OS::Octavia::Pool", **_POOL),
        },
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
        replace=None,
    ),
}
