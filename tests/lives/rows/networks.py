from tests.lives.case import Life, ref, resource


def changing(collection, **fields):
    return lambda lab, id: getattr(lab.cloud.network, collection).update(id, fields)


def unplug(lab, id):
    router, subnet = id.split(":subnet_id=")
    lab.cloud.network.routers.act(router, "remove_router_interface", {"subnet_id": subnet})


def remove_routes(lab, id):
    changing("routers", routes=[])(lab, id.split(":")[0])


def routes(*numbers):
    return [{"destination": f"10.70.{n}.0/24", "nexthop": "10.71.0.9"} for n in numbers]


def routed(n):
    ends = {"router": ref(f"router{n}"), "subnet": ref(f"subnet{n}")}
    return {
        f"net{n}": NET,
        f"subnet{n}": resource("OS::Neutron::Subnet", network=ref(f"net{n}"), cidr="10.71.0.0/24"),
        f"router{n}": ROUTER,
        f"link{n}": resource("OS::Neutron::RouterInterface", **ends),
    }


NET, ROUTER = resource("OS::Neutron::Net"), resource("OS::Neutron::Router")
SUBNET = resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.71.0.0/24")
PORT = resource("OS::Neutron::Port", network=ref("net"))
SEEDED = "no type makes QoS policies, subnet pools, segments or agents"
POOLS = [{"start": "10.71.0.10", "end": "10.71.0.20"}]
FIXED = "only a create can set it, so a change replaces the resource"

LIVES = {
    "net": Life(
        "OS::Neutron::Net",
        {"name": "life-net", "tags": ["a"], "value_specs": {"description": "mine", "mtu": 1400}},
        update={"name": None, "tags": None, "value_specs": {"mtu": "1300"}},
        replace={"availability_zone_hints": []},
        drift=changing("networks", admin_state_up=False, mtu=1350),
        attributes={"name": "life-net", "mtu": 1400, "subnets": []},
        vary={
            "tags": ["b"],
            "dns_domain": "life.example.",
            "port_security_enabled": False,
            "value_specs": {"description": "other", "mtu": 1300, "port_security_enabled": False},
        },
        admin=True,
    ),
    "seeded_net": Life(
        "OS::Neutron::Net",
        {},
        vary={"port_security_enabled": False, "qos_policy": "slow", "dhcp_agent_ids": ["a"]},
        alongside={"dhcp_agent_ids": {"dhcp_agent_ids": ["b"]}},
        provided={"QoS policy": "slow"},
        simulator_only=SEEDED,
        attributes={"status": "ACTIVE", "subnets": []},
    ),
    "subnet": Life(
        "OS::Neutron::Subnet",
        {"network": ref("net"), "cidr": "10.71.0.0/24", "allocation_pools": POOLS},
        update={"allocation_pools": None, "dns_nameservers": ["10.71.0.3", "10.71.0.2"]},
        # The same range, so the old subnet must be deleted first.
        replace={"subnetpool": ""},
        drift=changing("subnets", dns_nameservers=["10.71.0.2", "10.71.0.3"]),
        ground={"net": NET},
        attributes={"gateway_ip": "10.71.0.1", "ip_version": 4},
        vary={
            "tags": ["b"],
            "gateway_ip": "10.71.0.254",
            "allocation_pools": POOLS,
            "dns_nameservers": ["10.71.0.3"],
            "host_routes": routes(1),
            "value_specs": {"host_routes": routes(2), "service_types": ["compute:nova"]},
        },
        alongside={
            "gateway_ip": {"allocation_pools": None},
            "allocation_pools": {"allocation_pools": None},
            "value_specs": {"value_specs": {"host_routes": routes(3), "service_types": []}},
        },
    ),
    "seeded_subnet": Life(
        "OS::Neutron::Subnet",
        {"network": ref("net"), "cidr": "100.64.7.0/24"},
        ground={"net": NET},
        vary={"subnetpool": "pool", "segment": "rack"},
        provided={"subnet pool": "pool", "segment": "rack"},
        simulator_only=SEEDED,
        excused=dict.fromkeys(
            ("drift segment", "take-out segment"), "Neutron never parts a subnet from its segment"
        ),
        attributes={"cidr": "100.64.7.0/24", "gateway_ip": "100.64.7.1"},
    ),
    "provider_net": Life(
        "OS::Neutron::ProviderNet",
        {"network_type": "vxlan", "shared": False},
        update={"admin_state_up": False},
        replace={"network_type": "vlan", "physical_network": "physnet1", "segmentation_id": "3071"},
        drift=changing("networks", admin_state_up=True),
        attributes={"status": "ACTIVE"},
        admin=True,
        vary={
            "tags": ["b"],
            "dns_domain": "life.example.",
            "port_security_enabled": False,
        },
        excused={
            f"{guarantee} {name}": FIXED
            for guarantee in ("drift", "take-out")
            for name in ("network_type", "physical_network", "availability_zone_hints")
        }
        | {"take-out segmentation_id": "Neutron cannot take it away, so the network is replaced"},
    ),
    "vlan_net": Life(
        "OS::Neutron::ProviderNet",
        {"network_type": "vlan", "physical_network": "physnet1", "segmentation_id": "3072"},
        vary={"port_security_enabled": False, "segmentation_id": "3073"},
        admin=True,
        attributes={"status": "ACTIVE", "subnets": []},
    ),
    "router": Life(
        "OS::Neutron::Router",
        {"name": "life-router", "external_gateway_info": {"network": "public"}},
        update={"external_gateway_info": None},
        replace={"availability_zone_hints": [], "external_gateway_info": {"network": "public"}},
        drift=changing("routers", external_gateway_info={}),
        attributes={"name": "life-router"},
        vary={
            "tags": ["b"],
            "external_gateway_info": {"network": "public"},
            "value_specs": {"description": "mine"},
        },
        alongside={
            "external_gateway_info": {"external_gateway_info": None},
            "value_specs": {"value_specs": {"description": "other"}},
        },
        excused={f"{one} availability_zone_hints": FIXED for one in ("drift", "take-out")},
    ),
    "seeded_router": Life(
        "OS::Neutron::Router",
        {},
        vary={"l3_agent_ids": ["b"], "l3_agent_id": "b"},
        alongside={"l3_agent_ids": {"l3_agent_ids": ["a"]}, "l3_agent_id": {"l3_agent_id": "a"}},
        simulator_only=SEEDED,
        attributes={"status": "ACTIVE", "external_gateway_info": None},
    ),
    "router_interface": Life(
        "OS::Neutron::RouterInterface",
        {"router": ref("router"), "subnet": ref("subnet")},
        # The same gateway address, so the old interface must be deleted first.
        replace={"router": ref("other")},
        drift=unplug,
        ground={"net": NET, "subnet": SUBNET, "router": ROUTER, "other": ROUTER, "port": PORT},
        vary={"port": ref("port")},
        alongside={"port": {"subnet": None}},
    ),
    "router_gateway": Life(
        "OS::Neutron::RouterGateway",
        {"router_id": ref("router"), "network": "public"},
        replace={"router_id": ref("other")},
        drift=lambda lab, id: changing("routers", external_gateway_info={})(lab, id.split(":")[0]),
        ground={"router": ROUTER, "other": ROUTER},
    ),
    "extra_route_set": Life(
        "OS::Neutron::ExtraRouteSet",
        {"router": ref("router"), "routes": routes(1, 2)},
        update={"routes": routes(2, 3)},
        replace={"router": ref("router2")},
        drift=remove_routes,
        ground=routed("") | routed("2"),
        vary={"routes": routes(4)},
        behind={"routes": remove_routes},
    ),
}
