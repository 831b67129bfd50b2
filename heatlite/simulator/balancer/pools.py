"""Simulated Octavia's pools, with their members and health monitors.

Each `Octavia(...)` call below declares one kind of object, with its fields and REST routes.
"""

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.balancer.base import Octavia, ids_on, invalid
from heatlite.simulator.collection import REQUIRED, UNSET, Unique, children
from heatlite.simulator.state import CloudState, Document

#: For each protocol of a listener, the protocols of the pools that can serve it.
_SERVED_BY = {
    "TCP": "HTTP HTTPS PROXY TCP",
    "HTTP": "HTTP PROXY",
    "HTTPS": "HTTPS PROXY TCP",
    "TERMINATED_HTTPS": "HTTP PROXY",
    "UDP": "UDP",
}
_HTTP_CHECK = {"http_method": "GET", "url_path": "/", "expected_codes": "200"}


def check_serves(pool: Document, listener: Document) -> None:
    """Refuse the request unless the pool has the listener's balancer and a matching protocol."""
    if pool.get("_provided") or listener.get("_provided"):
        # Nothing is known of a pool or listener that the simulator provided, so it suits any other.
        return
    if pool["_balancer"] != listener["_balancer"]:
        raise Refusal(404, f"Pool {pool['id']} not found.")
    if pool["protocol"] not in _SERVED_BY[listener["protocol"]].split():
        raise invalid(
            f"The pool protocol '{pool['protocol']}' is invalid while the listener protocol is "
            f"'{listener['protocol']}'."
        )


def _validate_pool(cloud: CloudState, pool: Document, before: Document) -> None:
    if persistence := pool["session_persistence"]:
        if (persistence["type"] == "APP_COOKIE") != bool(persistence.get("cookie_name")):
            raise invalid('Field "cookie_name" goes with the type "APP_COOKIE", and only with it.')
        persistence.setdefault("cookie_name", None)
    if listener_id := pool.pop("listener_id", None):
        # A pool outlives the listener that it was made for.
        pool["_parent"] = pool["_balancer"]
        listener = cloud["listeners", listener_id]
        check_serves(pool, listener)
        if listener["default_pool_id"]:
            raise Refusal(409, "This listener already has a default pool")
        listener["default_pool_id"] = pool["id"]


def _before_delete_pool(cloud: CloudState, pool: Document) -> None:
    for policy in cloud.where("l7policies", "redirect_pool_id", pool["id"]):
        raise Refusal(409, f"Pool {pool['id']} is in use by L7 policy {policy['id']}")


def _after_delete_pool(cloud: CloudState, pool: Document) -> None:
    for listener in cloud.where("listeners", "default_pool_id", pool["id"]):
        listener["default_pool_id"] = None


def _extra_pool_fields(cloud: CloudState, request: Request, pool: Document) -> Document:
    policies = cloud.where("l7policies", "redirect_pool_id", pool["id"])
    listeners = {one["id"] for one in cloud.where("listeners", "default_pool_id", pool["id"])}
    listeners |= {policy["listener_id"] for policy in policies}
    monitors = children(cloud, pool, "healthmonitors")
    return {
        "loadbalancers": [{"id": pool["_balancer"]}],
        "listeners": [{"id": one} for one in sorted(listeners)],
        "members": ids_on(cloud, pool, "members"),
        "healthmonitor_id": monitors[0]["id"] if monitors else None,
    }


def _validate_monitor(cloud: CloudState, monitor: Document, before: Document) -> None:
    for key, default in _HTTP_CHECK.items():
        if monitor["type"] in ("HTTP", "HTTPS"):
            monitor[key] = monitor[key] or default
        elif monitor[key]:
            sort = f"health monitors of type {monitor['type']}"
            raise Refusal(400, f"{key} is not a valid option for {sort}")


Octavia(
    "pools",
    "Pool",
    fields={
        ("name", "description"): "",
        "lb_algorithm": REQUIRED,
        "session_persistence": None,
        "tls_enabled": False,
    },
    create_only={"protocol": REQUIRED, ("loadbalancer_id", "listener_id"): UNSET},
    read_only={("loadbalancers", "listeners", "members", "healthmonitor_id"): UNSET},
    hidden_fields="loadbalancer_id",
    nested={"session_persistence": "type cookie_name persistence_timeout persistence_granularity"},
    parents={"loadbalancer_id": "loadbalancers", "listener_id": "listeners"},
    validate=_validate_pool,
    before_delete=_before_delete_pool,
    after_delete=_after_delete_pool,
    extra_fields=_extra_pool_fields,
)
Octavia(
    "members",
    "Member",
    path="/pools/{pools}/members",
    fields={"name": "", "weight": 1, ("monitor_address", "monitor_port"): None, "backup": False},
    create_only={("address", "protocol_port"): REQUIRED, "subnet_id": None},
    hidden_fields="pool_id",
    parents={"pool_id": "pools"},
    refers={"subnet_id": "subnets"},
    unique=Unique(
        "address pool_id protocol_port",
        "Another member on this pool is already using ip {address} on protocol_port {protocol_port}",
    ),
)
Octavia(
    "healthmonitors",
    "Health Monitor",
    fields={
        "name": "",
        ("delay", "timeout", "max_retries"): REQUIRED,
        "max_retries_down": 3,
        ("http_method", "url_path", "expected_codes", "http_version", "domain_name"): None,
    },
    create_only={("pool_id", "type"): REQUIRED},
    read_only={"pools": UNSET},
    hidden_fields="pool_id",
    parents={"pool_id": "pools"},
    unique=Unique("pool_id", "This pool already has a health monitor"),
    validate=_validate_monitor,
    extra_fields=lambda cloud, request, monitor: {"pools": [{"id": monitor["pool_id"]}]},
)
