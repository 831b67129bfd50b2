"""Simulated Neutron's QoS policies and rules, checked as in
neutron/objects/qos/qos_policy_validator.py.

Each `Neutron(...)` or `_Rules(...)` call below declares one kind of object, with its fields and
REST routes.
"""

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.collection import REQUIRED, children
from heatlite.simulator.network.base import Neutron
from heatlite.simulator.network.plain import Plain, refuse_if_used
from heatlite.simulator.state import CloudState, Document, public

_FIELDS: dict[str, Document] = {
    "bandwidth_limit": {"max_kbps": REQUIRED, "max_burst_kbps": 0, "direction": "egress"},
    "dscp_marking": {"dscp_mark": REQUIRED},
    "minimum_bandwidth": {"min_kbps": REQUIRED, "direction": "egress"},
    "minimum_packet_rate": {"min_kpps": REQUIRED, "direction": "egress"},
}


class _Rules(Plain):
    """The QoS rules of one type. A rule has no project of its own."""

    owner, common = "", {}


def _rules(cloud: CloudState, policy: Document) -> list[Document]:
    return [
        public(rule) | {"type": kind}
        for kind in _FIELDS
        for rule in children(cloud, policy, f"{kind}_rules")
    ]


def _extra_fields(cloud: CloudState, request: Request, policy: Document) -> Document:
    return {"rules": _rules(cloud, policy)}


def _before_delete(cloud: CloudState, policy: Document) -> None:
    users = ("networks", "ports", "floatingips")
    refuse_if_used(cloud, policy, "qos_policy_id", "QosPolicyInUse", *users)


def _validate_rule(cloud: CloudState, rule: Document, before: Document) -> None:
    for other in _rules(cloud, cloud["policies", rule["qos_policy_id"]]):
        directions, both = {rule.get("direction"), other.get("direction")}, other | rule
        if other["id"] == rule["id"] or (len(directions) > 1 and "any" not in directions):
            continue
        message = f"The rule conflicts with rule {other['id']} of policy {rule['qos_policy_id']}."
        if f"{other['type']}_rules" == rule["_kind"]:
            raise Refusal(409, message, "QoSRulesConflict")
        if both.get("min_kbps", 0) > both.get("max_kbps", float("inf")):
            raise Refusal(409, message, "QoSRuleParameterConflict")


Neutron(
    "policies",
    "QoS policy",
    path="/qos/policies",
    key="policy",
    private=False,
    fields={"name": "", ("shared", "is_default"): False},
    read_only={"rules": []},
    extra_fields=_extra_fields,
    before_delete=_before_delete,
)
for _kind, _fields in _FIELDS.items():
    _Rules(
        f"{_kind}_rules",
        "QoS rule",
        path=f"/qos/policies/{{policies}}/{_kind}_rules",
        private=False,
        fields=_fields,
        hidden_fields="qos_policy_id",
        parents={"qos_policy_id": "policies"},
        validate=_validate_rule,
    )
