"""Makes and deletes Cinder backups of volumes, for the deletion policy Snapshot and stack snapshots.

A Cinder snapshot would serve neither: it cannot outlive its volume, and blocks the volume's delete.
"""

from heatlite.plugin import Impact, Marker, ObjectResource, Resource, Schema, prop
from heatlite.plugin.collections import Backups
from heatlite.resources.cinder.tasks import settled
from heatlite.scheduler import Task


def back_up(owner: Resource, volume_id: str, key: str) -> Task:
    """Back the volume up, once for `owner` and `key`, and return the backup's id.

    A broken backup from an earlier attempt is deleted first.
    """
    backups = owner.cloud.storage.backups

    def create(marker: Marker) -> str:
        fields = {"volume_id": volume_id, "name": owner.physical_name, "force": True}
        return str(backups.create(backups.marker.put(fields, marker))["id"])

    if earlier := owner.physical_id if key == "main" else owner.made().get(key):
        found = backups.get(earlier)
        if not found or found["status"] in (*backups.status.failed, *backups.status.deleting):
            yield from delete_backup(owner, earlier)
            if key == "main":
                owner.host.physical_id = None
            owner.forget(key)
    yield from settled(owner.cloud, volume_id)
    return (yield from backups.until_ready(owner.once(create, key)))["id"]


def delete_backup(owner: Resource, backup_id: str) -> Task:
    """A task that deletes a backup, once Cinder is no longer writing or restoring it."""
    backups = owner.cloud.storage.backups
    if (yield from backups.until(backup_id, backups.is_at_rest)):
        backups.delete(backup_id)
        yield from backups.until_gone(backup_id, failed=("error", "error_deleting"))


class VolumeBackup(ObjectResource):
    """The data of one volume in a stack snapshot."""

    collection = Backups
    loss = Impact.ERASES

    class Properties(Schema):
        source: str = prop("The id of the volume.")

    def handle_create(self) -> Task:
        return back_up(self, self.props.source, "main")

    def handle_delete(self) -> Task:
        return delete_backup(self, self.physical_id)
