"""The resource type AWS::AutoScaling::LaunchConfiguration, the settings of a group's servers."""

from typing import Any

from heatlite.plugin import Cloud, CloudError, InvalidValue, Resource, Schema, Unknown, prop
from heatlite.plugin.collections import Flavors, Images, KeyPairs, SecurityGroups, Servers
from heatlite.resources.key_value import KeyValue
from heatlite.resources.nova.block_devices import NOT_IN_NOVA, EbsMapping, devices
from heatlite.resources.nova.machine import image_of

NOT_YET_READ = dict.fromkeys(("ImageId", "InstanceType", "KeyName", "SecurityGroups"), Unknown())


class LaunchProperties(Schema):
    """The properties that an instance and a launch configuration have in common."""

    key_name: str | None = prop(
        "Key pair to install.",
        name="KeyName",
        default=None,
        refers=KeyPairs,
        lifetime_dependency=False,
    )
    user_data: str | None = prop(
        "A script to run at the first boot.", name="UserData", default=None
    )
    security_groups: list[Any] | None = prop(
        "Names or ids of security groups.",
        name="SecurityGroups",
        default=None,
        refers=SecurityGroups,
        constraint=False,
    )
    mappings: list[EbsMapping] | None = prop(
        "Volumes to make and boot with.", name="BlockDeviceMappings", default=None
    )
    scheduler_hints: list[KeyValue] | None = prop(
        "Hints for Nova's scheduler. A key may be repeated.",
        name="NovaSchedulerHints",
        field="scheduler_hints",
        default=None,
    )
    kernel: str | None = prop("Kernel image.", name="KernelId", unsupported=NOT_IN_NOVA)
    ram_disk: str | None = prop("RAM disk image.", name="RamDiskId", unsupported=NOT_IN_NOVA)


class LaunchConfiguration(Resource):
    """The settings from which an instance group or an AWS scaling group makes its servers.

    It exists only in the stack, and any change replaces it.
    """

    service = "compute"
    resumable = True

    class Properties(LaunchProperties):
        image: str | None = prop(
            "Name or id of the image.", name="ImageId", default=None, refers=Images
        )
        flavor: str | None = prop(
            "Name or id of the flavor.", name="InstanceType", default=None, refers=Flavors
        )
        model: str | None = prop(
            "A server whose image, flavor, key pair and security groups are the defaults.",
            name="InstanceId",
            default=None,
            refers=Servers,
        )

    def validate(self) -> None:
        devices("BlockDeviceMappings", self.props.mappings, has_image=True)
        if not self.props.model and not (self.props.image and self.props.flavor):
            raise InvalidValue("without an InstanceId, both ImageId and InstanceType are required")

    def lifetime_dependencies(self) -> list[str]:
        """Return nothing: it has no object in the cloud, so retaining it retains nothing else."""
        return []

    def handle_create(self) -> None:
        self.handle_adopt()
        # No cloud sees this name, so it need not be short.
        self.physical_id = f"{self.host.stack_name}-{self.name}-{self.host.unique_id[:12]}"

    def handle_adopt(self) -> None:
        if (model := self.props.model) and self.recall("inherited") is None:
            self.remember("inherited", read_model(self.cloud, model, bool(self.props.image)))

    def instance_properties(self) -> dict[str, Any]:
        """The properties of an `AWS::EC2::Instance`. Makes no cloud call, so what comes from
        `InstanceId` is unknown until this resource has been created."""
        given = {name: value for name, value in self.props.given().items() if value != ""}
        if given.pop("InstanceId", None) is None:
            return given
        return {**self.recall("inherited", NOT_YET_READ), **given}


def read_model(cloud: Cloud, model: str, has_image: bool = False) -> dict[str, Any]:
    """The properties of an `AWS::EC2::Instance` that is like the server `model`."""
    server = cloud.compute.servers.find(model)
    if not (has_image or image_of(server)):
        raise CloudError(
            f"server {server['id']} boots from a volume: a launch configuration must give an ImageId"
        )
    # Nova names a group once for each port, and names need not be unique.
    ports = cloud.network.ports.matching(device_id=server["id"])
    inherited = {
        "ImageId": image_of(server),
        "InstanceType": server["flavor"].get("id") or server["flavor"]["original_name"],
        "KeyName": server.get("key_name"),
        "SecurityGroups": sorted({one for port in ports for one in port["security_groups"]}),
    }
    return {name: value for name, value in inherited.items() if value}
