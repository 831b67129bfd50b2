"""The resource types for the catalog: OS::Keystone::Region, Service and Endpoint."""

from typing import Any

from heatlite.plugin import Impact, Schema, prop
from heatlite.plugin.collections import Endpoints, Regions, Services
from heatlite.resources.keystone.base import (
    KeystoneResource,
    description_property,
    enabled_property,
    name_property,
)
from heatlite.scheduler import Task


def _region_property(description: str, field: str) -> Any:
    return prop(description, default=None, update=True, field=field, refers=Regions, blank=None)


class Region(KeystoneResource):
    """A region of the catalog. Deleting it deletes the regions under it.

    A replacement needs another `id`.
    """

    collection = Regions

    class Properties(Schema):
        # The id goes into a URL's path, so a region with a slash or only dots could not be deleted.
        id: str | None = prop(
            "Its id. Without one, Keystone chooses.", default=None, pattern=r"(?!\.\.?$)[^/]*"
        )
        description: str | None = description_property(None)
        enabled: bool = enabled_property()
        parent_region: str | None = _region_property("The region above it.", "parent_region_id")

    def field_value(self, name: str, value: Any) -> Any:
        return (value or None) if name == "id" else super().field_value(name, value)


class Service(KeystoneResource):
    """A service of the catalog. Deleting it deletes its endpoints."""

    collection = Services

    class Properties(Schema):
        type: str = prop("The kind of API, such as compute.", update=True)
        name: str | None = name_property()
        description: str | None = description_property(None)
        enabled: bool = enabled_property()


class Endpoint(KeystoneResource):
    """A URL of a service in the catalog."""

    collection = Endpoints
    loss = Impact.INTERRUPTS

    class Properties(Schema):
        service: str = prop("The service.", update=True, field="service_id", refers=Services)
        interface: str = prop(
            "Whom it is for.", update=True, choices=("public", "internal", "admin")
        )
        url: str = prop("The URL.", update=True)
        region: str | None = _region_property("The id of its region.", "region_id")
        name: str | None = name_property()
        enabled: bool = enabled_property()

    def handle_create(self) -> Task:
        yield from super().handle_create()
        # Remove the marker, which would otherwise be in the catalog of every token.
        yield from self.handle_retain()
