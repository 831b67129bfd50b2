"""The resource type OS::Ironic::Port, and the REST clients for Ironic's ports, groups and nodes."""

from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.plugin import (
    Impact,
    InMetadata,
    RestCollection,
    RestResource,
    Schema,
    field_attribute,
    prop,
)
from heatlite.resources.claims import KeepsClaims

#: The first microversion in which `local_link_connection` may describe an OVN VTEP switch.
_HIGHEST = (1, 90)


class IronicCollection(RestCollection):
    """The base of Ironic's collections, which negotiates the microversion once."""

    service, key, id_key = "baremetal", None, "uuid"
    in_project = list_has_details = False

    @property
    def microversion(self) -> tuple[int, int] | None:
        rest = self.cloud.rest(self.service)
        return self.cloud.remembered("Ironic's version", lambda: rest.negotiate(_HIGHEST))

    def named(self, name: str) -> Iterable[dict[str, Any]]:
        """Read the object by name. Ironic takes a name as an id, but not as a filter."""
        return filter(None, [self.get(name)])


class Nodes(IronicCollection):
    path, noun, constraint = "/v1/nodes", "bare metal node", "ironic.node"


class PortGroups(IronicCollection):
    path, noun, constraint = "/v1/portgroups", "bare metal port group", "ironic.portgroup"


class BareMetalPorts(IronicCollection):
    path, detail, noun = "/v1/ports", "/detail", "bare metal port"
    filters = ("address",)
    marker = InMetadata("address", field="extra")

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        patch = [{"op": "replace", "path": f"/{k}", "value": v} for k, v in fields.items()]
        self.request("PATCH", object_id, body=patch, repeatable=True)


def _setting(description: str, blank: Any, **options: Any) -> Any:
    return prop(description, default=None, update=True, blank=blank, **options)


class Port(RestResource, KeepsClaims):
    """A network card of a bare metal node.

    Every change is made in place. Ironic refuses most changes unless the node is being enrolled, is
    manageable or is in maintenance. This type has been tested on the simulator only.
    """

    collection = BareMetalPorts
    loss = Impact.INTERRUPTS

    class Properties(Schema):
        node: str = prop("The node.", update=True, field="node_uuid", refers=Nodes)
        address: str = prop("Its MAC address.", update=True)
        portgroup: str | None = _setting(
            "The bond that it is in.", None, field="portgroup_uuid", refers=PortGroups
        )
        local_link_connection: dict[str, Any] | None = _setting(
            "The switch port that it is wired to.", {}
        )
        physical_network: str | None = _setting("The physical network that it is on.", None)
        pxe_enabled: bool | None = _setting("Whether the node may boot through it.", True)
        is_smartnic: bool | None = _setting("Whether it is a smart NIC.", False)
        extra: dict[str, Any] | None = prop(
            "Entries of your own.", default=None, update=True, shared=True
        )

    address = field_attribute("address", "string", "Its MAC address.")
    node_uuid = field_attribute("node_uuid", "string", "The node's id.")
    portgroup_uuid = field_attribute("portgroup_uuid", "string", "The bond's id.")
    local_link = field_attribute("local_link_connection", "map", "Its switch port.")
    physical_network = field_attribute("physical_network", "string", "Its physical network.")
    pxe_enabled = field_attribute("pxe_enabled", "boolean", "Whether the node may boot through it.")
    is_smartnic = field_attribute("is_smartnic", "boolean", "Whether it is a smart NIC.")
    extra = field_attribute("extra", "map", "Its users' entries.")
    internal_info = field_attribute("internal_info", "map", "Ironic's own entries.")

    def field_value(self, name: str, value: Any) -> Any:
        return value.lower() if name == "address" else super().field_value(name, value)

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        if name == "local_link_connection":
            # Ironic puts the switch's MAC address in lower case.
            return _lowered(sent) == _lowered(actual or {})
        return super().agrees(name, sent, actual)

    def claims(self) -> Iterable[str]:
        """Tell the plan that only one bare metal port can have the MAC address."""
        return [f"the bare metal port with the address {self.props.address}"]

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        return Impact.INTERRUPTS if changed - {"extra"} else Impact.NONE


def _lowered(entries: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value).lower() for key, value in entries.items()}
