"""Simulated Neutron's L2 gateways and NSX network gateways.

It follows networking_l2gw/db/l2gateway/l2gateway_db.py and vmware_nsx/db/networkgw_db.py. Each
`AddOn(...)` call below declares one kind of object, with its fields and REST routes.
"""

from heatlite.simulator.api import Refusal, Request, strict
from heatlite.simulator.collection import COLLECTIONS, REQUIRED, Unique
from heatlite.simulator.network.add_ons import AddOn, check_unused
from heatlite.simulator.network.base import API, bad_input
from heatlite.simulator.state import CloudState, Document


def _has_vlans(gateway: Document) -> bool:
    return bool(gateway["devices"][0]["interfaces"][0]["segmentation_id"])


def _validate_gateway(cloud: CloudState, gateway: Document, before: Document) -> None:
    for device in gateway["devices"]:
        for one in device["interfaces"]:
            one["segmentation_id"] = [str(vlan) for vlan in one.get("segmentation_id", ())]
    if before:
        old, new = ({x["device_name"]: x for x in one["devices"]} for one in (before, gateway))
        if unknown := new.keys() - old.keys():
            raise Refusal(404, f"Device {min(unknown)} could not be found")
        if _has_vlans(before) != _has_vlans(gateway):
            raise bad_input("segmentation ids must be given if and only if the gateway has them")
        gateway["devices"] = list((old | new).values())


def _validate_connection(cloud: CloudState, connection: Document, before: Document) -> None:
    vlan = connection["segmentation_id"]
    if bool(vlan) == _has_vlans(cloud["l2_gateways", connection["l2_gateway_id"]]):
        raise bad_input("either the gateway or the connection must have a segmentation id")
    connection["segmentation_id"] = int(vlan) if vlan else ""


def _before_delete(cloud: CloudState, gateway: Document) -> None:
    if gateway["ports"]:
        message = f"Network Gateway '{gateway['id']}' still has active mappings"
        raise Refusal(409, message, "GatewayInUse")


@API.route("PUT", "/network-gateways/{network_gateways}/(?P<verb>connect|disconnect)_network")
def _connect(cloud: CloudState, request: Request, gateway: Document, verb: str) -> Document:
    asked = strict("body", request.body, "network_id", "segmentation_type segmentation_id")
    segment = {"segmentation_type": "flat", "segmentation_id": 0} | asked
    network_id = segment.pop("network_id")
    for one in gateway["ports"]:
        port = cloud["ports", one["port_id"]]
        if segment.items() <= one.items() and port["network_id"] == network_id:
            if verb == "connect":
                raise Refusal(409, "The mapping is already in use.", "GatewayConnectionInUse")
            gateway["ports"].remove(one)
            COLLECTIONS["ports"].delete(cloud, port)
            return {}
    if verb == "disconnect":
        raise Refusal(404, "The connection was not found.", "GatewayConnectionNotFound")
    owner = {"device_id": gateway["id"], "device_owner": "network:gateway-interface"}
    port = COLLECTIONS["ports"].create(cloud, network_id=network_id, fixed_ips=[], **owner)
    gateway["ports"].append({"port_id": port["id"], **segment})
    return {"connection_info": {"network_id": network_id, "port_id": port["id"]}}


AddOn(
    "l2_gateways",
    "L2 Gateway",
    path="/l2-gateways",
    fields={"name": "", "devices": REQUIRED},
    validate=_validate_gateway,
    before_delete=lambda cloud, gateway: check_unused(
        cloud, gateway, "L2 Gateway", "l2_gateway_connections", "l2_gateway_id"
    ),
)
AddOn(
    "l2_gateway_connections",
    "L2 Gateway Connection",
    path="/l2-gateway-connections",
    routes="index post show destroy",
    create_only={("l2_gateway_id", "network_id"): REQUIRED, "segmentation_id": ""},
    refers={"l2_gateway_id": "l2_gateways", "network_id": "networks"},
    unique=Unique("l2_gateway_id network_id segmentation_id", "The mapping is already in use."),
    validate=_validate_connection,
)
AddOn(
    "network_gateways",
    "Network Gateway",
    path="/network-gateways",
    fields={"name": ""},
    create_only={"devices": REQUIRED},
    read_only={"default": False, "ports": []},
    nested={"devices": "id interface_name"},
    before_delete=_before_delete,
)
