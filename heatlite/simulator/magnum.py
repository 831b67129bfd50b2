"""Simulated Magnum. Clusters go through their statuses, but have no nodes.

Each `_Templates(...)` or `_Clusters(...)` call below declares one kind of object, with its fields
and REST routes.
"""

import dataclasses
from typing import Any

from heatlite.simulator.api import WSME, Api, Refusal, Request, checked
from heatlite.simulator.collection import REQUIRED, Collection, Work
from heatlite.simulator.state import CloudState, Document, step


def _error(refusal: Refusal) -> Document:
    title = refusal.message.partition(".")[0]
    return {"errors": [{"status": refusal.status, "title": title, "detail": refusal.message}]}


API = Api(
    "container-infrastructure-management",
    "magnum",
    "container-infra",
    "v1",
    error=_error,
    wording=WSME,
    catalogued_as="container-infra",
)


class _Magnum(Collection):
    """A collection of Magnum's, which shows an object's id as `uuid`."""

    api = API
    owner = "project_id"
    common = {"read_only": {("project_id", "user_id"): None}}

    def view(self, cloud: CloudState, request: Request, document: Document) -> Document:
        shown = super().view(cloud, request, document)
        return {"uuid": shown.pop("id"), **shown, "user_id": cloud.user_id}

    def failed(self, cloud: CloudState, document: Document, status: str, reason: str) -> Document:
        return {"status": status, "status_reason": reason}


class _Templates(_Magnum):
    """Cluster templates, which are updated with a JSON patch."""

    def put(self, cloud: CloudState, request: Request, *parts: Document) -> Document:
        truths = {"True": True, "False": False}
        body = {one["path"][1:]: truths.get(one["value"], one["value"]) for one in request.body}
        return super().put(cloud, dataclasses.replace(request, body=body), *parts)


class _Clusters(_Magnum):
    """Clusters, whose create returns only the new id."""

    def post(self, cloud: CloudState, request: Request, *parents: Document) -> Document:
        return {"uuid": super().post(cloud, request)["uuid"]}


def _check_template(cloud: CloudState, template: Document, before: Document) -> None:
    size = template["docker_volume_size"]
    if template["docker_storage_driver"] == "devicemapper" and (size or 0) < 3:
        raise Refusal(400, f"docker volume size {size} GB is not valid for devicemapper.")


def _check_unused(cloud: CloudState, template: Document) -> None:
    if cloud.where("clusters", "cluster_template_id", template["id"]):
        raise Refusal(400, f"ClusterTemplate {template['id']} is referenced by a cluster")


# `ClusterTemplate` in magnum/api/controllers/v1/cluster_template.py.
_Templates(
    "clustertemplates",
    "ClusterTemplate",
    key=None,
    update_method="PATCH",
    is_paged=False,
    private=True,
    dates="+00:00",
    fields={"name": None, "public": False},
    create_only={
        ("coe", "image_id"): REQUIRED,
        (
            "flavor_id",
            "master_flavor_id",
            "keypair_id",
            "external_network_id",
            "fixed_network",
            "fixed_subnet",
            "dns_nameserver",
            "network_driver",
            "volume_driver",
            "docker_volume_size",
            "docker_storage_driver",
            "http_proxy",
            "https_proxy",
            "no_proxy",
        ): None,
        ("tls_disabled", "registry_enabled", "master_lb_enabled"): False,
        "floating_ip_enabled": True,
        "server_type": "vm",
        "labels": {},
    },
    validate=_check_template,
    before_delete=_check_unused,
)
# `Cluster` in magnum/api/controllers/v1/cluster.py.
_CLUSTERS = _Clusters(
    "clusters",
    "Cluster",
    key=None,
    routes="index post show destroy",
    created=202,
    is_paged=False,
    private=True,
    dates="+00:00",
    create_only={
        "cluster_template_id": REQUIRED,
        ("name", "keypair", "discovery_url"): None,
        ("node_count", "master_count"): 1,
        "create_timeout": 60,
    },
    read_only={
        ("status", "status_reason", "stack_id", "coe_version", "container_version"): None,
        ("node_addresses", "master_addresses"): [],
    },
    refers={"cluster_template_id": "clustertemplates"},
    work={
        name.lower(): Work(
            busy=f"{name}_IN_PROGRESS",
            done=f"{name}_COMPLETE",
            failed=f"{name}_FAILED",
            timing="boot",
        )
        for name in ("CREATE", "UPDATE", "DELETE")
    },
    extra_fields=lambda cloud, request, one: {"api_address": f"https://{one['id']}.invalid:6443"},
)


@API.route("POST", "/clusters/{clusters}/actions/resize", 202)
def _resize(cloud: CloudState, request: Request, cluster: Document) -> Any:
    given = checked(request, None, "node_count", "nodegroup", wording=WSME)
    if given.get("nodegroup") == "default-master":
        raise Refusal(400, "Resizing the master nodegroup is not supported by this driver.")
    cluster.update(node_count=given["node_count"], status="UPDATE_IN_PROGRESS", status_reason=None)
    # Magnum learns the outcome at a periodic check, so never within the same second.
    cloud.later(1, resize_cluster, cluster)
    return {"uuid": cluster["id"]}


@step
def resize_cluster(cloud: CloudState, cluster: Document) -> None:
    _CLUSTERS.begin(cloud, cluster, "update")
