"""Routes that signal a resource and read its metadata.

The project's users may call them, and so may the resource's guest: the agent on a server, whose
credentials are valid for that one resource.
"""

from typing import Any

from heatlite.api.errors import ApiError
from heatlite.api.guests.access import StoredResource, denied, guest_by_token
from heatlite.api.guests.signals import deliver, deliver_from
from heatlite.api.http.call import Call
from heatlite.api.http.routing import RESOURCE, route
from heatlite.api.operations import submission
from heatlite.api.quotas import Queue
from heatlite.api.responses import masking
from heatlite.api.routes.resources import find_row
from heatlite.errors import Refused


@route("GET", RESOURCE + "/metadata", None)
def metadata(call: Call) -> Any:
    if (resource := guest_by_token(call)) is None:
        call.authorize("resource:metadata")
        resource = StoredResource(call.service, call.root, call.stack, find_row(call))
        shown = {"metadata": resource.metadata()}
        return next(masking.project_data(call, call.root.project, [shown]))
    if not resource.is_at(call.path["id"], call.path["resource"]):
        raise denied()
    return {"metadata": resource.metadata()}


@route("POST", RESOURCE + "/signal", None, Queue.SIGNALS)
def signal(call: Call) -> None:
    if guest := guest_by_token(call):
        return deliver_from(call, guest)
    call.authorize("resource:signal")
    root, details, row = submission.live_root(call), call.json, find_row(call)
    resource = StoredResource(call.service, root, call.stack, row)
    if not (isinstance(details, dict) and "unset_hook" in details):
        if details not in (None, {}):
            call.authorize("resource:signal_with_data")
        return deliver(call, resource)
    engine = call.service.stacks_engine(root)
    try:
        engine.clear_hook(root.name, str(resource.address()), str(details["unset_hook"]))
    except Refused as error:
        raise ApiError(400, "InvalidBreakPointHook", str(error)) from None
