"""Simulated Mistral. An execution runs no task, and returns its workflow's `output` unevaluated."""

import json
from typing import Any
from urllib.parse import unquote

import yaml

from heatlite.simulator.api import WSME, Api, Refusal, Request, checked
from heatlite.simulator.state import CloudState, Document, change, public, timestamp

API = Api(
    "workflow",
    "mistral",
    "workflow",
    "v2",
    {f"{kind}s": f"{kind} not found [identifier={{}}]" for kind in ("workflow", "cron_trigger")},
    lambda refusal: {"faultcode": "Client", "faultstring": refusal.message},
    wording=WSME,
    catalogued_as="workflowv2",
    is_raw=True,
)
_KIND = "/(?P<kind>workflows|cron_triggers|executions)"


def _need(cloud: CloudState, kind: str, name_or_id: str) -> Document:
    if not (found := cloud.named(kind, unquote(name_or_id))):
        raise Refusal(404, f"Not found among the {kind} [identifier={name_or_id}]")
    return found


def _add(cloud: CloudState, kind: str, fields: Document) -> Document:
    if "name" in fields and cloud.named(kind, fields["name"]):
        raise Refusal(409, f"Duplicate entry for {kind}: {fields['name']}")
    return cloud.add(kind, fields | {"created_at": timestamp(cloud.now, ""), "updated_at": None})


def add_workflow(cloud: CloudState, name: str, **fields: Any) -> Document:
    spec = {"version": "2.0", name: {"tasks": {"only": {"action": "std.noop"}}}}
    return _add(cloud, "workflows", {"name": name, "definition": yaml.safe_dump(spec)} | fields)


@API.route("GET", _KIND)
def _index(cloud: CloudState, request: Request, kind: str) -> Document:
    return {kind: [public(one) for one in cloud.scan(kind)]}


@API.route("GET", _KIND + "/{name}")
def _show(cloud: CloudState, request: Request, kind: str, name: str) -> Document:
    return public(_need(cloud, kind, name))


@API.route("DELETE", _KIND + "/{name}", 204)
def _delete(cloud: CloudState, request: Request, kind: str, name: str) -> None:
    document = _need(cloud, kind, name)
    if cloud.where("cron_triggers", "workflow_id", document["id"]):
        raise Refusal(400, "Can't delete workflow that has cron triggers associated.")
    cloud.remove(document)


@API.route("POST", "/workflows", 201)
@API.route("PUT", "/workflows")
def _define(cloud: CloudState, request: Request) -> Document:
    if request.headers.get("accept") == "application/json":
        raise Refusal(406, "Not Acceptable")
    text = request.content.encode("latin-1").decode()
    try:
        ((name, spec),) = (one for one in yaml.safe_load(text).items() if one[0] != "version")
    except yaml.YAMLError as error:
        raise Refusal(400, f"Definition could not be parsed: {error}") from None
    if not all(spec.values()) or "tasks" not in spec:
        raise Refusal(400, "Invalid DSL: a part is empty or missing")
    is_new = request.method == "POST"
    workflow = add_workflow(cloud, name) if is_new else _need(cloud, "workflows", name)
    workflow.update(definition=text, tags=spec.get("tags", []))
    return {"workflows": [public(workflow)]}


@API.route("POST", "/cron_triggers", 201)
def _schedule(cloud: CloudState, request: Request) -> Document:
    optional = "workflow_input pattern first_execution_time remaining_executions"
    given = checked(request, None, "name workflow_name", optional, wording=WSME)
    workflow = _need(cloud, "workflows", given["workflow_name"])
    # The pattern is not worked out.
    first = given.get("first_execution_time") or timestamp(cloud.now + 60, "")
    usual = {"workflow_id": workflow["id"], "next_execution_time": first}
    usual["remaining_executions"] = None if "pattern" in given else 1
    return public(_add(cloud, "cron_triggers", usual | given))


@API.route("POST", "/executions", 201)
def _execute(cloud: CloudState, request: Request) -> Document:
    """Start an execution. Executions are history, so `Simulator.inventory` does not list them."""
    given = checked(request, None, "id workflow_name", "input params description", wording=WSME)
    if execution := cloud.get("executions", given["id"]):
        return public(execution)
    workflow = _need(cloud, "workflows", given["workflow_name"])
    spec = yaml.safe_load(workflow["definition"])[workflow["name"]]
    execution = _add(cloud, "executions", given | {"state": "RUNNING", "output": "{}"})
    outcome = {"state": "SUCCESS", "output": json.dumps(spec.get("output", {}))}
    if reason := cloud.failure("workflows", "run"):
        outcome = {"state": "ERROR", "state_info": reason}
    cloud.later(cloud.timings.action, change, execution, **outcome)
    return public(execution)
