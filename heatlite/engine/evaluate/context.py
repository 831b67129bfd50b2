"""The state that a root stack and its nested stacks share during one plan, query or operation."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from heatlite.cloud.cloud import Cloud
from heatlite.engine.evaluate.concealment import Concealment
from heatlite.engine.evaluate.signal_service import SignalService
from heatlite.engine.state.address import Address
from heatlite.engine.state.tree import Tree
from heatlite.errors import HeatliteError, Refused
from heatlite.plugin.host import Host
from heatlite.plugin.registry import Registry
from heatlite.plugin.resource import Resource
from heatlite.scheduler.garbage import FREE_LATER
from heatlite.store.operation import OperationRecord, Takeover
from heatlite.store.records import Row, Stack
from heatlite.template.definition import Library
from heatlite.template.faults import Location
from heatlite.template.limits import Limits
from heatlite.template.values import Unknown

if TYPE_CHECKING:
    from heatlite.store.store import Store


@dataclass(eq=False)
class EvaluationContext:
    """The stored stacks, plugins, cloud and options with which templates are evaluated.

    Without a cloud, as in validation, whatever only a cloud could tell is unknown.
    """

    tree: Tree
    registry: Registry
    limits: Limits
    _cloud: Cloud | None
    #: Makes the host of a node's plugin. Only an operation's hosts can change anything.
    make_host: Callable[..., Host[Resource]]
    #: The operation that is planned or carried out.
    operation: OperationRecord = field(default_factory=OperationRecord)
    signal_service: SignalService = field(default_factory=SignalService)
    #: Where other stacks are found. Validation has none.
    store: "Store | None" = None
    library: Library = field(init=False)
    deadline: float = math.inf
    #: By their new addresses: the rows that are to move, and the objects to take over.
    arrivals: dict[Address, Row] = field(default_factory=dict)
    takeovers: dict[Address, Takeover] = field(default_factory=dict)
    #: By the address of each planned stack: its implicit dependencies that involve nested stacks.
    nested_needs: dict[Address, set[tuple[str, str]]] = field(default_factory=dict)
    #: By address: what a new resource waits for in stacks that run beside its own.
    awaited: dict[Address, set[Address]] = field(default_factory=dict)
    #: In a plan: the resources that would use an existing object, by its id.
    taking_over: dict[str, Resource] = field(default_factory=dict)
    #: The plugins that the templates have named so far.
    plugins: dict[str, type[Resource]] = field(default_factory=dict)
    #: Tells groups which members are protected, so that they remove others first.
    is_protected: Callable[[Row], bool] = lambda row: False
    #: Validation has no values for parameters.
    values_optional: bool = False
    #: Whether volatile attributes are read from the cloud again, and whether any has been used.
    refresh: bool = False
    saw_volatile: bool = False
    #: Check the names of attributes, and leave their values in the cloud unknown.
    names_only: bool = False
    #: Whether a resource that does not exist reads as unknown. In Heat it reads as null.
    unbuilt_is_unknown: bool = False
    #: Hides the stored secrets, in a plan for someone who may see none.
    concealment: Concealment | None = None

    def __post_init__(self) -> None:
        #: A pass's scopes and nodes refer to each other, so a service frees them explicitly.
        self.free_later = FREE_LATER.get()
        self.free_later(self)
        self.secrets = self.tree.secrets
        self._cloud_checked = False
        self._sizes: dict[str, int] = {}
        self._size = 0

    @property
    def offline(self) -> bool:
        return self._cloud is None

    @property
    def cloud(self) -> Cloud:
        """The cloud to call. Raises `Refused` if it is not the cloud that the stack was created in."""
        if self._cloud is None:
            raise HeatliteError("no cloud may be called here")
        if not self._cloud_checked:
            root, here = self.tree.root, self._cloud.identity()
            if root.cloud is None:
                root.cloud = here
                self.tree.save(root)
            elif _differ(root.cloud, here, self._cloud):
                places = f"{_described(root.cloud)}, not in {_described(here)}"
                raise Refused(f"stack {root.name!r} lives in {places}")
            self._cloud_checked = True
        return self._cloud

    def reading_once(self) -> AbstractContextManager[None]:
        """Return a context in which no cloud object is read twice, unless something is changed."""
        return nullcontext() if self._cloud is None else self._cloud.frozen()

    def check_cloud(self) -> None:
        """Refuse a cloud other than the stack's own, even if there is nothing to change in it."""
        if self.tree.root.cloud is not None:
            _ = self.cloud

    def project_id(self) -> Any:
        """The id of the stack's project; empty for a stack that has no cloud."""
        if self.offline:
            return Unknown()
        try:
            return self.cloud.project_id
        except Refused:
            if self.tree.root.cloud is not None:
                raise
            return ""

    def count(self, stack: Stack, resources: int, location: Location) -> None:
        """Note how many resources a stack is to have, within the limit for the whole tree."""
        self._size += resources - self._sizes.get(stack.id, 0)
        self._sizes[stack.id] = resources
        self.limits.enforce("max_resources", self._size, "the number of resources", location)


def _differ(stored: dict[str, Any], here: dict[str, Any], cloud: Cloud) -> bool:
    """Whether the stack's `stored` project and region differ from those of the present login."""
    regions = {stored["region"], here["region"]}
    if len(regions) > 1 and None in regions:
        # With no region named, any of the catalog's may answer.
        regions = (regions - {None}) | cloud.region_names()
    return stored["project_id"] != here["project_id"] or len(regions) > 1


def _described(cloud: dict[str, Any]) -> str:
    region = f", region {cloud['region']}" if cloud["region"] else ""
    return f"cloud {cloud['name']!r} (project {cloud['project_id']}{region})"
