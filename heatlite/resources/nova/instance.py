"""The resource type AWS::EC2::Instance, a Nova server described as in CloudFormation.

`BaseServer` runs the server's life cycle. `InstanceProperties` translates CloudFormation's properties into
the metadata, interfaces, hints and disks that it asks for.
"""

from typing import Any, ClassVar

from heatlite.plugin import (
    InvalidValue,
    Schema,
    Unknown,
    attribute,
    field_attribute,
    first_set,
    is_known,
    prop,
)
from heatlite.plugin.collections import Flavors, Images, Ports, SecurityGroups, Subnets, Volumes
from heatlite.resources.key_value import KeyValue
from heatlite.resources.nova.base import BaseServer
from heatlite.resources.nova.block_devices import NOT_IN_NOVA, Device, devices
from heatlite.resources.nova.interfaces import fixed_addresses
from heatlite.resources.nova.launch_configuration import LaunchProperties
from heatlite.resources.nova.nic import Nic
from heatlite.resources.nova.spec import ServerSpec

_ZONE = "OS-EXT-AZ:availability_zone"
_USE_PORT = "use a port in NetworkInterfaces"


class MountPoint(Schema):
    """An entry of `Volumes`: a volume to attach after the instance has booted."""

    volume: str = prop("The volume.", name="VolumeId", refers=Volumes)
    device: str = prop("Device to ask for. The guest may choose another.", name="Device")


def _optional(description: str, name: str, field: str, refers: Any = None) -> Any:
    """Declare an optional property that changes that `field` of the server in place."""
    naming: dict[str, Any] = {"name": name, "field": field, "refers": refers, "constraint": False}
    return prop(description, default=None, update=True, **naming)


class InstanceProperties(LaunchProperties, ServerSpec):
    """The properties of AWS::EC2::Instance."""

    chooses_network = True
    admin_user = "ec2-user"
    image_update_policy = "REPLACE"

    image: str = prop(
        "Name or id of the image to boot. Another image replaces the instance.",
        name="ImageId",
        field="image",
        refers=Images,
        lifetime_dependency=False,
        update=True,
    )
    flavor: str = prop(
        "Name or id of the flavor.",
        name="InstanceType",
        field="flavor",
        refers=Flavors,
        lifetime_dependency=False,
        update=True,
    )
    availability_zone: str | None = prop("Zone to boot in.", name="AvailabilityZone", default=None)
    subnet: str | None = _optional(
        "Subnet to take an address from, if there are no NetworkInterfaces. With neither, the "
        "instance goes on the project's oldest network.",
        "SubnetId",
        "networks",
        Subnets,
    )
    interfaces: list[Any] | None = _optional(
        "Existing ports: ids, or maps of NetworkInterfaceId and DeviceIndex.",
        "NetworkInterfaces",
        "networks",
        Ports,
    )
    security_groups: list[Any] | None = _optional(
        "Names or ids of security groups.", "SecurityGroups", "security_groups", SecurityGroups
    )
    security_group_ids: list[Any] | None = _optional(
        "Ids of further security groups.", "SecurityGroupIds", "security_groups", SecurityGroups
    )
    labels: list[KeyValue] | None = _optional("Stored as server metadata.", "Tags", "metadata")
    volumes: list[MountPoint] = prop(
        "Volumes to attach after boot.", name="Volumes", field="volumes", default=[], update=True
    )
    protected: str | None = prop(
        "Forbids deleting it.", name="DisableApiTermination", unsupported=NOT_IN_NOVA
    )
    monitoring: bool | None = prop("Detailed metrics.", name="Monitoring", unsupported=NOT_IN_NOVA)
    placement_group: str | None = prop(
        "Placement group.", name="PlacementGroupName", unsupported="use NovaSchedulerHints"
    )
    private_address: str | None = prop(
        "Fixed address.", name="PrivateIpAddress", unsupported=_USE_PORT
    )
    source_check: bool | None = prop(
        "Drops others' packets.", name="SourceDestCheck", unsupported=_USE_PORT
    )
    tenancy: str | None = prop(
        "Host sharing.", name="Tenancy", choices=("dedicated", "default"), unsupported=NOT_IN_NOVA
    )

    def server_metadata(self) -> dict[str, str]:
        return {label.key: label.value for label in self.labels or ()}

    def metadata_as_property(self, metadata: dict[str, str]) -> Any:
        """Turn Nova's metadata back into `Tags`, to show drift."""
        return [{"Key": key, "Value": value} for key, value in metadata.items()]

    def nics(self) -> list[Nic]:
        """Return the ports of `NetworkInterfaces` in order, or else one interface on `SubnetId`."""
        if not self.interfaces:
            return [Nic(subnet=first_set(self.subnet), entry=self.subnet)]
        ports = [_indexed_port(*entry) for entry in enumerate(self.interfaces)]
        return [Nic(port=port, entry=port) for _, port in sorted(ports, key=lambda entry: entry[0])]

    def hints(self) -> dict[str, Any]:
        found: dict[str, list[str]] = {}
        for hint in self.scheduler_hints or ():
            found.setdefault(hint.key, []).append(hint.value)
        return {key: values if len(values) > 1 else values[0] for key, values in found.items()}

    def block_devices(self) -> list[Device]:
        return devices("BlockDeviceMappings", self.mappings, has_image=True)

    def later_volumes(self) -> dict[str, str | None]:
        """Return the device of each volume to attach once the server is up."""
        return {mount.volume: mount.device or None for mount in self.volumes}


