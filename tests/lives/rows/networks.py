from tests.lives.case import Life, ref, resource


def changing(collection, **fields):
    return lambda lab, id: getattr(lab.cloud.network, collection).update(id, fields)


def unplug(lab, id):
    router, subnet = id.split(":subnet_id=")
    lab.cloud.network.routers.act(router, "remove_router_interface", {"subnet_id": subnet})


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

LIVES = {
    "net": Life(
        "OS::Neutron::Net",
        {"name": "life-net", "tags": ["a"], "value_specs": {"description": "mine", "mtu": 1400}},
        update={"name": None, "tags": None, "value_specs": {"mtu": "1300"}},
        replace={"availability_zone_hints": []},
        drift=changing("networks", admin_state_up=False, mtu=1350),
        attributes={"name": "life-net", "mtu": 1400, "subnets": []},
    ),
    "subnet": Life(
        "OS::Neutron::Subnet",
        {
            "network_id": ref("net"),
            "cidr": "10.71.0.0/24",
            "allocation_pools": [{"start": "10.71.0.10", "end": "10.71.0.20"}],
        },
        update={"allocation_pools": None, "dns_nameservers": ["10.71.0.3", "10.71.0.2"]},
        # The same range, so the old subnet must make way.
        replace={"subnetpool": ""},
        drift=changing("subnets", dns_nameservers=["10.71.0.2", "10.71.0.3"]),
        ground={"net": NET},
        attributes={"gateway_ip": "10.71.0.1", "ip_version": 4},
    ),
    "provider_net": Life(
        "OS::Neutron::ProviderNet",
        {"network_type": "vxlan", "shared": False},
        update={"admin_state_up": False},
        replace={"network_type": "vlan", "physical_network": "physnet1", "segmentation_id": "3071"},
        drift=changing("networks", admin_state_up=True),
        attributes={"status": "ACTIVE"},
        admin=True,
    ),
    "router": Life(
        "OS::Neutron::Router",
        {"name": "life-router", "external_gateway_info": {"network": "public"}},
        update={"external_gateway_info": None},
        replace={"availability_zone_hints": [], "external_gateway_info": {"network": "public"}},
        drift=changing("routers", external_gateway_info={}),
        attributes={"name": "life-router"},
    ),
    "router_interface": Life(
        "OS::Neutron::RouterInterface",
        {"router_id": ref("router"), "subnet_id": ref("subnet")},
        # The same gateway address, so the old interface must make way.
        replace={"router_id": ref("other")},
        drift=unplug,
        ground={"net": NET, "subnet": SUBNET, "router": ROUTER, "other": ROUTER},
    ),
    "router_gateway": Life(
        "OS::Neutron::RouterGateway",
        {"router_id": ref("router"), "network_id": "public"},
        replace={"router_id": ref("other")},
        drift=lambda lab, id: changing("routers", external_gateway_info={})(lab, id.split(":")[0]),
        ground={"router": ROUTER, "other": ROUTER},
    ),
    "extra_route_set": Life(
        "OS::Neutron::ExtraRouteSet",
        {"router": ref("router"), "routes": routes(1, 2)},
        update={"routes": routes(2, 3)},
        replace={"router": ref("router2")},
        drift=lambda lab, id: changing("routers", routes=[])(lab, id.split(":")[0]),
        ground=routed("") | routed("2"),
    ),
}
