"""The records that the store keeps: stacks, resources, events, revisions and commands.

A field goes into the column of its name if there is one. Otherwise it goes into the JSON column
`details`, or into the encrypted column `sealed` if it may hold a secret. A new field needs a
default, and no migration.

A stack's target is the definition (template, files and parameters) that it was last given, and its
last good target is the last one that was applied in full. Its owner is the process that holds its
lock.
"""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

# Before Python 3.12, pydantic cannot read the `TypedDict` of `typing`.
from typing_extensions import TypedDict

from heatlite.errors import HeatliteError
from heatlite.store.operation import OperationRecord

T = TypeVar("T")
IN_PROGRESS, COMPLETE, FAILED = "IN_PROGRESS", "COMPLETE", "FAILED"
#: The kind of a command that has been dealt with, and holds the result for its sender.
ANSWER = "answer"
#: The action of a revision that a signal has made.
SIGNALLED = "SIGNAL"


class Cause(TypedDict):
    """A resource's failure as data, from which the API words it as Heat does."""

    #: The name and action of each resource on the way down to the one that failed.
    trail: list[list[str]]
    #: The facts of the `ResourceFailure`, with secrets masked.
    facts: dict[str, str]


class StoreError(HeatliteError):
    """The store cannot be read or written."""


def timestamp(seconds: float | None) -> str | None:
    """A stored time, as commands and the API show it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds)) if seconds else None


def _sealed(factory: Callable[[], T]) -> T:
    return field(default_factory=factory, metadata={"sealed": True})


@dataclass(eq=False, kw_only=True, slots=True, repr=False)
class Record:
    """The fields that stacks and resources share: name, state, reason and times."""

    name: str
    action: str = "INIT"
    status: str = COMPLETE
    reason: str = ""
    #: If `reason` tells of a resource that failed, the same as data.
    cause: Cause | None = None
    #: The part of `reason` that a guest wrote. It may hold a secret, so it is stored sealed.
    guest_text: str = _sealed(str)
    created_at: float = 0.0
    updated_at: float = 0.0
    #: Whether a part of it may be stored as blobs. The store sets this.
    holds_blobs: bool = False
    #: The sealed fields as stored, if the key does not open them.
    unopened: bytes | None = None

    @property
    def state(self) -> str:
        return f"{self.action}_{self.status}"


@dataclass(eq=False, kw_only=True, slots=True, repr=False)
class Stack(Record):
    """The stored record of a root stack, of a nested stack, or of a root stack's snapshot.

    A nested stack belongs to the resource whose row has the id `owner_id`.
    """

    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    owner_id: str | None = None
    is_snapshot: bool = False
    #: Whether the stack holds the members of a group, and has no template of its own.
    is_generated: bool = False
    #: The project within which a service keeps this root. The command line's own have none.
    project: str = ""
    tags: list[str] = field(default_factory=list)
    #: Who created it through a service, and the rollback setting and timeout in minutes that were
    #: last given.
    creator: str | None = None
    rolls_back: bool = False
    timeout_given: int | None = None
    #: When the last action other than its creation began.
    changed_at: float | None = None
    #: Whether its outputs may depend on what the cloud can change by itself.
    volatile: bool = False
    #: A signal has counted since its outputs and its resources' metadata were last resolved.
    signalled: bool = False
    #: The trust with which a service acts on it.
    trust_id: str | None = None
    deleted_at: float | None = None
    #: Raised by each process that begins to change the stack. Writes under an older epoch are
    #: refused.
    epoch: int = 0
    description: str = ""
    suspended: bool = False
    #: The path and hook of each resource that is waiting for a hook to be cleared.
    paused: list[list[str]] = field(default_factory=list)
    cloud: dict[str, Any] | None = None
    #: Where the last failure was: `path`, `location`, `request_id`.
    failure: dict[str, Any] | None = None
    timeout_minutes: float | None = None
    #: Whether the stack was created although the cloud has objects of another stack with its name.
    allows_namesakes: bool = False
    #: Of a root: the ids of the retained objects from which the cloud would not remove the marker.
    left_marked: list[str] = field(default_factory=list)
    #: Of a root: whether global environments rank below the user's. They do not in a stack from an
    #: earlier release, where that would give resources other types and so replace them.
    ranks_environments: bool = False
    #: Whether what lies at and below a path is protected. The stack's own path is empty.
    protection: dict[str, bool] = field(default_factory=dict)
    #: The path that each moved row had under `last_good`, by its id.
    moved_from: dict[str, str] = field(default_factory=dict)
    #: The resources of `target` that other stacks have taken. By path: that stack's name, and the id
    #: of the stack that held it here, which may itself move.
    moved_out: dict[str, list[str]] = field(default_factory=dict)
    #: The ids of the roots that it has given a resource to, or taken one from.
    move_partners: list[str] = field(default_factory=list)
    #: By the id of each other stack that its template reads: the names of those outputs.
    outputs_read: dict[str, list[str]] = field(default_factory=dict)
    #: The paths that have been applied by themselves since the whole stack last was.
    partly_applied: list[str] = field(default_factory=list)
    hidden_parameters: list[str] = field(default_factory=list)
    #: Of a root: the `event_sinks` of its environment, which are queues that are told of its events.
    event_sinks: list[dict[str, Any]] = field(default_factory=list)
    #: Of an imported root: where Heat keeps its own records of it, until they are seen to be gone.
    heat_records: list[dict[str, Any]] = field(default_factory=list)
    #: Definitions, with each file's digest in place of its text.
    target: dict[str, Any] | None = _sealed(lambda: None)
    last_good: dict[str, Any] | None = _sealed(lambda: None)
    #: Of a nested stack that was updated directly: the definition that it was given, and the last
    #: that it reached. Each holds the text of the files that its parent lacks.
    direct_target: dict[str, Any] | None = _sealed(lambda: None)
    direct_last_good: dict[str, Any] | None = _sealed(lambda: None)
    parameters: dict[str, Any] = _sealed(dict)
    #: `value`, `description` and `error`, by name.
    outputs: dict[str, dict[str, Any]] = _sealed(dict)
    secrets: list[str] = _sealed(list)
    #: Of a root: its latest operation.
    operation: OperationRecord = _sealed(lambda: OperationRecord(ended=True))
    #: Stands in for a trust, until it expires, if the user could not grant one.
    token: dict[str, Any] | None = _sealed(lambda: None)

    @property
    def last_edit(self) -> dict[str, Any] | None:
        """Of a nested stack: the last definition that it was given directly, while any of it stays."""
        return self.direct_target or self.direct_last_good

    @property
    def is_settled(self) -> bool:
        """Of a root: whether its last definition was applied in full, and no resource has moved out
        since."""
        return self.target is not None and self.target == self.last_good and not self.moved_out


class Place(NamedTuple):
    """Where a resource is, as its URLs and its guest's settings name it."""

    root_name: str
    stack_name: str
    stack_id: str
    name: str


