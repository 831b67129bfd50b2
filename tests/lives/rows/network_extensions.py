from tests.lives.case import Life, attr, ref, resource
from tests.lives.rows.networks import NET, remove_routes, routed


def neutron(kind, /, **properties):
    return resource(f"OS::Neutron::{kind}", **properties)


def life(kind, properties, **more):
    return Life(f"OS::Neutron::{kind}", properties, **{"crashes": False} | more)


def changing(path, key, **fields):
    return lambda lab, id: lab.cloud.rest("network").request(
        "PUT", f"/v2.0/{path}/{id}", {key: fields}
    )


def deleting(path):
    return lambda lab, id: lab.cloud.rest("network").request("DELETE", f"/v2.0/{path}/{id}")


def qos_rule(kind, properties, vary, **more):
    return life(
        f"QoS{kind}Rule",
        {"policy": ref("policy"), **properties},
        update=vary,
        replace={"policy": ref("other")},
        vary=vary,
        ground={"policy": neutron("QoSPolicy"), "other": neutron("QoSPolicy")},
        admin=True,
        **more,
    )


def port(*addresses):
    wishes = [{"subnet": ref("subnet"), "ip_address": one} for one in addresses]
    return neutron("Port", network=ref("net"), fixed_ips=wishes)


def forward_elsewhere(lab, id):
    ground = lab.resources("ground")
    path = f"floatingips/{ground['address'].physical_id}/port_forwardings"
    there = {"internal_port_id": ground["port2"].physical_id, "internal_ip_address": "10.71.0.12"}
    changing(path, "port_forwarding", **there)(lab, id)


ONLINE = routed("") | {"router": neutron("Router", external_gateway_info={"network": "public"})}
ADDRESS = neutron("FloatingIP", floating_network="public")
VPN = ONLINE | {
    "service": neutron("VPNService", router=ref("router"), subnet=ref("subnet")),
    "ike": neutron("IKEPolicy"),
    "ipsec": neutron("IPsecPolicy"),
}
TUNNEL = {
    "vpnservice_id": ref("service"),
    "ikepolicy_id": ref("ike"),
    "ipsecpolicy_id": ref("ipsec"),
    "peer_address": "192.0.2.1",
    "peer_id": "192.0.2.1",
    "peer_cidrs": ["10.72.0.0/24"],
    "psk": "open-sesame",
}
SERVICE = {"router": ref("router"), "subnet": ref("subnet")}

