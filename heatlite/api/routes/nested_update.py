"""Handles a PUT or PATCH of a nested stack, with which Tacker, for one, changes a member of a group."""

import json
from dataclasses import replace
from typing import Any

from heatlite.api.errors import bad_request, forbidden, in_progress, not_supported
from heatlite.api.http.call import Call, as_flag
from heatlite.api.inputs.definition import swift_reader
from heatlite.api.inputs.stack_options import StackOptions
from heatlite.api.operations import submission
from heatlite.api.responses import documents
from heatlite.api.routes.stacks import nested_scope
from heatlite.engine import nested_definition
from heatlite.store.records import Stack
from heatlite.template import names
from heatlite.template.definition import Definition
from heatlite.template.secrets import MASK


def update_nested(call: Call, is_patch: bool, changes: bool) -> None:
    """Start the update. `changes` is false for a PATCH that only repeats what is stored."""
    root, child = submission.live_root(call), call.stack
    if as_flag("converge", call.body.get("converge")):
        raise not_supported("converge for a nested stack, other than through its parent,")
    options = StackOptions.of(call.body, child if is_patch else replace(child, tags=[]))
    request = options.request(_definition(call, is_patch), "UPDATE")

    def check(found: Stack) -> None:
        if is_patch and found.operation.id != root.operation.id:
            raise in_progress(
                "Another update came first, which this one would undo; send it again."
            )

    submission.submit(
        call,
        lambda engine, job: engine.update_child(root.name, child.id, request, job),
        check,
        renews=True,
        changes=changes,
    )


def _definition(call: Call, is_patch: bool) -> Definition:
    """Read the body. The nested stack keeps the files and the environment that it has from its parent."""
    service, scope = call.service, nested_scope(call)
    scopes = [scope, *(owner.scope for owner in scope.owners)]
    if any(one.bound.template.file.startswith(names.OPERATOR) for one in scopes):
        raise forbidden("a template of the service's operator")
    stored = nested_definition(scope)
    if not is_patch:
        if call.body.get("template") is None and not call.body.get("template_url"):
            raise bad_request("No template specified: give template or template_url")
        stored = replace(stored, environments=(), parameters={})
    reader = swift_reader(service.trusts.callers_cloud(call.caller), service.limits)
    given = service.inputs.definition_of(call.body, stored, reader)
    # Drop the operator's environments, which reach the nested stack through its parent.
    own = tuple(name for name in given.environments if not name.startswith(names.OPERATOR))
    real = documents.nested_template(scope)
    if MASK in given.files[given.template] and (shown := documents.with_masks(scope, real)) != real:
        sent = documents.template_of(given, service.limits)
        text = json.dumps(_unmasked(sent, shown, real))
        given = replace(given, files={**given.files, given.template: text})
    return replace(given, environments=own)


def _unmasked(sent: Any, shown: Any, real: Any) -> Any:
    """Put back the secrets of a group's template that was read with masks, edited and sent again."""
    if sent == shown:
        return real
    if isinstance(sent, dict) and isinstance(shown, dict) and shown.keys() == real.keys():
        return {key: _unmasked(one, shown.get(key), real.get(key)) for key, one in sent.items()}
    if isinstance(sent, list) and isinstance(shown, list) and len(sent) == len(shown):
        return list(map(_unmasked, sent, shown, real))
    if MASK in json.dumps(sent):
        raise bad_request(f"The template has {MASK} where no secret was: give the value itself.")
    return sent
