"""Simulated Trove. Instances store their databases and users, but have no servers.

Each `_Trove(...)` call below declares one kind of object, with its fields and REST routes.
"""

import uuid
from urllib.parse import unquote

from heatlite.simulator.api import Api, Refusal, Request, checked
from heatlite.simulator.collection import REQUIRED, UNSET, Collection, Work
from heatlite.simulator.state import CloudState, Document, change

API = Api("database", "trove", "database", "v1.0", endpoint_suffix="/{project}")
_ONE = "/instances/{database_instances}"
_NICS = "net-id network_id subnet_id ip_address"


class _Trove(Collection):
    """A collection of Trove's, whose objects show a failure's reason as `fault`."""

    api = API

    def failed(self, cloud: CloudState, document: Document, status: str, reason: str) -> Document:
        return {"status": status, "fault": {"message": reason}}


def _flavor(flavor: Document) -> Document:
    return {"id": None, "str_id": flavor["id"], "name": flavor["name"], "ram": flavor["ram"]}


@API.route("GET", "/flavors")
def _flavors(cloud: CloudState, request: Request) -> Document:
    return {"flavors": [_flavor(one) for one in cloud.scan("flavors")]}


@API.route("GET", "/flavors/{name}")
def _show_flavor(cloud: CloudState, request: Request, flavor_id: str) -> Document:
    if not (flavor := cloud.get("flavors", flavor_id)):
        raise Refusal(404, f"Flavor {flavor_id} cannot be found.")
    return {"flavor": _flavor(flavor)}


def _make(cloud: CloudState, request: Request, given: Document) -> Document:
    if source_id := given.get("replica_of"):
        if given.keys() & {"flavorRef", "volume", "datastore", "users", "databases"}:
            raise Refusal(400, "Cannot specify flavor, datastore or volume when creating replicas.")
        source = API.need(cloud, "database_instances", source_id)
        given |= {key: source[key] for key in ("flavorRef", "volume", "datastore")}
    users = {f"{one['name']}@{one.get('host', '%')}": one for one in given.get("users", ())}
    databases = {one["name"]: one for one in given.get("databases", ())}
    return _INSTANCES.create(cloud, **given | {"users": users, "databases": databases})


def _check_idle(cloud: CloudState, document: Document) -> None:
    if document["status"] in ("BUILD", "RESIZE"):
        raise Refusal(422, f"Instance {document['id']} is not ready.")


# `instance` in trove/common/apischema.py, and trove/instance/views.py.
_INSTANCES = _Trove(
    "database_instances",
    "Instance",
    path="/instances",
    key="instance",
    plural="instances",
    is_paged=False,
    created=200,
    deleted=202,
    private=True,
    fields={"name": REQUIRED},
    create_only={
        (
            "flavorRef",
            "volume",
            "databases",
            "users",
            "nics",
            "availability_zone",
            "restorePoint",
            "replica_of",
        ): UNSET,
        "datastore": {"type": "mysql", "version": "8.0"},
    },
    read_only={"status": None},
    nested={"nics": _NICS},
    hidden_fields="flavorRef databases users nics availability_zone restorePoint",
    work={
        "create": Work(busy="BUILD", done="ACTIVE", failed="ERROR", timing="boot"),
        "delete": Work(busy="SHUTDOWN", done="", failed="ERROR", timing="delete"),
    },
    make=_make,
    before_delete=_check_idle,
    extra_fields=lambda cloud, request, one: {
        "flavor": {"id": one["flavorRef"]},
        "hostname": f"{one['id']}.invalid",
        "links": API.links(request, "instances", one["id"]),
    },
)


@API.route("POST", f"{_ONE}/action", 202)
def _resize(cloud: CloudState, request: Request, instance: Document) -> None:
    given = checked(request, "resize", "", "flavorRef volume")
    _check_idle(cloud, instance)
    shrinks = "volume" in given and given["volume"]["size"] < instance["volume"]["size"]
    if shrinks or given.items() <= instance.items():
        raise Refusal(400, "The new flavor must differ, and the new volume must be larger.")
    instance["status"] = "RESIZE"
    outcome = {} if cloud.failure("database_instances", "resize") else given
    cloud.later(cloud.timings.resize, change, instance, status="ACTIVE", **outcome)


@API.route("GET", f"{_ONE}/{{part}}")
def _contents(cloud: CloudState, request: Request, instance: Document, part: str) -> Document:
    _check_idle(cloud, instance)
    shown = ("name", "host", "databases")
    return {part: [{k: x[k] for k in shown if k in x} for x in instance[part].values()]}


@API.route("POST PUT", f"{_ONE}/{{part}}", 202)
def _write(cloud: CloudState, request: Request, instance: Document, part: str) -> None:
    for one in request.body[part]:
        key = f"{one['name']}@{one.get('host', '%')}" if part == "users" else one["name"]
        if request.method == "PUT":
            _entry(instance, part, key).update(password=one["password"])
        elif instance[part].setdefault(key, one) is not one:
            raise Refusal(400, f"{one['name']} already exists.")


def _entry(instance: Document, part: str, key: str) -> Document:
    if (found := instance[part].get(unquote(unquote(key)))) is None:
        raise Refusal(404, f"{key} cannot be found on the instance.")
    return found


@API.route("DELETE", f"{_ONE}/{{part}}/{{name}}", 202)
def _drop(cloud: CloudState, request: Request, instance: Document, part: str, name: str) -> None:
    gone = _entry(instance, part, name)
    instance[part] = {key: one for key, one in instance[part].items() if one is not gone}


@API.route("PUT", f"{_ONE}/users/{{user}}/databases", 202)
def _grant(cloud: CloudState, request: Request, instance: Document, user: str) -> None:
    granted = _entry(instance, "users", user)["databases"]
    granted += [one for one in request.body["databases"] if one not in granted]


@API.route("DELETE", f"{_ONE}/users/{{user}}/databases/{{name}}", 202)
def _revoke(cloud: CloudState, request: Request, instance: Document, user: str, name: str) -> None:
    _entry(instance, "users", user)["databases"].remove({"name": unquote(name)})


def _cluster_view(cloud: CloudState, request: Request, cluster: Document) -> Document:
    status = cluster["status"]
    task = {"BUILD": "BUILDING", "SHUTDOWN": "DELETING"}.get(status, "NONE")
    ids = [uuid.uuid5(uuid.UUID(cluster["id"]), str(n)) for n in range(len(cluster["instances"]))]
    return {"task": {"name": task}, "instances": [{"id": str(x), "status": status} for x in ids]}


# `cluster` in trove/common/apischema.py, and trove/cluster/views.py.
_Trove(
    "database_clusters",
    "Cluster",
    path="/clusters",
    key="cluster",
    plural="clusters",
    routes="index post show destroy",
    is_paged=False,
    created=200,
    deleted=202,
    private=True,
    create_only={("name", "datastore", "instances"): REQUIRED},
    read_only={"status": None, "ip": ["192.0.2.1"]},
    nested={"instances": "flavorRef volume nics availability_zone"},
    hidden_fields="status",
    work=_INSTANCES.work,
    before_delete=_check_idle,
    extra_fields=_cluster_view,
)
