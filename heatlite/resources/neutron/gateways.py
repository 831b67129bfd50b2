"""The resource types that bridge Neutron's networks to physical ones, with networking-l2gw or NSX."""

from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.plugin import (
    ByFields,
    Impact,
    InName,
    InvalidValue,
    Schema,
    field_attribute,
    is_known,
    patiently,
    prop,
)
from heatlite.plugin.collections import Networks, Ports
from heatlite.resources.neutron.add_ons import AddOnCollection
from heatlite.resources.neutron.base import NeutronResource
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.scheduler import Task


class L2Gateways(AddOnCollection):
    path, key, noun = "/v2.0/l2-gateways", "l2_gateway", "L2 gateway"
    marker = InName()


class L2GatewayConnections(AddOnCollection):
    path, key = "/v2.0/l2-gateway-connections", "l2_gateway_connection"
    noun = "L2 gateway connection"
    marker = ByFields("l2_gateway_id", "network_id", "segmentation_id")

    def normalised(self, record: dict[str, Any]) -> dict[str, Any]:
        """Turn the VLAN into text: Neutron takes it so, but shows a number."""
        return {**record, "segmentation_id": str(record["segmentation_id"])}


class NetworkGateways(AddOnCollection):
    path, key, noun = "/v2.0/network-gateways", "network_gateway", "network gateway"
    marker = InName()


class SwitchInterface(Schema):
    """An entry of a switch's `interfaces`, in an L2 gateway."""

    name: str = prop("Its name on the switch.")
    segmentation_id: list[Any] | None = prop(
        "Its VLANs, unless connections give them.", default=None
    )


class Switch(Schema):
    """An entry of an L2 gateway's `devices`."""

    device_name: str = prop("The switch's name.")
    interfaces: list[SwitchInterface] = prop("The interfaces that the gateway uses.", min=1)


class L2Gateway(NeutronResource):
    """Interfaces of physical switches, to which networks can be bridged.

    Adding or removing a switch replaces the gateway. So does moving the VLANs between the gateway
    and its connections. This type has been tested on the simulator only.
    """

    extension = "l2-gateway"
    collection = L2Gateways

    class Properties(Schema):
        name: str = prop("Name shown in the cloud.", update=True)
        devices: list[Switch] = prop("The switches.", min=1, update=True)

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        return bool(_vlans(sent) == _vlans(actual) if name == "devices" else sent == actual)

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        """Whether a switch is added or removed, or the VLANs move to or from the connections."""
        old, new = (one.as_dict()["devices"] for one in (self.props, after))
        return not is_known(new) or _shape(old) != _shape(new)

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        return Impact.INTERRUPTS if "devices" in changed else Impact.NONE


def _vlans(devices: list[dict[str, Any]]) -> dict[tuple[str, str], set[str]]:
    """Return the VLANs of each switch and interface."""
    return {
        (device["device_name"], one["name"]): set(map(str, one.get("segmentation_id") or ()))
        for device in devices
        for one in device["interfaces"]
    }


def _shape(devices: list[dict[str, Any]]) -> set[tuple[str, bool]]:
    """Return what an update cannot change: the switches, and whether their interfaces have VLANs."""
    return {(switch, bool(vlans)) for (switch, _), vlans in _vlans(devices).items()}


class L2GatewayConnection(NeutronResource, DeleteBeforeReplace):
    """Bridges a network to an L2 gateway.

    This type has been tested on the simulator only.
    """

    extension = "l2-gateway-connection"
    collection = L2GatewayConnections

    class Properties(Schema):
        l2_gateway_id: str = prop("The gateway.", refers=L2Gateways)
        network_id: str = prop("The network.", refers=Networks)
        segmentation_id: str | None = prop("The VLAN, if the gateway gives none.", default=None)

    def claims(self) -> Iterable[str]:
        """Tell the engine that only one connection can bridge this network, gateway and VLAN."""
        props = self.props
        vlan = f" on VLAN {props.segmentation_id}" if props.segmentation_id else ""
        return [f"the bridge from {props.network_id} to {props.l2_gateway_id}{vlan}"]


class GatewayDevice(Schema):
    """An entry of a network gateway's `devices`."""

    id: str = prop("The device's id.")
    interface_name: str = prop("Its interface on the physical network.")


class Connection(Schema):
    """An entry of a network gateway's `connections`: a network to bridge."""

    network: str = prop("The network.", field="network_id", refers=Networks)
    network_id: str | None = prop("A former name of `network`.", default=None, successor="network")
    segmentation_type: str = prop("How it is carried.", default="flat", choices=("flat", "vlan"))
    segmentation_id: int | None = prop("The VLAN.", default=None, min=0, max=4094)


class NetworkGateway(NeutronResource):
    """Bridges networks to devices, with old releases of VMware's NSX plugin.

    This type has been tested on the simulator only.
    """

    extension = "network-gateway"
    collection = NetworkGateways

    class Properties(Schema):
        name: str | None = prop("Name shown in the cloud.", default=None, update=True)
        devices: list[GatewayDevice] = prop("The devices.", min=1)
        connections: list[Connection] = prop("The networks to bridge.", default=[], update=True)

    default = field_attribute("default", "string", "Whether it is the cloud's default gateway.")

    def validate(self) -> None:
        for one in self.props.connections if is_known(self.props.connections) else ():
            kind, vlan = one.segmentation_type, one.segmentation_id
            if kind == "vlan" and vlan is None:
                raise InvalidValue("a vlan connection needs a segmentation_id", "connections")
            if kind == "flat" and is_known(vlan) and vlan:
                raise InvalidValue("a flat connection has no segmentation_id", "connections")

    def field_value(self, name: str, value: Any) -> Any:
        sent = super().field_value(name, value)
        return [{"segmentation_id": 0} | one for one in sent] if name == "connections" else sent

    def actual_fields(self) -> dict[str, Any]:
        """Return the record with its connections, which Neutron shows only as ports."""
        record, ports = self.record(), self.cloud.collection(Ports)
        connections = [
            {
                "network_id": ports.show(one["port_id"])["network_id"],
                "segmentation_type": one["segmentation_type"],
                "segmentation_id": one["segmentation_id"] or 0,
            }
            for one in record["ports"]
        ]
        return record | {"connections": connections}

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        return Impact.INTERRUPTS if "connections" in changed else Impact.NONE

    def handle_create(self) -> Task:
        fields = self.fields()
        connections = fields.pop("connections")
        yield from self.create_object(fields)
        yield from self.put({"connections": connections})

    def put(self, fields: Mapping[str, Any]) -> Task:
        others = dict(fields)
        if (wanted := others.pop("connections", None)) is not None:
            yield from patiently(lambda: self._connect(wanted), looks_first=True)
        yield from super().put(others)

    def handle_delete(self) -> Task:
        if self.physical_id:
            yield from self.put({"connections": []})
            yield from super().handle_delete()

    def _connect(self, wanted: list[dict[str, Any]]) -> None:
        present = self.actual_fields()["connections"]
        calls = [("disconnect_network", one) for one in present if one not in wanted]
        calls += [("connect_network", one) for one in wanted if one not in present]
        for action, one in calls:
            self.objects.request("PUT", self.physical_id, action, body=one, repeatable=False)
