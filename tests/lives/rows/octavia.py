from heatlite.resources.octavia.api import Balancers, Listeners, Policies, Pools
from heatlite.scheduler import TaskRunner
from tests.lives.case import ADDRESS, UUID, Life, ref, resource

_NETWORK = {
    "net": resource("OS::Neutron::Net"),
    "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.77.0.0/24"),
}
_BALANCER = _NETWORK | {"lb": resource("OS::Octavia::LoadBalancer", vip_subnet=ref("subnet"))}
_LISTENER = {"loadbalancer": ref("lb"), "protocol": "HTTP", "protocol_port": 80}
_SECRET = "https://keys.invalid/v1/secrets/"
_POOL = {"protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
_WITH_POOL = _BALANCER | {"pool": resource("OS::Octavia::Pool", loadbalancer=ref("lb"), **_POOL)}
_WITH_LISTENERS = _WITH_POOL | {
    "listener": resource("OS::Octavia::Listener", **_LISTENER),
    "other_pool": resource("OS::Octavia::Pool", loadbalancer=ref("lb"), **_POOL),
    "other": resource("OS::Octavia::Listener", **_LISTENER | {"protocol_port": 81}),
}
_WITH_POLICIES = _BALANCER | {
    "listener": resource("OS::Octavia::Listener", **_LISTENER),
    "policy": resource("OS::Octavia::L7Policy", listener=ref("listener"), action="REJECT"),
    "other": resource("OS::Octavia::L7Policy", listener=ref("listener"), action="REJECT"),
}


def _switch_off(path, key, parent=None):
    def change(lab, object_id):
        parent_id = parent and lab.resources("ground")[parent].physical_id
        url = f"/v2/lbaas/{path.format(parent_id)}/{object_id}"
        lab.cloud.rest("load-balancer").request("PUT", url, {key: {"admin_state_up": False}})

    return change


def _change(lab, call):
    balancer_id = lab.resources("ground")["lb"].physical_id
    TaskRunner(lab.cloud.collection(Balancers).change, balancer_id, call)()


def _changing(kind, **fields):
    return lambda lab, id: _change(lab, lambda: lab.cloud.collection(kind).update(id, fields))


def _lead_to_a_pool_of_no_stack(lab, listener_id):
    pool_id = lab.resources("ground")["pool"].physical_id
    _change(lab, lambda: lab.cloud.collection(Pools).unmark(pool_id))
    _changing(Listeners, default_pool_id=pool_id)(lab, listener_id)


LIVES = {
    "balancer": Life(
        "OS::Octavia::LoadBalancer",
        {"vip_subnet": ref("subnet"), "vip_address": "10.77.0.200", "description": "first"},
        ground=_NETWORK,
        update={"name": "octavia-second", "description": ""},
        replace={"vip_address": "10.77.0.201"},
        excused={"spelling availability_zone": "a zone has only a name"},
        drift=_switch_off("loadbalancers", "loadbalancer"),
        attributes={"vip_address": "10.77.0.200", "pools": [], "flavor_id": None},
    ),
    "operators_balancer": Life(
        "OS::Octavia::LoadBalancer",
        {"vip_subnet": "private-subnet"},
        provided={"balancer flavor": "large"},
        vary={"flavor": "large", "tenant_id": "demo"},
        simulator_only="it needs a flavor, which only an operator can make",
        attributes={"vip_address": ADDRESS, "pools": []},
    ),
    "tls_listener": Life(
        "OS::Octavia::Listener",
        _LISTENER
        | {"protocol": "TERMINATED_HTTPS", "default_tls_container_ref": _SECRET + "a"}
        | {"sni_container_refs": [_SECRET + "b"]},
        ground=_BALANCER,
        vary={"default_tls_container_ref": _SECRET + "c", "sni_container_refs": [_SECRET + "d"]},
        simulator_only="it needs certificates in Barbican",
        attributes={"loadbalancers": [{"id": UUID}], "default_pool_id": None},
    ),
    "listener": Life(
        "OS::Octavia::Listener",
        _LISTENER | {"allowed_cidrs": ["10.1.2.3/16"]},
        ground=_WITH_POOL,
        update={"allowed_cidrs": None, "connection_limit": 9, "default_pool": ref("pool")},
        replace={"protocol": "TCP"},
        vary={"allowed_cidrs": ["0.0.0.0/0"], "connection_limit": 5, "default_pool": ref("pool")},
        behind={"default_pool": _lead_to_a_pool_of_no_stack},
        drift=_switch_off("listeners", "listener"),
        attributes={"default_pool_id": None},
    ),
    "pool": Life(
        "OS::Octavia::Pool",
        _POOL | {"listener": ref("listener"), "session_persistence": {"type": "SOURCE_IP"}},
        ground=_BALANCER | {"listener": resource("OS::Octavia::Listener", **_LISTENER)},
        update={"session_persistence": None, "lb_algorithm": "SOURCE_IP"},
        replace={"protocol": "PROXY"},
        vary={
            "session_persistence": {"type": "APP_COOKIE", "cookie_name": "a"},
            "lb_algorithm": "LEAST_CONNECTIONS",
            "loadbalancer": ref("lb"),
        },
        excused={"take-out tls_enabled": "Octavia keeps the ciphers that it chose, unused"},
        drift=_switch_off("pools", "pool"),
        attributes={"members": [], "healthmonitor_id": None},
    ),
    "member": Life(
        "OS::Octavia::PoolMember",
        {"pool": ref("pool"), "address": "10.77.0.9", "protocol_port": 80, "tags": ["a"]},
        ground=_WITH_POOL,
        update={"weight": 0, "tags": None},
        replace={"subnet": ref("subnet")},
        vary={"weight": 5, "tags": ["b"], "subnet": ref("subnet")},
        drift=_switch_off("pools/{}/members", "member", "pool"),
        shown={"address": "10.77.0.9", "protocol_port": 80},
    ),
    "monitor": Life(
        "OS::Octavia::HealthMonitor",
        {"pool": ref("pool"), "type": "HTTP", "url_path": "/up"}
        | {"delay": 5, "timeout": 3, "max_retries": 2},
        ground=_WITH_POOL,
        update={"url_path": None, "delay": 9},
        replace={"type": "TCP"},
        vary={"delay": 7, "timeout": 4, "max_retries": 3}
        | {"url_path": "/well", "http_method": "HEAD", "expected_codes": "200-204"},
        drift=_switch_off("healthmonitors", "healthmonitor"),
        attributes={"pools": [{"id": UUID}]},
    ),
    "policy": Life(
        "OS::Octavia::L7Policy",
        {"listener": ref("listener"), "action": "REDIRECT_TO_POOL", "redirect_pool": ref("pool")},
        ground=_WITH_LISTENERS,
        update={"action": "REDIRECT_TO_URL", "redirect_url": "https://example.org/"}
        | {"redirect_pool": None, "position": 3},
        replace={"listener": ref("other")},
        vary={"redirect_pool": ref("other_pool"), "position": 2},
        excused={
            "drift position": "Octavia renumbers policies, so only the order of several can drift",
            "take-out redirect_pool": "Octavia needs it for that action",
        },
        drift=_switch_off("l7policies", "l7policy"),
        attributes={"rules": []},
    ),
    "url_policy": Life(
        "OS::Octavia::L7Policy",
        {"listener": ref("listener"), "action": "REDIRECT_TO_URL", "redirect_url": "http://a.org/"},
        ground=_BALANCER | {"listener": resource("OS::Octavia::Listener", **_LISTENER)},
        vary={"redirect_url": "http://b.org/", "action": "REDIRECT_TO_URL"},
        behind={"action": _changing(Policies, action="REJECT")},
        excused={"take-out redirect_url": "Octavia needs it for that action"},
        attributes={"rules": []},
    ),
    "rule": Life(
        "OS::Octavia::L7Rule",
        {"l7policy": ref("policy"), "type": "HEADER", "key": "X-Beta"}
        | {"compare_type": "EQUAL_TO", "value": "yes"},
        ground=_WITH_POLICIES,
        update={"type": "PATH", "key": None, "value": "/beta", "invert": True},
        replace={"l7policy": ref("other")},
        vary={"type": "COOKIE", "key": "X-Other", "compare_type": "CONTAINS", "value": "no"},
        excused={"take-out key": "Octavia needs it for the types that use it"},
        drift=_switch_off("l7policies/{}/rules", "rule", "other"),
        shown={"type": "HEADER", "key": "X-Beta", "value": "yes"},
    ),
}
