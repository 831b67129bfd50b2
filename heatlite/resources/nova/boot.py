"""Builds and sends the Nova request that creates a server, for OS::Nova::Server and AWS::EC2::Instance.

The request carries a marker, a unique label by which the server is found if the reply is lost.
"""

from heatlite.plugin import CloudError, Marker, ObjectResource
from heatlite.resources.nova.block_devices import existing_volumes, with_ids
from heatlite.resources.nova.interfaces import Interfaces
from heatlite.resources.nova.pins import pin, resolved
from heatlite.resources.nova.security_groups import group_ids
from heatlite.resources.nova.server_group import with_group_id
from heatlite.resources.nova.spec import ServerSpec
from heatlite.resources.nova.user_data import user_data

_LAST_WITH_PERSONALITY = (2, 56)


def boot(server: ObjectResource) -> None:
    """Create the ports that Nova cannot make itself, and then the server, each exactly once.

    Changes to `host.data` are committed just before the first create request.
    """
    spec: ServerSpec = server.props
    compute, devices = server.cloud.compute, [with_ids(server, x) for x in spec.block_devices()]
    if spec.tags:
        compute.require((2, 26), "tags")
    if any("volume_type" in device for device in devices):
        compute.require((2, 67), "the volume_type of a block device")
        if spec.personality:
            raise CloudError("no version of Nova's API takes both personality and a volume_type")
    if any(device["destination_type"] == "volume" for device in devices):
        server.host.data.update(doomed_volumes=[], given_volumes=list(existing_volumes(devices)))
    image = resolved(server, "image", spec.image) if spec.image else None
    # Names are looked up before "nics" makes any port, so that a misspelt one leaves nothing behind.
    arguments = {
        "name": spec.name or server.physical_name,
        "image": pin(server, "image", image) if image and not spec.boots_from_volume() else None,
        "flavor": pin(server, "flavor", resolved(server, "flavor", spec.flavor)),
        "security_groups": group_ids(server),
        "scheduler_hints": with_group_id(server, spec.hints()),
        "nics": Interfaces(server).for_boot(),
        "block_device_mapping_v2": devices,
        "userdata": user_data(server),
        "files": {path: str(text) for path, text in (spec.personality or {}).items()},
        "key_name": spec.key_name,
        "admin_pass": spec.admin_pass or None,
        "availability_zone": spec.availability_zone,
        "config_drive": spec.config_drive,
        "disk_config": spec.disk_config,
    }
    server.note_name(spec.name or server.physical_name)
    client = compute.client_up_to(_LAST_WITH_PERSONALITY) if spec.personality else compute.client

    def create(marker: Marker) -> str:
        # Where Nova takes no tags here, the marker goes into the metadata.
        own = {"tags": spec.tags, "metadata": spec.server_metadata()}
        labels = compute.servers.marker.write(own, marker)
        metadata = labels.pop("metadata", own["metadata"])
        return str(client.servers.create(**arguments, **labels, meta=metadata).id)

    server.once(create)
