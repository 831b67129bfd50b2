"""The custom constraint `cinder.volume`. Unlike other constraints, it takes only an id, not a name."""

from heatlite.plugin import Cloud, Constraint


def _check_volume_id(value: str, cloud: Cloud) -> None:
    # Only with ids can resources tell that they want the same volume without asking the cloud.
    volume_id = cloud.storage.volumes.find(value)["id"]
    if volume_id != value:
        raise ValueError(f"{value!r} is the name of a volume: give its id, {volume_id}")


VOLUME = Constraint(_check_volume_id, "block-storage")
