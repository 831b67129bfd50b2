"""The interface between a resource's plugin and the engine.

`Host` is the resource's view of its stack and its stored state, and `Child` its view of a nested
stack. The engine implements both, and so does `standalone` for a resource outside any stack.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from heatlite.cloud.cloud import Cloud
from heatlite.errors import HeatliteError
from heatlite.plugin.api_access import ApiAccess
from heatlite.plugin.failure import ResourceFailure
from heatlite.plugin.settings import ApplianceSettings
from heatlite.scheduler import Task

#: The class of the resources that a host runs. It is `Resource`, which is built on this module.
R = TypeVar("R")
Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Member:
    """A resource of a generated stack, such as a group's.

    Its values are final: no function in them is resolved. An `untouched` member stays as it is
    stored, even if it has failed. A `spare` exists only for this update, so deleting it needs no
    consent.
    """

    type: str
    properties: Any = None
    metadata: Any = None
    depends_on: tuple[str, ...] = ()
    untouched: bool = False
    spare: bool = False
    deletion_policy: str | None = None
    update_policy: Any = None


@dataclass(frozen=True)
class StoredMember:
    """A resource that a nested stack has now, as it is stored.

    A member that is `leaving` is no longer wanted and awaits deletion. A member whose action was
    `interrupted` has not failed, but may not be working.
    """

    type: str
    properties: dict[str, Any]
    metadata: Any
    reference: Any
    created: bool
    failed: bool
    created_at: float
    leaving: bool
    interrupted: bool = False
    #: It, or something in it, must not be deleted or replaced.
    protected: bool = False
    deletion_policy: str | None = None

    @property
    def healthy(self) -> bool:
        """Whether the member was created, and has not failed, been interrupted or begun to leave."""
        return self.created and not (self.failed or self.leaving or self.interrupted)


@dataclass(frozen=True)
class ChildDefinition:
    """What a nested stack should contain: a `template` file with `parameters`, or generated `members`.

    `source` is the path, in the owner's properties, of the parameters or of the members' common
    definition; faults are reported there. `partial` says that the members are a sample, because
    their number is not known yet. `timeout` is in seconds. A type that ships its own template
    gives its `text`, and any name as `template`; a `text` with no name is the user's. `region`
    is where its resources live, if not in its owner's region. With `keeps_edits`, the members are
    as a direct update left them, and may need the files and environments that came with it.
    """

    template: str | None = None
    parameters: Any = field(default_factory=dict)
    members: Mapping[str, Member] = field(default_factory=dict)
    source: tuple[str, ...] = ()
    partial: bool = False
    timeout: float | None = None
    text: str | None = None
    region: Any = None
    keeps_edits: bool = False


class Addressee(Protocol):
    """A resource that a signal can be sent to."""

    def signal(self, details: Any = None) -> Task: ...


@dataclass(frozen=True)
class Wait:
    """A wait for signals, of at most `timeout` seconds.

    `missing()` returns what has yet to come, in words that follow "waiting for", or None once
    everything has come. It raises to fail the wait. It is called again after each signal to the
    resource or to one that the resource depends on, and with `poll` also every few seconds.

    `guest()` returns the signals that a successful guest would send, each with its addressee. A
    simulated cloud sends them.
    """

    missing: Callable[[], str | None]
    timeout: float = math.inf
    poll: bool = False
    guest: Callable[[], Iterable[tuple[Addressee, Any]]] | None = None

    def expired(self, missing: str) -> HeatliteError:
        return HeatliteError(f"timed out after {self.timeout:g} s, waiting for {missing}")


class Child(Protocol):
    """The nested stack of a `StackResource`, which the resource reads and changes through this."""

    @property
    def id(self) -> Any:
        """The nested stack's id, which is unknown in a plan until the stack exists."""

    @property
    def name(self) -> Any:
        """The nested stack's name, which is unknown in a plan until the stack exists."""

    @property
    def arn(self) -> Any:
        """The nested stack's identifier as an ARN, in Heat's form."""

    def reserve(self, count: int) -> None:
        """Refuse a number of members that is past the limit, before the caller generates them."""

    def converge(self, definition: ChildDefinition, among: Collection[str] | None = None) -> Task:
        """Create or update the nested stack to match `definition`.

        Resources that it no longer needs are deleted at the end of the whole operation, so that a
        rollback can still return to them.

        Here and below, `among` names the only members to look at. All others stay as they are and
        cost nothing. End with a `converge` of the whole child, whose attributes come from that.
        """

    def clean_up(self, among: Collection[str] | None = None) -> Task:
        """Delete now, and not at the end of the operation, what the nested stack no longer needs."""

    def perform(self, action: str) -> Task:
        """Delete, retain, suspend, resume or check all of the child's resources."""

    def outdated(self, definition: ChildDefinition) -> set[str]:
        """Return the stored members that `converge` would change, in their nested stacks too."""

    def stored_members(self, among: Collection[str] | None = None) -> dict[str, StoredMember]:
        """Return the resources that the nested stack has now, by name."""

    def arriving_names(self) -> set[str]:
        """Return the members into which this operation moves or takes over anything."""

    def takes(self, member: str, type_name: str, name: str) -> bool:
        """Whether a member of that type would have the property `name`. A template that the
        environment puts in the type's place may not."""

    def resource_names(self) -> list[str]:
        """Return the names of the resources in the nested stack's template."""

    def output_names(self) -> list[str]:
        """Return the names of the nested stack's outputs."""

    def output(self, name: str) -> Any:
        """Return the value of one of the nested stack's outputs."""

    def reference(self, resource: str) -> Any:
        """Return the `get_resource` value of a resource in the nested stack."""

    def attribute(self, resource: str, path: Sequence[Any]) -> Any:
        """Return the `get_attr` value of a resource in the nested stack."""


