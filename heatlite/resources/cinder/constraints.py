"""Custom constraints: the value names something that Cinder has."""

from heatlite.plugin import Constraint

_SERVICE = "block-storage"

BACKUP = Constraint(lambda value, cloud: cloud.storage.backups.find(value), _SERVICE)
SNAPSHOT = Constraint(lambda value, cloud: cloud.storage.snapshots.find(value), _SERVICE)
VOLUME = Constraint(lambda value, cloud: cloud.storage.volumes.find(value), _SERVICE)
VOLUME_TYPE = Constraint(lambda value, cloud: cloud.storage.types.find(value), _SERVICE)
