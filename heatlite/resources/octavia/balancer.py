"""The resource types OS::Octavia::LoadBalancer and OS::Octavia::Listener."""

import ipaddress
from collections.abc import Callable, Iterable
from typing import Any

from heatlite.plugin import (
    CloudError,
    Found,
    InvalidValue,
    Inventory,
    Ref,
    field_attribute,
    is_known,
    is_set,
    prop,
)
from heatlite.plugin.collections import Ports, Projects, Subnets
from heatlite.resources.neutron.port_settings import address_claim
from heatlite.resources.octavia import api
from heatlite.resources.octavia.base import (
    PROTOCOLS,
    Named,
    OctaviaResource,
    Part,
    default_pool_claim,
    setting,
    tenant_property,
)
from heatlite.scheduler import Task


class LoadBalancer(OctaviaResource):
    """A load balancer, with an address of its own.

    heatlite deletes no balancer that still has a listener or a pool, and names them. A replacement
    with the same `vip_address` deletes the old balancer first, so it is refused in that case too.
    """

    collection = api.Balancers
    discoverable = True
    attributes_altered_by = {"vip_port_id": (), "pools": ()}
    unsupported_fields = {"vip_qos_policy_id": None, "additional_vips": []}

    class Properties(Named):
        vip_subnet: str = prop("The subnet of its address.", field="vip_subnet_id", refers=Subnets)
        vip_address: str | None = prop("Its address.", default=None, constraint="ip_addr")
        provider: str | None = prop("The driver that implements it.", default=None)
        flavor: str | None = prop(
            "Its flavor.", default=None, field="flavor_id", refers=api.Flavors
        )
        availability_zone: str | None = prop("Its zone in Octavia.", default=None, refers=api.Zones)
        tenant_id: str | None = prop(
            "The project that owns it.",
            default=None,
            field="project_id",
            refers=Projects,
            lifetime_dependency=False,
        )

    vip_address = field_attribute("vip_address", "string", "Its address.")
    vip_port_id = field_attribute("vip_port_id", "string", "The port that holds its address.")
    vip_subnet_id = field_attribute("vip_subnet_id", "string", "The subnet of its address.")
    flavor_id = field_attribute("flavor_id", "string", "Its Octavia flavor.")
    pools = field_attribute("pools", "list", "Its pools, each as a map with an id.")

    def claims(self) -> Iterable[str]:
        """Tell the engine that only one resource can have the `vip_address`."""
        address = self.props.vip_address
        return [address_claim(self.props.vip_subnet, address)] if address else []

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the balancer, with its address only if the project owns the subnet."""
        super().describe_for_discovery(found, inventory)
        record = self.record()
        found.goes_with = []
        found.attributes[Ref(Ports, record["vip_port_id"])] = "vip_port_id"
        # Only a subnet's owner may choose an address on it.
        if record["vip_subnet_id"] not in inventory.own(Subnets):
            found.properties.pop("vip_address", None)

    def change(self, call: Callable[[], Any]) -> Task:
        """Make the call when the balancer is idle, since Octavia takes one change at a time."""
        if self.physical_id is None:
            return super().change(call)
        return self.objects.change(self.physical_id, call)

    def handle_delete(self) -> Task:
        record = self.physical_id and (yield from self.objects.until_idle(self.physical_id))
        if refusal := record and self._delete_refusal(record):
            raise CloudError(refusal)
        yield from super().handle_delete()

    def release_refusal(self) -> str | None:
        """Also refuse to be deleted before a replacement while the balancer has listeners or pools."""
        return super().release_refusal() or self._delete_refusal(self.record())

    def _delete_refusal(self, record: api.Record) -> str | None:
        return _in_use(record, {"listeners": "listener", "pools": "pool"}, "be deleted")


class Listener(Part):
    """A port on which a load balancer accepts traffic.

    A replacement on the same port and balancer deletes the old listener first, and is refused if
    that has L7 policies. Octavia deletes a listener's policies with it, even those that others
    added.

    A listener with no `default_pool` may get one from a pool that names it, in any stack. Any other
    default pool is drift.
    """

    collection = api.Listeners
    discoverable = True
    attributes_altered_by = {"loadbalancers": ()}
    unsupported_fields = {
        "insert_headers": {},
        "client_ca_tls_container_ref": None,
        "timeout_client_data": 50_000,
        "timeout_member_connect": 5_000,
        "timeout_member_data": 50_000,
        "timeout_tcp_inspect": 0,
    }

    class Properties(Named):
        loadbalancer: str = prop(
            "Its load balancer.", field="loadbalancer_id", refers=api.Balancers
        )
        protocol: str = prop("What clients speak.", choices=PROTOCOLS)
        protocol_port: int = prop("The port to listen on.", min=1, max=65535)
        default_pool: str | None = setting(
            "Where no policy matches.",
            field="default_pool_id",
            refers=api.Pools,
            lifetime_dependency=False,
        )
        connection_limit: int = prop(
            "Connections at once, or -1 for no limit.", default=-1, min=-1, update=True
        )
        allowed_cidrs: list[str] | None = setting(
            "The only networks that may connect.", blank=[], shared=True
        )
        default_tls_container_ref: str | None = setting("Its certificate's URL in the key manager.")
        sni_container_refs: list[Any] | None = setting(
            "The URLs of further certificates, chosen by host name.", blank=[], shared=True
        )
        tenant_id: str | None = tenant_property()

    loadbalancers = field_attribute("loadbalancers", "list", "Its balancer, as a map with an id.")
    default_pool_id = field_attribute("default_pool_id", "string", "Its default pool.")

    def validate(self) -> None:
        props = self.props
        certificates = [props.default_tls_container_ref, props.sni_container_refs]
        terminates = is_known(props.protocol) and props.protocol == "TERMINATED_HTTPS"
        if terminates and is_known(certificates) and not any(certificates):
            raise InvalidValue("'default_tls_container_ref' is needed with TERMINATED_HTTPS")
        if is_known(props.allowed_cidrs):
            self.field_value("allowed_cidrs", props.allowed_cidrs)

    def field_value(self, name: str, value: Any) -> Any:
        if name != "allowed_cidrs" or not value:
            return super().field_value(name, value)
        try:
            return list(dict.fromkeys(str(ipaddress.ip_network(one, False)) for one in value))
        except ValueError as error:
            raise InvalidValue(f"'allowed_cidrs': {error}", name) from None

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        """Compare a field for drift. A default pool is no drift if that pool named this listener."""
        if name != "default_pool" or sent or not actual:
            return super().agrees(name, sent, actual)
        # A pool of another stack counts too, and is known by its marker.
        if pool := self.host.find(actual):
            return bool(pool.props.given().get("listener"))
        pools = self.cloud.collection(api.Pools)
        return pools.marker.read(pools.get(actual) or {}) is not None

    def claims(self) -> Iterable[str]:
        """Claim its port and, with a `default_pool`, the place that a pool may hold by `listener`."""
        yield self._port_claim()
        if self.physical_id and is_set(self.props.default_pool):
            yield default_pool_claim(self.physical_id)

    def shares_claim(self, claim: str) -> bool:
        """Allow its default pool to name this listener in turn."""
        return claim == default_pool_claim(self.physical_id)

    def deleted_by_release(self, contested: set[str]) -> bool:
        """Whether a replacement wants the listener's port, which only a delete frees."""
        return self._port_claim() in contested

    def release_refusal(self) -> str | None:
        """Also refuse an early delete while the listener has L7 policies, which would go with it."""
        refusal = _in_use(
            self.record(), {"l7policies": "L7 policy"}, "be deleted before its replacement"
        )
        return refusal or super().release_refusal()

    def handle_release(self, contested: set[str]) -> Task:
        if self.deleted_by_release(contested):
            yield from super().handle_release(contested)

    def _port_claim(self) -> str:
        props = self.props
        transport = "UDP" if props.protocol == "UDP" else "TCP"
        return f"{transport} port {props.protocol_port} of load balancer {props.loadbalancer}"


def _in_use(record: api.Record, nouns: dict[str, str], purpose: str) -> str | None:
    if users := [f"{noun} {one['id']}" for key, noun in nouns.items() for one in record[key]]:
        return f"{record['id']} cannot {purpose} while it has {', '.join(users)}"
    return None
