"""Alarms on Ceilometer's samples, in both dialects."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from heatlite.plugin import InvalidValue, Schema, is_known, prop
from heatlite.resources.aodh.base import BaseAlarm, actions
from heatlite.resources.aodh.rules import Filter, Repeated

#: The samples of these meters have a server's `metering.*` metadata as `user_metadata.*`.
_METERS_OF_SERVERS = re.compile(
    r"(instance|memory|cpu|vcpus|disk|network\.(incoming|outgoing))(\b|_)"
)
_STATISTICS = {
    "SampleCount": "count",
    "Average": "avg",
    "Sum": "sum",
    "Minimum": "min",
    "Maximum": "max",
}
_OPERATORS = {
    "GreaterThanOrEqualToThreshold": "ge",
    "GreaterThanThreshold": "gt",
    "LessThanThreshold": "lt",
    "LessThanOrEqualToThreshold": "le",
}
_SCALES = ("Kilo", "Mega", "Giga", "Tera")
_AMOUNTS = (
    "Count",
    "Bytes",
    "Bits",
    *(scale + unit for scale in _SCALES for unit in ("bytes", "bits")),
)
_UNITS = ("Seconds", "Microseconds", "Milliseconds", "Percent", "None", *_AMOUNTS)
_NUMBERS = {"Threshold": float, "Period": int, "EvaluationPeriods": int}
_BY_NAME = "it has no effect, since Aodh knows a meter by its name alone"


class _SampleAlarm(BaseAlarm):
    kind = "threshold"

    def foresee(self) -> Iterator[str]:
        yield (
            "this type of alarm needs Ceilometer's API, which few clouds still have: "
            "OS::Aodh::GnocchiAggregationByResourcesAlarm takes its place"
        )
        yield from super().foresee()

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        if self.renamed.get(name, name) == "query":
            # Aodh confines the query to the project.
            sent, actual = (
                [f for f in q if f.get("field") != "project_id"] for q in (sent, actual)
            )
        return super().agrees(name, sent, actual)


def _matching(meter: str, metadata: dict[Any, Any]) -> list[dict[str, str]]:
    prefix = "user_metadata." if _METERS_OF_SERVERS.match(meter) else "metering."

    def field(key: str) -> str:
        return (
            key if key.startswith("metadata.") else f"metadata.{prefix}{key.removeprefix(prefix)}"
        )

    return [{"field": field(str(k)), "op": "eq", "value": str(v)} for k, v in metadata.items()]


class Alarm(_SampleAlarm):
    """An alarm on a statistic of a meter's samples."""

    renamed = {**BaseAlarm.renamed, "matching_metadata": "query"}

    class Properties(Repeated):
        meter_name: str = prop("The meter to watch.")
        statistic: str | None = prop(
            "What to compute.", default=None, choices=tuple(_STATISTICS.values()), update=True
        )
        period: int | None = prop("Seconds in each period.", default=None, update=True)
        query: list[Filter] | None = prop("Which samples count.", default=None, update=True)
        matching_metadata: dict[str, Any] = prop(
            "Metadata that the samples must have too.", default={}, update=True
        )

    def field_value(self, name: str, value: Any) -> Any:
        if name not in ("query", "matching_metadata"):
            return super().field_value(name, value)
        query = self.props.as_dict().get("query", [])
        return query + _matching(self.props.meter_name, self.props.matching_metadata)


class _Dimension(Schema):
    name: str = prop("The key of the metadata.", name="Name")
    value: str = prop("Its value.", name="Value")


class CloudWatchAlarm(_SampleAlarm):
    """An alarm on a statistic of a meter's samples."""

    renamed = {
        "AlarmDescription": "description",
        "MetricName": "meter_name",
        "Statistic": "statistic",
        "ComparisonOperator": "comparison_operator",
        "Threshold": "threshold",
        "Period": "period",
        "EvaluationPeriods": "evaluation_periods",
        "Dimensions": "query",
        "AlarmActions": "alarm_actions",
        "OKActions": "ok_actions",
        "InsufficientDataActions": "insufficient_data_actions",
        "Namespace": None,
        "Units": None,
    }
    blanks = {"AlarmDescription": ""}

    class Properties(Schema):
        description: str | None = prop(
            "Description shown in the cloud.", name="AlarmDescription", default=None, update=True
        )
        meter: str = prop("The meter to watch.", name="MetricName", update=True)
        statistic: str = prop(
            "What to compute.", name="Statistic", choices=tuple(_STATISTICS), update=True
        )
        operator: str = prop(
            "How to compare.", name="ComparisonOperator", choices=tuple(_OPERATORS), update=True
        )
        threshold: str = prop("The number to compare with.", name="Threshold", update=True)
        period: str = prop("Seconds in each period.", name="Period", update=True)
        periods: str = prop("Periods that must all agree.", name="EvaluationPeriods", update=True)
        dimensions: list[_Dimension] | None = prop(
            "Metadata that the samples must have.", name="Dimensions", default=None, update=True
        )
        alarm_actions: list[Any] | None = actions("alarm", "AlarmActions")
        ok_actions: list[Any] | None = actions("ok", "OKActions")
        other_actions: list[Any] | None = actions("insufficient data", "InsufficientDataActions")
        namespace: str | None = prop(
            "The meter's group.", name="Namespace", default=None, update=True, deprecated=_BY_NAME
        )
        units: str | None = prop(
            "The meter's unit.",
            name="Units",
            default=None,
            choices=(*_UNITS, *(f"{amount}/Second" for amount in _AMOUNTS)),
            update=True,
            deprecated=_BY_NAME,
        )

    def validate(self) -> None:
        for name, value in self.props.as_dict().items():
            if name in _NUMBERS and is_known(value):
                self.field_value(name, value)

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        return super().fields(names) | {"repeat_actions": True}

    def field_value(self, name: str, value: Any) -> Any:
        if name in _NUMBERS:
            try:
                return _NUMBERS[name](value)
            except ValueError:
                sort = "number" if name == "Threshold" else "whole number"
                raise InvalidValue(f"{name!r} must be a {sort}, not {value!r}", name) from None
        if name == "Dimensions":
            return _matching(self.props.meter, {one["Name"]: one["Value"] for one in value or ()})
        if name in ("Statistic", "ComparisonOperator"):
            return (_STATISTICS | _OPERATORS)[value]
        return super().field_value(name, value)
