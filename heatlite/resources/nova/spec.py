"""`ServerSpec`, one interface to the properties of both OS::Nova::Server and AWS::EC2::Instance.

The two types name the same things differently. The code that boots, updates and compares a server
reads them through this, and so serves both.
"""

from collections.abc import Iterable
from typing import Any, ClassVar

from heatlite.plugin import InvalidValue, Marker, Schema
from heatlite.resources.nova.block_devices import Device, is_root_volume
from heatlite.resources.nova.nic import Nic


class ServerSpec(Schema):
    """The base of both server types' properties.

    A type declares these attributes under its own template names, or leaves them at these values. A
    property's `field` says which part of the server it sets, by its name in `OS::Nova::Server`. The
    methods look into values, and so may raise `NotKnownYet`.
    """

    #: Whether heatlite picks a network if none is named. Nova refuses to pick among several.
    chooses_network: ClassVar[bool] = False

    flavor: str
    image: str | None = None
    name: str | None = None
    key_name: str | None = None
    availability_zone: str | None = None
    admin_pass: str | None = None
    admin_user: str | None = None
    config_drive: bool | None = None
    disk_config: str | None = None
    personality: dict[str, Any] | None = None
    tags: list[str] | None = None
    security_groups: list[Any] | None = None
    security_group_ids: list[Any] | None = None
    user_data: str | None = None
    user_data_format: str = "HEAT_CFNTOOLS"
    flavor_update_policy: str = "RESIZE"
    image_update_policy: str = "REBUILD"
    user_data_update_policy: str = "REPLACE"

    def server_metadata(self) -> dict[str, str]:
        """Return the metadata for Nova, with every value as text."""
        raise NotImplementedError

    def metadata_as_property(self, metadata: dict[str, str]) -> Any:
        """Turn Nova's metadata into the property's form: the reverse of `server_metadata`."""
        return metadata

    def nics(self) -> list[Nic]:
        """Return the network interfaces that the properties ask for, in order."""
        raise NotImplementedError

    def group_names(self) -> list[str]:
        groups = [*(self.security_groups or ()), *(self.security_group_ids or ())]
        return [str(group) for group in groups if group]

    def hints(self) -> dict[str, Any]:
        """Return the hints for Nova's scheduler."""
        raise NotImplementedError

    def block_devices(self) -> list[Device]:
        """Return the disks as Nova's `block_device_mapping_v2`, with each `uuid` a name or an id."""
        raise NotImplementedError

    def later_volumes(self) -> dict[str, str | None]:
        """The device of each volume to attach once the server is up."""
        return {}

    def boots_from_volume(self) -> bool:
        return any(map(is_root_volume, self.block_devices()))

    def refuse_marker_labels(self) -> None:
        for part, labels in (("tags", self.tags or ()), ("metadata", self.server_metadata())):
            for label in labels:
                if isinstance(label, str) and Marker.owns(label):
                    cause = f"{label!r} is reserved for heatlite's own marker"
                    raise InvalidValue(cause, self.spelling(part) or "")

    def spelling(self, part: str) -> str | None:
        """Return the name of the property for that part of the server, preferring one that is set."""
        names = [name for name, one in self.declared().items() if one.field == part]
        return min(names, key=lambda name: self.given().get(name) in (None, "", []), default=None)

    def parts(self, names: Iterable[str]) -> frozenset[str]:
        """Return the parts of the server that those properties set.

        Other names, like "status", stay.
        """
        declared = self.declared()
        return frozenset(declared[x].field or x if x in declared else x for x in names)
