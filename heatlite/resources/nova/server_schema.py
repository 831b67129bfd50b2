"""The properties of OS::Nova::Server, and their validation."""

import contextlib
import json
from typing import Any

from heatlite.plugin import InvalidValue, NotKnownYet, Schema, prop
from heatlite.plugin.collections import Flavors, Images, KeyPairs, SecurityGroups
from heatlite.resources.nova.block_devices import BlockDevice, BlockDeviceV2, Device, devices
from heatlite.resources.nova.network_schema import Network
from heatlite.resources.nova.nic import Nic
from heatlite.resources.nova.spec import ServerSpec

#: Nova takes 50 tags, and heatlite's marker uses four.
_MOST_TAGS = 46


class SwiftData(Schema):
    """The value of `deployment_swift_data`: the Swift object that the server's agent polls."""

    container: str | None = prop("Name of the container.", default=None, min=1, pattern="[^/]+")
    object: str | None = prop("Name of the object.", default=None, min=1)


class ServerProperties(ServerSpec):
    """The properties of OS::Nova::Server."""

    name: str | None = prop("Name shown in the cloud.", default=None, update=True)
    image: str | None = prop(
        "Name or id of the image to boot.",
        default=None,
        refers=Images,
        lifetime_dependency=False,
        update=True,
    )
    image_update_policy: str = prop(
        "What a new image does to the server. Each choice erases its root disk.",
        default="REBUILD",
        choices=("REBUILD", "REPLACE", "REBUILD_PRESERVE_EPHEMERAL"),
        update=True,
    )
    flavor: str = prop(
        "Name or id of the flavor.", refers=Flavors, lifetime_dependency=False, update=True
    )
    flavor_update_policy: str = prop(
        "What a new flavor does to the server.",
        default="RESIZE",
        choices=("RESIZE", "REPLACE"),
        update=True,
    )
    key_name: str | None = prop(
        "Key pair to install.", default=None, refers=KeyPairs, lifetime_dependency=False
    )
    admin_pass: str | None = prop(
        "The administrator's password.", default=None, update=True, secret=True
    )
    admin_user: str | None = prop(
        "Name of the guest's default user, with the format HEAT_CFNTOOLS.",
        default=None,
        deprecated="set the user in user_data",
    )
    availability_zone: str | None = prop("Zone to boot in.", default=None)
    networks: list[Network] | None = prop(
        "The interfaces, in order. By default Nova finds a network.", default=None, update=True
    )
    security_groups: list[Any] = prop(
        "Names or ids of security groups. An existing port has its own instead.",
        default=[],
        refers=SecurityGroups,
        constraint=False,
        update=True,
    )
    block_device_mapping: list[BlockDevice] | None = prop(
        "Volumes to boot with, by device name.", default=None
    )
    block_device_mapping_v2: list[BlockDeviceV2] | None = prop(
        "Volumes and local disks to boot with.", default=None
    )
    metadata: dict[str, Any] = prop(
        "Keys and values to store with the server. A value that is not text is stored as JSON.",
        default={},
        update=True,
    )
    tags: list[str] | None = prop("Tags of the server.", default=None, update=True)
    scheduler_hints: dict[str, Any] | None = prop("Hints for Nova's scheduler.", default=None)
    config_drive: bool | None = prop("Give the guest its metadata on a drive.", default=None)
    disk_config: str | None = prop(
        "Whether Nova grows the root partition to fill the disk.",
        name="diskConfig",
        default=None,
        choices=("AUTO", "MANUAL"),
    )
    personality: dict[str, Any] = prop(
        "Contents of files to put into the guest, by path.", default={}, deprecated="use user_data"
    )
    user_data: str = prop("What cloud-init gets at the first boot.", default="", update=True)
    user_data_format: str = prop(
        "RAW passes user_data as it is. HEAT_CFNTOOLS wraps it, to be run as a script. "
        "SOFTWARE_CONFIG adds what the agent of software deployments needs.",
        default="HEAT_CFNTOOLS",
        choices=("HEAT_CFNTOOLS", "RAW", "SOFTWARE_CONFIG"),
    )
    user_data_update_policy: str = prop(
        "What new user_data does to the server.",
        default="REPLACE",
        choices=("REPLACE", "IGNORE", "REBUILD"),
        update=True,
    )
    reservation_id: str | None = prop(
        "Id of the boot request.", unsupported="Nova chooses that id itself"
    )
    software_config_transport: str = prop(
        "How the guest fetches its deployments, with the format SOFTWARE_CONFIG.",
        default="POLL_SERVER_CFN",
        choices=("POLL_SERVER_CFN", "POLL_SERVER_HEAT", "POLL_TEMP_URL", "ZAQAR_MESSAGE"),
        update=True,
    )
    deployment_swift_data: SwiftData = prop(
        "Where in Swift the guest finds them, with POLL_TEMP_URL.", default={}, update=True
    )

    def server_metadata(self) -> dict[str, str]:
        return {
            str(key): value if isinstance(value, str) else json.dumps(value, default=repr)
            for key, value in self.metadata.items()
        }

    def nics(self) -> list[Nic]:
        if not self.networks:
            return [Nic()]
        return [one.nic() for one in self.networks if one.allocate_network != "none"]

    def hints(self) -> dict[str, Any]:
        return self.scheduler_hints or {}

    def block_devices(self) -> list[Device]:
        if self.block_device_mapping:
            return devices("block_device_mapping", self.block_device_mapping, bool(self.image))
        return devices("block_device_mapping_v2", self.block_device_mapping_v2, bool(self.image))

    def validate(self) -> None:
        for check in (self._validate_networks, self._validate_disks, self._validate_tags):
            with contextlib.suppress(NotKnownYet):
                check()

    def _validate_networks(self) -> None:
        networks = self.networks or []
        for index, network in enumerate(networks):
            try:
                network.validate(is_alone=len(networks) == 1)
            except InvalidValue as error:
                raise InvalidValue(str(error), "networks", index) from None
        if self.security_groups and any("port" in one.surely_given() for one in networks):
            cause = "security_groups cannot go with an existing port: set them on the port"
            raise InvalidValue(cause, "security_groups")

    def _validate_disks(self) -> None:
        if self.block_device_mapping and self.block_device_mapping_v2:
            cause = "block_device_mapping and block_device_mapping_v2 cannot both be given"
            raise InvalidValue(cause, "block_device_mapping_v2")
        boots_from_volume = self.boots_from_volume()
        if not self.image and not boots_from_volume:
            raise InvalidValue("a server needs an image, or a volume to boot from")
        if self.image and boots_from_volume and self.block_device_mapping_v2:
            raise InvalidValue("a server cannot boot from both an image and a volume", "image")

    def _validate_tags(self) -> None:
        self.refuse_marker_labels()
        if len(self.tags or ()) > _MOST_TAGS:
            cause = f"a server can have {_MOST_TAGS} tags: heatlite uses the rest of Nova's limit"
            raise InvalidValue(cause, "tags")
