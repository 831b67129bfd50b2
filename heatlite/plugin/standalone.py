"""Lets a resource be used from Python on its own, without a stack, an engine or a store.

A resource normally reaches the engine through its `Host`. `MemoryHost` stands in for that, and
keeps the resource's id and data in memory.
"""

import math
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, Self, TypeVar

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.credentials import load_credentials
from heatlite.errors import HeatliteError, Refused
from heatlite.plugin.api_access import ApiAccess
from heatlite.plugin.failure import ResourceFailure
from heatlite.plugin.host import Child, Host, Kind, Wait
from heatlite.plugin.settings import ApplianceSettings
from heatlite.scheduler import Task, now


class Sibling(Protocol):
    """What a `MemoryHost` needs of the resources beside its own."""

    name: str

    @property
    def host(self) -> Host[Self]: ...

    def reference(self) -> Any: ...

    def perform(self, action: str, *arguments: Any) -> Task: ...


R = TypeVar("R", bound=Sibling)


@dataclass
class MemoryHost(Generic[R]):
    """The `Host` of a resource outside any stack. It keeps in memory what an engine would store."""

    path: str
    type_name: str
    cloud: Cloud = field(default_factory=lambda: Cloud(lambda: load_credentials(None)))
    root_stack_name: str = "standalone"
    stack_name: str = "standalone"
    unique_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    appliances: ApplianceSettings = field(default_factory=ApplianceSettings)
    metadata: Any = None
    update_policy: dict[str, Any] = field(default_factory=dict)
    time_left: float = math.inf
    going_back: bool = False
    through_api: bool = False
    created: bool = False
    retained: bool = False
    suspended: bool = False
    physical_id: str | None = None
    data: dict[str, Any] = field(default_factory=dict)
    secret_data: dict[str, Any] = field(default_factory=dict)
    intents: dict[str, Any] = field(default_factory=dict)
    root_stack_id: str = "standalone"
    stack_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    signal_data: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    events: list[str] = field(default_factory=list)
    siblings: Iterable[R] = ()
    #: Within a nested stack: the template that declares the resource, and how deep that is.
    file: str = ""
    depth: int = 0
    #: The nested stack, which a `StackResource` supplies when it first needs one.
    nested: Child | None = None

    @property
    def child(self) -> Child:
        if self.nested is None:
            raise HeatliteError("only a StackResource has a nested stack")
        return self.nested

    @property
    def address(self) -> tuple[str, ...]:
        return (self.path,)

    def save(self) -> None:
        """Do nothing, since there is no store."""

    @property
    def has_cloud(self) -> bool:
        try:
            return self.cloud.credentials is not None
        except Refused:
            return False

    @property
    def signal_id(self) -> str:
        return uuid.uuid4().hex

    def signal_url(self, kind: str) -> str | None:
        return None

    @property
    def api(self) -> ApiAccess:
        return ApiAccess()

    def wait(self, wait: Wait) -> Task:
        deadline = now() + wait.timeout
        while (missing := wait.missing()) is not None:
            if now() >= deadline:
                raise wait.expired(missing)
            yield

    def guests(self) -> list[str]:
        return []

    def balance(self, balancer: R, members: Sequence[Any]) -> Task:
        return balancer.perform("reload", list(members))

    def restart(self, reference: Any) -> Task:
        raise HeatliteError("only a resource in a stack can restart another")

    def delete_early(self, physical_id: str) -> Task:
        yield from ()
        return False

    def started(self, action: str) -> None:
        self.report(f"{action}_IN_PROGRESS")

    def ended(self, action: str, failure: ResourceFailure | None, interrupted: bool) -> None:
        failed = failure is not None or interrupted
        self.created |= action == "CREATE" and not failed
        self.report(f"{action}_{'FAILED' if failed else 'COMPLETE'}")

    def report(self, message: str) -> None:
        self.events.append(message)

    def leaves(self, object_id: str) -> None:
        self.report(f"{object_id} stays in the cloud")

    @property
    def sibling_names(self) -> list[str]:
        return [self.path, *(one.name for one in self.siblings)]

    def sibling(self, reference: Any) -> R | None:
        named = (one for one in self.siblings if one.name == reference)
        built = (one for one in self.siblings if one.host.created and one.reference() == reference)
        return next(named, None) or next(built, None)

    def find(self, physical_id: Any) -> R | None:
        return None

    def resources_in_tree(self, kind: type[Kind]) -> list[Kind]:
        return [one for one in self.siblings if isinstance(one, kind)]

    def resources_elsewhere(self, kind: type[Kind], text: str) -> list[Kind]:
        return []

    def conceal(self, text: str, *sources: Any) -> None:
        """Do nothing, since there is no output to mask."""
