from tests.lives.case import Life, ref, resource

ABSENT = "few clouds have the extension, and it needs a physical switch"
NETS = dict.fromkeys(("one", "two"), resource("OS::Neutron::Net"))


def switch(name, **interface):
    return [{"device_name": name, "interfaces": [{"name": "eth0", **interface}]}]


def vlan(network, number):
    return {"network": ref(network), "segmentation_type": "vlan", "segmentation_id": number}


LIVES = {
    "l2": Life(
        "OS::Neutron::L2Gateway",
        {"name": "edge", "devices": switch("a", segmentation_id=[10])},
        update={"devices": switch("a", segmentation_id=[10, 11])},
        replace={"devices": switch("b")},
        vary={"devices": switch("a", segmentation_id=["12"])},
        simulator_only=ABSENT,
        crashes=False,
        shown={"name": "edge"},
    ),
    "l2_connection": Life(
        "OS::Neutron::L2GatewayConnection",
        {"l2_gateway_id": ref("gateway"), "network_id": ref("one"), "segmentation_id": 10},
        ground=NETS
        | {"gateway": resource("OS::Neutron::L2Gateway", name="e", devices=switch("a"))},
        replace={"segmentation_id": 11},
        simulator_only=ABSENT,
        crashes=False,
        shown={"segmentation_id": "10"},
    ),
    "nsx": Life(
        "OS::Neutron::NetworkGateway",
        {"devices": [{"id": "a", "interface_name": "eth0"}], "connections": [vlan("one", 10)]},
        ground=NETS,
        update={"connections": [vlan("one", 11), {"network": ref("two")}]},
        replace={"devices": [{"id": "b", "interface_name": "eth0"}]},
        attributes={"default": False},
        vary={"connections": [vlan("two", 10)]},
        simulator_only=ABSENT,
    ),
}
