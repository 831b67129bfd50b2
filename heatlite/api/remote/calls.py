"""Answers the HTTP calls of `heatlite COMMAND --remote`.

A client calls a method of `Stacks`, the engine's interface. A method that has a `requester`
parameter reports progress, so it runs in the background. The client names that operation with a
ticket, and then follows its transcript (its stored progress messages) or interrupts it.
"""

import itertools
from typing import Any

from heatlite.api.auth.trusts import Grant
from heatlite.api.errors import ApiError, not_found
from heatlite.api.http.call import Call
from heatlite.api.operations.dispatcher import IS_AWAITED, stopping
from heatlite.api.operations.followed import FollowedJob
from heatlite.api.operations.transcripts import Header, Transcript
from heatlite.api.quotas import BODY_SIZE
from heatlite.api.remote.tenant_stacks import TenantStacks
from heatlite.engine import Engine, Result, StackDetails, StackView, UserRequest
from heatlite.remote import messages
from heatlite.remote.messages import Answers, Notice, Position, Progress
from heatlite.remote.methods import METHODS, Method
from heatlite.scheduler import green, now
from heatlite.store.records import IN_PROGRESS, Stack
from heatlite.template.secrets import Secrets

# By default a method starts an operation with the caller's credentials, if no other is running, and
# counts towards the project's limits. These sets list the exceptions, which follow Heat's routes.
#: Methods that may make a new stack.
_CREATING = {"apply", "apply_saved", "adopt", "import_from_heat"}
#: Methods that stop a running operation.
_SUPERSEDING = {"apply", "apply_saved", "adopt", "restart", "restore", "delete"}
#: Methods that store the caller's credentials with the stack.
_RENEWING = _SUPERSEDING | {"abandon"}
_ON_STORED_CREDENTIALS = {"signal", "cancel", "mark_unhealthy"}
_NO_OPERATION = {"signal", "cancel", "import_from_heat"}
_UNLIMITED = {"delete", "abandon", "delete_snapshot", "cancel"}
#: An import makes its cloud session read-only, so it must not use one that other work shares.
_IMPORT = "import_from_heat"
#: Seconds for which a request waits for more of a transcript, and between its looks.
_LONG_POLL, _POLL = 10.0, 0.1
#: Seconds in which an engine that has let go of a stack writes the end of the transcript.
_LAST_WORDS = 5.0
#: Seconds of silence after which a request first checks that the operation is still running.
_FIRST_CHECK = 1.0
_PARTS_AT_ONCE = 50


def choose_stack(call: Call, name: str | None) -> Stack | None:
    """Return the caller's stack of that name, and have `call.root` and `call.tree` stand for it."""
    roots = [] if name is None else call.service.store.within(call.project).roots(name)
    for root in roots:
        _choose(call, root)
        return root
    return None


def _choose(call: Call, root: Stack) -> None:
    call.path |= {"name": root.name, "id": root.id}


def answer(call: Call, method: Method, arguments: dict[str, Any], root: Stack | None) -> Any:
    """Call a method that has no requester, and return its result."""
    stacks = TenantStacks(_engine(call, method, arguments, root), call)
    return getattr(stacks, method.name)(**arguments)


def start(
    call: Call, method: Method, arguments: dict[str, Any], root: Stack | None, told: list[Notice]
) -> Progress:
    """Call a method that has a requester, and return once it has ended, asked or been accepted.

    Its notices are added to `told`, even if it raises.
    """
    service, user_id = call.service, call.caller.access.user_id
    answers: Answers = arguments.pop("requester")
    asked = {key: value for key, value in call.body.items() if key != "requester"}
    digest = service.store.blobs.digest([method.name, asked])
    if root is not None and (ticket := _same_operation(call, root, digest)):
        told.append(messages.Warned("this is running already: attaching to it"))
        return Progress(told, Position(ticket))
    transcript = Transcript(service.store, call.project, answers.ticket)
    if transcript.header() is not None:
        raise ApiError(409, "TicketInUse", "Another operation has this ticket.")
    on_stored = method.name in _ON_STORED_CREDENTIALS
    grant = Grant(None) if on_stored else service.trusts.grant(call.caller)
    stacks = TenantStacks(_engine(call, method, arguments, root, grant), call)

    def check(found: Stack) -> None:
        if is_new := not found.epoch or method.name == _IMPORT:
            found.creator = call.caller.access.username
        if method.name in _CREATING:
            call.authorize("stacks:create" if is_new else "stacks:update")
        if is_new or method.name in _RENEWING:
            found.trust_id, found.token = grant.trust_id, grant.token

    job = FollowedJob(
        check, answers, transcript, user_id, lambda it: Header(user_id, it.id, method.name, digest)
    )
    job.user, job.is_operation = call.caller.access.username, method.name not in _NO_OPERATION
    job.supersedes = method.name in _SUPERSEDING
    if method.name in _UNLIMITED:
        BODY_SIZE.set(None)
    if root is None and method.name in _CREATING:
        call.held.enter_context(service.quotas.new_stack(call.project, arguments["name"]))
    try:
        work = getattr(stacks, method.name)
        service.dispatcher.submit(job, lambda: work(**arguments, requester=job))
    finally:
        told += job.early
    return Progress(told, Position(answers.ticket) if job.root else None)


