"""The request for an apply, as the command line or the service makes it, and the stored record of
the operation that it becomes."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from heatlite.engine.plan.moves import Moves
from heatlite.errors import Refused
from heatlite.store.operation import OperationRecord, Takeover, Transfer
from heatlite.store.records import COMPLETE, Stack
from heatlite.template.definition import Definition


@dataclass(frozen=True)
class UserRequest:
    """What a user wants a stack to become. A tenant of the service may set every field."""

    definition: Definition
    _: KW_ONLY
    #: Whether `definition`, which then needs no template, amends the one that the stack has.
    existing: bool = False
    #: With `existing`, the revision whose definition is amended, if not the stack's latest.
    revision: int | None = None
    #: With `existing`, the parameters whose stored values are forgotten.
    cleared: tuple[str, ...] = ()
    moves: Moves = field(default_factory=dict)
    #: The paths of the only resources to change, with what they need. By default, all.
    targets: tuple[str, ...] = ()
    #: Whether to look for drift, and whether to undo it. A repair always looks.
    refresh: bool = False
    repair: bool = False
    #: Whether a wait condition waits again when the servers that signalled it are replaced.
    wait_again: bool = False
    #: Whether to refuse if the cloud has unknown objects with this stack's name in their markers.
    #: Heat's API does not check, since it reuses names.
    check_namesakes: bool = True


@dataclass(frozen=True)
class RunOptions:
    """How an apply runs, which is no part of its plan. A tenant may set every field."""

    timeout_minutes: float | None = None
    rollback: bool = False
    #: Why the change is made, for the stack's history.
    message: str | None = None

    def __post_init__(self) -> None:
        if (self.timeout_minutes or 0) < 0:
            raise Refused("a timeout cannot be negative")


@dataclass(frozen=True)
class Request(RunOptions, UserRequest):
    """A complete request to apply a definition to a stack.

    Only the engine and the routes of Heat's API set the fields that this class adds.
    """

    #: The path of a resource to replace, with all that depends on it.
    restart: str | None = None
    #: The snapshot to restore.
    snapshot: str | None = None
    #: The moves are an abandoned stack's data, which must outlast any failure.
    adopting: bool = False
    #: For a new stack. False if it is adopted from one whose global environments had no lower rank.
    ranks_environments: bool = True
    #: For the stack's status, if not CREATE for a new stack and UPDATE for any other.
    action: str | None = None
    tags: Sequence[str] | None = None
    #: The facts that a saved plan rested on, which must still hold.
    reviewed: dict[str, Any] | None = None


def apply_record(root: Stack, request: Request, target: dict[str, Any]) -> OperationRecord:
    """Return the stored record for an apply.

    If the definition is the same as last time, the record keeps the earlier operation's approvals.
    """
    earlier = root.operation
    action = "RESTORE" if request.snapshot else "UPDATE" if root.last_good else "CREATE"
    record = earlier.successor("apply", request.action or action)
    record.rollback, record.repair = request.rollback, request.repair
    record.subject, record.message = request.snapshot, request.message
    record.targets, record.allows_namesakes = list(request.targets), not request.check_namesakes
    is_unfinished = root.status != COMPLETE or root.target != root.last_good
    record.follows_failure = bool(root.epoch) and is_unfinished and not root.partly_applied
    if earlier.target != target:
        record.target, record.moves, record.replacing, record.restores = target, {}, {}, {}
        record.transfers = {}
        record.takeovers = record.takeovers if record.adopting else {}
    elif earlier.kind == "apply":
        record.approved, record.spares = dict(earlier.approved), list(earlier.spares)
        record.approved_for_rollback = dict(earlier.approved_for_rollback)
        record.plan_id = earlier.plan_id
        record.approved_removals = dict(earlier.approved_removals) if request.repair else {}
        if not earlier.ended or request.repair:
            record.drifted = dict(earlier.drifted)
        if not earlier.ended or request.restart == earlier.restart:
            record.restart, record.restarting = earlier.restart, list(earlier.restarting)
        if not earlier.ended and earlier.rollback and request.rollback:
            # A crash must not change what the rollback may undo.
            record.id, record.follows_failure = earlier.id, earlier.follows_failure
            record.checkpoint = earlier.checkpoint
    record.adopting |= request.adopting
    if request.moves:
        record.moves = {path: m for path, m in request.moves.items() if isinstance(m, str)}
        record.transfers = {path: m for path, m in request.moves.items() if isinstance(m, Transfer)}
        for path in [path for path, move in record.transfers.items() if move.stack == root.name]:
            record.moves[path] = record.transfers.pop(path).path
        taken = {path: m for path, m in request.moves.items() if isinstance(m, Takeover)}
        record.takeovers = (record.takeovers if record.adopting else {}) | taken
    return record
