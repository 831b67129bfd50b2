"""The resource type OS::Swift::Container, a container of objects in Swift or Ceph RGW."""

from collections.abc import Iterable
from typing import Any, ClassVar

from heatlite.plugin import (
    Found,
    InvalidValue,
    Inventory,
    NotFound,
    Ref,
    Schema,
    attribute,
    is_known,
    prop,
)
from heatlite.plugin.collections import Containers
from heatlite.resources.swift.account import Headers, is_key
from heatlite.resources.swift.base import SwiftContainer, entries, header

_ACCESS = ("X-Container-Read", "X-Container-Write")
#: The headers for which the type has no property.
_UNSUPPORTED_HEADERS = ("x-versions-location", "x-history-location", "x-container-sync-to")


class Container(SwiftContainer):
    """A container of objects. Its reference is its name.

    A name that is taken fails the create: use `external_id` for an existing container. If the
    resource is renamed or marked unhealthy and keeps its `name`, the new resource takes over the
    container with its objects, although the plan warns of erasure. A rollback hands it back. A
    retained container is not handed over, so rename its resource with `--moves`.

    `PurgeOnDelete` deletes the objects with the container, including the versions that it holds.
    You can also add it after a delete has failed, but that update builds again what was deleted by
    then.

    `X-Account-Meta` is written to the whole account, and only the template's keys are compared for
    drift. When a key or its container is removed, the account's earlier value comes back. It does
    not if another container in the store sets that key, if someone else has changed the value since,
    if the container is retained, or if the earlier value is not known, as after an import from Heat.

    An underscore in a metadata key becomes a hyphen. Keys for temporary URLs are masked in plans,
    events, drift and attributes.
    """

    discoverable = True
    prefixes: ClassVar = {
        **{name: name.lower() for name in _ACCESS},
        "X-Container-Meta": "x-container-meta-",
    }

    class Properties(Schema):
        name: str | None = prop("Its name. Without one, a name is generated.", default=None)
        read: str | None = prop(
            "Who else may read, as a Swift ACL.", name="X-Container-Read", default=None, update=True
        )
        write: str | None = prop(
            "Who else may write.", name="X-Container-Write", default=None, update=True
        )
        metadata: dict[str, Any] = prop(
            "Its metadata.", name="X-Container-Meta", default={}, update=True
        )
        account_metadata: dict[str, Any] = prop(
            "Metadata for the whole account. The earlier values come back when it is removed.",
            name="X-Account-Meta",
            default={},
            update=True,
        )
        purge: bool = prop(
            "Delete its objects with it.", name="PurgeOnDelete", default=False, update=True
        )

    def validate(self) -> None:
        name = self.props.name
        if name and is_known(name) and ("/" in name or name in (".", "..")):
            raise InvalidValue(f"{name!r} cannot be the name of a container", "name")
        for key, text in self._wanted(self.props).items():
            if is_key(key):
                self.host.conceal(text)

    def headers(self, given: dict[str, Any]) -> dict[str, Headers]:
        parts = {name: header(name, given[name], name) if name in given else {} for name in _ACCESS}
        for name in ("X-Container-Meta", "X-Account-Meta"):
            parts[name] = {}
            for key, value in given[name].items() if isinstance(given.get(name), dict) else ():
                parts[name] |= header(f"{name}-{key}", value, name, key)
        return parts

    def headers_as_property(self, name: str, headers: Headers) -> Any:
        if name in _ACCESS:
            return headers.get(name.lower())
        return entries(headers, name, self.props.given().get(name) or ())

    @classmethod
    def discover(cls, inventory: Inventory) -> Iterable[Found]:
        """Yield the account's containers, at one request each: Swift lists only their names."""
        objects, blank = inventory.cloud.objects, cls("discovered")
        try:
            names = [one["name"] for one in objects.listing(None)]
        except NotFound:
            # An account that was never written to may not exist yet.
            names = []
        for reading in filter(None, map(objects.get, names)):
            name, headers = reading["id"], reading["headers"]
            found = Found(Ref(Containers, name), name, {"name": name}, marker=reading["marker"])
            for source in cls.prefixes:
                if part := {key: headers[key] for key in blank._of(source, headers)}:
                    found.properties[source] = blank.headers_as_property(source, part)
            found.note_unsupported(headers, **dict.fromkeys(_UNSUPPORTED_HEADERS))
            yield found

    @attribute("RootURL", "string")
    def root_url(self) -> str:
        """The URL of the account."""
        return self.cloud.objects.url()

    @attribute("ObjectCount", "integer", volatile=True)
    def object_count(self) -> int:
        """The number of objects in it."""
        return int(self.show()["x-container-object-count"])

    @attribute("BytesUsed", "integer", volatile=True)
    def bytes_used(self) -> int:
        """The size of all its objects."""
        return int(self.show()["x-container-bytes-used"])

    @attribute("HeadContainer", "map", volatile=True)
    def head(self) -> Any:
        """Its headers."""
        return self.show()
