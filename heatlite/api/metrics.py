"""The service's Prometheus metrics. No label holds a value that a client chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_OPERATION_SECONDS = (1, 3, 10, 30, 60, 180, 600, 1800, 3600)


class Metrics:
    """The counters and histograms of one process."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "heatlite_request_seconds",
            "Requests that were answered.",
            ["route", "status"],
            registry=registry,
        )
        self.operations = Histogram(
            "heatlite_operation_seconds",
            "Operations that have ended here. IN_PROGRESS ones were left to a successor.",
            ["action", "status"],
            registry=registry,
            buckets=_OPERATION_SECONDS,
        )
        self.running = Gauge(
            "heatlite_operations_running", "Operations and signals under way.", registry=registry
        )
        self.resumed = Counter(
            "heatlite_operations_resumed",
            "Those that were taken up: they had waited for room, or their engine had gone.",
            registry=registry,
        )
