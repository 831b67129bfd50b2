"""Tells a plan whether a volume is multiattach, so that several servers may attach it.

A plan refuses two attachments of a volume that is not. The volume, or its type, may be one that the
same plan has yet to create.
"""

from typing import Any

from heatlite.plugin import CloudError, NotKnownYet, Resource, is_known
from heatlite.resources.cinder.base import BaseVolume
from heatlite.resources.cinder.volume_type import VolumeType


def may_be_multiattach(resource: Resource, volume: Any) -> bool:
    """Whether several servers may attach the volume.

    True if that cannot be known yet. `volume` is a name, an id, or a reference to a volume that is
    yet to be made.
    """
    try:
        if not is_known(volume):
            planned = resource.host.find(volume)
            return not isinstance(planned, BaseVolume) or _will_be_multiattach(planned)
        if resource.cloud.storage.volumes.find(volume).get("multiattach"):
            return True
        # The same update may give it another type.
        owner = resource.host.sibling(volume)
        volume_type = (
            owner.props.given().get("volume_type") if isinstance(owner, BaseVolume) else None
        )
        return volume_type not in (None, "") and _allows_multiattach(resource, volume_type)
    except (CloudError, NotKnownYet):
        return True


def _will_be_multiattach(volume: BaseVolume) -> bool:
    given = volume.props.given()
    if given.get("multiattach"):
        return True
    if given.get("volume_type") not in (None, ""):
        return _allows_multiattach(volume, given["volume_type"])
    # Without a type of its own, it may get that of its source.
    if any(map(given.get, ("snapshot_id", "source_volid", "image", "imageRef"))):
        return True
    return _says_multiattach(volume.cloud.storage.types.default().get("extra_specs"))


def _allows_multiattach(resource: Resource, volume_type: Any) -> bool:
    owner = resource.host.find(volume_type)
    if isinstance(owner, VolumeType) and _says_multiattach(owner.props.metadata or {}):
        return True
    if not is_known(volume_type):
        return not isinstance(owner, VolumeType)
    return _says_multiattach(resource.cloud.storage.types.find(volume_type).get("extra_specs"))


def _says_multiattach(extra_specs: dict[str, Any] | None) -> bool:
    # An older Cinder shows the extra specs only to administrators.
    return extra_specs is None or extra_specs.get("multiattach", "") not in ("", "<is> False")
