"""Delivers the signal in an HTTP request to its resource, such as a wait handle or a scaling policy.

The routes of both Heat's API and the CloudFormation API call this. The work runs as a background
job, with the stack's own credentials.
"""

import contextlib

from heatlite.api.errors import ApiError, not_supported, over_limit
from heatlite.api.guests.access import StoredResource, denied
from heatlite.api.http.call import Call
from heatlite.api.operations.dispatcher import Job, same_stack
from heatlite.engine import SignalRefused, may_change_stack
from heatlite.store.records import Stack

_LARGEST = 2**20
#: Thousands of guests may signal at once, so only a longer signal waits for a turn.
_SHORT = 2**16


class _SynchronousJob(Job):
    """A job whose request is answered only once the signal has been handled."""

    def accepted(self, root: Stack) -> None:
        self.root = root


def check_size(call: Call) -> None:
    """Refuse a request that is too large for a signal."""
    if (call.request.content_length or 0) > _LARGEST or len(call.content) > _LARGEST:
        raise over_limit(f"A signal has a fixed limit of {_LARGEST} bytes.")


def deliver(call: Call, resource: StoredResource, row_id: str | None = None) -> None:
    """Send the request's body to a resource as a signal.

    A signal that changes the stack may take long, so its request is answered once it is stored.
    """
    check_size(call)
    root, row, service, details, path = (
        resource.root,
        resource.row,
        call.service,
        call.json,
        resource.address(),
    )
    kind = service.registry.plugin(row.plugin) if row.started else None
    if kind is not None and not kind.handles("signal"):
        raise ApiError(400, "ResourceActionNotSupported", f"The type {row.type} takes no signals.")
    is_slow = kind is not None and may_change_stack(kind) and not root.suspended
    job = (Job if is_slow else _SynchronousJob)(same_stack(root))
    job.is_operation, job.project = False, root.project
    # A signed URL names no user.
    with contextlib.suppress(ApiError):
        job.user = call.caller.access.username
    engine = service.stacks_engine(root)
    try:
        service.dispatcher.submit(
            job, lambda: engine.signal(root.name, str(path), details, job, row_id)
        )
    except SignalRefused as refusal:
        if refusal.kind == "suspended":
            raise not_supported("Signal resource during SUSPEND") from None
        # As in Heat, an answer that nothing waits for is ignored. An agent would keep resending it.
        if refusal.kind != "unawaited":
            raise


def deliver_from(call: Call, guest: StoredResource) -> None:
    """Deliver a guest's signal to the resource in the path, which must be the guest's own."""
    if not guest.is_at(call.path["id"], call.path["resource"]):
        raise denied()
    if (call.request.content_length or 0) > _SHORT or call.request.get_header("Transfer-Encoding"):
        call.queue_for(guest.root.project)
    deliver(call, guest, guest.row.id)
