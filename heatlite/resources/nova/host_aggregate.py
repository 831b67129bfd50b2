"""The resource type OS::Nova::HostAggregate, a set of compute hosts with scheduler metadata."""

from collections.abc import Callable, Mapping
from typing import Any

from heatlite.plugin import (
    Difference,
    Impact,
    InName,
    InvalidValue,
    RestCollection,
    RestResource,
    Schema,
    is_known,
    patiently,
    prop,
    select,
)
from heatlite.resources.claims import KeepsClaims
from heatlite.scheduler import Task

#: Nova keeps the zone among the metadata.
_ZONE = "availability_zone"
_ZONE_STAYS = "Nova can change an aggregate's zone, but not take it away"


class Aggregates(RestCollection):
    noun, service, path, key = "host aggregate", "compute", "/os-aggregates", "aggregate"
    plural, filters, list_has_details, marker = "aggregates", (), True, InName()

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        """Change only what differs, so that this can be repeated after a lost reply."""

        def act(action: str, **arguments: Any) -> None:
            self.request("POST", object_id, "action", body={action: arguments})

        actual = _zone_apart(self.fetch(object_id))
        wanted = {**actual, **fields}
        if wanted["name"] != actual["name"]:
            super().update(object_id, {"name": wanted["name"]})
        # A host is in one zone only, so those that leave do so before the zone changes.
        for host in sorted({*actual["hosts"]} - {*wanted["hosts"]}):
            act("remove_host", host=host)
        zone = {_ZONE: wanted[_ZONE]} if wanted[_ZONE] not in (None, actual[_ZONE]) else {}
        if zone or wanted["metadata"] != actual["metadata"]:
            removed = dict.fromkeys(actual["metadata"])
            act("set_metadata", metadata=removed | wanted["metadata"] | zone)
        for host in sorted({*wanted["hosts"]} - {*actual["hosts"]}):
            act("add_host", host=host)

    def delete(self, object_id: str) -> None:
        self.update(object_id, {"hosts": []})
        super().delete(object_id)


class Hosts(RestCollection):
    """The compute hosts, whose names serve as ids."""

    noun, service, path, key = "compute host", "compute", "/os-services", None
    plural, id_key, constraint = "services", "host", "nova.host"

    def named(self, name: str) -> list[dict[str, Any]]:
        return self.matching(binary="nova-compute")


def _zone_apart(aggregate: dict[str, Any]) -> dict[str, Any]:
    return {**aggregate, "metadata": {k: v for k, v in aggregate["metadata"].items() if k != _ZONE}}


def _zone(props: Any) -> Any:
    return props.availability_zone or props.metadata.get(_ZONE) or None


class HostAggregate(KeepsClaims, RestResource):
    """A set of compute hosts with metadata for the scheduler. It needs an administrator.

    Its zone can change, but Nova cannot take the zone away, so that update is refused. An update
    keeps the hosts and metadata that others added, and `drift` reports them. A delete removes all
    hosts first. A name that is in use fails the create, so use `--moves` when you rename the
    resource.
    """

    collection = Aggregates

    class Properties(Schema):
        name: str = prop("Its name, which is unique in the cloud.", update=True)
        availability_zone: str | None = prop(
            "The zone of its hosts.", default=None, update=True, blank=None
        )
        hosts: list[str] | None = prop(
            "The hosts' names.", default=None, refers=Hosts, update=True, shared=True
        )
        metadata: dict[str, Any] = prop("Scheduler keys.", default={}, update=True, shared=True)

    def field_value(self, name: str, value: Any) -> Any:
        if name == "metadata":
            return {key: str(item) for key, item in value.items() if key != _ZONE}
        return _zone(self.props) if name == _ZONE else value

    def actual_fields(self) -> dict[str, Any]:
        return _zone_apart(self.record())

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        is_settled = is_known([after.availability_zone, select(after.metadata, [_ZONE])])
        if _zone(self.props) and is_settled and not _zone(after):
            raise InvalidValue(_ZONE_STAYS, _ZONE)
        return Impact.NONE

    def claims(self) -> list[str]:
        return [f"the host aggregate name {self.props.name}"] if is_known(self.props.name) else []

    def change(self, call: Callable[[], Any]) -> Task:
        # A conflict means that the name or a host is taken, so it is not retried.
        return patiently(call, looks_first=True, passing=lambda error: False)

    def handle_create(self) -> Task:
        yield from self.create_object({})
        yield from self.put(self.fields())

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        return super().handle_update(
            before, changed | {_ZONE} if "metadata" in changed else changed
        )

    def drift(self) -> dict[str, Any]:
        drift = super().drift()
        if _ZONE in drift:
            actual, zone = self.record()[_ZONE], _zone(self.props)
            drift[_ZONE] = Difference(actual, zone, obstacle=None if zone else _ZONE_STAYS)
        return drift
