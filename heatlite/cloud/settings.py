"""The options for calls to the cloud: timeouts, retries, concurrency and polling."""

from dataclasses import dataclass

from heatlite.option import option


@dataclass(frozen=True)
class CloudSettings:
    """The timeouts, retries and poll intervals of cloud calls."""

    request_timeout: float = option(60.0, "Seconds to wait for one reply.", minimum=0.01)
    connect_timeout: float = option(4.0, "Seconds to wait for a connection.", minimum=0.01)
    max_requests: int = option(16, "Requests under way at once, for each service.", minimum=1)
    retries: int = option(
        8,
        "Times that a request is repeated after a passing failure, where that is safe.",
        minimum=0,
    )
    outage_patience: float = option(
        300.0,
        "Seconds for which a running operation goes on repeating a request, beyond its retries, "
        "while the service is down or overloaded.",
        minimum=0,
    )
    min_poll_interval: float = option(
        0.4, "Seconds between polls when a wait begins.", minimum=0.01
    )
    max_poll_interval: float = option(3.0, "Seconds between polls in a long wait.", minimum=0.01)
    marker_patience: float = option(
        20.0,
        "Seconds for which to look for an object whose create got no reply, before trying again. "
        "After a gateway's 504 it looks three times as long.",
        minimum=0,
    )
