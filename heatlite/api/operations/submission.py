"""Starts the background operation for an API request that changes a stack.

The routes call `submit`, which chooses the credentials that the work runs on, hands it to the
dispatcher, and returns once the engine has accepted it. `call` is the HTTP request.
"""

from collections.abc import Callable

from heatlite.api.auth.trusts import Grant
from heatlite.api.errors import in_progress, not_found, not_supported
from heatlite.api.http.call import Call
from heatlite.api.operations.dispatcher import Job, same_stack
from heatlite.engine import Busy, Engine
from heatlite.scheduler import green, now, sharing
from heatlite.store.records import IN_PROGRESS, Stack

#: Seconds to wait for an owner that is only ending its work, or handling a signal.
_BUSY_TIMEOUT = 10.0


def live_root(call: Call, doing: str | None = None) -> Stack:
    """Return the root of the stack in the path, or raise a 404 error if it was deleted.

    With `doing`, a phrase such as "Updating", a nested stack is refused too.
    """
    if call.root.deleted_at is not None:
        raise not_found("Stack", call.stack.name)
    if doing and call.stack.id != call.root.id:
        raise not_supported(f"{doing} a nested stack, other than through its parent,")
    return call.root


def working_engine(call: Call, root: Stack | None) -> tuple[Engine, Grant]:
    """Return the engine and the credentials with which to change a stack.

    These are the caller's, except that an administrator changes another project's stack with that
    stack's own credentials.
    """
    service, project = call.service, root.project if root else call.project
    is_foreign = root is not None and project != call.project
    grant = Grant.of(root) if root and is_foreign else service.trusts.grant(call.caller)
    return service.engine(project, service.trusts.cloud(grant), call.caller), grant


def submit(
    call: Call,
    work: Callable[[Engine, Job], object],
    check: Callable[[Stack], None] | None = None,
    *,
    supersedes: bool = False,
    renews: bool = False,
    changes: bool = True,
) -> None:
    """Start an operation on the stack in the path, and return once it is accepted.

    With `renews`, as for an update, restore or delete, the caller's credentials are stored with the
    stack. If `changes` is false, a short-lived token does not replace a stored trust.
    """
    root = live_root(call)
    # An administrator's change counts towards the limits of the stack's own project.
    sharing.work_for(root.project)
    engine, grant = working_engine(call, root)
    # A reader's check, or an alarm's short-lived token, must not replace the stored trust that
    # signals need.
    is_lasting = grant.token is None

    def check_and_renew(found: Stack) -> None:
        same_stack(root)(found)
        if check is not None:
            check(found)
        if renews and (changes or is_lasting or found.trust_id is None):
            found.trust_id, found.token = grant.trust_id, grant.token

    def attempt() -> None:
        job = Job(check_and_renew, supersedes, call.caller.access.username)
        call.service.dispatcher.submit(job, lambda: work(engine, job))

    retry_while_busy(call, attempt)


def retry_while_busy(call: Call, attempt: Callable[[], None]) -> None:
    """Call `attempt`, and retry briefly while the stack is locked but has no action in progress.

    If an action is in progress, raise a 409 error at once.
    """
    deadline = now() + _BUSY_TIMEOUT
    while True:
        try:
            found = call.service.store.search.by_id(call.root.id)
            if found is None or found[0].deleted_at is not None:
                raise not_found("Stack", call.stack.name)
            return attempt()
        except Busy:
            root = found[0] if found else call.root
            if root.status == IN_PROGRESS or now() > deadline:
                cause = f"Stack {root.name} already has an action ({root.action}) in progress."
                raise in_progress(cause) from None
            green.pause(0.05)
