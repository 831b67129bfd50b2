from tests.lives.case import Life, ref, resource

_NETWORK = {
    "net": resource("OS::Neutron::Net"),
    "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.77.0.0/24"),
}
_BALANCER = _NETWORK | {"lb": resource("OS::Octavia::LoadBalancer", vip_subnet=ref("subnet"))}
_LISTENER = {"loadbalancer": ref("lb"), "protocol": "HTTP", "protocol_port": 80}
_POOL = {"protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
_WITH_POOL = _BALANCER | {"pool": resource("OS::Octavia::Pool", loadbalancer=ref("lb"), **_POOL)}
_WITH_LISTENERS = _WITH_POOL | {
    "listener": resource("OS::Octavia::Listener", **_LISTENER),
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


LIVES = {
    "balancer": Life(
        "OS::Octavia::LoadBalancer",
        {"vip_subnet": ref("subnet"), "vip_address": "10.77.0.200", "description": "first"},
        ground=_NETWORK,
        update={"name": "octavia-second", "description": ""},
        replace={"vip_address": "10.77.0.201"},
        drift=_switch_off("loadbalancers", "loadbalancer"),
        attributes={"vip_address": "10.77.0.200", "pools": [], "flavor_id": None},
    ),
    "listener": Life(
        "OS::Octavia::Listener",
        _LISTENER | {"allowed_cidrs": ["10.1.2.3/16"]},
        ground=_WITH_POOL,
        update={"allowed_cidrs": None, "connection_limit": 9, "default_pool": ref("pool")},
        replace={"protocol": "TCP"},
        drift=_switch_off("listeners", "listener"),
        attributes={"default_pool_id": None},
    ),
    "pool": Life(
        "OS::Octavia::Pool",
        _POOL | {"listener": ref("listener"), "session_persistence": {"type": "SOURCE_IP"}},
        ground=_BALANCER | {"listener": resource("OS::Octavia::Listener", **_LISTENER)},
        update={"session_persistence": None, "lb_algorithm": "SOURCE_IP"},
        replace={"protocol": "PROXY"},
        drift=_switch_off("pools", "pool"),
        attributes={"members": [], "healthmonitor_id": None},
    ),
    "member": Life(
        "OS::Octavia::PoolMember",
        {"pool": ref("pool"), "address": "10.77.0.9", "protocol_port": 80, "tags": ["a"]},
        ground=_WITH_POOL,
        update={"weight": 0, "tags": None},
        replace={"subnet": ref("subnet")},
        drift=_switch_off("pools/{}/members", "member", "pool"),
    ),
    "monitor": Life(
        "OS::Octavia::HealthMonitor",
        {"pool": ref("pool"), "type": "HTTP", "url_path": "/up"}
        | {"delay": 5, "timeout": 3, "max_retries": 2},
        ground=_WITH_POOL,
        update={"url_path": None, "delay": 9},
        replace={"type": "TCP"},
        drift=_switch_off("healthmonitors", "healthmonitor"),
    ),
    "policy": Life(
        "OS::Octavia::L7Policy",
        {"listener": ref("listener"), "action": "REDIRECT_TO_POOL", "redirect_pool": ref("pool")},
        ground=_WITH_LISTENERS,
        update={"action": "REDIRECT_TO_URL", "redirect_url": "https://example.org/"}
        | {"redirect_pool": None, "position": 3},
        replace={"listener": ref("other")},
        drift=_switch_off("l7policies", "l7policy"),
        attributes={"rules": []},
    ),
    "rule": Life(
        "OS::Octavia::L7Rule",
        {"l7policy": ref("policy"), "type": "HEADER", "key": "X-Beta"}
        | {"compare_type": "EQUAL_TO", "value": "yes"},
        ground=_WITH_POLICIES,
        update={"type": "PATH", "key": None, "value": "/beta", "invert": True},
        replace={"l7policy": ref("other")},
        drift=_switch_off("l7policies/{}/rules", "rule", "other"),
    ),
}
