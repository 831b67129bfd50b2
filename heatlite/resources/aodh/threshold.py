"""The resource types for alarms on Ceilometer's samples, in Heat's form and in CloudFormation's."""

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
_AMOUNTS = ("Count", "Bytes", "Bits", *(x + unit for x in _SCALES for unit in ("bytes", "bits")))
_UNITS = ("Seconds", "Microseconds", "Milliseconds", "Percent", "None", *_AMOUNTS)
_RATES = tuple(f"{amount}/Second" for amount in _AMOUNTS)
_NUMBERS = {"Threshold": float, "Period": int, "EvaluationPeriods": int}


class _SampleAlarm(BaseAlarm):
    """The base of the alarms on Ceilometer's samples. A plan warns that few clouds support them."""

    kind = "threshold"

    def foresee(self) -> Iterator[str]:
        yield (
            "this type of alarm needs Ceilometer's API, which few clouds still have: "
            "OS::Aodh::GnocchiAggregationByResourcesAlarm takes its place"
        )
        yield from super().foresee()


def _prefix(meter: str | None) -> str:
    return "user_metadata." if _METERS_OF_SERVERS.match(meter or "") else "metering."


def _matching(meter: str, metadata: dict[Any, Any]) -> list[dict[str, str]]:
    """Return the filters of a query for samples with that metadata."""
    prefix, filters = _prefix(meter), []
    for key, value in metadata.items():
        if not (field := str(key)).startswith("metadata."):
            field = f"metadata.{prefix}{field.removeprefix(prefix)}"
        filters.append({"field": field, "op": "eq", "value": str(value)})
    return filters


def _metadata(meter: str, filters: list[Any]) -> dict[str, Any]:
    """Turn filters back into metadata, without the filter that Aodh adds for the project."""
    own = (one for one in filters if one["field"] != "project_id")
    return {one["field"].removeprefix(f"metadata.{_prefix(meter)}"): one["value"] for one in own}


class Alarm(_SampleAlarm):
    """An alarm on a statistic of Ceilometer's samples.

    Today's Aodh refuses these alarms, under Heat too, so a plan warns of them. Use a Gnocchi or
    Prometheus alarm instead.

    A key of `matching_metadata` is looked for under `metadata.user_metadata.` for the meters of
    servers, and under `metadata.metering.` for others, unless it begins with `metadata.` itself.
    """

    class Properties(Repeated):
        meter_name: str = prop("The meter to watch.")
        statistic: str | None = prop(
            "What to compute.",
            default=None,
            choices=tuple(_STATISTICS.values()),
            update=True,
            blank="avg",
        )
        period: int | None = prop("Seconds in each period.", default=None, update=True, blank=60)
        query: list[Filter] | None = prop(
            "Which samples count.", default=None, update=True, blank=[]
        )
        matching_metadata: dict[str, Any] = prop(
            "Metadata that the samples must have too.", default={}, update=True, field="query"
        )

    def field_value(self, name: str, value: Any) -> Any:
        """Turn a property into Aodh's field. `query` and `matching_metadata` make one query together."""
        if name not in ("query", "matching_metadata"):
            return super().field_value(name, value)
        query = self.props.as_dict().get("query", [])
        return query + _matching(self.props.meter_name, self.props.matching_metadata)

    def property_value(self, name: str, actual: Any) -> Any:
        """Turn Aodh's field back into a property, splitting the query between those two properties."""
        if name not in ("query", "matching_metadata"):
            return super().property_value(name, actual)
        tests = [x for x in actual if x["field"].startswith("metadata.") and x.get("op") == "eq"]
        tests = [x for x in tests if all(x["field"] != one.field for one in self.props.query or ())]
        if name == "matching_metadata":
            return _metadata(self.props.meter_name, tests)
        return [one for one in actual if one not in tests and one["field"] != "project_id"]


class _Dimension(Schema):
    """An entry of `Dimensions`: metadata that the samples must have."""

    name: str = prop("The key of the metadata.", name="Name")
    value: str = prop("Its value.", name="Value")


def _renamed(name: str, field: str | None, description: str, **more: Any) -> Any:
    """Declare an updatable property by its CloudFormation `name` and its `field` in Aodh."""
    return prop(description, name=name, field=field, update=True, **more)


def _ignored(name: str, description: str, **more: Any) -> Any:
    """Declare a property that is accepted, with a warning, and has no effect."""
    cause = "it has no effect, since Aodh knows a meter by its name alone"
    return _renamed(name, None, description, default=None, deprecated=cause, **more)


class CloudWatchAlarm(_SampleAlarm):
    """An alarm on a statistic of Ceilometer's samples, described as in CloudFormation.

    It behaves like an `OS::Aodh::Alarm`, which today's Aodh refuses. `Dimensions` are its
    `matching_metadata`.
    """

    class Properties(Schema):
        description: str | None = _renamed(
            "AlarmDescription", "description", "What it is for.", default=None
        )
        meter: str = _renamed("MetricName", "meter_name", "The meter to watch.")
        statistic: str = _renamed(
            "Statistic", "statistic", "What to compute.", choices=tuple(_STATISTICS)
        )
        operator: str = _renamed(
            "ComparisonOperator",
            "comparison_operator",
            "How to compare.",
            choices=tuple(_OPERATORS),
        )
        threshold: str = _renamed("Threshold", "threshold", "The number to compare with.")
        period: str = _renamed("Period", "period", "Seconds in each period.")
        periods: str = _renamed(
            "EvaluationPeriods", "evaluation_periods", "Periods that must agree."
        )
        dimensions: list[_Dimension] | None = _renamed(
            "Dimensions", "query", "Metadata that the samples must have.", default=None, blank=[]
        )
        alarm_actions: list[Any] | None = actions("alarm", "AlarmActions")
        ok_actions: list[Any] | None = actions("ok", "OKActions")
        other_actions: list[Any] | None = actions("insufficient_data", "InsufficientDataActions")
        namespace: str | None = _ignored("Namespace", "The meter's group.")
        units: str | None = _ignored("Units", "The meter's unit.", choices=(*_UNITS, *_RATES))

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

    def property_value(self, name: str, actual: Any) -> Any:
        if name == "Dimensions":
            return [{"Name": k, "Value": v} for k, v in _metadata(self.props.meter, actual).items()]
        if name in ("Statistic", "ComparisonOperator"):
            return next((k for k, v in (_STATISTICS | _OPERATORS).items() if v == actual), actual)
        return str(actual) if name in _NUMBERS else actual
