"""The resource types OS::Neutron::TaaS::TapService and TapFlow, which mirror a port's traffic."""

from typing import Any

from heatlite.plugin import Schema, Status, prop
from heatlite.plugin.collections import Ports
from heatlite.resources.neutron.add_ons import AddOnCollection
from heatlite.resources.neutron.base import NeutronResource

#: A new one is DOWN until an agent has set it up.
_STATUS = Status(
    ready=("ACTIVE",),
    busy=("DOWN", "PENDING_CREATE", "PENDING_UPDATE"),
    deleting=("PENDING_DELETE",),
)


class TapServices(AddOnCollection):
    path, key, noun = "/v2.0/taas/tap_services", "tap_service", "tap service"
    status = _STATUS
    constraint = "neutron.taas.tap_service"


class TapFlows(AddOnCollection):
    path, key, noun = "/v2.0/taas/tap_flows", "tap_flow", "tap flow"
    status = _STATUS
    constraint = "neutron.taas.tap_flow"


class TapSchema(Schema):
    """The properties that both tap types have."""

    name: str = prop("Name shown in the cloud.", default="", update=True)
    description: str = prop("What it is for.", default="", update=True)


class _Tap(NeutronResource):
    """The base of both tap types."""

    extension = "taas"

    def field_value(self, name: str, value: Any) -> Any:
        """Leave an empty name empty, as Heat does, instead of generating one."""
        return value if name == "name" else super().field_value(name, value)


class TapService(_Tap):
    """A port that receives copies of other ports' traffic.

    Deleting it deletes all its tap flows, even those that others made.
    """

    collection = TapServices

    class Properties(TapSchema):
        port: str = prop("The port that receives the copies.", field="port_id", refers=Ports)


class TapFlow(_Tap):
    """Copies one port's traffic to a tap service."""

    collection = TapFlows

    class Properties(TapSchema):
        port: str = prop("The port that is watched.", field="source_port", refers=Ports)
        tap_service: str = prop("Where the copies go.", field="tap_service_id", refers=TapServices)
        direction: str = prop("Which traffic.", default="BOTH", choices=("IN", "OUT", "BOTH"))
        vlan_filter: str | None = prop(
            "Only these VLANs, such as 9,18-27.", default=None, pattern=r"\d+(-\d+)?(,\d+(-\d+)?)*"
        )
