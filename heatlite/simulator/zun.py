"""Simulated Zun's containers, as in zun/api/controllers/v1/containers.py and its schemas.

The `Zun(...)` call below declares the object's fields and REST routes.
"""

import re

from heatlite.simulator.api import Api, Refusal, Request, invalid, since, truth
from heatlite.simulator.by_uuid import ByUuid
from heatlite.simulator.collection import COLLECTIONS, REQUIRED, Work
from heatlite.simulator.state import CloudState, Document, step


def _error(refusal: Refusal) -> Document:
    return {
        "errors": [{"status": refusal.status, "title": refusal.name, "detail": refusal.message}]
    }


API = Api("container", "zun", "container", "v1", error=_error, lowest_microversion="1.1")


class Zun(ByUuid):
    """Zun's containers, which must be run when they are created and stopped to be deleted."""

    api, owner = API, "project_id"

    def post(self, cloud: CloudState, request: Request, *parents: Document) -> Document:
        if not truth(request.parameter("run")):
            raise Refusal(501, "A container that is not run is not simulated.")
        return super().post(cloud, request, *parents)

    def destroy(self, cloud: CloudState, request: Request, *parts: Document) -> None:
        status, stops = parts[-1]["status"], truth(request.parameter("stop"))
        if status not in ("Created", "Error", "Stopped", "Dead", stops and "Running"):
            raise Refusal(409, f"Cannot delete container {parts[-1]['id']} in {status} state")
        super().destroy(cloud, request, *parts)

    def failed(self, cloud: CloudState, document: Document, status: str, reason: str) -> Document:
        return {"status": status, "status_reason": reason}


def _validate(cloud: CloudState, container: Document, before: Document) -> None:
    name = container["name"] = container["name"] or "zeta-22-container"
    if not re.fullmatch("[a-zA-Z0-9][a-zA-Z0-9_.-]+", name):
        raise invalid("name", name, "It does not match the pattern.")
    if not isinstance(container["command"], list):
        raise invalid("command", container["command"], "It is not of type 'array'.")
    container.update(memory=str(int(container["memory"])), cpu=float(container["cpu"]))
    if before:
        return
    container["user_id"] = cloud.user_id
    for net in container["nets"] or [
        {"network": cloud.where("networks", "name", "private")[0]["id"]}
    ]:
        plug_container(
            cloud, container, **{"fixed_ip" if "fixed" in k else k: v for k, v in net.items()}
        )
    for mount in container["mounts"]:
        if "source" in mount:
            volume = COLLECTIONS["volumes"].api.need(cloud, "volumes", mount["source"])
            if volume["status"] != "available":
                raise Refusal(400, f"Volume {volume['id']} is still in use.")
            volume["status"] = "in-use"


def plug_container(
    cloud: CloudState, container: Document, network: str = "", port: str = "", fixed_ip: str = ""
) -> None:
    ports = COLLECTIONS["ports"]
    if port:
        plugged = ports.api.need(cloud, "ports", port)
        if plugged["device_id"]:
            raise Refusal(400, f"Port {port} is still in use.")
    else:
        requested = [{"ip_address": fixed_ip}] if fixed_ip else None
        plugged = ports.create(cloud, network_id=network, fixed_ips=requested)
    ports.update(cloud, plugged, device_id=container["id"], device_owner="compute:zun")
    container["addresses"][plugged["network_id"]] = [
        {
            "addr": one["ip_address"],
            "version": 6 if ":" in one["ip_address"] else 4,
            "subnet_id": one["subnet_id"],
            "port": plugged["id"],
            "preserve_on_delete": bool(port),
        }
        for one in plugged["fixed_ips"]
    ]


@step
def unplug_container(cloud: CloudState, container: Document, network: str) -> None:
    container["task_state"] = None
    for one in container["addresses"].pop(network)[:1]:
        if (port := cloud.get("ports", one["port"])) and one["preserve_on_delete"]:
            COLLECTIONS["ports"].update(cloud, port, device_id="", device_owner="")
        elif port:
            COLLECTIONS["ports"].delete(cloud, port)


@API.route("POST", "/containers/{zun_containers}/network_(?P<verb>attach|detach)", 202)
def _plug(cloud: CloudState, request: Request, container: Document, verb: str) -> None:
    asked = {name: values[-1] for name, values in request.query.items()}
    network = asked.get("network") or cloud["ports", asked["port"]]["network_id"]
    if (network in container["addresses"]) == (verb == "attach"):
        raise Refusal(400, f"Cannot {verb} network '{network}'.")
    if verb == "attach":
        plug_container(cloud, container, **asked)
    else:
        container["task_state"] = "network_detaching"
        cloud.later(cloud.timings.detach, unplug_container, container, network=network)


def _finish(cloud: CloudState, container: Document) -> None:
    for network in list(container["addresses"]):
        unplug_container(cloud, container, network)
    for mount in container["mounts"]:
        if volume := cloud.get("volumes", mount.get("source", "")):
            volume["status"] = "available"


Zun(
    "zun_containers",
    "Container",
    path="/containers",
    plural="containers",
    private=True,
    created=202,
    fields={"name": None, "cpu": 1.0, "memory": "512"},
    create_only={
        "image": REQUIRED,
        "image_driver": "docker",
        ("hostname", "image_pull_policy", "restart_policy", "workdir"): None,
        ("environment", "hints", "labels"): {},
        ("interactive", "tty"): False,
        ("command", "mounts", "nets", "security_groups"): [],
    },
    read_only={
        ("status", "status_reason", "task_state", "project_id", "user_id"): None,
        "addresses": {},
    },
    hidden_fields="hints mounts nets",
    versions={"tty": since(36)},
    nested={
        "mounts": "destination size source",
        "nets": "network port v4-fixed-ip v6-fixed-ip",
        "restart_policy": "Name MaximumRetryCount",
    },
    work={
        "create": Work(busy="Creating", done="Running", failed="Error", timing="boot"),
        "delete": Work(busy="Deleting", done="", failed="Error", timing="delete"),
    },
    validate=_validate,
    after_delete=_finish,
)
