"""Simulated Aodh. Alarms are validated and stored, but never evaluated.

The `_Aodh(...)` call below declares the object's fields and REST routes.
"""

import json
from typing import Any
from urllib.parse import urlsplit

from heatlite.simulator.api import WSME, Api, Refusal, Request, strict
from heatlite.simulator.collection import REQUIRED, UNSET, Collection
from heatlite.simulator.state import CloudState, Document, OverQuota, timestamp
from heatlite.simulator.trusts import keep_for_actions

_ACTIONS = ("alarm_actions", "ok_actions", "insufficient_data_actions")
_SCHEMES = "http https zaqar log test trust+http trust+https trust+zaqar trust+heat"
_IGNORED = ("alarm_id", "project_id", "user_id", "timestamp", "state_timestamp", "state_reason")
_COMPARED = {"comparison_operator": "eq"}
_GNOCCHI = _COMPARED | {"evaluation_periods": 1, "granularity": 60}
_SAMPLES = {"evaluation_periods": 1, "period": 60, "statistic": "avg", "exclude_outliers": False}
_BY_RESOURCES = "gnocchi_aggregation_by_resources_threshold"
#: By type, the fields that its rule needs, and the defaults of the others.
_RULES: dict[str, tuple[str, Document]] = {
    "threshold": ("meter_name threshold", _COMPARED | _SAMPLES | {"query": []}),
    "gnocchi_resources_threshold": (
        "threshold aggregation_method metric resource_id resource_type",
        _GNOCCHI,
    ),
    "gnocchi_aggregation_by_metrics_threshold": ("threshold aggregation_method metrics", _GNOCCHI),
    _BY_RESOURCES: ("threshold aggregation_method metric query resource_type", _GNOCCHI),
    "prometheus": ("threshold query", _COMPARED),
    "event": ("", {"event_type": "*", "query": []}),
    "loadbalancer_member_health": ("pool_id stack_id autoscaling_group_id", {}),
}
_RULE_FIELDS = tuple(f"{kind}_rule" for kind in (*_RULES, "composite"))


def _error(refusal: Refusal) -> Document:
    fault = {"faultcode": "Client", "faultstring": refusal.message, "debuginfo": None}
    return {"error_message": fault}


def _over_quota(excess: OverQuota) -> Refusal:
    return Refusal(403, "Alarm quota exceeded for the project")


API = Api(
    "alarm",
    "aodh",
    "alarm",
    "v2",
    {},
    _error,
    _over_quota,
    WSME,
    versioned_endpoint=False,
    catalogued_as="alarming",
)


def _validate(cloud: CloudState, alarm: Document, before: Document) -> None:
    key = f"{alarm['type']}_rule"
    rules = {name: alarm[name] for name in _RULE_FIELDS if alarm.get(name) is not None}
    strict("data", rules, key, "", WSME)
    alarm[key] = _rule(alarm["type"], alarm[key])
    alarm["description"] = alarm["description"] or f"{alarm['type']} alarm rule"
    for field in _ACTIONS:
        alarm[field] = list(dict.fromkeys(map(_action, alarm[field] or ())))
    _confine(alarm["type"], alarm[key], cloud.project_id)
    for field in _IGNORED:
        alarm.pop(field, None)
    alarm.update(project_id=cloud.project_id, user_id=cloud.user_id)
    alarm["timestamp"] = timestamp(cloud.now, "")


def _filled(given: Document, required: str, defaults: Document) -> Document:
    present = {name: value for name, value in given.items() if value is not None}
    return defaults | strict("data", present, required, " ".join(defaults), WSME)


def _rule(kind: str, given: Document) -> Document:
    if kind == "composite":
        return _combination(given)
    rule = _filled(given, *_RULES[kind])
    if "threshold" in rule:
        rule["threshold"] = float(rule["threshold"])
    if isinstance(rule.get("query"), list):
        rule["query"] = [_filled(q, "field value", {"op": "eq", "type": ""}) for q in rule["query"]]
    return rule


def _combination(rule: Document) -> Document:
    if rule.keys() in ({"and"}, {"or"}):
        return {operator: list(map(_combination, rules)) for operator, rules in rule.items()}
    kind = str(rule.get("type"))
    if not kind.startswith("gnocchi") and kind != "threshold":
        raise Refusal(400, f"Unsupported sub-rule type :{kind} in composite rule")
    fields = {key: value for key, value in rule.items() if key != "type"}
    return _rule(kind, fields) | {"type": kind}


def _action(url: Any) -> str:
    """Validate an alarm action's URL, and normalise it as Aodh does, which drops an empty "//"."""
    if not isinstance(url, str) or urlsplit(url).scheme not in _SCHEMES.split():
        raise Refusal(400, f"Unsupported action {url}")
    return urlsplit(url).geturl()


def _confine(kind: str, rule: Document, project_id: str) -> None:
    """Restrict a rule's query to the caller's project, as Aodh does."""
    if kind == _BY_RESOURCES:
        own = {"=": {"created_by_project_id": project_id}}
        rule["query"] = json.dumps({"and": [own, json.loads(rule["query"])]})
    elif kind == "threshold" and all(one["field"] != "project_id" for one in rule["query"]):
        rule["query"].append({"field": "project_id", "op": "eq", "value": project_id})


def _urls(alarm: Document) -> list[str]:
    return [url for field in _ACTIONS for url in alarm[field]]


class _Aodh(Collection):
    """Aodh's alarms, each of which holds a Keystone trust while one of its actions needs one."""

    api = API

    def post(self, cloud: CloudState, request: Request, *parents: Document) -> Document:
        shown = super().post(cloud, request)
        keep_for_actions(cloud, request, cloud["alarms", shown["alarm_id"]], _urls(shown))
        return shown

    def put(self, cloud: CloudState, request: Request, *parts: Document) -> Document:
        shown = super().put(cloud, request, *parts)
        keep_for_actions(cloud, request, parts[-1], _urls(shown))
        return shown

    def destroy(self, cloud: CloudState, request: Request, *parts: Document) -> None:
        keep_for_actions(cloud, request, parts[-1], [])
        super().destroy(cloud, request, *parts)


# `Alarm` in aodh/api/controllers/v2/alarms.py.
_Aodh(
    "alarms",
    "Alarm",
    key=None,
    plural=None,
    is_paged=False,
    replaces=True,
    missing="%s {} not found",
    private=True,
    quota="alarms",
    fields={
        ("name", "type"): REQUIRED,
        "description": "",
        "enabled": True,
        "repeat_actions": False,
        "severity": "low",
        "state": "insufficient data",
        ("time_constraints", *_ACTIONS): [],
        (*_IGNORED, *_RULE_FIELDS): UNSET,
    },
    hidden_fields="id",
    nested={"time_constraints": "name description start duration timezone"},
    validate=_validate,
    extra_fields=lambda cloud, request, alarm: {"alarm_id": alarm["id"]},
)
