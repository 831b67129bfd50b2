"""The resource types OS::Cinder::VolumeAttachment and AWS::EC2::VolumeAttachment.

A resource records an attachment before it asks for it, and drops the record once it has detached. It detaches
only what it has recorded, so it cannot undo the attachment of its replacement.

It also claims the volume and the device, which tells the engine that only one resource can have each. When a
replacement needs either, the old resource releases it by detaching.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from heatlite.plugin import (
    CloudError,
    Found,
    Impact,
    Inventory,
    NotFound,
    Ref,
    Resource,
    Schema,
    find_id,
    is_known,
    known_ids,
    prop,
)
from heatlite.plugin.collections import Servers, Volumes
from heatlite.resources.cinder.base import BaseVolume
from heatlite.resources.cinder.discovery import boot_devices
from heatlite.resources.cinder.sharing import may_be_multiattach
from heatlite.resources.cinder.tasks import (
    BrokenServer,
    VolumeAttachTask,
    VolumeDetachTask,
    holders,
    settled,
)
from heatlite.scheduler import Task


class _Link(NamedTuple):
    """One attachment: the ids of a volume and a server, and the device that was asked for."""

    volume: str
    server: str
    device: str | None

    @property
    def claims(self) -> list[str]:
        """Return the claims on the volume, the attachment and the device, in that order."""
        keys = [f"volume:{self.volume}", f"attachment:{self.volume}:{self.server}"]
        has_device = is_known(self.device) and self.device
        return [*keys, f"device:{self.server}:{self.device}"] if has_device else keys


class _BaseAttachment(Resource):
    """The base of both attachment types. It stores the attachment that it has made as "held"."""

    service = "block-storage"
    resumable = True
    loss = Impact.INTERRUPTS

    def handle_create(self) -> Task:
        wanted = self._look_up()
        yield from self._detach_links(lambda link: not self._serves(link, wanted))
        volume = None
        if not self._held():
            volume = yield from settled(self.cloud, wanted.volume)
            if wanted.server in holders(volume):
                # Deleting this resource would otherwise undo what another made.
                raise CloudError(
                    f"volume {wanted.volume} is attached to server {wanted.server} already"
                )
        self._hold(wanted)
        yield from VolumeAttachTask(self.cloud, wanted.server, wanted.volume, wanted.device)(volume)

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        return self.handle_create()

    def handle_reclaim(self) -> Task:
        """Attach the volume again after a release, as in a rollback."""
        return self.handle_create()

    def handle_adopt(self) -> None:
        wanted = self._look_up()
        if self.physical_id != wanted.volume:
            raise CloudError(
                f"an attachment's id is its volume's, {wanted.volume}, not {self.physical_id}"
            )
        self.handle_check()
        self._hold(wanted)

    def find_unmarked(self) -> str | None:
        """Return the volume's id if it is attached to the server already."""
        volume, server, _ = self._look_up()
        return volume if server in holders(self.cloud.storage.volumes.show(volume)) else None

    def handle_check(self) -> None:
        volume_id, server_id, _ = self._wanted()
        if server_id not in holders(self.cloud.storage.volumes.show(volume_id)):
            raise NotFound(f"volume {volume_id} is not attached to server {server_id}")

    def handle_release(self, contested: set[str]) -> Task:
        """Detach if another resource wants what is `contested`, unless both can attach the volume."""

        def is_contested(link: _Link) -> bool:
            keys = contested.intersection(link.claims)
            if keys != {link.claims[0]}:
                return bool(keys)
            return not (self.cloud.storage.volumes.get(link.volume) or {}).get("multiattach")

        # Detach even if the replacement wants the same attachment, since that may never be created.
        return self._detach_links(is_contested)

    def handle_delete(self) -> Task:
        deleted = self.cloud.compute.servers.deleted
        return self._detach_links(lambda link: link.server not in deleted)

    def joins(self) -> tuple[str, str]:
        """Return the server and the volume, so that a stack's delete can skip the detach."""
        return self._wanted().server, self._wanted().volume

    def reference(self) -> Any:
        """Return the volume's id from the property, so that a plan knows it before an update."""
        volume = self._wanted().volume
        return super().reference() if volume is None else volume

    def claims(self) -> Iterable[str]:
        return self._wanted().claims

    def shares_claim(self, claim: str) -> bool:
        """Allow several resources to ask for one device, or for a multiattach volume."""
        if claim.startswith("volume:"):
            return may_be_multiattach(self, self.props.volume)
        # Nova's libvirt driver ignores the device that is asked for, and picks a free one.
        return claim.startswith("device:")

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        keeps_device = changed == {"mountpoint"} and after.device in (None, "")
        return Impact.NONE if keeps_device else Impact.INTERRUPTS

    def is_healthy(self) -> bool:
        # An attachment holds no data, so running the handler again repairs it.
        return self.host.created

    def drift(self) -> dict[str, Any]:
        # The device is left out, because the hypervisor is free to choose another.
        self.handle_check()
        return {}

    def _wanted(self) -> _Link:
        """Return the attachment that the properties ask for, with stored ids.

        Makes no cloud call.
        """
        props = self.props
        volume, server = (
            (known_ids(self, one) or [one])[0] for one in (props.volume, props.server)
        )
        return _Link(volume, server, None if props.device == "" else props.device)

    def _look_up(self) -> _Link:
        """Return the wanted attachment, after asking the cloud for the ids of names."""
        for kind, name in ((Volumes, self.props.volume), (Servers, self.props.server)):
            if not self.host.find(name):
                find_id(self, kind, name)
        return self._wanted()

    def _held(self) -> list[_Link]:
        return [_Link(*link) for link in self.recall("held", ())]

    def _hold(self, link: _Link) -> None:
        self.host.physical_id = link.volume
        self.remember("held", [list(link)])

    def _serves(self, link: _Link, wanted: _Link) -> bool:
        """Whether the existing `link` can stay as the `wanted` attachment."""
        if (link.volume, link.server) != (wanted.volume, wanted.server):
            return False
        if wanted.device in (None, link.device):
            return True
        volume = self.cloud.storage.volumes.show(link.volume)
        return holders(volume).get(link.server) == wanted.device

    def _detach_links(self, is_unwanted: Callable[[_Link], bool]) -> Task:
        for link in filter(is_unwanted, self._held()):
            try:
                yield from (task := VolumeDetachTask(self.cloud, link.server, link.volume))()
            except BrokenServer:
                # Delete the server now, if it is due to go: nothing else frees the volume.
                if not (yield from self.host.delete_early(link.server)):
                    raise
                yield from task()
            for volume in () if task.was_held else self.peers(BaseVolume):
                if volume.physical_id == link.volume:
                    volume.stay_detached(link.server)
            self.remember("held", [])


