"""Simulated Nova's server groups and host aggregates. Neither affects where a server runs.

Each `Nova(...)` call below declares one kind of object, with its fields and REST routes.
"""

from heatlite.simulator.api import Refusal, Request, checked, invalid, since, text
from heatlite.simulator.collection import REQUIRED, UNSET, Unique
from heatlite.simulator.compute.base import API, Nova
from heatlite.simulator.state import CloudState, Document

_ZONE = "availability_zone"


def valid_hints(cloud: CloudState, hints: Document) -> Document:
    if "group" in hints:
        API.need(cloud, "server_groups", hints["group"], 400)
    return hints


def _extra_group_fields(cloud: CloudState, request: Request, group: Document) -> Document:
    servers = cloud.scan("servers", holding=group["id"])
    members = [one["id"] for one in servers if one["scheduler_hints"].get("group") == group["id"]]
    owner = {"user_id": group.get("user_id", cloud.user_id), "project_id": cloud.project_id}
    return owner | {"members": members, "policies": [group["policy"]], "metadata": {}}


def _make_group(cloud: CloudState, request: Request, given: Document) -> Document:
    (policy,), rules = given.get("policies") or [given["policy"]], given.get("rules", {})
    kind = policy.removeprefix("soft-") if request.minor >= 15 else policy
    if kind not in ("affinity", "anti-affinity"):
        raise invalid("policy", policy, f"{policy!r} is not one of the policies")
    if rules and policy != "anti-affinity":
        raise Refusal(400, "Only anti-affinity policy supports rules.")
    return GROUPS.create(cloud, name=text("name", given["name"], 1), policy=policy, rules=rules)


@API.route("GET", "/os-server-groups")
def _groups(cloud: CloudState, request: Request) -> Document:
    start = int(request.parameter("offset") or 0)
    page = list(cloud.scan("server_groups"))[start : start + cloud.knobs.page_size]
    return {"server_groups": [GROUPS.view(cloud, request, group) for group in page]}


GROUPS = Nova(
    "server_groups",
    "Instance group",
    path="/os-server-groups",
    routes="post show destroy",
    private=True,
    quota="server_groups",
    create_only={("name", "policy", "policies"): REQUIRED, "rules": {}},
    read_only={("members", "metadata", "user_id", "project_id"): UNSET},
    versions={
        ("policies", "metadata"): range(64),
        ("policy", "rules"): since(64),
        ("user_id", "project_id"): since(13),
    },
    nested={"rules": "max_server_per_host"},
    make=_make_group,
    extra_fields=_extra_group_fields,
)


@API.route("GET", "/os-services")
def _services(cloud: CloudState, request: Request) -> Document:
    common = {"binary": "nova-compute", "status": "enabled", "state": "up"}
    hosts = cloud.scan("hosts")
    return {"services": [{"id": host["id"], "host": host["name"], **common} for host in hosts]}


def _make_aggregate(cloud: CloudState, request: Request, given: Document) -> Document:
    project = cloud["settings", "project"]
    project["aggregates"] = project.get("aggregates", 0) + 1
    return AGGREGATES.create(cloud, id=str(project["aggregates"]), **given)


def _validate_aggregate(cloud: CloudState, aggregate: Document, before: Document) -> None:
    text("name", aggregate["name"], 1)
    if zone := aggregate.pop(_ZONE, None):
        aggregate["metadata"][_ZONE] = zone


def _before_delete_aggregate(cloud: CloudState, aggregate: Document) -> None:
    if aggregate["hosts"]:
        why = "Host aggregate is not empty"
        raise Refusal(400, f"Cannot remove host from aggregate {aggregate['id']}. Reason: {why}.")


@API.route("POST", "/os-aggregates/{aggregates}/action")
def _act(cloud: CloudState, request: Request, aggregate: Document) -> Document:
    [action] = request.body
    given = checked(request, action, "metadata" if action == "set_metadata" else "host")
    host, hosts = given.get("host"), aggregate["hosts"]
    if action == "set_metadata":
        if not given["metadata"].get(_ZONE, True):
            raise Refusal(400, "Aggregate does not support empty named availability zone.")
        merged = aggregate["metadata"] | given["metadata"]
        aggregate["metadata"] = {k: text(k, v) for k, v in merged.items() if v is not None}
    elif not cloud.where("hosts", "name", given["host"]) or (
        action == "remove_host" and host not in hosts
    ):
        raise Refusal(404, f"Compute host {host} could not be found.")
    elif action == "add_host" and host in hosts:
        raise Refusal(409, f"Aggregate {aggregate['id']} already has host {host}.")
    else:
        {"add_host": hosts.append, "remove_host": hosts.remove}[action](host)
    return AGGREGATES.show(cloud, request, aggregate)


AGGREGATES = Nova(
    "aggregates",
    "Aggregate",
    path="/os-aggregates",
    deleted=200,
    is_paged=False,
    fields={"name": REQUIRED, _ZONE: UNSET},
    read_only={"hosts": [], "metadata": {}},
    unique=Unique("name", "Aggregate {name} already exists."),
    make=_make_aggregate,
    validate=_validate_aggregate,
    before_delete=_before_delete_aggregate,
    extra_fields=lambda cloud, request, one: {
        "id": int(one["id"]),
        _ZONE: one["metadata"].get(_ZONE),
    },
)
