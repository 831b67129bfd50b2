"""Simulated Neutron's L2 gateways and NSX network gateways.

It follows networking_l2gw/db/l2gateway/l2gateway_db.py and vmware_nsx/db/networkgw_db.py.
"""

from heatlite.simulator.api import Refusal, Request, strict
from heatlite.simulator.collection import REQUIRED, ROWS, Unique
from heatlite.simulator.network.add_ons import AddOn, check_unused
from heatlite.simulator.network.base import API, bad_input
from heatlite.simulator.world import Document, World


def _has_vlans(gateway: Document) -> bool:
    return bool(gateway["devices"][0]["interfaces"][0]["segmentation_id"])


def _settle_gateway(world: World, gateway: Document, before: Document) -> None:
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


def _settle_connection(world: World, connection: Document, before: Document) -> None:
    vlan = connection["segmentation_id"]
    if bool(vlan) == _has_vlans(world["l2_gateways", connection["l2_gateway_id"]]):
        raise bad_input("either the gateway or the connection must have a segmentation id")
    connection["segmentation_id"] = int(vlan) if vlan else ""


def _release(world: World, gateway: Document) -> None:
    if gateway["ports"]:
        message = f"Network Gateway '{gateway['id']}' still has active mappings"
        raise Refusal(409, message, "GatewayInUse")


@API.route("PUT", "/network-gateways/{network_gateways}/(?P<verb>connect|disconnect)_network")
def _connect(world: World, request: Request, gateway: Document, verb: str) -> Document:
    asked = strict("body", request.body, "network_id", "segmentation_type segmentation_id")
    segment = {"segmentation_type": "flat", "segmentation_id": 0} | asked
    network_id = segment.pop("network_id")
    for one in gateway["ports"]:
        port = world["ports", one["port_id"]]
        if segment.items() <= one.items() and port["network_id"] == network_id:
            if verb == "connect":
                raise Refusal(409, "The mapping is already in use.", "GatewayConnectionInUse")
            gateway["ports"].remove(one)
            ROWS["ports"].delete(world, port)
            return {}
    if verb == "disconnect":
        raise Refusal(404, "The connection was not found.", "GatewayConnectionNotFound")
    owner = {"device_id": gateway["id"], "device_owner": "network:gateway-interface"}
    port = ROWS["ports"].create(world, network_id=network_id, fixed_ips=[], **owner)
    gateway["ports"].append({"port_id": port["id"], **segment})
    return {"connection_info": {"network_id": network_id, "port_id": port["id"]}}


AddOn(
    "l2_gateways",
    "L2 Gateway",
    path="/l2-gateways",
    fields={"name": "", "devices": REQUIRED},
    settle=_settle_gateway,
    release=lambda world, gateway: check_unused(
        world, gateway, "L2 Gateway", "l2_gateway_connections", "l2_gateway_id"
    ),
)
AddOn(
    "l2_gateway_connections",
    "L2 Gateway Connection",
    path="/l2-gateway-connections",
    routes="index post show destroy",
    create_only={"l2_gateway_id network_id": REQUIRED, "segmentation_id": ""},
    refers={"l2_gateway_id": "l2_gateways", "network_id": "networks"},
    unique=Unique("l2_gateway_id network_id segmentation_id", "The mapping is already in use."),
    settle=_settle_connection,
)
AddOn(
    "network_gateways",
    "Network Gateway",
    path="/network-gateways",
    fields={"name": ""},
    create_only={"devices": REQUIRED},
    read_only={"default": False, "ports": []},
    nested={"devices": "id interface_name"},
    release=_release,
)
