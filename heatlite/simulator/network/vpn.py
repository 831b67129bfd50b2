"""Simulated Neutron's VPN services, policies and connections, as in neutron_vpnaas/db/vpn/vpn_db.py.

As with Neutron's own driver, a service is PENDING_CREATE until it has a connection. Each
`Plain(...)` call below declares one kind of object, with its fields and REST routes.
"""

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import REQUIRED, Work
from heatlite.simulator.network.plain import Plain, refuse_if_used
from heatlite.simulator.state import CloudState, Document

_LIFETIME = {"units": "seconds", "value": 3600}
_DPD = {"action": "hold", "interval": 30, "timeout": 120}
_POLICY = {
    ("name", "description"): "",
    "auth_algorithm": "sha256",
    "encryption_algorithm": "aes-128",
    "pfs": "group5",
    "lifetime": _LIFETIME,
}
_NAMES = {"vpnservices": "VPNService", "ikepolicies": "IKEPolicy", "ipsecpolicies": "IPsecPolicy"}


def _before_delete(cloud: CloudState, document: Document) -> None:
    name = _NAMES[document["_kind"]]
    refuse_if_used(cloud, document, f"{name.lower()}_id", f"{name}InUse", "ipsec_site_connections")


def _refuse_if_pending(before: Document) -> None:
    if before.get("status", "").startswith("PENDING"):
        message = f"Invalid state {before['status']} of vpnaas resource {before['id']} for updating"
        raise Refusal(400, message, "VPNStateInvalidToUpdate")


def _validate_policy(cloud: CloudState, policy: Document, before: Document) -> None:
    if before:
        _before_delete(cloud, policy)
    policy["lifetime"] = before.get("lifetime", _LIFETIME) | (policy["lifetime"] or {})


def _validate_service(cloud: CloudState, service: Document, before: Document) -> None:
    _refuse_if_pending(before)
    if before or service.get("_provided"):
        return
    router, subnet = cloud["routers", service["router_id"]], cloud["subnets", service["subnet_id"]]
    if router.get("_invented") or subnet.get("_invented"):
        return
    if not (gateway := router["external_gateway_info"]):
        message = f"Router {router['id']} has no external network gateway set"
        raise Refusal(400, message, "RouterIsNotExternal")
    ports = cloud.where("ports", "device_id", router["id"])
    if not any(ip["subnet_id"] == subnet["id"] for port in ports for ip in port["fixed_ips"]):
        message = f"Subnet {subnet['id']} is not connected to Router {router['id']}"
        raise Refusal(400, message, "SubnetIsNotConnectedToRouter")
    for address in (one["ip_address"] for one in gateway["external_fixed_ips"]):
        service["external_v6_ip" if ":" in address else "external_v4_ip"] = address


def _validate_connection(cloud: CloudState, connection: Document, before: Document) -> None:
    _refuse_if_pending(before)
    connection["dpd"] = before.get("dpd", _DPD) | (connection["dpd"] or {})
    cloud["vpnservices", connection["vpnservice_id"]]["status"] = "ACTIVE"


Plain(
    "vpnservices",
    "VPNService",
    path="/vpn/vpnservices",
    fields={("name", "description"): "", "admin_state_up": True},
    create_only={("router_id", "subnet_id"): REQUIRED},
    read_only={"status": "PENDING_CREATE", ("external_v4_ip", "external_v6_ip"): None},
    refers={"router_id": "routers", "subnet_id": "subnets"},
    validate=_validate_service,
    before_delete=_before_delete,
)
for _key, _fields in {
    "ikepolicy": {"ike_version": "v1", "phase1_negotiation_mode": "main"},
    "ipsecpolicy": {"encapsulation_mode": "tunnel", "transform_protocol": "esp"},
}.items():
    Plain(
        _kind := f"{_key[:-1]}ies",
        _NAMES[_kind],
        path=f"/vpn/{_kind}",
        key=_key,
        fields=_POLICY | _fields,
        nested={"lifetime": "units value"},
        validate=_validate_policy,
        before_delete=_before_delete,
    )
Plain(
    "ipsec_site_connections",
    "ipsec_site_connection",
    path="/vpn/ipsec-site-connections",
    fields={
        ("name", "description", "local_id"): "",
        ("peer_address", "peer_id", "peer_cidrs", "psk"): REQUIRED,
        "admin_state_up": True,
        "mtu": 1500,
        "initiator": "bi-directional",
        "dpd": _DPD,
    },
    create_only={("vpnservice_id", "ikepolicy_id", "ipsecpolicy_id"): REQUIRED},
    read_only={"status": "PENDING_CREATE", "auth_mode": "psk", "route_mode": "static"},
    nested={"dpd": "action interval timeout"},
    refers={f"{name.lower()}_id": kind for kind, name in _NAMES.items()},
    work={"create": Work(busy="PENDING_CREATE", done="ACTIVE", failed="ERROR", timing="action")},
    validate=_validate_connection,
)
