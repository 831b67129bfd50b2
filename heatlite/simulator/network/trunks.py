"""Simulated Neutron's trunks, in which a parent port carries the traffic of subports by VLAN id.

The `Neutron(...)` call below declares the object's fields and REST routes.
"""

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.collection import REQUIRED
from heatlite.simulator.network.base import API, Neutron, bad_input
from heatlite.simulator.state import CloudState, Document

_SUBPORT = "trunk:subport"


def _validate(cloud: CloudState, trunk: Document, before: Document) -> None:
    if before:
        return
    parent = API.need(cloud, "ports", trunk["port_id"])
    if parent.get("_trunk"):
        message = f"Port {parent['id']} is currently in use and is not eligible"
        raise Refusal(409, f"{message} for use as a parent port.", "ParentPortInUse")
    parent["_trunk"] = trunk["id"]
    asked, trunk["sub_ports"] = trunk["sub_ports"], []
    _add(cloud, trunk, asked)


def _add(cloud: CloudState, trunk: Document, sub_ports: list[Document]) -> None:
    for sub_port in sub_ports:
        port = API.need(cloud, "ports", sub_port["port_id"])
        if port.get("_trunk") or port["device_id"]:
            raise Refusal(409, f"Port {port['id']} is in use by another trunk.", "TrunkPortInUse")
        if not 1 <= (number := sub_port["segmentation_id"]) <= 4094:
            raise bad_input(f"Segmentation ID '{number}' is not in range")
        if any(other["segmentation_id"] == number for other in trunk["sub_ports"]):
            message = f"segmentation_type vlan and segmentation_id {number} already in use"
            raise Refusal(409, f"{message} on trunk {trunk['id']}.", "DuplicateSubPort")
        port.update(_trunk=trunk["id"], device_id=trunk["id"], device_owner=_SUBPORT)
        trunk["sub_ports"].append(sub_port)


def _remove(cloud: CloudState, trunk: Document, sub_ports: list[Document]) -> None:
    for port_id in [sub_port["port_id"] for sub_port in sub_ports]:
        others = [one for one in trunk["sub_ports"] if one["port_id"] != port_id]
        if others == trunk["sub_ports"]:
            message = f"SubPort {port_id} cannot be found on trunk {trunk['id']}."
            raise Refusal(404, message, "SubPortNotFound")
        cloud["ports", port_id].update(_trunk=None, device_id="", device_owner="")
        trunk["sub_ports"] = others


def _check_enabled(trunk: Document) -> None:
    if not trunk["admin_state_up"]:
        raise Refusal(409, f"Trunk {trunk['id']} is currently disabled.", "TrunkDisabled")


def _before_delete(cloud: CloudState, trunk: Document) -> None:
    _check_enabled(trunk)
    parent = cloud["ports", trunk["port_id"]]
    if parent["device_id"]:
        raise Refusal(409, f"Trunk {trunk['id']} is currently in use.", "TrunkInUse")
    _remove(cloud, trunk, trunk["sub_ports"])
    parent["_trunk"] = None


@API.route("PUT", "/trunks/{trunks}/(?P<verb>add|remove)_subports")
def _change_subports(cloud: CloudState, request: Request, trunk: Document, verb: str) -> Document:
    _check_enabled(trunk)
    (_add if verb == "add" else _remove)(cloud, trunk, request.body["sub_ports"])
    return TRUNKS.plain(trunk)


TRUNKS = Neutron(
    "trunks",
    "Trunk",
    fields={"name": "", "admin_state_up": True},
    create_only={"port_id": REQUIRED, "sub_ports": []},
    read_only={"status": "DOWN"},
    validate=_validate,
    before_delete=_before_delete,
)
