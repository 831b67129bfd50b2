"""Saves a server's root disk as a Glance image, for stack snapshots and the deletion policy Snapshot."""

from heatlite.plugin import CloudError, NotFound, ObjectResource, Resource, Schema, prop
from heatlite.plugin.collections import Images
from heatlite.resources.nova.machine import Machine, image_of
from heatlite.scheduler import Task

BACKUP = "backup"


class ServerSnapshot(ObjectResource):
    """An image of a server's root disk."""

    collection = Images

    class Properties(Schema):
        source: str = prop("Id of the server.")

    def handle_create(self) -> Task:
        return save_image(self, self.props.source)


def save_image(owner: Resource, server_id: str, *key: str) -> Task:
    """Make an image of the server through `owner.once`, and return its id when it is complete."""
    machine = Machine(owner.cloud, server_id)
    if image_of((yield from machine.idle())) is None:
        cause = "boots from a volume, which an image cannot hold: take a snapshot of the volume"
        raise CloudError(f"server {server_id} {cause}")
    create_image = machine.call("create_image", owner.physical_name)
    image_id = owner.once(lambda marker: create_image(marker.metadata), *key)
    try:
        yield from owner.cloud.images.until_ready(image_id)
    except NotFound:
        # That is how Nova reports a failure. The next try must begin anew.
        for made_under in key:
            owner.forget(made_under)
        raise CloudError(f"Nova gave up the image {image_id} of server {server_id}") from None
    yield from machine.idle()
    return image_id
