"""The resource type OS::Blazar::Lease, which reserves compute capacity for a time."""

import contextlib
from collections.abc import Mapping
from typing import Any

from heatlite.plugin import (
    ByFields,
    Impact,
    InvalidValue,
    NotKnownYet,
    RestCollection,
    RestResource,
    Schema,
    Status,
    field_attribute,
    prop,
)
from heatlite.scheduler import Task

_DATE = r"\d{4}-\d{2}-\d{2}\s\d{2}:\d{2}"
#: By kind of reservation: what it needs, and what else it takes.
_KINDS = {
    "physical:host": (("min", "max"), ("hypervisor_properties", "before_end")),
    "virtual:instance": (("amount", "vcpus", "memory_mb", "disk_gb"), ("affinity",)),
}


class Leases(RestCollection):
    service, noun, path, key = "reservation", "lease", "/v1/leases", "lease"
    constraint, filters, marker = "blazar.reservation", (), ByFields("name")
    status = Status(
        ready=("PENDING", "ACTIVE", "TERMINATED"),
        busy={"CREATING", "STARTING", "UPDATING", "TERMINATING"},
        failed=(),
        deleting={"DELETING"},
        stuck={"ERROR"},
    )

    def create(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return self.normalised(self.request("POST", body=fields)["lease"])


class _Reservation(Schema):
    """An entry of a lease's `reservations`: some hosts, or room for some servers."""

    resource_type: str = prop("Whole hosts, or room for servers.", choices=tuple(_KINDS))
    resource_properties: str | None = prop("A query on hosts' extra capabilities.", default=None)
    min: int | None = prop("The fewest hosts.", default=None, min=1)
    max: int | None = prop("The most hosts.", default=None, min=1)
    hypervisor_properties: str | None = prop("A query on their hypervisors.", default=None)
    before_end: str = prop(
        "What to do with their servers.", default="default", choices=("default", "snapshot")
    )
    amount: int | None = prop("How many servers.", default=None, min=0)
    vcpus: int | None = prop("The CPUs of each.", default=None, min=0)
    memory_mb: int | None = prop("The memory of each in MiB.", default=None, min=0)
    disk_gb: int | None = prop("The disk of each in GiB.", default=None, min=0)
    affinity: bool = prop("Whether they share one host.", default=False)


class _Event(Schema):
    """An entry of a lease's `events`."""

    event_type: str = prop("What happens.")
    time: str = prop("When.")


class Lease(RestResource):
    """Reserves capacity for a time. When it ends or is deleted, Blazar deletes the servers on it.

    Any change replaces the lease. The new one is made first, so there must be room for both. If its
    hosts are in the same stack, give the lease a `depends_on`.
    """

    collection, loss = Leases, Impact.ERASES

    class Properties(Schema):
        name: str = prop("Its name.")
        start_date: str = prop("When it starts: YYYY-MM-DD HH:MM in UTC.", pattern=_DATE)
        end_date: str = prop("When it ends.", pattern=_DATE)
        before_end_date: str | None = prop("When before_end acts.", default=None, pattern=_DATE)
        reservations: list[_Reservation] = prop("What it reserves.")
        events: list[_Event] = prop("Further events.", default=[])

    name_attribute = field_attribute("name", "string", "Its name.")
    start_date = field_attribute("start_date", "string", "When it starts.")
    end_date = field_attribute("end_date", "string", "When it ends.")
    status = field_attribute("status", "string", "Its status.")
    degraded = field_attribute("degraded", "boolean", "Whether it lacks some of what it reserves.")
    reservations = field_attribute("reservations", "list", "Its reservations, with their ids.")
    events = field_attribute("events", "list", "Its events.")
    user_id = field_attribute("user_id", "string", "The user who made it.")
    project_id = field_attribute("project_id", "string", "Its project.")
    trust_id = field_attribute("trust_id", "string", "The trust with which Blazar acts for it.")
    created_at = field_attribute("created_at", "string", "When it was made.")
    updated_at = field_attribute("updated_at", "string", "When it was last changed.")

    def validate(self) -> None:
        with contextlib.suppress(NotKnownYet):
            for at, one in enumerate(self.props.reservations):
                for name in _KINDS.get(one.resource_type, [()])[0]:
                    if getattr(one, name) is None:
                        raise InvalidValue(f"{one.resource_type} needs {name}", "reservations", at)

    def field_value(self, name: str, value: Any) -> Any:
        if name != "reservations":
            return super().field_value(name, value)
        sent = []
        for one in value:
            needed, optional = _KINDS[one["resource_type"]]
            keys = ("resource_type", "resource_properties", *needed, *optional)
            # Blazar insists on the queries, even if they are empty.
            sent.append({key: one.get(key, "") for key in keys})
        return sent

    def handle_delete(self) -> Task:
        if own_id := self.physical_id:
            busy = self.objects.status.busy
            yield from self.objects.until(own_id, lambda one: not one or one["status"] not in busy)
        yield from super().handle_delete()
