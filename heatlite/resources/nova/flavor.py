"""The resource type OS::Nova::Flavor, a size of server that an administrator offers."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from heatlite.plugin import (
    ByFields,
    InvalidValue,
    NotFound,
    RestResource,
    Schema,
    attribute,
    field_attribute,
    is_known,
    patiently,
    prop,
)
from heatlite.plugin.collections import Flavors, Projects
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.scheduler import Task

_IS_PUBLIC = "os-flavor-access:is_public"


class AllFlavors(Flavors):
    """Public and private flavors, as an administrator sees them."""

    # Every user can read a flavor's description, so that is no place for a stack's name.
    marker, in_project = ByFields("name"), False

    def listed(self, **query: Any) -> Iterable[dict[str, Any]]:
        return super().listed(is_public="None")

    def extra_specs(self, flavor_id: str) -> dict[str, str]:
        return dict(self.request("GET", flavor_id, "os-extra_specs")["extra_specs"])

    def tenants(self, flavor_id: str) -> list[str]:
        if self.show(flavor_id)[_IS_PUBLIC]:
            return []
        listed = self.request("GET", flavor_id, "os-flavor-access")["flavor_access"]
        return sorted(access["tenant_id"] for access in listed)

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        """Replace the `extra_specs` and `tenants`. It can be repeated after a lost reply."""
        if (specs := fields.get("extra_specs")) is not None:
            present = self.extra_specs(object_id)
            if not specs.items() <= present.items():
                self.request("POST", object_id, "os-extra_specs", body={"extra_specs": specs})
            for key in present.keys() - specs:
                with contextlib.suppress(NotFound):
                    self.request("DELETE", object_id, "os-extra_specs", key)
        if (tenants := fields.get("tenants")) is not None:
            for tenant in sorted({*self.tenants(object_id)} ^ {*tenants}):
                action = "addTenantAccess" if tenant in tenants else "removeTenantAccess"
                self.request("POST", object_id, "action", body={action: {"tenant": tenant}})


class Flavor(RestResource, DeleteBeforeReplace):
    """A size of server. It needs an administrator.

    A replacement that keeps the `name` or the `flavorid` deletes the old flavor first. The servers
    of a deleted flavor go on running.
    """

    collection = AllFlavors
    attributes_altered_by: ClassVar = {"is_public": (), "extra_specs": ("extra_specs",)}

    class Properties(Schema):
        name: str | None = prop("Its name, which is unique in the cloud.", default=None)
        flavorid: str | None = prop("Its id, if Nova is not to choose.", default=None, field="id")
        ram: int = prop("Memory in MiB.", min=1)
        vcpus: int = prop("The number of virtual CPUs.", min=1)
        disk: int = prop("The root disk in GiB, or 0 for the image's size.", default=0, min=0)
        swap: int = prop("Swap space in MiB.", default=0, min=0)
        ephemeral: int = prop("A second disk in GiB.", default=0, field="OS-FLV-EXT-DATA:ephemeral")
        rxtx_factor: float = prop("Its share of the network's bandwidth.", default=1.0)
        is_public: bool = prop("Whether every project may use it.", default=True, field=_IS_PUBLIC)
        extra_specs: dict[str, Any] | None = prop(
            "Keys for the scheduler and the hypervisor.", default=None, update=True, shared=True
        )
        tenants: list[str] = prop(
            "The projects that may use a private flavor. With none, the stack's own may.",
            default=[],
            update=True,
            refers=Projects,
            lifetime_dependency=False,
            shared=True,
        )

    is_public = field_attribute("is_public", "boolean", "Whether all may use it.", _IS_PUBLIC)

    @attribute("extra_specs", "map", volatile=True)
    def extra_specs(self) -> Any:
        """Its extra specs, with those that others have set."""
        return self.objects.extra_specs(self.physical_id)

    def validate(self) -> None:
        if self.props.is_public is True and is_known(self.props.tenants) and self.props.tenants:
            raise InvalidValue("tenants need is_public: false", "tenants")

    def claims(self) -> list[str]:
        unique = {"name": self.props.name, "id": self.field_value("flavorid", self.props.flavorid)}
        return [f"the flavor {key} {one}" for key, one in unique.items() if is_known(one) and one]

    def field_value(self, name: str, value: Any) -> Any:
        if name == "flavorid":
            return None if is_known(value) and value in ("", "auto") else value
        if name == "extra_specs":
            return {key: str(item) for key, item in (value or {}).items()}
        if name == "tenants" and not (value or self.props.is_public):
            return [self.recall("project", self.cloud.project_id)]
        return super().field_value(name, value)

    def actual_fields(self) -> dict[str, Any]:
        tenants = self.objects.tenants(self.physical_id)
        return {"extra_specs": self.extra_specs(), "tenants": tenants}

    def change(self, call: Callable[[], Any]) -> Task:
        """Make the call without retrying a conflict, which means that the name or id is taken."""
        return patiently(call, looks_first=True, passing=lambda error: False)

    def handle_create(self) -> Task:
        self.host.data.setdefault("project", self.cloud.project_id)
        fields = self.fields()
        later = {name: fields.pop(name) for name in ("extra_specs", "tenants")}
        yield from self.create_object(fields)
        yield from self.put({name: value for name, value in later.items() if value})

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        yield from super().handle_update(before, changed)
