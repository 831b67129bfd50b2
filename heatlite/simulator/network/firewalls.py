"""Simulated Neutron's firewall rules, policies and groups (FWaaS v2).

It follows neutron_fwaas/db/firewall/v2/firewall_db_v2.py and fwaas_plugin_v2.py. Each `AddOn(...)`
or `_Policies(...)` call below declares one kind of object, with its fields and REST routes.
"""

import ipaddress

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.network.add_ons import AddOn, check_unused, holders
from heatlite.simulator.network.base import API, bad_input
from heatlite.simulator.state import CloudState, Document

_POLICIES = ("ingress_firewall_policy_id", "egress_firewall_policy_id")


def _validate_rule(cloud: CloudState, rule: Document, before: Document) -> None:
    rule["ip_version"] = int(rule["ip_version"])
    if rule["protocol"] not in (None, "tcp", "udp", "icmp"):
        raise bad_input(f"{rule['protocol']} is not a protocol")
    for end in ("source", "destination"):
        if ports := rule[f"{end}_port"]:
            if rule["protocol"] not in ("tcp", "udp"):
                raise bad_input("Source/destination port requires a protocol")
            rule[f"{end}_port"] = ":".join(dict.fromkeys(str(ports).split(":")))
        address = rule[f"{end}_ip_address"]
        if address and ipaddress.ip_network(address, False).version != rule["ip_version"]:
            raise bad_input("IP addresses do not agree with IP Version")
    for policy in holders(cloud, "firewall_policies", "firewall_rules", rule["id"]):
        cloud["firewall_policies", policy["id"]]["audited"] = False


def _validate_policy(cloud: CloudState, policy: Document, before: Document) -> None:
    policy["firewall_rules"] = policy["firewall_rules"] or []
    for rule_id in policy["firewall_rules"]:
        if not API.need(cloud, "firewall_rules", rule_id)["shared"] and policy["shared"]:
            message = f"Firewall policy {policy['id']} is shared but rule {rule_id} is not."
            raise Refusal(409, message, "FirewallPolicySharingConflict")


class _Policies(AddOn):
    """Firewall policies. A change clears `audited` unless the request sets it."""

    def given(self, request: Request, is_new: bool) -> Document:
        return {"audited": False} | super().given(request, is_new)


def _ports(cloud: CloudState, group: Document) -> list[str]:
    """Return the ids of a firewall group's ports, without those that have been deleted."""
    return [one for one in group["ports"] or () if cloud.get("ports", one)]


def _validate_group(cloud: CloudState, group: Document, before: Document) -> None:
    for port_id in set(group["ports"] or ()) - set(before.get("ports", ())):
        owner = API.need(cloud, "ports", port_id)["device_owner"]
        if not owner.startswith(("network:router_interface", "compute:")):
            message = f"Port {port_id} of firewall group is invalid."
            raise Refusal(409, message, "FirewallGroupPortInvalid")
        if any(x["id"] != group["id"] for x in holders(cloud, "firewall_groups", "ports", port_id)):
            message = f"Port(s) {port_id} provided already associated with other firewall group(s)."
            raise Refusal(409, message, "FirewallGroupPortInUse")
    group["ports"] = _ports(cloud, group)
    status = "ACTIVE" if group["ports"] and any(map(group.get, _POLICIES)) else "INACTIVE"
    group["status"] = status if group["admin_state_up"] else "DOWN"


def _before_delete_group(cloud: CloudState, group: Document) -> None:
    if _ports(cloud, group):
        raise Refusal(409, f"Firewall group {group['id']} is still active.", "FirewallGroupInUse")


AddOn(
    "firewall_rules",
    "Firewall rule",
    path="/fwaas/firewall_rules",
    fields={
        ("name", "description"): "",
        (
            "protocol",
            "source_ip_address",
            "destination_ip_address",
            "source_port",
            "destination_port",
        ): None,
        "action": "deny",
        "enabled": True,
        "ip_version": 4,
        "shared": False,
    },
    read_only={"firewall_policy_id": None},
    validate=_validate_rule,
    before_delete=lambda cloud, rule: check_unused(
        cloud, rule, "Firewall rule", "firewall_policies", "firewall_rules"
    ),
)
_Policies(
    "firewall_policies",
    "Firewall policy",
    path="/fwaas/firewall_policies",
    key="firewall_policy",
    fields={("name", "description"): "", ("audited", "shared"): False, "firewall_rules": []},
    validate=_validate_policy,
    before_delete=lambda cloud, policy: check_unused(
        cloud, policy, "Firewall policy", "firewall_groups", *_POLICIES
    ),
)
AddOn(
    "firewall_groups",
    "Firewall group",
    path="/fwaas/firewall_groups",
    fields={
        ("name", "description"): "",
        _POLICIES: None,
        "admin_state_up": True,
        "ports": [],
        "shared": False,
    },
    read_only={"status": "INACTIVE"},
    refers=dict.fromkeys(_POLICIES, "firewall_policies"),
    validate=_validate_group,
    before_delete=_before_delete_group,
    extra_fields=lambda cloud, request, group: {"ports": _ports(cloud, group)},
)
