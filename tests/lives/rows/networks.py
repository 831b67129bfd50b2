from tests.lives.case import Life, ref, resource


def changing(collection, **fields):
    return lambda lab, id: getattr(lab.cloud.network, collection).update(id, fields)


NET = resource("OS::Neutron::Net")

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
}
