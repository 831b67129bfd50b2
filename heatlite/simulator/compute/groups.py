"""Server groups and host aggregates. Neither has any effect on where a server runs."""

from typing import Any

from heatlite.simulator.api import Refusal, Request, checked, invalid, text
from heatlite.simulator.compute.base import API
from heatlite.simulator.world import Document, World, public

_ZONE = "availability_zone"


def add_server_group(world: World, name: str, **fields: Any) -> Document:
    defaults = {"name": name, "policy": "anti-affinity", "rules": {}}
    return world.add("server_groups", defaults | fields, {"server_groups": 1})


def add_host(world: World, name: str, **fields: Any) -> Document:
    return world.add("hosts", {"name": name, **fields})


def valid_hints(world: World, hints: Document) -> Document:
    if "group" in hints:
        API.need(world, "server_groups", hints["group"], 400)
    return hints


def _group_view(world: World, request: Request, group: Document) -> Document:
    servers = world.scan("servers", holding=group["id"])
    members = [one["id"] for one in servers if one["scheduler_hints"].get("group") == group["id"]]
    shown = public(group) | {"members": members}
    if request.minor >= 13:
        shown |= {"user_id": world.user_id, "project_id": world.project_id}
    if request.minor < 64:
        shown |= {"policies": [shown.pop("policy")], "metadata": {}}
        del shown["rules"]
    return shown


@API.route("POST", "/os-server-groups")
def _create_group(world: World, request: Request) -> Document:
    fields = ("name policy", "rules") if request.minor >= 64 else ("name policies", "")
    given = checked(request, "server_group", *fields)
    (policy,), rules = given.get("policies") or [given["policy"]], given.get("rules", {})
    kind = policy.removeprefix("soft-") if request.minor >= 15 else policy
    if kind not in ("affinity", "anti-affinity"):
        raise invalid("policy", policy, f"{policy!r} is not one of the policies")
    if rules and policy != "anti-affinity":
        raise Refusal(400, "Only anti-affinity policy supports rules.")
    group = add_server_group(world, text("name", given["name"], 1), policy=policy, rules=rules)
    return {"server_group": _group_view(world, request, group)}


@API.route("GET", "/os-server-groups")
def _groups(world: World, request: Request) -> Document:
    start = int(request.parameter("offset") or 0)
    page = list(world.scan("server_groups"))[start : start + world.knobs.page_size]
    return {"server_groups": [_group_view(world, request, group) for group in page]}


@API.route("GET", "/os-server-groups/{server_groups}")
def _group(world: World, request: Request, group: Document) -> Document:
    return {"server_group": _group_view(world, request, group)}


@API.route("DELETE", "/os-server-groups/{server_groups}", 204)
def _delete_group(world: World, request: Request, group: Document) -> None:
    world.remove(group)


@API.route("GET", "/os-services")
def _services(world: World, request: Request) -> Document:
    common = {"binary": "nova-compute", "status": "enabled", "state": "up"}
    hosts = world.scan("hosts")
    return {"services": [{"id": host["id"], "host": host["name"], **common} for host in hosts]}


def _aggregate_view(aggregate: Document) -> Document:
    return public(aggregate) | {"id": int(aggregate["id"]), _ZONE: aggregate["metadata"].get(_ZONE)}


def _describe(world: World, request: Request, aggregate: Document) -> Document:
    given = checked(request, "aggregate", "", f"name {_ZONE}")
    name = text("name", given.get("name", aggregate["name"]), 1)
    if name != aggregate["name"] and world.where("aggregates", "name", name):
        raise Refusal(409, f"Aggregate {name} already exists.")
    aggregate["name"] = name
    if given.get(_ZONE):
        aggregate["metadata"][_ZONE] = given[_ZONE]
    return {"aggregate": _aggregate_view(aggregate)}


@API.route("POST", "/os-aggregates")
def _create_aggregate(world: World, request: Request) -> Document:
    project = world["settings", "project"]
    project["aggregates"] = project.get("aggregates", 0) + 1
    fields: Document = {"id": str(project["aggregates"]), "name": "", "hosts": [], "metadata": {}}
    return _describe(world, request, world.add("aggregates", fields))


API.route("PUT", "/os-aggregates/{aggregates}")(_describe)


@API.route("GET", "/os-aggregates")
def _aggregates(world: World, request: Request) -> Document:
    return {"aggregates": [_aggregate_view(one) for one in world.scan("aggregates")]}


@API.route("GET", "/os-aggregates/{aggregates}")
def _aggregate(world: World, request: Request, aggregate: Document) -> Document:
    return {"aggregate": _aggregate_view(aggregate)}


@API.route("POST", "/os-aggregates/{aggregates}/action")
def _act(world: World, request: Request, aggregate: Document) -> Document:
    ((action, given),) = request.body.items()
    host, hosts = given.get("host"), aggregate["hosts"]
    if action == "set_metadata":
        if not given["metadata"].get(_ZONE, True):
            raise Refusal(400, "Aggregate does not support empty named availability zone.")
        merged = aggregate["metadata"] | given["metadata"]
        aggregate["metadata"] = {k: text(k, v) for k, v in merged.items() if v is not None}
    elif not world.where("hosts", "name", host) or (action == "remove_host" and host not in hosts):
        raise Refusal(404, f"Compute host {host} could not be found.")
    elif action == "add_host" and host in hosts:
        raise Refusal(409, f"Aggregate {aggregate['id']} already has host {host}.")
    else:
        {"add_host": hosts.append, "remove_host": hosts.remove}[action](host)
    return {"aggregate": _aggregate_view(aggregate)}


@API.route("DELETE", "/os-aggregates/{aggregates}")
def _delete_aggregate(world: World, request: Request, aggregate: Document) -> None:
    if aggregate["hosts"]:
        why = "Host aggregate is not empty"
        raise Refusal(400, f"Cannot remove host from aggregate {aggregate['id']}. Reason: {why}.")
    world.remove(aggregate)
