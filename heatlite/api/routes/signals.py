"""Signals to a resource, and its metadata, for the project's users and for its own guest."""

from typing import Any

from heatlite.api import ordering
from heatlite.api.faults import ApiError
from heatlite.api.guests.access import Place, denied, guest_by_token
from heatlite.api.guests.delivery import deliver, deliver_from
from heatlite.api.routes.resources import find_row
from heatlite.api.web import RESOURCE, Call, route
from heatlite.errors import Refused


@route("GET", RESOURCE + "/metadata", None)
def metadata(call: Call) -> Any:
    if (place := guest_by_token(call)) is None:
        call.authorize("resource:metadata")
        place = Place(call.service, call.root, call.stack, find_row(call))
    elif not place.is_at(call.path["id"], call.path["resource"]):
        raise denied()
    return {"metadata": place.metadata()}


@route("POST", RESOURCE + "/signal", None)
def signal(call: Call) -> None:
    if guest := guest_by_token(call):
        return deliver_from(call, guest)
    call.authorize("resource:signal")
    root, details, row = ordering.live_root(call), call.json, find_row(call)
    if not (isinstance(details, dict) and "unset_hook" in details):
        return deliver(call, Place(call.service, root, call.stack, row))
    engine = call.service.stacks_engine(root)
    try:
        return engine.clear_hook(root.name, call.tree.path(row), str(details["unset_hook"]))
    except Refused as error:
        raise ApiError(400, "InvalidBreakPointHook", str(error)) from None