LIVES = {
    "qos_policy": life(
        "QoSPolicy",
        {"name": "life-policy", "description": "mine"},
        update={"name": None, "description": None},
        drift=changing("qos/policies", "policy", description="theirs"),
        attributes={"rules": []},
        admin=True,
    ),
    "bandwidth_limit": qos_rule(
        "BandwidthLimit",
        {"max_kbps": 2000},
        {"max_kbps": 3000, "max_burst_kbps": 100, "direction": "ingress"},
        crashes=True,
        shown={"max_kbps": 2000},
    ),
    "dscp_marking": qos_rule(
        "DscpMarking", {"dscp_mark": 16}, {"dscp_mark": 0}, shown={"dscp_mark": 16}
    ),
    "minimum_bandwidth": qos_rule(
        "MinimumBandwidth",
        {"min_kbps": 100},
        {"min_kbps": 200, "direction": "ingress"},
        shown={"min_kbps": 100},
    ),
    "minimum_packet_rate": qos_rule(
        "MinimumPacketRate",
        {"min_kpps": 10},
        {"min_kpps": 20, "direction": "ingress"},
        shown={"min_kpps": 10},
    ),
    "address_scope": life(
        "AddressScope",
        {"name": "life-scope"},
        update={"name": None},
        replace={"ip_version": 6},
        drift=changing("address-scopes", "address_scope", name="theirs"),
        ground={"project": resource("OS::Keystone::Project")},
        vary={"tenant_id": ref("project")},
        excused=dict.fromkeys(
            ("drift shared", "take-out shared"), "Neutron cannot stop sharing it"
        ),
        admin=True,
        shown={"name": "life-scope"},
    ),
    "subnet_pool": life(
        "SubnetPool",
        {"prefixes": ["10.73.0.0/24", "10.73.1.0/24"], "tags": ["a"]},
        update={"prefixes": ["10.73.1.0/24", "10.74.0.0/24"], "min_prefixlen": 25},
        replace={"prefixes": ["fd73::/48"], "min_prefixlen": None},
        drift=changing("subnetpools", "subnetpool", prefixes=["fd73::/47"], max_prefixlen=100),
        ground={"scope": neutron("AddressScope")},
        vary={
            "tags": ["b"],
            "prefixes": ["10.73.0.0/16"],
            "address_scope": ref("scope"),
            "min_prefixlen": 24,
            "default_prefixlen": 26,
            "max_prefixlen": 28,
            "default_quota": 64,
        },
        excused={
            "take-out default_quota": "Neutron takes no null, so it is 0, which means the same"
        },
        admin=True,
        shown={"tags": ["a"]},
    ),
    "segment": life(
        "Segment",
        {
            "network": ref("net"),
            "network_type": "vlan",
            "physical_network": "physnet1",
            "segmentation_id": 3081,
        },
        update={"description": "mine"},
        # The same VLAN, so the old segment must be deleted first.
        replace={"network": ref("other")},
        drift=changing("segments", "segment", description="theirs"),
        ground={"net": NET, "other": NET},
        admin=True,
        shown={"network_type": "vlan", "segmentation_id": 3081},
    ),
    "rbac_policy": life(
        "RBACPolicy",
        {
            "object_type": "network",
            "object_id": ref("net"),
            "action": "access_as_shared",
            "target_tenant": "a" * 32,
        },
        update={"target_tenant": "b" * 32},
        replace={"object_type": "security_group", "object_id": ref("group")},
        drift=changing("rbac-policies", "rbac_policy", target_tenant="c" * 32),
        ground={"net": NET, "group": neutron("SecurityGroup")},
        vary={"target_tenant": "c" * 32},
        shown={"object_type": "network", "action": "access_as_shared"},
    ),
    "port_forward": life(
        "FloatingIPPortForward",
        {
            "floating_ip": ref("address"),
            "protocol": "tcp",
            "external_port": 2222,
            "internal_port": ref("port"),
            "internal_ip_address": "10.71.0.10",
        },
        update={"internal_port": ref("port2"), "internal_ip_address": "10.71.0.12"},
        # The same internal end, so the old one must be deleted first.
        replace={"floating_ip": attr("other", "floating_ip_address")},
        ground=ONLINE
        | {"port": port("10.71.0.10", "10.71.0.11"), "port2": port("10.71.0.12")}
        | {"address": ADDRESS, "other": ADDRESS},
        vary={
            "protocol": "udp",
            "external_port": 2223,
            "internal_port": ref("port"),
            "internal_ip_address": "10.71.0.11",
            "internal_port_number": 22,
        },
        behind={"internal_port": forward_elsewhere},
        shown={"external_port": 2222, "protocol": "tcp"},
    ),
    "extra_route": life(
        "ExtraRoute",
        {"router_id": ref("router"), "destination": "10.70.1.0/24", "nexthop": "10.71.0.9"},
        replace={"nexthop": "10.71.0.8"},
        drift=remove_routes,
        ground=routed(""),
    ),
    "metering_label": life(
        "MeteringLabel",
        {"name": "life-label", "description": "mine"},
        replace={"description": "other"},
        drift=deleting("metering/metering-labels"),
        attributes={"name": "life-label", "description": "mine", "shared": False},
        admin=True,
    ),
    "metering_rule": life(
        "MeteringRule",
        {"metering_label_id": ref("label"), "remote_ip_prefix": "10.75.0.1"},
        # The ranges overlap, so the old rule must be deleted first.
        replace={"remote_ip_prefix": "10.75.0.0/16"},
        drift=deleting("metering/metering-label-rules"),
        ground={"label": neutron("MeteringLabel")},
        attributes={"remote_ip_prefix": "10.75.0.1/32", "direction": "ingress", "excluded": False},
        admin=True,
    ),
    "vpn_service": life(
        "VPNService",
        SERVICE | {"description": "mine"},
        update={"description": None, "admin_state_up": False},
        drift=changing("vpn/vpnservices", "vpnservice", admin_state_up=True),
        # Neutron refuses to change a service that has no connection.
        resources={
            "tunnel": neutron("IPsecSiteConnection", **TUNNEL | {"vpnservice_id": ref("subject")})
        },
        ground={name: one for name, one in VPN.items() if name != "service"},
        attributes={"description": "mine", "admin_state_up": True},
    ),
    "ike_policy": life(
        "IKEPolicy",
        {"lifetime": {"value": 600}},
        update={"lifetime": None, "ike_version": "v2"},
        drift=changing("vpn/ikepolicies", "ikepolicy", pfs="group2"),
        attributes={"auth_algorithm": "sha256", "lifetime": {"units": "seconds", "value": 600}},
        vary={
            "auth_algorithm": "sha512",
            "encryption_algorithm": "aes-256",
            "pfs": "group14",
            "lifetime": {"value": 900},
            "ike_version": "v2",
        },
        alongside={"auth_algorithm": {"auth_algorithm": "sha384"}},
    ),
    "ipsec_policy": life(
        "IPsecPolicy",
        {"description": "mine"},
        update={"description": None},
        replace={"pfs": "group14", "lifetime": {"value": 600}},
        drift=changing("vpn/ipsecpolicies", "ipsecpolicy", description="theirs"),
        attributes={"auth_algorithm": "sha256", "transform_protocol": "esp"},
    ),
    "site_connection": life(
        "IPsecSiteConnection",
        TUNNEL | {"dpd": {"actions": "restart"}},
        update={"admin_state_up": False},
        replace={"psk": "open-barley"},
        drift=changing("vpn/ipsec-site-connections", "ipsec_site_connection", admin_state_up=True),
        ground=VPN,
        attributes={
            "status": "ACTIVE",
            "dpd": {"action": "restart", "interval": 30, "timeout": 120},
        },
    ),
}
