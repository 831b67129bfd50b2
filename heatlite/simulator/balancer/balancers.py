"""Simulated Octavia's load balancers and their listeners.

Each `Octavia(...)` call below declares one kind of object, with its fields and REST routes.
"""

from heatlite.simulator.api import Refusal
from heatlite.simulator.balancer.base import API, Octavia, ids_on, invalid
from heatlite.simulator.balancer.pools import check_serves
from heatlite.simulator.collection import REQUIRED, UNSET
from heatlite.simulator.network.ports import PORTS
from heatlite.simulator.state import CloudState, Document


def _validate_balancer(cloud: CloudState, balancer: Document, before: Document) -> None:
    if before:
        return
    subnet = cloud.get("subnets", balancer["vip_subnet_id"])
    if subnet is None:
        raise invalid(f"Subnet {balancer['vip_subnet_id']} not found.")
    if balancer["flavor_id"] and not cloud.get("balancer_flavors", balancer["flavor_id"]):
        raise invalid("Invalid flavor_id.")
    zone = balancer["availability_zone"]
    if zone and not cloud.where("balancer_zones", "name", zone):
        raise invalid("Invalid availability zone.")
    port = PORTS.create(
        cloud,
        name=f"octavia-lb-{balancer['id']}",
        network_id=subnet["network_id"],
        fixed_ips=[{"subnet_id": subnet["id"], "ip_address": balancer["vip_address"]}],
        admin_state_up=False,
        device_id=f"lb-{balancer['id']}",
        device_owner="Octavia",
    )
    address = port["fixed_ips"][0]["ip_address"]
    balancer.update(vip_port_id=port["id"], vip_network_id=port["network_id"], vip_address=address)


def _before_delete_balancer(cloud: CloudState, balancer: Document) -> None:
    if any(_parts(cloud, balancer).values()):
        raise invalid(f"Cannot delete Load Balancer {balancer['id']} - it has children")


def _after_delete_balancer(cloud: CloudState, balancer: Document) -> None:
    if port := cloud.get("ports", balancer["vip_port_id"]):
        PORTS.delete(cloud, port)


def _parts(cloud: CloudState, balancer: Document) -> Document:
    return {kind: ids_on(cloud, balancer, kind) for kind in ("listeners", "pools")}


def _validate_listener(cloud: CloudState, listener: Document, before: Document) -> None:
    def socket(one: Document) -> tuple[bool, int]:
        return one["protocol"] == "UDP", one["protocol_port"]

    for other in cloud.where("listeners", "_parent", listener["_parent"]):
        if other is not listener and socket(other) == socket(listener):
            used = f"protocol {listener['protocol']} and protocol_port {listener['protocol_port']}"
            raise Refusal(409, f"Another Listener on this Load Balancer is already using {used}")
    has_certificate = listener["default_tls_container_ref"] or listener["sni_container_refs"]
    if listener["protocol"] == "TERMINATED_HTTPS" and not has_certificate:
        raise invalid("An SNI or default certificate container reference must be provided.")
    if listener["protocol"] != "TERMINATED_HTTPS" and has_certificate:
        raise invalid("Certificate container references are only allowed on TERMINATED_HTTPS.")
    if listener["default_pool_id"]:
        check_serves(API.need(cloud, "pools", listener["default_pool_id"]), listener)


Octavia(
    "loadbalancers",
    "Load Balancer",
    fields={("name", "description"): "", "vip_qos_policy_id": None},
    create_only={
        "vip_subnet_id": REQUIRED,
        "provider": "amphora",
        ("vip_address", "flavor_id", "availability_zone"): None,
    },
    read_only={("vip_port_id", "vip_network_id", "listeners", "pools"): UNSET},
    validate=_validate_balancer,
    before_delete=_before_delete_balancer,
    after_delete=_after_delete_balancer,
    extra_fields=lambda cloud, request, balancer: _parts(cloud, balancer),
)
Octavia(
    "listeners",
    "Listener",
    fields={
        ("name", "description"): "",
        "connection_limit": -1,
        ("default_pool_id", "default_tls_container_ref", "allowed_cidrs"): None,
        "sni_container_refs": [],
        "insert_headers": {},
        ("timeout_client_data", "timeout_member_data"): 50000,
        "timeout_member_connect": 5000,
        "timeout_tcp_inspect": 0,
    },
    create_only={("loadbalancer_id", "protocol", "protocol_port"): REQUIRED},
    read_only={("loadbalancers", "l7policies"): UNSET},
    hidden_fields="loadbalancer_id",
    parents={"loadbalancer_id": "loadbalancers"},
    validate=_validate_listener,
    extra_fields=lambda cloud, request, listener: {
        "loadbalancers": [{"id": listener["_balancer"]}],
        "allowed_cidrs": listener["allowed_cidrs"] or None,
        "l7policies": ids_on(cloud, listener, "l7policies"),
    },
)
