"""Custom constraints: the value names something that Cinder has."""

from heatlite.plugin import Cloud, Constraint

_SERVICE = "block-storage"


def _check_volume_id(value: str, cloud: Cloud) -> None:
    # Resources tell by its id whether they want the same volume, without asking the cloud.
    volume_id = cloud.storage.volumes.find(value)["id"]
    if volume_id != value:
        raise ValueError(f"{value!r} is the name of a volume: give its id, {volume_id}")


BACKUP = Constraint(lambda value, cloud: cloud.storage.backups.find(value), _SERVICE)
SNAPSHOT = Constraint(lambda value, cloud: cloud.storage.snapshots.find(value), _SERVICE)
VOLUME = Constraint(_check_volume_id, _SERVICE)
VOLUME_TYPE = Constraint(lambda value, cloud: cloud.storage.types.find(value), _SERVICE)
