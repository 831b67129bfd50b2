"""The stored record of a stack's latest operation, with which another process continues it after a
crash."""

import copy
import enum
import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Phase(enum.StrEnum):
    """How far an apply has come: building, deleting what is no longer wanted, or rolling back."""

    FORWARD = "forward"
    #: The resources match the template, and those that it no longer wants are being deleted.
    CLEAN_UP = "clean-up"
    ROLLBACK = "rollback"


class Harm(enum.IntEnum):
    """What a step does to an object that exists. Approving one level approves those below it."""

    NONE = 0
    #: The object gives up a port, an address or the like to another resource.
    RELEASE = 1
    #: The object stays, and loses its data.
    ERASE = 2
    #: The object is deleted, or leaves the stack.
    REMOVE = 3


class Approval(NamedTuple):
    """A step that a plan showed and that was approved."""

    path: str
    harm: Harm


@dataclass(frozen=True)
class Takeover:
    """An existing cloud object for a resource to use in place of a new one.

    After an abandon, the other fields carry the state that the former resource had stored.
    """

    physical_id: str | None
    data: dict[str, Any] = field(default_factory=dict)
    secret_data: dict[str, Any] = field(default_factory=dict)
    intents: dict[str, Any] = field(default_factory=dict)
    signal_data: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    #: The ids of further objects that become the resource's own, such as a server's ports.
    parts: list[str] = field(default_factory=list, kw_only=True)


@dataclass(frozen=True)
class Transfer:
    """A resource to take from another root stack."""

    stack: str
    path: str


@dataclass(kw_only=True)
class OperationRecord:
    """What was asked of a stack, what was approved, and how far the work has come.

    Below, "it" is the operation. A row is the stored record of one resource. A target is a definition
    (template, files and parameters), and the last good one is the last that was applied in full.
    """

    #: apply, delete, abandon, update_child, delete_child, snapshot, delete_snapshot, suspend, resume,
    #: check or signal.
    kind: str = "apply"
    #: The rows that the operation creates hold this as `created_by`.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    #: The action that the stack's status shows, such as UPDATE.
    action: str = "UPDATE"
    phase: Phase = Phase.FORWARD
    #: It has succeeded or failed. False while it runs, and after an interruption.
    ended: bool = False
    user: str | None = None
    #: What the user said of it, for the stack's history.
    message: str | None = None
    #: It came through Heat's API, where nobody can be asked.
    unattended: bool = False
    #: It came with `--remote`, and its user follows it under this name.
    ticket: str | None = None

    #: The definition that was asked for, in the form of `Stack.target`.
    target: dict[str, Any] | None = None
    #: The snapshot or nested stack that it works on.
    subject: str | None = None
    rollback: bool = False
    repair: bool = False
    adopting: bool = False
    #: It goes ahead although the cloud has objects with the stack's name that the store does not know.
    allows_namesakes: bool = False
    #: The id of the saved plan that it carries out.
    plan_id: str | None = None
    #: By new path: the old path, the object to take over, or the resource of another stack.
    moves: dict[str, str] = field(default_factory=dict)
    takeovers: dict[str, Takeover] = field(default_factory=dict)
    transfers: dict[str, Transfer] = field(default_factory=dict)
    #: The path that is restarted, and the ids of the rows that this replaces.
    restart: str | None = None
    restarting: list[str] = field(default_factory=list)
    #: By row id: why it is replaced though its properties stay, and the drifted names to repair.
    replacing: dict[str, str] = field(default_factory=dict)
    drifted: dict[str, list[str]] = field(default_factory=dict)
    #: By path: the id of the saved copy that it has yet to go back to.
    restores: dict[str, str] = field(default_factory=dict)

    #: The paths that `--target` named. Without any, the whole stack is applied.
    targets: list[str] = field(default_factory=list)
    #: The paths of the targets with all that they need or contain, and of the nested stacks around
    #: them.
    selected: list[str] = field(default_factory=list)
    entered: list[str] = field(default_factory=list)
    #: The ids of the replaced rows that stay, since resources outside the targets still use them.
    deferred: list[str] = field(default_factory=list)

    #: A standing approval for every step: that of a whole delete, or of a request to the service.
    approves_all: bool = False
    #: The approved steps, by row id. `approved_for_rollback` counts only once a rollback has begun.
    approved: dict[str, Approval] = field(default_factory=dict)
    approved_for_rollback: dict[str, Approval] = field(default_factory=dict)
    #: By row id: what others have added to its object, and a repair may remove.
    approved_removals: dict[str, list[str]] = field(default_factory=dict)
    #: The ids of the rows that serve only during a rolling update.
    spares: list[str] = field(default_factory=list)

    #: An earlier change was unfinished when it began, so a rollback would undo that one too.
    follows_failure: bool = False
    #: The digests of the copy that a rollback returns to, if not to the last good target.
    checkpoint: list[str] | None = None
    #: The stack's tags under its last good target, until another target is reached.
    former_tags: list[str] | None = None
    #: The failure that a rollback follows, from the moment that one is due.
    rollback_cause: str | None = None

    @property
    def is_api_adoption(self) -> bool:
        """Whether it adopts a stack through Heat's API, which builds nothing that the data lacks."""
        return self.unattended and self.action == "ADOPT"

    @property
    def going_back(self) -> bool:
        """Whether the target is an earlier one: that of a rollback or of a snapshot."""
        return self.phase is Phase.ROLLBACK or self.action == "RESTORE" or bool(self.restores)

    @property
    def outlives_owner(self) -> bool:
        """Whether another engine of the service continues the operation if its own engine dies."""
        return self.unattended or self.ticket is not None

    @property
    def is_due(self) -> bool:
        """Whether the operation has not ended, and the service has to finish it."""
        return self.outlives_owner and not self.ended

    def successor(self, kind: str, action: str) -> "OperationRecord":
        """Return a record for the stack's next operation.

        It keeps what an apply has left unfinished, but no approval: whatever the next operation
        destroys needs consent of its own.
        """
        return OperationRecord(
            kind=kind,
            action=action,
            target=copy.copy(self.target),
            adopting=self.adopting,
            moves=dict(self.moves),
            takeovers=dict(self.takeovers),
            transfers=dict(self.transfers),
            replacing=dict(self.replacing),
            restores=dict(self.restores),
            former_tags=copy.copy(self.former_tags),
        )

    def withdraw_approval(self) -> None:
        """Drop every approval, so that the next plan asks again.

        The record gets a new id, so the resources that the operation created are no longer its own
        to delete unasked.
        """
        self.id, self.plan_id = uuid.uuid4().hex, None
        self.approves_all = self.unattended and not self.ended
        self.approved, self.approved_for_rollback, self.spares = {}, {}, []
        self.approved_removals = {}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "OperationRecord":
        typed: dict[str, Any] = {
            "phase": Phase(stored["phase"]),
            "takeovers": {path: Takeover(**one) for path, one in stored["takeovers"].items()},
            "transfers": {at: Transfer(**one) for at, one in stored.get("transfers", {}).items()},
        }
        for name in ("approved", "approved_for_rollback"):
            typed[name] = {
                row: Approval(at, Harm(harm)) for row, (at, harm) in stored[name].items()
            }
        return cls(**stored | typed)
