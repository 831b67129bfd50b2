"""Fills a deployment's input values into a software configuration, for the server's agent to apply.

Heat calls the result a derived configuration.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.plugin import InvalidValue

#: The inputs that every deployment may get, and what they tell the agent.
BUILT_IN = {
    "deploy_server_id": "The server that this is for.",
    "deploy_action": "What is happening to the deployment.",
    "deploy_stack_id": "The deployment's stack.",
    "deploy_resource_name": "The deployment's name in that stack.",
    "deploy_signal_transport": "How to report the outputs.",
    "deploy_signal_id": "Where to report them.",
    "deploy_signal_verb": "The HTTP method to report them with.",
    "deploy_auth_url": "Where to log in to report them.",
    "deploy_username": "The name of the user who reports them.",
    "deploy_user_id": "That user's id.",
    "deploy_password": "That user's password.",
    "deploy_project_id": "The project to log in to.",
    "deploy_region_name": "The region of the endpoint to report them to.",
    "deploy_queue_id": "The Zaqar queue to report them to.",
}


def inputs(
    declared: Iterable[dict[str, Any]], given: Mapping[str, Any], built_in: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Return the inputs with their values. As in Heat, a value is not converted to its type."""
    found = [{**one, "value": given.get(one["name"], one["default"])} for one in declared]
    names = {one["name"] for one in found}
    found += [{"name": n, "type": "String", "value": v} for n, v in given.items() if n not in names]
    return found + [
        {"name": name, "description": BUILT_IN[name], "type": "String", "value": value}
        for name, value in built_in.items()
    ]


def values_of(inputs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {one["name"]: one["value"] for one in inputs}


def substituted(snippet: Any, key: str, values: Mapping[str, Any], strict: bool) -> Any:
    """Return the snippet with an input's value in place of each `{key: name}`."""
    if isinstance(snippet, list):
        return [substituted(item, key, values, strict) for item in snippet]
    if not isinstance(snippet, dict):
        return snippet
    if len(snippet) > 1 or not isinstance(name := snippet.get(key), str):
        return {k: substituted(item, key, values, strict) for k, item in snippet.items()}
    if strict and name not in values:
        cause = f"the configuration uses the input {name!r}, which is neither declared nor given"
        raise InvalidValue(cause, "input_values")
    return values.get(name)
