"""The resource type OS::Cinder::EncryptedVolumeType. As in Heat, its id is that of the volume type."""

from typing import Any

from heatlite.plugin import NotFound, Resource, RestResource, Schema, find_id, known_ids, prop
from heatlite.plugin.collections import Encryptions, VolumeTypes
from heatlite.resources.claims import KeepsClaims
from heatlite.scheduler import Task


class EncryptedVolumeType(RestResource, KeepsClaims):
    """Makes a volume type encrypt its volumes. It needs an administrator.

    Its reference is the id of the type. Give that as a volume's `volume_type`, and the volume waits
    for the encryption too. Cinder does not change the encryption while a volume has the type. A
    type that is encrypted already fails the create, so use `--moves` when you rename the resource.
    """

    collection = Encryptions
    #: Its id is that of the volume type, whose marker is not this resource's.
    marked_objects = Resource.marked_objects

    class Properties(Schema):
        volume_type: str = prop("The name or id of an unused type.", field=None, refers=VolumeTypes)
        provider: str = prop("The format of encryption, such as luks.", update=True)
        control_location: str = prop(
            "Whether Nova (front-end) or Cinder encrypts.",
            default="front-end",
            choices=("front-end", "back-end"),
            update=True,
        )
        cipher: str | None = prop(
            "The algorithm and mode.",
            default=None,
            choices=("aes-xts-plain64", "aes-cbc-essiv"),
            update=True,
            blank=None,
        )
        key_size: int | None = prop("Bits in a key.", default=None, update=True, blank=None)

    @property
    def objects(self) -> Any:
        return self.cloud.collection(Encryptions, self.physical_id or self.recall("type_id"))

    def record(self) -> dict[str, Any]:
        """Return the encryption. Raises `NotFound` also if the type has another one by now."""
        found = super().record()
        if self.recall("encryption_id") not in (None, found["encryption_id"]):
            raise NotFound(f"the encryption of volume type {self.physical_id} is gone")
        return found

    def handle_create(self) -> Task:
        self.host.data.setdefault("type_id", find_id(self, VolumeTypes, self.props.volume_type))
        yield from super().handle_create()
        self.handle_adopt()

    def handle_adopt(self) -> None:
        self.remember("encryption_id", self.record()["encryption_id"])

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        # While the type is in use, Cinder refuses even an update that changes nothing.
        return super().handle_update(before, changed & self.drift().keys())

    def handle_delete(self) -> Task:
        if self.physical_id and self.record():
            yield from super().handle_delete()

    def claims(self) -> list[str]:
        """Tell the plan that a volume type can have only one encryption."""
        return [f"the encryption of volume type {self.props.volume_type}"]

    def lifetime_dependencies(self) -> list[str]:
        """Return the volume type, which a retained encryption keeps in the cloud."""
        return known_ids(self, self.physical_id or self.props.volume_type)

    def is_healthy(self) -> bool:
        found = self.physical_id and self.objects.get(self.physical_id)
        return bool(found) and found["encryption_id"] == self.recall("encryption_id")
