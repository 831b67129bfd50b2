"""The tasks that attach a volume to a server and detach it, for every type that does either.

Each task reads the present state before it acts, so it may be run again after a crash or a lost
reply. Nova lists an attachment from before Cinder reserves the volume until after Cinder has
released it.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from heatlite.plugin import Cloud, CloudError, NotFound, patiently
from heatlite.scheduler import Task, sleep

Reading = dict[str, Any]
#: Nova attaches and detaches nothing in these (`attach_volume` and `detach_volume` in
#: nova/compute/api.py), and a server does not leave them by itself.
_STUCK_SERVER_REMEDIES = {"ERROR": "repair or delete", "SUSPENDED": "resume", "RESCUE": "unrescue"}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0
_MOST_REFUSALS, _MOST_DISAGREEMENTS = 3, 30


class BrokenServer(CloudError):
    """Nova refuses to attach or detach, because the server is in status ERROR."""


def holders(volume: Reading) -> dict[str, str | None]:
    """Return the device of the volume on each server that it is attached to."""
    return {one["server_id"]: one.get("device") for one in volume.get("attachments") or ()}


def listed_by(server: Reading | None, volume_id: str) -> Reading:
    """The volume's entry among those that Nova has attached to the server. Empty if there is none."""
    attached = (server or {}).get("os-extended-volumes:volumes_attached") or ()
    return next((one for one in attached if one["id"] == volume_id), {})


def settled(cloud: Cloud, volume_id: str) -> Task:
    """Wait until Cinder has finished with the volume, and return it. Fails if it is unusable."""
    volumes = cloud.storage.volumes
    volume = yield from volumes.look(volume_id)
    if volume["status"] in volumes.status.ready:
        return volume
    return (yield from volumes.until_ready(volume_id))


@dataclass(eq=False)
class _AttachmentTask:
    """The base of the attach and detach tasks, which repeats a request while Nova is busy."""

    cloud: Cloud
    server_id: str
    volume_id: str

    def __post_init__(self) -> None:
        self._volumes, self._servers = self.cloud.storage.volumes, self.cloud.compute.servers
        self._pause, self._refusals, self._is_server_busy = _FIRST_PAUSE, 0, False

    def _nova_lists_it(self) -> bool:
        """Whether Nova shows the volume among the server's attachments."""
        # The first read may come from a shared list. Later ones must be fresh.
        look = self._servers.show if self._pause == _FIRST_PAUSE else self._servers.get
        with contextlib.suppress(NotFound):
            return bool(listed_by(look(self.server_id), self.volume_id))
        return False

    def _ask(self, request: Callable[[], None]) -> Task:
        """Repeat the request until Nova takes it. A busy or locked server is waited for, however
        long that takes."""

        def wait() -> Task:
            was_busy, self._is_server_busy = self._is_server_busy, False
            yield from self._back_off()
            yield from self._volumes.until(self.volume_id, self._volumes.is_at_rest)
            return was_busy

        return patiently(request, looks_first=True, passing=self._may_pass, wait=wait)

    def _may_pass(self, refusal: CloudError) -> bool:
        """Whether Nova's refusal is worth retrying. Raises if the server's status rules that out."""
        if refusal.status == 409 and (server := self._servers.get(self.server_id)):
            status, has_task = server["status"], server.get("OS-EXT-STS:task_state")
            if status in _STUCK_SERVER_REMEDIES and not has_task:
                raise (BrokenServer if status == "ERROR" else CloudError)(
                    f"Nova cannot attach or detach volume {self.volume_id} while server "
                    f"{self.server_id} is in status {status}: {_STUCK_SERVER_REMEDIES[status]} "
                    "that server, and try again",
                    refusal.status,
                    refusal.request_id,
                ) from refusal
            self._is_server_busy = bool(has_task or server.get("locked") or status == "BUILD")
        # Nova also answers 400 if an earlier run's request is still in progress.
        self._refusals += not self._is_server_busy
        return refusal.status in (400, 409) and self._refusals < _MOST_REFUSALS

    def _back_off(self) -> Task:
        yield from sleep(self._pause)
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)


@dataclass(eq=False)
class VolumeAttachTask(_AttachmentTask):
    """Attaches a volume and returns it. The hypervisor may choose another device than `device`."""

    device: str | None = None
    goes_with_server: bool = False

    def __call__(self, just_settled: Reading | None = None) -> Task:
        volume = just_settled or (yield from settled(self.cloud, self.volume_id))
        if self.server_id in (servers := holders(volume)):
            return volume
        if servers and not volume.get("multiattach"):
            others = ", ".join(map(str, servers))
            raise CloudError(f"volume {self.volume_id} is attached to server {others}")
        yield from self._ask(self._attach)
        while True:
            volume = yield from self._volumes.until_ready(self.volume_id)
            if self.server_id in holders(volume):
                return volume
            if not self._nova_lists_it():
                raise CloudError(
                    f"Nova gave up attaching volume {self.volume_id} to server {self.server_id}"
                )
            yield from self._back_off()

    def _attach(self) -> None:
        is_first_try = self._pause == _FIRST_PAUSE
        if is_first_try or not self._nova_lists_it():
            storage = self.cloud.storage
            storage.attach(self.server_id, self.volume_id, self.device, self.goes_with_server)


class VolumeDetachTask(_AttachmentTask):
    """Detaches a volume, and waits until Nova and Cinder agree on that or the volume is gone."""

    #: Whether the server was seen to hold the volume.
    was_held = False

    def __call__(self) -> Task:
        try:
            volume = self._volumes.show(self.volume_id)
        except NotFound:
            return
        accepted, disagreements = False, 0
        while volume is not None and volume["status"] != "deleting":
            held = self.server_id in holders(volume)
            self.was_held |= held
            if not held and not self._nova_lists_it():
                return
            if not self._volumes.is_at_rest(volume):
                pass
            elif not held or (accepted and self._may_be_under_way(volume)):
                disagreements += 1
                if disagreements > _MOST_DISAGREEMENTS:
                    raise self._failure("Nova and Cinder disagree on whether it is attached")
                yield from self._back_off()
            elif accepted:
                raise self._failure(f"Nova gave up, and left it {volume['status']}")
            else:
                accepted = True
                yield from self._ask(self._detach)
            volume = yield from self._volumes.until(self.volume_id, self._volumes.is_at_rest)

    def _detach(self) -> None:
        # The server or the attachment may have gone, and Cinder is then about to hear of it.
        with contextlib.suppress(NotFound):
            self.cloud.storage.detach(self.server_id, self.volume_id)

    def _may_be_under_way(self, volume: Reading) -> bool:
        """Whether a detach that Nova accepted may still be running, though Cinder shows no change."""
        # The status of a shared volume follows whichever of its attachments changed last.
        return bool(volume.get("multiattach")) or not self._nova_lists_it()

    def _failure(self, cause: str) -> CloudError:
        return CloudError(
            f"cannot detach volume {self.volume_id} from server {self.server_id}: {cause}"
        )
