"""Routes that export and abandon a stack, and the reading of the data that adopts it again."""

from typing import Any

from heatlite.api.errors import bad_request, not_supported
from heatlite.api.http.call import Call
from heatlite.api.http.routing import STACK, route
from heatlite.api.inputs.definition import files_of
from heatlite.api.operations import submission
from heatlite.api.operations.dispatcher import Job
from heatlite.api.responses import documents, masking
from heatlite.api.routes.stacks import inspection, stored_definition
from heatlite.engine import Engine, Moves, export, ranks_environments, read_takeovers
from heatlite.scheduler import green
from heatlite.template import document


@route("GET", STACK + "/export", "stacks:export")
def export_stack(call: Call) -> Any:
    submission.live_root(call, "Exporting")
    exported = export(call.tree, None)
    [resources] = masking.stack_data(call, [exported["resources"]])
    data, definition = _inputs(call), stored_definition(call, call.root)
    mask = masking.DefinitionMask(call, call.root, definition)
    data |= {key: mask.document(data[key]) for key in ("template", "environment")}
    _add_templates(resources, {key: mask.document(one) for key, one in _templates(call).items()})
    return exported | data | {"resources": resources, "files": mask.files(data["files"])}


@route("DELETE", STACK + "/abandon", "stacks:abandon")
def abandon(call: Call) -> Any:
    root, data, over = submission.live_root(call, "Abandoning"), _inputs(call), green.event()
    templates = _templates(call)

    def save(exported: dict[str, Any]) -> None:
        data["resources"] = exported["resources"]
        _add_templates(data["resources"], templates)

    def work(engine: Engine, job: Job) -> None:
        job.may_wait = False
        try:
            engine.abandon(root.name, save, job)
        finally:
            if job.root is not None:
                over.send()

    submission.submit(call, work, renews=True)
    # Answer only once the stack is gone, since the client may adopt it straight away.
    over.wait()
    return data


def read_adoption(call: Call) -> tuple[dict[str, Any], Moves, bool]:
    """Split `adopt_stack_data` into the body of an equivalent create, the objects to take over, and
    whether global environments rank below the user's."""
    if not call.service.settings.enable_stack_adopt:
        raise not_supported("Stack Adopt")
    body, data = call.body, call.body["adopt_stack_data"]
    if isinstance(data, str):
        data = document.parse(data, "adopt_stack_data", call.service.limits)
    takeovers = read_takeovers(data)
    merged = {**body, "template": data.get("template"), "template_url": None}
    for key in ("files", "environment"):
        given, stored = body.get(key) or {}, data.get(key) or {}
        if not (isinstance(given, dict) and isinstance(stored, dict)):
            raise bad_request(f"With adopt_stack_data, {key} must be a map.")
        merged[key] = stored | {
            name: {**stored[name], **value} if _are_maps(value, stored.get(name)) else value
            for name, value in given.items()
        }
    return merged | {"environment_files": None}, takeovers, ranks_environments(data)


def _are_maps(*values: Any) -> bool:
    return all(isinstance(value, dict) for value in values)


def _templates(call: Call) -> dict[str, dict[str, Any]]:
    """Return the template of each nested stack that the caller may read, by the stack's id."""
    inspected = inspection(call)
    scopes = (inspected.scope(stack) for stack in call.tree.stacks() if stack.owner_id)
    found = {scope.record.id: documents.nested_template(scope) for scope in scopes if scope}
    return {stack_id: template for stack_id, template in found.items() if template is not None}


def _add_templates(resources: dict[str, Any], templates: dict[str, dict[str, Any]]) -> None:
    """Give each nested stack in exported data its template, with which it can be adopted alone."""
    for entry in resources.values():
        if entry.get("id") in templates:
            entry["template"] = templates[entry["id"]]
        _add_templates(entry.get("resources", {}), templates)


def _inputs(call: Call) -> dict[str, Any]:
    """Return the stack's template, environment and files, unmasked, since adoption needs them."""
    root, limits = call.root, call.service.limits
    definition = stored_definition(call, root)
    return {
        "name": root.name,
        "id": root.id,
        "action": root.action,
        "status": root.status,
        "project_id": root.project,
        "stack_user_project_id": None,
        "tags": root.tags,
        "template": documents.template_of(definition, limits),
        "environment": documents.merged_environment(definition, limits),
        "files": files_of(definition),
    }
