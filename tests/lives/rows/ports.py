from tests.lives.case import Life, attr, ref, resource

PRIVATE = {"network": "private"}
PORTS = {name: resource("OS::Neutron::Port", **PRIVATE) for name in ("one", "two", "three")}
GROUP = {"group": resource("OS::Neutron::SecurityGroup")}
FLOATING = {"floating": resource("OS::Neutron::FloatingIP", floating_network="public")}
SERVERS = {
    name: resource("OS::Nova::Server", image="cirros", flavor="m1.nano", networks=[PRIVATE])
    for name in ("one", "two")
}
SSH = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}


def change(collection, **fields):
    return lambda lab, id: getattr(lab.cloud.network, collection).update(id, fields)


def delete_a_rule(lab, id):
    network = lab.cloud.network
    (rule, *_) = network.security_group_rules.matching(security_group_id=id, direction="ingress")
    network.security_group_rules.delete(rule["id"])


def dissociate(lab, id):
    floating_id = lab.resources("ground")["floating"].physical_id
    lab.cloud.network.floating_ips.update(floating_id, {"port_id": None})


def sub_port(name, vlan):
    return {"port": ref(name), "segmentation_type": "vlan", "segmentation_id": vlan}


LIVES = {
    "port": Life(
        "OS::Neutron::Port",
        {"network": ref("net"), "name": "first", "fixed_ips": [{"ip_address": "10.61.0.9"}]},
        ground={
            "net": resource("OS::Neutron::Net"),
            "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.61.0.0/24"),
            **GROUP,
        },
        update={"security_groups": [ref("group")], "fixed_ips": [{"ip_address": "10.61.0.8"}]},
        replace={"mac_address": "fa:16:3e:00:61:01"},
        drift=change("ports", security_groups=[], fixed_ips=[]),
        attributes={"name": "first", "status": "DOWN"},
    ),
    "security_group": Life(
        "OS::Neutron::SecurityGroup",
        {"description": "web", "rules": [SSH, {"remote_mode": "remote_group_id"}]},
        update={"rules": [SSH, {"direction": "egress", "protocol": "udp"}]},
        drift=delete_a_rule,
    ),
    "ec2_security_group": Life(
        "AWS::EC2::SecurityGroup",
        {"GroupDescription": "web"},
        update={"SecurityGroupIngress": [{"IpProtocol": "icmp", "FromPort": -1, "ToPort": -1}]},
        replace={"GroupDescription": "other"},
        drift=delete_a_rule,
    ),
    "security_group_rule": Life(
        "OS::Neutron::SecurityGroupRule",
        {"security_group": ref("group"), **SSH},
        ground=GROUP,
        replace={"description": "The same rule, which the group cannot hold twice."},
        drift=lambda lab, id: lab.cloud.network.security_group_rules.delete(id),
    ),
    "floating_ip": Life(
        "OS::Neutron::FloatingIP",
        {"floating_network": "public", "port_id": ref("one")},
        ground=PORTS,
        update={"port_id": ref("two")},
        replace={"value_specs": {"description": "web"}},
        drift=change("floating_ips", port_id=None),
    ),
    "nova_floating_ip": Life(
        "OS::Nova::FloatingIP",
        {},
        replace={"pool": "public"},
        drift=lambda lab, id: lab.cloud.network.floating_ips.delete(id),
    ),
    "eip": Life(
        "AWS::EC2::EIP",
        {"InstanceId": ref("one")},
        ground=SERVERS,
        update={"InstanceId": ref("two")},
        replace={"Domain": "vpc"},
        drift=change("floating_ips", port_id=None),
    ),
    "association": Life(
        "OS::Neutron::FloatingIPAssociation",
        {"floatingip_id": ref("floating"), "port_id": ref("one")},
        ground={**PORTS, **FLOATING},
        update={"port_id": ref("two")},
        drift=dissociate,
    ),
    "nova_association": Life(
        "OS::Nova::FloatingIPAssociation",
        {"floating_ip": ref("floating"), "server_id": ref("one")},
        ground={**SERVERS, **FLOATING},
        update={"server_id": ref("two")},
        drift=dissociate,
    ),
    "eip_association": Life(
        "AWS::EC2::EIPAssociation",
        {"EIP": attr("floating", "floating_ip_address"), "InstanceId": ref("one")},
        ground={**PORTS, "one": SERVERS["one"], **FLOATING},
        update={"InstanceId": None, "NetworkInterfaceId": ref("two")},
        drift=dissociate,
    ),
    "trunk": Life(
        "OS::Neutron::Trunk",
        {"port": ref("one"), "sub_ports": [sub_port("two", 5)]},
        ground=PORTS,
        update={"sub_ports": [sub_port("three", 5), sub_port("two", 6)], "admin_state_up": False},
        drift=change("trunks", admin_state_up=True),
    ),
}
