"""The resource types for a network: OS::Neutron::Net and OS::Neutron::ProviderNet."""

from typing import Any, ClassVar

from heatlite.plugin import (
    Found,
    InvalidValue,
    Inventory,
    NotFound,
    attribute,
    field_attribute,
    is_known,
    prop,
)
from heatlite.plugin.collections import Networks, Ports, QosPolicies, Segments
from heatlite.resources.claims import KeepsClaims
from heatlite.resources.neutron.agents import ServedByAgents
from heatlite.resources.neutron.base import Owned, port_names
from heatlite.resources.neutron.sharing import Shareable

#: The MTUs that Neutron chooses by itself: a usual frame, less the headers of any tunnel.
_USUAL_MTUS = {frame - headers for frame in (1500, 9000) for headers in (0, 42, 50, 58, 62, 70, 78)}


class _Properties(Owned):
    """The properties that both network types have."""

    admin_state_up: bool = prop("Whether it is switched on.", default=True, update=True)
    dns_domain: str | None = prop(
        "DNS domain of its ports.", default=None, constraint="dns_domain", update=True, blank=""
    )
    port_security_enabled: bool | None = prop(
        "Whether new ports filter their traffic.", default=None, update=True, blank=True
    )


class _Network(ServedByAgents, Shareable):
    """The base of both network types, with the attributes that they share."""

    collection = Networks
    agent_kind = "dhcp"
    attributes_altered_by: ClassVar = dict.fromkeys(("subnets", "mtu", "l2_adjacency"), ()) | {
        "segments": ("segmentation_id",)
    }

    subnets = field_attribute("subnets", "list", "The ids of its subnets.")

    @attribute("segments", "list", volatile=True)
    def segments(self) -> list[dict[str, Any]]:
        """Its segments, which only administrators see."""
        try:
            return self.cloud.collection(Segments).matching(network_id=self.physical_id)
        except NotFound:
            # The cloud lacks the extension.
            return []

    def blockers(self) -> list[str]:
        return port_names(self.cloud.collection(Ports).matching(network_id=self.physical_id))


class Net(_Network):
    """A network, to which subnets and ports belong.

    Neutron deletes a network's subnets with it, even those that others added. So a retained subnet
    keeps its network in the cloud.
    """

    class Properties(_Properties):
        shared: bool = prop("Whether all projects may use it.", default=False, update=True)
        qos_policy: str | None = prop(
            "QoS policy of its ports.", default=None, update=True, refers=QosPolicies, blank=None
        )
        availability_zone_hints: list[Any] | None = prop("Zones to prefer.", default=None)
        dhcp_agent_ids: list[Any] | None = prop(
            "DHCP agents to serve it; for administrators.", default=None, update=True, field=None
        )
        value_specs: dict[str, Any] = prop("Further fields for Neutron.", default={}, update=True)

    discoverable = True
    renamed: ClassVar = {"qos_policy": "qos_policy_id"}

    admin_state_up = field_attribute("admin_state_up", "string", "Whether it is switched on.")
    l2_adjacency = field_attribute("l2_adjacency", "boolean", "Whether layer 2 spans all of it.")
    mtu = field_attribute("mtu", "integer", "The largest packet, in bytes.")
    network_name = field_attribute("name", "string", "The network's name.")
    port_security = field_attribute("port_security_enabled", "boolean", "Whether new ports filter.")
    qos_policy_id = field_attribute("qos_policy_id", "string", "The id of its QoS policy.")
    tenant_id = field_attribute("tenant_id", "string", "The project that owns it.")

    def blank(self, name: str) -> Any:
        """Default `qos_policy` to the project's policy, as neutron/core_extensions/qos.py does."""
        if name == "qos_policy" and (record := self.record()).get("qos_policy_id"):
            policies = self.cloud.collection(QosPolicies)
            return next(
                iter(policies.ids_of(is_default=True, project_id=record["project_id"])), None
            )
        return super().blank(name)

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the network, with its MTU if that is unusual. An external network is left out."""
        super().describe_for_discovery(found, inventory)
        record = self.record()
        if record.get("router:external"):
            found.left_out = "it is an external network"
        if record.get("mtu") not in _USUAL_MTUS:
            self.describe_as_value_specs(found, "mtu")
        found.note_unsupported(record, **{"provider:physical_network": None})


class ProviderNet(_Network, KeepsClaims):
    """A network that maps onto a physical network. It needs an administrator.

    Neutron cannot change `network_type` or `physical_network`, nor remove a `segmentation_id`, so
    such an update replaces the network.
    """

    class Properties(_Properties):
        network_type: str = prop(
            "How it is carried.",
            choices=["local", "vlan", "vxlan", "gre", "geneve", "flat"],
            update=True,
        )
        physical_network: str | None = prop("The network beneath it.", default=None, update=True)
        segmentation_id: str | None = prop("Its VLAN or tunnel id.", default=None, update=True)
        router_external: bool = prop("Whether gateways may use it.", default=False, update=True)
        shared: bool = prop("Whether all projects may use it.", default=True, update=True)
        availability_zone_hints: list[Any] | None = prop(
            "Zones to prefer.", default=None, update=True
        )

    renamed: ClassVar = {
        "network_type": "provider:network_type",
        "physical_network": "provider:physical_network",
        "segmentation_id": "provider:segmentation_id",
        "router_external": "router:external",
    }

    def validate(self) -> None:
        if self.props.network_type == "flat" and self.props.segmentation_id:
            raise InvalidValue("a flat network has no segmentation_id", "segmentation_id")

    def field_value(self, name: str, value: Any) -> Any:
        if name in ("physical_network", "segmentation_id"):
            return value or None
        return super().field_value(name, value)

    def claims(self) -> list[str]:
        """Claim the VLAN, tunnel id or flat physical network, each of which carries one network."""
        props = self.props
        kind, beneath, segment = props.network_type, props.physical_network, props.segmentation_id
        if not is_known([kind, beneath, segment]) or not (beneath if kind == "flat" else segment):
            return []
        carrier = f"{kind} segment {segment}" if segment else "the flat segment"
        return [f"{carrier} of physical network {beneath}" if beneath else carrier]

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        """Whether a field changes that Neutron cannot update, or the segmentation id is removed."""
        fixed = {"network_type", "physical_network", "availability_zone_hints"}
        return bool(changed & fixed) or ("segmentation_id" in changed and not after.segmentation_id)
