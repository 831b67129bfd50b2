"""Routes that create, list, show, restore and delete a stack's snapshots."""

import uuid
from typing import Any

from heatlite.api.errors import ApiError
from heatlite.api.http.call import Call
from heatlite.api.http.routing import STACK, Reply, route
from heatlite.api.inputs.definition import files_of
from heatlite.api.inputs.stack_options import check_snapshot_name
from heatlite.api.operations import submission
from heatlite.api.responses import documents, masking
from heatlite.api.routes.changes import ACCEPTED
from heatlite.api.routes.stacks import stored_definition
from heatlite.store.records import IN_PROGRESS, Stack, timestamp

_SNAPSHOT = STACK + "/snapshots/{snapshot}"


@route("POST", STACK + "/snapshots", "stacks:snapshot")
def create(call: Call) -> Any:
    submission.live_root(call, "A snapshot of")
    name = call.body.get("name") or str(uuid.uuid4())
    check_snapshot_name(name)
    submission.submit(call, lambda engine, job: engine.snapshot(call.root.name, name, job))
    return _describe(call, _find(call, name, "name"))


@route("GET", STACK + "/snapshots", "stacks:list_snapshots")
def index(call: Call) -> Any:
    return {"snapshots": [_describe(call, snapshot) for snapshot in _snapshots(call)]}


@route("GET", _SNAPSHOT, "stacks:show_snapshot")
def show(call: Call) -> Any:
    return {"snapshot": _describe(call, _find(call, call.path["snapshot"]))}


@route("DELETE", _SNAPSHOT, "stacks:delete_snapshot")
def delete(call: Call) -> Reply:
    snapshot = _find(call, call.path["snapshot"])
    submission.submit(
        call, lambda engine, job: engine.delete_snapshot(call.root.name, snapshot.id, job)
    )
    return Reply(204)


@route("POST", _SNAPSHOT + "/restore", "stacks:restore_snapshot")
def restore(call: Call) -> Reply:
    name, snapshot = call.root.name, _find(call, call.path["snapshot"])
    submission.submit(call, lambda engine, job: engine.restore(name, snapshot.id, job), renews=True)
    return ACCEPTED


def _snapshots(call: Call) -> list[Stack]:
    return call.tree.snapshots if call.stack.owner_id is None else []


def _find(call: Call, wanted: str, by: str = "id") -> Stack:
    for snapshot in _snapshots(call):
        if getattr(snapshot, by) == wanted:
            return snapshot
    raise ApiError(404, "NotFound", f"Snapshot with id {wanted} not found")


def _describe(call: Call, snapshot: Stack) -> dict[str, Any]:
    definition, limits = stored_definition(call, snapshot), call.service.limits
    mask = masking.DefinitionMask(call, snapshot, definition)
    return {
        "id": snapshot.id,
        "name": snapshot.name,
        "status": IN_PROGRESS if snapshot.action == "INIT" else snapshot.status,
        "status_reason": snapshot.reason or None,
        "creation_time": timestamp(snapshot.created_at or call.tree.root.updated_at),
        "data": {
            "name": call.root.name,
            "id": call.root.id,
            "action": snapshot.action,
            "status": snapshot.status,
            "template": mask.document(documents.template_of(definition, limits)),
            "environment": mask.document(documents.environment_of(definition, limits)),
            "files": mask.files(files_of(definition)),
            "resources": {
                piece.name: {
                    "name": piece.name,
                    "type": piece.type,
                    "resource_id": piece.properties.get("source"),
                    "resource_data": {"snapshot_id": piece.physical_id},
                }
                for piece in call.tree.rows(snapshot)
            },
        },
    }
