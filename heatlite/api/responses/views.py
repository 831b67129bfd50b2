"""Converts stored stacks, outputs and resources into the JSON that Heat's API returns.

The routes share these functions. `call` is the HTTP request, `root` is the top-level stack that a nested
`stack` is under, and a row is the stored record of a resource.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from heatlite.api.errors import output_error
from heatlite.api.http.call import Call
from heatlite.api.responses import reasons
from heatlite.engine import StackView
from heatlite.store.records import Row, Stack, timestamp
from heatlite.template.secrets import Secrets


def link(rel: str, href: str) -> dict[str, str]:
    return {"href": href, "rel": rel}


def stack_summary(call: Call, root: Stack, stack: Stack) -> dict[str, Any]:
    """Return a stack as it appears in a list."""
    owner = call.service.store.search.rows(id=stack.owner_id) if stack.owner_id else []
    return {
        "id": stack.id,
        "links": [link("self", call.url(root.project, stack))],
        "stack_name": stack.name,
        "description": stack.description,
        "stack_status": stack.state,
        "stack_status_reason": reasons.of_record(stack),
        "creation_time": timestamp(stack.created_at),
        "updated_time": timestamp(stack.changed_at),
        "deletion_time": timestamp(stack.deleted_at),
        "stack_owner": root.creator,
        "parent": owner[0].stack_id if owner else None,
        "stack_user_project_id": None,
        "tags": stack.tags,
    }


def stack_details(call: Call, root: Stack, stack: Stack, secrets: Secrets) -> dict[str, Any]:
    """Return a stack with its masked parameters and its options, but without outputs."""
    pseudo = {
        "OS::stack_id": stack.id,
        "OS::stack_name": stack.name,
        "OS::project_id": root.project,
    }
    values = StackView(stack, secrets).parameters
    description = stack.description or "No description"
    return stack_summary(call, root, stack) | {
        "description": description,
        "template_description": description,
        "parameters": pseudo | {name: _as_text(value) for name, value in values.items()},
        "disable_rollback": not stack.rolls_back,
        "timeout_mins": root.timeout_given,
        "capabilities": [],
        "notification_topics": [],
    }


def output(name: str, stored: dict[str, Any], with_value: bool = True) -> dict[str, Any]:
    """Return one stored output, with or without its value."""
    shown = {"output_key": name, "description": stored["description"] or "No description given"}
    if with_value:
        shown["output_value"] = stored["value"]
        if stored["error"]:
            shown["output_error"] = output_error(stored)
    return shown


def physical_id(row: Row) -> str:
    """Return a resource's `physical_resource_id`.

    Clients detect a replacement by it, so a resource without a cloud object shows its row's id.
    """
    return row.physical_id or (row.id if row.created else "")


def resource_summary(row: Row, required_by: Iterable[str]) -> dict[str, Any]:
    """Return a resource as it appears in a list, without links."""
    return {
        "resource_name": row.name,
        "resource_type": row.type,
        "resource_status": row.state,
        "resource_status_reason": reasons.of_record(row),
        "physical_resource_id": physical_id(row),
        "creation_time": timestamp(row.created_at),
        "updated_time": timestamp(row.updated_at),
        "required_by": sorted(required_by),
    }


def dependants(rows: Iterable[Row]) -> dict[str, set[str]]:
    """Map each row's id to the names of the resources that require it."""
    found = defaultdict(set)
    for row in rows:
        for required in row.requires:
            found[required].add(row.name)
    return found


def _as_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ",".join(value)
    return json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)
