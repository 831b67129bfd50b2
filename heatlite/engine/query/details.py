"""The plain data classes that commands such as `list`, `show` and `resources` get back from the engine.

They hold no stored record, so the service can send them to a remote client as they are.
"""

from dataclasses import dataclass, field
from typing import Any, Self

from heatlite.engine.query.views import StackView
from heatlite.store.records import Event, Record, Row


@dataclass(frozen=True)
class StackSummary:
    """A stack as a list of stacks shows it."""

    id: str
    name: str
    #: Such as CREATE_COMPLETE.
    state: str
    reason: str
    created_at: float
    updated_at: float
    #: The name of the cloud that it lives in, if it needs one.
    cloud: str | None

    @classmethod
    def of(cls, view: StackView) -> "StackSummary":
        record = view.record
        cloud = record.cloud["name"] if record.cloud else None
        return StackSummary(record.id, record.name, *_progress(record), cloud)


@dataclass(frozen=True)
class StackDetails(StackSummary):
    """A stack as `show` shows it. Only `secret_outputs` holds secrets in clear."""

    action: str
    #: Whether its last operation failed or was rolled back.
    failed: bool
    #: Whether an apply of the stack has ever succeeded.
    was_built: bool
    description: Any
    parameters: dict[str, Any]
    outputs: dict[str, Any]
    output_errors: dict[str, str]
    #: Where the last failure was: `path`, `location`, `request_id`.
    failure: dict[str, Any] | None
    protection: dict[str, bool]
    #: The path and hook of each resource that is waiting for a hook to be cleared.
    paused: list[list[str]]
    #: The paths that `--target` has applied since the whole stack last was.
    partly_applied: list[str]
    #: The outputs that are masked in `outputs`. For a caller who may not see them, each is null.
    secret_outputs: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, view: StackView) -> Self:
        record, outputs = view.record, view.masked_outputs
        return cls(
            **vars(StackSummary.of(view)),
            action=record.action,
            failed=view.failed,
            was_built=record.last_good is not None,
            description=record.description,
            parameters=view.parameters,
            outputs=outputs,
            output_errors={name: view.secrets.mask(e) for name, e in view.output_errors.items()},
            failure=record.failure,
            protection=record.protection,
            paused=record.paused,
            partly_applied=record.partly_applied,
            secret_outputs={name: v for name, v in view.outputs.items() if v != outputs[name]},
        )


@dataclass(frozen=True)
class ResourceSummary:
    """A resource as a list of resources shows it."""

    path: str
    type: str
    #: The built-in or installed type that `type` leads to.
    plugin: str
    physical_id: str | None
    state: str
    reason: str
    created_at: float
    updated_at: float

    @classmethod
    def of(cls, path: str, row: Row) -> "ResourceSummary":
        return ResourceSummary(path, row.type, row.plugin, row.physical_id, *_progress(row))


@dataclass(frozen=True)
class ResourceDetails(ResourceSummary):
    """A resource with its properties and attributes."""

    #: All that its type declares, with the defaults.
    properties: dict[str, Any]
    attributes: dict[str, Any]


@dataclass(frozen=True)
class SnapshotSummary:
    """A snapshot as a list of snapshots shows it."""

    id: str
    name: str
    state: str
    reason: str
    created_at: float


@dataclass(frozen=True)
class EventLog:
    """The events that a timeline is drawn from."""

    events: list[Event]
    #: The present time, if an operation may still be running.
    running_at: float | None


@dataclass(frozen=True)
class Result:
    """The result of an operation that began, whether it succeeded or failed."""

    stack: StackDetails
    #: The path and id of each object that was left in the cloud.
    retained: list[tuple[str, str]] = field(default_factory=list)
    #: The kind of the command from another process that stopped the operation.
    stopped_by: str | None = None
    cloud_calls: int = 0


@dataclass(frozen=True)
class Imported:
    """A stack that was imported from Heat, with its resources."""

    stack: StackDetails
    resources: list[ResourceSummary]


def _progress(record: Record) -> tuple[str, str, float, float]:
    return record.state, record.reason, record.created_at, record.updated_at
