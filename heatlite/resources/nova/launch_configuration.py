"""`AWS::AutoScaling::LaunchConfiguration`."""

from typing import Any

from heatlite.plugin import CloudError, InvalidValue, Resource, Unknown, prop
from heatlite.resources.nova.block_devices import devices
from heatlite.resources.nova.ec2_schema import LaunchProperties
from heatlite.resources.nova.machine import image_of


class LaunchConfiguration(Resource):
    """What the instances of a group are made from. Changing any property replaces it."""

    service = "compute"
    resumable = True

    class Properties(LaunchProperties):
        image: str | None = prop(
            "Name or id of the image.", name="ImageId", default=None, constraint="glance.image"
        )
        flavor: str | None = prop(
            "Name or id of the flavor.", name="InstanceType", default=None, constraint="nova.flavor"
        )
        model: str | None = prop(
            "A server whose image, flavor, key pair and security groups are the defaults.",
            name="InstanceId",
            default=None,
            constraint="nova.server",
        )

    def validate(self) -> None:
        devices("BlockDeviceMappings", self.props.mappings, has_image=True)
        if not self.props.model and not (self.props.image and self.props.flavor):
            raise InvalidValue("without an InstanceId, both ImageId and InstanceType are required")

    def handle_create(self) -> None:
        if self.props.model:
            self.remember("inherited", self._read_model())
        self.physical_id = self.physical_name

    def handle_adopt(self) -> None:
        if self.props.model and self.recall("inherited") is None:
            self.remember("inherited", self._read_model())

    def instance_properties(self) -> dict[str, Any]:
        """The properties of an `AWS::EC2::Instance`. Makes no cloud call, so what comes from
        `InstanceId` is unknown until this resource has been created."""
        given = {name: value for name, value in self.props.given().items() if value != ""}
        if given.pop("InstanceId", None) is None:
            return given
        pending = ("ImageId", "InstanceType", "KeyName", "SecurityGroups")
        return {**self.recall("inherited", {name: Unknown() for name in pending}), **given}

    def _read_model(self) -> dict[str, Any]:
        server = self.cloud.compute.servers.find(self.props.model)
        if not (self.props.image or image_of(server)):
            raise CloudError(f"server {server['id']} boots from a volume: give an ImageId too")
        # Nova names a group once for each port, and names need not be unique.
        ports = self.cloud.network.ports.matching(device_id=server["id"])
        inherited = {
            "ImageId": image_of(server),
            "InstanceType": server["flavor"].get("id") or server["flavor"]["original_name"],
            "KeyName": server.get("key_name"),
            "SecurityGroups": sorted({one for port in ports for one in port["security_groups"]}),
        }
        return {name: value for name, value in inherited.items() if value}
