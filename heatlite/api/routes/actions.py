"""The route `POST /stacks/{name}/{id}/actions`, which suspends, resumes or checks a stack, or
cancels its update.

The body names one action. A cancel is passed to the running operation, and any other action is
started in the background.
"""

from heatlite.api.errors import bad_request, not_supported
from heatlite.api.http.call import Call
from heatlite.api.http.routing import STACK, route
from heatlite.api.operations import submission
from heatlite.api.quotas import Queue
from heatlite.engine import UNATTENDED
from heatlite.store.records import IN_PROGRESS

#: The actions that cancel, and whether each rolls back.
_CANCELS = {"cancel_update": True, "cancel_without_rollback": False}
_ACTIONS = ("suspend", "resume", "check", *_CANCELS)


@route("POST", STACK + "/actions", "", Queue.CONTROL)
def act(call: Call) -> None:
    if len(call.body) != 1 or (action := next(iter(call.body))) not in _ACTIONS:
        raise bad_request(f"The body must name exactly one action of {', '.join(_ACTIONS)}.")
    call.authorize(f"actions:{action}")
    root = submission.live_root(call, "An action on")
    if action not in _CANCELS:
        submission.submit(call, lambda engine, job: engine.perform(root.name, action, job))
        return
    cancellable = ("UPDATE",) if _CANCELS[action] else ("CREATE", "UPDATE")
    if root.status != IN_PROGRESS or root.action not in cancellable:
        raise not_supported(f"Cancelling update when stack is {root.state}")
    call.service.stacks_engine(root).cancel(root.name, _CANCELS[action], UNATTENDED)
