"""The base class and the common properties of all alarm resource types.

An alarm has a rule, which says what to watch, and actions, which are the URLs to call when its state changes.
Any property that is not common to all types belongs to the rule.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from heatlite.plugin import (
    InvalidValue,
    RestResource,
    Schema,
    attribute,
    entries_drift,
    is_known,
    merged_entries,
    prop,
)
from heatlite.resources.aodh.api import Alarms, Record
from heatlite.resources.groups.scaling_policy import Trigger
from heatlite.scheduler import Task

_ACTIONS = ("alarm_actions", "ok_actions", "insufficient_data_actions")
_COMMON = (*_ACTIONS, "description", "enabled", "repeat_actions", "severity", "time_constraints")
#: What is left of a URL that is null, also after a template has put "trust+" before it.
_NO_URL = (None, "", "trust+")
_MASK = "******"


def actions(state: str, name: str = "") -> Any:
    text = f"URLs to call when its state becomes '{state}'."
    return prop(text, name=name, default=None, update=True, secret=True, field=f"{state}_actions")


def _queues(state: str) -> Any:
    description = f"Zaqar queues to tell when its state becomes '{state}'."
    return prop(description, default=[], update=True, field=f"{state}_actions")


class _Period(Schema):
    """An entry of `time_constraints`: a recurring period in which the alarm is evaluated."""

    name: str = prop("A name that is unique in the alarm.")
    description: str | None = prop("What the period is for.", default=None)
    start: str = prop("When it begins, as for cron.", constraint="cron_expression")
    duration: int = prop("Seconds for which it lasts.", min=0)
    timezone: str | None = prop("The time zone of its start.", default=None, constraint="timezone")


class Common(Schema):
    """The properties that every OS::Aodh alarm has."""

    description: str | None = prop("Description shown in the cloud.", default=None, update=True)
    enabled: bool = prop("Whether it is evaluated.", default=True, update=True)
    severity: str = prop(
        "How grave it is.", default="low", choices=("low", "moderate", "critical"), update=True
    )
    repeat_actions: bool = prop(
        "Whether to act again while the state lasts.", default=True, update=True
    )
    alarm_actions: list[Any] | None = actions("alarm")
    ok_actions: list[Any] | None = actions("ok")
    insufficient_data_actions: list[Any] | None = actions("insufficient_data")
    alarm_queues: list[str] = _queues("alarm")
    ok_queues: list[str] = _queues("ok")
    insufficient_data_queues: list[str] = _queues("insufficient_data")
    time_constraints: list[_Period] = prop("The only periods in which it is evaluated.", default=[])


class BaseAlarm(RestResource):
    """The base class of the alarm resource types.

    Each list of actions merges a property of URLs, one of queues, and the entries that others
    added.
    """

    collection = Alarms
    #: Aodh's name for the type of alarm.
    kind: ClassVar[str]

    def foresee(self) -> Iterator[str]:
        """Check the actions during a plan: warn of one that has no URL, or refuse a new alarm."""
        if self.physical_id is None:
            self._refuse_unserved_actions()
        yield from self._lost_actions()
        for name, _, url in self._actions(self.props):
            if is_known(url) and not self._is_lost(url) and "://" not in str(url):
                raise InvalidValue(f"{name!r} must hold URLs", name)

    def handle_create(self) -> Task:
        self._report_lost_actions()
        return super().handle_create()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        self._report_lost_actions()
        return super().handle_update(before, changed)

    def handle_suspend(self) -> Task:
        self.remember("suspended", True)
        return self.put({"enabled": False})

    def handle_resume(self) -> Task:
        yield from self.put({"enabled": self.fields().get("enabled", True)})
        self.remember("suspended", False)

    def put(self, fields: Mapping[str, Any]) -> Task:
        # Always send the template's rule. Aodh adds to a rule, so its own copy must not go back.
        return super().put({**self.fields(()), **fields})

    def fields(self, names: Iterable[str] | None = None) -> Record:
        """Return the fields to send, always with the complete rule."""
        rule = {key: value for key, value in super().fields().items() if key not in _COMMON}
        fields = {key: value for key, value in super().fields(names).items() if key in _COMMON}
        if names is None:
            fields |= {"name": self.physical_name, "type": self.kind}
        return fields | {self._rule_key: rule.get(self._rule_key, rule)}

    def changed_fields(self, before: Any, changed: set[str]) -> Record:
        fields = self.fields(changed)
        for field in fields.keys() & _ACTIONS:
            name = max(self._sources(field), key=lambda one: one in self.repairing)
            actual, had = self.record()[field], self._urls(before, field)
            fields[field] = merged_entries(self, name, actual, had, fields[field], _is_same_url)
        return fields

    def field_value(self, name: str, value: Any) -> Any:
        """Return what to send for a property. For a list of actions, that is its URLs and queues."""
        field = self.declared()[name].field
        if field in _ACTIONS:
            return self._urls(self.props, field)
        return super().field_value(name, value)

    def actual_fields(self) -> Record:
        """Return the alarm's fields and its rule's, without the actions, which `drift` compares
        itself.
        """
        record = {key: value for key, value in self.record().items() if key not in _ACTIONS}
        return record | record.get(self._rule_key, {})

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        field = self.declared()[name].field
        if field == "query":
            # Aodh adds to a query, and `property_value` takes that off again.
            sent, actual = self.property_value(name, sent), self.property_value(name, actual)
            return len(sent) == len(actual) and super().agrees(name, sent, actual)
        if field == "enabled" and self.recall("suspended"):
            return not actual
        # Aodh makes up a description where there is none.
        return (field == "description" and not sent) or super().agrees(name, sent, actual)

    def drift(self) -> Record:
        drift = super().drift()
        for field in _ACTIONS:
            wanted, actual = self._urls(self.props, field), self.record()[field] or []
            shown = [_queue_name(url) or _MASK for url in actual]
            if found := entries_drift(wanted, actual, _is_same_url, shown):
                name, *queues = self._sources(field)
                calls = [[url for url in one if not _queue_name(url)] for one in (wanted, actual)]
                if queues and not entries_drift(calls[0], calls[1], _is_same_url):
                    name, shown = queues[0], [one for one in shown if one != _MASK]
                drift[name] = dataclasses.replace(found, actual=shown)
        return drift

    @attribute("show", "map", volatile=True)
    def show(self) -> Any:
        """The cloud's whole record of the alarm."""
        record = self.record()
        del record["id"]
        for field in _ACTIONS:
            for url in record.get(field) or ():
                self.host.conceal(url, self._urls(self.props, field))
        return record

    @property
    def _rule_key(self) -> str:
        return f"{self.kind}_rule"

    def _sources(self, field: str) -> list[str]:
        """Return the properties that fill a list of actions: first that of URLs, then any of
        queues.
        """
        return [name for name, one in self.declared().items() if one.field == field]

    def _urls(self, props: Schema, field: str | None) -> list[str]:
        urls = (url for _, of, url in self._actions(props) if of == field)
        return list(dict.fromkeys(str(url) for url in urls if not self._is_lost(url)))

    def _actions(self, props: Schema) -> Iterator[tuple[str, Any, Any]]:
        """Yield the property, Aodh's field and the URL of each action."""
        for name, items in props.as_dict().items():
            field = self.declared()[name].field
            for item in items if field in _ACTIONS and isinstance(items, list) else ():
                if name.endswith("_queues"):
                    item = f"trust+zaqar://?{urlencode({'queue_name': item})}"
                yield name, field, item

    def _is_lost(self, url: Any) -> bool:
        """Whether an action has no URL. A reference to an unserved scaling policy is only its name."""
        is_name = isinstance(url, str) and "://" not in url
        return url in _NO_URL or (is_name and self.host.sibling(url) is not None)

    def _refuse_unserved_actions(self) -> None:
        """Refuse a new alarm whose policy has no URL, since it would look like working scaling."""
        for name, _, url in self._actions(self.props):
            is_lost = (
                self._is_lost(url) if is_known(url) else isinstance(self.host.find(url), Trigger)
            )
            if is_lost and self.host.signal_url("cfn") is None:
                if any(one.host.path == self.host.path for one in self.peers(BaseAlarm)):
                    return
                raise InvalidValue(
                    f"nothing serves the URL of an action in {name!r}, so the alarm could never "
                    "trigger it: create the stack through the service (`heatlite serve`), or "
                    "remove the action and use `heatlite signal`",
                    name,
                )

    def _lost_actions(self) -> Iterator[str]:
        """Yield a warning for each property that has an action without a URL."""
        lost = {name for name, _, url in self._actions(self.props) if self._is_lost(url)}
        for name in sorted(lost):
            yield (
                f"an action in {name!r} has no URL, so the alarm will not trigger it: a "
                "scaling policy whose URL nothing serves is triggered with `heatlite signal`"
            )

    def _report_lost_actions(self) -> None:
        for warning in self._lost_actions():
            self.host.report(f"warning: {warning}")


def _queue_name(url: str) -> str | None:
    parts = urlsplit(url)
    return dict(parse_qsl(parts.query)).get("queue_name") if parts.scheme == "trust+zaqar" else None


def _is_same_url(sent: str, actual: str) -> bool:
    """Compare two URLs, ignoring the id of a trust that Aodh puts before the host."""
    one, other = (re.sub(r"(?<=//)[^/?#]*@", "", url) for url in (sent, actual))
    return urlsplit(one) == urlsplit(other)