class CinderVolumeAttachment(_BaseAttachment):
    """Attaches a volume to a server. Its reference is the volume's id.

    The create fails if the volume is attached to that server already, so that a delete never undoes
    someone else's attachment. Renaming the resource detaches and attaches the volume again, unless
    you give `--moves`.

    When a stack is deleted with both the server and the volume, the server goes first and nothing
    is detached. The volume is detached first if it or the server is retained, backed up or has a
    hook, if the volume depends on anything, or if anything depends on the attachment.

    Nova attaches and detaches nothing while a server is in `ERROR`, `SUSPENDED` or `RESCUE`, so the
    action fails at once and says what to do. A server in `ERROR` that is being replaced or deleted
    anyway is deleted early to free the volume.
    """

    class Properties(Schema):
        server: str = prop("Id of the server.", name="instance_uuid", refers=Servers, update=True)
        volume: str = prop("Id of the volume.", name="volume_id", refers=Volumes, update=True)
        device: str | None = prop(
            "The device to ask for, such as /dev/vdb. The hypervisor may choose another.",
            name="mountpoint",
            default=None,
            update=True,
        )

    discoverable = True

    @classmethod
    def discover(cls, inventory: Inventory) -> Iterable[Found]:
        servers = inventory.own(Servers)
        for volume_id, volume in inventory.own(Volumes).items():
            for server_id, device in holders(volume).items():
                if server_id not in servers or any(
                    one["volume_id"] == volume_id
                    for one in boot_devices(servers[server_id], inventory)
                ):
                    continue
                values = {"instance_uuid": server_id, "volume_id": volume_id}
                yield Found(
                    Ref(None, volume_id),
                    properties=values | {"mountpoint": device} if device else values,
                    goes_with=[Ref(Servers, server_id), Ref(Volumes, volume_id)],
                    noun="attachment",
                )


class VolumeAttachment(_BaseAttachment):
    """Attaches a volume to a server, described as in CloudFormation.

    It behaves like an `OS::Cinder::VolumeAttachment`, but none of its properties can be changed.
    """

    class Properties(Schema):
        server: str = prop("Id of the server.", name="InstanceId", refers=Servers, immutable=True)
        volume: str = prop("Id of the volume.", name="VolumeId", refers=Volumes, immutable=True)
        device: str = prop(
            "The device to ask for. The hypervisor may choose another.",
            name="Device",
            pattern="/dev/vd[b-z]",
            immutable=True,
        )
