"""Layer 7 policies and their rules."""

from heatlite.simulator.api import Refusal
from heatlite.simulator.balancer.kind import API, Kind, children, declare, ids
from heatlite.simulator.balancer.pools import check_serves
from heatlite.simulator.world import Document, World

_TARGETS = {"REDIRECT_TO_POOL": "redirect_pool_id", "REDIRECT_TO_URL": "redirect_url"}
_LAST = 2**31 - 1


def _settle_policy(world: World, policy: Document) -> None:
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


def _settle_rule(world: World, rule: Document) -> None:
    if rule["type"] in ("HEADER", "COOKIE") and not rule["key"]:
        raise Refusal(400, "Error parsing L7Rule: Invalid L7 Rule: L7 rule type requires a key")


declare(
    Kind(
        "l7policies",
        "l7policy",
        "L7Policy",
        "/lbaas/l7policies",
        fields={"description": "", "position": _LAST}
        | dict.fromkeys(["action", *_TARGETS.values()]),
        fixed={},
        required="listener_id action",
        parents={"listener_id": "listeners"},
        settle=_settle_policy,
        finish=lambda world, policy: _number(_others(world, policy)),
        related=lambda world, policy: {
            "listener_id": policy["listener_id"],
            "rules": ids(children(world, policy, "l7rules")),
        },
    )
)
declare(
    Kind(
        "l7rules",
        "rule",
        "L7Rule",
        "/lbaas/l7policies/{l7policies}/rules",
        fields={"invert": False} | dict.fromkeys(["type", "compare_type", "key", "value"]),
        fixed={},
        required="type compare_type value",
        parents={"l7policy_id": "l7policies"},
        settle=_settle_rule,
    )
)
