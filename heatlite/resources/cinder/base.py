"""The base class of both volume types, which creates, restores, backs up and deletes a volume."""

import contextlib
import json
from typing import Any

from heatlite.plugin import CloudError, Impact, Marker, NotFound, NotKnownYet, find_id, is_known
from heatlite.plugin.collections import Backups, Volumes
from heatlite.resources.cinder.backup import VolumeBackup, back_up, delete_backup
from heatlite.resources.cinder.changes import ChangingVolume, is_read_only
from heatlite.resources.cinder.tasks import holders, settled
from heatlite.scheduler import Task

_BACKUP = "backup"


class BaseVolume(ChangingVolume):
    """The base of both volume types. Their properties must include `size` and `backup_id`."""

    loss = Impact.ERASES
    Snapshot = VolumeBackup

    def field_value(self, name: str, value: Any) -> Any:
        if name == "metadata":
            given = (value or {}).items()
            return {str(k): v if isinstance(v, str) else json.dumps(v) for k, v in given}
        return super().field_value(name, value)

    def actual_fields(self) -> dict[str, Any]:
        volume = self.record()
        # Keys that Cinder manages are never drift, even if the template sets them.
        given = self.field_value("metadata", self.props.given().get("metadata"))
        ignored = {key: given[key] for key in given.keys() - Volumes.users_part(given).keys()}
        metadata = Volumes.users_part(volume["metadata"]) | ignored
        return volume | {"metadata": metadata, "read_only": is_read_only(volume)}

    def handle_create(self) -> Task:
        # A backup is restored afterwards: it brings metadata of its own, which would hide the marker.
        fields = {} if self.physical_id else self.fields() | {"size": self._size()}
        fields = {name: value for name, value in fields.items() if value and name != "read_only"}
        yield from self.create_object({"name": self.physical_name} | fields)
        yield from self.reattaching(self.restore_backup())

    def restore_backup(self) -> Task:
        """A task that overwrites the volume with its `backup_id`, unless that has been done."""
        if self.would_restore(backup := self.props.backup_id):
            backup_id = find_id(self, Backups, backup)
            yield from self.overwrite(backup_id, lambda: self.remember("restored", None))
            self.remember("restored", backup)
        yield from self.put_labels_back()

    def would_restore(self, backup: Any) -> bool:
        """Whether `backup` differs from the one that was last restored to the volume."""
        if backup in (None, "", restored := self.recall("restored")):
            return False
        with contextlib.suppress(NotFound):
            if restored and is_known(backup):
                return find_id(self, Backups, restored) != find_id(self, Backups, backup)
        return True

    def handle_adopt(self) -> Task:
        yield from settled(self.cloud, self.physical_id)
        # Count `backup_id` as restored, so that the volume keeps the data that it has now.
        self.remember("restored", self.props.backup_id)

    def handle_restore(self, snapshot_id: str) -> Task:
        """Overwrite the volume with its backup from a stack snapshot."""
        return self.reattaching(self.overwrite(snapshot_id))

    def handle_undo_restore(self) -> Task:
        """Put back the volume's name, metadata and attachments.

        The restored data cannot be undone.
        """
        volume = yield from self.objects.until(self.physical_id, self.objects.is_at_rest)
        if volume is None or volume["status"] == "deleting":
            return
        if volume["status"] in Volumes.status.ready or self.recall("detached"):
            yield from self.reattaching(self.put_labels_back())

    def handle_backup(self) -> Task:
        """Make the backup that the deletion policy Snapshot leaves in the cloud."""
        volume = self.objects.get(self.physical_id)
        if volume and volume["status"] != "deleting":
            self.cloud.storage.backups.unmark((yield from back_up(self, self.physical_id, _BACKUP)))

    def handle_delete(self) -> Task:
        if self.physical_id is None:
            # With no volume, any backup here is a duplicate that a lost request made.
            for duplicate in self.made().values():
                yield from delete_backup(self, duplicate)
            return
        volumes = self.objects
        volume = yield from volumes.look(self.physical_id)
        if not volumes.is_at_rest(volume):
            volume = yield from volumes.until(self.physical_id, volumes.is_at_rest)
        if volume is not None and volume["status"] != "deleting":
            self._request_delete(volume)
        yield from volumes.until_gone(self.physical_id, failed=("error_deleting",))

    def find_marked(self, marker: Marker, key: str) -> str | None:
        return (self.cloud.storage.backups if key == _BACKUP else self.objects).marked(marker)

    def is_healthy(self) -> bool:
        """Whether the volume may still hold data, which a replacement would erase."""
        # A new volume that failed to take its backup, or to be cleaned up, never held any.
        empty = () if self.host.created else ("error_restoring", "error_deleting")
        return super().is_healthy() and self.record()["status"] not in empty

    def quota_use(self) -> dict[str, int]:
        with contextlib.suppress(NotFound, NotKnownYet):
            return {"volumes": 1, "gigabytes": self._size()}
        return {"volumes": 1}

    def _size(self) -> int:
        props, storage = self.props, self.cloud.storage
        if props.size:
            return props.size
        if props.backup_id:
            return storage.backups.find(props.backup_id)["size"]
        if props.snapshot_id:
            return storage.snapshots.find(props.snapshot_id)["size"]
        if not is_known(props.source_volid):
            raise NotKnownYet
        return storage.volumes.find(props.source_volid)["size"]

    def _request_delete(self, volume: dict[str, Any]) -> None:
        cannot = f"cannot delete volume {self.physical_id}"
        try:
            if volume["status"] == "error_deleting":
                raise self.objects.bad_state(volume)
            if servers := holders(volume):
                raise CloudError(f"{cannot}: it is in use by server {', '.join(map(str, servers))}")
            self.objects.delete(self.physical_id)
        except CloudError as error:
            if not error.transient:
                # The volume lives on, so its backup will be out of date by the next attempt.
                self.forget(_BACKUP)
            if error.status == 400 and (found := self.cloud.storage.snapshots.of(self.physical_id)):
                cause = f"it has snapshots ({', '.join(sorted(one['id'] for one in found))})"
                raise CloudError(f"{cannot}: {cause}", 400, error.request_id) from None
            raise
