from tests.lives.case import UUID, Life, ref, resource

PORTS = {name: resource("OS::Neutron::Port", network="private", device_id="box") for name in "ab"}
PAIRS = {
    f"pair_{x}": resource("OS::Neutron::PortPair", ingress=ref(x), egress=ref(x)) for x in PORTS
}
GROUPS = {
    f"group_{x}": resource("OS::Neutron::PortPairGroup", port_pairs=[ref(f"pair_{x}")])
    for x in PORTS
}
CLASSIFIERS = {
    protocol: resource(
        "OS::Neutron::FlowClassifier",
        protocol=protocol,
        logical_source_port=ref("a"),
        source_ip_prefix="10.73.0.0/24",
    )
    for protocol in ("tcp", "udp")
}

LIVES = {
    "pair": Life(
        "OS::Neutron::PortPair",
        {"ingress": ref("a"), "egress": ref("b")},
        ground=PORTS,
        update={"description": "second"},
        replace={"service_function_parameters": {"weight": 2}},
        crashes=False,
        shown={"ingress": UUID, "egress": UUID},
    ),
    "group": Life(
        "OS::Neutron::PortPairGroup",
        {"port_pairs": [ref("pair_a")]},
        ground=PORTS | PAIRS,
        update={"port_pairs": [ref("pair_a"), ref("pair_b")]},
        vary={"port_pairs": [ref("pair_b")]},
        crashes=False,
        shown={"port_pairs": [UUID]},
    ),
    "classifier": Life(
        "OS::Neutron::FlowClassifier",
        {"protocol": "tcp", "logical_source_port": ref("a"), "logical_destination_port": ref("b")},
        ground=PORTS,
        update={"description": "second"},
        replace={"destination_port_range_min": 80, "destination_port_range_max": 90},
        crashes=False,
        shown={"protocol": "tcp"},
    ),
    "chain": Life(
        "OS::Neutron::PortChain",
        {"port_pair_groups": [ref("group_a"), ref("group_b")], "flow_classifiers": [ref("tcp")]},
        ground=PORTS | PAIRS | GROUPS | CLASSIFIERS,
        update={"flow_classifiers": [ref("tcp"), ref("udp")]},
        replace={"chain_parameters": {"symmetric": True}},
        vary={
            "port_pair_groups": [ref("group_b"), ref("group_a")],
            "flow_classifiers": [ref("udp")],
        },
        crashes=False,
        shown={"port_pair_groups": [UUID] * 2, "flow_classifiers": [UUID]},
    ),
}
