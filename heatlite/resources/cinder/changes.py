"""The tasks that change a Cinder volume in place: extend, retype, set read-only, and restore.

Each task first compares the volume with its goal, so it can be run again after a crash, or to undo
a change that stopped halfway.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from heatlite.plugin import CloudError, NotFound, RestResource, patiently
from heatlite.plugin.collections import Volumes
from heatlite.resources.cinder.tasks import (
    Reading,
    VolumeAttachTask,
    VolumeDetachTask,
    holders,
    listed_by,
    settled,
)
from heatlite.scheduler import Task

#: In `host.signal_data`, because metadata may hold secrets: what a restore is about to overwrite.
_LABELS = "labels"


def is_read_only(volume: Reading) -> bool:
    return str(volume["metadata"].get("readonly")).lower() == "true"


class ChangingVolume(RestResource):
    """A volume resource's tasks for changes in place.

    Some of them detach the volume, so run them inside `reattaching`.
    """

    collection = Volumes

    def extend(self, size: int) -> Task:
        return self._run_action(
            f"extend it to {size} GiB",
            lambda volume: volume["size"] >= size,
            {"os-extend": {"new_size": size}},
            detached=not self.cloud.storage.extends_online,
        )

    def retype(self, volume_type: Reading) -> Task:
        return self._run_action(
            f"change its type to {volume_type['name']}",
            lambda volume: volume["volume_type"] in (volume_type["name"], volume_type["id"]),
            {"os-retype": {"new_type": volume_type["id"], "migration_policy": "never"}},
        )

    def set_read_only(self, read_only: bool) -> Task:
        return self._run_action(
            f"make it {'read-only' if read_only else 'writable'}",
            lambda volume: is_read_only(volume) == read_only,
            {"os-update_readonly_flag": {"readonly": read_only}},
            detached=True,
        )

    def overwrite(self, backup_id: str, begun: Callable[[], None] = lambda: None) -> Task:
        """Restore a backup over the volume's data.

        Nothing shows whether a restore has happened, so after a lost reply it is repeated.
        """
        backups = self.cloud.storage.backups
        volume = yield from settled(self.cloud, self.physical_id)
        # Check the backup first, so that the volume is not detached for one that is gone or broken.
        yield from backups.until_status(backup_id, "available", "restoring", via=("creating",))
        labels = {key: volume[key] for key in ("name", "description", "metadata")}
        self.host.signal_data.setdefault(_LABELS, labels)
        self.host.save()
        yield from self._detach(volume)

        def is_in_use(error: CloudError) -> bool:
            # A backup serves one restore at a time.
            return error.status == 400 and not backups.is_at_rest(backups.get(backup_id))

        def wait() -> Task:
            was_in_use = not backups.is_at_rest(backups.get(backup_id))
            yield from backups.until_ready(backup_id)
            yield from self.objects.until_ready(self.physical_id)
            return was_in_use

        body = {"restore": {"volume_id": self.physical_id}}
        request = functools.partial(backups.request, "POST", backup_id, "restore", body=body)
        yield from patiently(request, looks_first=True, passing=is_in_use, wait=wait)
        begun()
        yield from self.put_labels_back()

    def put_labels_back(self) -> Task:
        """Put back the name, metadata and marker that a restore overwrote with another volume's."""
        if labels := self.host.signal_data.get(_LABELS):
            yield from self.objects.until_ready(self.physical_id)
            self.objects.update(self.physical_id, labels)
            # The resource may have moved since a crash.
            yield from self.handle_mark()
            del self.host.signal_data[_LABELS]
            self.host.save()

    def reattaching(self, work: Task) -> Task:
        """Run `work`, and then reattach the volume, even if that failed.

        This includes the servers that an earlier, interrupted run detached it from.
        """
        try:
            yield from work
        except CloudError as error:
            servers = ", ".join(self.recall("detached", {}))
            try:
                yield from self._reattach()
            except CloudError as second:
                if not error.transient:
                    message = f"{error}; it is still detached from server {servers}: {second}"
                    raise CloudError(message, error.status, error.request_id) from error
            raise
        yield from self._reattach()

    def stay_detached(self, server_id: str) -> None:
        """Do not reattach the volume to that server, from which an unfinished change detached it."""
        if server_id in (detached := self.recall("detached", {})):
            self.remember("detached", {s: d for s, d in detached.items() if s != server_id})

    def _reattach(self) -> Task:
        if not (detached := self.recall("detached")):
            return
        volume = yield from self.objects.until(self.physical_id, self.objects.is_at_rest)
        if volume and volume["status"] not in self.objects.status.ready:
            raise CloudError(
                f"Cinder attaches no volume in status {volume['status']}: have an "
                f"administrator run `openstack volume set --state available {self.physical_id}`"
            )
        for server_id, device in detached.items():
            task = VolumeAttachTask(self.cloud, server_id, self.physical_id, device)
            task.goes_with_server = server_id in self.recall("goes_with", ())
            with contextlib.suppress(NotFound):
                yield from task()
        self.host.data.pop("goes_with", None)
        self.remember("detached", {})

    def _detach(self, volume: Reading) -> Task:
        """Detach the volume from all servers, and store them as "detached" for `_reattach`."""
        for server_id, device in holders(volume).items():
            # A detach makes Nova forget that it is to delete the volume with the server.
            server = self.cloud.compute.servers.get(server_id) if server_id else None
            if listed_by(server, self.physical_id).get("delete_on_termination"):
                self.host.data.setdefault("goes_with", []).append(server_id)
            self.remember("detached", {**self.recall("detached", {}), server_id: device})
        for server_id in self.recall("detached", {}):
            yield from VolumeDetachTask(self.cloud, server_id, self.physical_id)()

    def _run_action(
        self, goal: str, is_reached: Callable[[Reading], bool], action: Any, detached: bool = False
    ) -> Task:
        """Send a volume `action` unless `is_reached` already, and wait until it has taken effect.

        `goal` words the action for an error. With `detached`, the volume is detached first.
        """
        volumes = self.objects
        if is_reached(volume := (yield from settled(self.cloud, self.physical_id))):
            return
        if detached:
            yield from self._detach(volume)

        def request() -> None:
            if not is_reached(volumes.show(self.physical_id)):
                volumes.request("POST", self.physical_id, "action", body=action)

        def is_conflict_with_other_request(error: CloudError) -> bool:
            """Whether Cinder refused because of another request, such as an earlier run's."""
            found = error.status == 400 and volumes.fetch(self.physical_id)
            return bool(found and (is_reached(found) or not volumes.is_at_rest(found)))

        def wait() -> Task:
            yield from volumes.until_ready(self.physical_id)

        yield from patiently(
            request, looks_first=True, passing=is_conflict_with_other_request, wait=wait
        )
        if not is_reached(volume := (yield from volumes.until_ready(self.physical_id))):
            raise volumes.explained(volume, f"stayed as it was: cannot {goal}")