class Host(Protocol[R]):
    """A resource's link to the engine: its place in a stack, its stored state, events and signals."""

    @property
    def root_stack_name(self) -> str: ...

    @property
    def root_stack_id(self) -> str: ...

    @property
    def stack_name(self) -> str: ...

    @property
    def stack_id(self) -> str: ...

    @property
    def path(self) -> str:
        """The `address` as users write it: joined by dots, with a name that holds one in quotes."""

    @property
    def address(self) -> tuple[str, ...]:
        """The names from the root stack down to the resource."""

    @property
    def unique_id(self) -> str:
        """An id for this resource that survives a crash, and is different for its replacement."""

    @property
    def type_name(self) -> str:
        """The type after the environment's mappings: a plugin's, or a template file."""

    @property
    def cloud(self) -> Cloud:
        """The cloud, in the resource's region."""

    @property
    def appliances(self) -> ApplianceSettings: ...

    @property
    def has_cloud(self) -> bool:
        """False if no cloud was named, so that `cloud` would raise."""

    @property
    def metadata(self) -> Any:
        """The resolved `metadata` section of the resource's definition."""

    @property
    def update_policy(self) -> Mapping[str, Any]: ...

    @property
    def time_left(self) -> float:
        """Seconds until the operation times out."""

    @property
    def going_back(self) -> bool:
        """Whether this is a rollback, or the restore of a snapshot."""

    @property
    def through_api(self) -> bool:
        """Whether the request came through Heat's API, whose clients expect what Heat would do."""

    @property
    def child(self) -> Child:
        """The resource's nested stack, for a `StackResource`."""

    @property
    def created(self) -> bool:
        """Whether the resource's create has ever completed."""

    @property
    def retained(self) -> bool:
        """Whether its object must stay in the cloud when the resource goes."""

    @property
    def suspended(self) -> bool:
        """Whether its stack has been suspended, wholly or in part, and not yet resumed."""

    physical_id: str | None

    @property
    def data(self) -> dict[str, Any]:
        """JSON data that the type stores with the resource, in clear. Call `save` after a change."""

    @property
    def secret_data(self) -> dict[str, Any]:
        """Like `data`, but stored encrypted, and masked wherever it would be shown."""

    @property
    def intents(self) -> dict[str, Any]:
        """The record of create requests that `Resource.once` keeps, to recover from a crash."""

    @property
    def signal_data(self) -> dict[str, Any]:
        """JSON data for what signals bring. It is encrypted, but not masked as a secret is."""

    @property
    def notes(self) -> dict[str, Any]:
        """State that the base classes keep, apart from a type's own `data`.

        It is stored encrypted, since it holds parts of the properties.
        """

    def save(self) -> None:
        """Store the physical id, `data` and `intents`.

        For a type that acts outside the store, as in a cloud, they are committed before this
        returns.
        """

    @property
    def signal_id(self) -> str:
        """The id of the signal being handled. It repeats only if a crash redelivers the signal."""

    def signal_url(self, kind: str) -> str | None:
        """Where a guest signals this resource, or None if nothing serves that. `kind` is "cfn" for
        a signed URL to POST to, "waitcondition" for one to PUT to, or "heat" for one that takes a
        token."""

    @property
    def api(self) -> ApiAccess:
        """What the HTTP service offers this resource. On the command line it offers nothing."""

    def wait(self, wait: Wait) -> Task:
        """Wait for signals, and show the user what is missing. Ends at once if the operation fails."""

    def guests(self) -> list[str]:
        """Return the names of the servers and nested stacks that receive what this resource
        `needs`, such as a wait condition's handle."""

    def balance(self, balancer: R, members: Sequence[Any]) -> Task:
        """Put `members` behind a load balancer, which is a sibling that has `handle_reload` and
        that this resource `needs`.

        They stay there, beside other groups' members, for as long as this resource needs the
        balancer.
        """

    def restart(self, reference: Any) -> Task:
        """In a `handle_signal` task: replace a sibling, and all that depends on it."""

    def delete_early(self, physical_id: str) -> Task:
        """If this operation will delete the resource with that id, delete it now, not in the clean-up.

        A rollback then cannot return to it. The task returns whether it deleted the resource.
        """

    def started(self, action: str) -> None:
        """Record that an action, such as "CREATE", has begun. The base class calls this."""

    def ended(self, action: str, failure: ResourceFailure | None, interrupted: bool) -> None:
        """Record that an action has succeeded, failed or been interrupted.

        The base class calls this.
        """

    def report(self, message: str) -> None:
        """Add an event."""

    def leaves(self, object_id: str) -> None:
        """Tell the user of an object that stays in the cloud although the resource goes."""

    @property
    def sibling_names(self) -> list[str]:
        """The names of all resources of the same stack, built or not, its own included."""

    def sibling(self, reference: Any) -> R | None:
        """The resource of the same stack that has this reference or name."""

    def find(self, physical_id: Any) -> R | None:
        """Return the resource with this id, anywhere under the root stack, with the properties that
        it was built with.

        In a plan, a reference to a resource that is yet to be built finds it too.
        """

    def resources_in_tree(self, kind: type[Kind]) -> Iterable[Kind]:
        """Every resource of that class under the root stack whose create has begun, as it was
        built. Those that await the clean-up are included, and external ones are not."""

    def resources_elsewhere(self, kind: type[Kind], text: str) -> list[Kind]:
        """Return the resources of that class in the store's other root stacks, for sharing something
        in the cloud with them. In a service, only the stacks of the same project count.

        Only those in this region are returned that have `text` as their id or as a string in `data`.
        They are copies, without properties, of what was last committed: a change to one is not stored.
        """

    def conceal(self, text: str, *sources: Any) -> None:
        """Mask `text` as a secret. If it was encoded from `sources`, do so only if they hold a
        secret."""
