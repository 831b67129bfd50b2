"""The OS::Aodh alarm types for Gnocchi's metrics, Prometheus, events and a pool's members.

Each type only declares the properties of its rule, which says what to watch, and `kind`, which is Aodh's name
for the type. `BaseAlarm` sends the requests and finds drift.
"""

import json
from collections.abc import Iterator
from typing import Any

from heatlite.plugin import InvalidValue, Schema, prop
from heatlite.resources.aodh.base import BaseAlarm, Common
from heatlite.resources.octavia.api import Pools

_OPERATORS = ("le", "ge", "eq", "lt", "gt", "ne")


class Filter(Schema):
    """An entry of an alarm's `query`: one comparison that a sample or an event must pass."""

    field: str | None = prop("What to test.", default=None)
    op: str | None = prop("How to compare.", default=None, choices=_OPERATORS)
    value: str | None = prop("What to compare with.", default=None)
    type: str = prop(
        "The type of the value.",
        default="string",
        choices=("integer", "float", "string", "boolean", "datetime"),
    )


class _Compared(Common):
    """The properties of an alarm that compares a value with a threshold."""

    threshold: float = prop("The number to compare with.", update=True)
    comparison_operator: str | None = prop(
        "How to compare.", default=None, choices=_OPERATORS, update=True, blank="eq"
    )


class Repeated(_Compared):
    """The properties of an alarm whose threshold must be passed in several periods."""

    evaluation_periods: int | None = prop(
        "Periods that must agree.", default=None, update=True, blank=1
    )


class _Aggregated(Repeated):
    """The properties of an alarm on an aggregate of Gnocchi's measurements."""

    aggregation_method: str | None = prop(
        "What to compute, such as mean or rate:mean.", default=None, update=True
    )
    granularity: int | None = prop("Seconds in each period.", default=None, update=True, blank=60)


class _OfResources(_Aggregated):
    """The properties of an alarm on a named metric of Gnocchi's resources."""

    metric: str = prop("The name of the metric.", update=True)
    resource_type: str = prop("Gnocchi's type of resource, such as instance.", update=True)


class _GnocchiAlarm(BaseAlarm):
    """The base of the alarms on Gnocchi's metrics, which all need an `aggregation_method`."""

    def foresee(self) -> Iterator[str]:
        """Refuse a plan without an `aggregation_method`, which is optional only in Heat's schema."""
        if self.props.aggregation_method is None:
            raise InvalidValue("Aodh needs an 'aggregation_method', such as mean")
        return super().foresee()


class GnocchiResourcesAlarm(_GnocchiAlarm):
    """An alarm on a metric of one resource."""

    kind = "gnocchi_resources_threshold"

    class Properties(_OfResources):
        resource_id: str = prop("The id of the resource.", update=True)


class GnocchiAggregationByMetricsAlarm(_GnocchiAlarm):
    """An alarm on several metrics together."""

    kind = "gnocchi_aggregation_by_metrics_threshold"

    class Properties(_Aggregated):
        metrics: list[Any] = prop("The ids of the metrics.", update=True)


class GnocchiAggregationByResourcesAlarm(_GnocchiAlarm):
    """An alarm on a metric of all the resources that match a query."""

    kind = "gnocchi_aggregation_by_resources_threshold"

    class Properties(_OfResources):
        query: str = prop("Gnocchi's search for the resources, in JSON.", update=True)

    def foresee(self) -> Iterator[str]:
        """Also refuse a plan in which `query` is not JSON."""
        yield from super().foresee()
        try:
            if isinstance(self.props.query, str):
                json.loads(self.props.query)
        except ValueError as error:
            raise InvalidValue(f"'query' is not JSON: {error}", "query") from None

    def property_value(self, name: str, actual: Any) -> Any:
        """Turn Aodh's field into the property's value, so that `query` can be compared for drift."""
        if name != "query":
            return super().property_value(name, actual)
        # Unwrap the query. Aodh wraps it in `{"and": [PROJECT, query]}` each time that it is sent.
        wanted, found = json.loads(self.props.query), json.loads(actual)
        while found != wanted:
            terms = found.get("and") if isinstance(found, dict) else None
            if not terms or len(terms) != 2 or "created_by_project_id" not in str(terms[0]):
                return json.dumps(found)
            found = terms[1]
        return self.props.query


class PrometheusAlarm(BaseAlarm):
    """An alarm on the result of a Prometheus query."""

    kind = "prometheus"

    class Properties(_Compared):
        query: str = prop("The query, in PromQL.", update=True)


class EventAlarm(BaseAlarm):
    """An alarm on the cloud's notifications."""

    kind = "event"

    class Properties(Common):
        event_type: str = prop(
            "The events to watch, with * for any text.", default="*", update=True
        )
        query: list[Filter] | None = prop(
            "Which of them count.", default=None, update=True, blank=[]
        )


class _Combination(Schema):
    """The value of `composite_rule`: several rules, and how to combine them."""

    operator: str = prop("How to combine the rules.", choices=("or", "and"), update=True)
    rules: list[Any] = prop(
        "Rules in Aodh's form, or maps of 'and' or 'or' to further rules.", min=2, update=True
    )


class CompositeAlarm(BaseAlarm):
    """An alarm on several rules together."""

    kind = "composite"

    class Properties(Common):
        composite_rule: _Combination = prop("The rules.", update=True)

    def field_value(self, name: str, value: Any) -> Any:
        """Turn a property into Aodh's field. The composite rule becomes `{operator: rules}`."""
        if name == "composite_rule":
            return {value["operator"]: value["rules"]}
        return super().field_value(name, value)

    def property_value(self, name: str, actual: Any) -> Any:
        """Turn Aodh's field back into the property's value: the reverse of `field_value`."""
        if name == "composite_rule":
            return next({"operator": key, "rules": rules} for key, rules in actual.items())
        return super().property_value(name, actual)


class LBMemberHealthAlarm(BaseAlarm):
    """An alarm on the members of an Octavia pool that fail their health checks.

    The action `trust+heat://` has Aodh call the cloud's orchestration service, which must be the
    one that holds the stack.
    """

    kind = "loadbalancer_member_health"

    class Properties(Common):
        pool: str = prop(
            "The Octavia pool.",
            update=True,
            field="pool_id",
            refers=Pools,
            constraint=False,
            lifetime_dependency=False,
        )
        stack: str = prop("The id of the root stack that has the members.", field="stack_id")
        autoscaling_group_id: str = prop("The id of their scaling group.", update=True)