@dataclass(eq=False, kw_only=True, slots=True, repr=False)
class Row(Record):
    """The stored record of one resource.

    During a replacement, the old and the new resource have the same name and a row each.
    """

    stack_id: str
    type: str
    plugin: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    physical_id: str | None = None
    #: Where its object lives, if not in the root stack's region.
    region: str | None = None
    #: Whether this is the row that the resource's name stands for. Others of that name await clean-up.
    current: bool = False
    #: Whether its object has been created, or taken over.
    created: bool = False
    #: Its last action was cut short, through no fault of its own.
    interrupted: bool = False
    #: Why it must be replaced, whatever the cloud says.
    unhealthy: str | None = None
    #: Its object is gone: deleted behind heatlite's back, or by the cloud along with another.
    lost: bool = False
    #: The object belongs to someone else: the template names it with `external_id`.
    external: bool = False
    #: The object existed before, and becomes the stack's own once the update that takes it over succeeds.
    borrowed: bool = False
    #: It became external in an update that has not succeeded, so an earlier template gets it back.
    disowned: bool = False
    #: The id of the operation that made the row.
    created_by: str | None = None
    #: By id, the plugin of each retained object that needs this one, and the properties of a link.
    needed_by: dict[str, list[Any]] = field(default_factory=dict)
    #: The markers (heatlite's labels) on its objects may name another path or stack.
    stale_markers: bool = False
    #: Where it was before each move, oldest first, as `Place`s. Its guests may know it by any of them.
    former_places: list[list[str]] = field(default_factory=list)
    #: The id of the saved copy that it has begun to go back to.
    restoring: str | None = None
    deletion_policy: str = "Delete"
    hooks: list[str] = field(default_factory=list)
    #: The ids of the rows that must outlive it.
    requires: list[str] = field(default_factory=list)
    #: Keys for what only one resource can hold at a time, such as "port:ID".
    claims: list[str] = field(default_factory=list)
    #: It has given up a claim to another resource, and must reclaim it if it is used again.
    released: bool = False
    #: A release or a reclaim has not ended, so the object may hold what it claims.
    releasing: bool = False
    #: Properties whose state in the cloud is uncertain: they count as changed.
    attempted: list[str] = field(default_factory=list)
    #: Of a wait condition: the servers whose replacements it waits for, by row id. For a rebuild in
    #: place, the value is the time of the server's last change before it.
    awaits: dict[str, float | None] = field(default_factory=dict)
    #: A record of each create, made before the request is sent, so that a crash causes no duplicate.
    intents: dict[str, Any] = field(default_factory=dict)
    #: What the plugin remembers. `secret_data`, `signal_data` and its base classes' `notes` are sealed.
    data: dict[str, Any] = field(default_factory=dict)
    properties: dict[str, Any] = _sealed(dict)
    #: Where its properties hold secrets, and their origins. None if only their text can tell.
    marks: dict[str, Any] | None = _sealed(lambda: None)
    metadata: Any = _sealed(lambda: None)
    reference: Any = _sealed(lambda: None)
    attributes: dict[str, Any] = _sealed(dict)
    secret_data: dict[str, Any] = _sealed(dict)
    signal_data: dict[str, Any] = _sealed(dict)
    notes: dict[str, Any] = _sealed(dict)

    @property
    def started(self) -> bool:
        """False for a placeholder, even one whose resource failed before its plugin was called."""
        return bool(self.plugin)

    @property
    def kept_in_cloud(self) -> bool:
        """Whether removing the resource leaves its object: it is retained, or not the stack's own."""
        return self.external or self.borrowed or self.deletion_policy == "Retain"


