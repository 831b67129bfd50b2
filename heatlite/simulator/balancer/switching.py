"""Simulated Octavia's layer 7 policies and their rules.

Each `Octavia(...)` call below declares one kind of object, with its fields and REST routes.
"""

from heatlite.simulator.api import Refusal
from heatlite.simulator.balancer.base import API, Octavia, ids_on
from heatlite.simulator.balancer.pools import check_serves
from heatlite.simulator.collection import REQUIRED, UNSET
from heatlite.simulator.state import CloudState, Document

_TARGETS = {"REDIRECT_TO_POOL": "redirect_pool_id", "REDIRECT_TO_URL": "redirect_url"}
_LAST = 2**31 - 1


def _validate_policy(cloud: CloudState, policy: Document, before: Document) -> None:
    for action, target in _TARGETS.items():
        if policy["action"] != action:
            policy[target] = None
        elif not policy[target]:
            raise Refusal(400, f"Invalid L7 Policy arguments: {target} must not be None")
    if policy["redirect_pool_id"]:
        pool = API.need(cloud, "pools", policy["redirect_pool_id"])
        check_serves(pool, cloud["listeners", policy["listener_id"]])
    order = _others(cloud, policy)
    order.insert(policy["position"] - 1, policy)
    _number(order)


def _others(cloud: CloudState, policy: Document) -> list[Document]:
    policies = cloud.where("l7policies", "_parent", policy["_parent"])
    return sorted((one for one in policies if one is not policy), key=lambda one: one["position"])


def _number(policies: list[Document]) -> None:
    for position, policy in enumerate(policies, 1):
        policy["position"] = position


def _validate_rule(cloud: CloudState, rule: Document, before: Document) -> None:
    if rule["type"] in ("HEADER", "COOKIE") and not rule["key"]:
        raise Refusal(400, "Error parsing L7Rule: Invalid L7 Rule: L7 rule type requires a key")
    # As `L7RuleRepository.update` in octavia/db/repositories.py.
    is_update = rule["provisioning_status"] == "PENDING_UPDATE"
    if is_update and rule["type"] in ("HOST_NAME", "PATH", "FILE_TYPE"):
        rule["key"] = None


Octavia(
    "l7policies",
    "L7Policy",
    key="l7policy",
    fields={
        ("name", "description"): "",
        "action": REQUIRED,
        "position": _LAST,
        ("redirect_pool_id", "redirect_url"): None,
    },
    create_only={"listener_id": REQUIRED},
    read_only={"rules": UNSET},
    parents={"listener_id": "listeners"},
    validate=_validate_policy,
    after_delete=lambda cloud, policy: _number(_others(cloud, policy)),
    extra_fields=lambda cloud, request, policy: {"rules": ids_on(cloud, policy, "l7rules")},
)
Octavia(
    "l7rules",
    "L7Rule",
    path="/l7policies/{l7policies}/rules",
    key="rule",
    plural="rules",
    fields={("type", "compare_type", "value"): REQUIRED, "key": None, "invert": False},
    hidden_fields="l7policy_id",
    parents={"l7policy_id": "l7policies"},
    validate=_validate_rule,
)
