"""The resource type OS::Blazar::Host, which enrols a compute host for reservations."""

from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.plugin import ByFields, RestCollection, Schema, attribute, field_attribute, prop
from heatlite.resources.unique_name import UniqueNameResource


class Hosts(RestCollection):
    """The REST client for the compute hosts that are enrolled in Blazar."""

    service, noun, path, key = "reservation", "reservable host", "/v1/os-hosts", "host"
    plural, filters, in_project, marker = "hosts", (), False, ByFields("name")

    def create(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return self.normalised(self.request("POST", body=fields)["host"])

    def matching(self, **filters: Any) -> list[dict[str, Any]]:
        """List hosts, matching any of Nova's names: Blazar does not keep the name that it was
        given.
        """
        name = filters.pop("name", None)
        return [one for one in super().matching(**filters) if name in (None, *_names(one))]


def _names(host: dict[str, Any]) -> tuple[str, ...]:
    full = host["hypervisor_hostname"]
    return full, full.partition(".")[0], host["service_name"], host["id"]


class Host(UniqueNameResource):
    """Enrols a compute host, so that leases can reserve it. It needs an administrator."""

    collection = Hosts

    class Properties(Schema):
        name: str = prop("The name of the compute host.")
        extra_capability: dict[str, Any] | None = prop(
            "Further properties, by which leases can choose it.", default=None, field=None
        )

    hostname = field_attribute("hypervisor_hostname", "string", "Its hypervisor's name.")
    hypervisor_type = field_attribute("hypervisor_type", "string", "Its kind of hypervisor.")
    version = field_attribute("hypervisor_version", "integer", "Its hypervisor's version.")
    vcpus = field_attribute("vcpus", "integer", "How many CPUs it has.")
    cpu_info = field_attribute("cpu_info", "map", "What kind they are.")
    memory_mb = field_attribute("memory_mb", "integer", "Its memory in MiB.")
    local_gb = field_attribute("local_gb", "integer", "Its disk in GiB.")
    service_name = field_attribute("service_name", "string", "The name of its compute service.")
    reservable = field_attribute("reservable", "boolean", "Whether it can be reserved now.")
    status = field_attribute("status", "string", "Its status.")
    trust_id = field_attribute("trust_id", "string", "The trust with which Blazar manages it.")
    created_at = field_attribute("created_at", "string", "When it was enrolled.")
    updated_at = field_attribute("updated_at", "string", "When it was last changed.")

    @attribute("extra_capability", "map", volatile=True)
    def extra_capability(self) -> dict[str, Any]:
        """Blazar's values for the further properties."""
        return {key: self.record().get(key) for key in self.props.extra_capability or ()}

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        return (self.props.extra_capability or {}) | super().fields()