@dataclass(frozen=True, slots=True)
class Event:
    """A change of state. A stack's own events have an empty `path`."""

    time: float
    stack_id: str
    path: str
    name: str
    type: str
    physical_id: str | None
    action: str
    status: str
    reason: str
    #: The path of the resource whose end let this one go on.
    waited_for: str | None = None
    cause: Cause | None = field(default=None, compare=False)
    #: The stack's epoch when the event was stored.
    epoch: int = field(default=0, compare=False)
    #: Rises with each event that is stored.
    id: int | None = field(default=None, compare=False)

    @property
    def state(self) -> str:
        return f"{self.action}_{self.status}"


@dataclass(eq=False, kw_only=True)
class Revision:
    """One operation that has changed a root stack."""

    #: From 1, within its stack. 0 until there is a change to tell of.
    number: int = 0
    action: str
    status: str = IN_PROGRESS
    reason: str = ""
    time: float = 0.0
    user: str | None = None
    message: str | None = None
    summary: str = ""
    #: The stack's epoch when the revision was last stored.
    epoch: int = 0
    #: The digests of two blobs: the stack's target, and the plan.
    definition: str | None = None
    plan: str | None = None


def plan_holder(number: int) -> str:
    """Return the name under which a revision refers to the blob of its plan."""
    return f"revision {number}"


def definition_holder(digest: str) -> str:
    """Return the name under which revisions refer to the blobs of a definition and its files."""
    return f"definition {digest[:24]}"


@dataclass(frozen=True)
class Command:
    """A stored message, such as a cancel or a signal, for the process that holds a stack's lock."""

    id: int
    kind: str
    arguments: dict[str, Any]


@dataclass
class Changes:
    """What one commit writes."""

    saved: dict[Stack | Row, None] = field(default_factory=dict)
    removed: dict[Stack | Row, None] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    revisions: dict[Revision, None] = field(default_factory=dict)
    #: How many revisions the stack keeps when one is added.
    revisions_kept: int = 1
    #: By holder, the digests of all the blobs that it now refers to. A removed record holds none.
    holds: dict[str, set[str]] = field(default_factory=dict)
    #: By digest, the values among those that may not be in the store yet.
    blobs: dict[str, Any] = field(default_factory=dict)
    #: The changes to other root stacks that the same transaction makes.
    other_roots: dict[Stack, "Changes"] = field(default_factory=dict)
    #: Texts that have been added to the `secrets` of a root which `holds_blobs`, and is not saved.
    secrets: list[str] = field(default_factory=list)
    #: By the id of the command that each replaces.
    answers: dict[int, dict[str, Any]] = field(default_factory=dict)

    def extend(self, later: "Changes") -> None:
        """Add the changes that were made after these."""
        for record in later.removed:
            self.saved.pop(record, None)
        for name, more in vars(later).items():
            own = getattr(self, name)
            if isinstance(own, int):
                setattr(self, name, max(own, more))
            else:
                (own.extend if isinstance(own, list) else own.update)(more)

    def __bool__(self) -> bool:
        parts = self.saved, self.removed, self.events, self.revisions, self.holds, self.answers
        return any(parts) or bool(self.secrets)
