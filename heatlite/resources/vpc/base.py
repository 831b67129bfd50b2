"""The base class and the routing helpers of the AWS::EC2 types for a virtual private cloud (VPC).

As in Heat, a VPC is a Neutron network and the router of the same name.
"""

import contextlib
from collections.abc import Iterable
from typing import Any, ClassVar

from heatlite.plugin import Cloud, CloudError, NotFound, Schema, prop
from heatlite.plugin.collections import Networks, Ports, Routers, Subnets
from heatlite.resources.key_value import KeyValue
from heatlite.resources.neutron.base import NeutronResource
from heatlite.resources.neutron.port_users import INTERFACE_OWNERS


class Labelled(Schema):
    """The property `Tags`, which the VPC types declare only to refuse it."""

    labels: list[KeyValue] | None = prop(
        "Labels.", name="Tags", field=None, unsupported="use the tags of the OS::Neutron types"
    )


def vpc_property(**options: Any) -> Any:
    return prop("The VPC.", name="VpcId", refers=Networks, **options)


class VpcResource(NeutronResource):
    """The base of the VPC types that are one Neutron object with a generated name."""

    extension: ClassVar[str | None] = "router"

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        return super().fields(names) | ({"name": self.physical_name} if names is None else {})


def main_router(cloud: Cloud, network_id: str) -> dict[str, Any] | None:
    """Return the VPC's own router, or None for a plain network."""
    network = cloud.collection(Networks).get(network_id)
    if not (network and network["name"]):
        return None
    found = cloud.collection(Routers).matching(name=network["name"], tenant_id=network["tenant_id"])
    if len(found) > 1:
        raise CloudError(f"several routers have the name of the VPC {network['name']!r}")
    return found[0] if found else None


def main_router_of_subnet(cloud: Cloud, subnet_id: str) -> str | None:
    subnet = cloud.collection(Subnets).get(subnet_id)
    router = main_router(cloud, subnet["network_id"]) if subnet else None
    return router["id"] if router else None


def routers_on(cloud: Cloud, subnet_id: str) -> set[str]:
    """The ids of the routers that have an interface on the subnet."""
    filters = {"fixed_ips": f"subnet_id={subnet_id}", "device_owner": INTERFACE_OWNERS}
    return {port["device_id"] for port in cloud.collection(Ports).matching(**filters)}


def move(cloud: Cloud, subnet_id: str, old: str | None, new: str | None) -> None:
    """Take the subnet off the router `old` and put it on `new`. It sends only what is still to do."""
    routers, body = cloud.collection(Routers), {"subnet_id": subnet_id}
    present = routers_on(cloud, subnet_id)
    if old and old != new and old in present:
        with contextlib.suppress(NotFound):
            routers.act(old, "remove_router_interface", body)
    if new and new not in present:
        routers.act(new, "add_router_interface", body)
