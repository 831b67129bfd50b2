"""The simulator's settings: how long its operations take, and its quotas, versions and the like."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


def _seconds(default: float, meaning: str) -> float:
    return field(default=default, metadata={"help": meaning, "min": 0})


@dataclass(frozen=True)
class Timings:
    """How many seconds the simulated cloud's slow operations take."""

    boot: float = _seconds(3.0, "Seconds for a server to boot or be rebuilt.")
    resize: float = _seconds(2.0, "Seconds for a server to be resized.")
    action: float = _seconds(0.5, "Seconds for any other change to a server or a volume.")
    volume: float = _seconds(1.0, "Seconds to make a volume, a snapshot, a backup or an image.")
    attach: float = _seconds(1.0, "Seconds to attach a volume.")
    detach: float = _seconds(1.0, "Seconds to detach a volume or an interface.")
    delete: float = _seconds(1.0, "Seconds to delete a server, a volume, a snapshot or a backup.")
    status_lag: float = _seconds(0.0, "Seconds before a server's status shows a resize.")
    address_lag: float = _seconds(1.0, "Seconds before a server's addresses follow its ports.")
    latency: float = _seconds(0.0, "Seconds that every request takes.")


@dataclass(frozen=True)
class Options(Timings):
    """The options of the group `[simulator]`."""

    behave_as: str = field(
        default="", metadata={"help": "The production clouds to behave as, such as train,rgw."}
    )


@dataclass(slots=True)
class Knobs:
    """The simulated cloud's limits and behaviour, such as quotas, page size and microversions.

    They may be changed at any time, and are not saved in the simulator's file.

    A quota that is absent or -1 is unlimited. Nova's are `instances`, `cores`, `ram` and
    `key_pairs`; Cinder's `volumes`, `gigabytes`, `snapshots`, `backups` and `backup_gigabytes`;
    Neutron's are named in the singular, such as `port`.
    """

    quotas: dict[str, int] = field(default_factory=dict)
    page_size: int = 1000
    #: The highest microversion, by service.
    microversions: dict[str, str] = field(
        default_factory=lambda: {
            "compute": "2.100",
            "block-storage": "3.71",
            "shared-file-system": "2.50",
            "baremetal": "1.96",
            "container": "1.40",
        }
    )
    #: Seconds for which a deleted server stays SOFT_DELETED.
    soft_delete: float = 0
    token_lifetime: float = 4 * 3600
    password: str = "simulated"
    #: Services that the catalog leaves out.
    absent: set[str] = field(default_factory=set)
    #: Whether `Simulator.calls` grows.
    record_calls: bool = True
    #: Each `layer(cloud, request, answer)` gives the reply, for which it may call `answer`.
    layers: list[Callable[..., Any]] = field(default_factory=list)
    #: By user, the `auth_type` and `auth` of one who has no password.
    logins: dict[str, dict[str, Any]] = field(default_factory=dict)