class Instance(BaseServer):
    """A virtual machine, described as in CloudFormation.

    It behaves like an `OS::Nova::Server` with the user data format `HEAT_CFNTOOLS`, except that a
    new image replaces it and its default user is `ec2-user`. Its `Volumes` are attached together
    after it has booted.
    """

    Properties = InstanceProperties
    props: InstanceProperties
    #: By attribute, the part of the server whose update can alter it. After any other update, a
    #: plan still knows the attribute's value.
    attributes_altered_by: ClassVar = {
        # Unless a zone was asked for, a resize may end in another.
        "AvailabilityZone": "flavor",
        **dict.fromkeys(("PrivateIp", "PrivateDnsName", "PublicIp", "PublicDnsName"), "networks"),
    }

    def validate(self) -> None:
        props = self.props
        props.block_devices()
        if props.interfaces and (props.security_groups or props.security_group_ids):
            cause = "security groups cannot go with NetworkInterfaces: set them on the ports"
            raise InvalidValue(cause, "NetworkInterfaces")
        if len(props.later_volumes()) < len(props.volumes):
            raise InvalidValue("a volume is listed twice", "Volumes")
        props.nics()
        props.refuse_marker_labels()

    zone = field_attribute("AvailabilityZone", "string", "Its zone.", _ZONE, volatile=False)

    @attribute("PrivateIp", "string", volatile=True)
    @attribute("PrivateDnsName", "string", volatile=True)
    @attribute("PublicIp", "string", volatile=True)
    @attribute("PublicDnsName", "string", volatile=True)
    def address(self) -> str:
        """The instance's first fixed address, or 0.0.0.0 if it has none."""
        return next(iter(fixed_addresses(self.record())), "0.0.0.0")


def _indexed_port(position: int, entry: Any) -> tuple[int, Any]:
    """Return the device index and the port of an entry of `NetworkInterfaces`."""
    if isinstance(entry, str | Unknown):
        return position, entry
    if isinstance(entry, dict) and not is_known(entry):
        return position, entry.get("NetworkInterfaceId")
    try:
        return int(entry.get("DeviceIndex", position)), str(entry["NetworkInterfaceId"])
    except (AttributeError, KeyError, TypeError, ValueError):
        cause = "an interface is a port's id, or a map of NetworkInterfaceId and DeviceIndex"
        raise InvalidValue(cause, "NetworkInterfaces", position) from None
