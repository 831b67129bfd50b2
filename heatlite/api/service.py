"""`Service`, the state of one `heatlite serve` process, which all requests share.

It holds the store, the policy and the dispatcher of background operations, and makes an `Engine`
for each piece of work. It also runs the periodic tasks: reporting that the process is alive,
resuming operations whose process has died, and removing unused trusts. A guest is the software on a
server that calls back to the service.
"""

import contextlib
import functools
import socket
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from heatlite.api.auth.policy import Caller, CallersRegistry, Policy
from heatlite.api.auth.trusts import Grant, Trusts
from heatlite.api.guests.keys import Keys
from heatlite.api.guests.service import GuestService
from heatlite.api.guests.stack_domain import StackDomain
from heatlite.api.inputs.definition import DefinitionReader
from heatlite.api.metrics import Metrics
from heatlite.api.operations import followed, transcripts
from heatlite.api.operations.dispatcher import Dispatcher, log_failure
from heatlite.api.quotas import Quotas
from heatlite.api.settings import ApiSettings
from heatlite.cloud.cloud import Cloud
from heatlite.engine import Engine, EngineSettings
from heatlite.plugin.registry import Registry
from heatlite.scheduler import green, wall_time
from heatlite.store.documents import Document
from heatlite.store.records import Stack
from heatlite.store.store import Store
from heatlite.template.limits import Limits

ENGINE = "engine"
#: Seconds between an engine's reports that it is alive, its looks for orphaned work, and its sweeps.
REPORT_INTERVAL, _RESUME_INTERVAL, _SWEEP_INTERVAL = 60, 1.0, 600.0
_DEAD_ENGINES_KEPT = 3600.0


@dataclass
class Service:
    """One running API process. `url` is where guests reach it, without the /v1."""

    url: str
    store: Store
    policy: Policy
    trusts: Trusts
    inputs: DefinitionReader
    registry: Registry
    limits: Limits
    settings: ApiSettings
    engine_settings: EngineSettings
    domain: StackDomain | None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def __post_init__(self) -> None:
        self.metrics = Metrics()
        self.quotas = Quotas(self.store.usage, self.settings)
        most = self.settings.max_operations_per_engine
        successor = functools.partial(followed.successor, self.store)
        self.dispatcher = Dispatcher(
            self.store, self.stacks_engine, self.metrics, self.quotas, most, successor
        )
        self.keys = Keys(self.store.documents)

    def engine(self, project: str, cloud: Cloud, caller: Caller | None = None) -> Engine:
        """Return an engine for a project's stacks, limited to the types that `caller` may use."""
        registry = CallersRegistry(self.registry, self.policy, caller) if caller else self.registry
        store = self.store.within(project)
        guests = self.guests(project)
        return Engine(store, cloud, registry, self.limits, self.engine_settings, guests)

    def guests(self, project: str) -> GuestService:
        """Return what issues URLs and credentials to the guests of a project's stacks."""
        return GuestService(self.store.within(project), self.url, self.keys, self.domain)

    def stacks_engine(self, root: Stack) -> Engine:
        """Return an engine that calls the cloud with the stack's stored credentials."""
        return self.engine(root.project, self.trusts.cloud(Grant.of(root)))

    @contextlib.contextmanager
    def running(self, more: Mapping[Callable[[], None], float] | None = None) -> Iterator[None]:
        """Run the periodic tasks while the block runs, and `more`, each with its interval.

        On exit, running operations stop where another engine, or the next start, can resume them.
        """
        stop = green.event()
        record = Document(ENGINE, self.id, {"host": socket.gethostname()})
        tasks: dict[Callable[[], None], float] = {
            lambda: self._report(record): REPORT_INTERVAL,
            self.dispatcher.resume_orphaned_work: _RESUME_INTERVAL,
            self.trusts.sweep: _SWEEP_INTERVAL,
            lambda: transcripts.sweep(self.store): _SWEEP_INTERVAL,
            **(more or {}),
        }
        for task, interval in tasks.items():
            green.spawn(_repeat, task, interval, stop)
        try:
            yield
        finally:
            stop.send()
            self.dispatcher.leave()
            self.store.documents.remove(record)

    def _report(self, record: Document) -> None:
        """Record that this engine is alive, and forget engines that have long been silent."""
        record.body["reported_at"] = wall_time()
        self.store.documents.put(record)
        for other in self.store.documents.find(ENGINE):
            if wall_time() - other.body["reported_at"] > _DEAD_ENGINES_KEPT:
                self.store.documents.remove(other)


def _repeat(task: Callable[[], None], interval: float, stop: Any) -> None:
    while not stop.ready():
        try:
            task()
        except Exception as error:
            log_failure("a periodic task", error)
        stop.wait(interval)
