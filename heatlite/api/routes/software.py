"""Routes for software configs and deployments, whether a client or a stack created them."""

import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from heatlite.api.errors import ApiError, bad_request, over_limit
from heatlite.api.guests.access import denied, guest_by_token
from heatlite.api.guests.software_records import Record, SoftwareRecords, page_of_configs
from heatlite.api.http.call import Call
from heatlite.api.http.routing import PROJECT, Reply, route
from heatlite.api.responses import masking
from heatlite.scheduler.sharing import yielding
from heatlite.template.faults import InvalidValue
from heatlite.template.parameters import convert

_CONFIGS, _DEPLOYMENTS = PROJECT + "/software_configs", PROJECT + "/software_deployments"
_NOUNS = {"config": "Software config", "deployment": "Deployment"}
_SUMMARY = ("id", "name", "group", "creation_time")
#: Each type, and the parameter's type that its default is converted to.
_TYPES = {
    "String": None,
    "Number": "number",
    "CommaDelimitedList": "comma_delimited_list",
    "Json": None,
    "Boolean": "boolean",
}
_WORDS = {str: "a string", dict: "an object", list: "a list", bool: "true or false"}
#: The fields that a request may give, and their types.
_CONFIG = {"name": str, "group": str, "config": object, "options": dict}
_NAMED = {"name": str, "type": str, "description": str}
_INPUT = _NAMED | {"default": object, "value": object, "replace_on_change": bool}
_OUTPUT = _NAMED | {"error_output": bool}
_STATE = {
    "config_id": str,
    "action": str,
    "status": str,
    "status_reason": str,
    "input_values": dict,
}


@route("GET", _CONFIGS, "software_configs:index")
def list_configs(call: Call) -> Any:
    page = call.service.store, call.value("marker") or "", call.number("limit")
    if call.flag("global_tenant"):
        call.authorize("software_configs:global_index")
        found = (_summary(one) | {"project": owner} for owner, one in page_of_configs(*page))
    else:
        found = (_summary(one) for _, one in page_of_configs(*page, project=call.project))
    return {"software_configs": _masked(call, found)}


@route("POST", _CONFIGS, "software_configs:create")
def create_config(call: Call) -> Any:
    given = _fields(call.body, _CONFIG | {"inputs": list, "outputs": list})
    config: Record = dict.fromkeys(_CONFIG) | {"options": {}} | given
    _check_lists(call, given.get("inputs", ()))
    config["inputs"] = [_declared(one, _INPUT) for one in yielding(given.get("inputs", ()))]
    config["outputs"] = [
        {"error_output": False} | _declared(one, _OUTPUT)
        for one in yielding(given.get("outputs", ()))
    ]
    return {"software_config": _put(call, "config", {"id": str(uuid.uuid4()), **config})}


@route("GET", _CONFIGS + "/{record}", "software_configs:show")
def show_config(call: Call) -> Any:
    found = _records(call).any_config(call.path["record"]) or _get_or_404(call, "config")
    return {"software_config": next(_masked(call, [found]))}


@route("DELETE", _CONFIGS + "/{record}", "software_configs:delete")
def delete_config(call: Call) -> Reply:
    config_id = call.path["record"]
    if any(one["config_id"] == config_id for one in _records(call).deployments()):
        cause = f"Software config with id {config_id} can not be deleted as it is referenced."
        raise ApiError(400, "InvalidRestrictedAction", cause)
    _records(call).remove("config", _get_or_404(call, "config")["id"])
    return Reply(204)


@route("GET", _DEPLOYMENTS, "software_deployments:index")
def list_deployments(call: Call) -> Any:
    found = _records(call).deployments(call.value("server_id") or None)
    return {"software_deployments": _masked(call, map(_shown, found))}


@route("GET", _DEPLOYMENTS + "/metadata/{server}", None)
def deployed_configs(call: Call) -> Any:
    if (guest := guest_by_token(call)) is None:
        call.authorize("software_deployments:metadata")
    elif guest.row.physical_id != call.path["server"]:
        raise denied()
    records = SoftwareRecords(call.service.store, guest.root.project) if guest else _records(call)
    configs = records.deployed_to(call.path["server"]).values()
    ordered = sorted(configs, key=lambda config: config["name"] or "")
    return {"metadata": ordered if guest else _masked(call, ordered)}


