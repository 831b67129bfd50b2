"""Routes that create, update and delete stacks.

Each reads the request, starts the operation in the background, and answers once the engine has
accepted it. The `check` functions run when the engine holds the stack's lock, to refuse a request
that another has overtaken and to store the request's options.
"""

from dataclasses import replace
from typing import Any

from heatlite.api.errors import ApiError, bad_request, in_progress, not_supported
from heatlite.api.http.call import Call, as_flag
from heatlite.api.http.routing import PROJECT, STACK, Reply, route
from heatlite.api.inputs.definition import swift_reader
from heatlite.api.inputs.stack_options import StackOptions
from heatlite.api.operations import submission
from heatlite.api.operations.dispatcher import Job
from heatlite.api.responses import views
from heatlite.api.routes.adoption import read_adoption
from heatlite.api.routes.nested_update import update_nested
from heatlite.api.routes.stacks import stored_definition
from heatlite.engine import Busy, Request, check_name
from heatlite.store.records import Stack
from heatlite.template.definition import Definition

ACCEPTED = Reply(202, {"code": "202 Accepted", "title": "Accepted", "message": "It has begun."})
#: The fields of a PATCH for which even an empty or false value is a change.
_OPTIONS = ("tags", "disable_rollback", "timeout_mins")


@route("POST", PROJECT + "/stacks", "stacks:create")
def create(call: Call) -> Reply:
    service, name, body = call.service, new_name(call), call.body
    options = StackOptions.of(body)
    if body.get("adopt_stack_data"):
        body, takeovers, ranks = read_adoption(call)
        request = options.request(read_definition(call, body), "ADOPT")
        request = replace(request, moves=takeovers, adopting=True, check_namesakes=False)
        request = replace(request, rollback=False, ranks_environments=ranks)
    else:
        request = options.request(read_definition(call, body), "CREATE")
    engine, grant = submission.working_engine(call, None)

    def check(root: Stack) -> None:
        if root.epoch:
            raise _exists(name)
        options.record_in(root)
        root.creator = call.caller.access.username
        root.trust_id, root.token = grant.trust_id, grant.token

    job = Job(check, user=call.caller.access.username)
    try:
        with service.quotas.new_stack(call.project, name):
            service.dispatcher.submit(job, lambda: engine.apply(name, request, job))
    except Busy:
        raise _exists(name) from None
    assert job.root is not None
    url = call.url(call.project, job.root)
    shown = {"id": job.root.id, "links": [views.link("self", url)]}
    return Reply(201, {"stack": shown}, {"Location": url})


@route("PUT", STACK, "stacks:update")
@route("PATCH", STACK, "")
def update(call: Call) -> Reply:
    is_patch = call.request.method == "PATCH"
    changes = not is_patch or any(
        value is not None if key in _OPTIONS else value for key, value in call.body.items()
    )
    if is_patch:
        call.authorize("stacks:update_patch" if changes else "stacks:update_no_change")
    if call.stack.owner_id is not None:
        update_nested(call, is_patch, changes)
        return ACCEPTED
    root = updatable_root(call)
    options, request = read_update(call, root)

    def check(found: Stack) -> None:
        if is_patch and found.target != root.target:
            cause = "Another update came first, which this one would undo; send it again."
            raise in_progress(cause)
        options.record_in(found)

    submission.submit(
        call,
        lambda engine, job: engine.apply(root.name, request, job),
        check,
        supersedes=True,
        renews=True,
        changes=changes,
    )
    return ACCEPTED


@route("DELETE", STACK, "stacks:delete")
def delete(call: Call) -> Reply:
    name, stack = call.root.name, call.stack
    if stack.owner_id is None:
        submission.submit(
            call, lambda engine, job: engine.delete(name, job), supersedes=True, renews=True
        )
    else:
        submission.submit(call, lambda engine, job: engine.delete_child(name, stack.id, job))
    return Reply(204)


def new_name(call: Call) -> str:
    """Return the name for a new stack, after checking that it is valid and free."""
    name = call.body.get("stack_name")
    if not isinstance(name, str):
        raise bad_request("No stack name specified")
    check_name(name)
    if call.service.store.within(call.project).roots(name):
        raise _exists(name)
    return name


def read_update(call: Call, root: Stack) -> tuple[StackOptions, Request]:
    """Read the body of an update, or of its preview."""
    is_patch = call.request.method == "PATCH"
    # As in Heat, a PUT keeps the timeout and the rollback, but not the tags.
    options = StackOptions.of(call.body, root if is_patch else replace(root, tags=[]))
    repair = as_flag("converge", call.body.get("converge"))
    definition = read_definition(call, call.body, root if is_patch else None)
    return options, options.request(definition, "UPDATE", repair)


def updatable_root(call: Call) -> Stack:
    """Return the stack in the path, or raise an error if its state allows no update."""
    root = submission.live_root(call, "Previewing an update of")
    if root.suspended or root.state == "DELETE_IN_PROGRESS":
        state = "suspended" if root.suspended else "deleting"
        raise not_supported(f"Updating a stack when it is {state}")
    return root


def read_definition(call: Call, body: dict[str, Any], amended: Stack | None = None) -> Definition:
    """Read the definition in `body`. With `amended`, apply it on top of that stack's own."""
    service = call.service
    reader = swift_reader(service.trusts.callers_cloud(call.caller), service.limits)
    stored = stored_definition(call, amended) if amended else None
    return service.inputs.definition_of(body, stored, reader)


def _exists(name: str) -> ApiError:
    return ApiError(409, "StackExists", f"The Stack ({name}) already exists.")