def follow(call: Call, position: Position) -> Progress:
    """Return the transcript from that position, after waiting a while for there to be more."""
    transcript = Transcript(call.service.store, call.project, position.ticket)
    header = transcript.header()
    if header is None or header.user_id != call.caller.access.user_id:
        raise not_found("operation", position.ticket)
    if root := transcript.root(header):
        _choose(call, root)
    began, check_at, was_running = now(), now() + _FIRST_CHECK, True
    while not (parts := transcript.parts(position.part, _PARTS_AT_ONCE)):
        if not IS_AWAITED.get()() or call.service.dispatcher.is_stopping:
            raise stopping()
        if now() >= check_at:
            is_running = transcript.is_running(root := transcript.root(header))
            if not (is_running or was_running):
                return Progress([_ending_from_record(root, position.ticket)])
            if is_running and now() - began > _LONG_POLL:
                return Progress([], position)
            check_at, was_running = now() + _LAST_WORDS, is_running
        call.turn.close()
        green.pause(_POLL)
    *notices, last = itertools.chain(*parts)
    if isinstance(last, messages.Returned):
        # Give the stored result its type again, so that it can be masked.
        return Progress([*notices, messages.Returned(METHODS[header.method].typed(last.result))])
    later = Position(position.ticket, position.part + len(parts))
    return Progress([*notices, last], None if isinstance(last, messages.Raised) else later)


def interrupt(call: Call, ticket: str) -> None:
    """Stop the caller's own operation as Ctrl-C does, or keep it from beginning."""
    Transcript(call.service.store, call.project, ticket).ask_to_stop(call.caller.access.user_id)


def _engine(
    call: Call,
    method: Method,
    arguments: dict[str, Any],
    root: Stack | None,
    grant: Grant | None = None,
) -> Engine:
    """Return an engine with the credentials that the method runs on."""
    service, trusts = call.service, call.service.trusts
    if root is not None and method.name in _ON_STORED_CREDENTIALS:
        return service.stacks_engine(root)
    is_lasting = grant is not None and method.name != _IMPORT
    cloud = trusts.cloud(grant) if grant and is_lasting else trusts.callers_cloud(call.caller)
    # Whoever may read a stack may read its resources of any type.
    builds = grant is not None or any(isinstance(one, UserRequest) for one in arguments.values())
    return service.engine(call.project, cloud, call.caller if builds else None)


def _same_operation(call: Call, root: Stack, digest: str) -> str | None:
    """The ticket of the running operation, if this user started it with this very call."""
    record, user_id = root.operation, call.caller.access.user_id
    is_running = record.is_due and root.status == IN_PROGRESS and root.action != "ROLLBACK"
    if record.ticket is None or not is_running:
        return None
    transcript = Transcript(call.service.store, call.project, record.ticket)
    header = transcript.header()
    is_same = header is not None and (header.user_id, header.call) == (user_id, digest)
    return record.ticket if is_same and not transcript.is_to_stop(user_id) else None


def _ending_from_record(root: Stack | None, ticket: str) -> Notice:
    """Return an operation's result from the stack's record, if its engine died before reporting it."""
    if root is None or root.operation.ticket != ticket:
        cause = "a newer command has taken over, or the engine was lost before it could report"
        return messages.Raised(f"{cause}: `heatlite events` shows what happened")
    return messages.Returned(Result(StackDetails.of(StackView(root, Secrets(root.secrets)))))
