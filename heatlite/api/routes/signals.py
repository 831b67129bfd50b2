"""Signals to a resource, and its metadata."""

from typing import Any

from heatlite.api import ordering
from heatlite.api.dispatcher import Job, same_stack
from heatlite.api.faults import ApiError
from heatlite.api.routes.resources import find_row
from heatlite.api.web import RESOURCE, Call, route
from heatlite.errors import Refused


@route("GET", RESOURCE + "/metadata", "resource:metadata")
def metadata(call: Call) -> Any:
    return {"metadata": find_row(call).metadata or {}}


@route("POST", RESOURCE + "/signal", "resource:signal")
def signal(call: Call) -> None:
    root, details = ordering.live_root(call), call.json
    path, engine = call.tree.path(find_row(call)), call.service.stacks_engine(root)
    if isinstance(details, dict) and "unset_hook" in details:
        try:
            return engine.clear_hook(root.name, path, str(details["unset_hook"]))
        except Refused as error:
            raise ApiError(400, "InvalidBreakPointHook", str(error)) from None
    job = Job(None, same_stack(root))
    call.service.dispatcher.submit(job, lambda: engine.signal(root.name, path, details, job))
