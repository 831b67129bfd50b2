from heatlite.resources.neutron.firewall import FirewallGroups
from tests.lives.case import Life, ref, resource

RULES = {
    name: resource("OS::Neutron::FirewallRule", shared=True, protocol=name)
    for name in ("tcp", "udp")
}
POLICIES = dict.fromkeys(("policy", "other"), resource("OS::Neutron::FirewallPolicy"))


def routed(name, cidr):
    """A router with one interface."""
    ends = {"router": ref(name), "subnet": ref(f"{name}_subnet")}
    return {
        name: resource("OS::Neutron::Router"),
        f"{name}_net": resource("OS::Neutron::Net"),
        f"{name}_subnet": resource("OS::Neutron::Subnet", network=ref(f"{name}_net"), cidr=cidr),
        f"{name}_link": resource("OS::Neutron::RouterInterface", **ends),
    }


def change_group(**fields):
    return lambda lab, id: lab.cloud.collection(FirewallGroups).update(id, fields)


# Only an administrator may share.
LIVES = {
    "rule": Life(
        "OS::Neutron::FirewallRule",
        {"protocol": "tcp", "description": "first"},
        update={"action": "allow", "destination_port": "80:80"},
        attributes={"protocol": "tcp", "ip_version": 4, "position": None},
        vary={
            "action": "allow",
            "ip_version": "6",
            "protocol": "any",
            "source_ip_address": "10.1.0.0/16",
            "destination_ip_address": "10.2.0.7/32",
            "source_port": "1024:2048",
            "destination_port": "22",
        },
        admin=True,
        crashes=False,
    ),
    "policy": Life(
        "OS::Neutron::FirewallPolicy",
        {"firewall_rules": [ref("tcp"), ref("udp")], "audited": True, "description": "first"},
        ground=RULES,
        update={"firewall_rules": [ref("udp")]},
        attributes={"audited": True},
        vary={"firewall_rules": [ref("udp"), ref("tcp")]},
        admin=True,
        crashes=False,
    ),
    "firewall": Life(
        "OS::Neutron::Firewall",
        {"firewall_policy_id": ref("policy"), "value_specs": {"router_ids": [ref("east")]}},
        ground=POLICIES | routed("east", "10.71.0.0/24") | routed("west", "10.72.0.0/24"),
        update={"value_specs": {"router_ids": [ref("west")]}},
        drift=change_group(egress_firewall_policy_id=None, ports=[]),
        attributes={"status": "ACTIVE"},
        vary={
            "firewall_policy_id": ref("other"),
            "value_specs": {"router_ids": [ref("east"), ref("west")]},
        },
        excused={"take-out value_specs": "it would go onto other runs' routers: see its own test"},
        admin=True,
        crashes=False,
    ),
}
