"""Simulated Neutron's security groups and their rules.

Each `Neutron(...)` call below declares one kind of object, with its fields and REST routes.
"""

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import REQUIRED
from heatlite.simulator.network.base import API, Neutron
from heatlite.simulator.state import CloudState, Document

#: What a rule matches: `_make_security_group_rule_dict` in neutron/db/securitygroups_db.py.
_MATCHED = (
    "protocol",
    "port_range_min",
    "port_range_max",
    "remote_ip_prefix",
    "remote_group_id",
    "remote_address_group_id",
)
#: The egress rules of a new group. An operator can change them, and may name an address group:
#: neutron/extensions/security_groups_default_rules.py.
DEFAULT_EGRESS: list[Document] = [{"ethertype": "IPv4"}, {"ethertype": "IPv6"}]
_SYNONYMS = {"1": "icmp", "6": "tcp", "17": "udp", "0.0.0.0/0": None, "::/0": None}


def _validate_group(cloud: CloudState, group: Document, before: Document) -> None:
    if before:
        return
    is_default = group["name"] == "default"
    if is_default and len(cloud.where("security_groups", "name", "default")) > 1:
        message = "Default security group already exists."
        raise Refusal(409, message, "SecurityGroupDefaultAlreadyExists")
    for egress in DEFAULT_EGRESS:
        rule = {"security_group_id": group["id"], "ethertype": egress["ethertype"]}
        RULES.create(cloud, direction="egress", **rule | egress)
        if is_default:
            rule["remote_group_id"] = group["id"]
            RULES.create(cloud, direction="ingress", **rule)


def _before_delete_group(cloud: CloudState, group: Document) -> None:
    if any(group["id"] in p["security_groups"] for p in cloud.scan("ports", holding=group["id"])):
        raise Refusal(409, f"Security Group {group['id']} in use.", "SecurityGroupInUse")
    for key in ("security_group_id", "remote_group_id"):
        for rule in cloud.where("security_group_rules", key, group["id"]):
            RULES.delete(cloud, rule)


def _validate_rule(cloud: CloudState, rule: Document, before: Document) -> None:
    if before:
        return
    group = API.need(cloud, "security_groups", rule["security_group_id"])
    if rule["remote_group_id"] and rule["remote_ip_prefix"]:
        message = "Only remote_ip_prefix or remote_group_id may be provided."
        raise Refusal(400, message, "SecurityGroupMultipleRemotes")
    ports = rule["port_range_min"], rule["port_range_max"]
    if ports != (None, None) and not rule["protocol"]:
        message = "Must also specify protocol if port range is given."
        raise Refusal(400, message, "SecurityGroupProtocolRequiredWithPorts")
    if ports == (1, 65535):
        rule["port_range_min"] = rule["port_range_max"] = None
    for other in group["security_group_rules"]:
        if _meaning(other) == _meaning(rule):
            message = f"Security group rule already exists. Rule id is {other['id']}."
            raise Refusal(409, message, "SecurityGroupRuleExists")
    group["security_group_rules"].append(RULES.plain(rule))


def _meaning(rule: Document) -> list[object]:
    keys = ("direction", "ethertype", *_MATCHED)
    return [_SYNONYMS.get(rule.get(key, ""), rule.get(key)) for key in keys]


def _before_delete_rule(cloud: CloudState, rule: Document) -> None:
    rules = cloud["security_groups", rule["security_group_id"]]["security_group_rules"]
    rules[:] = [other for other in rules if other["id"] != rule["id"]]


GROUPS = Neutron(
    "security_groups",
    "Security group",
    path="/security-groups",
    missing="%s {} does not exist",
    fields={"name": "", "stateful": True},
    read_only={"shared": False, "security_group_rules": []},
    validate=_validate_group,
    before_delete=_before_delete_group,
)
RULES = Neutron(
    "security_group_rules",
    "Security group rule",
    path="/security-group-rules",
    missing="%s {} does not exist",
    private=False,
    create_only={
        ("security_group_id", "direction"): REQUIRED,
        "ethertype": "IPv4",
        "description": "",
        _MATCHED: None,
    },
    refers={"remote_group_id": "security_groups"},
    validate=_validate_rule,
    before_delete=_before_delete_rule,
)
