"""Simulated Octavia's layer 7 policies and their rules."""

from heatlite.simulator.api import Refusal
from heatlite.simulator.balancer.base import API, Octavia, ids_on
from heatlite.simulator.balancer.pools import check_serves
from heatlite.simulator.collection import REQUIRED, UNSET
from heatlite.simulator.world import Document, World

_TARGETS = {"REDIRECT_TO_POOL": "redirect_pool_id", "REDIRECT_TO_URL": "redirect_url"}
_LAST = 2**31 - 1


def _settle_policy(world: World, policy: Document, before: Document) -> None:
    for action, target in _TARGETS.items():
        if policy["action"] != action:
            policy[target] = None
        elif not policy[target]:
            raise Refusal(400, f"Invalid L7 Policy arguments: {target} must not be None")
    if policy["redirect_pool_id"]:
        pool = API.need(world, "pools", policy["redirect_pool_id"])
        check_serves(pool, world["listeners", policy["listener_id"]])
    order = _others(world, policy)
    order.insert(policy["position"] - 1, policy)
    _number(order)


def _others(world: World, policy: Document) -> list[Document]:
    policies = world.where("l7policies", "_parent", policy["_parent"])
    return sorted((one for one in policies if one is not policy), key=lambda one: one["position"])


def _number(policies: list[Document]) -> None:
    for position, policy in enumerate(policies, 1):
        policy["position"] = position


def _settle_rule(world: World, rule: Document, before: Document) -> None:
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
        "name description": "",
        "action": REQUIRED,
        "position": _LAST,
        "redirect_pool_id redirect_url": None,
    },
    create_only={"listener_id": REQUIRED},
    read_only={"rules": UNSET},
    parents={"listener_id": "listeners"},
    settle=_settle_policy,
    finish=lambda world, policy: _number(_others(world, policy)),
    related=lambda world, request, policy: {"rules": ids_on(world, policy, "l7rules")},
)
Octavia(
    "l7rules",
    "L7Rule",
    path="/l7policies/{l7policies}/rules",
    key="rule",
    plural="rules",
    fields={"type compare_type value": REQUIRED, "key": None, "invert": False},
    unshown="l7policy_id",
    parents={"l7policy_id": "l7policies"},
    settle=_settle_rule,
)
