"""Attaches and detaches a server's volumes, and makes sure that those with `delete_on_termination`
are deleted with it.
"""

import contextlib
import functools
from collections.abc import Container, Iterable, Iterator, Mapping

from heatlite.plugin import CloudError, Difference, NotFound, Resource, find_id, known_ids
from heatlite.resources.cinder.tasks import VolumeAttachTask, VolumeDetachTask
from heatlite.resources.nova.block_devices import existing_volumes
from heatlite.resources.nova.machine import Reading
from heatlite.scheduler import PollingTaskGroup, Task

_ATTACHED = "os-extended-volumes:volumes_attached"
#: In other states Nova refuses, and only deleting the server frees its volumes.
_CAN_DETACH = ("ACTIVE", "PAUSED", "SHUTOFF")


class ServerVolumes:
    """The volumes of one server.

    It stores "volumes", the device of each that it may have attached, and "given_volumes", the
    existing ones that it booted with. "doomed_volumes" are deleted with the server.
    """

    def __init__(self, server: Resource) -> None:
        self._server = server
        self._cloud = server.cloud
        self._volumes = server.cloud.storage.volumes

    def converge(self) -> Task:
        """Detach, all at once, what the properties no longer list; then attach what they do."""
        wanted = self._by_id(self._server.props.later_volumes())
        held = self._server.recall("volumes", {})
        yield from self._detach(volume for volume, _ in held.items() - wanted.items())
        if held != wanted:
            self._server.remember("volumes", wanted)
        yield from self._attach(wanted)

    def note_attached(self) -> None:
        self._server.remember("volumes", self._by_id(self._server.props.later_volumes()))

    def drift(self, server: Reading) -> Difference | None:
        """Return a difference if one of the `Volumes` is not attached.

        Further volumes are no drift.
        """
        attached = {volume["id"] for volume in server[_ATTACHED]}

        def is_attached(name: str) -> bool:
            with contextlib.suppress(NotFound):
                is_noted = not attached.isdisjoint(known_ids(self._server, name))
                return is_noted or self._volumes.find(name)["id"] in attached
            return False

        wanted = self._server.props.later_volumes()
        actual = [{"VolumeId": x, "Device": path} for x, path in wanted.items() if is_attached(x)]
        return Difference(actual) if len(actual) < len(wanted) else None

    def release(self, names: Iterable[str]) -> Task:
        """Detach those volumes, so that another server can have them."""
        released = set(self._by_id(dict.fromkeys(names)))
        yield from self._detach(released)
        held = self._server.recall("volumes", {})
        self._server.remember("volumes", {v: held[v] for v in held.keys() - released})

    def reclaim(self) -> Task:
        """Attach the released volumes again, as in a rollback."""
        at_boot = existing_volumes(self._server.props.block_devices())
        devices = {n: d.get("device_name") for n, d in at_boot.items() if d["boot_index"] != 0}
        # A boot request may say "vdb", but an attachment needs the whole path.
        paths = {n: f"/dev/{d.removeprefix('/dev/')}" if d else None for n, d in devices.items()}
        deleted_with_server = {
            name: None for name in paths if at_boot[name]["delete_on_termination"]
        }
        yield from self._attach(
            self._by_id(paths), deleted_with_server=self._by_id(deleted_with_server)
        )
        yield from self.converge()

    def before_delete(self) -> Task:
        """Store which volumes must go with the server, and detach those that were attached after boot."""
        held, deleted_with_server = (
            self._server.recall("volumes"),
            self._server.recall("doomed_volumes"),
        )
        if not held and deleted_with_server is None:
            return
        server = self._cloud.compute.servers.get(self._server.physical_id) or {}
        if deleted_with_server is not None:
            self._server.remember(
                "doomed_volumes", sorted({*deleted_with_server, *self._to_delete(server)})
            )
        if held and server.get("status") in _CAN_DETACH:
            yield from self._detach(held)
            self._server.remember("volumes", {})

    def after_delete(self, is_soft_deleted: bool) -> Task:
        """Wait until the server's volumes are detached, and the "doomed_volumes" are deleted."""
        yield from self._detach(self._server.recall("volumes", {}))
        if is_soft_deleted:
            # Nova deletes the rest when it reclaims the server, which may be days away.
            return
        deleted_with_server = self._server.recall("doomed_volumes", ())
        yield from PollingTaskGroup(
            functools.partial(self._ensure_deleted, one) for one in deleted_with_server
        )()

    def _to_delete(self, server: Reading) -> Iterator[str]:
        """Yield the volumes to delete with the server.

        As under Heat, one that Nova made stays unless the template says otherwise. If the server
        never came up, there is nothing on it to keep.
        """
        given = self._server.recall("given_volumes")
        others = {*(given or ()), *self._server.recall("volumes", {})}
        for volume in server.get(_ATTACHED, ()):
            made_by_nova = given is not None and volume["id"] not in others
            if volume.get("delete_on_termination") or (
                made_by_nova and not self._server.host.created
            ):
                yield volume["id"]
            elif made_by_nova:
                self._server.host.leaves(volume["id"])

    def _ensure_deleted(self, volume_id: str) -> Task:
        """Make sure that the volume is deleted: Nova only asks Cinder, and ignores a refusal."""
        at_rest = ("available", "error", "error_deleting")
        volume = yield from self._volumes.until(
            volume_id, lambda v: v is None or v["status"] in at_rest or self._is_elsewhere(v)
        )
        if volume is not None:
            try:
                self._volumes.delete(volume_id)
            except CloudError as error:
                if error.transient:
                    raise
                raise CloudError(f"its volume {volume_id} was not deleted: {error}") from None
            yield from self._volumes.until_gone(volume_id, failed={"error_deleting"})

    def _is_elsewhere(self, volume: Reading) -> bool:
        return any(one["server_id"] != self._server.physical_id for one in volume["attachments"])

    def _by_id(self, devices: Mapping[str, str | None]) -> dict[str, str | None]:
        return {find_id(self._server, self._volumes, n): device for n, device in devices.items()}

    def _attach(
        self, devices: Mapping[str, str | None], deleted_with_server: Container[str] = ()
    ) -> Task:
        cloud, server_id = self._cloud, self._server.physical_id
        return PollingTaskGroup(
            VolumeAttachTask(cloud, server_id, one, device, one in deleted_with_server)
            for one, device in devices.items()
        )()

    def _detach(self, volume_ids: Iterable[str]) -> Task:
        cloud, server_id = self._cloud, self._server.physical_id
        return PollingTaskGroup(VolumeDetachTask(cloud, server_id, one) for one in volume_ids)()