@route("POST", _DEPLOYMENTS, "software_deployments:create")
def create_deployment(call: Call) -> Any:
    given = _fields(call.body, _STATE | {"server_id": str})
    if missing := [name for name in ("server_id", "config_id") if not given.get(name)]:
        raise bad_request(f"{missing[0]} must be given.")
    _get_or_404(call, "config", given["config_id"])
    try:
        _records(call).check_deployable(given["server_id"])
    except InvalidValue as error:
        raise bad_request(str(error)) from None
    blank: Record = dict.fromkeys(_STATE) | {"input_values": {}, "output_values": None}
    made = _put(call, "deployment", blank | given | {"id": str(uuid.uuid4())})
    return {"software_deployment": made}


@route("GET", _DEPLOYMENTS + "/{record}", "software_deployments:show")
def show_deployment(call: Call) -> Any:
    return {"software_deployment": next(_masked(call, [_shown(_get_or_404(call, "deployment"))]))}


@route("PUT", _DEPLOYMENTS + "/{record}", "software_deployments:update")
def update_deployment(call: Call) -> Any:
    given, found = (
        _fields(call.body, _STATE | {"output_values": dict}),
        _standalone_deployment(call),
    )
    if given.get("config_id", found["config_id"]) != found["config_id"]:
        _get_or_404(call, "config", given["config_id"])
        given["derived"] = None
    changed = _put(call, "deployment", given | {"id": found["id"]})
    return {"software_deployment": _shown(changed)}


@route("DELETE", _DEPLOYMENTS + "/{record}", "software_deployments:delete")
def delete_deployment(call: Call) -> Reply:
    _records(call).remove("deployment", _standalone_deployment(call)["id"])
    return Reply(204)


def _records(call: Call) -> SoftwareRecords:
    return SoftwareRecords(call.service.store, call.project)


def _put(call: Call, kind: str, changes: Record) -> Record:
    with call.service.quotas.storing_body(call.project):
        return _records(call).put(kind, changes)


def _masked(call: Call, records: Iterable[Record]) -> Iterator[Record]:
    return masking.project_data(call, call.project, records)


def _get_or_404(call: Call, kind: str, record_id: str | None = None) -> Record:
    record_id = call.path["record"] if record_id is None else record_id
    if (found := _records(call).get(kind, record_id)) is None:
        raise ApiError(404, "NotFound", f"{_NOUNS[kind]} with id {record_id} not found")
    return found


def _standalone_deployment(call: Call) -> Record:
    """Return the deployment in the path, or raise a 409 error if a stack manages it."""
    deployment = _get_or_404(call, "deployment")
    for root, row in _records(call).holders(deployment["id"]):
        cause = f"It is the resource {row.name} under stack {root.name}: signal or update that."
        raise ApiError(409, "HTTPConflict", cause)
    return deployment


def _summary(config: Record) -> Record:
    return {name: config[name] for name in _SUMMARY}


def _shown(deployment: Record) -> Record:
    return {name: value for name, value in deployment.items() if name != "derived"}


def _fields(given: Record, types: dict[str, Any]) -> Record:
    """Return the known fields, type-checked. As in Heat, null and unknown fields are ignored."""
    found = {name: given[name] for name in types if given.get(name) is not None}
    for name, value in found.items():
        if not isinstance(value, types[name]):
            raise bad_request(f"{name} must be {_WORDS[types[name]]}.")
    return found


def _check_lists(call: Call, inputs: Iterable[Any]) -> None:
    """Refuse defaults that would be split into more values than a request may have."""
    most = call.service.settings.max_request_values
    lists = (x for x in inputs if isinstance(x, dict) and x.get("type") == "CommaDelimitedList")
    if sum(str(one.get("default")).count(",") for one in yielding(lists)) > most:
        raise over_limit(f"the inputs exceed the limit of {most} values: [api] max_request_values")


def _declared(given: Any, types: dict[str, Any]) -> Record:
    """Check the declaration of a config's input or output, and fill in its defaults."""
    if not isinstance(given, dict) or given.keys() - types.keys() or not given.get("name"):
        raise bad_request(f"An input or output needs a name, and may have only {', '.join(types)}.")
    found = {"type": "String"} | _fields(given, types)
    if found["type"] not in _TYPES:
        raise bad_request(f"The type of an input or output is one of {', '.join(_TYPES)}.")
    if (kind := _TYPES[found["type"]]) and found.get("default", "") != "":
        try:
            found["default"] = convert(kind, found["default"])
        except ValueError as error:
            raise bad_request(f"The default of the input {found['name']!r}: {error}") from None
    return found
