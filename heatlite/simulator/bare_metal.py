"""Simulated Ironic: ports, as in ironic/api/controllers/v1/port.py.

Nodes and port groups can only be read. Each `Ironic(...)` call below declares one kind of object,
with its fields and REST routes.
"""

import dataclasses
import json

from heatlite.simulator.api import Api, Refusal, Request, since
from heatlite.simulator.by_uuid import ByUuid
from heatlite.simulator.collection import COLLECTIONS, REQUIRED, Unique
from heatlite.simulator.state import CloudState, Document


def _error(refusal: Refusal) -> Document:
    fault = {"faultcode": "Client", "faultstring": refusal.message, "debuginfo": None}
    return {"error_message": json.dumps(fault)}


API = Api(
    "baremetal",
    "ironic",
    "baremetal",
    "v1",
    error=_error,
    versioned_endpoint=False,
    lowest_microversion="1.1",
)


class Ironic(ByUuid):
    """A collection of Ironic's, whose objects are updated with a JSON patch."""

    api = API

    def put(self, cloud: CloudState, request: Request, *parts: Document) -> Document:
        """Apply a JSON patch. Only the replacement of whole fields is simulated."""
        if any(change["op"] != "replace" for change in request.body):
            raise Refusal(400, "Couldn't apply patch.")
        fields = {change["path"][1:]: change["value"] for change in request.body}
        return super().put(cloud, dataclasses.replace(request, body=fields), *parts)


@API.route("GET", "/(?P<kind>nodes|portgroups)/{ident}")
def _show(cloud: CloudState, request: Request, kind: str, ident: str) -> Document:
    found = cloud.named(kind, ident) or API.need(cloud, kind, ident)
    return COLLECTIONS[kind].show(cloud, request, found)


def _validate(cloud: CloudState, port: Document, before: Document) -> None:
    port["address"] = port["address"].lower()
    group = port["portgroup_uuid"] and cloud["portgroups", port["portgroup_uuid"]]
    if group and group["node_uuid"] not in (None, port["node_uuid"]):
        raise Refusal(400, "Port can not become a member of a portgroup of another node.")


Ironic("nodes", "Node", routes="", read_only={"name": None})
Ironic("portgroups", "Portgroup", routes="", read_only={("name", "node_uuid"): None})
Ironic(
    "bare_metal_ports",
    "Port",
    path="/ports",
    plural="ports",
    summary_fields="id address",
    fields={
        ("address", "node_uuid"): REQUIRED,
        ("extra", "local_link_connection"): {},
        ("physical_network", "portgroup_uuid"): None,
        "pxe_enabled": True,
        "is_smartnic": False,
    },
    read_only={"internal_info": {}},
    versions={
        "internal_info": since(18),
        ("local_link_connection", "pxe_enabled"): since(19),
        "portgroup_uuid": since(24),
        "physical_network": since(34),
        "is_smartnic": since(53),
    },
    refers={"node_uuid": "nodes", "portgroup_uuid": "portgroups"},
    unique=Unique("address", "A port with MAC address {address} already exists."),
    validate=_validate,
)
