"""Pools, their members and their health monitors."""

from heatlite.simulator.api import Refusal
from heatlite.simulator.balancer.kind import Kind, children, declare, ids, invalid
from heatlite.simulator.world import Document, World

#: By a listener's protocol, those of the pools that can serve it.
_SERVED_BY = {
    "TCP": "HTTP HTTPS PROXY TCP",
    "HTTP": "HTTP PROXY",
    "HTTPS": "HTTPS PROXY TCP",
    "TERMINATED_HTTPS": "HTTP PROXY",
    "UDP": "UDP",
}
_HTTP_CHECK = {"http_method": "GET", "url_path": "/", "expected_codes": "200"}


def check_serves(pool: Document, listener: Document) -> None:
    if pool.get("_provided") or listener.get("_provided"):
        # Nothing is known of an invented one, so it suits any other.
        return
    if pool["_balancer"] != listener["_balancer"]:
        raise Refusal(404, f"Pool {pool['id']} not found.")
    if pool["protocol"] not in _SERVED_BY[listener["protocol"]].split():
        raise invalid(
            f"The pool protocol '{pool['protocol']}' is invalid while the listener protocol is "
            f"'{listener['protocol']}'."
        )


def _settle_pool(world: World, pool: Document) -> None:
    if persistence := pool["session_persistence"]:
        if (persistence["type"] == "APP_COOKIE") != bool(persistence.get("cookie_name")):
            raise invalid('Field "cookie_name" goes with the type "APP_COOKIE", and only with it.')
        persistence.setdefault("cookie_name", None)
    if listener_id := pool.pop("listener_id", None):
        listener = world["listeners", listener_id]
        check_serves(pool, listener)
        if listener["default_pool_id"]:
            raise Refusal(409, "This listener already has a default pool")
        listener["default_pool_id"] = pool["id"]


def _release_pool(world: World, pool: Document) -> None:
    for policy in world.where("l7policies", "redirect_pool_id", pool["id"]):
        raise Refusal(409, f"Pool {pool['id']} is in use by L7 policy {policy['id']}")


def _finish_pool(world: World, pool: Document) -> None:
    for listener in world.where("listeners", "default_pool_id", pool["id"]):
        listener["default_pool_id"] = None


def _around_pool(world: World, pool: Document) -> Document:
    policies = world.where("l7policies", "redirect_pool_id", pool["id"])
    listeners = {one["id"] for one in world.where("listeners", "default_pool_id", pool["id"])}
    listeners |= {policy["listener_id"] for policy in policies}
    monitors = children(world, pool, "healthmonitors")
    return {
        "loadbalancers": [{"id": pool["_balancer"]}],
        "listeners": [{"id": one} for one in sorted(listeners)],
        "members": ids(children(world, pool, "members")),
        "healthmonitor_id": monitors[0]["id"] if monitors else None,
    }


def _settle_member(world: World, member: Document) -> None:
    if member["subnet_id"] and not world.get("subnets", member["subnet_id"]):
        raise Refusal(404, f"Subnet {member['subnet_id']} not found.")
    for other in world.where("members", "address", member["address"]):
        if other is not member and all(other[k] == member[k] for k in ("pool_id", "protocol_port")):
            used = f"ip {member['address']} on protocol_port {member['protocol_port']}"
            raise Refusal(409, f"Another member on this pool is already using {used}")


def _settle_monitor(world: World, monitor: Document) -> None:
    for key, default in _HTTP_CHECK.items():
        if monitor["type"] in ("HTTP", "HTTPS"):
            monitor[key] = monitor[key] or default
        elif monitor[key]:
            sort = f"health monitors of type {monitor['type']}"
            raise Refusal(400, f"{key} is not a valid option for {sort}")
    if len(world.where("healthmonitors", "_parent", monitor["_parent"])) > 1:
        raise Refusal(409, "This pool already has a health monitor")


declare(
    Kind(
        "pools",
        "pool",
        "Pool",
        "/lbaas/pools",
        fields={
            "description": "",
            "lb_algorithm": None,
            "session_persistence": None,
            "tls_enabled": False,
        },
        fixed={},
        required="lb_algorithm protocol",
        parents={"loadbalancer_id": "loadbalancers", "listener_id": "listeners"},
        settle=_settle_pool,
        release=_release_pool,
        finish=_finish_pool,
        related=_around_pool,
    )
)
declare(
    Kind(
        "members",
        "member",
        "Member",
        "/lbaas/pools/{pools}/members",
        fields={"weight": 1, "monitor_address": None, "monitor_port": None, "backup": False},
        fixed={"subnet_id": None},
        required="address protocol_port",
        parents={"pool_id": "pools"},
        settle=_settle_member,
    )
)
declare(
    Kind(
        "healthmonitors",
        "healthmonitor",
        "Health Monitor",
        "/lbaas/healthmonitors",
        fields=dict.fromkeys([*_HTTP_CHECK, "delay", "timeout", "max_retries"])
        | {"max_retries_down": 3},
        fixed={},
        required="pool_id type delay timeout max_retries",
        parents={"pool_id": "pools"},
        settle=_settle_monitor,
        related=lambda world, monitor: {"pools": [{"id": monitor["pool_id"]}]},
    )
)
